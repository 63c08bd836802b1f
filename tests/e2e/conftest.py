"""Fixtures for the end-to-end tests. The helpers are in tests/support."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "e2e")

from support import PYPI_PYTHON, SHARED, execute, started  # noqa: E402
from support.interpreters import debian_numba  # noqa: E402
from support.marks import matrix  # noqa: E402
from support.namespaces import pid_namespace  # noqa: E402
from support.users import User  # noqa: E402

# A shell starts background jobs with SIGINT ignored, and the commands under test would inherit it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that cannot run fails."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", params=["pypi", *matrix("debian")])
def python(request):
    """An interpreter with Numba: the current wheels from PyPI, or the distribution's packages."""
    if request.param == "debian":
        return debian_numba()
    assert PYPI_PYTHON.exists(), "run `make venv`, or set JITLINE_TEST_PYTHON"
    return PYPI_PYTHON


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a C or C++ workload, optimised and without frame pointers, and gives its path."""

    def build(source, *flags):
        program = tmp_path_factory.mktemp(source.stem) / source.stem
        compiler = "c++" if source.suffix == ".cpp" else "cc"
        options = ["-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread"]
        options += ["-D_GNU_SOURCE", f"-I{SHARED}"]
        execute(compiler, *options, source, "-o", program, "-lm", *flags)
        return program

    return build


@pytest.fixture(scope="session")
def busy(build):
    """A native program that works in `keep_busy` for as many CPU seconds as its argument says."""
    return build(SHARED / "busy.c")


@pytest.fixture
def busy_process(busy):
    with started(busy) as process:
        yield process


@pytest.fixture
def user():
    with tempfile.TemporaryDirectory(prefix="jitline-user-", dir="/tmp") as room:
        yield User(Path(room))


@pytest.fixture
def host():
    with pid_namespace() as namespace:
        yield namespace
