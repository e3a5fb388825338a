"""Gives a close the sums that its true-ups start from, and finds the true-ups that are stale."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from tieout.close.balances import restate_advice
from tieout.close.prepare import PreparedClose
from tieout.close.successors import Successors
from tieout.close.sums_so_far import added_up, digests_in
from tieout.close.true_up_spans import Home, Rule, Span, TrueUpYear
from tieout.ledger.standing import Standing
from tieout.open_project import OpenProject
from tieout_expectations.checks import MOST_PROBLEMS
from tieout_transforms.assembly.assemble import assemble
from tieout_transforms.assembly.receivers import receivers_of
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import records
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.roles import source_columns, successor_columns
from tieout_transforms.inputs.tables import CLOSING, DRIVER, OPENING, ROW_NUMBER, SOURCE_FILE, Table
from tieout_transforms.inputs.year_so_far import ONLY_TRUED_UP, OUTDATED, YEAR_SO_FAR
from tieout_transforms.journal_schema import of_kind
from tieout_transforms.problems import Problem, join_names

_FROM_THE_LEDGER = "the year's earlier postings"
"""Stands for the file of the rows that a true-up adds to the inputs."""
_SETTINGS = {"markup_ppb": "markup"}


def with_sums_so_far(
    inputs: Inputs, year: TrueUpYear, afresh: Collection[str] = (), *, adds_pools: bool = True
) -> Inputs:
    """Adds the table `YEAR_SO_FAR`, and a row for each pool and line that only its sums have.

    A true-up that is posted keeps its sums if a later one will take up any change in them, unless
    its pool is among `afresh`. Without `adds_pools`, a pool that has no row must stand posted.
    """
    if not (year.has_true_ups and len(inputs.rows("pools", ()))):
        return inputs
    period, calendar = inputs.period, year.project.calendar
    spans = {each.pool: each for each in year.spans(calendar.year_to(period)[:-1])}
    homes, posted = _homes(inputs, year.project.settings_for(period)), year.charged(period)
    rules = year.rules({*spans, *homes}, period)
    problems = list(_changed_too_early(spans, rules, homes, year))

    due: dict[str, Span] = {}
    for pool, rule in sorted(rules.items()):
        if not (rule.true_up and calendar.ends_span(period, rule.true_up)):
            continue
        span = spans.get(pool)
        if span and (span.rule, span.home) == (rule, homes.get(pool, span.home)):
            due[pool] = span
        elif pool in homes:
            due[pool] = Span(pool, rule, homes[pool], span.periods[-1].period if span else "")
    overtaken, pinned = _settled_later(due, year)
    due = {pool: span for pool, span in due.items() if pool not in overtaken}
    absent = [due.pop(pool) for pool in sorted(due.keys() - homes.keys())]
    unsettled = _unsettled(
        [each for each in absent if adds_pools or each.pool in posted.terms], year
    )
    due |= {each.pool: each for each in unsettled}
    if not (due or problems):
        return inputs

    sums = year.sums({pool: span.periods for pool, span in due.items()})
    kept = {
        pool
        for pool, digest in digests_in(sums).items()
        if posted.digests.get(pool, digest) != digest
        and pool not in afresh
        and year.last_true_up(pool, rules[pool], period) != period
    }
    if kept and (used := posted.rows(YEAR_SO_FAR)) is not None:
        sums = _replaced(sums, used[keys.is_in(used["pool"], kept)].assign(**{OUTDATED: True}))
    for used in pinned:
        own = set(keys.distinct(used, "pool")).intersection(due) - kept
        sums, kept = _replaced(sums, used[keys.is_in(used["pool"], own)]), kept | own
    problems += _periods_missing([each for each in due.values() if each.pool not in kept], year)
    return _with_rows(inputs, Table(sums, tuple(problems)), unsettled, year)


def _settled_later(
    due: Mapping[str, Span], year: TrueUpYear
) -> tuple[set[str], list[pd.DataFrame]]:
    """Finds what a later true-up has already settled, which this period must not settle again.

    Returns the pools that had no true-up in this period at that time, and so need none now. For
    those whose true-up was then out of date, it returns the sums that it had, which must stay.
    """
    overtaken, pinned = set[str](), []
    for then, pools in year.at_later_true_ups({pool: span.rule for pool, span in due.items()}):
        posted = then.charged(year.period)
        overtaken |= pools - posted.digests.keys()
        if (used := posted.rows(YEAR_SO_FAR)) is not None:
            spans = then.spans(year.project.calendar.year_to(year.period))
            own = [each for each in spans if each.pool in pools and each.periods[-1] is posted]
            outdated = {each.pool for each in _unsettled(own, then)}
            pinned.append(used[keys.is_in(used["pool"], outdated)])
    return overtaken, pinned


def _replaced(sums: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Returns the sums with some pools' rows in place of their own."""
    return keys.concat_frames(
        [sums[~keys.is_in(sums["pool"], keys.distinct(others, "pool"))], others]
    )


def outdated_among(close: PreparedClose) -> set[str]:
    """Returns the pools that a close would book from sums which the ledger no longer has."""
    table = close.data.inputs.tables.get(YEAR_SO_FAR)
    return set(table.rows["pool"][OUTDATED.of(table.rows)]) if table else set()


def stale_true_ups(project: OpenProject, standing: Standing) -> dict[str, str]:
    """Returns a sentence for each period of a year whose true-up is the last, and is stale."""
    year = TrueUpYear(project, standing.period, standing)
    if not year.has_true_ups:
        return {}
    stale = defaultdict[str, list[str]](list)
    for span in _unsettled(year.spans(project.calendar.whole_year(standing.period)), year):
        last = year.last_true_up(span.pool, span.rule, span.periods[-1].period)
        if (position := year.position(last)).pools and span.pool not in position.outstanding:
            stale[last].append(span.pool)
    return {
        period: (
            f"The year's last true-up of {join_names(sorted(pools))}, in {period}, is stale: an "
            f"earlier period has changed since. {restate_advice(period, standing)}."
        )
        for period, pools in sorted(stale.items())
    }


def _unsettled(spans: Sequence[Span], year: TrueUpYear) -> list[Span]:
    """Returns the spans that have been posted to since their last true-up, or changed under it."""
    found = [each for each in spans if each.is_open]
    trued_up = [each for each in spans if each.rule.true_up and not each.is_open]
    # A pool may have several spans, and no two of them end in one period.
    for last in {each.periods[-1].period for each in trued_up}:
        own = [each for each in trued_up if each.periods[-1].period == last]
        now = digests_in(year.sums({each.pool: each.periods[:-1] for each in own}))
        found += [each for each in own if now[each.pool] != year.charged(last).digests[each.pool]]
    return found


def _homes(inputs: Inputs, settings: Settings) -> dict[str, Home]:
    """Returns the home of each pool that has a row among the totals."""
    totals = replace(inputs, tables={"pools": inputs.tables["pools"]})
    columns = source_columns(settings.dimensions)
    return {
        row["pool"]: Home(tuple(map(row.get, columns)), row["currency"])
        for row in records(assemble(totals, settings).pools)
    }


def _changed_too_early(
    spans: Mapping[str, Span],
    rules: Mapping[str, Rule],
    homes: Mapping[str, Home],
    year: TrueUpYear,
) -> Iterator[Problem]:
    """Refuses each pool whose rule, home or name has changed while it had charges to true up."""
    entities = year.project.settings.entities
    centres = [not entities or n != entities.dimension for n in year.project.settings.dimensions]
    newcomers = {home.source: pool for pool, home in homes.items() if pool not in spans}
    for pool, span in ((pool, each) for pool, each in spans.items() if each.is_open):
        home = homes.get(pool, span.home)
        pairs = zip(
            (*Rule._fields, *Home._fields),
            (*span.rule, *span.home),
            (*rules[pool], *home),
            strict=True,
        )
        changed = [f"`{_SETTINGS.get(name, name)}`" for name, was, now in pairs if was != now]
        if pool not in homes and any(compress(home.source, centres)) and home.source in newcomers:
            changed = [f"name, to {newcomers[home.source]},"]
        if changed:
            yield Problem(
                f"Pool {pool}: its {join_names(list(dict.fromkeys(changed)))} would change in "
                f"{year.period}, and what it charged in {span.periods[-1].period} has not been "
                "trued up. Make the change from the period after a true-up, with [[changes]], or "
                "restate the earlier periods with it.",
                pool,
                code="true_up_rule_changed",
            )


