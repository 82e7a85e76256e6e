"""The `lite` engine: a Piper voice speaks, and is converted to the target's timbre and pitch.

From half a minute of the target, a kernel regression predicts their spectral envelope from what is
being said (wav2vec2 features), and the speech is filtered to it. Neither gate's model is used.
"""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Up here, so that its BLAS is loaded by the time that the registry limits the threads.
from scipy import linalg, ndimage, signal

from hearbuild.audio.io import RATE, Samples
from hearbuild.audio.measures import FRAME, active_frames, speech_level, trim_silence
from hearbuild.models import Line, Voice
from hearbuild.models.engines import EnginePlugin
from hearbuild.models.runtime import fetch_weights, require_packages
from hearbuild.models.tts.onnx_speakers import PIPER_HUB_NAME, PiperSpeaker, piper_files
from hearbuild.storage.hashing import rng_for

Frames = NDArray[Any]

LITE_LICENCE = "Piper and Parselmouth are GPL-3.0; each Piper voice has its own model card"

# A carrier is the Piper voice that speaks first. A scale is Piper's length scale.
_LOW_CARRIERS = ("en_US-norman-medium", "en_US-john-medium")
_HIGH_CARRIERS = ("en_US-kristin-medium", "en_US-ljspeech-medium")
_CARRIERS = _LOW_CARRIERS + _HIGH_CARRIERS
_LOW_VOICE_HZ = 155  # a target below this pitch gets a low carrier
_FIRST_SCALE = 1.3
_MIN_SCALE, _MAX_SCALE = 0.7, 2.2
_PITCH_SPREAD = 0.06  # of retries
_MARGIN = RATE // 10

# The conversion.
_COEFFICIENTS = 64  # of a spectral envelope
_FFT = 1024
_LAYERS = (2, 4)  # of wav2vec2, whose states stand for what is being said
_CHUNK = 10 * RATE
_LEVEL = 0.05
_RIDGE = 0.1
_NEIGHBOURS = 4
_NEIGHBOUR_SHARE = 0.3
_VOICING_PENALTY = 0.1
_MAX_VARIANCE_GAIN = 1.8
_OWN_ENERGY_SHARE = 0.7
_PITCH_FLOOR, _PITCH_CEILING = 60.0, 500.0
_USUAL_PITCH = 150.0  # for audio with no voiced frame


def lite_files(source: str | None, content_source: str) -> list[Path]:
    """Finds or downloads wav2vec2's two files, and then two for each carrier voice."""
    require_packages("lite", "torch", "transformers", "parselmouth", "pyworld")
    content = ["config.json", "model.safetensors"]
    files = fetch_weights(content_source, content, "models.content_weights")
    return files + [file for name in _CARRIERS for file in piper_files(name, source)]


class LiteEngine:
    """The `piper` engine, from the files of `lite_files`."""

    def __init__(self, files: list[Path], device: str) -> None:
        import torch

        self._converter = VoiceConverter(files[:2], device)
        self._carriers = {
            name: PiperSpeaker(files[2 * n : 2 * n + 2], torch.get_num_threads())
            for n, name in enumerate(_CARRIERS, start=1)
        }

    def prepare(self, reference: Samples) -> Voice:
        return self._converter.fit(reference)

    def speak(self, line: Line, voice: Voice) -> Samples:
        """One take. Carriers near the target's pitch take turns, and later takes vary the pace."""
        pitch = float(voice["pitch"])
        names = _LOW_CARRIERS if pitch < _LOW_VOICE_HZ else _HIGH_CARRIERS
        carrier = self._carriers[names[line.attempt % len(names)]]
        seconds = line.seconds
        if line.attempt >= len(names):
            # Each carrier has had its first try; the same again would fail the same way.
            rng = rng_for(line.seed)
            pitch *= 1 + rng.uniform(-_PITCH_SPREAD, _PITCH_SPREAD)
            seconds *= rng.uniform(0.88, 1.05)
        speech = _say_in(carrier, line.text, seconds)
        if not len(speech):
            return speech
        converted = self._converter.convert(np.pad(speech, _MARGIN), voice, pitch, line.seed)
        return converted[_MARGIN:-_MARGIN]


