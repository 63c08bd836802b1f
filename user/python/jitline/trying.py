"""Times a Numba function as it is and with each cure, in another process."""

from __future__ import annotations

import html
import json
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .cures import code_of
from .program import Error

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    f"from {__package__}.cures import timing; timing.main()"
)
_TOGETHER = "all that work, together"
_HEADINGS = ("cure", "a call", "speed-up", "results differ by", "arrays differ by")


@dataclass(frozen=True)
class Cure:
    """One cure, or several together. The figures are None if it failed."""

    codes: tuple[str, ...]  # of the findings that it cures
    cure: str
    effect: str  # what it can change in the results, on other arguments too
    seconds: float | None = None
    speedup: float | None = None
    result_difference: float | None = None
    array_difference: float | None = None
    error: str | None = None


def _duration(seconds: float) -> str:
    scale, unit = next(
        it for it in ((1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")) if seconds * it[0] >= 1
    )
    return (
        f"{seconds * scale:.3g} {unit}"
        if seconds * scale < 999
        else f"{seconds * scale:.0f} {unit}"
    )


def _cells(cure: Cure, sizes: tuple[float, float]) -> tuple[str, ...]:
    if cure.seconds is None:
        return cure.cure, "failed", "", "", ""
    differences = (
        f"{gap:.2g} in {size:.2g}" if gap and size else f"{gap:.2g}"
        for gap, size in zip((cure.result_difference, cure.array_difference), sizes)
    )
    return cure.cure, _duration(cure.seconds), f"{cure.speedup:.1f}×", *differences


@dataclass(frozen=True, repr=False)
class Cures:
    """What `try_cures` measured. It prints as a table, and iterates over its cures."""

    function: str
    seconds: float  # that a call takes as it is
    cures: tuple[Cure, ...]  # the fastest first
    sizes: tuple[float, float]  # of the greatest number in the result, and in the arrays written

    def __iter__(self) -> Iterator[Cure]:
        return iter(self.cures)

    def _rows(self) -> list[tuple[str, ...]]:
        plain = (f"{self.function} as it is", _duration(self.seconds), "", "", "")
        return [_HEADINGS, plain, *(_cells(it, self.sizes) for it in self.cures)]

    def _remarks(self) -> list[str]:
        if not self.cures:
            return ["No loop of it has an obstacle that an option or a type removes."]
        return [
            f"{it.cure}: {f'It failed, with {it.error}.' if it.error else it.effect}"
            for it in self.cures
            if it.error or (it.effect and it.cure != _TOGETHER)
        ]

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max(len(row[at]) for row in rows) for at in range(len(_HEADINGS))]
        lines = (
            "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in rows
        )
        return "\n".join([*lines, "", *self._remarks()])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: tuple[str, ...]) -> str:
            sides = ("left", *["right"] * len(cells))
            return "".join(
                f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells)
            )

        head, *body = self._rows()
        rows = "".join(f"<tr>{row('td', cells)}</tr>" for cells in body)
        remarks = "<br>".join(map(html.escape, self._remarks()))
        table = f"<table><thead><tr>{row('th', head)}</tr></thead><tbody>{rows}</tbody></table>"
        return f"{table}<p>{remarks}</p>"


def _measure(request: dict[str, Any]) -> list[Any]:
    """Starts again without any cure that ends the process."""
    crashes: list[Any] = []
    while True:
        request["skipped"] = [each["name"] for each in crashes]
        command = [sys.executable, "-c", _START, json.dumps(list(map(str, sys.path)))]
        done = subprocess.run(
            command, input=pickle.dumps(request), capture_output=True, check=False
        )
        messages = [json.loads(line) for line in done.stdout.splitlines()]
        if done.returncode == 0:
            return [*messages, *crashes]
        running = [each["running"] for each in messages if "running" in each]
        last = done.stderr.decode(errors="replace").strip().rpartition("Traceback (most recent")[2]
        cause = signal.Signals(-done.returncode).name if done.returncode < 0 else last
        if not running or not running[-1] or running[-1] in request["skipped"]:
            lines = [line for line in cause.splitlines() if not line.startswith((" ", "call last"))]
            raise Error(
                "the function failed as it is, in another process: "
                + "\n".join(lines[:8])
                + "\nCheck that it works on these arguments, and that its modules can be imported."
            )
        crashes.append({"name": running[-1], "error": cause.splitlines()[-1]})


def try_cures(function: Any, /, *args: Any, **keywords: Any) -> Cures:
    """Times a compiled function as it is, and with each cure that is an option or a type.

    That happens in another process and on copies, so neither it nor its arguments change.
    """
    if not hasattr(function, "py_func") or not hasattr(function, "overloads"):
        raise Error(
            f"try_cures takes a function that numba.njit made, not {type(function).__name__!r}. "
            "Pass the function itself and then its arguments: try_cures(f, x)."
        )
    from .cures import parcel

    try:
        request = {"function": parcel.pack(function), "arguments": parcel.pack((args, keywords))}
    except Exception as error:
        raise Error(
            f"cannot copy {function.__name__} or its arguments to another process ({error}). "
            "Try the cures on a function that takes arrays and numbers."
        ) from error
    messages = _measure(request)
    words = next(each["cures"] for each in messages if "cures" in each)
    result_size, array_size = next(each["sizes"] for each in messages if "sizes" in each)
    outcomes = {each.pop("name"): each for each in messages if "name" in each}
    seconds, cures = outcomes.pop("")["seconds"], []
    for name, outcome in outcomes.items():
        changes = name.split("+")
        codes = tuple(dict.fromkeys(map(code_of, changes)))
        cure = words[name]["cure"] if name in words else _TOGETHER
        effect = " ".join(words[change]["effect"] for change in changes)
        speedup = seconds / outcome["seconds"] if "seconds" in outcome else None
        cures.append(Cure(codes, cure, effect, speedup=speedup, **outcome))
    cures.sort(key=lambda it: -(it.speedup or 0))
    return Cures(function.__name__, seconds, tuple(cures), (result_size, array_size))
