"""The checks on the inputs, which run before any arithmetic."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from tieout_expectations.checks import Check, Expectations, GroupedFaults, TieOut
from tieout_transforms.causes import PLACES_NAMED, with_other_rows
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.columns import FlagColumn
from tieout_transforms.exact.integers import Index, Mask
from tieout_transforms.exact.money import POOL_LIMIT_MINOR
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.period_data import ByPool, PeriodData
from tieout_transforms.inputs.roles import roles, source_columns
from tieout_transforms.inputs.tables import (
    DRIVER,
    LIKE_A_TOTAL,
    PERCENT,
    ROW_NUMBER,
    SOURCE_FILE,
    SUM_OF_ROWS,
    UNREADABLE,
    row_location,
    stored_as_float32,
)
from tieout_transforms.problems import Problem, join_names

ON_INPUTS = Expectations[PeriodData](blocking=True)

_MISSING = (
    "overrides_sound",
    "totals_present",
    "lines_present",
    "rules_name_lines",
    "receivers_fit",
)
_OPTIONAL = ("min", "max", "variance")
_TOTAL_DOUBTS = ("no_line_like_a_total",)
_CONSEQUENCES = {
    "inputs_readable": (
        "period_has_rows",
        "units_listed",
        *_TOTAL_DOUBTS,
        "rates_present",
        *_MISSING,
    ),
    "period_has_rows": _MISSING,
    **dict.fromkeys(("keys_present", "keys_unique", "amounts_finite"), _TOTAL_DOUBTS),
}


def without_consequences(checks: Sequence[Check]) -> list[Check]:
    """Marks as not run the checks that would only repeat an earlier failure.

    A row that could not be read, for example, is not also reported as missing.
    """
    failed = {check.name for check in checks if check.outcome == "failed"}
    echoes = {echo for name in failed for echo in _CONSEQUENCES.get(name, ())}
    return [Check(c.name, c.rule, "not_run") if c.name in echoes else c for c in checks]


def _row_faults(
    rows: pd.DataFrame, faulty: Mask, fault: str | Callable[[int], str]
) -> GroupedFaults:
    """Groups the rows that have one fault.

    The message describes the first, and counts the others.
    """

    def together(found: Index) -> Problem:
        found = found[np.argsort(ROW_NUMBER.of(rows)[found], kind="stable")]
        first, others = int(found[0]), found[1 : PLACES_NAMED + 1]
        files, pools = SOURCE_FILE.of(rows), keys.text(rows, "pool")[found]
        places = [
            str(rows[ROW_NUMBER].iloc[row])
            if files[row] == files[first]
            else row_location(rows, row)
            for row in others.tolist()
        ]
        message = (
            f"{row_location(rows, first)}: {fault if isinstance(fault, str) else fault(first)}"
        )
        message = with_other_rows(message, places, len(found) - 1)
        names = () if pools.isna().any() else tuple(keys.used_values(pools))
        if len(names) == 1:
            return Problem(message, names[0], count=len(found))
        return Problem(message, pools=names, count=len(found))

    if faulty.any():
        faulty = faulty & ~UNREADABLE.of(rows)
    return GroupedFaults(np.asarray(faulty, bool), together)


def _tables_with_keys(data: PeriodData) -> Iterator[tuple[ByPool, list[str]]]:
    """Returns each table that has rows, with the columns that identify a row within its pool."""
    table = roles(data.dimensions)
    parts = [("allocations", data.lines), ("allocations", data.predictions)]
    parts += [("pools", data.totals), ("pools", data.subtotals), *data.related.items()]
    return ((part, list(table[role].keys)) for role, part in parts if part.offsets[-1])


def _tables_with_bounds(data: PeriodData) -> list[ByPool]:
    """Returns the tables whose rows may have bounds, if they have rows."""
    parts = (data.lines, data.predictions, data.totals, data.subtotals)
    return [part for part in parts if part.offsets[-1]]


def _name(rows: pd.DataFrame, row: int, columns: list[str]) -> str:
    return f"{keys.label(rows, row, columns)} in the pool {rows['pool'].iloc[row]}"


def _given(rows: pd.DataFrame, column: str) -> Mask:
    return ~pd.isna(rows[column].values) if column in rows else np.zeros(len(rows), bool)


@ON_INPUTS.expect
def inputs_readable(data: PeriodData) -> TieOut:
    """Every input file and cell can be read, every total adds up, and no row is in doubt."""
    return TieOut.none_of(
        problem
        for role, table in data.inputs.tables.items()
        for problem in table.problems
        if not _is_total_doubt(role, problem)
    )


@ON_INPUTS.expect
def period_has_rows(data: PeriodData) -> TieOut:
    """The period has model output, and totals."""
    inputs = data.inputs
    totalled = not data.terms.predicted.all() if len(data.names) else "pools" in inputs.tables
    extract = inputs.tables["pools"].accounts if "pools" in inputs.tables else None
    if extract is not None and len(extract) and not (len(data.totals.rows) or inputs.left_out):
        names = join_names([f'"{each}"' for each in extract["account"].unique()], 3)
        fault = f"{extract['file'].iloc[0]}: no pool takes any of its accounts, which are {names}."
        remedy = "Check `account` in `columns`, and the patterns in [inputs.pools.accounts]."
        return TieOut.none_of([Problem(f"{fault} {remedy}")])
    # With no pools a driver gives no lines either, so only the first to be empty is named.
    needs_lines = not (data.terms.has_price | data.terms.trues_up).any()
    empty = [
        name
        for name in ["pools"] * totalled + ["allocations"] * needs_lines
        if not (len(inputs.rows(name, data.dimensions)) or inputs.left_out)
    ]
    return TieOut.none_of(
        Problem(
            f"The {name} have no rows for {inputs.period}. Check the period, and that its file "
            f"has arrived where `{name}` under [inputs] looks."
        )
        for name in empty[:1]
    )


@ON_INPUTS.expect
def keys_present(data: PeriodData) -> TieOut:
    """Every row names its pool and its line."""

    def empty(rows: pd.DataFrame, column: str) -> GroupedFaults:
        advice = f'Fill it in, or remove the row; fill_down = ["{column}"] takes the key above.'
        return _row_faults(rows, keys.text(rows, column).isna(), f"`{column}` is empty. {advice}")

    named = ("allocations", "pools", "identities", "basis", "coordinates", "overrides")
    groups = [empty(data.inputs.tables[r].rows, "pool") for r in named if r in data.inputs.tables]
    groups += [
        empty(part.rows, column) for part, columns in _tables_with_keys(data) for column in columns
    ]
    return TieOut.no_faults(*groups)


@ON_INPUTS.expect
def keys_unique(data: PeriodData) -> TieOut:
    """No line or total is given twice."""

    def repeated(part: ByPool, columns: list[str]) -> GroupedFaults:
        rows, same = part.rows, np.ones(len(part.rows), bool)
        same[part.offsets[:-1][part.sizes > 0]] = False
        for column in columns:
            codes = keys.text(rows, column).codes
            same[1:] &= (codes[1:] == codes[:-1]) & (codes[1:] >= 0)

        def fault(row: int) -> str:
            total = f"the total of the pool {rows['pool'].iloc[row]}"
            remedy = 'have those of a file added, with aggregate = "sum" on its input'
            if part is data.related.get("overrides"):
                remedy = "end the earlier one with `until`"
            return (
                f"{total if part is data.totals else _name(rows, row, columns)} is already given "
                f"at {row_location(rows, row - 1)}. Remove one of the rows, or {remedy}."
            )

        return _row_faults(rows, same, fault)

    return TieOut.no_faults(*(repeated(*keyed) for keyed in _tables_with_keys(data)))


@ON_INPUTS.expect
def amounts_finite(data: PeriodData) -> TieOut:
    """Every amount is a finite number."""

    def faulty(part: ByPool, column: str) -> GroupedFaults:
        values = numbers.floats(part.rows[column])

        def fault(row: int) -> str:
            what = "empty or NaN" if np.isnan(values[row]) else "infinite"
            name = column if DRIVER.of(part.rows).isna()[row] else "value"
            return f"`{name}` is {what}. Give a number, and 0 where there is nothing."

        lacking = np.isinf(values) if column in _OPTIONAL else ~np.isfinite(values)
        if part is data.totals:
            lacking &= np.isinf(values) | ~data.terms.predicted[part.pool]
        if part is data.subtotals:
            lacking &= np.isinf(values) | ~(_given(part.rows, "min") | _given(part.rows, "max"))
        return _row_faults(part.rows, lacking, fault)

    columns = ("amount", "total", "coefficient", "value", *_OPTIONAL)
    return TieOut.no_faults(
        *(
            faulty(part, each)
            for part, _ in _tables_with_keys(data)
            for each in columns
            if each in part.rows
        )
    )


@ON_INPUTS.expect
def totals_present(data: PeriodData) -> TieOut:
    """Every pool that has lines has a total."""

    def explain(pool: int) -> Problem:
        part = next(p for p in (data.lines, data.predictions, data.subtotals) if p.sizes[pool])
        totalled = data.names[data.totals.sizes > 0]
        alike = totalled[totalled.str.lower() == data.names[pool].lower()]
        remedy = (
            f"The pools file has {alike[0]}, which differs only in capitals: spell them alike."
            if len(alike)
            else "Add its row to the pools file, or correct its name."
        )
        return data.problem(
            pool,
            f"it appears at {row_location(part.rows, part.offsets[pool])}, and has no total for "
            f"{data.inputs.period}. {remedy}",
        )

    return TieOut.no_faults(((data.totals.sizes == 0) & ~data.terms.predicted, explain))


@ON_INPUTS.expect
def lines_present(data: PeriodData) -> TieOut:
    """Every total that is not zero has lines to take it."""
    totals = data.totals
    bare = (data.lines.sizes == 0) & (data.terms.total_minor != 0) & ~data.terms.has_price
    return TieOut.no_faults(
        _row_faults(
            totals.rows,
            bare[totals.pool],
            lambda row: (
                f"the pool {data.names[(pool := totals.pool[row])]} has the total "
                f"{data.format_minor(pool, data.terms.total_minor[pool])} and no lines. Add the "
                "model's output for it, or leave it for later with --except."
            ),
        )
    )


@ON_INPUTS.expect
def currencies_known(data: PeriodData) -> TieOut:
    """Each pool has one currency, whose minor unit is known, and no input names another for it."""

    def unknown(pool: int) -> Problem:
        part = data.totals if data.totals.sizes[pool] else data.subtotals
        code = data.pools["currency"].iloc[pool]
        return data.problem(
            pool,
            f"its currency {code!r} ({row_location(part.rows, part.offsets[pool])}) is not in ISO "
            "4217. Correct it, or give its number of decimals under [minor_units].",
        )

    currencies = keys.text(data.pools, "currency")

    def mixed(rows: pd.DataFrame) -> GroupedFaults:
        stated = pd.Series(keys.text(rows, "currency")).astype("str").str.upper()
        own = np.asarray(currencies[data.subtotals.pool], object)
        return _row_faults(
            rows,
            stated.notna().to_numpy() & (stated.to_numpy(object) != own),
            lambda row: (
                f"the subtotal is in {stated[row]} and its pool in {own[row]}. A pool has "
                "one currency: correct the row, or split the pool."
            ),
        )

    marks = (each for table in data.inputs.tables.values() for each in table.currencies)
    named = [each.mismatches(data.names, currencies) for each in marks]
    stated = [mixed(data.subtotals.rows)] if "currency" in data.subtotals.rows else []
    return TieOut.no_faults((~data.terms.known_currency, unknown), *stated, *named)


@ON_INPUTS.expect
def percentages_are_shares(data: PeriodData) -> TieOut | None:
    """Only a stack that reads shares is given percentages."""
    lines = data.lines
    if PERCENT not in lines.rows:
        return None
    as_money = PERCENT.of(lines.rows) & (data.terms.reads != "shares")[lines.pool]
    as_money[1:] &= ~as_money[:-1] | (np.diff(lines.pool) != 0)
    fault = (
        "the amount is a percentage, and its stack does not read shares. Give the pool a stack "
        'with sites = [{ site = "shares" }], or write amounts of money.'
    )
    return TieOut.no_faults(_row_faults(lines.rows, as_money, fault))


@ON_INPUTS.expect
def subtotals_unbooked(data: PeriodData) -> TieOut | None:
    """No subtotal names an account or a source of its own, since nothing is booked to one."""
    if not (len(data.subtotals.rows) or len(data.predictions.rows)):
        return None

    def own(part: ByPool, column: str, booked: pd.DataFrame) -> GroupedFaults:
        values = keys.text(part.rows, column)
        return _row_faults(
            part.rows,
            ~values.isna() & (keys.lookup(part.rows, booked, ["pool", column]) < 0),
            lambda row: (
                f"the subtotal has the {column} {values[row]}, and nothing is booked to a "
                "subtotal. Empty the cell, or make the subtotal a pool of its own."
            ),
        )

    columns = ["account", *source_columns(data.dimensions)]
    groups = [own(data.subtotals, column, data.totals.rows) for column in columns]
    return TieOut.no_faults(*groups, own(data.predictions, "account", data.lines.rows))


@ON_INPUTS.expect
def stacks_match_exactly(data: PeriodData) -> TieOut | None:
    """No pool takes the default stack because another's pattern misses it only by capitals or by
    its name."""
    if not data.patterns:
        return None
    unclaimed = np.flatnonzero(data.pools["stack"].array.codes == 0).tolist()
    return TieOut.none_of(
        data.problem(
            pool,
            f"{pattern!r} of the stack {stack} misses it only by capitals or by its name. "
            "Correct the pattern, or give the pool a stack of its own.",
        )
        for stack, pattern in data.patterns
        for pool, name in zip(unclaimed, data.names[unclaimed], strict=True)
        if keys.nearly_matches(name, pattern.replace("[", "[[]"))
    )


@ON_INPUTS.expect
def sources_agree(data: PeriodData) -> TieOut | None:
    """`[pools.NAME]` spells each pool as the inputs do, and gives it no other source than they."""
    if not data.stated_pools:
        return None
    totals, unstated = data.totals, data.names[~keys.is_in(data.names, data.stated_pools)]
    spellings = dict(zip(unstated.str.lower(), unstated, strict=True))

    def differing(column: str) -> GroupedFaults:
        filed, used = keys.text(totals.rows, column), keys.text(data.pools, column)[totals.pool]
        return _row_faults(
            totals.rows,
            ~filed.isna() & (filed.to_numpy(object) != used.to_numpy(object)),
            lambda row: (
                f"`{column}` is {filed[row]}, and {used[row]} under [pools] in the project file. "
                "Remove one of the two."
            ),
        )

    near = [name for name in data.stated_pools if name.lower() in spellings]
    misspelt = (
        np.array([name not in data.names for name in near], bool),
        lambda at: Problem(
            f"[pools.{near[at]}] misses the pool {spellings[near[at].lower()]} only by "
            "capitals. Spell them alike."
        ),
    )
    return TieOut.no_faults(misspelt, *map(differing, source_columns(data.dimensions)))


@ON_INPUTS.expect
def no_line_like_a_total(data: PeriodData) -> TieOut | None:
    """Where `max_adjustment` could not see it, no line is in doubt as a total of others."""
    tables = data.inputs.tables
    if "units" in tables or "allocations" not in tables:
        return None
    return TieOut.none_of(
        each for role in tables for each in tables[role].problems if _is_total_doubt(role, each)
    )


def _is_total_doubt(role: str, problem: Problem) -> bool:
    return role in ("allocations", "drivers") and problem.code in (SUM_OF_ROWS, LIKE_A_TOTAL)


@ON_INPUTS.expect
def whole_minor_units(data: PeriodData) -> TieOut:
    """Totals, bounds, overrides and fixed amounts are whole minor units."""

    def finer(part: ByPool, column: str, chosen: Mask) -> Iterator[GroupedFaults]:
        part = part.where(chosen)
        rows, pool = part.rows, part.pool
        exponents = data.terms.exponent[pool]
        micro = numbers.read_money(rows[column], exponents)
        yield _row_faults(
            rows,
            integers.divide(micro, MICRO)[1] != 0,
            lambda row: (
                f"`{column}` is {data.format_micro(pool[row], micro[row])}, but "
                f"{data.pools['currency'].iloc[pool[row]]} has {exponents[row]} decimals. Round it "
                "to the figure that the ledger holds."
                + " Or set round_totals = true in [inputs.pools]."
                * (column == "total")
            ),
        )
        if (is_narrow := stored_as_float32(column).of(rows)).any():
            spacing = np.spacing(np.abs(numbers.floats(rows[column])).astype(np.float32))
            yield _row_faults(
                rows,
                is_narrow & (spacing > 10.0**-exponents),
                lambda row: (
                    f"`{column}` is a 32-bit float, which cannot hold the minor units of "
                    f"{data.format_micro(pool[row], micro[row])}. Write it as float64 or decimal."
                ),
            )

    def groups() -> Iterator[GroupedFaults]:
        for part in _tables_with_bounds(data):
            for column in ("total", "min", "max"):
                if column in part.rows:
                    yield from finer(part, column, _given(part.rows, column))
            if "fixed" in part.rows:
                is_money = data.terms.reads[part.pool] == "money"
                yield from finer(part, "amount", FlagColumn("fixed").of(part.rows) & is_money)
        if len((part := data.related["overrides"]).rows):
            yield from finer(part, "amount", _given(part.rows, "amount"))
        part = data.related["identities"]
        if len(part.rows):
            other = pd.Series(np.abs(numbers.floats(part.rows["coefficient"])) != 1)
            weighted = other.groupby(keys.row_keys([part.rows], ["pool", "identity"])[0])
            yield from finer(part, "total", ~weighted.transform("any").to_numpy(bool))

    return TieOut.no_faults(*groups())


@ON_INPUTS.expect
def pools_within_limit(data: PeriodData) -> TieOut:
    """No pool's amounts add up, ignoring signs, to more than 10^17 minor units."""
    gross = integers.sums(data.lines.amount_micro, data.lines.offsets, signs=False)
    size = np.maximum(-integers.divide(-gross, MICRO)[0], np.abs(data.terms.total_minor))
    words = (
        "its amounts come to more than the limit of {}. Check that they are in major units, or "
        "split the pool."
    )
    limits = np.full(len(size), POOL_LIMIT_MINOR)
    return TieOut.no_faults((size > limits, data.problem_template(words, limits)))


