"""Makes Numba emit DWARF line tables, and changes nothing else.

Call `install()` after importing Numba and before it compiles. No compiler flag is
touched: locations are added to the LLVM IR as Numba writes it, and LLVM carries them
through to the objects that it registers with the GDB JIT interface.

Numba compiles under one global lock, which also guards the state here.
"""

from __future__ import annotations

import functools
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numba
from numba.core import bytecode, codegen, config, inline_closurecall, itanium_mangler, lowering
from numba.stencils.stencil import StencilFunc

from . import dwarf, places, scalar_ufuncs, source_stamps
from .dwarf import LineTable, Place, Subprogram
from .library_calls import describe_call, describe_operator

Note = Callable[[str, str], None]

# Without it, an instruction that has no line passes for part of the line before it. With
# it, the reader lends a line and says so. LLVM exits on an option that it does not know.
_MARK_UNKNOWN_LINES = "-use-unknown-locations=Enable"
_LLVM_VERSIONS_THAT_MARK = range(11, 23)

_LAST_PASSES = "Module passes (full"  # as Numba names them for its timings

_WRAPPER_PREFIXES = ("__ufunc__.", "__gufunc__.", "cfunc.")
_PARALLEL_LOOP = "__numba_parfor_gufunc_"
_ARRAY_EXPRESSION = "__numba_array_expr_"
_STENCIL = "__numba_stencil_"


class _Statement(NamedTuple):
    """A statement being lowered, which may make Numba generate a function."""

    node: Any
    place: Place
    owner: str  # the symbol of the function that it was written in


class _ModuleLines:
    """The line table of a module that Numba is still writing."""

    def __init__(self, module: Any, file: str) -> None:
        self.table = LineTable(module, file)
        self.functions: list[tuple[Any, Subprogram]] = []

    def add(self, function: Any, subprogram: Subprogram) -> None:
        self.functions.append((function, subprogram))
        self.table.attach(function, subprogram)

    def finish(self) -> None:
        for function, subprogram in self.functions:
            self.table.fill_gaps(function, subprogram)
        self.table.sign(source_stamps.stamps)


_listeners: list[Note] = []
_noted: set[str] = set()
_statements: list[_Statement] = []
_stencil_kernels: list[Any] = []
_subprograms: dict[str, Subprogram] = {}  # by symbol, for the wrappers that come later


def _note(code: str, message: str) -> None:
    if code not in _noted:
        _noted.add(code)
        for listener in _listeners:
            listener(code, message)


def _note_fault(error: Exception) -> None:
    if "JITLINE_DEBUG_RECOVERY" in os.environ:
        traceback.print_exception(type(error), error, error.__traceback__)
    _note(
        "line_tables_failed",
        f"Could not make all of the line tables with Numba {numba.__version__} "
        f"({error!r:.200}). The program ran unchanged, but some statements or functions may have "
        "no line of their own. A newer jitline may know this Numba.",
    )


@contextmanager
def _guarded(module: Any = None) -> Iterator[None]:
    """A fault of ours costs what the block would have added, and the whole table of `module`."""
    try:
        yield
    except Exception as error:
        if module is not None:
            module._jitline_failed = True
        _note_fault(error)


def _lines_of(module: Any, file: str) -> _ModuleLines:
    if not hasattr(module, "_jitline_lines"):
        module._jitline_lines = _ModuleLines(module, file)
    lines: _ModuleLines = module._jitline_lines
    return lines


