"""`report.xlsx`: every pool, line and check, as numbers that a reviewer can add up again."""

import zipfile
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from tieout.ledger.details import posting_detail
from tieout.ledger.entries import Entry
from tieout.ledger.trial_balance import to_units_and_decimals
from tieout.report import corrections, provenance, wording
from tieout.report.bridge import FINER
from tieout.report.by_unit import by_unit
from tieout.report.cascade_summary import SUMMED, CascadeSummary
from tieout.report.contents import Contents, Figures
from tieout.report.cross_tables import write_cross_tables
from tieout.report.extract_bridge import ExtractBridge
from tieout.report.file_bridge import NO_ENTRY, STEPS, FileBridge, Step, steps_of
from tieout.report.intercompany import Intercompany
from tieout.report.methods import basis_words
from tieout.report.sheets import SHEET_ROWS, Column, Sheets, amounts, new_workbook
from tieout.report.sign_off import SignOff
from tieout.report.subject import Subject
from tieout.report.tie_out import TieOutTable
from tieout.storage import StoragePath
from tieout.storage.durable import sha256
from tieout_transforms import journal_schema
from tieout_transforms.exact.records import records
from tieout_transforms.inputs.file_records import ROWS_KEPT
from tieout_transforms.journal.frames import with_public_names
from tieout_transforms.journal_schema import LABELS, RECEIVED_BY, has_cascade, site_columns
from tieout_transforms.problems import Refused


def write(contents: Contents, file: BinaryIO | Path, most_rows: int = SHEET_ROWS) -> None:
    subject, figures = contents.subject, contents.figures
    title, at = f"Cost allocation, {subject.period}", subject.at
    with new_workbook(file, title, datetime.fromisoformat(at) if at else None, most_rows) as sheets:
        sheets.workbook.set_custom_property("Ledger state", _stamp(subject))
        _summary(sheets, contents)
        if figures and not subject.unposted:
            _by_unit(sheets, contents, figures.journal)
            write_cross_tables(sheets, subject, figures.journal)
        if contents.extract:
            _trial_balance(sheets, contents.extract)
        if figures and figures.intercompany:
            _entities(sheets, figures.intercompany)
        if figures and figures.cascade:
            _cascade(sheets, figures.cascade)
        if figures:
            _bridge(sheets, subject, figures)
        # A run that posted nothing has no journal: a sheet by that name could be keyed in.
        if contents.booked is not None:
            _journal(sheets, subject, contents.booked)
        if contents.files.are_worth_showing:
            _files(sheets, contents.files)
        _checks(sheets, subject)
        if figures:
            _method(sheets, figures.tie_outs)
        _evidence(sheets, contents)


def is_current(file: StoragePath, subject: Subject) -> bool:
    """Returns whether a workbook was made from the postings that `subject` has."""
    if subject.unposted or subject.plan:
        return False
    try:
        with zipfile.ZipFile(BytesIO(file.read_bytes())) as workbook:
            return _stamp(subject).encode() in workbook.read("docProps/custom.xml")
    except (OSError, KeyError, zipfile.BadZipFile):
        return False


def _stamp(subject: Subject) -> str:
    bearing = [each.hash for each in subject.history.postings() if each.period <= subject.period]
    return sha256(" ".join([subject.state, *bearing]).encode())


