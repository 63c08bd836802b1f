"""Spins in machine code that is in no file, and that no JIT interface or perf map names."""

import ctypes
import mmap
import time

COUNT_DOWN = bytes.fromhex("48ffcf 75fb c3")  # dec rdi; jnz back; ret

memory = mmap.mmap(
    -1, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
)
memory.write(COUNT_DOWN)
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
count_down = ctypes.CFUNCTYPE(None, ctypes.c_long)(address)
while time.process_time() < 0.5:
    count_down(10_000_000)
