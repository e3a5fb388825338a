"""The checks on a journal before it is posted. No setting removes any of them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from tieout_expectations.checks import Expectations, TieOut
from tieout_expectations.evidence import Evidence
from tieout_expectations.shares import distinct_percentages
from tieout_expectations.suspects import describe_suspects
from tieout_transforms.exact import integers, keys, money, numbers
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.journal_schema import (
    KINDS,
    LABELS,
    REASON,
    moved_by_sites,
    site_columns,
    step_columns,
)
from tieout_transforms.problems import Problem

ON_JOURNAL = Expectations[Evidence](blocking=True)
ON_SITES = Expectations[Sequence[Problem]](blocking=True)

_LINES = KINDS[:-1]
_UNHELD = "End its stack with a project site, or correct the figure."
_FAULT = "This is a fault in Tieout or in a site of your own: please report it."


@ON_SITES.expect
def pools_reconcile(problems: Sequence[Problem]) -> TieOut:
    """Each pool can be reconciled and rounded."""
    return TieOut.none_of(problems)


@ON_JOURNAL.expect
def pool_ties(evidence: Evidence) -> TieOut:
    """Each pool's lines add up to its total."""
    data, totals = evidence.data, evidence.totals
    posted = evidence.by_pool(evidence["posted_minor"], *_LINES)
    words = (
        "it does not tie. Its lines add up to {} and its total is {}, a difference of {}. Correct "
        "the model's output or the total, or give its stack a site that ties."
    )
    return TieOut(
        totals,
        posted,
        data.problem_template(words, posted, totals, integers.subtract(posted, totals)),
    )


@ON_JOURNAL.expect
def pool_credited(evidence: Evidence) -> TieOut:
    """Each pool's account is credited with its total."""
    data, totals = evidence.data, evidence.totals
    credits = -evidence.by_pool(evidence["posted_minor"], "pool")
    words = "it is credited with {}, and its total is {}. " + _FAULT
    return TieOut(totals, credits, data.problem_template(words, credits, totals))


@ON_JOURNAL.expect
def debits_equal_credits(evidence: Evidence) -> TieOut:
    """Debits equal credits in each currency."""
    currency, posted = keys.text(evidence.journal, "currency"), evidence["posted_minor"]
    codes, count = currency.codes + 1, len(currency.categories) + 1
    # Rows of one currency mostly stand together, so runs of them are added up first.
    runs = integers.offsets_of_runs(codes)
    debits, net = (
        integers.sums_by(integers.sums(values, runs), codes[runs[:-1]], count)
        for values in (np.maximum(posted, 0), posted)
    )
    credits = integers.subtract(debits, net)

    def explain(code: int) -> Problem:
        row = int(np.argmax(codes == code))
        exponent = evidence.journal["exponent"].iloc[row]
        return Problem(
            f"In {currency[row]}, debits are {money.format_minor(debits[code], exponent)} and "
            f"credits are {money.format_minor(credits[code], exponent)}. Mend the pools that do "
            "not tie."
        )

    return TieOut(debits, credits, explain)


@ON_JOURNAL.expect
def lines_appear_once(evidence: Evidence) -> TieOut:
    """Every input line appears in the journal once, and nothing else does."""
    if evidence.has_lines_in_order:
        return TieOut.no_faults()
    lines = evidence.data.lines
    counts = np.bincount(evidence.line + 1, minlength=len(lines.rows) + 1)

    def explain(position: int) -> Problem:
        if position == 0:
            row = int(evidence.allocations[np.argmax(evidence.line < 0)])
            return evidence.about(row, f"is in the journal and not in the inputs. {_FAULT}")
        row = position - 1
        fault = f"{evidence.data.describe_line(row)} is in the journal {counts[position]} times."
        return evidence.data.problem(lines.pool[row], f"{fault} {_FAULT}")

    return TieOut((np.arange(len(counts)) > 0).astype(np.int64), counts, explain)