def _say_in(carrier: PiperSpeaker, text: str, seconds: float) -> Samples:
    """The text in the carrier's voice, about so many seconds long."""
    speech = _first_reading(carrier, text)
    ratio = seconds * RATE / max(len(speech), 1)
    if abs(ratio - 1) > 0.04:
        # Piper rounds each phoneme up to a frame, so length grows more slowly than the scale.
        scale = float(np.clip(_FIRST_SCALE * ratio**1.3, _MIN_SCALE, _MAX_SCALE))
        speech = trim_silence(carrier.say(text, scale))
    return speech


@lru_cache(maxsize=64)
def _first_reading(carrier: PiperSpeaker, text: str) -> Samples:
    """The text at the first pace. It is kept, since every retry by this carrier starts from it."""
    return trim_silence(carrier.say(text, _FIRST_SCALE))


PIPER = EnginePlugin(
    load=LiteEngine,
    licence=LITE_LICENCE,
    hub_name=PIPER_HUB_NAME,
    files=lambda settings: lite_files(settings.engine_weights, settings.content_weights),
    distinct_takes=len(_LOW_CARRIERS),
)


# Converting a voice.


class _Analysis(NamedTuple):
    pitch: Frames  # Hz, 0 where unvoiced
    envelope: Frames
    active: Frames


