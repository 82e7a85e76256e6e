"""Checks that need no audio: answers, pairs and gate scores."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import chain

import pyarrow as pa

from hearbuild.gates.chain import stored_rejection
from hearbuild.gates.gate import Scores, Thresholds
from hearbuild.languages import ENGLISH, Language, find_language
from hearbuild.parallel import fork_count, forked_map
from hearbuild.planning.rows import RowRecord, SwapRecord, answer_text, group_ids
from hearbuild.plugins import failure
from hearbuild.questions import answer, is_consistent
from hearbuild.questions.question import LETTERS, Task
from hearbuild.questions.tasks import TASKS, find_tasks
from hearbuild.release.manifest import Manifest
from hearbuild.table import column, places_by, records_in, rows_at
from hearbuild.timeline import is_talked_over, with_speaker

SAFE_ID = re.compile(r"\w[\w.+-]*", re.ASCII)
_QUESTIONS_A_JOB = 250
_MAY_DIFFER_IN_TWINS = {
    "question_id",
    "variant",
    "hn_version",
    "answer_idx",
    "answer",
    "timeline",
    "swap",
    "control",
    "sexes",  # a twin can bring in a voice
}


def check_records(rows: pa.Table, manifest: Manifest, plugins: Sequence[str] = ()) -> Iterator[str]:
    """Yields each problem of the records: wrong answers, labels, gate scores or pairs.

    `plugins` hold any tasks and language that are not shipped.
    """
    tasks, questions = find_tasks(plugins), list(places_by(group_ids(rows)).values())
    language = find_language(manifest.language, plugins)
    for question_id, count in Counter(column(rows, "question_id")).items():
        if count > 1:
            yield f"{question_id}: occurs {count} times"

    def check_from(first: int) -> list[str]:
        places = chain.from_iterable(questions[first : first + _QUESTIONS_A_JOB])
        return list(_check_questions(rows_at(rows, places), manifest, tasks, language))

    firsts = range(0, len(questions), _QUESTIONS_A_JOB)
    for problems in forked_map(check_from, firsts, fork_count(None, len(firsts) // 2)):
        yield from problems


def gate_failure(swap: SwapRecord, thresholds: Thresholds) -> str | None:
    """Why a take's stored scores fail these thresholds, or None if they pass."""
    scores = Scores(**{field.name: getattr(swap, field.name) for field in fields(Scores)})
    return stored_rejection(scores, thresholds, is_control=swap.from_speaker == swap.to_speaker)


def _check_questions(
    rows: pa.Table, manifest: Manifest, tasks: Mapping[str, Task], language: Language
) -> Iterator[str]:
    """Checks some of the rows, among which every pair is whole."""
    sizes = Counter(column(rows, "pair_id"))
    waiting: dict[str, list[RowRecord]] = defaultdict(list)  # for the rest of their pair
    for record in records_in(rows, RowRecord):
        for problem in (*_check_answer(record, tasks, language), *_check_labels(record, manifest)):
            yield f"{record.question_id}: {problem}"
        if record.splice and (reason := gate_failure(record.splice, manifest.gates)):
            yield f"{record.question_id}: its scores fail the stated gates ({reason})"
        if (pair_id := record.pair_id) is not None:
            waiting[pair_id].append(record)
            if len(waiting[pair_id]) == sizes[pair_id]:
                for problem in _check_pair(waiting.pop(pair_id), manifest):
                    yield f"pair {pair_id}: {problem}"


def _check_answer(
    record: RowRecord, tasks: Mapping[str, Task], language: Language
) -> Iterator[str]:
    task = tasks.get(record.task)
    if task is None or task.taxonomy != record.taxonomy:
        yield f"its task, {record.task} in {record.taxonomy}, is neither shipped nor in a --plugin"
        return
    if not len(set(record.options)) == len(record.options) == len(LETTERS):
        yield "does not have five distinct options"
        return
    question, timeline = record.as_question(tasks, language), record.as_timeline()
    try:
        consistent, right = is_consistent(question, timeline), answer(question, timeline)
    except Exception as error:  # A plug-in can fail in any way.
        if task.name not in TASKS.shipped:
            raise failure(task, error) from error
        yield "its question does not fit its timeline"
        return
    if not consistent:
        yield "its question or options do not say what its record says"
    if right is None:
        yield "its timeline gives no single right answer"
    elif right != record.answer_idx:
        yield f"its timeline gives answer_idx {right}, not {record.answer_idx}"
    elif record.answer != answer_text(record.options, right):
        yield "its answer text is not that of its answer_idx"


def _check_labels(record: RowRecord, manifest: Manifest) -> Iterator[str]:
    if not SAFE_ID.fullmatch(record.question_id):
        yield "its id is not safe as a file name"
    if (record.language or ENGLISH.name) != manifest.language:
        yield "its language is not that of the release"
    if manifest.preset == "cash":
        variant = "hard_negative" if record.swap else "original"
        if record.pair_id is None:
            yield "has no pair_id"
    elif record.taxonomy == "Reasoning":
        variant = "hallucinated" if record.swap else "original"
        if record.question_id != f"{record.pair_id}_{variant}":
            yield "its id is not its pair_id and variant"
    else:
        variant = "none"
        if record.swap or record.pair_id:
            yield "is paired, though it is no Reasoning question"
    if record.variant != variant:
        yield f"its variant should be {variant}"
    if manifest.settings.get("release", {}).get("require_review") and not record.reviewed:
        yield "is not reviewed, though the release says that every row is"
    if record.reviewed and record.swap and not record.swap.reviewed:
        yield "is marked reviewed, though its voice is not"
    if (record.hn_version is not None) != (variant == "hard_negative"):
        yield "hn_version belongs on hard negatives, and only there"


def _check_pair(rows: Sequence[RowRecord], manifest: Manifest) -> Iterator[str]:
    originals = [row for row in rows if row.swap is None]
    twins = [(row, row.swap) for row in rows if row.swap]
    if len(originals) != 1 or (manifest.preset == "hear" and len(twins) != 1):
        yield f"is incomplete: {len(originals)} originals and {len(twins)} twins"
        return
    original = originals[0]
    shared, timeline = original.model_dump(exclude=_MAY_DIFFER_IN_TWINS), original.as_timeline()
    control = original.control
    needs_control = bool(twins and manifest.settings.get("swaps", {}).get("matched_control"))
    if (control is not None) != needs_control:
        yield "its matched control is not as the settings say"
    for twin, swap in twins:
        own_voice = (swap.utterance, swap.from_speaker, swap.from_speaker)
        if control and (control.utterance, control.from_speaker, control.to_speaker) != own_voice:
            yield "its control is not the swapped utterance in its own voice"
        if twin.answer_idx == original.answer_idx:
            yield "the answer does not flip"
        for name, value in twin.model_dump(exclude=_MAY_DIFFER_IN_TWINS).items():
            if value != shared[name]:
                yield f"twins differ in {name}"
        if not (
            0 <= swap.utterance < len(timeline)
            and timeline[swap.utterance].speaker == swap.from_speaker != swap.to_speaker
            and twin.as_timeline() == with_speaker(timeline, swap.utterance, swap.to_speaker)
        ):
            yield "the timelines differ by something other than the swap"
        elif is_talked_over(timeline, swap.utterance) and not swap.mixed:
            yield "the swap erases someone else's speech"
