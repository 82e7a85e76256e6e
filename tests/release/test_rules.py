"""The rules that take released rows out, each called on a small table. None needs a build."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest

from hearbuild import load_settings
from hearbuild.corpora import Reading
from hearbuild.pipeline.planning import Planned
from hearbuild.pipeline.stages import by_layers, pin
from hearbuild.planning.planner import make_plan
from hearbuild.planning.rows import RowRecord, are_twins, group_ids, task_names
from hearbuild.planning.selection import choose_rows
from hearbuild.release import ruled_out
from hearbuild.release.kept import Kept
from hearbuild.release.manifest import Manifest
from hearbuild.review.decisions import REJECTED, UNAPPROVED, Decisions, Marks
from hearbuild.rights.lists import Restrictions
from hearbuild.rights.provenance import Aliases, Provenance
from hearbuild.table import Mask, column, columns, rows_at, with_column
from standins.tones import tone_choice
from tests.planning.plans import meetings
from tests.releases import as_table

QUICK = ("questions.balance=false", "questions.mix={VC: 1, CVA: 1}")


def planned(*assignments, recordings=None, before=None):
    settings, recordings = load_settings(None, assignments), recordings or meetings(1)
    plan = make_plan(recordings, settings)
    heard = before[1] if before else Provenance()
    return Planned(settings, Reading(recordings), plan, choose_rows(plan, None), (), heard)


def released(now):
    """As if all that is planned had been built."""
    rows = now.first_choice.rows
    table, manifest = as_table(map(RowRecord.of, rows)), Manifest.of(now.settings, tone_choice())
    kept = Kept(table, manifest=manifest, as_read=table)
    return kept, Provenance().with_rows(rows, now.recordings)


@pytest.fixture(scope="module")
def cash():
    return planned("preset=cash", "questions.balance=false", "limit_clips=2")


def test_a_row_goes_for_the_first_reason_that_hits_it(cash):
    kept = Kept(released(cash)[0].rows[:3])
    left = kept.without([Mask([1, 0, 0], "one"), Mask([1, 1, 0], "other")])
    assert (left.ids, left.reasons) == (kept.ids[2:], {kept.ids[0]: "one", kept.ids[1]: "other"})
    assert left.notes(kept.ids[:1]) == [
        "1 released rows were taken out: one. 1 of them were made again.",
        "1 released rows were taken out: other.",
    ]
    assert len(left.without_any("all").without_any("again").reasons) == 3


def test_a_task_that_left_the_mix_goes(cash):
    kept, _ = released(cash)
    settings = load_settings(None, ["preset=cash", "questions.mix={IR: 1}"])
    left = kept.without(ruled_out.by_task(kept.rows, kept.manifest, settings))
    assert Counter(task_names(left.rows)) == {"IR": task_names(kept.rows).count("IR")}


def test_an_excluded_speaker_takes_the_rows_that_hold_the_voice(cash):
    kept, heard = released(cash)
    ids = columns(kept.rows, "clip_id", "question_id")
    voice = heard.voices_in(*ids[0])[0]
    lists = Restrictions(load_settings(None, [f"rights.exclude_speakers={voice}"]), None)
    left = kept.without(ruled_out.by_source(kept.rows, heard, lists, cash.reading, ()))
    assert left.ids == [name for clip, name in ids if voice not in heard.voices_in(clip, name)]
    assert set(left.reasons.values()) == {"a speaker is excluded"}


def test_twins_go_with_their_original_and_it_with_its_last_twin(cash):
    kept, _ = released(cash)
    twin = are_twins(kept.rows).index(True)
    rows = rows_at(kept.rows, [twin - 1, twin, twin])
    pair = Kept(with_column(rows, "question_id", ["original", "twin", "other twin"]))

    def left(*hits):
        rest = pair.without([Mask(hits, "why")])
        return rest.without(ruled_out.as_whole_pairs(pair.rows, rest.reasons)).ids

    assert (left(1, 0, 0), left(0, 1, 1), left(0, 0, 1)) == ([], [], pair.ids[:2])


def test_reviewers_mark_rows_and_object_to_them(cash):
    kept, _ = released(cash)
    groups = group_ids(kept.rows)
    rows = rows_at(kept.rows, [groups.index(name) for name in dict.fromkeys(groups)][:3])
    approved, rejected, unseen = column(rows, "question_id")
    decisions = Decisions({rejected: "rejected"}, {approved: Marks(True, False, "overlap")})
    marked = Kept(decisions.marked(rows))
    assert columns(marked.rows, "reviewed", "overlap")[0] == (True, "overlap")
    assert marked.without(decisions.objections(marked.rows, False)).ids == [approved, unseen]
    reasons = marked.without(decisions.objections(marked.rows, True)).reasons
    assert reasons == {rejected: REJECTED, unseen: UNAPPROVED}


def test_rows_that_are_added_removed_and_changed_are_counted(cash):
    rows = released(cash)[0].rows
    before = Kept(rows[:10], as_read=rows[:10])
    now = rows_at(rows, [0, 1, 3, 4, 5, 6, 9, 10, 11])
    assert before.changes(now) == (2, 3, 0)
    assert before.changes(with_column(now, "reviewed", [n in (1, 4, 8) for n in range(9)])) == (
        2,
        3,
        2,
    )


def deepest(spans):
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def spans_in(rows):
    return set(columns(rows, "clip_start", "clip_end"))


@pytest.mark.parametrize(
    ("before", "now", "depth"),
    [
        ("seed=0", "clips.layers=1", None),
        ("clips.layers=2", "clips.layers=4", None),
        ("clips.layers=4", "clips.layers=4", None),
        ("clips.layers=4", "seed=0", None),
        ("clips.layers=4", "clips.layers=2", 2),
        ("clips.layers=3", "clips.layers=1", 1),
        ("clips.stride=20", "seed=0", 1),
    ],
)
def test_layers_take_out_just_the_clips_that_overlap_too_much(before, now, depth):
    every = ("preset=cash", "questions.balance=false", "questions.mix={VC: 1}", "swaps.spares=0")
    kept, _ = then = released(planned(*every, before))
    today = planned(*every, now, before=then)
    left = kept.without(by_layers(kept.rows, kept.manifest, today))
    if depth is None:
        assert left.ids == kept.ids
    else:
        assert deepest(spans_in(kept.rows)) > deepest(spans_in(left.rows)) == depth
        assert today.clips.keys() & set(column(kept.rows, "clip_id")) <= set(
            column(left.rows, "clip_id")
        )


def test_new_clips_keep_clear_of_released_ones_whose_recording_has_an_alias():
    [meeting] = meetings(1)
    first = meeting.utterances[0].speaker
    said = [replace(u, speaker="Ann") if u.speaker == first else u for u in meeting.utterances]
    call = replace(meeting, corpus="custom", id="call_with_ann", utterances=tuple(said))
    calls = Aliases(salt="secret").applied_to([call])
    kept, _ = then = released(
        planned(*QUICK, "clips.max_seconds=60", "limit_clips=3", recordings=calls)
    )
    assert set(column(kept.rows, "recording_id")) == {calls[0].alias} != {None}

    today = pin(planned(*QUICK, "clips.max_seconds=100", recordings=calls, before=then), kept)
    new = {tuple(row.clip.span) for row in choose_rows(today.plan, None, today.released).rows}
    assert new
    for one, other in combinations(sorted(new | spans_in(kept.rows)), 2):
        assert one[1] <= other[0]
