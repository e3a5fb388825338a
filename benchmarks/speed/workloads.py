"""Seeded work, as the arguments of `tieout.reconcile`."""

import numpy as np
import pandas as pd

from tieout_transforms import calendar

PERIOD = "2026-11"


def names(prefix, codes):
    return pd.array([f"{prefix}{n:06d}" for n in range(codes.max() + 1)], "str").take(codes)


def flat(pools, lines, bounded=False):
    """Pools with text keys in shuffled rows, which the model misses by about 1%."""
    dice = np.random.default_rng(0)
    pool, unit = np.divmod(dice.permutation(pools * lines), lines)
    amounts = dice.lognormal(7, 1, len(pool))
    totals = np.round(np.bincount(pool, amounts) * dice.uniform(0.99, 1.01, pools), 2)
    allocations = pd.DataFrame(
        {"pool": names("POOL-", pool), "unit": names("BU-", unit), "amount": amounts}
    )
    if bounded:
        # A third of the lines have a floor and a cap so close that many of them bind.
        limited = unit % 3 == 0
        allocations["min"] = np.where(limited, np.floor(amounts * 99.5) / 100, np.nan)
        allocations["max"] = np.where(limited, np.ceil(amounts * 100.5) / 100, np.nan)
    return {
        "allocations": allocations,
        "pools": pd.DataFrame({"pool": names("POOL-", np.arange(pools)), "total": totals}),
        "currency": "USD",
    }


def across_entities(pools, lines):
    """`flat` with its units spread over three entities, and the same work with those entities'
    own books: the pools are in the US, and charge the other two with a mark-up."""
    plain = flat(pools, lines) | {"dimensions": ["entity", "unit"]}
    currencies = {"US": "USD", "UK": "GBP", "JP": "JPY"}
    unit, _ = pd.factorize(plain["allocations"]["unit"], sort=True)
    plain["allocations"]["entity"] = pd.array(list(currencies), "str").take(unit % 3)
    return plain, plain | {
        "pools": plain["pools"].assign(source_entity="US"),
        "entities": {"dimension": "entity", "currencies": currencies},
        "rates": pd.DataFrame({"from": "USD", "to": ["GBP", "JPY"], "rate": ["0.78125", "151.25"]}),
        "stack": {"markup": "5%"},
    }


def hierarchy(groups, leaves, months=36):
    """A total over groups over leaves, and each row's errors, centred as the peer centres them."""
    dice = np.random.default_rng(1)
    group, leaf = np.divmod(np.arange(groups * leaves), leaves)
    keys = pd.DataFrame(
        {
            "pool": "P",
            "group": ["*", *names("G", np.arange(groups)), *names("G", group)],
            "unit": ["*"] * (groups + 1) + list(names("U", leaf)),
        }
    )

    def with_sums(values):
        by_group = values.reshape(-1, groups, leaves).sum(axis=2)
        return np.hstack([by_group.sum(axis=1, keepdims=True), by_group, values])

    actual = with_sums(np.round(dice.uniform(500, 1500, (months + 1, len(leaf))), 2))
    errors = with_sums(
        dice.normal(0, 10, (months + 1, len(leaf))) + dice.normal(0, 3, (months + 1, 1))
    )
    errors += dice.normal(0, 0.002, errors.shape) * actual
    errors[:-1] -= errors[:-1].mean(axis=0)
    dated = pd.DataFrame(
        {"period": calendar.MONTHS.between(calendar.add_months(PERIOD, -months), PERIOD)}
    ).merge(keys, "cross")
    actuals = dated.assign(amount=actual.ravel())
    arguments = {
        "allocations": dated.assign(amount=(actual + errors).ravel()),
        "actuals": actuals[actuals["unit"] != "*"],
        "currency": "USD",
        "dimensions": ["group", "unit"],
        "period": PERIOD,
        "stack": {"total": "predicted", "sites": [{"site": "project", "weights": "mint"}]},
    }
    return arguments, actual.T, (actual + errors).T


