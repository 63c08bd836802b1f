"""Are the agent's memory and descriptors level while processes come and go?

The agent runs with its defaults in a PID namespace, and pushes to a loopback server. Around it,
new native binaries are made, run and deleted, Pythons and Nodes start and end, and now and then a
Numba program compiles. The last third of the run is compared with the middle one.
"""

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

from figures import (
    MB,
    Goal,
    options_parser,
    positive,
    print_goals,
    print_machine,
    print_table,
    progress,
)
from support import JITLINE, PYPI_PYTHON, SHARED, cpu_seconds, execute, family
from support.namespaces import Namespace, pid_namespace
from support.pyroscope import Pyroscope
from usage import field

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
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_text()
            memory = field(status, "RssAnon") * 1024 / MB
            found.setdefault(status.split()[1], (memory, len(os.listdir(f"/proc/{pid}/fd"))))
    return found


def judge(history: dict[str, list[tuple[float, int]]]) -> bool:
    rows, goals = [], []
    for name, points in history.items():
        size = len(points) // 3
        if size < 2:
            continue
        thirds = [points[:size], points[size:-size], points[-size:]]
        memory = [statistics.median(point[0] for point in third) for third in thirds]
        descriptors = [statistics.median(point[1] for point in third) for third in thirds]
        rows.append([name, ", ".join(f"{value:.1f}" for value in memory)])
        rows[-1].append(", ".join(f"{value:.0f}" for value in descriptors))
        more_memory, more_descriptors = memory[2] - memory[1], descriptors[2] - descriptors[1]
        goals += [
            Goal(f"{name}: growth of memory", [more_memory], GROWTH_ALLOWED_MB, " MB", "+.1f"),
            Goal(
                f"{name}: more descriptors",
                [more_descriptors],
                GROWTH_ALLOWED_DESCRIPTORS,
                "",
                "+.0f",
            ),
        ]
    if not goals:
        sys.exit("The run was too short to judge. Give it at least --minutes 0.6.")
    print_table("agent", ["median of each third", "anonymous MB", "descriptors"], rows)
    print_goals("agent-goals", goals)
    return all(goal.met for goal in goals)


def main() -> int:
    parser = options_parser(__doc__)
    parser.add_argument("--minutes", type=positive(float), default=30, help="the length of the run")
    parser.add_argument("--pause", type=float, default=0.5, help="seconds between new binaries")
    options = parser.parse_args()
    history: dict[str, list[tuple[float, int]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, pid_namespace() as host, Pyroscope() as server:
        busy, recordings = Path(scratch, "busy"), Path(scratch, "recordings")
        execute("cc", "-O2", "-g", "-D_GNU_SOURCE", SHARED / "busy.c", "-o", busy, "-lm")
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
                    progress("   ".join(parts))
                time.sleep(5)
            assert churner.is_alive(), "the churn stopped early"
            stop.set()
            churner.join()
            used = sum(cpu_seconds(pid) for pid in family(agent.outer_pid))
        on_disk = sum(path.stat().st_size for path in recordings.glob("*.jitline"))
        pushes = len(server.requests)
    level = judge(history)
    print(
        f"\nThe agent used {100 * used / elapsed:.2f}% of one CPU, "
        f"kept {on_disk / MB:.1f} MB of recordings, and pushed {pushes} times."
    )
    print_machine()
    return 0 if level else 1


if __name__ == "__main__":
    sys.exit(main())
