"""What Numba compiled, how often, and why its cache did not help."""

import shutil

import pytest
from support import PYPI_PYTHON, execute, jitline, marked_line, run
from support.interpreters import debian_numba

from .programs import WORKLOADS, attached, codes, found, launched

pytestmark = pytest.mark.concurrent

SCRIPT = WORKLOADS / "compiling.py"


@pytest.fixture
def cache(tmp_path):
    return {"NUMBA_CACHE_DIR": tmp_path / "cache"}


def rows(profile, name):
    return [row for row in profile["compilations"] if row["function"] == f"__main__.{name}"]


def messages(profile):
    return " ".join(finding["message"] for finding in profile["findings"])


@pytest.mark.parametrize("way", [launched, attached])
def test_ever_new_signatures_are_listed_and_named(tmp_path, way):
    profile = way(tmp_path, SCRIPT, "lengths")
    line = marked_line(SCRIPT, "size")
    assert found(profile) == {("recompiling", line)}, profile.report()
    assert "12 signatures, which differ in a tuple's length" in messages(profile)
    assert {row["signature"] for row in rows(profile, "size")} == {
        f"UniTuple(int64, {rank})" for rank in range(1, 13)
    }
    for row in rows(profile, "size"):
        assert (row["file"], row["line"], row["count"], row["cache"]) == (
            str(SCRIPT),
            line,
            1,
            "off",
        )
    total = sum(row["cpu_s"] for row in profile["compilations"])
    assert total == pytest.approx(profile["phases"]["compiling"], rel=0.25)
    assert "size(UniTuple(int64, 7))" in profile.report("--view", "compiles")


@pytest.mark.parametrize("way", [launched, pytest.param(attached, marks=pytest.mark.matrix)])
def test_a_closure_that_is_made_again_and_again_is_named(tmp_path, way):
    profile = way(tmp_path, SCRIPT, "closures")
    assert found(profile) == {("recompiling", marked_line(SCRIPT, "scaled"))}, profile.report()
    count = sum(row["count"] for row in rows(profile, "closures.<locals>.scaled"))
    assert count == 8 if way is launched else 6 <= count <= 8


def test_compiling_in_every_worker_is_named(tmp_path):
    profile = launched(tmp_path, SCRIPT, "workers")
    assert found(profile) == {("recompiling", marked_line(SCRIPT, "scaled_once"))}, profile.report()
    (row,) = rows(profile, "scaled_once")
    assert (row["count"], row["processes"]) == (3, 3)
    worker = str(profile["processes"][1]["pid"])
    assert sum(row["count"] for row in profile.with_flags("--pid", worker)["compilations"]) <= 1


@pytest.mark.matrix
@pytest.mark.parametrize("name", ["lengths", "closures", "workers"])
def test_compiling_once_is_not_called_recompiling(tmp_path, name):
    profile = launched(tmp_path, SCRIPT, f"{name}_cured")
    assert set(codes(profile)) <= {"compile"}
    assert [row["count"] for row in profile["compilations"]] == [1]


@pytest.mark.parametrize(
    ("name", "function", "reason"),
    [
        ("passed", "apply", "an argument is a compiled function"),
        pytest.param("large_global", "look_up", "holds an address", marks=pytest.mark.matrix),
    ],
)
def test_a_cache_that_cannot_hit_is_named_with_the_reason(tmp_path, cache, name, function, reason):
    execute(PYPI_PYTHON, SCRIPT, name, input="\n\n", env=cache)
    profile = launched(tmp_path, SCRIPT, name, env=cache)
    assert found(profile) == {("cache_miss", marked_line(SCRIPT, function))}, profile.report()
    assert reason in messages(profile)
    assert "cache=True" not in messages(profile)
    (row,) = rows(profile, function)
    assert row["cache"] == "miss"
    assert reason in row["reason"]
    assert all(row["cache"] == "hit" for row in rows(profile, "twice"))


@pytest.mark.matrix
def test_a_cache_is_blamed_only_for_the_signature_that_cannot_hit(tmp_path, cache):
    profile = launched(tmp_path, SCRIPT, "passed_or_not", env=cache)
    first, never = rows(profile, "either")
    assert first["reason"] == "nothing was cached for it yet"
    assert never["reason"] == "an argument is a compiled function"
    (finding,) = (it for it in profile["findings"] if it["code"] == "cache_miss")
    assert never["reason"] in finding["message"]
    assert finding["share"] < 0.4


def test_a_first_miss_a_hit_and_an_edit_are_told_apart(tmp_path, cache):
    script = shutil.copy(SCRIPT, tmp_path)

    def outcome():
        profile = launched(tmp_path, script, "passed_cured", env=cache)
        assert set(codes(profile)) <= {"compile"}
        assert "cache=True" not in messages(profile)
        (row,) = rows(profile, "apply_twice")
        return row["cache"], row["reason"]

    assert outcome() == ("miss", "nothing was cached for it yet")
    assert outcome() == ("hit", None)
    with open(script, "a") as file:
        file.write("# edited\n")
    assert outcome() == ("miss", "its file, or Numba, has changed since it was cached")


@pytest.mark.matrix
def test_a_hit_and_a_miss_are_seen_from_outside(tmp_path, cache):
    for expected in ("miss", "hit"):
        profile = attached(tmp_path, SCRIPT, "passed_cured", env=cache)
        assert [row["cache"] for row in rows(profile, "apply_twice")] == [expected]


def test_a_cache_is_not_advised_where_it_cannot_work(tmp_path):
    profile = launched(tmp_path, SCRIPT, "off_and_uncachable")
    assert codes(profile) == ["compile"]
    assert "Numba cannot cache uncachable, as an argument is" in messages(profile)
    program = "import numba, numpy; numba.njit(lambda x: numpy.sort(x))(numpy.ones(3))"
    profile = run(tmp_path, PYPI_PYTHON, "-c", program)
    assert "its source is in no file" in profile["compilations"][0]["reason"]
    assert "cache=True" not in messages(profile)


@pytest.mark.parametrize("python", ["pypi", pytest.param("debian", marks=pytest.mark.matrix)])
def test_a_function_is_not_charged_for_the_others_that_it_compiles(tmp_path, python):
    python = debian_numba() if python == "debian" else PYPI_PYTHON
    profile = launched(tmp_path, SCRIPT, "nested", python=python)
    _, whole = map(float, profile.result.stdout.splitlines()[1].split())
    (outer,) = rows(profile, "outer")
    (inner,) = (row for row in rows(profile, "scaled_by_two") if "float64" in row["signature"])
    assert outer["cpu_s"] + inner["cpu_s"] == pytest.approx(whole, rel=0.1)
    assert inner["cpu_s"] > 2 * outer["cpu_s"]
    assert rows(profile, "nested.<locals>.<lambda>")[0]["line"] == marked_line(SCRIPT, "ufunc")
    assert "With cache=True on scaled_by_two and the others" in messages(profile)

    jitline("trim", profile.path, "--category", "compile", "-o", tmp_path / "part.jitline")
    assert (
        "outer(float64[::1])"
        in jitline("report", tmp_path / "part.jitline", "--view", "compiles").stdout
    )
