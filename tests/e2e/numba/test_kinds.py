"""Every kind of Numba code is on its line, whether jitline starts the program or attaches to it.

The workloads measure their own CPU time, which is the truth that the profile is held against.
"""

import json
import os
from pathlib import Path

import pytest
from support import DEBIAN_PYTHON, PYPI_PYTHON, cpu, execute, recording, run, started

WORKLOADS = Path(__file__).with_name("workloads")
KINDS = WORKLOADS / "hot_kinds.py"
HELPERS = WORKLOADS / "hot_kinds_helpers.py"
PARALLEL = WORKLOADS / "hot_parallel.py"
WORKERS = WORKLOADS / "hot_workers.py"


def about(seconds):
    """A thread that is often preempted is sampled unevenly, so this is wide."""
    return pytest.approx(seconds, rel=0.35)


@pytest.fixture(scope="module", params=["run", "record"])
def capture(request, tmp_path_factory):
    """Profiles a workload, and gives the profile and what the workload measured."""

    def capture(*command, **options):
        directory = tmp_path_factory.mktemp(request.param)
        if request.param == "run":
            profile = run(directory, *command, flags=["-q"], input="\n", **options)
            measured = profile.result.stdout.splitlines()[-1]
        else:
            with started(*command, **options) as target, recording(directory, target) as profile:
                target.tell()
                measured = target.read_line()
        return profile, json.loads(measured)

    return capture


def assert_hot(profile, path, marker, function, seconds):
    """The marked line has that time, shows its own text, and is most of its function's."""
    rows = profile.lines_at(path, marker)
    assert cpu(*rows) == about(seconds), profile.report("--view", "lines")
    assert {(row["function"], row["kind"], row["file"]) for row in rows} == {
        (function, "numba", str(path))
    }
    assert all(row["source"].endswith(f"# @{marker}") for row in rows)
    assert cpu(*rows) >= 0.8 * cpu(*profile.functions(function))


def beneath(profile, path, marker):
    return {each["name"] for row in profile.lines_at(path, marker) for each in row["beneath"]}


@pytest.fixture(scope="module")
def kinds(python, capture):
    return capture(python, KINDS)


FUNCTIONS = {
    "inlined by LLVM": "hot_kinds_helpers.inlined_by_llvm",
    "inlined by Numba": "__main__.calls_inlined_by_numba",
    "recursion": "__main__.recurse",
    "overload": "__main__.overload_it.<locals>.implementation",
    "vectorize": "__main__.ufunc",
    "lazy vectorize": "__main__.lazy_ufunc",
    "guvectorize": "__main__.gufunc",
    "stencil": "__main__.smooth",
    "cfunc": "__main__.callback",
    "jitclass": "__main__.Tank.settle",
    "generator": "__main__.generate",
    "typed list": "__main__.rotate",
    "typed dict": "__main__.look_up",
    "scalar ufunc": "__main__.calls_numpy",
    "int": "__main__.truncate",
}


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_hot_line_is_found_in(kinds, kind):
    profile, seconds = kinds
    path = HELPERS if kind.startswith("inlined") else KINDS
    assert_hot(profile, path, kind, FUNCTIONS[kind], seconds[kind])


def test_objmode_block_is_pythons_time_beneath_its_line(kinds):
    profile, seconds = kinds
    (compiled,) = profile.lines_at(KINDS, "objmode")
    call = profile.lines_at(KINDS, "objmode call")
    assert compiled["function"] == "__main__.leaves_numba"
    assert cpu(compiled) > 0.1 * seconds["objmode"]
    assert cpu(compiled) + sum(row["total_s"] for row in call) == about(seconds["objmode"])
    assert {row["kind"] for row in profile.functions("__main__.interpreted")} == {"python"}


def test_numbas_helpers_are_named_as_the_user_wrote_them(kinds):
    profile, _ = kinds
    assert "Dict.__getitem__" in beneath(profile, KINDS, "typed dict")
    assert "List.insert" in beneath(profile, KINDS, "typed list")
    assert {"np.exp", "np.log", "np.arctan"} <= beneath(profile, KINDS, "scalar ufunc")
    for kind in ("int", "typed dict", "typed list"):
        assert not [name for name in beneath(profile, KINDS, kind) if "<locals>" in name]


# Debian builds Numba without TBB, and its other layers differ only in being stripped.
LAYERS = {
    "workqueue": (PYPI_PYTHON, "workqueue"),
    "omp": (PYPI_PYTHON, "omp"),
    "tbb": (PYPI_PYTHON, "tbb"),
    "debian workqueue": (DEBIAN_PYTHON, "workqueue"),
    "debian omp": (DEBIAN_PYTHON, "omp"),
}


