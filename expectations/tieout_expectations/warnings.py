"""The checks that only warn, unless the project makes them blocking."""

import numpy as np
import pandas as pd

from tieout_expectations.checks import Expectations, TieOut
from tieout_expectations.evidence import Evidence
from tieout_expectations.materiality import material_lines
from tieout_expectations.rate_moves import rate_moves
from tieout_expectations.since_last_period import SINCE_LAST
from tieout_transforms.causes import about_pools
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.tables import row_location
from tieout_transforms.journal_schema import step_columns
from tieout_transforms.problems import Problem, join_names, pluralise

WARNINGS = Expectations[Evidence](blocking=False)
WARNINGS.extend(SINCE_LAST)

_USUAL_LIMIT_PPB = 5 * 10**7


@WARNINGS.expect
def line_keeps_sign(evidence: Evidence) -> TieOut:
    """Reconciliation turned no charge into a credit, and no credit into a charge."""
    data, model, posted = evidence.data, evidence["model_micro"], evidence["posted_minor"]
    found = np.flatnonzero(((model > 0) & (posted < 0)) | ((model < 0) & (posted > 0)))
    for step in step_columns(evidence.journal):
        found = found[evidence[step][found] == 0]
    worth = np.abs(posted[found] - model[found] / MICRO).astype(float)
    if len(found):
        told = material_lines(evidence, "line_keeps_sign", evidence.pool[found], worth)
        found, worth = found[told], worth[told]

    def words(rows: Index) -> Problem:
        row = found[rows[np.argmax(worth[rows])]]
        pool = evidence.pool[row]
        more = f" {pluralise(len(rows) - 1, 'more line')} changed sign." if len(rows) > 1 else ""
        return evidence.about(
            row,
            f"is {data.format_micro(pool, model[row])} in the model, and "
            f"{data.format_minor(pool, posted[row])} once reconciled.{more}",
        )

    return TieOut.by_cause(len(found), lambda rows: evidence.pool[found[rows]], words)


@WARNINGS.expect
def miss_small_against_net(evidence: Evidence) -> TieOut:
    """No pool's charges and credits hide a miss that is large against its net total."""
    data, model = evidence.data, evidence["model_micro"]
    net = evidence.by_pool(model, "allocation")
    gross = evidence.by_pool(model, "allocation", signs=False)
    totals = integers.multiply(evidence.totals, MICRO)
    misses = np.abs(integers.subtract(net, totals))
    limits = data.terms.adjustment_limit_ppb
    limits = np.where(limits == NO_BOUND, _USUAL_LIMIT_PPB, limits) / 10**9
    hidden = (misses > limits * np.abs(totals)) & (misses <= limits * gross)
    hidden &= (gross > np.abs(net)) & (misses > data.lines.sizes * (MICRO // 2))
    words = (
        "the model misses by {}, which is small against the gross of {} and large against the net "
        "total of {}."
    )
    return TieOut.no_faults(
        (hidden, data.problem_template(words, misses, gross, totals, micro=True))
    )


@WARNINGS.expect
def rates_steady(evidence: Evidence) -> TieOut | None:
    """No rate has moved by 10% since the last period."""
    if (moves := rate_moves(evidence.data)) is None:
        return None
    return TieOut.none_of(
        about_pools(each.pools, each.words) for each in moves if 10 * each.factor >= 11
    )


@WARNINGS.expect
def no_exception_accepted(evidence: Evidence) -> TieOut | None:
    """No pool was let past a limit or a doubt with --accept."""
    data = evidence.data
    if not evidence.accepted:
        return None
    words = "it was let past its limit on adjustments, and some doubts, with --accept."
    accepted = keys.is_in(data.names, evidence.accepted)
    return TieOut.no_faults((accepted, data.problem_template(words)))


@WARNINGS.expect
def stacks_used(evidence: Evidence) -> TieOut | None:
    """Every pattern of a stack that is in force matches a pool."""
    data = evidence.data
    if not data.patterns:
        return None
    pools = [*data.names.tolist(), *data.inputs.left_out]
    return TieOut.none_of(
        Problem(
            f"No pool of {data.inputs.period} matches {pattern!r} of the stack {stack}. "
            "Correct the pattern, or end the stack with `until`."
        )
        for stack, pattern in data.patterns
        if not any(keys.matches(pool, [pattern]) for pool in pools)
    )


@WARNINGS.expect
def keys_differ_by_more_than_case(evidence: Evidence) -> TieOut:
    """No two pools or keys differ only in capitals."""
    data = evidence.data
    parts = (data.lines, data.predictions, data.subtotals, data.related["past_actuals"])
    spellings = {"pool": data.names} | {
        dimension: keys.union([keys.distinct(part.rows, dimension) for part in parts])
        for dimension in data.dimensions
    }
    problems = []
    for column, values in spellings.items():
        folded = values.str.lower()
        twins = folded.duplicated(keep=False)
        for _, same in pd.Series(values[twins]).groupby(folded[twins]):
            problems.append(
                Problem(
                    f"In `{column}`, {join_names(list(map(repr, same)))} differ only in capitals, "
                    "and are kept apart. If they are one and the same, spell them alike."
                )
            )
    return TieOut.none_of(problems)


@WARNINGS.expect
def all_rows_used(evidence: Evidence) -> TieOut:
    """Reading left no doubt about a row of the inputs, and no pattern or setting is idle."""
    data, inputs = evidence.data, evidence.data.inputs
    problems = [note for table in inputs.tables.values() for note in table.notes]
    problems += [
        data.problem(
            pool,
            f"its total ({row_location(data.totals.rows, data.totals.offsets[pool])}) is not used, "
            'because its stack has total = "predicted".',
        )
        for pool in np.flatnonzero(data.terms.predicted & data.terms.has_total).tolist()
    ]
    unused = (data.predictions.sizes > 0) & ~data.terms.reconciles
    alone = data.terms.predicted & (data.predictions.sizes + data.subtotals.sizes == 0)
    for pools, fault in (
        (unused, "its `*` rows in the allocations are not used, as no site reconciles with them."),
        (alone, "its total is predicted, and the allocations have no `*` row to predict it."),
    ):
        problems += [data.problem(pool, fault) for pool in np.flatnonzero(pools).tolist()]
    problems += [
        Problem(f"[pools.{name}] names a pool that {inputs.period} does not have.")
        for name in sorted(set(data.stated_pools).difference(data.names, inputs.left_out))
    ]
    named = keys.distinct(inputs.rows("identities", data.dimensions), "pool")
    problems += [
        Problem(f"The identities name the pool {name}, which {inputs.period} does not have.")
        for name in named[~keys.is_in(named, data.names)]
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
    return _no_notes(evidence, "wider_rounding") if len(evidence.data.structured) else None


def _no_notes(evidence: Evidence, kind: str) -> TieOut:
    notes = [note for note in evidence.notes if note.kind == kind]
    return TieOut.none_of([Problem(f"Pool {n.pool}: {n.message}", n.pool) for n in notes])
