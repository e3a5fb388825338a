"""Writes the list of the units that may be charged."""

import csv

import pandas as pd

from tieout.reading.tables.total_labels import reading_as_everyone, reading_as_total
from tieout.setup.draft import Draft
from tieout.setup.input_draft import InputDraft
from tieout.setup.kinds import Kind
from tieout.setup.marks import Mark, for_trial, has_marks
from tieout.setup.trials import rows_of
from tieout_transforms.exact import keys

UNITS_FILE = "units.csv"


def write_units(draft: Draft) -> None:
    """Lists the lines of the drivers and the model. A listed name is never doubted again, so there
    is no list while a line is in doubt or its column has not been chosen."""
    dimensions = list(draft.top.get("dimensions", ["unit"]))
    lines = set[tuple[str, ...]]()
    for input_draft in draft.of_kind(Kind.DRIVER, Kind.MODEL):
        table = rows_of(draft, input_draft)
        own = table.rows[~keys.is_subtotal(table.rows, dimensions)][dimensions].dropna()
        if table.problems or _is_unsettled(input_draft) or _has_doubtful_names(input_draft, own):
            return
        lines.update(own.drop_duplicates().itertuples(index=False, name=None))
    differ_by_case = len({tuple(map(str.lower, each)) for each in lines}) < len(lines)
    if not lines or differ_by_case:
        return
    with (draft.root / UNITS_FILE).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([dimensions, *sorted(lines)])
    draft.has_units = True


def _is_unsettled(input_draft: InputDraft) -> bool:
    """Returns whether an answer that is still to come could change its lines, or which of them is a
    sum."""
    marked = {key for key, value in input_draft.settings.items() if isinstance(value, Mark)}
    return bool(marked - {"period", "aggregate"}) or has_marks(input_draft.settings.get("columns"))


def _has_doubtful_names(input_draft: InputDraft, lines: pd.DataFrame) -> bool:
    """Returns whether a model's line is named like a total, with no setting to say that it is none.

    Those of a driver have been through its doubts.
    """
    real = for_trial(input_draft.settings).get("not_totals", [])
    names = (keys.distinct(lines, name) for name in lines.columns)
    doubtful = (n for each in names for n in [*reading_as_total(each), *reading_as_everyone(each)])
    return input_draft.kind is Kind.MODEL and any(name not in real for name in doubtful)
