"""Small random checkpoints in the real libraries' formats."""

import string

ECAPA_HYPERPARAMETERS = """
pretrained_path: speechbrain/spkrec-ecapa-voxceleb
compute_features: !new:speechbrain.lobes.features.Fbank
    n_mels: 80
mean_var_norm: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
    std_norm: False
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    input_size: 80
    channels: [32, 32, 32, 32, 96]
    attention_channels: 16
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


def write_ecapa(folder):
    import torch
    from hyperpyyaml import load_hyperpyyaml

    torch.manual_seed(0)
    (folder / "hyperparams.yaml").write_text(ECAPA_HYPERPARAMETERS)
    parts = load_hyperpyyaml(ECAPA_HYPERPARAMETERS)
    for name in ("embedding_model", "classifier"):
        torch.save(parts[name].state_dict(), folder / f"{name}.ckpt")
    parts["mean_var_norm_emb"]._save(folder / "mean_var_norm_emb.ckpt")
    parts["label_encoder"].update_from_iterable(["one", "two"])
    parts["label_encoder"].save(folder / "label_encoder.txt")
    return folder


def write_xtts(folder):
    """In the old form, with a pickled configuration, which Coqui's loader would rewrite."""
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
    arguments = XttsArgs(
        gpt_layers=1,
        gpt_n_model_channels=64,
        gpt_n_heads=2,
        gpt_max_audio_tokens=25,
        gpt_number_text_tokens=len(symbols),
        gpt_start_text_token=symbols.index("[START]"),
        gpt_stop_text_token=symbols.index("[STOP]"),
        gpt_use_perceiver_resampler=True,
        decoder_input_dim=64,
    )
    config = XttsConfig(model_args=arguments, repetition_penalty=5)
    config.save_json(str(folder / "config.json"))
    torch.manual_seed(0)
    state = Xtts(config).state_dict()
    with _legacy_safe_globals():  # gives the classes the names that they have in the real file
        torch.save({"model": state, "config": config}, folder / "model.pth")
    return folder


def write_whisper(folder):
    """In OpenAI's own form."""
    import torch
    from whisper.model import ModelDimensions, Whisper

    torch.manual_seed(0)
    dimensions = ModelDimensions(128, 1500, 64, 2, 1, 51866, 448, 64, 2, 2)  # large-v3's mels
    model = Whisper(dimensions)
    torch.nn.init.normal_(model.decoder.positional_embedding)
    torch.save({"dims": vars(dimensions), "model_state_dict": model.state_dict()}, folder / "w.pt")
    return folder / "w.pt"
