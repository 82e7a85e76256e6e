"""Media as recorders, phones and browsers leave it."""

import io
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from hearbuild.audio.io import (
    RATE,
    audio_seconds,
    cache_folder,
    check_audio,
    holds_audio,
    read_span,
)
from hearbuild.audio.measures import speech_level
from hearbuild.corpora import read_corpora
from hearbuild.errors import InputError
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.settings import load_settings
from hearbuild.timeline import Span, Track
from standins.tones import tone
from tests.audio.test_audio import expected
from tests.rights.calls import build_calls, write_calls

SOUND = expected(Span(0, 6)).astype(np.float32)


@pytest.fixture(autouse=True)
def _own_user_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))


class Pipe(io.BytesIO):
    """A muxer cannot go back in it to write the length."""

    def seekable(self):
        return False


def encoded(container, codec, samples=SOUND, rate=RATE, into=io.BytesIO):
    with av.open(buffer := into(), "w", container) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts = RATE, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def read(folder, name, audio):
    (folder := folder / "in").mkdir()
    if isinstance(audio, bytes):
        (folder / name).write_bytes(audio)
    else:
        soundfile.write(folder / name, audio, RATE)
    (folder / "call.csv").write_text("start,end,speaker,text\n0,3,Ann,Good day.\n3,6,Bob,Hello.\n")
    reading = read_corpora(load_settings(None, [f"corpora.custom={folder}"]), need_audio=True)
    return reading.recordings[0], " ".join(reading.warnings)


@pytest.mark.parametrize(
    ("name", "container", "codec", "rate", "into"),
    [
        ("call.m4a", "ipod", "aac", 32_000, io.BytesIO),
        ("call.mov", "mov", "aac", 44_100, io.BytesIO),
        ("call.webm", "webm", "libopus", 48_000, Pipe),
        ("call.wav", "webm", "libopus", 48_000, Pipe),
        ("call.aiff", "aiff", "pcm_s16be", RATE, io.BytesIO),
        ("call.oga", "ogg", "libopus", 48_000, io.BytesIO),
        ("call.flac", "flac", "flac", RATE, Pipe),
        ("call.wav", "wav", "adpcm_ima_wav", RATE, io.BytesIO),
    ],
)
def test_any_container_is_found_and_read_in_time(tmp_path, name, container, codec, rate, into):
    recording, _ = read(tmp_path, name, encoded(container, codec, rate=rate, into=into))
    assert recording.seconds == pytest.approx(6, abs=0.15)
    assert np.abs(read_span(recording.audio, Span(3, 4)) - expected(Span(3, 4))).mean() < 0.05


def test_an_mp3_lasts_as_long_as_it_decodes_and_prints_nothing(tmp_path, capfd):
    joined = encoded("mp3", "libmp3lame") * 7 + encoded("mp3", "libmp3lame", rate=44_100, into=Pipe)
    recording, _ = read(tmp_path, "call.mp3", joined)
    assert recording.seconds == pytest.approx(48, abs=1)
    assert capfd.readouterr().err == ""


def test_a_wav_that_was_never_closed_is_read_to_its_end(tmp_path):
    soundfile.write(whole := io.BytesIO(), SOUND, RATE, format="WAV")
    wav = whole.getvalue()
    recording, notes = read(tmp_path, "call.wav", b"RIFF$\0\0\0" + wav[8:40] + bytes(4) + wav[44:])
    assert recording.seconds == 6 and "gives no length" in notes


@pytest.mark.parametrize(
    "spoil",
    [lambda b: b[: len(b) // 2], lambda b: b[:5000] + b"\xff" * 9000 + b[14_000:], lambda b: b""],
)
def test_a_damaged_file_is_refused_by_name_and_leaves_no_copy(tmp_path, spoil):
    with pytest.raises(InputError, match=r"call\.m4a: (cannot be read|the audio is damaged)"):
        read(tmp_path, "call.m4a", spoil(encoded("ipod", "aac")))
    assert not list(cache_folder().glob("*"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.wav", "ffconcat version 1.0\nfile other.mp3\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    Path("other.mp3").write_bytes(encoded("mp3", "libmp3lame"))
    (playlist := tmp_path / name).write_text(text)
    assert holds_audio(tmp_path / "other.mp3") and not holds_audio(playlist)
    with pytest.raises(InputError, match=name):
        check_audio(Track(playlist))


def test_a_changed_file_replaces_its_copy(tmp_path):
    for seconds in (2, 4):
        (tmp_path / "a.m4a").write_bytes(encoded("ipod", "alac", SOUND[: seconds * RATE]))
        assert audio_seconds(tmp_path / "a.m4a") == seconds
    assert len(list(cache_folder().iterdir())) == 1


def test_a_takedown_deletes_the_decoded_copies(tmp_path):
    calls = write_calls(tmp_path / "calls")
    samples, _ = soundfile.read(calls / "monday.wav", dtype="float32")
    (calls / "monday.wav").unlink()
    (calls / "monday.m4a").write_bytes(encoded("ipod", "alac", samples))
    build_calls(calls, tmp_path / "work", "questions.mix={VCA: 1}")
    assert list(cache_folder().glob("*"))
    take_down_in(tmp_path / "work", ["Zelda"], [])
    assert not list(cache_folder().glob("*"))


@pytest.mark.parametrize(
    ("spoilt", "note"),
    [
        (SOUND + 0.2, "DC offset"),
        (np.stack([SOUND, -SOUND], axis=1), "is inverted"),
        (np.stack([SOUND + 0.2, -SOUND], axis=1), "is inverted"),
        (np.stack([1.05 * SOUND, -0.95 * SOUND], axis=1), "is inverted"),
    ],
)
def test_an_offset_or_an_inverted_channel_is_mended(tmp_path, spoilt, note):
    recording, notes = read(tmp_path, "call.wav", spoilt)
    assert np.abs(read_span(recording.audio, Span(0, 6)) - SOUND).max() < 0.001
    assert note in notes


@pytest.mark.parametrize(("bang", "gain"), [(0, 64), (0.1, 8), (0.9, 1)])
def test_quiet_audio_is_raised_as_far_as_nothing_clips(tmp_path, bang, gain):
    quiet = np.tile(SOUND / 400, 30)
    quiet[RATE * 15] += bang
    recording, _ = read(tmp_path, "call.wav", quiet)
    level = speech_level(read_span(recording.audio, Span(0, 6)))
    assert level == pytest.approx(gain * speech_level(SOUND / 400), rel=0.05)


@pytest.mark.parametrize(("leak", "has_headsets"), [(0.05, True), (0.6, False)])
def test_a_channel_for_each_speaker_gives_headsets_and_the_same_mix(tmp_path, leak, has_headsets):
    ann, bob = np.pad(tone(300, 3), (0, 3 * RATE)), np.pad(tone(500, 3), (3 * RATE, 0))
    recording, _ = read(tmp_path, "call.wav", np.stack([bob + leak * ann, ann + leak * bob], 1))
    assert recording.audio == (Track(tmp_path / "in/call.wav"),)
    assert recording.is_sum_of_headsets == has_headsets
    if has_headsets:
        assert {who: own.channel for who, own in recording.headsets.items()} == {"Ann": 1, "Bob": 0}
        summed = read_span(list(recording.headsets.values()), Span(0, 6))
        assert np.allclose(summed, read_span(recording.audio, Span(0, 6)))