@ON_JOURNAL.expect
def journal_complete(evidence: Evidence) -> TieOut:
    """Every journal line has its pool, currency and account, and every pool has one Rounding
    differences line."""
    data, journal = evidence.data, evidence.journal
    currencies = keys.text(data.pools, "currency")
    stated = keys.short_codes_in(keys.text(journal, "currency"), currencies.categories)
    wrong = keys.short_codes_in(keys.text(journal, "pool"), data.names) < 0
    wrong |= (stated != evidence.of_pool(currencies.codes)) | ~evidence.of_kind(*LABELS)
    wrong |= journal["exponent"].to_numpy() != evidence.of_pool(data.terms.exponent.astype(np.int8))
    sources = " and ".join(f"`source_{dimension}`" for dimension in data.dimensions)
    return TieOut.no_faults(
        (wrong, lambda row: evidence.about(row, f"has the wrong pool or currency. {_FAULT}")),
        (
            keys.text(journal, "account").isna(),
            lambda row: evidence.about(
                row,
                "has no account, because its template uses a dimension that the line lacks. "
                f"Give the pool {sources} in the pools file, or change [accounts].",
            ),
        ),
        (
            evidence.by_pool(evidence.of_kind(*KINDS), "rounding_differences") != 1,
            data.problem_template(f"it needs one Rounding differences line. {_FAULT}"),
        ),
    )


@ON_JOURNAL.expect
def bridge_adds_up(evidence: Evidence) -> TieOut:
    """On every line, the model's figure, its adjustments and rounding add up to the amount
    posted."""

    def in_micro(minor: Ints, is_line: Mask) -> Ints:
        return integers.multiply(minor * is_line, MICRO)

    def bridged(posted: Ints, reconciled: Ints, rounding: Ints, moved: Ints, *sites: Ints) -> Ints:
        explained = moved == reduce(integers.add, sites or [np.zeros_like(moved)])
        total = integers.add(reconciled, rounding)
        return total if explained.all() else np.where(explained, total, integers.add(posted, 1))

    posted = integers.in_blocks(in_micro, evidence["posted_minor"], evidence.of_kind(*_LINES))
    parts = ["rounding_micro", "reconciliation_micro", *site_columns(evidence.journal)]
    parts += step_columns(evidence.journal)
    return TieOut(
        posted,
        integers.in_blocks(bridged, posted, evidence.reconciled, *(evidence[n] for n in parts)),
        lambda row: evidence.about(row, f"has a bridge that does not add up. {_FAULT}"),
    )


@ON_JOURNAL.expect
def model_matches_input(evidence: Evidence) -> TieOut | None:
    """Each line's bridge starts from the amount that the model gave."""
    data = evidence.data
    is_money = np.repeat(data.terms.reads == "money", data.lines.sizes)
    if evidence.has_lines_in_order and is_money.all():
        rows, given = evidence.of_kind("allocation"), data.lines.amount_micro
    else:
        is_money = np.append(is_money, False)[evidence.line]
        rows = integers.with_values_at(
            evidence.of_kind("allocation"), evidence.allocations, is_money
        )
        given = data.lines.amount_micro[evidence.line[is_money]]
    if not len(given):
        return None
    return TieOut(
        given,
        evidence["model_micro"][rows],
        lambda at: evidence.about(
            np.flatnonzero(rows)[at], f"does not start from the model's figure. {_FAULT}"
        ),
    )


@ON_JOURNAL.expect
def rounding_within_a_step(evidence: Evidence) -> TieOut:
    """Rounding moves no line by more than one step, or two where identities demand it."""
    data = evidence.data
    steps = data.terms.step_minor.copy()
    steps[data.structured] = np.maximum(steps[data.structured], 2)
    moved = np.abs(evidence["rounding_micro"])
    moved[~evidence.of_kind("allocation")] = 0
    return TieOut(
        evidence.of_pool(integers.multiply(steps, MICRO)),
        moved,
        lambda row: evidence.about(row, f"was moved by more than rounding can explain. {_FAULT}"),
        at_most=True,
    )


@ON_JOURNAL.expect
def rounding_differences_small(evidence: Evidence) -> TieOut:
    """No pool's Rounding differences is more than its rounding and its `tolerance` can explain."""
    data, steps = evidence.data, evidence.data.terms.step_minor
    found = evidence.by_pool(evidence["posted_minor"], "rounding_differences", signs=False)
    halves = integers.multiply(steps, np.where(data.terms.rounds_alone, data.lines.sizes, 1))
    allowed = integers.add(integers.divide(halves, 2)[0], data.terms.tolerance_minor + 1)
    words = (
        "its Rounding differences would be {}, too much for steps of {}. Bounds that are not whole "
        "steps force lines to the next one: use a smaller `round_to`, or make the bounds whole "
        "steps."
    )
    return TieOut(allowed, found, data.problem_template(words, found, steps), at_most=True)