@ON_INPUTS.expect
def bounds_consistent(data: PeriodData) -> TieOut:
    """No row's `min`, `max` and fixed amount contradict each other."""

    def groups(part: ByPool) -> Iterator[GroupedFaults]:
        low, high = part.bounds_minor
        misplaced = FlagColumn("fixed").of(part.rows)
        if misplaced.any():
            misplaced = misplaced & (data.terms.reads[part.pool] != "money")
        yield _row_faults(
            part.rows,
            misplaced,
            "the line is `fixed`, but its stack does not read `amount` as the money to post. Give "
            "the amount in both `min` and `max` instead.",
        )
        yield _row_faults(
            part.rows,
            (low > high) & ~misplaced,
            lambda row: (
                f"the row must be at least {data.format_minor(part.pool[row], low[row])} and at "
                f"most {data.format_minor(part.pool[row], high[row])}. Correct `min`, `max` or the "
                "amount."
            ),
        )

    return TieOut.no_faults(
        *(group for part in _tables_with_bounds(data) for group in groups(part))
    )


@ON_INPUTS.expect
def rules_name_lines(data: PeriodData) -> TieOut | None:
    """Subtotals and identities refer to lines that exist, and each identity has one total."""
    if not len(data.structured):
        return None
    columns, identities = ["pool", *data.dimensions], data.related["identities"]

    def unmatched(part: ByPool, matters: Mask) -> GroupedFaults:
        members = keys.membership(part.rows, data.lines.of(data.structured), columns)
        return _row_faults(
            part.rows,
            matters & (np.diff(members.indptr) == 0),
            lambda row: (
                f"{_name(part.rows, row, list(data.dimensions))} matches no line of the "
                "period. Correct its keys, or add the line to the allocations."
            ),
        )

    subtotals = data.subtotals
    totals = numbers.read_money(identities.rows["total"], data.terms.exponent[identities.pool])
    first = keys.lookup(identities.rows, identities.rows, ["pool", "identity"])
    return TieOut.no_faults(
        unmatched(data.predictions, numbers.floats(data.predictions.rows["amount"]) != 0),
        unmatched(subtotals, numbers.floats(subtotals.rows["total"]) != 0),
        unmatched(identities, np.ones(len(totals), bool)),
        _row_faults(
            identities.rows,
            totals != totals[first],
            lambda row: (
                f"the identity {identities.rows['identity'].iloc[row]} has another "
                f"`total` at {row_location(identities.rows, first[row])}. Give it one total."
            ),
        ),
    )


