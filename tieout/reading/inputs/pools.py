"""The pools' totals: a row for each pool, with the period's figure or a year-to-date balance."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from tieout.project.input_options import InputOptions
from tieout.reading.doubts.currencies import misfitting_marks
from tieout.reading.doubts.lines import LineTable
from tieout.reading.doubts.period_before import copied_files, with_signatures
from tieout.reading.doubts.periods import total_beside_months, undated_rows
from tieout.reading.doubts.rows import second_header_row
from tieout.reading.doubts.titles import titles_name_period
from tieout.reading.doubts.unread_columns import UnreadColumn, scenario_columns, unread_in
from tieout.reading.inputs.allocations import name_subtotals
from tieout.reading.inputs.reader import PostedRows, Reader, check_amounts, nothing_posted
from tieout.reading.inputs.rounded_totals import with_rounded_totals
from tieout.reading.inputs.year_to_date import YearSoFar, lacking_parts, movement
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.period_columns import periods_as_rows
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.signs import apply_reverse_sign, apply_signs
from tieout.reading.tables.skipped_rows import mark_footers, mark_headings, skip_rows
from tieout.reading.tables.total_candidates import (
    Certainty,
    are_own_totals,
    candidates_among_lines,
    lacking_a_key,
)
from tieout.reading.tables.totals import mark_totals
from tieout.reading.tables.typed_columns import Given, typed_rows
from tieout.reading.text import as_setting
from tieout_transforms.inputs.file_records import FileRecord
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal.posted_to import JournalAccounts
from tieout_transforms.problems import Problem

PostedTo = Callable[[pd.DataFrame, Sequence[str]], JournalAccounts]
"""Where a period's journal posts, and those that stand in its year, given its rows of the pools and
the dimensions that are wanted."""


@dataclass(frozen=True)
class TotalsContext:
    """The facts from the ledger and the export layouts that are needed to read the `pools`
    input."""

    posted_to: PostedTo = lambda pools, centres: frozenset()
    posted: PostedRows = nothing_posted
    exported_as: Sequence[Callable[[str], str]] = ()
    """For each layout that has a map of accounts, its account for one of ours."""
    checks_rows: bool = True
    """Whether to check the rows for doubts.

    The period before, which only informs warnings, is not checked.
    """


class PoolsReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        schema = replace(
            Schema.of(name, conventions),
            keeps_columns=True,
            aggregated="total",
            aggregates=("sum",),
        )
        return with_pool_totals(schema, options, conventions)

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        file = typed_rows(periods_as_rows(raw, spec, given), spec, given)
        key_columns = ["pool", *(name for name in spec.dimensions if name in file.rows)]
        skip_rows(file, spec)
        file.add(second_header_row(file, spec))
        name_subtotals(file, spec)
        apply_signs(file, spec)
        mark_headings(file, spec, lacking_a_key(file, spec, key_columns))
        if candidates := candidates_among_lines(file, spec, key_columns, Certainty.POSSIBLE):
            mark_totals(
                file, spec, candidates, key_columns, are_own_totals(file.rows, spec.dimensions)
            )
        mark_footers(file, spec, key_columns)
        check_totals(file, spec, unread_in(file, spec))
        return file

    def read(self, periods: Collection[str]) -> Table:
        if not (periods and (self._is_from_ledger or self.spec.options.round_totals)):
            return super().read(periods)
        return Table.stacked(
            [self.totals(period, TotalsContext()) for period in sorted(set(periods))]
        )

    def totals(self, period: str, context: TotalsContext) -> Table:
        """Returns a row for each pool, with the period's own cost."""
        written, before = self._written(period), self._opening_period(period)
        if not written.files:
            return written
        closing = self._so_far(period, written, written, context)
        figures, fault = self.spec.options.figures, self._unusable(written)
        opening = None
        if before and not fault:
            if (earlier := self._written(before)).files:
                opening = self._so_far(before, earlier, written, context)
            else:
                fault = Problem(self._lacks_opening(period, before), code="opening_balance_missing")
        if fault:
            refused = Table.empty(self.spec.schema.delivered, fault)
            return replace(refused, files=written.files, records=written.records)
        table = closing.pools
        if figures == "year_to_date":
            table = movement(period, closing.pools, opening.pools if opening else None, self.spec)
            lacking = lacking_parts(closing, opening, self.spec) if opening else []
            table = replace(table, problems=(*table.problems, *lacking))
        return self._compared(table, closing, opening, context) if context.checks_rows else table

    def missing(self, period: str) -> str | None:
        absent, before = self.source.missing(period), self._opening_period(period)
        if not absent and before and self.source_for(before).missing(before):
            return self._lacks_opening(period, before)
        return absent

    def periods_read(self, period: str) -> list[str]:
        return list(filter(None, [period, self._opening_period(period)]))

    def _written(self, period: str) -> Table:
        """Returns the period's rows as its files have them."""
        table = self.source_for(period).rows([period])
        is_extract = bool(self.spec.options.accounts)
        return with_signatures(table, is_extract=is_extract) if self._is_from_ledger else table

    @property
    def _is_from_ledger(self) -> bool:
        """Whether the totals are worked out from a ledger's balances. Such figures change from
        one period to the next, where a pool's stated total may well stay the same."""
        return bool(self.spec.options.accounts) or self.spec.options.figures == "year_to_date"

    def _so_far(
        self, period: str, written: Table, closing: Table, context: TotalsContext
    ) -> YearSoFar:
        pools = self._by_pool(written, period, closing, context)
        return YearSoFar(period, written, with_rounded_totals(pools, self.spec))

    def _by_pool(
        self, written: Table, period: str, closing: Table, context: TotalsContext
    ) -> Table:
        """Returns one row for each pool of `period`, checked for suspected totals.

        The trial balance's reader overrides this to sum accounts. `closing` has the rows of the
        period that is being closed.
        """
        if not context.checks_rows:
            return written
        return LineTable(self.spec, ["pool"]).doubted(
            written, lambda: self.tables_before(period, context.posted)
        )

    def _unusable(self, written: Table) -> Problem | None:
        """Returns why the figures cannot be taken as the settings say, if so."""
        return None

    def _compared(
        self, table: Table, closing: YearSoFar, opening: YearSoFar | None, context: TotalsContext
    ) -> Table:
        """Returns the table, with the doubts that the files of the period before raise.

        A file that the period already stands posted from has been through them.
        """
        if not self._is_from_ledger:
            return table
        period, files = closing.period, closing.written.records
        earlier = opening.written.records if opening else self._records_before(period, context)
        problems, notes = copied_files(period, files, earlier, closing.pools_in, self.spec)
        problems += self._cut_short(closing, earlier)
        # An opening file that was never posted has not been through this yet.
        if (
            opening
            and any(self._cut_short(opening, files))
            and not context.posted(opening.period, "pools")
        ):
            problems += self._cut_short(opening, self._records_before(opening.period, context))
        if problems and (kept := context.posted(period, "pools")):
            same = (
                digest and kept.files.get(file) == digest
                for file, digest in closing.written.files.items()
            )
            problems = [] if all(same) else problems
        return replace(table, problems=(*table.problems, *problems), notes=(*table.notes, *notes))

    def _cut_short(self, closing: YearSoFar, earlier: Sequence[FileRecord]) -> Iterable[Problem]:
        return ()

    def _records_before(self, period: str, context: TotalsContext) -> list[FileRecord]:
        """Returns how the files of the period before were read, now or else when it was posted."""
        records = []
        for before in sorted(
            {self.calendar.before(period), self.calendar.numbered_before(period)} - {None}, key=str
        ):
            written = self._written(str(before))
            kept = written if written.files else context.posted(str(before), "pools")
            records += [
                r for r in (kept.records if kept else ()) if r.periods == (before,) and r.used_rows
            ]
        return records

    def _opening_period(self, period: str) -> str | None:
        """Returns the period whose year-to-date balances this one opens on, if any."""
        if self.spec.options.figures != "year_to_date":
            return None
        return next(reversed(self.calendar.year_to(period)[:-1]), None)

    def _lacks_opening(self, period: str, before: str) -> str:
        return (
            f"The movement of {period} is its year-to-date balance less that of {before}. "
            f"{self.source_for(before).missing(before)}"
        )


