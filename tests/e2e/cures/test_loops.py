"""Why loops are slow: on kernels with known faults, on their cured forms, and on the incurable."""

import functools
import os
import pty
import signal
import sqlite3
import time
from pathlib import Path

import pytest
from support import (
    EXAMPLES,
    JITLINE,
    PYPI_PYTHON,
    Process,
    Profile,
    family,
    jitline,
    read_until,
    run,
)
from support.interpreters import debian_numba

from .programs import KERNELS, WORKLOADS, attached, codes, found, launched, marks, of_kernel

pytestmark = pytest.mark.concurrent

# Each must have a twentieth of its recording, beside the time that compiling it takes.
GROUPS = {
    "options": ["dot", "ratio", "chi_squared", "add", "lagged", "blend"],
    "shapes": ["nearest", "summed", "product", "activate", "iterated", "above"],
    "types": ["count_bright", "brighten", "advance", "spaced", "smooth", "cube"],
    "calls": ["wave", "picked", "roots", "turned", "closest", "column_peaks"],
    "routines": ["spread", "ranks"],
}
INCURABLE = ["decay", "relax", "running_total", "looked_up", "eliminate"]
TEMPTING = ["ring", "one_column", "without_nans"]
PROVED = {"ordered_reduction", "division_check", "unknown_layout", "wraparound", "promotion"}


@pytest.fixture(scope="module")
def profile_of(tmp_path_factory):
    @functools.cache
    def make(way, *names):
        return way(
            tmp_path_factory.mktemp("loops"), KERNELS, 0.6 if way is launched else 0.3, *names
        )

    return make


def cases(way, groups, *marks):
    return [
        pytest.param(way, group, name, marks=marks, id=f"{way.__name__}-{name}")
        for group in groups
        for name in GROUPS[group]
    ]


@pytest.mark.parametrize(
    ("way", "group", "name"),
    cases(launched, ["options", "calls"])
    + cases(attached, ["shapes", "types", "routines"])
    + cases(attached, ["options", "calls"], pytest.mark.matrix)
    + cases(launched, ["shapes", "types"], pytest.mark.matrix),
)
def test_each_fault_is_named_on_its_line_and_no_other_is(profile_of, way, group, name):
    profile = of_kernel(profile_of(way, *GROUPS[group]), name)
    assert found(profile) == marks(KERNELS, name), profile.report("--view", "loops")
    for finding in profile["findings"]:
        assert finding["file"] == str(KERNELS)
        assert finding["proved"] == (finding["code"] in PROVED)
        assert finding["cure"]
        assert finding["max_speedup"] > 2


@pytest.mark.parametrize(
    "groups",
    [("options", "types"), pytest.param(("shapes", "calls", "routines"), marks=pytest.mark.matrix)],
)
def test_a_cured_loop_gets_no_advice(profile_of, groups):
    names = [f"{name}_cured" for group in groups for name in GROUPS[group]]
    profile = profile_of(attached, *names)
    for name in names:
        kernel = of_kernel(profile, name)
        assert kernel["totals"]["samples"] > 200
        assert not codes(kernel), kernel.report()


def test_a_loop_that_no_option_can_cure_gets_the_reason_and_no_advice(profile_of):
    profile = profile_of(attached, *INCURABLE, *TEMPTING)
    words = {"dependency": "carries a dependency", "lookup": "looks up a", "overlap": "might meet"}
    for name in INCURABLE + TEMPTING:
        kernel = of_kernel(profile, name)
        view = kernel.report("--view", "loops")
        assert set(codes(kernel)) <= {"memory"}, view
        assert "fastmath" not in view.replace("# fastmath", "")
        assert "No cure was tried" not in view
        for code, line in marks(KERNELS, name):
            assert words[code] in view.partition(f"kernels.py:{line} ")[2], view


