"""`report.xlsx`: every pool, line and check, as numbers that a reviewer can add up again."""

import hashlib
import zipfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from tieout.ledger.details import posting_detail
from tieout.ledger.trial_balance import in_units
from tieout.places import Place
from tieout.report import corrections, provenance, wording
from tieout.report.bridge import FINER
from tieout.report.by_currency import Row, each_record
from tieout.report.by_unit import by_unit
from tieout.report.contents import Contents, Figures
from tieout.report.extract_bridge import ExtractBridge
from tieout.report.intercompany import Intercompany
from tieout.report.passed_on import SUMMED, PassedOn
from tieout.report.sheets import SHEET_ROWS, Amount, Cell, Column, Sheets, new_workbook
from tieout.report.sign_off import SignOff
from tieout.report.subject import Subject
from tieout_transforms.journal import schema
from tieout_transforms.journal.for_users import named_for_users
from tieout_transforms.journal.schema import LABELS, RECEIVED_BY, site_columns
from tieout_transforms.problems import Refused

_POOL = [Column("Pool", 18), Column("Currency", 11)]
_LOCAL = [
    Column("Mark-up", 18, "amount"),
    Column("Local currency", 11),
    Column("Local amount", 18, "amount", "Local currency"),
]


def write(contents: Contents, file: BinaryIO | Path, most_rows: int = SHEET_ROWS) -> None:
    subject, figures = contents.subject, contents.figures
    title, at = f"Cost allocation, {subject.period}", subject.at
    with new_workbook(file, title, datetime.fromisoformat(at) if at else None, most_rows) as sheets:
        sheets.book.set_custom_property("Ledger state", _stamp(subject))
        _summary(sheets, contents)
        if figures and not subject.unposted:
            _by_unit(sheets, contents, figures.journal)
        if contents.extract:
            _trial_balance(sheets, contents.extract)
        if figures and figures.intercompany:
            _entities(sheets, figures.intercompany)
        if figures and figures.passed_on:
            _cascade(sheets, figures.passed_on)
        if figures:
            _bridge(sheets, subject, figures)
        # A run that posted nothing has no journal: a sheet by that name could be keyed in.
        if contents.booked is not None:
            _journal(sheets, subject, contents.booked)
        _checks(sheets, subject)
        _evidence(sheets, contents)


def is_current(file: Place, subject: Subject) -> bool:
    """Whether a workbook was made from the postings that `subject` has."""
    if subject.unposted or subject.plan:
        return False
    try:
        with file.open() as content, zipfile.ZipFile(content) as book:
            return _stamp(subject).encode() in book.read("docProps/custom.xml")
    except (OSError, KeyError, zipfile.BadZipFile):
        return False


def _stamp(subject: Subject) -> str:
    bearing = [each.hash for each in subject.history.postings() if each.period <= subject.period]
    return hashlib.sha256(" ".join([subject.state, *bearing]).encode()).hexdigest()