@ON_INPUTS.expect
def identities_whole(data: PeriodData) -> TieOut | None:
    """No identity is cut in two by a pool or a name that is spelt in two ways."""
    rows = data.inputs.rows("identities", data.dimensions)
    if not len(rows):
        return None
    pools, names = (pd.Series(keys.text(rows, c)).astype("str") for c in ("pool", "identity"))
    known = keys.is_in(pools, data.names)
    alike = ~known & keys.is_in(_folded(pools), _folded(pd.Series(data.names)))
    usual = names.groupby([pools, _folded(names)]).transform("first")
    advice = "Spell them alike, or tell them apart by more than capitals and punctuation."
    return TieOut.no_faults(
        (
            alike,
            lambda row: Problem(
                f"{row_location(rows, row)}: the period has no pool {pools[row]!r}, and has one "
                f"that is spelt nearly so. {advice}"
            ),
        ),
        _row_faults(
            rows,
            known & (names != usual).to_numpy() & names.notna().to_numpy(),
            lambda row: f"the identity {names[row]!r} is nearly {usual[row]!r}. {advice}",
        ),
    )


def _folded(names: pd.Series) -> pd.Series:
    return names.str.normalize("NFKC").str.lower().str.strip(" .,;:")


@ON_INPUTS.expect
def units_listed(data: PeriodData) -> TieOut | None:
    """Every line is in the units list, and inside its dates."""
    if "units" not in data.inputs.tables:
        return None
    lines, units = data.lines.rows, data.inputs.tables["units"].rows

    def fault(row: int) -> str:
        name = _name(lines, row, list(data.dimensions))
        listed = int(keys.lookup(lines.iloc[[row]], units, data.dimensions)[0])
        if listed < 0:
            return f"{name} is not in the units list. Correct its code, or list it."
        return (
            f"{name} is outside its dates ({row_location(units, listed)}) in {data.inputs.period}. "
            "Change `from` or `until`, give a unit that has closed a "
            f"`successor_{data.dimensions[-1]}`, or remove the line."
        )

    unlisted = keys.lookup(lines, data.inputs.units(), data.dimensions) < 0
    unlisted, together = _row_faults(lines, unlisted, fault)
    found = np.flatnonzero(unlisted)
    unit = keys.row_keys([lines.take(found)], data.dimensions)[0]
    return TieOut.by_cause(len(found), unit.__getitem__, lambda rows: together(found[rows]))
