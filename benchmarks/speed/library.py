"""`tieout.reconcile` beside its peers. Each function runs in a process of its own."""

import resource
from functools import partial

import numpy as np

import tieout
from benchmarks.speed import peers, workloads
from benchmarks.speed.processes import best
from benchmarks.speed.results import agree, at_least, at_most, beside


def reconciled(arguments, runs=5):
    seconds, lines = best(lambda: tieout.reconcile(**arguments), runs)
    return seconds, lines[lines["kind"] == "allocation"]


def exact_minor(lines):
    return (lines["model_micro"] + lines["reconciliation_micro"]).to_numpy(float) / 10**6


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 10**9


def flat():
    arguments = workloads.flat(10**4, 100)
    frames = arguments["allocations"], arguments["pools"]
    plain, lines = reconciled(arguments, 10)
    applying, applied = best(lambda: peers.by_groupby_apply(*frames), 1)
    vectorising, vectorised = best(
        lambda: peers.by_vectorised_pandas(*frames, peers.rank_in_pandas), 10
    )
    sorting, by_sort = best(lambda: peers.by_vectorised_pandas(*frames, peers.rank_in_numpy), 10)
    at_least(10, "groupby.apply, to reconcile of 10^6 lines", applying, plain)
    at_most(0.5, "reconcile of 10^6 lines, to vectorised pandas", plain, vectorising)
    beside("reconcile of 10^6 lines, to one NumPy sort", plain, sorting)
    for name, answer in (("groupby.apply", applied), ("pandas", vectorised), ("NumPy", by_sort)):
        cents = answer.sort_values(["pool", "unit"])["cents"].to_numpy()
        # Floats may break a near tie between two remainders the other way.
        agree(f"lines a cent apart from {name}", np.abs(cents - lines["posted_minor"]).sum(), 20)
    at_most(
        3,
        "reconcile of 200,000 pools, to the plain",
        reconciled(workloads.flat(200_000, 5), 3)[0],
        plain,
    )
    at_most(
        3,
        "reconcile with bounds, to the plain",
        reconciled(workloads.flat(10**4, 100, True), 3)[0],
        plain,
    )
    at_most(9, "reconcile of five lines, ms", reconciled(workloads.flat(1, 5), 200)[0] * 1000)


def large():
    plain, _ = reconciled(workloads.flat(10**4, 100))
    seconds, _ = best(partial(tieout.reconcile, **workloads.flat(10**5, 100)), 2)
    at_most(12, "reconcile of 10^7 lines, to the plain", seconds, plain)
    at_most(3, "reconcile of 10^7 lines, GB", peak_gb())


def small_pools():
    """5,000 pools of 20 lines, each beside the same lines with one total a pool."""
    for target, what, shape in (
        (5, "trees", {"known": ["row"]}),
        (5, "trees with predicted subtotals", {"predicted": ["row"]}),
        (5, "trees with bounds", {"known": ["row"], "bounded": True}),
        (25, "grids", {"known": ["row", "column"]}),
        (25, "grids with bounds", {"known": ["row", "column"], "bounded": True}),
        (25, "grids that have tied roundings", {"known": ["row", "column"], "tied": True}),
    ):
        arguments, same_lines = workloads.small_pools(5000, **shape)
        ours, lines = reconciled(arguments, 1 if "tied" in shape else 3)
        at_most(target, f"5,000 {what}, to one total", ours, reconciled(same_lines)[0])
        last = lines["pool"].iloc[-1]
        own = {n: arguments[n][arguments[n]["pool"] == last] for n in ("allocations", "pools")}
        alone = reconciled(arguments | own, 1)[1]["posted_minor"].to_numpy()
        agree("cents from a pool alone", np.abs(lines["posted_minor"][-20:] - alone).sum(), 0)


def entities():
    without, arguments = workloads.across_entities(10**4, 100)
    (plain, same), (ours, lines) = reconciled(without), reconciled(arguments)
    beside("10^6 lines across three entities, to no entities", ours, plain)
    agree("cents of cost apart", np.abs(lines["posted_minor"] - same["posted_minor"]).sum(), 0)
    amounts = ["posted_minor", "markup_minor", "local_minor"]
    japan = lines[lines["entity"] == "JP"].groupby("pool")[amounts].sum()
    cost, markup, yen = (japan[name] for name in amounts)
    agree("cents from 5% of each pool's cost", np.abs(markup - (cost + 10) // 20).sum(), 0)
    converted = ((cost + markup) * 15125 + 5000) // 10**4
    agree("yen from each pool's charge converted", np.abs(yen - converted).sum(), 0)


def mint():
    arguments, actual, model = workloads.hierarchy(100, 100)
    ours, lines = reconciled(arguments, 10)
    theirs, leaves = best(lambda: peers.mint_shrink(100, 100, actual, model), 1)
    at_least(100, "mint_shrink, to reconcile of 10^4 leaves", theirs, ours)
    agree("minor units before rounding", np.abs(exact_minor(lines) - leaves * 100).max(), 0.01)


def large_mint():
    seconds, _ = reconciled(workloads.hierarchy(1000, 100)[0], 1)
    at_most(2, f"MinT with 10^5 leaves ({seconds:.1f} s), GB", peak_gb())


def grid():
    ours, lines = reconciled(workloads.grid(300), 3)
    exact = exact_minor(lines).reshape(300, 300)
    theirs, rounded = best(lambda: peers.round_grid_with_highs(exact))
    at_most(3, "300×300 grid, to HiGHS on the rounding alone", ours, theirs)
    errors = [
        np.abs(each - exact.ravel()).sum() for each in (lines["posted_minor"], rounded.ravel())
    ]
    agree("total rounding error in minor units", abs(errors[0] - errors[1]), 0.01)
