"""What a site works on: some pools of one stack."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tieout_transforms.constraints.structure import Structure, structure_of
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.inputs.book import Book, Terms
from tieout_transforms.inputs.tables import place
from tieout_transforms.problems import Problem, Refused


@dataclass(frozen=True)
class Pools:
    """Either any number of pools that each have one total, or one pool with a `structure`."""

    book: Book
    chosen: Index
    """Their positions in the book, ascending."""
    rows: pd.DataFrame
    """Their allocation rows: each pool's lines in key order, then any predicted subtotals."""
    offsets: Index
    """Pool `p` has `rows[offsets[p]:offsets[p + 1]]`."""
    structure: Structure | None = None

    @classmethod
    def flat(cls, book: Book, chosen: Index) -> Self:
        offsets = np.concatenate([[0], np.cumsum(book.lines.sizes[chosen])])
        return cls(book, chosen, book.lines.of(chosen), offsets)

    @classmethod
    def structured(cls, book: Book, pool: int) -> Self:
        chosen = np.array([pool])
        rows = keys.concatenated([book.lines.of(chosen), book.predictions.of(chosen)])
        return cls(book, chosen, rows, np.array([0, len(rows)]), structure_of(book, pool))

    def __len__(self) -> int:
        return len(self.chosen)

    @cached_property
    def sizes(self) -> Index:
        return np.diff(self.offsets)

    @property
    def lines(self) -> int:
        """How many of the rows, from the first, are posted."""
        return self.structure.lines if self.structure else len(self.rows)

    @property
    def line_offsets(self) -> Index:
        return np.minimum(self.offsets, self.lines)

    @property
    def totals_minor(self) -> Ints:
        return self.terms.total_minor

    @cached_property
    def terms(self) -> Terms:
        return self.book.terms.of(self.chosen)

    def bounds_minor(self, *, non_negative: bool = False) -> tuple[Ints, Ints]:
        """The lines' floors and caps, with `fixed` as both. A missing one is ±`NO_BOUND`."""
        low, high = (
            self.rows[side].to_numpy()[: self.lines] for side in ("low_minor", "high_minor")
        )
        return (np.maximum(low, 0) if non_negative else low), high

    def related(self, role: str) -> pd.DataFrame:
        return self.book.related[role].of(self.chosen)

    def spread(self, per_pool: Ints) -> Ints:
        """Repeats each pool's value for each of its rows."""
        return np.repeat(per_pool, self.sizes)

    def sums(self, per_row: Ints) -> Ints:
        """Each pool's sum over its lines: exact for whole numbers, and a float for floats."""
        per_row = np.asarray(per_row)
        if per_row.dtype.kind == "f":
            pool = self.spread(np.arange(len(self)))[: self.lines]
            return np.bincount(pool, per_row[: self.lines], len(self))
        return integers.sums(per_row, self.line_offsets)

    def name(self, pool: int) -> str:
        return str(self.book.names[self.chosen[pool]])

    def label(self, row: int) -> str:
        return keys.label(self.rows, row, self.book.dimensions)

    def shown(self, pool: int, minor: int) -> str:
        return self.book.shown(self.chosen[pool], minor)

    def problem(self, pool: int, message: str) -> Problem:
        return self.book.problem(self.chosen[pool], message)

    def refuse(self, failing: Mask, message: Callable[[int], str]) -> None:
        """Refuses the pools where `failing` is true, if any. The other pools go on."""
        if failing.any():
            raise Refused([self.problem(p, message(p)) for p in np.flatnonzero(failing).tolist()])

    def refuse_rows(self, failing: Mask, message: Callable[[int], str]) -> None:
        """Refuses the pools of the rows where `failing` is true, giving each row's place."""
        if failing.any():
            pool = self.spread(np.arange(len(self)))
            raise Refused(
                self.problem(
                    pool[row], f"{self.label(row)} ({place(self.rows, row)}) {message(row)}"
                )
                for row in np.flatnonzero(failing).tolist()
            )
