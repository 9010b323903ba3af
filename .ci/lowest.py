"""A short use of `run`, `plot()` and `serve`, under the lowest versions that pyproject.toml allows."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cellswarm
from tests.serving import Server

JOB = {
    "objective": {"fit": "y = a * t", "data": "line.csv"},
    "files": {"line.csv": "t,y\n1,2.1\n2,3.9\n3,6.0\n"},
    "variables": {"a": [0, 5]},
    "method": "ccla-ec",
    "seed": 1,
    "stop": {"evaluations": 500},
}
EXTERNAL = {name: JOB[name] for name in ("variables", "method", "seed")} | {"objective": {"external": True}}


def run_and_plot(folder: Path) -> float:
    (folder / "job.json").write_text(json.dumps(JOB))
    command = Path(sys.executable).with_name("cellswarm")
    subprocess.run([command, "run", "job.json", "--out", "out"], cwd=folder, check=True)
    fitted = cellswarm.run(JOB)
    assert "plotly" in fitted.plot().to_html()
    called = cellswarm.minimize(
        lambda x: x @ x, [(-1, 1)] * 2, method="ccla-ec", seed=1, evaluations=900, out=folder / "f"
    )
    for picture in "convergence", "ring", "spread", "variables", "importance", "slices", "parallel", "timeline":
        assert called.plot(picture).data, picture
    return fitted.fun


def serve(folder: Path, best: float) -> None:
    with Server(folder, "--cpus", 1) as server, cellswarm.Client(server.url, server.token) as client:
        job = client.wait(client.submit(JOB))
        assert job["result"]["fun"] == best, job
        external = client.submit(EXTERNAL)
        client.tell(external, [{"id": trial["id"], "fun": trial["x"]["a"]} for trial in client.ask(external)])
        paths = ["/", "/docs", "/openapi.json", "/metrics", "/static/plotly.min.js", f"/jobs/{job['id']}/events"]
        paths += ["/static-offline-docs/swagger-ui-bundle.js"]
        paths += [f"/dashboard/jobs/{status['id']}/report.html" for status in (job, client.cancel(external))]
        for path in paths:
            server.http.get(path).raise_for_status()
    assert "traceback" not in server.log().lower(), server.log()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        serve(Path(scratch), run_and_plot(Path(scratch)))
