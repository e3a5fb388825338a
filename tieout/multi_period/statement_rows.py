"""Works out the rows of statements: each unit's charges by pool and by natural account."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import pandas as pd

from tieout.close.successors import Successors
from tieout.explain.by_account import account_labels
from tieout.ledger.entries import Entry
from tieout.ledger.record import Record
from tieout.ledger.standing import Standing
from tieout.multi_period.charges import Charges, PeriodFigures, basis_texts, summed_by_unit
from tieout.multi_period.differences import with_differences
from tieout.multi_period.renames import former_names, journal_by
from tieout.progress import track
from tieout.report.by_currency import summed_by
from tieout.report.unit_keys import is_reused, outer_dimensions, unit_among
from tieout_transforms.calendar import Calendar
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import records
from tieout_transforms.journal_schema import amount_columns, dimensions_of, of_kind
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Refused, UsageError

IN_THE_LEDGER = ("corrections_minor", "booked_later_minor", "ledger_minor")
"""Where postings are dated in another period than their own: the corrections of other periods that
are dated in this one, the part of this one that is dated later, and so all that is dated in it."""


class StatementRows:
    """The figures behind the statements of some periods, in one state of the ledger."""

    def __init__(
        self,
        standing: Standing,
        calendar: Calendar,
        periods: Sequence[str],
        by: str | None,
        together: bool,
        against: Mapping[str, PeriodFigures] | None,
    ) -> None:
        """`standing` is that of any period. `against` has the periods of another project, which
        then take the place of each period before."""
        self._standing, self._calendar, self._against = standing, calendar, against
        history = standing.history
        posted = [standing.at(each) for each in periods if standing.at(each).position.pools]
        # Nothing may stand for a period although the general ledger has charges dated in it.
        corrected = {
            each
            for entry in history.postings()
            if entry.period != entry.booked_in and entry.files
            for each in {entry.period, entry.booked_in}.intersection(periods)
        }
        if not (posted or corrected):
            raise Refused(
                f"Nothing stands posted from {periods[0]} to {periods[-1]}.", code="nothing_posted"
            )
        if not posted:
            entry = next(e for e in reversed(history.postings()) if e.kind != "reverse" and e.files)
            posted = [standing.ledger.standing(entry.period, history.until(entry))]
        self._latest, self._record = posted[-1], posted[-1].records()[-1]
        self.by = self._dimension(by, [record for each in posted for record in each.records()])
        needed = {
            p for each in periods for p in (*calendar.year_to(each), calendar.before(each)) if p
        }
        self.figures = {
            each.period: PeriodFigures(journal, each.closes(), each)
            for each in map(standing.at, track(sorted(needed), "periods"))
            if (journal := journal_by(each, self._latest, self.by)) is not None
        }
        for period in corrected.difference(self.figures):
            if (like := self._latest.journal()) is not None:
                self.figures[period] = PeriodFigures(like[:0], [])
        self.periods = [each for each in periods if each in self.figures]
        """Those of the periods that stand posted, or that a correction concerns."""
        # Two entities or divisions may each have a unit 100, with a manager each.
        dimensions, entity = self._record.dimensions, self._record.entity_dimension or "entity"
        outer = (
            outer_dimensions(dimensions, entity)
            if self.by == unit_among(dimensions, entity) and not together
            else []
        )
        journals = (
            [each.journal[of_kind(each.journal, "allocation")] for each in self.figures.values()]
            if outer
            else []
        )
        self.unit = [*(name for name in outer if is_reused(journals, self.by, name)), self.by]
        """The dimensions that tell units apart."""
        for figures in (against or {}).values():
            for name in set(self.unit).difference(dimensions_of(figures.journal)):
                raise UsageError(f"--against: that project has no dimension {name}.")
        self._charges: dict[tuple[int, tuple[str, ...]], Charges] = {}
        self._successors = cache(self._read_successors)

    @property
    def is_by_entity(self) -> bool:
        return self.by == self._record.entity_dimension

    def _dimension(self, by: str | None, records: Sequence[Record]) -> str:
        dimensions = self._record.dimensions
        renamed = {
            old: new
            for each in records
            for new, old in former_names(each.dimensions, dimensions).items()
        }
        asked = by or unit_among(dimensions, self._record.entity_dimension or "entity")
        if (found := renamed.get(asked, asked)) not in dimensions:
            raise UsageError(f"--by: {unknown_name('dimension', found, dimensions)}")
        return found

    def by_pool(self) -> pd.DataFrame:
        """Returns a row for each unit, period, pool and currency."""
        rows = keys.concat_frames(list(map(self._by_pool, self.periods)))
        rows = rows.take(keys.sort_order(keys.row_keys([rows], [*self.unit, "period", "pool"])[0]))
        if "corrections_minor" in rows or "booked_later_minor" in rows:
            here, later = (rows.get(name, 0) for name in IN_THE_LEDGER[:2])
            figures = here, later, rows["posted_minor"] + here - later
            rows = rows.assign(**dict(zip(IN_THE_LEDGER, figures, strict=True)))
        leading = [*self.unit, "name", "period", "pool", "currency", "exponent", "posted_minor"]
        return rows[[*leading, *rows.columns.difference(leading, sort=False)]]

    def by_account(self) -> pd.DataFrame | None:
        """Returns a row for each unit, period, currency and natural `account`, with `posted_minor`
        and `before_minor`. None if no pool is from an extract."""
        parts = []
        for period in self.periods:
            if (now := self.figures[period].by_account) is None:
                continue
            sides = {"posted_minor": now}
            if (compared := self._compared_with(period)) and (
                then := compared.by_account
            ) is not None:
                successors, late = (
                    self._successors(period),
                    self._standing.at(period).position.outstanding,
                )
                then = then[~keys.is_in(then["pool"], late)]
                sides["before_minor"] = successors.renamed(then) if successors else then
            for column, rows in sides.items():
                own = rows.filter([*self.unit, "currency", "exponent"]).assign(
                    period=keys.constant(period, len(rows)),
                    account=account_labels(rows),
                    compared=len(sides) > 1,
                )
                parts.append(
                    own.assign(**{column: rows["posted_minor"]})[~keys.text(rows, self.by).isna()]
                )
        if not parts:
            return None
        rows = keys.concat_frames(parts)
        sums = {name: rows[name].to_numpy() for name in amount_columns(rows)}
        found = summed_by(rows[[*self.unit, "period", "currency", "exponent", "account"]], sums)
        found = found.assign(
            compared=rows["compared"].to_numpy()[found.index],
            before_minor=found.get("before_minor", 0),
        )
        return found.reset_index(drop=True)

    def predecessors(self) -> dict[str, dict[str, str]]:
        """Returns, by each unit's label, the closed units that it has succeeded by the last period.

        Each of those has its label, and that with its name.
        """
        found = defaultdict[str, dict[str, str]](dict)
        successors = self._successors(self.periods[-1])
        if successors:
            for was, now in zip(records(successors.absent), records(successors.heirs), strict=True):
                old, new = (" / ".join(row[name] or "" for name in self.unit) for row in (was, now))
                if now[self.by] and old != new:
                    found[new][old] = f"{old} ({was['name']})" if was.get("name") else old
        return found

    def _by_pool(self, period: str) -> pd.DataFrame:
        standing, year = self._standing.at(period), self._calendar.year_to(period)
        charges, late = partial(self._charges_of, period), standing.position.outstanding
        now, compared = charges(self.figures[period]), self._compared_with(period)
        before = charges(compared) if compared else None
        # A pool that is yet to come is no saving.
        before = before and replace(
            before, rows=before.rows[~keys.is_in(before.rows["pool"], late)]
        )
        others = {"year_minor": [charges(self.figures[p]).rows for p in year if p in self.figures]}
        if against := self._against:
            others["year_against_minor"] = [
                charges(against[p]).rows for p in year if p in against and p in self.figures
            ]
        others["corrections_minor"] = self._booked(standing.history.corrections(period))
        others["booked_later_minor"] = self._booked(
            [e for e in standing.postings if e.booked_in != period]
        )
        rows = with_differences(now, before, others, self.unit)
        if self.is_by_entity:  # names are of units, even where an entity has only one
            rows["name"] = keys.constant(None, len(rows))
        return rows.assign(
            period=keys.constant(period, len(rows)),
            compared="before_minor" in rows,
            is_charged=keys.lookup(rows, now.rows, [*self.unit, "pool", "currency"]) >= 0,
            is_late=keys.is_in(rows["pool"], late),
            basis=basis_texts(self.figures[period], rows, self.unit),
        )

    def _booked(self, entries: Sequence[Entry]) -> list[pd.DataFrame]:
        """Returns the charges of some postings, net of what they reverse."""
        found = []
        for posting in (self._standing.ledger.posting(each) for each in entries if each.files):
            lines = posting.lines()
            for new, old in former_names(dimensions_of(lines), self._record.dimensions).items():
                lines[new] = lines[old]
            found.append(summed_by_unit(lines, self.unit))
        return found

    def _compared_with(self, period: str) -> PeriodFigures | None:
        if self._against is not None:
            return self._against.get(period)
        return self.figures.get(self._calendar.before(period) or "")

    def _charges_of(self, period: str, figures: PeriodFigures) -> Charges:
        """Returns some period's charges, under the units that are open in `period`."""
        successors = self._successors(period)
        if figures is self.figures[period]:
            successors = None
        key = (
            id(figures),
            (successors.absent.to_csv(), successors.heirs.to_csv()) if successors else (),
        )
        if key not in self._charges:
            self._charges[key] = Charges.of(figures, self.unit, successors)
        return self._charges[key]

    def _read_successors(self, period: str) -> Successors | None:
        if not (closes := self.figures[period].closes):
            return None
        record, read, _ = closes[-1]
        if "units" not in record.files or record.dimensions != self._record.dimensions:
            return None
        units = read("units").tables.get("units")
        return Successors.of(units, period, record.dimensions, record.entity_dimension)
