import random
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearbuild import word_error_rate
from hearbuild.languages import ENGLISH, find_language, readings


def cases(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


@pytest.mark.parametrize("line", cases("same.txt"))
def test_the_same_speech_has_no_errors_in_either_direction(line):
    first, *others = line.split(" | ")
    for other in others:
        assert word_error_rate(first, other) == word_error_rate(other, first) == 0, other


@pytest.mark.parametrize("line", cases("different.txt"))
def test_other_speech_has_errors(line):
    for expected, heard in permutations(line.split(" | "), 2):
        assert word_error_rate(expected, heard) > 0, (expected, heard)


@pytest.mark.parametrize("line", cases("pairs.txt"))
def test_what_is_the_same_speech_in_other_languages(line):
    name, sign, texts = line.split(" ", 2)
    first, *others = texts.split(" | ")
    compare = find_language(name).compare
    if sign == "=":
        for other in others:
            assert compare(first, other).errors == compare(other, first).errors == 0, other
    else:
        for expected, heard in permutations([first, *others], 2):
            assert compare(expected, heard).errors > 0, (expected, heard)


def test_mandarin_counts_errors_by_character():
    assert find_language("zh").compare("我们有25个方案", "我們有二十五個辦法").rate == 2 / 9


@pytest.mark.parametrize("name", ["ar", "es", "zh"])
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.one_of(st.text(), st.text("0159٣$¥%:./-, 万点ء")))
def test_in_any_language_a_text_matches_itself_and_no_added_word(name, text):
    compare = find_language(name).compare
    assert compare(text, f"{text} ").errors == 0
    assert compare(text, f"{text} zebra").errors > 0


def test_a_seeded_change_of_one_word_is_an_error():
    rng, others = random.Random(0), ["a", "I", "not", "two", "7", "B", "it's", "mm-mm", "(well)"]
    for line in cases("same.txt"):
        spoken, *written = line.split(" | ")
        words, other = f"so {spoken} then".split(), rng.choice(["chair", "won't", "63", "Q"])
        at, end = rng.randrange(len(words)), rng.choice([0, len(words)])
        for changed in (
            [*words[:at], other, *words[at + 1 :]],
            [*words[:at], other, *words[at:]],
            [*words[:end], rng.choice(others), *words[end:]],
            words[1:] if end else words[:-1],
        ):
            assert word_error_rate(f"So {rng.choice(written)} then", " ".join(changed)) > 0, changed


@pytest.mark.parametrize(
    ("expected", "heard", "rate"),
    [
        ("we meet at ten thirty", "We met at 10:30.", 1 / 5),
        ("we meet at 10:30", "we meet at ten", 1 / 5),
        ("um we meet today", "We meet here today, uh, then.", 2 / 3),
        ("the south east", "the northeast", 2 / 3),
        ("we meet", "", 1),
        ("", "", 0),
        ("Um.", "Uh...", 0),
        ("", "two words", 2),
    ],
)
def test_the_rate_is_errors_over_expected_words(expected, heard, rate):
    assert word_error_rate(expected, heard) == pytest.approx(rate)


def test_fillers_and_hummed_responses_alone_are_no_words():
    assert not any(map(ENGLISH.has_words, ["", "...", "Um, er.", "Mm-hmm.", "uh uh"]))
    assert all(map(ENGLISH.has_words, ["Mm-hmm, yes.", "0", "An HMM"]))


PIECES = [*"0159$€%:./-' ,_sAIx²½İ", "00", "th", "um", "n't", "May ", " million", " euros"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES)).map("".join)), st.text(max_size=9))
def test_any_text_matches_itself_and_no_added_word(text, other):
    assert word_error_rate(text, f"{text} um") == 0
    assert word_error_rate(text, f"{text} zebra") > 0
    assert (word_error_rate(text, other) == 0) == (word_error_rate(other, text) == 0)


@pytest.mark.parametrize("piece", ["9" * 20, "1,000", "A-", "it's", "'d", "$1.50 ", "aB", "hm-"])
def test_a_long_run_is_compared(piece):
    assert word_error_rate(piece * 300, f"zebra {piece * 300}") > 0


def test_long_texts_that_differ_much_are_compared_by_their_usual_readings(monkeypatch):
    monkeypatch.setattr(readings, "_MOST_STEPS", 50)
    assert word_error_rate("25 red cats " * 50, "twenty five big cats " * 50) == 1 / 4


def test_it_needs_no_model_library():
    code = (
        "import sys, hearbuild; assert hearbuild.word_error_rate('ten', '10') == 0;"
        "assert not {'torch', 'whisper', 'prefect'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
