"""The memory of processes and of their functions' workers. The programs that those start are left out."""

from collections import defaultdict
from contextlib import suppress

import psutil

_IN_A_WORKERS_COMMAND = "cellswarm.calling"  # a worker is forked, so it has its launcher's command line


def largest_process_bytes(pids: list[int]) -> int:
    """Of these processes and their workers. It reads the whole table of processes, so call it seldom."""
    children = defaultdict(list)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            children[process.ppid()].append(process.pid)
    largest, unseen = 0, list(pids)
    while unseen:
        pid = unseen.pop()
        unseen += children.pop(pid, [])
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if pid in pids or _IN_A_WORKERS_COMMAND in " ".join(process.cmdline()):
                largest = max(largest, process.memory_info().rss)
    return largest
