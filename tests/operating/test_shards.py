import os
import subprocess
from contextlib import ExitStack

import pytest

from hearbuild import BuildError, InputError, verify
from hearbuild.pipeline.partitions import Partition, settings_to_pack
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.take_log import read_log
from standins.tones import fake_build, one_partition
from tests.faked_processes import TESTS, faked_environment, running
from tests.operating.conftest import SETTINGS, content


def run_shard(unbroken, out, shard, *more):
    part = Partition.parse(shard)
    return fake_build(unbroken.corpus, out, *SETTINGS, *more, driver=one_partition(*part))


def pack(unbroken, out, *more, partial=False, **how):
    return fake_build(
        unbroken.corpus, out, *SETTINGS, *more, packing="partial" if partial else "whole", **how
    )


@pytest.mark.slow
def test_three_shards_at_once_and_pack_give_the_rows_of_a_local_build(unbroken, cli, tmp_path):
    environment, out = faked_environment(tmp_path), tmp_path / "out"
    build = ("hearbuild", "build", "--config", unbroken.config, "--out", out, "--workers", 1)
    with ExitStack() as stack:
        shards = [
            stack.enter_context(running(tmp_path, environment, *build, "--shard", f"{n}/3"))
            for n in (1, 2, 3)
        ]
        assert [shard.wait(600) for shard in shards] == [0] * 3, (tmp_path / "log").read_text()
    assert not (out / "release").exists()
    made = [{line.swap_id for line in read_log(log)} for log in out.glob("shards/*.jsonl")]
    assert all(made)
    assert sum(map(len, made)) == len(set.union(*made))

    packed = cli("pack", out, "--workers", 1, env=environment)
    assert packed.returncode == 0, packed.stderr
    assert content(out / "release") == unbroken.content


def test_a_row_target_gives_the_same_rows_in_more_shards_than_recordings(unbroken, tmp_path):
    whole = fake_build(unbroken.corpus, tmp_path / "whole", *SETTINGS, "target_rows=20")
    for index in range(4):
        run_shard(unbroken, tmp_path / "parts", f"{index}/4", "target_rows=20")
    packed = pack(unbroken, tmp_path / "parts", "target_rows=20")
    assert content(packed.release) == content(whole.release)


def test_pack_names_the_missing_shards_and_partial_releases_without_them(unbroken, tmp_path):
    run_shard(unbroken, tmp_path, "1/3")
    with pytest.raises(BuildError, match=r"2 of 3 partitions have not finished.*0/3, 2/3"):
        settings_to_pack(tmp_path, False, ())
    packed = pack(unbroken, tmp_path, partial=True, models=object())
    assert 0 < packed.funnel.pairs < verify(unbroken.work / "release").pairs
    assert verify(packed.release).passed
    assert any("partial" in note for note in packed.notes)


def test_a_shard_counts_only_if_it_finished_with_the_same_settings(unbroken, tmp_path):
    run_shard(unbroken, tmp_path, "0/2", "workers=3", "models.device=cpu")
    for change, missing in (("max_hours=1e-9", "1/2"), ("gates.similarity=0.71", "0/2")):
        run_shard(unbroken, tmp_path, "1/2", change)
        with pytest.raises(BuildError, match=f"1 of 2 partitions.*{missing}"):
            settings_to_pack(tmp_path, False, ())
    assert run_shard(unbroken, tmp_path, "1/2").model_calls == {}
    assert settings_to_pack(tmp_path, False, ()).gates.similarity != 0.71


def test_only_the_same_shard_or_a_whole_build_is_refused_beside_a_shard(unbroken, tmp_path):
    with WorkFolder.open(tmp_path).locked("shard 0/2"):
        assert run_shard(unbroken, tmp_path, "1/2").funnel.swaps_passed
        with pytest.raises(InputError, match=r"another build is running here \(shard 0/2"):
            run_shard(unbroken, tmp_path, "2/2")
        with pytest.raises(InputError, match="another build"):
            pack(unbroken, tmp_path, partial=True)


@pytest.mark.parametrize("text", ["", "3", "4/3", "0/0", "-1/3", "a/b", "1/2/3", "/3", "1/99999"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(InputError, match="write it as I/N"):
        Partition.parse(text)


def test_pack_refuses_a_folder_with_no_build(tmp_path):
    with pytest.raises(InputError, match="no build has run"):
        settings_to_pack(tmp_path / "typo", True, ())
    assert not (tmp_path / "typo").exists()


def test_the_slurm_script_passes_its_arguments_on_whole(tmp_path):
    stand_ins = {
        "sbatch": 'while [[ $1 == --* ]]; do shift; done; SLURM_ARRAY_TASK_ID=1 "$@" >&2; echo 7',
        "hearbuild": 'printf "<%s>" "$@"; echo',
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    run = subprocess.run(
        [TESTS.parent / "flows/slurm.sh", "3", "my runs", "--corpus", "ami=$(a b)"],
        env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stderr.splitlines() == [
        "<build><--out><my runs><--shard><1/3><--corpus><ami=$(a b)>",
        "<pack><my runs>",
    ]


def test_pack_keeps_what_an_earlier_pack_and_the_shards_were_told(unbroken, tmp_path):
    run_shard(unbroken, tmp_path, "0/1", "runner.check_disk=false", "runner.cpu_workers=9")
    runner = settings_to_pack(tmp_path, False, ()).runner
    assert (runner.check_disk, runner.cpu_workers) == (False, None)
    pack(unbroken, tmp_path, "rights.exclude_recordings=[talk0]")
    assert settings_to_pack(tmp_path, False, ()).rights.exclude_recordings == ("talk0",)
