"""`recascade import`, and the same work for `recascade serve --events ...`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from recascade.contracts.errors import InvalidArgument
from recascade_app.cli.options import ConfigOption, StoreOption
from recascade_app.importing.options import DateOrder, DecimalMark, ImportOptions

if TYPE_CHECKING:
    from recascade_app.runtime.settings import Settings

_TAKE_MANY = ("--events", "--items", "--users", "--column")
_DEFAULTS = ImportOptions()
_OWN_FLAGS = re.compile("|".join(f"--{name.replace('_', '-')}" for name in vars(_DEFAULTS)))
"""Those that `serve` lacks."""

EventsOption = Annotated[list[Path] | None, typer.Option("--events", metavar="FILE...", help="Event logs or orders.")]
ItemsOption = Annotated[list[Path] | None, typer.Option("--items", metavar="FILE...", help="The catalogue.")]
UsersOption = Annotated[list[Path] | None, typer.Option("--users", metavar="FILE...", help="Users' attributes.")]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=HEADER...", help="The column that holds a field; FIELD= for none."),
]


def spread_files(arguments: Sequence[str]) -> list[str]:
    """Turn `--events a b`, as a shell's glob gives it, into `--events a --events b`."""
    spread: list[str] = []
    flag = None
    for word in arguments:
        if word.startswith("-"):
            flag = name if (name := word.partition("=")[0]) in _TAKE_MANY else None
        elif flag and spread[-1] != flag:
            spread.append(flag)
        spread.append(word)
    return spread


class FilesCommand(TyperCommand):
    """The `cls` of a command whose file options take many values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, spread_files(args))


def import_files(
    settings: "Settings",
    events: Sequence[Path] | None = None,
    items: Sequence[Path] | None = None,
    users: Sequence[Path] | None = None,
    columns: Sequence[str] | None = None,
    options: ImportOptions | None = None,
) -> None:
    """Check the files, print what was understood, and store it. No `options` means a command that has none."""
    from recascade_app.importing.columns import Kind
    from recascade_app.importing.run import run_import

    files = {Kind.EVENTS: events or (), Kind.ITEMS: items or (), Kind.USERS: users or ()}
    try:
        run_import(settings, files, columns or (), options or _DEFAULTS)
    except InvalidArgument as error:
        if options or not (flag := _OWN_FLAGS.search(str(error))):
            raise
        given = zip(_TAKE_MANY, (events, items, users, columns), strict=True)
        words = shlex.join(str(word) for name, values in given if values for word in (name, *values))
        raise InvalidArgument(
            f"{error} Only `import` takes {flag[0]}: add it to `recascade import {words}`, then run `recascade train` "
            "and `recascade serve` with no files. Give all three your --store and --config, if any."
        ) from None


def _flag(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning)


def import_command(
    events: EventsOption = None,
    items: ItemsOption = None,
    users: UsersOption = None,
    column: ColumnOption = None,
    no_header: Annotated[bool, _flag("--no-header", "The files have no header; columns are 1, 2, 3...")] = False,
    encoding: Annotated[
        str, typer.Option(help="Of text files, such as cp1252 or utf-16.", show_default="utf-8")
    ] = _DEFAULTS.encoding,
    date_order: Annotated[DateOrder | None, typer.Option(help="Whether 01/02/2024 is day or month first.")] = None,
    timezone: Annotated[str, typer.Option(help="Of times that name none, such as Europe/Berlin.")] = _DEFAULTS.timezone,
    decimal: Annotated[DecimalMark | None, typer.Option(help="The decimal mark, where 1.234 is in doubt.")] = None,
    action: Annotated[str | None, typer.Option(help="The action of rows that name none.")] = None,
    zero_is_unrated: Annotated[bool, _flag("--zero-is-unrated", "A rating of 0 means that none was given.")] = False,
    skip_bad_rows: Annotated[bool, _flag("--skip-bad-rows", "Count and leave out malformed rows.")] = False,
    sync: Annotated[bool, _flag("--sync", "Hide the items that the items files lack.")] = False,
    force: Annotated[bool, _flag("--force", "Let --sync hide more than a fifth of the catalogue.")] = False,
    dry_run: Annotated[bool, _flag("--dry-run", "Check the files and report, but store nothing.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Load events, items and users from CSV, TSV, JSON Lines, Parquet or xlsx files."""
    from recascade_app.runtime.settings import load_settings

    options = ImportOptions(
        encoding=encoding,
        no_header=no_header,
        date_order=date_order,
        timezone=timezone,
        decimal=decimal,
        action=action,
        zero_is_unrated=zero_is_unrated,
        skip_bad_rows=skip_bad_rows,
        sync=sync,
        force=force,
        dry_run=dry_run,
    )
    import_files(load_settings(config, store=store), events, items, users, column, options)
