"""A file that is not read, and a recording that gives no question, are named with the cause."""

import json
import os
from pathlib import Path

import pytest

from hearbuild.errors import InputError
from hearbuild.storage.text import table_entries
from tests.corpora.samples import TRANSCRIPTS, read, write, write_audio

TABLE, HEADER = TRANSCRIPTS["talk.csv"], "start,end,speaker,text\n"
NOT_UTF8 = os.fsdecode(b"caf\xe9")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("call.txt", "Wer\tVon\tBis\tWas\nAnn\t1\t2\tHi", r"call.txt: has no header .*Wer\\tVon"),
        ("call.txt", "Ann Lee  0:03\nHello there.", "call.txt: has no header .*Ann Lee"),
        ("call.sbv", "1\n", "call.sbv: this format is not read"),
        ("call.json", '{"segments": [{"startTime": 1}]}', "call.json: is none of the JSON formats"),
        (f"{NOT_UTF8}.csv", TABLE, r"caf\\xe9.csv: its name is not UTF-8"),
        (f"{NOT_UTF8}/call.csv", TABLE, r"caf\\xe9: its name is not UTF-8"),
        (f"{'a/' * 9}call.csv", TABLE, "past the limit of 8 folders"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_a_file_that_is_passed_over_is_named_alone_or_among_others(tmp_path, name, content, cause):
    write(tmp_path / name, content)
    with pytest.raises(InputError, match=cause) as alone:
        read("custom", tmp_path)
    write(tmp_path / "talk.csv", TABLE)
    assert read("custom", tmp_path).warnings == (str(alone.value),)


def test_a_broken_link_is_named_and_no_model_stands_in_for_it(tmp_path):
    (tmp_path / "talk.csv").symlink_to("gone.csv")
    write_audio(tmp_path / "talk.wav", 2)
    with pytest.raises(InputError, match=r"talk\.csv: is a broken link"):
        read("custom", tmp_path)


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_huge_cell_is_refused_whatever_was_read_before(load, quote):
    list(table_entries(f"id,reply\n1,{'word ' * 40_000}", Path("replies.csv"), bool, "id,reply"))
    with pytest.raises(InputError, match=r"line 2: a cell is longer than the limit of 131,072"):
        load("t.csv", f"{HEADER}1,2,Ann,{quote}{'word ' * 30_000}{quote}")


def talk(seconds, speakers, text="Yes"):
    rows = (f"{n},{n + 1},{speakers[n % len(speakers)]},{text}\n" for n in range(seconds))
    return HEADER + "".join(rows)


def plan(cli, folder, *flags):
    out = folder.with_name("work")
    result = cli("plan", f"--corpus=custom={folder}", f"--out={out}", *flags)
    lines = map(json.loads, (out / "drops.jsonl").read_text().splitlines())
    return result, {line["recording"]: line["reason"] for line in lines if "detail" in line}


def test_an_empty_plan_says_why_for_each_recording(tmp_path, cli):
    files = {
        "too_few_speakers": talk(40, "A"),
        "too_short": talk(10, "AB"),
        "no_speech": talk(40, "AB", "[bleep]"),
        "no_clip": f"{talk(40, 'AB')}20,21,A,[bleep]",
        "no_swap": talk(40, "AB"),
    }
    for reason, table in files.items():
        write(tmp_path / f"calls/{reason}.csv", table)
    result, causes = plan(cli, tmp_path / "calls", "--set=questions.mix={IR: 1}")
    assert (result.returncode, causes) == (1, {f"custom/{reason}": reason for reason in files})
    assert "custom/too_short: Its talk lasts 10 s" in result.stderr
    assert "broken up by censored" in result.stderr


def test_when_nothing_can_be_read_each_cause_is_logged(tmp_path, cli):
    for name in "ab":
        write(tmp_path / f"calls/{name}.csv", f"{HEADER}2,1,Ann,Hi")
    result, causes = plan(cli, tmp_path / "calls")
    assert (result.returncode, causes) == (2, {"custom/a": "broken", "custom/b": "broken"})
    assert "drops.jsonl" in result.stderr
