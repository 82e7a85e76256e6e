"""A released commit's folder of a user's own recordings, from before every one had an alias."""

import os
import subprocess
import sys

import pytest

import hearbuild
from hearbuild.pipeline.kinds import take_down_in
from tests.pipeline.test_regenerating import regenerate
from tests.publishing.conftest import CONTACT
from tests.released import COMMITS
from tests.releases import read_records
from tests.rights.calls import HERTZ, SETTINGS, build_calls, own_names, rows_with, write_calls

MAKE = """
import sys, pathlib
from tests.rights.calls import build_calls
build_calls(*map(pathlib.Path, sys.argv[1:3]), *sys.argv[3:])
"""


@pytest.mark.parametrize("commit", COMMITS)
def test_its_rows_keep_their_ids_and_lose_the_names(released, tmp_path):
    checkout, work = released.root / "checkout", tmp_path / "work"
    paths = os.environ | {"PYTHONPATH": str(checkout)}
    calls = write_calls(tmp_path / "calls")
    make = [sys.executable, "-c", MAKE, calls, work, *SETTINGS, CONTACT]
    subprocess.run(make, cwd=checkout, env=paths, check=True)
    before = {record.question_id: record for record in read_records(work)}
    assert "monday" in {record.recording_id for record in before.values()}
    with pytest.raises(hearbuild.InputError, match="names your own recordings"):
        hearbuild.publish(work, tmp_path / "bucket")

    again = regenerate(work, tmp_path / "again", []).release
    assert {r.clip_id for r in read_records(again)} == {r.clip_id for r in before.values()}
    build_calls(calls, work)
    after = {record.question_id: record for record in read_records(work)}
    for name, record in before.items():
        assert own_names([after[name]], work) == {record.recording_id}
        assert after[name].model_copy(update={"recording_id": record.recording_id}) == record
    assert "monday" not in (work / "release/manifest.json").read_text()

    take_down_in(work, [], ["tuesday"])
    for release in (work / "release", again):
        assert hearbuild.verify(release).passed and not rows_with(HERTZ["Dmitri"], release)
