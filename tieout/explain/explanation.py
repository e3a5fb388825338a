"""Puts one line's explanation together."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from tieout.explain import input_rows, step_reasons
from tieout.explain.driver_sources import BlendPart, DriverRow, parts_of_blend, rows_behind_driver
from tieout.explain.input_rows import InputRow
from tieout.explain.intercompany import IntercompanyCharge, intercompany_charge
from tieout.explain.posted_pool import PostedPool
from tieout.explain.recharges import Recharge, recharge
from tieout.explain.references import BookedPart
from tieout.explain.rounding import RoundingExplanation, explain_rounding
from tieout.explain.steps import Step
from tieout.export.register import exports_of
from tieout.ledger.driver_use import DriverUse, price_text, quantity
from tieout.ledger.entries import Entry
from tieout.ledger.trial_balance import TrialBalance
from tieout_transforms import journal_schema
from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.journal.pool_summary import pool_summary
from tieout_transforms.problems import pluralise


@dataclass(frozen=True)
class Explanation:
    """Everything that explains one line: its steps, reasons, input rows and exports."""

    pool: PostedPool
    ref: str
    line: dict[str, Any]
    status: Literal["stands", "superseded", "reversal"]
    standing: str
    """The status in words."""
    reverses: str | None
    steps: list[Step]
    """The steps to the line's amount in its local currency.

    A reversal's steps mirror its original's.
    """
    cent: RoundingExplanation | None
    reasons: list[str]
    source: InputRow | None
    total_source: InputRow | None
    exports: list[Entry]
    driver: DriverUse | None
    """What the pool was divided by. The line's own value and row are in `source`."""
    trial_balance: TrialBalance | None
    """The accounts behind the pool's own cost."""
    recharge: Recharge | None
    """The line's place in a cascade. It is None outside a cascade, and for an intercompany row."""
    intercompany: IntercompanyCharge | None
    """The charge to another entity that the line is part of, if any."""
    blend: list[BlendPart]
    """If its driver is a blend, the parts."""
    driver_rows: list[DriverRow]
    """If its driver has a window or is from the ledger, what that was added up from."""
    by_account: list[tuple[str | None, int]]
    """The line's cost by natural account, in minor units. It is empty without an extract."""
    part: BookedPart | None
    """If `ref` is that of a row for one natural account, the row."""


def explain(pool: PostedPool, position: int, part: BookedPart | None = None) -> Explanation:
    line, original = pool.line(position), pool.original
    cent = source = None
    if is_allocation := line["kind"] == "allocation":
        source = input_rows.of_line(original, position)
        reasons = _allocation(original, position, source)
        reasons += step_reasons.reasons_for_line(original, position)
        if not (original.is_trued_up or line.get(journal_schema.REASON)):
            cent = explain_rounding(original, position)
            reasons.append(cent.words)
    elif line["kind"] in journal_schema.INTERCOMPANY:
        reasons = []
    else:
        reasons = [_other(original, position)]
    if booked := intercompany_charge(original, position):
        reasons += booked.reasons()
    crossing = intercompany_charge(pool, position) if pool.is_reversal else booked
    if passed := recharge(pool, position):
        reasons += passed.reasons
    reasons += [_sentence(note.message) for note in pool.record.notes if note.pool == pool.name]
    if pool.name in pool.record.accepted:
        reasons.append(f"The pool was accepted past max_adjustment: {original.entry.reason}")
    currency, entity = local_amount_text(line)[1], line.get(journal_schema.ENTITY) or ""
    return Explanation(
        pool,
        part.ref if part else pool.ref(position),
        line,
        "reversal" if pool.is_reversal else "superseded" if pool.reversed_by else "stands",
        _standing(pool, position),
        original.ref(position) if pool.is_reversal else None,
        _steps(pool, line) + (crossing.steps() if crossing else []),
        cent,
        reasons,
        source,
        input_rows.of_total(original),
        exports_of(pool.history, pool.entry.id, pool.name, currency, pool.is_reversal, entity),
        original.driver,
        original.trial_balance,
        passed,
        crossing,
        parts_of_blend(original, position) if is_allocation else [],
        rows_behind_driver(original, position) if is_allocation else [],
        pool.by_account(position),
        part,
    )


