"""The controller's report: `reports/PERIOD/report.html`, its workbook, and `reports/index.html`."""

import logging
import math
import re
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from tieout.close.plan import Plan
from tieout.close.result import CloseResult
from tieout.ledger.approvals import awaiting
from tieout.ledger.entries import Entry, History
from tieout.ledger.posting import Posting
from tieout.open_project import OpenProject
from tieout.report import index, open_workbooks, workbook
from tieout.report.contents import Contents, contents_of
from tieout.report.earlier_periods import ReadBudget
from tieout.report.folder import Written, can_lock_reports, locked_reports, reports_of, written
from tieout.report.pages import report_page
from tieout.report.subject import Subject, of_ledger, of_reversal, of_run
from tieout.storage import LocalPath, StoragePath
from tieout_transforms import calendar
from tieout_transforms.problems import Refused, UsageError, join_names

WORKBOOK_ROWS = 5_000
"""The most journal lines or accounts for which a close writes the workbook.

Beyond that, `tieout report` writes it.
"""
EARLIER_BYTES = 48 * 2**20
"""How much of other journals a close reads for its report: about a million lines."""
_DRAFT = r"(draft(-[0-9a-f]{12})?)\.(html|xlsx)"


class ReportFiles(NamedTuple):
    page: Written
    workbook: Written


def write_for(project: OpenProject, outcome: CloseResult) -> Written:
    """Writes the report of a run, and returns its page.

    A run that posts nothing never replaces the report of what stands.
    """
    period, waits = outcome.period, outcome.status == "awaiting_approval"
    with locked_reports(project, period) as folder:
        standing = project.ledger.standing(period)
        if outcome.entry and outcome.plan and outcome.plan.close:
            own = Posting(project.ledger, outcome.entry, outcome.plan.close.journal)
            standing = replace(standing, just_posted=own)
        if waits or outcome.status == "refused":
            subject = of_run(outcome, standing)
            name = (
                f"draft-{outcome.id}" if waits else "refused" if len(standing.pools) else "report"
            )
        else:
            subject, name = of_ledger(standing), "report"
        contents = _save(project, subject, folder / f"{name}.html")
        outdated = [] if name == "refused" else ["refused"]
        outdated += ["report"] if waits and period not in standing.history.months() else []
        for stem in outdated:
            _remove(folder, stem)
        if outcome.entry:
            _remove_drafts(project, folder, period)
        index.update(
            project, contents if name == "report" else None, period, outcome.id if waits else ""
        )
    if _is_overtaken(project, standing.history):
        refresh(project, period)
    # A correction also shows in the report of the period that it is dated in.
    if outcome.entry and outcome.entry.booked_in != period:
        refresh(project, outcome.entry.booked_in)
    return written(folder / f"{name}.html")


def write_draft(project: OpenProject, preview: CloseResult) -> Written:
    with locked_reports(project, preview.period) as folder:
        standing = project.ledger.standing(preview.period)
        _save(project, of_run(preview, standing, previewed=True), folder / "draft.html")
    return written(folder / "draft.html")


def write_reversal_draft(project: OpenProject, plan: Plan) -> Written:
    period = plan.request.period
    with locked_reports(project, period) as folder:
        page = folder / f"draft-{plan.id}.html"
        _save(project, of_reversal(plan, project.ledger.standing(period)), page)
        index.update(project, None, period, plan.id)
    return written(page)


def write(project: OpenProject, period: str, posting: str | None = None) -> ReportFiles:
    """Writes the full report of what stands posted, or of what stood just after an earlier
    `posting`."""
    ledger = project.ledger
    chosen = _posting(project, ledger.history(), calendar.checked_period(period), posting)
    with locked_reports(project, period) as folder:
        history = ledger.history()
        superseded = chosen is not None and chosen != history.postings(period)[-1]
        history = history.until(chosen) if chosen else history
        stem = f"report-{chosen.id}" if chosen else "report"
        page, data = folder / f"{stem}.html", folder / f"{stem}.xlsx"
        subject = of_ledger(ledger.standing(period, history))
        contents = _save(project, subject, page, full=True, superseded=superseded)
        index.update(project, None if chosen else contents, period)
    if open_workbooks.is_marked_stale(data):
        raise PermissionError(f"{page} was written. {open_workbooks.stale_words(data)}")
    return ReportFiles(written(page), written(data))


