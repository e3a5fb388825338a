"""Reads a general-ledger extract as the pools' totals."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Self

import pandas as pd

from tieout.project.input_options import InputOptions
from tieout.reading.doubts.balances import check_balances
from tieout.reading.doubts.period_before import files_cut_short
from tieout.reading.doubts.rows import accounts_below_total, second_header_row
from tieout.reading.doubts.unread_columns import any_header, status_columns, unread_in
from tieout.reading.inputs.pools import PoolsReader, TotalsContext, check_totals, with_pool_totals
from tieout.reading.inputs.reader import PostedRows
from tieout.reading.inputs.trial_balance.account_mapping import AccountPatterns
from tieout.reading.inputs.trial_balance.centres import (
    balance_dimensions,
    name_balances,
    split_accounts,
)
from tieout.reading.inputs.trial_balance.entities import add_entity_from_path, entity_columns
from tieout.reading.inputs.trial_balance.headings import name_headings
from tieout.reading.inputs.trial_balance.pooling import Pooled, entries_of, pooled, pools_of
from tieout.reading.inputs.trial_balance.totals import mark_extract_totals
from tieout.reading.inputs.year_to_date import YearSoFar, of_several_days
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.extract_rows import (
    DATED_ENTRY,
    DAY,
    OTHER,
    WRITTEN_ACCOUNT,
    dated_entries,
    days_of_month,
)
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.grouped_reports import under_headings
from tieout.reading.tables.period_columns import periods_as_rows
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.signs import apply_signs
from tieout.reading.tables.skipped_rows import skip_rows
from tieout.reading.tables.typed_columns import Given, typed_rows
from tieout.reading.text import folded
from tieout_transforms.exact import keys
from tieout_transforms.inputs.file_records import FileRecord
from tieout_transforms.inputs.tables import SOURCE_FILE, Table
from tieout_transforms.journal.posted_to import JournalAccounts
from tieout_transforms.problems import Problem

_POOLED_KEPT = 2
"""How many periods' pooled rows are cached.

