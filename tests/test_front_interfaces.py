"""A front on the command line and over HTTP."""

import csv
import json

import pytest
from click.testing import CliRunner
from serving import TOKEN, Server

import cellswarm
from service.cli import cellswarm as command

JOB = {
    "sense": {"cost": "minimize", "gain": "maximize"},
    "objective": {"formula": {"cost": "a", "gain": "sqrt(a) - (b - 0.3)**2"}},
    "variables": {"a": [0, 1], "b": [0, 1]},
    "seed": 1,
    "stop": {"evaluations": 60},
}


def printed(*arguments):
    ran = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert ran.exit_code == 0
    return ran.stdout


def test_the_command_line_prints_the_front(tmp_path):
    (job := tmp_path / "job.json").write_text(json.dumps(JOB))
    result, shown = cellswarm.run(JOB), printed("run", job, "--out", tmp_path / "out")
    assert "Balanced point" in shown and f"{result.fun[1]:.6g}  balanced" in shown
    assert json.loads(printed("run", job, "--json"))["front"] == result.model_dump(mode="json")["front"]
    rows = list(csv.DictReader(printed("front", tmp_path / "out").splitlines()))
    assert [[float(row["fun.cost"]), float(row["fun.gain"])] for row in rows] == [trial.fun for trial in result.front]
    assert [float(row["a"]) for row in rows if row["note"] == "balanced"] == [result.x["a"]]
    assert "The job is valid" in printed("check", job)
    printed("report", tmp_path / "out")


def test_the_server_gives_the_front_of_a_formula_and_of_told_values(tmp_path):
    with Server(tmp_path) as server, cellswarm.Client(server.url, token=TOKEN) as client:
        ended = client.wait(client.submit(JOB))
        expected = cellswarm.run(JOB).model_dump(mode="json")
        assert (ended["result"]["front"], ended["progress"]["front"]) == (expected["front"], len(expected["front"]))
        assert [trial["fun"] for trial in client.front(ended)["front"]] == [trial["fun"] for trial in expected["front"]]

        job = client.submit(JOB | {"objective": {"external": True}, "workers": 3})
        assert client.front(job) == {"objectives": JOB["sense"], "front": [], "balanced": None}
        first, second, third = (trial["id"] for trial in client.ask(job, 3))
        with pytest.raises(cellswarm.BadInput, match="a value for each of cost, gain"):
            client.tell(job, [{"id": first, "fun": 1.0}])
        told = {first: [1, 1], second: {"gain": 3, "cost": 2}, third: [2, 0]}
        client.tell(job, [{"id": trial, "fun": fun} for trial, fun in told.items()])
        assert [trial["fun"] for trial in client.front(job)["front"]] == [[1, 1], [2, 3]]
        client.tell(job, [{"id": first, "fun": [3, 3], "amend": True}])
        assert [trial["id"] for trial in client.front(job)["front"]] == [second]
        assert [trial["fun"] for trial in client.trials(job)] == [[3, 3], [2, 3], [2, 0]]
