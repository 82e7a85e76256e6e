"""The built rows of `hear` and `cash`: their records, and how their audio is put together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from hearbuild.audio.io import Pcm, Samples, pcm_to_flac, read_span, sample_at, to_pcm
from hearbuild.audio.measures import speech_level
from hearbuild.cache import Cache
from hearbuild.languages import Language, recorded_language
from hearbuild.parallel import threaded_map
from hearbuild.planning.rows import Row, RowRecord, Swap, SwapRecord
from hearbuild.questions.question import LETTERS
from hearbuild.release.layout import RECORD_SCHEMA
from hearbuild.release.shards import FLAC_BYTES_A_SECOND, Flacs, stored_take
from hearbuild.storage.files import file_state
from hearbuild.synthesis.requests import VoiceStretches
from hearbuild.synthesis.revoicing import SwapResult
from hearbuild.synthesis.splice import splice
from hearbuild.table import table_of
from hearbuild.timeline import Recording, Span, Track

_PAUSE = np.zeros(sample_at(0.5), dtype=np.float32)  # around each announcement and voice
_PEAK = 0.98  # no voice is made so loud that it clips


@dataclass(frozen=True, slots=True)
class ClipMix:
    """The parts of a prompt: a clip, any take in it, and the voices after it. Rows share one."""

    tracks: tuple[Track, ...]
    span: Span
    fitted_key: str | None = None
    slot_start: float | None = None  # in clip seconds, where there is a take
    reference_voice: VoiceStretches | None = None
    option_voices: tuple[VoiceStretches, ...] = ()
    language: str | None = field(default=None, repr=False)  # of the announcements

    @classmethod
    def of(
        cls,
        record: RowRecord,
        tracks: tuple[Track, ...],
        fitted_key: str | None,
        reference_voice: VoiceStretches | None,
        option_voices: tuple[VoiceStretches, ...],
    ) -> "ClipMix":
        """The mix of a row. `fitted_key` is the cache's key of its take, if it has one."""
        span, splice = Span(record.clip_start, record.clip_end), record.splice
        slot_start = record.timeline[splice.utterance].start if splice else None
        return cls(
            tracks=tracks,
            span=span,
            fitted_key=fitted_key,
            slot_start=slot_start,
            reference_voice=reference_voice,
            option_voices=option_voices,
            language=record.language,
        )

    @property
    def files(self) -> set[Path]:
        """The corpus's audio files that it reads."""
        voices = filter(None, (self.reference_voice, *self.option_voices))
        return {track.path for track in chain(self.tracks, *(voice.tracks for voice in voices))}

    @property
    def estimated_bytes(self) -> float:
        # Option voices are stored twice: in the prompt, and in columns of their own.
        voices = [self.reference_voice] if self.reference_voice else self.option_voices * 2
        appended = sum(sum(span.seconds for span in voice.spans) for voice in voices)
        return (self.span.seconds + appended) * FLAC_BYTES_A_SECOND

    @staticmethod
    def key(rows: pa.Table, sources: Sequence["ClipMix"]) -> object:
        """All that decides these rows' audio. A file counts by its size and time of change."""
        files = sorted({path for mix in sources for path in mix.files})
        return list(map(repr, sources)), list(map(file_state, files))

    @staticmethod
    def render(
        rows: pa.Table, sources: Sequence["ClipMix"], cache: Cache, threads: int
    ) -> Iterator[Flacs]:
        """Each row's audio as FLAC. The rows of a clip follow one another, and share the work."""
        clips = (list(own) for _, own in groupby(sources, key=lambda mix: (mix.tracks, mix.span)))
        return chain.from_iterable(
            threaded_map(lambda own: _render_clip(own, cache), clips, threads)
        )

    def samples(self, cache: Path) -> Pcm:
        """What its row's `audio` decodes to in a shard. `cache` is the work folder's."""
        return _ClipAudio(self, Cache(cache)).mix(self)[0]


