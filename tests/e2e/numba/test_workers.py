"""Threads, worker processes and redefined functions are merged or kept apart as they should be."""

import pytest
from support import cpu
from support.accuracy import about, nearly_all_of

from .hot_lines import WORKLOADS, assert_hot

WORKERS = WORKLOADS / "hot_workers.py"


@pytest.fixture(scope="module")
def workers(python, capture):
    return capture(python, WORKERS)


def test_threads_and_workers_merge_on_one_line(workers):
    profile, done = workers
    forked = sum(done[name]["seconds"] for name in ("forked", "light thread", "heavy thread"))
    seconds = {row["function"]: cpu(row) for row in profile.lines_at(WORKERS, "shared")}
    assert seconds == {"__main__.shared": nearly_all_of(forked + done["spawned"]["seconds"])}


@pytest.mark.parametrize("name", ["forked", "spawned", "light thread", "heavy thread"])
def test_each_thread_and_worker_can_be_seen_alone(workers, name):
    profile, done = workers
    choice = ("--thread", done[name]["tid"]) if "thread" in name else ("--pid", done[name]["pid"])
    assert profile.with_flags(*choice).seconds_at(WORKERS, "shared") == nearly_all_of(
        done[name]["seconds"]
    )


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
