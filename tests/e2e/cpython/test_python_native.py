"""Python together with Numba, NumPy, Cython and programs that embed it."""

import shutil
from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, cpu, execute, marked_line, run
from support.interpreters import build_settings, commonest_stack, include_directory

WORKLOADS = Path(__file__).with_name("workloads")
MIXED = WORKLOADS / "python_and_numba.py"


@pytest.fixture(scope="module")
def mixed(python, tmp_path_factory):
    return run(tmp_path_factory.mktemp("mixed"), python, MIXED)


def shares_within(profile, function):
    within = profile.with_flags("--function", function)
    return {name: seconds / cpu(within["totals"]) for name, seconds in within["categories"].items()}


@pytest.mark.matrix
def test_ten_million_trivial_calls_are_dispatch_and_interpreter_time(mixed):
    shares = shares_within(mixed, "__main__.call_often")
    assert shares["dispatch"] + shares["interpreter"] >= 0.9, shares
    assert min(shares["dispatch"], shares["interpreter"]) >= 0.15, shares
    assert shares["compile"] == 0
    assert mixed.share(MIXED, "call", "__main__.call_often") >= 0.6


def test_compiling_is_charged_to_the_line_that_first_calls(mixed):
    assert shares_within(mixed, "__main__.warm_up")["compile"] >= 0.95
    (row,) = mixed.lines_at(MIXED, "compile")
    assert cpu(row) >= 0.95 * row["total_s"] > 0


def test_object_mode_has_its_python_frame_between_the_numba_ones(mixed):
    order = ("__main__.nest", "__main__.outermost(", "__main__.between", "__main__.innermost(")
    assert mixed.samples_with(*order) >= 0.9 * mixed.samples_with("__main__.nest")
    assert shares_within(mixed, "__main__.nest")["numba"] >= 0.9
    assert mixed.share(MIXED, "innermost", "__main__.nest") >= 0.7


def test_numpys_overhead_is_charged_to_the_python_line_with_its_calls_beneath(mixed):
    assert mixed.share(MIXED, "add", "__main__.add_tiny_arrays") >= 0.8
    assert shares_within(mixed, "__main__.add_tiny_arrays")["native"] >= 0.3
    assert mixed.lines_at(MIXED, "add")[0]["beneath"]


@pytest.mark.parametrize("linking", ["shared", "static", "static, not exported"])
def test_an_embedded_interpreter_and_its_host_each_keep_their_lines(linking, build, tmp_path):
    settings = build_settings(DEBIAN_PYTHON)
    library = [f"-lpython{settings['LDVERSION']}"]
    if linking != "shared":
        library = [f"{settings['LIBPL']}/{settings['LIBRARY']}", "-no-pie", "-lz", "-lexpat", "-lm"]
    if linking == "static":
        library.append("-rdynamic")
    host = build(WORKLOADS / "embedding.c", f"-I{include_directory(DEBIAN_PYTHON)}", *library)
    script = WORKLOADS / "embedded.py"
    profile = run(tmp_path, host, script)

    assert profile.share(script, "own", "__main__.own_work") >= 0.85
    assert shares_within(profile, "__main__.own_work")["interpreter"] >= 0.95
    order = ("main", "run_script", "__main__.call_back", "host_callback", "crunch")
    assert profile.samples_with(*order) == profile.samples_with("crunch") > 0
    assert profile.share(WORKLOADS / "embedding.c", "crunch", "crunch") >= 0.5
    assert shares_within(profile, "crunch")["native"] >= 0.95


def test_cython_functions_have_their_own_names_and_lines(tmp_path):
    source = shutil.copy(WORKLOADS / "kernels.pyx", tmp_path)
    execute("cython3", "--line-directives", "kernels.pyx", cwd=tmp_path)
    options = ["-O1", "-g", "-w", "-shared", "-fPIC", f"-I{include_directory(DEBIAN_PYTHON)}"]
    execute("cc", *options, "kernels.c", "-o", "kernels.so", "-lm", cwd=tmp_path)
    calls = "first(5 * 10**6), get_x(5 * 10**6), load_x(3 * 10**5), Grid().fill(5 * 10**6)"
    profile = run(tmp_path, DEBIAN_PYTHON, "-c", f"from kernels import *; {calls}")

    for function in ("wobble", "get_x", "load_x", "Grid.fill"):
        name = f"kernels.{function}"
        hottest = next(row for row in profile["lines"] if row["function"] == name)
        assert hottest["line"] == marked_line(source, function.rpartition(".")[2])
        assert commonest_stack(profile, name).count(name) == 1