def local_amount_text(line: dict[str, Any]) -> tuple[str, str]:
    """Returns a line's amount in its local currency as text, and that currency."""
    if line.get(journal_schema.LOCAL_CURRENCY):
        amount = money.format_minor(line[journal_schema.LOCAL], line[journal_schema.LOCAL_EXPONENT])
        return amount, line[journal_schema.LOCAL_CURRENCY]
    return money.format_minor(line["posted_minor"], line["exponent"]), line["currency"]


def _steps(pool: PostedPool, line: dict[str, Any]) -> list[Step]:
    posted = line["posted_minor"] * MICRO
    if line["kind"] in journal_schema.INTERCOMPANY:
        return []
    if line["kind"] != "allocation":
        return [
            Step(
                line.get(journal_schema.REASON) or journal_schema.LABELS[line["kind"]],
                posted,
                posted,
            )
        ]
    sites = list(enumerate(pool.holding.sites, 1))
    # What a structural site gives is the model's figure.
    first = "Driver" if pool.original.driver else "Model"
    first += f", through {sites.pop(0)[1]}" if pool.first_site.structural else ""
    steps = [Step(first, None, line["model_micro"])]
    for number, site in sites:
        effect = line[f"site_{number}_micro"]
        steps.append(Step(site, effect, steps[-1].amount_micro + effect))
    for column, name in journal_schema.STEPS.items():
        if effect := line.get(column):
            steps.append(Step(name, effect, steps[-1].amount_micro + effect))
    return [*steps, Step("Rounding", line["rounding_micro"], posted)]


def _allocation(pool: PostedPool, position: int, source: InputRow) -> list[str]:
    line, found, given = pool.line(position), [], source.values["amount"]
    total = money.format_minor(pool.total_minor, pool.exponent)
    model = money.format_micro(line["model_micro"], pool.exponent)
    if pool.loop:
        # A loop's lines are shares of a total that has yet to be rounded.
        fine = integers.divide_rounding(
            pool_summary(pool.rows)["model_micro"].to_numpy(), MICRO // 100
        )
        total = (
            f"the total before rounding, about {money.format_minor(fine[0], pool.exponent + 2)},"
        )
    if (use := pool.driver) and not use.table_rows:
        return ["An adjustment period adds no use."]
    if use:
        found.append(f"Its driver is {quantity(Decimal(given))} of {use.words}.")
    found += _not_counted(pool)
    match pool.stack.sites[0].site if pool.first_site.structural else None:
        case "shares" if use and pool.stack.price is not None:
            found[0] += (
                f" At the price of {price_text(pool.stack.price, pool.exponent)}, that is {model}."
            )
        case "shares" if use:
            found[0] += f" That share of {total} is {model}."
        case "shares":
            share = f"{given} of the pool's {input_rows.sum_of_drivers(pool)}"
            found.insert(0, f"Its driver is {share}, and that share of {total} is {model}.")
        case "softmax":
            found.insert(0, f"Its logit is {given}, whose softmax share of {total} is {model}.")
        case "null_space":
            found.append(f"Its particular solution is {given}; the coordinates make it {model}.")
        case str(site):
            made = f"from which {site} builds {model} of the pool's {total}"
            found.append(f"Its {input_rows.reading(pool)} is {given}, {made}.")
    bounds = pool.data.lines.rows.iloc[position]
    exact = line["model_micro"] + line["reconciliation_micro"]
    sides = {"min": bounds["low_minor"], "max": bounds["high_minor"]}
    if "fixed" in source.values:
        found.append("Its amount is fixed.")
    elif line.get(journal_schema.REASON):
        pass  # an agreed amount counts against no bound
    elif held := [side for side, bound in sides.items() if int(bound) * MICRO == exact]:
        found.append(
            f"It is at its {held[0]} of {money.format_minor(sides[held[0]], pool.exponent)}."
        )
    dimensions = pool.record.dimensions
    for plug in journal_schema.of_kind(pool.rows, "plug").nonzero()[0].tolist():
        other = pool.line(plug)
        if all(other[name] == line[name] for name in dimensions):
            amount = money.format_minor(other["posted_minor"], pool.exponent)
            found.append(f"The pool's plug of {amount} is booked here too, as {pool.ref(plug)}.")
    return found


