"""A build's stages in order, and the Prefect flows and workers that run them.

Start at `build.py`, whose `build` lists the stages.

- The stages: `checking.py`, `planning.py` and `stages.py`; for scripted benchmarks, `transfer.py`.
- Whose recordings and voices they may use: `rights.py` and `takedown.py`.
- Other runs of those stages: `calibrate.py`, `partitions.py` and `regenerate.py`.
- Commands that build nothing: `kinds.py`, `comparison.py` and `doctor.py`.
- Starting a run: `launch.py`, then `flows.py`, with workers from `runners.py` or `dask_runner.py`,
  and the Prefect server of `server.py` and `server_process.py`.
"""
