"""Choosing a device, against stubs of `torch.cuda`."""

from types import SimpleNamespace

import pytest

from hearbuild import load_settings
from hearbuild.errors import InputError
from hearbuild.models import runtime
from hearbuild.models.runtime import Gpu, choose_device, current_gpu, gpu_count, use_gpu
from hearbuild.pipeline import doctor
from hearbuild.pipeline.launch import models_for
from standins.tones import tone_choice
from tests.models.stub_cuda import NO_DRIVER, OLD_DRIVER, stub_cuda

pytestmark = pytest.mark.models


def settings(*assignments):
    return load_settings(None, assignments)


def device_check(*assignments):
    checks = doctor.examine(settings(*assignments), None)
    return next(check for check in checks if check.name == "device")


@pytest.mark.parametrize(
    ("capability", "fault", "named"),
    [
        (80, OLD_DRIVER, r"too old: it has CUDA 12\.4.*needs CUDA 13.*580 or later"),
        (80, "Error 803: system has unsupported display driver", "does not start.*Error 803"),
        (70, None, r"no kernels for GPU 0, Card \(sm_70\)"),
    ],
)
@pytest.mark.parametrize("preset", ["hear", "wdyl"])
def test_an_unusable_gpu_is_refused_before_any_download(
    capability, fault, named, preset, monkeypatch
):
    stub_cuda(monkeypatch, capability, fault=fault)
    monkeypatch.setattr(runtime, "_from_hub", lambda *_: pytest.fail("downloaded"))
    with pytest.raises(InputError, match=f"{named}.*models.device=cpu") as refusal:
        models_for(settings(f"preset={preset}", "models.accept_xtts_licence=true"))
    assert device_check() == doctor.Diagnosis("device", "failed", str(refusal.value))
    assert choose_device(settings("models.device=cpu").models) == "cpu"


@pytest.mark.parametrize(
    ("capability", "kernels", "runs"),
    [
        (89, ["sm_86"], True),
        (80, ["sm_86"], False),
        (120, ["sm_90"], False),
        (120, ["sm_90", "compute_90"], True),
        (90, ["sm_90a"], True),
    ],
)
def test_which_kernels_run_on_a_gpu(capability, kernels, runs, monkeypatch):
    stub_cuda(monkeypatch, capability, kernels=kernels)
    assert (device_check().status == "ok") == runs


def test_a_machine_without_a_gpu_is_warned_and_not_refused(monkeypatch):
    stub_cuda(monkeypatch, fault=NO_DRIVER)
    assert gpu_count() == 0
    assert device_check().status == "warning"
    assert device_check("models=lite").status == "ok"


def test_lite_needs_no_working_gpu_unless_it_labels(monkeypatch):
    stub_cuda(monkeypatch, 80, fault=OLD_DRIVER)
    lite = settings("models=lite").models
    assert choose_device(lite) == "cpu"
    assert "too old" in device_check("models=lite").detail
    with pytest.raises(InputError, match="too old"):
        choose_device(lite, for_labelling=True)


@pytest.mark.parametrize(
    ("assignments", "device", "workers"),
    [
        (["models=full"], "cuda", 2),
        (["models=full", "models.engine=server"], "cuda", 2),
        (["models=full", "workers=5"], "cuda", 5),
        (["models=lite"], "cpu", 16),
        (["models=lite", "models.engine=server"], "cpu", 16),
        (["models=lite", "models.fallback_engines=xtts"], "cuda", 2),
        (["models=lite", "models.device=cuda"], "cuda", 8),
    ],
)
def test_workers_on_a_host_with_two_gpus(assignments, device, workers, monkeypatch):
    from hearbuild.pipeline import runners

    stub_cuda(monkeypatch, 80, 86, gibibytes=8)
    monkeypatch.setattr(runners, "usable_cores", lambda: 16)
    monkeypatch.setattr(runners.psutil, "virtual_memory", lambda: SimpleNamespace(available=1e11))
    chosen = settings(*assignments)
    assert choose_device(chosen.models) == device
    gpus = [Gpu("Card", 8 << 30)] * 2 if device == "cuda" else []
    assert runners.worker_count(chosen, tone_choice(), gpus) == workers


def test_a_worker_takes_up_its_gpu_only_when_it_loads_a_model(monkeypatch):
    taken = stub_cuda(monkeypatch, 80, 80)
    monkeypatch.setattr(runtime, "_own_gpu", None)
    use_gpu(1)
    assert device_check().detail == "2 GPU: Card with 24 GiB"
    assert taken == []
    assert current_gpu() == "cuda:1"
