"""What the groups of settings share: their base class, and the rules for a server's address.

An address is checked before use, and kept out of messages and files that others may read.
"""

import re
from ipaddress import ip_address
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field

from hearbuild.errors import InputError

Benchmark = Literal["wdyl", "exam", "fts", "decisions"]
Preset = Literal["hear", "cash", Benchmark]

BENCHMARKS: tuple[Benchmark, ...] = get_args(Benchmark)
"""The transfer benchmarks: presets that are spoken from scripts, and read no corpus."""

Count = Annotated[int, Field(gt=0, le=10**12)]
"""A number that estimates are worked out from, and so must fit a float."""

ADDRESS_VARIABLE = "HEARBUILD_ENGINE_URL"
KEY_VARIABLE = "HEARBUILD_ENGINE_API_KEY"
HIDDEN = "<hidden>"

_SETTING = "engine_url"
# Any URL, or whatever text gives the setting: `engine_url=...` or `engine_url: ...`.
_IN_TEXT = re.compile(rf"""(\b{_SETTING}["']?\s*[=:]\s*)[^\s,}}]+|\b\w+://[^\s,}}"']+""")


class Section(BaseModel):
    """A frozen group of settings with no unknown keys. Its fields' docstrings describe them."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,  # It may hold a speech server's address.
        validate_default=True,
        use_attribute_docstrings=True,
    )


def checked_address(
    address: str,
    where: str = f"models.{_SETTING}",
    key_variable: str = KEY_VARIABLE,
    ending: str = "/v1",
) -> str:
    """Returns a server's address without a trailing slash, or raises an `InputError`.

    The error never repeats the address, which may hold a secret.

    Args:
        where: The setting or flag that gave the address.
        key_variable: The environment variable in which this server's key belongs.
        ending: What its path must end in.
    """
    address = address.strip().rstrip("/")
    if problem := _problem(address, key_variable, ending):
        raise InputError(f"{where}: {problem}. Write it like http://HOST:8091/v1.")
    return address


def _problem(address: str, key_variable: str, ending: str) -> str | None:
    try:
        parts = urlsplit(address)
        host, _ = parts.hostname, parts.port
        (host or "").encode("idna")
    except ValueError:
        return "its host or port is not valid"
    if "@" in parts.netloc:
        return f"it holds a user or a password, and the key belongs in {key_variable}"
    if parts.scheme not in ("http", "https"):
        return "it must start with http:// or https://"
    if not host or " " in address or not address.isprintable():
        return "its host or port is not valid"
    if not parts.path.endswith(ending) or "?" in address or "#" in address:
        return f"it must end in {ending or 'its path, with no ? or #'}"
    return None


def host_of(address: str) -> str:
    """The host of a URL, or of `HOST:PORT`, in lower case."""
    return urlsplit(address if "//" in address else f"//{address}").hostname or ""


def is_loopback(host: str, *, or_unspecified: bool = False) -> bool:
    """Whether a host is this machine. No name is looked up, so only `localhost` counts.

    `or_unspecified` also accepts `0.0.0.0` and `::`, as which servers announce themselves.
    """
    if host.lower() == "localhost":
        return True
    try:
        number = ip_address(host)
    except ValueError:
        return False
    return number.is_loopback or (or_unspecified and number.is_unspecified)


def hide_addresses(text: str) -> str:
    """The text with a placeholder for each URL, and for each value of `engine_url`."""
    return _IN_TEXT.sub(lambda found: (found[1] or "") + HIDDEN, text)


def without_addresses(values: Any) -> Any:
    """Removes speech servers' addresses from settings as JSON, or from `KEY=VALUE` assignments."""
    if isinstance(values, dict):
        kept = {key: value for key, value in values.items() if not key.endswith(_SETTING)}
        return {key: without_addresses(value) for key, value in kept.items()}
    if isinstance(values, list):
        return list(map(without_addresses, values))
    return hide_addresses(values) if isinstance(values, str) and _SETTING in values else values
