"""What one would write, or use, without Tieout."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import scipy


def by_groupby_apply(allocations, pools):
    """Proportional projection and largest remainder, a pool at a time, in floats."""

    def one(rows):
        exact = rows["amount"] * rows["total"] * 100 / rows["amount"].sum()
        cents = np.floor(exact)
        spare = round(rows["total"].iloc[0] * 100 - cents.sum())
        cents.loc[(exact - cents).nlargest(spare).index] += 1
        return cents

    rows = allocations.merge(pools, on="pool")
    return rows.assign(cents=rows.groupby("pool", group_keys=False).apply(one))


def by_vectorised_pandas(allocations, pools, rank):
    """The same for all pools at once. It neither sorts, checks nor explains its answer."""
    codes, names = pd.factorize(allocations["pool"])
    totals = np.rint(pools.set_index("pool")["total"].reindex(names).to_numpy() * 100)
    amounts = allocations["amount"].to_numpy()
    exact = amounts * (totals / np.bincount(codes, amounts))[codes]
    cents = np.floor(exact)
    spare = totals - np.bincount(codes, cents)
    return allocations.assign(cents=cents + (rank(exact - cents, codes) <= spare[codes]))


def rank_in_pandas(remainders, codes):
    return pd.Series(remainders).groupby(codes).rank(method="first", ascending=False).to_numpy()


def rank_in_numpy(remainders, codes):
    """One sort, of a float that holds both the pool and the remainder."""
    order, sizes = np.argsort(codes - remainders), np.bincount(codes)
    ranks = np.empty(len(codes), np.int64)
    ranks[order] = np.arange(1, len(codes) + 1) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def by_float_solve(allocations, pools):
    """The reciprocal method in floats, with each line rounded by itself. Pools need not clear."""
    sender = pd.Index(pools["pool"]).get_indexer(allocations["pool"])
    receiver = pd.Index(pools["source_unit"]).get_indexer(allocations["unit"])
    amounts = allocations["amount"].to_numpy()
    shares, arcs = amounts / np.bincount(sender, amounts)[sender], receiver >= 0
    matrix = np.eye(len(pools))
    np.subtract.at(matrix, (receiver[arcs], sender[arcs]), shares[arcs])
    totals = np.linalg.solve(matrix, pools["total"].to_numpy() * 100)
    return allocations.assign(cents=np.rint(shares * totals[sender]))


def movements_by_pandas(earlier, later, by_centre=False):
    """Each pool's cents between two trial balances. Nothing is checked."""

    def balances(path):
        rows = (pd.read_excel if path.suffix == ".xlsx" else pd.read_csv)(path)
        pools = rows["Account"].str[5:] if by_centre else rows["Account"].str[:4]
        return (rows["Debit"] - rows["Credit"]).groupby(pools).sum()

    return np.rint((balances(later) - balances(earlier)) * 100)


def read_and_write(inputs, tables):
    """What any close must do: read its parquet files, and write the tables of its posting."""
    for path in inputs:
        pq.read_table(path)
    for name, table in tables.items():
        pq.write_table(table, name)


def mint_shrink(groups, leaves, actual, model):
    """hierarchicalforecast's dense MinT, given rows by periods. Gives the last period's leaves."""
    from hierarchicalforecast.methods import MinTrace

    count = groups * leaves
    summing = np.vstack([np.ones(count), np.kron(np.eye(groups), np.ones(leaves)), np.eye(count)])
    # It centres the errors itself, and refuses errors that already are centred.
    past = {"y_insample": actual[:, :-1] + 1, "y_hat_insample": model[:, :-1]}
    found = MinTrace("mint_shrink").fit_predict(S=summing, y_hat=model[:, -1:], **past)
    return found["mean"][-count:, 0]


def round_grid_with_highs(exact):
    """The adjacent rounding with the least error of a square grid whose margins are whole."""
    floors, ones, eye = (
        np.floor(exact),
        np.ones((1, len(exact))),
        scipy.sparse.eye_array(len(exact)),
    )
    parts = exact - floors
    answer = scipy.optimize.linprog(
        (1 - 2 * parts).ravel(),
        A_eq=scipy.sparse.vstack([scipy.sparse.kron(eye, ones), scipy.sparse.kron(ones, eye)]),
        b_eq=np.rint(np.concatenate([parts.sum(axis=1), parts.sum(axis=0)])),
        bounds=(0, 1),
        method="highs-ds",
        options={"presolve": False},
    )
    return floors + np.rint(answer.x).reshape(exact.shape)
