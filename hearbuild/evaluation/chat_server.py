"""A model behind an OpenAI-compatible server. Its address and key reach no file or message."""

import asyncio
import base64
import json
import re
import sys
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from typing import Any

import httpx2
import numpy as np
import openai
from pydantic import BaseModel, Field

from hearbuild.audio.announcements import announcement
from hearbuild.audio.io import RATE, Samples, encode_wav
from hearbuild.errors import HearbuildError, InputError
from hearbuild.evaluation.asking import Options, Reply, RequestFailedError, Respondent
from hearbuild.models.servers import TOO_LARGE, bounded, key_in, message_in, quoted, unlogged
from hearbuild.release.card import AGREEMENT
from hearbuild.settings.base import checked_address, host_of, is_loopback
from hearbuild.storage.hashing import digest

_KEY_VARIABLE = "OPENAI_API_KEY"

_CONNECT_SECONDS = 10.0
_OWN_FIELDS = ("model", "messages", "stream")
_CHECK_ADDRESS = "Check --base-url, which usually ends in /v1"
# vLLM-Omni would also speak each reply, which takes far longer than writing it.
_ONLY_TEXT = {"modalities": ["text"]}
_PROBE_TEXT = "Two letters are spoken in this audio. Reply with those letters."


class _ChatMessage(BaseModel):
    content: Any = None  # pydantic's `str` refuses a lone surrogate
    refusal: str | None = None


class _ChatChoice(BaseModel):
    message: _ChatMessage
    finish_reason: str | None = None


class _ChatUsage(BaseModel):
    prompt_tokens: int | None = None


class _Completion(BaseModel):
    """The library checks nothing of a reply, and would pass on a web page or an error as one."""

    choices: list[_ChatChoice] = Field(min_length=1)
    usage: _ChatUsage | None = None


class _BoundedClient(httpx2.AsyncClient):
    """Each try ends within `seconds`. httpx's own timeout would let a reply trickle for ever."""

    seconds: float

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        options["stream"] = True
        try:
            async with asyncio.timeout(self.seconds):
                response = await super().send(request, **options)
                async with aclosing(response):
                    body = await bounded(response.aiter_bytes())
        except TimeoutError:
            raise httpx2.ReadTimeout("", request=request) from None
        if body is None:
            raise httpx2.ReadError(TOO_LARGE, request=request)
        response.headers.pop("content-encoding", None)  # it is decoded now
        return httpx2.Response(
            response.status_code, headers=response.headers, content=bytes(body), request=request
        )


