"""The `server` engine: an OpenAI-style speech server that clones a voice. See docs/models.md.

Takes are asked for several at a time, through the server's refusals and restarts. A reply does not
say whether the line or the server is at fault. So after a failure the server must say a known
sentence in our stock voice. If it can, the line has used up a try. If it never can, the build
stops, and no swap is counted as failed.
"""

import asyncio
import base64
import io
import math
import os
import re
import ssl
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import soundfile

from hearbuild.audio.announcements import ANNOUNCEMENTS, announcement
from hearbuild.audio.io import RATE, Samples, resample, to_pcm
from hearbuild.audio.measures import trim_silence
from hearbuild.errors import BuildError, InputError
from hearbuild.models import BatchEngine, EngineFailedError, Line, Voice
from hearbuild.models.engines import (
    MAX_REFERENCE_SECONDS,
    EnginePlugin,
    amplified,
    without_directions,
)
from hearbuild.models.servers import (
    MAX_REPLY_BYTES,
    TOO_LARGE,
    bounded,
    key_in,
    message_in,
    quoted,
    unlogged,
)
from hearbuild.settings.base import ADDRESS_VARIABLE, KEY_VARIABLE, checked_address
from hearbuild.settings.models import ModelSettings

if TYPE_CHECKING:  # Every build imports this file, and few talk to a server.
    import httpx
    from tenacity import RetryCallState

_Body = dict[str, Any]

_HUB_NAME = re.compile(r"\w[\w.+-]*(/[\w.+-]+)?")
_INDEXTTS_2_5 = re.compile(r"index.?tts.?v?2[._-]5", re.IGNORECASE)

# In one group, after which takes are stored. More keep the server fuller, and a kill loses more.
_LINES_A_CONNECTION = 4
_CONNECT_SECONDS = 10.0
_PROBE = Line("This is a test of the speech server.", seconds=3, seed=0, attempt=0)
_CLOSE_ENOUGH = 0.15  # The time stretch corrects this much of a take's length.
_MIN_SPEED, _MAX_SPEED = 0.5, 2.0

# The most that any version of a model takes, by a part of its name. Others are given IndexTTS's.
_TOKENS_A_SECOND = {"voxcpm": 12.5, "qwen": 25.0}
_USUAL_TOKENS_A_SECOND = 50.0
_QWEN_LANGUAGES = {"es": "Spanish", "zh": "Chinese"}
_MOST_TOKENS = 1500  # IndexTTS's own limit

# What is accepted as a reply.
_MAX_SECONDS = 120
_RATES = range(8000, 192_001)
_MAX_CHANNELS = 8
_RIFF_HEADER, _CHUNK_HEADER = 12, 8
_UNKNOWN_LENGTH = b"\xff" * 4
_RAN_AWAY = "it stopped speaking at its limit of tokens"
_CHECK_ADDRESS = "Check the address, in models.engine_url or HEARBUILD_ENGINE_URL."

# How long to wait for what is more likely a mistake than a restart.
_SHORT_SECONDS = 15.0
_MAX_RETRY_AFTER_SECONDS = 120.0

SERVER = EnginePlugin(
    load=NotImplemented,  # It has no files: the registry makes it from a `SpeechServer`.
    licence="that of the model which the server ran",
    hub_name="",
    files=(),
    batches=True,
    languages=None,  # Only the server knows what its model speaks.
    takes_transcript=True,
    max_reference_seconds=MAX_REFERENCE_SECONDS,  # vLLM-Omni itself takes 1 to 30 s
)


