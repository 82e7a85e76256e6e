"""Showing one pair of a release, with its audio as files to play."""

from pathlib import Path

from hearbuild.files import write_bytes
from hearbuild.questions.question import LETTERS
from hearbuild.release.reading import prompts, read_records


def save_example(release: Path, folder: Path) -> None:
    records = read_records(release)
    twin, swap = next((record, record.swap) for record in records if record.swap)
    pair = {record.question_id: record for record in records if record.pair_id == twin.pair_id}
    turn = twin.timeline[swap.utterance]
    print(f"\nOne pair. {twin.question}")
    for letter, option in zip(LETTERS, twin.options, strict=True):
        print(f"  ({letter}) {option}")
    print(f'In the twin, "{turn.text}" at {turn.start:.0f} s is in another voice.')
    for question_id, flac in prompts(release, pair):
        path = folder / f"{pair[question_id].variant}.flac"
        write_bytes(path, flac)
        print(f"  Answer {LETTERS[pair[question_id].answer_idx]}: {path}")
