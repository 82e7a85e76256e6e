"""The user's own recordings: audio, with transcripts in any of the usual formats or with none."""

from hearbuild.corpora.custom.pairing import catalogue

__all__ = ["catalogue"]
