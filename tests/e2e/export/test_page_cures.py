"""The page's words on hot loops and on compiling."""

import pytest
from e2e.cures.programs import KERNELS, WORKLOADS, attached, launched, marks

pytestmark = [pytest.mark.matrix, pytest.mark.concurrent]


def test_a_loops_width_cause_and_cure_stand_beside_their_lines(show, tmp_path):
    page = show(attached(tmp_path, KERNELS, 0.4, "ratio"))
    ((_, line),) = marks(KERNELS, "ratio")
    page.click("#findings button")
    assert page.inner_text(f"#code [data-line='{line - 1}'] + .aside .remark").startswith(
        "Loop: scalar"
    )
    remark = page.inner_text(f"#code [data-line='{line}'] + .aside .remark")
    assert remark.startswith("Each division is checked for zero")
    assert 'With error_model="numpy" it compiles to' in remark


def test_a_finding_names_a_function_that_was_compiled_and_never_sampled(show, tmp_path):
    profile = launched(tmp_path, WORKLOADS / "compiling.py", "lengths")
    (finding,) = profile["findings"]
    shown = show(profile).inner_text("#findings li")
    assert shown.startswith(f"compiling.py:{finding['line']}")
    assert "12 signatures" in shown
