"""The short commands: each does one thing to the store or the settings, and says what it did."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recascade.contracts.errors import InvalidArgument
from recascade_app.cli.options import ConfigOption, StoreOption

if TYPE_CHECKING:
    from recascade.store.protocol import Store
    from recascade_app.runtime.settings import Settings


def train_command(
    watch: Annotated[bool, typer.Option("--watch", help="Keep running, and train whenever it is due.")] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Count on this Ray cluster.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Train a model on the store's events. Running servers pick it up."""
    if watch and ray:
        raise InvalidArgument("--watch and --ray do not go together: run `recascade train --ray` on a schedule")
    settings = _settings(config, store)
    if watch:
        from recascade.serving.logs import start_logging
        from recascade_app.maintenance.scheduler import watch as keep_training

        start_logging(settings.logging)
        keep_training(settings)
    else:
        train_once(settings, ray)


def train_once(settings: "Settings", ray: str | None = None) -> None:
    from recascade_app.offline.training.run import train

    with _opened(settings) as store:
        print(train(store, settings, ray=ray).summary(), flush=True)


def rollback_command(
    version: Annotated[str, typer.Argument(help="A kept model's version.", show_default="the previous one")] = "",
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Go back to an earlier model."""
    from recascade.registry.models import rollback

    with _opened(_settings(config, store)) as opened:
        print(rollback(opened, version))


def backup_command(
    file: Annotated[Path, typer.Argument(help="The backup to write.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Copy a store, which may be live, into one file."""
    from recascade_app.maintenance.backup import backup
    from recascade_app.runtime.stores import check_exists, unmigrated

    with unmigrated(check_exists(_settings(config, store))) as opened:
        print(backup(opened, file))


def restore_command(
    file: Annotated[Path, typer.Argument(help="The backup to read.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Fill a store of either kind from a backup."""
    from recascade_app.maintenance.backup import restore
    from recascade_app.runtime.stores import unmigrated

    with unmigrated(_settings(config, store)) as opened:
        print(restore(opened, file))


def config_command(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Print every setting with its value and meaning. Keys and passwords are masked."""
    from recascade_app.runtime.settings_text import describe

    print(describe(_settings(config, store)))


def _settings(config: Path | None, store: str | None) -> "Settings":
    from recascade_app.runtime.settings import load_settings

    return load_settings(config, store=store)


def _opened(settings: "Settings") -> "AbstractContextManager[Store]":
    from recascade_app.runtime.stores import check_exists, opened

    return opened(check_exists(settings))
