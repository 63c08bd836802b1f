"""Lists one function of machine code in its perf map, and runs it for each number of seconds."""

import ctypes
import mmap
import os
import sys
import time
from pathlib import Path

COUNT_DOWN = bytes.fromhex("48ffcf 75fb c3")  # dec rdi; jnz back; ret

page = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(COUNT_DOWN)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
Path(f"/tmp/perf-{os.getpid()}.map").write_text(f"{address:x} {len(COUNT_DOWN):x} count_down\n")
count_down = ctypes.CFUNCTYPE(None, ctypes.c_long)(address)
print("ready", flush=True)
for line in sys.stdin:
    end = time.monotonic() + float(line)
    while time.monotonic() < end:
        count_down(1_000_000)
    print(0, flush=True)
