"""What deserves a second look. These warn, unless the project makes them blocking."""

import numpy as np
import pandas as pd

from tieout_expectations.checks import Expectations, Faults, TieOut
from tieout_expectations.evidence import Evidence
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.integers import Floats, Index
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import Book
from tieout_transforms.inputs.tables import place
from tieout_transforms.problems import Problem, listed

WARNINGS = Expectations[Evidence](blocking=False)

_USUAL_LIMIT_PPB = 5 * 10**7


@WARNINGS.expect
def same_pools(evidence: Evidence) -> TieOut | None:
    """No pool appeared or vanished since the last period."""
    book, last = evidence.book, evidence.last
    if last is None:
        return None
    gone = ~keys.among(last.names, book.names) & ~keys.among(last.names, book.inputs.left_out)
    before = last.inputs.period
    return TieOut.no_faults(
        [
            (
                ~keys.among(book.names, last.names),
                lambda p: book.problem(p, f"it is new since {before}."),
            ),
            (gone, lambda p: last.problem(p, f"it was allocated in {before}, and is missing now.")),
        ]
    )


@WARNINGS.expect
def same_lines(evidence: Evidence) -> TieOut | None:
    """No line appeared or vanished since the last period."""
    book, last = evidence.book.as_given, evidence.last
    if last is None:
        return None

    def only_in(one: Book, other: Book, fault: str) -> Faults:
        lines = one.lines
        unmatched = _same_lines(one, other) < 0
        return unmatched & keys.among(one.names, other.names)[lines.pool], lambda row: one.problem(
            lines.pool[row], f"{keys.label(lines.rows, row, one.dimensions)} {fault}"
        )

    before = last.inputs.period
    return TieOut.no_faults(
        [
            only_in(book, last, f"is new since {before}."),
            only_in(last, book, f"was charged in {before}, and is missing now."),
        ]
    )


@WARNINGS.expect
def pool_keeps_sign(evidence: Evidence) -> TieOut | None:
    """No pool changed from a cost to a credit, or back, since the last period."""
    if evidence.last is None:
        return None
    now, then = evidence.own.astype(float), _last_totals(evidence.book, evidence.last)
    return TieOut.no_faults([(now * then < 0, lambda p: _moved(evidence, p, "changed sign"))])


@WARNINGS.expect
def pool_steady(evidence: Evidence) -> TieOut | None:
    """No pool moved by more than `pool_move` since the last period."""
    limit = evidence.pool_move_ppb
    if evidence.last is None or limit is None:
        return None
    now, then = evidence.own.astype(float), _last_totals(evidence.book, evidence.last)
    fault = f"moved by more than {limit / 10**7:g}%"
    # Wages follow a period's length and rent may not, so either measure will do.
    moved = [
        np.abs(now - usual) * 10**9 > np.abs(usual) * limit
        for usual in (then, then * evidence.book.inputs.length_to_last)
    ]
    return TieOut.no_faults([(moved[0] & moved[1], lambda p: _moved(evidence, p, fault))])


@WARNINGS.expect
def shares_steady(evidence: Evidence) -> TieOut | None:
    """No line's share of its pool moved by more than `share_move` of itself since the last
    period."""
    book, last, limit = evidence.book.as_given, evidence.last, evidence.share_move_ppb
    if last is None or limit is None:
        return None
    lines = book.lines
    now, then = _shares(book), np.append(_shares(last), np.nan)[_same_lines(book, last)]
    return TieOut.no_faults(
        [
            (
                np.abs(now - then) > np.abs(then) * limit / 10**9 + 1e-12,
                lambda row: book.problem(
                    lines.pool[row],
                    f"the share of {keys.label(lines.rows, row, book.dimensions)} went from "
                    f"{then[row]:.2%} in {last.inputs.period} to {now[row]:.2%}.",
                ),
            )
        ]
    )