class VoiceConverter:
    """Gives speech another voice's timbre and pitch. `files` are wav2vec2's config and weights."""

    def __init__(self, files: list[Path], device: str) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model = transformers.Wav2Vec2Model.from_pretrained(
            files[0].parent, num_hidden_layers=max(_LAYERS), local_files_only=True
        )
        self._content_model = model.to(device).eval()

    def fit(self, reference: Samples) -> Voice:
        """Learns from the reference how its speaker's spectral envelope follows what is said."""
        reference = _normalised(reference)
        analysis = _analyse(reference)
        # Rounded as it will be stored, so that a cached voice gives the same take.
        content = self._content(reference, analysis.active)[::2].astype(np.float16)
        envelope = analysis.envelope[::2]
        kernel = np.exp(_cosines(content, content) - 1) + _RIDGE * np.eye(len(content))
        return {
            "content": content,
            "envelope": envelope.astype(np.float32),
            "voiced": analysis.pitch[::2] > 0,
            "active": analysis.active[::2],
            "weights": linalg.solve(kernel, envelope - envelope.mean(axis=0), assume_a="pos"),
            "pitch": np.array(_median_pitch(analysis.pitch)),
        }

    def convert(self, speech: Samples, voice: Voice, pitch: float, seed: int) -> Samples:
        """The speech in a voice that `fit` gave, at a median `pitch` in Hz."""
        speech = _normalised(speech)
        own = _analyse(speech)
        wanted = _predict_envelope(self._content(speech, own.active), own, voice)
        shifted = _change_pitch(speech, _median_pitch(own.pitch), pitch, seed)
        return _filter(shifted, wanted, _analyse(shifted).envelope)

    def _content(self, samples: Samples, active: Frames) -> Frames:
        """What is being said in each frame, as normalised states of wav2vec2."""
        import torch

        whitened = (samples - samples.mean()) / (samples.std() + 1e-7)
        layers: list[list[Frames]] = [[] for _ in _LAYERS]
        centres = []
        start = 0
        for chunk in np.array_split(whitened, -(-len(whitened) // _CHUNK)):
            batch = torch.from_numpy(chunk)[None].to(self._content_model.device)
            with torch.no_grad():
                states = self._content_model(batch, output_hidden_states=True).hidden_states
            for parts, layer in zip(layers, _LAYERS, strict=True):
                parts.append(states[layer][0].cpu().numpy())
            # wav2vec2 looks at 400 samples every 320.
            centres.append(start + 200 + 320 * np.arange(len(layers[0][-1])))
            start += len(chunk)
        known = np.concatenate(centres)
        position = np.interp(np.arange(len(active)) * FRAME, known, np.arange(len(known)))
        before = position.astype(int)
        after = np.minimum(before + 1, len(known) - 1)
        share = (position - before)[:, None].astype(np.float32)
        joined = []
        for parts in layers:
            coarse = np.concatenate(parts)
            fine = coarse[before] * (1 - share) + coarse[after] * share
            fine = (fine - fine[active].mean(axis=0)) / (fine[active].std(axis=0) + 1e-5)
            joined.append(fine / (np.linalg.norm(fine, axis=1, keepdims=True) + 1e-9))
        return np.asarray(np.hstack(joined) / np.sqrt(len(_LAYERS)))


def _normalised(samples: Samples) -> Samples:
    return samples * np.float32(_LEVEL / max(speech_level(samples), 1e-6))


def _cosines(left: Frames, right: Frames) -> Frames:
    return np.asarray(left.astype(np.float32) @ right.astype(np.float32).T, dtype=np.float64)


def _median_pitch(pitch: Frames) -> float:
    return float(np.median(pitch[pitch > 0])) if pitch.any() else _USUAL_PITCH


def _analyse(samples: Samples) -> _Analysis:
    import parselmouth
    import pyworld

    wave = samples.astype(np.float64)
    times = np.arange(len(wave) // FRAME + 1) * FRAME / RATE
    track = parselmouth.Sound(wave, RATE).to_pitch(FRAME / RATE, _PITCH_FLOOR, _PITCH_CEILING)
    frequencies = np.pad(track.selected_array["frequency"], 1)
    nearest = np.rint((times - track.x1) / track.dx).astype(int) + 1
    pitch = frequencies[np.clip(nearest, 0, len(frequencies) - 1)]
    power = pyworld.cheaptrick(wave, pitch, times, RATE, fft_size=_FFT) + 1e-10
    active = np.append(active_frames(samples), False)
    envelope = pyworld.code_spectral_envelope(power, RATE, _COEFFICIENTS)
    return _Analysis(pitch, envelope, active if active.any() else ~active)


def _predict_envelope(content: Frames, own: _Analysis, voice: Voice) -> Frames:
    """The target's spectral envelope for each frame: a regression, blended with nearest frames."""
    known = voice["envelope"].astype(np.float64)
    cosines = _cosines(content, voice["content"])
    regressed = np.exp(cosines - 1) @ voice["weights"] + known.mean(axis=0)
    cosines -= _VOICING_PENALTY * ((own.pitch > 0)[:, None] != voice["voiced"])
    nearest = np.argpartition(-cosines, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    envelope = (1 - _NEIGHBOUR_SHARE) * regressed + _NEIGHBOUR_SHARE * known[nearest].mean(axis=1)

    # Averaging flattens speech, so give it the target's spread back.
    mean = envelope[own.active].mean(axis=0)
    gain = known[voice["active"]].std(axis=0) / (envelope[own.active].std(axis=0) + 1e-9)
    envelope = mean + (envelope - mean) * np.clip(gain, 1, _MAX_VARIANCE_GAIN)

    own_energy = own.envelope[:, 0] - own.envelope[own.active, 0].mean() + mean[0]
    envelope[:, 0] += _OWN_ENERGY_SHARE * (own_energy - envelope[:, 0])
    return np.asarray(envelope)


def _change_pitch(speech: Samples, pitch: float, to_pitch: float, seed: int) -> Samples:
    import parselmouth

    # Praat draws random periods for unvoiced stretches.
    parselmouth.praat.run(f"random_initializeWithSeedUnsafelyButPredictably({seed:d})")
    formant_ratio = (to_pitch / pitch) ** 0.25
    sound = parselmouth.praat.call(
        parselmouth.Sound(speech.astype(np.float64), RATE),
        "Change gender",
        _PITCH_FLOOR,
        _PITCH_CEILING,
        formant_ratio,
        to_pitch,
        1.0,  # the pitch range stays
        1.0,  # and so does the length
    )
    shifted = sound.values[0].astype(np.float32)[: len(speech)]
    return np.pad(shifted, (0, len(speech) - len(shifted)))


def _filter(speech: Samples, wanted: Frames, actual: Frames) -> Samples:
    """The speech, filtered from its `actual` spectral envelope to the `wanted` one."""
    import pyworld

    difference = ndimage.gaussian_filter1d(wanted - actual, sigma=1, axis=0)
    power_gain = pyworld.decode_spectral_envelope(np.ascontiguousarray(difference), RATE, _FFT)
    transform = signal.ShortTimeFFT(signal.get_window("hann", 512), FRAME, RATE, mfft=_FFT)
    spectrum = transform.stft(speech)
    frames = np.clip(np.arange(spectrum.shape[1]) + transform.p_min, 0, len(power_gain) - 1)
    filtered = transform.istft(spectrum * np.sqrt(power_gain[frames].T), k1=len(speech))
    return np.asarray(filtered, dtype=np.float32)