The period before is needed twice: for opening balances and for warnings.
"""


class ExtractReader(PoolsReader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        pools, entities = Schema.of(name, conventions), conventions.entities
        schema = replace(
            pools,
            required={"period": "period", "account": "text", "total": "number"},
            optional={c: "text" for c in pools.optional if c.startswith(("currency", "source_"))},
            # An extract has no lines, so a column named for the entities says whose an account is.
            short_headers={f"source_{entities.dimension}": folded(entities.dimension)}
            if entities
            else {},
            loads_column=any_header,
            empty_period_is_zero=True,
            keeps_days=True,
        )
        return with_pool_totals(schema, options, conventions)

    @cached_property
    def patterns(self) -> AccountPatterns:
        return AccountPatterns(self.spec)

    def for_driver(self, name: str) -> Self:
        """Returns a reader of the same files whose one pool has a ledger driver's accounts.

        Those accounts then get every check that a pool's do. Balances are told apart by unit.
        """
        conventions = self.spec.conventions
        own = {"accounts": {name: conventions.ledger_drivers[name].accounts}}
        settings = own | {"ignore_accounts": ("*",), "round_totals": False}
        if name not in self._for_drivers:
            entity = conventions.entity_dimension
            centres = [each for each in conventions.dimensions if each != entity]
            self._for_drivers[name] = type(self)(
                self.spec.key,
                [self.spec.options.model_copy(update=settings)],
                replace(conventions, sources={}, centres=centres, is_for_driver=True),
                self._opener,
                [
                    e._replace(sources=[e.sources[0].model_copy(update=settings)])
                    for e in self.earlier
                ],
            )
        return self._for_drivers[name]

    @cached_property
    def _for_drivers(self) -> dict[str, Self]:
        return {}

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        raw = under_headings(periods_as_rows(raw, spec, given), spec, self.patterns.matches_a_pool)
        file = typed_rows(raw, spec, given)
        accounts = keys.text(file.rows, "account")
        parts = split_accounts(accounts, spec)
        for name in spec.in_format:
            file.rows[f"source_{name}"] = parts[name]
        add_entity_from_path(file, spec)
        entries = dated_entries(file, spec)
        pooled = cache(lambda: self.patterns.pooled(parts["account"]))
        has_rules = bool(spec.options.ignore_rows and entries.any())
        skip_rows(file, spec, entries & pooled() if has_rules else None)
        file.add(second_header_row(file, spec))
        apply_signs(file, spec)
        mark_extract_totals(file, spec, entries, pooled)
        file.add(accounts_below_total(file, spec, entries))
        unread = unread_in(file, spec)
        file.add(entity_columns(file, spec, unread))
        file.add(status_columns(spec, unread))
        check_totals(file, spec, unread, has_entries=bool(entries.any()))

        for name, text in file.others.items():
            file.rows[OTHER + name] = text
        if file.days is not None:
            file.rows[DAY] = days_of_month(file.days)
        file.rows[WRITTEN_ACCOUNT], file.rows[DATED_ENTRY] = accounts, entries
        file.rows["account"] = parts["account"]
        name_headings(file, spec, [pattern for _, pattern in self.patterns.all], entries)
        name_balances(file, spec)
        return file

    def _by_pool(
        self, written: Table, period: str, closing: Table, context: TotalsContext
    ) -> Table:
        telling = balance_dimensions(written.rows, self.spec)
        centres = [name for name in self.spec.conventions.centres if name in telling]
        posted_to = context.posted_to(pools_of(closing.rows, self.spec, self.patterns), centres)
        table, entries = self._pooled(written, period, posted_to)
        is_doubled = any(problem.code == "rows_duplicated" for problem in table.problems)
        if not context.checks_rows or is_doubled:
            return table
        earlier = self._entries_before(period, context.posted)
        problems, notes = check_balances(written.rows, entries, self.spec, earlier)
        return replace(table, problems=(*table.problems, *problems), notes=(*table.notes, *notes))

    def _pooled(self, written: Table, period: str, posted_to: JournalAccounts) -> Pooled:
        """Adds a period's rows into pools, unless it has just done so from the same files."""
        key = period, posted_to, tuple(written.files.items()), written.problems
        if (known := self._known.pop(key, None)) is None or not all(written.files.values()):
            known = pooled(written, self.spec, self.patterns, posted_to)
        self._known[key] = known
        for oldest in list(self._known)[:-_POOLED_KEPT]:
            del self._known[oldest]
        return known

    @cached_property
    def _known(self) -> dict[Hashable, Pooled]:
        return {}

    def _entries_before(self, period: str, posted: PostedRows) -> Iterator[pd.DataFrame]:
        """Yields the rows that the pools took in, in each period before, as far as they are
        known."""
        for before in self.periods_before(period):
            if len(rows := self.source_for(before).rows([before]).rows):
                yield entries_of(rows, self.patterns.mappings_of(rows))
            elif (kept := posted(before, "pools")) and kept.source_rows is not None:
                own = kept.source_rows[kept.source_rows["period"] == before]
                texts = own[["pool", "account", "file"]].astype("str").astype("category")
                yield texts.rename(columns={"file": SOURCE_FILE}).assign(
                    total=own["balance"].astype(float)
                )
            else:
                return

    def _unusable(self, written: Table) -> Problem | None:
        if self.spec.options.figures is None:
            return Problem(
                f"{next(iter(written.files))}: an extract may hold the period's own figures or "
                'balances for the year to date. In [inputs.pools], set figures = "movement" or '
                '"year_to_date".',
                code="figures_unstated",
            )
        is_balances = self.spec.options.figures == "year_to_date"
        fault = of_several_days(written) if is_balances else None
        return Problem(fault, code="entries_as_balances") if fault else None

    def _cut_short(self, closing: YearSoFar, earlier: Sequence[FileRecord]) -> Iterable[Problem]:
        pools = keys.distinct(closing.pools.rows, "pool").tolist()
        latest = [each for each in earlier if each.periods == earlier[-1].periods]
        return files_cut_short(closing.written.records, latest, pools)
