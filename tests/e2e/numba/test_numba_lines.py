"""`jitline run` puts the time of Numba code on the lines that spent it."""

import json
import re
import struct
from pathlib import Path

import pytest
from support import EXAMPLES, cpu, execute, marked_line, run
from support.accuracy import about

WORKLOADS = Path(__file__).with_name("workloads")
COSTS = WORKLOADS / "known_costs.py"


@pytest.fixture(scope="module")
def dithering(python, tmp_path_factory):
    return run(tmp_path_factory.mktemp("dither"), python, EXAMPLES / "dither.py", 4)


@pytest.fixture(scope="module")
def costs(python, tmp_path_factory):
    return run(tmp_path_factory.mktemp("costs"), python, COSTS)


@pytest.fixture(scope="module")
def truth(costs):
    return json.loads(costs.result.stdout)


def test_the_rounding_line_is_the_hottest_and_includes_np_round(dithering):
    hottest = dithering["lines"][0]
    assert "np.round(value / 255.0)" in hottest["source"]
    assert hottest["file"] == str(EXAMPLES / "dither.py")
    assert hottest["function"] == "__main__.dither"
    assert hottest["signature"] == "uint8[:, ::1]"
    assert hottest["kind"] == "numba"
    rounding = cpu(*(row for row in hottest["beneath"] if "round" in row["name"]))
    # np.round is one instruction of about ten on the line.
    assert 0.005 * cpu(hottest) < rounding < cpu(hottest)


def test_the_recording_is_small(dithering):
    # Five seconds, with the imports and the compiling, are some 7,000 samples: 0.5 MB at this rate.
    assert dithering.path.stat().st_size < 72 * dithering["totals"]["samples"]


def test_numbas_own_files_are_charged_only_without_roll_up(dithering):
    def in_numba(profile):
        return cpu(*(row for row in profile["lines"] if "-packages/numba/" in (row["file"] or "")))

    assert in_numba(dithering) < 0.02
    assert in_numba(dithering.with_flags("--no-roll-up")) > 0.05


def test_run_ends_with_an_annotated_summary_on_stderr(dithering):
    assert re.fullmatch(r"\d+ images/s, checksum \w+\n", dithering.result.stdout)
    summary = dithering.result.stderr
    assert "dither(uint8[:, ::1])" in summary
    assert re.search(r"\d%.*np\.round\(value / 255\.0\)", summary)
    assert re.search(r"└.*numba/", summary)
    assert "\x1b" not in summary


def test_the_optimised_example_draws_the_same_picture(python, dithering):
    fast = execute(python, EXAMPLES / "dither_fast.py", 0)
    assert fast.stdout.split()[-1] == dithering.result.stdout.split()[-1]


def test_categories_divide_all_the_time(dithering):
    categories = dithering["categories"]
    assert sum(categories.values()) == pytest.approx(cpu(dithering["totals"]), abs=0.01)
    assert categories["numba"] == pytest.approx(4, rel=0.2)
    assert categories["compile"] > 0.05
    assert categories["interpreter"] > 0.05


def test_folded_stacks_hold_every_sample_from_the_root(dithering):
    assert sum(count for _, count in dithering.stacks) == dithering["totals"]["samples"]
    in_dither = dithering.samples_with("__main__.dither")
    assert dithering.samples_with("_start", "PyEval", "__main__.dither") >= 0.99 * in_dither > 0


def test_lines_that_cost_three_to_one_are_reported_so(costs):
    three, one = costs.seconds_at(COSTS, "three"), costs.seconds_at(COSTS, "one")
    assert three / (three + one) == pytest.approx(0.75, abs=0.05)
    assert three + one > 0.9 * costs.seconds_in("__main__.three_to_one")


def test_a_cache_miss_is_charged_to_the_load_not_the_line_after(costs):
    assert costs.share(COSTS, "load", "__main__.chase") >= 0.9


def test_without_skid_correction_the_time_moves_past_the_load(costs):
    raw = costs.with_flags("--no-skid-correction")
    assert raw.share(COSTS, "load", "__main__.chase") < 0.5
    assert raw.seconds_in("__main__.chase") == pytest.approx(costs.seconds_in("__main__.chase"))


def test_page_faults_are_sys_time_on_the_line_that_touches_the_page(costs):
    (touch,) = costs.lines_at(COSTS, "touch")
    assert touch["sys_s"] > max(0.05, 0.5 * cpu(touch))
    (arithmetic,) = costs.lines_at(COSTS, "arithmetic")
    assert arithmetic["sys_s"] < 0.03 * cpu(arithmetic)


def test_the_user_and_sys_split_agrees_with_getrusage(costs, truth):
    totals = costs["totals"]
    assert totals["sys_s"] / cpu(totals) == pytest.approx(truth["sys_s"] / cpu(truth), abs=0.05)
    assert cpu(totals) == pytest.approx(cpu(truth), rel=0.15)


def test_time_in_libm_is_charged_to_the_calling_line_and_itemised(costs):
    assert costs.share(COSTS, "sin", "__main__.call_libm") > 0.85
    (line,) = costs.lines_at(COSTS, "sin")
    assert cpu(*(row for row in line["beneath"] if "sin" in row["name"])) > 0.5 * cpu(line)


def test_specialisations_are_kept_apart(costs, truth):
    seconds = {row["signature"]: row["total_s"] for row in costs.functions("__main__.add_up")}
    expected = {"float64[::1]": truth["float64"], "int32[::1]": truth["int32"]}
    assert seconds == about(expected)


def test_a_line_without_machine_code_is_marked(costs):
    listing = costs.report("--view", "lines")
    assert re.search(rf"^ +- +{marked_line(COSTS, 'dead')} +unused", listing, re.MULTILINE)
    # This line has code, though it runs too seldom to be sure of a sample.
    (allocation,) = (line for line in listing.splitlines() if "fresh = np.empty" in line)
    assert "-" not in allocation
    assert "no machine code" in listing


def test_the_functions_view_names_each_specialisation(costs):
    listing = costs.report("--view", "functions")
    assert 0 < listing.index("add_up(float64[::1])") < listing.index("add_up(int32[::1])")


def test_stacks_through_python_llvm_and_numba_reach_the_root(costs, dithering):
    assert costs.complete_share >= 0.99
    assert dithering.complete_share >= 0.99


def executable_sections(elf):
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    entry_size, count = struct.unpack_from("<HH", elf, 0x3A)
    headers = (struct.unpack_from("<8xQ8xQQ", elf, table + i * entry_size) for i in range(count))
    return [elf[start : start + size] for flags, start, size in headers if flags & 4 and size]


@pytest.mark.matrix
def test_machine_code_under_run_equals_that_of_a_plain_start(python, tmp_path):
    # Two plain starts of an older Numba differ too, unless they hash strings alike.
    settings = {"PYTHONPATH": EXAMPLES, "PYTHONHASHSEED": 0}

    def objects(name, launch):
        (tmp_path / name).mkdir()
        launch(python, WORKLOADS / "save_objects.py", tmp_path / name, env=settings)
        return [path.read_bytes() for path in sorted((tmp_path / name).iterdir())]

    plain = objects("plain", execute)
    profiled = objects("profiled", lambda *command, env: run(tmp_path, *command, env=env))
    assert not any(b".debug_line" in elf for elf in plain)
    assert sum(b".debug_line" in elf for elf in profiled) >= 4
    assert sum(len(code) for elf in plain for code in executable_sections(elf)) > 5000
    assert list(map(executable_sections, profiled)) == list(map(executable_sections, plain))
