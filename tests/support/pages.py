"""Reads and drives the browser report."""

import re

from support.exports import full_name

SOLVE = "app.solve(float64[::1])"
FRAME_HEIGHT = 19


def cells(page, rows):
    return page.eval_on_selector_all(
        rows, "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def names(page):
    return [row[-1] for row in cells(page, "#functions tbody tr")]


def open_line(page):
    (row,) = cells(page, "#code [aria-current]")
    return page.text_content("#code-title"), int(row[-2].lstrip("~"))


def click_frame(page, depth, share):
    width = page.locator("#flame").bounding_box()["width"]
    page.click("#flame", position={"x": width * share, "y": (depth + 0.5) * FRAME_HEIGHT})


def colour_at(page, depth, share):
    # Reading a copy keeps Chromium from advising on the speed of the original.
    script = """(canvas, [y, share]) => {
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        return [...copy.getImageData(canvas.width * share, y, 1, 1).data];
    }"""
    return page.eval_on_selector("#flame", script, [depth * FRAME_HEIGHT + 2, share])


def sample_counts(page, rows):
    """The exact count of samples behind each cell's share, or else the cell's text."""
    titles = page.eval_on_selector_all(
        rows,
        """rows => rows.map(row => [...row.querySelectorAll("td:not(.bytes)")]
            .map(cell => [cell.title, cell.textContent]))""",
    )

    def value(title, text):
        count = re.search(r"([\d,]+) samples?$", title)
        return int(count[1].replace(",", "")) if count else text or 0

    return [[value(*cell) for cell in row] for row in titles]


def assert_functions_agree(page, profile):
    hz = profile["capture"]["hz"]
    expected = [
        (round(row["self_s"] * hz), round(row["total_s"] * hz), full_name(row))
        for row in profile["functions"]
        if row["total_s"]
    ]
    shown = [(row[0], row[1], row[-1]) for row in sample_counts(page, "#functions tbody tr")]
    shown = [row for row in shown if row[1]]
    assert [row[:2] for row in shown] == [row[:2] for row in expected[:200]]
    assert set(shown) <= set(expected)
    assert f"samples{profile['totals']['samples']:,}" in page.text_content("#totals")


def assert_lines_agree(page, profile):
    hz, function = profile["capture"]["hz"], page.text_content("#code-title")
    expected = {
        row["line"]: [round(row[key] * hz) for key in ("user_s", "sys_s", "total_s")]
        for row in profile["lines"]
        if full_name(row, "function") == function and row["total_s"]
    }
    shown = {
        int(line.lstrip("~")): [user, system, total]
        for user, system, *_, total, line, _ in sample_counts(page, "#code [data-line]")
        if total and line != "?"
    }
    assert expected and shown == expected


def marked_text(page):
    return [row[-1].strip() for row in cells(page, "#code [aria-current]")]


def options(page, picker):
    return page.locator(f"#{picker} option").all_text_contents()[1:]


def pick(page, picker, name):
    (label,) = (label for label in options(page, picker) if label.endswith(f" · {name}"))
    page.select_option(f"#{picker}", label=label)


def click_timeline(page, share):
    width = page.locator("#timeline").bounding_box()["width"]
    page.click("#timeline", position={"x": width * share, "y": 20})
    page.wait_for_selector("#clear")
