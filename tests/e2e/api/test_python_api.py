"""Regions and notebooks profile a part of the program that they are in."""

import base64
import json
import re
import stat
from pathlib import Path

import pytest
from support import PYPI_PYTHON, ROOT, execute
from support.accuracy import about

WORKLOADS = Path(__file__).with_name("workloads")
PACKAGE = {"PYTHONPATH": ROOT / "user/python"}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("regions")


@pytest.fixture(scope="module")
def found(directory):
    result = execute(PYPI_PYTHON, WORKLOADS / "regions.py", cwd=directory, env=PACKAGE)
    assert result.stderr == ""
    return json.loads(result.stdout)


def test_a_region_covers_just_its_block_and_not_the_profiler(found):
    assert found["seconds"]["__main__.early"] == pytest.approx(0.5, rel=0.2)
    assert all("regions.py" in command for command in found["commands"])


def test_code_compiled_before_the_region_gets_its_lines(found):
    assert found["hottest"].endswith("# @early")
    assert re.search(r"\d%.*# @early", found["report"])


def test_a_saved_region_loads_again_and_is_private(found, directory):
    assert found["loaded"]
    assert stat.S_IMODE((directory / "saved.jitline").stat().st_mode) == 0o600


def test_an_exception_passes_through_and_regions_may_overlap_in_threads(found):
    assert found["raised"] == "mine"
    assert found["thread"]["__main__.spend"] == about(found["spent"])
    assert found["despite"]["__main__.spend"] == about(found["spent"])


def test_loading_another_kind_of_file_raises_the_programs_message(found):
    assert "not a jitline recording" in found["error"]


KERNEL = """
@njit
def {name}(count):
    total = 0.0
    for step in range(count):
        total = (total + step) / 1.5  # <b>{name}</b>
    return total
{name}(1)
"""


def test_a_notebook_shows_annotated_cells_and_a_flame_graph(tmp_path):
    cells = [
        "from numba import njit\n" + KERNEL.format(name="before"),
        "%load_ext jitline",
        KERNEL.format(name="after"),
        "%jitline before(100_000_000)",
        "%%jitline\nkept = after(100_000_000)",
        "kept > 0 and _.profile.lines[0].function",
        "%jitline 1 / 0",
    ]
    homes = {"IPYTHONDIR": tmp_path, "JUPYTER_RUNTIME_DIR": tmp_path, "JUPYTER_DATA_DIR": tmp_path}
    script = WORKLOADS / "notebook.py"
    ran = execute(PYPI_PYTHON, script, input=json.dumps(cells), cwd=tmp_path, env=PACKAGE | homes)
    *_, statement, cell, kept, failure = json.loads(ran.stdout)
    for name, shown in (("before", statement), ("after", cell)):
        assert re.search(rf"\d%.*/ 1\.5  # <b>{name}</b>", shown["text/plain"])
        assert f"&lt;b&gt;{name}" in shown["text/html"]
        assert "Note:" not in shown["text/plain"]
        (graph,) = re.findall(r'base64,([^"]+)', shown["text/html"])
        assert name.encode() in base64.b64decode(graph)
    assert kept["text/plain"] == "'__main__.after'"
    assert failure == {"error": "ZeroDivisionError"}
