"""Waits for a disk of 4 MB, in system calls or in page faults: `storage.py disk|swapping DEVICE`.

Prints `ready`, and waits for a line. Then works, prints the seconds that it ran and was blocked,
by the kernel's accounting, and the bytes that it wrote, and waits again.
"""

import mmap
import os
import sys
import time
from pathlib import Path

SIZE = 1 << 22
PAGES = 64


def ready_seconds():
    return int(Path("/proc/self/schedstat").read_text().split()[1]) / 1e9


def blocked_seconds():
    return time.monotonic() - time.process_time() - ready_seconds()


def sync(descriptor):
    os.pwrite(descriptor, bytes(mmap.PAGESIZE), 0)
    os.fsync(descriptor)  # @disk
    return mmap.PAGESIZE


def page_in(descriptor):
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    with mmap.mmap(descriptor, SIZE) as pages:
        pages.madvise(mmap.MADV_RANDOM)
        pages[:: SIZE // PAGES]  # @swapping
    return 0


work = {"disk": sync, "swapping": page_in}[sys.argv[1]]
disk = os.open(sys.argv[2], os.O_RDWR)
print("ready", flush=True)
sys.stdin.readline()
ran, blocked, written = time.process_time(), blocked_seconds(), 0
while blocked_seconds() - blocked < 1.5:
    written += work(disk)
print(time.process_time() - ran, blocked_seconds() - blocked, written, flush=True)
sys.stdin.readline()
