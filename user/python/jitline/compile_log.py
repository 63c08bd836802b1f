"""Writes a line for each function that Numba compiles, or loads from its cache.

user/capture/recorder/compile_log.c reads them. Numba's global lock also guards the state here.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import json
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import caching, compiler, dispatcher

from . import places, source_check


class Cache(enum.IntEnum):
    """As `enum cache_use` in user/profile/types.h."""

    OFF, HIT, MISS = range(3)


class Hitch(enum.IntEnum):
    """As `enum cache_hitch` there."""

    UNKNOWN, NONE, NO_FILE, FUNCTION_ARGUMENT, CLOSURE, ADDRESSES, LIFTED = range(7)
    EMPTY, EDITED, NEW_SIGNATURE, OTHER_CPU, JITCLASS = range(7, 12)


_GENERATED = ("__numba_", "jit_wrapper_")

_inner_ns: list[int] = []  # for each function under way, the time of those that it led to
_misses: dict[Any, tuple[Hitch, int]] = {}  # by function: why, and how long the lookup took


def _is_users(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    if code is None or code.co_name.startswith(_GENERATED):
        return False
    return not places.is_numbas(code.co_filename)


def _holds_dispatcher(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_holds_dispatcher, value))
    return isinstance(value, dispatcher.Dispatcher)


def _lasting_hitch(function: Any, result: Any) -> Hitch:
    """What keeps it out of the cache, or makes its key differ in every process."""
    file, types = function.__code__.co_filename, str(result.signature.args)
    is_cell = file.startswith("<ipython-") or "ipykernel_" in file
    hitches = {
        Hitch.NO_FILE: not (is_cell or ".zip" in file or os.path.exists(file)),
        Hitch.JITCLASS: "jitclass." in types,
        Hitch.FUNCTION_ARGUMENT: "CPUDispatcher" in types,
        Hitch.CLOSURE: any(
            _holds_dispatcher(it.cell_contents) for it in function.__closure__ or ()
        ),
        Hitch.LIFTED: any(not each.can_cache for each in result.lifted),
        Hitch.ADDRESSES: result.library.has_dynamic_globals,
    }
    return next((hitch for hitch, holds in hitches.items() if holds), Hitch.NONE)


def _passing_hitch(cache: Any, signature: Any, context: Any) -> Hitch:
    if not os.path.exists(cache._cache_file._index_path):
        return Hitch.EMPTY
    keys = cache._cache_file._load_index()
    wanted = cache._index_key(signature, context.codegen())
    if any(key[0] == wanted[0] and key[1] != wanted[1] for key in keys):
        return Hitch.OTHER_CPU
    return Hitch.NEW_SIGNATURE if keys else Hitch.EDITED


def _write(path: str, function: Any, result: Any, ns: int, cache: Cache, hitch: Hitch) -> None:
    code = function.__code__
    file = source_check.locate(code, function.__globals__.get("__file__"))
    row = {
        "pid": os.getpid(),
        "symbol": result.fndesc.mangled_name,
        "file": file,
        "line": code.co_firstlineno,
        "ns": ns,
        "cache": cache,
        "hitch": hitch,
        "is_callee": bool(_inner_ns),
    }
    log = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        os.write(log, json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n")
    finally:
        os.close(log)


@contextlib.contextmanager
def _timed() -> Iterator[list[int]]:
    """Afterwards the list holds the block's CPU time, less that of such blocks inside it."""
    own: list[int] = []
    _inner_ns.append(0)
    began = time.thread_time_ns()
    try:
        yield own
    finally:
        whole = time.thread_time_ns() - began
        own.append(whole - _inner_ns.pop())
        if _inner_ns:
            _inner_ns[-1] += whole


def _compile(path: str, original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    function = given[2] if len(given) > 2 else named.get("func")
    if not _is_users(function):
        return original(*given, **named)
    miss = _misses.pop(function, None)
    with _timed() as ns:
        result = original(*given, **named)
    with contextlib.suppress(Exception):  # The capture is over, or this Numba is unlike the others.
        hitch = _lasting_hitch(function, result)
        if miss:
            hitch = miss[0] if hitch == Hitch.NONE else hitch
        cache, lookup_ns = (Cache.MISS, miss[1]) if miss else (Cache.OFF, 0)
        _write(path, function, result, ns[0] + lookup_ns, cache, hitch)
    return result


def _load(path: str, original: Callable[..., Any], cache: Any, signature: Any, context: Any) -> Any:
    function = getattr(cache, "_py_func", None)
    if not _is_users(function):
        return original(cache, signature, context)
    with _timed() as ns:
        result = original(cache, signature, context)
    with contextlib.suppress(Exception):  # Likewise.
        if result is not None:
            _write(path, function, result, ns[0], Cache.HIT, Hitch.NONE)
        elif cache._enabled:
            _misses[function] = Hitch.UNKNOWN, ns[0]
            _misses[function] = _passing_hitch(cache, signature, context), ns[0]
    return result


def install(path: str) -> None:
    """From now on, appends to the file at `path` for as long as that exists."""
    compile_extra, load_overload = compiler.compile_extra, caching.FunctionCache.load_overload

    @functools.wraps(compile_extra)
    def compile_and_log(*given: Any, **named: Any) -> Any:
        return _compile(path, compile_extra, *given, **named)

    @functools.wraps(load_overload)
    def load_and_log(cache: Any, signature: Any, context: Any) -> Any:
        return _load(path, load_overload, cache, signature, context)

    compiler.compile_extra = compile_and_log
    caching.FunctionCache.load_overload = load_and_log
