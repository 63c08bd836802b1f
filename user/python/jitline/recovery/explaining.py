"""Answers what keeps the hot loops of a copied function slow."""

from __future__ import annotations

import collections
import importlib
from collections.abc import Callable, Iterable
from typing import Any

from .. import source_check
from ..cures import Line, wording
from . import pranges
from .finder import Origin


def _serial_prange(loop: Any, serial: list[pranges.SerialLoop]) -> list[wording.Obstacle]:
    """The outermost one that the loop runs in, in its own function or in a caller."""
    for file, line in (*loop["callers"], loop["line"]):
        for each in serial:
            if source_check.path_checksum(each.file) == file and line in each.lines:
                return [wording.serial_prange(Line(each.file, each.lines[0]), each.function)]
    return []


def _compile_again(loops: list[Any], laboratory: Any) -> list[list[wording.Obstacle]]:
    diagnosis = importlib.import_module("..cures.diagnosis", __package__)
    known = {line for loop in laboratory.baseline.module.loops for line in loop.lines}
    known |= {line for it in laboratory.functions for each in it.surveys for line in each.lines}
    files = {source_check.path_checksum(line.file): line.file for line in known}

    def line_of(pair: list[int]) -> Line:
        return Line(files.get(pair[0], ""), pair[1])

    sightings = [
        diagnosis.Sighting(
            collections.Counter((line_of(pair), name) for pair, name in loop["instructions"]),
            loop["routine"],
            line_of(loop["line"]) if loop["is_within"] else None,
            loop["is_simd"],
            loop["is_settled"],
        )
        for loop in loops
    ]
    found: list[list[wording.Obstacle]] = diagnosis.explain(laboratory, sightings)
    return found


def _as_json(found: list[list[wording.Obstacle]]) -> list[Any]:
    return [
        [
            {**it._asdict(), "line": (source_check.path_checksum(it.line.file), it.line.number)}
            for it in obstacles
        ]
        for obstacles in found
    ]


def find_pranges(loops: list[Any], origins: Iterable[Origin]) -> list[Any]:
    serial = list(pranges.serial_loops([origin.dispatcher for origin in origins]))
    return _as_json([_serial_prange(loop, serial) for loop in loops])


def explain(loops: list[Any], prepare: Callable[[], Any]) -> list[Any]:
    """`prepare` compiles the function as it is, and is called only if some loop needs that."""
    wanted = [loop for loop in loops if loop["compiles"]]
    answers = iter(_compile_again(wanted, prepare()) if wanted else [])
    return _as_json([next(answers) if loop["compiles"] else [] for loop in loops])
