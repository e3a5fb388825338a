"""A book's legal entities: whose books each line is in, and at what rate."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from tieout_transforms.exact import keys
from tieout_transforms.inputs.rates import Rates


@dataclass(frozen=True)
class Group:
    dimension: str
    entities: pd.Index
    """Those that have a currency, in order."""
    currencies: Mapping[str, str]
    """By entity."""
    exponents: Mapping[str, int]
    """By currency."""
    rates: Rates

    def entity_of(self, rows: pd.DataFrame, *, source: bool = False) -> pd.Categorical:
        """Each line's entity or, as its `source`, each pool's. Missing if it has no currency."""
        named = keys.text(rows, f"source_{self.dimension}" if source else self.dimension)
        return keys.coded(keys.codes_in(named, self.entities), self.entities)

    def currency_of(self, entities: pd.Categorical) -> pd.Categorical:
        """`entities` are as `entity_of` gives them."""
        codes = pd.Categorical(pd.array([self.currencies[each] for each in self.entities], "str"))
        return codes.take(entities.codes, allow_fill=True)
