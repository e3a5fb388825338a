"""Mark-ups, rates and intercompany lines: known answers, random groups, and refusals."""

import random
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import pytest

import tieout
import tieout.close.prepare
from tests.support.groups import CURRENCIES, RATES, SERVICES, SHARES, STACK, frames, write
from tests.support.projects import PERIOD, outcomes, said
from tests.support.saved_files import save
from tieout_transforms.journal_schema import CHARGE, ENTITY, LOCAL

RESTATE = {"restate": True, "reason": "corrected"}
CASCADE = f'{STACK}[cascade]\nmethod = "reciprocal"'
DECIMALS = {"USD": 2, "GBP": 2, "JPY": 0, "KWD": 3}


def standing(books, result):
    assert result.status == "posted", said(result.problems)
    found = tieout.open(books.root).verify()
    assert found.intact and {each.result for each in found.reperformed} == {"same"}
    return tieout.read_journal(books.root, net=True)


def test_a_us_pool_with_a_markup_and_cross_rates(books):
    lines = write(books).json("preview", PERIOD)["lines"]
    assert [
        [line[n] for n in ("posted", "markup", "local_currency", "local")] for line in lines
    ] == [
        ["11340.21", "567.01", "JPY", "1788451"],
        ["8247.42", "412.37", "JPY", "1300690"],
        ["17525.77", "876.29", "GBP", "14496.72"],
        ["13402.06", "670.10", "GBP", "11085.72"],
        ["7216.50", "360.83", "GBP", "5969.25"],
        ["42268.04", "0.00", "USD", "42268.04"],
        ["0.00", "0.00", "USD", "0.00"],
    ]
    rows = standing(books, tieout.open(books.root).close(PERIOD))[7:]
    columns = ["entity", "kind", "account", "currency", "posted_minor", "pool_amount"]
    assert rows[columns].to_numpy().tolist() == [
        ["US", "pool", "6999", "USD", -10000000, Decimal("-100000.00")],
        ["US", "due_from", "1300-JP", "USD", 2056701, Decimal("20567.01")],
        ["JP", "due_to", "2300-US", "JPY", -3089141, Decimal("-20567.01")],
        ["US", "markup", "4900", "USD", -97938, Decimal("-979.38")],
        ["US", "due_from", "1300-UK", "USD", 4005155, Decimal("40051.55")],
        ["UK", "due_to", "2300-US", "GBP", -3155169, Decimal("-40051.55")],
        ["US", "markup", "4900", "USD", -190722, Decimal("-1907.22")],
    ]
    assert rows["unit"].isna().all()


def half_away(value):
    return int(abs(value) + Fraction(1, 2)) * (1 if value > 0 else -1)


@pytest.mark.parametrize("seed", range(8))
def test_random_groups_balance_agree_and_mirror_and_reverse_to_nothing(books, seed):
    rng, units = random.Random(seed), [f"{entity}{n}" for entity in CURRENCIES for n in (1, 2, 3)]
    rates = [("EUR", code, f"{rng.uniform(0.2, 200):.{rng.randint(0, 7)}f}1") for code in DECIMALS]
    pools = {}
    for name in "ABCD":
        home, minor = (
            rng.choice(list(CURRENCIES)),
            rng.randint(-(10**4), 10 ** rng.choice([2, 7, 13])),
        )
        shares = {unit: rng.randint(1, 10**5) for unit in rng.sample(units, rng.randint(1, 9))}
        pools[name] = Decimal(minor).scaleb(-DECIMALS[CURRENCIES[home]]), home, shares
    result = write(books, pools, rates).close()
    rows = standing(books, result)
    assert not rows.groupby(["pool", "entity", "currency"])["posted_minor"].sum().any()
    assert not rows[rows["kind"].str.startswith("due")].groupby("pool")["pool_amount"].sum().any()

    per_euro = {code: Fraction(rate) * 10 ** DECIMALS[code] for _, code, rate in rates}
    for (pool, entity), lines in result.lines.groupby(["pool", "entity"]):
        rate = per_euro[CURRENCIES[entity]] / per_euro[CURRENCIES[pools[pool][1]]]
        markup = Fraction(0 if entity == pools[pool][1] else 5, 100)
        cost, charge = (
            lines["posted_minor"].tolist(),
            (lines["posted_minor"] + lines["markup_minor"]).tolist(),
        )
        for base, factor, got in ((cost, markup, "markup_minor"), (charge, rate, "local_minor")):
            assert sum(lines[got].tolist()) == half_away(sum(base) * factor)
            assert all(
                abs(x - y * factor) < 1 for x, y in zip(lines[got].tolist(), base, strict=True)
            )

    refund = {
        n: (-own, at, dict(reversed(shares.items()))) for n, (own, at, shares) in pools.items()
    }
    mirrored = write(books, refund, rates).preview().lines
    assert (-mirrored["local_minor"]).tolist() == result.lines["local_minor"].tolist()
    write(books, pools, [(*pair, 3) for *pair, _ in rates])
    tieout.open(books.root).reverse(PERIOD, reason="wrong")
    assert (
        not tieout.read_journal(books.root)
        .groupby(["entity", "account"])["posted_minor"]
        .sum()
        .any()
    )


