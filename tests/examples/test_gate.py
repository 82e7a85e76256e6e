"""The worked example of examples/levels_gate.py, and what no plug-in gate can do."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
import pytest

from hearbuild import BuildError, InputError, verify
from hearbuild.synthesis.take_log import read_log
from standins.tones import NOUNS, ToneModels, fake_build
from tests.conftest import ROOT
from tests.releases import read_records
from tests.transfer.tones import tone_benchmark, write_tone_bank

EXAMPLE = ROOT / "examples/levels_gate.py"


@dataclass
class Hesitant(ToneModels):
    """Its first take of each swap starts too softly to count as speech, yet is not silent."""

    garbles: object = lambda line: False

    def speak(self, line, voice):
        take = super().speak(line, voice)
        if line.attempt == 0 and line.text.split()[0] in NOUNS:
            take[:12_000] *= np.float32(0.05)
        return take


def gate_file(folder, body):
    lines = ["from hearbuild.gates import Gate", "class Mine(Gate):", "    name = 'mine'"]
    lines += ["    def check(self, take):", f"        {body}", "GATE = Mine()"]
    (folder / "mine.py").write_text("\n".join(lines))
    return f"plugins={folder / 'mine.py'}"


def test_a_gate_with_no_check_is_refused_before_any_take(tone_corpus, tmp_path):
    setting, file = gate_file(tmp_path, "return None"), tmp_path / "mine.py"
    file.write_text(file.read_text().replace("check", "chek"))
    with pytest.raises(InputError, match="mine: define its `check`"):
        fake_build(tone_corpus, tmp_path / "out", setting, models=object())


def test_the_example_rejects_takes_and_is_named_on_the_card(tone_corpus, tmp_path):
    plugin = shutil.copy(EXAMPLE, tmp_path)
    built = fake_build(
        tone_corpus, tmp_path / "out", "limit_clips=2", f"plugins={plugin}", models=Hesitant()
    )
    assert built.funnel.rejections == {"plugin:clean_levels": 2}
    assert ("  rejected, plug-in gate (plugin:clean_levels)", 2) in built.funnel.lines()
    first, second, *_ = read_log(tmp_path / "out/takes.jsonl")
    assert (first.detail, second.reason) == ("it starts after 0.8 s of silence", None)
    assert (
        "the gate `clean_levels`, from the plug-in `levels_gate.py`"
        in (built.release / "README.md").read_text()
    )
    manifest = (built.release / "manifest.json").read_text()
    assert json.loads(manifest)["plugins"][0]["gates"] == ["clean_levels"]
    assert str(tmp_path) not in manifest
    assert verify(built.release).passed


def test_a_new_gate_judges_released_takes_again(tone_corpus, tmp_path):
    def seeds(*assignments):
        built = fake_build(tone_corpus, tmp_path, "limit_clips=2", *assignments, models=Hesitant())
        return {r.swap.seed for r in read_records(built.release) if r.swap}, " ".join(built.notes)

    before, _ = seeds()
    gated, notes = seeds(f"plugins={EXAMPLE}")
    assert gated and gated.isdisjoint(before)
    assert "they were not checked by the gate clean_levels" in notes
    assert seeds()[0] == gated


def test_a_gate_can_neither_pass_a_take_nor_change_one(tone_corpus, tmp_path):
    plugin, size = gate_file(tmp_path, "take.samples[:] = 0"), "limit_clips=1"
    with pytest.raises(BuildError, match="No swap passed"):
        fake_build(
            tone_corpus,
            tmp_path / "garbled",
            size,
            plugin,
            "swaps.spares=0",
            models=ToneModels(lambda line: True),
        )
    shards = [
        [
            file.read_bytes()
            for file in fake_build(tone_corpus, tmp_path / name, size, *more).release.glob("data/*")
        ]
        for name, more in (("plain", []), ("gated", [plugin]))
    ]
    assert shards[0] == shards[1] != []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return True", "mine returned True. Return None"),
        ("1 / 0", r"mine failed \(Zero.* at mine.py, line 5"),
    ],
)
def test_a_faulty_gate_stops_the_build(tone_corpus, tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        fake_build(tone_corpus, tmp_path / "out", "limit_clips=1", gate_file(tmp_path, body))


def test_a_gate_judges_the_lines_of_a_transfer_benchmark(tmp_path):
    plugin, bank = (
        gate_file(tmp_path, "return 'unlucky' if len(take.text) % 4 == 0 else None"),
        write_tone_bank(tmp_path),
    )
    built = tone_benchmark("wdyl", bank, tmp_path / "out", plugin, "target_rows=8")
    assert built.funnel.rejections["plugin:mine"]
    assert "the gate `mine`" in (built.release / "README.md").read_text()
