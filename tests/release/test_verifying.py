import hashlib
import random
import shutil
from itertools import permutations

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

from hearbuild import InputError, verify
from hearbuild.audio.io import decode_flac, encode_flac, pcm_to_flac, sample_at, to_pcm
from hearbuild.release.shards import shard_rows
from hearbuild.release.verify import records as record_checks
from hearbuild.release.verify import shards as shard_checks
from hearbuild.release.verify.shards import PromptDecoder
from hearbuild.table import columns
from standins.editing import edit_manifest, edit_rows, reseal
from standins.tones import fake_build
from tests.releases import opened, prompts, read_records, shard_files

DATA, RECORDS, BOTH = "data/*.parquet", "meta/*.parquet", "*/*.parquet"


@pytest.fixture(scope="module")
def sound_release(tone_corpus, tmp_path_factory):
    small = ("limit_clips=1", "questions.mix={IR: 2, CVA: 1}", "questions.per_task=1")
    return fake_build(tone_corpus, tmp_path_factory.mktemp("small"), *small).release


@pytest.fixture
def release(sound_release, tmp_path):
    return shutil.copytree(sound_release, tmp_path / "release")


@pytest.fixture
def twin(release):
    return next(record for record in read_records(release) if record.swap)


def problems_after(release, pattern, question_id, edit):
    edit_rows(release, pattern, lambda r: edit(r) if r["question_id"] == question_id else None)
    reseal(release)
    return "\n".join(verify(release).problems)


def test_a_rewritten_but_undamaged_release_passes(release, twin):
    (release / ".gitattributes").write_text("*.parquet filter=lfs")
    assert problems_after(release, BOTH, twin.question_id, lambda row: None) == ""


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda r: (r / "README.md").write_text("new"), "README.md: its SHA-256"),
        (lambda r: (r / "data/a.parquet").write_text("mine"), "a.parquet: is not in the manifest"),
        (lambda r: shard_files(r)[0].unlink(), "parquet: is missing"),
        (lambda r: shard_files(r)[0].write_bytes(b"PAR1"), "is not readable parquet"),
        (lambda r: (r / "meta/rows.parquet").write_bytes(b""), "is not readable parquet"),
        (lambda r: edit_manifest(r, lambda m: m["counts"].update(rows=99)), "its counts"),
        (lambda r: edit_manifest(r, lambda m: m["gates"].update(similarity=1)), "low_similarity"),
    ],
)
def test_damaged_files_are_caught(release, damage, problem):
    damage(release)
    assert problem in "\n".join(verify(release).problems)


def test_an_extra_column_is_caught(release):
    file = shard_files(release)[0]
    table = pq.read_table(file)
    pq.write_table(table.append_column("speaker", table["clip_id"]), file)
    reseal(release)
    assert "does not have the published columns" in verify(release).problems[0]


def move_answer(row):
    index = row["answer_idx"] = (row["answer_idx"] + 1) % 5
    row["answer"] = f"({'ABCDE'[index]}) {row['options'][index]}"


@pytest.mark.parametrize(
    ("pattern", "edit", "problem"),
    [
        (BOTH, move_answer, "its timeline gives answer_idx"),
        (DATA, move_answer, "its answer_idx is not its record's"),
        (BOTH, lambda row: row.update(answer="(A) no"), "its answer text"),
        (BOTH, lambda row: row["options"].reverse(), "do not say what its record says"),
        (BOTH, lambda row: row.update(variant="original"), "its variant should be hallucinated"),
        (BOTH, lambda row: "drop", "is incomplete: 1 originals and 0 twins"),
        (DATA, lambda row: "drop", "is in no shard"),
        (RECORDS, lambda row: row.update(anchors=[999]), "twins differ in anchors"),
        (RECORDS, lambda row: row["swap"].update(utterance=999), "other than the swap"),
        (RECORDS, lambda row: row["timeline"][0].update(end=0.9), "other than the swap"),
        (RECORDS, lambda row: row["swap"].update(similarity=0.75), "low_similarity"),
        (RECORDS, lambda row: row["swap"].update(similarity=None), "low_similarity"),
        (RECORDS, lambda row: row["swap"].update(source_similarity=1.0), "nearer_to_source"),
        (RECORDS, lambda row: row["swap"].update(wer=0.1), "word_errors"),
        (RECORDS, lambda row: row["swap"].update(tail_seconds=1.0), "sound_after_words"),
        (DATA, lambda row: row["audio"].update(bytes=b"noise"), "does not decode"),
        (DATA, lambda row: row.update(option_audio_A=row["audio"]), "belongs on CVA rows"),
    ],
)
def test_a_damaged_twin_is_caught(release, twin, pattern, edit, problem):
    assert problem in problems_after(release, pattern, twin.question_id, edit)


