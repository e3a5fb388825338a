"""Statements for the managers of units: a page each, and one workbook of them all."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import islice

import numpy as np
import pandas as pd

from tieout.ledger.entries import History
from tieout.multi_period import statement_files
from tieout.multi_period.charges import basis_texts, charges_of, with_changes
from tieout.multi_period.renames import former_names, journal_by
from tieout.open_project import OpenProject
from tieout.progress import track
from tieout.report.folder import Written, locked_reports, written
from tieout.report.page_header import PageHeader
from tieout.report.unit_keys import is_reused, outer_dimensions, unit_among
from tieout.storage.durable import sha256
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import each_record, records
from tieout_transforms.journal.frames import with_plain_text
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Refused, UsageError

_NOT_FILE_NAMES = re.compile(r"(?i)index|con|prn|aux|nul|(com|lpt)\d")


@dataclass(frozen=True)
class Statements:
    """The statements for a span of periods: their rows, and the files that were written."""

    unit: list[str]
    """The dimensions that tell units apart. The last is the one asked for."""
    rows: pd.DataFrame
    """A row for each unit, period, pool and currency, with amounts in minor units."""
    pages: dict[str, Written] = field(default_factory=dict)
    """Each unit's page, by the unit's label."""
    workbook: Written | None = None
    index: Written | None = None


def statements(
    project: OpenProject, first: str, last: str, by: str | None, *, together: bool, write: bool
) -> Statements:
    history = project.ledger.history()
    page_header = PageHeader.of(project, history)
    periods = page_header.calendar.span(first, last, history.months())
    unit, rows = _charges(project, history, page_header, periods, by, together)
    charged = rows[(rows["posted_minor"] != 0) | rows["is_charged"]]
    found = Statements(
        unit,
        with_plain_text(charged.drop(columns=["is_charged", "is_late"])).reset_index(drop=True),
    )
    if not write:
        return found
    span = first if first == last else f"{first}_{last}"
    with locked_reports(project, f"statements/{span}/by-{_safe(unit[-1])}") as folder:
        shown = statement_files.for_pages(rows, unit)
        units = list(_by_unit(shown, unit))
        names = _file_names([label for label, _ in units])
        about = statement_files.StatementScope(
            page_header, history, unit, periods, set(rows["period"])
        )
        listing, pages = [], {}
        stream = each_record(shown)
        for label, count in track(units, "statements"):
            content, line = statement_files.page(about, label, list(islice(stream, count)))
            (folder / names[label]).replace(content)
            listing.append(line | {"file": names[label]})
            pages[label] = written(folder / names[label])
        statement_files.workbook(about, rows, data := BytesIO())
        (folder / "statements.xlsx").replace(data.getvalue())
        (folder / "index.html").replace(statement_files.index(about, listing))
        current = {*names.values(), "index.html"}
        for each in folder.listing():
            if each.place.name.endswith(".html") and each.place.name not in current:
                each.place.remove()
    files = written(folder / "statements.xlsx"), written(folder / "index.html")
    return replace(found, pages=pages, workbook=files[0], index=files[1])


def _charges(
    project: OpenProject,
    history: History,
    page_header: PageHeader,
    periods: list[str],
    by: str | None,
    together: bool,
) -> tuple[list[str], pd.DataFrame]:
    calendar = page_header.calendar
    needed = {p for each in periods for p in (*calendar.year_to(each), calendar.before(each)) if p}
    standing = {each: project.ledger.standing(each, history) for each in sorted(needed)}
    records_ = [record for each in periods for record in standing[each].records()]
    if not records_:
        raise Refused(
            f"Nothing stands posted from {periods[0]} to {periods[-1]}.", code="nothing_posted"
        )
    dimensions = records_[-1].dimensions
    renamed = {
        old: new
        for each in records_
        for new, old in former_names(each.dimensions, dimensions).items()
    }
    entity = (records_[-1].settings.get("entities") or {}).get("dimension", "entity")
    usual = unit_among(dimensions, entity)
    if (by := renamed.get(by or usual, by or usual)) not in dimensions:
        raise UsageError(f"--by: {unknown_name('dimension', by, dimensions)}")
    # Two entities or divisions may each have a unit 100, with a manager each.
    outer = outer_dimensions(dimensions, entity) if by == usual and not together else []
    latest = next(standing[each] for each in periods[::-1] if standing[each].position.pools)
    found = {
        each: charges_of(journal, [*outer, by])
        for each in track(standing, "periods")
        if (journal := journal_by(standing[each], latest, by)) is not None
    }
    tables = [each.rows for each in found.values()]
    unit = [*(name for name in outer if is_reused(tables, by, name)), by]
    parts = []
    for period in filter(found.__contains__, periods):
        year = [found[each] for each in calendar.year_to(period)[:-1] if each in found]
        before, late = (
            found.get(calendar.before(period) or ""),
            standing[period].position.outstanding,
        )
        # A pool that is yet to come is no saving.
        before = before and replace(
            before, rows=before.rows[~keys.is_in(before.rows["pool"], late)]
        )
        rows = with_changes(found[period], before, year, unit)
        parts.append(
            rows.assign(
                period=keys.constant(period, len(rows)),
                compared="before_minor" in rows,
                is_charged=keys.lookup(rows, found[period].rows, [*unit, "pool", "currency"]) >= 0,
                is_late=keys.is_in(rows["pool"], late),
                basis=basis_texts(standing[period], rows, unit),
            )
        )
    rows = keys.concat_frames(parts).drop(columns="cost_before_minor", errors="ignore")
    rows = rows.take(keys.sort_order(keys.row_keys([rows], [*unit, "period", "pool"])[0]))
    leading = [*unit, "name", "period", "pool", "currency", "exponent", "posted_minor"]
    return unit, rows[[*leading, *rows.columns.difference(leading, sort=False)]]


def _by_unit(rows: pd.DataFrame, unit: list[str]) -> Iterator[tuple[str, int]]:
    """Yields each unit's label, and how many of the rows are its."""
    starts = np.flatnonzero(np.diff(keys.row_keys([rows], unit)[0], prepend=-1)).tolist()
    firsts = records(rows[unit].iloc[starts])
    for row, start, end in zip(firsts, starts, [*starts[1:], len(rows)], strict=True):
        yield " / ".join(filter(None, row.values())), end - start


def _file_names(labels: list[str]) -> dict[str, str]:
    """Returns a file name for each unit.

    One that is unsafe, or that differs from another only in case, gets a hash.
    """
    counts = Counter(_safe(label).lower() for label in labels)

    def name(label: str) -> str:
        plain = _safe(label)
        if plain == label and counts[plain.lower()] == 1 and not _NOT_FILE_NAMES.fullmatch(plain):
            return f"{plain}.html"
        return f"{plain}~{sha256(label.encode(errors='replace'))[:8]}.html"

    return {label: name(label) for label in labels}


def _safe(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:60].strip("-") or "unit"
