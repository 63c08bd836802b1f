"""With --weight wait, the call trees and the pictures show where a stuck program waits."""

import re
from xml.etree import ElementTree

import pytest
from support import PYPI_PYTHON, SHARED, Profile, is_blocked, jitline, run, started, wait_until

pytestmark = pytest.mark.concurrent


@pytest.fixture(scope="module")
def stuck(tmp_path_factory):
    path = tmp_path_factory.mktemp("stuck") / "profile.jitline"
    with started(PYPI_PYTHON, SHARED / "stuck.py") as process:
        wait_until(lambda: is_blocked(process.pid), "it is stuck")
        jitline("record", "-q", "-p", process.pid, "-d", 0.5, "-o", path)
    return Profile(path)


def shares(text, function):
    return [float(share) for share in re.findall(rf"([\d.]+)%.* {function}   ", text)]


@pytest.mark.parametrize("view", ["top-down", "bottom-up"])
def test_each_blocked_thread_has_its_third_of_a_tree(stuck, view):
    text = stuck.report("--view", view, "--weight", "wait")
    for function in ("pay", "audit", "main"):
        assert shares(text, function) == [pytest.approx(33.3, abs=5)], text


def test_callers_include_those_that_only_lead_to_a_wait(stuck):
    text = stuck.report("--view", "callers", "--weight", "wait", "--function", "__main__.<module>")
    assert re.search(r"100.0%.* calls +main   at stuck.py:", text), text


def test_folded_counts_microseconds(stuck):
    stacks = stuck.with_flags("--weight", "wait").stacks
    waited = sum(thread["wait_s"] for thread in stuck["threads"])
    assert sum(count for _, count in stacks) / 1e6 == pytest.approx(waited, rel=0.01)
    assert any("__main__.audit" in frames for frames, _ in stacks)


def test_the_pictures_say_what_they_measure(stuck):
    svg = stuck.report("--format", "svg", "--weight", "wait")
    titles = [each.text for each in ElementTree.fromstring(svg).findall(".//{*}title")]
    assert re.fullmatch(r"all\n[\d.]+ s, 100.0%", titles[0])
    for picture in (svg, stuck.report("--format", "dot", "--weight", "wait")):
        assert "s of waiting" in picture and "__main__.pay" in picture


def test_the_default_weight_points_to_the_waits(stuck):
    assert "--weight wait" in stuck.report("--view", "top-down")
    result = jitline("report", stuck.path, "--format", "folded")
    assert result.stdout == "" and "--weight wait" in result.stderr


def test_a_recording_without_waits_says_how_to_get_them(tmp_path, busy):
    profile = run(tmp_path, busy, 0.05, flags=["-q", "--no-waits"])
    assert "--waits" in profile.report("--view", "top-down", "--weight", "wait")


def test_a_weight_that_does_not_apply_is_pointed_out(stuck):
    assert "changes only" in jitline("report", stuck.path, "--weight", "wait").stderr
    assert (
        "cpu, wait, memory or kept"
        in jitline("report", stuck.path, "--weight", "heat", status=2).stderr
    )
