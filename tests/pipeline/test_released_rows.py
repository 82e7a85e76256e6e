"""A released row stays, unless the user's settings rule it out. The models are fakes."""

import json
import shutil
from dataclasses import replace
from itertools import pairwise

import pyarrow.parquet as pq
import pytest

from hearbuild import BuildError, load_settings, verify
from hearbuild.evaluation.audit import audit
from hearbuild.gates import words
from hearbuild.release import clip_rows
from hearbuild.synthesis.take_log import passed_takes, read_log, take_of
from standins import tones
from standins.tones import ToneModels, fake_build, write_tone_corpus
from tests.pipeline.test_regenerating import regenerate
from tests.releases import read_records
from tests.review.reviewing import FIRST, judge, pairs_of, state_of, status_of
from tests.transfer.tones import Mumbling, records_in, tone_benchmark, write_tone_bank

AS_BUILT = ("limit_clips=4", "release.shard_megabytes=20")


def rows_in(release):
    """Every column of every row, with its audio and its record."""
    records = {
        row["question_id"]: row for row in pq.read_table(release / "meta/rows.parquet").to_pylist()
    }
    rows = pq.read_table(release / "data").to_pylist()
    return {row["question_id"]: (row, records[row["question_id"]]) for row in rows}


class Folder:
    """A copy of a finished build, to build again."""

    def __init__(self, built, preset, corpus, root):
        self.preset, self.corpus = preset, corpus
        self.work = shutil.copytree(built.release.parent, root)
        self.release = self.work / "release"
        self.before = rows_in(self.release)

    def build(self, *assignments, corpus=None, **options):
        settings = (f"preset={self.preset}", *AS_BUILT, *assignments)
        built = fake_build(corpus or self.corpus, self.work, *settings, **options)
        assert verify(self.release).problems == ()
        self.after, self.notes = rows_in(self.release), " ".join(built.notes)
        self.gone = {name for name in self.before if self.after.get(name) != self.before[name]}
        return built

    def ids(self, is_meant):
        return {name for name, (_, record) in self.before.items() if is_meant(record)}


@pytest.fixture
def hear(tone_builds, tone_corpus, tmp_path):
    return Folder(tone_builds["hear"], "hear", tone_corpus, tmp_path / "hear")


@pytest.fixture
def cash(tone_builds, tone_corpus, tmp_path):
    return Folder(tone_builds["cash"], "cash", tone_corpus, tmp_path / "cash")


