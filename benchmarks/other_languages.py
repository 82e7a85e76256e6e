"""The word gate on real Spanish, and a Mandarin build with real gates.

    python benchmarks/other_languages.py spanish FOLDER [WHISPER]
    python benchmarks/other_languages.py mandarin OUT KOKORO_VOICES

`spanish` takes FLAC files with TextGrids in GAT 2 notation. It hears each untouched line, and
judges that against the line's own text and against the text with one word changed.

`mandarin` has Kokoro speak a model-written conversation, and builds it as a `custom` corpus. The
engine is a stand-in that clones nothing: it speaks in the Kokoro voice nearest to the reference.
"""

import csv
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from hearbuild import load_settings
from hearbuild.audio.io import RATE, read_span
from hearbuild.audio.measures import trim_silence
from hearbuild.cache import Cache
from hearbuild.corpora.formats import read_transcript
from hearbuild.gates.gate import FittedTake, GateContext, Thresholds
from hearbuild.gates.words import WORD_GATE
from hearbuild.languages import find_language
from hearbuild.models.engines import EnginePlugin
from hearbuild.models.registry import GateModels, find_transcriber, on_demand
from hearbuild.models.speaker import Ge2eVerifier, ge2e_files
from hearbuild.models.tts.onnx_speakers import SLOWEST_SCALE, Kokoro, kokoro_files
from hearbuild.timeline import Span, Track

VOICES = ("zf_xiaoxiao", "zf_xiaoyi", "zm_yunjian", "zm_yunxi")
OPENINGS = ("我觉得", "我们应该", "大家最好", "经理希望", "我建议", "公司打算")
TIMES = ("今天下午", "明天上午", "下个星期", "这个周末", "月底以前")
TOPICS = (
    *("讨论一下产品的价格", "检查所有的设备", "给客户打电话", "重新安排会议时间"),
    *("准备新的计划", "解决停车的问题", "了解学生的情况", "完成市场调查"),
)
CONVERSATION_SECONDS = 180


def without_notation(text):
    text = re.sub(r"\(\(.*?\)\)|<<[^>]*>|\([-.\d]+\)|°h+|h+°", " ", text)
    return " ".join(re.sub(r"[][():!\u00b4`\u0294>=]", "", text).replace("_", " ").lower().split())


def spanish_lines(folder):
    """Those that could be a slot: of five words and 1.5 s, that nobody talks over."""
    for path in sorted(Path(folder).glob("*.TextGrid")):
        for session in read_transcript(path).sessions.values():
            for segment in session.segments:
                text, (start, end) = without_notation(segment.text or ""), segment.span
                if (
                    "[" not in (segment.text or "")
                    and len(text.split()) >= 5
                    and end - start >= 1.5
                ):
                    yield text, read_span([Track(path.with_suffix(".flac"))], Span(start, end))


def spanish(folder, whisper="openai/whisper-small"):
    settings = load_settings(assignments=["models=lite", f"models.whisper={whisper}"])
    language, rng, counts = find_language("es"), random.Random(0), Counter()
    weights = find_transcriber(settings.models).listening_for(language)
    lines = list(spanish_lines(folder))
    vocabulary = sorted({word for text, _ in lines for word in language.usual_words(text)})
    with tempfile.TemporaryDirectory() as scratch:
        models = GateModels(None, on_demand(weights, "cpu", 1))
        context = GateContext(models, Thresholds.of(settings), Cache(Path(scratch)), language)
        for text, samples in lines:
            words = language.usual_words(text)
            at = rng.randrange(len(words))
            words[at] = rng.choice([word for word in vocabulary if word != words[at]])
            takes = [FittedTake(samples, text), FittedTake(samples, " ".join(words))]
            own, changed = WORD_GATE.run(takes, context)
            errors = language.compare(text, own.scores.heard_text)
            counts.update(errors=errors.errors, words=errors.words, exact=not errors.errors)
            counts.update(passed=own.reason is None, changed=changed.reason is None)
            print(f"{own.reason or 'passed':18} {text}\n{'':18} {own.scores.heard_text}")
    print(
        f"Of {len(lines)} lines, {counts['exact']} have WER 0 and {counts['passed']} pass. "
        f"{counts['errors']} of {counts['words']} words are wrong. With a word changed, "
        f"{counts['changed']} pass."
    )


