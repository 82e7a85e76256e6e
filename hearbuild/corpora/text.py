"""Text and names without what editors, terminals and web pages leave in them."""

import html
import re
import unicodedata

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*m")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_CLOSING_TAG = re.compile(r"</(a|b|div|em|font|i|p|span|strong|u)>", re.IGNORECASE)
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{2,8};")


def without_terminal_codes(text: str) -> str:
    return _TERMINAL_CODE.sub("", text)


def unescape(text: str) -> str:
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text)


def clean(text: str) -> str:
    """On one line, in composed Unicode, and without HTML or invisible characters."""
    text = _LINE_BREAK.sub(" ", without_terminal_codes(text))
    # Only a tag that closes is HTML: in VoxMM, <b> alone is the start of a word.
    for tag in set(_CLOSING_TAG.findall(text)):
        text = re.sub(rf"</?{tag}( [^<>]*)?>", "", text, flags=re.IGNORECASE)
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", unescape(text)))
    return " ".join(text.replace("\u2019", "'").split())


def name_key(name: str) -> str:
    """Equal for names that differ only as typing does: "Ann", "ann " and "Ann:"."""
    return unicodedata.normalize("NFKC", clean(name)).casefold().rstrip(".: ")