@WARNINGS.expect
def line_keeps_sign(evidence: Evidence) -> TieOut:
    """Reconciliation turned no charge into a credit, and no credit into a charge."""
    book, model, posted = evidence.book, evidence["model_micro"], evidence["posted_minor"]
    return TieOut.no_faults(
        [
            (
                ((model > 0) & (posted < 0)) | ((model < 0) & (posted > 0)),
                lambda row: evidence.about(
                    row,
                    f"is {book.shown_micro(evidence.pool[row], model[row])} in the model, and "
                    f"{book.shown(evidence.pool[row], posted[row])} once reconciled.",
                ),
            )
        ]
    )


@WARNINGS.expect
def miss_small_against_net(evidence: Evidence) -> TieOut:
    """No pool's charges and credits hide a miss that is large against its net total."""
    book, model = evidence.book, evidence["model_micro"]
    net = evidence.by_pool(model, "allocation")
    gross = evidence.by_pool(model, "allocation", signs=False)
    totals = integers.multiply(evidence.totals, MICRO)
    misses = np.abs(integers.subtract(net, totals))
    limits = book.terms.adjustment_limit_ppb
    limits = np.where(limits == NO_BOUND, _USUAL_LIMIT_PPB, limits) / 10**9
    hidden = (misses > limits * np.abs(totals)) & (misses <= limits * gross)
    hidden &= (gross > np.abs(net)) & (misses > book.lines.sizes * (MICRO // 2))
    return TieOut.no_faults(
        [
            (
                hidden,
                lambda pool: book.problem(
                    pool,
                    f"the model misses by {book.shown_micro(pool, misses[pool])}, which is small "
                    f"against the gross of {book.shown_micro(pool, gross[pool])} and large against "
                    f"the net total of {book.shown_micro(pool, totals[pool])}.",
                ),
            )
        ]
    )


@WARNINGS.expect
def no_exception_accepted(evidence: Evidence) -> TieOut | None:
    """No pool was let past `max_adjustment` with --accept."""
    book = evidence.book
    if not evidence.accepted:
        return None
    words = "it was let past its limit on adjustments with --accept."
    accepted = keys.among(book.names, evidence.accepted)
    return TieOut.no_faults([(accepted, lambda pool: book.problem(pool, words))])


@WARNINGS.expect
def stacks_used(evidence: Evidence) -> TieOut | None:
    """Every pattern of a stack that is in force matches a pool."""
    book = evidence.book
    if not book.patterns:
        return None
    pools = [*book.names.tolist(), *book.inputs.left_out]
    return TieOut.none_of(
        [
            Problem(
                f"No pool of {book.inputs.period} matches {pattern!r} of the stack {stack}. "
                "Correct the pattern, or end the stack with `until`."
            )
            for stack, pattern in book.patterns
            if not any(keys.matches(pool, [pattern]) for pool in pools)
        ]
    )


@WARNINGS.expect
def keys_differ_by_more_than_case(evidence: Evidence) -> TieOut:
    """No two pools or keys differ only in capitals."""
    book = evidence.book
    parts = (book.lines, book.predictions, book.subtotals, book.related["past_actuals"])
    spellings = {"pool": book.names} | {
        dimension: keys.union([keys.used(keys.text(part.rows, dimension)) for part in parts])
        for dimension in book.dimensions
    }
    problems = []
    for column, values in spellings.items():
        folded = values.str.lower()
        twins = folded.duplicated(keep=False)
        for _, same in pd.Series(values[twins]).groupby(folded[twins]):
            problems.append(
                Problem(
                    f"In `{column}`, {listed(list(map(repr, same)))} differ only in capitals, and "
                    "are kept apart. If they are one and the same, spell them alike."
                )
            )
    return TieOut.none_of(problems)


@WARNINGS.expect
def all_rows_used(evidence: Evidence) -> TieOut:
    """No row of the inputs was passed over or hidden, and no pattern of accounts is idle."""
    book, inputs = evidence.book, evidence.book.inputs
    problems = list(dict.fromkeys(note for table in inputs.tables.values() for note in table.notes))
    problems += [
        book.problem(
            pool,
            f"its total ({place(book.totals.rows, book.totals.offsets[pool])}) is not used, "
            'because its stack has total = "predicted".',
        )
        for pool in np.flatnonzero(book.terms.predicted & book.terms.has_total).tolist()
    ]
    unused = (book.predictions.sizes > 0) & ~book.terms.reconciles
    alone = book.terms.predicted & (book.predictions.sizes + book.subtotals.sizes == 0)
    for pools, fault in (
        (unused, "its `*` rows in the allocations are not used, as no site reconciles with them."),
        (alone, "its total is predicted, and the allocations have no `*` row to predict it."),
    ):
        problems += [book.problem(pool, fault) for pool in np.flatnonzero(pools).tolist()]
    problems += [
        Problem(f"[pools.{name}] names a pool that {inputs.period} does not have.")
        for name in sorted(set(book.stated_pools).difference(book.names, inputs.left_out))
    ]
    named = keys.used(keys.text(inputs.rows("identities", book.dimensions), "pool"))
    problems += [
        Problem(f"The identities name the pool {name}, which {inputs.period} does not have.")
        for name in named[~keys.among(named, book.names)]
    ]
    return TieOut.none_of(problems)


@WARNINGS.expect
def history_long_enough(evidence: Evidence) -> TieOut | None:
    """Every row whose weight is estimated has at least three earlier errors."""
    estimated = any(note.kind == "history" for note in evidence.notes)
    return _no_notes(evidence, "short_history") if estimated else None


@WARNINGS.expect
def rounding_adjacent(evidence: Evidence) -> TieOut | None:
    """Every line and subtotal lands on the minor unit just below or above its exact amount."""
    return _no_notes(evidence, "wider_rounding") if len(evidence.book.structured) else None


def _no_notes(evidence: Evidence, kind: str) -> TieOut:
    notes = [note for note in evidence.notes if note.kind == kind]
    return TieOut.none_of([Problem(f"Pool {n.pool}: {n.message}", n.pool) for n in notes])


def _same_lines(book: Book, other: Book) -> Index:
    return keys.lookup(book.lines.rows, other.lines.rows, ["pool", *book.dimensions])


def _last_totals(book: Book, last: Book) -> Floats:
    """Each pool's total in the last period, or NaN if it had none in the same currency."""
    predicted = integers.sums(last.lines.amount_micro, last.lines.offsets) / MICRO
    known = np.where(last.terms.has_total, last.terms.total_minor, np.nan)
    totals = np.where(last.terms.predicted, predicted, known).astype(float)
    return np.append(totals, np.nan)[keys.lookup(book.pools, last.pools, ["pool", "currency"])]


def _moved(evidence: Evidence, pool: int, fault: str) -> Problem:
    book, last = evidence.book, evidence.last or evidence.book
    then = book.shown(pool, round(_last_totals(book, last)[pool]))
    now = book.shown(pool, evidence.own[pool])
    return book.problem(pool, f"it {fault}, from {then} in {last.inputs.period} to {now}.")


def _shares(book: Book) -> Floats:
    """Each line's share of its pool's gross in the model's output, or NaN where it has none."""
    pool, amounts = book.lines.pool, numbers.floats(book.lines.rows["amount"])
    with np.errstate(all="ignore"):
        if (logits := book.terms.reads == "logits").any():
            highest = pd.Series(amounts).groupby(pool).transform("max").to_numpy()
            amounts = np.where(logits[pool], np.exp(amounts - highest), amounts)
        gross = np.bincount(pool, np.abs(amounts), len(book.pools))
        return np.asarray(amounts / np.where(book.terms.reads == "particular", np.nan, gross)[pool])
