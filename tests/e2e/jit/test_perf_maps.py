"""Code from any JIT is named by its perf map, and keeps its time without one."""

import os
from pathlib import Path

import pytest
from e2e.jit.perf_maps import perf_map_of
from support import DEBIAN_PYTHON, SHARED, cpu, record, run, started
from support.accuracy import about

WORKLOADS = Path(__file__).with_name("workloads")


def test_a_growing_perf_map_names_each_tenant_of_an_address(build, tmp_path):
    profile = run(tmp_path, build(WORKLOADS / "tiny_jit.c", "-fno-omit-frame-pointer"))
    seconds = {row["name"]: row["self_s"] for row in profile["functions"] if row["kind"] == "jit"}
    names = ["first tenant", "second tenant", "with a prefix", "written in two halves"]
    assert seconds == about(dict.fromkeys(names, 0.3))
    assert profile.samples_with("main", "run_code", "second tenant") > 200


def test_code_that_nothing_names_keeps_its_time_and_gets_a_note(tmp_path):
    profile = run(tmp_path, DEBIAN_PYTHON, WORKLOADS / "nameless_code.py")
    assert profile.seconds_in("[unknown]") > 0.7 * cpu(profile["totals"])
    assert "unknown_code" in profile.note_codes
    assert "If a JIT made it, have the JIT write a perf map" in profile.report()


def test_nodes_perf_map_names_javascript_functions(tmp_path):
    command = ["node", "--perf-basic-prof", SHARED / "collatz.js"]
    with started(*command, cwd=tmp_path) as node, perf_map_of(node):
        profile = record(tmp_path, node)
    named = [row for row in profile["functions"] if "collatzSteps" in row["name"]]
    assert {row["kind"] for row in named} == {"jit"}
    assert sum(row["total_s"] for row in named) > 0.5 * cpu(profile["totals"])


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [[], ["--reduced"]], ids=["whole", "reduced"])
def test_a_perf_map_that_is_written_at_exit_names_the_whole_run(build, tmp_path, flags):
    profile = run(tmp_path, build(WORKLOADS / "late_jit.c", "-fno-omit-frame-pointer"), flags=flags)
    os.unlink(f"/tmp/perf-{profile['processes'][0]['pid']}.map")
    assert profile.seconds_in("named at exit") > 0.9 * cpu(profile["totals"]) > 2
    assert "unknown_code" not in profile.note_codes
