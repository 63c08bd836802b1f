"""Changed flags rebuild what they affect, and nothing else.

The rules are the real ones. The tools are stand-ins, which only create their output.
"""

import pytest
from support import ROOT, execute

pytestmark = pytest.mark.concurrent

TOOL = """#!/bin/sh
case "$1 $2" in
"rcs "*) : > "$2" ;;
"gen object") : > "$3" ;;
*) while [ $# -gt 1 ]; do [ "$1" != -o ] || : > "$2"; shift; done ;;
esac
"""
SOURCES = {path.relative_to(ROOT).with_suffix(".o") for path in ROOT.glob("user/**/*.c")}
ENCODERS = {f"generated/{path.stem}.pb-c.o" for path in ROOT.glob("user/**/*.proto")}
PROGRAM, BPF = {"jitline"}, {"bpf/sampler.bpf.o"}
C = {*map(str, SOURCES), *ENCODERS, "libjitline.a", *PROGRAM}


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    """Adds some settings to those so far, runs make, and gives the files that it wrote."""
    tool, build = tmp_path_factory.mktemp("tools") / "tool", tmp_path_factory.mktemp("build")
    tool.write_text(TOOL)
    tool.chmod(0o755)
    settings = [f"{name}={tool}" for name in ("CC", "CLANG", "BPFTOOL", "AR")]
    settings += [f"BUILD={build}", "CFLAGS=-O2", "CPPFLAGS=", "LDFLAGS=", "CI="]

    def times():
        files = [*build.glob("**/*.[oa]"), *build.glob("jitline")]
        return {(str(path.relative_to(build)), path.stat().st_mtime_ns) for path in files}

    def rebuilt(*changes):
        before = times()
        settings.extend(change.format(tool=tool) for change in changes)
        execute("make", "-C", ROOT, *settings, env={"MAKEFLAGS": ""})
        return {name for name, _ in times() - before}

    assert rebuilt() == C | BPF
    return rebuilt


@pytest.mark.parametrize(
    ("setting", "affected"),
    [
        ("CC={tool} -m64", C),
        ("CFLAGS=-O1", C),
        ("CPPFLAGS=-DWORDS='\"a  #b\"'", C),
        ("LDFLAGS=-Wl,-rpath,'$$ORIGIN'", PROGRAM),
        ("CI=1", C | BPF),
        # The stand-in lists no headers, so make cannot know which C file includes the program.
        ("BPF_OPTIONS=-O1 $(WARNINGS)", BPF),
    ],
    ids=["CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "CI", "BPF_OPTIONS"],
)
def test_a_changed_setting_rebuilds_what_it_affects_once(rebuilt, setting, affected):
    assert rebuilt(setting) == affected
    assert rebuilt() == set()
