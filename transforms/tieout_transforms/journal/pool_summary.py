"""Adds a journal up by pool."""

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.journal_schema import (
    LOCAL,
    RECEIVED,
    TRUE_UP,
    is_pool_credit,
    moved_by_sites,
    of_kind,
    site_columns,
    step_columns,
)


def pool_summary(journal: pd.DataFrame) -> pd.DataFrame:
    """Returns each pool's tie-out, with a row for each pool.

    `miss_micro` is the model's sum less the total, `adjustment_micro` is what the sites added to
    the lines, `moved_micro` is the same ignoring signs, and `difference_minor` is what is left
    untied.
    """
    names = keys.union([keys.distinct(journal, "pool")])
    pool = keys.codes_in(keys.text(journal, "pool"), names)
    allocation = of_kind(journal, "allocation")

    def total(values: Ints, rows: Mask) -> Ints:
        return integers.sums_by(np.where(rows, values, 0), pool, len(names))

    posted, reconciliation = journal["posted_minor"].to_numpy(), moved_by_sites(journal)
    totals = -total(posted, is_pool_credit(journal))
    model = total(journal["model_micro"].to_numpy(), allocation)
    received, markup = (
        total(journal[name].to_numpy(), of_kind(journal, kind)) if name in journal else totals * 0
        for name, kind in ((RECEIVED, "pool"), (LOCAL, "markup"))
    )
    adjustment = total(reconciliation, allocation)
    miss = integers.subtract(model, integers.multiply(totals, MICRO))
    # In a loop the lines tie to the exact total, and its rounding is no miss of the model's.
    miss = np.where(
        (received != 0) & (abs(integers.add(miss, adjustment)) < MICRO), -adjustment, miss
    )
    steps: dict[str, Ints] = {
        name: total(name.of(journal), allocation) for name in step_columns(journal)
    }
    recovery = total(posted, of_kind(journal, "recovery"))
    # What a price leaves of its pool, or a true-up shares out, is no miss either.
    trued_up = total(TRUE_UP.of(journal) != 0, allocation) if TRUE_UP in journal else 0
    miss = np.where((recovery != 0) | (trued_up != 0), 0, miss)
    any_row = np.zeros(len(names), np.int64)
    any_row[pool] = np.arange(len(pool))
    return pd.DataFrame(
        {
            "pool": names,
            "currency": keys.text(journal, "currency")[any_row],
            "exponent": journal["exponent"].to_numpy()[any_row],
            "lines": total(allocation, allocation),
            "own_minor": integers.subtract(totals, received),
            "received_minor": received,
            "total_minor": totals,
            "model_micro": model,
            "miss_micro": miss,
            **{name: total(journal[name].to_numpy(), allocation) for name in site_columns(journal)},
            **steps,
            "adjustment_micro": adjustment,
            "moved_micro": total(np.abs(reconciliation), allocation),
            "allocated_minor": total(posted, allocation),
            "markup_minor": -markup,
            "plug_minor": total(posted, of_kind(journal, "plug")),
            "recovery_minor": recovery,
            "rounding_differences_minor": total(posted, of_kind(journal, "rounding_differences")),
            "difference_minor": total(posted, np.ones(len(pool), bool)),
        }
    )
