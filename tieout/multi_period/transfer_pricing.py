"""What each legal entity charged another over a span of periods, pool by pool."""

from collections.abc import Iterable

import pandas as pd

from tieout.multi_period.charges import PeriodFigures
from tieout.report.basis import method_words
from tieout.report.by_currency import summed_by
from tieout_transforms.exact import keys
from tieout_transforms.journal.frames import with_plain_text
from tieout_transforms.journal_schema import (
    CHARGE,
    COUNTERPARTY,
    ENTITY,
    LOCAL,
    LOCAL_CURRENCY,
    LOCAL_EXPONENT,
    is_pool_credit,
    lines_of,
)

FIGURES = ("cost_minor", "markup_minor", "charge_minor", "local_minor")
_ABOUT = [
    "provider",
    "receiver",
    "pool",
    "basis",
    "markup",
    "currency",
    "exponent",
    "local_currency",
    "local_exponent",
]


def charges_between_entities(periods: Iterable[PeriodFigures]) -> pd.DataFrame | None:
    """Returns a row for each `provider`, `receiver` and `pool`, or None if no charge crosses.

    Each has its `basis` and `markup` in words, the `FIGURES`, and the `total_minor` of the pool in
    the periods that charged it so. `local_minor` is in the receiver's currency, and the others are
    in the provider's. A pool whose basis or mark-up changed has a row for each.
    """
    parts = [rows for each in periods if len(rows := _of_period(each))]
    if not parts:
        return None
    rows = keys.concat_frames(parts)
    sums = {name: rows[name].to_numpy() for name in (*FIGURES, "total_minor")}
    return with_plain_text(summed_by(rows[_ABOUT], sums)).reset_index(drop=True)


def _of_period(figures: PeriodFigures) -> pd.DataFrame:
    lines, credits = lines_of(figures.journal), figures.journal[is_pool_credit(figures.journal)]
    if not len(lines := lines[~COUNTERPARTY.of(lines).isna()].reset_index(drop=True)):
        return lines
    named = {
        COUNTERPARTY: "provider",
        ENTITY: "receiver",
        LOCAL_CURRENCY: "local_currency",
        LOCAL_EXPONENT: "local_exponent",
    }
    cost, charge = lines["posted_minor"].to_numpy(), CHARGE.of(lines)
    amounts = dict(zip(FIGURES, (cost, charge - cost, charge, LOCAL.of(lines)), strict=True))
    rows = summed_by(lines[["pool", "currency", "exponent", *named]].rename(columns=named), amounts)
    stacks, drivers = figures.stacks, figures.basis.drivers
    pools = zip(rows["pool"], rows["exponent"], strict=True)
    words = {
        pool: method_words(stacks[pool], drivers.get(pool), exponent) for pool, exponent in pools
    }
    return rows.assign(
        basis=pd.Categorical([words[pool] for pool in rows["pool"]]),
        markup=pd.Categorical(
            [stacks[pool].markup.replace("off", "None") for pool in rows["pool"]]
        ),
        total_minor=-credits["posted_minor"].to_numpy()[keys.lookup(rows, credits, ["pool"])],
    )
