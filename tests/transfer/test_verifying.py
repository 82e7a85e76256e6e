import shutil

import pytest

from hearbuild import verify
from hearbuild.audio.io import decode_flac, encode_flac
from standins.editing import edit_rows, reseal
from tests.transfer.tones import tone_benchmark

RECORDS, SHARDS = "meta/rows.parquet", "data/*"


@pytest.fixture(scope="module")
def games(bank, tmp_path_factory):
    conditions = "transfer.conditions=[clean, noise:10, babble:5, gain:-20]"
    small = ("target_rows=8", "transfer.max_players=3")
    release = tone_benchmark(
        "fts", bank, tmp_path_factory.mktemp("games"), conditions, *small
    ).release
    assert verify(release).problems == ()
    return release


def wrong_answer(row):
    row["answer_idx"] = (row["answer_idx"] + 1) % len(row["options"])
    row["answer"] = row["options"][row["answer_idx"]]


def in_twin(edit):
    return lambda row: edit(row) if row["question_id"].endswith("_b") else None


def quieter(row):
    row["audio"]["bytes"] = encode_flac(decode_flac(row["audio"]["bytes"]) / 4)


def other_spy(row):
    count = len(row["options"])
    row["deciding_turn"] = count + (row["deciding_turn"] + 1) % count


def copying_the_twin():
    first = {}

    def edit(row):
        row["audio"] = first.setdefault(row["question_id"][:-2], row["audio"])

    return edit


@pytest.mark.parametrize(
    ("patterns", "edit", "problem"),
    [
        ((RECORDS, SHARDS), wrong_answer, "not the one that its turns give"),
        ((SHARDS,), wrong_answer, "its answer is not its record's"),
        ((RECORDS, SHARDS), in_twin(lambda row: "drop"), "is not one row and one twin"),
        ((RECORDS,), in_twin(lambda row: row.update(level_db=1)), "twins differ in level_db"),
        ((RECORDS,), other_spy, "the spy's clue is not the only one"),
        ((RECORDS,), lambda row: row["turns"][0].update(text="Hi."), "does not say its option"),
        ((RECORDS,), lambda row: row["turns"][0].update(sex="other"), "not of one sex"),
        ((RECORDS,), lambda row: row["turns"][1]["scores"].update(wer=0.1), "(word_errors)"),
        ((RECORDS,), lambda row: row["turns"][1].update(scores=None), "(low_similarity)"),
        ((RECORDS,), lambda row: row.update(closest_voices=0.8), "voices are not distinct"),
        ((RECORDS,), lambda row: row.update(deciding_turn=99), "no well-formed item"),
        ((RECORDS,), lambda row: row.update(turns=[]), "no well-formed item"),
        ((RECORDS,), lambda row: row.update(benchmark="other"), "does not hold row records"),
        ((SHARDS,), copying_the_twin(), "must differ from its twin"),
        ((SHARDS,), in_twin(quieter), "must differ from its twin"),
        ((SHARDS,), quieter, "not at the level of its condition"),
    ],
)
def test_damage_is_found_though_the_hashes_are_right(patterns, edit, problem, games, tmp_path):
    release = shutil.copytree(games, tmp_path / "copy")
    for pattern in patterns:
        edit_rows(release, pattern, edit)
    reseal(release)
    assert any(problem in each for each in verify(release).problems)


def test_a_release_without_its_records_is_still_known(games, tmp_path):
    release = shutil.copytree(games, tmp_path / "copy")
    (release / RECORDS).unlink()
    assert f"{RECORDS}: is missing" in verify(release).problems
