"""A report as tables, for the terminal and the page, and as JSON."""

from typing import Any, NamedTuple

import msgspec

from recascade_app.offline.evaluation.intervals import Estimate
from recascade_app.offline.evaluation.report import Report, Scores

_FEW_USERS = 200


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def _cell(estimate: Estimate | None, style: str) -> str:
    return f"{estimate.value:{style}} ±{(estimate.high - estimate.low) / 2:{style}}" if estimate else "-"


def _scores_table(title: str, corner: str, rows: dict[str, Scores], limit: int) -> Table:
    columns = {
        "ndcg": (f"NDCG@{limit}", ".4f"),
        "recall": (f"recall@{limit}", ".4f"),
        "coverage": ("coverage", ".1%"),
        "top_1_percent_share": ("top-1% share", ".1%"),
        "diversity": ("list diversity", ".3f"),
        "content_diversity": ("by content", ".3f"),
    }
    shown = {field: column for field, column in columns.items() if any(getattr(row, field) for row in rows.values())}
    cells = [
        [name, *(_cell(getattr(scores, field), style) for field, (_, style) in shown.items())]
        for name, scores in rows.items()
    ]
    return Table(title, [corner, *(heading for heading, _ in shown.values())], cells)


def summary_of(report: Report) -> list[str]:
    lines = [
        f"Trained on {report.past_events:,} events, then replayed the latest {report.future_events:,}.",
        f"Asked for {report.questions:,} lists, for {report.users:,} users. ± is half of a 95% confidence interval.",
    ]
    if report.unlisted_events:
        lines.append(
            f"{report.unlisted_events:,} of the replayed events are on items that the catalogue lacks. "
            "No list can hold those, which lowers every score."
        )
    if report.users < _FEW_USERS:
        lines.append("With so few users the figures are rough; a larger --held-out brings in more.")
    return lines


def tables_of(report: Report) -> dict[str, Table]:
    slices, limit = report.slices, report.limit
    by_slice = [[system, *(_cell(part.ndcg[system], ".4f") for part in slices.values())] for system in report.systems]
    diversities = {
        f"{value:g}{' (default)' * (value == report.default_diversity)}": scores
        for value, scores in report.diversities.items()
    }
    by_task = [
        [
            name,
            f"{task.questions:,}",
            "learned" if task.learned else "fixed",
            *(_cell(one, ".4f") for one in task.ndcg.values()),
        ]
        for name, task in report.tasks.items()
    ]
    tables = {
        "tasks": Table(
            f"NDCG@{limit} of each kind of list", ["task", "questions", "ranker", "cascade", "counting"], by_task
        ),
        "systems": _scores_table("For you: the cascade and its baselines", "system", report.systems, limit),
        "slices": Table(
            f"NDCG@{limit} by stage, and for items with no event before the split",
            ["system", *slices],
            [*by_slice, ["questions", *(f"{part.questions:,}" for part in slices.values())]],
        ),
        "diversities": _scores_table("Accuracy against diversity", "diversity", diversities, limit),
    }
    if ratings := report.ratings:
        rows = [[name, _cell(rmse, ".3f")] for name, rmse in ratings.rmse.items()]
        tables["ratings"] = Table(f"Predicting {ratings.ratings:,} ratings", ["system", "RMSE"], rows)
    return tables


def as_text(report: Report) -> str:
    lines = summary_of(report)
    for title, header, rows in tables_of(report).values():
        first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
        lines += ["", title]
        lines += ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in (header, *rows)]
    return "\n".join(lines)


def _plain(value: Any) -> Any:
    if isinstance(value, Estimate):
        return value._asdict()
    fields = msgspec.structs.asdict(value) if isinstance(value, msgspec.Struct) else value
    return {name: _plain(field) for name, field in fields.items()} if isinstance(fields, dict) else value


def as_json(report: Report) -> str:
    return msgspec.json.format(msgspec.json.encode(_plain(report))).decode()
