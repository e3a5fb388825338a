"""Finds the units that have closed between a period and the later one that it is booked in."""

from collections.abc import Iterable, Sequence

import pandas as pd

from tieout.close.gather import Readers
from tieout.close.request import Request
from tieout_transforms.exact import keys
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.problems import Refused


def closed_units(
    readers: Readers, dimensions: Sequence[str], request: Request
) -> pd.DataFrame | None:
    """Returns the keys of the listed units that are not open in the period booked in.

    It is None without a units list, or if the posting is dated in its own period.
    """
    if request.booked_in == request.period or "units" not in readers:
        return None
    then, now = (readers["units"].read([p]) for p in (request.period, request.booked_in))
    # A list that is kept a file a month may not have reached the later month yet.
    latest = now if len(now.rows) else then
    if latest.problems:
        raise Refused(latest.problems)
    if not len(latest.rows):
        return None
    listed = keys.concat_frames(
        [each.rows[list(dimensions)] for each in (then, now) if len(each.rows)]
    )
    still_open = Inputs(request.booked_in, {"units": latest}).units()
    return listed[keys.lookup(listed, still_open, dimensions) < 0].drop_duplicates()


def booked_to(units: pd.DataFrame, journals: Iterable[pd.DataFrame | None]) -> list[str]:
    """Returns the names of those of `units` that the journals debit or credit."""
    dimensions, found = list(units.columns), set[str]()
    for rows in journals:
        if rows is not None and len(units):
            lines = rows[rows["posted_minor"] != 0]
            places = set(keys.lookup(lines, units, dimensions).tolist()) - {-1}
            found.update(keys.label(units, place, dimensions) for place in places)
    return sorted(found)
