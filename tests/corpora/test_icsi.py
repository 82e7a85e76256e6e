import pytest

from hearbuild.timeline import Mark, Word
from tests.corpora.samples import (
    barred,
    element,
    mrt_segment,
    mrt_text,
    read,
    read_one,
    said,
    word,
    write,
    write_audio,
    write_nite,
)


def write_nxt(folder, *segments, letter="A"):
    write_nite(
        folder / f"ICSI/Words/Bmr001.{letter}.words.xml",
        folder / f"ICSI/Segments/Bmr001.{letter}.segs.xml",
        [(f'starttime="{a}" endtime="{b}" participant="me011"', held) for a, b, held in segments],
    )


def write_mrt(folder, *segments, **preamble):
    write(folder / "transcripts/Bmr001.mrt", mrt_text(segments, **preamble))
    write(folder / "transcripts/preambles.mrt", "<Meetings/>")


def test_nxt_pieces_are_joined_before_they_are_timed(tmp_path):
    pieces = [
        *(word("we", 1), word("'re", "", 1.5)),
        *(word("mm", 1.5), word("-", c="HYPH"), word("hmm", "", 2), word(",", 2, 2, c="CM")),
        *(word("P", 2, c="LET"), word("Z", "", 3, c="LET"), word("Ms")),
        *(word("th", 3, 3.2, c="TRUNCW"), word("@", c="SYM"), word("@", c="SYM")),
        *(word("PDA", 4, 4.5, t="PLET"), word(".", 4.5, 4.5, c=".")),
    ]
    write_nxt(tmp_path, (1, 5, pieces))
    (utterance,) = read_one("icsi", tmp_path).utterances
    assert utterance.text == "we're mm-hmm, PZMs th- [unintelligible] PDA."
    assert utterance.spoken == "we're mm-hmm, P Z Ms th- [unintelligible] P D A."
    assert utterance.words[:2] == (Word("we're", 1, 1.5), Word("mm-hmm", 1.5, 2))
    assert utterance.words[4] == Word("[unintelligible]", 3.2, 4)


def test_an_unaligned_nxt_segment_keeps_its_words_and_claims_no_word_times(tmp_path):
    write_nxt(tmp_path, (1, 3, [word("not"), word("aligned")]), letter="")
    recording = read_one("icsi", tmp_path)
    assert said(recording) == [("me011", 1, 3, "not aligned")]
    assert recording.utterances[0].words == ()


def test_a_segment_that_ends_long_after_the_meeting_is_mended(tmp_path):
    laugh = element("vocalsound", description="laugh")
    write_nxt(tmp_path, (1, 4000, [word("so", 1, 2), laugh]), (9, 10, [word("bye", 9, 10)]))
    assert read_one("icsi", tmp_path).seconds == 10


def test_mrt_keeps_the_text_in_and_after_its_elements(tmp_path):
    content = (
        'O_K, <Emphasis> I </Emphasis> th- - <Uncertain> think </Uncertain> <Pause/> "C_one" @@ '
        '<VocalSound Description="inbreath"/> works <Comment Description="while laughing"/> .'
    )
    write_mrt(tmp_path, mrt_segment(1, 4, content))
    recording = read_one("icsi", tmp_path)
    (utterance,) = recording.utterances
    assert utterance.text == "OK, I th- think C-one [unintelligible] works."
    assert utterance.marks == {Mark.CUT_OFF, Mark.UNCERTAIN, Mark.LAUGHTER}
    assert [sound.kind for sound in recording.sounds] == ["laugh"]


def test_what_stays_out_of_clips(tmp_path):
    write_mrt(
        tmp_path,
        mrt_segment(1, 2, "Transcript nine", 'Participant="me011" DigitTask="true"'),
        mrt_segment(2, 3, "four O_ two two"),
        mrt_segment(3, 4, "Mm-hmm.", ""),
        mrt_segment(4, 5, '<Comment Description="Censored"/>'),
        mrt_segment(5, 6, "far away", 'Participant="fe016" CloseMic="false"'),
        mrt_segment(6, 7, 'la la <Comment Description="singing"/>'),
        mrt_segment(7, 60, "Oh."),
    )
    write(tmp_path / "doc/all.blp", "# spans\nBmr001 8 9\nBmr002 1 2\n")
    write_audio(tmp_path / "Bmr001.interaction.wav", 70)
    recording = read_one("icsi", tmp_path)
    assert recording.drops == {"digit_reading": 6, "singing": 2, "unknown_speaker": 1}
    assert barred(recording, "censored") == [(4, 5), (8, 9)]
    assert barred(recording, "off_microphone") == [(5, 6)]
    assert barred(recording, "unreliable_timing") == [(7, 60)]
    assert barred(recording, "untranscribed") == [(0, 1), (60, 70)]


def test_nxt_is_preferred_and_takes_from_mrt_what_it_lacks(tmp_path):
    write_nxt(tmp_path, (1, 3, [word("maybe", 1.5, 2)]))
    write_mrt(
        tmp_path, mrt_segment(1, 3, "<Uncertain>maybe</Uncertain>"), mrt_segment(3, 4, "@@", "")
    )
    recording = read_one("icsi", tmp_path / "ICSI/..")
    assert said(recording) == [("me011", 1.5, 2, "maybe")]
    assert recording.utterances[0].marks == {Mark.UNCERTAIN}
    assert barred(recording, "unknown_speaker") == [(3, 4)]
    assert said(read_one("icsi", tmp_path, "reading.icsi_form=mrt")) == [("me011", 1, 3, "maybe")]


def test_nxt_that_lacks_one_of_mrts_speakers_is_not_used(tmp_path):
    write_nxt(tmp_path, (1, 3, [word("hello", 1.5, 2)]))
    write_mrt(tmp_path, mrt_segment(3, 4, "hi", 'Participant="fe016"'))
    write(tmp_path / "transcripts/Bmr002.mrt", mrt_text([mrt_segment(1, 2, "hello")]))
    (skip,) = read("icsi", tmp_path).skipped
    assert skip.reason == "missing_transcript"
    assert "fe016" in skip.detail


@pytest.mark.parametrize(
    ("microphone", "files"), [("headsets", ["chan0", "chan1"]), ("far", ["chan6"])]
)
def test_a_shared_channel_is_summed_once_and_is_nobodys_headset(tmp_path, microphone, files):
    worn = {"me011": "chan1", "me013": "chan0", "fe016": "chan0"}
    people = "".join(f'<Participant Name="{n}" Channel="{c}"/>' for n, c in worn.items())
    write_mrt(tmp_path, mrt_segment(0, 1, "hello"), participants=people)
    for channel in ("chan0", "chan1", "chan6"):
        write_audio(tmp_path / f"speech/bmr001/{channel}.wav", 2)
    recording = read_one("icsi", tmp_path / "transcripts", f"reading.microphone={microphone}")
    assert [track.path.stem for track in recording.audio] == files
    assert list(recording.headsets) == (["me011"] if microphone == "headsets" else [])
