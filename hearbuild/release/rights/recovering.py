"""Whose voices a release holds, where its build kept no record of that.

With the corpus's transcripts it is worked out again. What stays in doubt counts as heard.
"""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow.parquet as pq
import soundfile

from hearbuild.audio.io import sample_at
from hearbuild.corpora import read_corpora
from hearbuild.errors import InputError
from hearbuild.planning.clips import cut_clips
from hearbuild.planning.records import RowRecord
from hearbuild.planning.samples import VoiceBank
from hearbuild.release.layout import OPTION_AUDIO_COLUMNS
from hearbuild.release.reading import shard_files
from hearbuild.release.rights.provenance import (
    ClipSources,
    Provenance,
    RecordingVoices,
    RowSources,
    SpeakerKey,
)
from hearbuild.release.rights.purge import lines_of, speech_compared, voices_of_clip
from hearbuild.settings import load_settings
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.timeline import Clip, Excerpt, Recording


def recover_heard(work: WorkFolder, records: Sequence[RowRecord]) -> Provenance:
    corpus = _Corpus(work, records)
    logs = _Logs(work)
    heard = Provenance(
        recordings={key: RecordingVoices.of(r) for key, r in corpus.recordings.items()}
    )
    for record in records:
        if clip := corpus.clips.get(record.clip_id):
            in_clip = ClipSources.of(clip, corpus.recordings[clip.recording])
            added = corpus.samples_in(record, clip)
        else:
            in_clip = logs.clip_of(record)
            has_outsider = any(label.startswith("X") for label in _sampled(record))
            added = RowSources(unknown=has_outsider or not in_clip.speakers)
        if swap := record.swap:
            target = logs.targets.get((record.clip_id, swap.utterance, swap.seed, swap.similarity))
            added.unknown |= target is None
            added.recordings += target[:1] if target else ()
            added.voices += target[1:] if target else ()
        heard.clips[record.clip_id], heard.rows[record.question_id] = in_clip, added
    return heard


def _sampled(record: RowRecord) -> list[str]:
    return [label for label in (record.reference_speaker, *(record.option_speakers or ())) if label]


class _Logs:
    def __init__(self, work: WorkFolder) -> None:
        self._clips = {line["clip_id"]: line for line in lines_of(work.speakers)}
        self._voices: dict[str, set[str]] = defaultdict(set)
        self.targets: dict[tuple[object, ...], tuple[str, str]] = {}
        for line in self._clips.values():
            self._voices[line["recording"]].update(voices_of_clip(line))
        for line in lines_of(work.takes):
            for speech in speech_compared(line):
                self._voices[speech["recording"]].add(speech["voice"])
            if line.get("compared"):
                take = (line["utterance"], line["seed"], line["scores"]["similarity"])
                source = line["compared"]["reference"]["recording"]
                self.targets[line["clip_id"], *take] = (source, line["to_voice"])

    def clip_of(self, record: RowRecord) -> ClipSources:
        """Anyone in the recording may laugh in the clip, or be one of its voice samples."""
        line = self._clips.get(record.clip_id)
        key = line["recording"] if line else f"{record.source_corpus}/{record.recording_id}"
        speakers = voices_of_clip(line) if line else []
        return ClipSources(recording=key, speakers=speakers, others=sorted(self._voices[key]))


class _Corpus:
    def __init__(self, work: WorkFolder, records: Sequence[RowRecord]) -> None:
        self.recordings: dict[str, Recording] = {}
        self.clips: dict[str, Clip] = {}
        try:
            settings = load_settings(work.released_settings if records else work.settings)
            reading = read_corpora(settings, need_audio=False, work=work.root)
        except InputError:
            return
        self._seed, self._bank = settings.seed, VoiceBank()
        timelines = {record.clip_id: record.as_timeline() for record in records if not record.swap}
        for recording in reading.recordings:
            self.recordings[recording.key] = recording
            # A build lends no voice from a recording whose audio it lacks.
            if recording.audio or not any(other.audio for other in reading.recordings):
                self._bank.add(recording)
                cut = cut_clips(recording, settings.clips, Counter())
                self.clips |= {
                    clip.id: clip for clip in cut if timelines.get(clip.id) == clip.timeline
                }
        self._lengths = dict(_option_lengths(work.release))

    def samples_in(self, record: RowRecord, clip: Clip) -> RowSources:
        if not (labels := _sampled(record)):
            return RowSources()
        own = {label: speaker for speaker, label in self._bank.labels(clip).items()}
        samples = self._bank.voices(clip, self._seed)
        # Who is borrowed depends on the whole corpus, which may have changed since the build.
        lengths = dict(zip(labels, self._lengths.get(record.question_id, ()), strict=False))
        speakers: list[SpeakerKey] = []
        for label in labels:
            if label in own:
                speakers.append((clip.recording, own[label]))
            elif label in samples and _length(samples[label]) == lengths.get(label):
                speakers.append((samples[label].recording, samples[label].speaker))
        added = RowSources.of(speakers, self.recordings)
        added.unknown = len(speakers) < len(labels)
        return added


def _length(sample: Excerpt) -> int:
    return sum(sample_at(span.end) - sample_at(span.start) for span in sample.spans)


def _option_lengths(release: Path) -> Iterator[tuple[str, list[int]]]:
    for parquet in map(pq.ParquetFile, shard_files(release)):
        for group in range(parquet.num_row_groups):
            table = parquet.read_row_group(group, ["question_id", *OPTION_AUDIO_COLUMNS])
            for question_id, *cells in (row.values() for row in table.to_pylist()):
                flacs = (io.BytesIO(cell["bytes"]) for cell in cells if cell)
                yield question_id, [soundfile.info(flac).frames for flac in flacs]
