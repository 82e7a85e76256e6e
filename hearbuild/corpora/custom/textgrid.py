"""Praat's TextGrid, long or short, with one tier for each speaker.

Both forms are the same run of strings and numbers. Reading it by its own counts notices a file
that was cut short, which praatIO's pattern matching does not.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from hearbuild.corpora.custom.transcript import Transcript
from hearbuild.corpora.entries import Entry, TimedWord
from hearbuild.corpora.times import span_at
from hearbuild.errors import InputError

_VALUE = re.compile(r'"((?:[^"]++|"")*+)"|!.*|\[[^][\n]*\]|(?<![\w.])([-+]?\.?\d[\d.,eE+-]*)')
_SPEECH_LAYERS = r"words?|phrases?|sentences?|utterances?|utt|text|transcript(?:ion)?|ortho?|speech"
_OTHER_LAYERS = (
    r"phones?|phonemes?|syllables?|tones?|pitch|notes?|comments?|noises?|events?|gloss"
    r"|translation|speakers?|silences?|default"
)
_LAYER = re.compile(
    rf"(?:(?P<owner>.+?)[\s_@-]+)?(?P<layer>{_SPEECH_LAYERS}|{_OTHER_LAYERS})(?:@(?P<of>.+))?",
    re.IGNORECASE,
)
_MIN_WORD_TIER_INTERVALS = 20


class _Values:
    def __init__(self, text: str, path: Path) -> None:
        self._text, self._path = text, path
        self._found = (match for match in _VALUE.finditer(text) if match.lastindex)
        self._line, self._position = 1, 0

    @property
    def where(self) -> str:
        return f"{self._path}, line {self._line}"

    def _next(self, group: int, wanted: str) -> str:
        match = next(self._found, None)
        position = match.start() if match else len(self._text)
        self._line += self._text.count("\n", self._position, position)
        self._position = position
        if match is None or match[group] is None:
            cause = f"{wanted} should come here" if match else "the file is cut short"
            raise InputError(f"{self.where}: {cause}. Save it from Praat as a text file.")
        return match[group]

    def string(self) -> str:
        return self._next(1, "a quoted text").replace('""', '"')

    def number(self) -> str:
        return self._next(2, "a number")

    def count(self) -> int:
        text = self.number()
        if not text.isdecimal() or len(text) > 9:
            raise InputError(f"{self.where}: a count should come here. Save it again from Praat.")
        return int(text)

    def finish(self) -> None:
        if next(self._found, None):
            raise InputError(f"{self.where}: more follows than its sizes say. Save it from Praat.")


def parse_textgrid(text: str, path: Path) -> Transcript:
    transcript = Transcript(path, "textgrid")
    chosen: dict[str, tuple[bool, list[Entry]]] = {}
    unused = []
    for name, intervals in _interval_tiers(_Values(text, path)):
        named = _LAYER.fullmatch(name) if len(name) < 200 else None
        speaker = (named["owner"] or named["of"]) if named else name
        layer = named["layer"].lower() if named else "speech"
        if speaker and layer == "speaker":
            speaker, layer = name, "speech"  # "Main speaker"
        if not speaker or not re.fullmatch(_SPEECH_LAYERS, layer):
            unused += [] if speaker else [repr(name)]
            continue
        is_word_tier = layer.startswith("word") or (
            len(intervals) >= _MIN_WORD_TIER_INTERVALS
            and all(len((entry.text or "").split()) == 1 for entry in intervals)
        )
        if speaker in chosen and chosen[speaker][0] == is_word_tier:
            raise InputError(f"{path}: has two tiers for {speaker!r}. Merge them, or rename one.")
        if is_word_tier or speaker not in chosen:
            chosen[speaker] = (is_word_tier, intervals)
    if not chosen:
        raise InputError(
            f"{path}: no tier is named for a speaker (it has {', '.join(unused) or 'none'}). "
            "Give each speaker an interval tier, named `Ann` or `Ann - words`."
        )
    if unused:
        transcript.warnings.append(f"{path}: {', '.join(unused)} name no speaker; not read.")
    for speaker, (is_word_tier, intervals) in chosen.items():
        for entry in intervals:
            words = (TimedWord(entry.text or "", *entry.span),) if is_word_tier else ()
            transcript.session().entries.append(entry._replace(speaker=speaker, words=words))
    return transcript


def _interval_tiers(values: _Values) -> Iterator[tuple[str, list[Entry]]]:
    if not values.string().startswith("ooTextFile") or values.string() != "TextGrid":
        raise InputError(f"{values.where}: is not a TextGrid. Save it from Praat as a text file.")
    values.number(), values.number()
    for _ in range(values.count()):
        has_intervals, name = values.string() == "IntervalTier", values.string().strip('" ')
        values.number(), values.number()
        intervals = []
        for _ in range(values.count()):
            start = values.number()
            end = values.number() if has_intervals else start
            label = values.string().strip()
            if has_intervals and label not in ("", "sil", "sp", "<eps>"):
                label = "[spn]" if label == "spn" else label
                intervals.append(Entry(None, span_at(start, end, values.where), label))
        if has_intervals:
            yield name, intervals
    values.finish()
