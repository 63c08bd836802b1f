"""The functions, callers and asm views of real programs."""

import re
from pathlib import Path

import pytest
from support import execute, jitline, marked_line, run

WORKLOADS = Path(__file__).with_name("workloads")
LOOPS = WORKLOADS / "loops.py"


@pytest.fixture(scope="module")
def loops(tmp_path_factory, python):
    return run(tmp_path_factory.mktemp("loops"), python, LOOPS, flags=["-q"])


def assembly(profile, function, *flags):
    return profile.report("--view", "asm", "--function", function, "--category", "numba", *flags)


def hottest_loop(text):
    rows = re.findall(r"^ *([\d.]+)%   loop \d+.*?: (.*)", text, re.MULTILINE)
    return max(rows, key=lambda row: float(row[0]))[1]


def test_a_vectorised_loop_is_simd_with_its_width(loops):
    found = re.search(
        r"instructions, SIMD, (\d+) bits \((\d+) x float32\)",
        hottest_loop(assembly(loops, "scale")),
    )
    assert found and int(found[1]) == 32 * int(found[2]) >= 128


def test_a_division_is_pointed_out_under_its_line(loops):
    text = assembly(loops, "chain")
    assert re.search(r"scalar, \d+ division", hottest_loop(text))
    lines = re.findall(r"│ (\d+)  \S", text[: re.search(r"v?divsd .* division", text).start()])
    assert int(lines[-1]) == marked_line(LOOPS, "divide")


def test_a_call_is_named_and_has_its_callees_time(loops):
    text = assembly(loops, "waves")
    assert re.search(r"scalar, \d+ call", hottest_loop(text))
    shares = re.findall(r"([\d.]+)% [│└ ]+[\da-f]+:? +call .* calls \S*sin", text)
    assert sum(map(float, shares)) > 50


def test_callers_name_the_python_line_that_made_the_call(loops):
    text = loops.report("--view", "callers", "--function", "chain")
    assert re.search(rf"called by  spend   at loops.py:{marked_line(LOOPS, 'call')}\n", text)
    tree = loops.report("--view", "top-down")
    assert re.search(r"spend .*\n(.*\n)*.*[├└] chain\(float32", tree)


@pytest.mark.parametrize(("key", "column"), [("self", "self_s"), ("cumtime", "total_s")])
def test_functions_are_sorted_and_agree_with_the_json(loops, key, column):
    rows = loops.report("--view", "functions", "--sort", key, "--limit", "4").split("function\n")[1]
    seconds = [re.findall(r"\b\d+\.\d{3}\b", row) for row in rows.split("\n\n")[0].splitlines()]
    greatest = sorted((row[column] for row in loops["functions"]), reverse=True)[:4]
    assert [row[key != "self"] for row in seconds] == [f"{value:.3f}" for value in greatest]


def test_native_instructions_agree_with_objdump(tmp_path, busy):
    profile = run(tmp_path, busy, 0.2, flags=["-q"])
    text = profile.report("--view", "asm", "--function", "keep_busy", "--min-share", "0")
    ours = re.findall(r"^.{14}[│└ ]+ {4}([\da-f]+)[: ] ([a-z]\w+)", text, re.MULTILINE)
    listing = execute("objdump", "-Mintel", "--no-show-raw-insn", "--disassemble=keep_busy", busy)
    theirs = re.findall(r"^ +([\da-f]+):\t(\w+)", listing.stdout, re.MULTILINE)
    start = int(theirs[0][0], 16)
    theirs = {(f"{int(address, 16) - start:x}", name) for address, name in theirs}
    padding = {"nop", "xchg", "cs", "data16"}
    assert {row for row in ours if row[1] not in padding} == {
        row for row in theirs if row[1] not in padding
    }


@pytest.mark.parametrize("flags", [["--sort", "size"], ["--limit", "0"], ["--min-share", "much"]])
def test_a_bad_value_is_a_usage_error_that_quotes_it(flags):
    assert f"'{flags[1]}'" in jitline("report", *flags, status=2).stderr
