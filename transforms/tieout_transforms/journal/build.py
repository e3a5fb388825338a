"""Lays rounded pools out as a journal, with their accounts."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.config.settings import Accounts
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import Book
from tieout_transforms.journal.accounts import templated
from tieout_transforms.journal.entities import with_entities
from tieout_transforms.journal.schema import KINDS, RECEIVED, RECEIVED_BY
from tieout_transforms.reconcile import Reconciled, Results
from tieout_transforms.rounding import Rounded

_ALLOCATION, _PLUG, _DIFFERENCES, _POOL = range(len(KINDS))
_KINDS = keys.coded(np.zeros(0, np.int8), KINDS)


def journalise(book: Book, results: Results, accounts: Accounts) -> pd.DataFrame:
    """The journal of the pools that were not refused."""
    done, plugged = np.zeros((2, len(book.pools)), bool)
    for batch, rounded in results.done:
        done[batch.pools.chosen], plugged[batch.pools.chosen] = True, rounded.plugs_minor != 0
    sizes = np.where(done, book.lines.sizes + plugged + 2, 0)
    ends = np.cumsum(sizes)
    count = int(sizes.sum())
    # The pools and the places of the rows that are no allocations: plugs, differences, credits.
    own = np.append(np.flatnonzero(plugged), np.tile(np.flatnonzero(done), 2))
    own_kinds = np.repeat([_PLUG, _DIFFERENCES, _POOL], [plugged.sum(), done.sum(), done.sum()])
    own_rows = ends[own] - len(KINDS) + own_kinds

    kind = np.zeros(count, np.int8)
    kind[own_rows] = own_kinds
    depth = max((len(batch.effects_micro) for batch, _ in results.done), default=0)
    names = ["model_micro", *(f"site_{n + 1}_micro" for n in range(depth))]
    names += ["reconciliation_micro", "rounding_micro", "posted_minor"]
    amounts: dict[str, Ints] = {name: np.zeros(count, np.int64) for name in names}

    def put(name: str, rows: Index, values: Ints) -> None:
        if values.dtype == object:
            amounts[name] = amounts[name].astype(object, copy=False)
        amounts[name][rows] = values

    plug_lines = np.full(len(sizes), -1)
    for batch, rounded in results.done:
        chosen = batch.pools.chosen
        to_line = plugged[chosen] & (batch.plug_rows >= 0)
        plug_lines[chosen[to_line]] = (
            book.lines.offsets[chosen] - batch.pools.lines.offsets[:-1] + batch.plug_rows
        )[to_line]
        rows = integers.runs(ends[chosen] - sizes[chosen], book.lines.sizes[chosen])
        _put_amounts(put, batch, rounded, rows, ends[chosen])

    allocations, kept = kind == _ALLOCATION, np.repeat(done, book.lines.sizes)
    own_lines = np.where(own_kinds == _PLUG, plug_lines[own], -1)

    def woven(column: str, otherwise: pd.Categorical | None = None) -> pd.Categorical:
        """A column of the lines, which a plug on a line has too; on other rows, `otherwise`."""
        values = keys.text(book.lines.rows, column)
        others = keys.taken(values, own_lines)
        others = others if otherwise is None else keys.first_given(others, otherwise)
        if not (len(values.categories) or len(others.categories)):
            return keys.constant(None, count)
        both = keys.joined([values, others])
        codes = np.empty(count, both.codes.dtype)
        codes[allocations], codes[own_rows] = both.codes[: len(kept)][kept], both.codes[len(kept) :]
        return keys.recoded(codes, both)

    def from_pool(column: str, rows: Mask) -> pd.Categorical:
        return keys.taken(keys.text(book.pools, column), np.where(rows, own, -1))

    def of_pool(column: str) -> pd.Categorical:
        values = keys.text(book.pools, column)
        return keys.recoded(np.repeat(values.codes, sizes), values)

    columns: dict[str, Any] = {"pool": of_pool("pool"), "currency": of_pool("currency")}
    columns["exponent"] = np.repeat(book.terms.exponent.astype(np.int8), sizes)
    sources = {name: from_pool(f"source_{name}", own_lines < 0) for name in book.dimensions}
    columns |= {name: woven(name, source) for name, source in sources.items()}
    if "name" in book.lines.rows:
        units = book.inputs.units()
        listed = keys.lookup(pd.DataFrame(sources), units, book.dimensions)
        columns["name"] = woven(
            "name", keys.taken(keys.text(units, "name"), np.where(own_lines < 0, listed, -1))
        )
    columns["kind"] = keys.recoded(kind, _KINDS)
    stated = woven("account", from_pool("account", own_kinds == _POOL))
    # A plug that goes to a line is booked to that line's account.
    booked_as = kind.copy()
    booked_as[own_rows[own_lines >= 0]] = _ALLOCATION
    templates = [getattr(accounts, each) for each in KINDS]
    filled = templated(pd.DataFrame(columns, copy=False), booked_as, templates)
    columns["account"] = keys.first_given(stated, filled)
    if book.cascades:
        columns[RECEIVED_BY] = woven(RECEIVED_BY)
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
    reconciliation = reduce(integers.add, batch.effects_micro or [np.zeros(len(rows), np.int64)])
    for n, effect in enumerate(batch.effects_micro):
        put(f"site_{n + 1}_micro", rows, effect)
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
