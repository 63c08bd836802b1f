"""The browser report, driven in Chromium: its figures, and its safety."""

import re

import pytest
from support import PATIENCE_S, cpu
from support.exports import (
    HOSTILE_TEXT,
    export,
    hostile_recording,
    real_recording,
    spread_recording,
)
from support.pages import (
    SOLVE,
    assert_functions_agree,
    assert_lines_agree,
    cells,
    click_frame,
    click_timeline,
    colour_at,
    marked_text,
    names,
    open_line,
    options,
    pick,
)

pytestmark = [pytest.mark.matrix, pytest.mark.concurrent]


def test_a_real_capture_shows_the_verdict_figures_and_assembly(show, tmp_path_factory):
    profile = real_recording(tmp_path_factory.getbasetemp())
    page = show(profile)
    assert page.text_content("#verdict-message") == profile["verdict"]["message"]
    assert_functions_agree(page, profile)
    page.click("#functions td:text-is('__main__.dither(uint8[:, ::1])')")
    assert_lines_agree(page, profile)
    hottest = max(
        (row for row in profile["lines"] if row["function"] == "__main__.dither"), key=cpu
    )
    assert open_line(page)[1] == hottest["line"]

    page.click("#show-assembly")
    assembly = page.text_content("#code")
    assert re.search(r"loop, [\d.]+%: scalar[^│]* division", assembly)
    assert hottest["source"].strip() in assembly
    assert any("divsd" in row[-1] for row in cells(page, "#code [aria-current]"))


def test_assembly_opens_at_the_hottest_line_not_the_hottest_instruction(show, tmp_path):
    page = show(spread_recording(tmp_path))
    page.click("#show-assembly")
    page.click(f"#functions td:text-is('{SOLVE}')")
    assert marked_text(page) == ["cld", "std"]


def test_the_marked_line_stays_marked_between_source_and_assembly(show, tmp_path):
    page = show(spread_recording(tmp_path))
    click_timeline(page, 0.9)
    page.click(f"#functions td:text-is('{SOLVE}')")
    assert open_line(page) == (SOLVE, 8)
    page.click("#show-assembly")
    assert marked_text(page) == ["ret"]
    page.click("#show-source")
    assert open_line(page) == (SOLVE, 8)


@pytest.mark.parametrize("flags", [(), ("--no-roll-up",), ("--container", "web")])
def test_figures_agree_with_the_json(show, known, flags):
    profile = known.with_flags(*flags)
    page = show(profile)
    assert_functions_agree(page, profile)
    for function in (SOLVE, "app.walk", "app.main"):
        page.click(f"#functions td:text-is('{function}')")
        assert_lines_agree(page, profile)


def test_source_shows_waits_and_what_is_beneath_a_line(show, known):
    page = show(known)
    page.click(f"#functions td:text-is('{SOLVE}')")
    assert cells(page, "#code .aside")[0][-1].strip() == "└ 40.0% sin"
    page.click("#functions td:text-is('app.main')")
    assert ["", "", "5.00 s", "", "4", "    time.sleep(5)"] in cells(page, "#code tbody tr")
    assert page.get_attribute("#code [data-line='4'] .wait", "title") == "sleep: 5.00 s"


def test_clicking_a_frame_opens_its_line_and_zooms(show, known):
    page = show(known)
    click_frame(page, 2, 0.7)
    assert open_line(page) == ("app.walk", 11)
    click_frame(page, 4, 0.1)
    assert open_line(page) == ("app.walk", 12)
    page.click("#unzoom")
    click_frame(page, 3, 0.42)
    assert page.text_content("#flame-status").startswith("handle_mm_fault: 5.0%")
    assert open_line(page) == (SOLVE, 8)


def test_frames_are_coloured_by_kind_and_dimmed_by_a_search(show, known):
    page = show(known)
    places = {"python": (1, 0.3), "numba": (2, 0.3), "native": (3, 0.3), "kernel": (3, 0.42)}
    before = {kind: tuple(colour_at(page, *place)) for kind, place in places.items()}
    assert len(set(before.values())) == len(places)
    page.keyboard.press("/")
    page.keyboard.type("SOLVE")
    after = {kind: tuple(colour_at(page, *place)) for kind, place in places.items()}
    assert [kind for kind in places if before[kind] == after[kind]] == ["numba"]
    assert names(page) == [SOLVE]
    page.fill("#search", "walk")
    assert page.text_content("#matched") == "20.0% matches"


def test_the_flame_graph_can_be_inverted_cut_to_own_code_or_show_waits(show, known):
    page = show(known)

    def widest():
        page.focus("#flame")
        page.keyboard.press("Escape")
        page.keyboard.press("ArrowDown")
        return page.text_content("#flame-status")

    page.check("#inverted")
    assert widest().startswith("sin: 40.0%")
    page.check("#own-code")
    assert widest().startswith(f"{SOLVE}: 60.0%")
    page.select_option("#measure", "wait")
    assert widest() == "app.main: 100.0%, 5.00 s waiting"


