"""The `recascade loadtest` command."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from recascade_app.cli.options import ConfigOption, StoreOption


def loadtest_command(
    address: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="A running server.", show_default="the configured port on loopback"),
    ] = None,
    protocol: Annotated[Literal["http", "grpc"], Option(help="Which port to load.")] = "http",
    scratch: Annotated[
        bool, Option("--scratch", help="Start a server on a temporary copy of the store, and load that.")
    ] = False,
    allow_writes: Annotated[
        bool, Option("--allow-writes", help="Let synthetic events into the running server's store, for good.")
    ] = False,
    mix: Annotated[
        str, Option(help="Routes and weights, as recommend=9,events=1. Also similar, trending and rank.")
    ] = "recommend",
    batch: Annotated[int, Option(help="Events in one write.")] = 1,
    limit: Annotated[int, Option(help="Items in one list.")] = 10,
    users: Annotated[
        int | None, Option(min=1, max=1_000_000, help="Generate this many users.", show_default="drawn from the store")
    ] = None,
    skew: Annotated[float, Option(help="The Zipf exponent of users and items; 0 is even.")] = 1.0,
    rate: Annotated[
        float | None, Option(help="Requests a second, in an open loop.", show_default="a closed loop")
    ] = None,
    p99_ms: Annotated[
        float | None, Option(min=0, help="Search for the highest rate whose 99th percentile is within this.")
    ] = None,
    seconds: Annotated[float, Option(help="The length of a run, or of each step of a search.")] = 10.0,
    warmup: Annotated[float, Option(help="Uncounted seconds before each run.")] = 1.0,
    connections: Annotated[int, Option(help="Each carries one request at a time.")] = 32,
    processes: Annotated[int, Option(help="Generator processes, which share the connections and the rate.")] = 1,
    timeout: Annotated[float, Option(help="Seconds after which a request is an error.")] = 2.0,
    key: Annotated[str | None, Option(envvar="LOADTEST_KEY", help="The running server's key.")] = None,
    tls: Annotated[bool, Option("--tls", help="Use TLS, trusting the public authorities.")] = False,
    ca_file: Annotated[Path | None, Option(help="Use TLS, trusting this certificate.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the latencies in a .png, .svg or .pdf file.")
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Measure what a server can take. No event reaches a real store without --allow-writes."""
    from recascade.client.connection import Connection
    from recascade.contracts.errors import InvalidArgument
    from recascade_app.loadtest.load import Load
    from recascade_app.loadtest.load_test import LoadTest
    from recascade_app.loadtest.report import check_plot_path
    from recascade_app.loadtest.workload import Workload, parse_mix
    from recascade_app.runtime.settings import load_settings

    if scratch and (address or allow_writes or tls or ca_file):
        raise InvalidArgument("--scratch starts its own server, so it takes no --address, --allow-writes or TLS option")
    if plot:
        check_plot_path(plot)
    settings = load_settings(config, store=store)
    port = settings.http_port if protocol == "http" else settings.grpc_port
    server = Connection(address or f"127.0.0.1:{port}", key, tls, ca_file)
    load = Load(server, protocol, seconds, warmup, connections, processes, rate, timeout)
    test = LoadTest(settings, load, Workload(parse_mix(mix), skew, limit, batch), users, p99_ms)
    report = test.on_scratch_copy() if scratch else test.on_running_server(allow_writes)
    if as_json:
        print(report.to_json())
    else:
        report.print()
    if plot:
        report.plot(plot)
