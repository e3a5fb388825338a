"""The allocation problems: synthetic pools, and Australian prescription costs."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.training import null_space
from tieout.training.arrays import Array, Floats

SYNTHETIC_LINES = 32
SYNTHETIC_GROUPS = (1, 4, 8, 16)
PBS_KNOWN = ("total", "subtotals", "grid")


class Examples(NamedTuple):
    """A row for each example. All but `features` and `total` are shares of the example's total."""

    features: Array
    guess: Array
    """What is expected of each line before the network speaks."""
    particular: Array
    """The guess, projected onto the identities."""
    b: Array
    actual: Array
    total: Array


class Pool(NamedTuple):
    """What every example of a task has in common."""

    A: Floats
    groups: int
    """The lines fall into this many equal runs, whose subtotals are known. Zero in a grid."""
    spread: Array
    """The root mean square error of each line's guess in training: the unit of the loss."""
    size: Array
    """Each line's mean share in training."""
    basis: Array


@dataclass(frozen=True)
class Task:
    data: str
    pool: Pool
    train: Examples
    validation: Examples
    test: Examples

    @property
    def identities(self) -> int:
        """How many of the identities are independent."""
        return int(np.linalg.matrix_rank(self.pool.A))


def synthetic(groups: int, seed: int) -> Task:
    """Lines that follow eight drivers through a random network, with 5% noise of their own.

    A seed gives the same amounts whatever `groups` is: only what is known about them changes.
    """
    random, n = np.random.default_rng(seed), SYNTHETIC_LINES
    train, validation, test = 512, 256, 1024
    drivers = random.normal(size=(train + validation + test, 8))
    effect = np.tanh(drivers @ random.normal(size=(8, 16)) / 2) @ random.normal(size=(16, n))
    noise = random.normal(size=effect.shape)
    size = 150_000 * random.lognormal(sigma=0.5, size=n)
    amounts = np.round(size * (1 + 0.15 * effect / effect.std(axis=0) + 0.05 * noise), 2)

    guess = np.broadcast_to(amounts[:train].mean(axis=0), amounts.shape)
    level = amounts.sum(axis=1, keepdims=True) / guess.sum(axis=1, keepdims=True)
    features = np.hstack([drivers, level])
    return _task("Synthetic", amounts, guess, features, _runs(n, groups), groups, train, validation)


def pbs(folder: Path, known: str) -> Task:
    """Each month's cost, over 4 kinds of payment × 15 groups of drugs (ATC1).

    The guess is the same month a year before. The network sees how far last month was from its own
    guess, and the time of year. The last 36 months are held out, and the 24 before them validate.
    """
    rows = pd.read_parquet(folder / "pbs.parquet").astype({"cost": float})
    table = rows.pivot_table("cost", "month", ["concession", "type", "atc1"], aggfunc="sum")
    amounts = np.round(table.to_numpy(), 2)
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    angle = 2 * np.pi * np.arange(13, len(amounts)) / 12
    features = np.column_stack([shares[12:-1] - shares[:-13], np.sin(angle), np.cos(angle)])
    A, groups = {
        "total": (_runs(60, 1), 1),
        "subtotals": (_runs(60, 4), 4),
        "grid": (np.vstack([_runs(60, 4), np.tile(np.eye(15), 4)]), 0),
    }[known]
    # A line that was empty a year before is guessed at a dollar, since a logit needs a logarithm.
    guess = np.maximum(amounts[1:-12], 1)
    return _task("PBS", amounts[13:], guess, features, A, groups, len(features) - 60, 24)


def _runs(lines: int, groups: int) -> Floats:
    """The total and then, redundantly, the subtotal of every run of lines."""
    total = np.ones((1, lines))
    if groups == 1:
        return total
    return np.vstack([total, np.repeat(np.eye(groups), lines // groups, axis=1)])


def _task(
    data: str,
    amounts: Floats,
    guess: Floats,
    features: Floats,
    A: Floats,
    groups: int,
    train: int,
    validation: int,
) -> Task:
    total = amounts.sum(axis=1, keepdims=True)
    actual, guess = amounts / total, guess / guess.sum(axis=1, keepdims=True)
    b = actual @ A.T
    spread = np.sqrt(np.mean((actual - guess)[:train] ** 2, axis=0))
    particular, basis = null_space(A, b, near=guess, weights=spread**2)

    # Every method is shown the known subtotals, so none wins merely by being told more.
    features = np.hstack([features, (b - guess @ A.T)[:, 1:]])
    features = (features - features[:train].mean(axis=0)) / features[:train].std(axis=0)
    columns = (features, guess, particular, b, actual, total)
    parts = slice(train), slice(train, train + validation), slice(train + validation, None)
    return Task(
        data,
        Pool(A, groups, spread, actual[:train].mean(axis=0), basis),
        *(Examples(*(column[part] for column in columns)) for part in parts),
    )
