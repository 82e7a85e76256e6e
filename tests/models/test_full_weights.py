"""Opt-in: the real XTTS-v2, ECAPA and Whisper large-v3. Needs about 6 GB of weights."""

import json
import os

import pytest

pytestmark = [
    pytest.mark.full_weights,
    pytest.mark.skipif(
        os.environ.get("HEARBUILD_TEST_FULL") != "1",
        reason="opt-in: set HEARBUILD_TEST_FULL=1, and COQUI_TOS_AGREED=1 if you accept the CPML",
    ),
]


def test_the_full_models_build_gated_pairs(cli, real_data, tmp_path):
    # HEARBUILD_TEST_CONFIG may name a settings file, for weights kept in folders.
    config = os.environ.get("HEARBUILD_TEST_CONFIG")
    build = cli(
        *("build", "--preset", "hear", "--models", "full", "--split", "all", "--out", tmp_path),
        *("--corpus", f"voxmm={real_data / 'readers'}", "--limit-clips", 8),
        *(("--config", config) if config else ()),
    )
    print(build.stdout)
    assert build.returncode == 0, build.stderr
    manifest = json.loads((tmp_path / "release/manifest.json").read_text())
    assert (manifest["models"]["engine"]["kind"], manifest["gates"]["similarity"]) == ("xtts", 0.7)
    assert manifest["counts"]["pairs"] > 0
    assert cli("verify", tmp_path / "release").returncode == 0