@ON_JOURNAL.expect
def adjustment_within_limit(evidence: Evidence) -> TieOut:
    """No pool was adjusted by more than `max_adjustment` allows, unless it was accepted."""
    data = evidence.data
    figures = moved_by_sites(evidence.journal), evidence["model_micro"], evidence.after_sites
    moved, *gross = (evidence.by_pool(each, "allocation", "plug", signs=False) for each in figures)
    size = np.maximum(np.maximum(*gross), 1)
    share = -integers.multiply_divide(-moved, np.full(len(size), 10**9), integers.narrow(size))[0]
    excused = (moved <= data.lines.sizes * (MICRO // 2)) | keys.is_in(data.names, evidence.accepted)
    limits = data.terms.adjustment_limit_ppb

    def explain(pool: int) -> Problem:
        given = evidence.by_pool(evidence["model_micro"], "allocation")[pool]
        minor = integers.divide_rounding(integers.narrow([moved[pool], given]), MICRO)
        return data.problem(
            pool,
            f"reconciliation had to move {data.format_minor(pool, minor[0])}, which is "
            f"{distinct_percentages(share[pool] / 10**9, limits[pool] / 10**9)[0]} of the pool's "
            f"size; the limit is {limits[pool] / 10**7:g}%. The model's "
            f"lines add up to {data.format_minor(pool, minor[1])} and the total is "
            f"{data.format_minor(pool, evidence.totals[pool])}. {describe_suspects(evidence, pool)}"
            "Correct what is wrong, or let it through once with --accept and --reason.",
        )

    return TieOut(np.where(excused, NO_BOUND, limits), share, explain, at_most=True)


@ON_JOURNAL.expect
def gap_within_tolerance(evidence: Evidence) -> TieOut:
    """What each pool misses before rounding is small enough to be called rounding."""
    data = evidence.data
    own = integers.divide_rounding(evidence.by_pool(evidence.reconciled, "allocation"), MICRO)
    plugs = evidence.by_pool(evidence["posted_minor"], "plug")
    gaps = np.abs(integers.subtract(integers.subtract(evidence.totals, plugs), own))
    # Each line is recorded to a millionth, which in a million lines can add up to a unit.
    allowed = data.terms.tolerance_minor + data.lines.sizes // MICRO
    allowed += data.terms.in_loop  # where the total itself is rounded
    words = (
        "{} is left after its sites, and that is not rounding: its stack's `tolerance` is {}. Add "
        "a project site to share it out, or a plug to post it openly."
    )
    explain = data.problem_template(words, gaps, data.terms.tolerance_minor)
    has_no_gap = data.terms.predicted | data.terms.has_price | data.terms.trues_up
    return TieOut(np.where(has_no_gap, NO_BOUND, allowed), gaps, explain, at_most=True)


@ON_JOURNAL.expect
def plug_within_limit(evidence: Evidence) -> TieOut:
    """Only a stack with a plug posts one, and no more than its limit."""
    data, limits = evidence.data, evidence.data.terms.plug_limit_minor
    plugs = evidence.by_pool(evidence["posted_minor"], "plug", signs=False)
    return TieOut(
        limits,
        plugs,
        lambda pool: data.problem(
            pool,
            f"it needs a plug of {data.format_minor(pool, plugs[pool])}, and the `limit` is "
            f"{data.format_minor(pool, limits[pool])}. {describe_suspects(evidence, pool)}Correct "
            "the model's output or the total.",
        ),
        at_most=True,
    )


@ON_JOURNAL.expect
def bounds_hold(evidence: Evidence) -> TieOut | None:
    """Every posted line, with any plug on it, is inside its `min` and `max`, or at its fixed
    amount."""
    data, lines = evidence.data, evidence.data.lines
    low, high = lines.bounds_minor
    if data.terms.non_negative.any():
        low = np.where(data.terms.non_negative[lines.pool], np.maximum(low, 0), low)
    if (low == -NO_BOUND).all() and (high == NO_BOUND).all():
        return None
    is_agreed = ~REASON.of(lines.rows).isna()  # which counts against no limit
    low, high = np.where(is_agreed, -NO_BOUND, low), np.where(is_agreed, NO_BOUND, high)
    posted = evidence.by_line(evidence["posted_minor"])
    nearest = np.minimum(np.maximum(posted, low), high)

    def explain(row: int) -> Problem:
        pool = lines.pool[row]
        side = "at most" if posted[row] > high[row] else "at least"
        return data.problem(
            pool,
            f"{data.describe_line(row)} would be charged {data.format_minor(pool, posted[row])}, "
            f"and must be {'exactly' if low[row] == high[row] else side} "
            f"{data.format_minor(pool, nearest[row])}. Only a project site keeps bounds, and only "
            "if no later site or plug moves the line: change the stack or the bound.",
        )

    return TieOut(nearest, posted, explain)


@ON_JOURNAL.expect
def subtotals_tie(evidence: Evidence) -> TieOut | None:
    """Every known subtotal ties, and every capped one is inside its bounds."""
    data = evidence.data
    if not len(data.structured):
        return None
    rows = keys.concat_frames([data.subtotals.rows, data.predictions.rows])
    rows = rows[(rows["low_minor"] > -NO_BOUND) | (rows["high_minor"] < NO_BOUND)]
    if not len(rows):
        return None
    low, high = rows["low_minor"].to_numpy(), rows["high_minor"].to_numpy()
    posted = evidence.under(rows, evidence["posted_minor"])
    nearest = np.minimum(np.maximum(posted, low), high)

    def explain(row: int) -> Problem:
        side = "at most " if posted[row] > high[row] else "at least "
        pool = int(keys.codes_in(rows["pool"].array, data.names)[row])
        return data.problem(
            pool,
            f"subtotal {keys.label(rows, row, data.dimensions)} comes to "
            f"{data.format_minor(pool, posted[row])}, and must be "
            f"{'' if low[row] == high[row] else side}{data.format_minor(pool, nearest[row])}. "
            f"{_UNHELD}",
        )

    return TieOut(nearest, posted, explain)


@ON_JOURNAL.expect
def identities_hold(evidence: Evidence) -> TieOut | None:
    """Every identity holds: in minor units if its coefficients are all 1 or −1, and otherwise
    before rounding."""
    data, part = evidence.data, evidence.data.related["identities"]
    rows = part.rows
    if not len(rows):
        return None
    offsets = keys.runs_of(rows, ["pool", "identity"])
    starts, pool = offsets[:-1], part.pool[offsets[:-1]]
    digits, scales = numbers.read_ratios(rows["coefficient"], offsets)

    def left_side(values: Ints, coefficients: Ints = digits) -> Ints:
        return integers.sums(integers.multiply(coefficients, evidence.under(rows, values)), offsets)

    in_cents = _has_unit_coefficients(evidence, rows, digits, scales, offsets)
    posted = left_side(integers.multiply(evidence["posted_minor"], MICRO))
    found = np.where(in_cents, posted, left_side(evidence.reconciled))
    found = integers.divide_rounding(integers.narrow(found), scales)
    totals = numbers.read_money(rows["total"].iloc[starts], data.terms.exponent[pool])
    # Each line is recorded to half a millionth, and its coefficient multiplies that.
    noise = left_side(np.ones(len(evidence.journal), np.int64), np.abs(digits)) / scales / 2 + 1
    close = ~in_cents & (np.abs(integers.subtract(found, totals)) <= noise + MICRO // 2)
    return TieOut(
        totals,
        np.where(close, totals, found),
        lambda at: data.problem(
            pool[at],
            f"identity {rows['identity'].iloc[starts[at]]} comes to "
            f"{data.format_micro(pool[at], found[at])}, and must be "
            f"{data.format_micro(pool[at], totals[at])}. {_UNHELD}",
        ),
    )


def _has_unit_coefficients(
    evidence: Evidence, rows: pd.DataFrame, digits: Ints, scales: Ints, offsets: Index
) -> Mask:
    """Returns, for each identity, whether every line's coefficient is 1, −1 or 0."""
    row, line = evidence.matches(rows)
    identity = integers.run_of(offsets)[row]
    cells, cell = np.unique(identity * len(evidence.journal) + line, return_inverse=True)
    sums, identity = integers.sums_by(digits[row], cell, len(cells)), cells // len(evidence.journal)
    other = (sums != 0) & (np.abs(sums) != scales[identity])
    return np.asarray(np.bincount(identity[other], minlength=len(scales)) == 0)
