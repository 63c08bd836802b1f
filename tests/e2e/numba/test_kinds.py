"""Every kind of Numba code is on its line, whether jitline starts the program or attaches to it.

The workloads measure their own CPU time, which is the truth that the profile is held against.
"""

import pytest
from support import cpu
from support.accuracy import about

from .hot_lines import WORKLOADS, assert_hot, beneath

KINDS = WORKLOADS / "hot_kinds.py"
HELPERS = WORKLOADS / "hot_kinds_helpers.py"


@pytest.fixture(scope="module")
def kinds(python, capture):
    return capture(python, KINDS)


FUNCTIONS = {
    "inlined by LLVM": "hot_kinds_helpers.inlined_by_llvm",
    "inlined by Numba": "__main__.calls_inlined_by_numba",
    "recursion": "__main__.recurse",
    "overload": "__main__.overload_it.<locals>.implementation",
    "vectorize": "__main__.ufunc",
    "lazy vectorize": "__main__.lazy_ufunc",
    "guvectorize": "__main__.gufunc",
    "stencil": "__main__.smooth",
    "cfunc": "__main__.callback",
    "jitclass": "__main__.Tank.settle",
    "generator": "__main__.generate",
    "typed list": "__main__.rotate",
    "typed dict": "__main__.look_up",
    "scalar ufunc": "__main__.calls_numpy",
    "int": "__main__.truncate",
}


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_hot_line_is_found_in(kinds, kind):
    profile, seconds = kinds
    path = HELPERS if kind.startswith("inlined") else KINDS
    assert_hot(profile, path, kind, FUNCTIONS[kind], seconds[kind])


def test_objmode_block_is_pythons_time_beneath_its_line(kinds):
    profile, seconds = kinds
    (compiled,) = profile.lines_at(KINDS, "objmode")
    call = profile.lines_at(KINDS, "objmode call")
    assert compiled["function"] == "__main__.leaves_numba"
    assert cpu(compiled) > 0.1 * seconds["objmode"]
    assert cpu(compiled) + sum(row["total_s"] for row in call) == about(seconds["objmode"])
    assert {row["kind"] for row in profile.functions("__main__.interpreted")} == {"python"}


def test_numbas_helpers_are_named_as_the_user_wrote_them(kinds):
    profile, _ = kinds
    assert "Dict.__getitem__" in beneath(profile, KINDS, "typed dict")
    assert "List.insert" in beneath(profile, KINDS, "typed list")
    assert {"np.exp", "np.log", "np.arctan"} <= beneath(profile, KINDS, "scalar ufunc")
    for kind in ("int", "typed dict", "typed list"):
        assert not [name for name in beneath(profile, KINDS, kind) if "<locals>" in name]