def test_two_obstacles_are_both_named_with_what_each_cure_changes(profile_of):
    profile = of_kernel(profile_of(launched, *GROUPS["options"]), "chi_squared")
    findings = {finding["code"]: finding for finding in profile["findings"]}
    assert findings["ordered_reduction"]["cure"] == 'fastmath={"reassoc"}'
    assert findings["division_check"]["cure"] == 'error_model="numpy"'
    for finding in findings.values():
        assert all(other["cure"] in finding["message"] for other in findings.values())
        assert "-wide SIMD" in finding["message"]
    assert "last digits" in findings["ordered_reduction"]["message"]
    assert "ZeroDivisionError" in findings["division_check"]["message"]


def test_the_view_gives_each_loop_its_width_cause_and_cure(profile_of):
    profile = profile_of(launched, *GROUPS["options"])
    rows = of_kernel(profile, "dot").report("--view", "loops").partition("loop\n")[2].splitlines()
    ((_, line),) = marks(KERNELS, "dot")
    assert rows[0].split()[1:3] == ["scalar", f"kernels.py:{line - 1}"]
    assert rows[1].split()[:2] == [f"kernels.py:{line}", "total"]
    assert rows[2].strip() == "This sum must be added in order, so the loop is scalar."
    assert rows[3].strip().startswith('With fastmath={"reassoc"} it compiles to')
    assert " × float64 " in of_kernel(profile, "blend").report("--view", "loops")


def test_at_best_allows_for_all_that_goes_with_a_temporary_array(profile_of):
    profile = of_kernel(profile_of(launched, *GROUPS["calls"]), "closest")
    (finding,) = profile["findings"]
    assert finding["share"] < 0.9
    assert finding["max_speedup"] > 1.5 / (1 - finding["share"])


def test_cures_outlast_trimming_and_merging(profile_of, tmp_path):
    profile = profile_of(launched, *GROUPS["options"])
    (tmp_path / "all").mkdir()
    for name in ("ratio", "dot"):
        jitline("trim", profile.path, "--thread", f"{name}_0", "-o", tmp_path / f"{name}.jitline")
        assert found(Profile(tmp_path / f"{name}.jitline")) == marks(KERNELS, name)
    (tmp_path / "dot.jitline").rename(tmp_path / "all/dot.jitline")
    (tmp_path / "all/other.jitline").write_bytes(
        profile_of(launched, *GROUPS["calls"]).path.read_bytes()
    )
    assert marks(KERNELS, "dot") <= found(of_kernel(Profile(tmp_path / "all"), "dot"))


def test_without_source_no_word_of_it_stays_in_a_cure(profile_of, tmp_path):
    profile = profile_of(launched, *GROUPS["options"])
    jitline("trim", profile.path, "--no-source", "-o", tmp_path / "bare.jitline")
    assert not set(codes(of_kernel(Profile(tmp_path / "bare.jitline"), "blend"))) & PROVED
    with sqlite3.connect(tmp_path / "bare.jitline") as database:
        assert ("obstacle",) not in database.execute("SELECT name FROM packed").fetchall()


def test_no_explain_proves_nothing_and_says_how_to(tmp_path):
    profile = launched(tmp_path, KERNELS, 0.6, "dot", "picked", flags=["--no-explain"])
    assert not codes(of_kernel(profile, "dot"))
    assert "record with --explain" in of_kernel(profile, "dot").report("--view", "loops")
    assert codes(of_kernel(profile, "picked")) == ["reference_counting"]


@pytest.mark.matrix
def test_no_interpreter_is_started_if_lines_are_not_to_be_recovered(tmp_path):
    profile = launched(tmp_path, KERNELS, 0.6, "dot", flags=["--no-recover-lines"])
    assert "record with --explain" in profile.report("--view", "loops")


@pytest.mark.matrix
def test_reduced_mode_proves_cures_too(tmp_path):
    profile = attached(tmp_path, KERNELS, 0.3, "ratio", flags=["--reduced"])
    assert found(profile) == marks(KERNELS, "ratio"), profile.report("--view", "loops")


