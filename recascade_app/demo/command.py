"""The options of `recascade demo`."""

import tempfile
from typing import Annotated

import typer

from recascade_app.cli.options import ConfigOption
from recascade_app.cli.serve import GrpcPortOption, HostOption, HttpPortOption, set_up_serving


def demo_command(
    host: HostOption = None,
    http_port: HttpPortOption = None,
    grpc_port: GrpcPortOption = None,
    store: Annotated[
        str | None,
        typer.Option(metavar="DIR|URL", help="Keep the shop in this empty store.", show_default="a temporary folder"),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Serve a generated shop, with a storefront, simulated visitors and a dashboard to watch them on."""
    set_up_serving()
    from recascade_app.demo.run import run_demo
    from recascade_app.runtime.settings import load_settings

    with tempfile.TemporaryDirectory(prefix="recascade-demo-") as scratch:
        # Always a flag, so that a real store named by the environment or the config file is never opened.
        place = store or f"{scratch}/store"
        run_demo(load_settings(config, store=place, host=host, http_port=http_port, grpc_port=grpc_port), scratch)
