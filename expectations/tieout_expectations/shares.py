"""Lines' shares of their pools, by which one period is compared with another."""

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Floats, Index
from tieout_transforms.inputs.book import Book


def same_lines_in(book: Book, other: Book) -> Index:
    """For each line of `book`, the one of `other` with its keys, or −1."""
    return keys.lookup(book.lines.rows, other.lines.rows, ["pool", *book.dimensions])


def shares_of(book: Book) -> Floats:
    """Each line's share of its pool's gross in the model's output, or NaN where it has none."""
    pool, amounts = book.lines.pool, numbers.floats(book.lines.rows["amount"])
    with np.errstate(all="ignore"):
        if (logits := book.terms.reads == "logits").any():
            highest = pd.Series(amounts).groupby(pool).transform("max").to_numpy()
            amounts = np.where(logits[pool], np.exp(amounts - highest), amounts)
        gross = np.bincount(pool, np.abs(amounts), len(book.pools))
        return np.asarray(amounts / np.where(book.terms.reads == "particular", np.nan, gross)[pool])


def told_apart(one: float, other: float) -> tuple[str, str]:
    """Two shares as percentages, with as many decimals as it takes to show that they differ."""
    decimals = next((n for n in range(2, 12) if round(one * 100, n) != round(other * 100, n)), 12)
    return f"{one:z.{decimals}%}", f"{other:z.{decimals}%}"
