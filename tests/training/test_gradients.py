"""The same functions under JAX and PyTorch: values, gradients and precision."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tieout import training


class Framework(NamedTuple):
    array: Callable
    run: Callable
    """Calls a function that returns a list, compiled where the framework compiles."""
    jacobian: Callable


@pytest.fixture(scope="module", params=["jax", "torch"])
def framework(request):
    library = pytest.importorskip(request.param, reason=f"{request.param} is not installed")
    if request.param == "torch":
        yield Framework(
            lambda value: library.tensor(value, requires_grad=True),
            lambda function, x: [result.detach() for result in function(x)],
            library.autograd.functional.jacobian,
        )
        return

    def run(function, x):
        # Each is called once, so optimising it would only take time.
        quickly = {"xla_backend_optimization_level": 0}
        return library.jit(function, compiler_options=quickly)(x)

    before = library.config.jax_enable_x64
    library.config.update("jax_enable_x64", True)
    yield Framework(
        library.numpy.asarray, run, lambda function, x: run(library.jacrev(function), x)
    )
    library.config.update("jax_enable_x64", before)


random = np.random.default_rng(3)
GRID = np.vstack([np.ones(6), np.repeat(np.eye(2), 3, axis=1), np.tile(np.eye(3), 2)])
Y = random.normal(1, 2, size=(2, 6))
B = random.uniform(0.5, 1, size=(2, 6)) @ GRID.T
ERRORS = random.normal(size=(12, 6))
SPACE = training.null_space(GRID, B)
HELD = np.array([0.0, 1, 2, 0, 3, 1])

FUNCTIONS = {
    "penalty": lambda y: training.penalty(y, GRID, B, 2.5),
    "lagrangian": lambda y: training.augmented_lagrangian(y, GRID, B, ERRORS[:2], 2.5),
    "multipliers": lambda y: training.update_multipliers(y, GRID, B, ERRORS[:2], 2.5),
    "softmax": lambda y: training.softmax_head(y, B[:, 0]),
    "predicted total": lambda y: training.softmax_head(y[:, 1:], y[:, 0]),
    "null space": lambda y: training.null_space_head(y[:, :2], *SPACE),
    "euclidean": lambda y: training.project(y, GRID, B),
    "proportional": lambda y: training.project(y, GRID, B, weights=abs(y)),
    "covariance": lambda y: training.project(y, GRID, B, covariance=ERRORS.T @ ERRORS),
    "non-negative": lambda y: training.project_non_negative(y, B[:, 0]),
    "non-negative, weighted": lambda y: training.project_non_negative(y, 20.0, weights=abs(y)),
    "non-negative, lines held": lambda y: training.project_non_negative(y, 9.0, weights=HELD),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_agree_with_finite_differences_in_numpy(framework, name):
    function, step = FUNCTIONS[name], 1e-6
    nudges = step * np.eye(Y.size).reshape(-1, *Y.shape)
    slopes = np.stack([function(Y + d) - function(Y - d) for d in nudges], axis=-1) / (2 * step)
    jacobian = np.asarray(framework.jacobian(function, framework.array(Y)))
    assert abs(slopes).max() > 0.1
    assert_allclose(jacobian.reshape(slopes.shape), slopes, atol=1e-6, equal_nan=False)


def test_float32_stays_float32_and_agrees_with_numpy(framework):
    y = framework.array(np.float32(Y))
    results = framework.run(lambda y: [function(y) for function in FUNCTIONS.values()], y)
    for (name, function), result in zip(FUNCTIONS.items(), results, strict=True):
        assert result.dtype == y.dtype, name
        assert_allclose(np.asarray(result), function(Y), 1e-5, 1e-5, equal_nan=False, err_msg=name)


def test_the_euclidean_jacobian_removes_the_uniform_part(framework):
    jacobian = framework.jacobian(
        lambda y: training.project(y, np.ones((1, 6)), [10.0]), framework.array(Y[0])
    )
    assert_allclose(np.asarray(jacobian), np.eye(6) - 1 / 6, atol=1e-15)


def test_a_models_output_is_written_without_detaching_it_first(framework):
    keys, logits = pd.DataFrame({"unit": ["A", "B"]}), framework.array(np.float32([0.5, -2]))
    rows = training.softmax_rows(keys, logits, period="2026-11", pool="IT")
    assert rows["amount"].tolist() == [0.5, -2]
