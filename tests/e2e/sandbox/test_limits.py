"""The sandbox ends a helper that takes too much, and spares a host that has too little."""

import os
import signal
import tempfile
from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, has_ended, started, wait_until

from .driver import DRIVER, WAIT, inside, refusal, waiting_helper, with_mounts

pytestmark = pytest.mark.concurrent


def test_helper_is_the_first_to_go_and_cannot_raise_its_priority(target):
    found = "[open('/proc/self/oom_score_adj').read(), attempt(os.setpriority, 0, 0, -1)]"
    assert inside(target, found) == ["1000\n", "ENOSYS"]


@pytest.mark.parametrize(
    ("flags", "code", "reason"),
    [
        (("-s", 1), "import time; time.sleep(999)", "limit of 1 s\n"),
        (("-c", 1), "while True: pass", "limit of 1 s of CPU time"),
        (("-m", 50), "x = b'x' * (80 << 20); time.sleep(999)", "limit of 50 MB"),
        (("-m", 50), "os.fork(); x = b'x' * (30 << 20); time.sleep(999)", "limit of 50 MB"),
        (
            ("-m", 50),
            "x = b'x' * (30 << 20); open('/dev/shm/x', 'wb').write(x); time.sleep(999)",
            "limit of 50 MB",
        ),
        ((), "any(os.fork() == 0 for _ in range(70)); time.sleep(999)", "limit of 64 processes"),
        ((), "os.abort()", "ended by a signal (Aborted)"),
    ],
    ids=["time", "cpu", "memory", "children's memory", "scratch", "processes", "crash"],
)
def test_helper_that_passes_a_limit_is_ended_with_the_reason(target, flags, code, reason):
    assert reason in refusal(target, f"import os, time\n{code}", flags)


@pytest.mark.parametrize("victim", ["caller", "broker"])
def test_helper_and_its_children_die_with(target, victim):
    code = "import os, time; os.fork() and print('ready', flush=True); time.sleep(999)"
    with waiting_helper(target, code) as (driver, broker, *sandboxed):
        assert len(sandboxed) == 3
        os.kill(broker if victim == "broker" else driver.pid, signal.SIGKILL)
        wait_until(lambda: all(map(has_ended, sandboxed)), "the sandbox is empty")


def test_helper_is_not_charged_to_the_targets_cgroup():
    unified = next(
        line.split()[1]
        for line in Path("/proc/mounts").read_text().splitlines()
        if " cgroup2 " in line
    )
    ours = Path("/proc/self/cgroup").read_text()
    group = Path(tempfile.mkdtemp(dir=unified + ours.rpartition("0::")[2].strip()))
    try:
        with started(DEBIAN_PYTHON, "-c", WAIT) as target:
            (group / "cgroup.procs").write_text(str(target.pid))
            assert inside(target, "open('/proc/self/cgroup').read()") == ours
    finally:
        group.rmdir()


def test_host_that_is_short_of_memory_is_spared(target, tmp_path):
    meminfo = tmp_path / "meminfo"
    mounts = with_mounts(f"mount --bind {meminfo} /proc/meminfo")
    meminfo.write_text("MemAvailable: 409600 kB\n")
    assert "short of memory (400 MB to spare)" in refusal(target, wrapper=mounts)

    meminfo.write_text("MemAvailable: 4096000 kB\n")
    with started(*mounts, DRIVER, target.pid, "-c", WAIT) as driver:
        with meminfo.open("r+") as file:
            file.write("MemAvailable:  102400 kB\n")
        driver.wait()
        assert "short of memory (100 MB to spare)" in driver.finish().stderr


def test_cgroup_that_is_near_its_limit_is_spared(target):
    mounts = with_mounts(
        """mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup
        echo $((1000 << 20)) > memory.max; echo $((900 << 20)) > memory.current
        printf 'anon 1\ninactive_file %d\n' $((50 << 20)) > memory.stat"""
    )
    assert "short of memory (150 MB to spare)" in refusal(target, wrapper=mounts)
