"""The scores as Markdown tables and as a plot."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.experiment.methods import UNCONSTRAINED

TASK = ["data", "identities", "lines"]


def tables(scores: pd.DataFrame) -> str:
    """Every task's error in one table, and then a table for each task.

    `a ± b` is the mean and standard deviation of the seeds, and `a to b` their least and most.
    """
    columns: dict[str, tuple[str, Callable[[pd.Series], str]]] = {
        "Error": ("error", _mean(".3f")),
        "From one line, %": ("worst_line_percent", _mean(".0f")),
        "Misallocated, %": ("absolute_error_percent", _mean(".2f")),
        "Negative lines, %": ("negative_percent", _mean(".1f")),
        "Miss in training": ("training_miss", _range),
        "Miss, float64": ("miss", _range),
        "Miss, float32": ("miss_float32", _range),
        "Miss in cents": ("miss_cents", _range),
        "CPU seconds": ("cpu_seconds", _mean(".2f")),
    }
    changes, details = {}, []
    for (data, m, n), rows in _against_unconstrained(scores).groupby(TASK, sort=False):
        task, methods = f"{data} {m}/{n}", rows.groupby("method", sort=False)
        changes[task] = methods["change"].agg(_mean(".1f", sign="+"))
        cells = {name: methods[column].agg(show) for name, (column, show) in columns.items()}
        details.append(_markdown(task, pd.DataFrame(cells)))
    overview = pd.DataFrame(changes).reindex(scores["method"].unique()).drop(UNCONSTRAINED.name)
    return "\n".join([_markdown("Error against unconstrained, %", overview.fillna("")), *details])


def _markdown(title: str, cells: pd.DataFrame) -> str:
    rows = [["Method", *cells.columns], ["---", *["---:"] * cells.shape[1]], *cells.itertuples()]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _mean(style: str, sign: str = "") -> Callable[[pd.Series], str]:
    return lambda seeds: f"{seeds.mean():{sign}z{style}} ± {seeds.std():{style}}".replace("-", "−")


def _range(seeds: pd.Series) -> str:
    return f"{_two_digits(seeds.min())} to {_two_digits(seeds.max())}"


def _two_digits(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.0f}" if value >= 10 else f"{value:.2g}"


def _against_unconstrained(scores: pd.DataFrame) -> pd.DataFrame:
    """Compares within a seed, which takes out the luck of its data and its initial weights."""
    errors = scores[["error", "absolute_error_percent"]]
    unconstrained = errors.where(scores["method"] == UNCONSTRAINED.name)
    reference = unconstrained.groupby([scores[key] for key in [*TASK, "seed"]]).transform("max")
    change = 100 * (errors / reference - 1)
    return scores.assign(change=change["error"], absolute_change=change["absolute_error_percent"])


def plot(scores: pd.DataFrame, path: Path) -> None:
    """The networks' two errors beside their violation: a row of panels for each data set."""
    scores = _against_unconstrained(scores).dropna(subset="rate")
    count = scores["data"].nunique()
    figure = Figure(figsize=(12.5, 4.8 * count), layout="constrained")
    panels = figure.subplots(count, 3, sharey=True, squeeze=False)
    for row, (data, rows) in zip(panels, scores.groupby("data", sort=False), strict=True):
        error, absolute, miss = row
        _changes(error, rows, "change")
        _changes(absolute, rows, "absolute_change")
        _dots(miss, rows, "miss_cents")
        miss.set_xscale("symlog", linthresh=1)
        miss.set_xticks([0, 1, 1e2, 1e4, 1e6, 1e8], ["0", "1", "100", "10⁴", "10⁶", "10⁸"])
        miss.set_xlim(-0.5, 1e10)
        miss.set_xlabel("Cents, with each line rounded alone")
        miss.legend(title="Identities / lines", loc="lower right")
        for axes, title in zip(row, ("error", "money misallocated", "worst miss"), strict=True):
            axes.set_title(f"{data}: {title}", loc="left", fontweight="bold")
    figure.savefig(path, dpi=100)


def _changes(axes: Axes, scores: pd.DataFrame, column: str) -> None:
    _dots(axes, scores, column)
    axes.axvline(0, color="0.3", linewidth=0.8, zorder=1)
    axes.set_xscale("symlog", linthresh=10)
    ticks = [-50, -10, 0, 10, 50, 1000]
    axes.set_xticks(ticks, [f"{tick:+}".replace("-", "−") if tick else "0" for tick in ticks])
    axes.set_xlim(1.4 * min(scores[column].min(), -10), 1.4 * max(scores[column].max(), 10))
    axes.set_xlabel("% against unconstrained; log beyond ±10")


def _dots(axes: Axes, scores: pd.DataFrame, column: str) -> None:
    """A dot at the mean of the seeds, on a line from the least to the most."""
    methods = list(scores["method"].unique())
    tasks = scores.groupby(["identities", "lines"], sort=False)
    shifts = np.linspace(-0.27, 0.27, len(tasks))
    colours = colormaps["viridis"](np.linspace(0, 0.8, len(tasks)))
    for ((m, n), rows), shift, colour, marker in zip(tasks, shifts, colours, "osD^", strict=False):
        seeds = rows.groupby("method", sort=False)[column].agg(["min", "mean", "max"])
        heights = [methods.index(method) + shift for method in seeds.index]
        axes.hlines(heights, seeds["min"], seeds["max"], color=colour, linewidth=1)
        axes.plot(seeds["mean"], heights, marker, color=colour, markersize=4, label=f"{m} / {n}")
    for stripe in range(0, len(methods), 2):
        axes.axhspan(stripe - 0.5, stripe + 0.5, color="0.95", zorder=0)
    axes.set_yticks(range(len(methods)), methods)
    axes.set_ylim(len(methods) - 0.5, -0.5)
    axes.spines[["top", "right"]].set_visible(False)
