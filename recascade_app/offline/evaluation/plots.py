"""A report's plots, as SVG."""

import io
from collections.abc import Mapping

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from recascade_app.offline.evaluation.intervals import Estimate
from recascade_app.offline.evaluation.report import Report
from recascade_app.offline.evaluation.systems import CASCADE

_BLUE, _GREY, _INK = "#1f6feb", "#a4adb8", "#424a53"
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
}


def plots_of(report: Report) -> dict[str, str]:
    """By the name of the table that each goes with."""
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figures = {"systems": _systems(report), "slices": _slices(report), "diversities": _trade_off(report)}
        return {name: _svg(figure) for name, figure in figures.items()}


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]


def _errors(estimates: list[Estimate | None]) -> tuple[np.ndarray, np.ndarray]:
    values, lows, highs = np.array([estimate or (np.nan,) * 3 for estimate in estimates]).T
    return values, np.array([values - lows, highs - values])


def _bars(axes: Axes, title: str, estimates: Mapping[str, Estimate | None]) -> None:
    values, errors = _errors(list(estimates.values()))
    colours = [_BLUE if name == CASCADE else _GREY for name in estimates]
    axes.barh(list(estimates), values, xerr=errors, color=colours, ecolor=_INK, height=0.65)
    axes.set(title=title, xlim=(0, None), ylim=(len(estimates) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(4))


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure((10, height), layout="constrained")
    return figure, list(figure.subplots(1, count, sharey=True, squeeze=False)[0])


def _systems(report: Report) -> Figure:
    titles = {"ndcg": f"NDCG@{report.limit}", "coverage": "Coverage", "top_1_percent_share": "Top-1% share"}
    figure, panels = _panels(len(titles), 2.6)
    for axes, (field, title) in zip(panels, titles.items(), strict=True):
        _bars(axes, title, {name: getattr(scores, field) for name, scores in report.systems.items()})
    for axes in panels[1:]:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _slices(report: Report) -> Figure:
    asked = {name: part for name, part in report.slices.items() if part.questions}
    figure, panels = _panels(len(asked), 2.6)
    for axes, (name, part) in zip(panels, asked.items(), strict=True):
        _bars(axes, f"{name} ({part.questions:,})", part.ndcg)
    return figure


def _trade_off(report: Report) -> Figure:
    scores = list(report.diversities.values())
    titles = {"diversity": "Diversity within a list", "content_diversity": "...by content", "coverage": "Coverage"}
    titles = {field: title for field, title in titles.items() if any(getattr(one, field) for one in scores)}
    (figure, panels), (ndcg, errors) = _panels(len(titles), 3.4), _errors([one.ndcg for one in scores])
    for axes, (field, title) in zip(panels, titles.items(), strict=True):
        across, _ = _errors([getattr(one, field) for one in scores])
        axes.errorbar(across, ndcg, errors, fmt="o-", color=_BLUE, ecolor=_GREY, markerfacecolor="white")
        for value, x, y in zip(report.diversities, across, ndcg, strict=True):
            axes.annotate(f"{value:g}", (x, y), (3, 7), textcoords="offset points", color=_INK, fontsize=8)
            if value == report.default_diversity:
                axes.plot(x, y, "o", color=_BLUE, zorder=3)
        axes.set(xlabel=title)
        axes.xaxis.set_major_locator(MaxNLocator(5))
    panels[-1].xaxis.set_major_formatter(PercentFormatter(1))
    panels[0].set(ylabel=f"NDCG@{report.limit}", ylim=(0, None))
    return figure
