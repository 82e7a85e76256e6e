"""Running the splice detector on the audio of a release."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hearbuild.audio import decode_flac, sample_at
from hearbuild.hashing import digest
from hearbuild.records import RowRecord
from hearbuild.release.reading import prompts
from hearbuild.splice_detector import Features, detector_auc, slot_features
from hearbuild.swapping.splice import slot_of

_MIN_SWAPS, _MAX_SWAPS = 20, 500


@dataclass(frozen=True)
class Detection:
    swaps: int
    auc: float | None  # None where there is too little to cross-validate

    def as_text(self) -> str:
        if self.auc is None:
            return f"No splice detector ran: it needs {_MIN_SWAPS} swaps from two recordings."
        return (
            f"A simple acoustic detector, told where the slot is, tells originals from twins with "
            f"an AUC of {self.auc:.2f} on {self.swaps} swaps (0.5 is chance)."
        )


def detect_in_release(release: Path, records: Sequence[RowRecord]) -> Detection:
    originals = {record.pair_id: record for record in records if record.swap is None}
    # The questions that a swap serves share its audio, so one pair stands for them all.
    by_swap = {
        digest(record.clip_id, record.swap.utterance, record.swap.to_speaker): (record, record.swap)
        for record in records
        if record.swap and record.pair_id in originals
    }
    sample = [by_swap[key] for key in sorted(by_swap)[:_MAX_SWAPS]]
    recordings = [f"{twin.source_corpus}/{twin.recording_id}" for twin, _ in sample]
    if len(sample) < _MIN_SWAPS or len(set(recordings)) < 2:
        return Detection(len(sample), None)

    wanted: dict[str, list[tuple[int, RowRecord, slice]]] = defaultdict(list)
    for number, (twin, swap) in enumerate(sample):
        slot = slot_of(twin.as_timeline()[swap.utterance])
        for record in (originals[twin.pair_id], twin):
            wanted[record.question_id].append((number, record, slot))
    features: dict[tuple[bool, int], Features] = {}
    for question_id, flac in prompts(release, wanted):
        audio = decode_flac(flac)
        for number, record, slot in wanted[question_id]:
            clip = audio[: sample_at(record.clip_end - record.clip_start)]
            features[record.swap is not None, number] = slot_features(clip, slot)
    if len(features) < 2 * len(sample):
        return Detection(0, None)  # the records came without their shards
    plain, swapped = (
        [features[is_twin, n] for n in range(len(sample))] for is_twin in (False, True)
    )
    return Detection(len(sample), detector_auc(plain, swapped, recordings))
