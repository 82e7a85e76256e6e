"""Random checkpoints in the real libraries' formats: small, or with `full` at the real size."""

import string

import numpy as np
import yaml

END_OF_TEXT = 50257  # Whisper's
# pyannote's powerset classes for three speakers: nobody, each alone, then each pair.
FIRST_SPEAKER, TWO_SPEAKERS = 1, 4

ECAPA_HYPERPARAMETERS = """
pretrained_path: speechbrain/spkrec-ecapa-voxceleb
compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: 80
mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
    std_norm: False
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    input_size: 80
    channels: {channels}
    attention_channels: {attention}
    lin_neurons: 192
classifier: !new:speechbrain.lobes.models.ECAPA_TDNN.Classifier
    input_size: 192
    out_neurons: 2
mean_var_norm_emb: !new:speechbrain.processing.features.InputNormalization
    norm_type: global
    std_norm: False
label_encoder: !new:speechbrain.dataio.encoder.CategoricalEncoder
modules:
    compute_features: !ref <compute_features>
    mean_var_norm: !ref <mean_var_norm>
    embedding_model: !ref <embedding_model>
    mean_var_norm_emb: !ref <mean_var_norm_emb>
    classifier: !ref <classifier>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        embedding_model: !ref <embedding_model>
        mean_var_norm_emb: !ref <mean_var_norm_emb>
        classifier: !ref <classifier>
        label_encoder: !ref <label_encoder>
    paths:
        embedding_model: !ref <pretrained_path>/embedding_model.ckpt
        mean_var_norm_emb: !ref <pretrained_path>/mean_var_norm_emb.ckpt
        classifier: !ref <pretrained_path>/classifier.ckpt
        label_encoder: !ref <pretrained_path>/label_encoder.txt
"""


def write_ecapa(folder, full=False):
    import torch
    from hyperpyyaml import load_hyperpyyaml

    torch.manual_seed(0)
    width, attention = (1024, 128) if full else (32, 16)
    text = ECAPA_HYPERPARAMETERS.format(channels=[width] * 4 + [3 * width], attention=attention)
    (folder / "hyperparams.yaml").write_text(text)
    parts = load_hyperpyyaml(text)
    for name in ("embedding_model", "classifier"):
        torch.save(parts[name].state_dict(), folder / f"{name}.ckpt")
    parts["mean_var_norm_emb"]._save(folder / "mean_var_norm_emb.ckpt")
    parts["label_encoder"].update_from_iterable(["one", "two"])
    parts["label_encoder"].save(folder / "label_encoder.txt")
    return folder


