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
_FEWEST_WORDS = 40  # from which a language can be told
_PLAINLY_ENGLISH = 0.3  # the share of its function words, which is over half in talk
# A guess counts only if this share of the text is among so many of that language's commonest words.
_COMMONEST, _LEAST_SHARE_COMMON = 300, 0.25
_MOSTLY = 0.7  # of words that English has; it has borrowed many small ones
_CANDIDATES = 5
_LATIN = re.compile("[a-z\u00e0-\u024f]")
_VARIETIES = {"ary": "ar", "arz": "ar", "cmn": "zh", "wuu": "zh"}
_MOST_NAMED = 3  # recordings for each language in a message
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
        """Samples a recording from the texts of its utterances, evenly from start to end."""
        spread = texts[:: len(texts) // _MOST_UTTERANCES + 1]
        return cls(" ".join(text[:_MOST_CHARACTERS] for text in spread), tag)


class DetectedLanguage(NamedTuple):
    """The language of a build, and the recordings that are in another."""

    name: str | None  # None where nothing but English was named or found
    others: dict[str, str]  # why each recording in another language is left out, by key
    warnings: list[str]


def settle(samples: Mapping[str, Sample], settings: Settings) -> DetectedLanguage:
    """Decides the one language of a build, from a sample of each recording by its key.

    Where the `language` setting names one, recordings in others are left out. Otherwise it raises
    `InputError` for several languages, or for one that hearbuild lacks.
    """
    found = _by_language(samples)
    if stated := settings.language:
        if stated in found or not found:
            left_out = {name: keys for name, keys in found.items() if name != stated}
            others = {
                key: f"It reads as {name}, and language is {stated}."
                for name, keys in left_out.items()
                for key in keys
            }
            note = f"Left out, since language is {stated}: {_listed(left_out)}."
            return DetectedLanguage(name=stated, others=others, warnings=[note] if others else [])
        note = f"language is {stated}, but the transcripts read otherwise: {_listed(found)}."
        return DetectedLanguage(name=stated, others={}, warnings=[note])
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
            "docs/extend.md). If they were misjudged, name theirs with --set language=CODE."
        )
    return DetectedLanguage(
        name=None if name == ENGLISH.name else name,
        others={},
        warnings=[] if found else _doubts(samples),
    )


def _by_language(samples: Mapping[str, Sample]) -> dict[str, list[str]]:
    """The recordings' keys by language, the commonest first.

    A transcript's own tag is often a tool's default or guess, so it counts only where no text
    tells.
    """
    found = defaultdict(list)
    for key, sample in samples.items():
        if name := _language_of(sample.text):
            found[name].append(key)
    if not found and samples:
        tags = {_code_of(sample.tag) for sample in samples.values() if sample.tag}
        words = _words(pooled := _pooled(samples))
        is_tagged = len(tags) == 1 and words and _share(words, _english_words()) < _MOSTLY
        if name := _language_of(pooled) or (tags.pop() if is_tagged else None):
            found[name] = list(samples)
    return dict(sorted(found.items(), key=lambda item: -len(item[1])))


def _language_of(text: str) -> str | None:
    """The code of the text's language, or None where the text leaves doubt."""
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
    """The bare language code of a tag such as `en_us`, `eng` or `zh-CN`."""
    from langcodes import Language, tag_is_valid

    tag = tag.replace("_", "-")
    name = Language.get(tag).language if tag_is_valid(tag) else None
    return name and _VARIETIES.get(name, name)


def _pooled(samples: Mapping[str, Sample]) -> str:
    text = " ".join(sample.text for sample in samples.values())
    return text[: _MOST_UTTERANCES * _MOST_CHARACTERS]


def _english_words() -> Container[str]:
    from wordfreq import get_frequency_dict

    return set(get_frequency_dict(ENGLISH.name, "small"))


def _listed(found: Mapping[str, Sequence[str]]) -> str:
    lines = []
    for name, keys in found.items():
        named = ", ".join(keys[:_MOST_NAMED])
        if len(keys) > _MOST_NAMED:
            named += f" and {len(keys) - _MOST_NAMED:,} more"
        title = LANGUAGES.shipped.get(name) or _TITLES.get(name, [None])[0]
        lines.append(f"{named} in {title} ({name})" if title else f"{named} in {name}")
    return "; ".join(lines)


def _doubts(samples: Mapping[str, Sample]) -> list[str]:
    """A warning if text of no known language does not look English. wordfreq lacks many."""
    words = [word for word in _words(_pooled(samples)) if word.isalpha()]
    if len(words) < _FEWEST_WORDS or _share(words, _english_words()) >= _MOSTLY:
        return []
    return [
        "The transcripts' language could not be told, and many of their words are not English. "
        "They are taken as English. If they are not, name their language with --set language=CODE."
    ]
