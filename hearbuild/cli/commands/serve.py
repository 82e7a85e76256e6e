import signal
from contextlib import suppress
from typing import Annotated

import typer


def command(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="Of the server, if one is started.")
    ] = 4200,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Builds at a time.")] = 1,
) -> None:
    """Serve the flows as Prefect deployments, starting a local server if none is configured."""
    from hearbuild.pipeline.server.deployments import DEPLOYED, DEPLOYMENT, serve

    def say_ready(url: str, is_started_here: bool) -> None:
        print(f"Serving {', '.join(f'{flow.name}/{DEPLOYMENT}' for flow in DEPLOYED)} at {url}")
        print(f"Start one with: prefect deployment run build-cash/{DEPLOYMENT} \\")
        print("""    --param out=runs/cash --param 'corpora={"ami": "/data/ami"}'""")
        if is_started_here:
            print("Your Prefect profile names this server for as long as it runs.")
            print(f"Its UI is at {url.removesuffix('/api')}")
        print("Ctrl-C stops.", flush=True)

    # So that a service manager's stop clears up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve(port, limit, say_ready)
