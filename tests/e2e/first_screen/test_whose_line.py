"""A package's time is charged to the project's line, and shown by its public call."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support import PYPI_PYTHON, ROOT, cpu, execute, marked_line, record, run, started

WORKLOADS = Path(__file__).with_name("workloads")
FRAMES = WORKLOADS / "frames.py"
CALLS = ["StringMethods.zfill", "DataFrame.sort_values", "np.random.rand"]


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    with started(PYPI_PYTHON, FRAMES) as program:
        directory = tmp_path_factory.mktemp("frames")
        return record(directory, program, seconds=2, flags=["--no-recover-lines"])


@pytest.mark.parametrize("call", CALLS)
def test_a_line_is_on_the_first_screen_with_its_public_call_beneath(frames, call):
    (line,) = frames.lines_at(FRAMES, call)
    assert line["beneath"][0]["name"] == call
    rows = frames.result.stdout.splitlines()
    (number,) = (number for number, row in enumerate(rows) if row.endswith(f"@{call}"))
    assert f"% {call}" in rows[number + 1], frames.result.stdout


def test_no_line_of_a_package_is_charged(frames):
    charged = [row for row in frames["lines"] if row["kind"] == "python" and cpu(row)]
    assert {row["file"] for row in charged} == {str(FRAMES)}
    assert ".so+0x" not in frames.result.stdout.partition(" step ")[2].partition("\n\n")[0]


def test_a_packages_numba_kernel_keeps_its_time_and_the_line_that_led_there_is_shown(frames):
    (line,) = frames.lines_at(FRAMES, "Rolling.apply")
    lead = line["leads"][0]
    assert lead["name"] == "Rolling.apply"
    assert lead["function"].endswith(".roll_apply")
    assert cpu(lead) == pytest.approx(frames.seconds_in(lead["function"]), rel=0.15)
    assert "Rolling.apply → roll_apply" in frames.result.stdout


def test_mine_makes_a_package_pay_for_itself(frames):
    mine = frames.with_flags("--mine", "pandas")
    assert mine.seconds_at(FRAMES, "DataFrame.sort_values") < 0.2 * frames.seconds_at(
        FRAMES, "DataFrame.sort_values"
    )
    assert any("/pandas/" in row["file"] and cpu(row) > 0.02 for row in mine["lines"])
    assert mine.seconds_at(FRAMES, "np.random.rand") == frames.seconds_at(FRAMES, "np.random.rand")
    assert mine["totals"] == frames["totals"]


def test_the_python_api_takes_mine(frames):
    script = (
        "import sys, jitline\n"
        "for mine in [], ['pandas', 'numpy']:\n"
        "    lines = jitline.load(sys.argv[1], mine=mine).lines\n"
        "    print(any('/pandas/' in row.file and row.kind == 'python' and row.user_s"
        " for row in lines))"
    )
    env = {"PYTHONPATH": ROOT / "user/python", "PATH": f"{ROOT}/build:/usr/bin"}
    assert execute(sys.executable, "-c", script, frames.path, env=env).stdout == "False\nTrue\n"


@pytest.mark.parametrize(
    "launch", [[PYPI_PYTHON, "-m", "pytest"], [PYPI_PYTHON.with_name("pytest")]]
)
def test_the_package_that_is_launched_is_the_projects_and_its_plugins_are_not(tmp_path, launch):
    (tmp_path / "test_many.py").write_text(
        "import pytest\n@pytest.mark.parametrize('n', range(400))\ndef test(n): pass\n"
    )
    profile = run(tmp_path, *launch, "-q", "-p", "no:cacheprovider", flags=["--mine", "iniconfig"])
    charged = [row for row in profile["lines"] if row["kind"] == "python"]
    assert cpu(*(row for row in charged if "/_pytest/" in row["file"])) > 0.5 * cpu(*charged)
    assert not cpu(*(row for row in charged if "/pluggy/" in row["file"]))


def test_the_summary_goes_on_into_the_package_that_a_launcher_calls(tmp_path):
    (tmp_path / "launch.py").write_text(
        "from pygments import highlight, formatters, lexers\n"
        "import argparse\n"
        "text = open(argparse.__file__).read() * 6\n"
        "highlight(text, lexers.PythonLexer(), formatters.HtmlFormatter())\n"
    )
    summary = run(tmp_path, PYPI_PYTHON, "launch.py").result.stderr
    inside = summary.partition("Inside the packages that launch.py:4 calls")[2]
    assert "pygments/lexer.py" in inside, summary
    assert "Numba" not in summary


def test_freeing_leads_back_to_the_array_and_a_cache_hit_is_loading(tmp_path):
    script = shutil.copy(WORKLOADS / "scratch.py", tmp_path)
    first = run(tmp_path, PYPI_PYTHON, script, 20_000_000)
    (allocates,) = first.lines_at(script, "allocates")
    (freeing,) = (item for item in allocates["beneath"] if item["name"] == "freeing")
    assert cpu(freeing) > 0.2 * cpu(allocates)
    # The other line keeps its own instructions, whose cost differs from one processor to the next.
    beneath = [item for row in first.lines_at(script, "frees") for item in row["beneath"]]
    assert sum(item["user_s"] for item in beneath) < 0.05 * cpu(freeing)
    assert "With cache=True" not in first.result.stderr
    findings = first.with_flags("--category", "numba")["findings"]
    assert [(each["code"], each["line"]) for each in findings] == [
        ("allocation", marked_line(script, "allocates"))
    ]

    hit = run(tmp_path, PYPI_PYTHON, script, 1)
    assert hit["phases"]["compiling"] == 0
    assert hit["phases"]["loading"] == pytest.approx(hit["categories"]["compile"])
    assert hit.lines_at(script, "call")[0]["beneath"][0]["name"] == "loading Numba's cache"
    assert "ompiling" not in hit.result.stderr
    assert hit["phases"]["working"] < 0.1 * cpu(hit["totals"]), hit.result.stderr
    # Starting and exiting have their own rows. Reading the script may get a few samples here.
    bare = "".join(line for line in hit.result.stderr.splitlines() if "outside Python code" in line)
    assert sum(map(float, re.findall(r"([\d.]+)%", bare))) < 2, hit.result.stderr
