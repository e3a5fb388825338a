"""The steps of `[schedule] after`, which follow once a period is posted whole."""

from tieout.books import Books
from tieout.ledger.details import Position
from tieout.ledger.entries import History
from tieout.open_project import OpenProject
from tieout.report.folder import reports_of
from tieout_flows.notify.notices import Notice
from tieout_flows.runtime import current_run
from tieout_flows.runtime.retries import transient_retrier
from tieout_flows.schedule.steps import FAILED, AfterStep, ScheduleStep, digest_of
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms.problems import Refused


def steps(project: OpenProject) -> list[ScheduleStep]:
    """Returns the steps of `after` that the fully posted periods call for, in the file's order.

    A statement is of one period. The other steps each cover many periods and replace their last
    result, so each is a single step under the latest period.
    """
    if not (verbs := Timetable.of(project).schedule.after):
        return []
    history = project.ledger.history()
    whole = _whole_periods(history)
    found = []
    for verb in verbs if whole else ():
        covered = {each: [each] for each in whole} if verb == "statement" else {max(whole): whole}
        found += [
            ScheduleStep(period, AfterStep(verb), digest_of([whole[each] for each in periods]))
            for period, periods in covered.items()
        ]
    return found


def _whole_periods(history: History) -> dict[str, list[str]]:
    """Returns the postings' hashes for each period that is posted with nothing outstanding."""
    postings = {period: history.postings(period) for period in sorted(history.months())}
    return {
        period: [entry.hash for entry in entries]
        for period, entries in postings.items()
        if Position.after(entries).state == "posted"
    }


def attempt(project: OpenProject, period: str, step: AfterStep) -> tuple[Notice, str] | None:
    """Runs a step. If it fails, returns the notice and a digest that identifies the failure."""
    try:
        faults = transient_retrier()(_run, Books(project), period, step)
    except Exception as error:
        headline = (
            f"{period} stands posted, and the step `{step.verb}` after it failed. The schedule "
            "tries it again at every check."
        )
        details = str(error).splitlines() or [type(error).__name__]
        # The words of one fault can differ at each try, as they name a request or a draft file.
        cause = [each.code for each in error.problems] if isinstance(error, Refused) else []
        notice = Notice(period, "step_failed", headline, details)
        return notice, f"{FAILED} {digest_of(type(error).__name__, *cause)}"
    if not faults:
        return None
    headline = "The ledger is NOT intact. Restore what is damaged, and run `tieout verify`."
    return Notice(period, "step_failed", headline, faults), f"{FAILED} {digest_of(*faults)}"


def _run(books: Books, period: str, step: AfterStep) -> list[str]:
    """Runs a step and logs its result. Returns the faults that `verify` found, if any."""
    match step.verb:
        case "quality":
            first = books.project.calendar.year_to(period)[0]
            page = books.quality(first, period).page
            current_run.info(f"The quality report of {first} to {period} is {page}")
        case "statement":
            index = books.statement(period).index
            current_run.info(f"The statements of {period} are listed in {index}")
        case "tables":
            folder = books.tables(reports_of(books.project) / "tables").journal.parent
            current_run.info(f"The tables are in {folder}")
        case "verify":
            return _verify(books)
    return []


def _verify(books: Books) -> list[str]:
    found = books.verify()
    if found.intact:
        count = len(found.history.entries)
        current_run.info(f"The ledger is intact. Entries: {count}. Head: {found.head}")
        for each in found.warnings:
            current_run.warn(each.message)
        if unlike := sum(each.result != "same" for each in found.reperformed):
            current_run.warn(
                f"{unlike} of {len(found.reperformed)} closes could not be re-performed to the "
                "same cents. `tieout verify` says which."
            )
    return found.faults
