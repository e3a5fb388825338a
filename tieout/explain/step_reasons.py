"""Explains a line that a price, a true-up or an override decided."""

from fractions import Fraction

from tieout.explain.posted_pool import PostedPool
from tieout.ledger.driver_use import quantity
from tieout_transforms.exact import keys, money, numbers
from tieout_transforms.inputs.period_data import AGREED
from tieout_transforms.inputs.tables import row_location
from tieout_transforms.inputs.year_so_far import POSTED_SO_FAR, VALUE_SO_FAR, YEAR_SO_FAR
from tieout_transforms.journal_schema import REASON, is_pool_credit
from tieout_transforms.problems import pluralise


def reasons_for_line(pool: PostedPool, position: int) -> list[str]:
    """Returns the sentences on an allocation's true-up or override, if its pool has one."""
    line, exponent = pool.line(position), pool.exponent
    posted, overrides = (
        money.format_minor(line["posted_minor"], exponent),
        pool.data.related["overrides"].rows,
    )
    if reason := line.get(REASON):
        row = int(keys.lookup(pool.rows.iloc[[position]], overrides, pool.data.dimensions)[0])
        return [
            f"It is posted at the agreed amount of {posted} ({row_location(overrides, row)}): "
            f"{reason}"
        ]
    if len(overrides):
        agreed = money.format_minor(sum(AGREED.of(pool.data.lines.rows).tolist()), exponent)
        return [
            f"The pool has {pluralise(len(overrides), 'override')}, of {agreed} in all, and the "
            "other lines share the rest in proportion."
        ]
    if not pool.is_trued_up:
        return []
    data, sums = pool.data, pool.data.inputs.tables[YEAR_SO_FAR].rows
    rows, since = data.lines.rows, sums["since"][is_pool_credit(sums)].iloc[0]
    now, earlier = (numbers.read_fractions(rows[each]) for each in ("amount", VALUE_SO_FAR))
    cost = pool.total_minor + int(data.so_far_minor("allocation", "recovery")[0])
    before = int(POSTED_SO_FAR.of(rows)[position])
    return [
        f"This period trues the pool up. Since {since} it has cost "
        f"{money.format_minor(cost, exponent)}, "
        f"and the line's driver comes to {quantity(now[position] + earlier[position])} of "
        f"{quantity(sum(now + earlier, Fraction()))}. That share, rounded by largest remainder, is "
        f"{money.format_minor(before + line['posted_minor'], exponent)}. With "
        f"{money.format_minor(before, exponent)} already posted, that leaves {posted}."
    ]


def reason_for_recovery(pool: PostedPool) -> str:
    if pool.is_trued_up:
        return "This period trues the pool up, and takes back the year's recovery so far."
    return "This is what the lines, at their price, leave of the pool."