def _periods_missing(spans: Sequence[Span], year: TrueUpYear) -> Iterator[Problem]:
    """Refuses each pool whose sums lack a period. One that is locked was left out on the record."""
    calendar = year.project.calendar
    positions = {each: year.position(each) for each in calendar.year_to(year.period)[:-1]}
    first = next((each for each in positions if positions[each].state != "open"), year.period)
    locked = (year.standing and year.standing.history.locked_through) or ""
    for span in spans:
        lacking = [
            period
            for period, position in positions.items()
            if period >= first and period > max(span.after, locked)
            if span.pool in position.outstanding
            or (position.state == "open" and not calendar.is_adjustment(period))
        ]
        if lacking:
            yield Problem(
                f"Pool {span.pool}: {year.period} trues up its year, and it is not posted for "
                f"{join_names(lacking)}. Close that first. If there is nothing to charge, lock it "
                'with --incomplete --reason "why".',
                span.pool,
                code="true_up_period_missing",
            )


def _with_rows(inputs: Inputs, sums: Table, absent: Sequence[Span], year: TrueUpYear) -> Inputs:
    """Adds the sums to the inputs, with the lines that they need and the pools that are
    `absent`."""
    settings, tables = year.project.settings_for(inputs.period), dict(inputs.tables)
    dimensions = settings.dimensions
    tables[YEAR_SO_FAR] = sums = _of_open_units(sums, inputs, settings)
    lines = sums.rows[of_kind(sums.rows, "allocation")][["pool", *dimensions]]
    given = inputs.rows("allocations", dimensions)
    lines = lines[keys.lookup(lines, given, ["pool", *dimensions]) < 0].reset_index(drop=True)
    if len(lines):
        pools = keys.text(lines, "pool")
        stacks = settings.assign(pools.categories, inputs.period)
        drivers = pd.Categorical([str(settings.stacks[each].driver) for each in stacks])
        lines[DRIVER], lines[ONLY_TRUED_UP], lines["amount"] = drivers.take(pools.codes), True, 0.0
        tables["allocations"] = _extended(
            tables.get("allocations") or Table(given), lines, inputs.period
        )
    if absent:
        homes = [(each.pool, each.home.currency, *each.home.source) for each in absent]
        totals = pd.DataFrame(
            homes, columns=["pool", "currency", *source_columns(dimensions)], dtype="str"
        )
        figures = ["total", *[OPENING, CLOSING] * tables["pools"].is_year_to_date]
        totals = totals.astype("category").assign(**dict.fromkeys(figures, 0.0))
        tables["pools"] = _extended(tables["pools"], totals, inputs.period)
        if settings.cascade:
            tables["receivers"] = receivers_of(replace(inputs, tables=tables), settings)
    return replace(inputs, tables=tables)


def _extended(table: Table, rows: pd.DataFrame, period: str) -> Table:
    texts = {"period": period, SOURCE_FILE: _FROM_THE_LEDGER}
    rows = rows.assign(**{name: keys.constant(text, len(rows)) for name, text in texts.items()})
    rows[ROW_NUMBER] = np.arange(1, len(rows) + 1)
    return replace(table, rows=keys.concat_frames([table.rows, rows]))


def _of_open_units(sums: Table, inputs: Inputs, settings: Settings) -> Table:
    """Adds closed units' sums to their successors', and refuses those that have none."""
    if "units" not in inputs.tables:
        return sums
    dimensions, rows = settings.dimensions, sums.rows
    entity = settings.entity_dimension
    if successors := Successors.of(inputs.tables["units"], inputs.period, dimensions, entity):
        rows = added_up(successors.renamed(rows), dimensions)
    is_closed = of_kind(rows, "allocation") & (keys.lookup(rows, inputs.units(), dimensions) < 0)
    problems = [
        Problem(
            f"Pool {rows['pool'].iloc[row]}: it has charged {keys.label(rows, row, dimensions)} "
            f"this year, which is not open in {inputs.period} and so cannot take its true-up. In "
            f"the units list, give it `{successor_columns(dimensions)[-1]}`, or move its `until` "
            "to the year's last true-up.",
            rows["pool"].iloc[row],
            code="successor_needed",
        )
        for row in np.flatnonzero(is_closed)[:MOST_PROBLEMS].tolist()
    ]
    return Table(rows, (*sums.problems, *problems))