@dataclass(frozen=True)
class SpeechServer:
    """Which server and model to ask, and how.

    This is sent to workers, so it holds no key: each reads that from its own environment.
    """

    url: str = field(repr=False)
    model: str
    has_speed_control: bool
    requests: int  # that each worker keeps in flight
    timeout: float  # seconds for one request
    wait: float  # seconds for a server that is down or busy
    language: str = "en"

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        """The server that the settings name. It does not connect, as a cached build needs none."""
        url = settings.engine_url or address_in_environment()
        if not url:
            raise InputError(
                f"The server engine has no address. Set {ADDRESS_VARIABLE} or models.engine_url "
                "to the base of the server's API, like http://HOST:8091/v1."
            )
        if not (model := (settings.engine_model or "").strip()):
            raise InputError(
                "The server engine has no model. Set models.engine_model to the name under which "
                "the server offers it, such as openbmb/VoxCPM2."
            )
        _api_key()  # refuses a malformed key now, and not in a worker
        return cls(
            url=url,
            model=model,
            has_speed_control=settings.engine_speed_control,
            requests=settings.engine_requests,
            timeout=settings.engine_timeout,
            wait=settings.engine_wait,
        )

    @property
    def must_be_told_language(self) -> bool:
        """Whether the model is IndexTTS 2.5, which otherwise takes any text for Chinese."""
        return bool(_INDEXTTS_2_5.search(self.model))

    @property
    def identity(self) -> tuple[str | bool, ...]:
        """What decides the audio, for cache keys. Another address of the model reuses the takes."""
        told = [self.language] if self.must_be_told_language else []
        return self.model, self.has_speed_control, *told

    @property
    def public_name(self) -> str:
        """The model's name if it is fit to publish. A server may name one by its folder's path."""
        return self.model if _HUB_NAME.fullmatch(self.model) else "the server's own files"

    def quote(self, text: str) -> str:
        """What the server or a library said, as a short line with no key or address in it."""
        return quoted(text, self.url, _api_key())


def address_in_environment() -> str | None:
    """The server's address from `HEARBUILD_ENGINE_URL`, checked, or None if that is not set."""
    address = os.environ.get(ADDRESS_VARIABLE, "").strip()
    return checked_address(address, ADDRESS_VARIABLE) if address else None


def _api_key() -> str:
    return key_in(KEY_VARIABLE)


# Asking for takes.


class ServerEngine(BatchEngine):
    """An engine whose takes come from a speech server."""

    def __init__(self, server: SpeechServer) -> None:
        self._server = server
        self._patience = Patience(server.wait)

    def prepare(self, reference: Samples, transcript: str | None) -> Voice:
        """Sends nothing. Each request carries its reference, since an upload would be kept."""
        return _voice(reference, transcript)

    def speak_batch(
        self, lines: Sequence[Line], voices: Sequence[Voice]
    ) -> Sequence[Samples | EngineFailedError]:
        """Asks for the takes of the first lines, with several requests in flight at a time."""
        size = self._server.requests * _LINES_A_CONNECTION
        with unlogged():
            # What stops the build comes out of this, which cancels the other requests.
            return asyncio.run(self._speak_group(lines[:size], voices[:size]))

    async def _speak_group(
        self, lines: Sequence[Line], voices: Sequence[Voice]
    ) -> list[Samples | EngineFailedError]:
        import httpx

        key = _api_key()
        async with httpx.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            # With a transport of our own, no voice goes to a proxy that the environment names.
            transport=httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=None)),
        ) as client:
            group = _Group(self._server, self._patience, client)
            return await asyncio.gather(*map(group.take, lines, voices))


class _Group:
    """The requests of one call of `speak_batch`."""

    def __init__(
        self, server: SpeechServer, patience: "Patience", client: "httpx.AsyncClient"
    ) -> None:
        self._server, self._patience, self._client = server, patience, client
        self._in_flight, self._probing = asyncio.Semaphore(server.requests), asyncio.Lock()

    async def take(self, line: Line, voice: Voice) -> Samples | EngineFailedError:
        async with self._in_flight:
            body = _body(self._server, line, voice)
            try:
                take = await self._ask(body)
                if self._server.has_speed_control and (speed := _speed_to_fit(take, line)):
                    take = await self._ask(body | {"speed": speed})
            except RequestError as error:
                return EngineFailedError(f"The speech server failed on this line: {error}.")
            return take

    async def _ask(self, body: _Body) -> Samples:
        """Posts a line until it gives a take, or has used up the tries that its error allows."""
        tries = 0
        while True:
            try:
                return await self._post_patiently(body, (BusyError, UnreachableError))
            except RequestError as error:
                await self._wait_until_it_speaks()
                if (tries := tries + 1) >= error.tries:
                    raise

    async def _wait_until_it_speaks(self) -> None:
        """Returns once the server has given any audio since now, if need be for a test sentence."""
        failed_at = time.monotonic()
        async with self._probing:
            if self._patience.spoke_at < failed_at:
                stock = _voice(announcement("reference"), ANNOUNCEMENTS["reference"])
                await self._post_patiently(_body(self._server, _PROBE, stock), (RequestError,))

    async def _post_patiently(self, body: _Body, retried: tuple[type[Exception], ...]) -> Samples:
        from tenacity import AsyncRetrying, retry_if_exception_type

        retrying = AsyncRetrying(retry=retry_if_exception_type(retried), wait=self._patience.pause)
        return await retrying(self._post, body)

    async def _post(self, body: _Body) -> Samples:
        import httpx

        server = self._server
        try:
            async with (
                asyncio.timeout(server.timeout),  # httpx's own would let a reply trickle for ever
                self._client.stream("POST", f"{server.url}/audio/speech", json=body) as response,
            ):
                take = await _audio_of(response, server)
        except TimeoutError:
            cause = f"it gave no answer in models.engine_timeout={server.timeout:g} s"
            raise OutageError(cause, tries=2) from None
        except httpx.RequestError as error:
            raise _connection_fault(error, server) from None  # Its chain names the host.
        self._patience.note_audio()
        return take


def _voice(reference: Samples, transcript: str | None) -> Voice:
    words = without_directions(transcript or "")
    return {"pcm": to_pcm(amplified(reference)), "transcript": np.array(words)}


def _body(server: SpeechServer, line: Line, voice: Voice) -> _Body:
    """The request for one take.

    It names no `voice`: that would be a preset or an upload, and an unknown one is refused.
    """
    wav = io.BytesIO()
    soundfile.write(wav, voice["pcm"], RATE, format="WAV", subtype="PCM_16")
    body: _Body = {
        "model": server.model,
        "input": without_directions(line.text),
        "response_format": "wav",
        "seed": line.seed,
        "max_new_tokens": _token_limit(server.model, line.seconds),
        "ref_audio": f"data:audio/wav;base64,{base64.b64encode(wav.getvalue()).decode()}",
    }
    transcript = str(voice["transcript"])
    # Qwen3-TTS refuses a reference without its words, unless it is told to use the voice alone.
    body |= {"ref_text": transcript} if transcript else {"x_vector_only_mode": True}
    if "qwen" in server.model.lower():
        body["task_type"] = "Base"
        if server.language in _QWEN_LANGUAGES:  # It guesses any other from the text.
            body["language"] = _QWEN_LANGUAGES[server.language]
    if server.must_be_told_language:
        body["extra_params"] = {"lang": server.language}
    return body


def _token_limit(model: str, seconds: float) -> int:
    """The tokens after which a take could not fit its slot.

    Without a limit, a take that never ends holds the server for minutes.
    """
    rates = (rate for name, rate in _TOKENS_A_SECOND.items() if name in model.lower())
    return min(math.ceil((3 * seconds + 2) * next(rates, _USUAL_TOKENS_A_SECOND)), _MOST_TOKENS)


def _speed_to_fit(take: Samples, line: Line) -> float | None:
    """The speed at which to ask for a take again. None if it is near enough, or silent."""
    ratio = len(trim_silence(take)) / RATE / line.seconds
    if not ratio or abs(ratio - 1) <= _CLOSE_ENOUGH:
        return None
    return round(min(max(ratio, _MIN_SPEED), _MAX_SPEED), 3)


