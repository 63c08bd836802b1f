"""`record -a`, always inside a PID namespace that the test made."""

import pytest
from namespaces import pid_namespace
from support import started


@pytest.fixture
def host():
    with pid_namespace() as namespace:
        yield namespace


def test_a_survey_covers_its_namespace_and_nothing_outside(host, busy, tmp_path):
    with started(busy, 170), host.started(busy, 171) as inside:
        profile = host.survey(tmp_path, "-a", "-d", "1")
        pid = inside.inner_pid
    found = [(row["pid"], row["command"]) for row in profile["processes"]]
    assert [row for row in found if str(busy) in row[1]] == [(pid, f"{busy} 171")]
    assert profile["capture"]["hz"] == 99
    assert profile.samples_with("main", "keep_busy") > 0
