"""`tieout calendar`."""

import io
from datetime import timedelta

import pandas as pd
import pytest
from typer.testing import CliRunner

from tieout_flows.cli import app

DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


def printed(*words):
    result = CliRunner().invoke(app, ["calendar", *map(str, words)], catch_exceptions=False)
    return pd.read_csv(io.StringIO(result.stdout), parse_dates=["start", "end"], index_col="period")


def test_the_retail_year():
    periods = printed(2023, 2026, "--pattern", "4-5-4", "--year-ends", 1)
    ends = periods["end"].dt.strftime("%F")
    assert ends[11::12].tolist() == ["2024-02-03", "2025-02-01", "2026-01-31", "2027-01-30"]
    assert " ".join(end[5:] for end in ends["2026-P01":]) == (
        "02-28 04-04 05-02 05-30 07-04 08-01 08-29 10-03 10-31 11-28 01-02 01-30"
    )


@pytest.mark.parametrize("variation", ["nearest", "last"])
@pytest.mark.parametrize(
    ("month", "weekday", "pattern"),
    [(1, 5, "4-5-4"), (6, 6, "4-4-5"), (9, 0, "13"), (12, 4, "5-4-4")],
)
def test_year_ends_agree_with_pandas(variation, month, weekday, pattern):
    words = [
        "--pattern",
        pattern,
        "--year-ends",
        month,
        "--weekday",
        DAYS[weekday],
        f"--{variation}",
    ]
    periods = printed(1990, 2099, *words, "--named-by", "end")
    year = pd.offsets.FY5253(startingMonth=month, weekday=weekday, variation=variation)
    ends = periods["end"].groupby(periods.index.str[:4]).max()
    assert ends.tolist() == [year.get_year_end(pd.Timestamp(y, 1, 1)) for y in range(1990, 2100)]
    assert (
        periods["start"][1:].to_numpy() == (periods["end"][:-1] + timedelta(1)).to_numpy()
    ).all()
    assert set((periods["end"] - periods["start"]).dt.days + 1) <= {28, 35, 42}


def test_months_with_an_adjustment_period():
    periods = printed(2027, "--year-ends", 6, "--adjustment").astype(str)
    assert periods.loc["2027-P01"].tolist() == ["2026-07-01", "2026-07-31", "False"]
    assert periods.loc["2027-P13"].tolist() == ["2027-06-30", "2027-06-30", "True"]
