"""Balancing a release again from its records alone."""

from collections import defaultdict
from collections.abc import Sequence

from hearbuild.planning.balance import balanced
from hearbuild.planning.entries import QuestionGroup, Twin
from hearbuild.planning.frozen import FrozenQuestion, frozen_entry
from hearbuild.planning.records import RowRecord
from hearbuild.planning.rows import Swap
from hearbuild.questions.scene import Scene
from hearbuild.timeline import Clip, Utterance


def entry_name(record: RowRecord) -> str:
    """Shared by the rows that are kept or dropped together."""
    return record.pair_id or record.question_id


def rebalanced(records: Sequence[RowRecord], seed: int) -> list[RowRecord]:
    by_entry = defaultdict(list)
    for record in records:
        by_entry[entry_name(record)].append(record)
    kept = {entry.id for entry in balanced([_entry(rows, seed) for rows in by_entry.values()])}
    return [record for record in records if entry_name(record) in kept]


def _entry(rows: Sequence[RowRecord], seed: int) -> QuestionGroup:
    original = next(row for row in rows if row.swap is None)
    utterances = tuple(Utterance(*turn) for turn in original.as_timeline())
    seconds = original.clip_end - original.clip_start
    clip = Clip(original.source_corpus, original.recording_id, 0, seconds, utterances)
    twins = [
        Twin(Swap("", "", s.utterance, s.from_speaker, s.to_speaker, "", ""), row.answer_idx)
        for row in rows
        if (s := row.swap)
    ]
    question = original.as_question()
    frozen = FrozenQuestion(entry_name(original), question, original.answer_idx, bool(twins))
    return frozen_entry(Scene(clip, question.option_speakers or ()), frozen, twins, seed)
