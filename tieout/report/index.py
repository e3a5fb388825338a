"""The page that lists every period. It reads the catalog and its own notes, so it stays quick."""

import re
from contextlib import suppress

from pydantic import BaseModel, TypeAdapter

from tieout.export.due import due
from tieout.ledger.details import Position
from tieout.ledger.entries import History
from tieout.ledger.record import checks_of
from tieout.ledger.standing import Standing
from tieout.match.outcomes import standing_matches
from tieout.open_project import OpenProject
from tieout.report.by_currency import totals
from tieout.report.contents import Contents
from tieout.report.folder import locked_reports, note_owner
from tieout.report.open_workbooks import is_marked_stale
from tieout.report.page_header import PageHeader
from tieout.report.pages import render
from tieout.report.periods import listed_periods
from tieout.report.sign_off import SignOff, formats_exported
from tieout.storage import StoragePath
from tieout.storage.durable import read_json_or_empty
from tieout_expectations.checks import Check
from tieout_transforms.calendar import PATTERN
from tieout_transforms.exact.records import Row
from tieout_transforms.journal.pool_summary import pool_summary
from tieout_transforms.problems import Refused

_NOTES = ".index.json"


class PeriodNote(BaseModel):
    """What the index remembers of a period, so that it need not open its journal or its folder."""

    posting: str = ""
    """The id of the last posting that `totals` and `warnings` include."""
    totals: list[tuple[str, int, int]] = []
    """Each currency, with its own costs and their decimals."""
    warnings: int = 0
    files: list[str] | None = None
    page_state: str = ""
    page_posting: str = ""
    awaiting: str = ""
    """The id that its latest run left waiting."""

    def count(self, standing: Standing, sums: list[Row], checks: list[Check]) -> None:
        self.posting = _last_id(standing)
        self.totals = [(each["currency"], each["own_minor"], each["exponent"]) for each in sums]
        self.warnings = sum(check.failures for check in checks if check.outcome == "warned")


def update(
    project: OpenProject,
    page: Contents | None = None,
    period: str = "",
    awaiting: str | None = None,
) -> None:
    """Writes the index. `period` is the one whose files have just changed, and `page` what its
    `report.html` now holds, if that is among them."""
    with locked_reports(project) as folder:
        history, notes = (
            project.ledger.history(),
            read_json_or_empty((folder / _NOTES).read_bytes, PeriodNote),
        )
        if period:
            note = notes.setdefault(period, PeriodNote())
            note.files, note.awaiting = None, note.awaiting if awaiting is None else awaiting
            if page and (subject := page.subject):
                note.page_state, note.page_posting = subject.state, _last_id(subject.standing)
                if not subject.unposted:
                    note.count(subject.standing, page.totals, subject.checks)
        present = {each.place.name for each in folder.listing()}
        known = {name for name in present if re.fullmatch(PATTERN, name)}
        notes = {name: notes.get(name) or PeriodNote() for name in known | history.months()}
        for name, note in notes.items():
            note.files = note.files if name in known else []
            _complete(note, folder / name, project.ledger.standing(name, history))
        page_header = PageHeader.of(project, history)
        shown = {
            name for name, note in notes.items() if note.posting or note.files or note.awaiting
        }
        unexported = due(project, history)
        rows = [
            _row(name, notes.get(name) or PeriodNote(), history)
            | {"due": sorted({each.format for each in unexported if each.booked_in == name})}
            for name in reversed(listed_periods(page_header.calendar, shown | history.months()))
        ]
        content = render(
            "index.html",
            page_header,
            rows=rows,
            history=history,
            needs_approval=project.file.controls.approval,
            has_quality="quality.html" in present,
        )
        (folder / "index.html").replace(content)
        note_owner(project, folder)
        (folder / _NOTES).replace(TypeAdapter(dict[str, PeriodNote]).dump_json(notes))


def _complete(note: PeriodNote, folder: StoragePath, standing: Standing) -> None:
    if note.files is None:
        names = ("report.html", "report.xlsx", "refused.html")
        found = (each.place for each in folder.listing() if each.place.name in names)
        note.files = [each.name for each in found if not is_marked_stale(each)]
    if note.posting != _last_id(standing):
        note.totals, note.warnings = [], 0
        with suppress(Refused):  # `verify` reports the damage
            journal = standing.journal()
            sums = [] if journal is None else totals(pool_summary(journal), ["own_minor"])
            note.count(standing, sums, checks_of(standing.records()))


def _last_id(standing: Standing) -> str:
    return standing.postings[-1].id if standing.postings else ""


def _row(period: str, note: PeriodNote, history: History) -> Row:
    postings, files = history.postings(period), note.files or []
    last, position = postings[-1] if postings else None, Position.after(postings)
    has_page = "report.html" in files
    refused = has_page and note.page_state == "refused" and not position.pools
    awaiting = "" if note.awaiting in [each.id for each in postings] else note.awaiting
    return {
        "period": period,
        "state": "refused" if refused and not awaiting else position.state,
        "locked": history.is_locked(period),
        "outstanding": position.outstanding,
        "totals": note.totals,
        "warnings": note.warnings,
        "last": last and SignOff.of(last, history),
        "awaiting": awaiting,
        "approvals": [each for each in history.approvals(period) if each.id == awaiting],
        "restatements": sum(entry.kind == "restate" for entry in postings),
        "corrections": len(history.corrections(period)),
        "booked": bool(history.booked_in(period)),
        "exported": list(formats_exported(history, period)),
        "matches": standing_matches(history, period),
        "report": has_page,
        "behind": (note.page_posting if has_page else "") != (last.id if last else ""),
        "workbook": "report.xlsx" in files,
        "refusal": "refused.html" in files,
    }
