"""The table of benchmarks/throughput.py, with its options, for more functions that are typed as formulas."""

from benchmarks.throughput import FORMULAS, Row, report

if __name__ == "__main__":
    report([Row(method, name, typed=True) for name in FORMULAS for method in ("ccla-ec", "adaptive-cla-ec")])
