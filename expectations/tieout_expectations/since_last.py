"""Warnings of what has changed since the last period. Changes with one cause are told as one."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tieout_expectations.checks import Expectations, TieOut
from tieout_expectations.evidence import Evidence
from tieout_expectations.materiality import gross, lines_matter, pools_matter
from tieout_expectations.shares import same_lines_in, shares_of, told_apart
from tieout_transforms.causes import about_pools
from tieout_transforms.config.options import billionths
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Floats, Index
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import Book
from tieout_transforms.problems import Problem, counted, listed

SINCE_LAST = Expectations[Evidence](blocking=False)
_NAMED = 3
"""How many lines or pools a message gives the figures of."""


@SINCE_LAST.expect
def same_pools(evidence: Evidence) -> TieOut | None:
    """No pool appeared or vanished since the last period."""
    book, last = evidence.book, evidence.last
    if last is None:
        return None
    new = ~keys.among(book.names, last.names)
    new &= pools_matter(evidence, book, evidence.totals.astype(float))
    gone = ~keys.among(last.names, book.names) & ~keys.among(last.names, book.inputs.left_out)
    gone &= pools_matter(evidence, last, _totals(last))
    names, before = book.names[new].append(last.names[gone]), last.inputs.period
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
    book, last = evidence.book.as_given, evidence.last
    if last is None:
        return None
    dimensions, size = list(book.dimensions), gross(evidence)
    size = np.fmax(size, np.abs(_last_totals(book, last)))

    def only_in(one: Book, other: Book, is_gone: bool) -> pd.DataFrame:
        pool = book.names.get_indexer(one.names)
        pool = np.where(keys.among(one.names, other.names), pool, -1)[one.lines.pool]
        rows = np.flatnonzero((same_lines_in(one, other) < 0) & (pool >= 0))
        worth = shares_of(one)[rows] * size[pool[rows]] if len(rows) else np.zeros(0)
        told = lines_matter(evidence, "same_lines", pool[rows], worth)
        lines = one.lines.rows.filter(["pool", *dimensions, "name"]).iloc[rows[told]]
        # A key that the other period has on no line at all is the cause of all that have it.
        novel = np.full(len(lines), -1)
        for at, name in reversed(list(enumerate(dimensions)) if len(lines) else []):
            novel[~keys.among(lines[name], keys.distinct(other.lines.rows, name))] = at
        return lines.assign(_gone=is_gone, _worth=np.abs(worth[told]), _novel=novel)

    found = keys.concatenated([only_in(book, last, False), only_in(last, book, True)])
    gone, worth, novel = (found[name].to_numpy() for name in ("_gone", "_worth", "_novel"))

    def causes(rows: Index) -> Index:
        lines = found.iloc[rows]
        line = pd.Series(keys.packed([lines], dimensions)[0])
        in_many = line.groupby([line, gone[rows]]).transform("size").to_numpy() > 1
        key = np.where(in_many, line, keys.text(lines, "pool").codes)
        for at, name in enumerate(dimensions):
            key = np.where(novel[rows] == at, keys.text(lines, name).codes, key)
        return _numbered(gone[rows], np.where(novel[rows] < 0, -1 - in_many, novel[rows]), key)

    def words(rows: Index) -> Problem:
        lines = found.iloc[rows[np.argsort(-worth[rows], kind="stable")]]
        distinct = lines.drop_duplicates(dimensions)
        names = [keys.label(distinct, at, dimensions) for at in range(min(len(distinct), 6))]
        what, verb = listed(names + [""] * (len(distinct) - 6)), "are" if names[1:] else "is"
        if names[1:] and (at := novel[rows[0]]) >= 0:
            key = f"{dimensions[at]} {lines[dimensions[at]].iloc[0]}"
            what, verb = f"{key}, with {counted(len(lines), 'line')},", "is"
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
    then = _last_totals(evidence.book, evidence.last)
    return _moved(evidence, evidence.own.astype(float) * then < 0, then, lambda _: "changed sign")


@SINCE_LAST.expect
def pool_steady(evidence: Evidence) -> TieOut | None:
    """No pool moved by more than `pool_move` since the last period."""
    limit = billionths(evidence.options.pool_move)
    if evidence.last is None or limit is None:
        return None
    now, then = evidence.own.astype(float), _last_totals(evidence.book, evidence.last)
    # Wages follow a period's length and rent may not, so either measure will do.
    moved = [
        np.abs(now - usual) * 10**9 > np.abs(usual) * limit
        for usual in (then, then * evidence.book.inputs.length_to_last)
    ]
    # A change of sign has its own warning.
    untold = ~(now * then < 0) | ("pool_steady" in evidence.options.blocking)
    by = f"by more than {evidence.options.pool_move}"
    return _moved(
        evidence,
        moved[0] & moved[1] & untold,
        then,
        lambda grew: f"{'grew' if grew else 'shrank'} {by}",
    )


@SINCE_LAST.expect
def shares_steady(evidence: Evidence) -> TieOut | None:
    """No line's share of its pool moved by more than `share_move` of itself since the last
    period."""
    book, last = evidence.book.as_given, evidence.last
    limit = billionths(evidence.options.share_move)
    if last is None or limit is None:
        return None

    def moved(now: Floats, then: Floats) -> np.typing.NDArray[np.bool_]:
        return np.asarray(np.abs(now - then) > np.abs(then) * limit / 10**9 + 1e-12)

    lines, same = book.lines, same_lines_in(book, last)
    now, then = shares_of(book), np.append(shares_of(last), np.nan)[same]
    faulty = moved(now, then)
    if "shares_steady" not in evidence.options.blocking and faulty.any():
        # What moved only because a line came or went, or its pool changed sign, is told as that.
        kept = [np.where(same >= 0, each, 0) for each in (now, then)]
        with np.errstate(all="ignore"):
            among = [each / np.bincount(lines.pool, np.abs(each))[lines.pool] for each in kept]
        faulty &= moved(*among) & ~(evidence.own * _last_totals(book, last) < 0)[lines.pool]
    found = np.flatnonzero(faulty)
    worth = (now - then)[found] * gross(evidence)[lines.pool[found]]
    told = lines_matter(evidence, "shares_steady", lines.pool[found], worth)
    found, worth = found[told], worth[told]
    pool, size = lines.pool[found], np.abs(now - then)[found]

    def causes(rows: Index) -> Index:
        """Pools in which the same line moved most, as when they share a driver."""
        top = pd.Series(size[rows]).groupby(pool[rows]).transform("idxmax").to_numpy(np.int64)
        line = keys.packed([lines.rows.iloc[found[rows]]], book.dimensions)[0]
        return _numbered(line[top], worth[rows][top] > 0)

    def words(rows: Index) -> Problem:
        names, moves = book.names[np.unique(pool[rows])], []
        for at in rows[np.argsort(-size[rows], kind="stable")[:_NAMED]].tolist():
            # In a pool that is a credit, a credit is a positive share.
            sign = -1 if now[lines.offsets[pool[at]] : lines.offsets[pool[at] + 1]].sum() < 0 else 1
            was, is_ = told_apart(sign * then[found[at]], sign * now[found[at]])
            where = f" in {book.names[pool[at]]}" if len(names) > 1 else ""
            amount = f"{'+' * bool(worth[at] > 0)}{book.shown(pool[at], round(worth[at]))}"
            label = keys.label(lines.rows, found[at], book.dimensions)
            moves.append(f"{label}{where} went from {was} to {is_}, worth {amount}")
        more = f"; and {len(rows) - _NAMED:,} more moved" if len(rows) > _NAMED else ""
        own = lines.positions(np.unique(pool[rows]))
        mixed = any(np.nanmin(each[own]) < 0 < np.nanmax(each[own]) for each in (now, then))
        of = " Shares are of its charges and credits together, ignoring signs." if mixed else ""
        told = f"since {last.inputs.period}, the share of {'; '.join(moves)}{more}.{of}"
        return about_pools(names.tolist(), told)

    return TieOut.by_cause(len(found), causes, words)


def _moved(
    evidence: Evidence,
    faulty: np.typing.NDArray[np.bool_],
    then: Floats,
    fault: Callable[[bool], str],
) -> TieOut:
    """Many pools that move the same way are told together."""
    book, before = evidence.book, (evidence.last or evidence.book).inputs.period
    change = evidence.own.astype(float) - then
    found = np.flatnonzero(faulty & pools_matter(evidence, book, change))
    grew = (np.abs(evidence.own.astype(float)) > np.abs(then))[found]

    def causes(rows: Index) -> Index:
        few = np.bincount(grew[rows])[grew[rows].astype(int)] <= _NAMED
        return _numbered(grew[rows], np.where(few, rows, -1))

    def words(rows: Index) -> Problem:
        pools = found[rows][np.argsort(-np.abs(change[found[rows]]), kind="stable")]
        figures = [
            (book.shown(each, round(then[each])), book.shown(each, evidence.own[each]))
            for each in pools[:_NAMED]
        ]
        did = fault(grew[rows[0]])
        if len(pools) == 1:
            return book.problem(
                pools[0], f"it {did}, from {figures[0][0]} in {before} to {figures[0][1]}."
            )
        most = "; ".join(
            f"{book.names[each]} from {was} to {is_}"
            for each, (was, is_) in zip(pools, figures, strict=False)
        )
        return about_pools(
            book.names[found[rows]].tolist(), f"they {did} since {before}. The largest: {most}."
        )

    return TieOut.by_cause(len(found), causes, words)


def _numbered(*columns: np.typing.NDArray[np.generic]) -> Index:
    """A number for each distinct row of the columns, in the order in which they first come."""
    frame = pd.DataFrame(dict(enumerate(columns)))
    return np.asarray(frame.groupby(list(frame.columns), sort=False).ngroup(), np.int64)


def _totals(book: Book) -> Floats:
    """Each pool's total in its inputs, or NaN if it has none."""
    predicted = integers.sums(book.lines.amount_micro, book.lines.offsets) / MICRO
    known = np.where(book.terms.has_total, book.terms.total_minor, np.nan)
    return np.where(book.terms.predicted, predicted, known).astype(float)


def _last_totals(book: Book, last: Book) -> Floats:
    """Each pool's total in the last period, or NaN if it had none in the same currency."""
    same = keys.lookup(book.pools, last.pools, ["pool", "currency"])
    return np.append(_totals(last), np.nan)[same]
