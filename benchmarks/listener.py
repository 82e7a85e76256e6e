"""The listener on a real release: as it is, with its audio exchanged, and with wrong labels.

    python benchmarks/listener.py RELEASE

It works on copies. A wrong label gives one quoted utterance to another speaker, where that moves
the gold answer.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1]))

import hearbuild
from hearbuild.questions.question import answer
from hearbuild.release.layout import OPTION_AUDIO_COLUMNS
from hearbuild.release.reading import Release
from hearbuild.release.shards import shard_rows
from standins.editing import edit_rows

AUDIO = ("audio", *OPTION_AUDIO_COLUMNS)


def exchange_audio(release: Path) -> None:
    """Each row gets the audio of another clip's row, of its own task where there is one."""
    rows, random = (
        [row for file in Release.open(release).shards for row in shard_rows(file)],
        Random(0),
    )

    def exchange(row: dict) -> None:
        others = [other for other in rows if other["clip_id"] != row["clip_id"]]
        alike = [other for other in others if other["subtaxonomy"] == row["subtaxonomy"]]
        donor = random.choice(alike or others)
        row.update({column: donor[column] for column in AUDIO})

    edit_rows(release, "data/*.parquet", exchange)


def plant_labels(release: Path) -> set[str]:
    """In every fifth row that allows it."""
    planted = {}
    for record in Release.open(release).records():
        timeline, question = record.as_timeline(), record.as_question()
        for index in question.anchors[:1]:
            for speaker in sorted({turn.speaker for turn in timeline}):
                wrong = list(timeline)
                wrong[index] = wrong[index]._replace(speaker=speaker)
                if (moved := answer(question, tuple(wrong))) not in (None, record.answer_idx):
                    planted[record.question_id] = index, speaker, moved
    planted = dict(list(planted.items())[::5])

    def plant(row: dict) -> None:
        if row["question_id"] in planted:
            index, speaker, row["answer_idx"] = planted[row["question_id"]]
            row["timeline"][index]["speaker"] = speaker

    edit_rows(release, "meta/rows.parquet", plant)
    return set(planted)


def main(release: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        whole, exchanged, mislabelled = (shutil.copytree(release, Path(scratch, n)) for n in "abc")
        heard = hearbuild.listen(whole)
        print(*("\t".join(line) for line in heard.lines()), sep="\n")
        print(f"Embedded {heard.embedded} stretches, and disputed {len(heard.disputed)} rows.")
        exchange_audio(exchanged)
        deaf = hearbuild.listen(exchanged)
        print(
            f"Audio exchanged: {deaf.row_accuracy:.1%} of rows, {deaf.pair_accuracy:.1%} of pairs."
        )
        planted = plant_labels(mislabelled)
        disputed = {row.question_id for row in hearbuild.listen(mislabelled).disputed}
        print(f"Wrong labels: {len(planted & disputed)} of {len(planted)} found.")


if __name__ == "__main__":
    main(Release.open(sys.argv[1]).folder)
