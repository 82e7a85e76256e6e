import numpy as np
import pytest

from hearbuild.gates.words import tail_seconds
from hearbuild.languages import ENGLISH
from hearbuild.models import Transcription
from standins.tones import tone

VOWEL, HISS, PAUSE = 500, 5000, 0
END = {" the": 1.6, " end": 1.85}


def tail_of(after, words=END, expected="the end", text=None):
    """Two seconds of a vowel, and then these sounds."""
    sounds = [(VOWEL, 2), *after, (PAUSE, 1)]
    take = np.concatenate([bool(hertz) * tone(hertz, seconds) for hertz, seconds in sounds])
    take += 1e-4 * np.random.default_rng(0).standard_normal(len(take), np.float32)
    heard = Transcription(text or "".join(words), tuple(words), tuple(words.values()))
    return pytest.approx(tail_seconds(take, expected, heard, ENGLISH), abs=0.05)


@pytest.mark.parametrize(
    ("after", "tail"),
    [
        ([], 0),
        ([(PAUSE, 0.08), (HISS, 0.15)], 0),  # a final "t"
        ([(PAUSE, 0.3), (VOWEL, 0.3)], 0.3),
        ([(PAUSE, 0.3), (HISS, 0.3)], 0.3),
        ([(VOWEL, 1)], 0.7),
        ([(PAUSE, 0.05), (VOWEL, 0.15)], 0.15),
        ([(HISS, 0.05), (VOWEL, 0.2)], 0.2),
    ],
)
def test_sound_after_the_last_word_is_measured(after, tail):
    assert tail_of(after) == tail


@pytest.mark.parametrize(
    ("word", "tail"), [(" kitten", 0), (" TV", 0), (" 20", 0), (" little", 0), (" liked", 0.2)]
)
def test_only_a_word_of_several_syllables_may_start_one_after_its_end(word, tail):
    assert tail_of([(PAUSE, 0.05), (VOWEL, 0.2)], {" the": 1.6, word: 1.9}, f"the{word}") == tail


def test_a_long_word_may_go_on_where_whisper_ends_it_half_way():
    words = {" all": 1.4, " accessible": 1.8}
    assert tail_of([(HISS, 0.08), (VOWEL, 0.15)], words, "all accessible") == 0


@pytest.mark.parametrize(
    ("expected", "words", "tail"),
    [
        ("the end", END | {" Um.": 2.8}, 0.4),
        ("the end, um.", END | {" um": 2.6}, 0),
        ("the end, um.", END, 0),
        ("the end, mm-hmm", END | {" Mm": 2.4, "-hmm": 2.6}, 0),
    ],
)
def test_a_closing_filler_is_babble_unless_it_is_expected(expected, words, tail):
    assert tail_of([(PAUSE, 0.3), (VOWEL, 0.4)], words, expected) == tail


def test_an_expected_filler_excuses_one_syllable():
    assert tail_of([(PAUSE, 0.1), (VOWEL, 0.2)] * 2, expected="the end, um") == 0.2


def test_babble_counts_where_the_last_word_is_stretched_over_it():
    after, words = [(PAUSE, 0.2), (VOWEL, 0.2)], {" the": 1.6, " end": 2.4}
    assert tail_of(after, words) == 0.2
    assert tail_of([(VOWEL, 1)], {" the": 1.6, " end": 3}) == 0.32


def test_a_pause_may_come_before_the_last_word_after_a_comma():
    after, words = [(PAUSE, 0.2), (VOWEL, 0.2)], {" so": 1.6, " right": 2.3}
    assert tail_of(after, words, "so, right?", " so, right?") == 0


def test_all_is_tail_where_no_word_was_heard():
    assert tail_of([], {}) == 2 - 0.45
