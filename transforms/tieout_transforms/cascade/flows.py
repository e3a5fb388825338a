"""The amounts that pools charged each other."""

from collections.abc import Collection, Iterable, Mapping
from typing import Self

import pandas as pd

from tieout_transforms.exact import integers


class Flows(dict[tuple[str, str], int]):
    """The charges between pools in minor units, by sender and receiver. None of them is zero."""

    @classmethod
    def of_table(cls, rows: pd.DataFrame | None) -> Self:
        if rows is None:
            return cls()
        pairs = zip(rows["sender"].tolist(), rows["receiver"].tolist(), strict=True)
        return cls(zip(pairs, map(int, rows["amount_minor"]), strict=True))

    @classmethod
    def joined(cls, parts: Iterable[Mapping[tuple[str, str], int]]) -> Self:
        return cls(flow for part in parts for flow in part.items())

    def table(self) -> pd.DataFrame:
        pairs = sorted(self)
        rows = pd.DataFrame(pairs, columns=["sender", "receiver"], dtype="str").astype("category")
        return rows.assign(amount_minor=integers.narrow([self[pair] for pair in pairs]))

    def sent_by(self, pools: Collection[str], *, kept: bool = True) -> Self:
        """Returns the charges sent by `pools`, or by all other pools if `kept` is false."""
        names = frozenset(pools)
        return type(self)(each for each in self.items() if (each[0][0] in names) == kept)

    def received_by(self, pools: Collection[str]) -> Self:
        names = frozenset(pools)
        return type(self)(each for each in self.items() if each[0][1] in names)

    def touching(self, pools: Collection[str]) -> Self:
        """Returns the charges that `pools` sent or received."""
        return self.joined([self.sent_by(pools), self.received_by(pools)])

    def differing_receivers(self, other: Self) -> list[str]:
        """Returns the pools whose receipts differ between this and `other`."""
        return sorted({receiver for (_, receiver), _ in self.items() ^ other.items()})
