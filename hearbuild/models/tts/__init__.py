"""Engines: the models that speak."""

# Both the engine and its description need it, and only the first may import torch.
XTTS_REFERENCE_SECONDS = 30
