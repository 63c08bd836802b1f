"""A browser for the pages. Any request or console message fails a test."""

import pytest
from support import PATIENCE_S
from support.browser import chromium
from support.exports import export, known_recording


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return known_recording(tmp_path_factory.mktemp("known"))


@pytest.fixture
def complaints():
    seen = []
    yield seen
    assert seen == []


@pytest.fixture
def visit(browser, complaints):
    """Opens a file, perhaps with a fragment. The options are those of a browser's context."""
    contexts = []

    def visit(path, fragment="", width=1280, height=1000, **options):
        size = {"width": width, "height": height}
        contexts.append(browser.new_context(offline=True, viewport=size, **options))
        contexts[-1].set_default_timeout(PATIENCE_S * 1000)
        page, url = contexts[-1].new_page(), path.as_uri()
        page.on("request", lambda it: it.url.split("#")[0] == url or complaints.append(it.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.goto(url + fragment)
        return page

    yield visit
    for context in contexts:
        context.close()


@pytest.fixture
def show(visit, tmp_path):
    def show(profile, fragment="", **options):
        page = visit(export(profile, tmp_path / "report.html"), fragment, **options)
        page.wait_for_selector("#report:not([hidden]), #failure:not([hidden])")
        return page

    return show