def _summary(sheets: Sheets, contents: Contents) -> None:
    subject, figures = contents.subject, contents.figures
    title = f"{contents.page_header.company}: cost allocation, {wording.month(subject.period)}"
    heading = [f"DRAFT, not posted. {title}" if subject.is_draft else title, contents.verdict]
    heading[1:1] = filter(None, [wording.days(subject.period, contents.page_header.calendar)])
    heading += [f"Checks: {wording.tally(subject)}."] if subject.checks else []
    if not figures:
        sheets.table("Summary", [Column("Pool", 18, [])], heading)
        return
    ties, drivers = figures.tie_outs, subject.basis.drivers
    sites = [name[:-6] for name in site_columns(figures.journal)]
    titles = {"total": "Total"}
    if figures.cascade:
        titles = {"own": "Own cost", "received": "Received", "total": "Own + received"}
    titles |= {"driven": "By a driver"} if drivers else {}
    titles |= {"model": "Model's sum", "miss": "Miss"} if len(ties.modelled) else {}
    titles |= {site: f"Adjustment,\n{site.replace('_', ' ')}" for site in sites}
    titles |= {"line_rounding": "Rounding of lines", "allocated": "Allocated", "plug": "Plug"}
    titles |= {"recovery": "Recovery", "rounding_differences": "Rounding differences"}
    pools = ties.pools
    optional = {*sites, "line_rounding", "plug", "recovery", "rounding_differences"}
    titles = {
        n: title for n, title in titles.items() if n not in optional or ties.has(f"{n}_minor")
    }
    terms = records(pools[["pool", "source", "stack", "exponent"]])
    columns = [
        *_texts(pools, pool=18, currency=11),
        Column("Lines", 9, pools["lines"], "count"),
        *_minor(pools, {f"{name}_minor": title for name, title in titles.items()}),
        *_minor(pools, {"difference_minor": "Difference"}),
        Column("Basis", 56, [basis_words(subject, each) for each in terms]),
    ]
    if drivers:
        words = [drivers[pool].words if pool in drivers else None for pool in pools["pool"]]
        columns.append(Column("Driver", 36, words))
    sheets.table("Summary", columns, heading)


def _method(sheets: Sheets, ties: TieOutTable) -> None:
    guarantees = list(map(ties.guarantee_of, records(ties.pools[["source", "stack"]])))
    columns = [
        *_texts(ties.pools, pool=18),
        Column("Held by", 12, [each.site or "nothing" for each in guarantees]),
        Column("Arithmetic", 14, [each.arithmetic for each in guarantees]),
        Column("Stack", 56, [each.steps for each in guarantees]),
    ]
    sheets.table("Method", columns)


def _by_unit(sheets: Sheets, contents: Contents, journal: pd.DataFrame) -> None:
    period, calendar = contents.subject.period, contents.page_header.calendar
    try:
        dimensions, units = by_unit(contents.subject, journal, calendar)
    except Refused as damage:
        sheets.table("By unit", [Column("Unit", 14, [])], ["This cannot be added up.", str(damage)])
        return
    titles = {"now_minor": wording.month(period)}
    if "before_minor" in units:
        units = units.assign(change_minor=units["now_minor"] - units["before_minor"])
        titles |= {"before_minor": wording.month(calendar.before(period) or period)}
        titles |= {"change_minor": "Change"}
    unit = dimensions[-1]
    units = units.assign(**{unit: units[unit].astype("str").fillna(f"No {unit}")})
    widths = dict.fromkeys(dimensions, 14) | ({"name": 24} if units["name"].notna().any() else {})
    columns = _texts(units, **widths, currency=14)
    columns += _minor(units, titles | {"year_minor": "Year to date"})
    since = wording.month(
        next(
            p
            for p in calendar.year_to(period)
            if p == period or contents.subject.standing.at(p).position.pools
        )
    )
    heading = ["Final charges by unit", f"The year to date is what stands posted since {since}."]
    heading[1] = " ".join([heading[1], *wording.gaps(contents.subject.history, calendar, [period])])
    sheets.table("By unit", columns, heading)


