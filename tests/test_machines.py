"""Machines unlike the developer's: a container with a quota of CPUs, and folders on a shared disk."""

import asyncio
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

import cellswarm
from cellswarm.files.disks import is_local
from cellswarm.record.sqlite_log import LogReader
from cellswarm.study.ledger import open_ledger
from service.store import Store
from service.store.records import Outline

WITH_ONE_CPU = """
mount -t tmpfs none /sys/fs/cgroup
echo "100000 100000" > /sys/fs/cgroup/cpu.max
exec "$0" -c "from cellswarm.engine.on_ray import cluster; print(cluster.cpus())"
"""
KILLED_IN_A_COMMIT = """
import os, sqlite3, sys
log = sqlite3.connect(sys.argv[1])
log.execute("PRAGMA cache_size = 1")
log.execute("UPDATE events SET rest = zeroblob(100000)")
os._exit(0)
"""


def test_a_containers_quota_is_its_number_of_cpus():
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs a mount namespace of its own")
    done = subprocess.run(["unshare", "--mount", "sh", "-c", WITH_ONE_CPU, sys.executable], capture_output=True)
    assert done.stdout == b"1\n", done.stderr


@pytest.fixture
def nfs(tmp_path, monkeypatch):
    """A folder that the table of mounts shows as NFS, inside one that it shows as local."""
    (folder := tmp_path.resolve() / "nfs").mkdir()
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4"), SimpleNamespace(mountpoint=str(folder), fstype="nfs4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    return folder


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_a_path_is_judged_by_the_mount_that_it_leads_to(nfs):
    (link := nfs.with_name("link")).symlink_to(nfs)
    paths = nfs / "a" / "b", link / "a", nfs.with_name("nfs2")
    assert [is_local(path) for path in paths] == [False, False, True]


def test_trials_share_no_memory_on_nfs_and_can_be_read_meanwhile(nfs):
    def run(out):
        seen, counts = set(), []

        def objective(x):
            seen.update(names_in(out))
            with closing(LogReader(out / "trials.sqlite")) as log:
                counts.append(log.count())
            return x[0] ** 2

        cellswarm.minimize(objective, [(-1, 1)], method="ccla-ec", evaluations=10, seed=1, out=out)
        assert counts == list(range(10))
        return seen

    assert not {"trials.sqlite-shm", "trials.sqlite-wal"} & run(nfs)
    assert "trials.sqlite-wal" in run(nfs.with_name("local"))

    subprocess.run([sys.executable, "-c", KILLED_IN_A_COMMIT, nfs / "trials.sqlite"], check=True)
    assert "trials.sqlite-journal" in names_in(nfs)
    with closing(LogReader(nfs / "trials.sqlite")) as log:
        assert [row.status for row in log.rows()] == ["ok"] * 10


def test_the_job_store_and_a_studys_ledger_share_no_memory_on_nfs(nfs):
    for job_id in "first", "after a restart":
        with closing(Store(nfs / "jobs.sqlite", nfs / "jobs")) as store, open_ledger(nfs):
            store.add(job_id, Outline(None, "benchmark", "auto", 0), None, None)
            asyncio.run(store.flush())
            assert not [name for name in names_in(nfs) if name.endswith("-shm")]
    with closing(sqlite3.connect(nfs / "jobs.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM jobs").fetchone() == (2,)
