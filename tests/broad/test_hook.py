"""The hook makes its line tables for a broad set of real kernels without a single exception."""

import os
from pathlib import Path

import pytest
import support
from support import PYPI_PYTHON, run


@pytest.mark.parametrize("library", ["pandas", "datashader", "umap", "numba"])
def test_the_hook_raises_nothing(library, tmp_path, monkeypatch):
    monkeypatch.setattr(support, "PATIENCE_S", 24 * 3600)
    settings = {
        "JITLINE_DEBUG_RECOVERY": "1",  # prints each exception
        "JITLINE_TEST_SHARE": os.environ["JITLINE_TEST_SHARE"],
        "NUMBA_CACHE_DIR": tmp_path,
    }
    command = [PYPI_PYTHON, Path(__file__).with_name("kernels.py"), library]
    profile = run(tmp_path, *command, flags=["-F", "19", "--no-recover-lines"], env=settings)
    assert profile["categories"]["compile"] > 5
    assert "line_tables_failed" not in profile.note_codes, profile.result.stderr
