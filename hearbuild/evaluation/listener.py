"""A machine listener, which shows that a release can be solved by ear, and which rows are hard.

This module reads the rows and sums up the results, and `ears` does the hearing. No row is removed
for being misheard, since that would leave only the easy ones. See docs/releases.md.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from statistics import fmean
from typing import Self

from pydantic import BaseModel, Field

from hearbuild.audio.io import decode_flac, sample_at
from hearbuild.errors import InputError
from hearbuild.evaluation.ears import (
    REFERENCE,
    Choice,
    Doubt,
    Embeddings,
    Hearings,
    UnlabelledUtterance,
    without_speakers,
)
from hearbuild.evaluation.scoring import (
    MarkedRow,
    grouped,
    overlap_of,
    pairs_among,
    read_gold,
    rows_by_recipe,
)
from hearbuild.languages import Language, find_language, recorded_language
from hearbuild.models.registry import find_verifier, on_demand
from hearbuild.models.runtime import choose_device
from hearbuild.planning.rows import RowRecord
from hearbuild.questions.question import LETTERS, Task
from hearbuild.questions.tasks import find_tasks
from hearbuild.release.audit_report import markdown_table
from hearbuild.release.clip_rows import reference_in
from hearbuild.release.layout import CARD_FILE, OPTION_AUDIO_COLUMNS, RECORDS_FILE
from hearbuild.release.manifest import Manifest, ModelEntry
from hearbuild.release.reading import Release
from hearbuild.release.verify import check_plugins
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.scheduler import Report
from hearbuild.table import column, record_at

NOT_RUN = "The machine listener has not heard these rows. `hearbuild listen` runs it."
_HEADINGS = ("", "Rows", "Right", "Pairs", "Right", "Mean margin")


# Neither is tuned. GE2E's lies just under its gate, and ECAPA's near its published operating point.
DOUBTS = {"ge2e": Doubt(threshold=0.70, spread=0.05), "ecapa": Doubt(threshold=0.30, spread=0.10)}


class HeardRow(BaseModel, frozen=True):
    """The listener's answer to one row, and how sure it was."""

    question_id: str
    clip_id: str
    pick: int | None  # an index, like answer_idx
    margin: float
    right: bool


class Figures(BaseModel, frozen=True):
    """How well the listener did on some rows.

    A pair is right if all its rows are. A wrong row's margin counts against the mean.
    """

    row_accuracy: float
    pair_accuracy: float | None
    mean_margin: float
    row_count: int
    pair_count: int

    def cells(self) -> tuple[str, ...]:
        """The figures as text, for a line of the table."""
        pairs = "-" if self.pair_accuracy is None else f"{self.pair_accuracy:.1%}"
        return (
            f"{self.row_count:,}",
            f"{self.row_accuracy:.1%}",
            f"{self.pair_count:,}",
            pairs,
            f"{self.mean_margin:.2f}",
        )


class Listening(Figures, frozen=True):
    """What the listener made of a release: `listen` returns it, and a work folder stores it."""

    speaker_model: str
    is_gate_model: bool
    threshold: float
    by_task: dict[str, Figures] = Field(repr=False)
    by_overlap: dict[str, Figures] = Field(repr=False)
    by_recipe: dict[str, Figures] = Field(repr=False)  # a recipe's twins and their originals
    embedded: int  # distinct stretches of speech
    content: str = Field(repr=False)  # `_content_of` the release
    rows: tuple[HeardRow, ...] = Field(repr=False)

    @classmethod
    def kept_in(cls, work: WorkFolder | None, manifest: Manifest | None = None) -> Self | None:
        """The result that the work folder has stored, or None if it is absent or damaged.

        With a `manifest`, a result for any other audio than that release's is None too.
        """
        try:
            kept = cls.model_validate_json(work.listening.read_bytes()) if work else None
        except (OSError, ValueError):
            return None
        return None if kept and manifest and kept.content != _content_of(manifest) else kept

    @property
    def disputed(self) -> list[HeardRow]:
        """The rows that the listener got wrong, the surest first. They may have a wrong label."""
        return sorted((row for row in self.rows if not row.right), key=lambda row: -row.margin)

    @property
    def legend(self) -> str:
        """A paragraph that says how to read the table."""
        whose = (
            "That is the speaker gate's own model, so every swap was chosen to convince it."
            if self.is_gate_model
            else "The speaker gate used another model."
        )
        return (
            "A machine listener got each row's audio, and each utterance's times and words. It "
            f"told the voices apart with {self.speaker_model}. {whose} Chance is 20% for a row. "
            "The margin runs from -1, surely wrong, to 1, surely right. No row was removed."
        )

    def lines(self) -> list[list[str]]:
        """The table of results as rows of cells, with the headings first."""
        lines = [list(_HEADINGS), ["All", *self.cells()]]
        groups = {"Task": self.by_task, "Overlap": self.by_overlap, "Recipe": self.by_recipe}
        for kind, group in groups.items():
            lines += ([f"{kind}: {name}", *figures.cells()] for name, figures in group.items())
        return lines

    def as_markdown(self) -> str:
        """The table and its legend, for the dataset card."""
        return f"{markdown_table(self.lines())}\n\n{self.legend}"


