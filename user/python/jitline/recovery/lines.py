"""Copies the functions behind live objects, and compiles them again with lines or with cures."""

from __future__ import annotations

import hashlib
import importlib
import linecache
import os
import sys
import traceback
import types
import warnings
from typing import Any

from .. import source_check
from . import Failure, explaining, heap, pairing, set_order
from .copier import reachable
from .finder import Finder, Origin
from .memory import Memory
from .service import Channel
from .symbols import Image

_COPY_ATTEMPTS = 3  # The target runs on, and may change what is being read.
_IGNORED_SETTINGS = ("DUMP_", "DEBUG_", "CACHE_", "THREADING_LAYER", "CHROME_TRACE")


def _reason(error: Exception, done: str = "copied") -> str:
    traceback.print_exception(type(error), error, error.__traceback__)
    return str(error) if isinstance(error, Failure) else f"it could not be {done} ({error!r:.200})"


def _start_numba(settings: dict[str, Any]) -> Any:
    sys.path[:] = settings["path"]
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ.update(settings["environment"], NUMBA_THREADING_LAYER="workqueue")
    warnings.simplefilter("ignore")
    try:
        numba = importlib.import_module("numba")
    except Exception as error:
        raise Failure(f"importing numba failed ({error!r:.200})") from None
    if numba.__version__ != settings["version"]:
        raise Failure(f"Numba {settings['version']} was replaced after the process started")
    for name, value in settings["config"].items():
        if not name.startswith(_IGNORED_SETTINGS):
            setattr(numba.core.config, name, value)
    if settings["hash_secret"]:
        set_order.install(settings["hash_secret"])
    return importlib.import_module(".compiling", __package__).Compiler()


def _functions(origin: Origin) -> list[tuple[types.CodeType, str]]:
    """The code of each function that was copied for it, with its module's `__file__`."""
    recipes = reachable(origin.dispatcher, origin.kernels, origin.extensions)
    return [(it.parts[0], it.parts[3]["__file__"]) for it in recipes if it.kind == "function"]


class Lines:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._images: dict[int, Image] = {}
        self._origins: dict[int, Origin] = {}
        self._settings: dict[str, Any] = {}
        self._compiler: Any = None

    def _find(self, request: Any, errors: dict[int, Exception]) -> None:
        memory = Memory(self._channel.fetch)
        finder = Finder(heap.Heap(memory, request["modules"]), request["registered"])
        if not self._settings:
            self._settings = finder.settings(request["hash_secret"])
            source_check.directories += self._settings["path"][:1]
        for each in request["objects"]:
            number = each["id"]
            try:
                if number not in self._origins:
                    origin = finder.find(self._images[number], each["position"])
                    for code, _ in _functions(origin):
                        if cell := finder.cell(code.co_filename):
                            linecache.cache[code.co_filename] = (0, None, cell, code.co_filename)
                    self._origins[number] = origin
            except Exception as error:
                errors[number] = error

    def copy(self, request: Any, data: bytes) -> None:
        numbers = [each["id"] for each in request["objects"]]
        for each in request["objects"]:
            self._images[each["id"]] = Image(data[each["start"] : each["start"] + each["size"]])
        errors: dict[int, Exception] = {}
        for _ in range(_COPY_ATTEMPTS):
            try:
                self._find(request, errors)
            except Exception as error:
                errors = dict.fromkeys(numbers, error)
            if all(it in self._origins or type(errors[it]) is Failure for it in numbers):
                break
        described = [
            self._describe(number)
            if number in self._origins
            else {"reason": _reason(errors[number])}
            for number in numbers
        ]
        self._channel.send({"objects": described})

    def _describe(self, number: int) -> Any:
        """Which files are still its source, and a digest of all that decides its lines."""
        origin = self._origins[number]
        files: dict[str, list[Any]] = {}
        for code, module_file in _functions(origin):
            files.setdefault(source_check.locate(code, module_file), []).append(code)
        places = [(path, [source_check.essence(it) for it in files[path]]) for path in files]
        pieces = [
            pairing.twins(origin.image, name).index(name.core)
            for name in self._images[number].own_names()
            if name.core in origin.image.names
        ]
        declared = [it.parts[4] for it in reachable(origin.dispatcher) if it.kind == "dispatcher"]
        version = self._settings["version"]
        identity = repr((places, pieces, declared, version)).encode(errors="replace")
        sources = [
            (source_check.path_checksum(path), source_check.checksum(path, it))
            for path, it in files.items()
        ]
        return {"digest": hashlib.sha256(identity).hexdigest(), "sources": sources}

    def _started(self) -> Any:
        self._compiler = self._compiler or _start_numba(self._settings)
        return self._compiler

    def find_pranges(self, request: Any, _: bytes) -> None:
        found = explaining.find_pranges(request["loops"], self._origins.values())
        self._channel.send({"loops": found})

    def explain(self, request: Any, _: bytes) -> None:
        def prepare() -> Any:
            return self._started().laboratory(self._origins[request["id"]])

        try:
            reply = {"loops": explaining.explain(request["loops"], prepare)}
        except Exception as error:
            return self._channel.send({"reason": _reason(error, "looked into")})
        self._channel.send(reply)

    def _pair(self, number: int) -> dict[int, pairing.Counterpart]:
        compiler, origin = self._started(), self._origins[number]
        functions = self._images[number].functions.values()
        best: dict[int, pairing.Counterpart] = {}
        for root in compiler.attempts(origin):
            roots = origin.name.core, root
            pairs = pairing.Pairing(
                origin.image, roots, compiler.images, compiler.known_counterpart
            )
            found = {each.address: it for each in functions if (it := pairs.find(each))}
            best = max(best, found, key=len)
            if all(each.address in found for each in functions if each.is_own):
                break
        return best

    def compile(self, request: Any, _: bytes) -> None:
        try:
            pairs = self._pair(request["id"])
        except Exception as error:
            return self._channel.send({"reason": _reason(error)})
        images = list(dict.fromkeys(pair.image for pair in pairs.values()))
        functions = [
            {"address": address, "image": images.index(pair.image), "symbol": pair.symbol}
            for address, pair in pairs.items()
        ]
        reply = {"functions": functions, "images": [len(image.data) for image in images]}
        self._channel.send(reply, b"".join(image.data for image in images))
