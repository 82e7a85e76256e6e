import json
import os
import threading

import pytest

from hearbuild import InputError
from hearbuild.storage import leases
from hearbuild.storage.leases import lease


@pytest.fixture(autouse=True)
def _quick_beats(monkeypatch):
    monkeypatch.setattr(leases, "BEAT_SECONDS", 0.02)
    monkeypatch.setattr(leases, "SILENCE_SECONDS", 0.3)


def take(folder):
    return lease(folder, "all", lambda other: True)


def left_behind(folder, **changes):
    with take(folder):
        (file,) = folder.glob(".locks/*")
        holder = json.loads(file.read_text())
    file.write_text(json.dumps(holder | changes))
    return file


def test_a_holder_on_another_machine_keeps_its_lease_while_it_beats(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "SILENCE_SECONDS", 60)
    with take(tmp_path):
        monkeypatch.setattr(leases, "_machine", lambda: "another")
        with pytest.raises(InputError, match="another build"), take(tmp_path):
            pass
        assert len(list(tmp_path.glob(".locks/*"))) == 1


@pytest.mark.parametrize(
    "changes",
    [{"machine": "another"}, {"started": -5.0}, {"pid": 2**22 + 1}],
    ids=["silent elsewhere", "its process id reused", "its process gone"],
)
def test_the_lease_of_a_dead_holder_is_taken_over(tmp_path, changes):
    file = left_behind(tmp_path, **changes)
    os.utime(file, (2**32, 2**32))  # that machine's clock ran ahead
    with take(tmp_path) as after_crash:
        assert after_crash
    assert not list(tmp_path.glob(".locks/*"))


def test_two_that_start_together_never_both_hold_it(tmp_path):
    for _ in range(30):
        start, decided, held = threading.Barrier(2), threading.Barrier(2), []

        def contend(start=start, decided=decided, held=held):
            start.wait()
            try:
                with take(tmp_path):
                    held.append(True)
                    decided.wait()
            except InputError:
                decided.wait()

        threads = [threading.Thread(target=contend) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert len(held) <= 1
