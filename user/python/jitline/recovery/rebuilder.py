"""Makes values in this process from the recipes that `copier` wrote down."""

from __future__ import annotations

import builtins
import collections
import ctypes
import enum
import functools
import importlib
import mmap
import types
import weakref
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import extending, registry, typing
from numba.experimental import jitclass
from numba.experimental.jitclass import base as jitclass_base

from . import Failure
from .copier import Recipe

_TIME_UNITS = "Y M W B D h m s ms us ns ps fs as".split()
_MAP_NORESERVE = 0x4000  # Python names it from 3.13 on.
Names = tuple[str, str, str]  # the module's, its own, and its qualified name


def _name(thing: Any, names: Names) -> Any:
    thing.__module__, thing.__name__, thing.__qualname__ = names
    return thing


class Rebuilder:
    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        """`is_wanted` says whether the code being recovered uses the specialisation of a symbol."""
        self._is_wanted = is_wanted
        self._built: dict[Recipe, Any] = {}
        self._dispatchers: dict[Any, Any] = {}
        self._jit_classes: dict[Any, Any] = {}
        self._templates: set[Any] = set()
        self._under_way: set[Recipe] = set()
        self._later: list[Callable[[], None]] = []
        self.overloads: dict[str, tuple[Any, Any]] = {}  # a live symbol's dispatcher and arguments
        self.left_out: dict[str, str] = {}  # why a variable is missing

    def build(self, value: Any) -> Any:
        built = self._build(value)
        self._finish()
        return built

    def import_module(self, name: str) -> Any:
        try:
            return importlib.import_module(name)
        except (Exception, SystemExit) as error:
            raise Failure(f"importing {name} failed ({error!r:.200})") from None

    def forget_failures(self) -> None:
        for dispatcher in self._dispatchers.values():
            dispatcher._compiler._failed_cache.clear()

    def _finish(self) -> None:
        while self._later:
            self._later.pop()()

    def _build(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._build(each) for each in value]
        if not isinstance(value, Recipe):
            return value
        if value not in self._built:
            if value in self._under_way:
                raise Failure("a value that contains itself cannot be copied")
            self._under_way.add(value)
            try:
                self._built[value] = getattr(self, f"_make_{value.kind}")(*value.parts)
            finally:
                self._under_way.remove(value)
        return self._built[value]

    def _fill(self, namespace: dict[str, Any], values: dict[str, Any]) -> None:
        for name, value in values.items():
            try:
                namespace[name] = self._build(value)
            except Exception as error:
                self.left_out[name] = str(error)

    def _make_missing(self, reason: str = "it could not be copied") -> Any:
        raise Failure(reason)

    def _make_same(self, value: Any) -> Any:
        return self._build(value)

    def _make_named(self, module: str, name: str) -> Any:
        home = self.import_module(module)
        return functools.reduce(getattr, name.split("."), home) if name else home

    def _make_attribute(self, owner: Any, name: str) -> Any:
        return getattr(self._build(owner), name)

    def _make_tuple(self, cls: Any, items: list[Any]) -> Any:
        return tuple.__new__(self._build(cls) or tuple, self._build(items))

    def _make_collection(self, kind: str, items: list[Any]) -> Any:
        return getattr(builtins, kind)(self._build(items))

    def _make_dict(self, pairs: list[Any]) -> Any:
        return dict(self._build(pairs))

    def _make_slice(self, *parts: Any) -> Any:
        return slice(*self._build(list(parts)))

    def _make_method(self, function: Any, owner: Any) -> Any:
        return types.MethodType(self._build(function), self._build(owner))

    def _make_weak_reference(self, value: Any) -> Any:
        return weakref.ref(self._build(value))

    def _make_instance(self, cls: Any, state: dict[str, Any]) -> Any:
        instance = object.__new__(self._build(cls))
        values: dict[str, Any] = {}
        self._fill(values, state)
        for name, value in values.items():
            if hasattr(instance, "__dict__"):
                vars(instance)[name] = value
            else:
                object.__setattr__(instance, name, value)
        if isinstance(instance, numba.types.Type):
            # What a type remembers of its hash does not hold in this process.
            vars(instance).pop("_hash", None)
            return type(instance)._intern(instance)
        return instance

    def _make_module(self, name: str, attributes: dict[str, Any]) -> Any:
        module = types.ModuleType(name)
        self._later.append(lambda: self._fill(vars(module), attributes))
        return module

    def _make_function(
        self, code: Any, names: Names, defaults: Any, values: dict[str, Any], closed: list[Any]
    ) -> Any:
        namespace: dict[str, Any] = {"__builtins__": vars(builtins)}
        cells = tuple(types.CellType() for _ in closed)
        function = _name(types.FunctionType(code, namespace, None, None, cells), names)
        function.__defaults__, function.__kwdefaults__ = self._build(defaults)

        def fill() -> None:  # Later, as these may lead back to the function.
            self._fill(namespace, values)
            free: dict[str, Any] = {}
            self._fill(free, dict(zip(code.co_freevars, closed)))
            for name, cell in zip(code.co_freevars, cells):
                if name in free:
                    cell.cell_contents = free[name]

        self._later.append(fill)
        return function

    def _make_new_class(self, names: Names, bases: list[Any], values: dict[str, Any]) -> Any:
        namespace: dict[str, Any] = {}
        self._fill(namespace, values)
        parents = tuple(self._build(bases))
        cls = _name(types.new_class(names[1], parents, {}, lambda it: it.update(namespace)), names)
        if issubclass(cls, numba.types.StructRef):
            importlib.import_module("numba.experimental.structref").register(cls)
        return cls

    def _make_named_tuple(self, names: Names, fields: tuple[str, ...], defaults: Any) -> Any:
        make: Any = collections.namedtuple
        values = (self._build(defaults) or {}).values()
        return _name(make(names[1], fields, rename=True, defaults=values), names)

    def _make_enum(self, names: Names, is_integer: bool, values: dict[str, Any]) -> Any:
        make: Any = enum.IntEnum if is_integer else enum.Enum
        return _name(make(names[1], {key: self._build(it) for key, it in values.items()}), names)

    def _make_array(self, dtype: Any, shape: Any, strides: Any, contents: bytes | None) -> Any:
        dtype = self._build(dtype)
        if contents is not None and not dtype.hasobject:  # Its pointers would be the target's.
            return np.ndarray(shape, dtype, bytearray(contents), strides=strides)
        # Only its address and shape are compiled in, but Numba reads some items to print it.
        # Pages that are never written cost nothing.
        reaches = [max(length - 1, 0) * stride for length, stride in zip(shape, strides)]
        size = sum(map(abs, reaches)) + max(dtype.itemsize, 1)
        zeros = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        return np.ndarray(shape, dtype, zeros, -sum(it for it in reaches if it < 0), strides)

    def _make_dtype(self, description: Any) -> Any:
        return np.dtype(self._build(description))

    def _make_time_dtype(self, kind: str, unit: int, count: int) -> Any:
        return np.dtype(f"{kind}8" + (f"[{count}{_TIME_UNITS[unit]}]" if unit < 14 else ""))

    def _make_record_dtype(self, names: Any, fields: Any, size: int, aligned: bool) -> Any:
        formats, offsets = zip(*(self._build(fields)[name][:2] for name in names))
        parts = {"names": names, "formats": formats, "offsets": offsets, "itemsize": size}
        return np.dtype(parts, align=aligned)

    def _make_scalar(self, cls: Any, contents: bytes) -> Any:
        dtype = np.dtype(self._build(cls))
        if dtype.kind in "mM":
            dtype = self._make_time_dtype(dtype.kind, *np.frombuffer(contents, np.int32, 2, 8))
        return np.frombuffer(contents, dtype, 1)[0]

    def _make_c_pointer(self, target: Any) -> Any:
        return ctypes.POINTER(self._build(target))

    def _make_c_function(self, arguments: Any, result: Any, flags: int) -> Any:
        make = ctypes.PYFUNCTYPE if flags & 4 else ctypes.CFUNCTYPE
        # It is never called. Each needs an address of its own, which names it in the object.
        return make(self._build(result), *self._build(arguments))(0x1000 + 16 * len(self._built))

    def _signature(self, parts: list[Any]) -> Any:
        arguments, result = self._build(parts)
        return typing.signature(result, *arguments)

    def _make_type_of(self, value: Any) -> Any:
        return registry.cpu_target.typing_context.resolve_value_type(self._build(value))

    def _make_external(self, symbol: str, signature: list[Any]) -> Any:
        if not llvm.address_of_symbol(symbol):  # LLVM would abort.
            llvm.add_symbol(symbol, 0x1000)
        return numba.types.ExternalFunction(symbol, self._signature(signature))

    def _make_intrinsic(self, definition: Any, prefer_literal: Any) -> Any:
        options = {"prefer_literal": True} if prefer_literal else {}
        return (
            extending.intrinsic(**options)(self._build(definition))
            if options
            else extending.intrinsic(self._build(definition))
        )

    def _make_overload(self, template: int, kind: str, *parts: Any) -> Any:
        function, inline, key, attribute, jit_options, strict, literal = self._build(list(parts))
        identity = (template, key if kind == "function" else None)
        if identity not in self._templates and key is not function:
            self._templates.add(identity)
            options = {"inline": inline, "prefer_literal": bool(literal)}
            if kind == "function":
                extending.overload(key, jit_options, strict, **options)(function)
            else:
                getattr(extending, f"overload_{kind}")(key, attribute, **options)(function)

    def _make_stencil(self, kernel: Any, mode: str, options: Any) -> Any:
        return numba.stencil(mode, **self._build(options))(self.build(kernel))

    def _make_ufunc(self, function: Any, options: Any, signatures: Any, is_frozen: bool) -> Any:
        ufunc = numba.vectorize(**self._build(options))(self.build(function))
        for signature in signatures:
            ufunc.add(self._signature(signature))
        if is_frozen:
            ufunc.disable_compile()
        return ufunc

    def _make_gufunc(self, function: Any, layout: str, options: Any, signatures: Any) -> Any:
        signatures = [self._signature(each) for each in signatures]
        return numba.guvectorize(signatures, layout, **self._build(options))(self.build(function))

    def _make_cfunc(self, function: Any, options: Any, local_types: Any, signature: Any) -> Any:
        make = numba.cfunc(
            self._signature(signature), self._build(local_types), **self._build(options)
        )
        return make(self.build(function))

    def _make_class_type(self, name: str, *parts: Any) -> Any:
        struct, methods, properties, static_methods = self._build(list(parts))
        members = {key: method.py_func for key, method in methods.items()}
        members.update({key: staticmethod(it.py_func) for key, it in static_methods.items()})
        for key, accessors in properties.items():
            members[key] = property(
                *(getattr(accessors.get(a), "py_func", None) for a in ("get", "set"))
            )
        cls = jitclass(type(name, (), members), list(struct.items()))
        assert isinstance(cls, jitclass_base.JitClassType)
        # The copies know what was compiled in the target.
        class_type = cls.class_type
        class_type.jit_methods.update(methods)
        class_type.jit_props.update(properties)
        class_type.jit_static_methods.update(static_methods)
        self._jit_classes[class_type] = cls
        return class_type

    def _make_jit_class(self, class_type: Any) -> Any:
        return self._jit_classes[self._build(class_type)]

    def _make_dispatcher(
        self, address: int, function: Any, options: Any, overloads: Any, is_frozen: bool
    ) -> Any:
        # A later copy of the same dispatcher must not be compiled again.
        code = function.parts[0]
        key = (
            address,
            code,
            getattr(code, "co_filename", None),
            getattr(code, "co_firstlineno", 0),
        )
        if key not in self._dispatchers:
            target_options, local_types, pipeline = self._build(options)
            self._dispatchers[key] = registry.CPUDispatcher(
                self._build(function),
                locals=local_types,
                targetoptions=target_options,
                pipeline_class=pipeline,
            )
        dispatcher = self._dispatchers[key]
        for symbol, *signature in overloads:
            self.overloads[symbol] = dispatcher, signature
        if is_frozen:
            dispatcher.get_call_template = functools.partial(self._call, dispatcher, overloads)
            dispatcher._is_frozen = True
        return dispatcher

    def _call(self, dispatcher: Any, overloads: Any, *call: Any) -> Any:
        """Types a call to a function with fixed signatures, compiling only those that are used."""
        if not dispatcher.is_compiling:
            wanted = [each for each in overloads if self._is_wanted(each[0])] or overloads
            for _, *signature in wanted:
                self.compile(dispatcher, signature)
            dispatcher._can_compile = not dispatcher.overloads
        return type(dispatcher).get_call_template(dispatcher, *call)

    def compile(self, dispatcher: Any, signature: list[Any]) -> Any:
        """Compiles one of `overloads`, and returns Numba's result."""
        arguments, result = self.build(signature)
        if arguments not in dispatcher.overloads:
            could, dispatcher._can_compile = dispatcher._can_compile, True
            try:
                is_frozen = hasattr(dispatcher, "_is_frozen")
                dispatcher.compile(typing.signature(result, *arguments) if is_frozen else arguments)
            finally:
                dispatcher._can_compile = could
        return dispatcher.overloads[arguments]