def test_the_function_table_sorts(show, known):
    page = show(known)
    assert names(page)[0] == SOLVE
    page.click("#functions button:text-is('total')")
    assert names(page)[:2] == ["app.main", SOLVE]
    page.click("#functions button:text-is('function')")
    assert names(page) == sorted(names(page))
    page.click("#functions button:text-is('function')")
    assert names(page) == sorted(names(page), reverse=True)


def test_dragging_in_the_timeline_selects_as_since_and_until_do(show, known):
    page = show(known)
    box = page.locator("#timeline").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 20)
    page.mouse.up()
    page.wait_for_selector("#clear")
    assert page.text_content("#range") == "1 s to 3 s"
    assert_functions_agree(page, known.with_flags("--since", "1s", "--until", "3s"))
    page.click("#clear")
    assert_functions_agree(page, known)


def test_the_picker_selects_as_the_filters_do(show, known):
    page = show(known)
    pick(page, "container", "api")
    assert_functions_agree(page, known.with_flags("--container", "api"))
    assert options(page, "process") == ["18.0% · 20 python server.py"]
    pick(page, "thread", "21 helper")
    assert_functions_agree(page, known.with_flags("--thread", "21"))
    assert open_line(page) == ("app.serve", 15)
    page.click("#clear")
    pick(page, "process", "10 python app.py")
    assert_functions_agree(page, known.with_flags("--pid", "10"))
    page.click("#clear")
    pick(page, "program", "python server.py")
    assert_functions_agree(page, known.with_flags("--pid", "20"))


def test_the_keyboard_reaches_everything(show, known):
    page = show(known)

    def press_in(selector, *keys):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                break
        else:
            pytest.fail(f"Tab does not reach {selector}")
        for key in keys:
            page.keyboard.press(key)

    press_in("#timeline", "ArrowRight", "Shift+ArrowRight")
    assert_functions_agree(page, known.with_flags("--until", "2s"))
    press_in("#flame", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert open_line(page) == ("app.walk", 11)
    press_in("#functions tr", "ArrowDown", "ArrowDown", "Enter")
    assert open_line(page) == ("app.serve", 15)
    press_in("#show-assembly", "Enter")
    assert "No machine code" in page.text_content("#code")


def test_the_theme_follows_the_system_until_it_is_switched(show, known):
    page = show(known, color_scheme="dark")

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    assert brightness() < 50
    page.click("#theme")
    assert brightness() > 200


def test_hostile_names_stay_text(show, tmp_path):
    page = show(hostile_recording(tmp_path))
    assert page.text_content("#title") == HOSTILE_TEXT
    assert names(page) == [HOSTILE_TEXT, f"lib{HOSTILE_TEXT}"]
    assert cells(page, "#code [data-line]")[0][-1] == HOSTILE_TEXT.replace(r"\x0a", "")
    assert page.text_content("#notes li") == HOSTILE_TEXT
    click_frame(page, 2, 0.5)
    assert page.text_content("#tip :first-child") == f"lib{HOSTILE_TEXT}"
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 3


def test_the_policy_stops_markup_and_requests(show, known, complaints):
    page = show(known)
    violations = page.evaluate("""() => new Promise((resolve) => {
        const seen = [];
        document.addEventListener("securitypolicyviolation", (event) => {
            if (seen.push(event.effectiveDirective) === 2) resolve(seen.sort());
        });
        try { document.body.innerHTML = "<b>markup</b>"; } catch {}
        fetch("data:,").catch(() => {});
    })""")
    assert violations == ["connect-src", "require-trusted-types-for"]
    page.close()
    complaints.clear()


def test_a_filtered_report_holds_nothing_of_the_rest(known, tmp_path):
    text = export(known.with_flags("--container", "api"), tmp_path / "a.html").read_text()
    assert "reply()" in text
    assert not any(word in text for word in ("np.sin", "app.solve", "visits"))


@pytest.mark.parametrize("block", [b'id="data">', b'id="samples">'])
def test_a_file_that_is_cut_short_says_so(browser, known, tmp_path, block):
    path = export(known, tmp_path / "a.html")
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(block) + len(block) + 40])
    with browser.new_context(offline=True) as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        page = context.new_page()
        page.goto(path.as_uri())
        assert "cut short" in page.wait_for_selector("#failure").text_content()


def test_a_report_of_no_samples_says_so(show, known):
    page = show(known.with_flags("--function", "nothing"))
    assert "no samples" in page.text_content("#code")
    page.press("#flame", "ArrowDown")
    page.press("#timeline", "ArrowRight")
    assert names(page) == []
