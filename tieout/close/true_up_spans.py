"""Follows each pool through the fiscal year, to find the periods that its true-up adds up."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from tieout.close.fingerprints import all_hashes
from tieout.close.prepare import PreparedClose
from tieout.close.sums_so_far import digests_in, year_so_far_rows
from tieout.ledger.details import Position, PostingDetail
from tieout.ledger.ledger import Ledger
from tieout.ledger.record import ClosedPools
from tieout.ledger.standing import Standing
from tieout.open_project import OpenProject
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import records
from tieout_transforms.inputs.year_so_far import YEAR_SO_FAR
from tieout_transforms.journal_schema import in_pool_order, is_pool_credit, of_kind
from tieout_transforms.options import parts_per_billion


class Rule(NamedTuple):
    """The settings of a pool that may change only after a true-up."""

    true_up: Literal["period", "quarter", "year"] | None
    driver: object
    only: object
    exclude: object
    markup_ppb: int
    source: object
    dimensions: tuple[str, ...]

    @classmethod
    def of(cls, settings: Mapping[str, Any], stack: str, pool: str) -> Self:
        """Reads the rule from settings that are plain data, as a posting keeps them."""
        own, stated = settings["stacks"][stack], settings.get("pools", {}).get(pool, {})
        return cls(
            own.get("true_up"),
            own.get("driver"),
            own.get("only", {}),
            own.get("exclude", {}),
            parts_per_billion(own.get("markup", "off")) or 0,
            stated.get("source", {}),
            tuple(settings["dimensions"]),
        )


class Home(NamedTuple):
    """Where a pool's cost sits, which the inputs may say."""

    source: tuple[str | None, ...]
    """Its key in each dimension."""
    currency: str


@dataclass(frozen=True)
class ChargedPeriod:
    """What one period charged, as it is posted or as a preview would post it."""

    period: str
    journal: pd.DataFrame | None
    closes: Sequence[ClosedPools]

    @classmethod
    def posted(cls, standing: Standing) -> Self:
        return cls(standing.period, standing.journal(), standing.closes())

    @classmethod
    def previewed(cls, close: PreparedClose, standing: Standing | None) -> Self:
        """Returns the period as it would be with `close` posted."""
        journals, closes = [close.journal], [close.closed_pools]
        if standing and close.settled is not None:
            journals.append(standing.journal(close.settled["pool"]))
            closes += standing.closes(close.settled["pool"])
        journal = in_pool_order([each for each in journals if each is not None])
        return cls(close.data.inputs.period, journal, closes)

    @cached_property
    def terms(self) -> dict[str, tuple[Rule, Home]]:
        """The rule and the home of each pool."""
        rules = {
            pool: Rule.of(each.record.settings, stack, pool)
            for each in self.closes
            for pool, stack in zip(each.pools["pool"], each.pools["stack"], strict=True)
        }
        credits = (
            [] if self.journal is None else records(self.journal[is_pool_credit(self.journal)])
        )
        return {
            row["pool"]: (rule, Home(tuple(map(row.get, rule.dimensions)), row["currency"]))
            for row in credits
            for rule in [rules[row["pool"]]]
        }

    def rows(self, role: str) -> pd.DataFrame | None:
        """Returns the rows of one input that its pools were closed from, if they had any."""
        parts = [
            table.rows[keys.is_in(table.rows["pool"], each.pools["pool"])]
            for each in self.closes
            if role in each.record.files and (table := each.read(role).tables.get(role))
        ]
        return keys.concat_frames(parts) if parts else None

    @cached_property
    def digests(self) -> dict[str, str]:
        """For each pool that it trued up, the digest of the sums that it started from."""
        return {} if (sums := self.rows(YEAR_SO_FAR)) is None else digests_in(sums)

    def charges(self, pools: Collection[str], dimensions: Sequence[str]) -> pd.DataFrame:
        """Returns some pools' lines with their driver's `value`, and their recoveries."""
        if self.journal is None:
            raise ValueError(f"{self.period} has no charges")
        rows = self.journal.filter(["pool", "kind", *dimensions, "posted_minor"])
        rows = rows[keys.is_in(rows["pool"], pools) & of_kind(rows, "allocation", "recovery")]
        if (given := self.rows("allocations")) is None or not len(given):
            return rows.assign(value=0.0)
        at = keys.lookup(rows, given, ["pool", *dimensions])
        values = given["amount"].to_numpy()[at]
        return rows.assign(value=np.where(of_kind(rows, "allocation"), values, 0.0))


@dataclass
class Span:
    """The periods in which a pool has been posted under one rule, and which its true-up adds up."""

    pool: str
    rule: Rule
    home: Home
    after: str = ""
    """The last period in which the pool had another rule, if any."""
    periods: list[ChargedPeriod] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        """Whether the pool has been posted since its last true-up."""
        return bool(self.rule.true_up) and self.pool not in self.periods[-1].digests


