"""ICSI's original transcripts: segments of text, and who wore which microphone."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from hearbuild.corpora.documents import read_xml
from hearbuild.corpora.icsi.segments import Segment
from hearbuild.corpora.spelling import join_letters
from hearbuild.corpora.times import span_at
from hearbuild.corpora.tokens import Token, split_punctuation
from hearbuild.errors import InputError
from hearbuild.settings.reading import Microphone
from hearbuild.timeline import UNINTELLIGIBLE, Mark

_PIECE = re.compile(r"@+|[^\s@]+")
_TABLE_MICROPHONE = "c2"


@dataclass(frozen=True)
class Meeting:
    segments: list[Segment]
    channels: dict[str, set[str]]  # by speaker: every channel that they spoke into
    table_channels: list[str]

    def channels_of(self, microphone: Microphone) -> list[str]:
        if microphone == "far":
            return self.table_channels[:1]
        return sorted(set().union(*self.channels.values()))


def read_mrt(path: Path) -> Meeting:
    root = read_xml(path)
    if root.find("Transcript") is None:
        raise InputError(f"{path}: has no Transcript element. Use the corpus's own file.")
    channels: dict[str, set[str]] = {}
    for element in (*root.iter("Participant"), *root.iter("Segment")):
        speaker = element.get("Name") or element.get("Participant")
        if speaker and (channel := element.get("Channel")):
            channels.setdefault(speaker, set()).add(channel)
    return Meeting(
        [_segment(e, f"{path}, segment {n}") for n, e in enumerate(root.iter("Segment"), start=1)],
        channels,
        [e.get("Name", "") for e in root.iter("Channel") if e.get("Mic") == _TABLE_MICROPHONE],
    )


def _segment(element: Element, where: str) -> Segment:
    segment = Segment(
        element.get("Participant"),
        span_at(element.get("StartTime"), element.get("EndTime"), where),
        is_digit_task=element.get("DigitTask") == "true",
        is_off_microphone=element.get("CloseMic") == "false",
    )
    _read_content(segment, element, ())
    return segment


def _read_content(segment: Segment, element: Element, marks: tuple[Mark, ...]) -> None:
    _read_text(segment, element.text or "", marks)
    for child in element:
        segment.note(child.tag, child.get("Description", ""))
        _read_content(segment, child, (Mark.UNCERTAIN,) if child.tag == "Uncertain" else marks)
        _read_text(segment, child.tail or "", marks)


def _read_text(segment: Segment, text: str, marks: tuple[Mark, ...]) -> None:
    for piece in _PIECE.findall(text):
        before, word, after = split_punctuation(piece)
        if piece.startswith("@"):
            segment.tokens.append(Token(UNINTELLIGIBLE))
        elif word:
            written, spoken = join_letters(word)
            cut_off = (Mark.CUT_OFF,) if word.endswith("-") else ()
            segment.tokens.append(
                Token(
                    written,
                    spoken=spoken,
                    marks=marks + cut_off,
                    before=before.replace('"', ""),
                    after=after.replace('"', ""),
                )
            )
        elif segment.tokens:
            # A lone "-" marks a restart. Quotation marks are not heard, and often do not pair up.
            segment.tokens[-1].after += re.sub(r"[^.,?!]", "", piece)
