"""Phrases that can be counted by ear, and the forms that a listener might count with them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, compress, pairwise

from hearbuild.questions.transcript import (
    ACKNOWLEDGEMENTS,
    FILLERS,
    FUNCTION_WORDS,
    ClipText,
    word_set,
    words_of,
)

MIN_UTTERANCES = 3

_UNSTRESSED = FUNCTION_WORDS | FILLERS | ACKNOWLEDGEMENTS
# Alone, each sounds like another word; only its spelling would settle the count.
_HOMOPHONES = word_set(
    "board bored buy bye cell eight four hear hole hour knew know meat meet new peace piece plain"
    " plane read red sale sail sea see seen facts sell row site son sum sun wait way wear weak"
    " weather week weigh weight whether whole won wood write"
)
# Alone, each reads as half of a set phrase, such as "sort of".
_HALVES = word_set("kind mean sort")
_RUN_TOGETHER = {
    "dunno": "don't know",
    "gonna": "going to",
    "gotta": "got to",
    "kinda": "kind of",
    "sorta": "sort of",
    "wanna": "want to",
    "y'know": "you know",
    "ya": "you",
}
_DANGLING = word_set("a an and as but if in is it or so that the then to we you i")


def utterances_with(transcript: ClipText, phrase: str) -> list[int]:
    """The utterances that hold exactly these whole words, in this order."""
    wanted = f" {' '.join(words_of(phrase))} "
    return [index for index, line in enumerate(transcript.lines) if wanted in line]


def might_say(said: Sequence[str], phrase: str) -> bool:
    """Whether the words hold the phrase or a near-form of it: inflected, cut off or compounded."""
    return _near_forms(phrase).search(spelled_out(said)) is not None


def near_forms_in(lines: Sequence[str], phrase: str) -> list[int]:
    """Which of the lines, each `spelled_out`, might say the phrase."""
    return list(compress(range(len(lines)), map(_near_forms(phrase).search, lines)))


def spelled_out(words: Sequence[str]) -> str:
    return " ".join(map(_RUN_TOGETHER.get, words, words)).replace("-", " ")


@lru_cache(maxsize=512)
def _near_forms(phrase: str) -> re.Pattern[str]:
    forms = []
    for word in spelled_out(words_of(phrase)).split():
        # A long word may sit inside a compound; any word may be cut off after three letters.
        opening = "" if len(word) > 3 else r"\b"
        stumps = [re.escape(word[:length]) + r"\b" for length in range(3, len(word))]
        forms.append(rf"{opening}(?:{'|'.join([re.escape(_root(word)), *stumps])})\S*")
    return re.compile(r"\s*".join(forms))


def _root(word: str) -> str:
    if word in ("use", "used", "uses", "using"):
        return "us"
    for ending in ("'s", "ies", "ing", "ed", "es", "ly", "s", "e", "y"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word


def repeated_phrases(transcript: ClipText) -> dict[str, list[int]]:
    """Words and word pairs that stand out in speech, with the utterances that hold each."""
    # Only a word that stands out, and is itself repeated, can make a repeated phrase.
    counts = Counter(chain.from_iterable(transcript.words))
    repeated = {word for word, count in counts.items() if count >= MIN_UTTERANCES} - _UNSTRESSED
    found: dict[str, list[int]] = defaultdict(list)
    for index, words in enumerate(transcript.words):
        if repeated.isdisjoint(words):
            continue
        # Pairs first: of two phrases in the same utterances, the first is the one asked about.
        held = [f"{a} {b}" for a, b in pairwise(words) if a in repeated or b in repeated]
        for phrase in dict.fromkeys(chain(held, filter(repeated.__contains__, words))):
            found[phrase].append(index)
    return {
        written: holders
        for phrase, holders in found.items()
        if len(holders) >= MIN_UTTERANCES
        and _reads_well(phrase.split())
        and (written := _as_written(phrase, [transcript.texts[index] for index in holders]))
    }


def _reads_well(words: list[str]) -> bool:
    if any(not word.replace("'", "").isalpha() or word in FILLERS for word in words):
        return False
    if len(words) == 1:
        return len(words[0]) > 3 and words[0] not in _HOMOPHONES and words[0] not in _HALVES
    if words[0] in _UNSTRESSED and words[0] not in ("i", "we", "you"):
        return False
    return words[1] not in _DANGLING and all(len(word) > 1 or word in "ai" for word in words)


def _as_written(phrase: str, texts: list[str]) -> str | None:
    """With the capitals that it always has ("I think", "LCD"); None if punctuation parts it."""
    spellings = []
    for text in texts:
        start = text.lower().find(phrase)
        if start < 0:
            return None
        spellings.append(text[start : start + len(phrase)])
    return max(spellings) if max(spellings).lower() == phrase else phrase
