"""One small network, and the one loop that trains it for every method."""

import time
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from array_api_compat import array_namespace

from benchmarks.experiment.methods import Head, Term, Training, outputs_for
from benchmarks.experiment.tasks import Examples, Pool, Task
from tieout.training import augmented_lagrangian, penalty, update_multipliers
from tieout.training.arrays import Array

Layers = list[tuple[Array, Array]]


@dataclass(frozen=True)
class Budget:
    """What every method may spend on one task and seed."""

    decays: tuple[float, ...]
    rates: tuple[float, ...] = (0.01, 0.03)
    hidden: tuple[int, ...] = (32, 32)
    batch: int = 64
    rounds: int = 20
    """The augmented Lagrangian updates its multipliers after each."""
    steps_a_round: int = 100


class Fit(NamedTuple):
    layers: Layers
    rate: float
    decay: float
    cpu_seconds: float


def forward(layers: Layers, features: Array) -> Array:
    xp = array_namespace(features)
    for weights, bias in layers[:-1]:
        features = xp.tanh(features @ weights + bias)
    weights, bias = layers[-1]
    return features @ weights + bias


class Trainer:
    """Trains on tasks with the identities of `pool`, compiling each method only once."""

    def __init__(self, pool: Pool, budget: Budget) -> None:
        self._pool, self._budget = pool, budget
        self._compiled: dict[tuple[Head, Term], Any] = {}

    def candidates(self, training: Training, task: Task, seed: int) -> list[Fit]:
        """A network for each learning rate and weight decay.

        For one seed, every method has the same initial weights and sees the same batches.
        """
        budget, pool, random = self._budget, task.pool, np.random.default_rng(seed)
        count, inputs = task.train.features.shape
        layers = [
            (random.normal(size=shape) / np.sqrt(shape[0]), np.zeros(shape[1]))
            for shape in pairwise((inputs, *budget.hidden))
        ]
        outputs = outputs_for(training.head, pool)
        layers.append((np.zeros((budget.hidden[-1], outputs)), np.zeros(outputs)))
        batches = random.integers(count, size=(budget.rounds, budget.steps_a_round, budget.batch))
        scales = pool.spread, pool.size, pool.basis
        given = jax.device_put((layers, task.train, scales, batches, training.strength))

        key = training.head, training.term
        if key not in self._compiled:
            loop = jax.jit(self._train, static_argnums=(0, 1))
            self._compiled[key] = loop.lower(*key, *given, 0.0, 0.0).compile()
        fits = []
        for rate, decay in product(budget.rates, budget.decays):
            started = time.process_time()
            trained = jax.device_get(self._compiled[key](*given, rate, decay))
            fits.append(Fit(trained, rate, decay, time.process_time() - started))
        return fits

    def _train(
        self,
        head: Head,
        term: Term,
        layers: Layers,
        train: Examples,
        scales: tuple[Array, Array, Array],
        batches: Array,
        strength: Array,
        rate: Array,
        decay: Array,
    ) -> Layers:
        pool = Pool(self._pool.A, self._pool.groups, *scales)
        steps = batches.shape[0] * batches.shape[1]

        def identities(x: Array, examples: Examples) -> tuple[Array, Array, Array]:
            # An identity is measured in its lines' spread, as the error is, so a strength means the
            # same on every task. That unit varies by seed and A must be constant, so A goes first.
            unit = jnp.sqrt(pool.A**2 @ pool.spread**2)
            return x @ pool.A.T / unit, np.eye(len(pool.A)), examples.b / unit

        def loss(layers: Layers, examples: Examples, multipliers: Array) -> Array:
            x = head(forward(layers, examples.features), examples, pool)
            value = jnp.sum(((x - examples.actual) / pool.spread) ** 2, axis=-1)
            if term == "penalty":
                value += penalty(*identities(x, examples), strength)
            elif term == "lagrangian":
                value += augmented_lagrangian(*identities(x, examples), multipliers, strength)
            return jnp.mean(value)

        def one_round(carried: tuple[_Adam, Array], batches: Array) -> tuple[Any, None]:
            adam, multipliers = carried

            def one_step(adam: _Adam, rows: Array) -> tuple[_Adam, None]:
                examples = Examples(*(column[rows] for column in train))
                gradient = jax.grad(loss)(adam.layers, examples, multipliers[rows])
                cooled = rate * (1 + jnp.cos(jnp.pi * adam.steps / steps)) / 2
                return adam.step(gradient, cooled, decay), None

            adam, _ = jax.lax.scan(one_step, adam, batches)
            if term == "lagrangian":
                x = head(forward(adam.layers, train.features), train, pool)
                multipliers = update_multipliers(*identities(x, train), multipliers, strength)
            return (adam, multipliers), None

        zeros = jax.tree.map(jnp.zeros_like, layers)
        start = _Adam(layers, zeros, zeros, jnp.zeros(())), jnp.zeros_like(train.b)
        (adam, _), _ = jax.lax.scan(one_round, start, batches)
        return adam.layers


class _Adam(NamedTuple):
    """Adam with decoupled weight decay (AdamW), at its usual constants."""

    layers: Layers
    mean: Layers
    square: Layers
    steps: Array

    def step(self, gradient: Layers, rate: Array, decay: Array) -> "_Adam":
        steps = self.steps + 1
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, self.mean, gradient)
        square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g**2, self.square, gradient)

        def move(value: Array, m: Array, s: Array) -> Array:
            direction = m / (1 - 0.9**steps) / (jnp.sqrt(s / (1 - 0.999**steps)) + 1e-8)
            return value - rate * (direction + decay * value)

        return _Adam(jax.tree.map(move, self.layers, mean, square), mean, square, steps)
