"""A test suite that every site must pass for the guarantee that it claims."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from tieout.dataframes import frame_settings, pool_identities, prepare_frames
from tieout_transforms.journal.pool_summary import pool_summary
from tieout_transforms.problems import Refused
from tieout_transforms.sites import site_from
from tieout_transforms.sites.site import Site

_DIMENSIONS = ["division", "unit"]
_PERIODS = ["2026-01", "2026-02", "2026-03", "2026-04", "2026-05"]

Frames = dict[str, pd.DataFrame]


def check_site(options: Site | Mapping[str, Any], seed: int = 0) -> list[str]:
    """Tests a site on seeded pools, and returns what it gets wrong.

    Every site must give the same amounts whatever the rows' order and whatever other pools are
    present. It must also keep its guarantee, on a grid too if it says that it holds identities.

    Args:
        options: The site, or its table as in the project file.
        seed: The seed of the generated pools, which have the dimensions `division` and `unit`.

    Returns:
        A sentence for each fault. The list is empty if the site conforms.
    """
    site = site_from(options)
    frames = _sample_pools(site, np.random.default_rng(seed))
    try:
        rows = _run(site, frames)
        shuffled = {name: frame.sample(frac=1, random_state=seed) for name, frame in frames.items()}
        alone = {name: frame[frame["pool"] == "P1"] for name, frame in frames.items()}
        faults = {
            "its amounts depend on the order of the rows": not rows.equals(_run(site, shuffled)),
            "its amounts for one pool depend on other pools": (
                _exact(_run(site, alone)) != _exact(rows[rows["pool"] == "P1"])
            ),
            **_against_guarantee(site, frames, rows),
        }
    except Refused as refusal:
        return [f"it refuses ordinary pools: {refusal}"]
    return [fault for fault, found in faults.items() if found]


def _against_guarantee(site: Site, frames: Frames, rows: pd.DataFrame) -> Mapping[str, object]:
    pools, lines = pool_summary(rows), rows[rows["kind"] == "allocation"]
    left = pools["miss_micro"] + pools["adjustment_micro"]
    if site.guarantee == "statistical":
        return {
            "it makes a miss larger": (
                left.abs() > pools["miss_micro"].abs() + pools["lines"]
            ).any()
        }
    faults = {"a pool does not tie in cents": (pools["difference_minor"] != 0).any()}
    if site.guarantee == "procedural":
        return faults | {"it changes the model's lines": lines["reconciliation_micro"].any()}
    faults["a pool does not tie before rounding"] = (left.abs() > pools["lines"]).any()
    if site.holds_identities:
        grid = {name: frame[frame["pool"] == "grid"] for name, frame in frames.items()}
        _, matrix, totals = _identities(grid["allocations"], grid["pools"])
        exact = np.array(_exact(lines[lines["pool"] == "grid"])) / 10**8
        faults["it breaks a subtotal"] = np.abs(matrix @ exact - totals).max() > 1e-6
    if site.guarantee == "algebraic":
        allocations = frames["allocations"].copy()
        allocations.loc[allocations["period"] == _PERIODS[-1], "amount"] = (
            lines["posted_minor"].to_numpy() / 100
        )
        again = _run(site, frames | {"allocations": allocations})
        faults["it moves amounts that already tie"] = (
            again["reconciliation_micro"].abs() > 1
        ).any()
    return faults


def _exact(rows: pd.DataFrame) -> list[int]:
    return list(rows["model_micro"] + rows["reconciliation_micro"])


def _run(site: Site, frames: Frames) -> pd.DataFrame:
    stack = {"sites": [site], "max_adjustment": "off"}
    close = prepare_frames(
        frames, frame_settings("USD", _DIMENSIONS, {"default": stack}), _PERIODS[-1]
    )
    if close.journal is None or len(close.journal_pools) < len(close.data.pools):
        raise Refused(close.problems)
    return close.journal.astype(dict.fromkeys(close.journal.select_dtypes("category"), "str"))


def _identities(lines: pd.DataFrame, totals: pd.DataFrame) -> tuple[pd.DataFrame, Any, Any]:
    return pool_identities(
        lines, totals, currency="USD", dimensions=_DIMENSIONS, period=_PERIODS[-1]
    )


def _sample_pools(site: Site, dice: np.random.Generator) -> Frames:
    """Generates pools of several sizes that the model misses by a few percent, with their
    history."""
    shapes = {f"P{size}": (size + 1, 1) for size in range(6)}
    shapes |= {"grid": (3, 4)} if site.holds_identities else {}
    made: list[Frames] = []
    for pool, (height, width) in shapes.items():
        keys = pd.MultiIndex.from_product(
            [_PERIODS, [pool], map(str, range(height)), map(str, range(width))],
            names=["period", "pool", *_DIMENSIONS],
        ).to_frame(index=False)
        actuals = keys.assign(amount=dice.integers(10**4, 10**6, len(keys)) / 100)
        model = actuals["amount"] * dice.uniform(0.95, 1.05, len(keys))
        lines = keys.assign(
            amount=np.log(model) if site.reads == "logits" else model, variance=model
        )
        now = actuals[actuals["period"] == _PERIODS[-1]]
        groups = [[], ["division"], ["unit"]] if pool == "grid" else [[]]
        totals = pd.concat(
            now.groupby(["period", "pool", *by], as_index=False)["amount"].sum() for by in groups
        )
        totals = (
            totals.reindex(columns=actuals.columns)
            .astype(dict.fromkeys(_DIMENSIONS, "str"))
            .fillna("*")
            .round(2)
            .rename(columns={"amount": "total"})
        )
        made.append({"allocations": lines, "pools": totals, "actuals": actuals})
        if site.reads == "particular":
            named, matrix, _ = _identities(actuals, totals)
            basis = pd.DataFrame(scipy.linalg.null_space(matrix)).rename(columns=str)
            steps = {
                "pool": pool,
                "coordinate": basis.columns,
                "value": dice.normal(0, 99, basis.shape[1]),
            }
            made[-1] |= {
                "allocations": actuals,
                "basis": named.join(basis).melt(list(named), var_name="coordinate"),
                "coordinates": pd.DataFrame(steps),
            }
    return {name: pd.concat([each[name] for each in made], ignore_index=True) for name in made[0]}
