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


def test_waiting_for_the_capture_to_start_and_stop_is_not_part_of_a_region(tmp_path):
    result = execute(PYPI_PYTHON, WORKLOADS / "brief_regions.py", cwd=tmp_path, env=PACKAGE)
    found = json.loads(result.stdout)
    for regions in (found["compute"], found["reduced"]):
        # The thread may be preempted between the region's clock and its own, but hardly each time.
        assert 0 <= min(region["wall"] - region["elapsed"] for region in regions) < 0.0005
    assert [region["waits"] for region in found["compute"]] == [{}] * 3
    assert min(region["blocked"] for region in found["compute"]) < 0.0005
    [asleep] = found["sleep"]
    assert asleep["slept_in"] == ["__main__.sleep"]
    assert asleep["waits"].keys() == {"sleep"}
    assert 0.07 < asleep["blocked"] <= asleep["wall"]


def run_cells(directory, cells):
    homes = dict.fromkeys(("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"), directory)
    script = WORKLOADS / "notebook.py"
    ran = execute(PYPI_PYTHON, script, input=json.dumps(cells), cwd=directory, env=PACKAGE | homes)
    return json.loads(ran.stdout)


def test_the_magics_take_the_options_of_report(tmp_path):
    setup = (
        "%load_ext jitline\nimport time\nran = []\n"
        "def spin(text=''):\n"
        "    ran.append(text)\n"
        "    end = time.thread_time() + 0.05\n"
        "    while time.thread_time() < end: pass\n"
        "    return 1\n"
    )
    cells = [
        setup,
        "%jitline --view functions --no-roll-up --function='*.spin' spin('a  \"b\"')",
        "%%jitline --format folded --weight wait\ntime.sleep(0.05)",
        "%%jitline -o 'my page.html'\nspin()",
        "%jitline --format=html -spin()",
        "%%jitline --view nonsense\nspin('refused')",
        "%%jitline stray\nspin('refused')",
        "%jitline --nonsense spin('refused')",
        "ran",
    ]
    _, table, folded, saved, page, *refused, ran = run_cells(tmp_path, cells)
    assert "total s" in table["text/plain"] and "flame graph" in table["text/html"]
    assert re.search(r";.*nanosleep.* \d+$", folded["text/plain"], re.MULTILINE)
    assert (tmp_path / "my page.html").read_text().startswith("<!doctype html>")
    assert "s wall" in saved["text/plain"]
    assert page["text/html"].startswith("<iframe sandbox=")
    assert not any("text/plain" in result for result in refused)
    assert ran["text/plain"] == repr(['a  "b"', "", ""])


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
    *_, statement, cell, kept, failure = run_cells(tmp_path, cells)
    for name, shown in (("before", statement), ("after", cell)):
        assert re.search(rf"\d%.*/ 1\.5  # <b>{name}</b>", shown["text/plain"])
        assert f"&lt;b&gt;{name}" in shown["text/html"]
        assert "Note:" not in shown["text/plain"]
        (graph,) = re.findall(r'base64,([^"]+)', shown["text/html"])
        assert name.encode() in base64.b64decode(graph)
    assert kept["text/plain"] == "'__main__.after'"
    assert failure == {"error": "ZeroDivisionError"}