def built_rows(
    rows: Sequence[Row], results: Mapping[str, SwapResult], recordings: Mapping[str, Recording]
) -> tuple[pa.Table, dict[str, ClipMix]]:
    """The records of planned rows with their takes' scores, and each row's mix by its id.

    Args:
        results: By swap id.
        recordings: By key.
    """
    swap_of_pair = {row.pair_id: row.swap for row in rows if row.swap}
    mixes = {}

    def built(row: Row) -> RowRecord:
        record, result = RowRecord.of(row), None
        if row.swap:
            result = results[row.swap.id]
            record = record.model_copy(update={"swap": _swap_record(row.swap, result)})
        elif (swap := swap_of_pair.get(row.pair_id)) and (result := results[swap.id].control):
            own_voice = replace(swap, to_speaker=swap.from_speaker)
            record = record.model_copy(update={"control": _swap_record(own_voice, result)})
        reference = row.reference_voice
        mixes[row.question_id] = ClipMix.of(
            record,
            tracks=recordings[row.clip.recording].audio,
            fitted_key=result.winner.fitted_key if result and result.winner else None,
            reference_voice=VoiceStretches.of(reference, recordings) if reference else None,
            option_voices=tuple(
                VoiceStretches.of(voice, recordings) for voice in row.option_voices
            ),
        )
        return record

    return table_of(map(built, rows), RECORD_SCHEMA), mixes


def appendix(
    reference: Samples | None,
    options: Sequence[Samples],
    level: float,
    language: Language,
) -> list[Samples]:
    """The pieces that follow a clip: announcements, and the reference or option voices.

    `level` is the original clip's, so that twins get equal samples.
    """
    if reference is not None:
        return [
            _PAUSE,
            at_level(language.announcement("reference"), level),
            _PAUSE,
            reference,
            _PAUSE,
        ]
    if not options:
        return []
    parts = [_PAUSE, at_level(language.announcement("options"), level), _PAUSE]
    for letter, voice in zip(LETTERS, options, strict=True):
        parts += [at_level(language.announcement(letter), level), _PAUSE, voice, _PAUSE]
    return parts


def reference_in(appended: Samples, language: Language) -> Samples:
    """The reference voice in an `appendix`."""
    return appended[2 * len(_PAUSE) + len(language.announcement("reference")) : -len(_PAUSE)]


def at_level(samples: Samples, level: float) -> Samples:
    """Brings a voice to the clip's speech level, so that loudness does not tell voices apart."""
    loudest = _PEAK / max(float(np.abs(samples).max()), 1e-9)
    return samples * np.float32(min(level / max(speech_level(samples), 1e-9), loudest))


def _swap_record(swap: Swap, result: SwapResult) -> SwapRecord:
    take = result.winner
    assert take is not None, "a chosen row's swap has passed"
    return SwapRecord(
        utterance=swap.utterance,
        from_speaker=swap.from_speaker,
        to_speaker=swap.to_speaker,
        recipe=swap.recipe,
        # A later build may make the same swap from another take.
        take_id=f"{swap.take_id}-{str(take.fitted_key)[:8]}",
        engine="real" if result.request.recorded else result.engine,
        mixed=result.request.crosstalk is not None,
        seed=take.seed,
        reviewed=False,
        **asdict(take.scores),
    )


def _render_clip(mixes: Sequence[ClipMix], cache: Cache) -> list[Flacs]:
    clip = _ClipAudio(mixes[0], cache)
    # Most questions about a clip share their audio, and encoding is the cost of packing.
    encoded = {mix: list(map(pcm_to_flac, clip.mix(mix))) for mix in dict.fromkeys(mixes)}
    return [encoded[mix] for mix in mixes]


class _ClipAudio:
    """A clip is read, measured and rounded to 16 bits once for all of its rows."""

    def __init__(self, mix: ClipMix, cache: Cache) -> None:
        self._original = read_span(mix.tracks, mix.span)
        self._pcm = to_pcm(self._original)
        self._cache = cache

    @cached_property
    def _level(self) -> float:
        return speech_level(self._original)

    def mix(self, parts: ClipMix) -> list[Pcm]:
        """The prompt, and then its option voices."""
        voice = parts.reference_voice
        reference = at_level(voice.read(), self._level) if voice else None
        options = [at_level(voice.read(), self._level) for voice in parts.option_voices]
        language = recorded_language(parts.language)
        after = appendix(reference, options, self._level, language) if voice or options else []
        prompt = np.concatenate([self._pcm, *map(to_pcm, after)])
        if parts.fitted_key and parts.slot_start is not None:
            take, slot = stored_take(self._cache, parts.fitted_key), sample_at(parts.slot_start)
            start = max(0, slot - len(take))
            near = splice(self._original[start : slot + len(take)], take, slot - start)
            prompt[start : start + len(near)] = to_pcm(near)
        return [prompt, *map(to_pcm, options)]
