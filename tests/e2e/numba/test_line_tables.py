"""The line tables that the hook makes Numba emit, and the hook's manners. No sampling here."""

import json
import re
import shutil
import struct
from pathlib import Path

import pytest
from support import ROOT, Process, environment, execute

WORKLOADS = Path(__file__).with_name("workloads")
KINDS = WORKLOADS / "every_kind.py"
HELPERS = WORKLOADS / "every_kind_helpers.py"
SHT_NOBITS, SHF_EXECINSTR = 8, 4


def make_hook(directory):
    """The directory that `jitline run` puts on PYTHONPATH."""
    hook = directory / "hook"
    shutil.copytree(ROOT / "user/python/jitline", hook / "jitline-package")
    shutil.copy(ROOT / "user/python/hook/sitecustomize.py", hook)
    (hook / "notes").touch()
    return hook


@pytest.fixture
def hook(tmp_path):
    return make_hook(tmp_path)


def hooked(hook, *path, **extra):
    return environment(PYTHONPATH=":".join(map(str, (hook, *path))), **extra)


def note_codes(hook):
    return [line.split("\t")[0] for line in (hook / "notes").read_text().splitlines()]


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


DOUBLE = "import numba; print(numba.njit(lambda x: 2 * x)(21))"
HAS_LINES = (
    "import numba; f = numba.njit(lambda x: 2 * x); f(1);"
    "print('DILocation' in f.inspect_llvm(f.signatures[0]))"
)


def test_python_starts_as_it_would_without_the_hook(python, hook, tmp_path):
    probe = (
        "import sys; print(sys.path, sorted(sys.modules),"
        "getattr(sys.modules.get('sitecustomize'), '__file__', None))"
    )
    plain = execute(python, "-c", probe, env=environment())
    with_hook = execute(python, "-c", probe, env=hooked(hook))
    assert (with_hook.stdout, with_hook.stderr) == (plain.stdout, "")


def test_a_programs_own_sitecustomize_and_jitline_package_are_kept(python, hook, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mine = 1")
    (tmp_path / "jitline.py").write_text("mine = 2")
    probe = (
        HAS_LINES + ";import sys, jitline;print(sys.modules['sitecustomize'].mine, jitline.mine)"
    )
    assert execute(python, "-c", probe, env=hooked(hook, tmp_path)).stdout == "True\n1 2\n"


def test_a_child_process_gets_lines(python, hook):
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {HAS_LINES!r}])"
    assert execute(python, "-c", parent, env=hooked(hook)).stdout == "True\n"


def test_a_program_that_outlives_the_hook_is_unharmed(python, hook):
    program = f"import shutil; shutil.rmtree({str(hook)!r}); {DOUBLE}"
    result = execute(python, "-c", program, env=hooked(hook))
    assert (result.stdout, result.stderr) == ("42\n", "")


@pytest.mark.parametrize(
    "fault",
    [
        "del dwarf.LineTable.location",
        "del dwarf.LineTable.fill_gaps",
        "dwarf._string = lambda text: dwarf.ir.DIToken('not valid')",
    ],
)
def test_a_fault_during_a_compile_leaves_a_note_and_a_working_program(python, hook, fault):
    program = f"import numba; from _jitline_hook import dwarf; {fault}\n{DOUBLE}"
    result = execute(python, "-c", program, env=hooked(hook))
    assert (result.stdout, result.stderr, note_codes(hook)) == ("42\n", "", ["line_tables_failed"])


def test_an_unknown_numba_leaves_a_note_and_a_working_program(python, hook, tmp_path):
    (tmp_path / "numba.py").write_text("__version__ = '9.0'")
    result = execute(python, "-c", "import numba", env=hooked(hook, tmp_path))
    assert (result.stderr, note_codes(hook)) == ("", ["line_tables_failed"])


def test_debug_mode_is_left_alone(python, hook):
    result = execute(python, "-c", HAS_LINES, env=hooked(hook, NUMBA_DEBUGINFO="1"))
    assert (result.stdout, note_codes(hook)) == ("True\n", [])


def test_a_cache_written_with_the_hook_serves_a_plain_start(python, hook, tmp_path):
    script = Path(tmp_path, "cached.py")
    script.write_text(
        "import numba\n"
        "@numba.njit(cache=True)\n"
        "def double(x):\n"
        "    return 2 * x\n"
        "print(numba.njit(lambda x: double(x) + 1)(20), len(double.stats.cache_hits))\n"
    )
    assert execute(python, script, env=hooked(hook)).stdout == "41 0\n"
    result = execute(python, script, env=environment())
    assert (result.stdout, result.stderr) == ("41 1\n", "")
