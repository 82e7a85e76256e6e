"""What clients of OpenAI-style servers share: the key, and keeping secrets out of messages."""

import json
import logging
import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from urllib.parse import urlsplit

from hearbuild.errors import InputError
from hearbuild.settings.base import HIDDEN, hide_addresses
from hearbuild.storage.files import MEBIBYTE

MAX_REPLY_BYTES = 32 * MEBIBYTE
TOO_LARGE = f"it sent more than {MAX_REPLY_BYTES // MEBIBYTE} MiB"

_ENCODED_AUDIO = re.compile(r"[A-Za-z0-9+/=]{100,}")
_QUOTED_CHARACTERS = 240
_ERROR_BYTES = 20_000
_LOGGERS = (
    "httpx",
    "httpcore.connection",
    "httpcore.http11",
    # Those of the openai package.
    "httpx2",
    "httpcore2.connection",
    "httpcore2.http11",
    "httpcore2.proxy",
)

_is_private = ContextVar("is_private", default=False)


def key_in(variable: str) -> str:
    """The API key in this environment variable, checked. It is empty if the server needs none."""
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(
            f"{variable}: holds a space, or a character that no key has. Set it to the key "
            "alone, without `Bearer`."
        )
    return key


async def bounded(parts: AsyncIterator[bytes]) -> bytearray | None:
    """A reply's body, or None once it passes `MAX_REPLY_BYTES`."""
    body = bytearray()
    async for part in parts:
        if len(body) + len(part) > MAX_REPLY_BYTES:
            return None
        body += part
    return body


def quoted(text: str, address: str, key: str) -> str:
    """What a server or a library said, as a short line with no key, address or audio."""
    if key:
        text = text.replace(key, HIDDEN)
    text = _ENCODED_AUDIO.sub(HIDDEN, hide_addresses(text))
    host = re.escape(urlsplit(address).hostname or "")
    text = re.sub(rf"(?i)(?<![\w-]){host}(?![\w-])(\]?:\d+|', \d+)?", HIDDEN, text)
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(printable.split())[:_QUOTED_CHARACTERS].rstrip(".")


def message_in(body: bytes | bytearray) -> str:
    """The message of an error reply: OpenAI's or FastAPI's form, or plain text, but no web page."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        with suppress(UnicodeDecodeError):
            text = body[:_ERROR_BYTES].decode().strip()
            return "" if text.startswith("<") else text
        return ""
    for key in ("error", "message", "detail"):
        if isinstance(found, dict):
            found = found.get(key, found)
    return str(found)[:_ERROR_BYTES]


@contextmanager
def unlogged() -> Iterator[None]:
    """Keeps the requests in this block out of the logs, where httpx would put their addresses.

    The requests of other code are still logged.
    """
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_is_public)
    token = _is_private.set(True)
    try:
        yield
    finally:
        _is_private.reset(token)


def _is_public(_: logging.LogRecord) -> bool:
    return not _is_private.get()