def grid(size):
    dice = np.random.default_rng(2)
    truth = dice.integers(10**4, 10**6, (size, size))
    row, column = np.divmod(np.arange(size**2), size)
    cells = {"row": names("R", row), "column": names("C", column)}
    amounts = truth.ravel() / 100 * dice.uniform(0.97, 1.03, size**2)
    everything, each = ["*"] * size, np.arange(size)
    margins = {
        "row": ["*", *names("R", each), *everything],
        "column": ["*", *everything, *names("C", each)],
        "total": np.concatenate([[truth.sum()], truth.sum(axis=1), truth.sum(axis=0)]) / 100,
    }
    return {
        "allocations": pd.DataFrame({"pool": "P", **cells, "amount": amounts}),
        "pools": pd.DataFrame({"pool": "P", **margins}),
        "currency": "USD",
        "dimensions": ["row", "column"],
    }


def small_pools(count, known=(), predicted=(), bounded=False, tied=False):
    """Pools of 4 rows by 5 columns in shuffled lines, with `known` or `predicted` subtotals along
    those dimensions; and the same lines with one total a pool.

    Whole cents that are moved by equal weights make most grids have `tied` roundings.
    """
    dice = np.random.default_rng(6)
    pool, cell = np.divmod(dice.permutation(count * 20), 20)
    truth = np.rint(dice.lognormal(11, 1, len(pool)))
    amounts = truth / 100 * dice.uniform(0.97, 1.03, len(pool))
    keys = {"pool": names("P", pool), "row": names("R", cell // 5), "column": names("C", cell % 5)}
    lines = pd.DataFrame({**keys, "amount": amounts.round(2) if tied else amounts})
    if bounded:
        # A third of the lines have a floor and a cap so close that most of them bind.
        lines["min"] = np.where(cell % 3 == 0, np.floor(truth * 0.99) / 100, np.nan)
        lines["max"] = np.where(cell % 3 == 0, np.ceil(truth * 1.01) / 100, np.nan)

    def sums(*by):
        rows = lines.assign(total=truth).groupby(["pool", *by], as_index=False)["total"].sum()
        stars = {name: "*" for name in ("row", "column") if name not in by}
        return rows.assign(total=rows["total"] / 100, **stars)

    plain = {"allocations": lines, "pools": sums(), "currency": "USD"}
    plain["dimensions"] = ["row", "column"]
    plain["stack"] = {"sites": [{"site": "project", "weights": "equal"}]} if tied else None
    guesses = [sums(by).rename(columns={"total": "amount"}) for by in predicted]
    return plain | {
        "allocations": pd.concat([lines, *guesses], ignore_index=True),
        "pools": pd.concat([sums(), *map(sums, known)], ignore_index=True),
    }, plain


def network(pools, lines, arcs, *, loop):
    """Pools with `lines` shares each, in shuffled rows, of which `arcs` go to other pools.

    Each charges the next, so they make one `loop`, or else a step-down as deep as they are many.
    """
    dice = np.random.default_rng(3)
    pool, place = np.divmod(np.arange(pools * lines), lines)
    unit = pools + place
    for each in range(pools):
        further = np.arange(2, pools if loop else pools - each)
        steps = np.append(1, dice.permutation(further)[: arcs - 1])
        if loop or each < pools - 1:
            unit[each * lines : each * lines + len(steps)] = (each + steps) % pools
    # The arcs weigh more, so that about half of each total goes to other pools.
    shares = dice.integers(1, 1000, len(pool)) * np.where(unit < pools, lines // arcs, 1)
    allocations = pd.DataFrame(
        {"pool": names("POOL-", pool), "unit": names("BU-", unit), "amount": shares}
    )
    each = np.arange(pools)
    return {
        "allocations": allocations.iloc[dice.permutation(len(pool))].reset_index(drop=True),
        "pools": _totals(pools, dice).assign(source_unit=names("BU-", each)),
        "currency": "USD",
        "stack": {"sites": [{"site": "shares"}]},
    }


def shared_driver(pools, units):
    """Pools that share one driver, and the same work with its rows copied for every pool."""
    dice = np.random.default_rng(4)
    heads = pd.DataFrame(
        {"unit": names("BU-", dice.permutation(units)), "value": dice.integers(1, 1000, units)}
    )
    both = {"pools": _totals(pools, dice), "currency": "USD"}
    copies = both["pools"][["pool"]].merge(heads.rename(columns={"value": "amount"}), "cross")
    return (
        both | {"drivers": {"heads": heads}, "stack": {"driver": "heads"}},
        both | {"allocations": copies, "stack": {"sites": [{"site": "shares"}]}},
    )


def _totals(pools, dice):
    totals = dice.integers(10**7, 10**9, pools) / 100
    return pd.DataFrame({"pool": names("POOL-", np.arange(pools)), "total": totals})


def write_extract(folder, suffix, pools, centres, by_centre=False):
    """A project with the year's first two trial balances, of `centres` accounts for each pool, or
    else with a pool for each centre, whose pattern is like `6*-00010`.
    Gives the two files, the earlier first."""
    dice = np.random.default_rng(5)
    pool, centre = np.divmod(np.arange(pools * centres), centres)
    accounts = [f"{6000 + p}-{c:05d}" for p, c in zip(pool, centre, strict=True)]
    minor, paths = np.zeros(len(pool), np.int64), []
    for period in (calendar.add_months(PERIOD, -1), PERIOD):
        minor += dice.integers(-(10**6), 10**7, len(pool))
        sides = {"Debit": np.maximum(minor, 0) / 100, "Credit": np.maximum(-minor, 0) / 100}
        rows = pd.DataFrame({"Account": accounts, "Description": "Costs", **sides})
        paths.append(folder / f"tb-{period}.{suffix}")
        (rows.to_excel if suffix == "xlsx" else rows.to_csv)(paths[-1], index=False)
    (folder / "heads.csv").write_text("unit,value\nA,3\nB,4\n")
    patterns = "".join(f'{6000 + p} = "{6000 + p}-*"\n' for p in range(pools))
    if by_centre:
        patterns = "".join(f'{c:05d} = "6*-{c:05d}"\n' for c in range(centres))
    (folder / "tieout.toml").write_text(
        f'currency = "USD"\nyear_starts = {int(PERIOD[-2:]) - 1}\n'
        f'[inputs.pools]\npath = "tb-{{period}}.{suffix}"\nfigures = "year_to_date"\n'
        f'columns = {{ debit = "Debit", credit = "Credit" }}\n[inputs.pools.accounts]\n{patterns}'
        '[accounts]\nallocation = "8100"\npool = "8900"\nrounding_differences = "8990"\n'
        '[drivers]\nheads = "heads.csv"\n[stacks.default]\ndriver = "heads"\n'
    )
    return paths


def write_project(folder, *shape):
    return _write(folder, {PERIOD: _frames(flat(*shape))}, "{name}.parquet")


def write_scored_project(folder, *shape):
    """With actuals, in another order than the model's lines."""
    frames, dice = _frames(flat(*shape)), np.random.default_rng(7)
    lines = frames["allocations"].sample(frac=1, random_state=dice)
    actual = (lines["amount"] * dice.uniform(0.9, 1.1, len(lines))).round(2)
    frames["actuals"] = lines.assign(amount=actual)
    return _write(folder, {PERIOD: frames}, "{name}.parquet")


def write_months(folder, periods, *shape):
    """With the same figures in a pair of files for each period."""
    return _write(folder, dict.fromkeys(periods, _frames(flat(*shape))), "{name}-{period}.parquet")


def _frames(arguments):
    return {name: arguments[name] for name in ("allocations", "pools")}


def _write(folder, by_period, path):
    folder.mkdir()
    for period, frames in by_period.items():
        for name, rows in frames.items():
            file = folder / path.format(name=name, period=period)
            rows.assign(period=period).to_parquet(file, index=False)
    paths = {name: path.format(name=name, period="{period}") for name in frames}
    inputs = "".join(f'{name} = "{each}"\n' for name, each in paths.items())
    (folder / "tieout.toml").write_text(
        f'currency = "USD"\n[inputs]\n{inputs}'
        '[accounts]\nallocation = "6900-{unit}"\npool = "6999"\nrounding_differences = "7990"\n'
    )
    return folder