# What a reply means: audio, a fault that may pass, or the end of the build.


class RequestError(Exception):
    """One request gave no take. The message is a clause about the server, and fit for a log."""

    def __init__(self, cause: str, tries: int = 4) -> None:
        super().__init__(cause)
        self.tries = tries  # that a line is worth; fewer where they are slow, or must end alike


class OutageError(RequestError):
    """The server may be restarting, or this line may be what broke it."""


class BusyError(OutageError):
    """The server asks for a later try, so no line is at fault."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class UnreachableError(OutageError):
    """Nothing listens at the address, so no line is at fault."""


async def _audio_of(response: "httpx.Response", server: SpeechServer) -> Samples:
    """The take in a reply. Raises the error that says whether, and how often, to try again."""
    if (body := await bounded(response.aiter_bytes())) is None:
        raise RequestError(TOO_LARGE, tries=1)
    if not response.is_success:
        raise _refusal(response, server.quote(message_in(body)))
    if response.headers.get("x-audio-truncated", "").lower() in ("true", "1"):
        raise RequestError(_RAN_AWAY, tries=1)
    try:
        return _decoded(_whole(body))
    except soundfile.SoundFileError:
        said = server.quote(message_in(body)) or response.headers.get("content-type", "no type")
        found = server.quote(said) if body else "it is empty"
        raise RequestError(f"its reply is no audio ({found})") from None


def _connection_fault(error: "httpx.RequestError", server: SpeechServer) -> Exception:
    """The error to raise for a request that got no whole reply."""
    import httpx

    root: BaseException = error
    while earlier := root.__cause__ or root.__context__:
        root = earlier
    cause = server.quote(str(error)) or type(error).__name__
    if isinstance(root, ssl.SSLCertVerificationError):
        return InputError(
            f"The speech server's certificate is not trusted ({cause}). Name the file of its "
            "authority in SSL_CERT_FILE."
        )
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return UnreachableError(f"it cannot be reached ({cause})")
    return OutageError(f"its reply broke off ({cause})")


def _refusal(response: "httpx.Response", message: str) -> Exception:
    """The error to raise for a reply that is no success. An `InputError` ends the build at once."""
    status, retry_after = response.status_code, response.headers.get("retry-after")
    answer = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    if status in (401, 403):
        refused = "refuses the key" if _api_key() else "wants a key"
        return InputError(f"The speech server {refused} ({answer}). Set {KEY_VARIABLE} to its key.")
    if status == 404 and "model" in message.lower():
        return InputError(
            f"The speech server does not offer that model ({answer}). Set models.engine_model to "
            "a name that its /v1/models lists."
        )
    if status in (404, 405, 501):
        return InputError(f"The server has no /v1/audio/speech ({answer}). {_CHECK_ADDRESS}")
    if status < 400:
        return InputError(
            f"The speech server redirects (HTTP {status}), and neither the key nor a voice is "
            f"sent on. {_CHECK_ADDRESS}"
        )
    if status == 429 or (status == 503 and retry_after):
        return BusyError(f"it is busy ({answer})", _seconds_until(retry_after or ""))
    if "token budget" in message:  # Qwen3-TTS's 500. The same seed would run away again.
        return RequestError(f"{_RAN_AWAY} ({answer})", tries=1)
    if status == 408 or status >= 500:
        return OutageError(f"it failed ({answer})")
    # vLLM-Omni also answers 400 when generating fails, so one more try can help.
    return RequestError(f"it refused ({answer})", tries=2)


def _seconds_until(retry_after: str) -> float:
    """The wait that a Retry-After header asks for, as seconds or a date. 0 if it is neither."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(retry_after)
        return max(0.0, mktime_tz(date) - time.time() if date else float(retry_after))
    return 0.0


