"""An extract whose balances are each of an entity or a cost centre, as well as of an account.

Each balance is named with them, as in `6100 (UK, 110)`, and is an account of its own from then on.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.reading.cells.columns import categorical
from tieout.reading.cells.patterns import literally, near_miss
from tieout.reading.spec import InputSpec
from tieout.reading.tables.extract_rows import NATURAL_ACCOUNT, WRITTEN_ACCOUNT
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.text import quoted
from tieout_transforms.config.settings import PLACEHOLDER
from tieout_transforms.exact import keys
from tieout_transforms.problems import Problem


class Accounts(NamedTuple):
    """What is known of each distinct account of an extract's rows."""

    written: pd.Categorical
    natural: pd.Categorical
    """Each balance's natural account, which the patterns are tried on."""
    sources: dict[str, pd.Categorical]
    """Each balance's entity or cost centre, by dimension."""

    @classmethod
    def of(cls, rows: pd.DataFrame, spec: InputSpec) -> "Accounts":
        accounts = keys.text(rows, "account")
        first = np.full(len(accounts.categories) + 1, -1)
        first[accounts.codes[::-1]] = np.arange(len(rows))[::-1]

        def each(column: str) -> pd.Categorical:
            return keys.take_text(keys.text(rows, column), first[:-1])

        sources = {name: each(f"source_{name}") for name in balance_dimensions(rows, spec)}
        return cls(each(WRITTEN_ACCOUNT), each(NATURAL_ACCOUNT), sources)


def balance_dimensions(rows: pd.DataFrame, spec: InputSpec) -> list[str]:
    """Returns those of the extract's dimensions that tell its balances apart: the entity, those of
    its `account_format`, and those in which some pool has a source."""
    entities = spec.conventions.entities
    telling = {*spec.conventions.centres, *spec.in_format, entities and entities.dimension}
    return [name for name in spec.dimensions if name in telling and f"source_{name}" in rows]


def split_accounts(accounts: pd.Categorical, spec: InputSpec) -> dict[str, pd.Categorical]:
    """Returns the `account` and the dimensions that `account_format` finds in each string.

    One that does not fit it is an account, and has no dimensions.
    """
    if not spec.options.account_format:
        return {"account": accounts}
    parts = PLACEHOLDER.split(spec.options.account_format)
    names = keys.as_arrow(accounts.categories)
    regex = "".join(
        f"(?P<part{at}>{_part(text, spec)})"
        if at % 2
        else ".*?".join(map(literally, text.split("*")))
        for at, text in enumerate(parts)
    )
    found = pc.extract_regex(names, f"(?s)^{regex}$").flatten()
    columns = dict(zip(parts[1::2], map(pc.utf8_trim_whitespace, found), strict=True))
    columns["account"] = pc.coalesce(columns["account"], names)
    return {name: _of_rows(cells, accounts) for name, cells in columns.items()}


def name_balances(file: FileRows, spec: InputSpec) -> None:
    """Gives each row's `account` the name of its whole balance, and keeps the natural account."""
    file.rows[NATURAL_ACCOUNT] = keys.text(file.rows, "account")
    if spec.options.account_format:
        file.rows["account"] = keys.text(file.rows, WRITTEN_ACCOUNT)
    further = [name for name in balance_dimensions(file.rows, spec) if name not in spec.in_format]
    if further:
        columns = ["account", *(f"source_{name}" for name in further)]
        account, *own = (pd.Series(keys.text(file.rows, name)).astype("str") for name in columns)
        whose = own[0].fillna("")
        for each in own[1:]:
            whose = whose + (", " + each).fillna("")
        file.rows["account"] = categorical(*pd.factorize(account + " (" + whose + ")"))


def misspelt_centres(accounts: Accounts, spec: InputSpec) -> Iterator[Problem]:
    """Refuses a pool whose source is another spelling of a centre that is no pool's. A source that
    has no balance may also miss it by a letter."""
    stated = spec.conventions.sources
    for name in set(spec.conventions.centres).intersection(accounts.sources):
        centres = keys.used_values(accounts.sources[name])
        spare = centres.difference([each[name] for each in stated.values() if name in each])
        by_code = {_bare(code): each for each in spare for code in keys.codes_of(each)}
        for pool in (each for each in spec.options.accounts if name in stated.get(each, {})):
            centre = stated[pool][name]
            meant = by_code.get(_bare(centre)) if centre[0].isdigit() else None
            if centre not in centres:
                meant = by_code.get(_bare(centre)) or near_miss(centre, spare)
            if meant:
                yield Problem(
                    f"Pool {pool}: its source is {quoted(centre)}, and some balances are of "
                    f"{quoted(meant)}. Spell the {name} alike in [pools.{pool}] and in the "
                    "extract. If that is another one, leave its rows out with ignore_rows.",
                    pool,
                    code="pattern_nearly_matches",
                )


def _bare(code: str) -> str:
    return re.sub(r"^0+(?=\d)", "", code.lower())


def _part(name: str, spec: InputSpec) -> str:
    """Returns the regular expression for one part of `account_format`.

    Known keys are tried first, since a key may contain the separator.
    """
    known = {each[name] for each in spec.conventions.sources.values() if name in each}
    return "|".join([*map(literally, sorted(known, key=len, reverse=True)), ".+?"])


def _of_rows(cells: pa.Array, accounts: pd.Categorical) -> pd.Categorical:
    """Returns a column, from its cell for each distinct account."""
    codes, names = pd.factorize(pd.Index(pd.array(cells, "str")))
    return categorical(np.append(codes, -1)[accounts.codes], names)
