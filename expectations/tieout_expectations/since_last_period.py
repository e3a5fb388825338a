"""The warnings about changes since the previous period. Changes with one cause get one message."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tieout_expectations.checks import Expectations, TieOut
from tieout_expectations.evidence import Evidence
from tieout_expectations.materiality import gross_by_pool, material_lines, material_pools
from tieout_expectations.shares import distinct_percentages, same_lines_in, shares_of
from tieout_transforms.causes import about_pools
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Floats, Index
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.options import parts_per_billion
from tieout_transforms.problems import Problem, join_names, pluralise

SINCE_LAST = Expectations[Evidence](blocking=False)
_NAMED = 3
"""How many lines or pools a message gives the figures of."""


@SINCE_LAST.expect
def same_pools(evidence: Evidence) -> TieOut | None:
    """No pool appeared or vanished since the last period."""
    data, last = evidence.data, evidence.last
    if last is None:
        return None
    new = ~keys.is_in(data.names, last.names)
    new &= material_pools(evidence, data, evidence.totals.astype(float))
    gone = ~keys.is_in(last.names, data.names) & ~keys.is_in(last.names, data.inputs.left_out)
    gone &= material_pools(evidence, last, _totals(last))
    names, before = data.names[new].append(last.names[gone]), last.inputs.period
    is_gone = (np.arange(len(names)) >= new.sum()).astype(np.int64)

    def words(rows: Index) -> Problem:
        it, verb = ("it", "is") if len(rows) == 1 else ("they", "are")
        if is_gone[rows[0]]:
            return about_pools(
                names[rows].tolist(), f"{it} {verb} in the inputs of {before}, and missing now."
            )
        return about_pools(names[rows].tolist(), f"{it} {verb} new since {before}.")

    return TieOut.by_cause(len(names), is_gone.__getitem__, words)


@SINCE_LAST.expect
def same_lines(evidence: Evidence) -> TieOut | None:
    """No line appeared or vanished since the last period."""
    data, last = evidence.data.as_given, evidence.last
    if last is None:
        return None
    dimensions, size = list(data.dimensions), gross_by_pool(evidence)
    size = np.fmax(size, np.abs(_last_totals(data, last)))

    def only_in(
        one: PeriodData,
        other: PeriodData,
    ) -> tuple[pd.DataFrame, Floats, Index]:
        """Returns the material lines that `other` lacks, with their worth and any new dimension."""
        pool = data.names.get_indexer(one.names)
        pool = np.where(keys.is_in(one.names, other.names), pool, -1)[one.lines.pool]
        rows = np.flatnonzero((same_lines_in(one, other) < 0) & (pool >= 0))
        worth = shares_of(one)[rows] * size[pool[rows]] if len(rows) else np.zeros(0)
        told = material_lines(evidence, "same_lines", pool[rows], worth)
        lines = one.lines.rows.filter(["pool", *dimensions, "name"]).iloc[rows[told]]
        # A key that the other period has on no line at all is the cause of all that have it.
        novel = np.full(len(lines), -1)
        for at, name in reversed(list(enumerate(dimensions)) if len(lines) else []):
            novel[~keys.is_in(lines[name], keys.distinct(other.lines.rows, name))] = at
        return lines, np.abs(worth[told]), novel

    new, missing = only_in(data, last), only_in(last, data)
    found = keys.concat_frames([new[0], missing[0]])
    gone = np.arange(len(found)) >= len(new[0])
    worth, novel = np.append(new[1], missing[1]), np.append(new[2], missing[2])

    def causes(rows: Index) -> Index:
        lines = found.iloc[rows]
        line = pd.Series(keys.row_keys([lines], dimensions)[0])
        in_many = line.groupby([line, gone[rows]]).transform("size").to_numpy() > 1
        key = np.where(in_many, line, keys.text(lines, "pool").codes)
        for at, name in enumerate(dimensions):
            key = np.where(novel[rows] == at, keys.text(lines, name).codes, key)
        return _group_numbers(gone[rows], np.where(novel[rows] < 0, -1 - in_many, novel[rows]), key)

    def words(rows: Index) -> Problem:
        lines = found.iloc[rows[np.argsort(-worth[rows], kind="stable")]]
        distinct = lines.drop_duplicates(dimensions)
        names = [keys.label(distinct, at, dimensions) for at in range(min(len(distinct), 6))]
        what, verb = join_names(names + [""] * (len(distinct) - 6)), "are" if names[1:] else "is"
        if names[1:] and (at := novel[rows[0]]) >= 0:
            key = f"{dimensions[at]} {lines[dimensions[at]].iloc[0]}"
            what, verb = f"{key}, with {pluralise(len(lines), 'line')},", "is"
        before = last.inputs.period
        fault = (
            f"in the inputs of {before}, and missing now"
            if gone[rows[0]]
            else f"new since {before}"
        )
        return about_pools(keys.distinct(lines, "pool").tolist(), f"{what} {verb} {fault}.")

    return TieOut.by_cause(len(found), causes, words)


@SINCE_LAST.expect
def pool_keeps_sign(evidence: Evidence) -> TieOut | None:
    """No pool changed from a cost to a credit, or back, since the last period."""
    if evidence.last is None:
        return None
    then = _last_totals(evidence.data, evidence.last)
    return _pool_moves(
        evidence, evidence.own.astype(float) * then < 0, then, lambda _: "changed sign"
    )


@SINCE_LAST.expect
def pool_steady(evidence: Evidence) -> TieOut | None:
    """No pool moved by more than `pool_move` since the last period."""
    limit = parts_per_billion(evidence.options.pool_move)
    if evidence.last is None or limit is None:
        return None
    now, then = evidence.own.astype(float), _last_totals(evidence.data, evidence.last)
    # Wages follow a period's length and rent may not, so either measure will do.
    moved = [
        np.abs(now - usual) * 10**9 > np.abs(usual) * limit
        for usual in (then, then * evidence.data.inputs.length_ratio)
    ]
    # A change of sign has its own warning.
    untold = ~(now * then < 0) | ("pool_steady" in evidence.options.blocking)
    by = f"by more than {evidence.options.pool_move}"
    return _pool_moves(
        evidence,
        moved[0] & moved[1] & untold,
        then,
        lambda grew: f"{'grew' if grew else 'shrank'} {by}",
    )


@SINCE_LAST.expect
def shares_steady(evidence: Evidence) -> TieOut | None:
    """No line's share of its pool moved by more than `share_move` of itself since the last
    period."""
    data, last = evidence.data.as_given, evidence.last
    limit = parts_per_billion(evidence.options.share_move)
    if last is None or limit is None:
        return None

    def moved(now: Floats, then: Floats) -> np.typing.NDArray[np.bool_]:
        return np.asarray(np.abs(now - then) > np.abs(then) * limit / 10**9 + 1e-12)

    lines, same = data.lines, same_lines_in(data, last)
    now, then = shares_of(data), np.append(shares_of(last), np.nan)[same]
    faulty = moved(now, then)
    if "shares_steady" not in evidence.options.blocking and faulty.any():
        # What moved only because a line came or went, or its pool changed sign, is told as that.
        kept = [np.where(same >= 0, each, 0) for each in (now, then)]
        with np.errstate(all="ignore"):
            among = [each / np.bincount(lines.pool, np.abs(each))[lines.pool] for each in kept]
        faulty &= moved(*among) & ~(evidence.own * _last_totals(data, last) < 0)[lines.pool]
    found = np.flatnonzero(faulty)
    worth = (now - then)[found] * gross_by_pool(evidence)[lines.pool[found]]
    told = material_lines(evidence, "shares_steady", lines.pool[found], worth)
    found, worth = found[told], worth[told]
    pool, size = lines.pool[found], np.abs(now - then)[found]

    def causes(rows: Index) -> Index:
        """Pools in which the same line moved most, as when they share a driver."""
        top = pd.Series(size[rows]).groupby(pool[rows]).transform("idxmax").to_numpy(np.int64)
        line = keys.row_keys([lines.rows.iloc[found[rows]]], data.dimensions)[0]
        return _group_numbers(line[top], worth[rows][top] > 0)

    def words(rows: Index) -> Problem:
        names, moves = data.names[np.unique(pool[rows])], []
        for at in rows[np.argsort(-size[rows], kind="stable")[:_NAMED]].tolist():
            # In a pool that is a credit, a credit is a positive share.
            sign = -1 if now[lines.offsets[pool[at]] : lines.offsets[pool[at] + 1]].sum() < 0 else 1
            was, is_ = distinct_percentages(sign * then[found[at]], sign * now[found[at]])
            where = f" in {data.names[pool[at]]}" if len(names) > 1 else ""
            amount = f"{'+' * bool(worth[at] > 0)}{data.format_minor(pool[at], round(worth[at]))}"
            label = keys.label(lines.rows, found[at], data.dimensions)
            moves.append(f"{label}{where} went from {was} to {is_}, worth {amount}")
        more = f"; and {len(rows) - _NAMED:,} more moved" if len(rows) > _NAMED else ""
        own = lines.positions(np.unique(pool[rows]))
        mixed = any(np.nanmin(each[own]) < 0 < np.nanmax(each[own]) for each in (now, then))
        of = " Shares are of its charges and credits together, ignoring signs." if mixed else ""
        told = f"since {last.inputs.period}, the share of {'; '.join(moves)}{more}.{of}"
        return about_pools(names.tolist(), told)

    return TieOut.by_cause(len(found), causes, words)


def _pool_moves(
    evidence: Evidence,
    faulty: np.typing.NDArray[np.bool_],
    then: Floats,
    fault: Callable[[bool], str],
) -> TieOut:
    """Builds the tie-out for pools that have moved. Many that move the same way get one message."""
    data, before = evidence.data, (evidence.last or evidence.data).inputs.period
    change = evidence.own.astype(float) - then
    found = np.flatnonzero(faulty & material_pools(evidence, data, change))
    grew = (np.abs(evidence.own.astype(float)) > np.abs(then))[found]

    def causes(rows: Index) -> Index:
        few = np.bincount(grew[rows])[grew[rows].astype(int)] <= _NAMED
        return _group_numbers(grew[rows], np.where(few, rows, -1))

    def words(rows: Index) -> Problem:
        pools = found[rows][np.argsort(-np.abs(change[found[rows]]), kind="stable")]
        figures = [
            (
                data.format_minor(each, round(then[each])),
                data.format_minor(each, evidence.own[each]),
            )
            for each in pools[:_NAMED]
        ]
        did = fault(grew[rows[0]])
        if len(pools) == 1:
            return data.problem(
                pools[0], f"it {did}, from {figures[0][0]} in {before} to {figures[0][1]}."
            )
        most = "; ".join(
            f"{data.names[each]} from {was} to {is_}"
            for each, (was, is_) in zip(pools, figures, strict=False)
        )
        return about_pools(
            data.names[found[rows]].tolist(), f"they {did} since {before}. The largest: {most}."
        )

    return TieOut.by_cause(len(found), causes, words)


def _group_numbers(*columns: np.typing.NDArray[np.generic]) -> Index:
    """Numbers the distinct rows of some columns, in the order in which they first appear."""
    frame = pd.DataFrame(dict(enumerate(columns)))
    return np.asarray(frame.groupby(list(frame.columns), sort=False).ngroup(), np.int64)


def _totals(data: PeriodData) -> Floats:
    """Returns each pool's total in its inputs, or NaN if it has none."""
    predicted = integers.sums(data.lines.amount_micro, data.lines.offsets) / MICRO
    known = np.where(data.terms.has_total, data.terms.total_minor, np.nan)
    return np.where(data.terms.predicted, predicted, known).astype(float)


def _last_totals(data: PeriodData, last: PeriodData) -> Floats:
    """Returns each pool's total in the last period, or NaN if it had none in the same currency."""
    same = keys.lookup(data.pools, last.pools, ["pool", "currency"])
    return np.append(_totals(last), np.nan)[same]
