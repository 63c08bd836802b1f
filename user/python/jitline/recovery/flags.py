"""Compiler flags, as a symbol records them.

A function takes `fastmath`, its error model and `forceinline` from whichever caller made Numba
compile it first. That history is gone, but each symbol's tag holds the outcome.
"""

from __future__ import annotations

import ast
import re
from functools import lru_cache
from typing import Any

from numba.core import compiler, cpu

_INHERITED = ("fastmath", "error_model", "forceinline")
_OPTION = re.compile(r"(\w+)=(\w+\(.*?\)|[^,)]*)(?=, \w+=|\)$)")


def _value(text: str) -> Any:
    kind, _, inside = text[:-1].partition("(")
    if kind == "FastMathOptions":
        return cpu.FastMathOptions(set(re.findall(r"'(\w+)'", inside)))
    if kind == "ParallelOptions":
        return cpu.ParallelOptions(True)
    if kind == "InlineOptions":
        return cpu.InlineOptions("always" if "always" in inside else "never")
    return ast.literal_eval(text) if text in ("True", "False", "None") else text


@lru_cache(maxsize=None)
def from_tag(tag: str) -> Any:
    flags = compiler.Flags()
    # A tag that starts with a digit was given an underscore, which is not an escape.
    summary = compiler.Flags.demangle(tag[1:] if re.match(r"_(?!2b|2f)\d", tag) else tag)
    for name, text in _OPTION.findall(summary):
        setattr(flags, name, _value(text))
    return flags


def _inherited(flags: Any) -> list[Any]:
    return [getattr(flags, name) for name in _INHERITED]


def replay(flags: Any, tags: list[str]) -> None:
    """Makes `flags` agree with one of `tags`, unless they do already."""
    live = [_inherited(from_tag(tag)) for tag in tags]
    if live and _inherited(flags) not in live:
        for name, value in zip(_INHERITED, live[0]):
            setattr(flags, name, value)
