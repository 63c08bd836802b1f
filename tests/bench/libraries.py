"""What line recovery costs on real libraries, beside what they took to import and compile."""

import signal
import tempfile
from pathlib import Path

import support
from e2e.recovery.test_libraries import WORKLOAD, shares
from figures import MB, options_parser, print_machine, print_table, progress
from parts.recovery import CachingJitline, total_cpu_seconds
from support import cpu_seconds, family, started
from usage import field, polled, thread_cpu_seconds

CAPTURE_S = 2
support.PATIENCE_S = 900


def cpu_and_peaks(root):
    peaks = [0]
    for pid in family(root):
        try:
            peaks.append(1024 * field(Path(f"/proc/{pid}/status").read_text(), "VmHWM"))
        except OSError:
            continue
    return thread_cpu_seconds(root), max(peaks)


def measure(python, library, room):
    progress(library)
    env = {"NUMBA_CACHE_DIR": f"{room}/numba"}
    with started(python, WORKLOAD, library, env=env) as target:
        own = cpu_seconds(target.pid)
        with CachingJitline("--recover-lines", room).launched(target) as session:
            with polled(cpu_and_peaks, session.process.pid) as readings:
                session.wait_until_ready()
                target.tell(CAPTURE_S)
                target.read_line()
                session.stop()
            on_lines = shares(session.tool.profile(session), library).total()
    times, peaks = zip(*readings, strict=True)
    spent = total_cpu_seconds(times)
    costs = [f"{own:.1f}", f"{spent:.1f}", f"{spent / own:.2f}", f"{max(peaks) / MB:.0f}"]
    return [library, f"{on_lines:.1%}", *costs]


def main():
    parser = options_parser(__doc__)
    parser.add_argument("python")
    parser.add_argument("libraries", nargs="+")
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rows = []
    for library in options.libraries:
        with tempfile.TemporaryDirectory() as room:
            rows.append(measure(options.python, library, room))
    header = [
        "",
        "on a line",
        "its imports and compiling, s",
        "recovery, s",
        "ratio",
        "helper's memory, MB",
    ]
    print_table("libraries", header, rows)
    print_machine()


if __name__ == "__main__":
    main()