@pytest.mark.parametrize(
    ("rates", "pence"),
    [
        ([("USD", "GBP", 0.8), ("GBP", "USD", 1.26), *RATES], 8400),
        ([("gbp", "usd", 3), *RATES], 3500),
        ([("GBP", "EUR", 2), ("USD", "EUR", 1)], 5250),
        ([("USD", "GBP", "0.8"), ("USD", "GBP", "0.80")], 8400),
    ],
    ids=["direct", "inverse", "cross", "the same twice"],
)
def test_the_best_rate_is_taken(books, rates, pence):
    lines = write(books, {"IT": (100, "US", {"UK1": 1})}, rates).preview().lines
    assert lines["local_minor"][0] == pence


@pytest.mark.parametrize(
    ("given", "told"),
    [
        (
            {"rates": RATES[:2]},
            "JP1 (allocations/2026-11.parquet, row 5) is charged in JPY, and 2026-11 has no rate",
        ),
        ({"rates": [*RATES, ("EUR", "JPY", 150)]}, "has different rates from USD to that"),
        (
            {"rates": [*RATES, ("CHF", "USD", 1), ("CHF", "GBP", 1)]},
            "row 5 with rates 2026-11.csv, row 6",
        ),
        ({"rates": [*RATES, ("USD", "GBP", 0)]}, "rates 2026-11.csv, row 5: a rate needs"),
        ({"pools": {"IT": (1, "US", {"FR1": 1})}}, "row 1 has an unknown entity 'FR'"),
        (
            {"pools": {"IT": (1, "FR", SHARES)}},
            "its source (pools/2026-11.csv, row 2) has an unknown",
        ),
        ({"pools": {"IT": (1, "", SHARES)}}, "it has no source entity"),
        ({"pools": {"IT": ("$5", "UK", SHARES)}}, "and the pool IT is in GBP"),
        ({"pools": {"IT": ("0.5", "JP", SHARES)}}, "JPY has 0 decimals"),
    ],
)
def test_what_is_refused(books, given, told):
    assert told in said(write(books, **given).close().problems)


def test_a_pool_is_in_its_entitys_currency(books):
    assert write(books, {"IT": ("£5", "UK", SHARES)}).preview().pools["currency"][0] == "GBP"
    lines, pools = frames(SERVICES)
    refused = books.rows(lines, pools.assign(currency="EUR")).close()
    assert "it is in EUR (pools/2026-11.csv, row 2), and the books of US" in said(refused.problems)


def test_an_extracts_currency_signs_and_intercompany_accounts_are_checked(books):
    file = (
        write(books, tables=f'{STACK}[pools.IT]\nsource = {{ entity = "UK" }}').root / "tieout.toml"
    )
    extract = '{ path = "tb {period}.csv", figures = "movement", accounts = { IT = "[146]*" } }'
    file.write_text(file.read_text().replace('"pools/*.csv"', extract))

    def closed(*rows):
        save(books.root / f"tb {PERIOD}.csv", [["account", "total"], *rows])
        return books.preview()

    assert closed(["6100", "£5"], ["2000", "$7"]).pools["total_minor"][0] == 500
    assert "the pool IT is in GBP" in said(closed(["6100", "$5"]).problems)
    assert "1300-JP" in said(closed(["6100", 5], ["1300-JP", 3]).problems)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('due_to = "2300-{counterparty}"', "", "need `due_to`"),
        ('markup = "4900"', "", "need `markup`"),
        ('"1300-{counterparty}"', '"1300-{unit}"', "unknown placeholder 'unit'"),
        ('"JPY"', '"YEN"', "not in ISO 4217"),
        ('dimension = "entity"', 'dimension = "entities"', "did you mean 'entity'"),
    ],
)
def test_slips_in_the_settings(books, old, new, told):
    file = write(books).root / "tieout.toml"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(tieout.UsageError, match=told):
        books.close()


