"""Cascades, and the drivers and extracts that feed them. Each runs in a process of its own."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import tieout
from benchmarks.speed import peers, workloads
from benchmarks.speed.library import reconciled
from benchmarks.speed.processes import best
from benchmarks.speed.results import agree, at_most, beside


def loop():
    arguments = workloads.network(1000, 1000, 20, loop=True)
    plain, _ = reconciled(arguments)
    ours, lines = reconciled(arguments | {"cascade": {"method": "reciprocal"}})
    at_most(5, "loop of 1,000 pools, to no cascade", ours, plain)
    agree("arcs short of 20,000", abs(20_000 - lines["received_by"].count()), 0)
    agree("cents by which pools fail to clear", _uncleared(lines, arguments["pools"]).sum(), 0)

    frames = arguments["allocations"], arguments["pools"]
    theirs, floats = best(lambda: peers.by_float_solve(*frames), 5)
    beside("loop of 1,000 pools, to a float solve", ours, theirs)
    cents = floats.sort_values(["pool", "unit"])["cents"].to_numpy()
    agree("most cents from the float solve", np.abs(cents - lines["posted_minor"]).max(), 1)
    left = _uncleared(lines.assign(posted_minor=cents), arguments["pools"])
    print(
        f"    the float solve leaves {(left > 0).sum()} pools uncleared, by up to {left.max():.0f}"
    )


def step_down():
    arguments = workloads.network(1000, 1000, 20, loop=False)
    plain, _ = reconciled(arguments)
    ours, lines = reconciled(arguments | {"cascade": {"method": "step_down", "order": ["*"]}}, 3)
    beside("step-down 1,000 deep, to no cascade", ours, plain)
    agree("cents by which pools fail to clear", _uncleared(lines, arguments["pools"]).sum(), 0)


def driver():
    (ours, lines), (copied, same) = map(reconciled, workloads.shared_driver(1000, 1000))
    beside("one driver for 1,000 pools, to its rows copied", ours, copied)
    agree("cents apart", np.abs(lines["posted_minor"] - same["posted_minor"]).sum(), 0)


def extract():
    def preview(folder):
        return tieout.open(folder).preview(workloads.PERIOD)

    for suffix, by_centre in (("csv", False), ("csv", True), ("xlsx", False)):
        shape, runs = (200, 500) if by_centre else (100, 1000), 5 if suffix == "csv" else 1
        with tempfile.TemporaryDirectory() as folder:
            paths = workloads.write_extract(Path(folder), suffix, *shape, by_centre=by_centre)
            ours, result = best(partial(preview, folder), runs)
            theirs, moved = best(partial(peers.movements_by_pandas, *paths, by_centre), runs)
        what = f"10^5 accounts in {suffix}, {len(moved)} pools, to pandas"
        (partial(at_most, 20) if suffix == "csv" else beside)(what, ours, theirs)
        posted = result.lines.groupby("pool")["posted_minor"].sum()
        agree("cents apart", (posted - moved).abs().sum(skipna=False), 0)


def _uncleared(lines, pools):
    """How far each pool's lines are from its own cost and what it received, in cents."""
    passed_on, received = (
        lines.groupby(by)["posted_minor"].sum().reindex(pools[key], fill_value=0).to_numpy()
        for by, key in (("pool", "pool"), ("unit", "source_unit"))
    )
    return np.abs(np.rint(pools["total"].to_numpy() * 100) + received - passed_on)
