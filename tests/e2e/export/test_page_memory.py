"""The page shows who holds memory, and RSS over time."""

import re

import pytest
from e2e.memory.held import ARRAYS, played
from support import marked_line
from support.pages import cells, open_line

pytestmark = [pytest.mark.matrix, pytest.mark.concurrent]


def test_a_holder_leads_to_its_line_and_the_timeline_has_the_peak(show, tmp_path):
    profile = played(tmp_path, ARRAYS, "brief_peak")
    page, line = show(profile), marked_line(ARRAYS, "peak")
    peak, kept, place = cells(page, "#memory tbody tr")[0]
    assert re.fullmatch(r"\d{3} MB", peak) and not kept and place.startswith(f"arrays.py:{line} ")

    page.click("#memory button")
    assert open_line(page) == ("__main__.brief_peak", line)
    assert peak in cells(page, "#code [aria-current]")[0]

    tips, width = [], page.locator("#timeline").bounding_box()["width"]
    for part in range(40):
        page.hover("#timeline", position={"x": width * (part + 0.5) / 40, "y": 20})
        tips += re.findall(r"RSS: up to (\d+) MB", page.text_content("#tip"))
    assert max(map(int, tips)) == pytest.approx(profile["totals"]["peak_bytes"] / 1e6, rel=0.02)
