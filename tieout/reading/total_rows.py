"""What becomes of a row that is labelled as a total, or has no keys. A total under any other name
is found later, by arithmetic alone."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.cells import as_setting, quoted
from tieout.reading.claims import is_claimed
from tieout.reading.control_totals import missed_controls, refuse_rows_below
from tieout.reading.file_rows import FileRows
from tieout.reading.footing import Footing
from tieout.reading.other_columns import dated_rows
from tieout.reading.shape import InputShape
from tieout.reading.text_cells import cleaned
from tieout.reading.total_labels import (
    Doubt,
    Label,
    Suspects,
    group_headings,
    is_bare,
    labels_in,
    reads_as_everyone,
)
from tieout_transforms.exact.integers import Floats
from tieout_transforms.exact.keys import matches
from tieout_transforms.exact.numbers import floats
from tieout_transforms.inputs.roles import ALL
from tieout_transforms.inputs.sum_rows import last_place
from tieout_transforms.problems import counted

_AMOUNT = {"allocations": "amount", "actuals": "amount", "pools": "total", "drivers": "value"}
_HALF_A_CENT = 0.005
_NEARLY = 0.1
"""How far a driver's total may have fallen behind its rows, and still be taken for one."""


class _Fate(Enum):
    EXPECTED = auto()
    """Skipped without a word: such files come with totals, and one that adds up confirms them."""
    SKIPPED = auto()
    REFUSED = auto()
    DOUBTED = auto()
    """Read as a line, with a warning."""
    READ = auto()


class _Labelled(NamedTuple):
    label: Label
    amount: float
    summed: int
    """Of how many rows it is the sum, if of any."""
    in_key: bool
    """Whether the label stands where a key should."""
    incomplete: bool
    """Whether it lacks a key that the lines have."""


def skip_totals(
    draft: FileRows, layout: InputShape, not_periods: Mapping[int, str], *, dated: bool
) -> None:
    """Skip each row that is plainly a total, and refuse each that may be one. `dated` says that
    the file has a period column."""
    if layout.name not in _AMOUNT:
        return
    is_extract, is_driver = bool(layout.source.accounts), layout.name == "drivers"
    names = ["account"] if is_extract else ["pool", *layout.dimensions]
    keys = [name for name in names if name in draft.rows]
    labels, keyless = labels_in(draft, layout, keys, not_periods), ~draft.skipped
    for name in keys:
        keyless &= draft.codes(name) < 0
    if is_driver:
        _refuse_other_feet(draft, keys, labels, layout)
    if not labels and not keyless.any():
        return
    amounts = draft.rows[_AMOUNT[layout.name]].to_numpy(dtype=np.float64, na_value=np.nan)
    suspects = {p: labels.get(p, []) for p in sorted({*labels, *np.flatnonzero(keyless).tolist()})}
    slack = _display_rounding(amounts) if is_driver else _HALF_A_CENT
    added = Footing(draft, keys, amounts, slack).rows_added(suspects)
    incomplete = np.zeros(len(draft.rows), dtype=bool)
    for name in ["period", *keys]:
        if name in layout.required and (draft.codes(name) >= 0).any():
            incomplete |= draft.codes(name) < 0
    periods, faulty = draft.codes("period"), draft.faulty()
    has_date = periods >= 0 if dated else dated_rows(draft.others.values(), len(periods), layout)
    if is_extract:
        draft.skipped |= group_headings(draft, labels) & np.isnan(amounts) & ~faulty
        for at, fault in missed_controls(draft, suspects, added, amounts, layout).items():
            draft.refuse(at, "total", fault)
            del suspects[at]

    doubted, feet = dict[tuple[int, Label], int](), list[int]()
    for at, found in suspects.items():
        summed, amount = added.get(at, 0), amounts[at]
        if not found:
            idle = not abs(amount) > 0 if is_extract else is_driver and amount == 0
            if summed or (idle and not faulty[at]):
                _skip(draft, at, "a row with no key" if summed else None, summed)
            continue
        row = _Labelled(label := min(found), amount, summed, label.column in keys, incomplete[at])
        if is_extract:
            claimed = is_claimed(draft.rows["account"].iloc[at], layout.source)
            fate = _in_an_extract(row, dated=has_date[at], claimed=claimed)
        elif is_driver and label.doubt:
            own = (periods == periods[at]) & ~draft.skipped & np.isfinite(amounts)
            # A unit called "Total Rewards" does not come to all the rows above it. A region does.
            lone = label.doubt == Doubt.SOME and np.count_nonzero(own[list(added)]) == 1
            if lone and 2 < summed in (np.count_nonzero(own[:at]), np.count_nonzero(own) - 1):
                fate, feet = _Fate.EXPECTED, [*feet, at]
            else:
                fate = _doubtful_in_a_driver(row, amounts[own])
        elif (fate := _among_lines(row)) is _Fate.SKIPPED and is_driver and summed:
            fate = _Fate.EXPECTED
        if fate in (_Fate.EXPECTED, _Fate.SKIPPED):
            _skip(draft, at, quoted(label.text) if fate is _Fate.SKIPPED else None, summed)
        elif fate is _Fate.REFUSED:
            draft.refuse(at, "total", _unclear(label, amount, summed, layout))
        elif fate is _Fate.DOUBTED:
            doubted.setdefault((periods[at], label), at)
    for (_, label), at in doubted.items():
        draft.warn(at, "kept", _kept(label, layout))
    if is_driver:
        totals = (at for at in suspects if draft.skipped[at])
        grand = {at: added.get(at, 0) * _is_grand(draft, keys, suspects, at) for at in totals}
        refuse_rows_below(draft, layout, grand | {at: added[at] for at in feet}, amounts)


