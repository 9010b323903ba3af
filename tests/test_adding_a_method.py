"""The method of docs/adding-a-method.md, installed as a third party's would be."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

GUIDE = Path(__file__).parents[1] / "docs" / "adding-a-method.md"


def test_the_guides_method_installs_and_runs_on_two_shards(cli, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    blocks = re.findall(r"```\w+\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    for name, text in zip(("ring_climb.py", "pyproject.toml", "job.toml"), blocks, strict=True):
        (source / name).write_text(text)
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", site, source], check=True)

    def run(*options):
        done = cli("run", source / "job.toml", "--json", *options, env=os.environ | {"PYTHONPATH": str(site)})
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    sharded, alone = run(), run("--shards", 0)
    assert (sharded["method"], sharded["shards"], sharded["nfev"]) == ("ring-climb", 2, 20_000)
    assert sharded["x"] == alone["x"]
    assert sharded["fun"] < 1e-6
