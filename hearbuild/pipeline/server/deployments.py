"""Serving the flows as deployments, on the configured Prefect server or a local one."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack

from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from hearbuild.pipeline.flows import build_cash, build_hear, build_transfer, regenerate_negatives
from hearbuild.pipeline.server.embedded import configured_server, lasting_server

DEPLOYED = (build_cash, build_hear, build_transfer, regenerate_negatives)
DEPLOYMENT = "default"


def serve(port: int, limit: int, on_ready: Callable[[str, bool], None]) -> None:
    """Until interrupted. `on_ready` gets the API's URL, and whether its server was started here."""
    with ExitStack() as stack:
        configured = configured_server()
        url = configured or stack.enter_context(lasting_server(port))
        runner = Runner("hearbuild", limit=limit, pause_on_shutdown=False)
        for flow in DEPLOYED:
            # By module, as a file's path would count from the folder in which this was started.
            runner.add_flow(flow, DEPLOYMENT, entrypoint_type=EntrypointType.MODULE_PATH)
        on_ready(url, not configured)
        asyncio.run(runner.start())
