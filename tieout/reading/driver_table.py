"""The rows of a driver that apply to a period: those of its latest period that is no later."""

from dataclasses import replace

from tieout.project.input_table import DriverOptions
from tieout.reading.reader import Reader
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import Table, place
from tieout_transforms.problems import Problem


def driver_table(reader: Reader, name: str, period: str) -> Table:
    """Its rows also have `driver`, the `label` of what they count, and their `period` or none."""
    options = (
        reader.source if isinstance(reader.source, DriverOptions) else DriverOptions(path=name)
    )
    calendar = reader.calendar
    # Rows from outside a fiscal calendar are of no period, and so have no age.
    counts = calendar.has if calendar.is_fiscal else bool
    as_of = next(filter(counts, reader.periods_back(period)), None)
    # The periods since are read too, so that a later file that is spoilt is not passed over.
    since = calendar.between(as_of, period) if as_of else [period]
    table = reader.read(calendar.between(as_of, period, adjustments=True) if as_of else since)
    rows, faults = table.rows, []
    undated = keys.text(rows, "period").isna()
    # Only a driver with no rows so far can have its first ones later.
    dated = [as_of] if as_of else list(filter(counts, reader.periods()))
    if dated and undated.any() and not table.problems:
        faults.append(
            f"{place(rows, int(undated.argmax()))}: period is empty, and other rows of the driver "
            f"{name} have one. Write the row's month, as in 2026-11, or delete the row."
        )
    elif not len(rows) and not table.problems:
        later = f" Its first period is {dated[0]}." if dated else ""
        later += " Rows dated outside the calendar do not count." * calendar.is_fiscal
        faults.append(
            f"The driver {name} has no rows for {period} or before, in {reader.where}.{later} Add "
            "them, or correct its path under [drivers]."
        )
    elif len(since) - 1 > options.max_age:
        faults.append(
            f"The driver {name} is as of {as_of}, {len(since) - 1} periods before {period}, and "
            f"its `max_age` is {options.max_age}. Add newer rows to {reader.where}, or raise "
            f"`max_age` in [drivers.{name}]."
        )
    named = [each for each in table.currencies if len(each.first_rows)]
    if named and not frozenset.intersection(*(each.codes for each in named)):
        faults.append(
            f"{named[-1].file}, row {named[-1].first_rows.iloc[0]}: {named[-1].what}, and other "
            f"rows of the driver {name} are in another currency. Convert them to one."
        )
    about = {"driver": name, "label": options.label or name}
    return replace(
        table,
        rows=rows.assign(**{key: keys.constant(text, len(rows)) for key, text in about.items()}),
        problems=(*table.problems, *map(Problem, faults)),
        currencies=(),
    )
