"""A library that crashes or spins on one object costs that object alone, never the capture."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest
from support import JITLINE, PYPI_PYTHON, SHARED, Process, cpu, execute, family, wait_until
from support.namespaces import pid_namespace, wait_for_cpu

WORKLOADS = Path(__file__).with_name("workloads")


def marked(function, how):
    return f'-DMARK="fail:{function}:{how}"'


NAMES, STACKS = "may lack names", "stacks may stop"
# For each program: how it is built, and what its note must say.
FAILURES = {
    "libdw-segv": (marked("dwarf_begin_elf", "segv"), "Segmentation fault", NAMES),
    "libdw-bus": (marked("dwarf_begin_elf", "bus"), "Bus error", NAMES),
    "libdw-abort": (marked("dwarf_begin_elf", "abort"), "Aborted", NAMES),
    "libdw-overflow": (marked("dwarf_begin_elf", "overflow"), "Segmentation fault", NAMES),
    "libdw-spin": (marked("dwarf_begin_elf", "spin"), "more than 10 s", NAMES),
    "libelf-abort": (marked("gelf_getehdr", "abort"), "Aborted", NAMES),
    "libelf-overflow": (marked("gelf_getehdr", "overflow"), "Segmentation fault", NAMES),
    "unwinder": (marked("dwarf_cfi_addrframe", "segv"), "Segmentation fault", STACKS),
    "demangler": ("-Dmarked_work=renamed", "Segmentation fault", NAMES),
    "capstone": ("-DCONSTANT=0x600dfeed0badf00d", "Segmentation fault", NAMES),
}


@pytest.fixture(scope="module")
def failing(build):
    return {"LD_PRELOAD": build(WORKLOADS / "failing_parsers.c", "-shared", "-fPIC")}


@pytest.fixture(scope="module")
def survey(build, busy, failing, tmp_path_factory):
    """Each marked program runs in turn, and then a sound one."""
    directory = tmp_path_factory.mktemp("survey")
    programs = [
        shutil.copy(build(WORKLOADS / "marked.c", flag), directory / name)
        for name, (flag, *_) in FAILURES.items()
    ]
    execute("objcopy", "--redefine-sym", "renamed=_Z10ill_mangledd@1", directory / "demangler")
    with pid_namespace() as host:
        with host.recording(directory, "-a", "-F", 499, "-q", env=failing) as profile:
            for program in *programs, busy:
                with host.started(program) as process:
                    wait_for_cpu(process.outer_pid, 0.2)
    return profile


def crash_notes(profile):
    return [note["message"] for note in profile["notes"] if note["code"] == "parser_crashed"]


def row_of(survey, name):
    """Its pid may have an earlier row too: that of `nsenter`, sampled before its exec."""
    program = str(survey.path.with_name(name))
    (row,) = (row for row in survey["processes"] if row["command"] == program)
    return row


@pytest.mark.matrix
@pytest.mark.parametrize("name", FAILURES)
def test_the_program_keeps_its_time_and_gets_a_note(survey, name):
    _, cause, loss = FAILURES[name]
    assert cpu(row_of(survey, name)) > 0.1
    assert any(f"/{name}," in n and cause in n and loss in n for n in crash_notes(survey))


@pytest.mark.matrix
def test_a_later_program_has_its_names_lines_and_stacks(survey):
    assert survey.samples_with("main", "keep_busy") > 40
    assert survey.seconds_at(SHARED / "busy.c", "busy") > 0.05
    assert all(any(f"/{name}," in note for name in FAILURES) for note in crash_notes(survey))


@pytest.mark.matrix
@pytest.mark.parametrize(("name", "kept"), [("libdw-segv", "complete"), ("unwinder", "named")])
def test_names_and_stacks_are_lost_apart(survey, name, kept):
    own = survey.with_flags("--pid", row_of(survey, name)["pid"])
    if kept == "named":
        assert own.seconds_in("marked_work") > 0.1
    else:
        assert own.samples_with("__libc_start_main", name) > 40


TWO_OBJECTS = """
from numba import njit

@njit
def sound(count):
    total = 0.5
    for step in range(count):
        total = total / 3 + step
    return total

@njit
def marked(count):
    total = 0.5
    for step in range(count):
        total = total / 3 + step
    if total < 0:
        print(total, b"fail:gelf_getehdr:segv\\0")
    return total

sound(1), marked(1)
print("ready", flush=True)
while True:
    sound(10**6), marked(10**6)
"""


def test_a_jit_object_costs_none_of_its_neighbours(failing, tmp_path):
    with pid_namespace() as host, host.started(PYPI_PYTHON, "-c", TWO_OBJECTS) as python:
        with host.recording(tmp_path, "-a", "-F", 499, env=failing) as profile:
            wait_for_cpu(python.outer_pid, 1)
    assert profile.seconds_in("__main__.sound") > 0.2
    assert not profile.functions("__main__.marked")
    assert any("[jit]" in note and NAMES in note for note in crash_notes(profile))


def test_a_crash_outside_a_parser_still_ends_the_worker(busy_process, tmp_path):
    def worker():
        with contextlib.suppress(OSError):
            names = {Path(f"/proc/{pid}/comm").read_text(): pid for pid in family(recorder.pid)}
            return names.get("jitline-worker\n")

    command = [JITLINE, "record", "-p", busy_process.pid, "--ready-fd", 1]
    with Process(["prlimit", "--core=0", *command], cwd=tmp_path) as recorder:
        recorder.read_line()
        os.kill(wait_until(worker, "the worker runs"), signal.SIGSEGV)
        assert "ended early: Segmentation fault" in recorder.finish().stderr