def _among_lines(row: _Labelled) -> _Fate:
    label = row.label
    if label.doubt:
        plain, unclear = bool(row.summed) and row.incomplete, row.summed > 1
    else:
        plain = bool(row.summed) or row.incomplete or np.isnan(row.amount)
        unclear = row.in_key or is_bare(label.text)
    if plain or (label.column == "period" and label.doubt < Doubt.MUCH):
        return _Fate.SKIPPED
    if unclear:
        return _Fate.REFUSED
    return _Fate.DOUBTED if label.doubt == Doubt.SOME and row.in_key else _Fate.READ


def _doubtful_in_a_driver(row: _Labelled, of_period: Floats) -> _Fate:
    """`of_period` has the amounts that are not skipped so far, the row's own among them."""
    fate = _among_lines(row)
    if fate is _Fate.SKIPPED or (row.incomplete and row.amount == 0):
        return _Fate.SKIPPED
    return _Fate.REFUSED if row.summed or _is_nearly_all(row.amount, of_period) else fate


def _in_an_extract(row: _Labelled, *, dated: bool, claimed: bool) -> _Fate:
    fate, label = _among_lines(row), row.label
    if label.doubt and ((row.summed and row.in_key) or (row.incomplete and row.amount == 0)):
        fate = _Fate.SKIPPED
    if not row.incomplete and label.column not in ("account", "period"):
        # The row has an account of its own, so its words may be a supplier's name.
        bare = is_bare(label.text)
        if dated and (bare or label.doubt or not row.summed):
            return _Fate.READ
        if row.summed and (bare or dated):
            fate = _Fate.REFUSED
    if fate is _Fate.SKIPPED:
        return _Fate.EXPECTED if row.summed and (row.incomplete or not label.doubt) else fate
    return fate if claimed else _Fate.READ


def _refuse_other_feet(
    draft: FileRows, keys: list[str], labels: Suspects, layout: InputShape
) -> None:
    """A driver's last row, called "All departments" or "Company", that comes near all the others.
    Arithmetic alone would miss it where the rows are rounded for display."""
    amounts, periods = floats(draft.rows["value"]), draft.codes("period")
    rows = np.flatnonzero(np.isfinite(amounts) & ~draft.skipped)
    real = list(map(cleaned, layout.source.not_totals))
    for at in rows[~pd.Index(periods[rows]).duplicated(keep="last")].tolist():
        for name in keys if at not in labels else ():
            text = draft.rows[name].iloc[at]
            if isinstance(text, str) and reads_as_everyone(text) and not matches(text, real):
                own = amounts[rows[periods[rows] == periods[at]]]
                if _is_nearly_all(amounts[at], own):
                    summed = len(own) - 1 if np.isclose(2 * amounts[at], own.sum()) else 0
                    label = Label(Doubt.MUCH, name, text)
                    draft.refuse(at, "total", _unclear(label, amounts[at], summed, layout))


def _is_nearly_all(amount: float, of_period: Floats) -> bool:
    return len(of_period) > 2 and bool(np.isclose(amount, of_period.sum() - amount, rtol=_NEARLY))


def _display_rounding(amounts: Floats) -> float:
    """Whole numbers are counts, which are exact. Full-time equivalents may show one decimal."""
    unit = last_place(amounts[np.isfinite(amounts)]).min(initial=1)
    return max(unit / 2, _HALF_A_CENT) if unit < 1 else _HALF_A_CENT


def _is_grand(draft: FileRows, keys: list[str], suspects: Suspects, at: int) -> bool:
    """Whether a total row names no part of the table."""
    plain = {c for _, c, text in suspects[at] if is_bare(text) and "sub" not in text.lower()}
    return all(name in plain or draft.codes(name)[at] < 0 for name in keys)


def _skip(draft: FileRows, position: int, what: str | None, count: int) -> None:
    draft.skipped[position] = True
    sure = "is a total of other rows, so it is skipped"
    why = sure if count else "is skipped as a total of other rows, though these do not add up to it"
    if what:
        draft.warn(position, "total", f"{what} {why}.")


def _unclear(label: Label, amount: float, count: int, layout: InputShape) -> str:
    sums = (
        f"the sum of {counted(count, 'other row')}"
        if count
        else "not the sum of the rows around it"
    )
    subtotal = (
        f" (to keep it as a subtotal, write {ALL})" if label.column in layout.dimensions else ""
    )
    name = as_setting(label.text)
    remedy = layout.remedy(
        f"not_totals = [{name}] if that is a real name, or ignore_rows = [{name}] if it is a total",
        f"delete the row{subtotal}",
    )
    if (split := layout.source.split) and not split.root and label.column == layout.dimensions[0]:
        remedy = f"If it is the top of the paths, add root = {name} to `split`. {remedy}"
    return (
        f"{label.column} {quoted(label.text)} may be a total row: "
        f"{amount:,.15g} is {sums}. {remedy}"
    )


def _kept(label: Label, layout: InputShape) -> str:
    remedy = layout.remedy(
        f"not_totals = [{as_setting(label.text)}]", "delete the row if it is one"
    )
    return f"{label.column} {quoted(label.text)} is read as a name, not as a total row. {remedy}"
