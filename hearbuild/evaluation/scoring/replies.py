"""From whatever a model replied to the index of an option."""

import re
from collections.abc import Sequence

from hearbuild.questions.question import LETTERS

_MAX_REPLY_CHARACTERS = 100_000
_INDEX = re.compile(r"([0-5])(?:[.,]0+)?")
_LONE_LETTER = re.compile(r"\W*(?:(?:option|voice)\W+)?([a-f])\W*", re.IGNORECASE)
# "(D) 3", "B. The second one" or a letter on a line of its own, but not "A woman says it".
_LEADING_LETTER = re.compile(r"^[^\w\n]{0,3}([A-F])(?:[).:*]+(?:\s|$)|[ \t]*$)", re.MULTILINE)
# "A" is also a word, so before another word it counts only where an article could not stand.
_AS_ARTICLE = r"[ \t]+(?!(?:because|since|as|and|but|for|which|is|was|given|based|due)\b)[a-z]"
_STATED_LETTER = re.compile(
    r"""(?i:\\boxed\{(?:\\text\w*\{)?|\banswer\b(?:\s+is)?|\b(?:option|choice)\s+is)"""
    r"""[\s"'*:=>(\[]{0,12}(?i:(?:option|voice)\s\(?)?"""
    rf"""\b(?:([B-F])\b|(A)\b(?!{_AS_ARTICLE})|([a-f])(?=["')\]<}}]|\W*$))"""
)
_SECOND_LETTER = re.compile(r"""["')\]]?\s*(?:,|/|or\b|and\b)\s*["'(]?[A-F]\b(?!\s+[a-z])""")


def parse_reply(reply: object, options: int = len(LETTERS)) -> int | None:
    """None if the reply names no option, or more than one."""
    index = _index(reply)
    return index if index is not None and index < options else None


def option_named(reply: object, options: Sequence[str]) -> int | None:
    """For a task that asks for no output format: by its letter, or else in its own words."""
    if isinstance(reply, dict) and len(stated := _stated(reply)) == 1:
        reply = stated[0] if isinstance(stated[0], str) else None
    if not isinstance(reply, str):
        return parse_reply(reply, len(options))
    said, texts = _words(reply[-_MAX_REPLY_CHARACTERS:]), list(map(_words, options))
    if said in texts and not _INDEX.fullmatch(reply.strip()) and len(said.strip()) > 1:
        return texts.index(said)
    if (index := _index(reply)) is not None:
        return index if index < len(options) else None
    found = [text for text in texts if text in said]
    # "Green tea" does not also name "Tea".
    named = [t for t in found if t in _without(said, [o for o in found if o != t and t in o])]
    return texts.index(named[0]) if len(named) == 1 else None


def _stated(reply: dict[object, object]) -> list[object]:
    return [value for key, value in reply.items() if str(key).strip().lower() == "answer"]


def _words(text: str) -> str:
    words = re.findall(r"\w+", text.casefold())
    has_article = len(words) > 1 and words[0] in ("a", "an", "the")
    return f" {' '.join(words[has_article:])} "


def _without(text: str, phrases: Sequence[str]) -> str:
    for phrase in phrases:
        text = text.replace(phrase, " ")
    return text


def _index(reply: object) -> int | None:
    if isinstance(reply, dict):
        stated = _stated(reply)
        # A number here could be the count that was asked for, so only a letter will do.
        return _letter(stated[0]) if len(stated) == 1 and isinstance(stated[0], str) else None
    if isinstance(reply, bool) or not isinstance(reply, str | int | float):
        return None
    text = str(reply).strip()
    return int(index[1]) if (index := _INDEX.fullmatch(text)) else _letter(text)


def _letter(text: str) -> int | None:
    text = text.strip()[-_MAX_REPLY_CHARACTERS:]
    matches = list(_STATED_LETTER.finditer(text))
    if not matches and _LEADING_LETTER.match(text):
        matches = list(_LEADING_LETTER.finditer(text))
    if not matches and len(text) < 200 and (match := _LONE_LETTER.fullmatch(text)):
        matches = [match]
    letters = {match[match.lastindex or 0].upper() for match in matches}
    ends = (match.end(match.lastindex or 0) for match in matches)
    if len(letters) != 1 or any(_SECOND_LETTER.match(text, end) for end in ends):
        return None
    return ord(letters.pop()) - ord("A")
