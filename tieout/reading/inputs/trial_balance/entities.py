"""Finds the legal entity that each row of an extract belongs to."""

import re
from collections.abc import Iterable, Iterator

from tieout.reading.doubts.unread_columns import UnreadColumn
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.text import folded
from tieout_transforms.exact import keys
from tieout_transforms.problems import Problem, join_names

ENTITY_HEADER = re.compile(r"(legal)?(entity|company|subsidiary|bukrs)(code|id|no|name)?")


def add_entity_from_path(file: FileRows, spec: InputSpec) -> None:
    """Takes the rows' entity from the part of the path that a wildcard matched, if no column gives
    it."""
    entities = spec.conventions.entities
    if entities and (column := f"source_{entities.dimension}") not in file.rows:
        written = set(re.findall(r"[^\W_]+", spec.where))
        found = set(re.findall(r"[^\W_]+", file.label)).intersection(entities.names) - written
        if len(found) == 1:
            file.rows[column] = keys.constant(found.pop(), len(file.rows))


def entity_columns(
    file: FileRows, spec: InputSpec, columns: Iterable[UnreadColumn]
) -> Iterator[Problem]:
    """Refuses an unread column that may say whose books a row is from."""
    entities = spec.conventions.entities
    if entities is None or entities.dimension in spec.in_format:
        return
    if (ours := f"source_{entities.dimension}") in file.header.found:
        return
    names = {each.casefold() for each in entities.names}
    for column in columns:
        values = keys.used_values(column.cells[file.used & (file.codes("account") >= 0)])
        named = len(values) and names.issuperset(values.str.casefold())
        if named or (len(values) > 1 and ENTITY_HEADER.fullmatch(folded(column.name))):
            yield Problem(
                f"{file.label}: {column.label} is not read, and may say whose books a row "
                f"is from: it has {join_names(values.tolist())}. "
                + spec.read_or_ignore(ours, column.name, column.where),
                code="column_unread",
            )
