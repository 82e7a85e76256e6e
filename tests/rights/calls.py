"""A user's own recordings, as tones, with one guest who is in few of the clips.

Zelda speaks early in `monday`, laughs once late in it and once in `tuesday`, and is not in
`friday`, which can only borrow her voice. Nothing here comes from hearbuild's own reading.
"""

import hashlib
import io
import json
import random
import zipfile

import numpy as np
import pyarrow.parquet as pq
import soundfile

from standins.tones import NOUNS, RATE, ToneModels, fake_build, tone

HERTZ = {"Zelda": 2100, "Annika": 300, "Boris": 500, "Carmen": 700, "Dmitri": 900}
HERTZ |= {"Elif": 1100, "Farid": 1300, "Greta": 1500}
CASTS = {
    "monday": ["Annika", "Boris", "Carmen"],
    "tuesday": ["Dmitri", "Elif", "Farid"],
    "friday": ["Annika", "Elif", "Greta"],
}
SETTINGS = (
    "preset=cash",
    "rights.may_clone_custom=true",
    "reading.global_speakers=true",
    "questions.mix={CVA: 1, VCA: 1, VC: 1}",
    "questions.per_task=1",
    # A build's time goes with its audio. This gives about four clips of each recording.
    "clips.min_seconds=14",
    "clips.max_seconds=20",
    "release.shard_megabytes=1",
)
_TURNS = 20
_LAUGHS_AT = {"monday": 15, "tuesday": 12}
_steady_bands = {}  # by the hash of the audio, since most tests hear copies of one build


def write_calls(folder):
    folder.mkdir()
    for name, cast in CASTS.items():
        rng = random.Random(name)
        parts, lines, time = [], ["start,end,speaker,text"], 0.0
        for index in range(_TURNS):
            speaker, text = rng.choice(cast), " ".join(rng.sample(NOUNS, 6))
            seconds = rng.choice([2.25, 2.5, 2.7, 3.0])
            if name == "monday" and index < 6 and index % 2:
                speaker, seconds = "Zelda", 3.6  # enough to clone her from
            elif index == _LAUGHS_AT.get(name):
                speaker, text, seconds = "Zelda", "[laughs]", 1.0
            parts += [np.zeros(RATE // 2), tone(HERTZ[speaker], seconds)]
            lines.append(f"{time + 0.5:.2f},{time + 0.5 + seconds:.2f},{speaker},{text}")
            time += 0.5 + seconds
        soundfile.write(folder / f"{name}.wav", np.concatenate([*parts, np.zeros(RATE)]), RATE)
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return folder


def build_calls(corpus, out, *assignments, models=None):
    models = models or ToneModels(garbles=lambda line: False)
    return fake_build(corpus, out, *SETTINGS, *assignments, corpus_name="custom", models=models)


def own_names(records, work):
    """Of the records' recordings, by the folder's private map."""
    names = json.loads((work / "rights/aliases.json").read_text())["names"]
    return {names[record.recording_id].removeprefix("custom/") for record in records}


def sounds(audio, hertz):
    """Whether that tone holds for half a second, even faintly. A click or a spoken cue does not."""
    if (key := hashlib.sha256(audio).digest()) not in _steady_bands:
        _steady_bands[key] = _find_steady_bands(audio)
    return bool(_steady_bands[key][hertz // 8 - 5 : hertz // 8 + 6].any())


def _find_steady_bands(audio):
    """For each band of 8 Hz, whether it keeps its level through four frames in a row."""
    samples = soundfile.read(io.BytesIO(audio), dtype="float32")[0]
    frames = np.pad(samples, (0, 8000 - len(samples) % 2000)).reshape(-1, 2000)
    levels = np.abs(np.fft.rfft(frames * np.hanning(2000))) / 500
    runs = np.stack([levels[:-3], levels[1:-2], levels[2:-1], levels[3:]])
    lowest = runs.min(axis=0)
    return ((lowest > 0.003) & (lowest > 0.9 * runs.max(axis=0))).any(axis=0)


def rows_with(hertz, folder):
    found = set()
    for file in folder.rglob("*.parquet"):
        for row in pq.read_table(file).to_pylist():
            for audio in (c["bytes"] for c in row.values() if isinstance(c, dict) and "bytes" in c):
                if sounds(audio, hertz):
                    found.add(row["question_id"])
    return found


def files_with(hertz, folder):
    """As audio, as the fake engine's prepared voice, or as the fake verifier's embedding."""
    found = []
    for file in (path for path in folder.rglob("*") if path.is_file()):
        if file.read_bytes()[:4] in (b"fLaC", b"RIFF"):
            found += [file] * bool(sounds(file.read_bytes(), hertz))
        elif file.suffix != ".parquet" and zipfile.is_zipfile(file):
            with np.load(file) as stored:
                found += [file] * bool(
                    ("flac" in stored and sounds(stored["flac"].tobytes(), hertz))
                    or ("hertz" in stored and abs(stored["hertz"] - hertz) < 60)
                    or ("vector" in stored and abs(50 * stored["vector"].argmax() - hertz) < 60)
                )
    return found
