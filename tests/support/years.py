"""A project that is closed month after month, whose pools are shared by hours."""

import tieout
import tieout.close.prepare
from tests.support.projects import said
from tieout.verification import verify

YEAR = [f"2026-{month:02d}" for month in range(1, 13)]
JANUARY, FEBRUARY, MARCH, APRIL = YEAR[:4]
ACCOUNTS = """
[accounts]
allocation = "6900-{unit}"
pool = "6999"
rounding_differences = "7990"
plug = "7995"
recovery = "7980"
"""


class Year:
    """`stack` has the settings of the default stack, whose driver is hours."""

    def __init__(self, books, stack="", tables="", inputs=""):
        self.books, self.totals, self.hours = books, {}, {}
        self.configure(stack, tables, inputs)

    def configure(self, stack="", tables="", inputs=""):
        self.write(
            "tieout.toml",
            f'currency = "USD"\n[inputs]\npools = "pools.csv"\n{inputs}\n{ACCOUNTS}\n'
            f'[drivers]\nhours = {{ path = "hours.csv", not_totals = ["A", "B", "C"] }}\n'
            f'[stacks.default]\ndriver = "hours"\n{stack}\n{tables}\n',
        )
        return self

    def write(self, name, text):
        (self.books.root / name).write_text(text, encoding="utf-8")
        return self

    def month(self, period, totals, hours=None):
        """Gives a month its hours by unit, and its totals by pool or just that of IT."""
        self.totals[period] = totals if isinstance(totals, dict) else {"IT": totals}
        self.hours[period] = self.hours.get(period, {}) if hours is None else hours
        for name, header, given in (
            ("pools.csv", "period,pool,total", self.totals),
            ("hours.csv", "period,unit,value", self.hours),
        ):
            rows = [f"{p},{key},{x}" for p, own in sorted(given.items()) for key, x in own.items()]
            self.write(name, "\n".join([header, *rows, ""]))
        return self

    def close(self, period, totals=None, hours=None, **options):
        """Closes a month, and returns its charges."""
        if totals is not None:
            self.month(period, totals, hours)
        result = self.books.close(period, **options)
        assert result.status in ("posted", "unchanged"), said(result.problems)
        return charges(result.lines)

    def restate(self, period, totals=None, hours=None, **options):
        return self.close(period, totals, hours, restate=True, reason="why", **options)

    def refusal(self, period):
        """The one reason why a month is refused."""
        (found,) = self.books.preview(period).problems
        return found

    def so_far(self):
        """The charges of all that stands posted."""
        return charges(tieout.read_journal(self.books.root, net=True))


def charges(lines):
    """Major units by unit, or by kind for a line that is no allocation. Zeros are left out."""
    lines = lines[lines["kind"] != "pool"]
    sums = lines.groupby(lines["unit"].where(lines["kind"] == "allocation", lines["kind"]))
    return {name: minor / 100 for name, minor in sums["posted_minor"].sum().items() if minor}


def reperformed(books):
    """What `verify` makes of each close, in a ledger that must be intact."""
    found = verify(books.project)
    assert found.faults == []
    return {(each.result, each.detail) for each in found.reperformed}


def move_a_cent(monkeypatch, out_of, into):
    """Spoils each journal from now on, by moving a cent between two of its rows."""
    build = tieout.close.prepare.build_journal

    def spoilt(*given):
        journal = build(*given)
        posted = journal["posted_minor"].to_numpy().copy()
        posted[[out_of, into]] += [-1, 1]
        return journal.assign(posted_minor=posted)

    monkeypatch.setattr(tieout.close.prepare, "build_journal", spoilt)
