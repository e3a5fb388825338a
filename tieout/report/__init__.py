"""The controller's report: `reports/PERIOD/report.html`, its workbook, and `reports/index.html`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tieout import storage
from tieout.close.plan import Plan
from tieout.close.result import CloseResult
from tieout.ledger.entries import Entry, History
from tieout.project.file import Project
from tieout.report import workbook
from tieout.report.contents import contents_of
from tieout.report.earlier import Allowance
from tieout.report.index import PageNote, index_page
from tieout.report.pages import report_page
from tieout.report.periods import calendar_for
from tieout.report.subject import Subject, of_ledger, of_reversal, of_run
from tieout_transforms.config import calendar
from tieout_transforms.problems import Refused, listed

WORKBOOK_ROWS = 5_000
"""A close with more journal lines or accounts than this leaves the workbook to `tieout report`."""
EARLIER_BYTES = 48 * 2**20
"""How much of other journals a close reads for its report: about a million lines."""


class ReportFiles(NamedTuple):
    page: Path
    workbook: Path


def write_for(project: Project, outcome: CloseResult) -> Path:
    """Reports on a run, and gives the page. A refusal never replaces what stands posted."""
    period = outcome.request.period
    with _turn(_folder(project) / period) as folder:
        history = project.ledger.history()
        standing, page = project.ledger.standing(period, history), folder / "report.html"
        if outcome.status == "refused":
            page = folder / "refused.html" if len(standing.pools) else page
            _save(project, of_run(outcome, standing, history), page)
        elif outcome.status == "awaiting_approval":
            page = folder / f"draft-{outcome.id}.html"
            _save(project, of_run(outcome, standing, history), page)
        else:
            _save(project, of_ledger(standing, history), page)
        if page.name == "report.html":
            (folder / "refused.html").unlink(missing_ok=True)
            workbook.remove(folder / "refused.xlsx")
    # A correction also shows in the report of the period that it is dated in.
    dated = outcome.entry.booked_in if outcome.entry else period
    refresh(project, *{dated} - {period})
    return page


def write_draft(project: Project, preview: CloseResult) -> Path:
    with _turn(_folder(project) / preview.period) as folder:
        history = project.ledger.history()
        standing = project.ledger.standing(preview.period, history)
        _save(project, of_run(preview, standing, history, previewed=True), folder / "draft.html")
    return folder / "draft.html"


def write_reversal_draft(project: Project, plan: Plan) -> Path:
    with _turn(_folder(project) / plan.request.period) as folder:
        history, page = project.ledger.history(), folder / f"draft-{plan.id}.html"
        standing = project.ledger.standing(plan.request.period, history)
        _save(project, of_reversal(plan, standing, history), page)
    return page


def write(project: Project, period: str, posting: str | None = None) -> ReportFiles:
    """The full report of what stands posted, or of what stood just after an earlier `posting`."""
    folder, ledger = _folder(project) / calendar.checked(period), project.ledger
    chosen = _posting(ledger.history(), folder, posting)
    with _turn(folder):
        history = ledger.history()
        superseded = chosen is not None and chosen != history.postings(period)[-1]
        history = history.until(chosen) if chosen else history
        page = folder / (f"report-{chosen.id}.html" if chosen else "report.html")
        subject = of_ledger(ledger.standing(period, history), history)
        _save(project, subject, page, full=True, superseded=superseded)
    refresh(project)
    book = page.with_suffix(".xlsx")
    if workbook.is_marked_stale(book):
        raise PermissionError(f"{page} was written. {workbook.stale_words(book)}")
    return ReportFiles(page, book)


def stale_workbooks(page: Path) -> list[str]:
    """A warning for each out-of-date workbook that could not be removed from beside `page`."""
    books = sorted(page.parent.glob("*.xlsx"))
    return [workbook.stale_words(book) for book in books if workbook.is_marked_stale(book)]


def refresh(project: Project, *months: str) -> None:
    """Brings the index up to date, and the reports of those `months` that have postings."""
    for period in dict.fromkeys(months):
        if period in project.ledger.history().months():
            with _turn(_folder(project) / period) as folder:
                history = project.ledger.history()
                subject = of_ledger(project.ledger.standing(period, history), history)
                _save(project, subject, folder / "report.html")
    with _turn(_folder(project)) as folder:
        history = project.ledger.history()
        index = index_page(folder, history, project.file.timezone, calendar_for(project, history))
        storage.replace(folder / "index.html", index)


def _save(
    project: Project, subject: Subject, page: Path, *, full: bool = False, superseded: bool = False
) -> None:
    contents = contents_of(project, subject, Allowance(math.inf if full else EARLIER_BYTES))
    book = page.with_suffix(".xlsx")
    wanted = full or contents.longest_table <= WORKBOOK_ROWS
    kept = workbook.is_current(book, subject) and not workbook.is_marked_stale(book)
    # First, so that a run that dies part-way leaves no old workbook beside a new page.
    if not (kept or workbook.remove(book)):
        wanted = False
    name, postings = book.name if wanted or kept else None, subject.standing.postings
    storage.replace(page, report_page(contents, name, superseded=superseded))
    if page.name == "report.html":
        PageNote(state=subject.state, posting=postings[-1].id if postings else "").save(page)
    if wanted:
        try:
            with storage.replacing(book) as draft:
                workbook.write(contents, draft)
        except PermissionError:
            if not kept:  # one that is open, and up to date, can stay
                raise


def _posting(history: History, folder: Path, wanted: str | None) -> Entry | None:
    period = folder.name
    postings = {entry.id: entry for entry in history.postings(period)}
    if period not in history.months():
        page = folder / "report.html"
        state = PageNote.beside(page).state if page.exists() else ""
        refused = f" Its last run was refused, and {page} says why." if state == "refused" else ""
        raise Refused(
            f"Nothing has been posted for {period}.{refused} `tieout close {period}` posts it and "
            "writes its report."
        )
    if wanted is not None and wanted not in postings:
        raise Refused(
            f"{period} has no posting {wanted!r}. It has {listed(list(postings)) or 'none'}: see "
            f"`tieout show {period} --history`."
        )
    return None if wanted is None else postings[wanted]


def _folder(project: Project) -> Path:
    return project.root / "reports"


@contextmanager
def _turn(folder: Path) -> Iterator[Path]:
    """Runs take turns, and read the ledger in their turn, so the last to write knows the most."""
    with storage.turn(folder / ".lock"):
        yield folder
