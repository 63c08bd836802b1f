"""The kernel's memory for jitline, by the number of CPUs.

In a namespace of its own, jitline is shown a longer list of possible CPUs, so its own loader sizes
the maps. What the kernel allocates for each real CPU is then scaled up to that number.
"""

import os
import tempfile
from pathlib import Path

from figures import MB, print_table, progress
from support import JITLINE
from support.namespaces import pid_namespace
from usage import bpf_maps, field, perf_buffer_bytes

CPU_COUNTS = [2, 8, 32, 128]
POSSIBLE = Path("/sys/devices/system/cpu/possible")
HASH, PERCPU_ARRAY = 1, 6  # from enum bpf_map_type
HASH_ELEMENT_BYTES = 48 + 8  # its header, and the pointer to it


def bytes_for_each_cpu(info):
    key, value = (-(-field(info, name) // 8) * 8 for name in ("key_size", "value_size"))
    if field(info, "map_type") == PERCPU_ARRAY:
        return value * field(info, "max_entries")
    # A hash map keeps a spare element for each CPU.
    return HASH_ELEMENT_BYTES + key + value if field(info, "map_type") == HASH else 0


def measure(cpus, scope):
    """The MB of BPF maps and of perf buffers."""
    real = int(POSSIBLE.read_text().rpartition("-")[2]) + 1
    with tempfile.TemporaryDirectory() as directory, pid_namespace() as host:
        Path(directory, "possible").write_text(f"0-{cpus - 1}\n")
        host.execute("mount", "--bind", Path(directory, "possible"), POSSIBLE)
        flags = ["-q", "--ready-fd", 1, "--no-recover-lines", *scope]
        with host.start(JITLINE, "record", *flags, cwd=directory) as recorder:
            recorder.read_line()
            maps, buffers = bpf_maps(recorder.pid), perf_buffer_bytes(recorder.pid)
    assert maps, "jitline loaded no BPF program; `jitline doctor` says why"
    locked = sum(field(info, "memlock") + (cpus - real) * bytes_for_each_cpu(info) for info in maps)
    return locked / MB, buffers / os.cpu_count() * cpus / MB


def run(options):
    progress("maps")
    rows = []
    for cpus in sorted({os.cpu_count(), *(n for n in CPU_COUNTS if n > os.cpu_count())}):
        (narrow, buffers), (wide, _) = measure(cpus, ["-p", 1]), measure(cpus, ["-a"])
        rows.append([cpus, *(f"{size:.1f}" for size in (narrow, wide, buffers))])
    header = ["CPUs", "BPF maps for `-p`, MB", "BPF maps for `-a`, MB", "perf buffers, MB"]
    print_table("maps", header, rows)
    return []
