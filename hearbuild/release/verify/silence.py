"""Whether a row's audio has sound wherever its question needs some."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from hearbuild.audio.io import Samples, decode_flac, sample_at
from hearbuild.audio.loudness import speech_level
from hearbuild.audio.silence import SHORTEST_SECONDS, is_within, silences_in
from hearbuild.planning.records import RowRecord
from hearbuild.release.clip_rows import reference_in
from hearbuild.release.layout import OPTION_AUDIO_COLUMNS
from hearbuild.release.reading import Release
from hearbuild.table import column, record_at
from hearbuild.timeline import Span

# Longer than a build allows, since the frames of a clip fall elsewhere than its recording's.
_SHORTEST_SECONDS = 1.5 * SHORTEST_SECONDS


def silent_parts(record: RowRecord, prompt: Samples, options: Sequence[Samples]) -> Iterator[str]:
    clip_length = sample_at(record.clip_end) - sample_at(record.clip_start)
    silences = silences_in(prompt[:clip_length], _SHORTEST_SECONDS)
    for index, turn in enumerate(record.timeline):
        if turn.start < turn.end and is_within(silences, Span(turn.start, turn.end)):
            yield f"its turn {index} is silent"
    if record.reference_speaker and not speech_level(reference_in(prompt[clip_length:])):
        yield "its reference voice is silent"
    if not all(map(speech_level, options)):
        yield "one of its option voices is silent"


def silent_rows(release: Release, rows: pa.Table) -> set[str]:
    """The ids of those among these released rows that have a silent part."""
    places, silent = {name: place for place, name in enumerate(column(rows, "question_id"))}, set()
    for name, cells in release.cells(places, ["audio", *OPTION_AUDIO_COLUMNS]):
        prompt, *options = (decode_flac(flac) for flac in cells if flac is not None)
        if any(silent_parts(record_at(rows, places[name], RowRecord), prompt, options)):
            silent.add(name)
    return silent
