"""What has not gone out is named, and goes out in order."""

from tests.export.exported import export, posted
from tests.projects import PERIOD
from tieout.export.due import Due, due


def owed(books, through=None):
    return due(books.project, books.project.ledger.history(), through)


def test_what_a_format_in_use_has_not_had_is_due(november):
    first, second = november.entries[0], posted(november, period="2026-12")
    assert owed(november) == []

    export(november, "xero", "2026-12")
    export(november, "csv")
    assert owed(november) == [
        Due("csv", "2026-12", [second.id], []),
        Due("xero", PERIOD, [first.id], []),
    ]
    assert [each.sentence for each in owed(november, PERIOD)] == [
        f"The posting {first.id}, booked in 2026-11, is due for export to xero: run "
        "`tieout export 2026-11 --to xero`."
    ]
