"""`tieout.open` and `Books`: the Python interface to a project, which the commands and flows call.

Each method imports what it needs when it runs, so that a quick command does not load the others.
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
from tieout.ledger.details import exceptions_of
from tieout.ledger.entries import Entry
from tieout.open_project import OpenProject
from tieout_transforms import calendar
from tieout_transforms.problems import AwaitingApproval, Refused, UsageError

if TYPE_CHECKING:
    from tieout.close.prepare import PreparedClose, Stage
    from tieout.close.result import CloseResult
    from tieout.close.summary import CloseSummary
    from tieout.explain.explanation import Explanation
    from tieout.explain.posted_pool import PostedPool
    from tieout.export.period import Exported
    from tieout.inspection import Inspection
    from tieout.ledger.backup import Backup
    from tieout.match.period import MatchResult
    from tieout.multi_period.quality import Quality
    from tieout.multi_period.statements import Statements
    from tieout.multi_period.tables import TableFiles
    from tieout.reading.sources.frames import Frame
    from tieout.report import ReportFiles
    from tieout.storage import StoragePath
    from tieout.trials.ablation import StackReview
    from tieout.trials.comparison import Comparison
    from tieout.verification import Verification
    from tieout_expectations.checks import Gate

Names = str | Iterable[str] | None
"""One name or several, for an option that a command may repeat."""


def open(path: Path | str | None = None) -> Books:
    """Opens a project.

    Args:
        path: The project's folder or its project file. By default it is the one in
            `TIEOUT_PROJECT`, or else the nearest at or above the current folder.

    Returns:
        The project's books.

    Raises:
        UsageError: If there is no such project, or its file is wrong.
    """
    return Books(OpenProject.load(path))


def great_expectations_gate() -> Gate:
    """Returns the Great Expectations gate, which is imported only now because that takes
    seconds."""
    from tieout_expectations.gate import GreatExpectationsGate

    return GreatExpectationsGate()


class Books:
    """A project's books, with a method for each command.

    `tieout.open` returns one.

    A period is written as "2026-11", or as "2026-P11" with a fiscal calendar. An option that takes
    pools may be one name or several. The project file is read again at each call, and any method
    raises `UsageError` if that file or an argument is wrong.
    """

    def __init__(self, project: OpenProject) -> None:
        self.root, self.path, self._project = project.root, project.path, project

    def __repr__(self) -> str:
        return f"tieout.open({str(self.path)!r})"

    def __fspath__(self) -> str:
        """Returns the project file's path, so that `read_journal` and others accept this object."""
        return str(self.path)

    @property
    def project(self) -> OpenProject:
        """The project as its file is now.

        Inputs that were read stay cached while the file is unchanged.
        """
        if not self._project.is_current(now := OpenProject.load(self.path)):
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
        """Runs a whole close without posting anything.

        Args:
            period: The period to preview.
            pool: Close only these pools. `*` and `?` are wildcards.
            excepted: Leave these pools for later.
            accept: Let these pools past `max_adjustment`, and past some doubts.
            restate: Show how posted pools that have changed would be reversed and rebooked.
            reason: The reason that the close would record.
            book_in: Date the posting in this later period.
            allow_closed: With `book_in`, allow charges to units that have closed by then.
            report: Also write a draft report.
            **frames: DataFrames to use in place of input files, by the input's name, as in
                `allocations=frame` or `drivers={"headcount": frame}`.

        Returns:
            The outcome. A refusal is returned with the status "refused", and is not raised.
        """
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
        """Checks a period, posts it to the ledger and writes its report.

        Running it again with the same inputs posts nothing more.

        Args:
            period: The period to close.
            pool: Close only these pools. `*` and `?` are wildcards.
            excepted: Leave these pools for later.
            accept: Let these pools past `max_adjustment`, and past some doubts. Needs `reason`.
            restate: Reverse and rebook the posted pools that have changed. Needs `reason`.
            reason: Why, for the record.
            book_in: Date the posting in this later, open period.
            approved: Post only if the posting has this id, which a preview gave.
            allow_closed: With `book_in`, allow charges to units that have closed by then. Needs
                `reason`.
            **frames: DataFrames to use in place of input files, as for `preview`.

        Returns:
            The outcome, whose status is "posted" or "unchanged".

        Raises:
            Refused: If a check or a control forbids the posting. Its `result` is the outcome.
            AwaitingApproval: If a second person must approve first. It is a kind of `Refused`.
            OSError: If the ledger, an input's store or the report cannot be reached or written.
        """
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
        prepared: PreparedClose | None = None,
        draft: bool = False,
    ) -> CloseResult:
        """Runs a close or a preview from a request.

        `preview`, `close` and the flows all call this.

        Args:
            request: The period and the options.
            post: Whether to post and report, or only to preview.
            frames: DataFrames to use in place of input files.
            stage: A function that runs each named step, which a flow uses to make it a task.
            prepared: The checked journal, if a Dask worker has already made it.
            draft: In a preview, whether to write a draft report.

        Returns:
            The outcome, which may be a refusal.

        Raises:
            ReportFailed: If the close ended and its report could not be written.
        """
        from tieout import report
        from tieout.close.prepare import run_step
        from tieout.close.result import ReportFailed
        from tieout.close.run import close_period, refused_for_calendar
        from tieout.report.folder import reports_of

        project, stage = self.project, stage or run_step
        if post:
            reports_of(project)  # a slip in their path is told before anything is posted
        elif refused := refused_for_calendar(project, request):
            return refused
        judge = great_expectations_gate()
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
        """Closes a range of periods in order, going on past any that is refused.

        Args:
            first: The first period.
            last: The last period.
            restate: Reverse and rebook the posted pools that have changed. Needs `reason`.
            reason: Why, for the record.
            preview: Post nothing, and only say what would happen.

        Returns:
            A summary for each period, refused ones included.
        """
        from tieout.close.backfill import close_each, requests_for, stays_reversed
        from tieout.close.rehearsal import Rehearsal

        requests = requests_for(self.project.calendar, first, last, restate, reason, preview)
        is_skipped = partial(stays_reversed, self.project.ledger)
        rehearsal = Rehearsal(self.project, great_expectations_gate(), self.project.ledger)

        def previewed(request: Request) -> CloseResult:
            return self.run(request, post=False, prepared=rehearsal.prepare(request))

        return list(close_each(requests, previewed if preview else self.run, is_skipped))

    @overload
    def show(self, period: str, *, pool: Names = None) -> overview.PostedPeriod: ...
    @overload
    def show(self) -> list[overview.PeriodState]: ...
    @overload
    def show(self, period: str | None = None, *, history: Literal[True]) -> list[Entry]: ...
    def show(
        self, period: str | None = None, *, pool: Names = None, history: bool = False
    ) -> overview.PostedPeriod | list[overview.PeriodState] | list[Entry]:
        """Reads what is posted.

        Args:
            period: The period to show. Without one, every period's state is listed.
            pool: Show only these pools of the period.
            history: List the ledger's entries instead, for the period or for all.

        Returns:
            The period's posted lines, or a list of periods' states, or a list of entries.

        Raises:
            Refused: If nothing is posted for the period, or the ledger is damaged.
        """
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

    @overload
    def explain(self, *, ref: list[str] | tuple[str, ...]) -> list[Explanation]: ...
    @overload
    def explain(
        self, period: str | None = None, pool: str | None = None, *keys: str, ref: str | None = None
    ) -> Explanation | PostedPool: ...
    def explain(
        self, period: str | None = None, pool: str | None = None, *keys: str, ref: Names = None
    ) -> Explanation | PostedPool | list[Explanation]:
        """Traces a posted line from its input row, through each site, to its cent in the ledger.

        Args:
            period: The line's period.
            pool: The line's pool.
            *keys: Enough of the line's keys to pick it out. With none, the pool is returned.
            ref: An exported line's reference, or a list of them, in place of the other arguments.

        Returns:
            The line's explanation, a list of them for a list of references, or the posted pool.

        Raises:
            Refused: If the ledger has no such period, pool or line.
        """
        from tieout.explain import explanation, find_line, posted_pool
        from tieout.explain.references import References

        ledger = self.project.ledger
        if ref is not None and period is None:
            lines = map(References(ledger).find, _names(ref))
            each = [explanation.explain(*line) for line in lines]
            return each[0] if isinstance(ref, str) else each
        if ref is not None or not period or pool is None:
            raise UsageError(
                "Give a period, a pool and a line's keys, as in `tieout explain 2026-11 IT BU-3`, "
                "or else --ref alone."
            )
        found = posted_pool.find_pool(ledger, calendar.checked_period(period), pool)
        return explanation.explain(found, find_line.find_line(found, keys)) if keys else found

    def inspect(self, period: str, input: str | None = None) -> Inspection:
        """Shows how a period's input files are read, row by row.

        Args:
            period: The period.
            input: An input's or a driver's name. By default, all of them.

        Returns:
            Each file's header, columns and rows, with any problems that would refuse a close.
        """
        from tieout.inspection import inspect

        project = self.project
        return inspect(project, project.calendar.checked(period), input)

    def report(self, period: str, *, posting: str | None = None) -> ReportFiles:
        """Writes a period's report and workbook from the ledger.

        Args:
            period: The period.
            posting: Report the period as it was just after the posting with this id.

        Returns:
            The paths of the `page` and the `workbook`.

        Raises:
            Refused: If the ledger has nothing for the period.
        """
        from tieout.report import write

        return write(self.project, period, posting)

    def statement(
        self,
        first: str,
        last: str | None = None,
        *,
        by: str | None = None,
        together: bool = False,
        against: Path | str | None = None,
        write: bool = True,
    ) -> Statements:
        """Works out what each unit was charged and why, and writes a page for each and a workbook.

        Args:
            first: The first period.
            last: The last period. By default it is `first`.
            by: The dimension whose values get a statement. By default each unit gets one.
            together: Treat units with the same key as one, whatever their other dimensions.
            against: Another project file, such as a budget, to compare with in place of the
                period before. It is worked out from the year's start, with no ledger.
            write: Whether to write the files, or only to return the rows.

        Returns:
            The charges as `rows`, and the paths of the `pages`, the `index` and the `workbook`.

        Raises:
            Refused: If nothing is posted in those periods, or one lacks the dimension.
        """
        from tieout.multi_period.budget import other_project
        from tieout.multi_period.statements import statements
        from tieout_expectations.checks import PlainGate

        project, other = self.project, None
        if against is not None:
            budget = other_project(project, against)
            other = budget, great_expectations_gate() if budget.file.expectations else PlainGate()
        return statements(
            project, first, last or first, by, together=together, write=write, against=other
        )

    def quality(self, first: str, last: str | None = None) -> Quality:
        """Reports on checks, drift, refusals and exceptions over a range of periods.

        Args:
            first: The first period.
            last: The last period. By default it is `first`.

        Returns:
            The `runs`, `periods`, `pools` and `exceptions`, and the path of the `page` that was
            written.
        """
        from tieout.multi_period.quality import quality

        return quality(self.project, first, last or first)

    def tables(self, out: StoragePath | Path | str) -> TableFiles:
        """Writes everything that is posted as parquet files, for other tools.

        Args:
            out: A folder, or an address in an object store.

        Returns:
            The paths of the `journal`, `pools` and `checks` files, and of `by_account` if any pool
            is from an extract.
        """
        from tieout.multi_period.tables import write_tables
        from tieout.storage import storage_path

        return write_tables(self.project, storage_path(out, Path.cwd()))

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
        """Writes the postings booked in a period as files for a general ledger, each of them once.

        Args:
            period: The period that the postings are dated in.
            to: The format, such as "csv" or "netsuite", or the name of a layout of your own.
            out: A folder or an address in an object store. By default it is the schedule's for this
                format, or else `exports` in the project.
            currency: Export only this currency.
            again: Also write the postings that were exported before, as they were then.
            replace: Like `again`, but with today's accounts and columns.
            received: Record that the general ledger has the files that are in doubt. Needs
                `reason`.
            take_over: Export to a place that another ledger has exported to. Needs `reason`.
            reason: Why, for the record.

        Returns:
            The `new` export with its files, or None there if nothing was new, and what is still
            `due`.

        Raises:
            Refused: If anything was held back. Its `result` says what was exported all the same.
        """
        from tieout import report
        from tieout.export.destinations import default_destination
        from tieout.export.period import export_period

        project = self.project
        done = export_period(
            project,
            period,
            to,
            out or default_destination(project, to, repeats=again or replace),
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
        """Compares an extract from the general ledger with a period's postings, and records the
        result.

        Args:
            period: The period that the postings are dated in.
            file: The extract's path or address, or a DataFrame.
            entity: Compare only this legal entity's lines.

        Returns:
            Whether it `agrees`, and each difference. Differences are not raised.

        Raises:
            Refused: If the extract cannot be read, or nothing is booked in the period.
        """
        from tieout import report
        from tieout.match.period import match_period
        from tieout.reading.readers import gl_extract_reader

        project = self.project
        found = match_period(
            project,
            calendar.checked_period(period),
            gl_extract_reader(project, project.calendar, file),
            entity,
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
        """Reverses everything that is posted for a period.

        Args:
            period: The period.
            reason: Why, for the record. It is required.
            book_in: Date the reversal in this later, open period.
            allow_closed: With `book_in`, allow credits to units that have closed by then.

        Returns:
            The ledger's new entry, or None if the period is already reversed.

        Raises:
            Refused: If nothing was posted, or the period is locked.
            AwaitingApproval: If a second person must approve first.
        """
        from tieout import report
        from tieout.close.reversal import reverse_period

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
        """Approves a posting that another person's run left waiting.

        The next run posts it.

        Args:
            period: The posting's period.
            id: The id that awaits approval.
            reason: A remark for the record.

        Returns:
            The ledger's new entry, or None if this person has already approved it.

        Raises:
            Refused: If no run awaits approval under that id, or this person prepared it.
        """
        from tieout import report
        from tieout.ledger.approvals import approve

        entry = approve(self.project.ledger, calendar.checked_period(period), id, reason)
        report.after_entry(self.project)
        return entry

    def reject(self, period: str, id: str, *, reason: str = "") -> Entry | None:
        """Rejects a posting that awaits approval, and withdraws any approval of it.

        Args:
            period: The posting's period.
            id: The id that awaits approval, or has it.
            reason: Why, for the record. It is required.

        Returns:
            The ledger's new entry, or None if it is already rejected.

        Raises:
            Refused: If no run awaited that id, or it is already posted.
        """
        from tieout import report
        from tieout.ledger.approvals import reject

        entry = reject(self.project.ledger, calendar.checked_period(period), id, reason)
        report.after_rejection(self.project, period)
        return entry

    def lock(self, period: str, *, reason: str = "", incomplete: bool = False) -> overview.Locked:
        """Locks a period and all before it, so that nothing more can be dated in them.

        Args:
            period: The last period to lock.
            reason: Why, for the record.
            incomplete: Lock although something is missing or has changed. Needs `reason`.

        Returns:
            The new `entry`, the period that is locked `through`, any `warnings`, and the exports
            that are `due`.

        Raises:
            Refused: If a period is unfinished, or its inputs have changed since it was posted.
        """
        from tieout import report
        from tieout.close.locking import lock

        project = self.project
        entry = lock(project, period, reason, incomplete)
        history, warnings = project.ledger.history(), exceptions_of(entry) if entry else []
        if entry and not any(each.period >= period for each in history.postings()):
            warnings.append(f"Nothing has been posted for {period} yet.")
        report.after_entry(project)
        through = history.locked_through
        return overview.Locked(entry, through, warnings, due(project, history, through))

    def unlock(self, period: str, *, reason: str = "") -> Entry | None:
        """Unlocks a period and all after it.

        Args:
            period: The first period to open.
            reason: Why, for the record. It is required.

        Returns:
            The ledger's new entry, or None if the period is already open.
        """
        from tieout import report
        from tieout.ledger import controls

        project = self.project
        entry = controls.unlock(project.ledger, period, reason, project.calendar)
        report.after_entry(project)
        return entry

    def claim(self, *, reason: str = "", without_files: bool = False) -> Entry | None:
        """Makes this the one folder that may write to a PostgreSQL catalog, as after a move.

        Args:
            reason: Why, for the record. It is required.
            without_files: Go on although some postings' files are lost.

        Returns:
            The ledger's new entry, or None if this folder can already write.

        Raises:
            Refused: If the catalog is another project's, or postings' files are missing.
        """
        from tieout.ledger import controls

        return controls.claim(self.project.ledger, reason, without_files)

    def verify(self, *, head: str | None = None) -> Verification:
        """Checks that the ledger is intact, and re-performs each close from what it stored.

        Args:
            head: A head hash from an earlier day, which must still be in the chain.

        Returns:
            Whether it is `intact`, any `faults` and `warnings`, the `head` hash, and each close as
            it was `reperformed`. Faults are not raised.
        """
        from tieout.verification import verify

        return verify(self.project, head)

    def backup(self, destination: Path | str) -> Backup:
        """Copies the whole ledger, consistently even while others write to it.

        The copy is a ledger.

        Args:
            destination: A folder or an address in an object store. It must be empty, or hold an
                earlier backup of this ledger.

        Returns:
            The copy's `folder`, its number of `entries`, how many are `new`, its `head` and any
            `warnings`.

        Raises:
            Refused: If the destination holds something else, or the ledger is empty or damaged.
        """
        from tieout.ledger.backup import back_up
        from tieout.storage import storage_path

        return back_up(self.project.ledger, storage_path(destination, Path.cwd()))

    def stack(self, period: str | None = None) -> StackReview:
        """Says which site makes each stack's pools tie.

        Args:
            period: If given, this period is also tried with each step left out in turn.

        Returns:
            Each stack's guarantee in `holdings`, and the trials in `left_out`.

        Raises:
            Refused: If the period's inputs fail their checks.
        """
        from tieout.trials.ablation import StackReview, leave_each_out
        from tieout_transforms.config.guarantees import guarantee_of

        project = self.project.at(period) if period else self.project.latest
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
        """Runs several stacks on the same periods, to compare their misses and errors.

        It posts nothing.

        Args:
            first: The first period.
            last: The last period. By default it is `first`.
            stack: The stacks to run, from the project or built in. By default, the project's.
            built_in: Also run the built-in stacks, one for each kind of site.
            pool: Compare only these pools.
            allocations: The path of a second model's output, to compare with the first.

        Returns:
            A DataFrame of `rows` for each pool and stack, and the `problems` of periods that were
            left out.
        """
        from tieout.trials.comparison import chosen_stacks, compare, models_of

        project = self.project
        periods = project.calendar.span(first, last or first)
        stacks = chosen_stacks(project.at(periods[-1]), _names(stack), built_in)
        return compare(models_of(project, allocations), periods, stacks, _names(pool))


def _names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())
