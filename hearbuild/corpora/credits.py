"""Whom a dataset card thanks, and under which licence their recordings are used."""

from typing import NamedTuple


class Credit(NamedTuple):
    title: str
    citation: str
    licence: str


CREDITS: dict[str, Credit] = {
    "ami": Credit(
        "AMI Meeting Corpus",
        "Carletta et al. (2005), The AMI Meeting Corpus: A Pre-announcement",
        "CC BY 4.0",
    ),
    "icsi": Credit(
        "ICSI Meeting Corpus", "Janin et al. (2003), The ICSI Meeting Corpus", "CC BY 4.0"
    ),
    "voxmm": Credit(
        "VoxMM",
        "Kwak et al. (2024), VoxMM: Rich Transcription of Conversations in the Wild",
        "CC BY 4.0, for research; the videos' owners keep their copyright",
    ),
    "custom": Credit(
        "Recordings supplied by this dataset's builder",
        "To be given by the builder",
        "To be stated by the builder",
    ),
}
