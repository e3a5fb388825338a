"""From the cent of cost, through mark-up and rate, to what another entity's books got."""

import hashlib
from decimal import Decimal
from fractions import Fraction

import pytest

import tieout
from tests.explain.test_trail import closed
from tests.support.groups import RATES, STACK, write
from tests.support.projects import PERIOD
from tests.support.trails import group

CHAIN = {
    "IT": (1000, "US9", {"US1": 3, "UK9": 2}),
    "HR": (100, "UK9", {"UK1": 1, "JP9": 1}),
    "ADS": (10_000, "JP9", {"JP1": 1, "US1": 1}),
}
CHAIN_RATES = [("USD", "GBP", 0.8), ("GBP", "JPY", 200), ("USD", "JPY", 150)]
CASCADE = f'{STACK}[cascade]\nmethod = "reciprocal"'


def words(books, *command):
    return " ".join(books.run(*command).stdout.split())


def test_a_line_goes_on_through_its_markup_and_a_cross_rate_without_the_files(books):
    closed(write(books))
    rates = books.root / f"rates {PERIOD}.csv"
    digest = hashlib.sha256(rates.read_bytes()).hexdigest()
    rates.unlink()
    found = books.json("explain", PERIOD, "IT", "JP1")
    assert [(s["amount"].split(".")[0], s["currency"]) for s in found["steps"][-4:]] == [
        ("11340", "USD"),
        ("11907", "USD"),
        ("1788450", "JPY"),
        ("1788451", "JPY"),
    ]
    charge = found["intercompany"]
    assert [charge[n] for n in ("cost", "markup", "local")] == ["11340.21", "567.01", "1788451"]
    assert Fraction(charge["rate"]["fraction"]) == Fraction("158.64") / Fraction("1.0562")
    assert (charge["rate"]["kind"], charge["rate"]["through"]) == ("cross", "EUR")
    assert [(r["row"], r["sha256"]) for r in charge["rate"]["rows"]] == [(2, digest), (4, digest)]
    table = words(books, "explain", PERIOD, "IT", "JP1")
    assert "JP / JP1: 1,788,451 JPY" in table
    assert "1 EUR = 158.64 JPY (rates 2026-11.csv, row 4)" in table
    assert "intercompany" not in books.json("explain", PERIOD, "IT", "US1")
    assert books.json("explain", PERIOD, "IT", "pool")["line"]["posted"] == "-100000.00"


@pytest.mark.parametrize(
    ("unit", "rates", "kind"),
    [
        ("UK1", [("USD", "GBP", 0.8)], "direct"),
        ("UK1", [("gbp", "usd", 3)], "inverse"),
        ("PR1", RATES, None),
    ],
)
def test_the_kind_of_rate_is_named(books, unit, rates, kind):
    closed(write(books, {"IT": (100, "US", {unit: 1})}, rates))
    rate = books.json("explain", PERIOD, "IT", unit)["intercompany"]["rate"]
    assert (rate and rate["kind"]) == kind


def test_every_reference_ends_at_what_its_own_books_got_even_after_a_restatement(books):
    closed(write(books, CHAIN, CHAIN_RATES, CASCADE))
    write(books, CHAIN, [*CHAIN_RATES[:2], ("USD", "JPY", 151)], CASCADE)
    closed(books, restate=True, reason="a corrected rate")
    rows = tieout.read_journal(books.root)
    assert {"due_from", "due_to", "markup"} < set(rows["kind"])
    for row in rows.to_dict("records"):
        found = books.json("explain", "--ref", row["ref"])
        last, scale = found["steps"][-1], 1 if row["currency"] == "JPY" else 100
        assert Decimal(last["amount"]) * scale == row["posted_minor"]
        assert (found["line"]["kind"], found["line"]["local_currency"]) == (
            row["kind"],
            row["currency"],
        )
    old, *_, new = rows.query("pool == 'ADS' and kind == 'due_to'")["ref"]
    assert f"What stands now is {new}, at -193.94 USD" in words(books, "explain", "--ref", old)


def test_a_pools_listing_and_show_have_the_intercompany_lines(books):
    closed(write(books))
    for command in (["explain", PERIOD, "IT"], ["show", PERIOD]):
        table = words(books, *command)
        assert "567.01 1,788,451 JPY" in table
        assert "Due to US, in JP 2300-US -3,089,141 JPY" in table
        assert "2,886.60" in table
    listed = books.json("explain", PERIOD, "IT")
    assert sum(Decimal(line["posted"]) for line in listed["lines"]) == 100_000
    picked = books.json("explain", PERIOD, "IT", "due_to", "JP")["line"]
    assert picked == listed["intercompany"][1]
    assert (picked["local"], picked["pool_amount"]) == ("-3089141", "-20567.01")
    assert ",-3089141," in books.run("explain", PERIOD, "IT", "--format", "csv").stdout
    refused = books.run("explain", PERIOD, "IT", "markup")
    assert refused.exit_code == 2 and "markup JP" in " ".join(refused.stderr.split())


def test_a_line_names_the_export_of_its_own_books(books):
    closed(write(books))
    assert books.run("export", PERIOD, "--to", "csv").exit_code == 0
    for keys in (["JP1"], ["due_to", "UK"], ["pool"]):
        (export,) = books.json("explain", PERIOD, "IT", *keys)["exports"]
        assert export["format"] == "csv"


def test_a_markup_upstream_is_no_pools_own_cost(books):
    """IT's 400.00 and its 20.00 are 320.00 and 16.00 pounds. Half of those and of HR's 100.00 go
    on to Japan at 200, with 5% of their 43,600 yen, and the line is half of what ADS then has."""
    closed(write(books, CHAIN, CHAIN_RATES, CASCADE))
    found = books.json("explain", PERIOD, "ADS", "JP1")["cascade"]["origins"]
    assert [(o["pool"], "markup" in o, o["amount"], o["through"]) for o in found] == [
        ("IT", False, "16000", "HR"),
        ("ADS", False, "5000", None),
        ("HR", False, "5000", "ADS"),
        ("HR", True, "1090", "ADS"),
        ("IT", True, "800", "HR"),
    ]
    assert "Mark-up by IT IT > HR > ADS 800" in words(books, "explain", PERIOD, "ADS", "JP1")


def test_a_pool_from_an_extract_has_its_total_input_beside_its_accounts(books):
    closed(group(books))
    found = books.json("explain", PERIOD, "IT", "A")
    digest = hashlib.sha256((books.root / "tb 2026-11.csv").read_bytes()).hexdigest()
    total = found["total_input"]
    assert (total["file"], total["row"], total["sha256"]) == ("tb 2026-11.csv", 2, digest)
    assert Decimal(total["values"]["total"]) == sum(Decimal(a["amount"]) for a in found["accounts"])
