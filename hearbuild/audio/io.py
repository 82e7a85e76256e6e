"""Reading and encoding audio. Inside hearbuild it is always 16 kHz mono float32.

Uncompressed audio and FLAC are read in place. Other media cannot be read from the middle quickly
and exactly, so FFmpeg decodes it once into a FLAC file in the user's cache.
"""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from hearbuild.errors import InputError
from hearbuild.storage.files import file_state, private_folder, replacing, user_cache
from hearbuild.storage.hashing import digest
from hearbuild.timeline import Span, Track

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer


RATE = 16_000

# Only these go to libsndfile, which prints errors as it opens a sound MP3.
_PLAIN_HEADERS = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"fLaC", b"NIST", b"caff")
_PLAIN_CODINGS = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_UNKNOWN_FRAMES = 2**62
_SPHERE = "nistsphere"
# Their headers give the true length. That of any other container may be an estimate.
_STATE_THEIR_LENGTH = (_SPHERE, "mov", "flac")
_SECONDS_MISSING = 0.5
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # These lie between MP3 files that were joined.
_MOST_BAD_PACKETS, _MOST_BAD_BYTES = 5, 8192  # More would shift all that follows them.
_MOST_CHANNELS = 8  # of FLAC


Samples = NDArray[np.float32]
Pcm = NDArray[np.int16]

_RESAMPLER_CONTEXT_SECONDS = 0.1  # read on each side of a span, so that its edges resample cleanly
_MAX_CACHED_SECONDS = 12
_BLOCK_SAMPLES = 2**16  # A block that fits the CPU's cache is rounded twice as fast.
_MAX_FLOAT_PEAK = 8  # A loud mix can go somewhat over 1.


def read_span(tracks: Sequence[Track], span: Span) -> Samples:
    """The sum of the tracks over the span, with silence past a track's end."""
    length = sample_at(span.end) - sample_at(span.start)
    mix = np.zeros(length, dtype=np.float32)
    for track in tracks:
        samples = _read_track(track, span)[:length]
        if len(tracks) == 1 and len(samples) == length:
            return np.ascontiguousarray(samples)
        mix[: len(samples)] += samples
    return mix


