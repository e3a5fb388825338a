"""The ways of meeting the identities. The same code trains in JAX and is scored in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from array_api_compat import array_namespace

from benchmarks.experiment.tasks import Examples, Pool
from tieout.training import null_space_head, project, softmax_head
from tieout.training.arrays import Array

Head = Callable[[Array, Examples, Pool], Array]
"""Turns the network's outputs into each line's share. Outputs of zero leave the guess standing."""

Term = Literal["none", "penalty", "lagrangian"]


def plain(outputs: Array, examples: Examples, pool: Pool) -> Array:
    return examples.guess + pool.spread * outputs


def projected(outputs: Array, examples: Examples, pool: Pool) -> Array:
    return project(plain(outputs, examples, pool), pool.A, examples.b, weights=pool.spread**2)


def projected_equally(outputs: Array, examples: Examples, pool: Pool) -> Array:
    return project(plain(outputs, examples, pool), pool.A, examples.b)


def guess_alone(outputs: Array, examples: Examples, pool: Pool) -> Array:
    return examples.particular


def softmax(outputs: Array, examples: Examples, pool: Pool) -> Array:
    """A softmax for each known subtotal, scaled so that an output moves a line as in `plain`."""
    xp = array_namespace(outputs)
    logits = xp.log(examples.guess) + pool.spread / pool.size * outputs
    runs = xp.reshape(logits, (len(logits), pool.groups, -1))
    return xp.reshape(softmax_head(runs, examples.b[:, -pool.groups :]), logits.shape)


def in_null_space(outputs: Array, examples: Examples, pool: Pool) -> Array:
    return null_space_head(outputs, examples.particular, pool.basis)


@dataclass(frozen=True)
class Training:
    """What a network is trained through. Methods that agree on this share their networks."""

    head: Head
    term: Term = "none"
    strength: float = 0.0


@dataclass(frozen=True)
class Method:
    name: str
    training: Training | None
    """None where no network is used."""
    head: Head
    """What its predictions go through."""


STRENGTHS = (0.1, 1.0, 10.0, 100.0, 1000.0)
UNCONSTRAINED = Method("Unconstrained", Training(plain), plain)
METHODS = (
    UNCONSTRAINED,
    *(Method(f"Penalty {s:g}", Training(plain, "penalty", s), plain) for s in STRENGTHS),
    Method("Augmented Lagrangian", Training(plain, "lagrangian", 1.0), plain),
    Method("Projected afterwards", Training(plain), projected),
    Method("Projected afterwards, equal weights", Training(plain), projected_equally),
    Method("Projected in training", Training(projected), projected),
    Method("Softmax head", Training(softmax), softmax),
    Method("Null-space head", Training(in_null_space), in_null_space),
    Method("No network: the guess, projected", None, guess_alone),
)


def methods_for(pool: Pool) -> list[Method]:
    """All that apply: no softmax holds the rows and the columns of a grid at once."""
    return [method for method in METHODS if pool.groups or method.head is not softmax]


def outputs_for(head: Head, pool: Pool) -> int:
    return int(pool.basis.shape[1] if head is in_null_space else pool.basis.shape[0])
