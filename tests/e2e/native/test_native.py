"""Native code is unwound without frame pointers, and named from its symbols and DWARF."""

from pathlib import Path

import pytest
from support import PYPI_PYTHON, SHARED, cpu, execute, record, run

WORKLOADS = Path(__file__).with_name("workloads")
UNWINDING = WORKLOADS / "unwinding.c"
SHAPES = WORKLOADS / "shapes.cpp"
SECONDS = 0.3  # of each step in unwinding.c
MOST_SAMPLES = 0.75 * SECONDS * 999


@pytest.fixture(scope="module")
def program(build):
    return build(WORKLOADS / "unwinding.c", "-fno-builtin")


@pytest.fixture(scope="module", params=[[], ["--reduced"]], ids=["bpf", "reduced"])
def profile(program, tmp_path_factory, request):
    return run(tmp_path_factory.mktemp("unwinding"), program, SECONDS, flags=request.param)


@pytest.mark.parametrize(
    "frames",
    [
        ["main", "through_libm"],
        ["main", "through_plt"],
        ["main", "through_vdso", "clock_gettime"],
        ["main", "through_kernel", "read"],
        ["main", "through_signal", "handler", "spin"],
        ["main", *["through_recursion"] * 41, "spin"],
        ["start_thread", "in_thread", "spin"],
        ["main", "in_child", "spin"],
    ],
    ids=lambda frames: frames[1],
)
def test_stacks_are_whole(profile, frames):
    assert profile.samples_with(*frames) > MOST_SAMPLES
    assert profile.samples_with(*frames[:2]) >= 0.99 * profile.samples_with(frames[1])


def test_almost_every_stack_reaches_its_root(profile):
    assert profile.complete_share >= 0.99
    assert profile["totals"]["lost_samples"] == 0


def test_stacks_reach_the_root_from_the_first_sample_of_a_short_run(program, tmp_path):
    short = run(tmp_path, program, 0.2 / 8)
    assert short["totals"]["samples"] > 150
    assert short.complete_share >= 0.99


def test_stacks_reach_the_root_in_a_short_python_run(tmp_path):
    script = "import time\nwhile time.process_time() < 0.2: sum(range(1000))"
    short = run(tmp_path, PYPI_PYTHON, "-c", script)
    assert short["totals"]["samples"] > 150
    assert short.complete_share >= 0.99


def test_a_library_call_is_charged_to_the_line_that_made_it(profile):
    assert profile.share(UNWINDING, "libm", "through_libm") > 0.85
    assert profile.samples_with("through_libm", "sin") > 0.5 * MOST_SAMPLES


def test_a_system_call_is_sys_time_and_keeps_its_kernel_frames(profile):
    (line,) = profile.lines_at(UNWINDING, "read")
    assert line["sys_s"] > 0.8 * cpu(line) > 0.5 * SECONDS
    assert profile.samples_with("through_kernel", "do_syscall_64", "_read") > 0.8 * MOST_SAMPLES


def test_threads_and_children_are_counted_apart(profile):
    parent, child = profile["processes"][:2]
    assert parent["pid"] != child["pid"]
    assert cpu(parent) == pytest.approx(7 * SECONDS, rel=0.2)
    assert cpu(child) == pytest.approx(SECONDS, rel=0.2)
    workers = [row for row in profile["threads"] if row["tid"] != row["pid"]]
    assert {row["pid"] for row in workers} == {parent["pid"]}
    assert cpu(*workers) == pytest.approx(SECONDS, rel=0.2)


def test_other_processes_are_left_out(busy_process, program, tmp_path):
    profile = run(tmp_path, program, 0.02)
    assert profile.samples_with("through_libm") > 0
    assert busy_process.pid not in {row["pid"] for row in profile["processes"]}


def test_the_rate_changes_the_samples_and_not_the_seconds(busy_process, tmp_path):
    slow = record(tmp_path, busy_process, 0.5, flags=["-F", 199])
    assert slow["capture"]["hz"] == 199
    assert cpu(slow["totals"]) == pytest.approx(slow["totals"]["samples"] / 199, rel=0.01)
    assert cpu(slow["totals"]) > 0.3


def check_shapes(profile):
    method = "geometry::Square<double>::settle"
    assert profile.samples_with("main", method, "shrink") > 0.7 * MOST_SAMPLES
    assert profile.seconds_at(SHAPES, "inlined") > 0.5 * SECONDS
    assert sum(row["total_s"] for row in profile.lines_at(SHAPES, "call")) > 0.7 * SECONDS


def test_cpp_names_are_demangled_and_inlined_calls_are_frames(build, tmp_path):
    check_shapes(run(tmp_path, build(WORKLOADS / "shapes.cpp")))


def test_a_stripped_program_is_named_from_its_separate_debug_file(build, tmp_path):
    program = build(WORKLOADS / "shapes.cpp")
    execute("objcopy", "--only-keep-debug", program, f"{program}.debug")
    execute("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    check_shapes(run(tmp_path, program))


def test_libc_is_named_from_the_debug_file_with_its_build_id(profile):
    # A local symbol, which the installed library lacks.
    assert profile.samples_with("__libc_start_call_main", "main") > 5 * MOST_SAMPLES


def test_a_stripped_program_without_debug_files_still_unwinds(build, tmp_path):
    profile = run(tmp_path, build(SHARED / "busy.c", "-s"), 0.3)
    assert profile.samples_with("__libc_start_main") > MOST_SAMPLES
    assert profile.samples_with("keep_busy") == 0
    assert profile.complete_share >= 0.99


@pytest.mark.matrix
def test_in_reduced_mode_a_sample_during_exec_does_not_hide_where_the_stack_starts(build, tmp_path):
    """The work is under the dynamic linker's entry point, which has no unwind rule."""
    library = build(SHARED / "busy.c", "-shared", "-fPIC", "-Wl,-init,main")
    script = 'for round in $(seq 30); do env LD_PRELOAD="$0" true 0.1; done'
    profile = run(tmp_path, "sh", "-c", script, library, flags=["--reduced", "-F", 3999])
    assert profile.samples_with("_dl_init", "keep_busy") > 0.8 * profile["totals"]["samples"]
    assert profile.complete_share > 0.9


def test_an_instruction_with_no_line_borrows_only_from_code_that_runs(tmp_path):
    source = WORKLOADS / "lineless.c"
    execute("clang", "-O2", "-gdwarf-4", f"-I{SHARED}", source, "-o", tmp_path / "lineless")
    profile = run(tmp_path, tmp_path / "lineless")
    assert profile.lines_at(source, "never") == profile.lines_at(source, "nor") == []
    for lender in ("block", "loop"):
        (row,) = profile.lines_at(source, lender)
        assert row["approximate_s"] > 0.2 * cpu(profile["totals"])
