"""The engines: the models that speak.

- `xtts.py` describes XTTS-v2, the `full` engine, and `xtts_batches.py` runs it.
- `lite.py` is the `lite` engine, which converts a Piper voice from `onnx_speakers.py`.
- `voxcpm.py` runs VoxCPM2, and `speech_server.py` asks a server for each take.
- `worker_client.py` runs an engine under another Python, in which `worker_launcher.py` starts
  `worker_server.py`.
"""

# It is here since both XTTS files need it, and `xtts.py` must import without torch.
XTTS_REFERENCE_SECONDS = 30