class NearestVoice:
    def __init__(self, files, device, language):
        model, tokenizer, *self.voices = files
        self.kokoro, self.verifier = (
            Kokoro(model, tokenizer),
            Ge2eVerifier(ge2e_files(None), device),
        )
        said = (self.kokoro.say(find_language(language).sound_check, v) for v in self.voices)
        self.embeddings = np.array([self.verifier.embed(each) for each in said])

    def prepare(self, reference):
        return {"nearest": np.argmax(self.embeddings @ self.verifier.embed(reference))}

    def speak(self, line, voice):
        file = self.voices[int(voice["nearest"])]
        usual = len(trim_silence(self.kokoro.say(line.text, file))) / RATE
        retry = 1 + random.Random(line.seed).uniform(-0.08, 0.08) * bool(line.attempt)
        scale = max(line.seconds / usual, 0.7) * retry
        return self.kokoro.say(line.text, file, min(scale, SLOWEST_SCALE))


NEAREST_VOICE = EnginePlugin(
    load=NearestVoice,
    licence="Apache-2.0. This stand-in clones nothing, and picks Kokoro's nearest stock voice",
    hub_name="Kokoro-82M",
    files=lambda settings: kokoro_files(VOICES, voice_source=settings.kokoro_voices),
    languages=["zh"],
)


def speak_conversation(folder, voices):
    model, tokenizer, *files = kokoro_files(VOICES, voice_source=voices)
    kokoro, rng = Kokoro(model, tokenizer), random.Random(0)
    sentences = ["".join(parts) + "。" for parts in product(OPENINGS, TIMES, TOPICS)]
    rng.shuffle(sentences)
    parts, rows, now, speaker = [], [("speaker", "start", "end", "text")], 0.0, 0
    while now < CONVERSATION_SECONDS:
        speaker = speaker if rng.random() < 0.2 else (speaker + rng.randint(1, 3)) % len(VOICES)
        speech = trim_silence(kokoro.say(text := sentences.pop(), files[speaker]))
        parts += [np.zeros(int(0.7 * RATE), np.float32), speech]
        start, now = now + 0.7, now + 0.7 + len(speech) / RATE
        rows.append((VOICES[speaker], f"{start:.3f}", f"{now:.3f}", text))
    samples = np.concatenate([*parts, np.zeros(RATE, np.float32)])
    folder.mkdir(parents=True)
    room = np.random.default_rng(0).normal(0, 3e-4, len(samples))
    soundfile.write(folder / "talk.flac", samples + room, RATE)
    with (folder / "talk.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def mandarin(out, voices):
    corpus, work, site = (Path(out).resolve() / name for name in ("corpus", "work", "site"))
    if not corpus.exists():
        speak_conversation(corpus, voices)
    (installed := site / "nearest_voice-1.dist-info").mkdir(parents=True, exist_ok=True)
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: nearest-voice\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(
        "[hearbuild.engines]\nnearest-voice = other_languages:NEAREST_VOICE\n"
    )
    paths = [str(site), str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    chosen = (
        *("models.engine=nearest-voice", f"models.kokoro_voices={voices}"),
        *("rights.may_clone_custom=true", "clips.max_seconds=70"),
    )
    build = [
        *("build", "--preset", "hear", "--models", "lite", "--workers", "1"),
        *("--corpus", f"custom={corpus}", "--out", work),
        *(part for assignment in chosen for part in ("--set", assignment)),
    ]
    for command in (build, ["verify", work / "release"]):
        subprocess.run(
            [sys.executable, "-m", "hearbuild", *command],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            check=True,
        )


if __name__ == "__main__":
    {"spanish": spanish, "mandarin": mandarin}[sys.argv[1]](*sys.argv[2:])
