"""Chromium, driven by Playwright."""

import contextlib
import shutil

from support import PATIENCE_S


@contextlib.contextmanager
def chromium():
    # Only the matrix installs it, but the core collects the tests that use it.
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Chromium is missing: run `make test-matrix`"
    with sync_playwright() as playwright:
        options = {"args": ["--disable-gpu", "--disable-quic"], "timeout": PATIENCE_S * 1000}
        yield playwright.chromium.launch(executable_path=path, **options)
