"""Finding a Whisper checkpoint, loading it, and converting it once for faster-whisper."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hearbuild.errors import InputError
from hearbuild.models.runtime import fetch_weights, require_packages
from hearbuild.storage.files import expand_home
from hearbuild.storage.hashing import digest

_HUB_FILES = ("model.safetensors", "config.json", "generation_config.json")
_CT2_WEIGHTS = "model.bin"
_CT2_FILES = ("config.json", "vocabulary.json", "tokenizer.json", _CT2_WEIGHTS)
_CONVERSION_VERSION = 1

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
    """The input of the encoder's first block. Its own `forward` refuses a window under 30 s."""
    from torch.nn.functional import gelu

    states = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).permute(0, 2, 1)
    return (states + encoder.positional_embedding[: states.shape[1]]).to(mel.dtype)


def _openai_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def tokenizer_for(multilingual: bool, languages: int, language: str = "en") -> Any:
    """Whisper's tokenizer, set to transcribe `language`, which is Whisper's own code.

    `languages` is how many the model knows. Raises `InputError` if this one is not among them.
    """
    from whisper.tokenizer import LANGUAGES, get_tokenizer

    if language not in (list(LANGUAGES)[:languages] if multilingual else ["en"]):
        raise InputError(
            f"This Whisper does not know the language {language}. Set models.whisper to one that "
            "does, such as openai/whisper-large-v3."
        )
    return get_tokenizer(
        multilingual, num_languages=languages, language=language, task="transcribe"
    )


@contextmanager
def keeping_threads() -> Iterator[None]:
    """Restores torch's thread count after a block that computes Whisper's word times.

    Those start numba, which hands torch's OpenMP every core. Workers would then fight for the
    cores, and a take's last bits would depend on what ran before.
    """
    import torch

    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def is_converted(source: str) -> bool:
    """Whether `source` is a folder with a CTranslate2 model."""
    return (expand_home(source) / _CT2_WEIGHTS).is_file()


def faster_whisper_files(source: str, *, for_torch_too: bool = False) -> list[Path]:
    """A ready CTranslate2 model's files, or else a checkpoint's, which torch can load too."""
    require_packages("faster-whisper", "torch", "whisper", "faster_whisper")
    if for_torch_too or not is_converted(source):
        return whisper_files(source)
    has_text = (expand_home(source) / "vocabulary.txt").is_file()
    vocabulary = "vocabulary.txt" if has_text else "vocabulary.json"
    # Without a tokenizer.json, faster-whisper would fetch another model's from the hub.
    names = (_CT2_WEIGHTS, "config.json", vocabulary, "tokenizer.json")
    return fetch_weights(source, names, "models.whisper")


def converted_folder(files: Sequence[Path], hashes: Sequence[str]) -> Path:
    """The folder with the checkpoint in CTranslate2's form, which is converted on first use.

    It takes no lock: workers that start together each convert, and all write the same bytes.
    """
    from huggingface_hub.constants import HF_HOME

    if files[0].name == _CT2_WEIGHTS:
        return files[0].parent
    home = expand_home(os.environ.get("HF_HOME") or HF_HOME)
    folder = home / "hearbuild" / "faster-whisper" / digest(_CONVERSION_VERSION, hashes)
    if not all((folder / name).is_file() for name in _CT2_FILES):
        model = load_whisper(list(files), "cpu")
        try:
            _publish(model, folder)
        except OSError as error:
            raise InputError(
                f"{folder}: cannot hold Whisper as converted for faster-whisper "
                f"({error.strerror}). Make room, or set HF_HOME to a folder that you can write."
            ) from error
    return folder