@pytest.fixture(params=["hear", "cash"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def own_corpus(tone_corpus, tmp_path):
    return shutil.copytree(tone_corpus, tmp_path / "corpus")


def test_rows_stay_under_another_planner_and_the_next_run_adds_nothing(either):
    either.build("seed=7", "limit_clips=5")
    assert not either.gone and len(either.after) > len(either.before)
    assert len({record["clip_id"] for _, record in either.after.values()}) <= 5
    assert audit(read_records(either.release)).passed
    manifest = (either.release / "manifest.json").read_text()
    assert either.build("seed=7", "limit_clips=5", models=object()).model_calls == {}
    assert (either.release / "manifest.json").read_text() == manifest


def test_rows_stay_under_other_gates_and_mixing_with_no_cache(hear, monkeypatch):
    monkeypatch.setattr(words, "tail_seconds", lambda *_: 9.0)
    monkeypatch.setattr(clip_rows, "_PEAK", 0.01)
    shutil.rmtree(hear.work / "cache")
    hear.build()
    assert not hear.gone
    logged = set(passed_takes(read_log(hear.work / "takes.jsonl")))
    assert {
        take_of(record.clip_id, record.swap) for record in read_records(hear.release) if record.swap
    } <= logged


def test_a_target_that_is_met_costs_no_take_and_a_higher_one_adds_rows(hear):
    size, more_clips = len(hear.before), ("seed=7", "limit_clips=6")
    hear.build(*more_clips, f"target_rows={size}", models=object())
    assert hear.after == hear.before
    hear.build(*more_clips, f"target_rows={size + 20}")
    assert not hear.gone and size < len(hear.after) <= size + 20


def test_more_recordings_add_rows_in_new_shards(cash, tmp_path):
    files = json.loads((cash.release / "manifest.json").read_text())["files"]
    cash.build("limit_clips=null", corpus=write_tone_corpus(tmp_path / "more", recordings=3))
    assert not cash.gone
    assert "talk2" in {record["recording_id"] for _, record in cash.after.values()}
    now = json.loads((cash.release / "manifest.json").read_text())["files"]
    assert {sha for name, sha in files.items() if name.startswith("data/")} < set(now.values())


def test_rows_outside_todays_sample_of_clips_can_be_regenerated(cash, tmp_path):
    cash.build("seed=7")
    again = regenerate(cash.work, tmp_path / "again", []).release
    assert {r.clip_id for r in read_records(again)} == {r.clip_id for r in read_records(cash.work)}


def test_no_new_clip_overlaps_a_released_one(hear):
    hear.build("clips.max_seconds=90", "limit_clips=null")
    clips = sorted(
        {(r["recording_id"], r["clip_start"], r["clip_end"]) for _, r in hear.after.values()}
    )
    assert not hear.gone
    assert all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(clips))


def test_a_recording_that_has_gone_missing_keeps_its_rows(hear, own_corpus):
    hear.build(corpus=own_corpus)
    (own_corpus / "wav/talk0.wav").unlink()
    hear.build(corpus=own_corpus)
    assert not hear.gone and "such as voxmm/talk0, has changed or gone" in hear.notes
    assert "talk0" in (hear.release / "manifest.json").read_text()
    with pytest.raises(BuildError, match="voxmm/talk0: released, but cannot be read"):
        hear.build("rights.blocklist=[talk0]", corpus=own_corpus)


def test_edited_words_get_a_note_but_corrected_speakers_take_the_rows_out(hear, own_corpus):
    file = own_corpus / "metadata/talk0.json"
    as_it_was = file.read_text()
    file.write_text(as_it_was.replace("apple", "pear"))
    hear.build(corpus=own_corpus)
    assert not hear.gone and "released clips have changed" in hear.notes
    file.write_text(as_it_was.replace("id90001", "id90000"))
    hear.build(corpus=own_corpus)
    assert hear.gone == hear.ids(lambda record: record["recording_id"] == "talk0") != set()
    assert "their answers may be wrong" in hear.notes


def test_a_review_stays_with_its_row(hear, monkeypatch):
    state = state_of(hear.work)
    item = pairs_of(state)[0]
    judge(state, FIRST, item)
    hear.build()
    approved = {name for name, (_, record) in hear.after.items() if record["reviewed"]}
    monkeypatch.setattr(clip_rows, "_PEAK", 0.01)
    shutil.rmtree(hear.work / "cache")
    hear.build("seed=7")
    assert approved and all(hear.after[name][1]["reviewed"] for name in approved)
    assert status_of(state_of(hear.work), item) == "approved"


def is_paired(record):
    return record["pair_id"] is not None


@pytest.mark.parametrize(
    ("setting", "is_ruled_out", "reason"),
    [
        (
            "questions.mix={IR: 1, CVA: 1}",
            lambda r: r["subtaxonomy"] not in ("IR", "CVA"),
            "not in questions.mix",
        ),
        ("swaps.matched_control=true", is_paired, "matched_control has changed"),
        ("preset=cash", lambda r: True, "of the preset hear"),
    ],
)
def test_a_setting_takes_out_just_the_rows_that_it_rules_out(hear, setting, is_ruled_out, reason):
    hear.build(setting)
    assert set() != hear.gone <= hear.ids(is_ruled_out)
    assert (
        f"{len(hear.ids(is_ruled_out))} released rows were taken out: " in hear.notes
        and reason in hear.notes
    )


def test_a_recipe_that_is_no_longer_listed_loses_its_twins(cash):
    cash.build("swaps.recipes=[newcomer]")
    assert {record["hn_version"] for _, record in cash.after.values()} == {None, "newcomer"}
    assert cash.ids(lambda record: record["task_name"] == "appear").isdisjoint(cash.gone)


def test_a_hear_twin_stays_when_a_recipe_that_did_not_make_it_goes(hear):
    hear.build("swaps.recipes=[any_participant, newcomer]")
    hear.build("swaps.recipes=[any_participant]")
    assert hear.ids(is_paired) and not hear.gone


def test_a_stricter_threshold_takes_out_the_pairs_that_fail_it(hear):
    scores = {r["pair_id"]: r["swap"]["similarity"] for _, r in hear.before.values() if r["swap"]}
    hear.build(f"gates.similarity={min(scores.values())!r}")
    failing = {pair for pair, score in scores.items() if score == min(scores.values())}
    assert hear.ids(lambda r: r["pair_id"] in failing and r["swap"]) <= hear.gone
    assert hear.gone <= hear.ids(lambda r: r["pair_id"] in failing) != hear.ids(is_paired)


@pytest.mark.parametrize("name", ["{}", "talk1/{}"])
def test_a_voice_that_may_no_longer_be_cloned_loses_only_its_twins(cash, name):
    def clones():
        voices = {
            k: n.to_voice for k, n in passed_takes(read_log(cash.work / "takes.jsonl")).items()
        }
        return {
            r.question_id: voices[take_of(r.clip_id, r.swap)]
            for r in read_records(cash.release)
            if r.swap
        }

    before = clones()
    speaker = max(before.values()).split("/")[1]
    cash.build(f"rights.do_not_clone={name.format(speaker)}", "rights.allow_unmatched=true")
    assert f"voxmm/{speaker}" not in clones().values()
    assert cash.gone & before.keys() == {n for n, voice in before.items() if speaker in voice}


@pytest.mark.parametrize("setting", ["exclude_recordings=talk0", "exclude_speakers=id90001"])
def test_what_is_excluded_leaves_the_release(hear, setting):
    hear.build(f"rights.{setting}", "questions.mix={VL: 1, IR: 1}")
    heard = json.loads((hear.work / "rights/heard.json").read_text())
    assert "voxmm/id90001" not in json.dumps([heard["clips"], heard["rows"]])
    kept = hear.ids(lambda r: r["recording_id"] == "talk1" and r["subtaxonomy"] in ("VL", "IR"))
    assert kept and kept.isdisjoint(hear.gone)


def test_a_lower_size_keeps_some_of_the_same_rows(hear):
    hear.build("limit_clips=2", models=object())
    assert len({record["clip_id"] for _, record in hear.after.values()}) == 2
    hear.build("limit_clips=2", "target_rows=16")
    assert len(hear.after) <= 16 and "fewer rows or clips are asked for" in hear.notes
    assert len(hear.before.keys() - hear.gone) >= 12


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_another_model_takes_pairs_out_only_if_the_user_asks_for_it(
    hear, monkeypatch, is_asked_for
):
    choice = tones.tone_choice()
    other = replace(choice, transcriber=replace(choice.transcriber, kind="faster-whisper"))
    monkeypatch.setattr(tones, "tone_choice", lambda: other)
    hear.build(*["models.whisper_backend=faster-whisper"] * is_asked_for)
    earlier = json.loads((hear.release / "manifest.json").read_text())["earlier_models"]
    card = (hear.release / "README.md").read_text()
    assert ("another transcriber is asked for" in hear.notes) == is_asked_for
    assert [model["kind"] for model in earlier] == ([] if is_asked_for else ["openai-whisper"])
    assert ("keep the takes of: openai-whisper" in card) != is_asked_for


def test_a_release_can_be_planned_afresh(hear, tmp_path):
    hear.build("seed=7", "release.keep_rows=false")
    fresh = fake_build(hear.corpus, tmp_path / "fresh", "seed=7", *AS_BUILT)
    assert hear.gone and list(hear.after.items()) == list(rows_in(fresh.release).items())
    assert f"{len(hear.before)} released rows were taken out: release.keep_rows" in hear.notes
    assert load_settings(hear.work / "settings.released.json").release.keep_rows


def test_a_build_that_was_cut_short_keeps_its_rows_when_it_goes_on(tone_corpus, tmp_path):
    models = ToneModels(garbles=lambda line: False)
    built = fake_build(
        tone_corpus, tmp_path / "a", "preset=cash", *AS_BUILT, "max_hours=1e-9", models=models
    )
    folder = Folder(built, "cash", tone_corpus, tmp_path / "b")
    assert folder.build(models=models).funnel.pairs > built.funnel.pairs
    assert not folder.gone


@pytest.mark.parametrize("preset", ["wdyl", "exam", "fts"])
def test_the_items_of_a_transfer_benchmark_stay(preset, tmp_path):
    bank, out = write_tone_bank(tmp_path), tmp_path / "out"
    models = Mumbling(mumbles=lambda line, hertz: len(line.text) % 7 == 0)
    first = tone_benchmark(preset, bank, out, "target_rows=4", models=models)
    before = rows_in(first.release)
    again = tone_benchmark(preset, bank, out, "target_rows=4", models=object())
    assert (again.funnel, again.model_calls) == (first.funnel, {})
    tone_benchmark(preset, bank, out, "target_rows=6", "seed=7")
    after = rows_in(first.release)
    assert len(after) == 6 and all(after[name] == before[name] for name in before)
    assert verify(out).problems == ()
    tone_benchmark(preset, bank, out, "target_rows=2", "seed=7", models=object())
    assert list(rows_in(first.release).items()) == list(before.items())[:2]


def test_a_corrected_exam_answer_replaces_its_item(tmp_path):
    bank, script = write_tone_bank(tmp_path), tmp_path / "exam.txt"
    dialogue = "A: I take the train.\nB: I have to drive.\nQuestion: How do I travel?\n"
    for a, b in (("By car", "By train"), ("By train", "By car")):
        script.write_text(f"{dialogue}Answer A: {a}\nAnswer B: {b}\n")
        tone_benchmark(
            "exam", bank, tmp_path / "out", f"transfer.scripts={script}", "target_rows=2"
        )
        assert {record.turns[0].option for record in records_in(tmp_path / "out")} == {a}
