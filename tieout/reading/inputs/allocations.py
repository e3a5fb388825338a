"""The allocations, which give each pool its lines, and the actuals that they are scored against."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tieout.project.input_options import InputOptions
from tieout.reading.cells.columns import recoded
from tieout.reading.doubts.currencies import stated_currencies
from tieout.reading.doubts.lines import LineTable
from tieout.reading.doubts.periods import total_beside_months, undated_rows
from tieout.reading.doubts.rows import second_header_row
from tieout.reading.doubts.unread_columns import scenario_columns, unread_in
from tieout.reading.inputs.reader import PostedRows, Reader, check_amounts
from tieout.reading.sources.multi_source import MultiSource
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.file_rows import FileRows, row_currencies
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.signs import apply_signs
from tieout.reading.tables.skipped_rows import mark_footers, mark_headings, skip_rows
from tieout.reading.tables.total_candidates import (
    Certainty,
    are_own_totals,
    candidates_among_lines,
    lacking_a_key,
)
from tieout.reading.tables.totals import mark_totals
from tieout.reading.tables.typed_columns import Given, typed_rows
from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import keys, money, numbers
from tieout_transforms.exact.integers import Index, Mask
from tieout_transforms.exact.keys import ALL
from tieout_transforms.inputs.tables import DRIVER, Table

_SKTIME_SUBTOTAL = "__total"
_FEW_CENTS = 100


class AllocationsReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        schema = Schema.of(name, conventions, side=True)
        return replace(
            schema,
            figure="amount",
            share="amount",
            aggregated="amount",
            aggregates=("sum", "count"),
            keeps_columns=True,
        )

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        return _parse_lines(raw, spec, given, Certainty.POSSIBLE)

    def for_close(self, period: str, *, some_are_late: bool) -> Table:
        """Returns the period's rows, with a problem for each of several sources that has not
        arrived.

        If `some_are_late`, one that has no file stops only the pools that it had before.
        """
        table = self.read([period])
        if not isinstance(self.source, MultiSource):
            return table
        absent, late = self.source.without_files(period), self.source.late(period)
        if some_are_late:
            return replace(table, problems=(*late, *table.problems), notes=(*table.notes, *absent))
        return replace(table, problems=(*(absent or late), *table.problems))

    def doubted(
        self,
        table: Table,
        totals: pd.DataFrame,
        settings: Settings,
        period: str,
        posted: PostedRows,
    ) -> Table:
        """Returns the table with the doubts about lines that may be totals.

        `totals` are the pools' rows.
        """
        scope = _Scope(settings, period, totals)
        lines = LineTable(self.spec, self.spec.dimensions, True, scope.searched, scope.sifted)
        return lines.doubted(table, lambda: self.tables_before(period, posted))


class ActualsReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        return replace(
            Schema.of(name, conventions, side=True),
            figure="amount",
            aggregated="amount",
            aggregates=("sum",),
        )

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        file = _parse_lines(raw, spec, given, Certainty.LIKELY)
        file.add(scenario_columns(spec, unread_in(file, spec)))
        return file


def name_subtotals(file: FileRows, spec: InputSpec) -> None:
    """Reads sktime's name for a subtotal as ours."""
    for name in spec.dimensions:
        column = keys.text(file.rows, name)
        if _SKTIME_SUBTOTAL in column.categories:
            names = [ALL if each == _SKTIME_SUBTOTAL else each for each in column.categories]
            file.rows[name] = recoded(column.codes, names)


def _parse_lines(raw: RawTable, spec: InputSpec, given: Given, worded: Certainty) -> FileRows:
    file, key_columns = typed_rows(raw, spec, given), ["pool", *spec.dimensions]
    skip_rows(file, spec)
    file.add(second_header_row(file, spec))
    name_subtotals(file, spec)
    apply_signs(file, spec)
    mark_headings(file, spec, lacking_a_key(file, spec, key_columns))
    if candidates := candidates_among_lines(file, spec, key_columns, worded):
        mark_totals(
            file, spec, candidates, key_columns, ~keys.is_subtotal(file.rows, spec.dimensions)
        )
    mark_footers(file, spec, [name for name in key_columns if name in file.header.found])
    check_amounts(file, spec, unread_in(file, spec))
    file.add(total_beside_months(file, spec))
    file.add(stated_currencies(file))
    file.add(undated_rows(file, spec))
    return file


@dataclass(frozen=True)
class _Scope:
    """Limits the search for totals to the pools in which `max_adjustment` would not catch one."""

    settings: Settings
    period: str
    totals: pd.DataFrame

    def searched(self, rows: pd.DataFrame) -> Mask:
        """Selects the lines to search.

        A driver's lines are left out, because its own rows are searched once.
        """
        found = self._of_stacks(rows, lambda stack: _is_unseen(stack) or _is_unlimited(stack))
        return found & DRIVER.of(rows).isna() if found.any() else found

    def sifted(self, rows: pd.DataFrame, sums: Index) -> Index:
        """Keeps the sums without which a pool's lines come near its total."""
        if not len(sums) or not (unlimited := self._of_stacks(rows, _is_unlimited)[sums]).any():
            return sums
        dimensions, pools = self.settings.dimensions, keys.text(rows, "pool")
        amounts = np.where(keys.is_subtotal(rows, dimensions), 0, numbers.floats(rows["amount"]))
        amounts[sums] = 0
        rest = np.bincount(pools.codes.astype(np.int64) + 1, amounts)[pools.codes[sums] + 1]
        own = self.totals[are_own_totals(self.totals, dimensions)]
        stated, currencies = (
            numbers.floats(own["total"]),
            row_currencies(own, self.settings.currency),
        )
        exponents = [
            money.exponent_of(c, self.settings.minor_units) or 0 for c in currencies.categories
        ]
        is_large = np.abs(stated) * 10.0 ** np.array(exponents)[currencies.codes] >= _FEW_CENTS
        total = np.append(np.where(is_large, stated, np.nan), np.nan)
        total = total[keys.lookup(rows.take(sums), own, ["pool"])]
        return np.asarray(sums[~unlimited | np.isclose(rest, total, 0.05)])

    def _of_stacks(self, rows: pd.DataFrame, test: Callable[[Stack], bool]) -> Mask:
        passes = np.array(list(map(test, self.settings.stacks.values())))
        if passes.all() or not passes.any():
            return np.full(len(rows), passes[0])
        pools = keys.text(rows, "pool")
        stacks = self.settings.assign(pools.categories, self.period)
        return keys.take(np.append(passes[stacks.codes], False), pools.codes)


def _is_unseen(stack: Stack) -> bool:
    is_ratio = stack.reads in ("shares", "logits") and not stack.checks_sum
    return is_ratio or stack.total == "predicted"


def _is_unlimited(stack: Stack) -> bool:
    return stack.reads == "money" and stack.max_adjustment == "off" and not _is_unseen(stack)
