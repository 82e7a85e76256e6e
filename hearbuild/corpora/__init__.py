"""One module a corpus, each giving `Recording`s. `define_corpus` adds a user's own."""

from hearbuild.corpora.corpus import Corpus, Credit, define_corpus
from hearbuild.corpora.draft import Segment, TimedWord
from hearbuild.corpora.table import CORPORA, Reading, Skipped, read_corpora
from hearbuild.timeline import Span

CREDITS = {name: corpus.credit for name, corpus in CORPORA.shipped.items()}

__all__ = [
    "CORPORA",
    "CREDITS",
    "Corpus",
    "Credit",
    "Reading",
    "Segment",
    "Skipped",
    "Span",
    "TimedWord",
    "define_corpus",
    "read_corpora",
]
