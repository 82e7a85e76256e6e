"""A chat server on loopback that checks each request, and knows a row only by what it is sent."""

import base64
import io
import json
import wave
from http.server import ThreadingHTTPServer
from typing import Literal, NamedTuple

import numpy as np
import soundfile
from pydantic import BaseModel

from hearbuild.release.shards import shard_rows
from standins.speech_server import Handler, Reply, error, in_a_thread
from tests.releases import shard_files

MODEL = "loopback/listener"


class _Strict(BaseModel, extra="forbid", strict=True):
    pass


class _Wav(_Strict):
    data: str
    format: Literal["wav"]


class _AudioPart(_Strict):
    type: Literal["input_audio"]
    input_audio: _Wav


class _TextPart(_Strict):
    type: Literal["text"]
    text: str


class _Message(_Strict):
    role: Literal["user"]
    content: str | tuple[_AudioPart, _TextPart]


class _Request(_Strict):
    model: str
    messages: tuple[_Message]
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    modalities: tuple[Literal["text"]] | None = None


class Asked(NamedTuple):
    text: str
    pcm: np.ndarray | None
    row: dict | None  # the one with just this audio and this question
    fields: dict


def completion(content, finish_reason="stop", prompt_tokens=None):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    usage = prompt_tokens and {"prompt_tokens": prompt_tokens}
    return Reply(json.dumps({"choices": [choice], "usage": usage}).encode())


def rightly(asked):
    """Only a row's own audio, sample for sample, gets its right answer."""
    if asked.row is None:
        return completion("I cannot tell.")
    return completion(json.dumps({"Answer": "ABCDEF"[asked.row["answer_idx"]]}))


def busy(status):
    return error(status, "busy", retry_after_ms="1")


class ChatServer(ThreadingHTTPServer):
    """`respond` gets each valid request, and gives the reply. None closes the connection."""

    request_queue_size = 128

    def __init__(self, release, respond, key):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond, self.key = respond, key
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.paths, self.asked, self._rows = [], [], {}
        for row in (row for file in shard_files(release) for row in shard_rows(file)):
            pcm, _ = soundfile.read(io.BytesIO(row["audio"]["bytes"]), dtype="int16")
            texts = {name: value for name, value in row.items() if "audio" not in name}
            self._rows.setdefault(hash(pcm.tobytes()), []).append(texts)

    @property
    def ids(self):
        """Of every row in the release."""
        return sorted(row["question_id"] for rows in self._rows.values() for row in rows)

    def take_ids(self):
        """Of the rows asked since the last call."""
        asked, self.asked = self.asked, []
        return sorted(each.row["question_id"] for each in asked if each.row)

    def answer(self, path, headers, body):
        self.paths.append(path)
        if self.key and headers["Authorization"] != f"Bearer {self.key}":
            return error(401, f"Wrong key {headers['Authorization']} for {self.url}")
        if path != "/v1/chat/completions":
            return Reply(b'{"detail": "Not Found"}', 404)
        try:
            request = _Request.model_validate_json(body)
            asked = self._read(request)
        except (ValueError, EOFError, wave.Error) as problem:
            return error(400, str(problem))
        if request.model != MODEL:
            return error(404, f"The model `{request.model}` does not exist.")
        self.asked.append(asked)
        return self.respond(asked)

    def _read(self, request):
        fields = request.model_dump(exclude={"model", "messages"}, exclude_unset=True)
        if isinstance(content := request.messages[0].content, str):
            return Asked(content, None, None, fields)
        data, text = base64.b64decode(content[0].input_audio.data, validate=True), content[1].text
        with wave.open(io.BytesIO(data)) as file:
            if file.getparams()[:3] != (1, 2, 16_000):
                raise ValueError("The audio must be mono, of 16 bits, at 16 kHz")
            frames = file.readframes(file.getnframes())
        rows = [row for row in self._rows.get(hash(frames), ()) if _is_asked(row, text)]
        return Asked(text, np.frombuffer(frames, np.int16), rows[0] if rows else None, fields)


def _is_asked(row, text):
    if "instruction" in row:
        return row["instruction"] == text
    lettered = [f"({letter}) {row['options'][n]}" for n, letter in enumerate("ABCDE")]
    has_options = row["subtaxonomy"] == "CVA" or all(line in text for line in lettered)
    return row["question"] in text and has_options


def chatting(release, respond=rightly, key=None):
    return in_a_thread(ChatServer(release, respond, key))
