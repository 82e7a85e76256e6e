"""Finding a Whisper checkpoint, and loading it with openai-whisper."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hearbuild.models.weights import fetch_weights, require_packages
from hearbuild.storage.files import expand_home

_HUB_FILES = ("model.safetensors", "config.json", "generation_config.json")

# The hub's checkpoints hold the same tensors as OpenAI's, under other names.
_RENAMES = (
    (r"^model\.", ""),
    (r"\.layers\.", ".blocks."),
    (r"\.self_attn_layer_norm\.", ".attn_ln."),
    (r"\.encoder_attn_layer_norm\.", ".cross_attn_ln."),
    (r"\.final_layer_norm\.", ".mlp_ln."),
    (r"\.self_attn\.", ".attn."),
    (r"\.encoder_attn\.", ".cross_attn."),
    (r"\.q_proj\.", ".query."),
    (r"\.k_proj\.", ".key."),
    (r"\.v_proj\.", ".value."),
    (r"\.out_proj\.", ".out."),
    (r"\.fc1\.", ".mlp.0."),
    (r"\.fc2\.", ".mlp.2."),
    (r"\.embed_positions\.weight", ".positional_embedding"),
    (r"\.embed_tokens\.", ".token_embedding."),
    (r"^encoder\.layer_norm\.", "encoder.ln_post."),
    (r"^decoder\.layer_norm\.", "decoder.ln."),
)


def whisper_files(source: str, setting: str = "models.whisper") -> list[Path]:
    """The files of a hub name, of a folder in the hub's format, or one OpenAI `.pt` file."""
    require_packages("whisper", "torch", "whisper", "safetensors")
    path = expand_home(source)
    return [path.resolve()] if path.is_file() else fetch_weights(source, _HUB_FILES, setting)


def load_whisper(files: list[Path], device: str) -> Any:
    """A `whisper.model.Whisper` from what `whisper_files` gave."""
    import torch
    import whisper
    from safetensors.torch import load_file

    if len(files) == 1:
        model = whisper.load_model(str(files[0]), device=device).eval()
        # OpenAI's files do not say which heads follow the time; its package knows them by name.
        if heads := whisper._ALIGNMENT_HEADS.get(files[0].stem):
            model.set_alignment_heads(heads)
        return model
    tensors, config_file, generation_file = files
    config = json.loads(config_file.read_bytes())
    dimensions = whisper.model.ModelDimensions(
        n_mels=config["num_mel_bins"],
        n_audio_ctx=config["max_source_positions"],
        n_audio_state=config["d_model"],
        n_audio_head=config["encoder_attention_heads"],
        n_audio_layer=config["encoder_layers"],
        n_vocab=config["vocab_size"],
        n_text_ctx=config["max_target_positions"],
        n_text_state=config["d_model"],
        n_text_head=config["decoder_attention_heads"],
        n_text_layer=config["decoder_layers"],
    )
    model = whisper.model.Whisper(dimensions)
    state = {_openai_name(name): tensor for name, tensor in load_file(tensors).items()}
    state.pop("proj_out.weight", None)  # tied to the token embedding
    model.load_state_dict(state)
    if pairs := json.loads(generation_file.read_bytes()).get("alignment_heads"):
        mask = torch.zeros(model.alignment_heads.shape, dtype=torch.bool)
        for layer, head in pairs:
            mask[layer, head] = True
        model.register_buffer("alignment_heads", mask.to_sparse(), persistent=False)
    return model.to(device).eval()


def embedded(encoder: Any, mel: Any) -> Any:
    """What the encoder's first block gets. Its own `forward` would refuse a window under 30 s."""
    from torch.nn.functional import gelu

    states = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).permute(0, 2, 1)
    return (states + encoder.positional_embedding[: states.shape[1]]).to(mel.dtype)


def _openai_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def english_tokenizer(multilingual: bool, languages: int) -> Any:
    from whisper.tokenizer import get_tokenizer

    return get_tokenizer(multilingual, num_languages=languages, language="en", task="transcribe")


@contextmanager
def keeping_threads() -> Iterator[None]:
    """For Whisper's word times. They start numba, which hands torch's OpenMP every core.

    Workers would then fight for the cores, and a take's last bits would depend on what ran before.
    """
    import torch

    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
