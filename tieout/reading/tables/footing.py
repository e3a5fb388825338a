"""Finds the rows that each total adds up: all that share its other keys, or a run of rows next to
it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.tables.figures import Figures
from tieout.reading.tables.file_rows import FileRows
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints, Mask

_MOST_BREAKS = 200
"""How many headings, gaps and subtotals away the rows of a total may begin."""
_LONGEST_RUN = 5000
"""How far above a total its rows may begin, where nothing marks the place."""


class Reach(IntEnum):
    """Which rows a total may close."""

    ALL = 0
    """Only all the rows that share its other keys."""
    TO_A_BREAK = 1
    """Also a run that begins or ends at a heading, a gap, a total or a change of key."""
    ANY_RUN = 2
    """Also any run just above it."""


class TotalRow(NamedTuple):
    position: int
    shared: tuple[str, ...]
    """The key columns in which it has an ordinary key."""
    reach: Reach


@dataclass
class Footed:
    """What each of some totals closes."""

    adds_up: Mask
    rows: Index
    """How many rows it closes that are not zero."""
    closes_group: Mask
    """Whether those are all that share its other keys."""
    closes_period: Mask
    """Whether they are all the rows of its period."""
    enclosed: Index
    """For each row of the file, how many of the totals have it among their rows, or would have
    if it were a line."""

    def or_else(self, other: "Footed") -> "Footed":
        """Returns this result, with that of `other` for the totals that do not add up here."""
        return Footed(
            self.adds_up | other.adds_up,
            np.where(self.adds_up, self.rows, other.rows),
            np.where(self.adds_up, self.closes_group, other.closes_group),
            np.where(self.adds_up, self.closes_period, other.closes_period),
            np.maximum(self.enclosed, other.enclosed),
        )


class Footing:
    """A file's figures, and the places where a run of its rows may begin."""

    def __init__(
        self,
        file: FileRows,
        figures: Figures,
        grouped_by: Sequence[str],
        totals: Sequence[TotalRow],
    ) -> None:
        """Prepares to add up a file's rows. A run may begin where a key of `grouped_by` changes."""
        self._file, self._figures, self._totals = file, figures, totals
        self._at = np.array([each.position for each in totals], np.int64)
        self._reach = np.array([each.reach for each in totals], np.int64)
        apart = ~(figures.known & file.used)
        apart[self._at] = True
        begins = apart | np.append(True, apart[:-1]) | file.after_gap()
        for name in ["period", *grouped_by]:
            begins[1:] |= np.diff(file.codes(name)) != 0
        self._breaks = np.append(np.flatnonzero(begins), len(begins))

    def foot(self, lines: Mask, enclosing: Mask) -> Footed:
        """Adds up the `lines` for each total. A total that is itself among them leaves itself
        out. Only the `enclosing` totals count towards `Footed.enclosed`."""
        figures, count = self._figures, len(self._at)
        debits = figures.net if figures.debits is None else figures.debits
        parts = np.stack([figures.net, debits, np.ones_like(debits), figures.nonzero]) * lines
        none = np.zeros(count, bool)
        found = Footed(
            none,
            np.zeros(count, np.int64),
            none.copy(),
            none.copy(),
            np.zeros(len(lines), np.int64),
        )
        self._by_keys(found, parts, enclosing)
        before = np.concatenate([np.zeros_like(parts[:, :1]), np.cumsum(parts, axis=1)], axis=1)
        self._by_runs(found, before, enclosing)
        return found

    def _take(self, found: Footed, which: Index, sums: Ints) -> Mask:
        """Notes which of these totals state their `sums`, and returns them."""
        net, debits, rows, nonzero = sums
        agree = self._figures.agree(self._at[which], net, debits, rows) & (rows > 0)
        found.adds_up[which[agree]], found.rows[which[agree]] = True, nonzero[agree]
        return np.asarray(agree, bool)

    def _by_keys(self, found: Footed, parts: Ints, enclosing: Mask) -> None:
        by_shared = defaultdict[tuple[str, ...], list[int]](list)
        periods = self._file.codes("period")
        for index, total in enumerate(self._totals):
            period = ("period",) * bool(periods[total.position] >= 0)
            for shared in dict.fromkeys([(*period, *total.shared), period, ()]):
                by_shared[shared].append(index)
        for shared in sorted(by_shared, key=len, reverse=True):
            which = np.array(by_shared[shared])
            if not len(which := which[~found.adds_up[which]]):
                continue
            group = pd.factorize(keys.row_keys([self._file.rows], shared)[0])[0]
            size, at = int(group.max()) + 1, self._at[which]
            sums = np.stack([integers.sums_by(part, group, size) for part in parts])
            own = sums[:, group[at]] - parts[:, at]
            agree = self._take(found, which, own)
            found.closes_group[which[agree]] = True
            found.closes_period[which[agree]] = (own[2] >= self._in_period(parts[2], at))[agree]
            agree = agree & enclosing[which]
            found.enclosed += np.bincount(group[at[agree]], minlength=size)[group]
            found.enclosed[at[agree]] -= 1

    def _in_period(self, is_line: Ints, at: Index) -> Index:
        """Returns how many other lines the period of each of these rows has, or the file if it has
        none."""
        periods, is_line = self._file.codes("period").astype(np.int64) + 1, is_line.astype(np.int64)
        counts = np.bincount(periods, is_line).astype(np.int64)
        counts[0] = is_line.sum()
        return np.asarray(counts[periods[at]] - is_line[at])

    def _by_runs(self, found: Footed, before: Ints, enclosing: Mask) -> None:
        """Tries each total against the runs of rows next to it.

        `before` has the sums of the lines above each position.
        """
        at, breaks = self._at, self._breaks
        edges = np.zeros(before.shape[1], np.int64)

        def take(which: Index, starts: Index, stops: Index) -> None:
            agree = (
                self._take(found, which, before[:, stops] - before[:, starts]) & enclosing[which]
            )
            np.add.at(edges, starts[agree], 1)
            np.add.at(edges, stops[agree], -1)

        # Any journal comes to nothing, so only a run from a break above explains a total of zero.
        nonzero, here = self._figures.nonzero[at], np.searchsorted(breaks, at)
        for step in range(1, _MOST_BREAKS):
            waiting = ~found.adds_up & (self._reach > Reach.ALL) & (here >= step)
            if not len(which := np.flatnonzero(waiting)):
                break
            take(which, breaks[here[which] - step], at[which])
        for step in range(2, _MOST_BREAKS):
            waiting = ~found.adds_up & (self._reach > Reach.ALL) & (here + step < len(breaks))
            if not len(which := np.flatnonzero(waiting & nonzero)):
                break
            take(which, at[which] + 1, breaks[here[which] + step])
        for index in np.flatnonzero(~found.adds_up & (self._reach == Reach.ANY_RUN) & nonzero):
            starts = np.arange(at[index] - 1, max(at[index] - _LONGEST_RUN, 0) - 1, -1)
            net, debits, rows, _ = before[:, at[[index]]] - before[:, starts]
            agree = self._figures.agree(np.full(len(starts), at[index]), net, debits, rows)
            if agree.any():
                take(np.array([index]), starts[[agree.argmax()]], at[[index]])
        found.enclosed += np.cumsum(edges)[:-1]
