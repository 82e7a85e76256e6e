"""A machine listener, which shows that a release can be solved by ear. See docs/listener.md."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from statistics import fmean

from hearbuild.audio.io import decode_flac, sample_at
from hearbuild.errors import InputError
from hearbuild.evaluation.listener.ears import (
    REFERENCE,
    Choice,
    Doubt,
    Embeddings,
    Hearings,
    UnlabelledUtterance,
    without_speakers,
)
from hearbuild.evaluation.listener.results import Figures, HeardRow, Listening, content_of
from hearbuild.evaluation.scoring import gold
from hearbuild.evaluation.scoring.marks import MarkedRow, grouped, pairs_among, rows_by_recipe
from hearbuild.languages import Language, find_language, recorded_language
from hearbuild.models.devices import choose_device
from hearbuild.models.registry import find_verifier, on_demand
from hearbuild.planning.records import RowRecord
from hearbuild.questions.question import LETTERS, Task
from hearbuild.questions.tasks import find_tasks
from hearbuild.release.clip_rows import reference_in
from hearbuild.release.layout import OPTION_AUDIO_COLUMNS
from hearbuild.release.manifest import ModelEntry
from hearbuild.release.reading import Release
from hearbuild.release.verify import check_plugins
from hearbuild.synthesis.rounds import Report
from hearbuild.table import column, record_at

# Neither is tuned. GE2E's lies just under its gate, and ECAPA's near its published operating point.
DOUBTS = {"ge2e": Doubt(0.70, 0.05), "ecapa": Doubt(0.30, 0.10)}


def listen_to(
    release: Release,
    assignments: Sequence[str],
    threshold: float | None,
    plugins: Sequence[str],
    report: Report,
) -> Listening:
    """The speaker model is the gate's, unless `assignments` name another."""
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold {threshold}: is a cosine similarity. Give one from 0 to 1.")
    release.refuse_benchmark()
    manifest, rows = release.manifest, gold.read_gold(release)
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
        by_overlap=figures_of(grouped(marks, gold.overlap)),
        by_recipe=figures_of(rows_by_recipe(marks)),
        embedded=len(embeddings),
        content=content_of(manifest),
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
