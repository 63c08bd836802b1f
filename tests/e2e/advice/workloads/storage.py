"""Waits for the disk, in system calls or in page faults, as the argument says.

Prints the seconds that it ran and was blocked, by the kernel's accounting.
"""

import mmap
import os
import sys
import time
from pathlib import Path

SIZE = 1 << 22


def ready_seconds():
    return int(Path("/proc/self/schedstat").read_text().split()[1]) / 1e9


def blocked_seconds():
    return time.monotonic() - time.process_time() - ready_seconds()


def sync(descriptor):
    os.pwrite(descriptor, b"x", 0)
    os.fsync(descriptor)  # @disk


def page_in(descriptor):
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    with mmap.mmap(descriptor, SIZE) as pages:
        pages.madvise(mmap.MADV_RANDOM)
        pages[:: mmap.PAGESIZE]  # @swapping


with Path("data").open("w+b", buffering=0) as file:
    start = blocked_seconds()
    file.write(os.urandom(SIZE))
    os.fsync(file.fileno())
    while blocked_seconds() - start + time.process_time() < 0.7:
        {"disk": sync, "swapping": page_in}[sys.argv[1]](file.fileno())
print(time.process_time(), blocked_seconds() - start)
