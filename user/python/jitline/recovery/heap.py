"""Reads the objects of another CPython process, which are known here by their addresses."""

from __future__ import annotations

import dis
import struct
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import Failure, layout
from .layout import VERSION
from .memory import Memory, Unreadable

_MOST_TRACKED = 20_000_000
_OBJECT_MEMBERS = (6, 16)  # T_OBJECT and T_OBJECT_EX
_LOCAL, _CELL, _FREE = 0x20, 0x40, 0x80


class Class(NamedTuple):
    address: int
    name: str  # with its module's in front, if it is written in C
    flags: int
    lineage: tuple[str, ...]  # the names of it and its bases


def _plain_instructions(adaptive: bytes) -> bytes:
    """Undoes what the interpreter does to bytecode as it runs it."""
    private: Any = dis
    caches = private._inline_cache_entries
    plain, at = bytearray(len(adaptive)), 0
    while at < len(adaptive):
        operation = private._deoptop(adaptive[at])
        name = dis.opname[operation]
        if name.startswith(("INSTRUMENTED", "ENTER_EXECUTOR")):
            raise Failure("a debugger or coverage tool has rewritten its bytecode")
        plain[at : at + 2] = operation, adaptive[at + 1]
        at += 2 + 2 * (caches.get(name, 0) if isinstance(caches, dict) else caches[operation])
    return bytes(plain)