class ServerModel(Respondent):
    """A model on a server. No connection is made until it is asked for a reply."""

    def __init__(self, name: str, options: Options) -> None:
        if own := [field for field in _OWN_FIELDS if field in options.extra_body]:
            raise InputError(f"--extra-body: cannot set `{own[0]}`. Remove it.")
        sampling = {"temperature": options.temperature, "max_tokens": options.max_tokens}
        # Only a digest, since the further fields may hold a secret.
        extra = {"extra_body": digest(options.extra_body, length=12)} if options.extra_body else {}
        super().__init__(options, {"model": name, **sampling, **extra})
        body = sampling | _ONLY_TEXT | options.extra_body
        self._body = {field: value for field, value in body.items() if value is not None}
        self._address = checked_address(options.base_url or "", "--base-url", _KEY_VARIABLE, "")
        self._key = key_in(_KEY_VARIABLE)
        is_local = is_loopback(host_of(self._address), or_unspecified=True)
        if options.input == "audio" and not is_local:
            _name_the_agreement(options.allow_remote_audio)
        self._is_local, self._certificates = is_local, httpx2.create_ssl_context()

    def reply(self, text: str, audio: Samples | None) -> Reply:
        """Sends one chat request, with the audio as a WAV before the text."""
        content: Any = text
        if audio is not None:
            wav = {"data": base64.b64encode(encode_wav(audio)).decode(), "format": "wav"}
            content = [{"type": "input_audio", "input_audio": wav}, {"type": "text", "text": text}]
        with unlogged(), self._explained():
            body = asyncio.run(self._ask(content))
        if reply := _reply_in(body):
            return reply
        said = self._quote(message_in(body))
        raise RequestFailedError(f"the reply is no chat completion{said and f' ({said})'}")

    async def _ask(self, content: Any) -> bytes:
        # With a transport of our own, nothing leaves through a proxy that the environment names.
        direct = httpx2.AsyncHTTPTransport(verify=self._certificates) if self._is_local else None
        http = _BoundedClient(transport=direct, verify=self._certificates, follow_redirects=False)
        http.seconds = self.options.timeout
        async with openai.AsyncOpenAI(
            base_url=self._address,
            api_key=self._key or "none",  # The library insists on one.
            max_retries=self.options.retries,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=http,
        ) as client:
            create = partial(
                client.chat.completions.with_raw_response.create,
                model=self.settings["model"],
                messages=[{"role": "user", "content": content}],
            )
            try:
                return (await create(extra_body=self._body)).content
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                # Some servers of text models, such as Azure's, refuse the field itself.
                ours = _ONLY_TEXT.keys() - self.options.extra_body.keys()
                if not any(field in error.response.text for field in ours):
                    raise
            self._body = {field: value for field, value in self._body.items() if field not in ours}
            return (await create(extra_body=self._body)).content

    def hears_past_30_s(self) -> bool | None:
        """Tests whether the model hears past 30 s, since some cut their audio without saying so.

        It sends two spoken letters at the start of 35 s, and two others at the end of 65 s. A model
        that cuts its audio uses as many tokens for both, or can name only the first two.
        """
        try:
            early = self.reply(_PROBE_TEXT, _letters_in_silence("DB", at=1, seconds=35))
            late = self.reply(_PROBE_TEXT, _letters_in_silence("EC", at=60, seconds=65))
        except RequestFailedError:
            return None
        if _names(late, "EC"):
            return True
        if _names(early, "DB"):
            return False
        if early.prompt_tokens and late.prompt_tokens:
            return late.prompt_tokens > early.prompt_tokens
        return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Replaces the library's errors with ours, since they and their causes name the address."""
        try:
            yield
        except openai.APIStatusError as error:
            message = self._quote(message_in(error.response.content))
            raise self._refusal(error.status_code, message) from None
        except openai.APIConnectionError as error:
            raise self._connection_fault(error.__cause__ or error) from None

    def _refusal(self, status: int, message: str) -> Exception:
        answer = f"HTTP {status}: {message}" if message else f"HTTP {status}"
        if status < 400:
            return InputError(
                f"The server redirects (HTTP {status}), and nothing is sent on. {_CHECK_ADDRESS}."
            )
        if status == 401:
            refused = "refuses the key" if self._key else "wants a key"
            return InputError(f"The server {refused} ({answer}). Set {_KEY_VARIABLE} to its key.")
        if status in (404, 405):
            return InputError(
                f"The server has no such model or route ({answer}). {_CHECK_ADDRESS}, and that "
                "its /models lists --model."
            )
        return RequestFailedError(answer)

    def _connection_fault(self, error: BaseException) -> Exception:
        cause = self._quote(str(error)) or type(error).__name__
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return HearbuildError(
                f"The server cannot be reached ({cause}). Check --base-url, and that the server "
                "has finished starting. The same command then resumes."
            )
        if isinstance(error, httpx2.TimeoutException):
            return RequestFailedError(f"no reply in {self.options.timeout:g} s (--timeout)")
        return RequestFailedError(f"the connection broke ({cause})")

    def _quote(self, text: str) -> str:
        return quoted(text, self._address, self._key)


def _name_the_agreement(is_allowed: bool) -> None:
    """Refuses to send audio to another machine, or if that is allowed, states the terms."""
    terms = (
        "--base-url is not this machine, and the audio may hold real and cloned voices. The data "
        f"use agreement on the release's card binds you {AGREEMENT[1]}."
    )
    if not is_allowed:
        raise InputError(
            f"{terms} If the server is yours, or you have the publisher's permission, add "
            "--allow-remote-audio. Nothing was sent."
        )
    print(f"Note: {terms}", file=sys.stderr)


def _reply_in(body: bytes) -> Reply | None:
    try:
        completion = _Completion.model_validate(json.loads(body))
    except (ValueError, RecursionError):
        return None
    choice, usage = completion.choices[0], completion.usage
    # A model that spends all its tokens on thinking has replied, though with nothing.
    text = choice.message.content or choice.message.refusal or ""
    if not isinstance(text, str) or choice.finish_reason in ("error", "abort"):
        return None
    return Reply(text, choice.finish_reason, usage.prompt_tokens if usage else None)


def _letters_in_silence(letters: str, at: int, seconds: int) -> Samples:
    audio = np.zeros(seconds * RATE, np.float32)
    for place, letter in enumerate(letters):
        start, spoken = (at + 2 * place) * RATE, announcement(letter)
        audio[start : start + len(spoken)] = spoken
    return audio


def _names(reply: Reply, letters: str) -> bool:
    """Whether the reply names exactly these letters. A model that guesses may list them all."""
    return set("".join(re.findall(r"\b[B-E]{1,2}\b", reply.text))) == set(letters)