def _summary(sheets: Sheets, contents: Contents) -> None:
    subject, figures = contents.subject, contents.figures
    title = f"{contents.paper.company}: cost allocation, {wording.month(subject.period)}"
    heading = [f"DRAFT, not posted. {title}" if subject.is_draft else title, contents.verdict]
    heading[1:1] = filter(None, [wording.days(subject.period, contents.paper.calendar)])
    heading += [f"Checks: {wording.tally(subject)}."] if subject.checks else []
    sites = [name[:-6] for name in site_columns(figures.journal)] if figures else []
    drivers = subject.basis.drivers if figures else {}
    amounts = {"total": "Total"}
    if figures and figures.passed_on:
        amounts = {"own": "Own cost", "received": "Received", "total": "Own + received"}
    amounts |= {"driven": "By a driver"} if drivers else {}
    if not figures or len(figures.tie_outs.modelled):
        amounts |= {"model": "Model's sum", "miss": "Miss"}
    amounts |= {site: f"Adjustment,\n{site.replace('_', ' ')}" for site in sites}
    amounts |= {"line_rounding": "Rounding of lines", "allocated": "Allocated", "plug": "Plug"}
    amounts |= {"rounding_differences": "Rounding differences", "difference": "Difference"}
    columns = [*_POOL, Column("Lines", 9, "count")]
    columns += [Column(title, 17, "amount") for title in amounts.values()]
    columns += [Column("Held by", 12), Column("Arithmetic", 14), Column("Stack", 56)]
    columns += [Column("Driver", 36)] if drivers else []

    def rows(figures: Figures) -> Iterator[list[Cell]]:
        for pool in each_record(figures.tie_outs.pools):
            holding = figures.tie_outs.holding(pool)
            yield [
                *(pool[name] for name in ("pool", "currency", "lines")),
                *(_minor(pool[f"{name}_minor"], pool) for name in amounts),
                *(holding.site or "nothing", holding.arithmetic, holding.steps),
                *([drivers[pool["pool"]].words] if pool["driven"] else []),
            ]

    sheets.table("Summary", columns, rows(figures) if figures else [], heading)


def _by_unit(sheets: Sheets, contents: Contents, journal: pd.DataFrame) -> None:
    period, calendar = contents.subject.period, contents.paper.calendar
    try:
        dimensions, units = by_unit(contents.subject, journal, calendar)
    except Refused as damage:
        sheets.table("By unit", [Column("Unit", 14)], [], ["This cannot be added up.", str(damage)])
        return
    amounts = {"now_minor": wording.month(period)}
    if "before_minor" in units:
        units = units.assign(change_minor=units["now_minor"] - units["before_minor"])
        amounts |= {"before_minor": wording.month(calendar.before(period) or period)}
        amounts |= {"change_minor": "Change"}
    amounts |= {"year_minor": "Year to date"}
    texts = [*dimensions, *(["name"] if units["name"].notna().any() else []), "currency"]
    columns = [Column(name.capitalize(), 24 if name == "name" else 14) for name in texts]
    columns += [Column(title, 18, "amount") for title in amounts.values()]
    unplaced = {dimensions[-1]: f"No {dimensions[-1]}"}
    rows = (
        [*(unit[n] or unplaced.get(n) for n in texts), *(_minor(unit[n], unit) for n in amounts)]
        for unit in each_record(units)
    )
    since = wording.month(calendar.year_to(period)[0])
    heading = ["Final charges by unit", f"The year to date is what stands posted since {since}."]
    sheets.table("By unit", columns, rows, heading)


def _trial_balance(sheets: Sheets, bridge: ExtractBridge) -> None:
    to_date = bridge.extract.year_to_date
    columns = [Column("Account", 28), Column("Currency", 11), Column("Outcome", 12)]
    columns += [Column("Pool", 18)]
    titles = ["Closing", "Opening"] * to_date + ["Movement", "In a pool", "Ignored", "Unmapped"]
    titles += ["In doubt"] * any(each.outcome == "in doubt" for each in bridge.extract.accounts)
    columns += [Column(title, 17, "amount") for title in titles]
    columns += [Column("Rows", 44), *[Column("Opening rows", 44)] * to_date]

    def rows() -> Iterator[list[Cell]]:
        groups = [(of.whole.accounts, of.exponent) for of in bridge.currencies]
        for accounts, exponent in [*groups, (bridge.unplaced, 2)]:
            for each in accounts:
                amounts = {"Closing": each.closing_amount, "Opening": each.opening_amount}
                amounts |= dict.fromkeys(["Movement", each.outcome.capitalize()], each.movement)
                yield [
                    *(each.account, each.currency, each.outcome, each.pool),
                    *(
                        Amount(*in_units(amounts[t], exponent), exponent) if t in amounts else None
                        for t in titles
                    ),
                    *("; ".join(at.place for at in side) for side in (each.closing, each.opening)),
                ]

    sheets.table("Trial balance", columns, rows())


