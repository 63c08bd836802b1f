"""jitline.try_cures. That the cures gain is for `make bench` to show."""

import json

import pytest
from support import PYPI_PYTHON, ROOT, execute

from .programs import WORKLOADS

pytestmark = pytest.mark.concurrent


def tried(name):
    env = {"PYTHONPATH": ROOT / "user/python"}
    return json.loads(execute(PYPI_PYTHON, WORKLOADS / "trying.py", name, env=env).stdout)


def test_each_cure_is_timed_alone_and_together_with_its_difference():
    outcome = tried("both")
    rows = outcome["rows"]
    assert set(rows) == {"division_check", "ordered_reduction", "division_check+ordered_reduction"}
    assert all(row["seconds"] > 0 and row["speedup"] > 0 for row in rows.values())
    assert rows["division_check"]["result_difference"] == 0
    assert 0 < rows["division_check+ordered_reduction"]["result_difference"] < 1000
    assert all(row["array_difference"] == 0 for row in rows.values())
    assert 'fastmath={"reassoc"}: Results may differ in their last digits.' in outcome["text"]
    assert outcome["html"].count("<tr>") == 5
    assert "&quot;reassoc&quot;" in outcome["html"]


def test_written_arrays_are_compared_and_the_callers_are_left_alone():
    outcome = tried("written")
    assert outcome["is_untouched"]
    assert 0 < outcome["rows"]["promotion"]["array_difference"] < 1e-6


@pytest.mark.matrix
def test_a_view_keeps_its_strides_in_the_other_process():
    assert "np.ascontiguousarray(a)" in tried("views")["rows"]["unknown_layout"]["cure"]


@pytest.mark.matrix
def test_a_cured_function_has_nothing_to_try():
    outcome = tried("cured")
    assert not outcome["rows"]
    assert "No loop of it has an obstacle" in outcome["text"]


@pytest.mark.matrix
def test_typed_lists_defaults_and_random_numbers_make_no_difference():
    row = tried("containers")["rows"]["ordered_reduction"]
    assert row["result_difference"] < 1e-5
    assert row["array_difference"] == 0


def test_a_cure_that_breaks_the_function_is_shown_to():
    row = tried("negative")["rows"]["wraparound"]
    assert row["error"] == "SIGSEGV" or row["array_difference"] > 1000


def test_what_cannot_be_tried_is_refused_with_the_reason():
    plain, failing = tried("refused")
    assert "takes a function that numba.njit made" in plain["error"]
    assert "TypingError" in failing["error"]