def _whole(body: bytearray) -> bytearray:
    """Checks that a WAV file is not cut short, since libsndfile would read it without a word."""
    at = _RIFF_HEADER
    while body.startswith(b"RIFF") and (start := at + _CHUNK_HEADER) <= len(body):
        length = int.from_bytes(body[at + 4 : start], "little")
        if body[at : at + 4] == b"data":
            if not 0 < length <= MAX_REPLY_BYTES:  # A streamed header is sent before this is known.
                body[at + 4 : start] = _UNKNOWN_LENGTH
            elif start + length > len(body):
                raise OutageError("its audio is shorter than its header says")
            break
        at = start + length + length % 2
    return body


def _decoded(body: bytearray) -> Samples:
    with soundfile.SoundFile(io.BytesIO(body)) as file:
        rate = file.samplerate
        if rate not in _RATES or file.channels > _MAX_CHANNELS:
            raise RequestError(f"its audio has {file.channels} channels at {rate} Hz", tries=1)
        frames = file.read(_MAX_SECONDS * rate, "float32", always_2d=True)
    if len(frames) == _MAX_SECONDS * rate:
        raise RequestError(f"it spoke for {_MAX_SECONDS} s or more", tries=1)
    if not len(frames) or not np.isfinite(frames).all():
        raise RequestError("its audio is empty, or not numbers", tries=2)
    return resample(frames.mean(axis=1), rate)


# Waiting.


class Patience:
    """Decides how long to wait for a server that gives no audio, and what to say on stopping.

    There is one for each process and server. Audio for any request starts every wait afresh.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._has_given_up = self._has_told = False
        self.spoke_at = self._down_at = -math.inf

    def note_audio(self) -> None:
        self.spoke_at = time.monotonic()
        self._has_given_up = self._has_told = False

    def pause(self, state: "RetryCallState") -> float:
        """The seconds before the next try. Raises BuildError if there is to be none."""
        error, now = state.outcome and state.outcome.exception(), time.monotonic()
        since = max(state.start_time, self.spoke_at)
        if isinstance(error, OutageError):
            self._down_at = now
        else:
            since = max(since, self._down_at)  # A server that is just back may refuse at first.
        waited = now - since
        limit = self._seconds if self._will_pass(error) else min(self._seconds, _SHORT_SECONDS)
        if waited >= limit:
            self._has_given_up = True
            raise BuildError(self._why_it_stops(error, waited)) from None
        if waited > _SHORT_SECONDS and not self._has_told:
            self._has_told = True
            print(f"Waiting up to {limit:g} s for the speech server: {error}.", file=sys.stderr)
        asked = error.retry_after if isinstance(error, BusyError) else 0
        return min(min(asked, _MAX_RETRY_AFTER_SECONDS) + _backoff(state), limit - waited)

    @property
    def _has_spoken(self) -> bool:
        return self.spoke_at > -math.inf

    def _will_pass(self, error: object) -> bool:
        if self._has_given_up:
            return False  # The build is ending, and waits for the jobs that were queued.
        return isinstance(error, OutageError if self._has_spoken else BusyError)

    def _why_it_stops(self, error: object, waited: float) -> str:
        cause = f"gave no audio for {waited:.0f} s"
        if not isinstance(error, OutageError):
            cause = "cannot say a test sentence in a stock voice"
            remedy = "Check the address, and that the server's model clones from a reference"
        elif self._has_spoken or isinstance(error, BusyError):
            remedy = "Check its log, or raise models.engine_wait"
        else:
            remedy = "Check the address, and in its log that it has finished starting"
        return f"The speech server {cause}: {error}. {remedy}. The same command then resumes."


def _backoff(state: "RetryCallState") -> float:
    from tenacity import wait_random_exponential

    return wait_random_exponential(multiplier=0.5, min=0.2, max=5)(state)
