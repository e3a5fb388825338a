"""What a restatement changes: for each pool its cause, and for each line its move."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tieout.close.fingerprints import HASH_PARTS, OPTIONAL_HASH_PARTS, all_hashes
from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.integers import Ints
from tieout_transforms.journal_schema import (
    COUNTERPARTY,
    INTERCOMPANY,
    REASON,
    in_local_currency,
    is_pool_credit,
    line_name,
    of_kind,
)

AGAINST_POOL = "rounding alone moved it against its pool"


@dataclass(frozen=True)
class Changes:
    """The differences between what is posted and what a restatement would post."""

    causes: dict[str, list[str]]
    """What changed in each pool, such as "pool total" or "no longer in the inputs"."""
    moves: pd.DataFrame
    """The lines that move, with their keys, `account`, `before_minor`, `after_minor` and
    `move_minor`.

    `against_pool` marks a line that rounding alone moved the other way from its pool (the Alabama
    paradox). `rebooked` marks one that only one journal has in that account and currency.
    """
    dimensions: Sequence[str]

    def sentence(self, pool: str, most: int = 5, verb: str = "would move") -> str:
        moves = self.moves[self.moves["pool"] == pool]
        told = []
        for move in moves.iloc[by_size(moves)[:most]].to_dict("records"):
            name = line_name(move, self.dimensions)
            amount = money.format_minor(move["move_minor"], move["exponent"])
            # Only a group's moves have a counterparty, and they may be in several currencies.
            amount += f" {move['currency']}" if move["rebooked"] or COUNTERPARTY in move else ""
            amount += f" in {move['account']}" if move["rebooked"] else ""
            told.append(f"{name} by {amount}{f' ({AGAINST_POOL})' if move['against_pool'] else ''}")
        more = f", and {len(moves) - most:,} more" if len(moves) > most else ""
        effect = f"It {verb} {', '.join(told)}{more}." if told else f"No line {verb}."
        return f"What changed: {', '.join(self.causes[pool])}. {effect}"


def by_size(moves: pd.DataFrame) -> Ints:
    return np.argsort(-np.abs(moves["move_minor"].to_numpy()), kind="stable")


def changes_between(
    old_pools: pd.DataFrame,
    new_pools: pd.DataFrame,
    before: pd.DataFrame,
    after: pd.DataFrame,
    dimensions: Sequence[str],
) -> Changes:
    """Compares the posted journal `before` of `old_pools` with the same pools in `after`."""
    old_parts = all_hashes(old_pools)
    new = all_hashes(new_pools).set_index("pool").reindex(old_parts["pool"])
    differs = {
        words: old_parts[part].to_numpy() != new[part].to_numpy()
        for part, words in (HASH_PARTS | OPTIONAL_HASH_PARTS).items()
    }
    gone = new["model_hash"].isna().to_numpy()
    causes = {
        pool: ["no longer in the inputs"] if gone[i] else [w for w in differs if differs[w][i]]
        for i, pool in enumerate(old_pools["pool"])
    }

    parts = list(
        map(in_local_currency, (before, after[keys.is_in(after["pool"], old_pools["pool"])]))
    )
    rows = keys.concat_frames(parts)
    columns = ["pool", "currency", "kind", *dimensions, "account", COUNTERPARTY]
    first, line = keys.group_rows(rows, columns)
    is_new = np.arange(len(rows)) >= len(parts[0])

    def per_line(values: Ints) -> Ints:
        return integers.sums_by(values, line, len(first))

    posted = rows["posted_minor"].to_numpy()
    exact = integers.add(rows["model_micro"].to_numpy(), rows["reconciliation_micro"].to_numpy())
    old, now = per_line(np.where(is_new, 0, posted)), per_line(np.where(is_new, posted, 0))
    moves = rows.iloc[first].filter([*columns, "name", "exponent", REASON])
    moves = moves.assign(before_minor=old, after_minor=now, move_minor=now - old)
    credit = is_pool_credit(moves)
    charged = pd.Series(np.where(credit | of_kind(moves, *INTERCOMPANY), 0, now - old))
    pool_move = np.sign(charged.groupby(moves["pool"].array.codes).transform("sum").to_numpy())
    exact_move = np.sign(per_line(np.where(is_new, exact, -exact))).astype(np.int64)
    kept = per_line(np.ones(len(rows), np.int64)) == 2
    against = kept & (np.sign(now - old) * pool_move < 0) & (exact_move * pool_move >= 0)
    # In another entity's books, a rate moves a line too.
    crossing = keys.used_values(keys.text(moves, "pool")[~COUNTERPARTY.of(moves).isna()])
    against &= of_kind(moves, "allocation") & ~keys.is_in(moves["pool"], crossing)
    moves = moves.assign(against_pool=against, rebooked=~kept)
    # The credit follows the lines, and is worth showing only if it goes to another account.
    shown = (now != old) & ~(credit & kept)
    return Changes(causes, moves[shown].reset_index(drop=True), dimensions)
