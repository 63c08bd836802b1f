"""A leak is told from churn, and from other things that only look like one."""

import pytest
from e2e.memory.held import ARRAYS, kept, megabytes, memory_findings, played
from pytest import approx
from support import PYPI_PYTHON, marked_line, run
from support.agents import running_agent
from support.marks import matrix


@pytest.mark.parametrize(
    ("way", "pages"),
    [("run", "huge"), *matrix(("run", "small"), ("attached", "huge"), ("attached", "small"))],
)
def test_a_leak_under_temporaries_gets_its_rate(tmp_path, way, pages):
    profile = played(tmp_path, ARRAYS, "leak", way, pages)
    seconds = float(profile.printed.split()[-1])
    assert kept(profile, ARRAYS, "leak") == approx(200, rel=0.1)
    assert kept(profile, ARRAYS, "temporaries") < 2
    rate = megabytes(profile, ARRAYS, "leak", "growth_bytes_per_s")
    assert rate == approx(200 / seconds, rel=0.2)
    assert memory_findings(profile) == [("memory_growth", marked_line(ARRAYS, "leak"))]
    assert "grows by" in profile.report() and "grows by" in profile.report("--view", "memory")


@pytest.mark.concurrent
@pytest.mark.parametrize(
    ("scene", "way"), [("churn", "run"), ("fill_slowly", "run"), ("turn_over", "attached")]
)
def test_nothing_grows_in_a_program_that_does_not_leak(tmp_path, scene, way):
    profile = played(tmp_path, ARRAYS, scene, way)
    assert profile["totals"]["peak_bytes"] > 150e6
    assert memory_findings(profile) == []
    assert not any(row["growth_bytes_per_s"] for row in profile["lines"])


def test_objects_that_pile_up_are_a_finding(tmp_path):
    profile = played(tmp_path, ARRAYS, "leak_objects")
    assert memory_findings(profile) == [("memory_growth", marked_line(ARRAYS, "leaks_objects"))]


@pytest.mark.parametrize(
    ("scene", "innocent"),
    [
        ("leak_into_freed_objects", "parses"),
        *matrix(
            ("leak_into_freed_pages", "temporaries"), ("leak_into_small_freed_pages", "temporaries")
        ),
    ],
)
def test_temporaries_are_not_blamed_for_a_leak_that_reuses_their_pages(tmp_path, scene, innocent):
    profile = played(tmp_path, ARRAYS, scene)
    assert marked_line(ARRAYS, innocent) not in [line for _, line in memory_findings(profile)]
    assert megabytes(profile, ARRAYS, innocent, "growth_bytes_per_s") == 0
    assert "grows by" in profile.report(), profile.report("--view", "memory")


@pytest.mark.matrix
def test_the_advice_for_such_a_leak_finds_it(tmp_path):
    command = [PYPI_PYTHON, ARRAYS, "leak_into_freed_pages"]
    profile = run(tmp_path, *command, env={"MALLOC_MMAP_THRESHOLD_": 65536})
    assert kept(profile, ARRAYS, "reuses") == approx(100, rel=0.1)


def test_the_agent_follows_a_leak_from_file_to_file(tmp_path, host):
    with (
        running_agent(host, tmp_path, "-a", "--memory") as agent,
        host.started(PYPI_PYTHON, ARRAYS, "leak", "attached") as target,
    ):
        target.tell()
        assert target.read_line().startswith("took")
        agent.rotate(2)
        whole = agent.stop()
    assert kept(whole, ARRAYS, "leak") == approx(200, rel=0.3)
    last = type(whole)(agent.recordings[-1])
    assert kept(last, ARRAYS, "leak") == approx(kept(whole, ARRAYS, "leak"), rel=0.1)
