"""Which of the rows that look like totals add up, and of how many rows each is the sum."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tieout.reading.cells import Mask
from tieout.reading.file_rows import FileRows
from tieout.reading.total_labels import Doubt, Suspects
from tieout_transforms.exact.integers import Floats
from tieout_transforms.inputs.roles import ALL

RUNS = 200
"""How many headings and subtotals away the rows of a total may begin."""


@dataclass(frozen=True)
class Footing:
    draft: FileRows
    keys: list[str]
    amounts: Floats
    slack: float
    """By how much each row may have been rounded for display."""

    def rows_added(self, suspects: Suspects) -> dict[int, int]:
        """For each suspect whose amount is the sum of other rows, how many rows those are."""
        draft = self.draft
        is_line = ~draft.skipped & np.isfinite(self.amounts)
        for name in self.keys:
            is_line &= (draft.rows[name] != ALL).to_numpy()
        # A doubtful label may be a real line, and so be part of a plainer total's sum.
        doubtful = [p for p, found in suspects.items() if found and min(found).doubt > Doubt.NONE]
        without = is_line.copy()
        without[list(suspects)] = False
        added = self._by_run(suspects, without) | self._by_keys(suspects, without)
        unexplained = (p for p in doubtful if p not in added)
        keyed = [p for p in unexplained if any(draft.codes(n)[p] >= 0 for n in self.keys)]
        tries = [tuple(doubtful), tuple(keyed)]
        if "value" in draft.rows:
            # A driver's foot may be as doubtful as a unit above it, such as "Total Rewards".
            feet = set({draft.codes("period")[p]: p for p in keyed}.values())
            tries.append(tuple(p for p in keyed if p not in feet))
        for lines in filter(None, dict.fromkeys(tries)):
            within = without.copy()
            within[list(lines)] = is_line[list(lines)]
            plain = {p: found for p, found in suspects.items() if not within[p]}
            added |= self._by_run(plain, within) | self._by_keys(plain, within)
        return added

    def _by_keys(self, suspects: Suspects, is_line: Mask) -> dict[int, int]:
        """Totals of all the lines that share the suspect's other keys, wherever those lines are."""
        codes = {name: self.draft.codes(name) for name in ["period", "currency", *self.keys]}
        amounts, shapes = self.amounts, defaultdict(list)
        for position, found in suspects.items():
            labelled = {label.column for label in found}
            shared = tuple(n for n in codes if n not in labelled and codes[n][position] >= 0)
            shapes[shared].append(position)
        added: dict[int, int] = {}
        for shared, positions in shapes.items():
            group = np.zeros(len(amounts), dtype=np.int64)
            for name in shared:
                group = pd.factorize(group * (len(amounts) + 1) + codes[name])[0]
            sums = np.bincount(group, np.where(is_line, amounts, 0))[group[positions]]
            counts = np.bincount(group, is_line)[group[positions]]
            agree = self._agree(amounts[positions], sums, counts)
            added |= {p: int(n) for p, n, ok in zip(positions, counts, agree, strict=True) if ok}
        return added

    def _by_run(self, suspects: Suspects, is_line: Mask) -> dict[int, int]:
        """Totals of the lines just above, back to a heading, a subtotal or the start of a pool."""
        starts = np.append(True, ~is_line[:-1])
        for name in ("period", "pool") if "amount" in self.draft.rows else ("period",):
            starts[1:] |= np.diff(self.draft.codes(name)) != 0
        firsts = np.flatnonzero(starts)
        sums = np.append(0, np.cumsum(np.where(is_line, self.amounts, 0)))
        counts = np.append(0, np.cumsum(is_line))
        added = {}
        for position in suspects:
            begins = firsts[: np.searchsorted(firsts, position)][-RUNS:]
            lengths = counts[position] - counts[begins]
            agree = self._agree(self.amounts[position], sums[position] - sums[begins], lengths)
            if agree.any():
                added[position] = int(lengths[agree][-1])
        return added

    def _agree(
        self, amount: float | Floats, sums: NDArray[np.generic], counts: NDArray[np.generic]
    ) -> Mask:
        lines = counts.astype(np.float64)
        close = np.isclose(sums.astype(np.float64), amount, rtol=1e-7, atol=self.slack * lines)
        return np.asarray((lines > 0) & close)
