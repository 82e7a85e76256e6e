import json
import re
import shutil
from collections import Counter

import pytest

from hearbuild import BuildError, InputError, verify
from hearbuild.models import EngineFailedError
from hearbuild.pipeline import kinds
from hearbuild.storage.workfolder import WorkFolder
from standins.tones import InProcess, ToneModels, fake_build
from tests.releases import read_records

AS_BUILT = ("limit_clips=4", "release.shard_megabytes=20")


def hashes(release):
    return json.loads((release / "manifest.json").read_text())["files"]


def takes(out):
    return [json.loads(line) for line in (out / "takes.jsonl").read_text().splitlines()]


@pytest.fixture
def finished(tone_builds, tmp_path):
    return shutil.copytree(tone_builds["hear"].release.parent, tmp_path / "out")


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_a_build_gives_a_release_that_verifies(tone_builds, preset):
    built = tone_builds[preset]
    verification = verify(built.release)
    assert verification.problems == ()
    assert (verification.rows, verification.pairs) == (built.funnel.rows, built.funnel.pairs)
    assert built.funnel.pairs > 0


def test_every_take_is_logged_with_its_reason_and_scores(tone_corpus, tmp_path):
    models = ToneModels(garbles=lambda line: line.attempt == 0)
    built = fake_build(tone_corpus, tmp_path, "limit_clips=1", models=models)
    logged = takes(built.release.parent)
    rejected = [take for take in logged if take["reason"]]
    assert len(logged) == built.funnel.takes
    assert Counter(take["reason"] for take in rejected) == built.funnel.rejections
    assert {take["scores"]["heard_text"] for take in rejected} == {"something else"}
    assert all(take["scores"]["similarity"] > 0.75 for take in rejected)


def test_a_finished_build_run_again_calls_no_model(tone_corpus, tone_builds, finished):
    again = fake_build(tone_corpus, finished, *AS_BUILT, models=object())
    assert again.model_calls == {}
    assert hashes(again.release) == hashes(tone_builds["hear"].release)


def test_a_changed_threshold_judges_stored_scores_again(tone_corpus, finished):
    again = fake_build(tone_corpus, finished, *AS_BUILT, "gates.similarity=0.76", models=object())
    assert json.loads((again.release / "manifest.json").read_text())["gates"]["similarity"] == 0.76


def test_the_order_of_work_changes_nothing(tone_corpus, tone_builds, tmp_path):
    other = fake_build(tone_corpus, tmp_path, *AS_BUILT, runner=InProcess(3, backwards=True))
    assert hashes(other.release) == hashes(tone_builds["hear"].release)


def test_a_damaged_cache_file_is_made_again(tone_corpus, tone_builds, finished):
    for number, path in enumerate(sorted(finished.glob("cache/fitted/*/*.npz"))):
        path.write_bytes(path.read_bytes()[: number * 100])
    again = fake_build(tone_corpus, finished, *AS_BUILT, "release.keep_rows=false", models=object())
    assert set(again.model_calls) == {"fitted"}
    assert hashes(again.release) == hashes(tone_builds["hear"].release)


def test_a_spare_stands_in_for_a_swap_whose_takes_all_fail(tone_corpus, tmp_path):
    models = ToneModels()
    models.garbles = lambda line: line.text == models.spoken[1].text
    built = fake_build(tone_corpus, tmp_path, "limit_clips=1", "swaps.max_takes=3", models=models)
    failed = models.spoken[1].text  # the first line is the sound check
    assert [line.attempt for line in models.spoken[1:4]] == [0, 1, 2]
    assert max(line.attempt for line in models.spoken) == 2
    swapped = {r.timeline[r.swap.utterance].text for r in read_records(built.release) if r.swap}
    assert swapped
    assert failed not in swapped


def test_a_build_with_no_swap_fails_and_names_the_gate(tone_corpus, finished):
    before = hashes(finished / "release")
    shutil.rmtree(finished / "cache")
    models = ToneModels(garbles=lambda line: True)
    settings = ("limit_clips=4", "swaps.max_takes=1", "swaps.give_up_after=1")
    lost = r"word gate \(word_errors\)"
    with pytest.raises(BuildError, match=f"No swap passed.*{lost}"):
        fake_build(tone_corpus, finished, *settings, "release.keep_rows=false", models=models)
    assert "voice_given_up" in {take["reason"] for take in takes(finished)}
    assert hashes(finished / "release") == before
    notes = fake_build(tone_corpus, finished, *settings, models=models).notes
    assert re.search(f"No swap passed.*{lost}.*only the pairs that it had", " ".join(notes))


def test_a_build_with_no_clip_fails(tone_corpus, tmp_path):
    with pytest.raises(BuildError, match="No question could be planned"):
        fake_build(tone_corpus, tmp_path, "clips.min_seconds=900", "clips.max_seconds=999")


def test_an_engine_that_garbles_stops_the_build_before_any_take(tone_corpus, tmp_path):
    class Garbling(ToneModels):
        def hear(self, samples):
            return super().hear(samples)._replace(text="la la la")

    with pytest.raises(BuildError, match=r"sound check.*la la la"):
        fake_build(tone_corpus, tmp_path, models=Garbling())
    assert takes(tmp_path) == []


def test_the_earlier_release_survives_a_failure_while_packing(tone_corpus, finished, monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(kinds, "render_card", disk_full)
    with pytest.raises(BuildError, match="the disk is full"):
        fake_build(tone_corpus, finished, "limit_clips=1")
    assert verify(finished / "release").passed
    assert not list(finished.glob(".release*"))


def test_a_second_build_in_one_folder_is_refused(tone_corpus, tmp_path):
    with WorkFolder.open(tmp_path).locked(), pytest.raises(InputError, match="another build"):
        fake_build(tone_corpus, tmp_path)


def test_a_folder_of_the_users_own_is_not_overwritten(tone_corpus, tmp_path):
    (tmp_path / "release").mkdir()
    with pytest.raises(InputError, match="would overwrite its release"):
        fake_build(tone_corpus, tmp_path)


def test_a_newer_work_folder_is_refused(tmp_path):
    (tmp_path / "hearbuild.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="Upgrade hearbuild"):
        WorkFolder.open(tmp_path)


def test_an_engine_that_fails_on_one_take_loses_only_that_take(tone_corpus, tmp_path):
    class Crashing(ToneModels):
        def speak(self, line, voice):
            if self.spoken and line.attempt == 0:
                raise EngineFailedError("it hung")
            return super().speak(line, voice)

    models = Crashing(garbles=lambda line: False)
    fake_build(tone_corpus, tmp_path, "limit_clips=1", models=models)
    logged = [(take["reason"], take["detail"]) for take in takes(tmp_path)]
    assert logged == [("engine_failed", "it hung"), (None, None)]
