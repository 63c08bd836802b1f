"""What the array accesses of one loop say about it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from . import Line
from .survey import Access, Counter, SourceLoop, Sum, Survey


class Stride(NamedTuple):
    line: Line
    array: str
    inner: str  # the counter that crosses rows, or "" for a view of a column
    outer: str  # the one that would go along them
    order: str


def _distance(write: Access, read: Access, counter: Counter) -> float | None:
    """After how many turns the read meets what was written, if it surely does."""
    distances = set()
    for written, wanted in zip(write.axes, read.axes):
        if written is None or wanted is None or {**written, "": 0} != {**wanted, "": 0}:
            return None
        gap, step = written.get("", 0) - wanted.get("", 0), written.get(counter.name, 0)
        if gap and not step:
            return None
        if step and counter.step:
            distances.add(gap / (step * counter.step))
    return distances.pop() if len(distances) == 1 else None


def _may_start_below_zero(axis: Sum, counters: Iterable[Counter]) -> bool:
    starts = {"": 1, **{counter.name: counter.start for counter in counters}}
    known = [starts.get(name) for name in axis]
    first = sum(factor * (start or 0) for factor, start in zip(axis.values(), known))
    rises = any(name and factor > 0 for name, factor in axis.items())
    return any(axis.keys() - {""}) and (first < 0 if None not in known and rises else not rises)


class Walks:
    def __init__(self, survey: Survey, lines: set[Line]) -> None:
        """`lines` are those of a loop in the machine code, and of the calls that led to it."""
        self._survey = survey
        self._lines = lines
        near = [it for it in survey.accesses if it.line in lines and None not in it.axes]
        deepest = max(near, key=lambda access: len(access.loops), default=None)
        self._loops: list[SourceLoop] = deepest.loops if deepest else []
        self.accesses = [it for it in near if it.loops == self._loops]
        self._counter = self._loops[0].counter if self._loops else None

    def _moves(self, access: Access) -> set[str]:
        names = {name for axis in access.axes for name in axis or ()}
        return {name for name in names if self._loops and self._survey.varies(name, self._loops[0])}

    def _pairs(self) -> list[tuple[Access, Access]]:
        return [
            (write, read)
            for write in self.accesses
            for read in self.accesses
            if write.is_write and not read.is_write and write.array == read.array
        ]

    def dependency(self) -> tuple[Line, str] | None:
        """A write that a later turn reads, with its array."""
        for write, read in self._pairs() if self._counter else ():
            distance = self._counter and _distance(write, read, self._counter)
            if distance and distance > 0 and distance.is_integer():
                return write.line, self._survey.spelling(write.array)
        return None

    def overlap(self) -> tuple[Line, str] | None:
        """An array that is written in one place and read in another, at an unknown distance.

        LLVM then makes SIMD behind a test that the two are apart, and that often fails.
        """
        for write, read in self._pairs():
            is_known = self._counter and _distance(write, read, self._counter) is not None
            if write.axes != read.axes and not is_known:
                return write.line, self._survey.spelling(write.array)
        return None

    def sum_in_memory(self) -> tuple[Line, str] | None:
        """An element that every turn reads and writes, with its array."""
        for write, read in self._pairs() if self._loops else ():
            if write.is_float and write.axes == read.axes and not self._moves(write):
                return write.line, self._survey.spelling(write.array)
        return None

    def lookups(self) -> Iterator[tuple[Line, str, bool]]:
        """Each access whose index does not just count, its array, and whether it stays the same."""
        survey = self._survey
        for access in self.accesses:
            if read := [name for name in self._moves(access) if not survey.is_counted(name)]:
                is_same = all(survey.is_read_again(name, self._loops[0]) for name in read)
                yield access.line, survey.spelling(access.array), is_same

    def counts_from_the_end(self) -> bool:
        """Whether it plainly relies on a negative index."""
        counters = [loop.counter for loop in self._loops if loop.counter]
        axes = (axis for access in self.accesses for axis in access.axes if axis)
        return any(_may_start_below_zero(axis, counters) for axis in axes)

    def stride(self) -> Stride | None:
        """A walk across rows, where one of the loops around it could go along them all."""
        spelling = self._survey.spelling
        inner = self._counter
        across = [it for it in self.accesses if inner and it.strides_in(inner)]
        for outer in (loop.counter for loop in self._loops[1:] if loop.counter and across):
            along = [it for it in across if outer.name in (it.fast_axis or ())]
            if inner and along and not any(it.strides_in(outer) for it in self.accesses):
                first = along[0]
                names = map(spelling, (first.array, inner.name, outer.name))
                return Stride(first.line, *names, first.order)  # type: ignore[call-arg]
        for view in self._survey.accesses:
            is_column = None in view.axes and view.fast_axis and view.order in ("C", "F")
            counters = (loop.counter for loop in view.loops if loop.counter)
            chooser = next((it for it in counters if it.name in (view.fast_axis or ())), None)
            if is_column and chooser and not view.is_write:
                if used := self._lines & self._survey.lines_using(view):
                    array = spelling(view.array)
                    return Stride(min(used), array, "", spelling(chooser.name), view.order)
        return None
