"""`define_corpus`: what it makes of a user's functions, sound and faulty."""

import math

import pytest

from hearbuild.corpora import read_corpora
from hearbuild.errors import InputError
from hearbuild.settings import load_settings
from tests.corpora.samples import barred, said, write, write_audio

PLUGIN = """
from math import inf, nan
from hearbuild.corpora import Credit, Segment, Span, TimedWord, define_corpus
MINE = define_corpus({name}, {credit}, lambda folder: {audio}, lambda audio: {segments}, {split_of})
"""
SOUND = {
    "name": "'mine'",
    "credit": "Credit('Mine', 'Me', 'CC0')",
    "audio": "{name: folder / f'{name}.wav' for name in ('train', 'test')}",
    "segments": "[Segment('Ann', Span(1, 2), 'Hello.')]",
    "split_of": "None",
}


@pytest.fixture
def read(tmp_path):
    def read(*assignments, need_audio=False, **parts):
        plugin = write(tmp_path / "mine.py", PLUGIN.format(**SOUND | parts))
        flags = {"plugins": [str(plugin)], "corpora.mine": tmp_path}
        return read_corpora(load_settings(None, assignments, flags), need_audio=need_audio)

    return read


def test_segments_are_read_as_in_any_transcript(read):
    words = "[TimedWord('Good', 5, 5.5), TimedWord('old'), TimedWord('day.', 6, 7)]"
    segments = f"""[
        Segment('Bob', Span(4, 8), 'Good old day.', {words}),
        Segment('Ann', (1, 2.0004), 'Hello. [laughs]'),
        Segment('unknown', Span(9, 10), 'Who?'),
    ]"""
    recording = read(segments=segments).recordings[0]
    assert said(recording) == [("Ann", 1, 2, "Hello."), ("Bob", 5, 7, "Good old day.")]
    assert not any(math.isnan(word.start) for word in recording.utterances[1].words)
    assert [sound.kind for sound in recording.sounds] == ["laugh"]
    assert barred(recording, "unknown_speaker") == [(9, 10)]
    assert recording.voice_id("Ann") == "mine/test/Ann"


@pytest.mark.parametrize(
    ("preset", "split_of", "wanted"),
    [
        ("hear", "None", ["test", "train"]),
        ("hear", "lambda audio: audio.stem", ["test"]),
        ("cash", "lambda audio: audio.stem", ["train"]),
    ],
)
def test_a_preset_chooses_a_split_if_there_are_any(read, preset, split_of, wanted):
    assert [r.id for r in read(f"preset={preset}", split_of=split_of).recordings] == wanted


def test_a_recording_without_its_audio_is_skipped(read, tmp_path):
    write_audio(tmp_path / "test.wav", 3)
    reading = read(need_audio=True)
    assert [recording.seconds for recording in reading.recordings] == [3]
    assert [skip[:2] for skip in reading.skipped] == [("mine/train", "missing_audio")]


@pytest.mark.parametrize(
    ("part", "code", "cause"),
    [
        ("name", "'Mine'", "'Mine': write it in lower case"),
        ("credit", "'Thanks'", "credit of the corpus mine"),
        ("audio", "1 / 0", r"mine reader's find_audio failed \(ZeroDivisionError"),
        ("audio", "[folder]", "find_audio: should be a valid dictionary"),
        ("audio", "{}", "find_audio gave no recordings"),
        ("audio", "{'': folder}", "find_audio gave an empty id"),
        ("split_of", "lambda audio: 'valid'", "split_of gave 'valid', not train"),
        ("segments", "open(audio)", r"test\.wav: the mine reader's read_segments failed \(FileNot"),
        ("segments", "None", "read_segments failed"),
        ("segments", "[]", "gave no segments"),
        ("segments", "[('Ann', 1, 2)]", "segment 1: .* is not a Segment"),
        ("segments", "[Segment('Ann', Span(-1, 2), 'Hi')]", "segment 1: the time -1 is negative"),
        ("segments", "[Segment('Ann', Span(1, nan), 'Hi')]", "segment 1: nan is not a time"),
        ("segments", "[Segment('Ann', Span(1, inf), 'Hi')]", "past the limit"),
        ("segments", "[Segment('Ann', Span(2, 1), 'Hi')]", "before it starts"),
        ("segments", "[Segment(None, Span(1, 2), 'Hi')]", "segment 1: has no speaker"),
        ("segments", "[Segment(' ', Span(1, 2), 'Hi')]", "segment 1: has no speaker"),
        ("segments", "[Segment('Ann', Span(1, 2), 7)]", "text: should be a valid string"),
        ("segments", "[Segment('A', Span(1, 2), 'Hi', [TimedWord('Hi', -1, 2)])]", "negative"),
    ],
)
def test_a_faulty_reader_is_told_what_is_wrong(read, part, code, cause):
    with pytest.raises(InputError, match=cause):
        read(**{part: code})


def test_a_reader_cannot_pass_for_a_public_corpus(tmp_path):
    plugin = write(tmp_path / "mine.py", PLUGIN.format(**SOUND | {"name": "'ami'"}))
    settings = load_settings(flags={"plugins": [str(plugin)], "corpora.ami": tmp_path})
    with pytest.raises(InputError, match="another corpus is named ami"):
        read_corpora(settings, need_audio=False)
