"""The CPython releases that the tests profile, and how to read Python frames from a profile."""

import functools
import json
import os
import sys
from pathlib import Path

import pytest

from support import DEBIAN_PYTHON, ROOT, execute
from support.marks import matrix

PYTHONS = Path(os.environ.get("JITLINE_TEST_PYTHONS", ROOT / "build/pythons"))
# The one that `make test` has without installing another.
OWN_RELEASE = f"{sys.version_info.major}.{sys.version_info.minor}"


def releases(*names):
    """Parameters for these releases. All but the distribution's own are for the matrix."""
    return [name if name == OWN_RELEASE else matrix(name)[0] for name in names]


RELEASES = releases("3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")


def interpreter(release):
    """Its program. Debian's own 3.11 is the one that is stripped."""
    for path in (PYTHONS / release / "bin/python", DEBIAN_PYTHON.with_name(f"python{release}")):
        if path.exists():
            return path
    pytest.skip(f"CPython {release} is missing: install micromamba, and run `make pythons`")


@functools.cache
def debian_numba():
    """The distribution's Python, for its Numba. Some Ubuntu releases do not package one."""
    if execute(DEBIAN_PYTHON, "-c", "import numba", status=None).returncode != 0:
        pytest.skip("python3-numba is not installed")
    return DEBIAN_PYTHON


def build_settings(python):
    program = "import json, sysconfig; print(json.dumps(sysconfig.get_config_vars()))"
    return json.loads(execute(python, "-c", program).stdout)


def include_directory(python):
    program = "import sysconfig; print(sysconfig.get_path('include'))"
    return Path(execute(python, "-c", program).stdout.strip())


def python_frames(frames):
    """Those of a folded stack's frames that are Python's."""
    return [frame for frame in frames if frame.startswith(("__main__.", "threading.", "asyncio."))]


def commonest_stack(profile, function):
    """The frames of the stack that has most samples among those with this function."""
    return max((count, frames) for frames, count in profile.stacks if function in frames)[1]
