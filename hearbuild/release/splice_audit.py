"""A simple acoustic detector that tries to tell an original from its twin in a release.

It is told which utterance was swapped, which no model under test is, so it errs towards finding
splices. Start at `detect_at`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from hearbuild.audio.io import RATE, Samples, decode_flac, sample_at
from hearbuild.audio.measures import FRAME, active_among, frame_decibels, power_spectra
from hearbuild.parallel import threaded_map, usable_cores
from hearbuild.planning.rows import RowRecord, are_twins
from hearbuild.release.audit_report import AuditReport
from hearbuild.release.layout import AUDIO_MD5
from hearbuild.release.reading import Release
from hearbuild.storage.files import write_bytes
from hearbuild.storage.hashing import digest
from hearbuild.synthesis.splice import slot_of
from hearbuild.table import column, columns, records_in, rows_at
from hearbuild.timeline import Turn

Features = NDArray[np.float64]

_CONTEXT = 15 * RATE  # on each side of the slot: the speech that it is compared with
_MOMENT = RATE // 4  # on each side of the slot: enough to measure its edges

_WINDOW = 512
_BAND_EDGES = np.array([1, 3, 5, 8, 12, 18, 26, 38, 54, 76, 106, 146, 196, 236])  # in FFT bins
_EDGE_FRAMES = 6
_CLICK_SAMPLES = 16
_FOLDS = 5
_MIN_SWAPS = 20  # to cross-validate on
_MAX_SWAPS = 500  # bounds the time that a large release takes
_FEATURES_VERSION = 2  # raise it when `slot_features` changes
_REMEMBERED = TypeAdapter(dict[str, tuple[list[float], list[float]]])


@dataclass(frozen=True)
class Detection:
    """How well the detector told originals from twins, and on how many swaps."""

    swaps: int
    auc: float | None  # None where there is too little to cross-validate

    def as_text(self) -> str:
        if self.auc is None:
            return f"No splice detector ran: it needs {_MIN_SWAPS} swaps from two recordings."
        return (
            f"A simple acoustic detector, told where the swap is, tells originals from twins with "
            f"an AUC of {self.auc:.2f} on {self.swaps} swaps (0.5 is chance)."
        )


@dataclass(frozen=True)
class Audit(AuditReport):
    """The blind solvers' report, with the detector's beside it. That is no part of the verdict."""

    splice_detector: Detection | None = None

    def as_text(self) -> str:
        detected = f"\n{self.splice_detector.as_text()}" if self.splice_detector else ""
        return super().as_text() + detected

    def as_dict(self) -> dict[str, Any]:
        detected = asdict(self.splice_detector) if self.splice_detector else None
        return super().as_dict() | {"splice_detector": detected}


class _Splice(NamedTuple):
    """A twin and its original, by their ids."""

    ids: tuple[str, str]  # the original first
    key: str | None  # of both rows' audio, where the records have its hashes
    recording: str
    slot: slice
    clip_samples: int

    def heard_in(self, flac: bytes, margin: int) -> tuple[Samples, slice]:
        """The audio round the slot, and where the slot is in it."""
        start = max(0, self.slot.start - margin)
        heard = decode_flac(flac, start, min(self.clip_samples, self.slot.stop + margin))
        return heard, slice(self.slot.start - start, self.slot.stop - start)


def detect_at(release: Release) -> Detection | None:
    """Runs the detector on a release. None if it has no splice to hear, as in a plan."""
    if release.is_benchmark or not (release.shards and any(column(release.rows, "swap.engine"))):
        return None
    return detect_in_release(release, release.rows)


def detect_in_release(release: Release, rows: pa.Table, memory: Path | None = None) -> Detection:
    """Runs the detector on a sample of these rows of a release.

    The file `memory` keeps the features, so that the next build need not open old shards.
    """
    sample = _sample(rows)
    recordings = [each.recording for each in sample]
    if len(sample) < _MIN_SWAPS or len(set(recordings)) < 2:
        return Detection(len(sample), None)
    known: dict[str, tuple[list[float], list[float]]] = {}
    with suppress(OSError, ValueError):
        known = _REMEMBERED.validate_json(memory.read_bytes()) if memory else {}
    heard = _listen(release, [each for each in sample if each.key not in known])
    found = [known.get(each.key or "") or heard.get(each.ids) for each in sample]
    if not all(found):
        return Detection(0, None)  # the records came without their shards
    if memory:
        keyed = {each.key: own for each, own in zip(sample, found, strict=True) if each.key and own}
        write_bytes(memory, _REMEMBERED.dump_json(keyed))
    plain, swapped = ([np.array(own[side]) for own in found if own] for side in (0, 1))
    return Detection(len(sample), detector_auc(plain, swapped, recordings))


def detector_auc(
    originals: Sequence[Features], twins: Sequence[Features], recordings: Sequence[str]
) -> float:
    """Area under the ROC curve, with each recording scored by a model that never saw it."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    is_twin = np.repeat([0, 1], len(twins))
    scores = cross_val_predict(
        make_pipeline(StandardScaler(), LogisticRegression(C=0.3, max_iter=1000)),
        np.array([*originals, *twins]),
        is_twin,
        groups=[*recordings, *recordings],
        cv=GroupKFold(min(_FOLDS, len(set(recordings)))),
        method="decision_function",
    )
    return float(roc_auc_score(is_twin, scores))