class Heap:
    def __init__(self, memory: Memory, module_tables: list[int]) -> None:
        """`module_tables` has the address of `sys.modules` in each of its interpreters."""
        if "t" in sys.abiflags or VERSION > (3, 14):
            raise Failure("recovery needs CPython 3.9 to 3.14, with the GIL")
        if not module_tables:
            raise Failure("the process's modules could not be found")
        self.memory = memory
        self.word = memory.word
        self._module_tables = module_tables
        self._classes: dict[int, Class] = {}
        self._texts: dict[int, str] = {}
        self._namespaces: dict[int, dict[str, int]] = {}
        self._members: dict[int, dict[str, tuple[int, int]]] = {}
        (name, _), *_ = self.entries(module_tables[0])
        self._str = self.word(name + 8)

    def as_class(self, address: int) -> Class:
        if address not in self._classes:
            bases = self.items(self.word(address + layout.TYPE_MRO))
            names = tuple(self.memory.c_string(self.word(b + layout.TYPE_NAME)) for b in bases)
            if not names:
                raise Unreadable("the process changed a value while it was being copied")
            flags = self.word(address + layout.TYPE_FLAGS)
            self._classes[address] = Class(address, names[0], flags, names)
        return self._classes[address]

    def class_of(self, address: int) -> Class:
        return self.as_class(self.word(address + 8))

    def text(self, address: int) -> str:
        if address not in self._texts:
            length, state = self.word(address + 16), self.word(address + 32)
            width, is_compact, is_ascii = state >> 2 & 7, state & 32, state & 64
            start = address + (layout.ASCII_HEADER if is_ascii else layout.TEXT_HEADER)
            if not is_compact:
                start = self.word(address + layout.TEXT_HEADER)
            data = self.memory.read(start, length * width)
            if width == 1:
                self._texts[address] = data.decode("latin-1")
            else:
                self._texts[address] = "".join(
                    map(chr, memoryview(data).cast("H" if width == 2 else "I"))
                )
        return self._texts[address]

    def text_or_empty(self, address: int | None) -> str:
        return self.text(address) if address and self.word(address + 8) == self._str else ""

    def byte_string(self, address: int) -> bytes:
        return self.memory.read(address + layout.BYTES_HEADER, self.word(address + 16))

    def integer(self, address: int) -> int:
        size = self.memory.integer(address + 16, 8)
        if VERSION >= (3, 12):
            size = (size >> 3) * (1 - (size & 3))
        digits = memoryview(self.memory.read(address + 24, 4 * abs(size))).cast("I")
        magnitude = sum(digit << 30 * place for place, digit in enumerate(digits))
        return -magnitude if size < 0 else magnitude

    def floats(self, address: int, count: int) -> tuple[float, ...]:
        return struct.unpack(f"{count}d", self.memory.read(address + 16, 8 * count))

    def items(self, address: int) -> tuple[int, ...]:
        """Of a tuple."""
        return self.memory.words(address + layout.TUPLE_HEADER, self.word(address + 16))

    def list_items(self, address: int) -> tuple[int, ...]:
        return self.memory.words(self.word(address + 24), self.word(address + 16))

    def set_items(self, address: int) -> list[int]:
        table = self.memory.words(self.word(address + 40), 2 * (self.word(address + 32) + 1))
        return [key for key, code in zip(table[::2], table[1::2]) if key and code != 2**64 - 1]

    def referent(self, weak_reference: int) -> int:
        """0 if it has died."""
        address = self.word(weak_reference + 16)
        return 0 if not address or self.class_of(address).name == "NoneType" else address

    def _entries(self, keys: int, values: int) -> list[tuple[int, int]]:
        if VERSION >= (3, 11):
            _, index_bits, kind = self.memory.read(keys + 8, 3)
            count, start, width = self.word(keys + 24), 32 + (1 << index_bits), 2 if kind else 3
        else:
            size, count, width = self.word(keys + 8), self.word(keys + 32), 3
            start = 40 + size * (1 if size <= 0xFF else 2 if size <= 0xFFFF else 4)
        table = self.memory.words(keys + start, count * width)
        held = table[width - 1 :: width]
        if values and VERSION >= (3, 13):
            held = self.memory.words(values + 8, min(count, self.memory.read(values, 1)[0]))
        elif values:
            held = self.memory.words(values, count)
        return [pair for pair in zip(table[width - 2 :: width], held) if pair[0] and pair[1]]

    def entries(self, address: int) -> list[tuple[int, int]]:
        """The keys and values of a dict."""
        return self._entries(self.word(address + 32), self.word(address + 40)) if address else []

    def _named(self, entries: list[tuple[int, int]]) -> dict[str, int]:
        texts = self._texts
        return {texts.get(key) or self.text_or_empty(key): value for key, value in entries}

    def namespace(self, address: int) -> dict[str, int]:
        """A dict whose keys are strings."""
        if address not in self._namespaces:
            self._namespaces[address] = self._named(self.entries(address))
        return self._namespaces[address]

    def class_namespace(self, address: int) -> dict[str, int]:
        return self.namespace(self.word(address + layout.TYPE_DICT))

    def class_attribute(self, address: int, name: str) -> int:
        """Its own or a base's; 0 if there is none."""
        bases = self.items(self.word(address + layout.TYPE_MRO))
        return next(filter(None, (self.class_namespace(base).get(name) for base in bases)), 0)

    def subclasses(self, address: int) -> Iterator[int]:
        for _, reference in self.entries(self.word(address + layout.TYPE_SUBCLASSES)):
            if subclass := self.referent(reference):
                yield subclass

    def members(self, cls: Class) -> dict[str, tuple[int, int]]:
        """The C type and offset of each slot."""
        if cls.address not in self._members:
            found = self._members[cls.address] = {}
            for base in self.items(self.word(cls.address + layout.TYPE_MRO)):
                for name, value in self.class_namespace(base).items():
                    if self.class_of(value).name == "member_descriptor":
                        member = self.word(value + layout.DESCRIPTOR_MEMBER)
                        kind = self.memory.integer(member + layout.MEMBER_TYPE)
                        found[name] = kind, self.word(member + layout.MEMBER_OFFSET)
        return self._members[cls.address]

    def _own_entries(self, address: int, cls: Class) -> list[tuple[int, int]]:
        if VERSION < (3, 11) or not cls.flags & layout.MANAGED_DICT:
            offset = self.memory.integer(cls.address + layout.TYPE_DICT_OFFSET, 8)
            if offset < 0:  # From the end of an object with items, such as an int's digits.
                base, each = self.memory.words(cls.address + layout.TYPE_SIZE, 2)
                offset += (base + abs(self.memory.integer(address + 16, 8)) * each + 7) & ~7
            return self.entries(self.word(address + offset)) if offset > 0 else []
        dictionary, values = self.word(address - 24), 0
        if VERSION == (3, 11):
            values = self.word(address - 32)
        elif VERSION == (3, 12) and dictionary & 1:
            values = dictionary + 1
        elif VERSION >= (3, 13) and not dictionary and cls.flags & layout.INLINE_VALUES:
            values = address + self.word(cls.address + layout.TYPE_SIZE)
        if values:
            return self._entries(self.word(cls.address + layout.TYPE_SHARED_KEYS), values)
        return self.entries(dictionary)

    def attributes(self, address: int) -> dict[str, int]:
        """What an instance holds: in its dict, its slots, or as a named tuple."""
        cls = self.class_of(address)
        found = self._named(self._own_entries(address, cls))
        for name, (kind, offset) in self.members(cls).items():
            if kind in _OBJECT_MEMBERS and name != "__dict__" and self.word(address + offset):
                found[name] = self.word(address + offset)
        if "tuple" in cls.lineage and (fields := self.class_attribute(cls.address, "_fields")):
            found.update(zip(map(self.text, self.items(fields)), self.items(address)))
        return found

    def field(self, function: int, name: str) -> int:
        return self.word(function + layout.FUNCTION[name])

    def constant(self, address: int) -> Any:
        """What a code object can hold."""
        readers: dict[str, Any] = {
            "NoneType": lambda _: None,
            "ellipsis": lambda _: Ellipsis,
            "bool": lambda at: bool(self.integer(at)),
            "str": self.text,
            "bytes": self.byte_string,
            "int": self.integer,
            "float": lambda at: self.floats(at, 1)[0],
            "complex": lambda at: complex(*self.floats(at, 2)),
            "tuple": lambda at: tuple(map(self.constant, self.items(at))),
            "frozenset": lambda at: frozenset(map(self.constant, self.set_items(at))),
            "slice": lambda at: slice(*map(self.constant, self.memory.words(at + 16, 3))),
            "code": self.code,
        }
        name = self.class_of(address).name
        if name not in readers:
            raise Failure(f"a constant of type {name} cannot be copied")
        return readers[name](address)

    def code(self, address: int) -> types.CodeType:
        fields = {
            name: self.constant(self.word(address + offset))
            for name, offset in layout.CODE_OBJECTS.items()
        }
        for name, offset in layout.CODE_INTEGERS.items():
            fields[name] = self.memory.integer(address + offset)
        if VERSION >= (3, 11):
            size = 2 * self.word(address + 16)
            adaptive = self.memory.read(address + layout.CODE_INSTRUCTIONS, size)
            fields["code"] = _plain_instructions(adaptive)
            names = self.constant(self.word(address + layout.CODE_LOCAL_NAMES))
            kinds = self.byte_string(self.word(address + layout.CODE_LOCAL_KINDS))
            for field, mask in (("varnames", _LOCAL), ("cellvars", _CELL), ("freevars", _FREE)):
                fields[field] = tuple(name for name, kind in zip(names, kinds) if kind & mask)
        changes = {f"co_{name}": each for name, each in fields.items()}
        return _plain_instructions.__code__.replace(**changes)

    def modules(self) -> dict[str, int]:
        """`sys.modules`, of the interpreter that has Numba."""
        tables = [self.namespace(address) for address in self._module_tables]
        return next((each for each in tables if "numba" in each), tables[0])

    def module_namespace(self, module: int) -> dict[str, int]:
        return self.namespace(self.word(module + 16))

    def _ring(self, member: int) -> Iterator[int]:
        """The target relinks a ring while it is read, so it may close anywhere."""
        link = member - 16
        seen = {link, 0}
        while len(seen) < _MOST_TRACKED and (link := self.word(link) & ~3) not in seen:
            seen.add(link)
            yield link + 16

    def tracked(self, member: int) -> Iterator[int]:
        """The objects that the garbage collector knows, found from one of them.

        Each generation is a ring through a head in the interpreter's state. The heads lie side by
        side, and each has two counters where an object has its count of references.
        """
        heads = []
        yield member
        for address in self._ring(member):
            if self._is_object(address):
                yield address
            else:
                heads.append(address)
        for head in heads[:1]:
            for neighbour in (head + 24 * step for step in (-3, -2, -1, 1, 2, 3, 4)):
                try:
                    following = self.word(neighbour - 16) & ~3
                    if self.word(following + 8) & ~3 == neighbour - 16:
                        yield from filter(self._is_object, self._ring(neighbour))
                except Unreadable:
                    continue

    def _is_object(self, address: int) -> bool:
        try:
            cls = self.word(address + 8)
            return cls in self._classes or (
                "type" in self.class_of(cls).lineage and bool(self.as_class(cls))
            )
        except Unreadable:
            return False
