"""Reads the corpora that the settings name, and accounts for every recording left out."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hearbuild.audio.io import audio_seconds, check_audio
from hearbuild.corpora import ami, custom, icsi, voxmm
from hearbuild.corpora.findings import Findings
from hearbuild.corpora.labelling import apply_findings
from hearbuild.corpora.restricting import Restrictions
from hearbuild.corpora.source import Catalogue, MissingError, Source
from hearbuild.corpora.splits import chosen_split, preset_splits
from hearbuild.errors import InputError
from hearbuild.parallel import fork_count, forked_map, seldom_collecting
from hearbuild.settings import Settings
from hearbuild.settings.reading import ReadingSettings
from hearbuild.storage.files import expand_home
from hearbuild.storage.spill import Spill
from hearbuild.storage.spilled_recordings import Packed
from hearbuild.timeline import Recording

BROKEN = "broken"
MAX_BROKEN_SHARE = 0.1
_EXCLUDED = "excluded"
_SOURCES_WORTH_A_FORK = 8

_READERS: dict[str, Callable[[Path, ReadingSettings], Catalogue]] = {
    "ami": ami.catalogue,
    "icsi": icsi.catalogue,
    "voxmm": voxmm.catalogue,
    "custom": custom.catalogue,
}


class Skipped(NamedTuple):
    recording: str  # a `Recording.key`
    reason: str
    detail: str


class _Read(NamedTuple):
    recording: Packed
    warnings: list[str]


@dataclass(frozen=True)
class Reading:
    recordings: tuple[Recording, ...]  # by key
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()


def read_corpora(
    settings: Settings, *, need_audio: bool, use_preset_split: bool = True, work: Path | None = None
) -> Reading:
    """`work` is the folder in which `analyse` has left its results, if any are needed."""
    recordings: list[Recording] = []
    skipped: list[Skipped] = []
    warnings: list[str] = []
    spill = Spill()
    findings = Findings(settings, work)
    restrictions = Restrictions.of(settings, work)
    for corpus in sorted(settings.corpora):
        sources = wanted_sources(settings, corpus, use_preset_split, warnings)
        missed: list[Skipped] = []
        with seldom_collecting():
            for read in _read_all(corpus, sources, settings, need_audio, findings, restrictions):
                if isinstance(read, Skipped):
                    (skipped if read.reason == _EXCLUDED else missed).append(read)
                else:
                    recordings.append(read.recording.stored(spill))
                    warnings += read.warnings
        warnings += _judge(corpus, len(sources), missed)
        skipped += missed
    warnings += restrictions.check(recordings, (skip.recording for skip in skipped))
    if not recordings:
        raise InputError(f"No recording can be used. {' '.join(warnings[-3:])}".strip())
    recordings.sort(key=lambda recording: recording.key)
    return Reading(tuple(recordings), tuple(skipped), tuple(warnings))


def _read_all(
    corpus: str,
    sources: list[Source],
    settings: Settings,
    need_audio: bool,
    findings: Findings,
    restrictions: Restrictions,
) -> Iterator[_Read | Skipped]:
    def read(index: int) -> _Read | Skipped:
        source = sources[index]
        if restrictions.excludes(key := f"{corpus}/{source.id}"):
            return Skipped(key, _EXCLUDED, "It is on an exclusion list.")
        warnings: list[str] = []
        try:
            recording = read_source(corpus, source, need_audio, findings, warnings)
            return _Read(Packed.of(restrictions.apply(recording)), warnings)
        except MissingError as error:
            return Skipped(key, error.reason, str(error))
        except InputError as error:
            if settings.reading.strict:
                raise
            return Skipped(key, BROKEN, str(error))

    forks = fork_count(settings.planning_workers, len(sources) // _SOURCES_WORTH_A_FORK)
    return forked_map(read, range(len(sources)), forks)


def wanted_sources(
    settings: Settings, corpus: str, use_preset_split: bool, warnings: list[str]
) -> list[Source]:
    """The corpus's recordings in the chosen split, by id."""
    split = chosen_split(settings.split)
    folder = expand_home(settings.corpora[corpus])
    catalogue = _READERS[corpus](folder, settings.reading)
    warnings += catalogue.warnings
    sources = sorted(catalogue.sources, key=lambda source: source.id)
    # A user's own recordings have no standard split for a preset to prefer.
    has_default = use_preset_split and (catalogue.has_splits or corpus != "custom")
    if split == "all" or not (split or has_default):
        return sources
    splits = (split,) if split else preset_splits(settings.preset, corpus)
    wanted = [source for source in sources if source.split in splits]
    if not wanted:
        counts = Counter(source.split or "no split" for source in sources)
        held = ", ".join(f"{count} in {name}" for name, count in sorted(counts.items()))
        warnings.append(
            f"{folder}: no {corpus} recording is in the split {' or '.join(splits)} ({held}). "
            "Choose another with --split, or take everything with --split all."
        )
    elif corpus == "icsi" and "train" in splits and settings.preset == "cash" and use_preset_split:
        warnings.append(
            "ICSI's train split overlaps the published HEAR benchmark: a model trained on it "
            "cannot be scored fairly there."
        )
    return wanted


def read_source(
    corpus: str, source: Source, need_audio: bool, findings: Findings, warnings: list[str]
) -> Recording:
    draft = source.read()
    if need_audio and not draft.audio:
        raise MissingError("missing_audio", f"{draft.audio_hint}.")
    for track in draft.audio if need_audio else ():
        check_audio(track)
    lengths = [audio_seconds(track.path) for track in draft.audio]
    seconds = int(min(lengths) * 1000 + 1e-6) / 1000 if lengths else None
    apply_findings(draft, f"{corpus}/{source.id}", findings)
    recording = draft.finish(corpus, source.id, source.split, seconds)
    if not recording.utterances and recording.drops.get("beyond_audio"):
        raise InputError(
            f"{draft.audio[0].path}: ends at {seconds:g} s, before any of its transcript's speech. "
            "Check that the file is whole, and that the times are in seconds."
        )
    warnings += [f"{recording.key}: {warning}" for warning in draft.warnings]
    return recording


def _judge(corpus: str, total: int, missed: list[Skipped]) -> list[str]:
    """Stops if too much of the corpus is broken, and otherwise says what was left out."""
    broken = [skip for skip in missed if skip.reason == BROKEN]
    # What a partial copy lacks says nothing about the state of the rest.
    present = total - sum(skip.reason == "missing_transcript" for skip in missed)
    if len(broken) > MAX_BROKEN_SHARE * present:
        count = f"{len(broken)} of {present} {corpus} recordings are broken, which is over a tenth."
        raise InputError(broken[0].detail if present == 1 else f"{count} First: {broken[0].detail}")
    notes = [f"{skip.recording} is broken and was skipped: {skip.detail}" for skip in broken]
    for reason in sorted({skip.reason for skip in missed} - {BROKEN}):
        alike = [skip for skip in missed if skip.reason == reason]
        notes.append(
            f"{len(alike)} of {total} {corpus} recordings were skipped "
            f"({reason.replace('_', ' ')}). First: {alike[0].detail}"
        )
    return notes
