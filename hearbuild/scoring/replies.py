"""From whatever a model replied to the index of an option."""

import re

from hearbuild.questions.question import LETTERS

_MAX_REPLY_CHARACTERS = 100_000
_INDEX = re.compile(r"([0-4])(?:[.,]0+)?")
_LONE_LETTER = re.compile(r"\W*(?:(?:option|voice)\W+)?([a-e])\W*", re.IGNORECASE)
# "(D) 3", "B. The second one" or a letter on a line of its own, but not "A woman says it".
_LEADING_LETTER = re.compile(r"^[^\w\n]{0,3}([A-E])(?:[).:*]+(?:\s|$)|[ \t]*$)", re.MULTILINE)
# "A" is also a word, so before another word it counts only where an article could not stand.
_AS_ARTICLE = r"[ \t]+(?!(?:because|since|as|and|but|for|which|is|was|given|based|due)\b)[a-z]"
_STATED_LETTER = re.compile(
    r"""(?i:\\boxed\{(?:\\text\w*\{)?|\banswer\b(?:\s+is)?|\b(?:option|choice)\s+is)"""
    r"""[\s"'*:=>(\[]{0,12}(?i:(?:option|voice)\s\(?)?"""
    rf"""\b(?:([B-E])\b|(A)\b(?!{_AS_ARTICLE})|([a-e])(?=["')\]<}}]|\W*$))"""
)
_SECOND_LETTER = re.compile(r"""["')\]]?\s*(?:,|/|or\b|and\b)\s*["'(]?[A-E]\b(?!\s+[a-z])""")


def parse_reply(reply: object) -> int | None:
    """None if the reply names no option, or more than one."""
    if isinstance(reply, dict):
        stated = [value for key, value in reply.items() if str(key).strip().lower() == "answer"]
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
    return LETTERS.index(letters.pop())
