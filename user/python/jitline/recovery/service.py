"""Answers jitline's requests. user/capture/recovery/helper.h describes the messages."""

from __future__ import annotations

import importlib
import json
import os
import struct
import sys
from typing import Any, BinaryIO

_HEADER = struct.Struct("II")


class Channel:
    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._requests = requests
        self._replies = replies

    def receive(self) -> tuple[Any, bytes]:
        header = self._requests.read(_HEADER.size)
        if len(header) < _HEADER.size:
            os._exit(0)
        text, data = (self._requests.read(size) for size in _HEADER.unpack(header))
        return json.loads(text) if text else None, data

    def send(self, message: Any, data: bytes = b"") -> None:
        text = json.dumps(message, ensure_ascii=False).encode(errors="replace")
        self._replies.write(_HEADER.pack(len(text), len(data)) + text + data)
        self._replies.flush()

    def fetch(self, address: int, size: int) -> bytes:
        self.send({"read": address, "size": size})
        return self.receive()[1]


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    """Each kind of request imports only what it needs, as the target may be about to end."""
    sys.setrecursionlimit(4000)
    release = f"3.{sys.version_info.minor}" + "t" * ("t" in sys.abiflags)
    channel, lines = Channel(requests, replies), None
    while True:
        request, data = channel.receive()
        if request["python"] != release:
            sys.exit(f"{sys.executable} is Python {release}, and no longer {request['python']}")
        if request["do"] == "check":
            verdict = importlib.import_module(".checking", __package__).check(request, data)
            channel.send({"verdict": verdict})
        else:
            lines = lines or importlib.import_module(".lines", __package__).Lines(channel)
            getattr(lines, request["do"])(request, data)
