"""`recascade export`."""

from pathlib import Path
from typing import Annotated

import typer

from recascade.contracts.errors import InvalidArgument
from recascade_app.cli.options import ConfigOption, StoreOption
from recascade_app.exporting.job import Job, SimilarKind


def export_command(
    output: Annotated[Path, typer.Option(metavar="FILE", help="The .parquet, .csv or .xlsx file to write.")],
    users: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only these users: a text file with one id a line.")
    ] = None,
    scenario: Annotated[str, typer.Option(metavar="NAME", help="List options: a stored or configured scenario.")] = "",
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="The length of each list.", show_default="the scenario's, or 10")
    ] = None,
    similar: Annotated[bool, typer.Option("--similar", help="A list for each item, not for each user.")] = False,
    kind: Annotated[
        SimilarKind | None, typer.Option(case_sensitive=False, help="Of --similar lists.", show_default="alike")
    ] = None,
    include_items: Annotated[
        bool, typer.Option("--include-items", help="Add each item's title, link, image and price.")
    ] = False,
    recommendation_ids: Annotated[
        bool, typer.Option("--recommendation-ids", help="Add each list's id, and count the lists as shown.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Processes.", show_default="one a core, if it pays")
    ] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Make the lists on this Ray cluster.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write every user's recommendations, or every item's similar items, to a file."""
    if similar and users:
        raise InvalidArgument("--similar and --users do not go together: similar lists are for items")
    if kind and not similar:
        raise InvalidArgument("--kind needs --similar")
    if ray and workers:
        raise InvalidArgument("--ray and --workers do not go together: Ray uses the cluster's cores")
    job = Job(scenario, limit, (kind or SimilarKind.ALIKE) if similar else None, include_items, recommendation_ids)

    from recascade_app.exporting.run import export
    from recascade_app.runtime.settings import load_settings

    print(export(load_settings(config, store=store), job, output, users, workers, ray))
