"""The first stage: read the corpora, plan, and write the plan down."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hearbuild.corpora import Reading, read_corpora
from hearbuild.errors import BuildError
from hearbuild.files import write_json, write_jsonl
from hearbuild.planning.planner import Plan, make_plan
from hearbuild.planning.selection import Selection, choose_rows
from hearbuild.records import RowRecord
from hearbuild.settings import Settings
from hearbuild.timeline import Recording
from hearbuild.workfolder import WorkFolder


@dataclass(frozen=True)
class Planned:
    reading: Reading
    plan: Plan
    first_choice: Selection

    @property
    def recordings(self) -> Mapping[str, Recording]:
        return {recording.key: recording for recording in self.reading.recordings}

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.reading.warnings, *self.plan.notes)


def write_plan(settings: Settings, work: WorkFolder, *, need_audio: bool) -> Planned:
    reading = read_corpora(settings, need_audio=need_audio, work=work.root)
    plan = make_plan(reading.recordings, settings)
    planned = Planned(reading, plan, choose_rows(plan, None))
    write_jsonl(work.drops, _drops(planned))
    if not planned.first_choice.rows:
        raise BuildError(_why_empty(planned, settings, work))
    write_json(work.settings, settings.model_dump(mode="json"))
    write_jsonl(work.speakers, _speaker_map(planned))
    write_jsonl(
        work.plan, (RowRecord.of(row).model_dump(mode="json") for row in planned.first_choice.rows)
    )
    return planned


def _drops(planned: Planned) -> Iterator[dict[str, object]]:
    for recording, reason, detail in planned.reading.skipped:
        yield {"stage": "reading", "recording": recording, "reason": reason, "detail": detail}
    for read in planned.reading.recordings:
        for reason, words in sorted(read.drops.items()):
            yield {"stage": "reading", "recording": read.key, "reason": reason, "words": words}
    for reason, count in sorted(planned.plan.drops.items()):
        yield {"stage": "planning", "reason": reason, "count": count}


def _speaker_map(planned: Planned) -> Iterator[dict[str, object]]:
    for clip_plan in planned.plan.clips:
        clip = clip_plan.clip
        speakers = {label: speaker for speaker, label in clip.labels.items()}
        yield {"clip_id": clip.id, "recording": clip.recording, "speakers": speakers}


def _why_empty(planned: Planned, settings: Settings, work: WorkFolder) -> str:
    drops = sorted(planned.plan.drops.items(), key=lambda item: -item[1])[:3]
    reasons = ", ".join(f"{reason} {count}" for reason, count in drops) or "nothing to cut"
    return (
        f"No question could be planned from {len(planned.reading.recordings)} recordings "
        f"({reasons}; all in {work.drops}). Try --split all, a clips.min_seconds under "
        f"{settings.clips.min_seconds:g}, or another questions.mix."
    )