def test_a_pair_that_does_not_flip_is_caught(release, twin):
    original = next(r for r in read_records(release) if r.pair_id == twin.pair_id and not r.swap)
    same = {"answer_idx": original.answer_idx, "answer": original.answer}
    problems = problems_after(release, BOTH, twin.question_id, lambda row: row.update(same))
    assert "the answer does not flip" in problems


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ("one sample outside", "differs from its twin outside the swapped utterance"),
        ("cut short", "is not as long as its clip"),
        ("old voice", "is the same as its twin inside the swapped utterance"),
        ("old voice, quieter", "is the same as its twin inside the swapped utterance"),
        ("silence", "is the same as its twin inside the swapped utterance"),
    ],
)
def test_damaged_audio_is_caught(release, twin, change, problem):
    turn = twin.timeline[twin.swap.utterance]
    slot = slice(sample_at(turn.start), sample_at(turn.end))
    rows = {row["question_id"]: row for row in shard_rows(shard_files(release)[0])}
    original = decode_flac(rows[f"{twin.pair_id}_original"]["audio"]["bytes"])

    def edit(row):
        audio = decode_flac(row["audio"]["bytes"])
        if change == "one sample outside":
            audio[slot.start - 801 if slot.start > 801 else slot.stop + 800] += 2**-15
        elif change == "cut short":
            audio = audio[:-1]
        else:
            audio[slot] = original[slot] * {"old voice": 1, "silence": 0}.get(change, 0.5)
        row["audio"]["bytes"] = encode_flac(audio)

    assert problem in problems_after(release, DATA, twin.question_id, edit)


def test_exchanged_option_voices_are_caught(release):
    record = next(record for record in read_records(release) if record.subtaxonomy == "CVA")

    def exchange(row):
        row["option_audio_A"], row["option_audio_E"] = row["option_audio_E"], row["option_audio_A"]

    assert "option voices in order" in problems_after(release, DATA, record.question_id, exchange)


@pytest.mark.parametrize("exchanged", ["twins", "reference voices", "clips"])
def test_audio_that_is_sound_but_another_rows_is_caught(tone_builds, tmp_path, exchanged):
    release = shutil.copytree(tone_builds["hear"].release, tmp_path / "release")
    records = read_records(release)
    is_alike = {
        "twins": lambda a, b: a.swap and a.pair_id == b.pair_id,
        "reference voices": lambda a, b: (
            a.clip_id == b.clip_id and None != a.reference_speaker != b.reference_speaker != None  # noqa: E711
        ),
        "clips": lambda a, b: not (a.pair_id or b.pair_id) and a.clip_id != b.clip_id,
    }[exchanged]
    ids = next(
        (a.question_id, b.question_id) for a, b in permutations(records, 2) if is_alike(a, b)
    )
    audio, other = dict(prompts(release, ids)), dict(permutations(ids))

    def exchange(row):
        if row["question_id"] in ids:
            row["audio"]["bytes"] = audio[other[row["question_id"]]]

    edit_rows(release, DATA, exchange)
    reseal(release)
    expected = {f"{name}: its audio is not that of its record's audio_md5" for name in ids}
    assert expected <= set(verify(release).problems)


