"""`recascade import`, and the same work for `recascade serve --events ...`."""

import re
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade_app.cli.options import ConfigOption, StoreOption
from recascade_app.importing.options import STANDARD_INPUT, DateOrder, DecimalMark, GivenLayout, ImportOptions

if TYPE_CHECKING:
    from recascade_app.runtime.settings import Settings

_SERVE_HAS = ("events", "items", "users", "column")
_TAKE_MANY = tuple(f"--{name}" for name in (*_SERVE_HAS, "paid", "hide"))
_DEFAULTS = ImportOptions()
_OWN_FLAGS = re.compile("|".join(f"--{name.replace('_', '-')}" for name in vars(_DEFAULTS) if name not in _SERVE_HAS))
"""Those that `serve` lacks."""

Texts = list[str] | None
EventsOption = Annotated[Texts, typer.Option("--events", metavar="FILE|URL...", help="Event logs or orders.")]
ItemsOption = Annotated[Texts, typer.Option("--items", metavar="FILE|URL...", help="The catalogue.")]
UsersOption = Annotated[Texts, typer.Option("--users", metavar="FILE|URL...", help="Users' attributes.")]
ColumnOption = Annotated[
    Texts,
    typer.Option("--column", metavar="FIELD=HEADER...", help="The column that holds a field; FIELD= for none."),
]


def spread_files(arguments: Sequence[str]) -> list[str]:
    """Turn `--events a b`, as a shell's glob gives it, into `--events a --events b`."""
    spread: list[str] = []
    flag = None
    for word in arguments:
        if word.startswith("-") and word != STANDARD_INPUT:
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
    events: Sequence[str | Path] | None = None,
    items: Sequence[str | Path] | None = None,
    users: Sequence[str | Path] | None = None,
    columns: Sequence[str] | None = None,
    options: ImportOptions | None = None,
) -> None:
    """Check the files, print what was understood, and store it. No `options` means a command that has none."""
    from recascade_app.importing.run import run_import

    given = zip(_SERVE_HAS, (events, items, users, columns), strict=True)
    lists = {name: tuple(map(str, values)) for name, values in given if values}
    whole = (options or _DEFAULTS).model_copy(update=lists)
    if not options and STANDARD_INPUT in whole.locations:
        raise InvalidArgument("only `recascade import` reads standard input; run it first, then `recascade serve`")
    try:
        run_import(settings, whole, partial(print, flush=True))
    except (InvalidArgument, FailedPrecondition) as error:
        if options or not (flag := _OWN_FLAGS.search(str(error))):
            raise
        # A URL may hold a password.
        words = shlex.join(
            "URL" if "://" in word else word for name, values in lists.items() for word in (f"--{name}", *values)
        )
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
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="For the queries: postgresql://user@host/name.")
    ] = None,
    events_query: Annotated[str | None, typer.Option(metavar="SQL", help="Its rows are an events file.")] = None,
    items_query: Annotated[str | None, typer.Option(metavar="SQL", help="Its rows are an items file.")] = None,
    users_query: Annotated[str | None, typer.Option(metavar="SQL", help="Its rows are a users file.")] = None,
    layout: Annotated[
        GivenLayout | None, typer.Option(help="plain: no platform's export. baskets: each line is one order.")
    ] = None,
    no_header: Annotated[bool, _flag("--no-header", "The files have no header; columns are 1, 2, 3...")] = False,
    encoding: Annotated[str, typer.Option(help="Of text files, such as cp1252 or utf-16.")] = _DEFAULTS.encoding,
    date_order: Annotated[DateOrder | None, typer.Option(help="Whether 01/02/2024 is day or month first.")] = None,
    timezone: Annotated[str, typer.Option(help="Of times that name none, such as Europe/Berlin.")] = _DEFAULTS.timezone,
    decimal: Annotated[DecimalMark | None, typer.Option(help="The decimal mark, where 1.234 is in doubt.")] = None,
    action: Annotated[str | None, typer.Option(help="The action of rows that name none.")] = None,
    paid: Annotated[Texts, typer.Option(metavar="STATUS...", help="More statuses that make an order a sale.")] = None,
    zero_is_unrated: Annotated[bool, _flag("--zero-is-unrated", "A rating of 0 means that none was given.")] = False,
    skip_bad_rows: Annotated[bool, _flag("--skip-bad-rows", "Count and leave out malformed rows.")] = False,
    sync: Annotated[bool, _flag("--sync", "Hide the items that the items files lack.")] = False,
    force: Annotated[bool, _flag("--force", "Let --sync hide over a fifth, or the currency change.")] = False,
    hide: Annotated[Texts, typer.Option(metavar="ITEM_ID...", help="Keep these items out of lists.")] = None,
    dry_run: Annotated[bool, _flag("--dry-run", "Check the files and report, but store nothing.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Load events, items and users from files, URLs, standard input (-) or a database."""
    options = ImportOptions(**{name: value for name, value in locals().items() if name in ImportOptions.model_fields})
    from recascade_app.runtime.settings import load_settings

    import_files(load_settings(config, store=store), options=options)
