"""Cuts a posting into journals that each balance in one entity's books and fit a line limit."""

from collections.abc import Iterator, Sized
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from tieout.export.export_lines import ExportLines, LinesRefused
from tieout.export.register import EntityCurrency
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Index, Ints

Part = TypeVar("Part", bound=Sized)


@dataclass(frozen=True)
class Journal:
    """One balanced journal entry of a vendor's file."""

    entity_currency: EntityCurrency
    reversal: bool
    lead: int
    """The position of the line that supplies the journal's own cells."""
    lines: Index
    """Each row's position in the posting."""
    minor: Ints
    """Each row's amount: its line's, or its part of a pool's credit or of a due-to."""
    pool_minor: Ints
    """Each row's amount in the pool's currency."""

    def __len__(self) -> int:
        return len(self.lines)


def journals(posting: ExportLines, leads: Index, most: int | None) -> list[Journal]:
    """Splits a posting into journals: for each currency and entity, its reversals and then its new
    lines.

    Lines share a journal only if they have the same lead line. A pool is split only where its leads
    differ, or where it has more than `most` lines.
    """
    is_credit, offsets = posting.credits, posting.pool_offsets
    credits = np.maximum.reduceat(np.where(is_credit, np.arange(len(posting)), -1), offsets[:-1])
    lines = np.flatnonzero((posting.minor != 0) & ~is_credit)
    if not len(lines):
        return []
    runs = np.searchsorted(offsets, lines, side="right") - 1
    alike = runs * (len(posting) + 1) + leads[lines]
    order = np.argsort(alike, kind="stable")
    lines = lines[order]
    starts = _cuts(posting.minor[lines], alike[order], most)
    ends, runs, firsts = np.append(starts[1:], len(lines)), runs[starts], lines[starts]

    # Each part that does not balance ends with as much of its run's credit as it needs.
    needy = np.add.reduceat(posting.minor[lines], starts) != 0
    for part in np.flatnonzero(needy & (credits[runs] < 0)):
        raise _cannot_cut(posting, lines[starts[part] : ends[part]])
    minor, pool_minor = (
        np.insert(each, ends[needy], -np.add.reduceat(each, starts)[needy])
        for each in (posting.minor[lines], posting.pool_minor[lines])
    )
    rows = np.insert(lines, ends[needy], credits[runs][needy])

    positions, bounds = np.arange(len(rows)), [0, *(ends + np.cumsum(needy)).tolist()]
    entity_currency = map(posting.entity_currencies.__getitem__, runs.tolist())
    keys = zip(
        entity_currency, posting.reversal[firsts].tolist(), leads[firsts].tolist(), strict=True
    )
    groups: dict[tuple[EntityCurrency, bool, int], list[Index]] = {}
    for key, (start, end) in zip(keys, pairwise(bounds), strict=True):
        groups.setdefault(key, []).append(positions[start:end])
    return [
        Journal(*key, rows[taken], minor[taken], pool_minor[taken])
        for key in sorted(groups, key=lambda key: key[0])
        for taken in map(np.concatenate, packed(groups[key], most))
    ]


def packed(parts: list[Part], most: int | None) -> Iterator[list[Part]]:
    """Yields the parts in order, as many together as have no more than `most` lines."""
    together: list[Part] = []
    count = 0
    for part in parts:
        if most and together and count + len(part) > most:
            yield together
            together, count = [], 0
        together.append(part)
        count += len(part)
    if together:
        yield together


def pool_amounts(posting: ExportLines, journals: list[Journal]) -> Ints:
    """Returns each row's amount in its pool's currency.

    A line that converts to nothing has no row, so the last part of its due-to takes what makes that
    add up to the ledger's.
    """
    lines = np.concatenate([each.lines for each in journals])
    amounts = np.concatenate([each.pool_minor for each in journals])
    gaps = posting.pool_minor - integers.sums_by(amounts, lines, len(posting))
    distinct, from_end = np.unique(lines[::-1], return_index=True)
    amounts[len(lines) - 1 - from_end] += gaps[distinct]
    return amounts


def _cannot_cut(posting: ExportLines, part: Index) -> LinesRefused:
    return LinesRefused(
        f"{posting.place(part[0])} and its entity's other lines in that pool add up to nothing, so "
        "they have no due-to line to balance a part of them, and the layout cannot keep them in "
        "one journal. Raise its line limit, change its `journal_columns`, or export to csv.",
        posting.rows.take(part),
    )


def _cuts(minor: Ints, groups: Index, most: int | None) -> Index:
    """Returns where each part starts.

    A group of lines that is too long for one journal is cut into parts that leave room for a
    credit.
    """
    starts = np.flatnonzero(np.diff(groups, prepend=groups[0] - 1))
    if most is None:
        return starts
    counts = np.diff(starts, append=len(groups))
    sizes = np.where(counts + (np.add.reduceat(minor, starts) != 0) <= most, counts, most - 1)
    within = np.arange(len(groups)) - np.repeat(starts, counts)
    return np.flatnonzero(within % np.repeat(sizes, counts) == 0)
