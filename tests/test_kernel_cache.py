"""The cache of compiled kernels gives neither old nor damaged code, and does not grow for ever."""

import os
import subprocess
import sys

from cellswarm.native import kernel_cache

HELPER = "from cellswarm.compiling import kernel\n@kernel(inline=True)\ndef g(): return {}\n"


def test_an_edited_or_damaged_kernel_is_compiled_again(tmp_path):
    package, cache = tmp_path / "mine", tmp_path / "cache"
    package.mkdir()
    (package / "__init__.py").write_text("")
    (package / "m.py").write_text(
        "from cellswarm.compiling import kernel\nfrom .h import g\n@kernel\ndef f(): return g()"
    )

    def value(**environment):
        command = [sys.executable, "-B", "-c", "from mine.m import f; print(f(), len(f.stats.cache_hits))"]
        environment |= {"CELLSWARM_CACHE": str(cache)}
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | environment).split()

    (package / "h.py").write_text(HELPER.format(1))
    assert value() == [b"1", b"0"]
    (package / "h.py").write_text(HELPER.format(2))
    assert value() == [b"2", b"0"]
    assert value(NUMBA_CPU_FEATURES="") == [b"2", b"0"]  # code for other instructions is never taken
    for path in cache.iterdir():
        content = path.read_bytes()
        path.write_bytes(content[:500] + bytes(1000) + content[1500:])
    assert value() == [b"2", b"0"]
    assert value() == [b"2", b"1"]


def test_pruning_removes_only_kernels_that_are_old_or_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "CACHE", tmp_path)
    days_unused = {f"a.new-{'0' * 32}": 0, f"a.recent-{'0' * 32}": 2, f"a.old-{'0' * 32}": 40, "notes.txt": 400}
    for name, days in days_unused.items():
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (0, (tmp_path / name).stat().st_mtime - days * 86400))
    for limit, left in ((1000, {"a.new", "a.recent", "notes.txt"}), (150, {"a.new", "notes.txt"})):
        monkeypatch.setattr(kernel_cache, "MOST_BYTES", limit)
        kernel_cache._prune.__wrapped__()
        assert {path.name.partition("-")[0] for path in tmp_path.iterdir()} == left
