"""The quality report: checks, drift, refusals and exceptions over a span of periods."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from tieout.ledger.details import Position, exceptions_of, posting_detail
from tieout.ledger.entries import Entry, History
from tieout.ledger.ledger import Ledger
from tieout.ledger.record import checks_of
from tieout.ledger.runs import Run
from tieout.multi_period.drift import PoolSeries, pool_errors
from tieout.multi_period.refusals import Refusal, refusals
from tieout.open_project import OpenProject
from tieout.progress import track
from tieout.report import index
from tieout.report.folder import Written, locked_reports, written
from tieout.report.page_header import PageHeader
from tieout.report.pages import render
from tieout_expectations.checks import Check

_MOST_COURSES, _GRID_WIDTH = 24, 24
_NOTED = ("failed", "warned", "acknowledged")


@dataclass(frozen=True)
class PeriodQuality:
    period: str
    state: str
    runs: list[Run]
    standing: list[Check]
    """The checks of what stands posted."""
    refusals: list[Refusal]

    @cached_property
    def findings(self) -> dict[str, list[Check]]:
        """By check, its failures in refused runs and then its outcome for what stands posted."""
        refused = (check for each in self.refusals for check in each.runs[-1].checks)
        found: dict[str, list[Check]] = {}
        for check in dict.fromkeys(
            [*(c for c in refused if c.outcome == "failed"), *self.standing]
        ):
            if check.outcome in _NOTED:
                found.setdefault(check.name, []).append(check)
        return found

    @property
    def warnings(self) -> int:
        return sum(check.failures for check in self.standing if check.outcome == "warned")


@dataclass(frozen=True)
class Quality:
    """The quality report over a span of periods."""

    periods: list[PeriodQuality]
    pools: pd.DataFrame
    """A row for each period and pool: the model's `version`, its `miss` and its `error`."""
    exceptions: list[Entry]
    """Restatements, reversals, unlocks, and whatever was let past a control."""
    faults: list[str]
    """Why any period's actuals could not be used."""
    page: Written | None = None

    @property
    def runs(self) -> list[Run]:
        """Every run in the span, oldest first."""
        return sorted((run for each in self.periods for run in each.runs), key=lambda run: run.at)

    @cached_property
    def courses(self) -> list[PoolSeries]:
        """The time series of the pools with the largest errors, preferring those that drift."""
        if self.pools.empty:
            return []
        size = self.pools[["miss", "error"]].abs().groupby(self.pools["pool"]).mean().max(axis=1)
        worst = self.pools[self.pools["pool"].isin(size.nlargest(50 * _MOST_COURSES).index)]
        found = [PoolSeries(str(pool), rows) for pool, rows in worst.groupby("pool")]
        found.sort(
            key=lambda each: ("rising" not in map(each.trend, ("miss", "error")), -size[each.pool])
        )
        return sorted(found[:_MOST_COURSES], key=lambda each: each.pool)


def quality(project: OpenProject, first: str, last: str) -> Quality:
    ledger = project.ledger
    history = ledger.history()
    page_header = PageHeader.of(project, history)
    span = page_header.calendar.span(first, last, history.months())
    span = sorted({*span, *(each for each in ledger.runs.periods() if first <= each <= last)})
    periods, pools, faults = [], [], []
    for period in track(span, "periods"):
        standing, runs = ledger.standing(period, history), _runs(ledger, history, period)
        state: str = Position.after(standing.postings).state
        state = runs[-1].status if state == "open" and runs else state
        checks = checks_of(standing.records())
        periods.append(PeriodQuality(period, state, runs, checks, list(refusals(runs, history))))
        rows, fault = pool_errors(project, standing)
        pools += [rows] if len(rows) else []
        faults += [f"The actuals of {period} could not be used. {fault}"] if fault else []
    exceptions = [each for each in history.entries if each.period in span and _is_exception(each)]
    figures = pd.concat(pools, ignore_index=True) if pools else pd.DataFrame()
    found = Quality(periods, figures, exceptions, faults)
    rules = {
        check.name: check.rule for each in periods for run in each.runs for check in run.checks
    }
    with locked_reports(project) as folder:
        content = render(
            "quality.html",
            page_header,
            quality=found,
            rules=rules,
            history=history,
            GRID_WIDTH=_GRID_WIDTH,
        )
        (folder / "quality.html").replace(content)
    index.update(project)
    return replace(found, page=written(folder / "quality.html"))


def _runs(ledger: Ledger, history: History, period: str) -> list[Run]:
    """Returns a period's logged runs, with one added for each posting that is older than the
    log."""
    runs = ledger.runs.of([period])
    logged = {run.id for run in runs if run.status in ("posted", "reversed")}
    for entry in history.postings(period):
        if entry.id not in logged:
            posting = ledger.posting(entry)
            about = {"period": period, "at": entry.at, "id": entry.id, "reason": entry.reason}
            about |= entry.person.model_dump()
            if posting.has_journal:
                runs.append(Run(status="posted", checks=posting.record.checks, **about))
            else:
                runs.append(Run(status="reversed", verb="reverse", **about))
    return sorted(runs, key=lambda run: run.at)


def _is_exception(entry: Entry) -> bool:
    detail = posting_detail(entry)
    unusual = detail and (detail.accepted or entry.booked_in != entry.period)
    return bool(entry.kind in ("restate", "reverse", "unlock") or unusual or exceptions_of(entry))
