import numpy as np
import pytest

from hearbuild.audio.io import RATE
from hearbuild.synthesis.takes import Reference, transcript_of
from hearbuild.timeline import Span, Utterance, Word


def reference(*words):
    """Each sample holds its own time."""
    times = np.arange(round(words[-1][2] * RATE), dtype=np.float32) / RATE
    return Reference(times, tuple(Word(*word) for word in words))


def test_a_transcript_has_just_the_words_of_its_spans_in_their_joined_time():
    words = (Word("one", 10, 11), Word("crossed", 11, 12), Word("two", 12, 13.5))
    said = [
        Utterance("a", 10, 13.5, "one crossed two", words),
        Utterance("a", 20, 22, "the TV", spoken="the T V"),
        Utterance("a", 22, 23, "unheard"),
    ]
    assert transcript_of([Span(10, 11), Span(12, 13.5), Span(20, 22)], said) == (
        ("one", 0, 1),
        ("two", 1, 2.5),
        ("the T V", 2.5, 4.5),
    )


@pytest.mark.parametrize(
    ("words", "limit", "text", "start", "end"),
    [
        ([("a", 0, 4), ("b", 4, 9), ("c", 9, 12)], None, "a b c", 0, 12),
        ([("a", 0, 4), ("b", 4, 9), ("c", 9, 12)], 12, "a b c", 0, 12),
        ([("a", 0, 4), ("b", 4, 9), ("c", 9, 12)], 10, "a b", 0, 9),
        ([("a", 0, 2), ("b", 2, 11), ("c", 11, 14)], 10, "b", 2, 11),
        ([("a", 0, 2), ("b", 2, 14)], 10, None, 0, 10),
    ],
)
def test_audio_and_words_are_cut_alike(words, limit, text, start, end):
    cut = reference(*words).at_most(limit)
    assert (cut.text, cut.samples[0], len(cut.samples)) == (text, start, (end - start) * RATE)
