"""Turns corpora on disk into `Recording`s: timed utterances with speakers, and their audio.

Start at `read_corpora` in `table`. The readers are `ami`, `icsi`, `voxmm` and `custom`, whose
transcripts `formats` parses. `corpus` says what a reader is, and `define_corpus` there adds a
user's own. Each reader fills in a `draft`, with the help of `documents` (XML and JSON), `segments`,
`markup` and `tokens`.

`analysis` runs models over audio that lacks labels, and `model_labels` applies what they find.
`detection` tells the language, and `check` compares a transcript with its audio. `download` fetches
a public corpus, and `demo` makes a small one.
"""

from hearbuild.corpora.corpus import Corpus, Credit, define_corpus
from hearbuild.corpora.draft import Segment, TimedWord
from hearbuild.corpora.table import CORPORA, Reading, read_corpora
from hearbuild.timeline import Span

__all__ = [
    "CORPORA",
    "Corpus",
    "Credit",
    "Reading",
    "Segment",
    "Span",
    "TimedWord",
    "define_corpus",
    "read_corpora",
]
