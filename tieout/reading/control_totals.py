"""A file's own totals as controls on its rows: one may be missing, wrong or out of place."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain, pairwise

import numpy as np

from tieout.reading.cells import Mask, Positions, as_setting, quoted
from tieout.reading.claims import is_claimed
from tieout.reading.file_rows import SHOWN, FileRows
from tieout.reading.footing import RUNS
from tieout.reading.shape import InputShape
from tieout.reading.total_labels import Label, Suspects, is_bare
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Floats

_MOST_ROWS = 5000


def missed_controls(
    draft: FileRows, suspects: Suspects, added: dict[int, int], amounts: Floats, layout: InputShape
) -> dict[int, str]:
    """An extract's controls are its total rows that are plainly no accounts."""
    if draft.faults:
        return {}
    periods, accounts = draft.codes("period"), keys.text(draft.rows, "account")
    coded = 2 * accounts.categories.str.match(r"\d").sum() > len(accounts.categories)

    def is_control(at: int, label: Label) -> bool:
        if accounts.codes[at] < 0 or label.column != "account" or is_bare(label.text):
            return bool(accounts.codes[at] < 0 or label.column == "account")
        sure = not label.doubt or (coded and not label.text[0].isdigit())
        return bool(sure and not keys.matches(label.text, layout.source.ignore_accounts))

    figures = np.flatnonzero(np.isfinite(amounts) & ~draft.skipped)
    totals = {
        at: min(own).text
        for at in np.intersect1d(figures, list(suspects)).tolist()
        if (own := [label for label in suspects[at] if is_control(at, label)])
    }
    bare = [at for at, text in totals.items() if is_bare(text)]
    last = {periods[at]: at for at in bare}
    for at in last.values():
        # The last entity's rows come to nothing too, whatever is wrong with an earlier one's.
        is_grand = len(bare) == len(last) or "grand" in totals[at].lower()
        if is_grand and amounts[at] == 0 and at > figures[0]:
            added.pop(at, None)
    # Equal debits and credits at the foot of a trial balance need no label.
    if len(figures) and suspects.get(end := int(figures[-1])) == [] and amounts[end] == 0:
        totals[end] = ""
    controls = _ControlTotals(draft, layout, amounts, totals.keys() | added.keys())
    return controls.misses(totals, set(last.values()), added)


class _ControlTotals:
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
