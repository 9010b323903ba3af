"""Writes released.zip: what commit cf015e8 stored. Run it with that commit's code on the path, never with a later one.

git archive --prefix released/ cf015e8 | tar -x && PYTHONPATH=released:released/tests python write.py
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from problems import EXTERNAL, RUNS, SERVED, STUDY, bowl, minimize
from serving import Server

import cellswarm


def write_runs(expected):
    for name, (_, crash_at) in RUNS.items():
        if crash_at:
            subprocess.run([sys.executable, __file__, name], check=False)
        else:
            result = minimize(name, out=name)
            expected[name] = result.model_dump(mode="json") | {"history": result.history}
    for name, job in SERVED.items():
        result = cellswarm.run(job, out=name)
        expected[name] = result.model_dump(mode="json") | {"history": result.history}


def crash(name):
    calls = []

    def dying(x):
        if len(calls) == RUNS[name][1]:
            Path(f"{name}.json").write_text(json.dumps(calls))
            os._exit(9)
        calls.append(x.tolist())
        return bowl(x)

    from cellswarm.engine import folder

    folder.CHECKPOINT_SECONDS, folder._CHECKPOINT_SHARE = 0, 1e9  # as with slow evaluations
    minimize(name, dying, out=name)


def write_server(expected):
    server = Server(Path.cwd(), "--cpus", 1)
    server.start()
    with cellswarm.Client(server.url, server.token) as client:
        for name, job in SERVED.items():
            expected[f"served {name}"] = client.wait(client.submit(job))
        for name, (job, tells) in EXTERNAL.items():
            job, told = client.submit(job), []
            while len(told) < tells:
                [trial] = client.ask(job, 1)
                told.append(trial | {"fun": bowl([trial["x"]["a"], trial["x"]["b"]])})
                client.tell(job, told[-1:])
            expected[name] = {"id": job["id"], "told": told, "open": client.ask(job)}
    server.kill()
    Path("log").unlink()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        crash(sys.argv[1])
    archive, expected = Path(__file__).resolve().with_name("released"), {}
    os.chdir(tempfile.mkdtemp(prefix="released"))
    write_runs(expected)
    write_server(expected)
    Path("study.toml").write_text(STUDY)
    subprocess.run(["cellswarm", "study", "study.toml", "--out", "study", "--shards", "0"], check=True)
    for picture in Path("study").glob("*.png"):
        picture.unlink()
    Path("expected.json").write_text(json.dumps(expected))
    shutil.make_archive(str(archive), "zip")
