"""Says which unit each line is charged to. Two entities may each have a unit 100."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tieout.report.subject import Subject
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Index


def unit_among(dimensions: list[str], entity: str | None) -> str:
    own = [name for name in dimensions if name != entity]
    return "unit" if "unit" in own else (own or dimensions)[0]


def outer_dimensions(dimensions: list[str], entity: str | None) -> list[str]:
    """Returns the dimensions that a unit may lie within: the entity, and any before the unit's
    own."""
    place = dimensions.index(unit_among(dimensions, entity))
    return [
        name
        for at, name in enumerate(dimensions)
        if at < place or (at > place and name in (entity, "entity"))
    ]


def unit_dimension(subject: Subject) -> str:
    return unit_among(subject.dimensions, subject.entity_dimension)


@dataclass(frozen=True)
class UnitKeys:
    columns: list[str]
    """The dimensions that tell units apart. The last is the unit's own."""

    @classmethod
    def of(cls, subject: Subject, journals: list[pd.DataFrame]) -> "UnitKeys":
        """Finds the dimensions that tell units apart.

        The entity always counts. So does any other outer dimension, if two of its values have a
        unit's key in common.
        """
        unit, entity = unit_dimension(subject), subject.entity_dimension
        outer = outer_dimensions(subject.dimensions, entity)
        return cls([*(n for n in outer if n == entity or is_reused(journals, unit, n)), unit])

    def numbered(self, journals: list[pd.DataFrame]) -> tuple[list[Index], pd.DataFrame]:
        """Numbers the units in key order.

        Returns each journal's rows' numbers, and each unit's keys.
        """
        rows = keys.concat_frames(
            [pd.DataFrame({n: keys.text(each, n) for n in self.columns}) for each in journals]
        )
        first, unit = keys.group_rows(rows, self.columns)
        return np.split(unit, np.cumsum(list(map(len, journals)))[:-1]), rows.iloc[first]

    def label(self, unit: pd.Series, journal: pd.DataFrame, rows: Index) -> str:
        """Returns a unit's keys, with its name if all of its lines have the same one."""
        names = keys.used_values(keys.text(journal, "name")[rows])
        return self.words(unit.dropna().to_dict(), names[0] if len(names) == 1 else None)

    def words(self, unit: Mapping[Any, str | None], name: str | None) -> str:
        """Returns a unit's keys and its name, as in "UK / 2020 (Valves)"."""
        given = list(filter(None, map(unit.get, self.columns)))
        if not unit.get(self.columns[-1]):
            return " / ".join([*given, f"No {self.columns[-1]}"])
        return " / ".join(given) + (f" ({name})" if name else "")


def is_reused(journals: list[pd.DataFrame], unit: str, outer: str) -> bool:
    key, under = (
        keys.concat_text([keys.text(j, n) for j in journals]).codes for n in (unit, outer)
    )
    both = (key >= 0) & (under >= 0)
    key, under = key[both], under[both]
    seen = np.zeros(int(key.max(initial=0)) + 1, np.int64)
    seen[key] = under
    return bool((seen[key] != under).any())
