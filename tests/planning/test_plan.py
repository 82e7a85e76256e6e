import pickle
import re
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.errors import InputError
from hearbuild.planning import planner
from hearbuild.planning.planner import make_plan
from hearbuild.planning.rows import RowRecord
from hearbuild.planning.selection import choose_rows
from hearbuild.questions import answer, is_consistent
from hearbuild.questions.tasks import TASKS
from hearbuild.settings import load_settings
from hearbuild.timeline import Mark
from tests.planning.plans import meetings, plan_of
from tests.questions.brute_force import brute_force
from tests.questions.meetings import meeting, utterance

EVERYTHING = "questions.mix=all"
REASONING = {"IR", "QR1", "QR2", "TR1_first", "TR1_last", "TR2"}


def rows_of(*assignments):
    return choose_rows(plan_of(*assignments), None).rows


def by_pair(rows):
    pairs = defaultdict(list)
    for row in rows:
        pairs[row.pair_id].append(row)
    return pairs


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_every_row_has_the_answer_that_brute_force_gives(preset):
    rows = rows_of(EVERYTHING, f"preset={preset}")
    assert {row.question.task.name for row in rows} == set(TASKS.shipped)
    for row in rows:
        record = RowRecord.model_validate_json(RowRecord.of(row).model_dump_json())
        question, timeline = record.as_question(), record.as_timeline()
        assert answer(question, timeline) == brute_force(question, timeline) == row.answer_idx
        assert is_consistent(question, timeline)
        assert re.fullmatch(r"\w+", row.question_id)
    assert len({row.question_id for row in rows}) == len(rows)


def test_in_hear_reasoning_has_exactly_one_twin_and_nothing_else_has_any():
    pairs = by_pair(rows_of(EVERYTHING, "preset=hear"))
    unpaired = pairs.pop(None)
    assert {row.variant for row in unpaired} == {"none"}
    assert {row.question.task.name for row in unpaired}.isdisjoint(REASONING)
    for pair_id, (original, twin) in pairs.items():
        assert original.question.task.name in REASONING
        assert original.question_id == f"{pair_id}_original"
        assert twin.question_id == f"{pair_id}_hallucinated"
        assert (original.question, original.overlap) == (twin.question, twin.overlap)
        assert original.answer_idx != twin.answer_idx


def test_in_cash_an_original_has_up_to_three_hard_negatives_with_answers_of_their_own():
    pairs = by_pair(rows_of(EVERYTHING, "preset=cash")).values()
    for original, *twins in pairs:
        assert original.variant == "original"
        assert all(twin.variant == "hard_negative" for twin in twins)
        assert len({row.answer_idx for row in (original, *twins)}) == len(twins) + 1 <= 4
    assert any(len(rows) > 2 for rows in pairs)
    flipped = {rows[0].question.task.name for rows in pairs if len(rows) > 1}
    assert flipped >= {*REASONING, "CVA"}


@pytest.mark.parametrize("has_control", [False, True])
def test_a_change_of_speaker_has_twins_only_with_matched_controls(has_control):
    mix = "questions.mix={VCD_change: 1, IR: 1}"
    rows = rows_of(mix, "preset=cash", f"swaps.matched_control={has_control}")
    variants = {row.variant for row in rows if row.question.task.name == "VCD_change"}
    assert variants == ({"original", "hard_negative"} if has_control else {"original"})


def test_no_two_questions_of_a_task_share_anchors_or_an_answering_utterance():
    asked = Counter()
    for row in rows_of(EVERYTHING, "preset=cash"):
        question = row.question
        if row.swap is None and question.anchors:
            asked[row.clip.id, question.task.name, question.anchors] += 1
            if question.task.name.startswith("TR"):
                asked[row.clip.id, question.task.name, question.options[row.answer_idx]] += 1
    assert set(asked.values()) == {1}


def test_swaps_take_only_clean_slots():
    recordings = {recording.key: CleanSpeech(recording) for recording in meetings()}
    swaps = [(p.clip, swap) for p in plan_of(EVERYTHING, "preset=cash").clips for swap in p.swaps]
    assert len(swaps) > 200
    for clip, swap in swaps:
        slot = clip.utterances[swap.utterance]
        assert recordings[clip.recording].is_alone(slot.speaker, slot.span)
        assert recordings[swap.target_recording].has_reference(swap.target_speaker, slot.span)
        assert 1.5 <= slot.span.seconds <= 12
        assert swap.target_speaker != slot.speaker
        assert swap.to_speaker == clip.labels.get(swap.target_speaker, swap.to_speaker)


def test_marked_utterances_are_never_swapped_and_the_plan_says_why():
    made = meeting(1, seconds=200)
    marked = [replace(u, marks=frozenset({Mark.CUT_OFF})) for u in made.utterances]
    plan = make_plan([replace(made, utterances=tuple(marked))], load_settings())
    assert not any(clip_plan.swaps for clip_plan in plan.clips)
    assert "The recipe any_participant gives no swap" in plan.notes[0]


