"""Compiles copied functions again, with line tables, and keeps the objects that LLVM writes."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numba
from numba.core import bytecode, caching, compiler, funcdesc, itanium_mangler, registry, typing
from numba.core.compiler_lock import global_compiler_lock
from numba.np.ufunc import sigparse, wrappers

from .. import line_tables
from ..cures.trials import Laboratory, Original, Root
from . import Failure, flags, objmode, symbols
from .copier import is_runtime, reachable
from .finder import Kernel, Origin
from .rebuilder import Rebuilder
from .symbols import Image, Name

T = TypeVar("T")

_SCALARS = (
    "boolean int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128"
).split()


@functools.cache
def _spellings() -> dict[str, Any]:
    """The numbers, arrays and pointers that a ufunc or C callback can take, by mangled name."""
    types = numba.types
    scalars = [getattr(types, name) for name in _SCALARS]
    times = [types.NPDatetime, types.NPTimedelta]
    scalars += [kind(unit) for kind in times for unit in ("", "D", "s", "ms", "us", "ns")]
    shapes = itertools.product(scalars, range(7), "ACF", (False, True))
    known = [*scalars, *map(types.CPointer, scalars), types.voidptr]
    known += [types.Array(*shape[:3], readonly=shape[3]) for shape in shapes]
    return {itanium_mangler.mangle_type(each): each for each in known}


def _types_of(arguments: str) -> tuple[Any, ...]:
    spellings, found = _spellings(), []
    while arguments:
        fitting = [spelling for spelling in spellings if arguments.startswith(spelling)]
        if not fitting:
            raise Failure("the process no longer holds the types of its arguments")
        found.append(spellings[max(fitting, key=len)])
        arguments = arguments[len(max(fitting, key=len)) :]
    return tuple(found)


@functools.cache
def _forbid_guessing_strides() -> None:
    """LLVM makes SIMD for a stride that may be 1, as of a column. It never runs, so is no proof."""
    llvm.set_option("jitline", "-enable-mem-access-versioning=false")


def _path_of(function: Any) -> str:
    dotted = f"{function.__module__ or '<dynamic>'}.{getattr(function, '__qualname__', '')}"
    return symbols.mask(symbols.escape(dotted))


def _summarise(error: BaseException) -> str:
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    first = next((line for line in lines if not line.startswith("Failed in")), "")
    return f"it did not compile again ({type(error).__name__}: {first:.200})"


class Compiler:
    """There can be only one, as it patches Numba."""

    def __init__(self) -> None:
        self.images: list[Image] = []
        self._tags: dict[Any, list[str]] = {}
        self._rebuilder = Rebuilder(self._is_wanted)
        self._kernels: dict[Any, Any] = {}
        self._pickles = objmode.LivePickles()
        line_tables.install()
        self._patch()
        engine = registry.cpu_target.target_context.codegen()._engine
        engine.set_object_cache(lambda _, data: self.images.append(Image(data)), lambda _: None)

    def _patch(self) -> None:
        compile_extra, identify = compiler.compile_extra, bytecode.FunctionIdentity.from_function

        def compile_as_live(*given: Any, **named: Any) -> Any:
            names = ("typingctx", "targetctx", "func", "args", "return_type", "flags")
            call = {**dict(zip(names, given)), **named}
            flags.replay(call["flags"], self._tags_of(call["func"], call["args"]))
            return compile_extra(*given, **named)

        def identify_copy(function: Any) -> Any:
            identity = identify(function)
            identity.modname = identity.func.__module__ or identity.modname
            return identity

        compiler.compile_extra = compile_as_live
        bytecode.FunctionIdentity.from_function = staticmethod(identify_copy)
        # A copied function's module is not imported, and no cache is read or written.
        funcdesc.FunctionDescriptor.lookup_module = lambda self: sys.modules.get(
            self.modname, funcdesc._dynamic_module
        )
        caching.Cache.__init__ = lambda self, _: None
        for method in ("load_overload", "save_overload", "flush", "enable", "disable"):
            setattr(caching.Cache, method, lambda *_: None)

    def _tags_of(self, function: Any, arguments: Any) -> list[str]:
        path = _path_of(function)
        exact = self._tags.get((path, symbols.mask(itanium_mangler.mangle_args(arguments))))
        return exact or self._tags.get(path, [])

    def _is_wanted(self, symbol: str) -> bool:
        name = symbols.parse(symbol)
        return name is not None and name.likeness in self._tags

    def known_counterpart(self, core: str) -> str | None:
        """The symbol here of a specialisation that one of the target's dispatchers has."""
        if core not in self._rebuilder.overloads:
            return None
        dispatcher, signature = self._rebuilder.overloads[core]
        try:
            result = dispatcher.overloads.get(self._rebuilder.build(signature[0]))
        except Exception:
            return None
        return str(result.fndesc.mangled_name) if result else None

    def attempts(self, origin: Origin) -> Iterator[str]:
        """Compiles each thing that may be the origin, and yields its symbol."""
        return self._with_care(origin, self._attempts)

    def laboratory(self, origin: Origin) -> Laboratory:
        """One that has compiled the origin as it is. No line can be recovered afterwards."""
        _forbid_guessing_strides()
        return next(self._with_care(origin, self._laboratories))

    def _with_care(self, origin: Origin, work: Callable[[Origin], Iterator[T]]) -> Iterator[T]:
        self._tags = {}
        for name in origin.image.names.values():
            if name.flags:
                self._tags.setdefault(name.likeness, []).append(name.flags)
                self._tags.setdefault(name.likeness[0], []).append(name.flags)
        try:
            self._pickles.take_from(origin.image.data)
            try:
                yield from work(origin)
            except numba.core.errors.NumbaError as error:
                traceback.print_exc()
                if self._missing_value(error) or not self._import_modules(origin):
                    raise
                yield from work(origin)
        except Failure:
            raise
        except (Exception, SystemExit) as error:
            raise Failure(self._missing_value(error) or _summarise(error)) from error

    def _missing_value(self, error: BaseException) -> str | None:
        for name, reason in self._rebuilder.left_out.items():
            if f"'{name}'" in str(error):
                return f"it uses {name}, and {reason}"
        return None

    def _import_modules(self, origin: Origin) -> bool:
        """Some extensions of Numba exist only once their module has run. False if none is new."""
        recipes = list(reachable(origin.dispatcher, origin.kernels))
        homes = {each.parts[1][0] for each in recipes if each.kind == "function"}
        homes |= {each.parts[0] for each in recipes if each.kind == "module"}
        new = [it for it in homes if it and not (it in sys.modules or is_runtime(it))]
        new = [name for name in new if name != "__mp_main__"]  # A spawned worker's script.
        for module in sorted(new):
            self._rebuilder.import_module(module)
        self._rebuilder.forget_failures()
        return bool(new)

    def _rebuild(self, origin: Origin) -> None:
        for extension in origin.extensions:
            with contextlib.suppress(Exception):  # It may well be unused.
                self._rebuilder.build(extension)
        if origin.dispatcher is not None:
            self._rebuilder.build(origin.dispatcher)
            if origin.name.core not in self._rebuilder.overloads:
                raise Failure("it is one of Numba's own functions")

    def _root(self, origin: Origin) -> Root:
        rebuilder = self._rebuilder
        if origin.dispatcher is not None:
            dispatcher, signature = rebuilder.overloads[origin.name.core]
            return Root(dispatcher, rebuilder.build(signature[0]))
        kernel = origin.kernels[0]
        if origin.name.prefix == "__ufunc__.":
            raise Failure("the loop of a ufunc is Numba's own")
        dispatcher = registry.CPUDispatcher(
            rebuilder.build(kernel.function), rebuilder.build(kernel.local_types) or {}, {}
        )
        return Root(dispatcher, tuple(self._signatures(kernel, origin.name)[0][0]))

    def _laboratories(self, origin: Origin) -> Iterator[Laboratory]:
        self._rebuild(origin)
        root, rebuilder = self._root(origin), self._rebuilder
        # A trial's flags are its own, and reach its callees as they would in the target.
        tags, self._tags = self._tags, {}

        def describe(dispatcher: Any) -> Original:
            options = dict(dispatcher.targetoptions)
            for tag in tags.get(_path_of(dispatcher.py_func), [])[:1]:
                live = flags.from_tag(tag)
                options.update(fastmath=set(live.fastmath.flags), error_model=live.error_model)
            signatures = [
                typing.signature(rebuilder.build(signature[1]), *rebuilder.build(signature[0]))
                for each, signature in rebuilder.overloads.values()
                if each is dispatcher and hasattr(dispatcher, "_is_frozen")
            ]
            is_gufunc = dispatcher is root.dispatcher and origin.dispatcher is None
            if is_gufunc:
                signatures = [typing.signature(None, *root.arguments)]
            return Original(options, signatures, is_gufunc)

        yield Laboratory(root, describe)

    def _attempts(self, origin: Origin) -> Iterator[str]:
        rebuilder = self._rebuilder
        self._rebuild(origin)
        if origin.dispatcher is not None:
            yield rebuilder.compile(*rebuilder.overloads[origin.name.core]).fndesc.mangled_name
        for kernel in origin.kernels:
            for arguments, result_type in self._signatures(kernel, origin.name):
                result = self._compile_kernel(kernel, origin.name, arguments, result_type)
                yield from self._wrap(result, kernel, origin.name)

    def _signatures(self, kernel: Kernel, name: Name) -> list[Any]:
        if kernel.signature:
            return [self._rebuilder.build(kernel.signature)]
        types, arguments = numba.types, _types_of(name.arguments)
        if name.prefix == "__gufunc__.":
            return [(arguments, types.void)]
        results = dict.fromkeys([None, *arguments[:1], types.float64, types.int64])
        return [(arguments, result) for result in results]

    @global_compiler_lock  # type: ignore[misc,untyped-decorator,unused-ignore]
    def _compile_kernel(self, kernel: Kernel, name: Name, arguments: Any, result_type: Any) -> Any:
        key = (name.core, kernel.function, result_type)
        if key not in self._kernels:
            target = registry.cpu_target
            self._kernels[key] = compiler.compile_extra(
                target.typing_context,
                target.target_context,
                self._rebuilder.build(kernel.function),
                arguments,
                result_type,
                flags.from_tag(name.flags).copy(),
                self._rebuilder.build(kernel.local_types) or {},
            )
            self._kernels[key].library._ensure_finalized()
        return self._kernels[key]

    def _wrap(self, result: Any, kernel: Kernel, name: Name) -> Iterator[str]:
        symbol = result.fndesc.mangled_name
        for layout in kernel.layouts:
            with global_compiler_lock:
                function = self._rebuilder.build(kernel.function)
                parts = sigparse.parse_signature(layout)
                made = wrappers.build_gufunc_wrapper(function, result, *parts, False, False)
                made.library.get_pointer_to_function(made.name)
            yield symbol
        if name.prefix == "__ufunc__.":
            with global_compiler_lock:
                signature = typing.signature(result.signature.return_type, *result.signature.args)
                made = wrappers.build_ufunc_wrapper(
                    result.library, result.target_context, symbol, signature, False, result
                )
                made.library.get_pointer_to_function(made.name)
        if not kernel.layouts:
            yield symbol
