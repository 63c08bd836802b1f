"""What jitline believes of each CPython, held against that release's own headers and compiler."""

import json
from pathlib import Path

import pytest
from support import JITLINE, ROOT, execute
from support.interpreters import RELEASES, include_directory, interpreter

pytestmark = pytest.mark.concurrent

WORKLOADS = Path(__file__).with_name("workloads")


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


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    program = tmp_path_factory.mktemp("fit") / "python_fit"
    sources = [WORKLOADS / "python_fit.c", JITLINE.with_name("libjitline.a")]
    options = ["-D_GNU_SOURCE", f"-I{ROOT / 'user'}", f"-I{ROOT / 'include'}"]
    execute("cc", *options, *sources, "-o", program, "-lelf", "-lz", "-pthread")
    return program


@pytest.mark.parametrize("release", RELEASES)
def test_real_code_fits_its_own_text_and_not_an_edited_one(release, judge, tmp_path):
    result = execute(interpreter(release), WORKLOADS / "python_texts.py", judge, tmp_path)
    counts = json.loads(result.stdout)
    fitting, total = counts.pop("untouched")
    assert fitting >= 0.998 * total > 1000  # The bounds of type parameters do not.
    # Without columns, a line can only be searched for words. The compiler settles the rest.
    most = 0.6 if release in ("3.9", "3.10") else 0.1
    for edit, (fitting, total) in counts.items():
        assert total > 20 and fitting <= most * total, edit