@dataclass(frozen=True)
class TrueUpYear:
    """The fiscal year of one period, as its true-ups see it."""

    project: OpenProject
    period: str
    standing: Standing | None
    """What is posted for the period. None without a ledger."""
    previewed: Mapping[str, ChargedPeriod] = field(default_factory=dict)
    """Earlier periods that have only been previewed, and count as posted."""
    _charged: dict[str, ChargedPeriod] = field(default_factory=dict)
    _rules: dict[tuple[str, str], Rule] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        project: OpenProject,
        period: str,
        ledger: Ledger | None,
        previewed: Mapping[str, ChargedPeriod] | None = None,
    ) -> Self:
        return cls(project, period, ledger.standing(period) if ledger else None, previewed or {})

    @property
    def has_true_ups(self) -> bool:
        """Whether the project has a `true_up`, or had one when a period of the year was posted."""
        if any(each.true_up for file in self.project.files for each in file.stacks.values()):
            return True
        year = self.project.calendar.whole_year(self.period)
        postings = self.standing.history.postings() if self.standing else []
        return any(PostingDetail.of(each).has_true_up for each in postings if each.period in year)

    def charged(self, period: str) -> ChargedPeriod:
        if period not in self._charged:
            posted = ChargedPeriod(period, None, [])
            if period in self.previewed:
                posted = self.previewed[period]
            elif self.standing:
                posted = ChargedPeriod.posted(self.standing.at(period))
            self._charged[period] = posted
        return self._charged[period]

    def position(self, period: str) -> Position:
        if period in self.previewed:
            return Position("posted", len(self.previewed[period].terms), [])
        return self.standing.at(period).position if self.standing else Position.after([])

    def rules(self, pools: Collection[str], period: str) -> dict[str, Rule]:
        """Returns the rules that today's project file gives some pools in a period."""
        if new := [pool for pool in pools if (period, pool) not in self._rules]:
            settings = self.project.settings_for(period)
            plain = settings.model_dump(mode="json", include={"stacks", "pools", "dimensions"})
            stacks = settings.assign(pd.Index(new, dtype="str"), period)
            for pool, stack in zip(new, stacks, strict=True):
                self._rules[period, pool] = Rule.of(plain, stack, pool)
        return {pool: self._rules[period, pool] for pool in pools}

    def spans(self, periods: Sequence[str]) -> list[Span]:
        """Returns the spans of the pools that some periods charged, oldest first."""
        found, latest = list[Span](), dict[str, Span]()
        for charged in map(self.charged, periods):
            today = self.rules(charged.terms, charged.period)
            for pool, (rule, home) in charged.terms.items():
                # A `true_up` that has been added for this period too takes in what it charged.
                if today[pool]._replace(true_up=None) == rule:
                    rule = today[pool]
                if (span := latest.get(pool)) is None or (span.rule, span.home) != (rule, home):
                    latest[pool] = Span(pool, rule, home, span.periods[-1].period if span else "")
                    found.append(latest[pool])
                latest[pool].periods.append(charged)
        return found

    def last_true_up(self, pool: str, rule: Rule, since: str) -> str:
        """Returns the period of the year's last true-up under the rule that a pool has `since`.

        An adjustment period need not be closed, so it counts only once it has trued the pool up.
        """
        calendar, last = self.project.calendar, since
        for period in (each for each in calendar.whole_year(self.period) if each > since):
            if not rule.true_up or self.rules([pool], period)[pool] != rule:
                break
            if calendar.is_adjustment(period):
                last = period if pool in self.charged(period).digests else last
            elif calendar.ends_span(period, rule.true_up):
                last = period
        return last

    def at_later_true_ups(self, rules: Mapping[str, Rule]) -> Iterator[tuple[Self, set[str]]]:
        """Yields the year as it was when later periods were trued up, with the pools for which
        each was the latest to be."""
        if (standing := self.standing) is None:
            return
        waiting = set(rules)
        for period in reversed(self.project.calendar.whole_year(self.period)):
            if period <= self.period or not waiting:
                return
            later = standing.at(period)
            for posting, names in later.sources(_trued_up(later) & waiting):
                pools = {
                    pool
                    for pool in names
                    if self.charged(period).terms[pool][0] == rules[pool]
                    and self.last_true_up(pool, rules[pool], self.period) >= period
                }
                waiting -= pools
                then = replace(standing, history=standing.history.before(posting.entry))
                yield type(self)(self.project, self.period, then), pools

    def sums(self, periods: Mapping[str, Sequence[ChargedPeriod]]) -> pd.DataFrame:
        """Returns the rows of `YEAR_SO_FAR` for some pools, given the periods that each adds up."""
        dimensions, pools_in = self.project.settings.dimensions, defaultdict[str, list[str]](list)
        for pool, own in periods.items():
            for each in own:
                pools_in[each.period].append(pool)
        parts = [
            rows.assign(value=0.0) if self.project.calendar.is_adjustment(period) else rows
            for period, pools in pools_in.items()
            for rows in [self.charged(period).charges(pools, dimensions)]
        ]
        since = {pool: own[0].period if own else self.period for pool, own in periods.items()}
        return year_so_far_rows(since, parts, dimensions)


def _trued_up(standing: Standing) -> set[str]:
    pools = all_hashes(standing.pools)
    return set(pools["pool"][pools["sums_hash"] != ""])
