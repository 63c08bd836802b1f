"""jitline from Python: profile a block of code, or read a recording.

    with jitline.profile() as p:
        work()
    print(p.report())

In a notebook, `%load_ext jitline` adds `%%jitline` and `%jitline`.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .notebook import load_ipython_extension
    from .program import Error
    from .recording import Function, Line, Profile, load
    from .region import Region, profile
    from .trying import Cure, Cures, try_cures

__all__ = [
    "Cure",
    "Cures",
    "Error",
    "Function",
    "Line",
    "Profile",
    "Region",
    "load",
    "load_ipython_extension",
    "profile",
    "try_cures",
]

# Loaded on first use: profiled programs are given a copy of this package that has only the line
# tables in it.
_HOMES = {
    "Error": "program",
    "Function": "recording",
    "Line": "recording",
    "Profile": "recording",
    "load": "recording",
    "Region": "region",
    "profile": "region",
    "load_ipython_extension": "notebook",
    "Cure": "trying",
    "Cures": "trying",
    "try_cures": "trying",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
