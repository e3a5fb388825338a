"""Decides which rows are totals, and refuses each that does not equal the rows that it closes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import Positions
from tieout.reading.spec import InputSpec
from tieout.reading.tables.figures import Figures
from tieout.reading.tables.file_rows import Fate, FileRows
from tieout.reading.tables.footing import Footed, Footing, Reach, TotalRow
from tieout.reading.tables.sums import adds_up
from tieout.reading.tables.total_candidates import Candidate, Certainty
from tieout.reading.tables.total_labels import name_key
from tieout.reading.tables.total_mismatches import tell_mismatches
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.tables import IN_A_TOTAL, LABELLED_SUM, NAMED_TOTAL

_PASSES = 5
_NEAR = 500
"""How far above a total a message looks for the heading that it names."""


def mark_totals(
    file: FileRows,
    spec: InputSpec,
    candidates: Mapping[int, Candidate],
    key_columns: Sequence[str],
    counted: Mask | None = None,
) -> None:
    """Marks the totals among the candidate rows, and flags the other rows with what the doubts need
    to know.

    `counted` marks the rows that a total adds up, which by default are all.
    """
    if not (candidates and spec.schema.figure):
        return
    figures = Figures.of(file, spec, spec.schema.figure)
    counted = figures.known if counted is None else figures.known & counted
    search = _Search(file, figures, candidates, key_columns, counted)
    at, (is_total, footed) = search.positions, search.settled()
    possible, likely = search.having(Certainty.POSSIBLE), search.having(Certainty.LIKELY)
    # A name may well have the figure of the one row above it, unless the file has subtotals.
    one_will_do = likely | (
        possible & (footed.closes_group | (is_total & ~footed.closes_period).any())
    )
    is_sum = ~is_total & footed.adds_up & (footed.rows > np.where(one_will_do, 0, 1))
    is_sum &= figures.nonzero[at]
    failing = search.failing(is_total, footed)
    if failing.any() and is_sum.any():
        # An account that is itself a sum may be in no other total.
        failing &= ~search.foot(is_total | is_sum).adds_up

    file.leave_out(at[is_total], Fate.TOTAL)
    file.total_labels = {p: each.text for p, each in candidates.items() if file.fates[p]}
    file.worded_totals = at[is_total & possible].tolist()
    skipped = [p for p, each in candidates.items() if file.fates[p] > Fate.TOTAL and each.is_bare]
    whole = at[is_total & (footed.closes_period | search.is_grand)]
    file.grand_totals = sorted([*skipped, *whole.tolist()])
    everywhere, named = (
        np.arange(len(file.rows)),
        possible | likely | search.having(Certainty.DOUBTED),
    )
    counting = footed if is_total.all() else search.foot(is_total, enclosing=is_total)
    for column, rows in (
        (NAMED_TOTAL, np.isin(everywhere, at[~is_total & named])),
        (LABELLED_SUM, np.isin(everywhere, at[is_sum])),
        (IN_A_TOTAL, counting.enclosed > 0),
    ):
        if rows.any():
            file.rows[column] = rows
    mismatches = [
        (int(at[i]), candidates[at[i]], search.expected(i))
        for i in np.flatnonzero(failing).tolist()
    ]
    tell_mismatches(file, spec, figures, mismatches)


class _Search:
    """Decides which candidate rows are totals.

    Its masks align with `positions`, the candidates' row positions.
    """

    def __init__(
        self,
        file: FileRows,
        figures: Figures,
        candidates: Mapping[int, Candidate],
        key_columns: Sequence[str],
        counted: Mask,
    ) -> None:
        is_open = file.used & ~file.misaligned()
        self.positions = np.array([at for at in sorted(candidates) if is_open[at]], np.int64)
        self._candidates = [candidates[at] for at in self.positions.tolist()]
        self._file, self._figures = file, figures
        self._codes = {name: file.codes(name) for name in ("period", "currency", *key_columns)}
        self._periods = self._codes["period"][self.positions]
        self._lines = counted & file.used
        self._skipped = counted & (file.fates == Fate.IGNORE_ROWS)
        for at, each in candidates.items():
            self._skipped[at] &= each.certainty >= Certainty.POSSIBLE
        self._totals = self._total_rows()
        self._footing = Footing(file, figures, key_columns[:-1], self._totals)

    def having(self, *certainties: Certainty) -> Mask:
        return np.array([each.certainty in certainties for each in self._candidates], bool)

    @property
    def is_grand(self) -> Mask:
        """The totals that are last in their period and called the grand total, if not of all."""
        found = np.isin(np.arange(len(self.positions)), list(self._grand))
        for index in np.flatnonzero(found).tolist():
            below = slice(self.positions[index] + 1, None)
            period = self._periods[index]
            found[index] = not (self._lines & ((self._codes["period"] == period) | (period < 0)))[
                below
            ].any()
        return found

    def settled(self) -> tuple[Mask, Footed]:
        """Returns which candidates are totals, and what each closes.

        Whether one adds up depends on whether the others are lines, so both extremes are tried as a
        start.
        """
        best = self._settled_from(~self.having(Certainty.DOUBTED, Certainty.NEVER))
        if self.failing(*best).any():
            other = self._settled_from(self.having(Certainty.CERTAIN))
            best = min(best, other, key=lambda each: int(self.failing(*each).sum()))
        return best

    def foot(self, is_total: Mask, enclosing: Mask | None = None) -> Footed:
        """Adds up the other rows, without those that a rule skips or else with them."""
        lines, enclosing = (
            self._lines.copy(),
            np.ones_like(is_total) if enclosing is None else enclosing,
        )
        lines[self.positions[is_total]] = False
        footed = self._footing.foot(lines, enclosing)
        if self._skipped.any() and not footed.adds_up.all():
            footed = footed.or_else(self._footing.foot(lines | self._skipped, enclosing))
        return footed

    def failing(self, is_total: Mask, footed: Footed) -> Mask:
        """Returns the totals that must add up, and do not. A total of nothing may have no rows."""
        failing = is_total & ~footed.adds_up & self.having(Certainty.CERTAIN)
        failing &= np.array([each.is_checked for each in self._candidates], bool)
        failing |= self.having(Certainty.CERTAIN) & ~self._figures.known[self.positions]
        for index in np.flatnonzero(failing & self._is_zero).tolist():
            failing[index] = self._figures.nonzero[self.expected(index)()].any()
        return failing

    def expected(self, index: int) -> Callable[[], Positions]:
        """Finds the rows that a total seems meant to close: those with its keys if it has any or
        is the grand total, and otherwise those since the total before."""

        def rows() -> Positions:
            total, lines = self._totals[index], self._lines.copy()
            lines[self.positions[self.having(Certainty.CERTAIN)]] = False
            for name in ("period", *total.shared):
                code = self._codes[name][total.position]
                lines &= (self._codes[name] == code) | (code < 0)
            if not (total.shared or total.reach is Reach.ALL or index in self._grand):
                lines[: self._start_of(index)] = False
                lines[total.position :] = False
            return np.flatnonzero(lines)

        return rows

    def _start_of(self, index: int) -> int:
        """Returns where a total's rows seem to begin: at the row that it names, or after the total
        before."""
        labels, above = self._candidates[index].labels, np.arange(self.positions[index])
        words = self._file.words_of(above[-_NEAR:]) if labels and labels[0].other_words else []
        named = [
            at
            for at, own in zip(above[-_NEAR:], words, strict=False)
            if own and name_key(own[0]) == labels[0].other_words
        ]
        return int(named[-1] if named else self.positions[index - 1] if index else 0)

    def _settled_from(self, is_total: Mask) -> tuple[Mask, Footed]:
        footed = self.foot(is_total)
        for _ in range(_PASSES):
            if ((accepted := self._accepted(is_total, footed)) == is_total).all():
                break
            is_total, footed = accepted, self.foot(accepted)
        return is_total, footed

    def _accepted(self, is_total: Mask, footed: Footed) -> Mask:
        """Returns the candidates that are totals, if those of `is_total` are left out of the
        sums."""
        certain, possible = self.having(Certainty.CERTAIN), self.having(Certainty.POSSIBLE)
        in_another = footed.enclosed[self.positions] > 0
        # A row that another total counts is a line. One that it leaves out is a subtotal.
        is_counted, is_left_out = in_another & ~is_total & ~self._is_zero, in_another & is_total
        adds_up = footed.adds_up & ~is_counted & ~self.having(Certainty.DOUBTED, Certainty.NEVER)
        adds_up &= ~possible | (self._always(adds_up) & (footed.rows > 0))
        subtotal = adds_up & ~footed.closes_period
        likely = (footed.rows > 1) | is_left_out | self._among_several(subtotal, footed)
        borne_out = is_left_out | self._among_several(subtotal & ~certain, footed)
        borne_out |= self._at_an_end(possible & footed.closes_group & (footed.rows > 2))
        accepted = self.having(Certainty.IF_IT_ADDS_UP) | (possible & borne_out)
        accepted |= self.having(Certainty.LIKELY) & likely
        return self._with_results(certain | (accepted & adds_up))

    def _always(self, adds_up: Mask) -> Mask:
        """Returns whether every row of its period with the same label adds up, as a name's would
        not."""
        labels = pd.Series(adds_up).groupby([self._periods, self._labels])
        return np.asarray(labels.transform("all"), bool)

    def _among_several(self, subtotal: Mask, footed: Footed) -> Mask:
        """Returns whether its period has subtotals with different labels, one of them of several
        rows."""
        rows = pd.DataFrame({"label": self._labels, "rows": footed.rows})[subtotal]
        periods = rows.groupby(self._periods[subtotal]).agg({"label": "nunique", "rows": "max"})
        return np.isin(self._periods, periods.index[(periods["label"] > 1) & (periods["rows"] > 1)])

    def _at_an_end(self, chosen: Mask) -> Mask:
        """Returns which of the chosen stand before or after all the lines that share their other
        keys."""
        if not chosen.any():
            return chosen
        lines = np.setdiff1d(np.flatnonzero(self._lines), self.positions)
        found = chosen.copy()
        for index in np.flatnonzero(chosen).tolist():
            total, here = self._totals[index], int(np.searchsorted(lines, self.positions[index]))
            found[index] = here in (0, len(lines)) or any(
                self._codes[name][lines[here - 1]] != self._codes[name][lines[here]]
                for name in ("period", *total.shared)
            )
        return found

    def _with_results(self, is_total: Mask) -> Mask:
        """Adds the rows without a key that work out a result, as "Gross profit" does: each stands
        under a total, and is that total with or without an earlier one."""
        is_total, net = is_total.copy(), self._figures.net[self.positions]
        lines_above = np.cumsum(self._lines)[self.positions]
        for index in np.flatnonzero(~is_total[1:]) + 1:
            is_adjacent = is_total[index - 1] and lines_above[index] - lines_above[index - 1] == 1
            if is_adjacent and not self._candidates[index].labels:
                earlier = np.append(net[: index - 1][is_total[: index - 1]], 0)
                results = np.abs(np.append(earlier + net[index - 1], earlier - net[index - 1]))
                two = np.full(len(results), 2)
                is_total[index] = adds_up(
                    abs(net[[index]]), results, two, self._figures.rounding
                ).any()
        return is_total

    @cached_property
    def _is_zero(self) -> Mask:
        return np.asarray((self._figures.known & ~self._figures.nonzero)[self.positions])

    @cached_property
    def _labels(self) -> list[str]:
        """Rows without a label each count as having one of their own."""
        return [each.text or str(index) for index, each in enumerate(self._candidates)]

    @cached_property
    def _grand(self) -> dict[int, bool]:
        """By index, the grand totals, and whether each says so. A period's grand total is its only
        row called "Grand total", or else its only one called "Total"."""
        bare = defaultdict[int, list[int]](list)
        for index, each in enumerate(self._candidates):
            if each.is_bare and "sub" not in each.text.lower():
                bare[self._periods[index]].append(index)
        found = {}
        for indices in bare.values():
            stated = [i for i in indices if "grand" in self._candidates[i].text.lower()]
            if len(stated or indices) == 1:
                found[(stated or indices)[0]] = bool(stated)
        return found

    def _total_rows(self) -> list[TotalRow]:
        rows = []
        for index, (at, each) in enumerate(
            zip(self.positions.tolist(), self._candidates, strict=True)
        ):
            labelled = {"period", *(label.column for label in each.labels)}
            shared = tuple(
                n for n, codes in self._codes.items() if n not in labelled and codes[at] >= 0
            )
            reach = Reach.TO_A_BREAK
            if index in self._grand and (self._grand[index] or self._is_zero[index]):
                reach = Reach.ALL
            elif each.certainty is Certainty.CERTAIN and not each.is_bare:
                reach = Reach.ANY_RUN
            rows.append(TotalRow(at, shared, reach))
        return rows