@pytest.fixture(scope="module", params=LAYERS)
def parallel(request, capture):
    python, layer = LAYERS[request.param]
    if not os.environ.get("CI") and execute(python, "-c", "import numba", status=None).returncode:
        pytest.skip("python3-numba is not installed")
    settings = {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": 2}
    profile, measured = capture(python, PARALLEL, env=settings)
    assert measured["layer"] == layer
    return profile, measured


def test_workers_time_is_on_the_loop_bodys_line_under_the_users_function(parallel):
    profile, seconds = parallel
    (row,) = profile.lines_at(PARALLEL, "prange")
    assert (row["function"], row["signature"]) == ("__main__.rows", "int64[::1], float64[::1]")
    assert cpu(row) == about(seconds["prange"])
    assert [f["version"] for f in profile.functions("__main__.rows")] == [0]


def test_fused_array_expression_is_on_its_costly_line(parallel):
    profile, _ = parallel
    (row,) = profile.lines_at(PARALLEL, "fused")
    (function,) = profile.functions("__main__.fused")
    in_function = [each for each in profile["lines"] if each["function"] == "__main__.fused"]
    idle = cpu(*(b for each in in_function for b in each["beneath"] if b["name"] == "idle workers"))
    assert row["function"] == "__main__.fused"
    assert cpu(row) >= 0.7 * (cpu(function) - idle)


def test_waiting_workers_are_apart_from_work(parallel):
    profile, _ = parallel
    idle = profile["totals"]["idle_worker_s"]
    on_lines = cpu(*(r for r in profile["lines"] if r["kind"] == "numba" and r["line"]))
    assert idle > 0.01
    assert "idle workers" not in beneath(profile, PARALLEL, "prange")
    assert idle + on_lines >= 0.95 * profile["categories"]["numba"]


def test_threads_view_shows_that_one_thread_did_the_work(parallel):
    profile, seconds = parallel
    threads = profile.with_flags("--function", "__main__.rows")["threads"]
    busiest = max(threads, key=lambda row: cpu(row) - row["idle_worker_s"])
    alone = profile.with_flags("--thread", busiest["tid"])
    assert alone.seconds_at(PARALLEL, "prange") == about(seconds["prange"])
    view = profile.report("--view", "threads")
    assert "idle" in view and str(busiest["tid"]) in view


@pytest.fixture(scope="module")
def workers(python, capture):
    return capture(python, WORKERS)


def test_threads_and_workers_merge_on_one_line(workers):
    profile, done = workers
    forked = sum(done[name]["seconds"] for name in ("forked", "light thread", "heavy thread"))
    seconds = {row["function"]: cpu(row) for row in profile.lines_at(WORKERS, "shared")}
    assert seconds == {"__main__.shared": about(forked + done["spawned"]["seconds"])}


@pytest.mark.parametrize("name", ["forked", "spawned", "light thread", "heavy thread"])
def test_each_thread_and_worker_can_be_seen_alone(workers, name):
    profile, done = workers
    choice = ("--thread", done[name]["tid"]) if "thread" in name else ("--pid", done[name]["pid"])
    assert profile.with_flags(*choice).seconds_at(WORKERS, "shared") == about(done[name]["seconds"])


def test_workers_with_different_code_at_one_address_stay_apart(workers):
    profile, done = workers
    assert done["left"]["address"] == done["right"]["address"]
    for own, other, function in (("left", "right", "left"), ("right", "left", "rite")):
        alone = profile.with_flags("--pid", done[own]["pid"])
        assert_hot(alone, WORKERS, own, f"__main__.{function}", done[own]["seconds"])
        assert alone.lines_at(WORKERS, other) == []


@pytest.mark.parametrize(
    ("function", "versions"),
    [
        ("__main__.twice", ("first definition", "second definition")),
        ("prompt.kernel", ("old", "new")),
    ],
)
def test_versions_of_a_redefined_function_stay_apart(workers, function, versions):
    profile, done = workers
    seconds = {row["version"]: cpu(row) for row in profile.functions(function)}
    assert seconds == {number: about(done[name]["seconds"]) for number, name in enumerate(versions)}
    assert "[definition 2]" in profile.report("--view", "functions")


SOURCE = """\
import numba
from math import sqrt

@numba.njit
def {name}(x):
    for _ in range(100_000):
        x = sqrt(sqrt(x + 1.5) + {number}.5)  # größer
    return x
"""

# The module's name, its function's, and how its text is saved. Line 7 is hot in each.
SAVED = {
    "crlf": ("work", lambda text: text.replace("\n", "\r\n").encode()),
    "cr": ("work", lambda text: text.replace("\n", "\r").encode()),
    "bom": ("work", lambda text: text.encode("utf-8-sig")),
    "tabs": ("work", lambda text: text.replace("    ", "\t").encode()),
    "form_feed": ("work", lambda text: text.replace("\n\n", "\n\f\n").encode()),
    "no_last_newline": ("work", lambda text: text.rstrip().encode()),
    "coding_line": (
        "größe",
        lambda text: ("# coding: latin-1\n" + text.replace("\n\n", "\n")).encode("latin-1"),
    ),
    "模块": ("计算", str.encode),
}

RUNS_THEM = """\
import importlib, json, sys, time
functions = {{m: getattr(importlib.import_module(m), f) for m, f in {names}.items()}}
for function in functions.values():
    function(1.0)
print("ready", flush=True)
sys.stdin.readline()
seconds = {{}}
for module, function in functions.items():
    start = time.thread_time()
    while time.thread_time() < start + 0.2:
        function(1.0)
    seconds[module] = time.thread_time() - start
print(json.dumps(seconds), flush=True)
sys.stdin.readline()
"""


@pytest.fixture(scope="module")
def saved(python, capture, tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved") / 'my "best" prójects'
    directory.mkdir()
    for number, (module, (name, save)) in enumerate(SAVED.items()):
        Path(directory, f"{module}.py").write_bytes(save(SOURCE.format(name=name, number=number)))
    script = directory / "run them.py"
    script.write_text(RUNS_THEM.format(names={m: name for m, (name, _) in SAVED.items()}))
    return directory, *capture(python, script)


@pytest.mark.parametrize("module", SAVED)
def test_source_shows_its_own_text_when_saved_with(saved, module):
    directory, profile, seconds = saved
    hottest = next(
        row
        for row in profile["lines"]
        if row["function"].startswith(f"{module}.") and row["kind"] == "numba"
    )
    assert (hottest["file"], hottest["line"]) == (str(directory / f"{module}.py"), 7)
    assert hottest["function"] == f"{module}.{SAVED[module][0]}"
    number = list(SAVED).index(module)
    assert hottest["source"].strip() == f"x = sqrt(sqrt(x + 1.5) + {number}.5)  # größer"
    assert cpu(hottest) == about(seconds[module])
