"""What reconciliation does to accuracy on public data, for each kind of weights."""

import numpy as np
import pandas as pd

import tieout
from benchmarks import public_data
from tieout_transforms import calendar

WEIGHTS = ["proportional", "equal", "structural", "variance", "history", "mint"]
CASES = {
    "PBS tree": (public_data.pbs, calendar.MONTHS.between("2006-07", "2008-06")),
    "Outlays tree": (public_data.outlays_tree, [f"{year}-09" for year in range(2006, 2016)]),
    "Outlays grid": (public_data.outlays_grid, [f"{year}-09" for year in range(2006, 2016)]),
}


def reconciled(case, period, weights):
    """A period's lines beside their actuals. Variances are the squares of the model's figures."""
    allocations = case["allocations"].assign(
        variance=lambda rows: rows["amount"].astype(float) ** 2
    )
    stack = {"sites": [{"site": "project", "weights": weights}], "max_adjustment": "off"}
    lines = tieout.reconcile(**case | {"allocations": allocations}, period=period, stack=stack)
    actuals = case["actuals"][case["actuals"]["period"] == period]
    return lines[lines["kind"] == "allocation"].merge(actuals, "left").fillna({"amount": 0})


def main():
    for name, (load, months) in CASES.items():
        case = load()
        print(f"\n{name}: absolute error as a share of the gross actuals; root mean squared error")
        for weights in WEIGHTS:
            parts = []
            for period in months:
                try:
                    parts.append(reconciled(case, period, weights))
                except tieout.Refused as refusal:
                    print(f"    {period} refused: {str(refusal)[:300]}")
            if not parts:
                continue
            lines = pd.concat(parts)
            errors = [lines["model_micro"].astype(float) / 1e8, lines["posted_minor"] / 100]
            before, after = (each - lines["amount"] for each in errors)
            gross = lines["amount"].abs().sum()
            print(
                f"  {weights:<13}{len(parts):3} periods  "
                f"{before.abs().sum() / gross:7.2%} -> {after.abs().sum() / gross:7.2%}  "
                f"{np.sqrt((before**2).mean()):,.0f} -> {np.sqrt((after**2).mean()):,.0f}"
            )


if __name__ == "__main__":
    main()
