"""A report as one HTML file, which loads nothing else."""

from html import escape

from recascade_app.offline.evaluation.plots import plots_of
from recascade_app.offline.evaluation.report import Report
from recascade_app.offline.evaluation.text import Table, summary_of, tables_of

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Recascade evaluation</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: white; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { margin: 2.2rem 0 .2rem; font-size: 1.2rem }
p { color: #59636e; margin: .2rem 0 .8rem }
svg { width: 100%; height: auto }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .3rem .8rem; text-align: right; border-bottom: 1px solid #d8dee4 }
th:first-child { text-align: left; padding-left: 0 }
tbody th { font-weight: normal }
</style>
<h1>Recascade evaluation</h1>"""

_NOTES = {
    "tasks": "Each kind of list is asked what it is for. Counting orders the same candidates by one plain count.",
    "systems": "NDCG and recall reward a list for holding the item that its user went to next. Coverage is the share "
    "of items ever shown; top-1% share is the share of places given to the most shown 1% of items.",
    "slices": "COLD visitors had no events yet, SPARSE ones few, and DENSE ones many. "
    "Where a source alone finds nothing, as for every COLD visitor, hot items fill its list.",
    "diversities": "Each point is one value of the diversity setting, and the filled one is the default. "
    "Up is more accurate; right is more varied.",
    "ratings": "Lower is better.",
}


def _table(table: Table) -> str:
    header = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in table.header)
    rows = "".join(
        f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>'
        for name, *cells in table.rows
    )
    return f'<div class="scroll"><table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table></div>'


def as_html(report: Report) -> str:
    plots, parts = plots_of(report), [_HEAD, f"<p>{escape(' '.join(summary_of(report)))}</p>"]
    for name, table in tables_of(report).items():
        parts += [
            f"<h2>{escape(table.title)}</h2>",
            f"<p>{escape(_NOTES[name])}</p>",
            plots.get(name, ""),
            _table(table),
        ]
    return "\n".join([*parts, "</html>\n"])
