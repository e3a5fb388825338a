"""Cuts a posting into journals that each balance in one currency and fit a line limit."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tieout.export.posting import Posting
from tieout_transforms import keys
from tieout_transforms.integers import Index, Ints


@dataclass(frozen=True)
class Journal:
    currency: str
    reversal: bool
    lines: Index
    """Each row's position in the posting."""
    minor: Ints
    """Each row's amount: its line's, or its part of a pool's credit."""

    def __len__(self) -> int:
        return len(self.lines)


def journals(posting: Posting, most: int | None) -> list[Journal]:
    """Each currency's reversals, then its new lines. Only a pool too long for a journal is cut."""
    currencies = keys.text(posting.rows, "currency")[posting.pool_offsets[:-1]].tolist()
    minor, reversal = posting.minor, posting.reversal
    groups: dict[tuple[str, bool], list[Journal]] = {}
    for currency, (start, end) in zip(currencies, pairwise(posting.pool_offsets), strict=True):
        key = currency, bool(reversal[start])
        groups.setdefault(key, []).extend(
            Journal(*key, *part) for part in _parts(minor, start, end - 1, most)
        )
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


def _parts(minor: Ints, first: int, credit: int, most: int | None) -> Iterator[tuple[Index, Ints]]:
    """A pool's lines that are not zero, each part with as much of the credit as balances it."""
    lines = first + np.flatnonzero(minor[first:credit])
    fits = most is None or len(lines) + bool(minor[credit]) <= most
    size = max(len(lines), 1) if fits or most is None else most - 1
    for start in range(0, len(lines), size):
        part = lines[start : start + size]
        amounts = np.append(minor[part], -minor[part].sum())
        yield np.append(part, credit)[amounts != 0], amounts[amounts != 0]
