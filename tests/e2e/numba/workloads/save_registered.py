"""Compiles every_kind.py, and saves the objects registered with the GDB JIT interface."""

import ctypes
import subprocess
import sys
from pathlib import Path

import every_kind


def descriptors():
    libraries = {}
    for line in Path("/proc/self/maps").read_text().splitlines():
        if "libllvm" in line.lower():
            libraries.setdefault(line.split(None, 5)[5], int(line.split("-")[0], 16))
    for path, base in libraries.items():
        symbols = subprocess.run(["readelf", "-sW", path], capture_output=True, text=True).stdout
        rows = (row.split() for row in symbols.splitlines() if " __jit_debug_descriptor" in row)
        yield from {base + int(row[1], 16) for row in rows if row[6] != "UND"}


def registered_objects():
    for descriptor in descriptors():
        entry = (ctypes.c_uint64 * 3).from_address(descriptor)[2]
        while entry:
            entry, _, address, size = (ctypes.c_uint64 * 4).from_address(entry)
            yield ctypes.string_at(address, size)


every_kind.main()
for number, contents in enumerate(reversed(list(registered_objects()))):
    Path(sys.argv[1], f"{number:03}.o").write_bytes(contents)
