"""Scores a journal's lines against the actuals, which are what each line really used."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Floats
from tieout_transforms.inputs.tables import Table, row_location
from tieout_transforms.problems import Problem, join_names

_MOST_FAULTS = 50


def unmatched_actuals(
    actuals: Table, lines: pd.DataFrame, dimensions: Sequence[str]
) -> list[Problem]:
    """Returns a warning for each pool with actuals that match no line of the model.

    Otherwise a misspelt key would look like a month without an actual.
    """
    rows, dated = actuals.rows, ["period"] if "period" in lines else []
    stray = keys.lookup(rows, lines, [*dated, "pool", *dimensions]) < 0
    if not stray.any():
        return []
    stray &= (np.abs(numbers.floats(rows["amount"])) > 0) & ~keys.is_subtotal(rows, dimensions)
    stray &= keys.lookup(rows, lines, dated) >= 0
    distinct = rows.assign(at=np.arange(len(rows)))[stray].drop_duplicates(["pool", *dimensions])
    known = set(keys.distinct(lines, "pool"))
    problems = []
    for pool, group in distinct.groupby("pool", observed=True)["at"]:
        names = [
            f"{keys.label(rows, at, dimensions)} ({row_location(actuals.rows, at)})"
            for at in group[:7]
        ]
        message = (
            f"Pool {pool}: it has no line for the actuals of "
            f"{join_names(names + [''] * (len(group) - 7))}. Correct their keys, if they are "
            "misspelt."
        )
        problems.append(
            Problem(message, str(pool) if pool in known else None, code="actual_without_line")
        )
    return problems


def _faults(actuals: Table, dimensions: Sequence[str]) -> list[Problem]:
    """Returns the problems that make one period's actuals unfit for scoring."""
    rows = actuals.rows
    twice = keys.lookup(rows, rows, ["pool", *dimensions]) != np.arange(len(rows))
    return list(actuals.problems) or [
        Problem(
            f"{row_location(rows, row)} repeats an earlier row's keys. Remove it, or add them into "
            "one.",
            code="keys_unique",
        )
        for row in np.flatnonzero(twice)[:_MOST_FAULTS].tolist()
    ]


class Scores:
    """One period's actuals, matched to a journal's allocations.

    An actual that has no line counts in full, as if its line were zero.
    """

    def __init__(self, actuals: Table, lines: pd.DataFrame, dimensions: Sequence[str]) -> None:
        """Matches the actuals to `lines`, which have `pool`, `currency`, `exponent` and the
        dimensions."""
        pools = lines.drop_duplicates("pool")
        self.pools = pd.Index(pools["pool"], dtype="str")
        rows, self.faults = actuals.rows, _faults(actuals, dimensions)
        for named in actuals.currencies:
            misfits, words = named.mismatches(self.pools, keys.text(pools, "currency"))
            self.faults += map(words, np.flatnonzero(misfits).tolist())
        self.warnings = unmatched_actuals(actuals.of_pools(self.pools), lines, dimensions)
        pool = keys.codes_in(keys.text(rows, "pool"), self.pools)
        truth = numbers.floats(rows["amount"])
        used = (pool >= 0) & np.isfinite(truth) & ~keys.is_subtotal(rows, dimensions)
        line = keys.lookup(rows[used], lines, ["pool", *dimensions])
        # In this order the lines' figures are quickest to fetch and to add up.
        order = keys.sort_order(pool[used] * (len(lines) + 1) + line + 1)
        self._line, pool, self._truth = line[order], pool[used][order], truth[used][order]
        self._unit = (10.0 ** pools["exponent"].to_numpy(np.int64))[pool]
        self.counts = np.bincount(pool, minlength=len(self.pools))
        """How many actuals each pool has."""

    def error(self, minor: Floats, power: int = 1) -> Floats:
        """Returns each pool's sum of absolute errors in major units, each raised to `power`."""
        distances = np.append(minor, 0.0).astype(np.float64, copy=False).take(self._line)
        distances /= self._unit
        distances -= self._truth
        np.abs(distances, out=distances)
        distances **= power
        sums, scored = np.full(len(self.pools), np.nan), self.counts > 0
        sums[scored] = np.add.reduceat(distances, (np.cumsum(self.counts) - self.counts)[scored])
        return sums
