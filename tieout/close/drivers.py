"""Works out the driver of each stack: from a file or the ledger, over a window, or as a blend.

Whatever it is computed from, it ends as an ordinary table with a `value` for each unit.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd

from tieout.close.blends import blended, blended_by_pool, unusable_rows
from tieout.close.successors import Successors
from tieout.ledger.driver_use import quantity
from tieout.project.input_options import DriverSettings, LedgerDriverOptions
from tieout.reading.inputs.driver import driver_options, driver_table, labelled, mixed_currencies
from tieout.reading.inputs.ledger_driver import driver_balances, posted_to_by_journal
from tieout.reading.inputs.reader import PostedRows, Reader
from tieout.reading.inputs.trial_balance.reader import ExtractReader
from tieout.reading.tables.exact_sums import exact_sums
from tieout_expectations.checks import MOST_PROBLEMS
from tieout_transforms.assembly.driver_lines import pools_by_stack, rows_taken
from tieout_transforms.calendar import MONTHS
from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import keys, numbers
from tieout_transforms.inputs.rates import Rates
from tieout_transforms.inputs.roles import DRIVER_PARTS, roles
from tieout_transforms.inputs.tables import ROW_NUMBER, SOURCE_FILE, VOUCHED, Table, row_location
from tieout_transforms.journal.posted_to import JournalAccounts
from tieout_transforms.problems import Problem, UsageError


class StackDrivers:
    """The drivers of one period, each read once when a stack first needs it."""

    def __init__(
        self,
        readers: Mapping[str, Reader],
        settings: Settings,
        period: str,
        posted: PostedRows,
        successors: Successors | None,
    ) -> None:
        self._readers, self._settings, self._period = readers, settings, period
        self._posted, self._successors = posted, successors
        self._calendar = next(iter(readers.values())).calendar if readers else MONTHS
        pools = readers.get("pools")
        self._extract = pools if isinstance(pools, ExtractReader) else None
        self._tables: dict[str, Table] = {}
        self._parts: dict[str, pd.DataFrame] = {}

    def of_stack(self, name: str) -> Table:
        """Returns the rows that a stack's pools are shared by, before its filters."""
        stack = self._settings.stacks[name]
        if self._is_idle(stack):
            return self._nothing()
        if not stack.blend:
            return self._driver(str(stack.driver))
        if (key := stack.driver_name(name)) not in self._tables:
            parts = {each: self._driver(each) for each in stack.drivers}
            self._tables[key] = blended(parts, name, stack, self._settings.dimensions)
        return self._tables[key]

    def within_cascade(self, lines: Table, receivers: pd.DataFrame) -> Table:
        """Blends each pool's lines again, with shares of only those that the cascade lets it
        charge. Otherwise a driver would lose weight with the lines that are left out."""
        settings = self._settings
        for name, pools in pools_by_stack(
            keys.distinct(lines.rows, "pool"), settings, self._period
        ).items():
            if (stack := settings.stacks[name]).blend and settings.cascade:
                parts = {each: self._driver(each) for each in stack.drivers}
                lines = blended_by_pool(lines, pools, parts, name, settings, receivers)
        return lines

    def tables(
        self, stacks: Collection[str], posted_to: Callable[[], JournalAccounts]
    ) -> dict[str, Table]:
        """Returns the tables that a posting keeps of these stacks' drivers, by role.

        `posted_to` gives the accounts that the year's journals use.
        """
        used, problems = set[str](), list[Problem]()
        for name in stacks:
            if not self._is_idle(stack := self._settings.stacks[name]):
                used |= {*stack.drivers, stack.driver_name(name)}
                problems += self._unfit(name, stack)
        computed = {name: self._parts[name] for name in sorted(used) if name in self._parts}
        for name, parts in computed.items():
            if self._extract and "account" in parts:
                problems += posted_to_by_journal(self._extract, name, parts, posted_to())
        if not used:
            return {}
        drivers = Table.stacked([self._tables[name] for name in sorted(used)])
        found = {"drivers": replace(drivers, problems=(*drivers.problems, *problems))}
        if computed:
            found[DRIVER_PARTS] = Table(keys.concat_frames(list(computed.values())))
        return found

    def _is_idle(self, stack: Stack) -> bool:
        """Returns whether a stack counts use, of which an adjustment period has none."""
        return stack.is_priced_or_trued_up and self._calendar.is_adjustment(self._period)

    def _unfit(self, name: str, stack: Stack) -> Iterator[Problem]:
        """Yields why a stack cannot use its drivers, although they could be read."""
        for driver in stack.drivers:
            rows = self._tables[driver].rows
            if stack.blend or driver in self._parts:
                yield from self._negative(driver, rows[rows_taken(rows, stack)])
            as_of = keys.distinct(rows, "period").difference([self._period])
            if stack.price is not None and len(as_of):
                yield Problem(
                    f"{row_location(rows, 0)}: the driver {driver} has no rows for {self._period}, "
                    f"and the stack {name} would charge the use of {as_of[0]} again at its price. "
                    "Add the period's rows, with 0 where there was no use.",
                    code="priced_driver_missing",
                )

    def _negative(self, driver: str, rows: pd.DataFrame) -> Iterator[Problem]:
        """Yields a problem for each of a driver's `rows` that is below zero."""
        is_from_ledger = "account" in self._parts.get(driver, ())
        reverse = " If all of its balances are credits, set reverse_sign = true." * is_from_ledger
        for row in np.flatnonzero(numbers.floats(rows["value"]) < 0)[:MOST_PROBLEMS]:
            yield Problem(
                f"{row_location(rows, row)}: the driver {driver} comes to "
                f"{quantity(rows['value'].iloc[row])} for "
                f"{keys.label(rows, row, self._settings.dimensions)}, and no share can be "
                f'negative. Correct it, or set negative = "zero" in [drivers.{driver}].{reverse}',
                code="driver_negative",
            )

    def _driver(self, name: str) -> Table:
        if name in self._tables:
            return self._tables[name]
        ledger = self._extract.spec.conventions.ledger_drivers if self._extract else {}
        options: DriverSettings
        if reader := self._readers.get(f"drivers.{name}"):
            options = driver_options(reader)
        elif name in ledger:
            options = ledger[name]
        else:
            raise UsageError(f"A stack has the driver {name}. Give its path under [drivers].")
        if reader and not options.has_window:
            table = self._with_successors(driver_table(reader, name, self._period))
        else:
            table = labelled(self._over_window(name, options, reader), name, options.label)
        if options.negative == "zero":
            table = _without_negatives(table, name, options)
        self._tables[name] = table
        return table

    def _over_window(self, name: str, options: DriverSettings, reader: Reader | None) -> Table:
        """Adds a driver's rows up over its window. Without a reader, they are from the ledger."""
        periods = self._calendar.window(self._period, options.window or 1, options.lag)
        if periods is None:
            message = (
                f"The window of the driver {name} begins before the calendar. Add the earlier "
                f"periods to it, or shorten `window` or `lag` in [drivers.{name}]."
            )
            return self._nothing(Problem(message, code="driver_period_missing"))
        tables = [
            self._from_file(reader, name, each) if reader else self._from_ledger(name, each)
            for each in periods
        ]
        whole = Table.stacked(tables)
        whole = whole if reader else replace(whole, notes=tables[-1].notes)
        if problems := (*whole.problems, *mixed_currencies(whole, name)):
            return replace(self._nothing(*problems), files=whole.files, records=whole.records)

        dimensions, parts = self._settings.dimensions, whole.rows
        parts = self._successors.renamed(parts) if self._successors else parts
        self._parts[name] = parts.assign(driver=keys.constant(name, len(parts)))
        # Each unit is placed at its latest row.
        latest_first = parts.iloc[::-1]
        first, unit = keys.group_rows(latest_first, dimensions)
        rows = latest_first.take(first).filter([*dimensions, SOURCE_FILE, ROW_NUMBER, VOUCHED])
        span = " to ".join(dict.fromkeys([periods[0], periods[-1]]))
        rows = rows.reset_index(drop=True).assign(
            value=exact_sums(latest_first["value"], unit, len(first)),
            period=keys.constant(periods[-1], len(first)),
            periods=keys.constant(span, len(first)),
        )
        return self._with_successors(replace(whole, rows=rows))

    def _from_file(self, reader: Reader, name: str, period: str) -> Table:
        table = reader.read([period])
        if len(table.rows) and keys.has(table.rows, "period", period).all():
            table = self._with_successors(table)
            faults = unusable_rows(table.rows, name, self._settings.dimensions)
            return replace(table, problems=(*table.problems, *faults))
        others = tuple(each for each in table.problems if each.code != "file_missing")
        lacks = "has rows without a period" if len(table.rows) else f"has no rows for {period}"
        message = (
            f"The driver {name} {lacks}, in {reader.spec.where}, and its window for {self._period} "
            f"needs that period's own. Add them, or shorten `window` or `lag` in [drivers.{name}]."
        )
        return self._nothing(*others or [Problem(message, code="driver_period_missing")])

    def _from_ledger(self, name: str, period: str) -> Table:
        """Returns one period's balances, with each one's `value` in the project's currency."""
        if self._extract is None:
            raise UsageError(f"The driver {name} needs a trial balance under [inputs.pools].")
        table = driver_balances(self._extract, name, period, self._posted)
        if not table.files:
            absent = self._extract.source_for(period).missing(period) or ""
            message = f"The driver {name} needs the trial balance of {period}. {absent}"
            return self._nothing(Problem(message.strip(), code="driver_period_missing"))
        if table.problems:
            return replace(self._nothing(*table.problems), files=table.files)
        rows, own = table.rows, self._settings.currency
        if not len(foreign := keys.distinct(rows, "currency").difference([own])):
            return replace(table, rows=rows.assign(value=rows["amount"]))
        reader = self._readers.get("rates")
        given = reader.read([period]) if reader else Table.empty(roles(())["rates"].required)
        quoted = Rates(given.rows)
        found = {code: quoted.between(code, own) for code in foreign}
        problems = [
            Problem(
                f"The driver {name} has balances in {code} for {period}, which has "
                f"{'several rates' if rates else 'no rate'} from that to {own}. Give it one, in "
                "`rates` under [inputs].",
                code="driver_rate_missing",
            )
            for code, rates in found.items()
            if len(rates) != 1
        ]
        if given.problems or problems:
            return self._nothing(*given.problems or problems)
        rates = [
            found[code][0].value if code in found else Fraction(1) for code in rows["currency"]
        ]
        values = np.array(numbers.read_fractions(rows["amount"]), object) * rates
        rows = rows.assign(rate=np.array(rates, object), value=values)
        return replace(table, rows=rows, files={**table.files, **given.files})

    def _with_successors(self, table: Table) -> Table:
        return self._successors.applied_to(table, "value") if self._successors else table

    def _nothing(self, *problems: Problem) -> Table:
        return Table.empty(roles(self._settings.dimensions)["drivers"].required, *problems)


def _without_negatives(table: Table, name: str, options: DriverSettings) -> Table:
    """Counts a driver's negative values as zero, unless that may hide a forgotten sign."""
    values, problems = table.rows["value"], table.problems
    is_signed = "reverse_sign" in options.model_fields_set
    if (
        isinstance(options, LedgerDriverOptions)
        and not is_signed
        and numbers.floats(values).sum() < 0
    ):
        message = (
            f"{row_location(table.rows, 0)}: the driver {name} is a credit in all, so most of it "
            f"would count as zero. In [drivers.{name}], set reverse_sign = true if credits are "
            "what counts, as with revenue, and otherwise reverse_sign = false."
        )
        problems = (*problems, Problem(message, code="driver_negative"))
    rows = table.rows.assign(value=values.mask(numbers.floats(values) < 0, 0.0))
    return replace(table, rows=rows, problems=problems)
