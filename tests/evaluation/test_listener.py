"""The listener's orchestration, on tones. benchmarks/listener.py measures it on real voices."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

import hearbuild
from hearbuild.evaluation.ears import Embeddings, Hearings, UnlabelledUtterance
from hearbuild.evaluation.listener import DOUBTS, NOT_RUN
from hearbuild.models import registry
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.review.service import ReviewService
from standins.editing import edit_rows, reseal
from standins.tones import ToneModels, fake_build, tone
from tests.releases import read_records
from tests.review.reviewing import FIRST, copy_of, state_of


class Counting(ToneModels):
    def embed(self, samples):
        self.embedded[samples.tobytes()] += 1
        return super().embed(samples)


@pytest.fixture(autouse=True)
def model(monkeypatch):
    model = Counting()
    model.embedded = Counter()
    monkeypatch.setattr(registry, "load", lambda *_: model)
    return model


@pytest.fixture
def work(tone_builds, tmp_path):
    return copy_of(tone_builds["hear"], tmp_path)


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_it_answers_every_task_and_embeds_nothing_twice(preset, tone_builds, tmp_path, model, cli):
    work = copy_of(tone_builds[preset], tmp_path)
    heard, records = json.loads(cli("listen", work, "--json").stdout), read_records(work)
    assert (heard["row_accuracy"], heard["pair_accuracy"]) == (1, 1)
    assert {row["question_id"]: row["pick"] for row in heard["rows"]} == {
        record.question_id: record.answer_idx for record in records
    }
    assert heard["by_task"].keys() == {record.task for record in records}
    assert heard["by_recipe"].keys() == {record.recipe for record in records} - {None}
    assert set(model.embedded.values()) == {1} and len(model.embedded) == heard["embedded"]


def test_it_reads_neither_speakers_nor_answers(work):
    before = hearbuild.listen(work)

    def scramble(row):
        row["answer_idx"] = (row["answer_idx"] + 1) % 5
        row["reference_speaker"] = row["reference_speaker"] and "S9"
        row["option_speakers"] = row["option_speakers"] and row["option_speakers"][::-1]
        for turn in row["timeline"]:
            turn["speaker"] = "S1"

    edit_rows(work / "release", "meta/rows.parquet", scramble)
    after = hearbuild.listen(work)
    assert [(r.pick, r.margin) for r in after.rows] == [(r.pick, r.margin) for r in before.rows]
    assert after.row_accuracy == 0


def test_the_card_and_report_show_it_while_the_audio_stays(work, tone_corpus, cli):
    card, records = work / "release/README.md", read_records(work)
    assert NOT_RUN in card.read_text()
    table = hearbuild.listen(str(work / "release")).as_markdown()
    assert table in card.read_text() and NOT_RUN not in card.read_text()
    assert hearbuild.verify(work).passed and read_records(work) == records
    cli("report", work, "--pairs", 0)
    assert "A machine listener got" in (work / "report.html").read_text()

    fake_build(tone_corpus, work, "preset=hear", "limit_clips=4", "release.shard_megabytes=20")
    assert table in card.read_text()
    take_down_in(work, ["id90000"], [])
    assert NOT_RUN in card.read_text() and not (work / "listener.json").exists()


def test_a_copy_of_a_release_is_left_as_it_is(work, tmp_path):
    copy = shutil.copytree(work / "release", tmp_path / "copy")
    assert hearbuild.listen(copy).row_accuracy == 1
    assert NOT_RUN in (copy / "README.md").read_text()


def test_review_starts_with_a_disputed_row(work):
    state = state_of(work)
    last = ReviewService(state, FIRST)._clips_in_turn(None, ())[-1]
    wrong = next(record for record in read_records(work) if record.clip_id == last)

    def plant(row):
        row["answer_idx"] = (row["answer_idx"] + (row["question_id"] == wrong.question_id)) % 5

    edit_rows(work / "release", "meta/rows.parquet", plant)
    reseal(work / "release")
    assert [row.question_id for row in hearbuild.listen(work).disputed] == [wrong.question_id]
    assert ReviewService(state, FIRST).step()["clip"] == last


def test_a_remark_over_another_is_a_different_speakers(model):
    clip = np.concatenate([tone(300, 3), tone(900, 3)])
    utterances = [
        UnlabelledUtterance(0, 3, "a"),
        UnlabelledUtterance(1, 1.4, "b"),
        UnlabelledUtterance(3, 6, "c"),
        UnlabelledUtterance(9, 11, "beyond the audio"),
    ]
    hearings = Hearings.of(utterances, clip, {}, Embeddings(model), DOUBTS["ge2e"])
    assert all(a.speaker != b.speaker == c.speaker for a, b, c, _ in hearings.timelines)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "lacks the audio of"),
        (lambda file: file.write_bytes(b"PAR1"), "is not readable parquet"),
    ],
)
def test_a_damaged_shard_gets_one_line(work, cli, damage, message):
    damage(next(work.glob("release/data/*.parquet")))
    run = cli("listen", work)
    assert run.returncode == 2 and message in run.stderr


def test_two_releases_are_compared_and_not_changed(tone_builds, work, tmp_path, cli):
    other = shutil.copytree(tone_builds["cash"].release, tmp_path / "other")
    sides = hearbuild.compare(str(work), other)
    for side, preset in (("a", "hear"), ("b", "cash")):
        assert sides[side]["Rows"]["Rows"] == tone_builds[preset].funnel.rows
        assert sides[side]["Listener"]["Pair accuracy"] == 1
    assert sides["a"]["Yield"]["Takes"] == tone_builds["hear"].funnel.takes
    assert sides["b"]["Yield"] == {} and not (work / "listener.json").exists()
    printed = cli("compare", work, other, "--no-listen").stdout
    assert ["Preset", "hear", "cash"] in map(str.split, printed.splitlines())
    assert "Blind solvers" in printed and "Listener" not in printed
