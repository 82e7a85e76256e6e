"""A user's own recordings, as tones, with one guest who is in few of the clips.

Zelda speaks early in `monday`, laughs once late in it and once in `tuesday`, and is not in
`friday`, which can only borrow her voice. Nothing here comes from hearbuild's own reading.
"""

import io
import json
import random
import zipfile

import numpy as np
import pyarrow.parquet as pq
import soundfile

from standins.tones import NOUNS, RATE, fake_build, tone

HERTZ = {"Zelda": 2100, "Annika": 300, "Boris": 500, "Carmen": 700, "Dmitri": 900}
HERTZ |= {"Elif": 1100, "Farid": 1300, "Greta": 1500}
CASTS = {
    "monday": ["Annika", "Boris", "Carmen"],
    "tuesday": ["Dmitri", "Elif", "Farid"],
    "friday": ["Annika", "Elif", "Greta"],
}
SETTINGS = (
    *("rights.may_clone_custom=true", "reading.global_speakers=true", "preset=cash"),
    *("questions.mix={CVA: 1, VCA: 1, VC: 1}", "questions.per_task=1", "clips.max_seconds=50"),
)


def write_calls(folder):
    folder.mkdir()
    for name, cast in CASTS.items():
        rng = random.Random(name)
        parts, lines, time = [], ["start,end,speaker,text"], 0.0
        for index in range(40):
            speaker, text = rng.choice(cast), " ".join(rng.sample(NOUNS, 7))
            seconds = round(rng.uniform(2.5, 4), 2)
            if name == "monday" and index < 10 and index % 2:
                speaker = "Zelda"
            elif name != "friday" and index == 33:
                speaker, text, seconds = "Zelda", "[laughs]", 1.0
            parts += [np.zeros(RATE // 2), tone(HERTZ[speaker], seconds)]
            lines.append(f"{time + 0.5:.2f},{time + 0.5 + seconds:.2f},{speaker},{text}")
            time += 0.5 + seconds
        soundfile.write(folder / f"{name}.wav", np.concatenate([*parts, np.zeros(RATE)]), RATE)
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return folder


def build_calls(corpus, out, *assignments, models=None):
    return fake_build(
        corpus,
        out,
        *(*SETTINGS, "release.shard_megabytes=4", *assignments),
        corpus_name="custom",
        models=models,
    )


def own_names(records, work):
    """Of the records' recordings, by the folder's private map."""
    names = json.loads((work / "rights/aliases.json").read_text())["names"]
    return {names[record.recording_id].removeprefix("custom/") for record in records}


def sounds(audio, hertz):
    """Whether that tone holds for half a second, even faintly. A click or a spoken cue does not."""
    samples = soundfile.read(io.BytesIO(audio), dtype="float32")[0]
    frames = np.pad(samples, (0, 8000 - len(samples) % 2000)).reshape(-1, 2000)
    band = np.abs(np.fft.rfft(frames * np.hanning(2000)))[:, hertz // 8 - 5 : hertz // 8 + 6] / 500
    runs = np.lib.stride_tricks.sliding_window_view(band, 4, axis=0)
    return bool(((runs.min(axis=2) > 0.003) & (runs.min(axis=2) > 0.9 * runs.max(axis=2))).any())


def rows_with(hertz, folder):
    found, seen = set(), {}
    for file in folder.rglob("*.parquet"):
        for row in pq.read_table(file).to_pylist():
            for audio in (c["bytes"] for c in row.values() if isinstance(c, dict) and "bytes" in c):
                if audio not in seen:
                    seen[audio] = sounds(audio, hertz)
                if seen[audio]:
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