def test_a_corrected_rate_restates_the_pools_that_used_it(books):
    pools = SERVICES | {"HR": (10, "US", {"US1": 1, "UK1": 2}), "ADS": (5, "JP", {"JP1": 1})}
    write(books, pools).close()
    write(books, pools, [*RATES[:2], ("EUR", "JPY", "158.65")])
    refusal = said(books.close().problems)
    assert "rates, mark-up or entities. It would move Due to US, in JP by -194 JPY" in refusal
    result = books.close(**RESTATE)
    assert result.plan.booked.tolist() == ["IT"]
    assert not standing(books, result).groupby("entity")["posted_minor"].sum().any()


def test_a_pool_receives_what_its_own_books_were_charged(books):
    pools = {
        "IT": (1000, "US9", {"US1": 3, "UK9": 2}),
        "HR": (100, "UK9", {"UK1": 1, "JP1": 1}),
        "ADS": (7, "UK", {"UK1": 1}),
    }
    result = write(books, pools, [("USD", "GBP", 0.8), ("GBP", "JPY", 200)], CASCADE).close()
    assert result.pools["received_minor"].tolist() == [0, 33600, 0]
    rows = standing(books, result)
    assert rows[rows["unit"] == "JP1"]["posted_minor"].item() == 45780
    assert rows[rows["unit"] == "UK9"]["posted_minor"].sum() == -10000
    assert outcomes(result.checks)["final_charges_tie"] == "passed"


@pytest.mark.parametrize(
    ("other", "markup", "closes"),
    [("US", "5%", True), ("PR", "0%", True), ("PR", "5%", False), ("UK", "0%", False)],
)
def test_a_loop_takes_no_markup_or_conversion_between_its_own_pools(books, other, markup, closes):
    pools = {
        "IT": (8800, "US9", {f"{other}8": 7, "JP1": 3, "UK1": 1}),
        "HR": (9000, f"{other}8", {"US9": 1, "JP1": 6, "UK1": 9}),
    }
    result = write(books, pools, tables=CASCADE.replace("5%", markup)).close()
    assert (result.status == "posted") == closes, said(result.problems)
    assert closes or "marks up or converts a line" in said(result.problems)


def test_a_plug_on_a_line_abroad_is_marked_up_converted_and_received(books):
    plugged = '[stacks.law]\npools = ["LAW"]\nsites = [{ site = "plug", to = "largest" }]\n'
    plugged += 'markup = "10%"\n'
    pools = {"LAW": (101, "US", {"UK9": 100}), "HR": (0, "UK9", {"UK1": 1})}
    result = write(books, pools, [("USD", "GBP", 0.5)], plugged + CASCADE).close()
    assert standing(books, result).query("unit == 'UK1'")["posted_minor"].item() == 5555


@pytest.mark.parametrize(
    ("changes", "failing"),
    [
        ({LOCAL: {0: 1}}, "entities_balance"),
        ({LOCAL: {0: 2, 1: -2}}, "markups_and_rates_applied"),
        ({LOCAL: {0: 1, 9: -1}}, "markups_and_rates_applied"),
        ({CHARGE: {9: 1}}, "intercompany_agrees"),
        ({LOCAL: {8: 1, 10: -1}}, "intercompany_agrees"),
    ],
)
def test_a_corrupted_journal_is_refused(books, monkeypatch, changes, failing):
    """Rows 0 and 1 are Japan's lines, and 8 to 10 their due-from, due-to and mark-up."""
    sound = tieout.close.prepare.build_journal

    def corrupted(*given):
        journal = sound(*given).copy()
        assert journal[ENTITY][9] == "JP"
        for column, by_row in changes.items():
            journal.loc[list(by_row), column] += list(by_row.values())
        return journal

    monkeypatch.setattr(tieout.close.prepare, "build_journal", corrupted)
    result = write(books).close()
    assert outcomes(result.checks)[failing] == "failed"
    assert "could not be carried out" not in said(result.problems)


def test_reconcile_takes_entities_and_rates():
    lines = tieout.reconcile(
        *frames(SERVICES),
        currency="USD",
        dimensions=["entity", "unit"],
        stack={"sites": [{"site": "shares"}], "markup": "5%"},
        entities={"dimension": "entity", "currencies": CURRENCIES},
        rates=pd.DataFrame(RATES, columns=["from", "to", "rate"]),
    )
    assert lines["local_minor"].tolist()[:2] == [1788451, 1300690]
