"""Rows that are labelled as totals. Those without a label are found later, by arithmetic."""

import re
from collections import defaultdict
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tieout.reading.cells import Mask, as_setting, quoted
from tieout.reading.claims import is_claimed
from tieout.reading.control_totals import RUNS, ControlTotals, refuse_rows_below
from tieout.reading.file_rows import FileRows
from tieout.reading.other_columns import dated_rows
from tieout.reading.shape import InputShape
from tieout.reading.text_cells import cleaned
from tieout_transforms.exact.keys import matches
from tieout_transforms.exact.keys import text as text_of
from tieout_transforms.inputs.roles import ALL
from tieout_transforms.problems import counted

_WORD = (
    r"(?:(?:grand|sub|sous|del)[- ]?)?total[set]?(?: g[eé]n[eé]ral| geral)?|tot\.|overall"
    r"|(?:eind|sub)?totaal|sum|suma|summa|somm[ae]|razem|celkem|yhteensä|összesen|toplam|i alt"
    r"|(?:gesamt|zwischen)?summe|gesamt|(?:gesamt)?ergebnis|合計|合计|小計|小计|総計|总计|總計|합계|итого"
)
_LABEL = re.compile(
    rf"\W*(?:(?:{_WORD})(?:\W+(?:(?:for|of) )?(?P<after>\w.*?))?"
    rf"|(?P<before>.*?\w)\W+(?:{_WORD})|(?P<all>all(?: (?:unit|line|pool|account)s)?))\W*"
)
_GAPS = r"[ :·-]+"
_HINT = f"{_WORD}|all"
_FEW = 1000
"""Among more distinct keys than this, a search for `_HINT` is worth its start-up."""
_WHOLES = re.compile(r"(all )?(cost|expense|amount|allocation|allocated|pool|unit|account|line)s?")
_AMOUNT = {"allocations": "amount", "actuals": "amount", "pools": "total", "drivers": "value"}
_NEARLY = 0.1
"""How far a driver's total may have fallen behind its rows, and still be taken for one."""


class Doubt(IntEnum):
    NONE = 0
    """As of "Total", or of "IT Total" where IT is a key."""
    SOME = 1
    """As of "Total Rewards", which may be a department."""
    MUCH = 2
    """As of "All", which is as often a name."""


class Label(NamedTuple):
    doubt: Doubt
    column: str
    text: str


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
    labels = _labels(draft, layout, keys, not_periods)
    keyless = ~draft.skipped
    for name in keys:
        keyless &= draft.codes(name) < 0
    if not labels and not keyless.any():
        return

    amounts = draft.rows[_AMOUNT[layout.name]].to_numpy(dtype=np.float64, na_value=np.nan)
    suspects = {p: labels.get(p, []) for p in sorted({*labels, *np.flatnonzero(keyless).tolist()})}
    added = _rows_added(draft, keys, suspects, amounts)
    incomplete = np.zeros(len(draft.rows), dtype=bool)
    for name in ["period", *keys]:
        if name in layout.required and (draft.codes(name) >= 0).any():
            incomplete |= draft.codes(name) < 0
    periods, faulty = draft.codes("period"), draft.faulty()
    has_date = periods >= 0 if dated else dated_rows(draft.others.values(), len(periods), layout)
    is_entry = has_date & ~incomplete
    if is_extract:
        _skip_headings(draft, labels, amounts)
        for position, fault in _misses(draft, suspects, added, amounts, layout).items():
            draft.refuse(position, "total", fault)
            del suspects[position]
    kept: dict[tuple[int, Label], int] = {}
    for position, found in suspects.items():
        count, amount = added.get(position, 0), amounts[position]
        if not found:
            idle = not abs(amount) > 0 if is_extract else is_driver and amount == 0
            if count or (idle and not faulty[position]):
                _skip(draft, position, "a row with no key" if count else None, count)
            continue
        label = min(found)
        if label.doubt == Doubt.NONE:
            plain = bool(count) or incomplete[position] or np.isnan(amount)
            unclear = label.column in keys or _is_bare(label.text)
        else:
            plain = bool(count) and (incomplete[position] or (is_extract and label.column in keys))
            plain |= (is_extract or is_driver) and incomplete[position] and amount == 0
            unclear = count > 1 or (
                is_driver and (count > 0 or _is_nearly_all(draft, position, amounts))
            )
        if is_extract and not incomplete[position] and label.column not in ("account", "period"):
            # The row has an account of its own, so its words may be a supplier's name.
            bare = _is_bare(label.text)
            if is_entry[position] and (bare or label.doubt or not count):
                continue
            if count and (bare or is_entry[position]):
                plain, unclear = False, True
        if plain or (label.column == "period" and label.doubt < Doubt.MUCH):
            # Such files come with totals, and one that adds up only confirms them.
            sure = not label.doubt or (is_extract and incomplete[position])
            usual = (is_extract or is_driver) and count and sure
            _skip(draft, position, None if usual else quoted(label.text), count)
        elif is_extract and not is_claimed(draft.rows["account"].iloc[position], layout.source):
            continue
        elif unclear:
            draft.refuse(position, "total", _unclear(label, amount, count, layout))
        elif label.doubt == Doubt.SOME and label.column in keys:
            kept.setdefault((periods[position], label), position)
    for (_, label), position in kept.items():
        draft.warn(position, "kept", _kept(label, layout))
    if is_driver:
        grand = {
            at: added.get(at, 0) if _is_grand(draft, keys, at, found) else 0
            for at, found in suspects.items()
            if draft.skipped[at]
        }
        refuse_rows_below(draft, layout, grand, amounts)


