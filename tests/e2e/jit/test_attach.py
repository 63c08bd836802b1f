"""Code from a JIT is named in a process that was started with no setting at all."""

import re

import pytest
from e2e.jit.perf_maps import perf_map_of
from support import SHARED, cpu, execute, jitline, record, recording, started
from support.recordings import query

SERVICE = SHARED / "service.py"


@pytest.fixture(scope="module")
def service(python, tmp_path_factory):
    cache = {"NUMBA_CACHE_DIR": tmp_path_factory.mktemp("cache")}
    with started(python, SERVICE, env=cache) as process:
        yield process


@pytest.fixture(scope="module")
def attached(service, tmp_path_factory):
    return record(tmp_path_factory.mktemp("attached"), service, 3.0)


def hot_numba_functions(profile):
    hot = (row for row in profile["functions"] if row["self_s"] > 0.05)
    return {(row["name"], row["signature"]) for row in hot if row["kind"] == "numba"}


def test_a_late_attach_names_numba_functions(attached, service):
    assert hot_numba_functions(attached) == {("__main__.steady", "float64[::1]")}
    assert attached.seconds_in("__main__.steady") > 0.9 * cpu(attached["totals"])
    assert attached.complete_share >= 0.99
    assert "steady(float64[::1])" in attached.result.stdout
    assert service.poll() is None


@pytest.mark.matrix
def test_once_warm_stacks_are_unwound_in_the_kernel(service, tmp_path):
    # Warming up takes samples, not time: each page of the interpreter is learnt when first met.
    profile = record(tmp_path, service, 2.5, ["-F", 3999, "--no-recover-lines"])
    totals = profile["totals"]
    assert totals["walked_from_copy"] > 0
    assert totals["walked_in_kernel"] + totals["walked_from_copy"] == totals["samples"]
    [(in_kernel, from_copy)] = query(
        profile.path,
        "SELECT sum(walked_in_kernel), sum(walked_from_copy) FROM interval WHERE start_ns > 5e8",
    )
    assert in_kernel / (in_kernel + from_copy) >= 0.99


@pytest.mark.matrix
def test_code_compiled_or_loaded_in_mid_capture_is_named(python, tmp_path):
    cache = {"NUMBA_CACHE_DIR": tmp_path / "cache"}
    execute(python, SERVICE, "fill-cache", env=cache)
    with started(python, SERVICE, env=cache) as service, recording(tmp_path, service) as profile:
        service.wait_for_cpu(0.5)
        service.tell()
        assert service.read_line() == "cache hits: 1"
        service.wait_for_cpu(1.2)
    assert hot_numba_functions(profile) == {
        ("__main__.steady", "float64[::1]"),
        ("__main__.steady", "float32[::1]"),
        ("__main__.cached", "float64[::1]"),
    }
    assert profile.complete_share >= 0.99


def test_perf_map_prints_numbas_symbols_as_perf_reads_them(service):
    lines = jitline("perf-map", service.pid).stdout.splitlines()
    assert all(re.fullmatch(r"[0-9a-f]+ [0-9a-f]+ \S.*", line) for line in lines)
    assert "__main__.steady(float64[::1])" in {line.split(" ", 2)[2] for line in lines}


def test_a_perf_map_alone_gives_the_same_names(service, attached, tmp_path):
    flags = ["--no-gdb-jit"]
    assert hot_numba_functions(record(tmp_path, service, 0.3, flags)) == set()
    with perf_map_of(service) as path:
        path.write_text(jitline("perf-map", service.pid).stdout)
        mapped = record(tmp_path, service, 0.7, flags)
    assert hot_numba_functions(mapped) == hot_numba_functions(attached)
