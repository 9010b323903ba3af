"""The job store is rebuilt from the jobs' folders, whenever it is found damaged."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from format_1.problems import EXTERNAL, SERVED
from serving import SMALL, Server

from cellswarm import Client
from service.store import Store
from service.store.records import Outline


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def change(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


HARMS = {
    "removed": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:10_000]),
    "header": lambda path: overwrite(path, 0, b"?" * 100),
    "pages": lambda path: overwrite(path, 4096, bytes(3 * 4096)),
    "a row": lambda path: change(path, "UPDATE jobs SET progress = '{' WHERE number = 2"),
    "rows removed": lambda path: change(path, "DELETE FROM jobs"),
}


def open_store(folder):
    return closing(Store(folder / "jobs.sqlite", folder / "jobs"))


def write_job(folder, job_id):
    (folder / "jobs" / job_id).mkdir(parents=True)
    (folder / "jobs" / job_id / "job.json").write_text(json.dumps(SMALL))


def listed(store):
    return store.page(None, 2**62, 100)


@pytest.fixture
def records(tmp_path):
    with open_store(tmp_path) as store:
        for state in "queued", "running", "cancelled", "failed":
            write_job(tmp_path, state)
            store.add(state, Outline("é", "benchmark", "ccla-ec", 2), f"key {state}", "digest")
            store.set_state(state, state, error="why" if state == "failed" else None)
        return listed(store)


@pytest.mark.parametrize("harm", HARMS)
def test_a_store_that_was_harmed_at_rest_gets_all_its_jobs_back(tmp_path, records, harm, caplog):
    HARMS[harm](tmp_path / "jobs.sqlite")
    with open_store(tmp_path) as store:
        assert [record[1:] for record in listed(store)] == [record[1:] for record in records]
        assert store.with_key("key failed").id == "failed"
        assert [change.state for change in store.changes("failed", after=1000)] == ["failed"]
    assert "job store rebuilt" in caplog.text


@pytest.mark.parametrize("harm", ["removed", "emptied", "a row"])
def test_a_store_that_is_harmed_in_use_goes_on(tmp_path, records, harm, caplog):
    with open_store(tmp_path) as store:
        HARMS[harm](tmp_path / "jobs.sqlite")
        write_job(tmp_path, "new")
        store.add("new", Outline(None, "benchmark", "ccla-ec", 0), None, None)
        asyncio.run(store.flush())
        assert listed(store)[1:] == records
    assert "job store damaged" in caplog.text
    with open_store(tmp_path) as store:
        assert len(listed(store)) == 5


def test_a_job_that_was_never_accepted_stays_out(tmp_path, records, caplog):
    write_job(tmp_path, "unanswered")
    with open_store(tmp_path) as store:
        assert listed(store) == records
    assert "rebuilt" not in caplog.text


def test_the_folders_of_the_first_release_are_enough(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "format_1" / "released.zip", tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    for file in (tmp_path / "data").glob("jobs.sqlite*"):
        file.write_bytes(b"?" * 5000)
    with Server(tmp_path, "--cpus", 1) as server, Client(server.url, server.token) as client:
        assert "job store damaged" in server.log()
        assert (server.data / "jobs-damaged-1.sqlite").exists()
        assert len(list(client.jobs())) == len(SERVED) + len(EXTERNAL)
        for name in SERVED:
            before, status = expected[f"served {name}"], client.status(expected[f"served {name}"])
            assert (status["state"], status["result"]) == (before["state"], before["result"])
        for name in EXTERNAL:
            status = client.status(expected[name])
            assert (status["state"], status["progress"]["nfev"]) == ("running", len(expected[name]["told"]))
