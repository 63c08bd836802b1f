"""Threads go by the names that Python has for them, and never by another thread's."""

import gzip
import json
from pathlib import Path

import pytest
from support import PYPI_PYTHON, Profile, family, is_blocked, jitline, run, started, wait_until
from support.interpreters import RELEASES, interpreter
from support.recordings import query

NAMES = Path(__file__).with_name("workloads") / "python_names.py"


def python_names(profile):
    """By thread id. It is None for a thread that goes by the kernel's name."""
    rows = query(profile.path, "SELECT tid, max(python_name) FROM thread GROUP BY tid")
    return {str(tid): name for tid, name in rows}


def record_parked(tmp_path, *command):
    with started(*command, NAMES, "parked") as process:
        truth = json.loads(process.read_line())
        wait_until(lambda: all(map(is_blocked, family(process.pid))), "all threads wait")
        jitline("record", "-q", "-p", process.pid, "-d", 0.2, cwd=tmp_path)
    return Profile(tmp_path / "profile.jitline"), truth


@pytest.mark.concurrent
@pytest.mark.parametrize("release", RELEASES)
def test_threads_that_only_wait_are_named_after_a_late_attach(release, tmp_path):
    profile, truth = record_parked(tmp_path, interpreter(release))
    assert python_names(profile) == truth


@pytest.mark.concurrent
def test_every_view_and_filter_uses_the_names_also_in_a_pid_namespace(tmp_path):
    profile, truth = record_parked(tmp_path, "unshare", "--pid", "--fork", PYPI_PYTHON)
    assert {thread["name"] for thread in profile["threads"]} >= set(filter(None, truth.values()))
    (thread,) = profile.with_flags("--thread", "crowd*")["threads"]
    assert thread["name"] == "crowded"
    assert thread in profile.with_flags("--thread", thread["kernel_name"])["threads"]
    assert b"crowded" in gzip.decompress(exported(profile, "pprof"))


def exported(profile, format):
    path = profile.path.with_suffix(f".{format}")
    profile.report("-o", path)
    return path.read_bytes()


@pytest.mark.parametrize("release", RELEASES)
def test_brief_threads_get_their_own_names(release, tmp_path):
    profile = run(tmp_path, interpreter(release), NAMES, "one_after_another", flags=["-q"])
    truth, found = json.loads(profile.result.stdout), python_names(profile)
    named = {tid: found[tid] for tid in truth if found.get(tid)}
    assert named.items() <= truth.items() and len(named) >= len(truth) / 3


@pytest.mark.parametrize("release", RELEASES)
def test_a_forked_child_is_named_as_python_names_it(release, tmp_path):
    profile = run(tmp_path, interpreter(release), NAMES, "forked", flags=["-q"])
    assert json.loads(profile.result.stdout).items() <= python_names(profile).items()


def test_a_thread_that_is_renamed_goes_by_its_last_name(tmp_path):
    profile = run(tmp_path, PYPI_PYTHON, NAMES, "renamed", flags=["-q"])
    assert [thread["name"] for thread in profile["threads"]] == ["second"]