def _is_grand(draft: FileRows, keys: list[str], at: int, found: list[Label]) -> bool:
    """Whether a total row names no part of the table."""
    plain = {
        each.column for each in found if _is_bare(each.text) and "sub" not in each.text.lower()
    }
    return all(name in plain or draft.codes(name)[at] < 0 for name in keys)


def _is_nearly_all(draft: FileRows, at: int, amounts: NDArray[np.float64]) -> bool:
    periods = draft.codes("period")
    own = amounts[(periods == periods[at]) & ~draft.skipped & np.isfinite(amounts)]
    return len(own) > 2 and bool(np.isclose(amounts[at], own.sum() - amounts[at], rtol=_NEARLY))


def _skip_headings(
    draft: FileRows, labels: dict[int, list[Label]], amounts: NDArray[np.float64]
) -> None:
    """Skips each account without an amount that heads a group, as its "Total …" row shows."""
    worded = (
        _LABEL.fullmatch(label.text.casefold()) for found in labels.values() for label in found
    )
    named = pd.Index([match["before"] or match["after"] for match in worded if match], dtype="str")
    accounts = draft.rows["account"].cat.categories.str.casefold()
    heads = accounts.str.replace(_GAPS, " ", regex=True).isin(
        named.str.replace(_GAPS, " ", regex=True)
    )
    draft.skipped |= (
        np.append(heads, False)[draft.codes("account")] & np.isnan(amounts) & ~draft.faulty()
    )


def _skip(draft: FileRows, position: int, what: str | None, count: int) -> None:
    draft.skipped[position] = True
    sure = "is a total of other rows, so it is skipped"
    why = sure if count else "is skipped as a total of other rows, though these do not add up to it"
    if what:
        draft.warn(position, "total", f"{what} {why}.")


def _misses(
    draft: FileRows,
    suspects: dict[int, list[Label]],
    added: dict[int, int],
    amounts: NDArray[np.float64],
    layout: InputShape,
) -> dict[int, str]:
    """An extract's controls are its total rows that are plainly no accounts."""
    if draft.faults:
        return {}
    periods, accounts = draft.codes("period"), text_of(draft.rows, "account")
    coded = 2 * accounts.categories.str.match(r"\d").sum() > len(accounts.categories)

    def is_control(at: int, label: Label) -> bool:
        if accounts.codes[at] < 0 or label.column != "account" or _is_bare(label.text):
            return bool(accounts.codes[at] < 0 or label.column == "account")
        sure = not label.doubt or (coded and not label.text[0].isdigit())
        return bool(sure and not matches(label.text, layout.source.ignore_accounts))

    figures = np.flatnonzero(np.isfinite(amounts) & ~draft.skipped)
    totals = {
        at: min(own).text
        for at in np.intersect1d(figures, list(suspects)).tolist()
        if (own := [label for label in suspects[at] if is_control(at, label)])
    }
    bare = [at for at, text in totals.items() if _is_bare(text)]
    last = {periods[at]: at for at in bare}
    for at in last.values():
        # The last entity's rows come to nothing too, whatever is wrong with an earlier one's.
        is_grand = len(bare) == len(last) or "grand" in totals[at].lower()
        if is_grand and amounts[at] == 0 and at > figures[0]:
            added.pop(at, None)
    # Equal debits and credits at the foot of a trial balance need no label.
    if len(figures) and suspects.get(end := int(figures[-1])) == [] and amounts[end] == 0:
        totals[end] = ""
    controls = ControlTotals(draft, layout, amounts, totals.keys() | added.keys())
    return controls.misses(totals, set(last.values()), added)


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


def reads_as_total(text: str) -> bool:
    return _LABEL.fullmatch(text.casefold()) is not None


def _is_bare(text: str) -> bool:
    match = _LABEL.fullmatch(text.casefold())
    return match is not None and not any(match.groups())


