"""Real data, read from ../shared/data. These tests skip where that folder is absent."""

import pandas as pd
import pytest

from benchmarks import accuracy, public_data
from tests.support.projects import shared_data

NO_LIMIT = '[stacks.default]\nmax_adjustment = "off"\n'


def test_a_month_of_prescription_costs_closes(books, prefect_server):
    shared_data("pbs")
    actuals, month = public_data.pbs_actuals(), "2008-03"
    total = actuals["amount"][actuals["period"] == month].sum().round(2)
    books.configure(NO_LIMIT, top=f'currency = "AUD"\ndimensions = {public_data.PBS_DIMENSIONS}')
    books.rows(actuals[actuals["period"] == "2007-03"], [{"pool": "PBS", "total": total}], month)
    answer = books.json("close", month)
    assert (answer["status"], len(answer["lines"])) == ("posted", 337)
    assert sum(int(line["posted"].replace(".", "")) for line in answer["lines"]) == round(
        total * 100
    )


def assert_every_total_ties(case, period, weights):
    lines = accuracy.reconciled(case, period, weights)
    for known in case["pools"][case["pools"]["period"] == period].to_dict("records"):
        under = lines
        for dimension in case["dimensions"]:
            under = (
                under if known[dimension] == "*" else under[under[dimension] == known[dimension]]
            )
        assert under["posted_minor"].sum() == round(known["total"] * 100)


@pytest.mark.slow
def test_mint_ties_for_two_years_of_prescription_costs():
    shared_data("pbs")
    case = public_data.pbs()
    case["allocations"] = case["allocations"][case["allocations"]["period"] > "2003"]
    case["actuals"] = case["actuals"][case["actuals"]["period"] > "2003"]
    for period in accuracy.CASES["PBS tree"][1]:
        assert_every_total_ties(case, period, "mint")


@pytest.mark.parametrize("load", [public_data.outlays_tree, public_data.outlays_grid])
def test_federal_outlays_tie_as_a_tree_and_as_a_grid(load):
    shared_data("us-outlays")
    case = load()
    for weights in ("proportional", "equal", "mint"):
        assert_every_total_ties(case, "2015-09", weights)


@pytest.mark.slow
def test_the_published_mint_figures_for_australian_tourism(books):
    folder = shared_data("tourism")

    def read(name):
        return pd.read_csv(folder / f"{name}.csv", index_col=0)

    bottom, matrix = read("actuals_bottom"), read("aggregation_matrix")
    dimensions = ["state", "zone", "region", "purpose"]
    leaves = pd.DataFrame([(n[0], n[:2], n[:3], n[3:]) for n in bottom], bottom.columns, dimensions)

    def pattern(name):
        purpose = name[-3:] if name[-3:] in set(leaves["purpose"]) else ""
        place = "" if name == "Total" else name.removesuffix(purpose)
        return [*(place[:n] if len(place) >= n else "*" for n in (1, 2, 3)), purpose or "*"]

    keys = pd.concat([leaves, pd.DataFrame(map(pattern, matrix.index), matrix.index, dimensions)])

    def rows(wide):
        long = wide.copy().reset_index().melt("period", var_name="series", value_name="amount")
        return long.join(keys, "series").assign(pool="nights")

    actual = bottom.join(bottom @ matrix.T)
    model = pd.concat([actual - read("residuals"), read("base_forecasts")])
    rows(model).to_parquet(books.root / "model.parquet")
    rows(bottom).to_parquet(books.root / "actuals.parquet")
    stack = 'total = "predicted"\nsites = [{ site = "project", weights = "mint", history = 228 }]'
    books.configure(NO_LIMIT + stack, f"dimensions = {dimensions}", 'actuals = "actuals.parquet"')
    project = books.root / "tieout.toml"
    text = project.read_text().replace("allocations/*", "model")
    project.write_text(text.replace('pools = "pools/*.csv"', ""))

    for period, published in read("published_mint").groupby("period"):
        answer = books.json("preview", period)
        lines = pd.DataFrame(answer["lines"]).astype({"posted": float})
        found = {"Total": lines["posted"].sum(), **lines.groupby("state")["posted"].sum()}
        assert [found[name] for name in published["series"]] == pytest.approx(
            list(published["published"]), abs=0.02
        )
        assert any("0.385619" in note["message"] for note in answer["notes"])
