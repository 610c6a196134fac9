"""The options of `recascade serve`."""

import os
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from recascade.contracts.errors import InvalidArgument, RecascadeError
from recascade_app.cli.options import ConfigOption, StoreOption
from recascade_app.importing.command import ColumnOption, EventsOption, ItemsOption, UsersOption, import_files
from recascade_app.runtime.processes import SPAWN, end_with_parent, use_all_threads, use_one_thread

if TYPE_CHECKING:
    from recascade_app.runtime.settings import Settings


class Service(StrEnum):
    CANDIDATES = "candidates"
    RANKING = "ranking"
    GATEWAY = "gateway"


Texts = list[str] | None
HostOption = Annotated[str | None, typer.Option(help="Any but loopback needs a key.", show_default="127.0.0.1")]
HttpPortOption = Annotated[int | None, typer.Option(help="0 picks a free port.", show_default="8080")]
GrpcPortOption = Annotated[int | None, typer.Option(help="0 picks a free port.", show_default="50051")]


def serve_command(
    service: Annotated[Service | None, typer.Argument(help="Run one service alone. Without it, all three.")] = None,
    host: HostOption = None,
    http_port: HttpPortOption = None,
    grpc_port: GrpcPortOption = None,
    workers: Annotated[int | None, typer.Option(help="Processes that share both ports.", show_default="1")] = None,
    candidates: Annotated[Texts, typer.Option(metavar="HOST:PORT", help="A candidate replica. Repeatable.")] = None,
    ranking: Annotated[Texts, typer.Option(metavar="HOST:PORT", help="A ranking replica. Repeatable.")] = None,
    events: EventsOption = None,
    items: ItemsOption = None,
    users: UsersOption = None,
    column: ColumnOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Answer requests over HTTP and gRPC. Given files, import them and train first."""
    set_up_serving()
    from recascade_app.runtime.serve import serve
    from recascade_app.runtime.settings import load_settings

    if (candidates or ranking) and service is not Service.GATEWAY:
        raise InvalidArgument("--candidates and --ranking go with `recascade serve gateway`")
    if column and not (events or items or users):
        raise InvalidArgument("--column goes with the file that has it: --events, --items or --users")
    settings = load_settings(
        config,
        store=store,
        host=host,
        http_port=http_port,
        grpc_port=grpc_port,
        workers=workers,
        services={"candidates": candidates, "ranking": ranking} if candidates or ranking else None,
    )
    inputs = events or [], items or [], users or [], column or []
    prepare = partial(prepare_in_child, settings, *inputs) if events or items or users else None
    serve(settings, service.value if service else "all", prepare=prepare)


def set_up_serving() -> None:
    """Call it before the settings are imported, since they load NumPy, FAISS and gRPC."""
    use_one_thread()
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # Its notes would land between the JSON log lines.


def prepare_in_child(settings: "Settings", *inputs: list) -> None:
    """In a process of its own, training has every core, and its memory goes back before serving begins."""
    with ProcessPoolExecutor(1, SPAWN, initializer=_start_trainer) as pool:
        try:
            pool.submit(_import_and_train, settings, *inputs).result()
        except BrokenExecutor:
            raise RecascadeError("importing and training were killed, most likely for want of memory") from None


def _start_trainer() -> None:
    use_all_threads()
    end_with_parent(0)


def _import_and_train(
    settings: "Settings", events: list[str], items: list[str], users: list[str], columns: list[str]
) -> None:
    from recascade_app.offline.training.run import train_after_import
    from recascade_app.runtime.stores import may_exist, opened

    events_before = 0
    if may_exist(settings.store):
        with opened(settings) as store:
            events_before = store.totals().events
    import_files(settings, events, items, users, columns)
    with opened(settings) as store:
        print(train_after_import(store, settings, events_before), flush=True)
