"""Fixtures for the end-to-end tests. The helpers are in tests/support."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "e2e")

from support import DEBIAN_PYTHON, PYPI_PYTHON, SHARED, execute, started  # noqa: E402
from support.namespaces import pid_namespace  # noqa: E402
from support.users import User  # noqa: E402

# A shell starts background jobs with SIGINT ignored, and the commands under test would inherit it.
signal.signal(signal.SIGINT, signal.default_int_handler)

PYTHONS = {"debian": DEBIAN_PYTHON, "pypi": PYPI_PYTHON}


@pytest.fixture(scope="session", params=PYTHONS)
def python(request):
    """An interpreter with Numba: Debian's packages, then the current wheels from PyPI."""
    path = PYTHONS[request.param]
    assert path.exists(), f"{path} is missing: run `make test`, or set JITLINE_TEST_PYTHON"
    # Some Ubuntu releases do not package Numba.
    if path == DEBIAN_PYTHON and not os.environ.get("CI"):
        if execute(path, "-c", "import numba", status=None).returncode != 0:
            pytest.skip("python3-numba is not installed")
    return path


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
