"""Messages between hearbuild and an engine's worker.

They are JSON and NumPy's own format, not pickles, since the two sides' libraries may differ.
"""

import io
import json
import socket
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LENGTH = struct.Struct("!Q")


@dataclass(frozen=True)
class Message:
    """A request or a reply. `values` must be JSON."""

    kind: str  # a request's name; or for a reply `done`, `refused` (bad input) or `failed`
    values: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)


def encode(message: Message) -> bytes:
    body = io.BytesIO()
    body.write(json.dumps([message.kind, message.values, list(message.arrays)]).encode() + b"\n")
    for array in message.arrays.values():
        np.save(body, array, allow_pickle=False)
    return _LENGTH.pack(body.tell()) + body.getvalue()


def receive(channel: socket.socket) -> Message:
    """Raises EOFError if the other side has gone."""
    (length,) = _LENGTH.unpack(_read(channel, _LENGTH.size))
    body = io.BytesIO(_read(channel, length))
    kind, values, names = json.loads(body.readline())
    return Message(kind, values, {name: np.load(body, allow_pickle=False) for name in names})


def _read(channel: socket.socket, count: int) -> bytearray:
    data = bytearray()
    while len(data) < count:
        if not (part := channel.recv(count - len(data))):
            raise EOFError
        data += part
    return data
