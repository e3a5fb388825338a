"""Follows a dimension that was renamed between two postings."""

from collections.abc import Sequence

import pandas as pd

from tieout.ledger.standing import Standing
from tieout_transforms.exact import keys
from tieout_transforms.problems import Refused


def former_names(then: Sequence[str], now: Sequence[str]) -> dict[str, str]:
    """Maps each renamed dimension to its former name, judging by its position among the
    dimensions."""
    pairs = zip(now, then, strict=False) if len(then) == len(now) else ()
    return {new: old for new, old in pairs if new not in then and old not in now}


def journal_by(standing: Standing, latest: Standing, needed: str) -> pd.DataFrame | None:
    """Returns a period's journal under the dimensions of the `latest`.

    Refuses if some of it lacks the `needed` one. A dimension counts as renamed only if it has kept
    some of its keys.
    """
    if (journal := standing.journal()) is None:
        return None
    for record in standing.records():
        names = former_names(record.dimensions, latest.records()[-1].dimensions)
        now = latest.journal() if names else None
        followed = {
            new: old
            for new, old in names.items()
            if now is not None and keys.distinct(journal, old).isin(keys.distinct(now, new)).any()
        }
        if needed not in (*record.dimensions, *followed):
            raise Refused(
                f"{standing.period} was posted without the dimension {needed}, so what each "
                f"{needed} was charged then is not known. Restate it with today's dimensions, or "
                "give --by one that every period has.",
                code="dimension_missing",
            )
        merged = {
            new: keys.coalesce(keys.text(journal, new), keys.text(journal, old))
            for new, old in followed.items()
        }
        journal = journal.assign(**merged)
    return journal
