"""A worker's part in a transfer benchmark."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hearbuild.models.protocols import Embedding
from hearbuild.models.tts.stock import stock_engine
from hearbuild.synthesis.jobs import MAX_BATCH, SynthesisSetup, model_seconds
from hearbuild.synthesis.sound_check import sound_check
from hearbuild.transfer.items import LineRequest
from hearbuild.transfer.script import chunks
from hearbuild.transfer.speaking import Booth, LineResult
from hearbuild.transfer.voices import Speaker


@dataclass(frozen=True)
class LineBatch:
    setup: SynthesisSetup
    speaker: Speaker
    texts: Sequence[str] = ()  # with none, the voice is only heard


@dataclass(frozen=True)
class SpokenBatch:
    speaker: Speaker
    voice: Embedding
    results: Sequence[LineResult]
    calls: dict[str, int]
    model_seconds: float


def line_batches(
    setup: SynthesisSetup, orders: Sequence[LineRequest], workers: int
) -> list[LineBatch]:
    """One voice a batch. The earliest lines go first, so that a stopped build has whole items."""
    texts, rank = defaultdict(list), {order: number for number, order in enumerate(orders)}
    for speaker, text in orders:
        texts[speaker].append(text)
    size = min(MAX_BATCH, math.ceil(len(orders) / workers))
    cut = [LineBatch(setup, who, part) for who in texts for part in chunks(texts[who], size)]
    return sorted(cut, key=lambda batch: rank[LineRequest(batch.speaker, batch.texts[0])])


def speak_lines(batch: LineBatch) -> SpokenBatch:
    setup, speaker, synthesizer = batch.setup, batch.speaker, batch.setup.open()
    if speaker.audio is None:
        synthesizer = replace(synthesizer, engine=stock_engine(setup.models, speaker.name))
    elif batch.texts:
        sound_check(synthesizer)
    booth = Booth.of(synthesizer, speaker)
    results = booth.record(batch.texts, setup.seed, setup.max_takes)
    spent = (dict(synthesizer.cache.calls), model_seconds(synthesizer.cache))
    return SpokenBatch(speaker, booth.voices.reference, results, *spent)
