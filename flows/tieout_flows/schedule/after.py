"""The steps of `[schedule] after`, which follow once a period is posted whole."""

from tieout.books import Books
from tieout.ledger.details import Position
from tieout.ledger.entries import History
from tieout.project.file import Project
from tieout.report.folder import reports_of
from tieout_flows.notify.notices import Notice
from tieout_flows.runtime import current_run
from tieout_flows.runtime.retries import passing_faults
from tieout_flows.schedule.steps import FAILED, AfterStep, ScheduleStep, digest_of
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms.problems import Refused


def steps(project: Project) -> list[ScheduleStep]:
    """Gives every step that the whole periods call for, in the order of the project file.

    A statement is of one period. The others each cover many and replace their last result, so
    they are one step for all periods, under the latest.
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
    """By each period that is posted with nothing outstanding, the hashes of its postings."""
    postings = {period: history.postings(period) for period in sorted(history.months())}
    return {
        period: [entry.hash for entry in entries]
        for period, entries in postings.items()
        if Position.after(entries).state == "posted"
    }


def attempt(project: Project, period: str, step: AfterStep) -> tuple[Notice, str] | None:
    """Runs the step. If it fails, gives the notice, and a digest that tells this failure from one
    that would be news."""
    try:
        faults = passing_faults()(_run, Books(project), period, step)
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
    """Does the step and logs its result. Gives the faults that `verify` found, if any."""
    match step.verb:
        case "quality":
            first = books.project.calendar.year_to(period)[0]
            page = books.quality(first, period).page
            current_run.tell(f"The quality report of {first} to {period} is {page}")
        case "statement":
            index = books.statement(period).index
            current_run.tell(f"The statements of {period} are listed in {index}")
        case "tables":
            folder = books.tables(reports_of(books.project) / "tables").journal.parent
            current_run.tell(f"The tables are in {folder}")
        case "verify":
            return _verify(books)
    return []


def _verify(books: Books) -> list[str]:
    found = books.verify()
    if found.intact:
        count = len(found.history.entries)
        current_run.tell(f"The ledger is intact. Entries: {count}. Head: {found.head}")
        for each in found.warnings:
            current_run.warn(each.message)
        if unlike := sum(each.result != "same" for each in found.reperformed):
            current_run.warn(
                f"{unlike} of {len(found.reperformed)} closes could not be re-performed to the "
                "same cents. `tieout verify` says which."
            )
    return found.faults
