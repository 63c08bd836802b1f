"""Each export is opened by its real reader, and agrees with the JSON."""

import base64
import collections
import gzip
import hashlib
import json
import pstats
import re
import sys
from xml.etree import ElementTree

import pytest
from pytest import approx
from support import cpu, execute, jitline, tool
from support.exports import (
    HOSTILE_TEXT,
    PYTHON,
    Recording,
    export,
    full_name,
    hostile_recording,
    known_recording,
    real_recording,
)
from support.pyroscope import fields, last, numbers

pytestmark = pytest.mark.concurrent

SVG = "{http://www.w3.org/2000/svg}"
SOLVE = "app.solve(float64[::1])"


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return known_recording(tmp_path_factory.mktemp("known"))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return hostile_recording(tmp_path_factory.mktemp("hostile"))


@pytest.fixture(params=["known", "filtered", "unrolled", "real"])
def profile(request, known, tmp_path_factory):
    if request.param == "real":
        return real_recording(tmp_path_factory.getbasetemp())
    flags = {"known": [], "filtered": ["--since", "1s"], "unrolled": ["--no-roll-up"]}
    return known.with_flags(*flags[request.param])


@pytest.fixture
def empty(known):
    return known.with_flags("--function", "nothing")


def pprof(path, *flags):
    # Debian 12's Go comes with pprof built. A newer one takes a minute to build it.
    result = execute(tool("go"), "tool", "pprof", *flags, path)
    assert "ymboliz" not in result.stderr
    return result.stdout


def pprof_top(path, *flags):
    """Each name's own and total value."""
    text = pprof(path, "-top", "-nodefraction=0", "-sample_index=samples", *flags)
    rows = re.findall(r"^ *(\d+)s? +\S+% +\S+% +(\d+)s? +\S+% +(.*)$", text, re.MULTILINE)
    return {name: (int(own), int(total)) for own, total, name in rows}


def graph(path):
    """The lines of each node's label as Graphviz draws them, and the edges between first lines."""
    result = execute("dot", "-Tjson", path)
    assert result.stderr == ""
    drawn = json.loads(result.stdout)
    nodes = [
        [step["text"] for step in node["_ldraw_"] if step["op"] == "T"]
        for node in drawn.get("objects", [])
    ]
    edges = {(nodes[e["tail"]][0], nodes[e["head"]][0]): e for e in drawn.get("edges", [])}
    return nodes, edges


def flames(path):
    """The name, samples and box of each frame."""
    frames = []
    for box in ElementTree.parse(path).getroot().findall(f"{SVG}svg"):
        name, figures = box.find(f"{SVG}title").text.split("\n")
        frames.append((name, int(figures.split()[-2].replace(",", "")), box.attrib))
    return frames


def test_pprof_decodes_to_the_samples_of_the_json(profile, tmp_path):
    """By field number. The matrix has Go, and opens it with pprof itself."""
    message = fields(gzip.decompress(export(profile, tmp_path / "a.pb.gz").read_bytes()))
    strings = [text.decode() for text in message[6]]
    column = [strings[last(fields(kind), 1)] for kind in message[1]].index("samples")
    samples = sum(numbers(fields(sample)[2])[column] for sample in message[2])
    assert samples == profile["totals"]["samples"]
    assert full_name(profile["functions"][0]) in strings


