"""A batch of pools with one stack, which is what sites and rounding work on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tieout_transforms.constraints.structure import Structure, structure_of
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints, Mask, PoolRuns
from tieout_transforms.inputs.period_data import ByPool, PeriodData, PoolTerms
from tieout_transforms.inputs.tables import row_location
from tieout_transforms.problems import Problem, Refused

Message = str | Callable[[int], str]
"""A message, or a function that gives one for each position."""


@dataclass(frozen=True)
class PoolBatch(PoolRuns):
    """The pools that a site is given. Either each has one total, or they have a `structure`."""

    data: PeriodData
    chosen: Index
    """The pools' positions in the period's data, ascending."""
    rows: pd.DataFrame
    """Their allocation rows: each pool's lines in key order, then any predicted subtotals."""
    offsets: Index
    """Pool `p` has `rows[offsets[p]:offsets[p + 1]]`."""
    lines: ByPool
    """The rows that are posted."""
    structure: Structure | None = None

    @property
    def book(self) -> PeriodData:
        """The period's data, for a user's site. `book.totals.rows` has the pools' own rows."""
        return self.data

    @classmethod
    def flat(cls, data: PeriodData, chosen: Index) -> Self:
        """Builds a batch in which each pool has just one total."""
        lines = data.lines.among(chosen)
        return cls(data, chosen, lines.rows, lines.offsets, lines)

    @classmethod
    def structured(cls, data: PeriodData, chosen: Index) -> Self:
        """Builds a batch with the pools' subtotals and identities."""
        structure, lines = structure_of(data, chosen), data.lines.among(chosen)
        rows = lines.rows
        if not structure.is_line.all():
            order = np.empty(len(structure.is_line), np.int64)
            order[keys.sort_order(1 - structure.is_line)] = np.arange(len(order))
            rows = keys.concat_frames([rows, data.predictions.of(chosen)]).take(order)
        return cls(data, chosen, rows.reset_index(drop=True), structure.offsets, lines, structure)

    def only(self, kept: Mask) -> Self:
        return (self.structured if self.structure else self.flat)(self.data, self.chosen[kept])

    def __len__(self) -> int:
        return len(self.chosen)

    @property
    def is_line(self) -> Mask:
        """Which rows are posted. The others are predicted subtotals."""
        return self.structure.is_line if self.structure else np.ones(len(self.rows), bool)

    def of_lines(self, values: Ints) -> Ints:
        """Returns the lines' values, from a value for each row or for each line."""
        return values if len(values) == self.lines.offsets[-1] else values[self.is_line]

    @property
    def totals_minor(self) -> Ints:
        """Each pool's total, in minor units."""
        return self.terms.total_minor

    @cached_property
    def terms(self) -> PoolTerms:
        return self.data.terms.of(self.chosen)

    def bounds_minor(self, *, non_negative: bool = False) -> tuple[Ints, Ints]:
        """Returns the lines' floors and caps, with `fixed` as both.

        A missing one is ±`NO_BOUND`.
        """
        low, high = self.lines.bounds_minor
        return (np.maximum(low, 0) if non_negative else low), high

    def related(self, role: str) -> pd.DataFrame:
        return self.data.related[role].of(self.chosen)

    def spread(self, per_pool: Ints) -> Ints:
        """Repeats each pool's value for each of its rows.

        Args:
            per_pool: An array with one value for each pool.

        Returns:
            An array with one value for each of `rows`.
        """
        return np.repeat(per_pool, self.sizes)

    def sums(self, per_row: Ints) -> Ints:
        """Adds values up by pool, over the lines alone.

        Args:
            per_row: An array with one value for each of `rows`.

        Returns:
            Each pool's sum, which is exact for whole numbers and a float for floats.
        """
        per_line = self.of_lines(np.asarray(per_row))
        if per_line.dtype.kind == "f":
            return np.bincount(self.lines.pool, per_line, len(self))
        return integers.sums(per_line, self.lines.offsets)

    def name(self, pool: int) -> str:
        return str(self.data.names[self.chosen[pool]])

    def label(self, row: int) -> str:
        return keys.label(self.rows, row, self.data.dimensions)

    def format_minor(self, pool: int, minor: int) -> str:
        return self.data.format_minor(self.chosen[pool], minor)

    def problem(self, pool: int, message: str) -> Problem:
        return self.data.problem(self.chosen[pool], message)

    def refuse(self, failing: Mask, message: Message) -> None:
        """Refuses some pools, if any are failing.

        The site is then run again on the others.

        Args:
            failing: Whether to refuse each pool.
            message: The reason, or a function that gives it from a pool's position.

        Raises:
            Refused: If any pool is failing.
        """
        if failing.any():
            raise Refused(self.problem(pool, words) for pool, words in _messages(failing, message))

    def refuse_rows(self, failing: Mask, message: Message) -> None:
        """Refuses the pools of the rows where `failing` is true, giving each row's place."""
        if failing.any():
            raise Refused(
                self.problem(
                    self.pool[row], f"{self.label(row)} ({row_location(self.rows, row)}) {words}"
                )
                for row, words in _messages(failing, message)
            )


def _messages(failing: Mask, message: Message) -> Iterator[tuple[int, str]]:
    for at in np.flatnonzero(failing).tolist():
        yield at, message if isinstance(message, str) else message(at)
