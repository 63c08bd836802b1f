"""Compiles a function and its callees again, with some cures applied as a user would apply them.

Every dispatcher of the user's has a twin in each trial, which Numba is given in its place.
"""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.core import cpu, ir, ir_utils, registry, typed_passes, types, typing
from numba.np import arrayobj

from ..places import is_numbas
from . import (
    ALL_FASTMATH,
    CONTIGUOUS,
    INDEXED,
    LOCAL_SUM,
    REASSOCIATE,
    SINGLE_PRECISION,
    UNCHECKED_DIVISION,
    UNSIGNED_INDEX,
    Line,
)
from .optimised import Module
from .survey import Survey, Use


class Original(NamedTuple):
    """How a function of the user's was compiled."""

    options: dict[str, Any]
    signatures: list[Any]  # that its decorator allows; empty if it takes any
    is_gufunc: bool = False


class Root(NamedTuple):
    dispatcher: Any
    arguments: tuple[Any, ...]


def has_open_layout(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.layout == "A" and kind.ndim > 0


def _contiguous(kind: Any) -> Any:
    return kind.copy(layout="C") if has_open_layout(kind) else kind


def _cast(code: Any, survey: Survey, uses: list[Use], scalar: Any) -> None:
    for statement, node, variable in uses:
        if isinstance(node, ir.Expr) and node.op == "phi":  # Nothing may come before a phi.
            anchor, shift = survey.definition(variable), 1
        else:
            anchor, shift = statement, 0
        block, at = next(
            (block, at)
            for block in code.blocks.values()
            for at, each in enumerate(block.body)
            if each is anchor
        )
        where = anchor.loc
        callee, result = (block.scope.redefine("$cure", where) for _ in range(2))
        block.body[at + shift : at + shift] = [
            ir.Assign(ir.Global(scalar.__name__, scalar, where), callee, where),
            ir.Assign(ir.Expr.call(callee, [variable], (), where), result, where),
        ]
        if isinstance(node, ir.SetItem):
            node.index = result
        else:
            ir_utils.replace_vars_inner(node, {variable.name: result})
    code._definitions = ir_utils.build_definitions(code.blocks)


def _snapshot(code: Any) -> Any:
    """Later passes rewrite the IR in place."""
    duplicate = code.copy()
    for block in duplicate.blocks.values():
        block.body = [copy.copy(statement) for statement in block.body]
        for statement in block.find_insts(ir.Assign):
            if isinstance(statement.value, ir.Expr):
                statement.value = ir.Expr(
                    statement.value.op, statement.value.loc, **statement.value._kws
                )
    return duplicate


def _next_element(original: Any, context: Any, builder: Any, result: Any, *access: Any) -> Any:
    """`for x in a` steps by the array's stride, where `a[i]` would go by its type."""
    kind, array, index = access
    if getattr(context, "_jitline_indexes", False) and kind.ndim == 1 and kind.layout in "CF":
        return arrayobj.load_item(context, builder, kind, builder.gep(array.data, [index]))
    return original(context, builder, result, *access)


class Function:
    """What the first trial, which changes nothing, found out about one of the user's."""

    def __init__(self, dispatcher: Any, original: Original) -> None:
        self.dispatcher = dispatcher
        self.original = original
        self.name: str = dispatcher.py_func.__name__
        self.surveys: list[Survey] = []
        self.callees: set[Function] = set()
        self.open_layouts: dict[str, Any] = {}  # its arguments that have them, with their types

    def has_any(self, lines: set[Line]) -> bool:
        return any(survey.lines & lines for survey in self.surveys)

    def family(self) -> set[Function]:
        """Itself and all that it calls."""
        found, pending = {self}, [self]
        while pending:
            new = pending.pop().callees - found
            found |= new
            pending += new
        return found


class Trial(NamedTuple):
    result: Any  # Numba's
    module: Module


class Laboratory:
    def __init__(
        self, root: Root, describe: Callable[[Any], Original], is_for_running: bool = False
    ) -> None:
        self._root = root
        self._describe = describe
        self._is_for_running = is_for_running
        self._functions: dict[Any, Function] = {}  # by dispatcher
        self._twins: dict[tuple[Function, frozenset[str]], Any] = {}
        self._changes: frozenset[str] = frozenset()
        self._trials: dict[frozenset[str], Trial] = {}
        self.plan: dict[str, set[Line]] = collections.defaultdict(set)  # where to make each change
        self.baseline = self.compile(frozenset())

    @property
    def functions(self) -> list[Function]:
        return list(self._functions.values())

    @property
    def root(self) -> Function:
        return self._functions[self._root.dispatcher]

    def compile(self, changes: frozenset[str]) -> Trial:
        if changes not in self._trials:
            self._changes = changes
            with self._patched():
                twin = self._twin(self._root.dispatcher)
                arguments = self._adjusted(self._root.arguments)
                self._compile_for(twin, self.root, arguments, {})
                (result,) = list(twin.overloads.values())[-1:]
                result = twin.overloads.get(arguments, result)
            self._trials[changes] = Trial(result, Module(result.library.get_llvm_str()))
        return self._trials[changes]

    def _adjusted(self, arguments: Any) -> tuple[Any, ...]:
        return tuple(map(_contiguous, arguments) if CONTIGUOUS in self._changes else arguments)

    def _own_changes(self, function: Function) -> set[str]:
        found = {it for it in self._changes if function.has_any(self.plan[it])}
        return found | (self._changes & {CONTIGUOUS} if function.open_layouts else set())

    def _options(self, function: Function) -> dict[str, Any]:
        options, changes = dict(function.original.options), self._own_changes(function)
        if REASSOCIATE in changes:
            before = cpu.FastMathOptions(options.get("fastmath", False)).flags
            options["fastmath"] = {*before, "reassoc"}
        if ALL_FASTMATH in changes:
            options["fastmath"] = True
        if UNCHECKED_DIVISION in changes:
            options["error_model"] = "numpy"
        options["no_cpython_wrapper"] = not (self._is_for_running and function is self.root)
        return {**options, "no_cfunc_wrapper": True, "nopython": True}

    def _twin(self, dispatcher: Any) -> Any:
        if dispatcher not in self._functions:
            self._functions[dispatcher] = Function(dispatcher, self._describe(dispatcher))
        function = self._functions[dispatcher]
        # What no change reaches is not compiled again.
        changes = frozenset().union(*map(self._own_changes, function.family()))
        if (function, changes) not in self._twins:
            twin = self._twins[function, changes] = registry.CPUDispatcher(
                dispatcher.py_func,
                locals=dispatcher.locals,
                targetoptions=self._options(function),
                pipeline_class=dispatcher._compiler.pipeline_class,
            )
            twin._jitline_function = function
            twin.get_call_template = functools.partial(self._type_call, twin, function)
        return self._twins[function, changes]

    def _compile_for(self, twin: Any, function: Function, arguments: Any, named: Any) -> None:
        """Of the signatures that a decorator lists, only the one that is called is compiled."""
        arguments = twin._compiler.fold_argument_types(arguments, named)[1] if named else arguments
        signatures = [
            typing.signature(each.return_type, *self._adjusted(each.args))
            for each in function.original.signatures
        ]
        wanted = tuple(arguments)
        if signatures:
            wanted = twin.typingctx.resolve_overload(twin.py_func, signatures, arguments, {})
        twin._can_compile = True
        twin.compile(wanted or tuple(arguments))
        twin._can_compile = not signatures

    def _type_call(self, twin: Any, function: Function, arguments: Any, named: Any) -> Any:
        if function.original.signatures and not twin.is_compiling:
            self._compile_for(twin, function, arguments, named)
        return type(twin).get_call_template(twin, arguments, named)

    def _stand_in(self, dispatcher: Any) -> Any:
        is_users = isinstance(dispatcher, registry.CPUDispatcher) and not (
            hasattr(dispatcher, "_jitline_function")
            or is_numbas(dispatcher.py_func.__code__.co_filename)
            or dispatcher.targetoptions.get("forceobj")
        )
        return self._twin(dispatcher) if is_users else dispatcher

    def _infer_types(self, infer: Any, step: Any, state: Any) -> Any:
        declared = state.return_type
        outcome = infer(step, state)
        mine = (it for it in self.functions if it.dispatcher.py_func is state.func_id.func)
        if not (function := next(mine, None)):
            return outcome
        if not self._changes:
            self._learn(function, state)
            return outcome
        changes = self._own_changes(function)
        # LLVM keeps a sum in a register if nothing else can see its element.
        state.flags.noalias |= LOCAL_SUM in changes
        state.targetctx._jitline_indexes = INDEXED in changes
        if casts := changes & {UNSIGNED_INDEX, SINGLE_PRECISION}:
            survey = Survey(state.func_ir, state.typemap)
            lines = collections.defaultdict(set, {it: self.plan[it] for it in casts})
            indices = [*survey.signed_indices(lines[UNSIGNED_INDEX])]
            numbers = survey.promoters(lines[SINGLE_PRECISION])
            _cast(state.func_ir, survey, indices, np.uintp)
            _cast(state.func_ir, survey, numbers, np.float32)
            state.return_type = declared
            outcome = infer(step, state)
        return outcome

    def _learn(self, function: Function, state: Any) -> None:
        function.surveys.append(Survey(_snapshot(state.func_ir), dict(state.typemap)))
        arguments = zip(state.func_ir.arg_names, state.args)
        function.open_layouts.update(each for each in arguments if has_open_layout(each[1]))
        kinds = (each for each in state.typemap.values() if isinstance(each, types.Dispatcher))
        twins = (getattr(each.dispatcher, "_jitline_function", None) for each in kinds)
        function.callees.update(filter(None, twins))

    @contextlib.contextmanager
    def _patched(self) -> Iterator[None]:
        step = typed_passes.NopythonTypeInference
        plain, infer = types.Dispatcher.dispatcher, step.run_pass
        types.Dispatcher.dispatcher = property(lambda it: self._stand_in(plain.fget(it)))
        step.run_pass = lambda it, state: self._infer_types(infer, it, state)
        element = arrayobj._getitem_array_single_int
        arrayobj._getitem_array_single_int = functools.partial(_next_element, element)
        try:
            yield
        finally:
            types.Dispatcher.dispatcher, step.run_pass = plain, infer
            arrayobj._getitem_array_single_int = element