def with_pool_totals(schema: Schema, options: InputOptions, conventions: Conventions) -> Schema:
    """Returns a schema whose `total` may be a column of debits and one of credits, or have a
    side."""
    required, optional = dict(schema.required), dict(schema.optional)
    if "debit" in options.columns:
        del required["total"]
        required |= {"debit": "number", "credit": "number"}
    elif "side" not in conventions.dimensions:
        optional["side"] = "text"
    return replace(
        schema,
        required=required,
        optional=optional,
        figure="total",
        may_be_by_period=("total", "debit", "credit"),
        has_pool_totals=True,
        advice=_advice,
    )


def check_totals(
    file: FileRows, spec: InputSpec, unread: Sequence[UnreadColumn], *, has_entries: bool = False
) -> None:
    """Runs the checks that end the parsing of any file of the pools' totals."""
    apply_reverse_sign(file, spec)
    file.add(total_beside_months(file, spec))
    check_amounts(file, spec, unread, gives_currency=True, any_dates=True, has_entries=has_entries)
    file.add(scenario_columns(spec, unread))
    file.add(undated_rows(file, spec))
    if spec.options.figures:
        file.names_period = file.names_period or titles_name_period(file, spec)
    # A row has its currency, so its marks are judged now. A pool of an entity has the entity's.
    if file.marks and not spec.conventions.entities:
        file.add(misfitting_marks(file, spec))
        file.marks = []


def _advice(lacking: Sequence[str], headers: Mapping[str, str]) -> Iterator[str]:
    if "pool" in lacking and any("account" in name for name in headers):
        yield "A trial balance needs each pool's patterns in [inputs.pools.accounts]."
    if "total" in lacking and {"debit", "credit"} <= headers.keys():
        sides = ", ".join(f"{n} = {as_setting(headers[n])}" for n in ("debit", "credit"))
        yield f"For a column on each side, set columns = {{ {sides} }}."
