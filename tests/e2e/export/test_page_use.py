"""The browser report as a new reader meets it: addresses, searches, waits and small screens."""

import re

import pytest
from support import PYPI_PYTHON, SHARED, jitline, run, wait_until
from support.browser import firefox
from support.exports import (
    APP,
    NATIVE,
    NUMBA,
    PYTHON,
    Recording,
    export,
    real_recording,
    spread_recording,
)
from support.pages import (
    SOLVE,
    assert_functions_agree,
    cells,
    click_frame,
    click_timeline,
    marked_text,
    names,
    open_line,
    options,
    pick,
)

pytestmark = [pytest.mark.matrix, pytest.mark.concurrent]

DITHER = "__main__.dither(uint8[:, ::1])"
NAPS = """\
import threading, time
threading.Thread(target=threading.Event().wait, daemon=True).start()
end = time.process_time() + 0.3
while time.process_time() < end:
    pass
time.sleep(3.5)
"""


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return real_recording(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def napping(tmp_path_factory):
    directory = tmp_path_factory.mktemp("naps")
    (directory / "naps.py").write_text(NAPS)
    return run(directory, PYPI_PYTHON, "naps.py")


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    """Beside `solve`, a thousandth of the time is spent 40 calls down."""
    recording = Recording(tmp_path_factory.mktemp("deep") / "deep.jitline")
    recording.thread(10, "python app.py", "main")
    app = recording.add("source", path="/srv/app.py", text=APP)
    solve = recording.function("app.solve", NUMBA, app, 6, signature="float64[::1]")
    names = [*(f"step_{depth}" for depth in range(40)), "_new_sortlike.isra.0"]
    recording.sample([recording.at((solve, 7))], 10_000)
    recording.sample([recording.at((recording.function(name, NATIVE), 0)) for name in names], 10)
    return recording.finish()


def state(page):
    values = ("container", "process", "thread", "measure", "search")
    texts = ("code-title", "range", "totals", "matched")
    return (
        [page.input_value(f"#{name}") for name in values],
        [page.text_content(f"#{name}") for name in texts],
        marked_text(page),
        page.is_visible("#unzoom"),
        page.get_attribute("#show-assembly", "aria-pressed"),
    )


def fragment(page):
    """Playwright's own `url` lags behind a change within the page."""
    return page.evaluate("location.hash")


def is_in_view(page, selector):
    box, size = page.locator(selector).bounding_box(), page.viewport_size
    return box["y"] >= 0 and box["y"] + box["height"] <= size["height"]


def test_every_choice_survives_a_reload_back_and_a_shared_address(show, known):
    page = show(known)
    steps = [
        lambda: pick(page, "process", "10 python app.py"),
        lambda: pick(page, "thread", "10 main"),
        lambda: click_timeline(page, 0.5),
        lambda: page.fill("#search", "walk"),
        lambda: click_frame(page, 2, 0.5),
        lambda: page.click("#code [data-line='12']"),
        lambda: page.click("#show-assembly"),
        lambda: page.select_option("#measure", "wait"),
    ]
    seen = [(fragment(page), state(page))]
    for step in steps:
        step()
        seen.append((fragment(page), state(page)))
    assert len({url for url, _ in seen}) == len(seen)
    for url, expected in seen:
        assert state(show(known, url)) == expected, url
    page.reload()
    page.wait_for_selector("#report:not([hidden])")
    for url, expected in reversed(seen):
        wait_until(lambda: state(page) == expected, f"the page shows {url}")  # noqa: B023
        page.evaluate("location.hash && history.back()")


def test_an_address_that_does_not_fit_the_report_opens_it_whole(show, known):
    nonsense = "#function=<b>&line=x&thread=99&range=9-a&zoom=7.x.-1&measure=constructor&nth=-1"
    assert state(show(known, nonsense)) == state(show(known))


def test_it_opens_on_the_costliest_line_that_runs_with_its_calls(show, real):
    page = show(real)
    assert open_line(page)[0] == DITHER
    assert "dither.py:" in page.text_content("#costliest li")
    (compiling,) = (row for row in real["findings"] if row["code"] == "compile")
    assert compiling["message"] in page.text_content("#findings")
    assert re.fullmatch(
        r"[\d.]+ [mµ]s a call, [\d,.]+ calls/s", page.text_content("#code-calls")
    ), real.report()
    (row,) = (row for row in cells(page, "#functions tbody tr") if row[-1] == DITHER)
    assert page.text_content("#code-calls").startswith(row[-2] + " a call")


def test_the_card_lists_the_longest_waits(show, napping):
    page = show(napping)
    assert re.fullmatch(
        r"3\.\d+ ssleep naps.py:6 time.sleep\(3.5\)", page.text_content("#waits li")
    )


def test_a_range_in_which_the_program_slept_opens_its_sleep(show, napping):
    page = show(napping)
    page.click("#costliest button")
    page.press("#timeline", "End")
    page.press("#timeline", "ArrowLeft")
    assert marked_text(page) == ["time.sleep(3.5)"]


def test_waiting_changes_the_whole_page_and_agrees_with_the_header(show, napping):
    page = show(napping)
    before = page.locator("#timeline").screenshot()
    for measure, word in (("wait", "waiting"), ("idle", "idle")):
        page.select_option("#measure", measure)
        page.hover("#flame", position={"x": 20, "y": 5})
        seconds = re.search(rf"100.0%, ([\d.]+ s) {word}", page.text_content("#tip"))[1]
        assert f"{word}{seconds}" in page.text_content("#totals")
    page.select_option("#measure", "wait")
    assert marked_text(page) == ["time.sleep(3.5)"]
    assert page.text_content("#functions [aria-sort]") == "wait"
    assert page.locator("#timeline").screenshot() != before


def test_a_search_finds_a_sleep_and_enter_goes_there(show, known):
    page = show(known)
    page.fill("#search", "sleep")
    assert page.text_content("#matched") == "5.00 s of waiting matches: press Enter"
    assert names(page) == ["app.main"]
    page.press("#search", "Enter")
    assert page.input_value("#measure") == "wait"
    assert open_line(page) == ("app.main", 4)


def test_the_source_leaves_a_line_that_the_picked_process_never_ran(show, tmp_path):
    recording = Recording(tmp_path / "two.jitline")
    app = recording.add("source", path="/srv/app.py", text=APP)
    main = recording.function("app.main", PYTHON, app, 1)
    for pid, line in ((10, 2), (20, 3)):
        thread = recording.thread(pid, "python app.py", "python")
        recording.sample([recording.at((main, line))], 1000 // pid, thread=thread)
    page = show(recording.finish())
    page.click("#code [data-line='2']")
    assert options(page, "thread") == ["66.7% · 10 python", "33.3% · 20 python"]
    pick(page, "process", "20 python app.py")
    assert open_line(page) == ("app.main", 3)


def test_a_match_or_a_chosen_function_is_brought_into_view_in_the_graph(show, deep):
    page = show(deep)
    page.fill("#search", "step_35")
    assert page.text_content("#flame-status").startswith("step_35:")
    assert page.eval_on_selector("#flame-scroll", "box => box.scrollTop") > 0
    page.fill("#search", "step_1")
    page.press("#search", "Enter")
    first = page.text_content("#code-title")
    page.press("#search", "Enter")
    assert page.text_content("#code-title") != first
    page.fill("#search", "")
    page.click(f"#functions td:text-is('{SOLVE}')")
    assert page.text_content("#flame-status").startswith(f"{SOLVE}:")


def test_a_native_name_is_cut_at_its_end(show, tmp_path):
    recording = Recording(tmp_path / "names.jitline")
    recording.thread(10, "app", "main")
    for name, count in (("_new_sortlike.isra.0", 4), ("other", 96)):
        recording.sample([recording.at((recording.function(name, NATIVE), 0))], count)
    page = show(recording.finish())
    page.evaluate("""() => {
        window.drawn = [];
        CanvasRenderingContext2D.prototype.fillText = (text) => window.drawn.push(text);
    }""")
    page.click("#theme")
    assert any(re.fullmatch(r"_new\w*…", text) for text in page.evaluate("window.drawn"))


def test_a_line_with_no_instructions_keeps_its_mark_in_assembly(show, tmp_path):
    page = show(spread_recording(tmp_path))
    page.click("#code [data-line='6']")
    page.click("#show-assembly")
    (text,) = marked_text(page)
    assert "def solve(grid):" in text and "no instructions" in text
    page.click("#show-source")
    assert open_line(page) == (SOLVE, 6)


@pytest.mark.parametrize("width", [390, 600, 900])
def test_a_lines_text_and_share_are_readable_together(show, real, width):
    page = show(real, width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.eval_on_selector("#code", "pane => pane.scrollWidth <= pane.clientWidth")
    text = page.locator("#code [aria-current] td:last-child").bounding_box()
    assert text["width"] > 200 and text["x"] + text["width"] <= width
    assert page.inner_text("#code [aria-current] .total").endswith("%")


def test_zooming_leaves_the_graph_in_view(show, known):
    page = show(known, width=900, height=800)
    click_frame(page, 2, 0.7)
    assert open_line(page) == ("app.walk", 11)
    assert page.evaluate("window.scrollY") == 0 and is_in_view(page, "#flame")


def test_a_touch_selects_a_range_only_if_it_goes_sideways(show, known):
    page = show(known, width=390, height=700, has_touch=True)
    session = page.context.new_cdp_session(page)

    def swipe(dx, dy):
        page.locator("#timeline").scroll_into_view_if_needed()
        box = page.locator("#timeline").bounding_box()
        for step in range(9):
            point = {"x": box["x"] + 30 + dx * step / 8, "y": box["y"] + 40 + dy * step / 8}
            kind = "touchMove" if step else "touchStart"
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    swipe(160, 0)
    page.wait_for_selector("#clear")
    assert page.text_content("#range") == "0 s to 2 s"
    page.click("#clear")
    swipe(2, -160)
    page.wait_for_function("() => window.scrollY > 0")
    assert page.is_hidden("#clear")


def test_an_hours_recording_can_be_narrowed_to_a_range_and_shared(show, tmp_path):
    recording = Recording(tmp_path / "hour.jitline", seconds=3600)
    recording.thread(10, "python app.py", "main")
    app = recording.add("source", path="/srv/app.py", text=APP)
    early = recording.at((recording.function("app.walk", PYTHON, app, 10), 12))
    late = recording.at((recording.function("app.serve", PYTHON, app, 14), 15))
    for second in range(3600):
        recording.sample([early if second < 3000 else late], 50, interval=second + 1)
    profile = recording.finish()
    page = show(profile)
    assert_functions_agree(page, profile)
    click_timeline(page, 0.95)
    assert names(page) == ["app.serve"]
    assert re.fullmatch(r"\d\d:\d\d:\d\d to \d\d:\d\d:\d\d", page.text_content("#range"))
    assert state(show(profile, fragment(page))) == state(page)


def test_a_reduced_recording_offers_no_waits(show, build, tmp_path):
    profile = run(tmp_path, build(SHARED / "busy.c"), 0.3, flags=["--reduced"])
    page = show(profile, "#measure=wait")
    assert "reduced mode" in page.text_content("#origin")
    assert "Reduced mode" in page.inner_text("#notes")
    assert page.is_hidden("#measure")
    assert_functions_agree(page, profile)


def test_a_recording_with_nothing_in_it_opens(show, tmp_path):
    empty = Recording(tmp_path / "empty.jitline", seconds=0).finish()
    page = show(empty)
    assert page.text_content("#verdict-message") == empty["verdict"]["message"]
    page.fill("#search", "x")
    page.press("#search", "Enter")
    assert page.text_content("#matched") == "No match"


@pytest.mark.parametrize("width", [390, 600, 1280])
def test_the_diff_is_readable_and_holds_its_other_rows(visit, real, known, tmp_path, width):
    jitline("diff", known.path, real.path, "--no-roll-up", "-o", tmp_path / "diff.html")
    page = visit(tmp_path / "diff.html", width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#functions tbody .what").first.bounding_box()["width"] > 300
    assert "--limit" not in page.inner_text("body")
    shown = page.locator("#lines tr:visible").count()
    page.check("section:has(#lines) .unfold")
    assert page.locator("#lines tr:visible").count() > shown


def test_both_pages_work_in_firefox(known, real, tmp_path):
    report = export(known, tmp_path / "report.html")
    jitline("diff", known.path, real.path, "-o", tmp_path / "diff.html")
    (tmp_path / "profile").mkdir()
    with firefox(tmp_path / "profile") as client:

        def find(selector):
            return client.find_element("css selector", selector)

        client.navigate(report.as_uri() + "#function=app.walk&line=12")
        wait_until(lambda: find("#report").is_displayed() or find("#failure").text, "it has opened")
        assert not find("#failure").text
        assert "node.visits += 1" in find("#code [aria-current]").text
        find("#functions tbody td:last-child").click()
        assert find("#flame-status").text.startswith(f"{SOLVE}: 60.0%")
        assert "app.solve" in client.get_url()
        client.go_back()
        wait_until(lambda: find("#code-title").text == "app.walk", "it has gone back")

        client.navigate((tmp_path / "diff.html").as_uri())
        assert "Comparing totals" in find("h1").text
        assert "dither" in find("#functions").text
