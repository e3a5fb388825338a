"""Finds the settings that would read a header with a column, or a pair, for each month."""

import re
from collections import Counter
from collections.abc import Sequence

from tieout.reading.cells.dates import DATE_IN_TEXT, days_in, is_plausible, named_period
from tieout.reading.cells.sides import side_of
from tieout.reading.spec import InputSpec
from tieout.reading.text import as_setting, as_table

_PERIOD = re.compile(rf"\b\d{{4}}-p\d\d\b|{DATE_IN_TEXT.pattern}", re.IGNORECASE)


def with_placeholder(header: str, spec: InputSpec) -> str | None:
    """Returns a header with `{period}` in place of its month, or None unless it names just one."""
    header = header.removesuffix(" 00:00:00")
    months = [
        each
        for each in _PERIOD.finditer(header.replace("_", "-"))
        for text in [header[each.start() : each.end()]]
        if named_period(text, spec) or is_plausible(days_in(text, spec))
    ]
    if len(months) != 1:
        return None
    return f"{header[: months[0].start()]}{{period}}{header[months[0].end() :]}"


def setting_for_months(
    spec: InputSpec, names: Sequence[str], with_neighbours: Sequence[Sequence[str]]
) -> str | None:
    """Returns the setting to offer for a header, if it has months in it.

    `with_neighbours` is that header joined to the row above it, and to the row below.
    """
    if not spec.schema.may_be_by_period or spec.by_period:
        return None
    own = _forms(names, spec)
    # A second row matters if it tells apart several columns under each month.
    joined = [
        forms
        for forms in (_forms(each, spec) for each in with_neighbours)
        if len(forms) > len(own) and len(forms) > 1 and len(set(forms.values())) == 1
        if not any(re.search(r"\d", form) for form in forms)
    ]
    if not (forms := list(joined[0] if joined else own)):
        return None
    sides = {side_of(re.sub(r"\{period\}|\W", "", form)): form for form in forms}
    rows = "header_rows = 2 and " if joined else ""
    if {1, -1} <= sides.keys() and "debit" in spec.schema.may_be_by_period:
        columns, others = {"debit": sides[1], "credit": sides[-1]}, ""
    else:
        columns = {spec.schema.may_be_by_period[0]: forms[0]}
        others = "".join(f", or {as_setting(form)} in its place," for form in forms[1:3])
    return f"{rows}columns = {as_table(columns)}{others} to read each month from its own column"


def _forms(names: Sequence[str], spec: InputSpec) -> dict[str, int]:
    """Returns how many headers have each form, the commonest first."""
    return dict(Counter(filter(None, (with_placeholder(n, spec) for n in names))).most_common())
