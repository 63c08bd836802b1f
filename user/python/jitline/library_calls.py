"""Names the calls that Numba implements itself, as the user wrote them.

Such a call may become an LLVM intrinsic, a few instructions, or a function called
`impl` that several NumPy functions share. So it is named where it is made: its
instructions go into an inlined frame, `np.round`, that no IR function stands behind.
"""

from __future__ import annotations

import inspect
import sys
from typing import Any

import numba
import numpy as np
from numba.core import itanium_mangler, types

from .dwarf import Place, Subprogram
from .places import is_numbas, place_at

# user/numba/names.c knows this name.
_MODULE = "numba.called."

_PUBLIC_MODULES = {
    "np": "numpy",
    "np.random": "numpy.random",
    "np.linalg": "numpy.linalg",
    "math": "math",
    "cmath": "cmath",
    "random": "random",
    "heapq": "heapq",
}

# Not len, range, bool and the like, which are part of a loop or a test.
_BUILTINS = (abs, all, any, divmod, hash, max, min, pow, print, round, sorted, sum)

_RECEIVERS = {
    "Array": "ndarray",
    "List": "list",
    "ListType": "List",
    "DictType": "Dict",
    "Set": "set",
    "UnicodeType": "str",
    "StringLiteral": "str",
    "NumPyRandomGeneratorType": "Generator",
}


def _function_name(function: Any) -> str | None:
    name = getattr(function, "__name__", None)
    if not isinstance(name, str):
        return None
    if any(function is builtin for builtin in _BUILTINS):
        return name
    # Older NumPy defines np.round as round_, and np.max as amax.
    for spelling in (name.rstrip("_"), {"amax": "max", "amin": "min"}.get(name), name):
        for prefix, module in _PUBLIC_MODULES.items():
            # Not getattr(): NumPy answers some names with a warning or an import.
            if getattr(sys.modules.get(module), "__dict__", {}).get(spelling) is function:
                return f"{prefix}.{spelling}"
    return f"np.{name}" if isinstance(function, np.ufunc) else None


def _method_name(callee: Any) -> str | None:
    receiver = _RECEIVERS.get(type(callee.this).__name__)
    key = callee.typing_key
    method = key[-1] if isinstance(key, tuple) else key
    if receiver is None or not isinstance(method, str):
        return None
    return f"{receiver}.{method.rpartition('.')[2]}"


def _implementation(context: Any, callee: Any, signature: Any) -> Any:
    """The Python function that tells Numba how to compile the call."""
    for template in getattr(callee, "templates", ()):
        if signature.args in getattr(template, "_compiled_overloads", ()):
            return template._overload_func
    receiver = (signature.recvr,) if signature.recvr else ()
    return context._defns.get(callee.typing_key).find(receiver + signature.args)


def _implementation_place(context: Any, callee: Any, signature: Any) -> Place:
    try:
        code = inspect.unwrap(_implementation(context, callee, signature)).__code__
        return place_at(code.co_filename, code.co_firstlineno)
    except Exception:  # Numba has many more ways to implement a call; the name is enough.
        return place_at(numba.__file__, 1)


def describe_call(context: Any, callee: Any, signature: Any) -> Subprogram | None:
    """The frame for a call to a value of the Numba type `callee`, if it should have one."""
    name = None
    if isinstance(callee, types.BoundFunction):
        name = _method_name(callee)
    elif isinstance(callee, types.Function):
        name = _function_name(callee.typing_key)
    if name is None:
        return None
    start = _implementation_place(context, callee, signature)
    if not is_numbas(start.file):  # The user's own @overload has its own frame.
        return None
    return Subprogram(itanium_mangler.mangle(_MODULE + name, (), uid=0), name, start)