def _entities(sheets: Sheets, group: Intercompany) -> None:
    amounts = group.columns | {"difference_minor": "Difference"}
    columns = [Column("Entity", 18), Column("Currency", 11)]
    sheets.table(
        "Entities",
        [*columns, *(Column(title, 18, "amount") for title in amounts.values())],
        (
            [row["entity"], row["currency"], *(_minor(row[name], row) for name in amounts)]
            for row in group.entities
        ),
    )
    columns = [Column("Provider", 14), Column("Receiver", 14), Column("Currency", 11)]
    columns += [Column(title, 18, "amount") for title in ("Cost", "Mark-up", "Due from")]
    columns += [Column("Local currency", 11), Column("Due to", 18, "amount", "Local currency")]
    columns += [Column("Rate", 18, "rate"), Column("Kind of rate", 20), Column("Rows", 56)]
    rows = (
        [
            *(pair[name] for name in ("provider", "receiver", "currency")),
            *(_minor(pair[f"{name}_minor"], pair) for name in ("cost", "markup", "due_from")),
            *_in_local(pair["due_to_minor"], pair),
            *((float(rate.value), rate.how, rate.places) if (rate := pair["rate"]) else ()),
        ]
        for pair in group.pairs
    )
    sheets.table("Intercompany", columns, rows)


def _cascade(sheets: Sheets, passed: PassedOn) -> None:
    titles = ("Own cost", "Received", "Allocated to pools", "Final charges", "Left")
    sheets.table(
        "Cascade",
        [*_POOL, *(Column(title, 18, "amount") for title in titles)],
        (
            [pool["pool"], pool["currency"], *(_minor(pool[name], pool) for name in SUMMED)]
            for pool in each_record(passed.pools)
        ),
    )
    local = _LOCAL if passed.crossing else []
    sheets.table(
        "Flows",
        [*_POOL, Column("Received by", 18), Column("Amount", 18, "amount"), *local],
        (
            [flow["pool"], flow["currency"], flow[RECEIVED_BY], _minor(flow["posted_minor"], flow)]
            + (_local(flow) if local else [])
            for flow in each_record(passed.flows)
        ),
    )
    if lines := passed.left_out():
        named = {"pool": "Pool", "label": "Line", "receiver": "Would go to", "method": "Method"}
        named |= {"place": "Input", "value": "Its figure"}
        columns = [Column(title, 24) for title in named.values()]
        sheets.table("Left out", columns, ([line[name] for name in named] for line in lines))


def _bridge(sheets: Sheets, subject: Subject, figures: Figures) -> None:
    journal, year = figures.journal, figures.earlier.rounding_micro
    before = {"model_micro": wording.starting_figure(figures.tie_outs.pools)}
    before |= {name: name[:-6].replace("_", " ").capitalize() for name in site_columns(journal)}
    before |= {"reconciliation_micro": "Reconciliation", "rounding_micro": "Rounding"}
    after = {} if year is None else {"year_micro": f"Rounding in {subject.period[:4]}"}
    posted = "Would be posted" if subject.unposted else "Posted"
    titles = [*before.values(), posted, *after.values()]
    described, columns = _descriptions(journal, "received_by")
    columns += [Column(title, 18, "amount") for title in titles]
    local = _LOCAL if figures.intercompany else []

    def micro(line: Row, name: str) -> Amount:
        return Amount(line[name], line["exponent"] + 6, line["exponent"] + FINER)

    rows = (
        [
            *_described(line, described),
            *(micro(line, name) for name in before),
            _minor(line["posted_minor"], line),
            *(micro(line, name) for name in after),
            *(_local(line) if local else []),
        ]
        for line in each_record(
            named_for_users(
                schema.lines_of(journal if year is None else journal.assign(year_micro=year))
            )
        )
    )
    sheets.table("Bridge", [*columns, *local], rows)