def listen_to(
    release: Release,
    assignments: Sequence[str],
    threshold: float | None,
    plugins: Sequence[str],
    report: Report,
) -> Listening:
    """Answers every row of a release by ear, and compares the answers with the gold ones.

    Args:
        assignments: Settings as for `--set`, to name another speaker model than the gate's.
        threshold: The similarity above which two voices are one, or None for the model's usual.
        plugins: The plug-ins that define the release's own tasks or language.
        report: Is told the progress.
    """
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold {threshold}: is a cosine similarity. Give one from 0 to 1.")
    release.refuse_benchmark()
    manifest, rows = release.manifest, read_gold(release)
    check_plugins(manifest, plugins)
    settings = manifest.model_settings(("verifier", "verifier_weights"), assignments)
    weights, doubt = find_verifier(settings), DOUBTS[settings.verifier]
    doubt = doubt._replace(threshold=threshold or doubt.threshold)
    embeddings = Embeddings(on_demand(weights, choose_device(settings), settings.threads).load())
    choices = {}
    tasks, language = find_tasks(plugins), find_language(manifest.language, plugins)
    for question_id, choice in _choices(release, tasks, language, embeddings, doubt):
        choices[question_id] = choice
        report(len(choices), len(rows), f"{len(choices):,} of {len(rows):,} rows")
    if lacking := {row.question_id for row in rows} - choices.keys():
        raise InputError(
            f"{release.folder}: lacks the audio of {min(lacking)}. Copy the release again."
        )
    marks = [MarkedRow(row, choices[row.question_id].pick == row.answer_idx) for row in rows]

    def figures_of(groups: Mapping[str, Sequence[MarkedRow]]) -> dict[str, Figures]:
        return {name: _figures(own, choices) for name, own in groups.items()}

    return Listening(
        **dict(_figures(marks, choices)),
        speaker_model=weights.name,
        is_gate_model=manifest.models["verifier"].is_same_model(ModelEntry.of(weights)),
        threshold=doubt.threshold,
        by_task=figures_of(grouped(marks, lambda row: row.task)),
        by_overlap=figures_of(grouped(marks, overlap_of)),
        by_recipe=figures_of(rows_by_recipe(marks)),
        embedded=len(embeddings),
        content=_content_of(manifest),
        rows=tuple(
            HeardRow(
                question_id=row.question_id,
                clip_id=row.columns["clip_id"],
                right=right,
                **choices[row.question_id]._asdict(),
            )
            for row, right in marks
        ),
    )


def _choices(
    release: Release,
    tasks: Mapping[str, Task],
    language: Language,
    embeddings: Embeddings,
    doubt: Doubt,
) -> Iterator[tuple[str, Choice]]:
    rows = release.whole_rows
    places = {name: place for place, name in enumerate(column(rows, "question_id"))}
    cells = release.cells(places, ["audio", *OPTION_AUDIO_COLUMNS])
    with_audio = ((record_at(rows, places[name], RowRecord), flacs) for name, flacs in cells)
    for _, of_clip in groupby(with_audio, key=lambda each: each[0].clip_id):
        heard: dict[bytes | None, Hearings] = {}  # most questions about a clip share their audio
        for record, flacs in of_clip:
            if flacs[0] not in heard:
                heard[flacs[0]] = _hear(record, flacs, embeddings, doubt)
            question = without_speakers(record.as_question(tasks, language))
            yield record.question_id, heard[flacs[0]].choose(question)


def _hear(
    record: RowRecord, flacs: Sequence[bytes | None], embeddings: Embeddings, doubt: Doubt
) -> Hearings:
    prompt, end = decode_flac(flacs[0] or b""), sample_at(record.clip_end - record.clip_start)
    options = zip(LETTERS, flacs[1:], strict=True)
    voices = {letter: decode_flac(flac) for letter, flac in options if flac}
    if record.reference_speaker:
        voices[REFERENCE] = reference_in(prompt[end:], recorded_language(record.language))
    utterances = [UnlabelledUtterance(turn.start, turn.end, turn.text) for turn in record.timeline]
    return Hearings.of(utterances, prompt[:end], voices, embeddings, doubt)


def _figures(marks: Sequence[MarkedRow], choices: Mapping[str, Choice]) -> Figures:
    pairs = pairs_among(marks)
    margins = (choices[row.question_id].margin * (1 if right else -1) for row, right in marks)
    return Figures(
        row_accuracy=fmean(mark.right for mark in marks),
        pair_accuracy=fmean(pair.right for pair in pairs) if pairs else None,
        mean_margin=fmean(margins),
        row_count=len(marks),
        pair_count=len(pairs),
    )


def _content_of(manifest: Manifest) -> str:
    """A hash of a release's shards alone, which a review or a new card does not change."""
    others = (CARD_FILE, RECORDS_FILE)
    return digest(sorted(sha256 for name, sha256 in manifest.files.items() if name not in others))
