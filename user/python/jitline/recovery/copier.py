"""Copies values out of the target, as recipes that `rebuilder` follows later.

It must be quick, as the target may be about to exit, so it imports neither Numba nor NumPy.
What belongs to Python, NumPy or Numba is named. The user's functions and values are copied, so
that neither a script nor an edited module has to be run again.
"""

from __future__ import annotations

import ctypes
import dis
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from . import Failure, layout
from .heap import Class, Heap

_MOST_VALUES = 500_000
_LARGEST_CONSTANT_ARRAY = 10**6  # Numba compiles in the address of a larger one.
_CONSTANTS = {"str", "bytes", "int", "float", "complex", "NoneType", "bool", "ellipsis", "code"}
_RUNTIMES = {"numba", "numpy", "llvmlite", "scipy", "cffi"} | set(
    getattr(sys, "stdlib_module_names", ())
    or "builtins math cmath operator _operator random heapq ctypes collections functools itertools "
    "typing enum sys os time warnings".split()
)
# Searched for values that do not say where they are from, such as ufuncs.
_CATALOGUES = (
    "builtins types math cmath operator random heapq ctypes numpy numpy.random numpy.linalg "
    "numpy.fft numpy.lib.stride_tricks numba numba.typed numba.core.types numba.extending "
    "scipy.special"
).split()


class Recipe:
    """`kind` names a method of `Rebuilder`, and `parts` are its arguments."""

    __slots__ = ("kind", "parts")

    def __init__(self, kind: str = "missing", *parts: Any) -> None:
        self.kind = kind
        self.parts = parts


def reachable(*roots: Any) -> Iterator[Recipe]:
    pending, seen = list(roots), set()
    while pending:
        value = pending.pop()
        if isinstance(value, (tuple, list)):
            pending.extend(value)
        elif isinstance(value, dict):
            pending.extend(value.values())
        elif isinstance(value, Recipe) and id(value) not in seen:
            seen.add(id(value))
            pending.extend(value.parts)
            yield value


def is_runtime(module: str) -> bool:
    return module.partition(".")[0] in _RUNTIMES


