"""Which language the transcripts are in.

A library's guess counts only for a text of some length that has that language's commonest words.
So a short recording, or one of names or digits, is in whatever language the others are.
"""

import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from hearbuild.errors import InputError
from hearbuild.languages import ENGLISH, LANGUAGES
from hearbuild.languages.readings import pieces_of, table
from hearbuild.settings import Settings

_MOST_UTTERANCES, _MOST_CHARACTERS = 60, 200  # of a recording, and of each
_FEWEST_WORDS = 40
_PLAINLY_ENGLISH = 0.3  # the share of its function words, which is over half in talk
_COMMONEST, _LEAST_SHARE_COMMON = 300, 0.25
_MOSTLY = 0.7  # of words that English has; it has borrowed many small ones
_CANDIDATES = 5
_LATIN = re.compile("[a-z\u00e0-\u024f]")
_VARIETIES = {"ary": "ar", "arz": "ar", "cmn": "zh", "wuu": "zh"}
_MOST_NAMED = 3
_TITLES = table(
    "de: German; fa: Persian; fr: French; hi: Hindi; it: Italian; ja: Japanese; ko: Korean;"
    "nl: Dutch; pl: Polish; pt: Portuguese; ru: Russian; tr: Turkish; yue: Cantonese"
)


class Sample(NamedTuple):
    """Some of a recording's text, and the language that its transcript states."""

    text: str
    tag: str | None

    @classmethod
    def of(cls, texts: Sequence[str], tag: str | None) -> "Sample":
        spread = texts[:: len(texts) // _MOST_UTTERANCES + 1]
        return cls(" ".join(text[:_MOST_CHARACTERS] for text in spread), tag)


class DetectedLanguage(NamedTuple):
    name: str | None  # None where nothing but English was named or found
    others: dict[str, str]  # why each recording in another language is left out, by key
    warnings: list[str]


def language_of(text: str) -> str | None:
    """Its code, or None where the text leaves doubt."""
    if len(words := _words(text)) < _FEWEST_WORDS:
        return None
    english = _share(words, ENGLISH.unstressed)
    if english >= _PLAINLY_ENGLISH:  # which spares English the library's second to load
        return ENGLISH.name
    from py3langid import rank
    from wordfreq import available_languages, top_n_list

    ranked = [_VARIETIES.get(name, name) for name, _ in rank(text)[:_CANDIDATES]]
    spelled = [word for word in words if not word.isdigit()]
    if 2 * sum(not _LATIN.search(word) for word in spelled) > len(words):
        return str(ranked[0])
    name = next((name for name in ranked if name in available_languages("small")), None)
    common = _share(words, set(top_n_list(name, _COMMONEST, "small"))) if name else 0
    return name if common >= max(_LEAST_SHARE_COMMON, 2 * english) else None


def _words(text: str) -> list[str]:
    return [word for piece in pieces_of(text) for word in ENGLISH.words_of(piece)]


def _share(words: Sequence[str], among: Container[str]) -> float:
    return sum(word in among for word in words) / len(words)


def _code_of(tag: str) -> str | None:
    """Of `en_us`, `eng` or `zh-CN`."""
    from langcodes import Language, tag_is_valid

    tag = tag.replace("_", "-")
    name = Language.get(tag).language if tag_is_valid(tag) else None
    return name and _VARIETIES.get(name, name)


def settle(samples: Mapping[str, Sample], settings: Settings) -> DetectedLanguage:
    """The one language of these recordings, by key. It refuses any that cannot be built."""
    found = _by_language(samples)
    if stated := settings.language:
        if stated in found or not found:
            why = "It reads as {}, and language is " + stated + "."
            others = {k: why.format(name) for name in found if name != stated for k in found[name]}
            left_out = {name: keys for name, keys in found.items() if name != stated}
            note = f"Left out, since language is {stated}: {_listed(left_out)}."
            return DetectedLanguage(stated, others, [note] * bool(others))
        note = f"language is {stated}, but the transcripts read otherwise: {_listed(found)}."
        return DetectedLanguage(stated, {}, [note])
    known = LANGUAGES.with_plugins(settings.plugins)
    if len(found) > 1:
        usable = [name for name in found if name in known] or list(found)
        raise InputError(
            f"The transcripts are in several languages, and a release has one: {_listed(found)}. "
            f"Choose one with --set language={usable[0]}, which leaves the others out."
        )
    name = next(iter(found), ENGLISH.name)
    if name not in known:
        raise InputError(
            f"The transcripts are not in English or another language that hearbuild has "
            f"({', '.join(known)}): {_listed(found)}. Add that language with a --plugin (see "
            "docs/corpora.md). If they were misjudged, name theirs with --set language=CODE."
        )
    return DetectedLanguage(
        None if name == ENGLISH.name else name, {}, [] if found else _doubts(samples)
    )


def _by_language(samples: Mapping[str, Sample]) -> dict[str, list[str]]:
    """The commonest first. A tag is often a tool's default or guess, so it comes last."""
    found = defaultdict(list)
    for key, sample in samples.items():
        if name := language_of(sample.text):
            found[name].append(key)
    if not found and samples:
        tags = {_code_of(sample.tag) for sample in samples.values() if sample.tag}
        words = _words(pooled := _pooled(samples))
        is_tagged = len(tags) == 1 and words and _share(words, _english_words()) < _MOSTLY
        if name := language_of(pooled) or (tags.pop() if is_tagged else None):
            found[name] = list(samples)
    return dict(sorted(found.items(), key=lambda item: -len(item[1])))


def _pooled(samples: Mapping[str, Sample]) -> str:
    return " ".join(sample.text for sample in samples.values())[
        : _MOST_UTTERANCES * _MOST_CHARACTERS
    ]


def _doubts(samples: Mapping[str, Sample]) -> list[str]:
    """For a language of which wordfreq has no words."""
    words = [word for word in _words(_pooled(samples)) if word.isalpha()]
    if len(words) < _FEWEST_WORDS or _share(words, _english_words()) >= _MOSTLY:
        return []
    return [
        "The transcripts' language could not be told, and many of their words are not English. "
        "They are taken as English. If they are not, name their language with --set language=CODE."
    ]


def _english_words() -> Container[str]:
    from wordfreq import get_frequency_dict

    return set(get_frequency_dict(ENGLISH.name, "small"))


def _listed(found: Mapping[str, Sequence[str]]) -> str:
    lines = []
    for name, keys in found.items():
        more = len(keys) - _MOST_NAMED
        named = ", ".join(keys[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
        title = LANGUAGES.shipped.get(name) or _TITLES.get(name, [None])[0]
        lines.append(f"{named} in {title} ({name})" if title else f"{named} in {name}")
    return "; ".join(lines)
