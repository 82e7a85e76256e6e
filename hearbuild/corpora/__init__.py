"""One module a corpus, each giving `Recording`s. `define_corpus` adds a user's own."""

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
