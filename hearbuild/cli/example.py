"""Showing one pair of a release, with its audio as files to play."""

from pathlib import Path

from hearbuild.files import write_bytes
from hearbuild.questions.question import LETTERS
from hearbuild.release.reading import read_records, shard_files, shard_rows


def save_example(release: Path, folder: Path) -> None:
    records = read_records(release)
    twin, swap = next((record, record.swap) for record in records if record.swap)
    pair = {record.question_id: record for record in records if record.pair_id == twin.pair_id}
    turn = twin.timeline[swap.utterance]
    print(f"\nOne pair. {twin.question}")
    for letter, option in zip(LETTERS, twin.options, strict=True):
        print(f"  ({letter}) {option}")
    print(f'In the twin, "{turn.text}" at {turn.start:.0f} s is in another voice.')
    for file in shard_files(release):
        for row in shard_rows(file, ["question_id", "audio"]):
            if record := pair.get(row["question_id"]):
                path = folder / f"{record.variant}.flac"
                write_bytes(path, row["audio"]["bytes"])
                print(f"  Answer {LETTERS[record.answer_idx]}: {path}")
