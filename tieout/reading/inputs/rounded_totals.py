"""`round_totals`: a pool that comes to fractions of a minor unit is rounded once."""

from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal

import pandas as pd

from tieout.reading.cells.numbers import EXACT, Number, decimal_of, narrowed
from tieout.reading.spec import InputSpec
from tieout.reading.tables.exact_sums import number_column
from tieout_transforms.exact import keys, money
from tieout_transforms.inputs.tables import Table


def with_rounded_totals(pools: Table, spec: InputSpec) -> Table:
    """Rounds each pool's total to a whole minor unit, with halves away from zero.

    A year-to-date balance is rounded before its movement is taken, so that the year's charges come
    to the rounded balance.
    """
    if not spec.options.round_totals:
        return pools
    rows, entities = pools.rows, spec.conventions.entities
    whose = keys.text(rows, f"source_{entities.dimension}" if entities else "")

    def rounded(total: Number, pool: str, currency: object, entity: object) -> Number:
        if entities and not isinstance(currency, str):
            stated = spec.conventions.sources.get(pool, {}).get(entities.dimension)
            currency = entities.currencies.get(stated or str(entity))
        code = currency.upper() if isinstance(currency, str) else spec.currency
        exponent = money.exponent_of(code, spec.conventions.minor_units)
        if exponent is None or not (exact := decimal_of(total)).is_finite():
            return total  # the expectations refuse it
        return narrowed(exact.quantize(Decimal(1).scaleb(-exponent), ROUND_HALF_UP, EXACT))

    cells = zip(
        rows["total"].tolist(), rows["pool"], keys.text(rows, "currency"), whose, strict=True
    )
    totals = [None if pd.isna(each[0]) else rounded(*each) for each in cells]
    return replace(pools, rows=rows.assign(total=number_column(totals)))
