import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
import soxr

from hearbuild import BuildError, InputError
from hearbuild.corpora import read_corpora
from hearbuild.pipeline.rights import OtherRelease
from hearbuild.rights import traces
from hearbuild.rights.traces import fingerprints_of
from hearbuild.settings import load_settings
from hearbuild.storage.hashing import file_sha256
from hearbuild.timeline import Recording, Track
from standins.tones import fake_build
from tests.rights.calls import build_calls


def published(folder, *ids):
    (folder / "data").mkdir(parents=True)
    pq.write_table(pa.table({"question_id": ids}), folder / "data/test-00000-of-00001.parquet")
    return folder


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
def test_a_renamed_copy_fails_the_build_before_any_take(calls, calls_build, tmp_path, suffix):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    shutil.copy(calls / "monday.csv", corpus / "other.csv")
    samples, rate = soundfile.read(calls / "monday.wav")
    if suffix == "mp3":
        samples, rate = soxr.resample(samples, rate, 22050) / 2, 22050
    soundfile.write(corpus / f"other.{suffix}", samples, rate)
    with pytest.raises(
        BuildError, match=r"custom/other is in .* \(a copy of custom/recording-\w+\)"
    ):
        build_calls(corpus, tmp_path / "work", f"rights.disjoint_from={calls_build}")
    assert not (tmp_path / "work/cache/takes").exists()


def test_a_recording_that_only_lends_a_voice_counts(calls, tmp_path):
    small = ("limit_clips=1", "questions.mix={VCA: 0, VC: 0}")
    first = build_calls(calls, tmp_path / "first", *small).release
    sources = [
        s["recording_id"] for s in json.loads((first / "manifest.json").read_text())["sources"]
    ]
    own = pq.read_table(first / "meta/rows.parquet")["recording_id"][0].as_py()
    names = json.loads((first.parent / "rights/aliases.json").read_text())["names"]
    lender = next(names[alias] for alias in sources if alias != own).removeprefix("custom/")
    with pytest.raises(BuildError, match=f"custom/{lender} is on the blocklist"):
        build_calls(calls, tmp_path / "second", *small, f"rights.blocklist={lender}")


def test_the_failure_names_a_list_to_exclude_and_shared_speakers_are_reported(calls, tmp_path):
    first = build_calls(calls, tmp_path / "first", "rights.exclude_recordings=[monday, tuesday]")
    disjoint = f"rights.disjoint_from={first.release}"
    with pytest.raises(BuildError, match="barred-recordings"):
        build_calls(calls, tmp_path / "second", disjoint)
    barred = f"rights.exclude_recordings={tmp_path}/second/rights/barred-recordings.txt"
    notes = build_calls(calls, tmp_path / "second", disjoint, barred).notes
    assert any("2 speakers: custom/Annika, custom/Elif." in note for note in notes)
    with pytest.raises(BuildError, match="custom/monday is on the blocklist"):
        build_calls(calls, tmp_path / "second", disjoint, barred, "rights.blocklist=monday")
    listed = (tmp_path / "second/rights/barred-recordings.txt").read_text()
    assert listed == "custom/friday\ncustom/monday\n"


def test_the_published_benchmark_is_known_by_the_start_of_its_ids(tmp_path):
    hear = OtherRelease.at(
        published(tmp_path, "Bmr019_3_VC", "ES2004a_1_IR_original", "a_bcdefghij_7")
    )
    names = ["icsi/Bmr019", "ami/ES2004a", "custom/es2004a.Mix-Headset", "voxmm/a_bcdefghij"]
    others = ["icsi/Bmr001", "ami/ES2004b", "custom/a", "voxmm/a_bcdefghiX"]
    recordings = [Recording(*key.split("/"), 60, ()) for key in names + others]
    assert list(hear.shared(recordings, tmp_path)) == names


def test_its_speakers_are_looked_up_in_the_builds_own_transcripts(tone_corpus, tmp_path):
    corpus = shutil.copytree(tone_corpus, tmp_path / "corpus")
    shutil.copy(corpus / "metadata/talk0.json", corpus / "metadata/abcdefghijk.json")
    hear = published(tmp_path / "hear", "abcdefghijk_1_VC")
    built = fake_build(corpus, tmp_path / "work", f"rights.disjoint_from={hear}", "limit_clips=4")
    assert any("4 speakers: voxmm/id90000" in note for note in built.notes)


def test_a_folder_that_cannot_be_checked_is_refused(calls_build, tmp_path):
    with pytest.raises(InputError, match="holds no release"):
        OtherRelease.at(tmp_path)
    shutil.copytree(calls_build / "release/data", tmp_path / "data")
    with pytest.raises(InputError, match="do not name their recordings"):
        OtherRelease.at(tmp_path)
    next(tmp_path.glob("data/*0000-of*")).write_text("version https://git-lfs")
    with pytest.raises(InputError, match="Git LFS"):
        OtherRelease.at(tmp_path)


@pytest.mark.parametrize("line", ["custom", "Tues*", "tuesday.wav;licence ended", "{}  some.wav"])
def test_a_blocklist_fails_the_build(calls, tmp_path, line):
    (tmp_path / "blocked.txt").write_text(line.format(file_sha256(calls / "tuesday.wav")))
    with pytest.raises(BuildError, match="custom/tuesday is on the blocklist"):
        build_calls(calls, tmp_path / "work", f"rights.blocklist={tmp_path}/blocked.txt")


def test_a_file_is_hashed_once_until_it_changes(calls, tmp_path, monkeypatch):
    audio = shutil.copy(calls / "monday.wav", tmp_path / "a.wav")
    recording = Recording("custom", "a", 100, (), audio=(Track(audio),))
    first = fingerprints_of([recording], tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(traces, "file_sha256", None)
        assert fingerprints_of([recording], tmp_path) == first
    shutil.copy(calls / "friday.wav", audio)
    (second,) = fingerprints_of([recording], tmp_path)
    assert second.fingerprint == file_sha256(audio)
    assert not second.sounds_like(first[0])


def test_real_speech_is_known_again_after_lossy_coding_and_not_mistaken(real_data, tmp_path):
    settings = load_settings(assignments=[f"corpora.voxmm={real_data}/readers", "split=all"])
    recordings = []
    for recording in read_corpora(settings, need_audio=True).recordings[:3]:
        samples, rate = soundfile.read(recording.audio[0].path, frames=16000 * 70)
        for suffix in ("wav", "mp3"):
            soundfile.write(path := tmp_path / f"{recording.id}.{suffix}", samples, rate)
            recordings.append(Recording("voxmm", recording.id, 70, (), audio=(Track(path),)))
    sources = fingerprints_of(recordings, tmp_path)
    assert all(a.sounds_like(b) == (a.key == b.key) for a in sources for b in sources)
