"""A pool's amounts never depend on which pools are solved beside it, even among ties."""

import numpy as np
import pandas as pd
import pytest

import tieout
from tests.support.mixed_pools import DIMENSIONS, MONTHS, mixed_pools
from tieout.dataframes import frame_settings, prepare_frames
from tieout_transforms.projection import active_set

STACKS = {
    "proportional": {},
    "equal": {"sites": [{"site": "project", "weights": "equal"}]},
    "history": {"sites": [{"site": "project", "weights": "history"}]},
    "predicted": {"sites": [{"site": "project", "weights": "variance"}], "total": "predicted"},
    "penalty": {"sites": [{"site": "penalty", "strength": 1e7}, {"site": "plug", "to": "largest"}]},
}


def outcomes(frames, stack, pools):
    """By pool: its journal to the millionth and its notes, or why it is refused."""
    frames = {name: rows[rows["pool"].isin(pools)] for name, rows in frames.items()}
    settings = frame_settings("USD", DIMENSIONS, {"default": stack})
    close = prepare_frames(frames, settings, MONTHS[-1])
    found = {pool: [] for pool in pools}
    for row in close.journal.filter(regex="^pool$|_micro|_minor").itertuples(index=False):
        found[row.pool].append(tuple(row))
    refusals = next(check.problems for check in close.checks if check.name == "pools_reconcile")
    for said in (*close.notes, *refusals):
        found[said.pool].append(said.message)
    return found


@pytest.mark.parametrize("name", STACKS)
def test_a_pool_comes_out_the_same_in_any_company(name):
    frames, dice = mixed_pools(len(name), 80), np.random.default_rng(0)
    names = frames["pools"]["pool"].unique().tolist()
    together = outcomes(frames, STACKS[name], names)
    assert all(together.values())
    assert sum(isinstance(rows[0], tuple) for rows in together.values()) > 70
    for part in np.split(dice.permutation(names), [1, 2, 3, 4, 6, 8, 12, 20, 45]):
        assert outcomes(frames, STACKS[name], part.tolist()) == {p: together[p] for p in part}


def test_a_pool_that_is_called_star_has_only_its_own_lines():
    frames = mixed_pools(2, 6)
    names = frames["pools"]["pool"].unique().tolist()
    frames["identities"] = pd.DataFrame(
        columns=["pool", "identity", *DIMENSIONS, "coefficient", "total"]
    )
    starred = {name: rows.replace({"pool": {names[0]: "*"}}) for name, rows in frames.items()}
    plain, found = outcomes(frames, {}, names), outcomes(starred, {}, ["*", *names[1:]])
    assert [row[1:] for row in found.pop("*")] == [row[1:] for row in plain.pop(names[0])]
    assert found == plain


def test_grids_with_many_equally_good_roundings_all_get_the_one_that_a_grid_gets_alone():
    def posted(count):
        pools = pd.DataFrame({"pool": [f"P{n:02}" for n in range(count)]})
        cells = pd.DataFrame([(a, b) for a in "abcde" for b in "vwxyz"], columns=["a", "b"])
        margins = [("*", "*", 5.1)] + [(a, "*", 1.02) for a in "abcde"]
        margins += [("*", b, 1.02) for b in "vwxyz"]
        lines = tieout.reconcile(
            pools.merge(cells.assign(amount=0.2), "cross"),
            pools.merge(pd.DataFrame(margins, columns=["a", "b", "total"]), "cross"),
            currency="USD",
            dimensions=["a", "b"],
        )
        return lines["posted_minor"].tolist()

    assert posted(30) == posted(1) * 30


def test_bounded_pools_get_the_cents_that_the_slow_way_gives_each_alone(monkeypatch):
    frames = mixed_pools(1, 125)
    names = frames["pools"]["pool"].unique().tolist()

    def cents():
        found = outcomes(frames, STACKS["equal"], names)
        return [row[-1] for rows in found.values() for row in rows]

    usual = cents()
    monkeypatch.setattr(
        active_set, "_sensitive_to_float_error", lambda rules, *_: np.ones(rules.pool_count, bool)
    )
    assert usual == cents()