def write_xtts(folder, full=False):
    """In the old form, with a pickled configuration, which Coqui's loader would rewrite.

    It never draws the stop code, so each take runs to its limit.
    """
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from TTS.tts.configs.xtts_config import XttsArgs, XttsConfig
    from TTS.tts.models.xtts import Xtts, _legacy_safe_globals

    special = ["[STOP]", "[UNK]", "[SPACE]", "[START]", "[en]"]
    symbols = [*special, *string.ascii_lowercase, *".,'?"]
    tokenizer = Tokenizer(models.BPE({s: n for n, s in enumerate(symbols)}, [], unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(special)
    tokenizer.save(str(folder / "vocab.json"))
    small = {
        "gpt_layers": 2,
        "gpt_n_model_channels": 64,
        "gpt_n_heads": 2,
        "gpt_max_audio_tokens": 25,
        "decoder_input_dim": 64,
    }
    arguments = XttsArgs(
        gpt_num_audio_tokens=1026,
        gpt_start_audio_token=1024,
        gpt_stop_audio_token=1025,
        gpt_number_text_tokens=len(symbols),
        gpt_start_text_token=symbols.index("[START]"),
        gpt_stop_text_token=symbols.index("[STOP]"),
        gpt_use_perceiver_resampler=True,
        **({} if full else small),
    )
    config = XttsConfig(model_args=arguments, temperature=0.75, repetition_penalty=5)
    config.save_json(str(folder / "config.json"))
    torch.manual_seed(0)
    model = Xtts(config)
    model.gpt.mel_head.bias.data[arguments.gpt_stop_audio_token] = -1e4
    # As the library sets them, the last code drowns the prefix, and every line gets the same codes.
    for block in model.gpt.gpt.h:
        for layer in (block.attn.c_attn, block.attn.c_proj):
            torch.nn.init.normal_(layer.weight, std=arguments.gpt_n_model_channels**-0.5)
    state = model.state_dict()
    with _legacy_safe_globals():  # gives the classes the names that they have in the real file
        torch.save({"model": state, "config": config}, folder / "model.pth")
    return folder


def write_whisper(folder, full=False):
    """In OpenAI's own form, with large-v3's mel bands. It ends after about twenty tokens."""
    import torch
    from whisper.model import ModelDimensions, Whisper

    torch.manual_seed(0)
    encoder, decoder = [(1280, 20, 32)] * 2 if full else [(64, 2, 1), (64, 2, 2)]
    dimensions = ModelDimensions(128, 1500, *encoder, 51866, 448, *decoder)
    model = Whisper(dimensions)
    positions = torch.nn.init.normal_(model.decoder.positional_embedding).data
    positions[24:] = 50 * model.decoder.token_embedding.weight.data[END_OF_TEXT]
    state = model.half().state_dict()
    torch.save({"dims": vars(dimensions), "model_state_dict": state}, folder / "w.pt")
    return folder / "w.pt"


def write_wav2vec2(folder, full=False):
    import torch
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    torch.manual_seed(0)
    small = {"hidden_size": 48, "intermediate_size": 48, "conv_dim": [16] * 7}
    Wav2Vec2Model(Wav2Vec2Config(**({} if full else small))).save_pretrained(folder)
    return folder


def _write_pyannote(model, folder):
    import lightning
    import torch

    checkpoint = {
        "state_dict": model.state_dict(),
        "hyper_parameters": dict(model.hparams),
        "pytorch-lightning_version": lightning.__version__,
    }
    model.on_save_checkpoint(checkpoint)
    folder.mkdir(parents=True)
    torch.save(checkpoint, folder / "pytorch_model.bin")
    return folder


def write_segmentation(folder, answer, full=False):
    """A random model whose last layer always gives one answer, so that results can be checked."""
    import torch
    from pyannote.audio.core.task import Problem, Resolution, Specifications
    from pyannote.audio.models.segmentation import PyanNet

    torch.manual_seed(0)
    small = {"lstm": {"hidden_size": 8, "num_layers": 1}, "linear": {"num_layers": 0}}
    model = PyanNet(**({"lstm": {"num_layers": 4}} if full else small))
    model.specifications = Specifications(
        problem=Problem.MONO_LABEL_CLASSIFICATION,
        resolution=Resolution.FRAME,
        duration=10.0 if full else 5.0,
        classes=["a", "b", "c"],
        powerset_max_classes=2,
        permutation_invariant=True,
    )
    model.build()
    model.classifier.bias.data[answer] = 50
    return _write_pyannote(model, folder)


def write_diarizer(folder, full=False):
    """Laid out like the hub's speaker-diarization-community-1. It hears one speaker throughout."""
    from pyannote.audio.core.task import Problem, Resolution, Specifications
    from pyannote.audio.models.embedding import WeSpeakerResNet34, XVectorSincNet

    write_segmentation(folder / "segmentation", FIRST_SPEAKER, full)
    embedding = WeSpeakerResNet34() if full else XVectorSincNet(dimension=16)
    embedding.specifications = Specifications(Problem.REPRESENTATION, Resolution.CHUNK, 5.0)
    _write_pyannote(embedding, folder / "embedding")
    (folder / "plda").mkdir()
    zeros, identity = np.zeros(embedding.dimension), np.eye(embedding.dimension)
    np.savez(folder / "plda/xvec_transform.npz", mean1=zeros, mean2=zeros, lda=identity)
    np.savez(folder / "plda/plda.npz", mu=zeros, tr=identity, psi=zeros + 1)
    parts = {name: f"$model/{name}" for name in ("segmentation", "embedding", "plda")}
    config = {
        "pipeline": {"name": "pyannote.audio.pipelines.SpeakerDiarization", "params": parts},
        "params": {
            "segmentation": {"min_duration_off": 0.0},
            "clustering": {"threshold": 0.6, "Fa": 0.07, "Fb": 0.8},
        },
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder
