"""Each format of a user's transcript, clean and as people save it."""

import gzip
import json
import unicodedata

import pytest

from hearbuild.corpora import formats
from hearbuild.errors import InputError
from hearbuild.timeline import Mark
from tests.corpora.samples import TALK, TRANSCRIPTS, barred, said

SAVED_AS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "blank-lines-around": lambda text: f"\n{text}\n\n".encode(),
}
HEADER = "start,end,speaker,text\n"


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_every_format_reads_alike_however_it_was_saved(load, name, form):
    recording = load(name, SAVED_AS[form](TRANSCRIPTS[name]))
    assert (recording.id, said(recording)) == ("talk", TALK)
    assert recording.model_labelled == (name == "talk.json")


@pytest.mark.parametrize(
    "table",
    [
        "Start;End;Speaker;Text\n1234,5;1236;Ann;Hello, you",
        "sep=,\nOur meeting\n\nSPEAKER ,Start Time (s),End Time (s),Transcript\n"
        'Ann,"1,234.5",1236,"Hello, you"\n,,,',
        "startMs\tendMs\tspeaker\ttext\tnotes\n1234500\t1236000\tAnn\tHello, you\tok",
        'onset, duration, speaker, text\n20:34.5, 1.5 s, Ann, "Hello, you"',
        "| start | end | speaker | text |\n|--|--|--|--|\n"
        "| 00:20:34,500 | 0:20:36 | Ann | Hello, you |",
        f'{HEADER}1234.5,1236,Ann,"<b>Hello,</b>\n\x1b[32myou\x1b[0m"\n{HEADER}',
    ],
)
def test_tables_as_spreadsheets_and_scripts_write_them(load, table):
    assert said(load("talk.csv", table)) == [("Ann", 1234.5, 1236, "Hello, you")]


def test_a_quotation_mark_in_an_unquoted_tsv_is_text(load):
    recording = load("talk.tsv", 'start\tend\tspeaker\ttext\n1\t2\tAnn\t"No" he said\n')
    assert recording.utterances[0].text == '"No" he said'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", f"{HEADER}1,5,2,5,Ann,Hi", "line 2: has more cells than the header"),
        ("t.csv", f'{HEADER}1,2,Ann,"Hi\n3,4,Bob,Bye"', "line 2: a quotation mark is not closed"),
        ("t.csv", f"{HEADER}1,2,Ann,Hi\nsoon,4,Bob,Bye", "line 3, start: 'soon' is not a time"),
        ("t.csv", f"{HEADER}2,1,Ann,Hi", "line 2: ends at 1 s, before it starts"),
        ("t.csv", f'{HEADER}1.5,2,Ann,Hi\n"1,234","1,236",Bob,Bye', "line 3: .*thousands"),
        ("t.csv", f'{HEADER}900,902,Ann,Hi\n"1,234","1,236",Bob,Bye', "line 3: .*thousands"),
        ("t.csv", f"{HEADER}500,2500,Ann,Hi there", "cannot be seconds"),
        ("t.csv", "start,end,text\n1,2,Hi", "line 1: has no speaker column"),
        (
            "t.csv",
            "start,end,speaker,remark\n1,2,Ann,Hi",
            "no text column. If it is headed 'remark'",
        ),
        ("t.csv", f"{HEADER}1,2,Ann,", "holds no words"),
        ("t.stm", "t 1 Ann 1 2 Hi\nt 1 Bob Lee 3 4 Bye", "line 2: 'Lee' is not a time"),
        ("t.rttm", "SPEAKER t 1 0 1 <NA> <NA> Ann Lee <NA> <NA>", "line 1: .*no spaces"),
        ("t.vtt", "WEBVTT\n\n00:01.0 -> 00:02.0\n<v Ann>Hi", "line 3: .*belongs to no cue"),
        ("t.vtt", "WEBVTT\n\n0:01 --> 0:02\n<v Ann>Hi\n\nthere", "line 6: 'there' belongs to no"),
        ("t.TextGrid", TRANSCRIPTS["talk.TextGrid"][:-30], "line 27: the file is cut short"),
        ("t.json", '[{"start": 1,\n"end": 2,]', "line 2: is not valid JSON"),
        ("t.json", '[{"start": 1, "start": 2}]', "'start' is given twice"),
        ("t.json", "[" * 60 + "]" * 60, "limit of 50 levels"),
        ("t.json", "[" * 9000, "limit of 50 levels"),
        ("t.jsonl.gz", gzip.compress(b"{}")[:-6], "not a whole gzip file"),
        ("t.jsonl", '{"tracks": []}', "item 1: is a mixed cut"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_doubtful_file_is_refused_with_its_line_and_cause(load, name, content, cause):
    with pytest.raises(InputError, match=rf"{name}.*{cause}"):
        load(name, content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_past_the_size_limit_is_refused(load, monkeypatch, pack):
    monkeypatch.setattr(formats, "MAX_TRANSCRIPT_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        load("t.json.gz", pack(b" " * (2**20 + 1)))


def test_names_that_differ_only_in_typing_are_one_speaker_and_one_recording(load):
    rows = "Talk,1,2,Ann,a\ntalk ,2,3,ann,b\nTALK.,3,4,Ann:,c\ntalk,4,5,?,d\ntalk,5,6,,e"
    recording = load("all.csv", f"recording,{HEADER}{rows}")
    assert [u.speaker for u in recording.utterances] == ["Ann"] * 3
    assert recording.drops == {"unknown_speaker": 2}


@pytest.mark.parametrize(
    ("text", "kept", "marks", "drops"),
    [
        ("so [inaudible 00:01] then", "so [unintelligible] then", set(), {}),
        ("so (laughs) then", "so then", {Mark.LAUGHTER}, {}),
        ("so <noise> then [pause]", "so then", {Mark.NOISE}, {}),
        ("so ((maybe)) th-", "so maybe th-", {Mark.UNCERTAIN, Mark.CUT_OFF}, {}),
        ("ask [first name]", "ask [unintelligible]", set(), {"bracketed_note": 2}),
        ("[door opens]", None, None, {"bracketed_note": 2}),
        ("♪ la la ♪", None, None, {"singing": 2}),
        ("oh [bleep] no", None, None, {"censored": 2}),
        ("R&D is 5 < 6", "R&D is 5 6", set(), {}),
    ],
)
def test_notes_among_the_words(load, text, kept, marks, drops):
    recording = load("talk.csv", f"{HEADER}1,3,Ann,{text}")
    assert [(u.text, u.marks) for u in recording.utterances] == ([(kept, marks)] if kept else [])
    assert recording.drops == drops
    assert bool(recording.barriers) == (kept is None)


def test_stm_alternatives_and_ignored_stretches(load):
    lines = "t 1 Ann 1 2 or { je / { a / b } } {@/uh} not\nt 1 x 2 9 IGNORE_TIME_SEGMENT_IN_SCORING"
    recording = load("t.stm", lines)
    assert said(recording) == [("Ann", 1, 2, "or je not")]
    assert barred(recording, "untranscribed") == [(2, 9)]


@pytest.mark.parametrize("filler", [",", "."])
@pytest.mark.parametrize(
    ("name", "start"), [("t.stm", "t 1 Ann 1 2 "), ("t.vtt", "WEBVTT\n\n0:01 --> 0:02\n<v Ann>")]
)
def test_a_huge_unclosed_tag_does_not_stall_the_parser(load, name, start, filler):
    recording = load(name, f"{start}<{filler * 300_000} hello")
    assert said(recording) == [("Ann", 1, 2, "hello")]


def test_a_cue_with_two_voices_is_given_to_neither(load):
    cues = "WEBVTT\n\n0:01 --> 0:02\n<v Ann>Hi\n<v Bob>Hello you\n\n0:03 --> 0:04\n<v Ann>Bye"
    recording = load("talk.vtt", cues)
    assert said(recording) == [("Ann", 3, 4, "Bye")]
    assert recording.drops == {"unknown_speaker": 3}


def test_cues_may_name_their_speaker_before_a_colon(load):
    cues = "WEBVTT\n\n1\n0:01 --> 0:02\nAnn Lee: Note: hi\n2\n0:03 --> 0:04\n[SPEAKER_01]: Bye"
    assert said(load("t.vtt", cues)) == [("Ann Lee", 1, 2, "Note: hi"), ("SPEAKER_01", 3, 4, "Bye")]


def test_an_aligners_textgrid_gives_word_times(load):
    def tier(name, *labels):
        rows = "".join(f'{n}\n{n + 1}\n"{label}"\n' for n, label in enumerate(labels))
        return f'"IntervalTier"\n"{name}"\n0\n9\n{len(labels)}\n{rows}'

    tiers = tier("Ann - words", "good", "day", "", "sil", "spn") + tier("Ann - phones", "g", "u")
    recording = load("t.TextGrid", f'"ooTextFile"\n"TextGrid"\n0\n9\n<exists>\n2\n{tiers}')
    assert said(recording) == [("Ann", 0, 2, "good day"), ("Ann", 4, 5, "[unintelligible]")]
    assert len(recording.utterances[0].words) == 2


def test_whisperx_words_without_times_or_with_another_speaker(load):
    words = [
        {"word": "Take", "start": 1, "end": 1.5},
        {"word": "12", "start": float("nan")},
        {"word": "now.", "start": 2, "end": 2.5},
        {"word": "Yes.", "start": 2.5, "end": 3, "speaker": "B"},
    ]
    segment = {"start": 1, "end": 3, "speaker": "A", "text": " Take 12 now. Yes.", "words": words}
    recording = load("talk.json", json.dumps({"segments": [segment]}))
    assert said(recording) == [("A", 1, 2.5, "Take 12 now."), ("B", 2.5, 3, "Yes.")]
    assert recording.utterances[0].words[1] == ("12", 1.5, 2)


def test_a_word_list_that_lacks_words_of_the_text_is_not_trusted(load):
    words = [{"word": "one", "start": 1, "end": 2}]
    segment = {"start": 1, "end": 3, "speaker": "A", "text": "one two", "words": words}
    assert said(load("t.json", json.dumps({"segments": [segment]}))) == [("A", 1, 3, "one two")]


def test_lhotse_cuts_are_shifted_and_what_they_leave_out_is_barred(load):
    def cut(start, offset):
        spoken = {"recording_id": "r", "start": offset, "duration": 2, "text": "hi", "speaker": "A"}
        recording = {"id": "r", "sources": [{"type": "file", "source": "r.wav"}]}
        return {"start": start, "duration": 5, "recording": recording, "supervisions": [spoken]}

    recording = load("cuts.json", json.dumps([cut(10, 4), cut(15, -1)]))
    assert said(recording) == [("A", 14, 16, "hi")]
    assert barred(recording, "untranscribed") == [(0, 10)]


@pytest.mark.parametrize(
    ("last", "is_speech"),
    [
        ("Total,0,9,", False),
        ("Grand Total:,5,12,2", False),
        ("合计,,,2", False),
        ("Total,8,9,Hello.", True),
        ("1,8,9,Total.", True),
    ],
)
def test_a_spreadsheets_row_of_totals_is_no_speaker(tmp_path, last, is_speech):
    path = tmp_path / "call.csv"
    path.write_text(f"speaker,start,end,text\nAnn,0,4,Hi.\nBob,5,8,Bye.\n{last}\n", "utf-8")
    transcript = formats.read_transcript(path)
    assert len(transcript.session(None).segments) == 2 + is_speech
    assert any("line 4: is a row of totals" in each for each in transcript.warnings) != is_speech
