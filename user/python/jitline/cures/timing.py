"""The process in which `try_cures` compiles and times a function.

It reads its request from stdin, and writes a line of JSON for each step, as a cure may crash it.
"""

from __future__ import annotations

import json
import math
import os
import pickle
import random
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, TextIO

import numba
import numpy as np
from numba.core import dispatcher, types

from .. import line_tables
from . import CONTIGUOUS, LOCAL_SUM, parcel, wording
from .diagnosis import Case, versions
from .trials import Laboratory, Original, Root

_ROUNDS = 5
_ROUND_SECONDS = 0.04
_MOST_CALLS = 2000  # in a round, as each needs its own copy of the arguments
_MOST_SECONDS = 10  # after which no further round is begun


def difference(before: Any, after: Any) -> float:
    """The greatest between any two numbers; infinite if shapes, texts or NaNs differ."""
    ones, others = list(parcel.leaves(before)), list(parcel.leaves(after))
    greatest = 0.0 if len(ones) == len(others) else math.inf
    for one, other in zip(map(np.asarray, ones), map(np.asarray, others)):
        if one.shape != other.shape or one.dtype.names != other.dtype.names:
            return math.inf
        if one.dtype.names:
            fields = ([it[name] for name in one.dtype.names] for it in (one, other))
            greatest = max(greatest, difference(*fields))
        elif one.dtype.kind in "biufc" and other.dtype.kind in "biufc":
            differs = (one != other) & ~((one != one) & (other != other))  # noqa: PLR0124
            kind = np.result_type(one, other, np.longdouble)
            gaps = np.abs(one[differs].astype(kind) - other[differs].astype(kind))
            gap = float(gaps.max(initial=0))
            greatest = max(greatest, math.inf if math.isnan(gap) else gap)
        elif one.dtype.kind != "O" and not np.array_equal(one, other):
            return math.inf
    return greatest


def _size(value: Any) -> float:
    """The greatest finite number in it, by which to judge a difference."""
    arrays = (it for it in map(np.asarray, parcel.leaves(value)) if it.dtype.kind in "iufc")
    return max((float(np.abs(it[np.isfinite(it)]).max(initial=0)) for it in arrays), default=0)


class Variant:
    """The function with some changes, ready to be called on fresh arguments."""

    def __init__(self, entry: Callable[..., Any], fresh: Callable[[], list[Any]]) -> None:
        self._entry = entry
        self._fresh = fresh
        self.arguments, untouched = fresh(), fresh()
        _seed(0)
        self.result = entry(*self.arguments)
        self.written = [it for it, was in zip(self.arguments, untouched) if difference(was, it)]
        self.seconds = math.inf

    def time(self) -> None:
        """One round. The best counts, as whatever else runs can only add to it."""
        spent, calls, began = 0.0, 0, time.perf_counter()
        arguments = self._fresh()
        while not calls or (time.perf_counter() - began < _ROUND_SECONDS and calls < _MOST_CALLS):
            arguments = self._fresh() if self.written and calls else arguments
            start = time.perf_counter()
            self._entry(*arguments)
            spent, calls = spent + time.perf_counter() - start, calls + 1
        self.seconds = min(self.seconds, spent / calls)


@numba.njit  # type: ignore[misc,untyped-decorator,unused-ignore]
def _seed(seed: int) -> None:
    """So that random numbers make no difference."""
    random.seed(seed)
    np.random.seed(seed)


def _kind(function: Any, value: Any) -> Any:
    is_omitted = isinstance(value, dispatcher.OmittedArg)
    return types.Omitted(value.value) if is_omitted else function.typeof_pyval(value)


def _describe(function: Any) -> Original:
    is_declared = not function._can_compile
    return Original(function.targetoptions, function.nopython_signatures if is_declared else [])


def _cures(laboratory: Laboratory) -> dict[str, wording.Words]:
    """Those that some loop is suspected to need."""
    cases = [Case(laboratory, it, None) for it in versions(laboratory.baseline.module).values()]
    for case in cases:
        case.suspect()
    suspects = [it for case in cases for it in case.suspects.values() if it.change != LOCAL_SUM]
    return wording.merged(suspects)


def serve(request: Any, replies: TextIO) -> None:
    def say(**message: Any) -> None:
        print(json.dumps(message), file=replies, flush=True)

    line_tables.install()
    function = pickle.loads(request["function"])

    def fresh(is_contiguous: bool = False) -> list[Any]:
        given, named = pickle.loads(request["arguments"])
        bound = function._compiler.pysig.bind(*given, **named).arguments
        values = [
            bound.get(
                name, () if it.kind is it.VAR_POSITIONAL else dispatcher.OmittedArg(it.default)
            )
            for name, it in function._compiler.pysig.parameters.items()
        ]
        loose = (isinstance(it, np.ndarray) and not it.flags.forc for it in values)
        return [
            it.copy() if is_contiguous and is_loose else it for it, is_loose in zip(values, loose)
        ]

    say(running="")
    root = Root(function, tuple(_kind(function, each) for each in fresh()))
    laboratory = Laboratory(root, _describe, is_for_running=True)
    plain = Variant(laboratory.baseline.result.entry_point, fresh)
    cures = _cures(laboratory)
    say(cures={change: words._asdict() for change, words in cures.items()})
    say(sizes=[_size(plain.result), _size(plain.written)])

    def attempt(changes: list[str]) -> None:
        name = "+".join(changes)
        if name in request["skipped"]:
            return
        say(running=name)
        try:
            entry = laboratory.compile(frozenset(changes)).result.entry_point
            variants[name] = Variant(entry, lambda: fresh(CONTIGUOUS in changes))
        except Exception as error:
            say(
                name=name,
                error="".join(traceback.format_exception_only(type(error), error)).splitlines()[0],
            )

    variants = {"": plain}
    for change in cures:
        attempt([change])
    if len(working := [change for change in cures if change in variants]) > 1:
        attempt(working)
    began = time.perf_counter()
    for _ in range(_ROUNDS):
        for name, variant in variants.items():
            say(running=name)
            variant.time()
        if time.perf_counter() - began > _MOST_SECONDS:
            break
    for name, variant in variants.items():
        say(
            name=name,
            seconds=variant.seconds,
            result_difference=difference(plain.result, variant.result),
            array_difference=difference(plain.arguments, variant.arguments),
        )


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The function may print.
    serve(pickle.load(sys.stdin.buffer), replies)
    os._exit(0)
