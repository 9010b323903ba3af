"""The code behind a job is fingerprinted, and the user's modules travel with it."""

import os
import shutil

import pytest

from cellswarm.job import Job
from cellswarm.problem import Problem

FILES = {
    "job/model.py": "import helper\ndef loss(p):\n    from far.away import b\n    return helper.a + b",
    "job/helper.py": "from pkg.deep import a",
    "job/pkg/__init__.py": "",
    "job/pkg/deep.py": "a = 1",
    "job/pkg/model.py": "from .deep import a\ndef loss(p): return a",
    "job/unrelated.py": "",
    "job/tables/one": "",
    "library/far/away.py": "b = 2",
    "bin/sim": "#!/bin/sh\necho 1",
    "bin/tool.py": "import beside",
    "bin/beside.py": "",
    "data.txt": "",
}


@pytest.fixture
def problem_of(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "bin/sim").chmod(0o755)
    monkeypatch.syspath_prepend(tmp_path / "library")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    def make(objective):
        if "command" in objective:
            objective = {"command": [*(word.replace("HERE", str(tmp_path)) for word in objective["command"]), "{x}"]}
        return Problem(Job.parse({"objective": objective, "variables": {"x": [0, 1]}}), tmp_path / "job")

    return make


@pytest.mark.parametrize(
    ("objective", "behind"),
    [
        ({"python": "model.py:loss"}, ["job/model.py", "job/helper.py", "job/pkg/deep.py", "library/far/away.py"]),
        ({"python": "pkg.model:loss"}, ["job/pkg/model.py", "job/pkg/__init__.py", "job/pkg/deep.py"]),
        ({"command": ["python3", "model.py"]}, ["job/helper.py", "job/pkg/deep.py", "library/far/away.py"]),
        ({"command": ["HERE/bin/sim"]}, ["bin/sim"]),
        ({"command": ["sim"]}, ["bin/sim"]),
        ({"command": ["env", "HERE/bin/sim"]}, ["bin/sim"]),
        ({"command": ["python3", "HERE/bin/tool.py"]}, ["bin/tool.py", "bin/beside.py"]),
    ],
)
def test_an_edit_changes_a_digest(problem_of, tmp_path, objective, behind):
    for name in [*behind, "job/unrelated.py"]:
        before = problem_of(objective).files.digests
        (tmp_path / name).write_text(FILES[name] + "\nedited = 1")
        after = problem_of(objective).files.digests
        assert before.keys() == after.keys()
        assert (before != after) == (name in behind), name


def test_a_file_that_leaves_a_shipped_folder_changes_a_digest(problem_of, tmp_path):
    (tmp_path / "job/tables/two").touch()
    before = problem_of({"python": "model.py:loss", "ship": ["tables"]}).files.digests
    (tmp_path / "job/tables/two").unlink()
    after = problem_of({"python": "model.py:loss", "ship": ["tables"]}).files.digests
    assert [name for name in after if after[name] != before[name]] == ["the list of files in tables"]


@pytest.mark.parametrize("argument", ["HERE/data.txt", "--mesh=HERE/data.txt", "sort <HERE/data.txt; true"])
def test_a_file_that_the_command_may_write_is_kept_apart(problem_of, tmp_path, argument):
    files = problem_of({"command": ["/bin/sh", argument]}).files
    assert (files.digests, list(files.data_digests)) == ({}, [str(tmp_path / "data.txt")])


@pytest.mark.parametrize(("function", "value"), [("model.py:loss", 3), ("pkg.model:loss", 1)])
def test_imported_modules_travel(problem_of, tmp_path, function, value):
    script = problem_of({"python": function}).objective.task
    shutil.rmtree(tmp_path / "job")
    shutil.rmtree(tmp_path / "library")
    with script.opened(None) as answering:
        assert list(answering([{"x": 0}])) == [value]
