import pytest

from hearbuild.gates.words import normalise


@pytest.mark.parametrize(
    ("expected", "heard"),
    [
        ("the T V is on", "The TV is on."),
        ("the T_V_ is on", "The T.V. is on."),
        ("a T V remote", "A TV remote."),
        ("I I think so", "I, I think so."),
        ("OK so um that's it", "Okay, so that is it."),
        ("alright then", "All right, then."),
        ("twenty five euros", "25 euros"),
        ("the colour's fine", "The color\u2019s fine."),
    ],
)
def test_the_same_words_in_another_spelling_are_equal(expected, heard):
    assert normalise(expected) == normalise(heard)


@pytest.mark.parametrize(
    ("expected", "heard"),
    [
        ("that is it", "That is it. (and more)"),
        ("that is it", "That is it. [Music]"),
        ("we can go", "We can't go."),
        ("the cause of it", "The because of it."),
        ("a a big one", "A big one."),
    ],
)
def test_other_words_stay_different(expected, heard):
    assert normalise(expected) != normalise(heard)
