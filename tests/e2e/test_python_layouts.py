"""What jitline believes of each CPython, held against that release's own headers."""

import pytest
from interpreters import RELEASES, include_directory, interpreter
from support import JITLINE, ROOT, WORKLOADS, execute


@pytest.mark.parametrize("release", RELEASES)
def test_every_offset_is_the_one_in_the_headers(release, tmp_path):
    python = interpreter(release)
    headers = include_directory(python)
    directories = [headers, headers / "internal", headers / "internal/mimalloc"]
    directories += [ROOT / "user", ROOT / "include"]
    options = [f"-I{directory}" for directory in directories]
    sources = [WORKLOADS / "python_layout.c", JITLINE.with_name("libjitline.a")]
    execute("cc", "-w", *options, *sources, "-o", tmp_path / "compare", "-lelf", "-pthread")
    assert execute(tmp_path / "compare", python).stdout == ""
