"""The doctor says what works, and gives the exact remedy for what does not."""

import re

import pytest
from support import JITLINE, PYPI_PYTHON, SHARED, execute, jitline, started

pytestmark = pytest.mark.concurrent


def test_as_root_bpf_mode_works():
    report = jitline("doctor").stdout
    for topic in ("kernel", "BTF", "lockdown", "perf settings", "BPF mode"):
        assert re.search(rf"^ok +{topic} ", report, re.MULTILINE)


def test_root_in_a_container_is_told_the_capability_and_not_to_use_sudo():
    without = ["setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all"]
    report = execute(*without, JITLINE, "doctor").stdout
    assert re.search(r"limited +BPF mode .*CAP_BPF is missing\n.*--cap-add BPF", report)
    assert re.search(r"ok +reduced mode", report)
    assert "sudo" not in report


def test_a_kernel_that_can_sample_nothing_fails(build):
    report = execute(build(SHARED / "old_kernel.c"), JITLINE, "doctor", status=1).stdout
    assert re.search(r"FAILED +reduced mode .*\n.*CONFIG_PERF_EVENTS", report)


def test_a_process_is_checked_for_python_numba_and_lines(tmp_path):
    with started(PYPI_PYTHON, SHARED / "service.py", env={"NUMBA_CACHE_DIR": tmp_path}) as target:
        report = jitline("doctor", "-p", target.pid).stdout
    assert re.search(r"ok +Python +CPython 3\.\d+ ", report)
    assert re.search(r"ok +Numba +[1-9]\d* compiled objects", report)
    assert re.search(r"Numba lines +it has no line tables", report)


def test_a_stripped_program_gets_its_remedy(build):
    with started(build(SHARED / "busy.c", "-s")) as target:
        report = jitline("doctor", "-p", target.pid).stdout
    assert re.search(r"limited +symbols .*busy is stripped\n.*debug file", report)


def test_a_missing_process_fails():
    assert "no process" in jitline("doctor", "-p", 2**22 + 1, status=1).stdout
