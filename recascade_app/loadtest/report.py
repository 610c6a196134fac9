"""A load test's results as a table, JSON and a plot."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table

from recascade.contracts.errors import InvalidArgument
from recascade_app.loadtest.load import Load
from recascade_app.loadtest.measurements import Figures, Measurement
from recascade_app.loadtest.run import highest_rate

SHOWN = {"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9, "max": 100}


def check_plot_path(path: Path) -> None:
    """Before the run, so that its minutes are not spent in vain."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise InvalidArgument(f"--plot must name a .png, .svg or .pdf file in a folder that exists, not {path}")


@dataclass(frozen=True)
class LoadReport:
    load: Load
    runs: list[Measurement]
    p99_ms: float | None = None
    """The target, if the runs are the steps of a search."""

    def to_json(self) -> str:
        settings = ("protocol", "seconds", "warmup", "connections", "processes", "timeout")
        document = {"address": self.load.server.address} | {name: getattr(self.load, name) for name in settings}
        if self.p99_ms is not None:
            document |= {"p99_ms": self.p99_ms, "highest_rate": highest_rate(self.runs, self.p99_ms)}
        return msgspec.json.format(msgspec.json.encode(document | {"runs": self.runs})).decode()

    def print(self) -> None:
        load = self.load
        console = Console(markup=False, highlight=False, soft_wrap=True)
        console.width = max(console.width, 100)
        console.print(
            f"{load.protocol} on {load.server.address}, {load.connections} connections, {load.seconds:g} s a run; "
            "latency in ms"
        )
        table = Table("route" if self.p99_ms is None else "offered/s", box=box.SIMPLE_HEAD, pad_edge=False)
        for heading in ("answers/s", *SHOWN, "errors", "degraded", "short"):
            table.add_column(heading, justify="right")
        for name, figures in self._lines().items():
            latencies = (f"{figures.latency_ms[point]:.2f}" if figures.latency_ms else "-" for point in SHOWN.values())
            counts = (sum(figures.errors.values()), figures.degraded, figures.short)
            table.add_row(name, f"{figures.per_second:,.0f}", *latencies, *(f"{count:,}" for count in counts))
        console.print(table)
        for remark in self._remarks():
            console.print(remark)

    def _lines(self) -> dict[str, Figures]:
        if self.p99_ms is not None:
            return {_name(run): run.total for run in self.runs}
        (run,) = self.runs
        return run.routes if len(run.routes) == 1 else run.routes | {"all": run.total}

    def _remarks(self) -> list[str]:
        remarks = []
        for run in self.runs:
            if errors := run.total.errors:
                remarks.append(f"Errors at {_name(run)}: " + ", ".join(f"{name} x {n:,}" for name, n in errors.items()))
            if run.generator_is_the_limit:
                remarks.append(
                    f"The generator was the limit at {_name(run)} (it used {run.generator_core_share:.0%} of a core), "
                    "so the server may do better. Raise --processes, or give the generator cores of its own."
                )
        if self.p99_ms is not None:
            best = highest_rate(self.runs, self.p99_ms)
            found = f"{best:,.0f} requests/s" if best else "none of those tried"
            remarks.append(f"Highest rate with p99 within {self.p99_ms:g} ms and no error or fallback: {found}")
        return remarks

    def plot(self, path: Path) -> None:
        """Latency by percentile; for a search, latency by rate."""
        from matplotlib.figure import Figure  # It takes half a second, and most runs draw nothing.

        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.subplots()
        if self.p99_ms is None:
            for name, figures in self._lines().items():
                curve = {100 / (100 - point): ms for point, ms in figures.latency_ms.items() if 0 < point < 100}
                axes.semilogx(list(curve), list(curve.values()), marker="o", label=name)
            axes.set_xticks([2, 10, 100, 1000, 10_000], ["50", "90", "99", "99.9", "99.99"])
            axes.set(xlabel="percentile", ylim=(0, None))
        else:
            steps = {run.rate: run.total.latency_ms for run in self.runs if run.rate and run.total.latency_ms}
            rates = sorted(steps)
            for point in (50, 99):
                axes.plot(rates, [steps[rate][point] for rate in rates], marker="o", label=f"p{point}")
            axes.axhline(self.p99_ms, color="grey", linestyle="--", label="target")
            axes.set(xlabel="requests offered a second", yscale="log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("{x:g}")
        axes.set(ylabel="latency (ms)", title=f"{self.load.protocol}, {self.load.connections} connections")
        axes.grid(alpha=0.3)
        axes.legend()
        figure.savefig(path)


def _name(run: Measurement) -> str:
    return "closed loop" if run.rate is None else f"{run.rate:,.0f}/s"
