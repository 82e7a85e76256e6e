"""A takedown follows the sound under other names, and reaches the folders that descend."""

import json
import shutil

import numpy as np
import pytest
import soundfile

import hearbuild
from hearbuild import InputError, load_settings
from hearbuild.audio.io import RATE, read_span, resample
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.pipeline.regenerate import Regeneration
from hearbuild.rights.lists import Withdrawals
from hearbuild.rights.traces import SourceReading, fingerprints_of, reach
from hearbuild.storage.files import read_jsonl, write_jsonl
from hearbuild.timeline import Recording, Span, Track, Utterance
from standins.tones import faked, run_driver
from tests.rights.calls import HERTZ, build_calls, files_with, rows_with

ZELDA = HERTZ["Zelda"]


@pytest.fixture
def corpus(calls, tmp_path):
    return shutil.copytree(calls, tmp_path / "calls")


def assert_gone(work, hertz=ZELDA):
    assert not rows_with(hertz, work / "release") and not files_with(hertz, work)
    assert hearbuild.verify(work).passed


def relabel(corpus, name):
    for file in corpus.glob("*.csv"):
        file.write_text(file.read_text().replace("Zelda", name))


def convert(corpus, old, new, trimmed=0):
    """To a quieter FLAC at another rate."""
    samples = soundfile.read(corpus / f"{old}.wav", dtype="float32")[0][round(trimmed * RATE) :]
    soundfile.write(corpus / f"{new}.flac", resample(samples, RATE, 22_050) / 2, 22_050)
    header, *lines = (corpus / f"{old}.csv").read_text().splitlines()
    rows = (
        [float(a) - trimmed, float(b) - trimmed, *rest]
        for a, b, *rest in (line.split(",") for line in lines)
    )
    kept = (",".join(map(str, row)) for row in rows if row[0] >= 0)
    (corpus / f"{new}.csv").write_text("\n".join([header, *kept]))
    for suffix in (".wav", ".csv"):
        (corpus / old).with_suffix(suffix).unlink()


def from_saved(saved, out, calls):
    with faked(calls, ()) as (_, models):
        return run_driver(load_settings(saved), out, models)


def regenerate(source, out, calls):
    frozen = Regeneration.of(source, (), False, ())
    with faked(calls, ()) as (_, models):
        return run_driver(frozen.settings, out, models, regeneration=frozen)


@pytest.mark.parametrize("label", ["Z. Smith", "Annika"])
def test_a_speaker_stays_out_of_a_renamed_trimmed_copy_under_another_label(work, corpus, label):
    take_down_in(work, ["Zelda"], [])
    relabel(corpus, label)
    convert(corpus, "monday", "week 1", trimmed=4.37)
    build_calls(corpus, work)
    assert_gone(work)
    assert any(line["recording"] == "custom/week 1" for line in read_jsonl(work / "speakers.jsonl"))


def test_a_withdrawn_recording_stays_out_when_it_is_converted(work, corpus):
    take_down_in(work, [], ["tuesday"])
    convert(corpus, "tuesday", "another day")
    notes = build_calls(corpus, work).notes
    assert any("custom/another day is left out" in note for note in notes)
    assert_gone(work, HERTZ["Dmitri"])


def test_a_takedown_covers_rows_that_were_built_under_an_earlier_name(work, corpus):
    relabel(corpus, "Guest")
    convert(corpus, "monday", "week 1")
    build_calls(corpus, work)
    shutil.rmtree(corpus)
    assert "custom/Zelda" in take_down_in(work, ["Guest"], []).found
    assert_gone(work)


def test_a_takedown_that_stored_only_a_name_is_traced_by_the_next_build(work, corpus):
    take_down_in(work, ["Zelda"], [])
    stored = json.loads((path := Withdrawals.path(work)).read_text())
    del stored["takedowns"][0]["traces"]
    path.write_text(json.dumps(stored))
    shutil.rmtree(work / "rights/recordings")
    build_calls(corpus, work)
    relabel(corpus, "Guest")
    build_calls(corpus, work)
    assert_gone(work)


