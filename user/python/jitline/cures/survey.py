"""What Numba's typed IR says of a function's loops: how they walk arrays, in what types."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from numba.core import ir, types
from numba.core.analysis import compute_cfg_from_blocks

from ..places import place_at
from . import Line

# An index as a sum: each variable's name with its factor, and "" with the constant.
Sum = dict[str, int]

_SIGNS = {operator.add: 1, operator.iadd: 1, operator.sub: -1, operator.isub: -1}
_POWERS = (operator.pow, operator.ipow)
_CONSTANTS = (ir.Const, ir.Global, ir.FreeVar)
_DEEPEST = 50


def line_of(node: Any) -> Line:
    return Line(*place_at(node.loc.filename, node.loc.line))


def _is(value: Any, *operations: str) -> bool:
    return isinstance(value, ir.Expr) and value.op in operations


class Counter(NamedTuple):
    """The variable of a loop over a range."""

    name: str
    start: int | None
    step: int | None


class SourceLoop(NamedTuple):
    line: Line
    body: set[int]
    counter: Counter | None


class Access(NamedTuple):
    statement: Any
    array: str
    layout: str  # of the array as it is indexed here, which may be a view
    order: str  # of the whole array
    axes: list[Sum | None]  # of the whole array; None for a slice
    is_write: bool
    is_float: bool
    loops: list[SourceLoop]  # around it, innermost first

    @property
    def line(self) -> Line:
        return line_of(self.statement)

    def strides_in(self, counter: Counter) -> bool:
        """Whether a step of the counter leaves the row that lies together in memory."""
        slow = {"C": self.axes[:-1], "F": self.axes[1:]}.get(self.order, [])
        return any(axis and counter.name in axis for axis in slow)

    @property
    def fast_axis(self) -> Sum | None:
        return self.axes[0 if self.order == "F" else -1]


class Use(NamedTuple):
    """A variable, where one expression reads it."""

    statement: Any
    node: Any
    variable: Any


class Survey:
    def __init__(self, code: Any, typemap: dict[str, Any]) -> None:
        self._types = typemap
        self._statements = [
            (label, statement) for label, block in code.blocks.items() for statement in block.body
        ]
        self._definitions = {
            statement.target.name: (label, statement)
            for label, statement in self._statements
            if isinstance(statement, ir.Assign)
        }
        self._graph = compute_cfg_from_blocks(code.blocks)
        self._loops = {
            header: SourceLoop(
                line_of(code.blocks[header].terminator),
                loop.body,
                self._counter(code.blocks[header]),
            )
            for header, loop in self._graph.loops().items()
        }
        self.lines = {line_of(statement) for _, statement in self._statements}
        self.accesses = [each for at in self._statements if (each := self._access(*at))]

    def _around(self, label: int) -> list[SourceLoop]:
        around = (loop for loop in self._loops.values() if label in loop.body)
        return sorted(around, key=lambda loop: len(loop.body))

    def _source(self, variable: Any) -> tuple[str, Any]:
        """The variable that this is a copy of, and its value."""
        name, value = variable.name, variable
        for _ in range(_DEEPEST):
            if not isinstance(value, ir.Var) or value.name not in self._definitions:
                break
            name, value = value.name, self._definitions[value.name][1].value
        return name, value

    def spelling(self, name: str) -> str:
        """What the user calls a variable, or "" if it has no name."""
        copies = (
            statement.target
            for _, statement in self._definitions.values()
            if self._source(statement.target)[0] == name
        )
        value: Any = self._definitions[name][1].value if name in self._definitions else None
        named = next((it.unversioned_name for it in copies if not it.is_temp), "")
        if named or isinstance(value, (ir.Global, ir.FreeVar, ir.Arg)):
            return str(named or value.name)
        return str(value.attr) if _is(value, "getattr") else ""

    def _counter(self, header: Any) -> Counter | None:
        for statement in header.find_insts(ir.Assign):
            if not _is(statement.value, "pair_first"):
                continue
            value = statement.value
            for operation in ("iternext", "getiter", "call"):
                name, value = self._source(value.value)
                if not _is(value, operation):
                    return None
            if isinstance(self._types[name], types.RangeType):
                limits = [self._constant(each) for each in value.args]
                start = limits[0] if len(limits) > 1 else 0
                return Counter(statement.target.name, start, limits[2] if len(limits) > 2 else 1)
        return None

    def _constant(self, variable: Any) -> int | None:
        total = self._sum(variable)
        return total.get("", 0) if total.keys() <= {""} else None

    def _sum(self, variable: Any, depth: int = 0) -> Sum:
        name, value = self._source(variable)
        if isinstance(value, _CONSTANTS) and isinstance(value.value, int):
            return {"": value.value}
        if depth < _DEEPEST and _is(value, "binop", "inplace_binop"):
            left, right = self._sum(value.lhs, depth + 10), self._sum(value.rhs, depth + 10)
            if sign := _SIGNS.get(value.fn):
                total = {it: left.get(it, 0) + sign * right.get(it, 0) for it in (*left, *right)}
                return {it: factor for it, factor in total.items() if factor}
            for one, other in ((left, right), (right, left)):
                if value.fn is operator.mul and one.keys() == {""}:
                    return {it: factor * one[""] for it, factor in other.items()}
        if _is(value, "unary") and value.fn is operator.neg:
            return {it: -factor for it, factor in self._sum(value.value, depth + 10).items()}
        if _is(value, "call") and len(value.args) == 1 and depth < _DEEPEST:
            callee = self._types[value.func.name]
            if isinstance(getattr(callee, "instance_type", None), types.Integer):
                if isinstance(self._types[value.args[0].name], types.Integer):
                    return self._sum(value.args[0], depth + 10)
        return {name: 1}

    def varies(self, name: str, loop: SourceLoop, depth: int = 0) -> bool:
        """Whether a variable may have another value in the loop's next turn."""
        if name not in self._definitions or self._definitions[name][0] not in loop.body:
            return False
        value = self._definitions[name][1].value
        if isinstance(value, _CONSTANTS):
            return False
        is_pure = _is(value, "binop", "unary", "getattr", "static_getitem", "build_tuple")
        return not (is_pure or isinstance(value, ir.Var)) or any(
            depth > _DEEPEST or self.varies(each.name, loop, depth + 5)
            for each in (value.list_vars() if is_pure else [value])
        )

    def _indices(self, node: Any) -> list[Use]:
        """The variables of a subscript. The caller fills in their statement."""
        is_static = isinstance(node, ir.StaticSetItem) or _is(node, "static_getitem")
        index = node.index_var if is_static else node.index
        if not isinstance(index, ir.Var):
            return []
        value = self._source(index)[1]
        if _is(value, "build_tuple"):
            statement = self._definitions[self._source(index)[0]][1]
            return [Use(statement, value, item) for item in value.items]
        return [Use(None, node, index)]

    def _subscript(self, node: Any, array: Any) -> tuple[str, str, list[Sum | None]] | None:
        """The whole array, its order and its axes, through any views of it."""
        kind, indices = self._types[array.name], [it.variable for it in self._indices(node)]
        kinds = [self._types[each.name] for each in indices]
        if not isinstance(kind, types.Array) or not 0 < len(indices) <= kind.ndim:
            return None
        if not all(isinstance(each, (types.Integer, types.SliceType)) for each in kinds):
            return None
        axes = [
            self._sum(index) if isinstance(each, types.Integer) else None
            for index, each in zip(indices, kinds)
        ] + [None] * (kind.ndim - len(indices))
        name, value = self._source(array)
        whole = _is(value, "getitem", "static_getitem") and self._subscript(value, value.value)
        if not whole or len(whole[2]) == kind.ndim:  # A mere slice moves the indices.
            return name, kind.layout, axes
        inner = iter(axes)
        return whole[0], whole[1], [next(inner) if axis is None else axis for axis in whole[2]]

    def _access(self, label: int, statement: Any) -> Access | None:
        is_write = isinstance(statement, (ir.SetItem, ir.StaticSetItem))
        if not is_write and not _is(getattr(statement, "value", None), "getitem", "static_getitem"):
            return None
        node = statement if is_write else statement.value
        array = node.target if is_write else node.value
        if not (found := self._subscript(node, array)):
            return None
        kind = self._types[array.name]
        is_float = isinstance(kind.dtype, types.Float)
        name, order, axes = found
        loops = self._around(label)
        return Access(statement, name, kind.layout, order, axes, is_write, is_float, loops)

    def lines_using(self, access: Access) -> set[Line]:
        """Those that read the view which an access makes."""
        view = access.statement.target.name
        return {
            line_of(statement)
            for _, statement in self._statements
            if any(self._source(each)[0] == view for each in statement.list_vars())
        }

    def iterated(self, lines: set[Line]) -> Iterator[tuple[Line, str]]:
        """The contiguous arrays of one dimension that a `for` on these lines goes over."""
        for _, statement in self._definitions.values():
            if line_of(statement) in lines and _is(statement.value, "getiter"):
                name, value = self._source(statement.value.value)
                if isinstance(self._types[name], types.EnumerateType) and _is(value, "call"):
                    name = self._source(value.args[0])[0]
                kind = self._types[name]
                if isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout != "A":
                    yield line_of(statement), self.spelling(name)

    def accumulations(self, loop: Line) -> Iterator[Line]:
        """The lines that work on a floating-point variable which the loop on that line carries."""
        for header in (at for at, each in self._loops.items() if each.line == loop):
            for label, statement in self._definitions.values():
                if label in self._loops[header].body and _is(
                    statement.value, "binop", "inplace_binop"
                ):
                    sources = (self._source(each)[0] for each in statement.value.list_vars())
                    is_carried = any(self._definitions[it][0] == header for it in sources)
                    if is_carried and isinstance(self._types[statement.target.name], types.Float):
                        yield line_of(statement)

    def is_counted(self, name: str) -> bool:
        """Whether a variable is a loop's own, rather than read or worked out in its body."""
        value = self._definitions[name][1].value
        return _is(value, "phi", "pair_first", "exhaust_iter", "static_getitem")

    def is_read_again(self, name: str, loop: SourceLoop) -> bool:
        """Whether it is one and the same element in every turn, which LLVM must still load."""
        value = self._definitions[name][1].value
        return _is(value, "getitem") and not any(
            self.varies(each.name, loop) for each in value.list_vars()
        )

    def signed_indices(self, lines: set[Line]) -> Iterator[Use]:
        for access in self.accesses:
            if access.line not in lines or None in access.axes:
                continue
            node = access.statement if access.is_write else access.statement.value
            for use in self._indices(node):
                kind = self._types[use.variable.name]
                if getattr(kind, "signed", False) and self._constant(use.variable) is None:
                    yield use._replace(statement=use.statement or access.statement)

    def _element(self, variable: Any) -> Any:
        kind = self._types[variable.name]
        return types.unliteral(kind.dtype if isinstance(kind, types.Array) else kind)

    def _is_setting(self, variable: Any, loops: list[SourceLoop], depth: int = 0) -> bool:
        """Whether it is a number that only takes part, as against data in double precision."""
        kind = self._types[variable.name]
        if not isinstance(kind, (types.Integer, types.Float)) or depth > _DEEPEST:
            return False
        name, value = self._source(variable)
        if isinstance(kind, types.Integer) or isinstance(value, (*_CONSTANTS, ir.Arg)):
            return True
        if loops and not self.varies(name, loops[0]):
            return True
        parts = value.args if _is(value, "call") else []
        parts = value.list_vars() if _is(value, "binop", "unary") else parts
        return bool(parts) and all(self._is_setting(it, loops, depth + 10) for it in parts)

    def promoters(self, lines: set[Line]) -> list[Use]:
        """The numbers that make arithmetic on float32 double, unless its result is kept so."""
        widened: set[str] = set()
        found = []

        def is_single(variable: Any) -> bool:
            return self._element(variable) == types.float32 or variable.name in widened

        order = {label: at for at, label in enumerate(self._graph.topo_order())}
        for label, statement in sorted(self._statements, key=lambda it: order.get(it[0], 0)):
            value: Any = getattr(statement, "value", None)
            if isinstance(statement, (ir.SetItem, ir.StaticSetItem)):
                if value.name in widened and self._element(statement.target) == types.float64:
                    return []
            if line_of(statement) not in lines or not isinstance(statement, ir.Assign):
                continue
            parts = [value] if isinstance(value, ir.Var) else []
            if _is(value, "binop", "inplace_binop", "unary", "call"):
                parts = list(value.args) if _is(value, "call") else value.list_vars()
            elif _is(value, "phi") and label not in self._loops:
                parts = [each for each in value.incoming_values if isinstance(each, ir.Var)]
            others = [each for each in parts if not is_single(each)]
            if _is(value, "binop", "inplace_binop") and value.fn in _POWERS:
                others = [it for it in others if self._element(it) == types.float64]
            result = self._element(statement.target)
            if len(others) == len(parts) or result not in (types.float64, types.boolean):
                continue
            if _is(value, "call") and isinstance(self._types[value.func.name], types.NumberClass):
                continue  # The user asked for it.
            if all(self._is_setting(each, self._around(label)) for each in others):
                if result == types.float64:
                    widened.add(statement.target.name)
                found += [Use(statement, value, each) for each in others]
        return found

    def spell(self, variable: Any) -> str:
        """A number as it stands in the source, or "" if it is worked out there."""
        name, value = self._source(variable)
        return self.spelling(name) or (repr(value.value) if isinstance(value, ir.Const) else "")

    def definition(self, variable: Any) -> Any:
        return self._definitions[variable.name][1]
