from collections import Counter
from dataclasses import replace

import pytest

from hearbuild.languages import ENGLISH
from hearbuild.planning.selection import choose_rows
from hearbuild.questions import answer, is_consistent
from hearbuild.questions.wordings import speaker_at, speaker_in_place
from hearbuild.timeline import Turn
from tests.planning.plans import plan_of
from tests.questions.brute_force import brute_force

ALL = "questions.naming=[quote,voice,time,order]"
TIMELINE = (
    Turn("S1", 0, 4, "We could start with the budget."),
    Turn("S2", 4.2, 9, "I would rather see the drawings."),
    Turn("S3", 8, 8.4, "Yeah."),
    Turn("S4", 10, 14, "They are still at the printer."),
    Turn("S3", 15, 18, "Then the budget it is."),
)


def rows_of(*assignments):
    return choose_rows(plan_of("preset=cash", "questions.mix=all", *assignments), None).rows


def test_a_time_names_only_someone_who_speaks_alone_around_it():
    named = {second: speaker_at(TIMELINE, second) for second in (2, 4, 6, 8, 10, 12, 30)}
    assert named == {2: "S1", 4: None, 6: "S2", 8: None, 10: None, 12: "S4", 30: None}


def test_an_order_must_not_hang_on_a_backchannel_or_on_a_dead_heat():
    assert [speaker_in_place(TIMELINE, n, ENGLISH) for n in range(1, 6)] == [
        "S1",
        "S2",
        None,
        None,
        None,
    ]
    together = (TIMELINE[0], TIMELINE[1]._replace(start=0.3))
    assert speaker_in_place(together, 1, ENGLISH) is None


def test_the_presets_keep_the_published_forms():
    assert {row.question.naming for row in rows_of()} == {"quote"}


@pytest.mark.parametrize("naming", ["time", "order"])
def test_each_naming_gets_twins_whose_answers_are_those_of_the_quote(naming):
    rows = [row for row in rows_of(ALL) if row.question.naming == naming]
    assert any(row.swap for row in rows)
    for row in rows:
        question, timeline = row.question, row.timeline
        assert timeline[question.anchors[0]].text not in question.text
        assert is_consistent(question, timeline)
        assert row.answer_idx == answer(question, timeline) == brute_force(question, timeline)


def test_another_name_is_no_further_hard_negative():
    asked = Counter(
        (row.swap.id, row.question.task.name, row.question.anchors, row.question.phrase)
        for row in rows_of(ALL)
        if row.swap and row.question.anchors
    )
    assert max(asked.values()) == 1


def test_without_the_quote_no_task_that_can_do_without_it_uses_it():
    questions = [row.question for row in rows_of("questions.naming=time")]
    assert {each.naming for each in questions if each.task.other_namings} == {"time"}


def test_a_time_that_the_text_does_not_state_is_inconsistent():
    row = next(row for row in rows_of(ALL) if row.question.naming == "time")
    moved = replace(row.question, named_by_time=row.question.named_by_time + 1)
    assert not is_consistent(moved, row.timeline)
