"""Go, Rust and musl programs have names, lines and whole stacks."""

import os
from pathlib import Path

import pytest
from support import ROOT, SHARED, cpu, execute, record, started, tool

pytestmark = pytest.mark.matrix

WORKLOADS = Path(__file__).with_name("workloads")
GO, RUST, BUSY = WORKLOADS / "hashing.go", WORKLOADS / "hashing.rs", SHARED / "busy.c"


def profile_of(directory, *command):
    with started(*command, cwd=directory) as process:
        return record(directory, process, 0.4)


@pytest.fixture(scope="module")
def go_cache(tmp_path_factory):
    return {"GOCACHE": tmp_path_factory.mktemp("go"), "GOTOOLCHAIN": "local", "GOPROXY": "off"}


@pytest.mark.parametrize(
    "flags",
    [[], ["-ldflags=-s -w"], ["-ldflags=-s -w -linkmode=external -extldflags=-s"]],
    ids=["whole", "stripped", "linked-with-c"],
)
def test_go_needs_no_symbols(tmp_path, go_cache, flags):
    execute(tool("go"), "build", *flags, "-o", tmp_path / "hashing", GO, env=go_cache)
    assert_go_has_lines(profile_of(tmp_path, tmp_path / "hashing"))


def test_go_1_27_needs_no_symbols(tmp_path, go_cache):
    go = os.environ.get("JITLINE_TEST_GO", ROOT / "build/go/bin/go")
    execute(go, "build", "-ldflags=-s -w", "-o", tmp_path / "hashing", GO, env=go_cache)
    assert_go_has_lines(profile_of(tmp_path, tmp_path / "hashing"))


def assert_go_has_lines(profile):
    chain = ["runtime.goexit", "main.middle", "main.leaf", "main.mix"]
    assert profile.samples_with(*chain) > 0.7 * profile["totals"]["samples"]
    (line,) = profile.lines_at(GO, "mix")
    assert line["function"] == "main.mix"
    assert "6364136223846793005" in line["source"]
    assert cpu(line) > 0.7 * cpu(profile["totals"])
    assert profile.complete_share > 0.9


def test_rust_has_its_own_names_and_lines(tmp_path):
    execute(tool("rustc"), "-O", "-g", "-o", tmp_path / "hashing", RUST)
    profile = profile_of(tmp_path, tmp_path / "hashing")
    chain = ["_start", "hashing::main", "hashing::middle", "hashing::leaf"]
    assert profile.samples_with(*chain) > 0.9 * profile["totals"]["samples"]
    assert profile.share(RUST, "mix", "hashing::leaf") > 0.7


@pytest.mark.parametrize("linking", [[], ["-static"]], ids=["dynamic", "static"])
def test_musl_programs_unwind(tmp_path, linking):
    execute("musl-gcc", "-O2", "-g", "-D_GNU_SOURCE", *linking, BUSY, "-o", tmp_path / "busy")
    profile = profile_of(tmp_path, tmp_path / "busy")
    assert profile.samples_with("main", "keep_busy") > 0.9 * profile["totals"]["samples"]
    assert profile.share(BUSY, "busy", "keep_busy") > 0.7
    assert profile.complete_share > 0.9


@pytest.mark.parametrize("linking", [[], ["-static"]], ids=["dynamic", "static"])
def test_time_inside_musl_reaches_its_caller(tmp_path, linking):
    flags = ["-O2", "-g", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE", *linking]
    execute(
        "musl-gcc", *flags, f"-I{SHARED}", WORKLOADS / "library_calls.c", "-o", tmp_path / "calls"
    )
    profile = profile_of(tmp_path, tmp_path / "calls")
    assert profile.samples_with("work", "call_library") > 0.9 * profile["totals"]["samples"]
    assert profile.complete_share > 0.9
