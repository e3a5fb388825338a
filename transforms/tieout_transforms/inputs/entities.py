"""The project's legal entities, with their currencies and the period's rates."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from tieout_transforms.exact import keys
from tieout_transforms.inputs.rates import Rates


@dataclass(frozen=True)
class EntityGroup:
    dimension: str
    entities: pd.Index
    """The entities that have a currency, in order."""
    currencies: Mapping[str, str]
    """By entity."""
    exponents: Mapping[str, int]
    """By currency."""
    rates: Rates

    def entity_of(self, rows: pd.DataFrame, *, source: bool = False) -> pd.Categorical:
        """Returns each row's entity, or with `source` each pool's. An unknown entity is missing."""
        named = keys.text(rows, f"source_{self.dimension}" if source else self.dimension)
        return keys.from_codes(keys.codes_in(named, self.entities), self.entities)

    def currency_of(self, entities: pd.Categorical) -> pd.Categorical:
        """Returns the currency of each entity that `entity_of` returned."""
        codes = pd.Categorical(pd.array([self.currencies[each] for each in self.entities], "str"))
        return codes.take(entities.codes, allow_fill=True)
