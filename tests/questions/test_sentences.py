import pytest

from hearbuild.languages import ENGLISH
from hearbuild.questions.transcript import same_breath, transcript_of, whole_sentences
from hearbuild.timeline import Turn

AROUND = (Turn("S2", 20, 22, "We should begin now."), Turn("S3", 23, 25, "I have the figures."))


def whole(*turns):
    return whole_sentences(turns, transcript_of(turns, ENGLISH))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Are you submitting the report today?", True),
        ("Um I think the blue one is cheaper.", True),
        ('She called it "a good start."', True),
        ("I do not think so.", True),
        ("To open it you press here.", True),
        ("Which one is cheaper?", True),
        ("And also to discuss generally.", False),
        ("Corresponding to breath or a little noise.", False),
        ("Where you trained on Spanish data.", False),
        ("So that you can change the time-line.", False),
        ("So that is the last one.", True),
        ("Twelve and a half Euros.", False),
        ("And LED uh on it.", False),
        ("Everybody wants a bigger one.", True),
        ("Actually yeah, I we", False),
        ("of the remote control.", False),
        ("Okay, great um are you submitting the", False),
        ("And then we could have the.", False),
        ("It is rather expensive, so.", False),
        ("We go to the Is it on?", False),
        ("I I um w- we we uh could do it.", False),
        ("We might try another one...", False),
    ],
)
def test_a_whole_sentence_has_both_ends_and_mostly_real_words(text, expected):
    assert (0 in whole(Turn("S1", 0, 3, text), *AROUND)) == expected


def test_what_goes_on_from_an_unfinished_line_is_no_sentence_even_with_a_capital():
    def resumes_after(pause):
        first = Turn("S1", 0, 3, "The one thing that worries me is that")
        return whole(first, Turn("S1", 3 + pause, 12, "I have no budget left."), *AROUND)

    assert resumes_after(1) == {2, 3}
    assert resumes_after(5) == {1, 2, 3}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("I liked the pad and the speech.", "Especially the way that they meet.", False),
        ("stick to the first two parts.", "So what is the difference then?", False),
        ("I liked the pad and the speech.", "So what is the difference then?", True),
    ],
)
def test_a_full_stop_inside_one_breath_may_not_end_the_sentence(first, second, expected):
    assert (1 in whole(Turn("S1", 0, 3, first), Turn("S1", 3, 6, second), *AROUND)) == expected


def test_without_punctuation_pauses_and_turns_decide():
    assert whole(
        Turn("S1", 0, 3, "we could start with the budget"),
        Turn("S2", 3.1, 5, "i would rather see"),
        Turn("S2", 5.2, 7, "the drawings first"),
        Turn("S1", 7.1, 9, "they are still at the"),
        Turn("S1", 10, 12, "printer down the road"),
        Turn("S2", 12.1, 15, "then the budget it is"),
    ) == {0, 5}


def test_one_breath_runs_over_short_pauses_of_one_speaker():
    spans = [("S1", 0, 1), ("S1", 2, 3), ("S2", 2.5, 3), ("S1", 3.2, 4), ("S1", 4.1, 5)]
    timeline = tuple(Turn(*span, "Text.") for span in [*spans, ("S1", 5.5, 6)])
    assert [same_breath(timeline, index) for index in (0, 3, 5)] == [set(), {1, 4}, set()]
