"""Releases in which one take is heard in several clips. The models are fakes."""

import re
import shutil
from collections import defaultdict

import pytest

from hearbuild import verify
from hearbuild.audio.io import decode_flac
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.review.clips import VoiceIndex, lineup
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.splice import slot_of
from hearbuild.synthesis.take_log import passed_takes, read_log, take_of
from standins.tones import ToneModels, fake_build, faked, run_driver
from tests.releases import prompts, read_records
from tests.review.reviewing import PROGRAM, judge, state_of

CASH = ("preset=cash", "questions.mix={Reasoning: 1}")


def twins(work):
    return [record for record in read_records(work / "release") if record.swap]


def shared(work):
    """A twin of each clip, for the takes that several have."""
    by_take = defaultdict(dict)
    for record in twins(work):
        by_take[record.swap.take_id][record.clip_id] = record
    return [list(own.values()) for own in by_take.values() if len(own) > 1]


@pytest.fixture(scope="module")
def built(tone_corpus, tmp_path_factory):
    work = tmp_path_factory.mktemp("shared")
    fake_build(tone_corpus, work, *CASH, "target_negatives=30")
    return work


@pytest.fixture
def work(built, tmp_path):
    return shutil.copytree(built, tmp_path / "work")


def test_clips_that_share_a_take_hold_the_same_samples(built):
    assert verify(built / "release").passed and len(twins(built)) == 30
    index, logged = VoiceIndex(WorkFolder(built)), passed_takes(read_log(built / "takes.jsonl"))
    assert shared(built)
    for records in shared(built):
        by_id, slots = {record.question_id: record for record in records}, set()
        for name, flac in prompts(built / "release", by_id):
            turn = by_id[name].as_timeline()[by_id[name].swap.utterance]
            slots.add(decode_flac(flac)[slot_of(turn)].tobytes())
        assert len(slots) == 1
        assert len({id(logged[take_of(record.clip_id, record.swap)]) for record in records}) == 1
        assert all(lineup(record, index.of([record])) for record in records)


def test_more_swaps_are_wanted_once_spares_replace_the_best(tone_corpus, tmp_path):
    lines = []

    def watch(_stage, _share, words):
        lines.append(words)

    models = ToneModels(garbles=lambda _: len(models.spoken) <= 24)
    settings = (*CASH, "target_negatives=30", "swaps.max_takes=1")
    fake_build(tone_corpus, tmp_path, *settings, models=models, watcher=watch)
    counts = [tuple(map(int, pair)) for pair in re.findall(r"(\d+) of (\d+) wanted", str(lines))]
    assert all(passed <= wanted for passed, wanted in counts)
    assert counts[-1][1] > counts[0][1]


def test_a_higher_target_adds_to_the_rows_and_a_lower_one_trims_them(tone_corpus, work):
    before = {record.question_id for record in twins(work)}
    assert not fake_build(tone_corpus, work, *CASH, "target_negatives=30").model_calls
    fake_build(tone_corpus, work, *CASH, "target_negatives=45")
    grown = twins(work)
    assert before < {record.question_id for record in grown} and len(grown) == 45
    topics = {
        (r.swap.take_id, r.task, *(r.timeline[n].text for n in r.anchors or ())) for r in grown
    }
    assert len(topics) == 45
    fake_build(tone_corpus, work, *CASH, "target_negatives=20")
    assert len(twins(work)) == 20 and verify(work / "release").passed


def test_a_takedown_of_the_target_removes_the_take_from_every_clip(work):
    records = shared(work)[0]
    voice = passed_takes(read_log(work / "takes.jsonl"))[
        take_of(records[0].clip_id, records[0].swap)
    ].to_voice
    take_down_in(work, [voice], [])
    assert records[0].swap.take_id not in {record.swap.take_id for record in twins(work)}
    assert voice not in (work / "takes.jsonl").read_text()
    assert verify(work / "release").passed


def test_a_no_to_the_voice_in_one_clip_removes_the_take_from_every_clip(cli, tone_corpus, work):
    heard, *_ = shared(work)[0]
    state = state_of(work)
    item = next(each for each in state.review(heard.clip_id).items if each.id == heard.pair_id)
    judge(state, PROGRAM, item, voice=False)
    sharing = {r.pair_id for r in twins(work) if r.swap.take_id == heard.swap.take_id}
    assert cli("review", work, "--status").stdout.split()[2:4] == ["Rejected", str(len(sharing))]
    for _ in range(2):  # the second build plans those rows anew
        fake_build(tone_corpus, work, *CASH, "target_negatives=30")
        assert heard.swap.take_id not in {record.swap.take_id for record in twins(work)}


def test_regenerating_keeps_the_questions_and_shares_takes_again(tone_corpus, work, tmp_path):
    with faked(tone_corpus, ()) as (_, choice):
        again = Regeneration.of(work, [], False, ())
        run_driver(again.settings, tmp_path / "again", choice, regeneration=again)
    assert {r.pair_id for r in twins(tmp_path / "again")} <= {r.pair_id for r in twins(work)}
    assert len(twins(tmp_path / "again")) > 20 and shared(tmp_path / "again")
    assert verify(tmp_path / "again" / "release").passed
