"""Users' own Great Expectations suites, run on plain copies of the inputs or the journal."""

from typing import Any

import numpy as np
import pandas as pd

from tieout_expectations.checks import MOST_PROBLEMS, Check, Gate, SuiteFailure
from tieout_transforms.config.own_suite import Suite
from tieout_transforms.exact import keys, numbers
from tieout_transforms.inputs.book import Book
from tieout_transforms.inputs.kept import with_kept
from tieout_transforms.inputs.tables import place
from tieout_transforms.journal.schema import LABELS
from tieout_transforms.problems import Problem, counted, listed

_MOST_ROWS = 5


def run_suite(suite: Suite, rows: pd.DataFrame, book: Book, gate: Gate) -> list[Check]:
    """One check. If the suite both blocks and warns, a second holds the warnings."""
    rows = rows.reset_index(drop=True)
    unseen = [SuiteFailure("it", "saw no rows")]
    failures = gate.run_suite(suite, _plain(with_kept(rows))) if len(rows) else unseen
    blocks, warns = list[Problem](), list[Problem]()
    for failure in failures:
        # A condition may be meant for a pool that stands posted, or that the run leaves out.
        elsewhere = failure.no_rows and bool(book.inputs.left_out)
        words = f"Your suite {suite.suite}, on the {suite.on}: {failure.subject} {failure.fault}"
        words += " of the pools in this run" if elsewhere else ""
        found = blocks if suite.blocking and failure.critical and not elsewhere else warns
        found += _by_pool(words, rows.iloc[list(failure.rows)], book) or [Problem(f"{words}.")]
    name, rule = f"suite:{suite.suite}", f"Your suite {suite.suite} passes on the {suite.on}."
    warned = Check.of(
        f"{name}:warnings" if blocks else name, rule, len(warns), warns, blocking=False
    )
    failed = Check.of(name, rule, len(blocks), blocks, blocking=True)
    return [failed, warned] if blocks and warns else [failed if blocks else warned]


def _by_pool(words: str, failing: pd.DataFrame, book: Book) -> list[Problem]:
    """A problem for each pool, so that it goes when that pool is restated."""
    found: list[Problem] = []
    for pool, positions in sorted(failing.groupby("pool", observed=True).indices.items()):
        # Only the first pools' problems are shown, so only their rows are put into words.
        shown = positions[: _MOST_ROWS if len(found) < MOST_PROBLEMS else 0]
        names = [_row_name(failing, position, book) for position in shown]
        more = [f"{len(positions) - len(names):,} more"] if len(positions) > len(names) else []
        rows = f"{counted(len(positions), 'row')} of pool {pool}: {listed([*names, *more])}"
        found.append(Problem(f"{words} on {rows}.", str(pool)))
    return found


def _row_name(rows: pd.DataFrame, position: int, book: Book) -> str:
    if "kind" in rows and (kind := rows["kind"].iloc[position]) != "allocation":
        return LABELS[kind]
    keyed = any(isinstance(keys.text(rows, name)[position], str) for name in book.dimensions)
    name = keys.label(rows, position, book.dimensions) if keyed else "its total"
    return f"{name} ({place(rows, position)})" if "_row" in rows else name


def _plain(rows: pd.DataFrame) -> pd.DataFrame:
    """Text as strings and amounts as floats in major units, which is what suites expect."""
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
