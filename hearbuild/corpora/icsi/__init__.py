"""The ICSI Meeting Corpus, from its NXT annotations or its original MRT transcripts."""

from hearbuild.corpora.icsi.meetings import catalogue

__all__ = ["catalogue"]
