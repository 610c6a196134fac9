"""Options that every command takes. Pass them on as `load_settings(config, store=store)`."""

from pathlib import Path
from typing import Annotated

import typer

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="DIR|URL",
        help="A folder for the embedded store, or a redis:// URL.",
        show_default="./recascade-data",
    ),
]
ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE.toml", help="A settings file. `recascade config` lists the settings."),
]