def test_real_speech_is_known_again_in_an_edited_mp3_and_in_nothing_else(real_data, tmp_path):
    def heard(name, samples, *said):
        soundfile.write(path := tmp_path / name, samples, RATE)
        recording = Recording("custom", name, len(samples) / RATE, said, audio=(Track(path),))
        return SourceReading.of(recording, fingerprints_of([recording], tmp_path)[0])

    one, other = (
        read_span([Track(real_data / f"readers/wav/room-{name}.flac")], Span(0, 200))
        for name in "ab"
    )
    first = heard("a.wav", one, Utterance("Ann", 30, 34, "so"), Utterance("Ann", 150, 153, "yes"))
    edited = np.concatenate([other[: 7 * RATE + 777], one[: 80 * RATE], one[100 * RATE :]]) / 3
    traces = [first.trace(["custom/Ann"])]
    spans = reach(traces, heard("b.mp3", edited), lambda _: False).spans
    assert np.allclose(spans, [(37, 41), (137, 140)], atol=0.2)
    with_the_same_jingle = np.concatenate([one[: 25 * RATE], other])
    assert not any(reach([first.trace(None)], heard("c.wav", with_the_same_jingle), bool))


def test_a_takedown_reaches_folders_that_were_made_from_it(work, calls, tmp_path, cli):
    child, grandchild = tmp_path / "child", tmp_path / "grandchild"
    regenerate(work, child, calls)
    from_saved(child / "settings.released.json", grandchild, calls)
    assert rows_with(ZELDA, child) and rows_with(ZELDA, grandchild)
    moved = work.rename(tmp_path / "moved")
    said = cli("takedown", moved, "--speaker", "Zelda").stdout
    for each in (child, grandchild):
        assert f"Also took it down in {each}" in said
        assert_gone(each)


def test_a_folder_that_was_not_reached_is_closed_until_it_is(work, calls, tmp_path):
    regenerate(work, child := tmp_path / "child", calls)
    shutil.rmtree(work / "rights/copies")  # as if the first folder had been read-only
    take_down_in(work, ["Zelda"], [])
    with pytest.raises(InputError, match="descends from a folder that has had a takedown"):
        hearbuild.export(child, "annotations", tmp_path / "export")
    with pytest.raises(InputError, match="descends from"):
        hearbuild.publish(child, tmp_path / "bucket")
    take_down_in(child, [], [])
    assert_gone(child)
    take_down_in(child, ["Greta"], [])
    with pytest.raises(InputError, match="would bring the voice back"):
        regenerate(work, child, calls)


def test_a_copy_of_the_saved_settings_follows_the_takedown_or_is_refused(corpus, tmp_path):
    work = build_calls(corpus, tmp_path / "first").release.parent
    early = shutil.copy(work / "settings.released.json", tmp_path / "early.json")
    take_down_in(work, ["Zelda"], [])
    late = shutil.copy(work / "settings.released.json", tmp_path / "late.json")
    from_saved(early, tmp_path / "second", corpus)
    assert_gone(tmp_path / "second")
    shutil.rmtree(work)
    with pytest.raises(InputError, match=r"has had a takedown, and .* is not there"):
        from_saved(late, tmp_path / "third", corpus)


def test_a_folder_that_lost_its_takedowns_is_no_source(work, calls, tmp_path):
    take_down_in(work, ["Zelda"], [])
    Withdrawals.path(work).unlink()
    with pytest.raises(InputError, match="no longer says of whom"):
        regenerate(work, tmp_path / "again", calls)
    with pytest.raises(InputError, match="no longer says of whom"):
        from_saved(work / "settings.released.json", tmp_path / "anew", calls)


@pytest.mark.parametrize("log", ["takes.jsonl", "plan.jsonl", "speakers.jsonl", "checks.jsonl"])
def test_a_misspelt_key_in_a_log_does_not_hold_up_a_takedown(work, log):
    lines = list(read_jsonl(work / log))
    for place, key in enumerate(list(lines[0])):
        line = lines[place % len(lines)]
        line[f"{key}_"] = line.pop(key, None)
    write_jsonl(work / log, lines)
    take_down_in(work, ["Zelda"], [])
    assert_gone(work)
    assert "Zelda" not in (work / log).read_text()
