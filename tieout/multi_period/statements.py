"""Statements for the managers of units: a page each, and one workbook of them all."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import islice

import numpy as np
import pandas as pd

from tieout.multi_period import statement_files
from tieout.multi_period.budget import worked_out
from tieout.multi_period.statement_files import StatementScope
from tieout.multi_period.statement_rows import IN_THE_LEDGER, StatementRows
from tieout.multi_period.statement_workbook import write_workbook
from tieout.multi_period.transfer_pricing import charges_between_entities
from tieout.open_project import OpenProject
from tieout.progress import track
from tieout.report.folder import Written, locked_reports, written
from tieout.report.page_header import PageHeader
from tieout.storage import StoragePath
from tieout.storage.durable import sha256
from tieout_expectations.checks import Gate
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import Row, each_record, records
from tieout_transforms.journal.frames import with_plain_text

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
    intercompany: pd.DataFrame | None = None
    """In statements by entity, a row for each provider, receiver and pool, over all the periods."""


def statements(
    project: OpenProject,
    first: str,
    last: str,
    by: str | None,
    *,
    together: bool,
    write: bool,
    against: tuple[OpenProject, Gate] | None = None,
) -> Statements:
    """Works the statements out. `against` is another project to compare with, and its gate."""
    history = project.ledger.history()
    page_header = PageHeader.of(project, history)
    calendar = page_header.calendar
    periods = calendar.span(first, last, history.months())
    posted = [each for each in periods if project.ledger.standing(each, history).position.pools]
    other = worked_out(against[0], posted, against[1]) if against else None
    source = StatementRows(
        project.ledger.standing(last, history), calendar, periods, by, together, other
    )
    rows, unit = source.by_pool(), source.unit
    public = rows.rename(columns={"before_minor": "against_minor"}) if against else rows
    has_figure = (public.filter(["posted_minor", "against_minor", *IN_THE_LEDGER]) != 0).any(axis=1)
    public = public[has_figure | public["is_charged"]].drop(columns=["is_charged", "is_late"])
    between = None
    if source.is_by_entity:
        between = charges_between_entities(source.figures[each] for each in source.periods)
    found = Statements(unit, with_plain_text(public).reset_index(drop=True), intercompany=between)
    if not write:
        return found
    name = against[0].path.stem if against else None
    name = against[0].root.name if against and name == "tieout" else name
    about = StatementScope(page_header, history, unit, periods, set(source.figures), name)
    span = first if first == last else f"{first}_{last}"
    place = f"statements/{span}/by-{_safe(unit[-1])}" + (f"-against-{_safe(name)}" if name else "")
    accounts = source.by_account()
    with locked_reports(project, place) as folder:
        pages = _write_pages(folder, about, rows, accounts, between, source.predecessors())
        write_workbook(about, rows, accounts, between, data := BytesIO())
        (folder / "statements.xlsx").replace(data.getvalue())
    files = written(folder / "statements.xlsx"), written(folder / "index.html")
    return replace(found, pages=pages, workbook=files[0], index=files[1])


def _write_pages(
    folder: StoragePath,
    about: StatementScope,
    rows: pd.DataFrame,
    accounts: pd.DataFrame | None,
    between: pd.DataFrame | None,
    predecessors: Mapping[str, Mapping[str, str]],
) -> dict[str, Written]:
    """Writes each unit's page and the list of them, and removes any other page from the folder."""
    shown = statement_files.for_pages(rows, about.unit)
    units, stream = list(_by_unit(shown, about.unit)), each_record(shown)
    names = _file_names([label for label, _ in units])
    of_unit: dict[str, list[Row]] = {}
    if accounts is not None and len(accounts):
        own = each_record(accounts := statement_files.accounts_for_pages(accounts, about.unit))
        of_unit = {
            label: list(islice(own, count)) for label, count in _by_unit(accounts, about.unit)
        }
    crossing = [] if between is None else records(between)
    successors = {old: new for new, own in predecessors.items() for old in own}
    listing, pages = [], {}
    for label, count in track(units, "statements"):
        more = {
            "accounts": of_unit.get(label, []),
            "predecessors": list(predecessors.get(label, {}).values()),
            "successor": successors.get(label),
            "intercompany": [
                row for row in crossing if label in (row["provider"], row["receiver"])
            ],
        }
        content, line = statement_files.page(about, label, list(islice(stream, count)), more)
        (folder / names[label]).replace(content)
        listing.append(line | {"file": names[label]})
        pages[label] = written(folder / names[label])
    (folder / "index.html").replace(statement_files.index(about, listing))
    current = {*names.values(), "index.html"}
    for each in folder.listing():
        if each.place.name.endswith(".html") and each.place.name not in current:
            each.place.remove()
    return pages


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
