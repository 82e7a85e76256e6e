"""Checks of the shards: their columns, and their audio."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import soundfile

from hearbuild.audio.io import Samples, decode_flac, sample_at, stated_md5
from hearbuild.errors import UnreadableError
from hearbuild.planning.records import RowRecord, are_twins
from hearbuild.release.layout import AUDIO_MD5, OPTION_AUDIO_COLUMNS, data_schema, text_columns
from hearbuild.release.reading import Release
from hearbuild.release.shards import flac_in, opened_parquet, shard_rows
from hearbuild.release.verify.silence import silent_parts
from hearbuild.storage.cache import audio_digest
from hearbuild.synthesis.fit import slot_of
from hearbuild.table import Record, column, record_at, records_in, where

_MAX_FADE = sample_at(0.05)
# Two takes of one sentence barely correlate; a copy that was only made louder or noisier does.
_MAX_LIKENESS = 0.9
_MAX_LIKENESS_MIXED = 0.999  # where both twins hold the same other speakers
_SKETCH_SIZE = 2000


class _AudioSketch(NamedTuple):
    """Enough of a row's audio to compare twins, so that memory does not grow with the audio."""

    outside: tuple[int, str, str]
    inside: Samples


def check_shards(release: Release) -> Iterator[str]:
    decode = lru_cache(maxsize=4)(decode_flac)  # Most questions about a clip share their audio.
    check_audio = partial(_check_audio, twins=_Twins(release.rows), decode=decode)
    return check_rows(release, RowRecord, check_audio)


def check_rows(
    release: Release,
    model: type[Record],
    check_audio: Callable[[dict[str, Any], Record], Iterable[str]],
) -> Iterator[str]:
    """Each record has one row in the shards, which says the same."""
    rows, preset = release.rows, release.manifest.preset
    schema, texts, md5s = data_schema(preset), text_columns(preset), column(rows, AUDIO_MD5)
    unseen = {name: place for place, name in enumerate(column(rows, "question_id"))}
    has_md5s = any(md5s)  # The first release's records have none.
    for file in release.shards:
        name = file.relative_to(release.folder).as_posix()
        try:
            with opened_parquet(file) as parquet:
                stated, size = parquet.schema_arrow, parquet.metadata.num_rows
            if not stated.equals(schema) or not size:
                yield f"{name}: is empty, or does not have the published columns"
                continue
            if stated.metadata != schema.metadata:
                yield f"{name}: its metadata does not mark the audio columns"
            for row in shard_rows(file):
                if (place := unseen.pop(row["question_id"], None)) is None:
                    yield f"{row['question_id']}: has no record, or is in the shards twice"
                    continue
                record = record_at(rows, place, model)
                values = record.model_dump(mode="json", include=set(texts))
                problems = [f"its {n} is not its record's" for n in texts if row[n] != values[n]]
                problems += check_audio(row, record)
                if has_md5s and md5s[place] != stated_md5(flac_in(row["audio"]) or b""):
                    problems.append(f"its audio is not that of its record's {AUDIO_MD5}")
                yield from (f"{row['question_id']}: {problem}" for problem in problems)
        except UnreadableError:
            yield f"{name}: is not readable parquet"
    yield from (f"{question_id}: is in no shard" for question_id in unseen)


def _check_audio(
    row: dict[str, Any], record: RowRecord, twins: "_Twins", decode: Callable[[bytes], Samples]
) -> Iterator[str]:
    options = [flac_in(row[name]) for name in OPTION_AUDIO_COLUMNS]
    has_options = record.option_speakers is not None
    if any((row[name] is not None) != has_options for name in OPTION_AUDIO_COLUMNS):
        yield "option audio belongs on CVA rows, and only there"
    elif has_options and len(set(options)) < len(options):
        yield "offers one voice sample twice"
    right = dict(enumerate(options)).get(record.answer_idx)
    if "answer_audio" in row and flac_in(row["answer_audio"]) != right:
        yield "its answer_audio is not the right option's"
    try:
        prompt = decode(flac_in(row["audio"]) or b"")
        voices = [decode_flac(option) for option in options if option is not None]
    except (soundfile.SoundFileError, ValueError):
        yield "its audio does not decode as 16 kHz mono"
        return
    clip_length = sample_at(record.clip_end) - sample_at(record.clip_start)
    has_appendix = has_options or record.reference_speaker is not None
    if len(prompt) < clip_length or (len(prompt) > clip_length) != has_appendix:
        yield "its audio is not as long as its clip and voices"
    else:
        yield from silent_parts(record, prompt, voices)
        if not _holds_in_order(prompt[clip_length:], voices):
            yield "its prompt does not hold its option voices in order"
    yield from twins.compare(record, prompt, options)


def _holds_in_order(appendix: Samples, voices: Sequence[Samples]) -> bool:
    data, position = appendix.tobytes(), 0
    for voice in voices:
        position = data.find(voice.tobytes(), position)
        if position < 0:
            return False
    return True


class _Twins:
    def __init__(self, rows: pa.Table) -> None:
        self._of_pair: dict[str | None, list[tuple[str, slice, float]]] = defaultdict(list)
        self._waiting: dict[str, tuple[_AudioSketch, int]] = {}
        for record in records_in(where(rows, are_twins(rows)), RowRecord):
            if record.swap and 0 <= record.swap.utterance < len(record.timeline):
                slot = slot_of(record.as_timeline()[record.swap.utterance])
                limit = _MAX_LIKENESS_MIXED if record.swap.mixed else _MAX_LIKENESS
                self._of_pair[record.pair_id].append((record.question_id, slot, limit))

    def compare(
        self, record: RowRecord, prompt: Samples, options: Sequence[bytes | None]
    ) -> Iterator[str]:
        """Twins may come in any order: the first waits for the second."""
        for twin_id, slot, limit in self._of_pair.get(record.pair_id, ()):
            if record.swap and record.question_id != twin_id:
                continue
            this = (_sketch(prompt, slot), hash(tuple(options)))
            if (other := self._waiting.pop(twin_id, None)) is None:
                self._waiting[twin_id] = this
            elif (this[0].outside, this[1]) != (other[0].outside, other[1]):
                yield "differs from its twin outside the slot"
            elif _alike(this[0].inside, other[0].inside, limit):
                yield "is the same as its twin inside the slot"


def _sketch(prompt: Samples, slot: slice) -> _AudioSketch:
    before, after = prompt[: max(0, slot.start - _MAX_FADE)], prompt[slot.stop + _MAX_FADE :]
    inside = prompt[slot]
    # At scattered points: with an even step, two different pitches can look alike.
    sketch = inside[np.random.default_rng(0).permutation(len(inside))[:_SKETCH_SIZE]]
    return _AudioSketch((len(prompt), audio_digest(before), audio_digest(after)), sketch)


def _alike(first: Samples, second: Samples, limit: float) -> bool:
    """A silent slot counts too: it holds no other voice."""
    norms = float(np.linalg.norm(first) * np.linalg.norm(second))
    return abs(float(first @ second)) >= limit * norms
