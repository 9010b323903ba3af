"""Watching processes that a run, a server or a user's objective started."""

import time

import psutil
from serving import eventually


def pids_in(path):
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def survivors(processes, seconds=30):
    """Those that have not ended after a while."""
    deadline = time.monotonic() + seconds
    while True:
        living = [process for process in processes if process.is_running() and alive(process.pid)]
        if not living or time.monotonic() >= deadline:
            return living
        time.sleep(0.05)


def all_end(path):
    """Whether the file lists processes, and each of them is soon gone."""
    return bool(pids_in(path)) and eventually(lambda: not any(map(alive, pids_in(path))), 30)
