"""One reader a corpus or format, each giving `Recording`s."""

from hearbuild.corpora.credits import CREDITS, Credit
from hearbuild.corpora.reading import Reading, Skipped, read_corpora

__all__ = ["CREDITS", "Credit", "Reading", "Skipped", "read_corpora"]
