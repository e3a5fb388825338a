"""Each pool's miss, and its error against actuals, over time and by the model's version."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np
import pandas as pd

from tieout.ledger.standing import Standing
from tieout.open_project import OpenProject
from tieout.report.accuracy import accuracy
from tieout.report.basis import standing_basis
from tieout_transforms.exact import keys
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.exact.records import records
from tieout_transforms.journal.pool_summary import pool_summary
from tieout_transforms.journal_schema import dimensions_of

Trend = Literal["rising", "falling", "steady", "too few periods"]
_FEWEST, _LATEST, _NOTICEABLE = 6, 3, 0.001


@dataclass(frozen=True)
class PoolSeries:
    """One pool's time series, with a row for each period: `period`, `version`, `miss` and
    `error`."""

    pool: str
    points: pd.DataFrame

    def known(self, measure: str) -> pd.DataFrame:
        return self.points[self.points[measure].notna()]

    def trend(self, measure: str) -> Trend:
        return trend(self.known(measure)[measure].abs().tolist())

    def versions(self) -> list[dict[str, object]]:
        """Returns each stretch of periods under one version, with its averages."""
        found = []
        for version, group in groupby(records(self.points), lambda row: row["version"]):
            rows = pd.DataFrame(list(group))
            found.append(
                {
                    "version": version,
                    "first": rows["period"].iloc[0],
                    "last": rows["period"].iloc[-1],
                }
                | {"bias": rows["miss"].mean(), "miss": rows["miss"].abs().mean()}
                | {"error": rows["error"].mean()}
            )
        return found


def pool_errors(project: OpenProject, standing: Standing) -> tuple[pd.DataFrame, str]:
    """Returns a row for each pool that has a model or actuals, and any fault in the actuals."""
    if (journal := standing.journal()) is None:
        return pd.DataFrame(), ""
    names, basis = pd.Index(standing.pools["pool"]), standing_basis(standing)
    found = accuracy(
        project, standing.period, journal, dimensions_of(journal), lambda: basis, len(names)
    )
    errors = {each["pool"]: each["before"] for each in (found.pools if found else [])}
    sums = pool_summary(journal)
    size = np.abs(sums["total_minor"].to_numpy(float)) * MICRO
    miss = sums["miss_micro"].to_numpy(float) / np.where(size, size, np.nan)
    rows = pd.DataFrame(
        {
            "period": standing.period,
            "pool": names,
            "version": _versions(standing).reindex(names).fillna("").to_numpy(),
            "miss": np.where(keys.is_in(names, basis.drivers), np.nan, miss),
            "error": pd.Series(errors, dtype=float).reindex(names).to_numpy(),
        }
    )
    return rows.dropna(subset=["miss", "error"], how="all"), found.fault if found else ""


def _versions(standing: Standing) -> "pd.Series[str]":
    inputs = standing.inputs("allocations")
    rows = inputs.tables["allocations"].rows if inputs else pd.DataFrame()
    if "model_version" not in rows:
        return pd.Series([], dtype="str")
    pairs = rows[["pool", "model_version"]].dropna().drop_duplicates().astype("str")
    return pairs.sort_values("model_version").groupby("pool")["model_version"].agg(", ".join)


def trend(sizes: Sequence[float]) -> Trend:
    """Says whether a series is rising, falling or steady.

    It drifts if it moves one way more steadily than chance would in 1 case of 100 (the Mann-Kendall
    test), or if each of the last three periods lies beyond all of those before.
    """
    values, count = np.array(sizes), len(sizes)
    if count < _FEWEST:
        return "too few periods"
    agreement = np.triu(np.sign(values[None, :] - values[:, None])).sum()
    steady_move = abs(agreement) - 1 > 2.576 * math.sqrt(count * (count - 1) * (2 * count + 5) / 18)
    earlier, latest = values[:-_LATEST], values[-_LATEST:]
    step = latest.min() > 1.5 * earlier.max() or latest.max() < earlier.min() / 1.5
    change = (
        latest.mean() - earlier.mean()
        if step
        else values[count // 2 :].mean() - values[: count // 2].mean()
    )
    if not (steady_move or step) or abs(change) < _NOTICEABLE:
        return "steady"
    return "rising" if change > 0 else "falling"
