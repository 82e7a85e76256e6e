"""Praat's TextGrid and ELAN's files, whose tiers hold each speaker's speech or notes on it.

A tier of notes that is read as speech adds a false speaker, so `add_tiers` refuses a file in which
a tier may be either.

No library is used. praatIO's pattern matching does not notice a TextGrid that was cut short. pympi
parses XML with its entities, and rustling leaves out the offset of ELAN's media.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path, PureWindowsPath
from statistics import median
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from hearbuild.corpora.documents import checked, parse_xml, quoted, span_at
from hearbuild.corpora.draft import Segment, TimedWord, Transcript, count_words
from hearbuild.corpora.markup import Note, kind_of_note
from hearbuild.errors import InputError
from hearbuild.timeline import UNINTELLIGIBLE, Barrier, Span, SpanIndex

# What a tier's name may say of its content, as in "Ann - words" or "comments".
_SPEECH_LAYERS = (
    r"words?|phrases?|sentences?|utterances?|utt|text|tx|transcript(?:ion)?|ortho?|speech"
)
_OTHER_LAYERS = (
    r"phones?|phonemes?|phonetics?|phon|ipa|syllables?|tones?|tobi|pitch|prosody|intonation|stress"
    r"|notes?|[ck]omm?enta(?:ires?|rios?|ry|re?)|comments?|remarks?|observations?|misc|context"
    r"|noises?|events?|silences?|pauses?|music|background|non[ _-]?(?:verbal|speech)"
    r"|laugh(?:s|ter|ing)?|coughs?|breath(?:s|ing)?|gestures?|gaze|actions|topics?|emotions?"
    r"|sentiment|(?:dialog|dialogue|speech)[ _-]?acts?|gloss(?:es)?|translations?|morphemes?"
    r"|morphology|lemmas?|pos|speakers|redactions?"
)
# Names that say nothing of what a tier holds.
_BLANK_LAYERS = (
    r"default|speaker|annotations?|labels?|segments?|turns?|tags?|codes?|coding|sounds?|overlaps?"
    r"|fillers?|backchannels?|disfluenc(?:y|ies)|vocali[sz]ations?"
)
_ANY_LAYER = f"{_SPEECH_LAYERS}|{_OTHER_LAYERS}|{_BLANK_LAYERS}"
_LAYER = re.compile(
    rf"(?:(?P<owner>.+?)[\s_@-]+)??(?P<layer>{_ANY_LAYER})(?:@(?P<of>.+))?", re.IGNORECASE
)
_LAYER_FIRST = re.compile(
    rf"(?P<layer>{_SPEECH_LAYERS}|{_OTHER_LAYERS})(?:[\s_(/:-]+|(?=\d))(?P<of>.+?)\)?",
    re.IGNORECASE,
)
_ELAN_TIER = re.compile(r"(?P<layer>[^@\s]+)@(?P<of>[^@.]+)")
# A speaker's name with more to it: Ann_hands, Ann hands, hands_Ann.
_AFFIXED = [
    re.compile(form)
    for form in (
        r"(.+?)\s*[_(-]\s*[^\W\d_]{2}.*",
        r"([A-Z].*?) [a-z]{3,}",
        r"[a-z]+[\s_-]+([A-Z].*)",
    )
]
_SYMBOL = re.compile(r"[A-Z]{2}[012]|[!-@\[-`{-~]*+[A-Za-z]?(?:[!-@\[-`{-~]++[HL]?)*")  # AH0, L+H*
_FILLER = re.compile(r"[aehmru]+", re.IGNORECASE)
_MIN_WORD_TIER_INTERVALS = 20
_MIN_TELLING_INTERVALS = 3
_LONGEST_PHONE_SECONDS = 0.13  # the median, which for words is near twice this
_MOSTLY = 0.8
_ONLY_SPEAKER = "speaker"
_UNSTATED = "?"  # the layer of a tier that has only a name


_MAX_TIER_DEPTH = 20  # of ELAN's tiers that depend on others, which also ends a circle of them


# A TextGrid's strings and numbers. Its comments and indexes match too, and are skipped.
_VALUE = re.compile(r'"((?:[^"]++|"")*+)"|!.*|\[[^][\n]*\]|(?<![\w.])([-+]?\.?\d[\d.,eE+-]*)')


class Tier(NamedTuple):
    """A row of labelled intervals, with what the file says of it."""

    name: str
    intervals: list[Segment]
    participant: str = ""
    kind: str = ""  # ELAN's type of tier
    is_dependent: bool = False  # its intervals lie within those of another tier


class _Role(NamedTuple):
    """Whose a tier is, and what it holds."""

    speaker: str | None
    layer: str

    @property
    def is_speech(self) -> bool:
        return self.layer == _UNSTATED or bool(re.fullmatch(_SPEECH_LAYERS, self.layer))


def parse_textgrid(text: str, path: Path, is_one_speakers: bool = False) -> Transcript:
    """Parses a TextGrid, long or short. `is_one_speakers` lets its tiers name no speaker."""
    transcript = Transcript(path)
    add_tiers(transcript, list(_interval_tiers(_Values(text, path))), is_one_speakers)
    return transcript


class _Values:
    """Reads a TextGrid's values in turn. Its long and short forms are the same run of them."""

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

    def skip_span(self) -> None:
        self.number()
        self.number()

    def count(self) -> int:
        text = self.number()
        if not text.isdecimal() or len(text) > 9:
            raise InputError(f"{self.where}: a count should come here. Save it again from Praat.")
        return int(text)

    def finish(self) -> None:
        if next(self._found, None):
            raise InputError(f"{self.where}: more follows than its sizes say. Save it from Praat.")


