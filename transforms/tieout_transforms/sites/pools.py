"""What a site works on: some pools of one stack."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tieout_transforms.constraints.structure import Structure, structure_of
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints, Mask, PoolRuns
from tieout_transforms.inputs.book import Book, ByPool, Terms
from tieout_transforms.inputs.tables import place
from tieout_transforms.problems import Problem, Refused

Message = str | Callable[[int], str]
"""The same words for all, or each one's by its position."""


@dataclass(frozen=True)
class Pools(PoolRuns):
    """Any number of pools: either each has one total, or they have a `structure`."""

    book: Book
    chosen: Index
    """Their positions in the book, ascending."""
    rows: pd.DataFrame
    """Their allocation rows: each pool's lines in key order, then any predicted subtotals."""
    offsets: Index
    """Pool `p` has `rows[offsets[p]:offsets[p + 1]]`."""
    lines: ByPool
    """The rows that are posted."""
    structure: Structure | None = None

    @classmethod
    def flat(cls, book: Book, chosen: Index) -> Self:
        lines = book.lines.among(chosen)
        return cls(book, chosen, lines.rows, lines.offsets, lines)

    @classmethod
    def structured(cls, book: Book, chosen: Index) -> Self:
        structure, lines = structure_of(book, chosen), book.lines.among(chosen)
        rows = lines.rows
        if not structure.is_line.all():
            order = np.empty(len(structure.is_line), np.int64)
            order[keys.sort_order(1 - structure.is_line)] = np.arange(len(order))
            rows = keys.concatenated([rows, book.predictions.of(chosen)]).take(order)
        return cls(book, chosen, rows.reset_index(drop=True), structure.offsets, lines, structure)

    def only(self, kept: Mask) -> Self:
        return (self.structured if self.structure else self.flat)(self.book, self.chosen[kept])

    def __len__(self) -> int:
        return len(self.chosen)

    @property
    def is_line(self) -> Mask:
        """Which rows are posted. The others are predicted subtotals."""
        return self.structure.is_line if self.structure else np.ones(len(self.rows), bool)

    def of_lines(self, values: Ints) -> Ints:
        """The lines' values, from a value for each row or for each line."""
        return values if len(values) == self.lines.offsets[-1] else values[self.is_line]

    @property
    def totals_minor(self) -> Ints:
        return self.terms.total_minor

    @cached_property
    def terms(self) -> Terms:
        return self.book.terms.of(self.chosen)

    def bounds_minor(self, *, non_negative: bool = False) -> tuple[Ints, Ints]:
        """The lines' floors and caps, with `fixed` as both. A missing one is ±`NO_BOUND`."""
        low, high = self.lines.bounds_minor
        return (np.maximum(low, 0) if non_negative else low), high

    def related(self, role: str) -> pd.DataFrame:
        return self.book.related[role].of(self.chosen)

    def spread(self, per_pool: Ints) -> Ints:
        """Repeats each pool's value for each of its rows."""
        return np.repeat(per_pool, self.sizes)

    def sums(self, per_row: Ints) -> Ints:
        """Each pool's sum over its lines: exact for whole numbers, and a float for floats."""
        per_line = self.of_lines(np.asarray(per_row))
        if per_line.dtype.kind == "f":
            return np.bincount(self.lines.pool, per_line, len(self))
        return integers.sums(per_line, self.lines.offsets)

    def name(self, pool: int) -> str:
        return str(self.book.names[self.chosen[pool]])

    def label(self, row: int) -> str:
        return keys.label(self.rows, row, self.book.dimensions)

    def shown(self, pool: int, minor: int) -> str:
        return self.book.shown(self.chosen[pool], minor)

    def problem(self, pool: int, message: str) -> Problem:
        return self.book.problem(self.chosen[pool], message)

    def refuse(self, failing: Mask, message: Message) -> None:
        """Refuses the pools where `failing` is true, if any. The other pools go on."""
        if failing.any():
            raise Refused(self.problem(pool, words) for pool, words in _said(failing, message))

    def refuse_rows(self, failing: Mask, message: Message) -> None:
        """Refuses the pools of the rows where `failing` is true, giving each row's place."""
        if failing.any():
            raise Refused(
                self.problem(self.pool[row], f"{self.label(row)} ({place(self.rows, row)}) {words}")
                for row, words in _said(failing, message)
            )


def _said(failing: Mask, message: Message) -> Iterator[tuple[int, str]]:
    for at in np.flatnonzero(failing).tolist():
        yield at, message if isinstance(message, str) else message(at)
