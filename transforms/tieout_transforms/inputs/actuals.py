"""What each line really used, beside the model's figure for it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem, listed


def without_a_line(actuals: Table, lines: pd.DataFrame, dimensions: Sequence[str]) -> list[Problem]:
    """A warning for each pool with actuals that the model has no line for, in a period that the
    model has. A misspelt key would otherwise pass for a month without an actual."""
    rows, dated = actuals.rows, ["period"] if "period" in lines else []
    stray = keys.lookup(rows, lines, [*dated, "pool", *dimensions]) < 0
    stray &= (np.abs(numbers.floats(rows["amount"])) > 0) & ~keys.is_subtotal(rows, dimensions)
    if not stray.any():
        return []
    stray &= keys.lookup(rows, lines, dated) >= 0
    distinct = rows.assign(at=np.arange(len(rows)))[stray].drop_duplicates(["pool", *dimensions])
    known = set(keys.used(keys.text(lines, "pool")))
    problems = []
    for pool, group in distinct.groupby("pool", observed=True)["at"]:
        names = [f"{keys.label(rows, at, dimensions)} ({actuals.place(at)})" for at in group[:7]]
        message = (
            f"Pool {pool}: the model has no line for the actuals of "
            f"{listed(names + [''] * (len(group) - 7))}. Correct their keys, if they are misspelt."
        )
        problems.append(Problem(message, str(pool) if pool in known else None))
    return problems
