"""On PYTHONPATH, this gives every process of a real command the fake models."""

import sys

# Prefect's and Dask's servers load no model, and start sooner without them.
if not {"hearbuild.pipeline.server_process", "scheduler", "deployment"} & set(sys.orig_argv):
    from tests.faked_processes import install_fakes

    install_fakes()
