"""The CPU time and memory that a profiler uses, over all of its processes."""

import contextlib
import os
import re
import resource
import sys
import threading
import time
from pathlib import Path

from support import family

PAGE_BYTES = resource.getpagesize()
PAGE_PRESENT, PAGE_FRAME = 1 << 63, (1 << 55) - 1  # in an entry of /proc/PID/pagemap
MAPPING = re.compile(r"^(\w+)-(\w+) (.*)\n(?:.*\n)*?Rss: +(\d+)", re.MULTILINE)


def field(text, name):
    found = re.search(rf"^{name}:\s+(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def thread_cpu_seconds(root):
    """Of each living thread of a process and its descendants, by its id."""
    seconds = {}
    for pid in family(root):
        with contextlib.suppress(OSError):
            for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
                with contextlib.suppress(OSError):
                    seconds[path.parent.name] = int(path.read_text().split()[0]) / 1e9
    return seconds


def running_cpu_seconds(root):
    return sum(thread_cpu_seconds(root).values())


class Stopwatch:
    """A block's wall time, and the CPU time of the commands that ended in it."""

    @staticmethod
    def read():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.monotonic(), children.ru_utime + children.ru_stime

    def __enter__(self):
        self.start = self.read()
        return self

    def __exit__(self, *exception):
        self.wall, self.cpu = (
            now - then for now, then in zip(self.read(), self.start, strict=True)
        )


def bpf_maps(root):
    """The kernel's description of each BPF map that a process or its descendants hold."""
    maps = {}
    for pid in family(root):
        with contextlib.suppress(OSError):
            for path in Path(f"/proc/{pid}/fdinfo").iterdir():
                with contextlib.suppress(OSError):
                    if map_id := field(info := path.read_text(), "map_id"):
                        maps[map_id] = info
    return list(maps.values())


def mappings(pid):
    """The first page, the number of pages, the description and the resident kB of each."""
    for start, end, name, resident in MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text()):
        first = int(start, 16) // PAGE_BYTES
        yield first, int(end, 16) // PAGE_BYTES - first, name, int(resident)


def perf_buffer_bytes(root):
    total = 0
    for pid in family(root):
        with contextlib.suppress(OSError):
            total += sum(pages for _, pages, name, _ in mappings(pid) if "[perf_event]" in name)
    return total * PAGE_BYTES


def resident_bytes(root):
    """Each physical page counts once, however many of the processes map it, and however often."""
    frames = set()
    for pid in family(root):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/pagemap", "rb") as pagemap:
            for first, pages, name, resident in mappings(pid):
                if resident and "anon_inode:" not in name:
                    entries = memoryview(os.pread(pagemap.fileno(), 8 * pages, 8 * first)).cast("Q")
                    frames.update(entry & PAGE_FRAME for entry in entries if entry & PAGE_PRESENT)
    if frames == {0}:
        sys.exit("The kernel hides page frames from this process. Run it with CAP_SYS_ADMIN.")
    return len(frames) * PAGE_BYTES


def memory_bytes(root):
    """Resident pages, and what the kernel holds for them: BPF maps and perf buffers."""
    locked = sum(field(info, "memlock") for info in bpf_maps(root))
    return resident_bytes(root) + perf_buffer_bytes(root) + locked


@contextlib.contextmanager
def polled(read, root):
    """Yields a list that fills with `read(root)` during the block."""
    readings, done = [], threading.Event()

    def watch():
        while not done.wait(0.01):
            readings.append(read(root))

    readings.append(read(root))
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield readings
    finally:
        done.set()
        watcher.join()
