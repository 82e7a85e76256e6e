"""Running the splice detector on the audio of a release."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from hearbuild.audio.io import Samples, decode_flac, sample_at
from hearbuild.errors import InputError
from hearbuild.evaluation.splice_detector import (
    CONTEXT,
    MOMENT,
    Features,
    detector_auc,
    slot_features,
    surroundings,
)
from hearbuild.parallel import threaded_map, usable_cores
from hearbuild.planning.records import RowRecord
from hearbuild.release.reading import find_release, prompts
from hearbuild.storage.hashing import digest
from hearbuild.synthesis.splice import slot_of
from hearbuild.timeline import Turn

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


class _Twin(NamedTuple):
    question_id: str
    pair_id: str | None
    recording: str
    slot: slice
    clip_samples: int

    @classmethod
    def of(cls, record: RowRecord, utterance: int) -> "_Twin":
        slot = slot_of(Turn(**vars(record.timeline[utterance])))
        recording = f"{record.source_corpus}/{record.recording_id}"
        samples = sample_at(record.clip_end - record.clip_start)
        return cls(record.question_id, record.pair_id, recording, slot, samples)

    def heard_in(self, flac: bytes, margin: int) -> tuple[Samples, slice]:
        """The audio round the slot, and where the slot is in it."""
        start = max(0, self.slot.start - margin)
        heard = decode_flac(flac, start, min(self.clip_samples, self.slot.stop + margin))
        return heard, slice(self.slot.start - start, self.slot.stop - start)


def detect_at(path: Path, records: Sequence[object]) -> Detection | None:
    """None where there is no splice to hear: in a plan, or records without their release."""
    twins = [record for record in records if isinstance(record, RowRecord)]
    with suppress(InputError):
        if any(record.swap and record.swap.engine for record in twins):
            return detect_in_release(find_release(path), twins)
    return None


def detect_in_release(release: Path, records: Sequence[RowRecord]) -> Detection:
    originals: dict[str | None, str] = {}
    # The questions that a swap serves share its audio, so one pair stands for them all.
    by_swap: dict[str, _Twin] = {}
    for record in records:
        if (swap := record.swap) is None:
            originals[record.pair_id] = record.question_id
        else:
            key = digest(record.clip_id, swap.utterance, swap.to_speaker)
            by_swap[key] = _Twin.of(record, swap.utterance)
    paired = (by_swap[key] for key in sorted(by_swap) if by_swap[key].pair_id in originals)
    sample = list(islice(paired, _MAX_SWAPS))
    recordings = [twin.recording for twin in sample]
    if len(sample) < _MIN_SWAPS or len(set(recordings)) < 2:
        return Detection(len(sample), None)

    wanted: dict[str, list[_Twin]] = defaultdict(list)
    for twin in sample:
        for question_id in (originals[twin.pair_id], twin.question_id):
            wanted[question_id].append(twin)
    features: dict[tuple[bool, str], Features] = {}
    around: dict[str, Features] = {}

    with threadpool_limits(1):
        excerpts = threaded_map(_listen, _requests(release, wanted), usable_cores())
        for (is_twin, name), heard, slot, its_surroundings in excerpts:
            if its_surroundings is not None:
                around[name] = its_surroundings
            features[is_twin, name] = slot_features(heard, slot, around[name])
    if len(features) < 2 * len(sample):
        return Detection(0, None)  # the records came without their shards
    plain, swapped = (
        [features[is_twin, twin.question_id] for twin in sample] for is_twin in (False, True)
    )
    return Detection(len(sample), detector_auc(plain, swapped, recordings))


class _Request(NamedTuple):
    twin: _Twin
    is_twin: bool  # else its original is to be heard
    flac: bytes
    is_first: bool  # of the two, which share their surroundings


def _requests(release: Path, wanted: Mapping[str, list[_Twin]]) -> Iterator[_Request]:
    seen: set[str] = set()
    for question_id, flac in prompts(release, wanted):
        for twin in wanted[question_id]:
            name = twin.question_id
            yield _Request(twin, question_id == name, flac, name not in seen)
            seen.add(name)


def _listen(request: _Request) -> tuple[tuple[bool, str], Samples, slice, Features | None]:
    twin, is_twin, flac, is_first = request
    heard, slot = twin.heard_in(flac, CONTEXT if is_first else MOMENT)
    return (is_twin, twin.question_id), heard, slot, surroundings(heard, slot) if is_first else None