def _names_used(code: types.CodeType, loaded: set[str], all_names: set[str]) -> None:
    all_names.update(code.co_names)
    loaded.update(
        each.argval
        for each in dis.get_instructions(code)
        if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            _names_used(constant, loaded, all_names)


class Copier:
    def __init__(self, heap: Heap) -> None:
        self.heap = heap
        self.modules = heap.modules()
        self._copies: dict[int, Any] = {}
        self._module_addresses: dict[int, int] = {}
        self._catalogue = {
            address: (module, name)
            for module in reversed(_CATALOGUES)
            for name, address in self.module_namespace(module).items()
        }
        self._special: dict[str, Callable[[int, Class], Recipe]] = {
            "function": self._function,
            "builtin_function_or_method": self._builtin,
            "method": self._method,
            "module": self._module,
            "type": self._class,
            "numpy.ndarray": self._array,
            "numpy.dtype": self._dtype,
            "numpy.generic": self._scalar,
            "_ctypes.CFuncPtr": self._c_function,
            "_ctypes.PyCFuncPtr": self._c_function,
            "Enum": self._enum_member,
            "weakref.ReferenceType": self._weak_reference,
            "weakref": self._weak_reference,
        }

    def module_namespace(self, name: str) -> dict[str, int]:
        module = self.modules.get(name)
        is_module = module and "module" in self.heap.class_of(module).lineage
        return self.heap.module_namespace(module) if module and is_module else {}

    def copy(self, address: int | None) -> Any:
        """A constant, or a recipe. What cannot be copied matters only if it is used."""
        if not address:
            return None
        if address not in self._copies:
            if len(self._copies) > _MOST_VALUES:
                raise Failure("it refers to too many values")
            cls = self.heap.class_of(address)
            if cls.name in _CONSTANTS and not cls.flags & layout.HEAP_TYPE:
                self._copies[address] = self.heap.constant(address)
            else:
                recipe = self._copies[address] = Recipe()  # first, as it may lead back to itself
                try:
                    made = self._describe(address, cls)
                except Failure as failure:
                    made = Recipe("missing", str(failure))
                recipe.kind, recipe.parts = made.kind, made.parts
        return self._copies[address]

    def copy_all(self, addresses: Any) -> list[Any]:
        return [self.copy(address) for address in addresses]

    def fields(self, address: int, *names: str) -> list[Any]:
        found = self.heap.attributes(address)
        return [self.copy(found.get(name)) for name in names]

    def _describe(self, address: int, cls: Class) -> Recipe:
        heap = self.heap
        if address in self._catalogue and "module" not in cls.lineage:
            return Recipe("named", *self._catalogue[address])
        for base in cls.lineage:
            if base in self._special:
                return self._special[base](address, cls)
        if "tuple" in cls.lineage:
            kind = None if cls.name == "tuple" else self.copy(cls.address)
            return Recipe("tuple", kind, self.copy_all(heap.items(address)))
        if cls.name in ("list", "set", "frozenset"):
            items = heap.list_items(address) if cls.name == "list" else heap.set_items(address)
            return Recipe("collection", cls.name, self.copy_all(items))
        if "dict" in cls.lineage:
            return Recipe("dict", [self.copy_all(pair) for pair in heap.entries(address)])
        if cls.name == "mappingproxy":
            return Recipe("same", self.copy(heap.word(address + 16)))
        if cls.name == "slice":
            return Recipe("slice", *self.copy_all(heap.memory.words(address + 16, 3)))
        if self._module_of(cls.address).startswith("numba.") or "Type" in cls.lineage:
            if made := self._numba_object(address, cls):
                return made
        if not cls.flags & layout.HEAP_TYPE:
            raise Failure(f"a value of type {cls.name} cannot be copied")
        state = {name: self.copy(value) for name, value in heap.attributes(address).items()}
        return Recipe("instance", self.copy(cls.address), state)

    def _module_of(self, cls: int) -> str:
        about = self.heap.as_class(cls)
        if about.flags & layout.HEAP_TYPE:
            return self.heap.text_or_empty(self.heap.class_namespace(cls).get("__module__"))
        return about.name.rpartition(".")[0] or "builtins"

    def _is_found_as(self, address: int, module: str, name: str) -> bool:
        first, *rest = name.split(".")
        found = self.module_namespace(module).get(first, 0)
        for part in rest:
            is_class = found and "type" in self.heap.class_of(found).lineage
            found = self.heap.class_namespace(found).get(part, 0) if is_class else 0
        return found == address

    def _module(self, address: int, _: Class) -> Recipe:
        name = self.heap.text_or_empty(self.heap.module_namespace(address).get("__name__"))
        if is_runtime(name):
            return Recipe("named", name, "")
        self._module_addresses[id(self._copies[address])] = address
        return Recipe("module", name, {})

    def _copy_module_attributes(self, value: Any, names: set[str], seen: set[int]) -> None:
        """A user's module is copied only as far as a function can name its attributes."""
        if id(value) not in self._module_addresses or id(value) in seen:
            return
        seen.add(id(value))
        namespace = self.heap.module_namespace(self._module_addresses[id(value)])
        for name in sorted(names & namespace.keys()):
            value.parts[1][name] = self.copy(namespace[name])
            self._copy_module_attributes(value.parts[1][name], names, seen)

    def _function(self, address: int, _: Class) -> Recipe:
        heap = self.heap
        namespace = heap.namespace(heap.field(address, "globals"))
        module, name, qualname = (
            heap.text_or_empty(heap.field(address, each)) for each in ("module", "name", "qualname")
        )
        if is_runtime(module) and self._is_found_as(address, module, qualname):
            return Recipe("named", module, qualname)
        code = self.copy(heap.field(address, "code"))
        loaded: set[str] = set()
        names: set[str] = set()
        _names_used(code, loaded, names)
        values = {each: self.copy(namespace[each]) for each in sorted(loaded & namespace.keys())}
        cells = heap.items(closure) if (closure := heap.field(address, "closure")) else ()
        closed = self.copy_all(heap.word(cell + 16) for cell in cells)
        for value in (*values.values(), *closed):
            self._copy_module_attributes(value, names, set())
        for each in ("__name__", "__file__"):
            values[each] = heap.text_or_empty(namespace.get(each))
        defaults = self.copy_all(heap.field(address, each) for each in ("defaults", "kwdefaults"))
        return Recipe("function", code, (module or None, name, qualname), defaults, values, closed)

    def _builtin(self, address: int, cls: Class) -> Recipe:
        heap = self.heap
        name = heap.memory.c_string(heap.word(heap.word(address + 16)))
        module = heap.text_or_empty(heap.attributes(address).get("__module__"))
        if not module:
            raise Failure(f"the built-in method {name} cannot be copied")
        return Recipe("named", module, name)

    def _method(self, address: int, _: Class) -> Recipe:
        return Recipe("method", *self.fields(address, "__func__", "__self__"))

    def _weak_reference(self, address: int, _: Class) -> Recipe:
        return Recipe("weak_reference", self.copy(self.heap.referent(address)))

    def _enum_member(self, address: int, cls: Class) -> Recipe:
        return Recipe("attribute", self.copy(cls.address), *self.fields(address, "_name_"))

    def _class(self, address: int, metaclass: Class) -> Recipe:
        heap = self.heap
        cls, module = heap.as_class(address), self._module_of(address)
        if not cls.flags & layout.HEAP_TYPE:
            return Recipe("named", module, cls.name.rpartition(".")[2])
        qualname = heap.text(heap.word(address + layout.TYPE_QUALNAME))
        importable = module != "__main__" and self._is_found_as(address, module, qualname)
        if importable and is_runtime(module):
            return Recipe("named", module, qualname)
        own, names = heap.class_namespace(address), (module, cls.name, qualname)
        bases = heap.items(heap.word(address + layout.TYPE_BASES))
        if metaclass.name == "JitClassType":
            return Recipe("jit_class", self.copy(own["class_type"]))
        if "_ctypes._Pointer" in cls.lineage:
            return Recipe("c_pointer", self.copy(own["_type_"]))
        if "tuple" in cls.lineage and (fields := heap.class_attribute(address, "_fields")):
            defaults = self.copy(heap.class_attribute(address, "_field_defaults"))
            return Recipe("named_tuple", names, heap.constant(fields), defaults)
        if "Enum" in cls.lineage:
            members = heap.namespace(own["_member_map_"])
            values = {name: self.fields(at, "_value_")[0] for name, at in members.items()}
            return Recipe("enum", names, "int" in cls.lineage, values)
        if "BaseException" in cls.lineage:
            return Recipe("new_class", names, self.copy_all(bases), {})
        if importable:  # Its module may register types or models for it.
            return Recipe("named", module, qualname)
        kept = {name: at for name, at in own.items() if name not in ("__dict__", "__weakref__")}
        copied = {name: self.copy(at) for name, at in kept.items() if not name.startswith("_abc")}
        return Recipe("new_class", names, self.copy_all(bases), copied)

    def _array(self, address: int, _: Class) -> Recipe:
        memory = self.heap.memory
        data, dimensions, shape_at, strides_at, _base, dtype, flags = memory.words(address + 16, 7)
        count = dimensions & 0xFF
        shape = memory.words(shape_at, count)
        strides = tuple(memory.integer(strides_at + 8 * axis, 8) for axis in range(count))
        size = self._integer_member(dtype, "itemsize")
        for length in shape:
            size *= length
        is_constant = flags & 3 and size <= _LARGEST_CONSTANT_ARRAY  # in C or Fortran order
        contents = memory.read(data, size) if is_constant else None
        return Recipe("array", self.copy(dtype), shape, strides, contents)

    def _integer_member(self, address: int, name: str) -> int:
        _, offset = self.heap.members(self.heap.class_of(address))[name]
        return self.heap.memory.integer(address + offset)

    def _dtype(self, address: int, cls: Class) -> Recipe:
        heap = self.heap
        kind, _, order = map(chr, heap.memory.read(address + 24, 3))
        size = self._integer_member(address, "itemsize")
        is_numpy_2 = heap.members(cls)["itemsize"][1] == 40
        subarray, fields, names = heap.memory.words(address + (88 if is_numpy_2 else 40), 3)
        if kind in "mM":
            unit = heap.word(address + (112 if is_numpy_2 else 80)) + 32
            return Recipe(
                "time_dtype", kind, heap.memory.integer(unit), heap.memory.integer(unit + 4)
            )
        if kind == "V" and subarray:
            return Recipe(
                "dtype", Recipe("tuple", None, self.copy_all(heap.memory.words(subarray, 2)))
            )
        if kind == "V" and names:
            aligned = bool(self._integer_member(address, "flags") & 0x80)
            return Recipe("record_dtype", heap.constant(names), self.copy(fields), size, aligned)
        return Recipe("dtype", f"{order}{kind}{size // 4 if kind == 'U' else size}")

    def _scalar(self, address: int, cls: Class) -> Recipe:
        if "numpy.flexible" in cls.lineage:
            raise Failure(f"a value of type {cls.name} cannot be copied")
        size = self.heap.word(cls.address + layout.TYPE_SIZE)
        return Recipe(
            "scalar", self.copy(cls.address), self.heap.memory.read(address + 16, size - 16)
        )

    def _c_function(self, address: int, cls: Class) -> Recipe:
        heap = self.heap
        specimen = ctypes.CFUNCTYPE(None)()
        specimen.argtypes, specimen.restype = (ctypes.c_int,), ctypes.c_long
        arguments, result = (
            heap.word(address + layout.offset_of(specimen, getattr(specimen, name)))
            or heap.class_attribute(cls.address, f"_{name}_")
            for name in ("argtypes", "restype")
        )
        flags = heap.class_attribute(cls.address, "_flags_")
        return Recipe("c_function", *self.copy_all((arguments, result, flags)))

    def _numba_object(self, address: int, cls: Class) -> Recipe | None:
        """What has to be made by Numba's own means, rather than attribute by attribute."""
        heap, lineage = self.heap, cls.lineage
        own = heap.attributes(address)
        if "Type" in lineage:
            return self._numba_type(address, lineage, own)
        function = own.get("py_func")
        if "_DispatcherBase" in lineage and function:
            module, name = (heap.text_or_empty(own.get(n)) for n in ("__module__", "__qualname__"))
            if is_runtime(module) and self._is_found_as(address, module, name):
                return Recipe("named", module, name)
            return self._dispatcher(address, own)
        if "DUFunc" in lineage:
            dispatcher = own["_dispatcher"]
            options = self.fields(dispatcher, "py_func", "targetoptions")
            overloads = heap.entries(heap.attributes(dispatcher)["overloads"])
            signatures = [self.signature(signature) for signature, _ in overloads]
            return Recipe("ufunc", *options, signatures, *self.fields(address, "_frozen"))
        if "GUFunc" in lineage:
            builder = own["gufunc_builder"]
            added = heap.list_items(heap.attributes(builder)["_sigs"])
            options = self.fields(builder, "py_func", "signature", "targetoptions")
            return Recipe("gufunc", *options, [self.signature(each) for each in added])
        if "CFunc" in lineage:
            options = self.fields(own["_compiler"], "py_func", "targetoptions", "locals")
            return Recipe("cfunc", *options, self.signature(own["_sig"]))
        if "_Intrinsic" in lineage:
            module = heap.text_or_empty(own.get("__module__"))
            if is_runtime(module) and self._is_found_as(address, module, heap.text(own["_name"])):
                return Recipe("named", module, heap.text(own["_name"]))
            return Recipe("intrinsic", *self.fields(address, "_defn", "_prefer_literal"))
        if "StencilFunc" in lineage:
            kernel = heap.attributes(heap.attributes(own["kernel_ir"])["func_id"])["func"]
            return Recipe("stencil", self.copy(kernel), *self.fields(address, "mode", "options"))
        return None

    def _numba_type(
        self, address: int, lineage: tuple[str, ...], own: dict[str, int]
    ) -> Recipe | None:
        if "WeakType" in lineage:
            return Recipe("type_of", self.copy(self.heap.referent(own["_wr"])))
        if "ExternalFunction" in lineage:
            return Recipe("external", self.copy(own["symbol"]), self.signature(own["sig"]))
        if "ExternalFunctionPointer" not in lineage and "BaseFunction" in lineage:
            return Recipe("type_of", self.copy(own["typing_key"]))
        if "ClassInstanceType" in lineage:
            return Recipe("attribute", self.copy(own["class_type"]), "instance_type")
        if "ClassType" in lineage:
            parts = ("class_name", "struct", "jit_methods", "jit_props", "jit_static_methods")
            return Recipe("class_type", *self.fields(address, *parts))
        return None

    def signature(self, address: int) -> list[Any]:
        return self.fields(address, "_args", "_return_type")

    def _dispatcher(self, address: int, own: dict[str, int]) -> Recipe:
        heap = self.heap
        overloads = []
        for _, result in heap.entries(own["overloads"]):
            compiled = heap.attributes(result)
            symbol = heap.text(heap.attributes(compiled["fndesc"])["mangled_name"])
            overloads.append((symbol, *self.signature(compiled["signature"])))
        options = self.fields(own["_compiler"], "targetoptions", "locals", "pipeline_class")
        is_frozen = heap.members(heap.class_of(address))["_can_compile"][1]
        is_frozen = not heap.memory.read(address + is_frozen, 1)[0]
        return Recipe(
            "dispatcher", address, self.copy(own["py_func"]), options, overloads, is_frozen
        )
