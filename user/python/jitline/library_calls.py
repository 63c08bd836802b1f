"""Names the calls that Numba implements itself, as the user wrote them.

Such a call may become an LLVM intrinsic, a few instructions, or a function called
`impl` that several NumPy functions share. So it is named where it is made: its
instructions go into an inlined frame, `np.round`, that no IR function stands behind.
"""

from __future__ import annotations

import builtins
import inspect
import operator
import sys
from typing import Any

import numba
import numpy as np
from numba.core import ir, itanium_mangler, types

from .dwarf import Place, Subprogram
from .places import is_numbas, place_at

# user/code/numba/names.c knows this name.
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

# These are part of a loop or a test, and get no frame unless Numba makes one: see _overload().
_PLAIN_BUILTINS = (bool, enumerate, iter, len, next, range, slice, zip)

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
    if vars(builtins).get(name) is function:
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


def _overload(callee: Any, signature: Any) -> Any:
    """The call's @overload, if any. Its code would show as `numba.….<locals>.impl`."""
    if isinstance(callee, types.BoundFunction):
        return getattr(callee.template, "_overload_func", None)
    for template in getattr(callee, "templates", ()):
        if signature.args in getattr(template, "_compiled_overloads", ()):
            return template._overload_func
    return None


def _implementation(context: Any, callee: Any, signature: Any) -> Any:
    """The Python function that tells Numba how to compile the call."""
    overload = _overload(callee, signature)
    if overload is not None:
        return overload
    receiver = (signature.recvr,) if signature.recvr else ()
    return context._defns.get(callee.typing_key).find(receiver + signature.args)


def _implementation_place(context: Any, callee: Any, signature: Any) -> Place:
    try:
        code = inspect.unwrap(_implementation(context, callee, signature)).__code__
        return place_at(code.co_filename, code.co_firstlineno)
    except Exception:  # Numba has many more ways to implement a call; the name is enough.
        return place_at(numba.__file__, 1)


def _frame(name: str, context: Any, callee: Any, signature: Any) -> Subprogram | None:
    start = _implementation_place(context, callee, signature)
    if not is_numbas(start.file):  # The user's own @overload has its own frame.
        return None
    return Subprogram(itanium_mangler.mangle(_MODULE + name, (), uid=0), name, start)


def describe_call(context: Any, callee: Any, signature: Any) -> Subprogram | None:
    """The frame for a call to a value of the Numba type `callee`, if it should have one."""
    name = None
    if isinstance(callee, types.BoundFunction):
        name = _method_name(callee)
    elif isinstance(callee, types.Function):
        is_plain = any(callee.typing_key is builtin for builtin in _PLAIN_BUILTINS)
        if not is_plain or _overload(callee, signature):
            name = _function_name(callee.typing_key)
    return None if name is None else _frame(name, context, callee, signature)


def _operator_of(statement: Any) -> tuple[Any, Any]:
    """The function in `operator` that a statement applies, and the node that has its types."""
    if isinstance(statement, (ir.SetItem, ir.StaticSetItem)):
        return operator.setitem, statement
    if isinstance(statement, ir.DelItem):
        return operator.delitem, statement
    if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr):
        expression = statement.value
        if expression.op in ("getitem", "static_getitem"):
            return operator.getitem, expression
        if expression.op in ("binop", "inplace_binop", "unary"):
            return expression.fn, expression
    return None, None


def describe_operator(lowerer: Any, statement: Any) -> Subprogram | None:
    """The frame for an operator that is a function inside Numba, such as `Dict.__getitem__`."""
    function, node = _operator_of(statement)
    signature = (
        lowerer.fndesc.calltypes.get(node) if function and lowerer.fndesc.calltypes else None
    )
    receiver = signature and signature.args and _RECEIVERS.get(type(signature.args[0]).__name__)
    if not receiver:
        return None
    callee = lowerer.context.typing_context.resolve_value_type(function)
    if not _overload(callee, signature):
        return None
    name = f"{receiver}.__{function.__name__.rstrip('_')}__"
    return _frame(name, lowerer.context, callee, signature)
