"""The real annotations, against counts taken from their XML by other means."""

import os
import random
import re
import shutil
import tarfile
from collections import Counter
from xml.etree import ElementTree

import pytest

from hearbuild import word_error_rate
from hearbuild.corpora.ami import ami_split
from hearbuild.corpora.draft import words_in
from hearbuild.corpora.icsi import icsi_split, read_nxt
from hearbuild.errors import InputError
from tests.corpora.samples import read

# By default, the meetings with known defects. HEARBUILD_ALL_MEETINGS=1 takes every one.
DEFECTIVE = re.compile(
    r"EN2001a|EN2002[cd]|EN2006a|ES2008a|ES2011c|IN1007|TS3003d|TS3006d|TS3007c"
    r"|Bed00[45]|Bmr012|Bmr023|Bro025|Bsr001|Buw001"
)
MEETING = re.compile(r"/(B[a-z]{2}\d{3}|[A-Z]{2}\d{4}[a-e]?)\.")


@pytest.fixture(scope="module")
def unpacked(real_data, tmp_path_factory):
    def is_wanted(name):
        is_meeting = MEETING.search(name)
        return not is_meeting or DEFECTIVE.search(name) or os.environ.get("HEARBUILD_ALL_MEETINGS")

    folder = tmp_path_factory.mktemp("annotations")
    for name in ("ami", "icsi-mrt", "icsi-nxt"):
        with tarfile.open(real_data / f"{name}.tar.xz", "r|xz") as archive:
            for member in archive:
                if member.isfile() and is_wanted(member.name):
                    path = folder / name / member.name.rpartition("/")[2]
                    path.parent.mkdir(exist_ok=True)
                    path.write_bytes(archive.extractfile(member).read())
    return folder


def counts(corpus, folder):
    reading = read(corpus, folder, "reading.strict=true")
    assert {r.id for r in reading.recordings} == {
        found[1] for path in folder.iterdir() if (found := MEETING.search(path.as_posix()))
    }
    return {
        r.id: (sum(map(words_in, r.utterances)), sum(r.drops.values())) for r in reading.recordings
    }


@pytest.fixture(scope="module")
def icsi_counts(unpacked):
    return {form: counts("icsi", unpacked / f"icsi-{form}") for form in ("mrt", "nxt")}


def test_every_ami_word_is_kept_or_counted(unpacked):
    source = Counter()
    for path in (unpacked / "ami").glob("*.words.xml"):
        tags = re.findall(rb"<w [^>]*>", path.read_bytes())
        source[path.name.split(".")[0]] += sum(b'punc="true"' not in tag for tag in tags)
    found = counts("ami", unpacked / "ami")
    assert {name: kept + dropped for name, (kept, dropped) in found.items()} == source
    assert all(kept >= 0.995 * source[name] for name, (kept, _) in found.items())


def test_every_mrt_word_is_kept_or_counted(unpacked, icsi_counts):
    for name, (kept, dropped) in icsi_counts["mrt"].items():
        transcript = ElementTree.parse(unpacked / f"icsi-mrt/{name}.mrt").find("Transcript")
        pieces = " ".join(transcript.itertext()).replace("@", " ").split()
        assert kept + dropped == sum(bool(re.search("[A-Za-z0-9]", piece)) for piece in pieces)


def test_every_nxt_piece_is_in_one_word(unpacked, icsi_counts):

    def letters(text):
        return re.sub("[^A-Za-z0-9]", "", text.replace("[unintelligible]", ""))

    words = Counter()
    for path in (unpacked / "icsi-nxt").glob("*.words.xml"):
        segments = read_nxt(path, path.with_name(path.name.replace(".words", ".segs")))
        texts = [token.text for segment in segments for token in segment.tokens]
        source = "".join(piece.text for piece in ElementTree.parse(path).iter("w"))
        assert letters("".join(texts)) == letters(source)
        words[path.name[:6]] += sum(text != "[unintelligible]" for text in texts)
    assert {name: sum(pair) for name, pair in icsi_counts["nxt"].items()} == words


def test_icsis_two_forms_agree(icsi_counts):
    for name, (kept, _) in icsi_counts["mrt"].items():
        assert icsi_counts["nxt"][name][0] == pytest.approx(kept, rel=0.005)


@pytest.mark.parametrize("partition", ["full-corpus", "full-corpus-asr", "scenario-only", "icsi"])
@pytest.mark.parametrize("split", ["train", "dev", "test"])
def test_the_standard_splits(real_data, partition, split):
    folder = partition if partition == "icsi" else f"ami_{partition}"
    names = (real_data / "splits" / folder / f"{split}.txt").read_text().split()
    found = {icsi_split(n) if partition == "icsi" else ami_split(n, partition) for n in names}
    assert found == {split}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lhotse/ES2011a_sups.jsonl.gz", (1, 348)),
        ("lhotse/ami_cuts.json", (1, 2)),
        ("lhotse/mini_librispeech_supervisions.jsonl.gz", (38, 38)),
        ("lhotse/mini_librispeech_recordings.jsonl.gz", "no words or speakers"),
        ("rttm/dscore_ref.rttm", "speaker turns for FILE1, but no words"),
        ("rttm/meeteval_ref.rttm", "but no words"),
        ("seglst/meeteval_hyp.seglst.json", (2, 6)),
        ("seglst/meeteval_ref.seglst.json", (2, 5)),
        ("stm/meeteval_ref.stm", (2, 5)),
        ("stm/sctk_test01.stm", (2, 3)),
        ("textgrid/praatio_bobby_long_elan.TextGrid", "no tier is named for a speaker"),
        ("textgrid/praatio_mary_short.TextGrid", "no tier is named for a speaker"),
        ("webvtt/docling_example_01.vtt", (1, 12)),
        ("webvtt/docling_example_02.vtt", (1, 4)),
        ("whisperx/aligned_transcript.json", "names no speakers"),
        ("whisperx/diarization.json", "but no words"),
    ],
)
def test_other_projects_files(real_data, tmp_path, name, expected):
    shutil.copy(real_data / "formats" / name, tmp_path)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read("custom", tmp_path)
    else:
        recordings = read("custom", tmp_path).recordings
        assert (len(recordings), sum(len(r.utterances) for r in recordings)) == expected


@pytest.mark.parametrize(("corpus", "folder"), [("ami", "ami"), ("icsi", "icsi-nxt")])
def test_the_word_gate_knows_each_spoken_form_and_misses_no_lost_word(unpacked, corpus, folder):
    recordings, rng = read(corpus, unpacked / folder).recordings, random.Random(0)
    spelled = [(u.text, u.spoken) for r in recordings for u in r.utterances if u.spoken]
    assert len(spelled) > 100
    for written, spoken in spelled:
        assert word_error_rate(written, spoken) == word_error_rate(spoken, written) == 0, spoken
        words = spoken.split()
        lost = words.pop(rng.randrange(len(words)))
        is_filler = re.fullmatch(r"(u+[hm]+|[ae]h+|h?m+m|hm)\W*", lost.lower())
        assert is_filler or word_error_rate(written, " ".join(words)) > 0, (spoken, lost)
