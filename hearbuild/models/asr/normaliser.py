"""The one normaliser that the word gate applies to both the expected text and the transcript."""

import re
from collections.abc import Callable
from functools import cache

_BRACKETS = re.compile(r"[\[\]()<>]")
# "t v" becomes "tv". An "a" or "i" before the letters is more likely a word.
_SPELLED_LETTERS = re.compile(r"\b(?![ai] [a-z] [a-z]\b|a a\b|i i\b)[a-z](?: [a-z]\b)+")
_SAME_WORDS = {"ok": "okay", "alright": "all right"}


@cache
def _whisper_normaliser() -> Callable[[str], str]:
    from whisper.normalizers import EnglishTextNormalizer

    normaliser: Callable[[str], str] = EnglishTextNormalizer()
    return normaliser


def normalise(text: str) -> str:
    """Whisper's English normaliser, corrected where it loses words or splits equal ones."""
    # It would drop bracketed text, and with it any words that a take added there.
    text = _BRACKETS.sub(" ", text.replace("_", " ").replace("\u2019", "'"))
    words = " ".join(_whisper_normaliser()(text).split())
    words = _SPELLED_LETTERS.sub(lambda letters: letters[0].replace(" ", ""), words)
    return " ".join(_SAME_WORDS.get(word, word) for word in words.split())
