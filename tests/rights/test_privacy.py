import shutil

import pyarrow.parquet as pq

from hearbuild import verify
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.rights.provenance import Aliases
from hearbuild.storage.workfolder import WorkFolder
from tests.releases import read_records
from tests.rights.calls import HERTZ, build_calls


def test_a_release_of_a_users_corpus_names_no_speaker_and_no_path(calls, tmp_path):
    corpus = shutil.copytree(calls, tmp_path / "corpus")
    for file in list(corpus.glob("monday.*")):
        file.rename(file.with_stem("interviewBoris_2024"))
    (tmp_path / "mine.yaml").write_text("target: participant")
    (tmp_path / "no.txt").write_text("Greta")
    release = build_calls(
        corpus,
        tmp_path / "work",
        *(f"swaps.recipes=[{tmp_path}/mine.yaml]", f"rights.do_not_clone={tmp_path}/no.txt"),
        *("rights.exclude_speakers=Zelda", "rights.blocklist=Secret"),
        f"reading.diarizer={tmp_path}/not-there",
    ).release
    text = (release / "README.md").read_text() + (release / "manifest.json").read_text()
    for file in release.rglob("*.parquet"):
        table = pq.read_table(file)
        for row in table.to_pylist():
            text += str([c.get("path", c) if isinstance(c, dict) else c for c in row.values()])
    assert [name for name in (*HERTZ, "Secret", tmp_path.name) if name in text] == []

    alias = Aliases.of(WorkFolder(release.parent)).alias("custom/interviewBoris_2024")
    assert alias in {record.recording_id for record in read_records(release)}
    assert take_down_in(release, [], [alias]).found == ["custom/interviewBoris_2024"]
    assert alias not in (release / "manifest.json").read_text()
    assert verify(release).problems == ()