def test_a_participant_who_says_too_little_is_cloned_from_another_recording():
    long = meeting(1)
    lines = [utterance(f"m1-{i % 4}", 1 + 4 * i, f"This is line {i} of it.") for i in range(8)]
    short = replace(long, id="short", seconds=34, utterances=tuple(lines), sounds=())
    plan = make_plan([long, short], load_settings(None, ["preset=cash"]))
    assert {swap.target_recording for swap in plan.clips[-1].swaps} == {long.key}
    assert plan.clips[-1].clip.recording == short.key


def test_voice_samples_are_clean_distinct_and_from_outside_the_clip():
    recordings = {recording.key: CleanSpeech(recording) for recording in meetings()}
    rows = [
        row
        for row in rows_of(EVERYTHING, "preset=cash")
        if row.option_voices or row.reference_voice
    ]
    for row in rows:
        question = row.question
        labels = question.option_speakers or (question.reference_speaker,)
        voices = row.option_voices or (row.reference_voice,)
        assert len({voice.speaker for voice in voices}) == len(labels)
        for label, voice in zip(labels, voices, strict=True):
            assert row.clip.labels.get(voice.speaker, "X") in (label, label[0])
            assert 3 <= voice.seconds <= 10
            for span in voice.spans:
                assert recordings[voice.recording].is_alone(voice.speaker, span)
                assert voice.recording != row.clip.recording or not span.meets(row.clip.span)
    assert any(v.recording != row.clip.recording for row in rows for v in row.option_voices)


@pytest.mark.parametrize("apart", [{"global_speakers": False}, {"split": "train"}])
def test_no_voice_is_borrowed_across_splits_or_where_ids_are_local(apart):
    recordings = [meeting(1, seconds=200, **apart), meeting(2, seconds=200)]
    plan = make_plan(recordings, load_settings(None, ["questions.mix={Attribution: 1}"]))
    assert {row.question.task.name for row in choose_rows(plan, None).rows} == {"VCA"}


def test_the_order_of_recordings_changes_nothing_and_the_seed_does():
    def lines(recordings, seed):
        plan = make_plan(recordings, load_settings(None, [f"seed={seed}"]))
        return [RowRecord.of(row).model_dump_json() for row in choose_rows(plan, None).rows]

    assert lines(meetings(2), 1) == lines(meetings(2)[::-1], 1) != lines(meetings(2), 2)


def test_a_plan_is_the_same_in_any_process(cli, real_data, tmp_path):
    corpus = f"voxmm={real_data / 'readers'}"
    for number in "12":
        flags = ["--preset", "cash", "--split", "all", "--workers", number]
        env = {"PYTHONHASHSEED": number, "OMP_NUM_THREADS": number}
        done = cli("plan", "--corpus", corpus, "--out", tmp_path / number, *flags, env=env)
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "1/plan.jsonl").read_bytes() == (tmp_path / "2/plan.jsonl").read_bytes()


def test_a_clip_plan_can_go_to_another_process():
    clip_plan = plan_of().clips[0]
    assert pickle.loads(pickle.dumps(clip_plan)) == clip_plan


def test_limit_clips_takes_a_sample():
    plan = plan_of("limit_clips=5")
    assert len(plan.clips) == 5
    assert len({clip_plan.clip.recording for clip_plan in plan.clips}) > 1
    assert plan.drops["clips over the limit"] == len(plan_of().clips) - 5


def test_poor_swaps_are_passed_over_only_in_a_large_build(monkeypatch):
    strict = ["preset=cash", EVERYTHING, "swaps.min_questions=50"]
    assert all(clip_plan.swaps for clip_plan in plan_of(*strict).clips)
    monkeypatch.setattr(planner, "_CLIPS_ALWAYS_SWAPPED", 5)
    plan = make_plan(meetings(), load_settings(None, strict))
    assert 5 <= sum(bool(clip_plan.swaps) for clip_plan in plan.clips) < 12
    voices = by_pair(row for row in choose_rows(plan, None).rows if row.option_voices)
    assert all(len(rows) > 1 for rows in voices.values())


def test_no_recordings_give_an_empty_plan_with_a_note():
    plan = make_plan([], load_settings())
    assert choose_rows(plan, None).rows == ()
    assert "clips.min_seconds" in plan.notes[0]


@pytest.mark.parametrize(
    ("mix", "complaint"),
    [
        ("{XY: 1}", "XY is no task"),
        ("{TR: 1, TR2: 1}", "TR2 is weighted twice"),
        ("{IR: 0}", "a weight above 0"),
        ("{IR: -1}", "0 or more"),
        ("{IR: many}", "must be a number"),
        ("most", "write `all`"),
    ],
)
def test_a_bad_mix_is_explained(mix, complaint):
    with pytest.raises(InputError, match=complaint):
        load_settings(None, [f"questions.mix={mix}"])
