"""The line tables that the hook makes Numba emit. No sampling here."""

import json
import re
import struct
from pathlib import Path

import pytest
from support import Process, environment, execute

from .hooks import hooked, make_hook

pytestmark = pytest.mark.concurrent

WORKLOADS = Path(__file__).with_name("workloads")
KINDS = WORKLOADS / "every_kind.py"
HELPERS = WORKLOADS / "every_kind_helpers.py"
SHT_NOBITS, SHF_EXECINSTR = 8, 4


@pytest.fixture(scope="module")
def objects(python, tmp_path_factory):
    """The objects of a plain start, and those of a start with the hook."""
    plain, lined = tmp_path_factory.mktemp("plain"), tmp_path_factory.mktemp("lined")
    hook = make_hook(lined)
    script = WORKLOADS / "save_registered.py"
    with Process([python, script, plain], env=environment(PYTHONHASHSEED="0")) as process:
        execute(python, script, lined, env=hooked(hook, PYTHONHASHSEED="0"))
        assert process.finish(None).returncode == 0
    assert (hook / "notes").read_text() == ""
    return sorted(plain.glob("*.o")), sorted(lined.glob("*.o"))


def sections(path):
    """Each section's name, flags, address and bytes."""
    data = path.read_bytes()
    table, count, names = struct.unpack_from("<40xQ12xHH", data)
    headers = [struct.unpack_from("<IIQQQQ", data, table + 64 * i) for i in range(count)]
    for name, kind, flags, address, offset, size in headers:
        start = headers[names][4] + name
        contents = b"" if kind == SHT_NOBITS else data[offset : offset + size]
        yield data[start : data.index(0, start)].decode(), flags, address, contents


def code_and_constants(path):
    return {
        name: contents
        for name, flags, _, contents in sections(path)
        if flags & SHF_EXECINSTR or "rodata.cst" in name
    }


def function_symbols(path):
    """Without the addresses that Numba puts in the names it makes up."""
    rows = (row.split() for row in execute("readelf", "-sW", path).stdout.splitlines())
    names = (row[7] for row in rows if row[3:4] == ["FUNC"])
    return sorted(re.sub(r"\d*(__numba_\w+?_)_?0x[0-9a-f]+|[0-9a-f]{8,}", "", n) for n in names)


def inline_chains(path):
    """The frames of every byte of code, innermost first, as (name, file, line)."""
    addresses = [
        hex(address + offset)
        for _, flags, address, contents in sections(path)
        if flags & SHF_EXECINSTR
        for offset in range(len(contents))
    ]
    command = [
        "llvm-symbolizer",
        "--output-style=JSON",
        "--functions=short",
        "--no-demangle",
        f"--obj={path}",
    ]
    for line in execute(*command, input="\n".join(addresses) + "\n").stdout.splitlines():
        frames = json.loads(line)["Symbol"]
        yield tuple((each["FunctionName"], each["FileName"], each["Line"]) for each in frames)


@pytest.fixture(scope="module")
def chains(objects):
    with_lines = (path for path in objects[1] if b"every_kind" in path.read_bytes())
    return {chain for path in with_lines for chain in inline_chains(path)}


def marked_lines():
    return {
        text.partition("# has code: ")[2]: (str(path), number)
        for path in (KINDS, HELPERS)
        for number, text in enumerate(path.read_text().splitlines(), 1)
        if "  # has code: " in text
    }


def test_machine_code_and_symbols_equal_those_of_a_plain_start(objects):
    plain, lined = objects
    assert len(plain) == len(lined) > 20
    assert not any(b".debug_line" in path.read_bytes() for path in plain)
    for before, after in zip(plain, lined, strict=True):
        assert function_symbols(before) == function_symbols(after)
        assert code_and_constants(before) == code_and_constants(after), function_symbols(after)


def test_every_kind_of_code_is_on_its_own_line_of_its_own_file(chains):
    places = {frame[1:] for chain in chains for frame in chain}
    assert [kind for kind, place in marked_lines().items() if place not in places] == []


FLAGGED = """
import math, numba

@numba.njit
def work(total, once, twice):
    if once:
        total = math.sin(total)
    if twice:
        total = math.cos(total)
    return math.tan(total) if twice else total

numba.config.DUMP_LLVM = True
work(1.0, True, True)
"""


def test_the_test_of_a_boolean_argument_is_not_put_on_the_decorator(python, hook):
    text = execute(python, "-c", FLAGGED, env=hooked(hook)).stdout
    for name, line in (("once", 6), ("twice", 0)):
        (tag,) = re.findall(rf'icmp .*"arg.{name}".*!dbg (!\d+)', text)
        assert re.search(rf"^{tag} = !DILocation\(.*line: {line},", text, re.MULTILINE)


def test_no_code_is_put_on_a_line_that_has_none(chains):
    for path in (KINDS, HELPERS):
        text = path.read_text().splitlines()
        lines = {line for chain in chains for _, file, line in chain if file == str(path)} - {0}
        assert [n for n in lines if not text[n - 1].startswith((" ", "@", "def "))] == []


@pytest.mark.parametrize("call", ["np.round", "math.sin", "np.log", "np.sum", "list.append"])
def test_a_library_call_is_named_as_written_beneath_the_line_that_makes_it(chains, call):
    pairs = {(chain[i][0], chain[i + 1][1:]) for chain in chains for i in range(len(chain) - 1)}
    assert (call, marked_lines()[call]) in pairs


def test_parallel_loops_bear_the_users_function_and_only_its_lines(chains):
    frames = {
        frame for chain in chains for frame in chain if frame[0].startswith("_ZN10every_kind8paral")
    }
    assert {file for _, file, _ in frames} == {str(KINDS)}
    assert {marked_lines()["prange"], marked_lines()["parallel np.sum"]} <= {f[1:] for f in frames}
