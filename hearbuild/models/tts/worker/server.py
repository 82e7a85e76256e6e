"""The worker's side: answering hearbuild's requests with one engine."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import cast

import numpy as np

from hearbuild.errors import InputError
from hearbuild.models.engines import import_plugin
from hearbuild.models.protocols import BatchEngine, Engine, Line
from hearbuild.models.tts.worker.channel import Message, encode, receive
from hearbuild.models.weights import one_line
from hearbuild.settings.models import ModelSettings


class _EngineServer:
    _engine: Engine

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
                self._engine = self._plugin.load(list(map(Path, values["files"])), values["device"])
                return Message("done")
            case "prepare":
                return Message("done", arrays=self._engine.prepare(arrays["reference"]))
            case "speak":
                take = self._engine.speak(Line(**values), dict(arrays))
                return Message("done", arrays={"take": np.asarray(take)})
            case "speak_several":
                engine, line = cast(BatchEngine, self._engine), Line(**values["line"])
                takes = enumerate(engine.speak_several(line, dict(arrays), values["count"]))
                return Message("done", arrays={f"take{n}": np.asarray(take) for n, take in takes})
        raise ValueError(f"unknown request {request.kind}")


def serve(channel: socket.socket) -> None:
    """Answers requests until the channel closes."""
    server = _EngineServer()
    with suppress(EOFError):
        while True:
            request = receive(channel)
            try:
                reply = encode(server.answer(request))
            except InputError as error:
                reply = encode(Message("refused", {"cause": str(error)}))
            except Exception as error:  # An engine fails in whatever way its library does.
                reply = encode(Message("failed", {"cause": one_line(error)}))
            channel.sendall(reply)
