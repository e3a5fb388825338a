"""The `project` site, which moves the lines to the nearest amounts that tie."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, StrictBool

from tieout_transforms.constraints.structure import Structure
from tieout_transforms.exact import integers, numbers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Note
from tieout_transforms.projection import many_rules, one_total, past_errors
from tieout_transforms.projection.equalities import Metric
from tieout_transforms.sites.site import Guarantee, Site


class Projection(Site):
    """Moves the lines as little as possible, in a weighted sense, until they tie.

    The result is `x = y − W·A'·(A·W·A')⁻¹·(Ay − b)`, or the nearest such `x` inside the bounds.
    With `mint` weights this is the estimator of Wickramasuriya, Athanasopoulos and Hyndman (2019).

    Attributes:
        weights: What decides each line's part of the adjustment.
        non_negative: Whether no line may end below zero.
        history: How many earlier periods the `history` and `mint` weights use.
    """

    weights: Literal["proportional", "equal", "variance", "structural", "history", "mint"] = (
        "proportional"
    )
    non_negative: StrictBool = False
    history: int = Field(default=36, ge=3)

    guarantee: ClassVar[Guarantee] = "algebraic"
    holds_identities: ClassVar[bool] = True

    @property
    def periods_of_history(self) -> int:
        return self.history if self.weights in ("history", "mint") else 0

    @property
    def needs_structure(self) -> bool:
        return self.weights == "mint"

    @property
    def floors_at_zero(self) -> bool:
        return self.non_negative

    def apply(self, pools: PoolBatch, amounts: Amounts) -> Amounts:
        low, high = pools.bounds_minor(non_negative=self.non_negative)
        pools.refuse_rows(
            integers.with_values_at(np.zeros(len(pools.rows), bool), pools.is_line, low > high),
            "must be negative by its bounds, and the stack has non_negative = true. "
            "Change one of the two.",
        )
        if pools.structure is None:
            weights, notes = self.weights_of(pools, amounts)
            return replace(one_total.project(pools, amounts, weights, low, high), notes=notes)
        micro = amounts.recorded()
        metric, notes = self._metric(pools, pools.structure, micro)
        micro = many_rules.project(pools, pools.structure, micro, metric, low, high)
        return Amounts.of(micro, pools.offsets, notes)

    def weights_of(self, pools: PoolBatch, amounts: Amounts) -> tuple[Ints, tuple[Note, ...]]:
        if self.weights == "proportional":
            return np.abs(amounts.numerators()), ()
        if self.weights == "variance":
            return numbers.read_ratios(_variances(pools), pools.offsets)[0], ()
        if self.weights == "history":
            errors = past_errors.errors_of(pools, self.history)
            weights, _ = numbers.read_ratios(pd.Series(errors.mean_squares), pools.offsets)
            return weights, errors.notes
        return np.ones(len(pools.rows), np.int64), ()

    def _metric(
        self, pools: PoolBatch, structure: Structure, micro: Ints
    ) -> tuple[Metric, tuple[Note, ...]]:
        if self.periods_of_history:
            errors = past_errors.errors_of(pools, self.history)
            if self.weights == "history":
                return Metric.of(errors.mean_squares), errors.notes
            diagonal, factor, intensity = past_errors.shrunk_covariance(errors)
            shrinkage = Note(
                "mint", pools.name(0), f"MinT's shrinkage intensity is {intensity:.6f}."
            )
            return Metric(diagonal, factor), (*errors.notes, shrinkage)
        if self.weights == "variance":
            return Metric.of(numbers.floats(_variances(pools))), ()
        own = np.abs(micro) if self.weights == "proportional" else np.ones(len(micro))
        own = own.astype(np.float64)
        if self.weights != "equal":
            lines = structure.is_line
            own[~lines] = np.maximum(own[~lines], structure.predicted.matrix() @ own[lines])
        return Metric.of(own), ()


def _variances(pools: PoolBatch) -> pd.Series:
    column = pools.rows.get("variance", pd.Series(np.full(len(pools.rows), np.nan)))
    pools.refuse_rows(
        ~(numbers.floats(column) >= 0),
        'needs a `variance` of zero or more, as its stack has weights = "variance".',
    )
    return column
