"""Public data sets as Tieout's inputs. They are read from `../shared/data`, never copied here."""

from pathlib import Path

import pandas as pd

SHARED = Path(__file__).parents[2] / "shared" / "data"
PBS_DIMENSIONS = ["concession", "type", "atc1", "atc2"]


def subtotals(rows, dimensions, levels, value="amount"):
    """For each level, the rows summed by its dimensions, with `*` in the others."""
    sums = [rows.groupby(["period", "pool", *by], as_index=False)[value].sum() for by in levels]
    return pd.concat(each.assign(**{d: "*" for d in dimensions if d not in each}) for each in sums)


def pbs_actuals():
    """Australian prescription costs: Medicare Australia, through the R package tsibbledata."""
    raw = pd.read_parquet(SHARED / "pbs" / "pbs.parquet")
    return raw[PBS_DIMENSIONS].assign(
        period=raw["month"], pool="PBS", amount=raw["cost"].astype(float)
    )


def outlays(name, dimensions):
    """US federal outlays, from the Office of Management and Budget, dated each September."""
    raw = pd.read_csv(SHARED / "us-outlays" / name, dtype=str, keep_default_na=False)
    amounts = raw["outlay_usd_thousands"].astype("int64") * 1000
    return raw[dimensions].assign(period=raw["fiscal_year"] + "-09", pool="US", amount=amounts)


def years_later(rows, years=1):
    later = (rows["period"].str[:4].astype(int) + years).astype(str) + rows["period"].str[4:]
    return rows.assign(period=later)


def model_of(actuals, dimensions, predicted):
    """A plain model that does not add up: a line repeats the year before, and a predicted
    subtotal also repeats its own last change."""
    last = years_later(actuals)
    if not predicted:
        return last
    stars, keys = subtotals(last, dimensions, predicted), ["period", "pool", *dimensions]
    earlier = stars.merge(years_later(stars), "left", keys, suffixes=("", "_before"))
    trend = (earlier["amount"] - earlier["amount_before"]).fillna(0).to_numpy()
    return pd.concat([last, stars.assign(amount=stars["amount"] + trend)], ignore_index=True)


def totals_of(actuals, model, dimensions, known):
    """The known totals: the actuals of the lines that the model has."""
    covered = actuals.merge(model[["period", "pool", *dimensions]])
    return subtotals(covered, dimensions, known).round(2).rename(columns={"amount": "total"})


def pbs():
    levels = [["concession"], ["concession", "type"], ["concession", "type", "atc1"]]
    return _case(pbs_actuals(), PBS_DIMENSIONS, levels, [[]])


def outlays_tree():
    dimensions = ["agency_code", "bureau_code"]
    return _case(outlays("bureau_by_year.csv", dimensions), dimensions, [["agency_code"]], [[]])


def outlays_grid():
    dimensions = ["agency_code", "bea_category"]
    actuals = outlays("agency_x_category_by_year.csv", dimensions)
    # A zero prediction could not take its share of a known margin under proportional weights.
    actuals = actuals[actuals["amount"] != 0]
    return _case(actuals, dimensions, [], [[], ["agency_code"], ["bea_category"]])


def _case(actuals, dimensions, predicted, known):
    """The arguments of `tieout.reconcile`, but for the period and the stack."""
    model = model_of(actuals, dimensions, predicted)
    pools = totals_of(actuals, model, dimensions, known)
    return {
        "allocations": model,
        "pools": pools,
        "actuals": actuals,
        "dimensions": dimensions,
        "currency": "USD",
    }
