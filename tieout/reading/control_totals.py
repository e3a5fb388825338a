"""A file's own totals as controls on its rows: one may be missing, wrong or out of place."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain, pairwise

import numpy as np

from tieout.reading.cells import Mask, Positions, as_setting, quoted
from tieout.reading.claims import is_claimed
from tieout.reading.file_rows import SHOWN, FileRows
from tieout.reading.shape import InputShape
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Floats

RUNS = 200
"""How many headings and subtotals away the rows of a total may begin."""
_MOST_ROWS = 5000


class ControlTotals:
    """An extract's. A total may be of one side alone, have the other sign, be rounded for display,
    or take in rows that the settings leave out."""

    def __init__(
        self, draft: FileRows, layout: InputShape, amounts: Floats, sums: Collection[int]
    ) -> None:
        """`sums` are the rows that are totals, whether or not they are controls."""
        self._draft, self._layout, self._amounts = draft, layout, amounts
        self._periods = draft.codes("period")
        self._is_line: Mask = np.isfinite(amounts)
        self._is_line[list(sums)] = False
        self._breaks = np.flatnonzero(~self._is_line)

    def misses(
        self, totals: Mapping[int, str], last: Collection[int], added: dict[int, int]
    ) -> dict[int, str]:
        """What is wrong with each of the `totals` that closes a pool's accounts, or is among the
        `last` of their periods. Those that their rows explain join `added`."""
        faults: dict[int, str] = {}
        for above, at in pairwise([-1, *sorted(totals)]):
            own = self._lines(-1 if at in last else above, at, at)
            if at in added or len(faults) == SHOWN or not (at in last or self._has_cost(own)):
                continue
            if not (len(own) or self._amounts[at]):
                continue
            runs = chain([own], () if at in last else self._other_runs(at))
            if count := next(filter(None, (self._explained(each, at) for each in runs)), 0):
                added[at] = count
            else:
                own = own[~self._draft.skipped[own] & (self._draft.codes("account")[own] >= 0)]
                faults[at] = self._fault(totals[at], at, own)
        return faults

    def _lines(self, after: int, before: int, total: int) -> Positions:
        rows = after + 1 + np.flatnonzero(self._is_line[after + 1 : before])
        period = self._periods[total]
        return rows if period < 0 else rows[self._periods[rows] == period]

    def _has_cost(self, rows: Positions) -> bool:
        accounts = keys.used(keys.text(self._draft.rows, "account")[rows])
        return any(is_claimed(each, self._layout.source) for each in accounts)

    def _other_runs(self, at: int) -> Iterator[Positions]:
        """Back to each heading or total above it, or down to one below it. Any journal comes to
        nothing, so rows below do not explain a total of zero."""
        if self._amounts[at]:
            # They may begin after a line such as "Gross profit", which is not known for a total.
            above = self._lines(max(at - _MOST_ROWS, 0) - 1, at, at)[::-1]
            misses = np.abs(np.abs(np.cumsum(self._amounts[above])) - abs(self._amounts[at]))
            yield above[: int(misses.argmin()) + 1] if len(above) else above
        here = int(np.searchsorted(self._breaks, at))
        for after in [*self._breaks[:here][::-1][:RUNS].tolist(), -1]:
            yield self._lines(after, at, at)
        below = [*self._breaks[here + 1 :][:RUNS].tolist(), len(self._amounts)]
        for before in below if self._amounts[at] else ():
            yield self._lines(at, before, at)

    def _explained(self, rows: Positions, at: int) -> int:
        """How many of the rows come to the total, if they do."""
        unit = float(self._layout.source.scale or 1)
        for lines in (self._amounts[rows[~self._draft.skipped[rows]]], self._amounts[rows]):
            # Figures that were rounded for display stray by the root of their number.
            slack = np.sqrt(len(lines)) * (unit / 100 if (lines % unit).any() else unit)
            sides = np.abs([lines.sum(), lines[lines > 0].sum() or np.nan, np.abs(lines).sum()])
            if (np.abs(sides - abs(self._amounts[at])) <= slack).any():
                return len(lines)
        return 0

    def _fault(self, label: str, at: int, rows: Positions) -> str:
        setting = f"ignore_rows = [{as_setting(label)}] if it is not their total"
        remedy = self._layout.remedy(setting, "export the file again, whole")
        return (
            f"{quoted(label) if label else 'the last row'} comes to {self._amounts[at]:,.2f} net, "
            f"and the rows above it to {self._amounts[rows].sum():,.2f}, so one may be missing or "
            f"wrong. {remedy if label else 'Export the file again, whole, or delete that row.'}"
        )


def refuse_rows_below(
    draft: FileRows, layout: InputShape, totals: Mapping[int, int], amounts: Floats
) -> None:
    """Under a driver's grand total stand a budget or a change, and no more units. `totals` has how
    many rows each adds up."""
    periods, is_line = draft.codes("period"), ~draft.skipped & np.isfinite(amounts)
    for at in {periods[at]: at for at in sorted(totals)}.values():
        own = np.flatnonzero(is_line & (periods == periods[at]))
        if 1 < totals[at] == np.count_nonzero(own < at):
            for row in own[own > at].tolist():
                named = (keys.text(draft.rows, each)[row] for each in layout.dimensions)
                name = next((each for each in named if isinstance(each, str)), "")
                setting = f"ignore_rows = [{as_setting(name)}] to leave it out"
                remedy = layout.remedy(setting, "move it above the total, and add it to that")
                text = f"{quoted(name)} stands below the total, which leaves it out. {remedy}"
                draft.refuse(row, "below the total", text)
