"""Cuts a posting into journals that each balance in one currency and fit a line limit."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tieout.export.outgoing import Outgoing
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.journal.schema import credits


@dataclass(frozen=True)
class Journal:
    currency: str
    reversal: bool
    lead: int
    """The position of a line that has the cells which belong to the journal."""
    lines: Index
    """Each row's position in the posting."""
    minor: Ints
    """Each row's amount: its line's, or its part of a pool's credit."""

    def __len__(self) -> int:
        return len(self.lines)


def journals(posting: Outgoing, leads: Index, most: int | None) -> list[Journal]:
    """Each currency's reversals, then its new lines. Lines share a journal only if they share a
    lead. A pool is cut only where its leads differ, or it is too long for a journal."""
    currencies = posting.pools["currency"].tolist()
    minor, reversal = posting.minor, posting.reversal
    groups: dict[tuple[str, bool, int], list[Journal]] = {}
    is_credit = credits(posting.rows)
    runs = zip(
        currencies, pairwise(posting.pool_offsets), np.flatnonzero(is_credit).tolist(), strict=True
    )
    for currency, (start, end), credit in runs:
        lines = start + np.flatnonzero((minor[start:end] != 0) & ~is_credit[start:end])
        for lead in np.unique(leads[lines]).tolist():
            key = currency, bool(reversal[start]), lead
            parts = _parts(minor, lines[leads[lines] == lead], credit, most)
            groups.setdefault(key, []).extend(Journal(*key, *part) for part in parts)
    return [
        Journal(
            *key,
            np.concatenate([part.lines for part in parts]),
            np.concatenate([part.minor for part in parts]),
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


def _parts(
    minor: Ints, lines: Index, credit: int, most: int | None
) -> Iterator[tuple[Index, Ints]]:
    """Lines of one pool, each part with as much of the pool's credit as balances it."""
    fits = most is None or len(lines) + bool(minor[lines].sum()) <= most
    size = len(lines) if fits or most is None else most - 1
    for start in range(0, len(lines), size):
        part = lines[start : start + size]
        amounts = np.append(minor[part], -minor[part].sum())
        yield np.append(part, credit)[amounts != 0], amounts[amounts != 0]
