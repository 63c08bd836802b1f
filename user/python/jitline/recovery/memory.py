"""Another process's memory, fetched in pieces and kept for the length of one copy."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator

from . import Failure

_PAGE = 4096
_PIECE = 65536
_LARGEST_READ = 64 << 20
_WORD = struct.Struct("Q")


class Unreadable(Failure):
    """The process has ended, or has freed what was being read."""


class Memory:
    def __init__(self, fetch: Callable[[int, int], bytes]) -> None:
        """`fetch` gives the bytes at an address, or fewer if a page is missing."""
        self._fetch = fetch
        self._pieces: dict[int, bytes] = {}

    def _piece(self, start: int) -> bytes:
        piece = self._fetch(start, _PIECE)
        if len(piece) < _PIECE:  # A mapping starts or ends inside it.
            pages = [self._fetch(page, _PAGE) for page in range(start, start + _PIECE, _PAGE)]
            if not any(pages):
                raise Unreadable("the process changed a value while it was being copied")
            piece = b"".join(page.ljust(_PAGE, b"\0") for page in pages)
        self._pieces[start] = piece
        return piece

    def read(self, address: int, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_READ or (size and not _PAGE <= address < 1 << 56):
            raise Unreadable("the process changed a value while it was being copied")
        parts = []
        while size:
            offset = address % _PIECE
            piece = self._pieces.get(address - offset) or self._piece(address - offset)
            parts.append(piece[offset : offset + size])
            address, size = address + len(parts[-1]), size - len(parts[-1])
        return b"".join(parts)

    def word(self, address: int) -> int:
        offset = address % _PIECE
        piece = self._pieces.get(address - offset)
        if piece is None or offset > _PIECE - 8:
            piece, offset = self.read(address, 8), 0
        value: int = _WORD.unpack_from(piece, offset)[0]
        return value

    def words(self, address: int, count: int) -> tuple[int, ...]:
        data = self.read(address, 8 * count)
        return struct.unpack(f"{count}Q", data)

    def integer(self, address: int, size: int = 4) -> int:
        return int.from_bytes(self.read(address, size), "little", signed=True)

    def c_string(self, address: int) -> str:
        text = b""
        while b"\0" not in text and len(text) < _PAGE:
            text += self.read(address + len(text), 64 - (address + len(text)) % 64)
        return text.partition(b"\0")[0].decode(errors="replace")

    def find_word(self, value: int) -> Iterator[int]:
        """Where `value` stands in the pieces that were fetched so far."""
        wanted = _WORD.pack(value)
        for start, piece in list(self._pieces.items()):
            offset = piece.find(wanted)
            while offset >= 0:
                yield start + offset
                offset = piece.find(wanted, offset + 8)