def test_processes_that_each_read_one_row_find_what_one_process_does(release, twin, monkeypatch):
    def edit(row):
        move_answer(row)
        if "audio" in row:
            row["audio"]["bytes"] = encode_flac(decode_flac(row["audio"]["bytes"]) / 2)

    alone = problems_after(release, BOTH, twin.question_id, edit)
    assert "outside the swapped utterance" in alone and "its timeline gives answer_idx" in alone
    for file in shard_files(release):
        pq.write_table(pq.read_table(file), file, row_group_size=1)
    reseal(release)
    monkeypatch.setattr(shard_checks, "_GROUPS_A_JOB", 1)
    monkeypatch.setattr(record_checks, "_QUESTIONS_A_JOB", 1)
    for module in (shard_checks, record_checks):
        monkeypatch.setattr(module, "fork_count", lambda *_: 2)
    assert "\n".join(verify(release).problems) == alone


def test_a_row_that_is_there_twice_is_caught(release):
    file = shard_files(release)[0]
    table = pq.read_table(file)
    pq.write_table(table.take([*range(len(table)), 0]), file)
    reseal(release)
    (problem,) = verify(release).problems
    assert problem.endswith("is in the shards twice")


def noise(seed, frames):
    return np.random.default_rng(seed).integers(-300, 300, round(4096 * frames), dtype=np.int16)


def test_only_the_frames_that_a_prompt_does_not_share_are_decoded(monkeypatch):
    clip, read, counts = noise(0, 40.5), soundfile.SoundFile.read, []

    def counted(*given, **options):
        counts.append(len(samples := read(*given, **options)))
        return samples

    monkeypatch.setattr(soundfile.SoundFile, "read", counted)
    twin = np.concatenate([clip[: 4096 * 9], noise(1, 2), clip[4096 * 11 :]])
    decoder, frames_read = PromptDecoder(), []
    for pcm in (clip, twin, np.concatenate([clip, noise(2, 3.5)]), clip[:99], noise(3, 20)):
        counts.clear()
        assert np.array_equal(decoder.decode(pcm_to_flac(pcm)), pcm)
        frames_read.append(sum(counts) // 4096)
    assert frames_read == [40, 6, 6, 0, 20]


def outcome(decode, flac):
    try:
        return decode(flac).tobytes()
    except (soundfile.SoundFileError, ValueError):
        return None


def test_sharing_frames_hides_no_frame_that_is_lost_or_out_of_place():
    sound, start, decoder = pcm_to_flac(noise(0, 9.5)), b"\xff\xf8\xc5\x08", PromptDecoder()
    header, *frames = sound.split(start)
    for place in range(len(frames)):
        for others in ([], *([frame] for frame in frames)):
            decoder.decode(sound)
            damaged = start.join([header, *frames[:place], *others, *frames[place + 1 :]])
            whole = outcome(lambda flac: to_pcm(decode_flac(flac)), damaged)
            assert outcome(decoder.decode, damaged) == whole


def test_sharing_frames_hides_no_damage():
    sound, rng, decoder = pcm_to_flac(noise(0, 12.5)), random.Random(0), PromptDecoder()
    starts = [n for n in range(len(sound)) if sound.startswith(b"\xff\xf8", n)]
    for at in (*starts, *(n + 4 for n in starts), *rng.sample(range(99, len(sound)), 40)):
        flipped = bytes([sound[at] ^ 1 << rng.randrange(8)])
        for middle in (flipped, b"", b"junk" + sound[at : at + 1]):
            decoder.decode(sound)
            damaged = sound[:at] + middle + sound[at + 1 :]
            whole = outcome(lambda flac: to_pcm(decode_flac(flac)), damaged)
            assert outcome(decoder.decode, damaged) == whole


def test_a_records_md5_is_that_of_its_samples(release):
    md5s = dict(columns(opened(release).rows, "question_id", "audio_md5"))
    assert md5s == {
        name: hashlib.md5(to_pcm(decode_flac(flac)).astype("<i2")).hexdigest()
        for name, flac in prompts(release, md5s)
    }


def test_a_newer_release_is_refused(release):
    edit_manifest(release, lambda manifest: manifest.update(format_version=2))
    with pytest.raises(InputError, match="Upgrade hearbuild"):
        verify(release)


def test_the_command_exits_1_on_damage(release, cli):
    assert cli("verify", release).returncode == 0
    (release / "README.md").unlink()
    run = cli("verify", release)
    assert (run.returncode, run.stdout) == (1, "README.md: is missing\n")
