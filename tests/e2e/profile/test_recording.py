"""What a recording's file holds, as its reference describes it."""

import platform
import re
import signal

from support import JITLINE, Process, Profile, execute, run, wait_until, wait_until_sampling
from support.agents import running_agent
from support.recordings import query

CUT_SHORT, CLEAN = 1, 2


def test_a_binary_is_known_by_its_build_id_and_the_place_of_its_code(busy, tmp_path):
    profile = run(tmp_path, busy, 0.2)
    headers = execute("readelf", "--notes", "--segments", "--wide", busy).stdout
    build_id = re.search(r"Build ID: (\w+)", headers)[1]
    code = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers)
    offset, address, size = (int(number, 16) for number in code.groups())
    assert (str(busy), build_id, address, size, offset) in query(
        profile.path, "SELECT path, build_id, address, size, offset FROM mapping"
    )
    assert query(profile.path, "SELECT architecture FROM capture") == [(platform.machine(),)]


def test_the_samples_of_the_cpu_class_are_those_that_a_report_counts(busy, tmp_path):
    profile = run(tmp_path, busy, 0.2)
    [(samples,)] = query(
        profile.path,
        "SELECT sum(count) FROM sample, sample_kind WHERE kind = id AND class = 'cpu'",
    )
    assert samples == profile["totals"]["samples"] > 0


def endings(*paths):
    return {query(path, "SELECT ending FROM capture")[0][0] for path in paths}


def test_only_a_capture_that_has_ended_is_marked_so(busy_process, tmp_path):
    path = tmp_path / "profile.jitline"
    with Process([JITLINE, "record", "-p", busy_process.pid], cwd=tmp_path) as recorder:
        wait_until_sampling(recorder)
        wait_until(lambda: Profile(path).functions("keep_busy"), "the first commit")
        assert endings(path) == {CUT_SHORT}
        recorder.send_signal(signal.SIGINT)
        recorder.finish()
    assert endings(path) == {CLEAN}


def test_each_recording_that_the_agent_finishes_is_marked_so(host, tmp_path):
    with running_agent(host, tmp_path, "--rotate", "1s") as agent:
        wait_until(lambda: len(agent.recordings) > 1, "a second recording")
        agent.stop()
    assert endings(*agent.recordings) == {CLEAN}
