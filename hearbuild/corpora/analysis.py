"""Runs Whisper and pyannote over the recordings that lack words, speakers or overlap marks.

The results are stored in the work folder, where `model_labels` finds them as a corpus is read.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import Progress

from hearbuild.audio.io import RATE, Samples, audio_seconds, read_span, sample_at
from hearbuild.corpora.corpus import MissingError
from hearbuild.corpora.model_labels import (
    AnalysisJob,
    Kind,
    MissingAnalysisError,
    ModelLabels,
    Stretch,
)
from hearbuild.corpora.table import CORPORA, read_source, wanted_sources
from hearbuild.errors import InputError
from hearbuild.languages import ENGLISH
from hearbuild.models.asr.checkpoint import whisper_files
from hearbuild.models.asr.openai_whisper import LongFormWhisper
from hearbuild.models.diarization import Diarizer, OverlapDetector, diarizer_files, overlap_files
from hearbuild.models.runtime import choose_device, release_memory, running
from hearbuild.rights.lists import Restrictions
from hearbuild.settings import Settings
from hearbuild.timeline import Span, Track

_BLOCK_SECONDS = 600.0  # that a model is given at a time, which bounds its memory
_SEARCH_SHARE = 0.05  # of a block, at its end, in which a pause to cut at is looked for
_PAUSE_SAMPLES = RATE // 4


_Model = Callable[[AnalysisJob], None]  # saves what it finds
_TITLES: dict[Kind, str] = {
    "words": "Transcribing",
    "speakers": "Diarizing",
    "overlap": "Finding overlapped speech",
}


def analyse(settings: Settings, work: Path) -> None:
    """Runs the models that `read_corpora` needs, and stores their results in the work folder.

    Results that are already there are not made again.
    """
    jobs = pending_jobs(settings, work)
    if not jobs:
        return
    labels = ModelLabels(settings, work)
    device = choose_device(settings.models, for_labelling=True)
    # All weights first: a missing model must not come to light after hours of another's work.
    kinds = [kind for kind in _TITLES if any(job.kind == kind for job in jobs)]
    weights = {kind: _weights(kind, labels.models[kind], settings) for kind in kinds}
    for kind in kinds:
        name = "Whisper" if kind == "words" else "pyannote"
        with running(name, "loading"):
            model = running(name)(_load(kind, weights[kind], device, labels))
        _run([job for job in jobs if job.kind == kind], model, settings.reading.strict)
        del model
        release_memory()  # for the next model, and for a build's workers


def _weights(kind: Kind, source: str, settings: Settings) -> list[Path]:
    if kind == "words":
        is_own = settings.reading.transcriber is not None
        return whisper_files(source, "reading.transcriber" if is_own else "models.whisper")
    return diarizer_files(source) if kind == "speakers" else overlap_files(source)


def _load(kind: Kind, files: list[Path], device: str, labels: ModelLabels) -> _Model:
    if kind == "speakers":
        diarizer = Diarizer(files, device)
        # It must hear all of a recording to tell its voices apart.
        return lambda job: labels.save(
            job, diarizer.turns(np.concatenate([part for _, part in blocks(job.tracks)]))
        )
    if kind == "words":
        return partial(_transcribe, LongFormWhisper(files, device), labels)
    detector = OverlapDetector(files, device)
    return lambda job: labels.save(
        job,
        [
            (start + span.start, start + span.end, "")
            for start, samples in blocks(job.tracks)
            for span in detector.overlaps(samples)
        ],
    )


def _transcribe(whisper: LongFormWhisper, labels: ModelLabels, job: AnalysisJob) -> None:
    """Told the wrong language, Whisper translates. So where none is set, it listens for one."""
    language, words = labels.language, list[Stretch]()
    for start, samples in blocks(job.tracks):
        language = language or whisper.language_of(samples)
        heard = whisper.words(samples, language)
        words += [(start + word.start, start + word.end, word.text) for word in heard]
    labels.save(job, words, language or ENGLISH.name)


def _run(jobs: list[AnalysisJob], model: _Model, strict: bool) -> None:

    lengths = [_length_of(job.tracks) for job in jobs]
    with Progress(console=Console(stderr=True), speed_estimate_period=24 * 3600) as progress:
        task = progress.add_task(_TITLES[jobs[0].kind], total=sum(lengths))
        for job, seconds in zip(jobs, lengths, strict=True):
            try:
                model(job)
            except InputError as error:
                if strict:
                    raise
                print(f"Warning: {job.recording} was not analysed: {error}", file=sys.stderr)
            progress.advance(task, seconds)


def _length_of(tracks: Sequence[Track]) -> float:
    return min(audio_seconds(track.path) for track in tracks)


def pending_jobs(settings: Settings, work: Path) -> list[AnalysisJob]:
    """The jobs whose results the readers need, and the work folder lacks."""
    labels = ModelLabels(settings, work)
    restrictions = Restrictions(settings, work)
    jobs = []
    for corpus in sorted(settings.corpora):
        reader = CORPORA.find(corpus, settings.plugins)
        is_screened = settings.reading.screen_overlap and not reader.has_word_times
        if not (reader.may_lack_labels or is_screened):
            continue
        for source in wanted_sources(settings, corpus, use_preset_split=True, warnings=[]):
            if restrictions.excludes(f"{corpus}/{source.id}"):
                continue
            try:
                read_source(corpus, source, need_audio=True, labels=labels, warnings=[])
            except MissingAnalysisError as error:
                jobs += error.jobs
            except InputError as error:
                # Reading reports the rest; a strict run should not pay for models first.
                if settings.reading.strict and not isinstance(error, MissingError):
                    raise
    return jobs


def blocks(
    tracks: Sequence[Track], seconds: float = _BLOCK_SECONDS
) -> Iterator[tuple[float, Samples]]:
    """Cuts the audio into blocks of at most `seconds`, and yields each one's start and samples.

    A block ends at the quietest moment near its limit, so that no word is cut in two.
    """
    start, end = 0.0, _length_of(tracks)
    while end - start > seconds:
        samples = read_span(tracks, Span(start, start + seconds))
        pauses = max(1, sample_at(seconds * _SEARCH_SHARE) // _PAUSE_SAMPLES)
        tail = samples[-pauses * _PAUSE_SAMPLES :].reshape(pauses, _PAUSE_SAMPLES)
        quietest = int(np.argmin(np.square(tail).sum(axis=1)))
        cut = len(samples) - (pauses - quietest) * _PAUSE_SAMPLES + _PAUSE_SAMPLES // 2
        yield start, samples[:cut]
        start += cut / RATE
    yield start, read_span(tracks, Span(start, end))