def _interval_tiers(values: _Values) -> Iterator[Tier]:
    if not values.string().startswith("ooTextFile") or values.string() != "TextGrid":
        raise InputError(f"{values.where}: is not a TextGrid. Save it from Praat as a text file.")
    values.skip_span()
    for _ in range(values.count()):
        has_intervals, name = values.string() == "IntervalTier", values.string().strip('" ')
        values.skip_span()
        intervals = []
        for _ in range(values.count()):
            start = values.number()
            end = values.number() if has_intervals else start
            label = values.string().strip()
            if has_intervals and label not in ("", "sil", "sp", "<eps>"):
                label = "[spn]" if label == "spn" else label
                intervals.append(Segment(None, span_at(start, end, values.where), label))
        if has_intervals:
            yield Tier(name, intervals)
    values.finish()


def parse_eaf(text: str, path: Path, is_one_speakers: bool = False) -> Transcript:
    """Parses an ELAN file. `is_one_speakers` lets its tiers do without a speaker's name."""
    root = parse_xml(text.lstrip(), path)
    header = root.find("HEADER")
    if header is None or header.get("TIME_UNITS", "milliseconds") != "milliseconds":
        raise InputError(f"{path}: is not an ELAN file timed in milliseconds. Save it from ELAN.")
    spans = _spans(root, _origin(header, path), path)
    elements = {tier.get("TIER_ID", ""): tier for tier in root.findall("TIER")}
    tiers = []
    for name, element in elements.items():
        is_dependent = bool(element.get("PARENT_REF"))
        labels: dict[Span | None, list[str]] = defaultdict(list)
        for annotation in element.findall("ANNOTATION/*"):
            span = spans.get(annotation.get("ANNOTATION_ID"))
            labels[span].append(annotation.findtext("ANNOTATION_VALUE", "").strip())
        if None in labels and not is_dependent:
            raise InputError(f"{path}: an annotation on {quoted(name)} has no times. Align it.")
        # Words without times of their own add nothing to the phrase that they divide.
        is_untimed = element.find("*/REF_ANNOTATION") is not None and "word" in name.lower()
        if not labels or None in labels or is_untimed:
            continue
        intervals = [
            Segment(None, span, " ".join(parts).strip() or UNINTELLIGIBLE)
            for span, parts in labels.items()
            if span
        ]
        tiers.append(
            Tier(
                name=name,
                intervals=intervals,
                participant=_participant(element, elements),
                kind=element.get("LINGUISTIC_TYPE_REF", ""),
                is_dependent=is_dependent,
            )
        )
    transcript = Transcript(path)
    add_tiers(transcript, tiers, is_one_speakers)
    return transcript


