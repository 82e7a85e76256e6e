"""What Coqui's own code makes of one line, for tests and benchmarks to compare with."""

from hearbuild.audio.announcements import announcement
from hearbuild.audio.io import RATE, resample


def references(count):
    """Our narrator at several speeds, which a random model takes for different voices."""
    return [resample(announcement("reference"), RATE + 9000 * n, RATE) for n in range(count)]


def _sampling(config):
    named = {name: config[name] for name in ("temperature", "top_k", "top_p")}
    return named | {"repetition_penalty": float(config.repetition_penalty)}


def library_codes(model, prompt, greedy=False):
    import torch

    sampling = _sampling(model.config)
    torch.manual_seed(prompt.seed)
    with torch.inference_mode():
        codes = model.gpt.generate(
            cond_latents=torch.tensor(prompt.style[None], device=model.device),
            text_inputs=torch.tensor([prompt.tokens], device=model.device),
            do_sample=not greedy,
            **({"repetition_penalty": sampling["repetition_penalty"]} if greedy else sampling),
        )
    return codes[0].tolist()


def library_take(model, line, voice, speed=1.0):
    import torch

    style, speaker = (torch.tensor(voice[name]) for name in ("latents", "embedding"))
    torch.manual_seed(line.seed)
    return model.inference(line.text, "en", style, speaker, speed=speed, **_sampling(model.config))
