"""`tieout.open`: every verb on a project, written once. The commands and the flows only call it.

Each method imports what it needs when it runs, so that `show` does not wait for the others'.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from tieout import overview
from tieout.close.request import Request
from tieout.export.due import due
from tieout.ledger.details import passed_over
from tieout.ledger.entries import Entry
from tieout.project.file import Project
from tieout_transforms import calendar
from tieout_transforms.problems import AwaitingApproval, Refused, UsageError

if TYPE_CHECKING:
    from tieout.across.quality import Quality
    from tieout.across.statements import Statements
    from tieout.across.tables import TableFiles
    from tieout.close.prepare import Close, Stage
    from tieout.close.result import CloseResult
    from tieout.close.summary import CloseSummary
    from tieout.explain.explanation import Explanation
    from tieout.explain.posted_pool import PostedPool
    from tieout.export.period import Exported
    from tieout.inspection import Inspection
    from tieout.ledger.backup import Backup
    from tieout.ledger.verify import Verification
    from tieout.match.period import MatchResult
    from tieout.places import Place
    from tieout.reading.sources.frames import Frame
    from tieout.report import ReportFiles
    from tieout.trials.comparison import Comparison
    from tieout.trials.left_out import StackReview
    from tieout_expectations.checks import Gate

Names = str | Iterable[str] | None
"""One name or several, for an option that a command may repeat."""


def open(path: Path | str | None = None) -> Books:
    """The project in a folder or a project file, or else the nearest at or above this folder."""
    return Books(Project.load(path))


def gate() -> Gate:
    """Great Expectations takes seconds to import, so only a run that needs it does."""
    from tieout_expectations.gate import GreatExpectationsGate

    return GreatExpectationsGate()


class Books:
    def __init__(self, project: Project) -> None:
        self.root, self.path, self._project = project.root, project.path, project

    def __repr__(self) -> str:
        return f"tieout.open({str(self.path)!r})"

    def __fspath__(self) -> str:
        """So that it serves wherever a project is named, as in `read_journal`."""
        return str(self.path)

    @property
    def project(self) -> Project:
        """As its file is now. While that is the same, what was read of the inputs is kept."""
        if not self._project.is_current(now := Project.load(self.path)):
            self._project = now
        return self._project

    def preview(
        self,
        period: str,
        *,
        pool: Names = None,
        excepted: Names = None,
        accept: Names = None,
        restate: bool = False,
        reason: str = "",
        book_in: str | None = None,
        allow_closed: bool = False,
        report: bool = False,
        **frames: Frame,
    ) -> CloseResult:
        """The whole close, posting nothing. A refusal is returned, and not raised. With `report`,
        it writes a draft."""
        only, left, past = map(_names, (pool, excepted, accept))
        request = Request(period, restate, reason, only, left, past, book_in, None, allow_closed)
        return self.run(request, post=False, frames=frames, draft=report)

    def close(
        self,
        period: str,
        *,
        pool: Names = None,
        excepted: Names = None,
        accept: Names = None,
        restate: bool = False,
        reason: str = "",
        book_in: str | None = None,
        approved: str | None = None,
        allow_closed: bool = False,
        **frames: Frame,
    ) -> CloseResult:
        """Checks, posts and reports. Any input may be given as a frame, by its name. Raises
        `Refused`, whose `result` is the refused run's, or `AwaitingApproval`, which is a kind of
        it."""
        only, left, past = map(_names, (pool, excepted, accept))
        request = Request(
            period, restate, reason, only, left, past, book_in, approved, allow_closed
        )
        result = self.run(request, frames=frames)
        if result.status == "refused":
            raise Refused(result.problems, result)
        if result.status == "awaiting_approval":
            raise AwaitingApproval(result.verdict, result)
        return result

    def run(
        self,
        request: Request,
        *,
        post: bool = True,
        frames: Mapping[str, Frame] | None = None,
        stage: Stage | None = None,
        prepared: Close | None = None,
        draft: bool = False,
    ) -> CloseResult:
        """What `preview` and `close` share. A flow gives a `stage` that runs each step as a task,
        and the first half of the close if a worker has `prepared` it."""
        from tieout import report
        from tieout.close.prepare import call
        from tieout.close.result import ReportFailed
        from tieout.close.run import close_period
        from tieout.report.folder import reports_of
        from tieout_expectations.checks import PlainGate

        project, stage = self.project, stage or call
        if post:
            reports_of(project)  # a slip in their path is told before anything is posted
        judge = PlainGate() if prepared else gate()
        given = project.with_frames(frames or {}, request.period)
        result = close_period(given, request, gate=judge, stage=stage, post=post, prepared=prepared)
        if not post:
            return replace(result, report=report.write_draft(project, result)) if draft else result
        try:
            return replace(
                result, report=stage("report", lambda: report.write_for(project, result))
            )
        except Exception as error:
            failure = ReportFailed(f"{result.verdict} Its report could not be written: {error}")
            failure.result = result
            raise failure from error

    def backfill(
        self,
        first: str,
        last: str,
        *,
        restate: bool = False,
        reason: str = "",
        preview: bool = False,
    ) -> list[CloseSummary]:
        """Closes every month in order. A refused month is returned as such, and the rest go on."""
        from tieout.close.ranges import close_each, requests_for, stays_reversed

        requests = requests_for(self.project.calendar, first, last, restate, reason, preview)
        is_skipped = partial(stays_reversed, self.project.ledger)
        return list(close_each(requests, partial(self.run, post=not preview), is_skipped))

    @overload
    def show(self, period: str, *, pool: Names = None) -> overview.PostedPeriod: ...
    @overload
    def show(self) -> list[overview.PeriodState]: ...
    @overload
    def show(self, period: str | None = None, *, history: Literal[True]) -> list[Entry]: ...
    def show(
        self, period: str | None = None, *, pool: Names = None, history: bool = False
    ) -> overview.PostedPeriod | list[overview.PeriodState] | list[Entry]:
        """What stands posted for a period, every period's state, or the ledger's entries."""
        project, period = self.project, period and calendar.checked_period(period)
        if history:
            entries = project.ledger.history().entries
            found = [each for each in entries if period in (None, each.period, each.booked_in)]
            if period and not found:
                raise Refused(f"The ledger has no entry for {period}.", code="nothing_posted")
            return found
        if period is None:
            return overview.period_states(project)
        return overview.posted_period(project, period, _names(pool))

    def explain(
        self, period: str | None = None, pool: str | None = None, *keys: str, ref: str | None = None
    ) -> Explanation | PostedPool:
        """One line's way to the ledger, by its keys or its reference. With no keys, the pool."""
        from tieout.explain import explanation, picking, posted_pool

        ledger = self.project.ledger
        if ref is not None and period is None:
            return explanation.explain(*posted_pool.find_reference(ledger, ref))
        if ref is not None or not period or pool is None:
            raise UsageError(
                "Give a period, a pool and a line's keys, as in `tieout explain 2026-11 IT BU-3`, "
                "or else --ref alone."
            )
        found = posted_pool.find_pool(ledger, calendar.checked_period(period), pool)
        return explanation.explain(found, picking.pick(found, keys)) if keys else found

    def inspect(self, period: str, input: str | None = None) -> Inspection:
        """How each file of a period is read, or those of one input, with each row's fate. Whatever
        would refuse a close is returned, and not raised."""
        from tieout.inspection import inspect

        project = self.project
        return inspect(project, project.calendar.checked(period), input)

    def report(self, period: str, *, posting: str | None = None) -> ReportFiles:
        """Writes a period's page and workbook from the ledger."""
        from tieout.report import write

        return write(self.project, period, posting)

    def statement(
        self,
        first: str,
        last: str | None = None,
        *,
        by: str | None = None,
        together: bool = False,
        write: bool = True,
    ) -> Statements:
        """What each value of a dimension was charged, and why. Unless told not to, it writes a
        page for each, and a workbook."""
        from tieout.across.statements import statements

        return statements(self.project, first, last or first, by, together=together, write=write)

    def quality(self, first: str, last: str | None = None) -> Quality:
        """Checks, drift, refusals and exceptions over a span of periods, and their page."""
        from tieout.across.quality import quality

        return quality(self.project, first, last or first)

    def tables(self, out: Place | Path | str) -> TableFiles:
        """Writes what stands posted as three parquet files."""
        from tieout.across.tables import write_tables
        from tieout.places import place

        return write_tables(self.project, place(out, Path.cwd()))

    def export(
        self,
        period: str,
        to: str,
        out: Path | str | None = None,
        *,
        currency: str | None = None,
        again: bool = False,
        replace: bool = False,
        received: bool = False,
        take_over: bool = False,
        reason: str = "",
    ) -> Exported:
        """Writes what is booked in a period for a general ledger, each posting once. Raises
        `Refused` if anything is held back; its `result` then says what went all the same."""
        from tieout import report
        from tieout.export.destinations import usual_destination
        from tieout.export.period import export_period

        project = self.project
        done = export_period(
            project,
            period,
            to,
            out or usual_destination(project, to, repeats=again or replace),
            currency=currency,
            again=again,
            replace=replace,
            received=received,
            take_over=take_over,
            reason=reason,
        )
        if done.deliveries:
            report.after_entry(project)
        if done.held:
            raise Refused(done.held, done)
        return done

    def match(
        self, period: str, file: Path | str | Frame, *, entity: str | None = None
    ) -> MatchResult:
        """Compares a general ledger's extract with what is booked in a period, on the record.
        Differences are returned, and not raised: see the result's `agrees`."""
        from tieout import report
        from tieout.match.period import match_period

        project = self.project
        found = match_period(
            project, calendar.checked_period(period), project.answer_reader(file), entity
        )
        report.after_entry(project, period)
        return found

    def reverse(
        self,
        period: str,
        *,
        reason: str = "",
        book_in: str | None = None,
        allow_closed: bool = False,
    ) -> Entry | None:
        """Takes a whole period back. Gives None if it already has been. May raise
        `AwaitingApproval`."""
        from tieout import report
        from tieout.close.taking_back import reverse_period

        project = self.project
        request = Request(period, reason=reason, book_in=book_in, allow_closed=allow_closed)
        try:
            entry = reverse_period(project, request)
        except AwaitingApproval as waiting:
            draft = report.write_reversal_draft(project, waiting.result.plan)
            waiting.result = replace(waiting.result, report=draft)
            raise
        if entry:
            report.after_entry(project, period, entry.booked_in)
        return entry

    def approve(self, period: str, id: str, *, reason: str = "") -> Entry | None:
        """Approves what another person's run left waiting. Gives None if this person has."""
        from tieout import report
        from tieout.ledger.approvals import approve

        entry = approve(self.project.ledger, calendar.checked_period(period), id, reason)
        report.after_entry(self.project)
        return entry

    def reject(self, period: str, id: str, *, reason: str = "") -> Entry | None:
        """Turns down what a run left waiting, and withdraws any approval of it. Gives None if that
        has been done."""
        from tieout import report
        from tieout.ledger.approvals import reject

        entry = reject(self.project.ledger, calendar.checked_period(period), id, reason)
        report.after_rejection(self.project, period)
        return entry

    def lock(self, period: str, *, reason: str = "", incomplete: bool = False) -> overview.Locked:
        """Allows no more postings dated in or before a period."""
        from tieout import report
        from tieout.close.locking import lock

        project = self.project
        entry = lock(project, period, reason, incomplete)
        history, warnings = project.ledger.history(), passed_over(entry) if entry else []
        if entry and not any(each.period >= period for each in history.postings()):
            warnings.append(f"Nothing has been posted for {period} yet.")
        report.after_entry(project)
        through = history.locked_through
        return overview.Locked(entry, through, warnings, due(project, history, through))

    def unlock(self, period: str, *, reason: str = "") -> Entry | None:
        """Opens a period and all after it. Gives None if they already are open."""
        from tieout import report
        from tieout.ledger import controls

        project = self.project
        entry = controls.unlock(project.ledger, period, reason, project.calendar)
        report.after_entry(project)
        return entry

    def claim(self, *, reason: str = "", without_files: bool = False) -> Entry | None:
        """Makes this the one folder that writes to a PostgreSQL catalog. Gives None if it is."""
        from tieout.ledger import controls

        return controls.claim(self.project.ledger, reason, without_files)

    def verify(self, *, head: str | None = None) -> Verification:
        """Checks that the ledger is intact, and re-performs its closes."""
        from tieout.ledger.verify import verify

        return verify(self.project, head)

    def backup(self, destination: Path | str) -> Backup:
        """Copies the ledger, whole and consistently, to a folder or an object store that is empty
        or holds an earlier backup of it. The copy is itself a ledger."""
        from tieout.ledger.backup import back_up
        from tieout.places import place

        return back_up(self.project.ledger, place(destination, Path.cwd()))

    def stack(self, period: str | None = None) -> StackReview:
        """Which site holds each stack's tie-out and, with a period, what ties without each step."""
        from tieout.trials.left_out import StackReview, leave_each_out
        from tieout_transforms.config.guarantees import guarantee_of

        project = self.project
        holdings = {name: guarantee_of(each) for name, each in project.settings.stacks.items()}
        tried = leave_each_out(project, project.calendar.checked(period)) if period else ()
        return StackReview(holdings, list(tried))

    def compare(
        self,
        first: str,
        last: str | None = None,
        *,
        stack: Names = None,
        built_in: bool = False,
        pool: Names = None,
        allocations: Path | str | None = None,
    ) -> Comparison:
        """Runs several stacks side by side, posting nothing."""
        from tieout.trials.comparison import chosen_stacks, compare, models_of

        project = self.project
        periods = project.calendar.span(first, last or first)
        stacks = chosen_stacks(project, _names(stack), built_in)
        return compare(models_of(project, allocations), periods, stacks, _names(pool))


def _names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())
