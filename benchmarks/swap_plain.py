"""The plain loop that swap_speed.py compares with: what one would write in an afternoon.

It shares the product's engine, verifier, fit and rules, so that both judge the same takes. It
stores nothing, and runs both gates on every take, with openai-whisper's `transcribe`. Words
are timed only where a take could still pass.
"""

import time
from collections import Counter
from contextlib import contextmanager

import numpy as np
import torch
import whisper
from threadpoolctl import threadpool_limits
from whisper.timing import find_alignment

from hearbuild import word_error_rate
from hearbuild.audio.io import read_span, to_pcm
from hearbuild.gates.gate import Scores
from hearbuild.gates.speaker import SPEAKER_GATE
from hearbuild.gates.words import WORD_GATE, tail_seconds
from hearbuild.languages import ENGLISH
from hearbuild.models import Line, Transcription
from hearbuild.models.asr.checkpoint import keeping_threads, load_whisper, tokenizer_for
from hearbuild.models.speaker import Ge2eVerifier
from hearbuild.models.tts.lite import LiteEngine
from hearbuild.storage.hashing import seed_for
from hearbuild.synthesis.splice import MisfitError, Slot, fit_take, within_slot
from hearbuild.synthesis.takes import at_full_scale


class PlainLoop:
    def __init__(self, setup, threads):
        self.setup, models = setup, setup.models
        # Not through the registry, which also tunes the process's allocator.
        torch.set_num_threads(threads)
        self.engine = LiteEngine(list(models.engine.files), "cpu")
        self.verifier = Ge2eVerifier(list(models.verifier.files), "cpu")
        threadpool_limits(threads)
        self.whisper = load_whisper(list(models.transcriber.files), "cpu")
        self.seconds, self.calls = Counter(), Counter()

    @contextmanager
    def timing(self, stage):
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started
        self.calls[stage] += 1

    def swap(self, request):
        """Each take's reason, up to the first that passes."""
        slot = Slot(request.slot.read(), read_span(request.slot.tracks, request.surroundings))
        references = [reference.read() for reference in request.references]
        ranking, embeddings = list(range(len(references))), {}
        if len(references) > 2:  # the product's choice of reference
            embeddings = dict(enumerate(map(self.embed, references)))
            mean = np.mean(list(embeddings.values()), axis=0)
            ranking.sort(key=lambda index: -embeddings[index] @ mean)
        replaced, voices, reasons = self.embed(request.replaced.read()), {}, []
        for attempt in range(self.setup.max_takes):
            index = ranking[attempt // 2 % len(ranking)]
            if index not in voices:
                with self.timing("voices"):
                    voices[index] = self.engine.prepare(references[index])
            if index not in embeddings:
                embeddings[index] = self.embed(references[index])
            seed = seed_for(self.setup.seed, request.text, attempt)
            with self.timing("takes"):
                line = Line(request.text, slot.speech_seconds, seed, attempt)
                raw = at_full_scale(self.engine.speak(line, voices[index]))
            try:
                take = within_slot(in_16_bits(fit_take(in_16_bits(raw), slot, seed)))
                reasons.append(self.gate(take, request.text, embeddings[index], replaced))
            except MisfitError as misfit:
                reasons.append(str(misfit))
            if reasons[-1] is None:
                break
        return reasons

    def embed(self, samples):
        with self.timing("embeddings"):
            return self.verifier.embed(samples)

    def gate(self, take, text, reference, replaced):
        voice = self.embed(take)
        with self.timing("transcripts"):
            result = self.whisper.transcribe(take, language="en", temperature=0, fp16=False)
        rules = self.setup.thresholds
        wer = word_error_rate(text, result["text"]) if ENGLISH.has_words(text) else None
        by_voice = SPEAKER_GATE.rejection(Scores(voice @ reference, voice @ replaced), rules, False)
        tail = None
        if by_voice is None and wer is not None and wer <= rules.max_wer:
            with self.timing("word times"):
                tail = tail_seconds(take, text, self.timed(take, result), ENGLISH)
        return by_voice or WORD_GATE.rejection(Scores(wer=wer, tail_seconds=tail), rules, False)

    def timed(self, take, result):
        """The call that `transcribe(word_timestamps=True)` adds, made apart so as to time it."""
        model = self.whisper
        tokenizer = tokenizer_for(model.is_multilingual, model.num_languages)
        tokens = [t for part in result["segments"] for t in part["tokens"] if t < tokenizer.eot]
        mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(take), model.dims.n_mels)
        with keeping_threads():
            timed = find_alignment(model, tokenizer, tokens, mel, len(take) // 160)
        words = [word for word in timed if any(map(str.isalnum, word.word))]
        return Transcription(
            result["text"], tuple(w.word for w in words), tuple(w.end for w in words)
        )


def in_16_bits(samples):
    """As the product stores its takes."""
    return to_pcm(samples).astype(np.float32) / 32768
