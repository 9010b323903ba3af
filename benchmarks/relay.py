"""Passes Ethernet frames between two TAP devices, each after a delay. It serves where the kernel has no netem.

python -m benchmarks.relay TAP TAP SECONDS
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque

_TUNSETIFF, _IFF_TAP, _IFF_NO_PI = 0x400454CA, 0x0002, 0x1000  # from linux/if_tun.h
_FRAME_BYTES = 65536


def open_tap(name: str) -> int:
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _IFF_TAP | _IFF_NO_PI))
    return tap


def relay(one: int, other: int, delay: float) -> None:
    """It sleeps between frames, since a loop that polls would take a core from the shards."""
    opposite = {one: other, other: one}
    held: deque[tuple[float, int, bytes]] = deque()
    while True:
        timeout = max(0.0, held[0][0] - time.perf_counter()) if held else None
        for tap in select.select([one, other], [], [], timeout)[0]:
            held.append((time.perf_counter() + delay, opposite[tap], os.read(tap, _FRAME_BYTES)))
        while held and held[0][0] <= time.perf_counter():
            _, tap, frame = held.popleft()
            os.write(tap, frame)


if __name__ == "__main__":
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))  # the kernel then wakes it on time
    taps = open_tap(sys.argv[1]), open_tap(sys.argv[2])
    print("ready", flush=True)
    relay(*taps, float(sys.argv[3]))
