"""An extract of several legal entities, which may share one chart of accounts.

Each account is named with its entity, as in `6100 (UK)`, and is an account of its own from then on.
"""

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from tieout.reading.cells import Header, UnreadableFile, as_setting, quoted
from tieout.reading.file_rows import FileRows, categorical
from tieout.reading.shape import InputShape, folded
from tieout_transforms.exact import keys
from tieout_transforms.problems import listed

ENTITY_HEADER = re.compile(r"(legal)?(entity|company|subsidiary|bukrs)(code|id|no|name)?")


def name_entities(draft: FileRows, header: Header, layout: InputShape) -> None:
    """An entity comes from its column, or from the part of the path that a wildcard found."""
    if not (layout.source.accounts and (entities := layout.conventions.entities)):
        return
    column = f"source_{entities.dimension}"
    if column not in draft.rows:
        _refuse_unread(draft, header, layout, column)
        written = set(re.findall(r"[^\W_]+", layout.where))
        found = set(re.findall(r"[^\W_]+", draft.label)).intersection(entities.names) - written
        if len(found) != 1:
            return
        draft.rows[column] = keys.constant(found.pop(), len(draft.rows))
    account, entity = (
        pd.Series(keys.text(draft.rows, n)).astype("str") for n in ("account", column)
    )
    draft.rows["account"] = categorical(*pd.factorize(account + " (" + entity.fillna("") + ")"))


def apart(account: str, columns: Container[str], layout: InputShape) -> tuple[str, str | None]:
    """An account as its file has it, and its entity: None if no column names one."""
    entities = layout.conventions.entities
    if entities is None or f"source_{entities.dimension}" not in columns:
        return account, None
    for name in entities.names:
        if account.endswith(f" ({name})"):
            return account.removesuffix(f" ({name})"), name
    bare, bracket, entity = account.rpartition(" (")
    return (bare, entity[:-1]) if bracket and entity.endswith(")") else (account, "")


def _refuse_unread(draft: FileRows, header: Header, layout: InputShape, column: str) -> None:
    names = {each.casefold() for each in getattr(layout.conventions.entities, "names", ())}
    for name in set(layout.spare(header).values()).intersection(draft.others):
        values = keys.used(
            draft.others[name][~draft.skipped & ~np.asarray(draft.rows["account"].isna())]
        )
        named = len(values) and names.issuperset(values.str.casefold())
        if named or (len(values) > 1 and ENTITY_HEADER.fullmatch(folded(name))):
            raise UnreadableFile(
                f"{draft.label}: the column {quoted(name)} is not read, and may say whose books a "
                f"row is from: it has {listed(values.tolist())}. "
                + layout.read_or_ignore(column, name, as_setting(name))
            )
