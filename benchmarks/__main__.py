"""All the measurements of speed, each in a process of its own. Those of search quality are run by name."""

import subprocess
import sys

for name in ("throughput", "formulas", "starting", "scaling", "doors", "per_trial"):
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
