import random
from dataclasses import replace

import pytest

from hearbuild.languages import ENGLISH
from hearbuild.questions import answer, is_consistent
from hearbuild.questions.activity import clear_ranks
from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.question import Proposal, overlap_label, proposals_of, write_question
from hearbuild.questions.tasks import TASKS
from hearbuild.questions.tasks.phrase_count import count_sayers
from hearbuild.questions.transcript import ClipText, repeated_phrases
from hearbuild.timeline import Clip, Mark, Sound, Turn, Utterance, with_speaker
from tests.questions.meetings import utterance

SHIPPED = TASKS.shipped
LINES = [
    ("a", "Mm-hmm, okay."),
    ("b", "We could start with the budget."),
    ("a", "I would rather see {0} the <b>drawings</b>."),
    ("c", "They are still at the printer."),
    ("b", "Then the budget it is."),
    ("c", "Shall I read out the figures?"),
    ("a", "Only the totals for each month."),
]


def clip_of(lines, **fields):
    utterances = tuple(utterance(s, 1 + 4 * i, text) for i, (s, text) in enumerate(lines))
    return Clip("ami", "made", 0, 4 * len(lines) + 1, utterances, **fields)


def written(task, anchor, options, timeline):
    facts = ClipFacts(Clip("ami", "made", 0, 30, [Utterance(*turn) for turn in timeline]))
    own, proposal = {"quote": SHIPPED[task].wordings_in(ENGLISH)[:1]}, Proposal((), (), (anchor,))
    return write_question(
        SHIPPED[task], proposal, options, facts, [timeline], own, random.Random(0)
    )


def wordings(question, timeline):
    quoting = [each for each in question.task.wordings_in(ENGLISH) if "{0}" in each]
    return [question.task.text(each, question, timeline) for each in quoting]


def first_thing_said(timeline):
    return written("TR1_first", 6, (1, 2, 3, 4, 5), timeline)


def test_only_backchannels_are_passed_over():
    timeline = clip_of(LINES).timeline
    assert answer(first_thing_said(timeline), timeline) == 1
    for opening in ("So.", "No.", "[unintelligible]"):
        timeline = clip_of([("a", opening), *LINES[1:]]).timeline
        assert answer(first_thing_said(timeline), timeline) is None


def test_a_swap_moves_the_answer():
    timeline = clip_of(LINES).timeline
    assert answer(first_thing_said(timeline), with_speaker(timeline, 6, "S3")) == 2


def test_text_heard_inside_another_utterance_is_not_quotable():
    transcript = ClipText(
        ("Then the budget it is.", "Um, then the, uh, budget it is, I suppose."), ENGLISH
    )
    assert transcript.quotable == {1}


@pytest.mark.parametrize(
    ("phrase", "fourth", "count"),
    [
        ("remote", "A remote.", 3),
        ("remote", "Remove it.", 2),
        ("remote", "Two remotes.", None),
        ("remote", "A remo- thing.", None),
        ("remote", "A remote-controlled one.", None),
        ("battery", "Two batteries.", None),
        ("using", "We use it.", None),
        ("kind of", "It is kinda big.", None),
        ("I think", "I, um, think so.", None),
        ("touch screen", "A touchscreen.", None),
    ],
)
def test_a_near_form_from_another_speaker_leaves_the_count_in_doubt(phrase, fourth, count):
    lines = [("a", f"{phrase}."), ("b", f"So {phrase}?"), ("a", f"Yes, {phrase}."), ("c", fourth)]
    assert count_sayers(clip_of(lines).timeline, phrase, ENGLISH) == count


def test_phrases_keep_their_capitals_and_do_not_span_punctuation():
    texts = (
        "I think the LCD works, maybe.",
        "I think an LCD works, maybe.",
        "LCD works, maybe, I think.",
    )
    assert repeated_phrases(ClipText(texts, ENGLISH)).keys() >= {"I think", "LCD works"}
    assert "works maybe" not in repeated_phrases(ClipText(texts, ENGLISH))


def test_a_rank_must_be_clear_of_both_neighbours():
    assert clear_ranks({"a": 40, "b": 34, "c": 5, "d": 3.1}) == {1: "a", 2: "b"}
    assert clear_ranks({"a": 40, "b": 34.1, "c": 5, "d": 3}) == {3: "c", 4: "d"}


def test_a_voice_that_only_laughs_stops_the_speaker_count():
    def counts(*sounds):
        facts = ClipFacts(clip_of(LINES, sounds=sounds))
        return [each.right for each in proposals_of(SHIPPED["VC"], facts, None, random.Random(0))]

    assert counts() == counts(Sound("a", 4, 5, "laugh")) == [(3,)]
    assert counts(Sound("d", 4, 5, "laugh")) == []


def test_a_newcomer_flips_the_speaker_count():
    facts = ClipFacts(clip_of(LINES))
    swap = Revoicing.of(facts.timeline, 3, "X1")
    assert [each.right for each in proposals_of(SHIPPED["VC"], facts, swap, random.Random(0))] == [
        (3, 4)
    ]


