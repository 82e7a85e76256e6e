"""A release as a PyTorch dataset, read from its shards with no export.

`ReleaseDataset` gives the rows, `PairSampler` batches them so that twins stay together, and
`collate` makes a batch's tensors. See docs/evaluate-and-train.md.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise, zip_longest
from os import PathLike
from random import Random
from typing import Any

import soundfile

from hearbuild.audio.io import RATE, decode_flac
from hearbuild.errors import InputError
from hearbuild.planning.rows import RowRecord, group_ids
from hearbuild.questions.question import LETTERS
from hearbuild.release.export import cautions
from hearbuild.release.export.rows import Splitting, own_audio, reply_format_named, transcript
from hearbuild.release.layout import RECORDS_FILE
from hearbuild.release.manifest import check_unchanged, read_manifest
from hearbuild.release.reading import Release
from hearbuild.review.decisions import check_no_rejection_is_due
from hearbuild.storage.hashing import rng_for
from hearbuild.storage.workfolder import MANIFEST_FILE
from hearbuild.table import column, places_by, record_at, rows_at

__all__ = ["PairSampler", "ReleaseDataset", "collate"]

# A row costs its whole row group to read. So pairs are shuffled among this many groups at a time,
# and the dataset keeps a few more, for a pair that runs on into the next group or window.
_WINDOW_GROUPS = 8
_GROUPS_IN_MEMORY = 2 * _WINDOW_GROUPS
# Of the recordings, unless the caller gives another.
_VALIDATION_SHARE = 0.1

_Pair = list[int]  # a question and any twins, by their indexes in the dataset
_Batch = list[_Pair]


class ReleaseDataset:
    """A map-style dataset of a `cash` or `hear` release, which reads the shards in place.

    Args:
        release: A release, or its work folder.
        part: `all`, or one side of a split: `training` or `validation`.
        validation_share: The share of recordings that is held out, by default a tenth.
        reply_format: Of each item's `prompt` and `reply`: `plain` or `paper`.

    The other arguments are those of `hearbuild.export`, and choose the same rows. What they hold
    out or leave out is given as a warning, and kept in `notes`.
    """

    def __init__(
        self,
        release: str | PathLike[str],
        part: str = "all",
        *,
        reply_format: str = "plain",
        validation_share: float | None = None,
        validation_by: str = "speakers",
        without_hard_negatives: bool = False,
        equal_arms: bool = False,
    ) -> None:
        if part not in ("all", "training", "validation"):
            raise InputError(f"part={part!r}: choose 'all', 'training' or 'validation'.")
        if validation_share is None:
            validation_share = 0 if part == "all" else _VALIDATION_SHARE
        elif validation_share and part == "all":
            raise InputError("validation_share: needs part='training' or part='validation'.")
        self._format = reply_format_named(reply_format)
        self._release = opened = Release.open(release)
        opened.refuse_benchmark()
        check_no_rejection_is_due(opened.folder)
        check_unchanged(opened.folder, opened.manifest, [RECORDS_FILE])  # They hold the answers.
        split = Splitting(
            validation_share=validation_share,
            validation_by=validation_by,
            without_hard_negatives=without_hard_negatives,
            equal_arms=equal_arms,
        ).split(opened)
        self.notes = [*split.notes, *cautions("training", opened.manifest)]
        if not (wanted := split.validation if part == "validation" else split.training):
            cause = self.notes[0] if validation_share else "Its validation_share is 0."
            raise InputError(f"{opened.folder}: has no {part} rows. {cause}")
        groups = opened.row_groups(wanted)
        if missing := len(wanted) - sum(map(len, groups)):
            raise InputError(f"{opened.folder}: {missing} rows are in no shard. Copy it again.")
        places = {name: place for place, name in enumerate(column(opened.rows, "question_id"))}
        self._groups = [[places[name] for name in own] for own in groups]
        self._places = list(chain(*self._groups))
        self._group_of = [number for number, own in enumerate(groups) for _ in own]
        self._audio_in_memory: dict[int, dict[str, bytes]] = {}
        self._manifest_time: int | None = None
        for note in self.notes:
            warnings.warn(note, stacklevel=2)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> dict[str, Any]:
        record = record_at(self._release.rows, self._places[index], RowRecord)
        self._check_no_takedown_since()
        try:
            audio = decode_flac(self._audio_of(self._group_of[index])[record.question_id])
        except (soundfile.SoundFileError, ValueError) as error:
            raise InputError(
                f"{self._release.folder}: the audio of {record.question_id} is damaged."
            ) from error
        return {
            "question_id": record.question_id,
            "pair_id": record.group_id,
            "variant": record.variant,
            "task": record.task,
            "audio": audio,
            "sampling_rate": RATE,
            "prompt": self._format.prompt(record),
            "reply": self._format.reply(record),
            "question": record.question,
            "options": list(record.options),
            "answer_idx": record.answer_idx,
            "solution": LETTERS[record.answer_idx],
            "transcript": transcript(record),
        }

    def __getstate__(self) -> dict[str, object]:
        """A worker that is spawned gets none of the audio that has been read here."""
        return vars(self) | {"_audio_in_memory": {}}

    def _check_no_takedown_since(self) -> None:
        """Refuses to go on after a takedown, since the audio in memory may hold the voice."""
        folder, opened = self._release.folder, self._release.manifest
        file = folder / MANIFEST_FILE
        if (time := file.stat().st_mtime_ns if file.is_file() else 0) != self._manifest_time:
            if read_manifest(folder).versions[-1].takedowns != opened.versions[-1].takedowns:
                raise InputError(f"{folder}: has had a takedown since. Open the dataset again.")
            self._manifest_time = time

    def _audio_of(self, group: int) -> dict[str, bytes]:
        """A row group's FLAC files by question id. The groups used last stay in memory."""
        if (flacs := self._audio_in_memory.pop(group, None)) is None:
            rows = rows_at(self._release.rows, self._groups[group])
            shared: dict[bytes, bytes] = {}  # Most rows of a clip have the same audio.
            flacs = {name: shared.setdefault(f, f) for name, f in own_audio(self._release, rows)}
        self._audio_in_memory[group] = flacs
        if len(self._audio_in_memory) > _GROUPS_IN_MEMORY:
            del self._audio_in_memory[next(iter(self._audio_in_memory))]
        return flacs

    def pairs_by_row_group(self) -> list[list[_Pair]]:
        """The indexes of each question and its twins, grouped by the row group of the first."""
        ids = group_ids(self._release.rows)
        groups = defaultdict(list)
        for pair in places_by(ids[place] for place in self._places).values():
            groups[self._group_of[pair[0]]].append(pair)
        return list(groups.values())