def _not_counted(pool: PostedPool) -> list[str]:
    """Returns a sentence on the input rows that the pool's filters or cascade method left out, if
    any."""
    left_out = len(pool.data.as_given.lines.rows) - len(pool.data.lines.rows)
    causes = []
    if (use := pool.driver) and (filtered := use.table_rows - use.rows - left_out):
        causes.append(f"the stack's filters leave out {pluralise(filtered, 'row')}")
    if left_out:
        method = pool.record.settings["cascade"]["method"]
        causes.append(f"the {method} method leaves out {pluralise(left_out, 'line')}")
    if not causes:
        return []
    if use is None:
        return [f"Before the pool is divided, {causes[0]} of its input."]
    whole = f"{quantity(use.table_sum)} {use.label} in {pluralise(use.table_rows, 'row')}"
    return [f"The whole table has {whole}: {', and '.join(causes)}."]


def _other(pool: PostedPool, position: int) -> str:
    """Returns why the plug, the recovery, the rounding differences or the credit is what it is."""
    sums, line = pool_summary(pool.rows).iloc[0], pool.line(position)
    total, charged, plug, differences = (
        money.format_minor(sums[f"{name}_minor"], pool.exponent)
        for name in ("total", "allocated", "plug", "rounding_differences")
    )
    parts = [f"the lines {charged}", *([f"the plug {plug}"] if sums["plug_minor"] else [])]
    if recovery := sums["recovery_minor"]:
        parts.append(f"the recovery {money.format_minor(recovery, pool.exponent)}")
    tie = f"The pool is {total}: {', '.join(parts)} and Rounding differences {differences}."
    if line["kind"] == "pool":
        predicted = pool.stack.total == "predicted"
        known = " Its total is predicted, so it is what was posted." if predicted else ""
        return f"This line takes the pool out of its own account. {tie}{known}"
    if line["kind"] == "recovery":
        return f"{step_reasons.reason_for_recovery(pool)} {tie}"
    if line["kind"] == "plug":
        return f"The plug is what the lines, rounded to their own sum, miss of the total. {tie}"
    if not line["posted_minor"]:
        return f"Rounding left nothing over. {tie}"
    exact = int(sums["model_micro"]) + int(sums["adjustment_micro"])
    causes = []
    if pool.step_minor > 1:
        causes.append(f"charging in steps of {money.format_minor(pool.step_minor, pool.exponent)}")
    if pool.stack.rounding != "largest_remainder":
        causes.append(f"rounding each line alone ({pool.stack.rounding})")
    gap = int(sums["total_minor"] - sums["plug_minor"]) * MICRO - exact
    if 2 * abs(gap) > MICRO or not causes:
        missed = money.format_micro(abs(gap), pool.exponent)
        causes.append(f"a miss of {missed} that no site took, within the stack's tolerance")
    return f"It is what is left by {' and by '.join(causes)}. {tie}"


def _standing(pool: PostedPool, position: int) -> str:
    if pool.is_reversal:
        words = (
            f"This line reverses {pool.original.ref(position)}. Its figures are that line's with "
            "the sign changed, and the reasons and inputs below are that line's."
        )
    elif later := pool.reversed_by:
        words = (
            f"This line is superseded: {later.id} reversed it, booked in {later.booked_in}, by "
            f"{later.who} at {later.at} ({later.reason})."
        )
    else:
        return "This line stands posted."
    now = PostedPool.standing(pool.ledger.standing(pool.entry.period, pool.history), pool.name)
    if now is None:
        return f"{words} Nothing stands for the pool now."
    allocation = pool.line(position)["kind"] == "allocation"
    columns = ["kind", *(pool.record.dimensions if allocation else [])]
    if pool.line(position)["kind"] in journal_schema.INTERCOMPANY:
        columns += [journal_schema.ENTITY, journal_schema.COUNTERPARTY]
    same = int(keys.lookup(pool.rows.iloc[[position]], now.rows, columns)[0])
    if same < 0 or (allocation and now.record.dimensions != pool.record.dimensions):
        return f"{words} The pool now stands as {now.entry.id}, without this line."
    amount = " ".join(local_amount_text(now.line(same)))
    return f"{words} What stands now is {now.ref(same)}, at {amount}."


def _sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
