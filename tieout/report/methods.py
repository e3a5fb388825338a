"""How each pool is shared, and who it charges, in words."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from tieout.report.basis import method_words
from tieout.report.by_unit import unit_names
from tieout.report.subject import Subject
from tieout.report.tie_out import TieOutTable
from tieout.report.unit_keys import UnitKeys
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import Row, records
from tieout_transforms.journal_schema import REASON, RECEIVED_BY, line_name, of_kind
from tieout_transforms.problems import join_names

_MOST_NAMED, MOST_OVERRIDES = 6, 40


@dataclass(frozen=True)
class Methods:
    pools: list[Row]
    """The tie-out's listed pools, each with its `basis`, its `recipients` and any `markup`."""
    overrides: list[Row]
    """The lines at agreed amounts, each with its `label` and `reason`."""


def methods(subject: Subject, journal: pd.DataFrame, ties: TieOutTable) -> Methods:
    pools = records(ties.pools.iloc[ties.listed_pools])
    lines = journal[
        keys.is_in(journal["pool"], [each["pool"] for each in pools])
        & of_kind(journal, "allocation")
    ]
    lines = lines[lines["posted_minor"] != 0]
    offsets, told = keys.runs_of(lines, ["pool"]), UnitKeys.of(subject, [lines])
    (unit,), units = told.numbered([lines])
    receiver, starts = RECEIVED_BY.of(lines), keys.text(lines, "pool")[offsets[:-1]]

    named = keys.take_text(unit_names(lines, told.columns), np.unique(unit, return_index=True)[1])

    @cache
    def labels(at: int) -> tuple[str, str]:
        """Returns a unit's name, or its keys if it has none, and then its keys."""
        own = told.words(units.iloc[at].dropna().to_dict(), None)
        return str(named[at]) if named.codes[at] >= 0 else own, own

    def recipients(start: int, end: int) -> str:
        final = np.unique(unit[start:end][receiver.codes[start:end] < 0])
        shown = list(map(labels, final[:_MOST_NAMED].tolist()))
        are_distinct = len({name for name, _ in shown}) == len(shown)
        names = [name if are_distinct else own for name, own in shown]
        parts = [join_names(names + [""] * (len(final) - len(names)), _MOST_NAMED)] if names else []
        if others := keys.used_values(receiver[start:end]).tolist():
            parts.append(f"the pool{'s' * (len(others) > 1)} {join_names(others, _MOST_NAMED)}")
        return "; ".join(parts)

    charged = dict(zip(starts, map(recipients, offsets[:-1], offsets[1:]), strict=True))
    for pool in pools:
        pool["basis"], pool["recipients"] = (
            basis_words(subject, pool),
            charged.get(pool["pool"], "nobody"),
        )
        markup = subject.stack_of(pool).markup
        pool["markup"] = markup if pool["markup_minor"] else None
    agreed = journal[of_kind(journal, "allocation") & ~REASON.of(journal).isna()]
    overrides = [
        line
        | {"label": line_name(line | {REASON: None}, subject.dimensions), "reason": line[REASON]}
        for line in records(agreed)
    ]
    return Methods(pools, overrides)


def basis_words(subject: Subject, pool: Row) -> str:
    """Says how one of the tie-out's pools is shared."""
    return method_words(
        subject.stack_of(pool), subject.basis.drivers.get(pool["pool"]), pool["exponent"]
    )
