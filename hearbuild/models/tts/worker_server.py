"""What runs in an engine's own environment: it answers the requests of `worker_client.py`.

The form of their messages is here too. That environment has few libraries, so mind what this file
imports, and what those modules import in turn.
"""

import io
import json
import socket
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearbuild.errors import InputError
from hearbuild.models import Line, Voice
from hearbuild.models.engines import import_plugin
from hearbuild.models.runtime import one_line, precision
from hearbuild.settings.models import ModelSettings

_LENGTH = struct.Struct("!Q")


@dataclass(frozen=True)
class Message:
    """A request or a reply, sent as JSON and NumPy's own format.

    It is not pickled, since the two sides' libraries may differ.
    """

    kind: str  # a request's name; or for a reply `done`, `refused` (bad input) or `failed`
    values: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)


def encode(message: Message) -> bytes:
    """A message as bytes for the channel, with its length first."""
    body = io.BytesIO()
    body.write(json.dumps([message.kind, message.values, list(message.arrays)]).encode() + b"\n")
    for array in message.arrays.values():
        np.save(body, array, allow_pickle=False)
    return _LENGTH.pack(body.tell()) + body.getvalue()


def receive(channel: socket.socket) -> Message:
    """Reads the next message. Raises EOFError if the other side has gone."""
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


class _EngineServer:
    """Holds the plug-in and the loaded engine between requests."""

    _engine: Any
    on_gpu = False

    def answer(self, request: Message) -> Message:
        values, arrays = request.values, request.arrays
        match request.kind:
            case "import":
                self._plugin = import_plugin(values["target"])
                return Message("done")
            case "find":
                files = self._plugin.find_files(ModelSettings.model_validate(values))
                return Message("done", {"files": [str(file) for file in files]})
            case "load":
                self.on_gpu = values["device"] != "cpu"
                files = list(map(Path, values["files"]))
                self._engine = self._plugin.open(files, values["device"], values["language"])
                return Message("done")
            case "prepare":
                return Message(
                    "done", arrays=self._engine.prepare(arrays["reference"], *values["transcript"])
                )
            case "speak":
                take = self._engine.speak(Line(**values), dict(arrays))
                return Message("done", arrays={"take": np.asarray(take)})
            case "speak_several":
                line = Line(**values["line"])
                takes = enumerate(self._engine.speak_several(line, dict(arrays), values["count"]))
                return Message("done", arrays={f"take{n}": np.asarray(take) for n, take in takes})
            case "speak_batch":
                return self._speak_batch([Line(*line) for line in values["lines"]], arrays)
        raise ValueError(f"unknown request {request.kind}")

    def _speak_batch(self, lines: list[Line], arrays: Mapping[str, NDArray[Any]]) -> Message:
        voices: list[Voice] = [{} for _ in lines]
        for label, array in arrays.items():
            number, _, name = label.partition("/")
            voices[int(number)][name] = array
        takes = self._engine.speak_batch(lines, voices)
        failures = [str(take) if isinstance(take, Exception) else None for take in takes]
        spoken = {str(n): np.asarray(take) for n, take in enumerate(takes) if failures[n] is None}
        return Message("done", {"failures": failures}, spoken)


def serve(channel: socket.socket) -> None:
    """Answers requests until the channel closes."""
    server = _EngineServer()
    with suppress(EOFError):
        while True:
            request = receive(channel)
            try:
                with precision(tf32=server.on_gpu):
                    reply = encode(server.answer(request))
            except InputError as error:
                reply = encode(Message("refused", {"cause": str(error)}))
            except Exception as error:  # An engine fails in whatever way its library does.
                reply = encode(Message("failed", {"cause": one_line(error)}))
            channel.sendall(reply)