class _FunctionLines:
    """Keeps the IR builder's location up to date while one function is lowered."""

    def __init__(self, lowerer: Any) -> None:
        self._lowerer = lowerer
        self._builder = lowerer.builder
        self._pinned = False
        self._owner = lowerer.fndesc.mangled_name
        start = places.place_at(lowerer.func_ir.loc.filename, lowerer.func_ir.loc.line)
        self._places = places.Places(start)
        start = self._adopt_if_generated() or start
        if not lowerer.fndesc.qualname.startswith(_PARALLEL_LOOP):
            with _guarded():
                self._places.inherit_along_control_flow(lowerer.func_ir.blocks)

        # A piece of a function is named by that function's symbol: see names.c.
        symbol = self._builder.function.name
        name = lowerer.fndesc.qualname if symbol == self._owner else self._owner
        whole = _subprograms.get(self._owner) if symbol != self._owner else None
        first_line = whole.start.line if whole and whole.start.file == start.file else 0
        self._subprogram = _subprograms[symbol] = Subprogram(symbol, name, start, first_line)
        self._place = start
        lines = _lines_of(lowerer.module, start.file)
        lines.add(self._builder.function, self._subprogram)
        self._table = lines.table
        self._move_to(start)
        with _guarded():
            self._place_flags()

    def _place_flags(self) -> None:
        """LLVM moves the test of a boolean argument from the entry to where it is used."""
        code = self._lowerer.func_ir
        names = {f"arg.{name}": name for name in code.arg_names}
        location = None
        for block in self._builder.function.blocks if not self._pinned else ():
            for instruction in block.instructions:
                if instruction.opname == "icmp":
                    name = names.get(getattr(instruction.operands[0], "name", ""))
                    uses = self._places.of_uses(code.blocks, name) if name else set()
                    place = uses.pop() if len(uses) == 1 else Place(self._place.file, 0)
                    location = self._table.location(self._subprogram, place)
                if location is not None and instruction.opname in ("icmp", "br", "load"):
                    instruction.metadata["dbg"] = location

    def _adopt_if_generated(self) -> Place | None:
        """Makes a generated function part of the user's, and returns where it starts."""
        description = self._lowerer.fndesc
        if description.qualname.startswith(_STENCIL) and _stencil_kernels:
            kernel = _stencil_kernels[-1]
            name = f"{kernel.func_id.modname}.{kernel.func_id.func_qualname}"
            self._owner = itanium_mangler.mangle(name, description.argtypes, uid=0)
            start = places.place_at(kernel.loc.filename, kernel.loc.line)
            self._places = places.Places(start, string_locs=set())
            return start
        if description.qualname.startswith((_PARALLEL_LOOP, _ARRAY_EXPRESSION)) and _statements:
            cause = _statements[-1]
            self._owner = cause.owner
            # An array expression's kernel claims to be line 1 of the user's file.
            self._pinned = description.qualname.startswith(_ARRAY_EXPRESSION)
            body = places.statements(getattr(cause.node, "loop_body", {}))
            self._places = places.Places(cause.place, {id(each.loc) for each in body})
            return cause.place
        return None

    def _move_to(self, place: Place) -> None:
        self._place = place
        self._builder.debug_metadata = self._table.location(self._subprogram, place)

    def _enter(self, frame: Subprogram | None) -> None:
        if frame is not None:
            outer = self._builder.debug_metadata
            self._builder.debug_metadata = self._table.location(frame, frame.start, outer)

    def lower_inst(self, node: Any) -> Any:
        # Parallel loops lower statements of their own from inside this call.
        lowerer, outer = self._lowerer, (self._place, self._builder.debug_metadata)
        place = Place(self._place.file, 0)  # rather than its neighbour's, should it not be found
        with _guarded():
            place = (not self._pinned and self._places.of(node)) or self._place
        with _guarded():
            self._move_to(place)
            if not places.is_numbas(self._place.file):
                self._enter(describe_operator(lowerer, node))
        _statements.append(_Statement(node, self._place, self._owner))
        try:
            return type(lowerer).lower_inst(lowerer, node)
        finally:
            _statements.pop()
            self._place, self._builder.debug_metadata = outer

    def lower_call(self, result_type: Any, call: Any) -> Any:
        lowerer, outer = self._lowerer, self._builder.debug_metadata
        with _guarded():
            if outer is not None and not places.is_numbas(self._place.file):
                signature = lowerer.fndesc.calltypes[call]
                self._enter(
                    describe_call(lowerer.context, lowerer.typeof(call.func.name), signature)
                )
        try:
            return type(lowerer).lower_call(lowerer, result_type, call)
        finally:
            self._builder.debug_metadata = outer


def _pre_lower(original: Any, lowerer: Any, *args: Any, **keywords: Any) -> Any:
    with _guarded(getattr(lowerer, "module", None)):
        is_for_this_process = isinstance(
            lowerer.library, codegen.JITCodeLibrary
        )  # not CUDA or pycc
        if is_for_this_process and not lowerer.context.enable_debuginfo:
            # On the instance, because subclasses lower some statements without super().
            lines = _FunctionLines(lowerer)
            lowerer.lower_inst, lowerer.lower_call = lines.lower_inst, lines.lower_call
    return original(lowerer, *args, **keywords)


def _post_lower(original: Any, lowerer: Any, *args: Any, **keywords: Any) -> Any:
    for name in ("lower_inst", "lower_call"):
        vars(lowerer).pop(name, None)
    return original(lowerer, *args, **keywords)


def _describe_wrappers(module: Any) -> None:
    """A kernel inlined into a wrapper keeps its lines only if the wrapper has some."""
    for function in module.functions:
        if function.blocks and function.name.startswith(_WRAPPER_PREFIXES):
            kernel = _subprograms.get(function.name.partition(".")[2])
            if kernel is not None:
                wrapper = kernel._replace(symbol=function.name)
                _lines_of(module, kernel.start.file).add(function, wrapper)


def _scalar_ufuncs_of(library: Any) -> dict[str, set[str]]:
    names: dict[str, set[str]] = vars(library).setdefault("_jitline_scalar_ufuncs", {})
    return names


def _optimize_functions(original: Any, library: Any, module: Any) -> Any:
    locations = None
    with _guarded():
        locations = scalar_ufuncs.Locations(module, _scalar_ufuncs_of(library))
    result = original(library, module)
    if locations is not None:
        with _guarded():
            locations.restore()
    return result