def _spans(root: Element, origin: int, path: Path) -> dict[str | None, Span]:
    """The span of each ELAN annotation, by id. One that refers to another has that one's times."""
    slots = {
        slot.get("TIME_SLOT_ID"): checked(int, value, f"{path}, {slot.get('TIME_SLOT_ID')}")
        for slot in root.iter("TIME_SLOT")
        if (value := slot.get("TIME_VALUE"))
    }
    spans = {}
    for timed in root.iter("ALIGNABLE_ANNOTATION"):
        name, edges = timed.get("ANNOTATION_ID"), [timed.get(f"TIME_SLOT_REF{n}") for n in (1, 2)]
        if all(edge in slots for edge in edges):
            start, end = (f"{slots[edge] + origin}e-3" for edge in edges)
            spans[name] = span_at(start, end, f"{path}, annotation {name}")
    parents = {e.get("ANNOTATION_ID"): e.get("ANNOTATION_REF") for e in root.iter("REF_ANNOTATION")}
    for _ in range(_MAX_TIER_DEPTH):
        spans |= {name: spans[parent] for name, parent in parents.items() if parent in spans}
    return spans


def _origin(header: Element, path: Path) -> int:
    """How many milliseconds into the audio the annotations' clock starts."""

    def fit(media: Element) -> tuple[bool, bool]:
        name = PureWindowsPath(unquote(media.get("MEDIA_URL", ""))).stem
        is_namesake = path.name.casefold().startswith(f"{name.casefold()}.")
        return is_namesake, media.get("MIME_TYPE", "").startswith("audio")

    linked = header.findall("MEDIA_DESCRIPTOR")
    best = max(map(fit, linked), default=None)
    origins = {media.get("TIME_ORIGIN") or "0" for media in linked if fit(media) == best}
    if len(origins) > 1:
        raise InputError(
            f"{path}: its media files have different offsets. Name it after the one that is its "
            "recording's audio."
        )
    return checked(int, min(origins, default=0), f"{path}, TIME_ORIGIN")


def _participant(tier: Element, tiers: dict[str, Element]) -> str:
    """An ELAN tier's participant. A dependent tier that names nobody is its parent's."""
    owner = ""
    for _ in range(_MAX_TIER_DEPTH):
        parent = tiers.get(tier.get("PARENT_REF") or "")
        if (stated := tier.get("PARTICIPANT", "").strip()) or parent is None:
            return stated or owner
        tier, owner = parent, _owner_of(parent.get("TIER_ID", "")) or owner
    return owner


def add_tiers(
    transcript: Transcript, tiers: list[Tier], is_one_speakers: bool, recording: str | None = None
) -> None:
    """Decides which tiers hold whose speech, and adds their intervals to the transcript.

    Args:
        is_one_speakers: The file holds a single speaker, so a tier needs no name.
        recording: The recording's name, in a file that covers several.
    """
    path, session = transcript.path, transcript.session(recording)
    names = {_owner_of(tier.name) for tier in tiers}
    roles = [_role(tier, names) for tier in tiers]
    roles = _as_one_speakers(roles) if is_one_speakers else roles
    voices: dict[str, list[tuple[Tier, str]]] = defaultdict(list)
    unused = []
    loose: list[Segment] = []
    for tier, role in zip(tiers, roles, strict=True):
        if role.layer.startswith("redaction"):
            session.barriers += [Barrier(*each.span, "censored") for each in tier.intervals]
        elif role.speaker and role.is_speech:
            voices[role.speaker].append((tier, role.layer))
        elif not tier.is_dependent:
            if not role.speaker:
                unused.append(quoted(tier.name))
            if not re.fullmatch(_OTHER_LAYERS, role.layer):
                loose += tier.intervals
    if not voices:
        raise InputError(
            f"{path}: no tier is named for a speaker (it has {', '.join(unused) or 'none'}). "
            "Give each speaker an interval tier, named `Ann` or `Ann - words`. If each speaker has "
            "a file, as call_ann and call_bob, set reading.speaker_files=name."
        )
    if unused:
        transcript.warnings.append(f"{path}: {', '.join(unused)} name no speaker; not read.")
    _refuse_odd_kinds([own for each in voices.values() for own in each], path)
    speech = {speaker: _speech(speaker, own, path) for speaker, own in voices.items()}
    _refuse_likely_notes(speech, path)
    session.segments += [e._replace(speaker=who) for who in speech for e in speech[who]]
    # What only a passed-over tier holds may be a further voice, so it stays out of clips.
    read = SpanIndex(segment.span for segment in session.segments)
    session.segments += [segment for segment in loose if not read.meets(*segment.span)]


