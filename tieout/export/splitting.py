"""Cuts a posting into journals that each balance in one entity's books and fit a line limit."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tieout.export.outgoing import Outgoing, Unfit
from tieout.export.register import OwnBooks
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Index, Ints


@dataclass(frozen=True)
class Journal:
    books: OwnBooks
    reversal: bool
    lead: int
    """The position of a line that has the cells which belong to the journal."""
    lines: Index
    """Each row's position in the posting."""
    minor: Ints
    """Each row's amount: its line's, or its part of a pool's credit or of a due-to."""
    pool_minor: Ints
    """The same in the pool's currency."""

    def __len__(self) -> int:
        return len(self.lines)


def journals(posting: Outgoing, leads: Index, most: int | None) -> list[Journal]:
    """The reversals of each currency and entity, then its new lines. Lines share a journal only if
    they share a lead. A pool is cut only where its leads differ, or it is too long for one."""
    minor, pool_minor, reversal = posting.minor, posting.pool_minor, posting.reversal
    groups: dict[tuple[OwnBooks, bool, int], list[Journal]] = {}
    is_credit, offsets = posting.credits, posting.pool_offsets
    credits = np.maximum.reduceat(np.where(is_credit, np.arange(len(posting)), -1), offsets[:-1])
    for books, (start, end), credit in zip(posting.books, pairwise(offsets), credits, strict=True):
        lines = start + np.flatnonzero((minor[start:end] != 0) & ~is_credit[start:end])
        for lead in np.unique(leads[lines]).tolist():
            key = books, bool(reversal[start]), lead
            for part in _parts(minor, lines[leads[lines] == lead], most):
                rows, amounts, in_pool = part, minor[part], pool_minor[part]
                if total := amounts.sum():
                    if credit < 0:
                        raise _cannot_cut(posting, part)
                    rows, amounts = np.append(part, credit), np.append(amounts, -total)
                    in_pool = np.append(in_pool, -in_pool.sum())
                groups.setdefault(key, []).append(Journal(*key, rows, amounts, in_pool))
    return [
        Journal(
            *key,
            np.concatenate([part.lines for part in parts]),
            np.concatenate([part.minor for part in parts]),
            np.concatenate([part.pool_minor for part in parts]),
        )
        for key in sorted(groups, key=lambda key: key[0])
        for parts in packed(groups[key], most)
    ]


def packed(parts: list[Journal], most: int | None) -> Iterator[list[Journal]]:
    """The parts in order, as many together as have no more than `most` lines."""
    together: list[Journal] = []
    count = 0
    for part in parts:
        if most and together and count + len(part) > most:
            yield together
            together, count = [], 0
        together.append(part)
        count += len(part)
    if together:
        yield together


def pool_amounts(posting: Outgoing, journals: list[Journal]) -> Ints:
    """Each row's amount in its pool's currency. A line that converts to nothing has no row, so the
    last part of its due-to takes what makes that add up to the ledger's."""
    lines = np.concatenate([each.lines for each in journals])
    amounts = np.concatenate([each.pool_minor for each in journals])
    gaps = posting.pool_minor - integers.sums_by(amounts, lines, len(posting))
    distinct, from_end = np.unique(lines[::-1], return_index=True)
    amounts[len(lines) - 1 - from_end] += gaps[distinct]
    return amounts


def _cannot_cut(posting: Outgoing, part: Index) -> Unfit:
    return Unfit(
        f"{posting.place(part[0])} and its entity's other lines in that pool add up to nothing, so "
        "they have no due-to line to balance a part of them, and the layout cannot keep them in "
        "one journal. Raise its line limit, change its `journal_columns`, or export to csv.",
        posting.rows.take(part),
    )


def _parts(minor: Ints, lines: Index, most: int | None) -> Iterator[Index]:
    """Lines of one run, in parts that leave room for as much of its credit as balances them."""
    fits = most is None or len(lines) + bool(minor[lines].sum()) <= most
    size = len(lines) if fits or most is None else most - 1
    for start in range(0, len(lines), size):
        yield lines[start : start + size]
