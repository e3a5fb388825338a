"""An extract of several legal entities, which may share one chart of accounts.

Each account is named with its entity, as in `6100 (UK)`, and is an account of its own from then on.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import categorical
from tieout.reading.doubts.unread_columns import UnreadColumn
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.text import folded
from tieout_transforms.exact import keys
from tieout_transforms.problems import Problem, listed

ENTITY_HEADER = re.compile(r"(legal)?(entity|company|subsidiary|bukrs)(code|id|no|name)?")


def add_entity_from_path(file: FileRows, spec: InputSpec) -> None:
    """Where no column says whose the rows are, takes it from the part of the path that a wildcard
    found, if that names one entity."""
    entities = spec.conventions.entities
    if entities and (column := f"source_{entities.dimension}") not in file.rows:
        written = set(re.findall(r"[^\W_]+", spec.where))
        found = set(re.findall(r"[^\W_]+", file.label)).intersection(entities.names) - written
        if len(found) == 1:
            file.rows[column] = keys.constant(found.pop(), len(file.rows))


def name_entities(file: FileRows, spec: InputSpec) -> None:
    """Adds each row's entity to the name of its account."""
    entities = spec.conventions.entities
    if entities and (column := f"source_{entities.dimension}") in file.rows:
        account, entity = (
            pd.Series(keys.text(file.rows, n)).astype("str") for n in ("account", column)
        )
        file.rows["account"] = categorical(*pd.factorize(account + " (" + entity.fillna("") + ")"))


def accounts_apart(rows: pd.DataFrame, spec: InputSpec) -> tuple[pd.Index, pd.Categorical | None]:
    """For each distinct account, its name without its entity, and its entity, which is empty if
    its rows name none. The entities are None if the extract has no column for them."""
    accounts, entities = keys.text(rows, "account"), spec.conventions.entities
    if entities is None or (column := f"source_{entities.dimension}") not in rows:
        return accounts.categories, None
    first = np.full(len(accounts.categories) + 1, -1)
    first[accounts.codes[::-1]] = np.arange(len(rows))[::-1]
    own = pd.Series(keys.taken(keys.text(rows, column), first[:-1])).astype("str").fillna("")
    pairs = zip(accounts.categories.tolist(), own.tolist(), strict=True)
    bare = [name.removesuffix(f" ({entity})") for name, entity in pairs]
    return pd.Index(bare, dtype="str"), categorical(*pd.factorize(own))


def entity_columns(
    file: FileRows, spec: InputSpec, columns: Iterable[UnreadColumn]
) -> Iterator[Problem]:
    """Refuses an unread column that may say whose books a row is from."""
    entities = spec.conventions.entities
    if entities is None or (ours := f"source_{entities.dimension}") in file.header.found:
        return
    names = {each.casefold() for each in entities.names}
    for column in columns:
        values = keys.used(column.cells[file.used & (file.codes("account") >= 0)])
        named = len(values) and names.issuperset(values.str.casefold())
        if named or (len(values) > 1 and ENTITY_HEADER.fullmatch(folded(column.name))):
            yield Problem(
                f"{file.label}: {column.told} is not read, and may say whose books a row is from: "
                f"it has {listed(values.tolist())}. "
                + spec.read_or_ignore(ours, column.name, column.where),
                code="column_unread",
            )