def _journal(sheets: Sheets, subject: Subject, journal: pd.DataFrame) -> None:
    entries = {entry.id: entry for entry in subject.booked_here}
    dates = {name: entry.dated.isoformat() for name, entry in entries.items()}
    described, columns = _descriptions(journal, RECEIVED_BY)
    columns += [Column("Debit", 18, "amount"), Column("Credit", 18, "amount")]
    rows = (
        [
            *_described(line, described),
            _minor(line["posted_minor"], line) if line["posted_minor"] >= 0 else None,
            _minor(-line["posted_minor"], line) if line["posted_minor"] < 0 else None,
            dates[line["posting"]],
            entries[line["posting"]].reference(line["line"]),
            entries[line["posting"]].period,
            "Reversal" if line["reversal"] else None,
            *(_in_pool(line) if schema.LOCAL in journal else []),
        ]
        for line in each_record(schema.in_own_books(journal))
    )
    columns += [Column("Dated", 12), Column("Reference", 22), Column("For period", 12)]
    columns += [Column("Reversal", 11)]
    if schema.LOCAL in journal:
        columns += [Column("Counterparty", 14), Column("Pool currency", 11)]
        columns += [Column("Pool amount", 18, "amount", "Pool currency")]
    sheets.table("Journal", columns, rows)


def _checks(sheets: Sheets, subject: Subject) -> None:
    columns = [Column("Check", 30), Column("Outcome", 11), Column("Rule", 70, "prose")]
    columns += [Column("Failing rows", 10, "count"), Column("What was found", 90, "prose")]
    told = {problem for check in subject.checks for problem in check.problems}
    rows: list[list[Cell]] = [
        ["ledger", "Failed", "The ledger's controls allow the posting.", None, problem.message]
        for problem in subject.problems
        if problem not in told
    ]
    for check in subject.checks:
        first, *rest = [each.message for each in (*check.problems, *check.acknowledged)] or [""]
        about: list[Cell] = [check.name, wording.OUTCOMES[check.outcome]]
        rows.append([*about, check.rule, check.failures, first])
        rows += [[*about, None, None, message] for message in rest]
    sheets.table("Checks", columns, rows)


def _evidence(sheets: Sheets, contents: Contents) -> None:
    subject, rows = contents.subject, list[list[Cell]]()
    for entry in corrections.entries_of(subject):
        by = f"by {entry.person} on {wording.moment(entry.at, contents.paper.timezone)}"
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
    columns = [Column("Posting", 15), Column("Item", 48), Column("Value", 110, "prose")]
    sheets.table("Evidence", columns, rows)


def _descriptions(journal: pd.DataFrame, received_by: str) -> tuple[list[str], list[Column]]:
    """The journal's columns that say which line a row is, and their headers."""
    own = [*schema.dimensions_of(journal), *(["name"] if "name" in journal else [])]
    columns = [*_POOL, *(Column(name.capitalize(), 14) for name in own), Column("Account", 18)]
    described = ["pool", "currency", *own, "account"]
    if RECEIVED_BY in journal:
        described, columns = [*described, received_by], [*columns, Column("Received by", 18)]
    return described, [*columns, Column("Kind", 21)]


def _described(line: Row, columns: list[str]) -> list[Cell]:
    return [*(line[name] for name in columns), LABELS[line["kind"]]]


def _minor(units: int, row: Row) -> Amount:
    return Amount(units, row["exponent"], row["exponent"])


def _local(line: Row) -> list[Cell]:
    return [_minor(line["markup_minor"], line), *_in_local(line["local_minor"], line)]


def _in_local(units: int, row: Row) -> list[Cell]:
    return [row["local_currency"], Amount(units, row["local_exponent"], row["local_exponent"])]


def _in_pool(line: Row) -> list[Cell]:
    exponent = line[schema.POOL_EXPONENT]
    amount = Amount(line[schema.CHARGE], exponent, exponent)
    return [line[schema.COUNTERPARTY], line[schema.POOL_CURRENCY], amount]
