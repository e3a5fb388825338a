"""The page that lists every period. It needs only the catalog, so its cost stays small."""

import re
from pathlib import Path

from tieout.ledger.entries import History
from tieout.report.by_currency import Row
from tieout.report.pages import filled
from tieout.report.workbook import is_marked_stale
from tieout_transforms.config import calendar

_STATE = re.compile(rb'<html lang="en" data-state="(\w+)" data-posting="(\w*)"')


def index_page(folder: Path, history: History, timezone: str) -> bytes:
    reported = {path.parent.name for path in folder.glob("*/*.html")}
    known = {name for name in reported if re.fullmatch(calendar.PATTERN, name)}
    known |= history.months()
    months = calendar.between(min(known), max(known)) if known else []
    rows = [_row(folder / period, history) for period in reversed(months)]
    return filled("index.html", timezone, rows=rows, history=history)


def about(page: Path) -> tuple[str, str] | None:
    """The state that a report shows and the last posting that it knows of, if it exists."""
    try:
        with page.open("rb") as file:
            found = _STATE.search(file.read(200))
    except FileNotFoundError:
        return None
    return (found[1].decode(), found[2].decode()) if found else None


def _row(folder: Path, history: History) -> Row:
    postings = history.postings(folder.name)
    last = postings[-1] if postings else None
    pools = sum(entry.detail["booked"] - entry.detail["reversed"] for entry in postings)
    shown, known = about(folder / "report.html") or (None, "")
    if last and pools:
        state = "partial" if last.detail["outstanding"] else "posted"
    else:
        state = "refused" if shown == "refused" else "reversed" if last else "open"
    book = folder / "report.xlsx"
    return {
        "period": folder.name,
        "state": state,
        "locked": history.is_locked(folder.name),
        "pools": pools,
        "last": last,
        "restatements": sum(entry.kind == "restate" for entry in postings),
        "corrections": len(history.corrections(folder.name)),
        "report": shown is not None,
        "behind": known != (last.id if last else ""),
        "workbook": book.exists() and not is_marked_stale(book),
        "refusal": (folder / "refused.html").exists(),
    }