def _read_track(track: Track, span: Span) -> Samples:
    with _open(track.path) as file:
        rate = file.samplerate
        context = 0.0 if rate == RATE else _RESAMPLER_CONTEXT_SECONDS
        if span.start * rate >= file.frames:
            return np.zeros(0, dtype=np.float32)
        first = max(0, round((span.start - context) * rate))
        # Start on a frame that is a whole sample at our rate too, or every span would be shifted.
        first -= first % (rate // math.gcd(rate, RATE))
        try:
            file.seek(first)
            frames = _read_frames(
                track.path, file, max(0, round((span.end + context) * rate) - first)
            )
        except soundfile.SoundFileError as error:
            raise damaged(track.path, str(error).rstrip(".")) from error
    if track.channel is not None and track.channel >= frames.shape[1]:
        raise InputError(f"{track.path}: has no channel {track.channel}, counting from 0.")
    is_mixed = track.channel is None and frames.shape[1] > 1
    mono = frames.mean(axis=1) if is_mixed else frames[:, track.channel or 0]
    if track.offset or track.gain != 1:
        mono = (mono - np.float32(track.offset)) * np.float32(track.gain)
    return resample(mono, rate)[sample_at(span.start) - sample_at(first / rate) :]


def _open(path: Path) -> soundfile.SoundFile:
    try:
        return soundfile.SoundFile(readable(path))
    except soundfile.SoundFileError as error:
        raise damaged(path, str(error).rstrip(".")) from error


def _read_frames(path: Path, file: soundfile.SoundFile, count: int) -> Samples:
    if file.subtype == "PCM_16":
        # The same samples, several times as fast as libsndfile converts them.
        pcm = file.read(count, "int16", always_2d=True)
        return np.asarray(np.multiply(pcm, np.float32(1 / 32768), dtype=np.float32))
    frames: Samples = file.read(count, "float32", always_2d=True)
    if not np.isfinite(frames).all():
        raise damaged(path, "some samples are not numbers")
    if (peak := float(np.abs(frames).max(initial=0))) > _MAX_FLOAT_PEAK:
        raise InputError(
            f"{path}: its float samples reach {peak:g}, and full scale is 1. They were scaled "
            "wrongly, and would be clipped. Scale them down, or save the file as 16-bit."
        )
    return frames


def read_blocks(tracks: Sequence[Track], seconds: float, block_seconds: int) -> Iterator[Samples]:
    """The first `seconds` of the tracks' sum, in blocks, so that hours need little memory."""
    for start in range(0, int(seconds) + 1, block_seconds):
        yield read_span(tracks, Span(start, min(start + block_seconds, seconds)))


def read_again(tracks: tuple[Track, ...], span: Span) -> Samples:
    """`read_span`, cached for short spans until a file changes. Do not write to the result."""
    try:
        states = tuple(file_state(track.path) for track in tracks)
    except OSError:
        states = None
    if states is None or span.seconds > _MAX_CACHED_SECONDS:
        return read_span(tracks, span)
    return _cached_span(tracks, span, states)


@lru_cache(maxsize=512)
def _cached_span(tracks: tuple[Track, ...], span: Span, _states: object) -> Samples:
    return read_span(tracks, span).copy()  # a view would hold all that was decoded for it


def sample_at(seconds: float) -> int:
    """The index of the sample at this time."""
    return round(seconds * RATE)


def resample(samples: Samples, rate: int, to_rate: int = RATE) -> Samples:
    """Converts samples from `rate` to `to_rate`, both in Hz."""
    if rate == to_rate:
        return samples
    return np.asarray(soxr.resample(samples, rate, to_rate), dtype=np.float32)


def audio_seconds(path: Path) -> float:
    """The length of an audio or video file. A compressed one may have to be decoded first."""
    if seconds := packed_seconds(path):
        return seconds
    with _open(path) as file:
        return float(file.frames / file.samplerate)


def channel_count(path: Path) -> int:
    """How many channels a `Track` of this file can choose from."""
    with _open(path) as file:
        return int(file.channels)


def check_audio(track: Track) -> None:
    """Refuses a file whose end cannot be read, as after a download that broke off."""
    end = audio_seconds(track.path)
    if not len(_read_track(track, Span(max(0.0, end - 1), end))):
        raise damaged(track.path, "it is empty or cut short")


def encode_flac(samples: Samples) -> bytes:
    """The bytes of a 16-bit FLAC file, which is how takes and releases hold audio."""
    return pcm_to_flac(to_pcm(samples))


def pcm_to_flac(pcm: Pcm) -> bytes:
    """As `encode_flac`, for samples that are already rounded to 16 bits."""
    buffer = io.BytesIO()
    soundfile.write(buffer, pcm, RATE, format="FLAC", subtype="PCM_16")
    return buffer.getvalue()


def encode_wav(samples: Samples) -> bytes:
    """The bytes of a 16-bit WAV file, for servers and programs that take no FLAC."""
    buffer = io.BytesIO()
    soundfile.write(buffer, to_pcm(samples), RATE, format="WAV", subtype="PCM_16")
    return buffer.getvalue()


def to_pcm(samples: Samples) -> Pcm:
    """The samples as 16-bit integers, rounded and clipped."""
    pcm = np.empty(samples.shape, np.int16)
    for start in range(0, len(samples), _BLOCK_SAMPLES):
        scaled = samples[start : start + _BLOCK_SAMPLES] * 32768
        np.rint(scaled, out=scaled).clip(-32768, 32767, out=scaled)
        pcm[start : start + _BLOCK_SAMPLES] = scaled
    return pcm


def decode_flac(data: bytes, start: int = 0, stop: int | None = None) -> Samples:
    """Decodes a FLAC file's bytes, from sample `start` to sample `stop`.

    Raises ValueError unless the audio is 16 kHz mono.
    """
    samples, rate = soundfile.read(io.BytesIO(data), start=start, stop=stop, dtype="float32")
    if rate != RATE or samples.ndim != 1:
        raise ValueError("the audio is not 16 kHz mono")
    return np.asarray(samples, dtype=np.float32)


def stated_md5(flac: bytes) -> str:
    """The MD5 of the samples, which the encoder puts in the header."""
    return flac[26:42].hex()


def readable(path: Path) -> Path:
    """The path to read a file's samples from: its own, or that of a decoded copy.

    The copy is made on the first call, and again whenever the file has changed.
    """
    if is_read_in_place(path):
        return path
    source = digest(str(path.resolve()))
    copy = cache_folder() / f"{source}-{digest(file_state(path))}.flac"
    if not copy.is_file():
        try:
            private_folder(user_cache())
            with replacing(copy) as temporary:
                _decode(path, temporary)
            for outdated in set(cache_folder().glob(f"{source}-*")) - {copy}:
                outdated.unlink(missing_ok=True)
        except (OSError, soundfile.SoundFileError) as error:
            raise InputError(
                f"{path}: cannot be decoded into {cache_folder()} ({error}). Make room there, or "
                "set XDG_CACHE_HOME."
            ) from error
    return copy


def _decode(path: Path, target: Path) -> None:
    with _opened(path) as (container, stream):
        channels = stream.channels if 0 < stream.channels <= _MOST_CHANNELS else 1
        with soundfile.SoundFile(
            target, mode="w", samplerate=RATE, channels=channels, subtype="PCM_24", format="FLAC"
        ) as copy:
            for block in _blocks(_frames(path, container, stream), channels):
                copy.write(block)
            seconds = copy.frames / RATE
        is_stated = container.format.name.partition(",")[0] in _STATE_THEIR_LENGTH
        stated = is_stated and _stated_seconds(stream)
        if not seconds or seconds < (stated or 0) - _SECONDS_MISSING:
            raise damaged(path, "it is empty or cut short")


@contextmanager
def _opened(path: Path) -> Iterator[tuple["InputContainer", "AudioStream"]]:
    import av

    # FFmpeg gets this one open file, and no protocol by which a playlist could open another.
    options = {"protocol_whitelist": "none"}
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options=options, metadata_errors="ignore") as container,
        ):
            if not (container.streams.audio and container.streams.audio[0].codec_context):
                raise InputError(f"{path}: has no sound track that can be decoded.")
            yield container, container.streams.audio[0]
    except (av.FFmpegError, OSError) as error:
        raise InputError(
            f"{path}: cannot be read as audio ({error.strerror}). Check that the file is whole."
        ) from error


