"""Fixtures for the end-to-end tests. The helpers are in support.py."""

import pytest

pytest.register_assert_rewrite("support")

from support import DEBIAN_PYTHON, PYPI_PYTHON, WORKLOADS, execute  # noqa: E402

PYTHONS = {"debian": DEBIAN_PYTHON, "pypi": PYPI_PYTHON}


@pytest.fixture(scope="session", params=PYTHONS)
def python(request):
    """An interpreter with Numba: Debian's packages, then the current wheels from PyPI."""
    path = PYTHONS[request.param]
    assert path.exists(), f"{path} is missing: run `make test`, or set JITLINE_TEST_PYTHON"
    return path


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a C or C++ workload, optimised and without frame pointers, and gives its path."""

    def build(name, *flags):
        source = WORKLOADS / name
        program = tmp_path_factory.mktemp(source.stem) / source.stem
        compiler = "c++" if source.suffix == ".cpp" else "cc"
        options = ["-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread"]
        execute(compiler, *options, "-D_GNU_SOURCE", source, "-o", program, "-lm", *flags)
        return program

    return build