def _role(tier: Tier, names: set[str | None]) -> _Role:
    speaker, layer = _by_name(tier.name)
    if layer == _UNSTATED and (first := _LAYER_FIRST.fullmatch(tier.name[:200])):
        is_notes = re.fullmatch(_OTHER_LAYERS, first["layer"].lower())
        if first["of"] in names:
            speaker, layer = first["of"], first["layer"].lower()
        # Tone Berg is somebody, and "comments 2" is not.
        elif is_notes and not re.fullmatch(r"[A-Z][a-z]+", first["of"]):
            speaker, layer = None, first["layer"].lower()
    if tier.participant:
        speaker = tier.participant
        layer = _UNSTATED if re.fullmatch("default|speaker", layer) else layer
    if layer != _UNSTATED:
        return _Role(speaker, layer)
    if re.fullmatch(_OTHER_LAYERS, tier.kind.lower()):
        return _Role(None, tier.kind.lower())
    if tier.is_dependent or _holds_no_words(tier.intervals):
        return _Role(None, "notes on another tier")
    return _Role(speaker, layer)


def _by_name(name: str) -> _Role:
    named = _LAYER.fullmatch(name) if len(name) < 200 else None
    if not named:
        elan = _ELAN_TIER.fullmatch(name)
        return _Role(elan["of"], elan["layer"].lower()) if elan else _Role(name, _UNSTATED)
    speaker, layer = named["owner"] or named["of"], named["layer"].lower()
    is_all_name = named["owner"] and layer != "default" and re.fullmatch(_BLANK_LAYERS, layer)
    return _Role(name, _UNSTATED) if is_all_name else _Role(speaker, layer)  # Main speaker


def _holds_no_words(intervals: list[Segment]) -> bool:
    """Whether the labels are phones, symbols or the bare names of sounds."""
    labels = [each.text or "" for each in intervals]
    if labels and all(map(_names_a_sound, labels)):
        return True
    if len(labels) < _MIN_TELLING_INTERVALS:
        return False
    if all(_SYMBOL.fullmatch(label[:20]) and label.strip("?") for label in labels):
        return True
    # In other scripts, a word may be as short as a phone's symbol.
    short = sum(len(label) <= 3 and max(label, default="") < "\u0400" for label in labels)
    is_fast = median(each.span.seconds for each in intervals) <= _LONGEST_PHONE_SECONDS
    is_arpabet = any(re.fullmatch(r"[AEIOU][A-Z][012]", label) for label in labels)
    return short >= _MOSTLY * len(labels) and (is_fast or is_arpabet)


def _names_a_sound(label: str) -> bool:
    return kind_of_note(label) in (Note.SOUND, Note.NOISE) and not _FILLER.fullmatch(label)


def _as_one_speakers(roles: list[_Role]) -> list[_Role]:
    """Gives the speech to one speaker, in a file whose tiers name none.

    Failing any other tier of speech, one with a name such as Speaker has the words.
    """
    if any(role.speaker and role.is_speech for role in roles):
        return roles
    if any(role.is_speech for role in roles):
        return [role._replace(speaker=_ONLY_SPEAKER) if role.is_speech else role for role in roles]
    return [
        _Role(_ONLY_SPEAKER, "speech") if re.fullmatch(_BLANK_LAYERS, role.layer) else role
        for role in roles
    ]