def slot_features(clip: Samples, slot: slice, around: Features | None = None) -> Features:
    """How the slot's edges jump, and how its sound differs from the speech around it.

    Twins share that speech. Given its `surroundings`, only a moment beside the slot is heard.
    """
    difference = _texture(clip[slot]) - (surroundings(clip, slot) if around is None else around)
    padded = np.pad(clip, _MOMENT, mode="reflect")
    edges = [_edge(padded, position + _MOMENT) for position in (slot.start, slot.stop)]
    return np.concatenate([difference, np.abs(difference), *edges])


def surroundings(clip: Samples, slot: slice) -> Features:
    """The texture of the speech before and after the slot."""
    before = clip[max(0, slot.start - _CONTEXT) : slot.start]
    return _texture(np.concatenate([before, clip[slot.stop : slot.stop + _CONTEXT]]))


def _sample(rows: pa.Table) -> list[_Splice]:
    """One twin for each swap, with its original, up to `_MAX_SWAPS` in the order of a hash."""
    named = columns(rows, "question_id", "pair_id", AUDIO_MD5)
    swaps = columns(rows, "clip_id", "swap.utterance", "swap.to_speaker")
    originals, by_swap = {}, {}
    for place, is_twin in enumerate(are_twins(rows)):
        if is_twin:  # The questions that a swap serves share its audio, so one stands for them all.
            by_swap[digest(*swaps[place])] = place
        else:
            originals[named[place][1]] = place
    places = [by_swap[key] for key in sorted(by_swap) if named[by_swap[key]][1] in originals]
    places, sample = places[:_MAX_SWAPS], []
    for place, twin in zip(places, records_in(rows_at(rows, places), RowRecord), strict=True):
        (original, _, one), other = named[originals[twin.pair_id]], named[place][2]
        slot = slot_of(Turn(**vars(twin.timeline[swaps[place][1]])))
        sample.append(
            _Splice(
                ids=(original, twin.question_id),
                key=one and digest(_FEATURES_VERSION, one, other, slot.start, slot.stop),
                recording=f"{twin.source_corpus}/{twin.recording_id}",
                slot=slot,
                clip_samples=sample_at(twin.clip_end - twin.clip_start),
            )
        )
    return sample


def _listen(
    release: Release, splices: Sequence[_Splice]
) -> dict[tuple[str, str], tuple[list[float], list[float]]]:
    """The features of the original and of the twin, by their ids."""
    with threadpool_limits(1):  # or BLAS would take the cores from these threads
        return dict(threaded_map(_features_of, _with_audio(release, splices), usable_cores()))


def _with_audio(
    release: Release, splices: Sequence[_Splice]
) -> Iterator[tuple[_Splice, dict[str, bytes]]]:
    """Each splice whose two rows the shards have, with their audio by id."""
    wanted: dict[str, list[_Splice]] = defaultdict(list)
    for each in splices:
        for question_id in each.ids:
            wanted[question_id].append(each)
    flacs: dict[tuple[str, str], dict[str, bytes]] = defaultdict(dict)
    for question_id, flac in release.audio(wanted):
        for each in wanted[question_id]:
            flacs[each.ids][question_id] = flac
            if len(flacs[each.ids]) == len(each.ids):
                yield each, flacs.pop(each.ids)


def _features_of(
    found: tuple[_Splice, dict[str, bytes]],
) -> tuple[tuple[str, str], tuple[list[float], list[float]]]:
    splice, flacs = found
    original = splice.heard_in(flacs[splice.ids[0]], _CONTEXT)
    twin, around = splice.heard_in(flacs[splice.ids[1]], _MOMENT), surroundings(*original)
    plain, swapped = (slot_features(*heard, around).tolist() for heard in (original, twin))
    return splice.ids, (plain, swapped)


def _band_decibels(samples: Samples) -> Features:
    spectra = power_spectra(np.pad(samples, (0, _WINDOW)), _WINDOW, FRAME)[: len(samples) // FRAME]
    return 10 * np.log10(np.maximum(np.add.reduceat(spectra, _BAND_EDGES, axis=1), 1e-9))


def _texture(samples: Samples) -> Features:
    bands, levels = _band_decibels(samples), frame_decibels(samples)
    active = active_among(levels)
    speech = bands[active] if active.sum() > 1 else bands
    shape = speech.mean(axis=0)
    squares = np.square(samples)
    power = float(np.mean(squares)) + 1e-12
    peakiness = np.log(float(np.mean(np.square(squares, out=squares))) / power**2 + 1e-9)
    movement = (np.abs(np.diff(speech, axis=0)).mean(), speech.std(axis=0).mean())
    return np.array(
        [*(shape - shape.mean()), *np.percentile(levels, [3, 50, 95]), *movement, peakiness]
    )


def _edge(clip: Samples, position: int) -> Features:
    reach = _EDGE_FRAMES * FRAME
    sides = (clip[position - reach : position], clip[position : position + reach])
    earlier, later = (_band_decibels(side).mean(axis=0) for side in sides)
    bends = np.abs(np.diff(clip[position - reach : position + reach], n=2))
    click = bends[reach - _CLICK_SAMPLES : reach + _CLICK_SAMPLES].max() / (np.median(bends) + 1e-6)
    jump = later - earlier
    return np.array([jump.mean(), abs(jump.mean()), jump.std(), np.log(click + 1e-3)])
