"""Each journal line's account, from the project's templates."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from tieout_transforms.config.settings import PLACEHOLDER, Settings
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Ints
from tieout_transforms.journal.schema import INTERCOMPANY, KINDS


def accounts_posted_to(lines: pd.DataFrame, pools: pd.DataFrame, settings: Settings) -> set[str]:
    """Every account that a journal of these rows of the allocations and the pools could use."""

    def of_kind(rows: pd.DataFrame, kind: str) -> pd.Categorical:
        return templated(rows, np.zeros(len(rows), np.int64), [getattr(settings.accounts, kind)])

    dimensions = settings.dimensions
    lines = lines[~keys.is_subtotal(lines, dimensions)]
    found = [keys.first_given(keys.text(lines, "account"), of_kind(lines, "allocation"))]
    sources = pools.assign(**{name: keys.text(pools, f"source_{name}") for name in dimensions})
    found += [of_kind(sources, kind) for kind in KINDS[1:]]
    if entities := settings.entities:
        pairs = permutations(entities.currencies, 2)
        sides = pd.DataFrame(pairs, columns=[entities.dimension, "counterparty"], dtype="str")
        found += [of_kind(pools[["pool"]].merge(sides, "cross"), kind) for kind in INTERCOMPANY]
    return {account for each in found for account in keys.used(each)}


def templated(rows: pd.DataFrame, kind: Ints, templates: Sequence[str | None]) -> pd.Categorical:
    """Each row's account from its kind's template, or none where a placeholder has no value."""
    codes, texts = np.full(len(rows), -1), list[pd.Series]()
    for position, template in enumerate(templates):
        chosen = np.flatnonzero(kind == position)
        if template is None or not len(chosen):
            continue
        fields = list(dict.fromkeys(PLACEHOLDER.findall(template)))
        which, samples = np.zeros(len(chosen), np.int64), chosen[:1]
        if fields:
            which, distinct = pd.factorize(keys.packed([rows[fields]], fields)[0][chosen])
            samples = np.zeros(len(distinct), np.int64)
            samples[which] = chosen
        codes[chosen] = which + sum(map(len, texts))
        texts.append(_filled(PLACEHOLDER.split(template), rows.iloc[samples]))
    if not texts:
        return keys.constant(None, len(rows))
    positions, distinct = pd.factorize(pd.concat(texts))
    return keys.coded(np.append(positions, -1)[codes], distinct)


def _filled(parts: Sequence[str], rows: pd.DataFrame) -> pd.Series:
    """A template, split into text and placeholders by turns, filled in for each row."""
    text = pd.Series(parts[0], index=rows.index, dtype="str")
    for field, literal in zip(parts[1::2], parts[2::2], strict=True):
        text = text + rows[field].astype("str") + literal
    return text