def _labels(
    draft: FileRows, layout: InputShape, keys: list[str], not_periods: Mapping[int, str]
) -> dict[int, list[Label]]:
    """The cells that read like a total's label, by row."""
    real = list(map(cleaned, layout.source.not_totals))
    columns = {name: text_of(draft.rows, name) for name in keys}
    columns = draft.texts() | columns if layout.source.accounts else columns
    texts = {name: column.categories for name, column in columns.items()}
    if not_periods:
        texts["period"] = pd.Index(sorted(set(not_periods.values())), dtype="str")
    worded = {
        (name, text): match
        for name, distinct in texts.items()
        for text in (
            distinct[distinct.str.contains(_HINT, case=False)] if len(distinct) > _FEW else distinct
        ).tolist()
        if (match := _LABEL.fullmatch(text.casefold())) and not matches(text, real)
    }
    if not worded:
        return {}
    known = {text.casefold() for name in keys for text in texts[name]}
    found: dict[str, dict[str, Label]] = defaultdict(dict)
    for (name, text), match in worded.items():
        rest = match["before"] or match["after"]
        sure = not rest or rest in known or _WHOLES.fullmatch(rest)
        doubt = Doubt.MUCH if match["all"] else Doubt.NONE if sure else Doubt.SOME
        found[name][text] = Label(doubt, name, text)
    labels = defaultdict(list)
    for name, by_text in found.items():
        cells = pd.Series(not_periods if name == "period" else columns[name])
        labelled = cells[cells.isin(list(by_text))]
        for position, text in zip(labelled.index, labelled, strict=True):
            if not draft.skipped[position]:
                labels[position].append(by_text[text])
    return labels


def _rows_added(
    draft: FileRows, keys: list[str], suspects: dict[int, list[Label]], amounts: NDArray[np.float64]
) -> dict[int, int]:
    """For each suspect whose amount is the sum of other rows, how many rows those are."""
    is_line = ~draft.skipped & np.isfinite(amounts)
    for name in keys:
        is_line &= (draft.rows[name] != ALL).to_numpy()
    # A doubtful label may be a real line, and so be part of a plainer total's sum.
    doubtful = [p for p, found in suspects.items() if found and min(found).doubt > Doubt.NONE]
    without = is_line.copy()
    without[list(suspects)] = False
    added = _by_run(draft, suspects, amounts, without)
    added |= _by_keys(draft, keys, suspects, amounts, without)
    keyed = [p for p in doubtful if p not in added and any(draft.codes(n)[p] >= 0 for n in keys)]
    for lines in filter(None, dict.fromkeys([tuple(doubtful), tuple(keyed)])):
        within = without.copy()
        within[list(lines)] = is_line[list(lines)]
        plain = {p: found for p, found in suspects.items() if not within[p]}
        added |= _by_run(draft, plain, amounts, within)
        added |= _by_keys(draft, keys, plain, amounts, within)
    return added


def _by_keys(
    draft: FileRows,
    keys: list[str],
    suspects: dict[int, list[Label]],
    amounts: NDArray[np.float64],
    is_line: Mask,
) -> dict[int, int]:
    """Totals of all the lines that share the suspect's other keys, wherever those lines are."""
    codes = {name: draft.codes(name) for name in ["period", "currency", *keys]}
    shapes = defaultdict(list)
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
        agree = _agree(amounts[positions], sums, counts)
        added |= {p: int(n) for p, n, ok in zip(positions, counts, agree, strict=True) if ok}
    return added


def _by_run(
    draft: FileRows, suspects: dict[int, list[Label]], amounts: NDArray[np.float64], is_line: Mask
) -> dict[int, int]:
    """Totals of the lines just above, back to a heading, a subtotal or the start of a pool."""
    starts = np.append(True, ~is_line[:-1])
    for name in ("period", "pool") if "amount" in draft.rows else ("period",):
        starts[1:] |= np.diff(draft.codes(name)) != 0
    firsts = np.flatnonzero(starts)
    sums = np.append(0, np.cumsum(np.where(is_line, amounts, 0)))
    counts = np.append(0, np.cumsum(is_line))
    added = {}
    for position in suspects:
        begins = firsts[: np.searchsorted(firsts, position)][-RUNS:]
        lengths = counts[position] - counts[begins]
        agree = _agree(amounts[position], sums[position] - sums[begins], lengths)
        if agree.any():
            added[position] = int(lengths[agree][-1])
    return added


def _agree(
    amount: float | NDArray[np.float64], sums: NDArray[np.generic], counts: NDArray[np.generic]
) -> Mask:
    """Equal but for the half cent by which each row may have been rounded for display."""
    lines = counts.astype(np.float64)
    close = np.isclose(sums.astype(np.float64), amount, rtol=1e-7, atol=0.005 * lines)
    return np.asarray((lines > 0) & close)
