"""The faults of parallel code. These need both CPUs, so they do not run beside others."""

import os

import pytest
from support import PYPI_PYTHON, marked_line
from support.cgroups import own_cgroup

from .programs import WORKLOADS, attached, codes, found

SCRIPT = WORKLOADS / "parallel.py"
CPUS = sorted(os.sched_getaffinity(0))[:2]
matrix = pytest.mark.matrix


def profile_of(directory, name, layer="workqueue", cpus=CPUS, flags=(), **settings):
    env = {"NUMBA_NUM_THREADS": 2, "NUMBA_THREADING_LAYER": layer, **settings}
    return attached(
        directory,
        SCRIPT,
        name,
        flags=flags,
        env=env,
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
    )


@pytest.mark.parametrize(
    ("name", "layer", "code"),
    [
        ("spread", "workqueue", "not_parallel"),
        ("nudge", "workqueue", "too_fine"),
        ("then_serial", "workqueue", "serial_part"),
        pytest.param("rows", "workqueue", "not_parallel", marks=matrix),
        pytest.param("nudge_once", "omp", "too_fine", marks=matrix),
        pytest.param("sort_between", "omp", "serial_part", marks=matrix),
    ],
)
def test_each_fault_is_named_on_its_line(tmp_path, name, layer, code):
    profile = profile_of(tmp_path, name, layer)
    others = {each for each in found(profile) if each[0] not in ("dispatch", "python_loop")}
    assert others == {(code, marked_line(SCRIPT, name))}, profile.report()


@pytest.mark.parametrize(
    ("name", "cpus"),
    [
        ("spread_cured", CPUS),
        pytest.param("spread_on_purpose", CPUS, marks=matrix),
        pytest.param("spread", CPUS[:1], marks=matrix),
        pytest.param("nudge_cured", CPUS, marks=matrix),
        pytest.param("sort_between_cured", CPUS, marks=matrix),
    ],
)
def test_sound_parallel_code_gets_no_finding(tmp_path, name, cpus):
    profile = profile_of(tmp_path, name, cpus=cpus)
    assert not codes(profile), profile.report()


def test_a_pool_in_every_worker_is_named_with_its_setting(tmp_path):
    profile = profile_of(tmp_path, "workers", flags=["--no-recover-lines"])
    assert codes(profile) == ["oversubscribed"], profile.report()
    assert profile["findings"][0]["cure"] == "NUMBA_NUM_THREADS=1"
    assert "each of 2 processes" in profile["findings"][0]["message"]


@matrix
def test_one_thread_in_every_worker_is_not_too_many(tmp_path):
    profile = profile_of(tmp_path, "workers", flags=["--no-recover-lines"], NUMBA_NUM_THREADS=1)
    assert not codes(profile), profile.report()


@matrix
def test_more_threads_than_the_process_has_cpus_are_named(tmp_path):
    profile = profile_of(tmp_path, "spread_cured", cpus=CPUS[:1], NUMBA_NUM_THREADS=4)
    assert [finding["cure"] for finding in profile["findings"]] == ["NUMBA_NUM_THREADS=1"]


@matrix
def test_blas_inside_a_parallel_loop_is_named_with_its_setting(tmp_path):
    profile = profile_of(tmp_path, "products", OPENBLAS_NUM_THREADS=2)
    assert found(profile) == {("oversubscribed", marked_line(SCRIPT, "products"))}, profile.report()
    assert profile["findings"][0]["cure"] == "OPENBLAS_NUM_THREADS=1"


@matrix
def test_more_threads_than_a_quota_has_cpus_are_named(tmp_path):
    with own_cgroup() as top:
        limited = top.child("limited")
        limited.limit(0.2)  # less than it would get on a busy host
        shell, *command = limited.command(PYPI_PYTHON, SCRIPT, "spread_cured", 0.5)
        env = {"NUMBA_NUM_THREADS": 4, "NUMBA_THREADING_LAYER": "workqueue"}
        profile = attached(tmp_path, *command, python=shell, flags=["--no-recover-lines"], env=env)
    assert profile["verdict"]["bound"] == "cpu_quota", profile.report()
    assert [finding["cure"] for finding in profile["findings"]] == ["NUMBA_NUM_THREADS=1"]
