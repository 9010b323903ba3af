"""Watching processes that a user's objective started."""

import psutil
from serving import eventually


def pids_in(path):
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def all_end(path):
    """Whether the file lists processes, and each of them is soon gone."""
    return bool(pids_in(path)) and eventually(lambda: not any(map(alive, pids_in(path))), 30)
