"""Runs an export, and reads its files as a general ledger would: without Tieout's own readers."""

import csv
from collections import Counter
from decimal import Decimal

from tests.support.projects import PERIOD
from tieout.export.batching import ExportRequest
from tieout.export.destinations import destination
from tieout.export.period import export_period, record_export
from tieout.storage import storage_path

TWO_UNITS = {"IT": (100, {"A": 60, "B": 40})}
CORRECTED = {"IT": (101, {"A": 60, "C": 41})}
AWKWARD = ["=SUM(A1)", '"quoted", \\ too', "two\nlines", "[red]x", "../../up", "a;=1+1", "Büro ☃"]


def export(books, format, period=PERIOD, out="out", **options):
    """The paths of the files that it delivered."""
    done = export_period(
        books.project, period, format, storage_path(str(out), books.root), **options
    )
    deliveries = [*done.resumed, *filter(None, [done.new])]
    return [each.folder / file.name for each in deliveries for file in each.files]


def stopped_after_recording(books, format="csv", out="out"):
    """Leaves things as a run does that is killed straight after its commit, and gives the folder
    where its files wait."""
    order = ExportRequest(PERIOD, format, destination(storage_path(str(out), books.root)))
    staging = record_export(books.project, order)[1].writer.delivery.staging
    return staging.path if staging.is_local else staging


def posted(books, pools=TWO_UNITS, period=PERIOD, **options):
    outcome = books.month(pools, period).close(period, **options)
    assert outcome.status == "posted", outcome.problems
    return outcome.entry


def restated(books, pools=CORRECTED, **options):
    return posted(books, pools, restate=True, reason="Late invoice", **options)


def rows_of(*paths, delimiter=","):
    rows = []
    for path in paths:
        with path.open(newline="", encoding="utf-8") as file:
            rows += csv.DictReader(file, delimiter=delimiter)
    return rows


def totals(pairs):
    """Amounts added up by key, leaving out those that come to nothing."""
    sums = Counter()
    for key, amount in pairs:
        sums[key] += Decimal(amount)
    return {key: amount for key, amount in sums.items() if amount}


def balances(books, *periods):
    """What stands posted, by account and currency."""
    ledger = books.project.ledger
    return totals(
        (
            (line["account"], line["currency"]),
            Decimal(line["posted_minor"]) / 10 ** line["exponent"],
        )
        for period in periods or [PERIOD]
        for line in ledger.standing(period).journal().to_dict("records")
    )


def in_currencies(books, **amounts):
    """Posts a pool of two lines in each currency."""
    lines = [
        {"pool": code, "unit": unit, "amount": float(amount)}
        for code, pair in amounts.items()
        for unit, amount in zip("AB", pair, strict=True)
    ]
    pools = [
        {"pool": code, "currency": code, "total": str(sum(map(Decimal, pair)))}
        for code, pair in amounts.items()
    ]
    outcome = books.rows(lines, pools).close()
    assert outcome.status == "posted", outcome.problems


def visible(books, out="out"):
    return sorted(path.name for path in (books.root / out).glob("[!.]*"))
