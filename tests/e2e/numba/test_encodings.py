"""A Numba line shows its own text, however its file is named, encoded and ended."""

from pathlib import Path

import pytest
from support import cpu
from support.accuracy import nearly_all_of

pytestmark = pytest.mark.matrix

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
    while time.thread_time() < start + 0.3:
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
    assert cpu(hottest) == nearly_all_of(seconds[module])
