"""Every view and format gives the memory that the JSON report does."""

import gzip
import json
import re

import pytest
from e2e.memory.held import ARRAYS, MB, WORKLOADS, kept, played
from pytest import approx
from support import PYPI_PYTHON, ROOT, Profile, diff, execute, jitline, marked_line, run
from support.exports import export
from support.pyroscope import fields, last, numbers

pytestmark = pytest.mark.concurrent


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return played(tmp_path_factory.mktemp("peak"), ARRAYS, "brief_peak")


def test_the_view_and_the_annotated_source_have_both_figures(profile):
    peak, after = (marked_line(ARRAYS, marker) for marker in ("peak", "after_the_peak"))
    table = profile.report("--view", "memory")
    assert re.search(rf"^ +\d{{3}} MB {{12}}arrays.py:{peak} +block = ", table, re.MULTILINE)
    assert re.search(rf"^ {{11,}}\d+ MB +arrays.py:{after} ", table, re.MULTILINE)
    assert "[mapped files]" in table and "in all (RSS)" in table
    source = profile.report("--view", "lines", "--function", "brief_peak")
    assert "peak     kept  line" in source
    assert re.search(rf"\d{{3}} MB {{10,}}{peak} .*block = ", source)


@pytest.mark.parametrize(("weight", "key"), [("memory", "peak_bytes"), ("kept", "kept_bytes")])
def test_stacks_can_be_weighed_by_memory(profile, weight, key):
    folded = profile.with_flags("--weight", weight)
    assert sum(count for _, count in folded.stacks) == profile["totals"][key]
    (function,) = profile.functions("__main__.brief_peak")
    assert folded.samples_with("__main__.brief_peak") == function[key]
    assert f"{function[key] / MB:.1f}" in folded.report("--view", "top-down")
    assert f"{function[key] / MB:.1f} MB" in folded.report("--format", "svg")


def test_pprof_has_what_is_in_use(profile, tmp_path):
    message = fields(gzip.decompress(export(profile, tmp_path / "a.pb.gz").read_bytes()))
    names = [message[6][last(fields(kind), 1)].decode() for kind in message[1]]
    for name, key in ("inuse_space", "kept_bytes"), ("peak_space", "peak_bytes"):
        values = (numbers(fields(sample)[2])[names.index(name)] for sample in message[2])
        assert sum(values) == profile["totals"][key]


@pytest.mark.parametrize(
    "flags", [["--last", "0.7s"], ["--until", "1s"], ["--function", "brief_peak"]]
)
def test_a_trimmed_recording_holds_what_the_filter_shows(profile, tmp_path, flags):
    jitline("trim", profile.path, "-o", tmp_path / "part.jitline", *flags)
    trimmed, filtered = Profile(tmp_path / "part.jitline"), profile.with_flags(*flags)
    for key in "peak_bytes", "kept_bytes":
        assert trimmed["totals"][key] == filtered["totals"][key] > 0
    if flags[0] == "--last":
        assert kept(trimmed, ARRAYS, "before") == approx(60, rel=0.1)


def test_a_diff_names_the_line_whose_memory_changed(tmp_path):
    text, paths = (WORKLOADS / "objects.py").read_text(), []
    for name, source in ("a", text), ("b", "\n\n" + text.replace("100_", "300_")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "objects.py").write_text(source)
        paths.append(run(tmp_path / name, PYPI_PYTHON, "objects.py").path)
    (changed,) = (row for row in diff(*paths)["memory"]["lines"] if row["significant"])
    assert (
        changed["source"].startswith("kept = ")
        and changed["after_line"] == changed["before_line"] + 2
    )
    assert [changed["before_kept_bytes"], changed["after_kept_bytes"]] == approx(
        [100 * MB, 300 * MB], rel=0.1
    )
    assert "Memory at the peak grew" in jitline("diff", *paths).stdout
    assert "<h2>Memory</h2>" in jitline("diff", *paths, "--format", "html").stdout
    assert not diff(paths[0], paths[0])["memory"]["significant"]


def test_a_block_of_python_gets_its_memory():
    program = """if True:
        import jitline, json
        with jitline.profile() as region:
            kept = b"x" * 80_000_000
        print(json.dumps([[line.line, line.kept_bytes] for line in region.lines]))"""
    env = {"PYTHONPATH": ROOT / "user/python"}
    lines = dict(json.loads(execute(PYPI_PYTHON, "-c", program, env=env).stdout))
    assert lines[4] == approx(80 * MB, rel=0.1)
