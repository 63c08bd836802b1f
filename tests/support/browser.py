"""Chromium, driven by Playwright, and Firefox, which it can drive only in a build of its own."""

import contextlib
import shutil
import subprocess

from support import PATIENCE_S, Process, wait_until


@contextlib.contextmanager
def chromium():
    # Only the matrix installs it, but the core collects the tests that use it.
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Chromium is missing: run `make test-matrix`"
    with sync_playwright() as playwright:
        options = {"args": ["--disable-gpu", "--disable-quic"], "timeout": PATIENCE_S * 1000}
        yield playwright.chromium.launch(executable_path=path, **options)


@contextlib.contextmanager
def firefox(directory):
    """Yields Marionette's client. The profile is in `directory`."""
    from marionette_driver.marionette import Marionette

    path = shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "Firefox is missing: run `make test-matrix`"
    # Port 0 has Firefox choose a free one, and write its number in the profile.
    (directory / "user.js").write_text('user_pref("marionette.port", 0);')
    port = directory / "MarionetteActivePort"
    command = [path, "--headless", "--marionette", "--offline", "--profile", directory]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with Process(command, env={"HOME": directory}, **quiet):
        number = wait_until(lambda: port.exists() and port.read_text(), "Firefox has started")
        client = Marionette(port=int(number), socket_timeout=PATIENCE_S)
        client.start_session()
        yield client
        client.delete_session()
