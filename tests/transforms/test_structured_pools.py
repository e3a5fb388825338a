"""Seeded properties of trees and grids, against dense algebra and enumeration."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import tieout
from tests.support import dense

DIMENSIONS = ["a", "b", "c"]
EVERYTHING = ("*", "*", "*")
MONTHS = [f"2025-{month:02}" for month in range(1, 13)]


@dataclass
class Case:
    """Amounts are in cents."""

    lines: list
    predicted: list
    known: list
    truth: np.ndarray
    model: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, dice, lines, predicted, known):
        truth = dice.integers(-2000, 50_000, len(lines)).astype(float)
        rows = np.concatenate([truth, dense.members(predicted, lines) @ truth])
        model = np.round(rows * dice.uniform(0.9, 1.1, len(rows)), 2)
        errors = dice.normal(0, 300, (11, len(rows))) + dice.normal(0, 200, (11, 1))
        return cls(lines, predicted, known, truth, model, np.round(errors, 2))

    def system(self):
        stars, known = (
            dense.members(self.predicted, self.lines),
            dense.members(self.known, self.lines),
        )
        a = np.block([[stars, -np.eye(len(stars))], [known, np.zeros((len(known), len(stars)))]])
        return a, np.concatenate([np.zeros(len(stars)), known @ self.truth])

    def covariance(self, weights):
        stars, size = dense.members(self.predicted, self.lines), np.abs(self.model)
        count = len(self.lines)
        if weights == "mint":
            return dense.shrunk_covariance(self.errors)
        diagonals = {
            "equal": np.ones(len(size)),
            "proportional": np.concatenate(
                [size[:count], np.maximum(size[count:], stars @ size[:count])]
            ),
            "structural": np.concatenate([np.ones(count), stars.sum(axis=1)]),
            "variance": size + 5,
            "history": (self.errors**2).mean(axis=0),
        }
        return np.diag(diagonals[weights])

    def frames(self, name, sign=1):
        keys = pd.DataFrame(self.lines + self.predicted, columns=DIMENSIONS).assign(pool=name)
        truth = np.concatenate([self.truth, dense.members(self.predicted, self.lines) @ self.truth])
        amounts = sign * np.concatenate([*(truth + self.errors), self.model]) / 100
        months = pd.DataFrame({"period": MONTHS})
        known = pd.DataFrame(self.known, columns=DIMENSIONS).assign(pool=name)
        return {
            "allocations": months.merge(
                keys.assign(variance=np.abs(self.model) + 5), "cross"
            ).assign(amount=amounts),
            "pools": known.assign(
                total=sign * dense.members(self.known, self.lines) @ self.truth / 100
            ),
            "actuals": months.merge(
                keys.assign(amount=sign * truth / 100)[: len(self.lines)], "cross"
            ),
        }


def tree(dice, *, total=True):
    """Ragged, with parents of one child, and with codes repeated under different parents."""
    lines = [
        (str(a), str(b), str(c))
        for a in range(dice.integers(1, 4))
        for b in range(dice.integers(1, 4))
        for c in range(dice.integers(1, 4))
    ]
    nodes = sorted({(a, "*", "*") for a, _, _ in lines} | {(a, b, "*") for a, b, _ in lines})
    predicted = [EVERYTHING] + [node for node in nodes if dice.random() < 0.7]
    known = [EVERYTHING] * total + [node for node in nodes if dice.random() < 0.2]
    return Case.of(dice, lines, predicted, known)


def grid(dice):
    """With holes, and with every margin known."""
    height, width = dice.integers(2, 4), dice.integers(2, 5)
    cells = [(str(a), str(b), "x") for a in range(height) for b in range(width)]
    lines = cells[:1] + [cell for cell in cells[1:] if dice.random() < 0.85]
    margins = sorted({(a, "*", "*") for a, _, _ in lines} | {("*", b, "*") for _, b, _ in lines})
    return Case.of(dice, lines, [], [EVERYTHING, *margins])


def reconciled(each_frames, site, shuffle=False, **stack):
    frames = {name: pd.concat(each[name] for each in each_frames) for name in each_frames[0]}
    if shuffle:
        frames = {name: frame.sample(frac=1, random_state=0) for name, frame in frames.items()}
    stack = {"sites": site if isinstance(site, list) else [site], "max_adjustment": "off", **stack}
    result = tieout.reconcile(
        **frames, currency="USD", dimensions=DIMENSIONS, stack=stack, period=MONTHS[-1]
    )
    return [
        (
            (rows["model_micro"] + rows["reconciliation_micro"]).to_numpy(float) / 1e6,
            rows["posted_minor"].to_numpy(),
        )
        for _, rows in result[result["kind"] == "allocation"].groupby("pool")
    ]


def all_frames(cases, sign=1):
    return [case.frames(f"P{n:02}", sign) for n, case in enumerate(cases)]


def assert_rounded_well(case, exact, posted):
    groups = np.vstack([np.eye(len(exact)), dense.members(case.predicted, case.lines)])
    assert np.abs(groups @ (posted - exact)).max() < 1 - 1e-4
    known = dense.members(case.known, case.lines)
    assert (known @ posted == known @ case.truth).all()


@pytest.mark.parametrize(
    "weights", ["proportional", "equal", "structural", "variance", "history", "mint"]
)
@pytest.mark.parametrize("total", ["known", "predicted"])
def test_trees_and_grids_equal_the_dense_projection(weights, total):
    dice = np.random.default_rng(len(weights))
    cases = [tree(dice, total=total == "known") for _ in range(6)]
    cases += [grid(dice) for _ in range(3 if total == "known" else 0)]
    results = reconciled(all_frames(cases), {"site": "project", "weights": weights}, total=total)
    for case, (exact, posted) in zip(cases, results, strict=True):
        expected = dense.project(case.model, *case.system(), case.covariance(weights))
        assert exact == pytest.approx(expected[: len(exact)], abs=1e-4)
        assert_rounded_well(case, exact, posted)


def test_rounding_is_independent_of_order_and_sign_even_among_ties():
    dice = np.random.default_rng(7)
    cases = [make(dice) for make in (tree, grid) for _ in range(8)]
    for case in cases:
        case.model = np.full(len(case.model), 1000.0)
    site = {"site": "project", "weights": "equal"}
    runs = [
        [posted.tolist() for _, posted in results]
        for results in (
            reconciled(all_frames(cases), site),
            reconciled(all_frames(cases), site, shuffle=True),
            [(x, -posted) for x, posted in reconciled(all_frames(cases, -1), site)],
        )
    ]
    assert runs[0] == runs[1] == runs[2]


def test_a_grid_is_rounded_with_the_least_total_error():
    dice = np.random.default_rng(8)
    cases = [grid(dice) for _ in range(25)]
    for case, (exact, posted) in zip(
        cases, reconciled(all_frames(cases), {"site": "project"}), strict=True
    ):
        least = dense.least_rounding_error(exact, *case.system())
        assert np.abs(posted - exact).sum() == pytest.approx(least, abs=1e-4)


@pytest.mark.parametrize("weights", ["proportional", "equal", "mint"])
def test_bounds_on_lines_and_subtotals_equal_enumeration(weights):
    dice = np.random.default_rng(len(weights) + 100)
    cases = [make(dice) for make in (tree, grid) for _ in range(10)]
    each_frames, all_limits = all_frames(cases), []
    for case, frames in zip(cases, each_frames, strict=True):
        width, lines, limits = len(case.model), frames["allocations"], []
        lines["min"] = lines["max"] = np.nan
        # Bounds at or just beside the truth often bind, are often redundant, and are feasible.
        for line in dice.choice(len(case.lines), min(5, len(case.lines)), replace=False):
            side = dice.choice([1, -1])
            value = case.truth[line] - side * dice.choice([0, 0, 40])
            lines.loc[len(lines) - width + line, "min" if side > 0 else "max"] = value / 100
            limits.append((np.eye(width)[line], value, side))
        if (capped := ("0", "0", "*")) not in case.known:
            row = dense.members([capped], case.lines)[0]
            cap = dict(
                zip(DIMENSIONS, capped, strict=True),
                pool=lines["pool"][0],
                max=row @ case.truth / 100,
            )
            frames["pools"] = pd.concat([frames["pools"], pd.DataFrame([cap])])
            limits.append((np.pad(row, (0, width - len(row))), row @ case.truth, -1))
        all_limits.append(limits)

    results = reconciled(each_frames, {"site": "project", "weights": weights})
    for case, limits, (exact, posted) in zip(cases, all_limits, results, strict=True):
        expected = dense.project_bounded(
            case.model, *case.system(), case.covariance(weights), limits
        )
        assert exact == pytest.approx(expected[: len(exact)], abs=1e-3)
        assert_rounded_well(case, exact, posted)
        assert all(side * (row[: len(posted)] @ posted - value) >= 0 for row, value, side in limits)


def test_a_penalty_on_a_tree_equals_the_dense_minimum():
    dice = np.random.default_rng(9)
    cases = [tree(dice) for _ in range(6)]
    for case in cases:
        case.known = [EVERYTHING]
    results = reconciled(all_frames(cases), [{"site": "penalty", "strength": 3}, {"site": "plug"}])
    for case, (exact, _) in zip(cases, results, strict=True):
        a, b = case.system()
        expected = np.linalg.solve(np.eye(a.shape[1]) + 3 * a.T @ a, case.model + 3 * a.T @ b)
        assert exact == pytest.approx(expected[: len(exact)], abs=1e-4)


def test_pools_near_the_limit_still_tie_to_the_cent():
    dice = np.random.default_rng(10)
    cases = [make(dice) for make in (tree, grid) for _ in range(4)]
    each_frames = all_frames(cases)
    for frames in each_frames:
        frames["allocations"]["amount"] *= 10**10
        frames["pools"]["total"] = (frames["pools"]["total"] * 100).round().astype(int) * 10**8
    results = reconciled(each_frames, {"site": "project"})
    for case, (_, posted) in zip(cases, results, strict=True):
        known = dense.members(case.known, case.lines).astype(int)
        assert (known @ posted == known @ case.truth.astype(int) * 10**10).all()


@pytest.mark.parametrize("tolerance", ["0.05", "1.00"])
@pytest.mark.parametrize("gap", [-3, -1, 2, 3])
@pytest.mark.parametrize("sites", [[], [{"site": "plug"}]])
def test_a_gap_that_no_site_takes_is_never_spread_over_the_lines(sites, gap, tolerance):
    lines = pd.DataFrame({"site": list("NNSS"), "unit": list("abcd"), "amount": [10, 20, 30, 40]})
    totals = pd.DataFrame({"site": ["*", "N"], "total": [100 + gap / 100, 30]})
    posted = tieout.reconcile(
        lines.assign(pool="IT"),
        totals.assign(pool="IT"),
        currency="USD",
        dimensions=["site", "unit"],
        stack={"sites": sites, "tolerance": tolerance},
    )["posted_minor"]
    assert posted.tolist() == [1000, 2000, 3000, 4000, gap, *([0] if sites else [])]


def test_subtotals_that_their_lines_meet_only_once_rounded_leave_the_rest_to_the_plug():
    amounts = [10.002, 20.002, 30.002, 40.002]
    lines = pd.DataFrame({"site": list("NNSS"), "unit": list("abcd"), "amount": amounts})
    totals = pd.DataFrame({"site": ["*", "N", "S"], "total": [100, 30, 70]})
    posted = tieout.reconcile(
        lines.assign(pool="IT"),
        totals.assign(pool="IT"),
        currency="USD",
        dimensions=["site", "unit"],
        stack={"sites": [{"site": "plug"}]},
    )["posted_minor"]
    assert posted.tolist() == [1000, 2000, 3000, 4000, 0]
