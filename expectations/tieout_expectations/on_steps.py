"""The checks on overrides, prices and true-ups."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
import pandas as pd

from tieout_expectations.checks import OWN_FAULT, Expectations, TieOut
from tieout_expectations.evidence import Evidence
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.period_data import LEFT_OUT, PeriodData
from tieout_transforms.inputs.tables import row_location
from tieout_transforms.inputs.year_so_far import YEAR_SO_FAR, sums_by_pool
from tieout_transforms.problems import Problem

ON_OVERRIDES = Expectations[PeriodData](blocking=True)
ON_STEPS = Expectations[Evidence](blocking=True)


@ON_OVERRIDES.expect
def overrides_sound(data: PeriodData) -> TieOut | None:
    """Every override has a reason, and names a line that its pool charges."""
    if not len(rows := data.inputs.rows("overrides", data.dimensions)):
        return None
    columns, lines = ["pool", *data.dimensions], data.lines.rows
    line = keys.lookup(rows, lines, columns)
    is_named = ~np.any([keys.text(rows, name).isna() for name in columns], axis=0)
    is_charged = (line >= 0) & ~np.append(LEFT_OUT.of(lines), False)[line]

    def fault(words: str) -> Callable[[int], Problem]:
        return lambda row: Problem(
            f"{row_location(rows, row)}: the override of {keys.label(rows, row, data.dimensions)} "
            f"in the pool {rows['pool'].iloc[row]} {words}",
            pool if (pool := rows["pool"].iloc[row]) in data.names else None,
        )

    no_line = (
        f"is of no line that is charged in {data.inputs.period}. Correct its keys, give the line "
        "a row in the model or the driver, or end the override with `until`."
    )
    return TieOut.no_faults(
        (keys.text(rows, "reason").isna(), fault("has no `reason`. Say what was agreed.")),
        (is_named & ~is_charged, fault(no_line)),
    )


@ON_STEPS.expect
def overrides_posted(evidence: Evidence) -> TieOut | None:
    """Every override is posted at its agreed amount."""
    data, part = evidence.data, evidence.data.related["overrides"]
    if not len(part.rows):
        return None
    micro = numbers.read_money(part.rows["amount"], data.terms.exponent[part.pool])
    agreed = integers.divide_rounding(micro, MICRO)
    posted = evidence.under(part.rows, evidence["posted_minor"])
    return TieOut(
        agreed,
        posted,
        lambda row: data.problem(
            pool := part.pool[row],
            f"{keys.label(part.rows, row, data.dimensions)} would be charged "
            f"{data.format_minor(pool, posted[row])}, and its override "
            f"({row_location(part.rows, row)}) is {data.format_minor(pool, agreed[row])}. Send "
            "the stack's plug to another line, or remove the override.",
        ),
    )


@ON_STEPS.expect
def prices_applied(evidence: Evidence) -> TieOut | None:
    """Outside a true-up, each priced line is its price times its driver, rounded alone. Only a
    pool with a price or a true-up has a recovery."""
    data, terms = evidence.data, evidence.data.terms
    is_priced = terms.has_price & ~terms.trues_up
    may_recover = terms.has_price | terms.trues_up
    stray = evidence.of_kind("recovery") & ~evidence.of_pool(may_recover)
    if not (is_priced.any() or stray.any()):
        return None
    lines = data.lines.where(is_priced[data.lines.pool])
    values, scales = numbers.read_ratios(lines.rows["amount"], lines.offsets)
    prices = [Fraction(evidence.prices.get(stack) or 0) for stack in data.pools["stack"]]
    over = integers.narrow([each.numerator for each in prices])
    under = integers.narrow([each.denominator for each in prices])
    over = integers.multiply(over, integers.powers_of_ten(terms.exponent))
    wanted = integers.divide_rounding(
        integers.multiply(values, over[lines.pool]), integers.multiply(under, scales)[lines.pool]
    )
    posted = evidence.by_line(evidence["posted_minor"])[is_priced[data.lines.pool]]
    return TieOut.no_faults(
        (
            posted != wanted,
            lambda row: data.problem(
                int(lines.pool[row]),
                f"{keys.label(lines.rows, row, data.dimensions)} is not charged at its price. "
                f"{OWN_FAULT}",
            ),
        ),
        (stray, lambda row: evidence.about(row, f"has no price behind it. {OWN_FAULT}")),
    )


def _sums_so_far(evidence: Evidence) -> pd.DataFrame | None:
    table = evidence.data.inputs.tables.get(YEAR_SO_FAR)
    return table.rows if table and evidence.data.terms.trues_up.any() else None


@ON_STEPS.expect
def year_trued_up(evidence: Evidence) -> TieOut | None:
    """After a true-up, each line's year is within a minor unit of its exact share of the year's
    cost."""
    if (sums := _sums_so_far(evidence)) is None:
        return None
    data, columns = evidence.data, ["pool", *evidence.data.dimensions]
    is_trued_up = data.terms.trues_up[data.lines.pool]
    posted = evidence.by_line(evidence["posted_minor"])[is_trued_up]
    now = data.lines.rows[is_trued_up].assign(
        value=lambda rows: rows["amount"], posted_minor=posted
    )
    earlier = sums[keys.has(sums, "kind", "allocation") & keys.is_in(sums["pool"], data.names)]
    rows = keys.concat_frames(
        [each[[*columns, "value", "posted_minor"]] for each in (now, earlier)]
    )
    if not len(rows):
        return None
    first, line = keys.group_rows(rows, columns)
    values, _ = numbers.read_ratios(rows["value"], np.array([0, len(rows)]))
    use, charged = (
        integers.sums_by(each, line, len(first))
        for each in (values, rows["posted_minor"].to_numpy())
    )
    pool = keys.codes_in(keys.text(rows, "pool"), data.names)[first]
    whole = np.maximum(integers.sums_by(use, pool, len(data.pools)), 1)[pool]
    cost = integers.add(evidence.totals, sums_by_pool(sums, data.names, "allocation", "recovery"))
    floor, rest = integers.divide(integers.multiply(cost[pool], use), whole)
    nearest = np.where((charged > floor) & (rest != 0), floor + 1, floor)
    return TieOut(
        nearest,
        charged,
        lambda at: data.problem(
            pool[at],
            f"the year of {keys.label(rows, first[at], data.dimensions)} would come to "
            f"{data.format_minor(pool[at], charged[at])}, and its share is "
            f"{data.format_minor(pool[at], nearest[at])}. {OWN_FAULT}",
        ),
    )


@ON_STEPS.expect
def year_recovered(evidence: Evidence) -> TieOut | None:
    """After a true-up, the year's under- and over-recovery come to zero."""
    if (sums := _sums_so_far(evidence)) is None:
        return None
    data, now = evidence.data, evidence.by_pool(evidence["posted_minor"], "recovery")
    left = np.where(
        data.terms.trues_up, integers.add(now, sums_by_pool(sums, data.names, "recovery")), 0
    )
    words = f"its true-up leaves a recovery of {{}} for the year. {OWN_FAULT}"
    return TieOut(np.zeros(len(left), np.int64), left, data.problem_template(words, left))
