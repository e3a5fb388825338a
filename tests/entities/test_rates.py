"""A rate is read for as many units as it is quoted for, and one that cannot be right is refused."""

import pytest

import tieout
from tests.support.exported import rows_of
from tests.support.misread import offered
from tests.support.projects import PERIOD
from tests.support.rates import with_rates, yen


def test_a_rate_may_be_for_a_hundred(books):
    with_rates(books, "period,from,per,to,rate\n2026-11,JPY,100,USD,0.64\n2026-11,GBP,,USD,1.3\n")
    assert yen(books.close()) == 156_250
    assert "100 JPY = 0.64 USD" in books.run("explain", PERIOD, "IT", "JP1").stdout


@pytest.mark.parametrize("header", ["Units", "Množství", "Ratio (from)"])
def test_a_column_that_may_be_the_units_is_not_passed_over(books, header):
    text = f"period,from,{header},to,rate,Year\n2026-11,JPY,100,USD,0.64,2026\n"
    text += "2026-11,GBP,1,USD,1.3,2026\n"
    (problem,) = with_rates(books, text).preview().problems
    assert (
        yen(with_rates(books, text, columns=offered(problem.message, "per")).preview()) == 156_250
    )
    assert yen(with_rates(books, text.replace(",100,", ",1,")).preview()) == 1563


@pytest.mark.parametrize(
    ("title", "header"), [("", "USD per 100 JPY"), ("Rates for 100 units\n", "Rate")]
)
def test_nor_is_a_header_or_a_title(books, title, header):
    text, columns = f"{title}period,from,to,{header}\n2026-11,JPY,USD,0.64\n", {"rate": header}
    (problem,) = with_rates(books, text, columns=columns).preview().problems
    assert (
        yen(
            with_rates(
                books, text, columns=columns, **offered(problem.message, "constants")
            ).preview()
        )
        == 156_250
    )


@pytest.mark.parametrize(
    ("opposite", "agrees"),
    [("0.00657", True), ("0.007", True), ("0.00680", False), ("0.0657", False)],
)
def test_opposite_rows_agree_to_a_hundredth_beyond_their_rounding(books, opposite, agrees):
    with_rates(books, f"period,from,to,rate\n2026-11,USD,JPY,152.10\n2026-11,JPY,USD,{opposite}\n")
    assert [each.code for each in books.preview().problems] == ["rates_contradict"] * (not agrees)


def test_a_rate_that_has_moved_warns_and_tenfold_needs_accepting(books):
    def moved_to(rate):
        return with_rates(
            books, f"period,from,to,rate\n2026-10,USD,JPY,150\n2026-11,USD,JPY,{rate}\n"
        )

    assert moved_to(160).preview().warnings == ()
    assert [each.code for each in moved_to(166).preview().warnings] == ["rates_steady"]
    assert [each.code for each in moved_to(0.0066).preview().problems] == ["rates_plausible"]
    assert yen(moved_to(1500).close(accept=("IT",), reason="Redenominated")) == 1_500_000
    assert books.json("verify")["closes"][0]["reperformed"] == "same"


def test_a_layout_names_each_currency_and_never_gives_one_anothers_name(books):
    rates, table = "period,from,to,rate\n2026-11,USD,JPY,150\n", "[export.layouts.netsuite]\n"
    with_rates(books, rates, table + 'columns = { Currency = "US Dollar" }').close()
    with pytest.raises(tieout.Refused, match="is not in USD") as refusal:
        tieout.open(books.root).export(PERIOD, "netsuite")
    assert "No JPY line" in str(refusal.value)
    with_rates(books, rates, table + 'currencies = { USD = "US Dollar", JPY = "Yen" }')
    done = tieout.open(books.root).export(PERIOD, "netsuite").new
    assert {
        row["Currency"] for row in rows_of(*(done.folder / each.name for each in done.files))
    } == {"Yen"}
