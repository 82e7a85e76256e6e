"""A speech server on loopback that keeps strictly to vLLM-Omni's documented request.

To serve the real `lite` engine, failing on a fifth of the requests:

    python -m standins.speech_server --port 8091 --engine lite --faults 0.2 --delay 0.5
"""

import argparse
import base64
import io
import json
import os
import random
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

import soundfile
from pydantic import BaseModel, Field

from hearbuild.audio.io import RATE, resample
from hearbuild.cache import audio_digest
from hearbuild.models import Line

MODEL = "loopback/speaker"
OUTPUT_RATE = 24_000


class SpeechRequest(BaseModel, extra="forbid", strict=True):
    input: str = Field(pattern=r"\S")
    model: str | None = None
    voice: Literal["default"] | None = None
    response_format: Literal["wav"] = "wav"
    speed: float = Field(1.0, ge=0.25, le=4)
    seed: int = Field(0, ge=0, lt=2**63)
    max_new_tokens: int | None = Field(None, ge=1, le=4096)
    extra_params: dict[Literal["lang"], str] | None = None
    task_type: Literal["Base"] | None = None
    language: Literal["Chinese", "Spanish"] | None = None
    ref_audio: str = Field(pattern=r"^data:audio/(wav|flac);base64,")
    ref_text: str | None = Field(None, pattern=r"\S")
    x_vector_only_mode: bool | None = None

    def reference(self):
        if not self.ref_text and not self.x_vector_only_mode:
            raise ValueError("ref_text is needed, unless x_vector_only_mode is on")
        data = base64.b64decode(self.ref_audio.partition(",")[2], validate=True)
        samples, rate = soundfile.read(io.BytesIO(data), dtype="float32")
        if not 1 <= len(samples) / rate <= 30:
            raise ValueError("The reference must last 1 to 30 s")
        return resample(samples, rate)


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    sent: int | None = None  # bytes of the body, before the connection is closed
    seconds_a_byte: float = 0


def wav(samples, rate=RATE, subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format="WAV", subtype=subtype)
    return file.getvalue()


def error(status, message="no", **headers):
    body = json.dumps({"error": {"message": message, "param": None, "code": status}}).encode()
    return Reply(body, status, {name.replace("_", "-"): text for name, text in headers.items()})


# What each makes of the reply that was due. None closes the connection without one.
PASSING_FAULTS = {
    "429": lambda _: error(429, retry_after="1"),
    "500": lambda _: error(500),
    "502 from a proxy": lambda _: Reply(b"<html>Bad Gateway</html>", 502),
    "503": lambda _: error(503),
    "400 out of memory": lambda _: error(400, "Speech generation failed: out of memory"),
    "no reply": lambda _: None,
    "short body": lambda due: replace(due, sent=len(due.body) // 2),
    "short wav": lambda due: replace(due, body=due.body[: len(due.body) // 2]),
    "json": lambda _: Reply(b'{"status": "queued"}'),
    "html": lambda _: Reply(b"<html>Please wait</html>"),
    "empty": lambda _: Reply(),
}


class Loopback(ThreadingHTTPServer):
    """`tamper` gets each valid request, and the reply that is due to it, and gives the reply."""

    request_queue_size = 128

    def __init__(self, engine, port=0, key=None, tamper=None, model=MODEL, pace=0.46):
        super().__init__(("127.0.0.1", port), Handler)
        self.engine, self.key, self.model, self.seconds_a_word = engine, key, model, pace
        self.tamper = tamper or (lambda _, due: due)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.paths, self.requests, self._voices = [], [], {}
        self._speaking = threading.Lock()

    def answer(self, path, headers, body):
        self.paths.append(path)
        if self.key and headers["Authorization"] != f"Bearer {self.key}":
            return error(401, f"Wrong key {headers['Authorization']} for {self.url}")
        if path != "/v1/audio/speech":
            return Reply(b'{"detail": "Not Found"}', 404)
        try:
            request = SpeechRequest.model_validate_json(body)
            reference = request.reference()
        except (ValueError, soundfile.SoundFileError) as problem:
            return error(400, str(problem))
        if request.model not in (None, self.model):
            return error(404, f"The model `{request.model}` does not exist.")
        self.requests.append(request)
        take = resample(self._speak(request, reference), RATE, OUTPUT_RATE)
        headers = {"content-type": "audio/wav", "x-audio-truncated": "false"}
        return self.tamper(request, Reply(wav(take, OUTPUT_RATE), headers=headers))

    def _speak(self, request, reference):
        seconds = len(request.input.split()) * self.seconds_a_word / request.speed
        line = Line(request.input, seconds, request.seed, request.seed % 4)
        with self._speaking:
            if (key := audio_digest(reference)) not in self._voices:
                self._voices[key] = self.engine.prepare(reference)
            return self.engine.speak(line, self._voices[key])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if (reply := self.server.answer(self.path, self.headers, body)) is None:
            return
        with suppress(ConnectionError):  # The client may have stopped waiting.
            self.send_response(reply.status)
            for name, value in {"content-length": len(reply.body), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            body = reply.body[: reply.sent]
            step = 1 if reply.seconds_a_byte else 2**20
            for start in range(0, len(body), step):
                self.wfile.write(body[start : start + step])
                time.sleep(reply.seconds_a_byte)

    def log_message(self, *_):
        pass


def serving(engine, **options):
    return in_a_thread(Loopback(engine, **options))


@contextmanager
def in_a_thread(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _real_engine():
    from hearbuild.models.registry import find_engine, load
    from hearbuild.settings.models import ModelSettings

    return load(find_engine(ModelSettings(set="lite")), "cpu", 1)


def main():
    from standins.tones import ToneModels

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--engine", choices=["lite", "tones"], default="lite")
    parser.add_argument("--faults", type=float, default=0, help="the share of requests that fail")
    parser.add_argument("--delay", type=float, default=0, help="seconds added to each reply")
    given, rng = parser.parse_args(), random.Random()  # A restart fails in other ways.

    def tamper(_, due):
        time.sleep(given.delay)
        fault = rng.choice(list(PASSING_FAULTS)) if rng.random() < given.faults else None
        print(fault or "spoke", flush=True)
        return PASSING_FAULTS[fault](due) if fault else due

    engine, pace = (_real_engine(), 0.3) if given.engine == "lite" else (ToneModels(), 0.46)
    key = os.environ.get("HEARBUILD_ENGINE_API_KEY")
    with Loopback(engine, given.port, key, tamper, pace=pace) as server:
        print("ready", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
