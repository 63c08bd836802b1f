"""Finds, in the target, the Python function that a JIT object was compiled from."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import Failure, objmode, symbols
from .copier import Copier, Recipe, is_runtime, reachable
from .heap import Heap
from .symbols import Image, Name

_MOST_OWNERS_TRIED = 2000
_MOST_GUESSES = 8
_UFUNC_NAME, _UFUNC_HAS_LAYOUT, _UFUNC_LAYOUT = 56, 104, 136


class Kernel(NamedTuple):
    """A function with no dispatcher, such as a ufunc's, with what is known of how it compiled."""

    function: Any
    local_types: Any = None
    signature: Any = None
    layouts: tuple[str, ...] = ()


class Origin(NamedTuple):
    """What to compile to get an object again: a dispatcher, or else one of some kernels."""

    image: Image  # the object itself, or that of the function which it is a piece of
    name: Name
    dispatcher: Any
    kernels: list[Kernel]
    extensions: list[Recipe]


class Finder:
    def __init__(self, heap: Heap, registered: list[list[int]]) -> None:
        """`registered` has the address and size of each of the target's objects, oldest first."""
        self._heap = heap
        self._registered = registered
        self._copier = Copier(heap)
        if "numba.core.types.abstract" not in self._copier.modules:
            raise Failure("Numba is not among the process's modules")

    def settings(self, secret: int) -> dict[str, Any]:
        """What the helper must know before it imports Numba. `secret` is an address, or 0."""
        heap, copier = self._heap, self._copier
        config = copier.module_namespace("numba.core.config")
        environment = heap.attributes(config["_env_reloader"])["old_environ"]
        plain = ("str", "int", "bool", "float", "NoneType")
        path = heap.list_items(copier.module_namespace("sys")["path"])
        return {
            "hash_secret": secret and heap.memory.read(secret, 16),
            "path": [entry for entry in map(heap.text_or_empty, path) if entry],
            "version": heap.text_or_empty(copier.module_namespace("numba").get("__version__")),
            "environment": {
                name: heap.text(at) for name, at in heap.namespace(environment).items()
            },
            "config": {
                name: heap.constant(at)
                for name, at in config.items()
                if name.isupper() and heap.class_of(at).name in plain
            },
        }

    def cell(self, name: str) -> list[str] | None:
        """The lines that linecache keeps under that name, if they are from no file."""
        heap = self._heap
        entry = heap.namespace(self._copier.module_namespace("linecache").get("cache", 0)).get(name)
        fields = heap.items(entry) if entry else ()
        if len(fields) < 3 or heap.class_of(fields[1]).name != "NoneType":
            return None
        return list(map(heap.text, heap.list_items(fields[2])))

    def find(self, image: Image, position: int) -> Origin:
        """`position` is the object's place among those registered."""
        names = image.own_names()
        if names and names[0].is_generated:
            image = self._owner(names[0], position)
            names = image.own_names()
        for name in names:
            if dispatcher := self._dispatcher(name):
                return self._origin(image, name, dispatcher, [])
        if names and (owner := self._lifted_from(names[0], position)):
            return owner
        if names and (kernels := self._kernels(names[0])):
            return self._origin(image, names[0], None, kernels)
        raise Failure("the process no longer holds its Python function")

    def _origin(self, image: Image, name: Name, dispatcher: Any, kernels: list[Kernel]) -> Origin:
        return Origin(image, name, dispatcher, kernels, self._extensions_of([dispatcher, kernels]))

    def _owner(self, piece: Name, position: int) -> Image:
        """A parallel loop is registered before the function that it is in, which links it."""
        for address, size in self._registered[position + 1 :][:_MOST_OWNERS_TRIED]:
            data = self._heap.memory.read(address, size)
            if piece.core[len("_ZN") :].encode() in data:
                image = Image(data)
                if any(not name.is_generated for name in image.own_names()):
                    return image
        raise Failure("the function that it is a part of was not found")

    def _lifted_from(self, block: Name, position: int) -> Origin | None:
        """An objmode block has its function's name, and is registered before it."""
        if block.prefix or not objmode.takes_only_objects(block.arguments):
            return None
        for address, size in self._registered[position + 1 :][:_MOST_OWNERS_TRIED]:
            data = self._heap.memory.read(address, size)
            image = Image(data) if objmode.has_blocks(data) else None
            for name in image.own_names() if image else ():
                if image and name.path == block.path and (dispatcher := self._dispatcher(name)):
                    return self._origin(image, name, dispatcher, [])
        return None

    @functools.cached_property
    def _dispatcher_types(self) -> list[tuple[str, int]]:
        """Each dispatcher has a type, and Numba lists every type."""
        heap, found = self._heap, []
        cache = self._copier.module_namespace("numba.core.types.abstract")["_typecache"]
        for reference, _ in heap.entries(cache):
            kind = heap.referent(reference)
            if kind and heap.class_of(kind).name == "Dispatcher":
                own = heap.attributes(kind)
                if dispatcher := heap.referent(own["_wr"]):
                    qualname = heap.text(own["name"]).partition("<function ")[2].rpartition(" at ")
                    found.append((symbols.escape(qualname[0]), dispatcher))
        return found

    def _compiled_as(self, dispatcher: int, name: Name) -> int:
        """Numba's result for the specialisation of that name, or 0."""
        heap = self._heap
        for _, result in heap.entries(heap.attributes(dispatcher).get("overloads", 0)):
            description = heap.attributes(heap.attributes(result)["fndesc"])
            if heap.text(description["mangled_name"]) == name.core:
                return result
        return 0

    def _dispatcher(self, name: Name) -> Any:
        found = [
            dispatcher
            for qualname, dispatcher in self._dispatcher_types
            if name.path.endswith(qualname)
            and "_DispatcherBase" in self._heap.class_of(dispatcher).lineage
            and self._compiled_as(dispatcher, name)
        ]
        self._require_one_place([self._heap.attributes(each)["py_func"] for each in found])
        return self._copier.copy(found[0]) if found else None

    def _require_one_place(self, functions: list[int]) -> None:
        if len({self._heap.field(function, "code") for function in functions}) > 1:
            raise Failure("several functions have its name, and any could be its source")

    @functools.cached_property
    def _tracked(self) -> dict[str, list[int]]:
        """The slow way, for what Numba keeps no list of."""
        heap = self._heap
        found: dict[str, list[int]] = {"function": [], "UFuncDispatcher": [], "CFunc": []}
        found.update({"GUFuncBuilder": [], "ParallelGUFuncBuilder": []})
        for address in heap.tracked(self._copier.modules["sys"]):
            name = heap.class_of(address).name
            if name in found:
                found[name].append(address)
        return found

    def _kernels(self, name: Name) -> list[Kernel]:
        heap, copier = self._heap, self._copier
        for callback in self._tracked["CFunc"]:
            own = heap.attributes(callback)
            if heap.text_or_empty(own.get("_wrapper_name")) == "cfunc." + name.core:
                function, local_types = copier.fields(own["_compiler"], "py_func", "locals")
                return [Kernel(function, local_types, copier.signature(own["_sig"]))]
        for dispatcher in self._tracked["UFuncDispatcher"]:
            if result := self._compiled_as(dispatcher, name):
                signature = copier.signature(heap.attributes(result)["signature"])
                function, local_types = copier.fields(dispatcher, "py_func", "locals")
                return [Kernel(function, local_types, signature, self._layouts(name, dispatcher))]
        functions = [
            each
            for ending, each in self._function_endings
            if name.path.endswith(ending) and self._path_of(each) == name.path
        ]
        self._require_one_place(functions)
        layouts = self._layouts(name, 0)
        return [Kernel(copier.copy(each), layouts=layouts) for each in functions[:_MOST_GUESSES]]

    @functools.cached_property
    def _function_endings(self) -> list[tuple[str, int]]:
        """Every function, with what its path must end in. Whole paths are slow to work out."""
        heap, found = self._heap, []
        for function in self._tracked["function"]:
            last = heap.text_or_empty(heap.field(function, "qualname")).rpartition(".")[2]
            found.append((last if last.isascii() and last.isidentifier() else "", function))
        return found

    def _path_of(self, function: int) -> str:
        heap = self._heap
        module = heap.text_or_empty(heap.field(function, "module")) or "<dynamic>"
        return symbols.escape(f"{module}.{heap.text_or_empty(heap.field(function, 'qualname'))}")

    def _layouts(self, name: Name, dispatcher: int) -> tuple[str, ...]:
        """What a generalised ufunc's layout, such as "(n)->()", may be."""
        heap = self._heap
        if name.prefix != "__gufunc__.":
            return ()
        for builder in self._tracked["GUFuncBuilder"] + self._tracked["ParallelGUFuncBuilder"]:
            own = heap.attributes(builder)
            if own.get("nb_func") == dispatcher:
                return (heap.text(own["signature"]),)
        found = (layout for own, layout in self._ufuncs if name.path.endswith(symbols.escape(own)))
        return tuple(dict.fromkeys(found))

    @functools.cached_property
    def _ufuncs(self) -> list[tuple[str, str]]:
        """Names and layouts. The collector tracks no ufuncs, but they lie among its objects."""
        cls = self._copier.module_namespace("numpy")["ufunc"]
        return [each for at in self._heap.memory.find_word(cls) for each in self._ufunc(at - 8)]

    def _ufunc(self, address: int) -> Iterator[tuple[str, str]]:
        memory = self._heap.memory
        try:
            if memory.word(address) and memory.integer(address + _UFUNC_HAS_LAYOUT) == 1:
                name, layout = (memory.word(address + at) for at in (_UFUNC_NAME, _UFUNC_LAYOUT))
                yield memory.c_string(name), memory.c_string(layout)
        except Failure:
            return

    @functools.cached_property
    def _overloads(self) -> list[Recipe]:
        """Every @overload, @overload_method and @overload_attribute of the user's."""
        heap, copier, found = self._heap, self._copier, []
        templates = copier.module_namespace("numba.core.typing.templates")
        for kind in ("Function", "Method", "Attribute"):
            for template in heap.subclasses(templates[f"_Overload{kind}Template"]):
                own = heap.class_namespace(template)
                if "_overload_func" not in own:
                    continue
                function = heap.word(own["_overload_func"] + 16)  # in a staticmethod
                if self._is_users(function) or self._is_users(own["key"]):
                    inline = heap.attributes(heap.word(own["_inline"] + 16))["_inline"]
                    names = ("key", "_attr", "_jit_options", "_strict", "prefer_literal")
                    parts = copier.copy_all([function, inline, *map(own.get, names)])
                    found.append(Recipe("overload", template, kind.lower(), *parts))
        return found

    def _is_users(self, function: int) -> bool:
        heap = self._heap
        if heap.class_of(function).name != "function":
            return False
        home = heap.namespace(heap.field(function, "globals")).get("__name__")
        return not is_runtime(heap.text_or_empty(home))

    def _extensions_of(self, root: Any) -> list[Recipe]:
        """The overloads that the code may use: all but those of functions that it never names."""
        chosen: list[Recipe] = []
        while True:
            used = set(reachable(root, chosen))
            more = [
                each
                for each in self._overloads
                if each not in used
                and (each.parts[4] in used or getattr(each.parts[4], "kind", "") != "function")
            ]
            if not more:
                return chosen
            chosen += more
