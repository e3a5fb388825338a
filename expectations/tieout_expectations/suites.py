"""Runs users' own Great Expectations suites, on plain copies of the inputs or the journal."""

from typing import Any

import numpy as np
import pandas as pd

from tieout_expectations.checks import MOST_PROBLEMS, Check, Gate, SuiteFailure
from tieout_transforms.config.custom_suite import Suite
from tieout_transforms.exact import keys, numbers
from tieout_transforms.inputs.kept_columns import with_kept_columns
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.inputs.tables import ROW_NUMBER, row_location
from tieout_transforms.journal_schema import LABELS
from tieout_transforms.problems import Problem, join_names, pluralise

_MOST_ROWS = 5


def run_suite(suite: Suite, rows: pd.DataFrame, data: PeriodData, gate: Gate) -> list[Check]:
    """Runs a user's suite, and returns its check. A second holds the warnings if it also blocks."""
    rows = rows.reset_index(drop=True)
    unseen = [SuiteFailure("it", "saw no rows")]
    failures = gate.run_suite(suite, _plain_frame(with_kept_columns(rows))) if len(rows) else unseen
    blocks, warns = list[Problem](), list[Problem]()
    for failure in failures:
        # A condition may be meant for a pool that stands posted, or that the run leaves out.
        elsewhere = failure.no_rows and bool(data.inputs.left_out)
        words = f"Your suite {suite.suite}, on the {suite.on}: {failure.subject} {failure.fault}"
        words += " of the pools in this run" if elsewhere else ""
        found = blocks if suite.blocking and failure.critical and not elsewhere else warns
        found += _problems_by_pool(words, rows.iloc[list(failure.rows)], data) or [
            Problem(f"{words}.")
        ]
    name, rule = f"suite:{suite.suite}", f"Your suite {suite.suite} passes on the {suite.on}."
    warned = Check.of(
        f"{name}:warnings" if blocks else name, rule, len(warns), warns, blocking=False
    )
    failed = Check.of(name, rule, len(blocks), blocks, blocking=True)
    return [failed, warned] if blocks and warns else [failed if blocks else warned]


def _problems_by_pool(words: str, failing: pd.DataFrame, data: PeriodData) -> list[Problem]:
    """Returns a problem for each pool, so that restating a pool removes its own."""
    found: list[Problem] = []
    for pool, positions in sorted(failing.groupby("pool", observed=True).indices.items()):
        # Only the first pools' problems are shown, so only their rows are put into words.
        shown = positions[: _MOST_ROWS if len(found) < MOST_PROBLEMS else 0]
        names = [_row_name(failing, position, data) for position in shown]
        more = [f"{len(positions) - len(names):,} more"] if len(positions) > len(names) else []
        rows = f"{pluralise(len(positions), 'row')} of pool {pool}: {join_names([*names, *more])}"
        found.append(Problem(f"{words} on {rows}.", str(pool)))
    return found


def _row_name(rows: pd.DataFrame, position: int, data: PeriodData) -> str:
    if "kind" in rows and (kind := rows["kind"].iloc[position]) != "allocation":
        return LABELS[kind]
    keyed = any(isinstance(keys.text(rows, name)[position], str) for name in data.dimensions)
    name = keys.label(rows, position, data.dimensions) if keyed else "its total"
    return f"{name} ({row_location(rows, position)})" if ROW_NUMBER in rows else name


def _plain_frame(rows: pd.DataFrame) -> pd.DataFrame:
    """Converts text to strings and amounts to floats in major units, as suites expect."""
    columns: dict[str, Any] = {}
    for name in rows.columns:
        column = rows[name]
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
