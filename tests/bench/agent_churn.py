"""Are the agent's memory and descriptors level while processes come and go?

The agent runs with its defaults in a PID namespace, and pushes to a loopback server. Around it,
new native binaries are made, run and deleted, Pythons and Nodes start and end, and now and then a
Numba program compiles. The last third of the run is compared with the middle one.
"""

import argparse
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path

from namespaces import Namespace, pid_namespace
from pyroscope import Pyroscope
from support import JITLINE, PYPI_PYTHON, WORKLOADS, cpu_seconds, execute, family

GROWTH_ALLOWED_MB = 2.0
GROWTH_ALLOWED_DESCRIPTORS = 5
NUMBA_PROGRAM = "import numba; numba.njit(lambda n: sum([i * i for i in range(n)]))(3_000_000)"


def churn(host: Namespace, busy: Path, pause: float, stop: threading.Event) -> None:
    turn = 0
    while not stop.wait(pause):
        turn += 1
        copy = busy.with_name(f"busy-{turn}")
        shutil.copy(busy, copy)
        host.execute(copy, 0.03)
        copy.unlink()
        host.execute("sh", "-c", "for i in 1 2 3 4 5; do /bin/true; done")
        if turn % 10 == 0:
            host.execute(PYPI_PYTHON, "-c", "sum(range(2_000_000))")
        if turn % 30 == 0:
            host.execute("node", "-e", "for (let i = 0; i < 3e7; i++);")
        if turn % 100 == 0:
            host.execute(PYPI_PYTHON, "-c", NUMBA_PROGRAM)


def measure(agent: int) -> dict[str, tuple[float, int]]:
    """The anonymous memory in MB and the descriptors of each of the agent's processes."""
    found: dict[str, tuple[float, int]] = {}
    for pid in family(agent):
        with contextlib.suppress(OSError, IndexError):
            status = Path(f"/proc/{pid}/status").read_text()
            memory = int(status.partition("RssAnon:")[2].split()[0]) / 1024
            found.setdefault(status.split()[1], (memory, len(os.listdir(f"/proc/{pid}/fd"))))
    return found


def judge(history: dict[str, list[tuple[float, int]]]) -> bool:
    level = True
    print(f"{'median of each third':22}{'anonymous MB':>21}{'descriptors':>18}")
    for name, points in history.items():
        size = len(points) // 3
        if size < 2:
            continue
        thirds = [points[:size], points[size:-size], points[-size:]]
        memory = [statistics.median(point[0] for point in third) for third in thirds]
        descriptors = [statistics.median(point[1] for point in third) for third in thirds]
        grows = (
            memory[2] - memory[1] > GROWTH_ALLOWED_MB
            or descriptors[2] - descriptors[1] > GROWTH_ALLOWED_DESCRIPTORS
        )
        level &= not grows
        figures = [f"{value:7.1f}" for value in memory] + [f"{value:6.0f}" for value in descriptors]
        print(f"{name:22}{''.join(figures)}   {'GROWS' if grows else 'level'}")
    return level


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--pause", type=float, default=0.5, help="seconds between new binaries")
    options = parser.parse_args()
    history: dict[str, list[tuple[float, int]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, pid_namespace() as host, Pyroscope() as server:
        busy, recordings = Path(scratch, "busy"), Path(scratch, "recordings")
        execute("cc", "-O2", "-g", "-D_GNU_SOURCE", WORKLOADS / "busy.c", "-o", busy, "-lm")
        command = [JITLINE, "agent", "--dir", recordings, "--push", server.url]
        with host.start(*command, env={"no_proxy": "*"}, stderr=subprocess.STDOUT) as agent:
            agent.read_line()
            stop = threading.Event()
            churner = threading.Thread(target=churn, args=(host, busy, options.pause, stop))
            churner.start()
            start = time.monotonic()
            while (elapsed := time.monotonic() - start) < options.minutes * 60:
                assert agent.poll() is None, agent.finish().stdout
                latest = measure(agent.outer_pid)
                for name, point in latest.items():
                    history[name].append(point)
                if len(history["jitline-worker"]) % 12 == 0:
                    parts = (f"{name} {mb:.1f} MB {fds} fds" for name, (mb, fds) in latest.items())
                    print(f"{elapsed / 60:3.0f} min  {'   '.join(parts)}", flush=True)
                time.sleep(5)
            assert churner.is_alive(), "the churn stopped early"
            stop.set()
            churner.join()
            used = sum(cpu_seconds(pid) for pid in family(agent.outer_pid))
        on_disk = sum(path.stat().st_size for path in recordings.glob("*.jitline"))
        print(f"{100 * used / elapsed:.2f}% of one CPU, {on_disk / 2**20:.1f} MB of recordings,")
        print(f"{len(server.requests)} pushes")
    return 0 if judge(history) else 1


if __name__ == "__main__":
    sys.exit(main())
