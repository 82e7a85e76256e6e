"""What the options' voices give away, in the plan and in the audit."""

from dataclasses import replace
from functools import cache

import pytest

from hearbuild.evaluation.audit import audit
from hearbuild.planning.planner import make_plan
from hearbuild.planning.rows import RowRecord
from hearbuild.planning.selection import choose_rows
from hearbuild.questions.activity import speaking_times
from hearbuild.settings import load_settings
from tests.planning.plans import plan_of
from tests.questions.meetings import meeting


@cache
def selection(speakers, *assignments):
    recordings = [meeting(seed, speakers=speakers) for seed in range(3)]
    plan = make_plan(recordings, load_settings(None, ["preset=cash", *assignments]))
    return choose_rows(plan, None)


def voices_of(row):
    return [row.timeline[index].speaker for index in row.question.option_utterances]


def by_voice(rows, task):
    report = audit(RowRecord.of(row) for row in rows if row.question.task.name == task)
    return report, report.by_voice[0]


def test_no_answer_is_alone_in_the_rarest_voice():
    rows = choose_rows(plan_of("preset=cash", "questions.mix=all"), None).rows
    offered = [(voices_of(row), row.answer_idx) for row in rows if row.question.option_utterances]
    assert offered
    for voices, right in offered:
        assert sum(voices.count(each) <= voices.count(voices[right]) for each in voices) > 1


@pytest.mark.parametrize(("speakers", "floor"), [(3, 1 / 2), (4, 1 / 3)])
def test_the_rarest_voice_gets_no_more_than_the_floor(speakers, floor):
    report, result = by_voice(selection(speakers, "questions.mix={VCA: 1}").rows, "VCA")
    rarest = next(each for each in result.hand_written if each.solver == "rarest voice")
    assert floor - 0.001 <= result.floor <= 1 / 2
    assert rarest.accuracy == pytest.approx(result.floor, abs=0.001)
    assert (result.certain, report.passed) == (0, True)
    assert f"{result.floor:.1%}" in report.as_markdown()


def test_the_audit_fails_rows_whose_voices_give_the_answer():
    def with_one_other_voice(row):
        asked = row.clip.utterances[row.question.option_utterances[row.answer_idx]].speaker
        two = [u if u.speaker == asked else replace(u, speaker="x") for u in row.clip.utterances]
        return replace(row, clip=replace(row.clip, utterances=tuple(two)))

    rows = [with_one_other_voice(row) for row in selection(4, "questions.mix={VCA: 1}").rows]
    report, result = by_voice(rows, "VCA")
    assert (result.hand_written[0].accuracy, result.floor, result.certain) == (1, 1, len(rows))
    assert report.guessable == "VCA"
    assert report.as_dict()["by_voice"][0]["passed"] is False


def test_two_speakers_are_told_why_they_get_no_task():
    chosen = selection(2, "questions.mix=all")
    asked, notes = {row.question.task.name for row in chosen.rows}, " ".join(chosen.notes)
    assert asked.isdisjoint({"VC", "VCA", "IR", "QR2"})
    assert "VC gives no row: its answer would be the same in every clip" in notes
    for task in ("VCA", "IR", "QR2"):
        assert f"{task} gives no row: it needs 3 speakers in a clip, and none has over 2" in notes


def test_a_rank_has_a_gap_that_can_be_heard():
    rows = choose_rows(plan_of("questions.mix={QR2: 1}", count=8), None).rows
    assert rows
    for row in rows:
        seconds = sorted(speaking_times(row.timeline).values(), reverse=True)
        own = seconds.pop(row.question.rank - 1)
        assert all(abs(own - other) >= max(3, max(own, other) / 4) - 0.01 for other in seconds)


def test_no_option_is_said_in_one_breath_with_a_first_or_last_remark():
    rows = choose_rows(plan_of("preset=cash", "questions.mix={TR: 1}"), None).rows
    assert rows
    for row in rows:
        options = [row.timeline[index] for index in row.question.option_utterances]
        right = options.pop(row.answer_idx)
        own = [each for each in options if each.speaker == right.speaker]
        assert all(max(o.start - right.end, right.start - o.end) > 0.499 for o in own)
