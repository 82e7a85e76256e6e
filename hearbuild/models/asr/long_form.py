"""openai-whisper on long audio, with a time for each word."""

from pathlib import Path

from hearbuild.audio.io import RATE, Samples
from hearbuild.models.asr.checkpoint import keeping_threads, load_whisper
from hearbuild.timeline import Word


class LongFormWhisper:
    """Transcribes a recording that has no transcript. `files` are from `whisper_files`."""

    def __init__(self, files: list[Path], device: str) -> None:
        self._model = load_whisper(files, device)
        self._half = device != "cpu"

    def words(self, samples: Samples) -> list[Word]:
        with keeping_threads():
            result = self._model.transcribe(
                samples,
                language="en",
                # Its fallback samples, and would label the same audio differently.
                temperature=0.0,
                word_timestamps=True,
                condition_on_previous_text=False,  # One invented line would seed the next.
                fp16=self._half,
            )
        words: list[Word] = []
        seconds = len(samples) / RATE
        for timed in (word for segment in result["segments"] for word in segment["words"]):
            text, end = timed["word"], min(float(timed["end"]), seconds)
            if words and not text.startswith(" "):
                # Whisper parts "mm-hmm" and "3.5" at the sign.
                words[-1] = Word(words[-1].text + text, words[-1].start, max(end, words[-1].end))
            elif text.strip():
                words.append(Word(text.strip(), min(float(timed["start"]), end), end))
        return words