def _blocks(frames: Iterator["AudioFrame"], channels: int) -> Iterator[NDArray[np.int32]]:
    """Resamples frames into arrays by sample and channel. Joined files may differ in format."""
    import av

    for (_, _, own), alike in groupby(frames, lambda f: (f.format.name, f.rate, f.layout.name)):
        layout = own if av.AudioLayout(own).nb_channels == channels else f"{channels}c"
        resampler = av.AudioResampler("s32", layout, RATE, frame_size=RATE)
        for frame in chain(alike, [None]):
            if frame:
                frame.pts = None
            for block in resampler.resample(frame):
                yield np.asarray(block.to_ndarray(), np.int32).reshape(-1, channels)


def _frames(
    path: Path, container: "InputContainer", stream: "AudioStream"
) -> Iterator["AudioFrame"]:
    """Decodes the stream. A few bad packets are skipped, and more are an error."""
    import av

    bad: list[int] = []
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except av.FFmpegError as error:
            if not bytes(packet).startswith(_TAGS):
                bad.append(packet.size)
            if len(bad) > _MOST_BAD_PACKETS or sum(bad) > _MOST_BAD_BYTES:
                raise damaged(path, "a part of it does not decode") from error


def _stated_seconds(stream: "AudioStream") -> float | None:
    return (
        float(stream.duration * stream.time_base) if stream.duration and stream.time_base else None
    )


def cache_folder() -> Path:
    """Where the decoded copies are kept. A takedown empties it."""
    return user_cache() / "decoded"


def is_read_in_place(path: Path) -> bool:
    """Whether the file is uncompressed audio or FLAC whose header gives its length."""
    return 0 < (_stated_frames(path) or 0) < _UNKNOWN_FRAMES


def _stated_frames(path: Path) -> int | None:
    """The number of frames in the file's header. None unless it is a plain kind of audio."""
    try:
        return _frames_in_header(path, file_state(path))
    except (OSError, ValueError) as error:
        cause = "no such file" if isinstance(error, FileNotFoundError) else error
        raise InputError(f"{path}: cannot be read as audio ({cause}).") from error


@lru_cache(maxsize=1024)
def _frames_in_header(path: Path, _state: object) -> int | None:
    with path.open("rb") as file, suppress(soundfile.SoundFileError):
        if file.read(4) in _PLAIN_HEADERS:
            header = soundfile.info(path)
            return int(header.frames) if header.subtype.startswith(_PLAIN_CODINGS) else None
    return None


def lacks_its_length(path: Path) -> bool:
    """Whether a plain audio file's header gives no length, as when its recorder was killed."""
    return _stated_frames(path) is not None and not is_read_in_place(path)


def packed_seconds(path: Path) -> float | None:
    """The length of a compressed SPHERE file, and None for any other file.

    It comes from the header, so that a plan need not decode the file.
    """
    if is_read_in_place(path):
        return None
    with path.open("rb") as file:
        if file.read(4) != b"NIST":  # Opening a long video would read its whole index.
            return None
    with _opened(path) as (container, stream):
        return _stated_seconds(stream) if container.format.name == _SPHERE else None


def holds_audio(path: Path) -> bool:
    """Whether the file has a sound track that starts to decode, whatever its name says."""
    with suppress(InputError), _opened(path) as (container, stream):
        return next(container.decode(stream), None) is not None
    return False


def damaged(path: Path, cause: str) -> InputError:
    """The error to raise for an audio file that cannot be read to its end."""
    return InputError(f"{path}: the audio is damaged ({cause}). Copy or download it again.")