class PairSampler:
    """A `batch_sampler` that keeps a question and its twins in one batch, on one rank.

    Each whole pass has a new order and the same length.

    Args:
        batch_size: The most rows in a batch.
        workers: The `num_workers` of the DataLoader, so that no two read the same row group.
        rank: This process's number among `world_size`. Every rank gets as many batches, so up to
            `world_size - 1` are given twice.
    """

    def __init__(
        self,
        dataset: ReleaseDataset,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        workers: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        groups = dataset.pairs_by_row_group()
        if batch_size < (largest := max(map(len, chain(*groups)))):
            raise InputError(
                f"batch_size={batch_size}: a question and its twins are up to {largest} rows. "
                f"Use {largest} or more."
            )
        if not 0 <= rank < world_size:
            raise InputError(f"rank={rank}: must be from 0 to below world_size={world_size}.")
        self._seed, self._shuffle, self._epoch = seed, shuffle, 0
        self._workers, self._rank, self._world_size = max(workers, 1), rank, world_size
        self._windows = list(_windows(groups, batch_size, rng_for(seed) if shuffle else None))

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass, as when a run resumes."""
        self._epoch = epoch

    def __len__(self) -> int:
        return math.ceil(sum(map(len, self._windows)) / self._world_size)

    def __iter__(self) -> Iterator[list[int]]:
        epoch, windows = self._epoch, self._windows
        if self._shuffle:
            rng = rng_for(self._seed, epoch)
            windows = [_dealt_again(each, rng) for each in rng.sample(windows, len(windows))]
        batches, count = list(chain(*windows)), len(self)
        # A rank's batches follow on, and so do a worker's, to which the DataLoader deals in turn.
        own = [batches[(self._rank * count + n) % len(batches)] for n in range(count)]
        for batch in _in_turn(own, self._workers):
            yield list(chain(*batch))
        self._epoch = epoch + 1


def collate(items: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Joins items of a `ReleaseDataset` into a batch. Give it to a DataLoader as `collate_fn`.

    `audio` is padded with zeros at its end, to rows by samples. It, `audio_lengths` and
    `answer_idx` are tensors, `sampling_rate` is one number, and the rest are lists.
    """
    import torch

    batch = {name: [item[name] for item in items] for name in items[0]}
    audio = [torch.as_tensor(samples) for samples in batch["audio"]]
    return batch | {
        "audio": torch.nn.utils.rnn.pad_sequence(audio, batch_first=True),
        "audio_lengths": torch.tensor([len(samples) for samples in audio]),
        "answer_idx": torch.tensor(batch["answer_idx"]),
        "sampling_rate": items[0]["sampling_rate"],
    }


def _windows(groups: list[list[_Pair]], size: int, rng: Random | None) -> Iterator[list[_Batch]]:
    """The batches of a few row groups at a time. A last batch with room is left to the next."""
    groups = rng.sample(groups, len(groups)) if rng else groups
    batches: list[_Batch] = []
    for first in range(0, len(groups), _WINDOW_GROUPS):
        pairs = list(chain(*groups[first : first + _WINDOW_GROUPS]))
        for pair in rng.sample(pairs, len(pairs)) if rng else pairs:
            with_room = (each for each in batches if _rows(each) + len(pair) <= size)
            if (batch := next(with_room, None)) is None:
                batches.append(batch := [])
            batch.append(pair)
        left_over = [batches.pop()] if _rows(batches[-1]) < size else []
        yield batches
        batches = left_over
    yield batches


def _dealt_again(batches: Sequence[_Batch], rng: Random) -> list[_Batch]:
    """Shuffles pairs among batches. Only pairs of one size change places, so each still fits."""
    by_size, pairs = defaultdict(list), list(chain(*batches))
    for pair in rng.sample(pairs, len(pairs)):
        by_size[len(pair)].append(pair)
    shuffled = rng.sample(batches, len(batches))
    return [[by_size[len(pair)].pop() for pair in batch] for batch in shuffled]


def _in_turn(batches: Sequence[_Batch], workers: int) -> Iterator[_Batch]:
    """Orders batches so that each worker gets a consecutive run when they are dealt in turn."""
    size, longer = divmod(len(batches), workers)
    starts = [worker * size + min(worker, longer) for worker in range(workers + 1)]
    runs = (batches[start:end] for start, end in pairwise(starts))
    return filter(None, chain(*zip_longest(*runs)))


def _rows(batch: _Batch) -> int:
    return sum(map(len, batch))
