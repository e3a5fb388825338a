"""500 real step-downs in one close, and how far their cents are from the published dollars.

They are hospices' cost reports of 2014, from the US Centers for Medicare & Medicaid Services,
through the R package medicare.
"""

import pandas as pd

import tieout
from benchmarks.public_data import SHARED
from benchmarks.speed.processes import best

LIMITS_MINOR = [0, 50, 100, 200, 500, 1000, 2100]


def read(name, pool):
    """A file's rows, each with the pool of its report and of the centre in the column `pool`."""
    codes = dict.fromkeys(["report", "centre", "sender", "receiver"], str)
    rows = pd.read_csv(SHARED / "hospice" / name, dtype=codes)
    return rows.assign(pool=rows["report"] + "/" + rows[pool])


def main():
    flows = read("flows.csv", "sender").rename(
        columns={"receiver": "centre", "statistic": "amount"}
    )
    pools = read("centres.csv", "centre").rename(
        columns={"direct_cost": "total", "report": "source_report", "centre": "source_centre"}
    )
    pools = pools.loc[pools["pool"].isin(flows["pool"])].drop(columns="published_total")
    seconds, lines = best(
        lambda: tieout.reconcile(
            flows[["pool", "report", "centre", "amount"]],
            pools,
            currency="USD",
            dimensions=["report", "centre"],
            stack={"sites": [{"site": "shares"}]},
            cascade={"method": "step_down", "order": ["*"]},
            # Among so many small statistics, some are the sum of the others by chance.
            not_totals=["*"],
        ),
        5,
    )
    both = flows.merge(lines[lines["kind"] == "allocation"], "left", ["pool", "centre"])
    apart = (both["posted_minor"].fillna(0) - both["published_amount"] * 100).abs()
    print(
        f"{flows['report'].nunique()} reports, {len(pools):,} pools and {len(flows):,} flows "
        f"in {seconds:.2f} s. Differences from the published flows:"
    )
    for limit in LIMITS_MINOR:
        within = apart <= limit
        print(f"  at most ${limit / 100:5.2f}  {within.sum():7,}  {within.mean():8.2%}")
    print(f"  median ${apart.median() / 100:.2f}, largest ${apart.max() / 100:.2f}")
    print("The largest:")
    columns = ["pool", "centre", "amount", "published_amount", "posted_minor"]
    print(both.loc[apart.nlargest(5).index, columns].to_string(index=False))


if __name__ == "__main__":
    main()
