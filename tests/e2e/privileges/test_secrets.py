"""Made-up secrets reach no recording, export, push or cache."""

import gzip

import pytest
from support import DEBIAN_PYTHON, PYPI_PYTHON, jitline, recording, run, started, wait_until
from support.agents import running_agent
from support.interpreters import interpreter, releases
from support.namespaces import pid_namespace, wait_for_cpu
from support.pyroscope import Pyroscope
from support.recordings import stored_bytes

pytestmark = pytest.mark.concurrent

SECRET = "hunter2"
ARGUMENTS = ["--password", f"{SECRET}a", f"--api-key={SECRET}b", f"db://bob:{SECRET}c@host/main"]
SCRIPT = f"""\
import sys, time
TOKEN = "{SECRET}d"

def log_in():
    return "{SECRET}e"

def work():
    total = 0
    for step in range(100_000):
        total += step * step

print("ready", flush=True)
while time.process_time() < float(sys.argv[1]):
    work()
"""
KEYED = """\
import os, numba, numpy as np
KEY = np.frombuffer(os.environ["KEY"].encode(), np.uint8)
WORD = os.environ["KEY"][::-1]

@numba.njit
def length_of(word):
    return len(word)

@numba.njit
def mix(count):
    total = length_of(WORD)
    for step in range(count):
        total = total * 31 % 1009 + KEY[step % len(KEY)]
    return total

mix(1)
print("ready", flush=True)
while True:
    mix(1_000_000)
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "app.py").write_text(SCRIPT)
    return tmp_path / "app.py"


def everything_from(profile):
    """The recording, and each export of it."""
    found = stored_bytes(profile.path)
    for format in ("text", "json", "html", "folded", "pprof", "svg", "dot", "pstats"):
        export = profile.path.with_name(f"export.{format}")
        jitline("report", profile.path, "--format", format, "-o", export)
        found += gzip.decompress(export.read_bytes()) if format == "pprof" else export.read_bytes()
    return found


def test_run_keeps_the_text_that_was_sampled_and_no_secret(script, tmp_path):
    profile = run(tmp_path, DEBIAN_PYTHON, script, 0.3, *ARGUMENTS)
    found = everything_from(profile)
    assert b"total += step * step" in stored_bytes(profile.path) and b"--password ***" in found
    assert SECRET.encode() not in found and SECRET not in profile.result.stderr


def test_all_arguments_are_kept_when_asked_for(script, tmp_path):
    profile = run(tmp_path, DEBIAN_PYTHON, script, 0.1, *ARGUMENTS, flags=["--arguments", "all"])
    assert profile["processes"][0]["command"].endswith(" ".join(ARGUMENTS))


@pytest.mark.parametrize("release", releases("3.11", "3.14"))  # The later has it in linecache.
def test_the_text_of_dash_c_is_not_kept(release, tmp_path):
    profile = run(
        tmp_path, interpreter(release), "-c", f"for _ in range(3_000_000): word = '{SECRET}'"
    )
    assert SECRET.encode() not in everything_from(profile)


def test_the_agent_keeps_and_pushes_no_argument(script, tmp_path):
    with pid_namespace() as host, Pyroscope() as server:
        with (
            host.started(DEBIAN_PYTHON, script, 1000, f"{SECRET}f", *ARGUMENTS) as process,
            running_agent(host, tmp_path / "agent", "--push", server.url, "-F", 99) as agent,
        ):
            wait_for_cpu(process.outer_pid, 0.5)
            wait_until(lambda: any(it.count("__main__.work") for it in server.accepted), "a push")
            agent.stop()
    kept = b"".join(stored_bytes(path) for path in tmp_path.glob("agent/*.jitline"))
    assert b"app.py" in kept and SECRET.encode() not in kept
    for pushed in server.accepted:
        assert SECRET.encode() not in pushed.raw and SECRET not in str(pushed.labels)


def test_a_key_in_the_targets_memory_stays_there_and_old_cache_entries_go(tmp_path):
    key, cache = f"{SECRET}-" * 8, tmp_path / "cache/jitline/lines"
    cache.mkdir(parents=True, mode=0o700)
    (cache / ("0" * 32)).write_text(key)
    (tmp_path / "keyed.py").write_text(KEYED)
    with started(PYPI_PYTHON, tmp_path / "keyed.py", env={"KEY": key}) as process:
        with recording(tmp_path, process, XDG_CACHE_HOME=tmp_path / "cache") as profile:
            process.wait_for_cpu(0.3)
    assert "total * 31" in profile["lines"][0]["source"]
    entries = [path.read_bytes() for path in cache.iterdir()]
    assert entries
    for found in (*entries, everything_from(profile)):
        assert SECRET.encode() not in found and SECRET[::-1].encode() not in found