def _trial_balance(sheets: Sheets, bridge: ExtractBridge) -> None:
    groups = [(of.whole.accounts, of.exponent) for of in bridge.currencies] + [(bridge.unplaced, 2)]
    accounts = [each for own, _ in groups for each in own]
    shown = [exponent for own, exponent in groups for _ in own]
    columns = [
        Column(name.capitalize(), width, [getattr(each, name) for each in accounts])
        for name, width in {"account": 28, "currency": 11, "outcome": 12, "pool": 18}.items()
    ]
    figures = [
        {"Closing": each.closing_amount, "Opening": each.opening_amount}
        | dict.fromkeys(["Movement", each.outcome.capitalize()], each.movement)
        for each in accounts
    ]
    to_date = bridge.extract.year_to_date
    titles = ["Closing", "Opening"] * to_date + ["Movement", "In a pool", "Ignored", "Unmapped"]
    for title in titles + ["In doubt"] * any("In doubt" in each for each in figures):
        given = [title in each for each in figures]
        found = [
            to_units_and_decimals(each[title], exponent) if title in each else (0, exponent)
            for each, exponent in zip(figures, shown, strict=True)
        ]
        columns.append(amounts(title, [u for u, _ in found], shown, [d for _, d in found], given))
    for title, side in [("Rows", "closing"), *[("Opening rows", "opening")] * to_date]:
        places = ["; ".join(at.place for at in getattr(each, side)) for each in accounts]
        columns.append(Column(title, 44, places))
    sheets.table("Trial balance", columns)


def _entities(sheets: Sheets, group: Intercompany) -> None:
    entities = pd.DataFrame(group.entities)
    columns = _minor(entities, group.columns | {"difference_minor": "Difference"})
    sheets.table("Entities", _texts(entities, entity=18, currency=11) + columns)
    if not group.pairs:
        return
    pairs, rates = pd.DataFrame(group.pairs), [pair["rate"] for pair in group.pairs]
    titles = {"cost_minor": "Cost", "markup_minor": "Mark-up", "due_from_minor": "Due from"}
    columns = [
        *_texts(pairs, provider=14, receiver=14, currency=11),
        *_minor(pairs, titles),
        *_local(pairs, "due_to_minor", "Due to"),
        Column("Rate", 18, [rate and rate.value for rate in rates], "rate"),
        Column("Kind of rate", 20, [rate and rate.how for rate in rates]),
        Column("Rows", 56, [rate and rate.places for rate in rates]),
    ]
    sheets.table("Intercompany", columns)


def _cascade(sheets: Sheets, passed: CascadeSummary) -> None:
    titles = ("Own cost", "Received", "Allocated to pools", "Final charges", "Left")
    columns = _minor(passed.pools, dict(zip(SUMMED, titles, strict=True)))
    sheets.table("Cascade", _texts(passed.pools, pool=18, currency=11) + columns)
    flows = passed.flows
    columns = [*_texts(flows, pool=18, currency=11), Column("Received by", 18, flows[RECEIVED_BY])]
    columns += _minor(flows, {"posted_minor": "Amount"})
    sheets.table("Flows", columns + (_marked_up(flows) if passed.crossing else []))
    if lines := passed.left_out():
        named = {"pool": "Pool", "label": "Line", "receiver": "Would go to", "method": "Method"}
        named |= {"place": "Input", "value": "Its figure"}
        columns = [Column(title, 24, [line[n] for line in lines]) for n, title in named.items()]
        sheets.table("Left out", columns)


def _bridge(sheets: Sheets, subject: Subject, figures: Figures) -> None:
    journal, year = figures.journal, figures.earlier.rounding_micro
    before = {"model_micro": wording.starting_figure(figures.tie_outs.pools)}
    before |= {name: name[:-6].replace("_", " ").capitalize() for name in site_columns(journal)}
    before |= {name: journal_schema.STEPS[name] for name in journal_schema.step_columns(journal)}
    before |= {"reconciliation_micro": "Reconciliation", "rounding_micro": "Rounding"}
    after = {} if year is None else {"year_micro": f"Rounding in {subject.period[:4]}"}
    lines = journal_schema.lines_of(journal if year is None else journal.assign(year_micro=year))
    exponents = lines["exponent"]

    def micro(titles: Mapping[str, str]) -> list[Column]:
        return [amounts(t, lines[n], exponents + FINER, exponents + 6) for n, t in titles.items()]

    posted = _minor(lines, {"posted_minor": "Would be posted" if subject.unposted else "Posted"})
    local = _marked_up(with_public_names(lines)) if figures.intercompany else []
    columns = [*_descriptions(lines, journal), *micro(before), *posted, *micro(after), *local]
    sheets.table("Bridge", columns)