def _refuse_odd_kinds(tiers: list[tuple[Tier, str]], path: Path) -> None:
    """Refuses a tier with no participant and a type of its own, since it may hold anything."""
    kinds = {tier.kind for tier, _ in tiers if tier.participant}
    for tier, layer in tiers:
        if kinds and layer == _UNSTATED and tier.kind not in kinds:
            raise InputError(
                f"{path}: the tier {quoted(tier.name)} may be a speaker, or notes. Give it a "
                "participant, or end its name in `notes`."
            )


def _speech(speaker: str, tiers: list[tuple[Tier, str]], path: Path) -> list[Segment]:
    """A speaker's segments, from at most one tier of words and one of phrases."""
    # In ELAN, a tier of empty annotations may only lend its times to the one with the words.
    if any(tier.is_dependent for tier, _ in tiers):
        filled = [own for own in tiers if any(e.text != UNINTELLIGIBLE for e in own[0].intervals)]
        tiers = filled or tiers[:1]
    found: dict[bool, Tier] = {}  # True for a word tier
    for tier, layer in tiers:
        # Beside other tiers of its participant, one with some other name may hold codes.
        is_doubtful = layer == _UNSTATED and tier.name != speaker and len(tiers) > 1
        is_word_tier = layer.startswith("word") or (
            not is_doubtful
            and len(tier.intervals) >= _MIN_WORD_TIER_INTERVALS
            and all(len((segment.text or "").split()) == 1 for segment in tier.intervals)
        )
        if is_word_tier in found:
            raise InputError(
                f"{path}: has two tiers for {quoted(speaker)}, {quoted(found[is_word_tier].name)} "
                f"and {quoted(tier.name)}. Merge them, or end the name of one in `notes`."
            )
        found[is_word_tier] = tier
    words, phrases = (found[key].intervals if key in found else [] for key in (True, False))
    return _merged(words, phrases)


def _merged(words: list[Segment], phrases: list[Segment]) -> list[Segment]:
    """Timed words, but a whole phrase where the aligner left out any of its words."""
    timed = [word._replace(words=(TimedWord(word.text or "", *word.span),)) for word in words]
    middles = sorted(sum(word.span) / 2 for word in timed)
    unaligned = [
        phrase
        for phrase in phrases
        if bisect_left(middles, phrase.span.end) - bisect_left(middles, phrase.span.start)
        < max(1, count_words(phrase.text or ""))
    ]
    taken = SpanIndex(phrase.span for phrase in unaligned)
    return unaligned + [w for w in timed if not taken.meets(sum(w.span) / 2, sum(w.span) / 2)]


def _refuse_likely_notes(speech: dict[str, list[Segment]], path: Path) -> None:
    """Refuses a tier that borrows a speaker's name or times: it may be a translation, or codes."""
    doubts = [
        (speaker, found[1])
        for speaker in speech
        for form in _AFFIXED
        if (found := form.fullmatch(speaker[:200])) and found[1] in speech
    ]
    spans = {who: {e.span for e in own} for who, own in speech.items() if len(own) > 1}
    doubts += [
        (speaker, other)
        for other, speaker in permutations(spans, 2)
        if len(spans[speaker] & spans[other]) >= _MOSTLY * len(spans[other])
        and len(spans[speaker] & spans[other]) >= len(spans[speaker]) / len(speech)
    ]
    if doubts:
        speaker, other = doubts[0]
        raise InputError(
            f"{path}: the tier {quoted(speaker)} may be another speaker, or notes on "
            f"{quoted(other)}. Give it a name of its own, or remove it. If it holds notes, end its "
            "name in `notes`."
        )


def _owner_of(name: str) -> str | None:
    """The speaker that a tier's name gives."""
    return _by_name(name).speaker
