"""Each unit's final charges in a period, against the one before and with its year to date."""

import numpy as np
import pandas as pd

from tieout.report.bars import counts_as_charge
from tieout.report.by_currency import summed_by
from tieout.report.subject import Subject
from tieout.report.unit_keys import UnitKeys, outer_dimensions, unit_dimension
from tieout_transforms.calendar import Calendar
from tieout_transforms.exact import keys
from tieout_transforms.journal_schema import in_local_currency


def by_unit(
    subject: Subject, journal: pd.DataFrame, calendar: Calendar
) -> tuple[list[str], pd.DataFrame]:
    """Returns the dimensions that tell units apart, and a row for each unit and currency: its
    `name`, `now_minor`, `year_minor` and, if the period before stands posted, `before_minor`.

    Charges that have no unit are a row too, so that the sums are the period's. Raises `Refused` for
    damage.
    """
    period = subject.period
    year, before = calendar.year_to(period), calendar.before(period)
    # Any period may show that two units have one key.
    possible = [
        *outer_dimensions(subject.dimensions, subject.entity_dimension),
        unit_dimension(subject),
    ]
    parts, compared = [], False
    for each in dict.fromkeys([period, *year, before]):
        rows = journal if each == period else subject.standing.at(each).journal()
        if rows is None:
            continue
        compared |= each == before
        rows = in_local_currency(rows)
        charged = rows["posted_minor"].to_numpy()
        rows = rows[counts_as_charge(rows) & ((charged != 0) | (each == period))]
        posted = rows["posted_minor"].to_numpy()
        # Pools that are yet to come would look like a fall in every unit's charge.
        then = (each == before) & ~keys.is_in(rows["pool"], subject.standing.position.outstanding)
        counts = {"now": each == period, "before": then, "year": each in year}
        parts.append(
            pd.DataFrame(
                {name: keys.text(rows, name) for name in [*possible, "currency", "name"]}
            ).assign(
                exponent=rows["exponent"].to_numpy(),
                **{f"{name}_minor": posted * counted for name, counted in counts.items()},
            )
        )
    rows = keys.concat_frames(parts)
    sums = {name: rows[name].to_numpy() for name in rows.columns if name.endswith("_minor")}
    columns = UnitKeys.of(subject, [rows]).columns
    found = summed_by(rows[[*columns, "currency", "exponent"]], sums)
    found["name"] = unit_names(rows, columns)[found.index.to_numpy()]
    nameless = keys.text(found, columns[-1]).isna()
    found = found[~nameless | (found[list(sums)] != 0).any(axis=1)]
    found = found.iloc[np.argsort(keys.text(found, columns[-1]).isna(), kind="stable")]
    return columns, found if compared else found.drop(columns="before_minor")


def unit_names(rows: pd.DataFrame, columns: list[str]) -> pd.Categorical:
    """Returns each row's unit's name, if all of the unit's named lines agree on it."""
    names = keys.text(rows, "name")
    codes = pd.Series(np.where(names.codes < 0, np.nan, names.codes))
    groups = codes.groupby(keys.row_keys([rows], columns)[0])
    least, most = groups.transform("min"), groups.transform("max")
    return keys.from_codes(np.where(least == most, least, -1).astype(np.int64), names.categories)
