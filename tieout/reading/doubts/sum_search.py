"""Finds, by arithmetic alone, the rows of a table that are sums of its other rows.

Many tables are searched at once. `table` numbers each row's table, and never decreases. Floats
only find the places to look at: `adds_up` decides, in whole numbers.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.tables.sums import Rounding, adds_up
from tieout_transforms.exact.integers import Floats, Index, Mask

_FLOAT32_NOISE = 2e-7
_MOST_ROUNDING = 0.0101
_MOST = 0.75
_TYPED_ROWS = 500


class RowSum(NamedTuple):
    """A row that is the sum of the rows just above or below it."""

    total: int
    covered: Index


class SumSearch:
    """A search for sums among the rows of many tables. Rows that are zero or empty take no part."""

    def __init__(self, amounts: Floats, table: Index, real: Mask, exact_in: float = 0) -> None:
        """Prepares a search.

        `real` marks the rows that are never taken for sums. `exact_in` is the minor unit in which a
        ledger's balances are exact. Without it, figures may have been rounded to their last digit.
        """
        self._exact_in = exact_in
        self._position = np.flatnonzero(np.isfinite(amounts) & (amounts != 0))
        # Logits may be of any size, and their sums must not overflow.
        self._amounts = np.clip(amounts[self._position], -1e100, 1e100)
        self._real = real[self._position]
        begins = np.diff(table[self._position], prepend=-1) != 0
        self._table = np.cumsum(begins) - 1
        self._offsets = np.append(np.flatnonzero(begins), len(begins))
        self._sizes = np.diff(self._offsets)
        self._totals = np.bincount(self._table, self._amounts).astype(np.float64)

    def halves(self) -> Index:
        """Returns the rows that are the sum of all the others of their table, which has three or
        more."""
        return self._position[self._halves]

    def throughout(self) -> Index:
        """Returns the sums of the tables that would count every row twice: one row is the sum of
        all the others, or all or most of the rows divide into runs that each have their sum.

        A table that adds up to 1 or 100 is whole as it stands. So are three rows in a proportion
        that people choose, such as 50, 30 and 20, or 1, 2 and 3.
        """
        halves = self._halves
        if (three := self._sizes[self._table[halves]] == 3).any():
            halves = halves[~three | ~self._chosen_by_people(halves)]
        dividing = list[int]()
        if len(rows := np.flatnonzero(self._may_divide()[self._table])):
            few = SumSearch(
                self._amounts[rows], self._table[rows], self._real[rows], self._exact_in
            )
            divided = list(few._dividing())
            dividing = rows[[*divided, *few._mostly_grouped(divided)]].tolist()
        found = np.union1d(halves, [*dividing, *self._in_a_block()]).astype(np.int64)
        firsts = self._offsets[:-1]
        whole = np.zeros(len(firsts), bool)
        for round_figure in (1.0, 100.0):
            wanted = np.full(len(firsts), round_figure)
            whole |= self._agree(wanted, self._totals, self._sizes, firsts)
        return np.asarray(self._position[found[~whole[self._table[found]]]])

    def runs(self, at_least: int) -> Iterator[RowSum]:
        """Yields each row that is the sum of `at_least` or more rows next to it."""
        runs = self._runs
        for total, start, stop in runs[runs[:, 2] - runs[:, 1] >= at_least].tolist():
            yield RowSum(int(self._position[total]), self._position[start:stop])

    @cached_property
    def _halves(self) -> Index:
        others = self._row_totals - self._amounts
        rows = np.flatnonzero(_near(self._amounts, others) & ~self._real)
        counts = self._sizes[self._table[rows]] - 1
        agree = self._agree(self._amounts[rows], others[rows], counts, rows)
        return np.asarray(rows[agree & (counts > 1)])

    @cached_property
    def _row_totals(self) -> Floats:
        return np.repeat(self._totals, self._sizes)

    def _may_divide(self) -> Mask:
        """Returns which tables begin and end with what could be a run.

        Few do, by chance. For a table that a person may have typed, one end is enough.
        """
        ends, after = np.zeros(len(self._sizes), np.int64), self._row_totals - self._before
        after -= self._amounts
        sides = (self._before, self._offsets[:-1]), (after, self._offsets[1:] - 1)
        for beyond, outermost in sides:
            # A row is the sum of all beyond it, or the outermost is a sum of up to three levels.
            times = (beyond + self._amounts) / np.repeat(self._amounts[outermost], self._sizes) - 1
            rows = np.flatnonzero((times > 0.9) & (times < 3.1))
            rows = rows[_near(np.rint(times[rows]), times[rows])]
            rows = np.append(rows, np.flatnonzero(_near(self._amounts, beyond)))
            ends += np.bincount(self._table[rows], minlength=len(ends)) > 0
        return np.asarray(ends + (self._sizes <= _TYPED_ROWS) > 1)

    def _chosen_by_people(self, halves: Index) -> Mask:
        amounts, table = np.abs(self._amounts[halves]), self._table[halves]
        least = np.minimum.reduceat(np.abs(self._amounts), self._offsets[:-1])[table]
        digits = np.log10(2 * amounts)
        small = (amounts < 10) & (self._last_places[table] == 1)
        chosen = np.isclose(digits, np.rint(digits), 0, 1e-9) | np.isclose(amounts, 3 * least)
        # A row of 1 or 100 is what a column of shares adds up to.
        return np.asarray((chosen | small) & ~np.isin(amounts, (1, 100)))

    def _dividing(self) -> Iterator[int]:
        """Yields the sums of the tables that divide wholly into runs."""
        runs = self._runs
        several = runs[runs[:, 2] - runs[:, 1] > 1]
        tables = np.unique(self._table[several[:, 0]])
        rows = np.flatnonzero(np.isin(self._table, tables))
        # A sum of subtotals has each of its lines beside it twice, and a sum of those three times.
        higher = np.concatenate([self._search(rows, times) for times in (2, 3)])
        higher = higher[higher[:, 2] - higher[:, 1] >= 5, 0]
        runs = runs[np.isin(self._table[runs[:, 0]], tables)]
        # A group of one shows its figure twice, which is no sign of anything if it has one digit.
        digits = np.abs(self._amounts[runs[:, 0]]) / self._last_places[
            self._table[runs[:, 0]]
        ].clip(1e-9)
        runs = runs[(runs[:, 2] - runs[:, 1] > 1) | (digits >= 10)]
        steps = np.concatenate([runs, np.stack([higher, higher, higher], axis=1)])
        steps = steps[np.argsort(steps[:, :2].min(axis=1), kind="stable")]
        # For each table and each place reached in it: the most rows that runs of several cover on
        # the way there, and the sums passed, as a linked list.
        ways: dict[tuple[int, int], tuple[int, tuple[int, object] | None]] = {
            (table, int(self._offsets[table])): (0, None) for table in tables.tolist()
        }
        for table, (total, start, stop) in zip(
            self._table[steps[:, 0]].tolist(), steps.tolist(), strict=True
        ):
            if way := ways.get((table, min(total, start))):
                covered = way[0] + (stop - start if stop - start > 1 else 0)
                end = table, max(total + 1, stop)
                if covered > ways.get(end, (-1,))[0]:
                    ways[end] = covered, (total, way[1])
        for table in tables.tolist():
            covered, link = ways.get((table, int(self._offsets[table + 1])), (0, None))
            while covered > 2 and link:
                yield link[0]
                link = link[1]  # type: ignore[assignment]

    def _mostly_grouped(self, divided: list[int]) -> Iterator[int]:
        """Yields the sums of two or more groups beside a few rows that are in none, as a head
        office is.

        They all stand above their rows, or all below, and have two digits or more. Tables that have
        a row among the `divided` are left alone.
        """
        runs = self._runs
        table, lengths = self._table[runs[:, 0]], runs[:, 2] - runs[:, 1]
        telling = np.abs(self._amounts[runs[:, 0]]) >= 10 * self._last_places[table]
        telling &= (lengths > 1) & (self._sizes[table] <= _TYPED_ROWS)
        telling &= ~np.isin(table, self._table[divided])
        groups = defaultdict[tuple[int, bool], list[tuple[int, int, int]]](list)
        # Longest first: a line inside a group may be the sum of its neighbours by chance.
        for total, start, stop in runs[telling][
            np.argsort(-lengths[telling], kind="stable")
        ].tolist():
            own = groups[self._table[total], total < start]
            first, end = min(total, start), max(total + 1, stop)
            if all(end <= begins or ends <= first for _, begins, ends in own):
                own.append((total, first, end))
        for (at, _), own in groups.items():
            covered = sum(end - first for _, first, end in own)
            if len(own) > 1 and covered >= _MOST * self._sizes[at]:
                yield from (total for total, _, _ in own)

    def _in_a_block(self) -> Iterator[int]:
        """Yields the subtotals that stand together above or below their lines, in the same
        order."""
        through = self._before + self._amounts
        misses = np.abs(2 * through - self._row_totals)
        rows = np.flatnonzero(misses <= np.abs(self._row_totals) * _FLOAT32_NOISE)
        splits = defaultdict(list)
        for row in rows[self._sizes[self._table[rows]] >= 6].tolist():
            splits[self._table[row]].append(row + 1)
        for table, (split, *_) in splits.items():
            start, stop = self._offsets[table : table + 2]
            sums, lines = sorted([range(start, split), range(split, stop)], key=len)
            if 2 <= len(sums) <= min(len(lines) // 2, 100) and not self._real[sums].any():
                wanted, reached = np.cumsum(self._amounts[sums]), np.cumsum(self._amounts[lines])
                pairs = np.broadcast_arrays(wanted[:, None], reached, 1, start)
                matches = self._agree(*map(np.ravel, pairs)).reshape(len(sums), len(lines))
                ends = matches.argmax(axis=1)
                if matches.any(axis=1).all() and (np.diff(ends, prepend=-1) > 1).all():
                    yield from sums

    @cached_property
    def _runs(self) -> Index:
        return self._search(np.arange(len(self._amounts)), 1)

    def _search(self, rows: Index, times: int) -> Index:
        """Returns those of `rows` whose neighbours add up to so many times their amount: for each,
        the row, and where its neighbours start and stop."""
        rows = rows[~self._real[rows]]
        table, amounts, before = self._table[rows], self._amounts[rows], self._before[rows]
        found = [np.zeros((0, 3), np.int64)]
        for side in (-1, 1) if len(rows) else ():
            near = before + amounts if side > 0 else before
            far, place = self._nearest(table, near + side * times * amounts)
            start, stop = (rows + 1, place) if side > 0 else (place, rows)
            fits = self._agree(amounts, side * (far - near) / times, stop - start, rows)
            found.append(np.stack([rows, start, stop], axis=1)[fits & (stop > start)])
        return np.concatenate(found)

    @cached_property
    def _before(self) -> Floats:
        """The sum of the rows above each row in its table."""
        through = pd.Series(self._amounts).groupby(self._table, sort=False).cumsum().to_numpy()
        return np.asarray(through - self._amounts)

    @cached_property
    def _boundaries(self) -> tuple[Floats, Floats, Index]:
        """Every place between rows, in order of table and running sum: a key that sorts so, the
        running sum, and the place."""
        ends = self._offsets[1:]
        table = np.insert(self._table, ends, np.arange(len(ends)))
        sums = np.insert(self._before, ends, self._totals)
        keys = self._keys(table, sums)
        order = np.argsort(keys, kind="stable")
        return keys[order], sums[order], (np.arange(len(sums)) - table)[order]

    def _keys(self, table: Index, sums: Floats) -> Floats:
        gross = np.bincount(self._table, np.abs(self._amounts))
        return np.asarray(8 * table + np.clip(sums / gross[table], -1.5, 1.5))

    def _nearest(self, table: Index, wanted: Floats) -> tuple[Floats, Index]:
        """Returns the running sum of each table that is nearest to `wanted`, and its place."""
        keys, sums, places = self._boundaries
        sought = self._keys(table, wanted)
        at = np.clip(np.searchsorted(keys, sought), 1, len(keys) - 1)
        at -= sought - keys[at - 1] < keys[at] - sought
        return sums[at], places[at]

    @cached_property
    def _last_places(self) -> Floats:
        """For each table, the unit of the last decimal place that any of its rows uses."""
        return np.minimum.reduceat(last_place(self._amounts), self._offsets[:-1])

    def _agree(self, amounts: Floats, sums: Floats, counts: Index, rows: Index) -> Mask:
        """Returns whether each amount is the sum of so many rows of the table of one of `rows`."""
        agree, near = np.zeros(len(amounts), bool), np.flatnonzero(_near(amounts, sums))
        if len(near):
            size, shown = np.abs(amounts[near]), self._last_places[self._table[rows[near]]]
            # A model's output may be in 32-bit floats, which hold seven digits.
            unit = np.maximum(shown, 10.0 ** (np.floor(np.log10(np.maximum(size, 1e-300))) - 6))
            is_exact = (shown > 0) & (shown <= self._exact_in) & (size < shown * 2**53)
            unit = np.where(is_exact, shown, unit)
            total, added = (np.rint(each[near] / unit).astype(np.int64) for each in (amounts, sums))
            own_digit = np.rint(last_place(size) / unit).astype(np.int64)
            rounding = Rounding(1 * ~is_exact, own_digit * ~is_exact, shown == 1)
            agree[near] = adds_up(total, added, counts[near], rounding)
        return np.asarray(agree)


def is_parent(name: str, children: list[str]) -> bool:
    """Returns whether each of `children` goes on from `name` after a separator, as in
    "North/Leeds"."""
    return all(
        child.startswith(name) and len(child) > len(name) and not child[len(name)].isalnum()
        for child in children
    )


def _near(amounts: Floats, sums: Floats) -> Mask:
    """Returns whether amounts and sums are close enough that any rounding could make them agree."""
    return np.abs(amounts - sums) <= np.abs(amounts) * _MOST_ROUNDING


def last_place(amounts: Floats) -> Floats:
    """Returns the unit of each amount's last decimal place: 1 for a whole number, 0.01 for cents,
    and 0 beyond six decimals."""
    places, rows = np.zeros(len(amounts)), np.arange(len(amounts))
    for decimals in range(7):
        scaled = amounts[rows] * 10**decimals
        whole = np.abs(scaled - np.rint(scaled)) <= np.abs(scaled) * 1e-14
        places[rows[whole]], rows = 10.0**-decimals, rows[~whole]
    return places
