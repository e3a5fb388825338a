"""What a change is worth in money, and whether that is enough to warn of."""

import numpy as np

from tieout_expectations.evidence import Evidence
from tieout_transforms.exact.integers import Floats, Index, Mask
from tieout_transforms.inputs.book import Book


def gross(evidence: Evidence) -> Floats:
    """Each pool's lines in minor units, ignoring signs."""
    return evidence.by_pool(evidence["posted_minor"], "allocation", signs=False).astype(float)


def pools_matter(evidence: Evidence, book: Book, worth: Floats) -> Mask:
    """For each pool of `book`, whether a change worth so many minor units is above the floor."""
    return _above(worth, np.nan_to_num(_stated(evidence, book), nan=-1))


def lines_matter(evidence: Evidence, warning: str, pool: Index, worth: Floats) -> Mask:
    """The same for lines. Where the project states no floor, it is a thousandth of the pool, or a
    tenth of its average line if that is less. A warning that blocks has only a stated floor."""
    stated, book = _stated(evidence, evidence.book), evidence.book
    usual = gross(evidence) / np.maximum(1000, 10 * book.lines.sizes)
    usual = np.full(len(usual), -1) if warning in evidence.options.blocking else usual
    return _above(worth, np.where(np.isnan(stated), usual, stated)[pool])


def _above(worth: Floats, floor: Floats) -> Mask:
    # What cannot be valued is told, and a floor of zero is none.
    return np.asarray(~(np.abs(worth) <= floor) | (floor == 0))


def _stated(evidence: Evidence, book: Book) -> Floats:
    floors, currency = evidence.floors, book.pools["currency"].array
    major = np.array([*(floors.get(code, np.nan) for code in currency.categories), np.nan])
    return np.asarray(major[currency.codes] * 10.0**book.terms.exponent)