def _journal(sheets: Sheets, subject: Subject, journal: pd.DataFrame) -> None:
    by_id, rows = (
        {entry.id: entry for entry in subject.booked_here},
        journal_schema.in_local_currency(journal),
    )
    entries, posted = [by_id[each] for each in rows["posting"].tolist()], rows["posted_minor"]
    dates = {name: entry.dated.isoformat() for name, entry in by_id.items()}
    columns = [
        *_descriptions(rows, journal),
        amounts("Debit", posted, rows["exponent"], given=posted >= 0),
        amounts("Credit", -posted, rows["exponent"], given=posted < 0),
        Column("Dated", 12, rows["posting"].map(dates)),
        Column("Reference", 22, list(map(Entry.reference, entries, rows["line"].tolist()))),
        Column("For period", 12, [entry.period for entry in entries]),
        Column("Reversal", 11, rows["reversal"].map({True: "Reversal"})),
    ]
    if journal_schema.has_local_amounts(journal):
        units, shown = rows[journal_schema.CHARGE], rows[journal_schema.POOL_EXPONENT]
        columns.append(Column("Counterparty", 14, rows[journal_schema.COUNTERPARTY]))
        columns.append(Column("Pool currency", 11, rows[journal_schema.POOL_CURRENCY]))
        columns.append(amounts("Pool amount", units, shown, currency="Pool currency"))
    sheets.table("Journal", columns)


def _files(sheets: Sheets, bridge: FileBridge) -> None:
    files = bridge.records
    columns = [
        Column("Input", 18, [provenance.input_name(each.input) for each in files]),
        Column("File", 36, [each.file for each in files]),
        Column("Periods", 12, [", ".join(each.periods) for each in files]),
    ]
    for title in STEPS:
        steps = [steps_of(each).get(title, Step(0, None)) for each in files]
        columns.append(Column(f"{title},\nrows", 12, [each.rows for each in steps], "count"))
        if title != NO_ENTRY:
            columns.append(_written(f"{title},\nsum", [each.amount for each in steps]))
    read = ["; ".join(f"{ours}: {its}" for ours, its in each.columns.items()) for each in files]
    columns.append(Column("Columns read", 50, read, "prose"))
    columns.append(Column("Titles", 60, ["\n".join(each.titles) for each in files], "prose"))
    sheets.table("Files", columns)
    if rows := bridge.rows_left_out():
        columns = [
            Column("File", 36, [each.file for each in rows]),
            Column("Row", 9, [each.row.row for each in rows], "count"),
            Column("Rule", 14, [each.rule for each in rows]),
            Column("Its text", 60, [each.row.text for each in rows]),
            _written("Figure", [each.row.amount for each in rows]),
        ]
        heading = [f"The first {ROWS_KEPT:,} of each file and rule"] * (len(rows) < bridge.left_out)
        sheets.table("Rows left out", columns, heading)


def _written(title: str, figures: Sequence[str | None]) -> Column:
    """Returns a column of figures that are given as exact text.

    They may be in any currency, and so get no total.
    """
    found = [to_units_and_decimals(Decimal(each or 0), 0) for each in figures]
    shown = [len((each or "").partition(".")[2]) for each in figures]
    given = [each is not None for each in figures]
    return amounts(title, [u for u, _ in found], shown, [d for _, d in found], given, currency="")