def stale_workbooks(page: Written) -> list[str]:
    """Returns a warning for each out-of-date workbook that could not be removed from beside
    `page`."""
    files = map(LocalPath, sorted(page.parent.glob("*.xlsx")) if isinstance(page, Path) else [])
    return list(map(open_workbooks.stale_words, filter(open_workbooks.is_marked_stale, files)))


def refresh(project: OpenProject, *months: str) -> None:
    """Brings the index up to date, and the reports of those `months` that have postings."""
    history = project.ledger.history()
    periods = sorted(history.months().intersection(months))
    for period in periods:
        with locked_reports(project, period) as folder:
            subject = of_ledger(project.ledger.standing(period))
            contents = _save(project, subject, folder / "report.html")
            if subject.standing.postings:
                _remove_drafts(project, folder, period)
            index.update(project, contents, period)
    if not periods:
        index.update(project)
    if _is_overtaken(project, history):
        refresh(project, *months)


def _is_overtaken(project: OpenProject, history: History) -> bool:
    """Returns whether pages that were written from `history` may have replaced newer ones."""
    return not can_lock_reports(project) and project.ledger.history().head != history.head


def after_entry(project: OpenProject, *months: str) -> None:
    """Refreshes the reports after an entry was recorded.

    A failure is only logged, since the entry stands.
    """
    try:
        refresh(project, *months)
    except (OSError, UsageError) as error:
        logging.getLogger("tieout").warning(
            "Warning: this is on the record, but the reports could not be brought up to date. %s "
            "`tieout report PERIOD` writes them again.",
            str(error),
        )


def after_rejection(project: OpenProject, period: str) -> None:
    """Removes the draft of what was rejected, and takes it off the index."""
    with suppress(OSError, UsageError), locked_reports(project, period) as folder:
        _remove_drafts(project, folder, period)
        waiting = awaiting(project.ledger.history(), project.ledger.runs.of([period]))
        index.update(project, None, period, (waiting and waiting[-1].id) or "")
    after_entry(project)


def _save(
    project: OpenProject,
    subject: Subject,
    page: StoragePath,
    *,
    full: bool = False,
    superseded: bool = False,
) -> Contents:
    contents = contents_of(project, subject, ReadBudget(math.inf if full else EARLIER_BYTES))
    data = page.parent / f"{page.name.removesuffix('.html')}.xlsx"
    wanted = full or contents.fits(WORKBOOK_ROWS)
    kept = workbook.is_current(data, subject) and not open_workbooks.is_marked_stale(data)
    # First, so that a run that dies part-way leaves no old workbook beside a new page.
    if not (kept or open_workbooks.remove(data)):
        wanted = False
    page.replace(
        report_page(contents, data.name if wanted or kept else None, superseded=superseded)
    )
    if wanted:
        workbook.write(contents, content := BytesIO())
        try:
            data.replace(content.getvalue())
        except PermissionError:
            if not kept:  # one that is open, and up to date, can stay
                raise
    return contents


def _remove(folder: StoragePath, stem: str) -> None:
    (folder / f"{stem}.html").remove()
    open_workbooks.remove(folder / f"{stem}.xlsx")


def _remove_drafts(project: OpenProject, folder: StoragePath, period: str) -> None:
    """Removes the period's draft reports, except those that still await approval."""
    with suppress(PermissionError, Refused):  # one that stays is marked as a draft
        waiting = {
            f"draft-{run.id}"
            for run in awaiting(project.ledger.history(), project.ledger.runs.of([period]))
        }
        names = (re.fullmatch(_DRAFT, each.place.name) for each in folder.listing())
        for stem in {each[1] for each in names if each} - waiting:
            _remove(folder, stem)


def _posting(
    project: OpenProject, history: History, period: str, wanted: str | None
) -> Entry | None:
    postings = {entry.id: entry for entry in history.postings(period)}
    if period not in history.months():
        page = reports_of(project) / period / "report.html"
        refused = f" Its last run was refused, and {page} says why." if page.exists() else ""
        raise Refused(
            f"Nothing has been posted for {period}.{refused} `tieout close {period}` posts it and "
            "writes its report.",
            code="nothing_posted",
        )
    if wanted is not None and wanted not in postings:
        raise Refused(
            f"{period} has no posting {wanted!r}. It has {join_names(list(postings)) or 'none'}: "
            f"see `tieout show {period} --history`.",
            code="unknown_reference",
        )
    return None if wanted is None else postings[wanted]
