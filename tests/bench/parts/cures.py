"""What each cure gains when it is applied, and what finding it costs."""

import shutil
import tempfile
import time
from pathlib import Path

from e2e.cures.programs import KERNELS, WORKLOADS, marks
from figures import Goal, print_table, progress, ratios, spread
from support import JITLINE, PYPI_PYTHON, Profile, execute

DISPATCH, PARALLEL, COMPILING = (
    WORKLOADS / f"{it}.py" for it in ("dispatch", "parallel", "compiling")
)
THREADS = {"NUMBA_NUM_THREADS": 2}
LEAST_GAIN = 1.1

# Each is a code, a script, and the arguments and settings of the faulty and the cured form.
OTHERS = [
    *(
        (code, PARALLEL, (name, THREADS), (f"{name}_cured", THREADS))
        for code, name in [
            ("not_parallel", "spread"),
            ("not_parallel", "rows"),
            ("too_fine", "nudge"),
            ("too_fine", "nudge_once"),
            ("serial_part", "then_serial"),
            ("serial_part", "sort_between"),
        ]
    ),
    (
        "oversubscribed",
        PARALLEL,
        ("workers", {"NUMBA_NUM_THREADS": 2, "NUMBA_THREADING_LAYER": "omp"}),
        ("workers", {"NUMBA_NUM_THREADS": 1, "NUMBA_THREADING_LAYER": "omp"}),
    ),
    (
        "oversubscribed",
        PARALLEL,
        ("products", {**THREADS, "OPENBLAS_NUM_THREADS": 2}),
        ("products", THREADS),
    ),
    *(
        (code, COMPILING, (name, {}), (f"{name}_cured", {}))
        for code, name in [
            ("recompiling", "lengths"),
            ("recompiling", "closures"),
            ("recompiling", "workers"),
            ("cache_miss", "passed"),
            ("cache_miss", "large_global"),
        ]
    ),
]
COSTED = ["dot", "chi_squared", "nearest", "iterated", "dot_cured"]


def kernel_gains(script, rounds):
    runs = []
    for _ in range(rounds):
        lines = execute(PYPI_PYTHON, script, 0.1, input="\n\n").stdout.splitlines()[1:-1]
        runs.append({name: float(seconds) for name, seconds in map(str.split, lines)})
    return [
        (
            ", ".join(sorted(code for code, _ in marks(script, name))),
            name,
            [run[name] / run[f"{name}_cured"] for run in runs],
        )
        for name in runs[0]
        if f"{name}_cured" in runs[0]
    ]


def seconds(script, form, directory):
    name, settings = form
    env = {"NUMBA_CACHE_DIR": directory, **settings}
    return float(execute(PYPI_PYTHON, script, name, input="\n\n", env=env).stdout.splitlines()[1])


def other_gain(script, faulty, cured, rounds):
    with tempfile.TemporaryDirectory() as directory:
        if script == COMPILING:  # The cache is as a run before would leave it.
            seconds(script, faulty, directory), seconds(script, cured, directory)
        pairs = [[seconds(script, it, directory) for it in (faulty, cured)] for _ in range(rounds)]
    return ratios(*zip(*pairs, strict=True))


def cost(name, directory):
    """The wall time that `run` takes with and without, and the kernel's own time to compile."""
    spent = {}
    for flag in ("--no-explain", "--explain"):
        shutil.rmtree(directory / "jitline", ignore_errors=True)
        command = [JITLINE, "run", "-q", flag, "--", PYPI_PYTHON, KERNELS, 1, name]
        began = time.monotonic()
        execute(*command, input="\n\n", cwd=directory, env={"XDG_CACHE_HOME": directory})
        whole = time.monotonic() - began
        spent[flag] = (
            whole - (profile := Profile(directory / "profile.jitline"))["totals"]["wall_s"]
        )
    return spent["--explain"] - spent["--no-explain"], profile["phases"]["compiling"]


def run(options):
    progress("cures")
    gains = kernel_gains(KERNELS, options.long_rounds) + kernel_gains(DISPATCH, options.long_rounds)
    gains += [
        (code, faulty[0], other_gain(script, faulty, cured, options.long_rounds))
        for code, script, faulty, cured in OTHERS
    ]
    rows = [[code, name, spread(values, ".1f", "×")] for code, name, values in sorted(gains)]
    print_table("gains of cures", ["finding", "kernel", "faster with its cure"], rows)

    with tempfile.TemporaryDirectory() as directory:
        costs = {
            name: [cost(name, Path(directory)) for _ in range(options.long_rounds)]
            for name in COSTED
        }
    columns = {name: list(zip(*pairs, strict=True)) for name, pairs in costs.items()}
    rows = [[name, *(spread(it, ".2f", " s") for it in both)] for name, both in columns.items()]
    print_table("cost of cures", ["kernel", "added by `--explain`", "its own compiling"], rows)

    weakest = max((1 / (sum(values) / len(values)) for _, _, values in gains))
    return [
        Goal(
            "time after the weakest cure, against before", [weakest], round(1 / LEAST_GAIN, 2), "×"
        ),
        *(
            Goal(f"`--explain` on {name}, against its compiling", ratios(*columns[name]), 3, "×")
            for name in COSTED[:-1]
        ),
        Goal("`--explain` where no loop qualifies", list(columns[COSTED[-1]][0]), 0.1, " s"),
    ]
