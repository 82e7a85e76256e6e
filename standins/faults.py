"""Spoiling a sound recording in a known way, and judging clips against what it really says."""

from dataclasses import replace

import numpy as np
import soundfile

from hearbuild.audio.io import RATE, read_span, sample_at
from hearbuild.timeline import Span, Track, Word

TOLERANCE_SECONDS = 0.3


def moved(utterance, to):
    words = tuple(Word(w.text, to(w.start), to(w.end)) for w in utterance.words)
    return replace(utterance, start=to(utterance.start), end=to(utterance.end), words=words)


class Trial:
    """An excerpt. Each fault changes `given` or the audio, and keeps `truth` true."""

    def __init__(self, recording, span, rng):
        self.source, self.rng = recording, rng
        inside = [u for u in recording.utterances if span.start <= u.start and u.end <= span.end]
        cut = [u.span for u in recording.utterances if u.span.meets(span) and u not in inside]
        self.truth = [moved(u, lambda time: round(time - span.start, 3)) for u in inside]
        self.given, self.seconds = list(self.truth), span.seconds
        self.samples = read_span(recording.audio, span).copy()
        for start, end in cut:
            self._part(Span(max(start - span.start, 0), end - span.start))[:] = 0
        self.unfit = []  # stretches of audio that no clip should hold
        self.one, self.other = rng.sample(sorted({u.speaker for u in inside}), 2)
        seconds = rng.uniform(0.15, 0.4) * self.seconds
        start = rng.uniform(0, self.seconds - seconds)
        self.stretch = Span(start, start + seconds)

    def recording(self, path, utterances=None):
        soundfile.write(path, self.samples, RATE, "PCM_16")
        kept = (u for u in utterances or self.given if u.start >= 0 and u.end <= self.seconds)
        return replace(
            self.source,
            seconds=self.seconds,
            utterances=tuple(sorted(kept, key=lambda u: u.start)),
            audio=(Track(path),),
            sounds=(),
            barriers=(),
            headsets={},
        )

    def is_true(self, clip):
        """Up to the speakers' names. It may end on a little of an utterance that it lacks."""
        inner = Span(clip.start + TOLERANCE_SECONDS, clip.end - TOLERANCE_SECONDS)
        real = [u for u in self.truth if u.span.meets(inner)]
        said = sorted(clip.utterances, key=lambda u: u.text)
        if len(real) != len(said) or any(span.meets(inner) for span in self.unfit):
            return False
        pairs = list(zip(said, sorted(real, key=lambda u: u.text), strict=True))
        names = {(a.speaker, b.speaker) for a, b in pairs}
        return len(names) == len(dict(names)) == len({b for _, b in names}) and all(
            a.text == b.text and abs(a.start - b.start) <= TOLERANCE_SECONDS for a, b in pairs
        )

    def _part(self, span):
        return self.samples[sample_at(span.start) : sample_at(span.end)]

    def _is_in_stretch(self, utterance):
        return self.stretch.start <= utterance.start < self.stretch.end

    def _relabel(self, label_of):
        self.given = [replace(u, speaker=label_of(u) or u.speaker) for u in self.given]

    def _shift_texts(self, places):
        texts = [self.given[place].text for place in places]
        for place, text in zip(places, texts[1:] + texts[:1], strict=True):
            self.given[place] = replace(self.given[place], text=text, words=())

    def _noise(self, count):
        return np.random.default_rng(self.rng.getrandbits(32)).normal(size=count)

    def sound(self):
        pass

    def offset(self):
        seconds = self.rng.choice([-1, 1]) * 0.5 * 100 ** self.rng.random()
        self.given = [moved(u, lambda time: time + seconds) for u in self.given]

    def drift(self):
        rate = 1 + self.rng.choice([-1, 1]) * self.rng.uniform(0.005, 0.09)
        self.given = [moved(u, lambda time: time * rate) for u in self.given]

    def offset_after_a_cut(self):
        cut, seconds = self.rng.uniform(0.3, 0.7) * self.seconds, self.rng.uniform(0.8, 8)
        self.given = [moved(u, lambda t: t + seconds) if u.start > cut else u for u in self.given]

    def foreign_transcript(self):
        texts = {u.text for u in self.truth}
        others = [u for u in self.source.utterances if u.text not in texts]
        self.given = [moved(u, lambda time: time - others[0].start) for u in others]
        self.given = [u for u in self.given if u.end < self.seconds]

    def text_one_row_off(self):
        self._shift_texts(range(len(self.given)))

    def text_one_row_off_in_a_stretch(self):
        self._shift_texts([n for n, u in enumerate(self.given) if self._is_in_stretch(u)])

    def one_voice_two_labels(self):
        share = self.rng.uniform(0.25, 0.6)
        self._relabel(lambda u: u.speaker == self.one and self.rng.random() < share and "second")

    def two_voices_one_label(self):
        self._relabel(lambda u: u.speaker == self.other and self.one)

    def crossed_labels(self):
        crossed = {self.one: self.other, self.other: self.one}
        self._relabel(lambda u: self._is_in_stretch(u) and crossed.get(u.speaker))

    def dead_headset(self):
        is_dead = lambda u: u.speaker == self.one and u.start > self.stretch.start  # noqa: E731
        for part in [self._part(u.span) for u in self.truth if is_dead(u)]:
            part[:] = self._noise(len(part)) * self.samples.std() / 50
        self.truth = [u for u in self.truth if not is_dead(u)]

    def speaker_not_transcribed(self):
        self.given = [u for u in self.given if u.speaker != self.one]

    def clipping(self):
        part = self._part(self.stretch)
        ceiling = part.std() * self.rng.uniform(0.3, 0.8)
        part[:] = np.clip(part / ceiling, -1, 1) * 0.99
        self.unfit.append(Span(self.stretch.start + 2, self.stretch.end - 2))

    def noise(self):
        part = self._part(self.stretch)
        part += self._noise(len(part)) * part.std() * self.rng.uniform(2, 5)
        self.samples /= max(1, np.abs(self.samples).max())
        self.unfit.append(Span(self.stretch.start + 2, self.stretch.end - 2))

    def music(self):
        """A plucked chord on each beat, 10 to 16 dB above the speech."""
        part, times = self._part(self.stretch), np.arange(RATE // 2) / RATE
        beats = []
        while len(beats) * len(times) < len(part):
            root = 220 * 2 ** (self.rng.randrange(12) / 12)
            partials = [(root * note * n, 1 / n) for note in (1, 1.26, 1.5) for n in range(1, 9)]
            chord = sum(size * np.sin(2 * np.pi * hertz * times) for hertz, size in partials)
            beats.append(chord * np.exp(-2 * times))
        music = np.concatenate(beats)[: len(part)]
        part += music / music.std() * part.std() * self.rng.uniform(3, 6)
        self.samples /= max(1, np.abs(self.samples).max())
        self.unfit.append(Span(self.stretch.start + 2, self.stretch.end - 2))


FAULTS = [name for name in vars(Trial) if name[0] != "_" and name not in ("recording", "is_true")]
