"""The page that lists every period. It needs only the catalog, so its cost stays small."""

import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from tieout import storage
from tieout.ledger.details import Position
from tieout.ledger.entries import History
from tieout.report.by_currency import Row
from tieout.report.pages import filled
from tieout.report.periods import listed_periods
from tieout.report.workbook import is_marked_stale
from tieout_transforms.config.calendar import PATTERN, Calendar


class PageNote(BaseModel):
    """What a period's page shows, kept beside it so that the index need not open the page."""

    state: str = ""
    posting: str = ""
    """The last that it knows of."""

    @classmethod
    def beside(cls, page: Path) -> Self:
        try:
            return cls.model_validate_json(_note_of(page).read_bytes())
        except (FileNotFoundError, ValueError):
            return cls()

    def save(self, page: Path) -> None:
        storage.replace(_note_of(page), self.model_dump_json())


def _note_of(page: Path) -> Path:
    return page.with_name(f".{page.stem}.json")


def index_page(folder: Path, history: History, timezone: str, calendar: Calendar) -> bytes:
    reported = {path.parent.name for path in folder.glob("*/*.html")}
    known = {name for name in reported if re.fullmatch(PATTERN, name)}
    known |= history.months()
    rows = [_row(folder / period, history) for period in reversed(listed_periods(calendar, known))]
    return filled("index.html", timezone, rows=rows, history=history, calendar=calendar)


def _row(folder: Path, history: History) -> Row:
    postings, page = history.postings(folder.name), folder / "report.html"
    last, position = postings[-1] if postings else None, Position.after(postings)
    shown = PageNote.beside(page) if page.exists() else PageNote()
    state = "refused" if shown.state == "refused" and not position.pools else position.state
    book = folder / "report.xlsx"
    return {
        "period": folder.name,
        "state": state,
        "locked": history.is_locked(folder.name),
        "pools": position.pools,
        "outstanding": position.outstanding,
        "last": last,
        "restatements": sum(entry.kind == "restate" for entry in postings),
        "corrections": len(history.corrections(folder.name)),
        "report": page.exists(),
        "behind": shown.posting != (last.id if last else ""),
        "workbook": book.exists() and not is_marked_stale(book),
        "refusal": (folder / "refused.html").exists(),
    }