def _publish(model: Any, folder: Path) -> None:
    """Converts the model into the folder.

    Each file appears whole, by a hard link, which never replaces one that is being read.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".converting-", dir=folder.parent) as scratch:
        _write(model, Path(scratch))
        for name in _CT2_FILES:
            draft = Path(scratch) / name
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            try:
                os.link(draft, folder / name)
            except FileExistsError:
                continue
            except OSError:  # a file system without links
                draft.replace(folder / name)


def _write(model: Any, folder: Path) -> None:
    """Writes the model in CTranslate2's form.

    That library's own converter needs the hub's tokenizer files, and reads no `.pt` file.
    """
    from ctranslate2.specs import WhisperSpec

    dims, tokenizer = model.dims, tokenizer_for(model.is_multilingual, model.num_languages)
    spec = WhisperSpec(dims.n_audio_layer, dims.n_audio_head, dims.n_text_layer, dims.n_text_head)
    _set_encoder(spec.encoder, model.encoder)
    _set_decoder(spec.decoder, model.decoder)
    spec.config.suppress_ids = list(tokenizer.non_speech_tokens)
    spec.config.suppress_ids_begin = [*tokenizer.encode(" "), tokenizer.eot]
    spec.config.lang_ids = sorted(tokenizer.all_language_tokens)
    spec.config.alignment_heads = model.alignment_heads.indices().T.tolist()
    vocabulary = _vocabulary(tokenizer.encoding)
    vocabulary.save(str(folder / "tokenizer.json"))
    spec.register_vocabulary([vocabulary.id_to_token(n) for n in range(dims.n_vocab)])
    spec.validate()
    spec.optimize(quantization="float16")  # as OpenAI published them; int8 is made on loading
    spec.save(str(folder))


def _set_encoder(spec: Any, encoder: Any) -> None:
    _set_linear(spec.conv1, encoder.conv1)
    _set_linear(spec.conv2, encoder.conv2)
    spec.position_encodings.encodings = _array(encoder.positional_embedding)
    _set_norm(spec.layer_norm, encoder.ln_post)
    for layer, block in zip(spec.layer, encoder.blocks, strict=True):
        _set_block(layer, block)


def _set_decoder(spec: Any, decoder: Any) -> None:
    spec.embeddings.weight = spec.projection.weight = _array(decoder.token_embedding.weight)
    spec.position_encodings.encodings = _array(decoder.positional_embedding)
    _set_norm(spec.layer_norm, decoder.ln)
    for layer, block in zip(spec.layer, decoder.blocks, strict=True):
        _set_block(layer, block)
        cross = block.cross_attn
        _set_norm(layer.attention.layer_norm, block.cross_attn_ln)
        _set_linear(layer.attention.linear[0], cross.query)
        _set_linear(layer.attention.linear[1], cross.key, cross.value)
        _set_linear(layer.attention.linear[2], cross.out)


def _set_block(layer: Any, block: Any) -> None:
    own = block.attn
    _set_norm(layer.self_attention.layer_norm, block.attn_ln)
    _set_linear(layer.self_attention.linear[0], own.query, own.key, own.value)
    _set_linear(layer.self_attention.linear[1], own.out)
    _set_norm(layer.ffn.layer_norm, block.mlp_ln)
    _set_linear(layer.ffn.linear_0, block.mlp[0])
    _set_linear(layer.ffn.linear_1, block.mlp[2])


def _set_linear(spec: Any, *fused: Any) -> None:
    import torch

    biases = [torch.zeros(len(part.weight)) if part.bias is None else part.bias for part in fused]
    spec.weight = _array(torch.cat([part.weight for part in fused]))
    spec.bias = _array(torch.cat(biases))


def _set_norm(spec: Any, norm: Any) -> None:
    spec.gamma, spec.beta = _array(norm.weight), _array(norm.bias)


def _array(tensor: Any) -> Any:
    return tensor.detach().half().numpy()


def _vocabulary(encoding: Any) -> Any:
    """A tokenizer that only names the tokens. Text is encoded by openai-whisper's own."""
    from tokenizers import Tokenizer, models

    names = (
        encoding.decode_single_token_bytes(n).decode("latin-1") for n in range(encoding.n_vocab)
    )
    return Tokenizer(models.BPE({name: n for n, name in enumerate(names)}, []))