def _checks(sheets: Sheets, subject: Subject) -> None:
    told = {problem for check in subject.checks for problem in check.problems}
    rows: list[list[Any]] = [
        ["ledger", "Failed", "The ledger's controls allow the posting.", None, problem.message]
        for problem in subject.problems
        if problem not in told
    ]
    for check in subject.checks:
        first, *rest = [each.message for each in (*check.problems, *check.acknowledged)] or [""]
        about = [check.name, wording.OUTCOMES[check.outcome]]
        rows.append([*about, check.rule, check.failures, first])
        rows += [[*about, None, None, message] for message in rest]
    names, outcomes, rules, counts, found = ([row[at] for row in rows] for at in range(5))
    columns = [Column("Check", 30, names), Column("Outcome", 11, outcomes)]
    columns += [Column("Rule", 70, rules, "prose"), Column("Failing rows", 10, counts, "count")]
    sheets.table("Checks", [*columns, Column("What was found", 90, found, "prose")])


def _evidence(sheets: Sheets, contents: Contents) -> None:
    subject, rows = contents.subject, list[list[str]]()
    for entry in corrections.entries_of(subject):
        by = f"by {entry.person} on {wording.moment(entry.at, contents.page_header.timezone)}"
        rows.append([entry.id, "Entry", f"{wording.action(entry, subject.period)}, {by}."])
        rows += [[entry.id, "Reason", entry.reason]] if entry.reason else []
        if detail := posting_detail(entry):
            rows += [[entry.id, "Accepted", pool] for pool in detail.accepted]
            if (off := SignOff.of(entry, subject.history)).approval:
                rows += [[entry.id, "Prepared by", str(each)] for each in off.preparers]
                rows.append([entry.id, "Approved by", str(off.approval.person)])
            rows += [[entry.id, "Note", off.caveat]] if off.caveat else []
    for source in subject.sources:
        files = [(f"{path} ({role})", digest) for role, path, digest in provenance.inputs(source)]
        files += [
            (f"Not read ({role})", ", ".join(all_)) for role, all_ in provenance.unread(source)
        ]
        pairs = [*provenance.facts(source), *files, *provenance.settings(source)]
        rows += [[source.entry.id if source.entry else "this run", *pair] for pair in pairs]
    postings, items, values = ([row[at] for row in rows] for at in range(3))
    columns = [Column("Posting", 15, postings), Column("Item", 48, items)]
    sheets.table("Evidence", [*columns, Column("Value", 110, values, "prose")])


def _descriptions(rows: pd.DataFrame, journal: pd.DataFrame) -> list[Column]:
    """Returns the columns that say which line of the journal each of the rows is."""
    own = [*journal_schema.dimensions_of(journal), *(["name"] if "name" in journal else [])]
    columns = _texts(rows, pool=18, currency=11, **dict.fromkeys(own, 14), account=18)
    columns += [Column("Received by", 18, rows[RECEIVED_BY])] if has_cascade(journal) else []
    columns.append(Column("Kind", 21, rows["kind"].map(LABELS)))
    further = {journal_schema.NATURAL: "Natural account", journal_schema.REASON: "Reason"}
    return columns + [
        Column(title, 24, rows[name]) for name, title in further.items() if name in rows
    ]


def _texts(rows: pd.DataFrame, /, **widths: int) -> list[Column]:
    return [Column(name.capitalize(), width, rows[name]) for name, width in widths.items()]


def _minor(rows: pd.DataFrame, titles: Mapping[str, str]) -> list[Column]:
    return [amounts(title, rows[name], rows["exponent"]) for name, title in titles.items()]


def _local(rows: pd.DataFrame, name: str, title: str) -> list[Column]:
    figures = amounts(title, rows[name], rows["local_exponent"], currency="Local currency")
    return [Column("Local currency", 11, rows["local_currency"]), figures]


def _marked_up(rows: pd.DataFrame) -> list[Column]:
    return _minor(rows, {"markup_minor": "Mark-up"}) + _local(rows, "local_minor", "Local amount")