def test_the_page_is_one_file_that_holds_its_data_and_allows_only_its_own_script(profile, tmp_path):
    """The matrix has Chromium, and drives the page in it."""
    page = export(profile, tmp_path / "a.html").read_text()
    script, data, samples = re.findall(r"<script[^>]*>(.*?)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert f"default-src 'none'; script-src 'sha256-{digest}';" in page
    assert profile["functions"][0]["name"] in json.dumps(json.loads(data), ensure_ascii=False)
    assert gzip.decompress(base64.b64decode(samples))


@pytest.mark.matrix
def test_pprof_has_the_time_of_the_json(profile, tmp_path):
    path = export(profile, tmp_path / "a.pb.gz")
    totals = profile["totals"]
    assert sum(own for own, _ in pprof_top(path).values()) == totals["samples"]
    text = pprof(path, "-top", "-unit=ms", "-nodecount=1")
    assert "Type: cpu" in text
    milliseconds = float(re.search(r"of ([\d.]+)ms total", text)[1])
    assert milliseconds == approx(1000 * cpu(totals), abs=0.1)


@pytest.mark.matrix
def test_pprof_has_lines_inlining_and_waits(known, tmp_path):
    path = export(known, tmp_path / "a.pprof")
    lines = pprof_top(path, "-lines")
    assert lines["sin (inline)"] == (40, 40)
    assert lines[f"{SOLVE} /srv/app.py:7"] == (0, 40)
    assert lines["app.walk /srv/app.py:11"] == (0, 20)
    assert pprof(path, "-traces").count("app.walk\n") == 3
    assert pprof_top(path, "-lines", "-sample_index=wait", "-unit=s") == {
        "app.main /srv/app.py:4": (5, 5)
    }


@pytest.mark.matrix
@pytest.mark.parametrize(
    "label, samples",
    [("container=api", 18), ("process=app.py", 82), ("thread=helper", 6), ("mode=sys", 5)],
)
def test_pprof_selects_by_label(known, tmp_path, label, samples):
    top = pprof_top(export(known, tmp_path / "a.pprof"), f"-tagfocus={label}")
    assert sum(own for own, _ in top.values()) == samples


def test_pstats_has_every_function_of_the_json(profile, tmp_path):
    stats = pstats.Stats(str(export(profile, tmp_path / "a.pstats")))
    assert stats.total_tt == approx(cpu(profile["totals"]))
    found = collections.Counter(
        (re.sub(r" #\d+$", "", name), round(own, 6), round(total, 6))
        for (_, _, name), (_, _, own, total, _) in stats.stats.items()
    )
    assert found == collections.Counter(
        (full_name(row), round(row["self_s"], 6), round(row["total_s"], 6))
        for row in profile["functions"]
        if row["total_s"]
    )


def test_pstats_counts_recursion_once_and_says_that_calls_are_samples(known, tmp_path):
    assert "samples" in jitline("report", known.path, "-o", tmp_path / "a.prof").stderr
    main, walk = ("/srv/app.py", 1, "app.main"), ("/srv/app.py", 10, "app.walk")
    callers = {main: (20, 20, 0, 0.2), walk: (20, 20, 0.2, 0.2)}
    assert pstats.Stats(str(tmp_path / "a.prof")).stats[walk] == (20, 20, 0.2, 0.2, callers)


def test_pstats_keeps_namesakes_apart_and_holds_large_counts(tmp_path):
    recording = Recording(tmp_path / "a.jitline")
    recording.thread(1, "python", "main")
    for version, count in enumerate([2**31, 7]):
        function = recording.function("cell", PYTHON, version=version)
        recording.sample([recording.at((function, 0))], count)
    stats = pstats.Stats(str(export(recording.finish(), tmp_path / "a.pstats"))).stats
    assert {key[2]: row[0] for key, row in stats.items()} == {"cell": 2**31, "cell #2": 7}


def test_gprof2dot_draws_the_shares_of_the_json(known, tmp_path):
    path = export(known, tmp_path / "a.pstats")
    execute(sys.executable, "-m", "gprof2dot", "-f", "pstats", path, "-o", tmp_path / "a.dot")
    nodes, _ = graph(tmp_path / "a.dot")
    shares = {lines[0].split(":", 2)[2]: lines[1:3] for lines in nodes}
    whole = cpu(known["totals"])
    assert shares == {
        full_name(row): [f"{row['total_s'] / whole:.2%}", f"({row['self_s'] / whole:.2%})"]
        for row in known["functions"]
    }


def test_graphviz_draws_the_times_of_the_json(profile, tmp_path):
    nodes, _ = graph(export(profile, tmp_path / "a.dot"))
    assert 0 < len(nodes) <= 40
    rows = [
        (full_name(row), f"{row['self_s']:.3f}", f"{row['total_s']:.3f}")
        for row in profile["functions"]
    ]
    drawn = [(name, own.split()[1], total.split()[1]) for name, *_, own, total in nodes]
    for name, *times in drawn:
        assert any(row[0].startswith(name.rstrip("…")) and [*row[1:]] == times for row in rows)
    assert rows[0] in drawn


def test_a_pruned_graph_dashes_the_calls_that_pass_through_what_it_left_out(tmp_path):
    recording = Recording(tmp_path / "a.jitline")
    recording.thread(1, "python", "main")
    top, bottom, *middles = (
        recording.at((recording.function(f"f{number}", PYTHON), 0)) for number in range(302)
    )
    for middle in middles:
        recording.sample([top, middle, bottom], 1)
    _, edges = graph(export(recording.finish(), tmp_path / "a.dot"))
    assert {key: (edge["label"], edge["style"]) for key, edge in edges.items()} == {
        ("f0", "f1"): (" 100.0%", "dashed")
    }


def test_the_flame_graph_is_as_wide_as_the_json_says(profile, tmp_path):
    (name, samples, whole), *frames = flames(export(profile, tmp_path / "a.svg"))
    assert (name, samples) == ("all", profile["totals"]["samples"])
    for _, count, box in frames:
        assert float(box["width"]) == approx(float(whole["width"]) * count / samples, abs=1)


def test_the_flame_graph_puts_callees_under_their_callers(known, tmp_path):
    frames = flames(export(known, tmp_path / "a.svg"))
    rows = sorted({int(box["y"]) for _, _, box in frames})
    percent = (float(frames[0][2]["width"]) + 0.5) / 100
    assert {
        (rows.index(int(box["y"])), round((float(box["x"]) - 10) / percent), name, samples)
        for name, samples, box in frames[1:]
    } == {
        (1, 0, "app.main", 80),
        (1, 80, "app.serve", 18),
        (1, 98, "timer_interrupt", 2),
        (2, 0, SOLVE, 60),
        (2, 60, "app.walk", 20),
        (3, 0, "handle_mm_fault", 5),
        (3, 5, "sin", 40),
        (3, 60, "app.walk", 20),
        (4, 60, "app.walk", 20),
    }


@pytest.mark.matrix
def test_hostile_names_stay_text_in_pprof(hostile, tmp_path):
    path = export(hostile, tmp_path / "a.pprof")
    assert pprof_top(path) == {HOSTILE_TEXT: (100, 400), f"lib{HOSTILE_TEXT}": (300, 300)}
    assert "\x1b" not in pprof(path, "-raw")


def test_hostile_names_stay_text_in_pstats(hostile, tmp_path):
    stats = pstats.Stats(str(export(hostile, tmp_path / "a.pstats"))).stats
    assert set(stats) == {(HOSTILE_TEXT, 1, HOSTILE_TEXT), ("~", 0, f"lib{HOSTILE_TEXT}")}


def test_hostile_names_stay_text_in_graphviz(hostile, tmp_path):
    nodes, edges = graph(export(hostile, tmp_path / "a.dot"))
    assert list(edges) == [(f"{HOSTILE_TEXT[:60]}…", f"lib{HOSTILE_TEXT[:57]}…")]
    assert len(nodes) == 2


def test_hostile_names_stay_text_in_svg(hostile, tmp_path):
    path = export(hostile, tmp_path / "a.svg")
    assert [name for name, _, _ in flames(path)] == ["all", HOSTILE_TEXT, f"lib{HOSTILE_TEXT}"]
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.parse(path).iter()}
    assert tags == {"svg", "style", "rect", "text", "title"}


@pytest.mark.matrix
def test_an_export_of_no_samples_still_opens(empty, tmp_path):
    assert pprof_top(export(empty, tmp_path / "a.pprof")) == {}
    assert pstats.Stats(str(export(empty, tmp_path / "a.pstats"))).total_tt == 0
    assert graph(export(empty, tmp_path / "a.dot")) == ([], {})
    assert flames(export(empty, tmp_path / "a.svg")) == []
