"""A reader for debates, one a folder: NAME/audio.wav, and NAME/turns.txt with lines such as

    12.5 15.75 Ann: I disagree.

hearbuild inspect --plugin debates_corpus.py --corpus debates=DIR
"""

from collections.abc import Iterator
from pathlib import Path

from hearbuild.corpora import Credit, Segment, Span, define_corpus


def find_audio(folder: Path) -> dict[str, Path]:
    return {turns.parent.name: turns.with_name("audio.wav") for turns in folder.glob("*/turns.txt")}


def read_segments(audio: Path) -> Iterator[Segment]:
    for line in audio.with_name("turns.txt").read_text(encoding="utf-8-sig").splitlines():
        if line.strip():
            start, end, rest = line.split(maxsplit=2)
            speaker, text = rest.split(":", maxsplit=1)
            yield Segment(speaker, Span(float(start), float(end)), text)


DEBATES = define_corpus(
    "debates",
    Credit("Example Debates", citation="The Example Debating Society", licence="CC BY 4.0"),
    find_audio,
    read_segments,
)
