"""Users' own Great Expectations suites, run on plain copies of the inputs or the journal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tieout_expectations.checks import Check, Gate
from tieout_transforms import numbers
from tieout_transforms.problems import Problem


def run_suite(
    name: str,
    on: str,
    content: Mapping[str, Any],
    rows: pd.DataFrame,
    gate: Gate,
    *,
    blocking: bool,
) -> Check:
    faults = gate.run_suite(content, _plain(rows)) if len(rows) else ["it saw no rows"]
    problems = (Problem(f"Your suite {name}, on the {on}: {fault}.") for fault in faults)
    rule = f"Your suite {name} passes on the {on}."
    return Check.of(f"suite:{name}", rule, len(faults), problems, blocking=blocking)


def _plain(rows: pd.DataFrame) -> pd.DataFrame:
    """Text as strings and amounts as floats in major units, which is what suites expect."""
    columns: dict[str, Any] = {}
    for name, column in rows.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            columns[name] = column.astype(object).where(column.notna(), None)
        elif name.endswith(("_micro", "_minor")):
            places = rows["exponent"].to_numpy(np.int64) + (6 if name.endswith("_micro") else 0)
            columns[name[: -len("_micro")]] = numbers.floats(column) / 10.0**places
        else:
            columns[name] = numbers.floats(column) if column.dtype == object else column
    if "posted_minor" in rows:
        columns["posted_minor"] = rows["posted_minor"]
    return pd.DataFrame({name: column for name, column in columns.items() if name[0] != "_"})
