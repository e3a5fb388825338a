"""Each journal line's account, from the project's templates."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.config.settings import PLACEHOLDER, Settings
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Ints
from tieout_transforms.journal.posted_to import JournalAccounts, journal_accounts
from tieout_transforms.journal_schema import INTERCOMPANY, KINDS


def accounts_posted_to(
    lines: pd.DataFrame, pools: pd.DataFrame, settings: Settings, centres: Sequence[str]
) -> JournalAccounts:
    """Returns every account that a journal of these allocations and pools could post to."""

    def of_kind(rows: pd.DataFrame, kind: str) -> JournalAccounts:
        accounts = fill_account_templates(
            rows, np.zeros(len(rows), np.int64), [getattr(settings.accounts, kind)]
        )
        own = keys.coalesce(keys.text(rows, "account"), accounts)
        return journal_accounts(rows.assign(account=own), centres)

    dimensions = settings.dimensions
    found = [of_kind(lines[~keys.is_subtotal(lines, dimensions)], "allocation")]
    sources = pools.assign(**{name: keys.text(pools, f"source_{name}") for name in dimensions})
    found += [of_kind(sources, kind) for kind in KINDS[1:]]
    if entities := settings.entities:
        pairs = permutations(entities.currencies, 2)
        sides = pd.DataFrame(pairs, columns=[entities.dimension, "counterparty"], dtype="str")
        found += [of_kind(pools[["pool"]].merge(sides, "cross"), kind) for kind in INTERCOMPANY]
    return JournalAccounts().union(*found)


def fill_account_templates(
    rows: pd.DataFrame, kind: Ints, templates: Sequence[str | None]
) -> pd.Categorical:
    """Returns each row's account from the template of its kind.

    It is missing where a placeholder has no value.
    """
    codes, texts = np.full(len(rows), -1, np.int32), list[str | None]()
    for position, template in enumerate(templates):
        if template is None or not (chosen := kind == position).any():
            continue
        parts = PLACEHOLDER.split(template)
        if len(parts) == 1:
            codes[chosen] = len(texts)
            texts.append(template)
            continue
        fields = {name: keys.text(rows, name)[chosen] for name in parts[1::2]}
        (packed,) = keys.pack_keys([[values] for values in fields.values()], [fields[parts[1]]])
        which, distinct = pd.factorize(packed)
        samples = np.zeros(len(distinct), np.int64)
        samples[which] = np.arange(len(which))
        codes[chosen] = which + len(texts)
        texts += _fill_template(parts, {name: values[samples] for name, values in fields.items()})
    positions, names = pd.factorize(pd.Index(texts, dtype="str"))
    return keys.from_codes(keys.take(np.append(positions, -1).astype(np.int32), codes), names)


def _fill_template(parts: Sequence[str], fields: Mapping[str, pd.Categorical]) -> list[str | None]:
    """Fills one template for each row. `parts` alternate between text and placeholders."""
    text: Any = parts[0]
    for field, literal in zip(parts[1::2], parts[2::2], strict=True):
        text = text + pd.Series(fields[field]).astype("str") + literal
    return list(text.tolist())