def test_a_range_in_which_the_voice_laughs_is_not_offered_as_free_of_it():
    lines = [("a", "One two three four five six seven eight.")] + [("b", "Word " * 10)] * 14
    facts = ClipFacts(clip_of(lines, sounds=(Sound("a", 30, 31, "laugh"),)), ("S1",))
    proposals = list(proposals_of(SHIPPED["VL_appear"], facts, None, random.Random(0)))
    assert proposals
    assert not any(s < 31 and s + each.range_seconds > 30 for each in proposals for s in each.wrong)


def test_a_range_that_begins_as_the_turn_passes_is_not_free_of_a_change():
    turns = (utterance("a", 0, "Word " * 28), utterance("b", 10.3, "Talk " * 40))
    absent = ClipFacts(Clip("ami", "made", 0, 25, turns)).activity.changes.absent[0]
    assert (absent[10], absent[11]) == (False, True)


def test_no_phrase_is_counted_in_a_monologue():
    def proposals(reply):
        lines = [("a", f"The buttons would be {colour} then.") for colour in ("red", "tan", "big")]
        facts = ClipFacts(clip_of([*lines, ("b", reply)]))
        swap = Revoicing.of(facts.timeline, 0, "S2")
        return list(proposals_of(SHIPPED["QR1"], facts, swap, random.Random(0)))

    assert proposals("I like those.") and not proposals("Mm-hmm.")


def test_nods_and_several_blips_of_overlap_are_not_asked_about():
    def proposals(*interjections):
        talk = utterance("a", 0, "Word " * 120)
        facts = ClipFacts(Clip("ami", "made", 0, 42, (talk, *interjections)))
        return list(proposals_of(SHIPPED["VCD_overlap"], facts, None, random.Random(0)))

    assert proposals(utterance("b", 20.2, "Not that."))
    assert not proposals(utterance("b", 20.2, "Not."), utterance("b", 21, "That."))
    assert not proposals(utterance("b", 20.2, "Yeah, okay."))


def test_a_quote_of_stumbles_is_not_used():
    assert ClipFacts(clip_of([("a", "I I w- would I"), *LINES[1:3]])).quotable == [1, 2]


def test_a_long_nod_is_not_quoted_and_a_short_line_under_another_is_no_answer():
    assert ClipFacts(clip_of([("a", "Yeah, something like that."), *LINES[1:3]])).quotable == [1, 2]
    under = utterance("c", 1.3, "They are still there.")
    clip = Clip(
        "ami", "made", 0, 9, (utterance("b", 1, "We could start with the new budget."), under)
    )
    assert (ClipFacts(clip).quotable, ClipFacts(clip).faint) == ([0, 1], {1})


def test_an_unfinished_quote_does_not_run_into_the_question():
    timeline = clip_of([*LINES[:6], ("a", "Only the totals for")]).timeline
    assert all('totals for". ' in text for text in wordings(first_thing_said(timeline), timeline))


def test_transcript_text_is_quoted_as_it_is():
    timeline = clip_of(LINES).timeline
    question = written("IR", 2, (1, 3, 4, 5, 6), timeline)
    assert len(set(wordings(question, timeline))) >= 3
    assert all(LINES[2][1] in text for text in wordings(question, timeline))


@pytest.mark.parametrize(
    "damage",
    [
        {"text": "What is said last?"},
        {"anchors": (0,)},
        {"anchors": (99,)},
        {"anchors": ()},
        {"option_utterances": (2, 1, 3, 4, 5)},
        {"option_utterances": (1, 2, 3, 4, -2)},
        {"option_utterances": None},
        {"task": SHIPPED["TR1_last"]},
        {"rank": 2},
    ],
)
def test_a_question_that_does_not_say_what_its_fields_say_is_inconsistent(damage):
    timeline = clip_of(LINES).timeline
    question = first_thing_said(timeline)
    assert is_consistent(question, timeline)
    assert not is_consistent(replace(question, **damage), timeline)


def test_an_empty_timeline_has_no_answer():
    question = first_thing_said(clip_of(LINES).timeline)
    assert answer(question, ()) is None
    assert answer(question, (Turn("S1", 0, 1, "Hello."),)) is None


def test_the_overlap_label_heeds_anchors_and_every_answer_but_no_wrong_option():
    clip = clip_of(LINES)
    question = first_thing_said(clip.timeline)
    utterances = list(clip.utterances)
    utterances[3] = replace(utterances[3], marks=frozenset({Mark.OVERLAP}))
    marked = replace(clip, utterances=tuple(utterances))
    assert overlap_label(question, marked, [1]) == "nonoverlap"
    assert overlap_label(question, marked, [1, 2]) == "overlap"
    talked_over = replace(clip, utterances=(*clip.utterances, utterance("b", 25.5, "Yeah.")))
    assert overlap_label(question, talked_over, [1]) == "overlap"
