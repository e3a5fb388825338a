"""Lays rounded pools out as a journal, with their accounts."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tieout_transforms.config.settings import Accounts
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import Book
from tieout_transforms.journal.accounts import templated
from tieout_transforms.journal.entities import with_entities
from tieout_transforms.journal.schema import KINDS, RECEIVED, RECEIVED_BY
from tieout_transforms.reconcile import Reconciled, Results
from tieout_transforms.rounding import Rounded

_ALLOCATION, _PLUG, _DIFFERENCES, _POOL = range(len(KINDS))


def journalise(book: Book, results: Results, accounts: Accounts) -> pd.DataFrame:
    """The journal of the pools that were not refused."""
    done, plugged = np.zeros((2, len(book.pools)), bool)
    for batch, rounded in results.done:
        done[batch.pools.chosen], plugged[batch.pools.chosen] = True, rounded.plugs_minor != 0
    sizes = np.where(done, book.lines.sizes + plugged + 2, 0)
    ends = np.cumsum(sizes)
    count = int(sizes.sum())
    pool = np.repeat(np.arange(len(sizes)), sizes)

    kind, line = np.zeros(count, np.int8), np.full(count, -1)
    kind[ends[plugged] - 3], kind[ends[done] - 2], kind[ends[done] - 1] = _PLUG, _DIFFERENCES, _POOL
    depth = max((len(batch.effects_micro) for batch, _ in results.done), default=0)
    names = ["model_micro", *(f"site_{n + 1}_micro" for n in range(depth))]
    names += ["reconciliation_micro", "rounding_micro", "posted_minor"]
    amounts: dict[str, Ints] = {name: np.zeros(count, np.int64) for name in names}

    def put(name: str, rows: Index, values: Ints) -> None:
        if values.dtype == object:
            amounts[name] = amounts[name].astype(object, copy=False)
        amounts[name][rows] = values

    for batch, rounded in results.done:
        chosen = batch.pools.chosen
        rows = integers.runs((ends - sizes)[chosen], book.lines.sizes[chosen])
        line[rows] = positions = book.lines.positions(chosen)
        to_line = plugged[chosen] & (batch.plug_rows >= 0)
        line[ends[chosen[to_line]] - 3] = positions[batch.plug_rows[to_line]]
        _put_amounts(put, batch, rounded, rows, ends[chosen])

    def from_line(column: str) -> pd.Categorical:
        return keys.text(book.lines.rows, column).take(line, allow_fill=True)

    def from_pool(column: str, rows: Ints) -> pd.Categorical:
        return keys.text(book.pools, column).take(np.where(rows, pool, -1), allow_fill=True)

    columns = {
        "pool": keys.coded(pool, book.names),
        "currency": book.pools["currency"].array.take(pool),
        "exponent": book.terms.exponent.astype(np.int8)[pool],
    }
    for dimension in book.dimensions:
        source = from_pool(f"source_{dimension}", line < 0)
        columns[dimension] = keys.first_given(source, from_line(dimension))
    if "name" in book.lines.rows:
        units = book.inputs.units()
        others = np.flatnonzero(line < 0)
        listed = np.full(count, -1)
        listed[others] = keys.lookup(pd.DataFrame(columns).iloc[others], units, book.dimensions)
        of_source = keys.text(units, "name").take(listed, allow_fill=True)
        columns["name"] = keys.first_given(of_source, from_line("name"))
    columns["kind"] = keys.coded(kind, KINDS)
    stated = keys.first_given(from_line("account"), from_pool("account", kind == _POOL))
    # A plug that goes to a line is booked to that line's account.
    templates = [getattr(accounts, each) for each in KINDS]
    filled = templated(pd.DataFrame(columns), np.where(line >= 0, _ALLOCATION, kind), templates)
    columns["account"] = keys.first_given(stated, filled)
    if book.cascades:
        columns[RECEIVED_BY] = from_line(RECEIVED_BY)
        amounts[RECEIVED] = np.zeros(count, np.int64)
        amounts[RECEIVED][ends[done] - 1] = (book.terms.total_minor - book.terms.own_minor)[done]
    journal = pd.DataFrame({**columns, **amounts}, copy=False)
    return with_entities(journal, book, book.group, accounts) if book.group else journal


def _put_amounts(
    put: Callable[[str, Index, Ints], None],
    batch: Reconciled,
    rounded: Rounded,
    rows: Index,
    ends: Index,
) -> None:
    reconciliation = np.zeros(len(rows), np.int64)
    for n, effect in enumerate(batch.effects_micro):
        put(f"site_{n + 1}_micro", rows, effect)
        reconciliation = integers.add(reconciliation, effect)
    exact = integers.add(batch.model_micro, reconciliation)
    posted = rounded.lines_minor
    put("model_micro", rows, batch.model_micro)
    put("reconciliation_micro", rows, reconciliation)
    put("rounding_micro", rows, integers.subtract(integers.multiply(posted, MICRO), exact))
    put("posted_minor", rows, posted)

    if (plugged := rounded.plugs_minor != 0).any():
        plugs = rounded.plugs_minor[plugged]
        for name in ("reconciliation_micro", f"site_{len(batch.effects_micro)}_micro"):
            put(name, ends[plugged] - 3, integers.multiply(plugs, MICRO))
        put("posted_minor", ends[plugged] - 3, plugs)
    put("rounding_micro", ends - 2, integers.multiply(rounded.differences_minor, MICRO))
    put("posted_minor", ends - 2, rounded.differences_minor)
    put("posted_minor", ends - 1, -rounded.totals_minor)