def _optimize_final_module(original: Any, library: Any) -> Any:
    """Older Numbas hoist in the first of two sets of passes, and vectorise in the second."""
    if not _scalar_ufuncs_of(library):
        return original(library)
    timings = None
    with _guarded():
        locations = scalar_ufuncs.Locations(library._final_module, _scalar_ufuncs_of(library))
        record = library._recorded_timings.record

        def before_passes(name: str, *args: Any) -> Any:
            if name.startswith(_LAST_PASSES):
                with _guarded():
                    locations.restore()
            return record(name, *args)

        timings = library._recorded_timings
        timings.record = before_passes
    try:
        return original(library)
    finally:
        if timings is not None:
            del timings.record


def _add_ir_module(original: Any, library: Any, ir_module: Any) -> Any:
    with _guarded(ir_module):
        _describe_wrappers(ir_module)
        if hasattr(ir_module, "_jitline_lines"):
            ir_module._jitline_lines.finish()
    with _guarded():
        if hasattr(ir_module, "_jitline_lines"):
            _scalar_ufuncs_of(library).update(scalar_ufuncs.find(ir_module))

    rejection = None
    if not hasattr(ir_module, "_jitline_failed"):
        if not hasattr(ir_module, "_jitline_lines"):
            return original(library, ir_module)
        try:
            return original(library, ir_module)
        except RuntimeError as error:  # From LLVM's parser or verifier, before any linking.
            rejection = error
    dwarf.strip(ir_module)
    _scalar_ufuncs_of(library).clear()
    result = original(library, ir_module)
    if rejection is not None:  # Only now is it known to be our fault.
        _note_fault(rejection)
    return result


def _inline(original: Any, *args: Any, **keywords: Any) -> Any:
    caller = None
    with _guarded():
        given = inspect.signature(original).bind(*args, **keywords).arguments
        call = given["block"].body[given["i"]].loc
        caller = given["caller_ir"] if "caller_ir" in given else given["func_ir"]
    result = original(*args, **keywords)
    if caller is not None:
        with _guarded():
            places.record_inlining(caller.blocks, call)
    return result


def _compile_stencil(original: Any, stencil: Any, *args: Any, **keywords: Any) -> Any:
    _stencil_kernels.append(getattr(stencil, "kernel_ir", None))
    try:
        return original(stencil, *args, **keywords)
    finally:
        _stencil_kernels.pop()


def _identify(original: Any, function: Any) -> Any:
    """Numba identifies each function that it reads, also one that it only inlines."""
    identity = original(function)
    with _guarded():
        source_stamps.meet(identity.code, identity.func.__globals__.get("__file__"))
    return identity


def _wrap(original: Any, replacement: Callable[..., Any]) -> Any:
    @functools.wraps(original)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        return replacement(original, *args, **keywords)

    return wrapper


def install(note: Note | None = None) -> None:
    """Turns line tables on for all that Numba compiles from now on.

    Raises, with nothing changed, if this Numba lacks what is to be patched. Later
    trouble is passed to `note` as a code and a message, once for each code.
    """
    if note is not None:
        _listeners.append(note)
    if hasattr(lowering.BaseLower, "_jitline_installed"):
        return

    inline_call = inline_closurecall.inline_closure_call
    importers = [
        module
        for name, module in list(sys.modules.items())
        if name.startswith("numba.")
        and getattr(module, "__dict__", {}).get("inline_closure_call") is inline_call
    ]
    points: list[tuple[Any, str, Callable[..., Any]]] = [
        (codegen.CPUCodeLibrary, "add_ir_module", _add_ir_module),
        (codegen.CPUCodeLibrary, "_optimize_functions", _optimize_functions),
        (codegen.CPUCodeLibrary, "_optimize_final_module", _optimize_final_module),
        (lowering.BaseLower, "pre_lower", _pre_lower),
        (lowering.BaseLower, "post_lower", _post_lower),
        (inline_closurecall.InlineWorker, "inline_ir", _inline),
        (StencilFunc, "_stencil_wrapper", _compile_stencil),
        *((module, "inline_closure_call", _inline) for module in importers),
    ]
    wrappers = [_wrap(getattr(owner, name), patch) for owner, name, patch in points]
    identify = _wrap(bytecode.FunctionIdentity.from_function, _identify)
    for (owner, name, _), wrapper in zip(points, wrappers):
        setattr(owner, name, wrapper)
    bytecode.FunctionIdentity.from_function = staticmethod(identify)
    lowering.BaseLower._jitline_installed = True

    if not config.DEBUGINFO_DEFAULT and llvm.llvm_version_info[0] in _LLVM_VERSIONS_THAT_MARK:
        llvm.set_option("jitline", _MARK_UNKNOWN_LINES)
