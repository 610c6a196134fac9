"""`recascade evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from recascade.contracts.errors import InvalidArgument
from recascade_app.cli.options import ConfigOption, StoreOption
from recascade_app.offline.evaluation.plan import Plan

_DEFAULTS = Plan()


def evaluate_command(
    held_out: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of the events, the latest, to replay.")
    ] = _DEFAULTS.held_out,
    questions: Annotated[int, typer.Option(metavar="N", help="The most lists to ask for.")] = _DEFAULTS.questions,
    limit: Annotated[int, typer.Option(metavar="N", help="The length of each list.")] = _DEFAULTS.limit,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a report with plots.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Train on the earlier events and score the lists on the latest. The store is left as it is."""
    plan = Plan(held_out, questions, limit)
    if html and (html.is_dir() or not html.parent.is_dir()):
        raise InvalidArgument(f"--html {html} cannot be written; name a file in a folder that exists")

    from recascade_app.offline.evaluation.run import evaluate
    from recascade_app.offline.evaluation.text import as_json, as_text
    from recascade_app.runtime.settings import load_settings
    from recascade_app.runtime.stores import check_exists, opened, readable

    settings = load_settings(config, store=store)
    with readable(check_exists(settings)) as settings, opened(settings) as source:
        report = evaluate(source, settings, plan)
    print(as_json(report) if json else as_text(report), flush=True)
    if html:
        from recascade_app.offline.evaluation.html_page import as_html

        html.write_text(as_html(report), encoding="utf-8")
