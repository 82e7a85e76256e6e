"""A few of a release's pairs, with their audio ready to embed."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import soundfile

from hearbuild.audio.io import RATE, Samples, decode_flac, encode_flac, sample_at
from hearbuild.errors import InputError
from hearbuild.planning.records import RowRecord
from hearbuild.release.reading import prompts
from hearbuild.storage.hashing import digest

_CONTEXT_SECONDS = 2.0


@dataclass(frozen=True)
class Side:
    record: RowRecord
    excerpt: str  # data URLs
    whole: str


def examples(release: Path, records: Sequence[RowRecord], count: int) -> list[tuple[Side, Side]]:
    pairs = _chosen(records, count)
    flacs = dict(prompts(release, {record.question_id for pair in pairs for record in pair}))

    def side(record: RowRecord, twin: RowRecord) -> Side:
        assert twin.swap is not None
        if record.question_id not in flacs:
            raise InputError(f"{release}: lacks the audio of {record.question_id}. Build it again.")
        samples, turn = decode_flac(flacs[record.question_id]), twin.timeline[twin.swap.utterance]
        start = sample_at(max(0, turn.start - _CONTEXT_SECONDS))
        end = sample_at(min(twin.clip_end - twin.clip_start, turn.end + _CONTEXT_SECONDS))
        # The splice is what a listener judges, so only the long audio is lossy.
        excerpt = _data_url("flac", encode_flac(samples[start:end]))
        return Side(record, excerpt, _data_url("mpeg", _mp3(samples)))

    return [(side(original, twin), side(twin, twin)) for original, twin in pairs]


def _chosen(records: Sequence[RowRecord], count: int) -> list[tuple[RowRecord, RowRecord]]:
    """Spread over clips, corpora and tasks; otherwise by lot, so never the best takes."""
    originals = {record.pair_id: record for record in records if record.swap is None}
    twins = sorted((r for r in records if r.swap), key=lambda record: digest(record.question_id))
    used: Counter[str] = Counter()
    chosen: list[tuple[RowRecord, RowRecord]] = []
    while twins and len(chosen) < count:
        twin = min(twins, key=lambda r: (used[r.clip_id], used[r.source_corpus], used[r.task]))
        used.update((twin.clip_id, twin.source_corpus, twin.task))
        twins = [other for other in twins if other.pair_id != twin.pair_id]
        chosen.append((originals[twin.pair_id], twin))
    return chosen


def _mp3(samples: Samples) -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, format="MP3")
    return buffer.getvalue()


def _data_url(kind: str, data: bytes) -> str:
    return f"data:audio/{kind};base64,{base64.b64encode(data).decode()}"