def test_slow_arguments_are_named(tmp_path):
    script = WORKLOADS / "dispatch.py"
    profile = attached(tmp_path, script, 0.3)
    for name, word in {"omitted": "default", "function": "function", "listed": "list"}.items():
        assert found(of_kernel(profile, name)) == marks(script, name)
        assert word in of_kernel(profile, name)["findings"][0]["message"]
        assert codes(of_kernel(profile, f"{name}_cured")) == ["dispatch"]


def test_dithering_is_said_to_carry_a_dependency(tmp_path):
    profile = run(tmp_path, PYPI_PYTHON, EXAMPLES / "dither.py", "--images", 300)
    assert set(codes(profile)) <= {"compile"}
    assert "needs what an earlier one wrote to work" in profile.report("--view", "loops")


def helper_imports_numba(process):
    """Only the helper, which is started with -S, can have done so."""
    for pid in family(process.pid):
        try:
            is_helper = b"\0-S\0" in Path(f"/proc/{pid}/cmdline").read_bytes()
            if is_helper and "libllvmlite" in Path(f"/proc/{pid}/maps").read_text():
                return True
        except OSError:
            pass
    return False


@pytest.mark.matrix
def test_only_a_loop_with_an_unknown_obstacle_is_compiled_again_and_only_once(tmp_path):
    def compiles(name):
        command = [JITLINE, "run", "-q", "--", PYPI_PYTHON, KERNELS, 0.6, name]
        with Process(command, cwd=tmp_path, env={"XDG_CACHE_HOME": tmp_path}) as process:
            process.stdin.close()
            seen = False
            while process.poll() is None:
                seen = seen or helper_imports_numba(process)
                time.sleep(0.01)
        return seen

    assert not compiles("dot_cured")
    assert compiles("dot")
    assert not compiles("dot")
    assert found(of_kernel(Profile(tmp_path / "profile.jitline"), "dot")) == marks(KERNELS, "dot")


@pytest.mark.matrix
def test_a_gufunc_is_found_among_objects_that_change_while_they_are_read(tmp_path):
    profile = launched(tmp_path, WORKLOADS / "churning.py")
    assert marks(WORKLOADS / "churning.py", "doubled") <= found(profile)


@pytest.mark.matrix
def test_ctrl_c_skips_the_cures_and_keeps_the_profile(tmp_path):
    ours, theirs = pty.openpty()
    command = [JITLINE, "run", "--", PYPI_PYTHON, KERNELS, 0.6, *GROUPS["shapes"]]
    with Process(command, cwd=tmp_path, stderr=theirs, env={"XDG_CACHE_HOME": tmp_path}) as process:
        process.stdin.close()
        read_until(ours, b"Trying cures (Ctrl-C skips)")
        os.kill(process.pid, signal.SIGINT)
        read_until(ours, b"samples")
        assert process.wait() == 0
    profile = Profile(tmp_path / "profile.jitline")
    assert "that was skipped" in profile.report("--view", "loops")
    assert profile["totals"]["samples"] > 3000


@pytest.mark.matrix
def test_another_numba_is_told_only_of_cures_that_work_in_it(tmp_path):
    """Debian's LLVM may not know the CPU, and then makes no SIMD of a sum."""
    python = debian_numba()
    profile = launched(
        tmp_path, KERNELS, 0.6, "dot", "ratio", "dot_cured", "ratio_cured", python=python
    )
    for name in ("dot", "ratio"):
        view = of_kernel(profile, f"{name}_cured").report("--view", "loops")
        expected = marks(KERNELS, name) if " × float32 " in view else set()
        assert found(of_kernel(profile, name)) == expected, profile.report("--view", "loops")
        assert "No cure was tried" not in of_kernel(profile, name).report("--view", "loops")


def test_json_has_every_finding_and_the_summary_three(tmp_path):
    names = ["chi_squared", "iterated"]
    profile = attached(tmp_path, KERNELS, 0.3, *names)
    assert len(profile["findings"]) == 4
    assert "\n3. " in profile.report()
    assert "\n4. " not in profile.report()
