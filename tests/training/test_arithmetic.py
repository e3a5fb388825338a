"""What the layers and loss terms compute, in NumPy alone."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, root

from tieout import training

TOTAL = np.ones((1, 3))
# Two rows by three columns: the total, both rows and every column. Four of the six are independent.
GRID = np.vstack([np.ones(6), np.repeat(np.eye(2), 3, axis=1), np.tile(np.eye(3), 2)])


@pytest.fixture
def random():
    return np.random.default_rng(7)


def test_importing_it_loads_no_framework():
    code = "import sys, tieout.training; print({'jax', 'torch', 'prefect'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


class TestObjective:
    y, b = np.array([8.0, 3.0, 1.0]), np.array([10.0])

    def minimum(self, term):
        """Where `‖x − y‖² + term(x)` is flat. Central differences are exact for a quadratic."""

        def loss(x):
            return np.sum((x - self.y) ** 2, axis=-1) + term(x)

        return root(lambda x: loss(x + np.eye(3)) - loss(x - np.eye(3)), self.y).x

    @pytest.mark.parametrize("strength", [1, 100, 10_000, 1_000_000])
    def test_a_penalty_leaves_a_residual_that_falls_as_one_over_its_strength(self, strength):
        x = self.minimum(lambda x: training.penalty(x, TOTAL, self.b, strength))
        assert x.sum() - 10 == pytest.approx(2 / (1 + 3 * strength), rel=1e-4)

    def test_multipliers_remove_the_residual_at_a_finite_strength(self):
        multipliers, missed = np.zeros(1), []
        for _ in range(8):
            x = self.minimum(
                lambda x, at=multipliers: training.augmented_lagrangian(x, TOTAL, self.b, at, 1.0)
            )
            multipliers = training.update_multipliers(x, TOTAL, self.b, multipliers, 1.0)
            missed.append(x.sum() - 10)
        assert_allclose(missed, 2 / 4 ** np.arange(1, 9), rtol=1e-4)
        assert_allclose(x, [22 / 3, 7 / 3, 1 / 3], atol=1e-4)

    def test_each_example_has_its_own_term(self):
        x, b = np.array([[8.0, 3, 1], [1, 1, 1]]), np.array([[10.0], [6.0]])
        assert_allclose(training.penalty(x, TOTAL, b, 0.5), [2, 4.5])
        assert_allclose(training.augmented_lagrangian(x, TOTAL, b, [[1], [2]], 0.5), [4, -1.5])


class TestProjection:
    @pytest.mark.parametrize(
        ("y", "weights", "expected"),
        [
            ([8, 3, 1], None, [22 / 3, 7 / 3, 1 / 3]),
            ([-1, 4, 9], None, [-5 / 3, 10 / 3, 25 / 3]),
            ([8, 1, 1], None, [8, 1, 1]),
            ([8, 3, 1], [4, 1, 1], [20 / 3, 8 / 3, 2 / 3]),
            ([8, 3, 1], [1, 0, 0], [6, 3, 1]),
            ([8, 3, 1], [0, 0, 0], [8, 3, 1]),
        ],
    )
    def test_three_compartments(self, y, weights, expected):
        assert_allclose(
            training.project(np.array(y, float), TOTAL, [10], weights=weights), expected
        )

    def test_redundant_identities_change_nothing(self, random):
        y, b = random.normal(size=(2, 4, 6)), random.normal(size=(2, 4, 6)) @ GRID.T
        errors = random.normal(size=(20, 6))
        W, A = errors.T @ errors, GRID[1:5]
        textbook = y - (y @ A.T - b[..., 1:5]) @ np.linalg.inv(A @ W @ A.T) @ A @ W
        assert_allclose(training.project(y, GRID, b, covariance=W), textbook, atol=1e-12)

    def test_proportional_weights_scale_each_example(self, random):
        y, b = random.uniform(1, 9, size=(5, 3)), random.uniform(1, 9, size=(5, 1))
        x = training.project(y, TOTAL, b, weights=abs(y))
        assert_allclose(x, b * y / y.sum(axis=1, keepdims=True))

    @pytest.mark.parametrize(("precision", "smaller"), [(np.float64, 1e-12), (np.float32, 1e-7)])
    def test_a_subtotal_of_tiny_lines_ties_beside_huge_ones(self, precision, smaller):
        y = np.array([5, 3, 2, 5 * smaller, 3 * smaller, 2 * smaller], precision)
        A, b = GRID[:3], np.array([11 + 12 * smaller, 11, 12 * smaller])
        x = training.project(y, A, b, weights=y)
        assert x.dtype == precision
        assert_allclose(A @ x, b, rtol=20 * np.finfo(precision).eps)

    @pytest.mark.parametrize(
        ("y", "total", "weights", "expected"),
        [
            ([-1, 4, 9], 10, None, [0, 2.5, 7.5]),
            ([2, 12, 30, 70], 70, None, [0, 0, 15, 55]),
            ([8, 3, 1], 0, None, [0, 0, 0]),
            ([8, 3, -1], 10, [0, 1, 0], [8, 2, 0]),
            ([0, 0, 0], 0, [0, 0, 0], [0, 0, 0]),
            ([8, 3, 1], -1, None, [np.nan] * 3),
            ([8, 3, 1], 7, [0, 1, 1], [np.nan] * 3),
            ([0, 0, 0], 9, [0, 0, 0], [np.nan] * 3),
        ],
    )
    def test_non_negative(self, y, total, weights, expected):
        x = training.project_non_negative(np.array(y, float), total, weights=weights)
        assert_allclose(x, expected)

    def test_non_negative_agrees_with_a_general_solver(self, random):
        y, weights = 3 * random.normal(size=(6, 6)), random.uniform(0.2, 5, size=(6, 6))
        totals = random.uniform(1, 9, size=6)
        batch = training.project_non_negative(y, totals, weights=weights)
        for x, start, weight, total in zip(batch, y, weights, totals, strict=True):
            solved = minimize(
                lambda x, start=start, weight=weight: np.sum((x - start) ** 2 / weight),
                np.ones(6),
                bounds=[(0, None)] * 6,
                constraints={"type": "eq", "fun": lambda x, total=total: x.sum() - total},
                tol=1e-12,
            )
            assert_allclose(x, solved.x, atol=1e-5)


class TestHeads:
    @pytest.mark.parametrize("wildness", [1e-3, 1, 1e3, 1e30])
    def test_softmax_ties_for_any_logits(self, random, wildness):
        totals = 1e6 * random.normal(size=50)
        x = training.softmax_head(wildness * random.normal(size=(50, 50)), totals)
        assert_allclose(x.sum(axis=1), totals, rtol=1e-14)
        assert (x * totals[:, None] >= 0).all()

    @pytest.mark.parametrize("total", [60, [60], [60, 60], [[60], [60]]])
    def test_softmax_takes_a_total_in_any_of_its_shapes(self, total):
        x = training.softmax_head(np.log([[1, 2, 3], [3, 2, 1]]), total)
        assert_allclose(x, [[10, 20, 30], [30, 20, 10]])

    @pytest.mark.parametrize("seed", range(20))
    def test_null_space_ties_for_any_coordinates(self, seed):
        random = np.random.default_rng(seed)
        lines = random.integers(2, 30)
        A = random.integers(-1, 2, size=(random.integers(1, lines), lines))
        A = np.vstack([A, A.sum(axis=0)])
        b = 1e6 * random.normal(size=(9, lines)) @ A.T
        space = training.null_space(A, b, weights=random.lognormal(sigma=2, size=lines))
        free = lines - np.linalg.matrix_rank(A)
        assert space.basis.shape == (lines, free)
        assert np.linalg.matrix_rank(space.basis) == free
        x = training.null_space_head(1e6 * random.normal(size=(9, free)), *space)
        assert_allclose(x @ A.T, b, rtol=0, atol=1e-13 * abs(x).max())

    def test_the_head_starts_from_the_projected_guess(self):
        space = training.null_space(TOTAL, [10], near=[8, 3, 1], weights=[4, 1, 1])
        assert_allclose(training.null_space_head(np.zeros(2), *space), [20 / 3, 8 / 3, 2 / 3])
        assert_allclose(space.basis.T @ np.diag([1 / 4, 1, 1]) @ space.basis, np.eye(2), atol=1e-14)

    def test_the_basis_of_one_total_is_helmerts(self):
        helmert = np.array([[2, -1, -1], [0, 1, -1]]).T / np.sqrt([6, 2])
        assert_allclose(training.null_space(TOTAL, [10]).basis, helmert)

    def test_the_basis_does_not_depend_on_how_the_identities_are_written(self, random):
        weights, rewritten = random.uniform(1, 9, size=6), random.normal(size=(4, 6)) @ GRID
        assert_allclose(
            training.null_space(rewritten, np.zeros(4), weights=weights).basis,
            training.null_space(GRID, np.zeros(6), weights=weights).basis,
            atol=1e-12,
        )

    def test_identities_that_fix_every_line_leave_no_coordinate(self):
        space = training.null_space([[1, 1], [1, 0]], [10, 4])
        assert_allclose(training.null_space_head(np.zeros(0), *space), [4, 6])

    def test_subtotals_a_cent_off_their_total_are_refused(self):
        with pytest.raises(ValueError, match="contradict"):
            training.null_space(GRID[:3], [4_812_600.00, 4_000_000.00, 812_600.01])


class TestRows:
    keys = pd.DataFrame({"unit": ["007", "07", "7"]}, index=[5, 3, 9])

    def test_logits_become_allocations(self):
        rows = training.softmax_rows(
            self.keys, np.float32([0.5, -1, 2]), period="2026-11", pool="IT"
        )
        assert list(rows.columns) == ["period", "pool", "unit", "amount"]
        assert rows.to_numpy().tolist() == [
            ["2026-11", "IT", "007", 0.5],
            ["2026-11", "IT", "07", -1],
            ["2026-11", "IT", "7", 2],
        ]

    def test_null_space_rows_hold_the_head(self):
        space, u = training.null_space(TOTAL, [10], near=[8, 3, 1]), np.float32([0.1, -3])
        rows = training.null_space_rows(self.keys, u, *space, period="2026-11", pool="IT")
        N = rows.basis.pivot(index="unit", columns="coordinate", values="value").fillna(0)
        moved = N @ rows.coordinates.set_index("coordinate")["value"]
        x = rows.allocations.set_index("unit")["amount"] + moved
        assert_array_equal(x.index, self.keys["unit"])
        assert_allclose(x, training.null_space_head(u.astype(float), *space), rtol=1e-14)
        assert len(rows.basis) == 5

    def test_a_32_bit_basis_is_refused(self):
        x_p, N = training.null_space(TOTAL, [10])
        with pytest.raises(ValueError, match="basis is float32"):
            training.null_space_rows(
                self.keys, np.zeros(2), x_p, np.float32(N), period="2026-11", pool="IT"
            )

    @pytest.mark.parametrize(
        ("logits", "complaint"), [(np.zeros((1, 3)), "shape"), ([0, np.nan, 0], "diverge")]
    )
    def test_a_batch_or_a_nan_is_refused(self, logits, complaint):
        with pytest.raises(ValueError, match=complaint):
            training.softmax_rows(self.keys, logits, period="2026-11", pool="IT")


Y = np.ones((4, 3))


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: training.penalty(Y, TOTAL, np.ones(4), 1), "last axis of b"),
        (lambda: training.penalty(Y, np.ones(3), [1], 1), "row for each identity"),
        (lambda: training.penalty(Y, GRID, np.ones(6), 1), "last axis of the amounts"),
        (lambda: training.update_multipliers(Y, TOTAL, [1], np.ones(4), 1), "the multipliers"),
        (lambda: training.project(Y, TOTAL, [1], weights=Y[:, :1]), "the weights"),
        (lambda: training.project(Y, TOTAL, [1], weights=Y, covariance=np.eye(3)), "not both"),
        (lambda: training.softmax_head(Y, np.ones(3)), "one for each example"),
        (lambda: training.null_space(TOTAL, [1], weights=[1, 0, 1]), "positive weight"),
        (lambda: training.null_space(TOTAL, [np.nan]), "finite"),
        (lambda: training.null_space_head(Y, *training.null_space(TOTAL, [1])), "the coordinates"),
    ],
)
def test_a_mistake_that_could_broadcast_or_pass_unseen_is_refused(mistake, complaint):
    with pytest.raises(ValueError, match=complaint):
        mistake()


def test_whole_numbers_are_refused_rather_than_truncated():
    with pytest.raises(TypeError, match="floating point"):
        training.project(np.array([8, 3, 1]), TOTAL, [10])
