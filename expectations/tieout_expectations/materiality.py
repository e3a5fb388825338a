"""Decides whether a change is large enough to warn of."""

import numpy as np

from tieout_expectations.evidence import Evidence
from tieout_transforms.exact.integers import Floats, Index, Mask
from tieout_transforms.inputs.period_data import PeriodData


def gross_by_pool(evidence: Evidence) -> Floats:
    """Returns the sum of each pool's lines in minor units, ignoring signs."""
    return evidence.by_pool(evidence["posted_minor"], "allocation", signs=False).astype(float)


def material_pools(evidence: Evidence, data: PeriodData, worth: Floats) -> Mask:
    """Returns whether each pool's change is material. `worth` has the changes in minor units."""
    return _above(worth, np.nan_to_num(_stated_floors(evidence, data), nan=-1))


def material_lines(evidence: Evidence, warning: str, pool: Index, worth: Floats) -> Mask:
    """Returns whether each line's change is material.

    `worth` has the changes in minor units.

    Where the project states no floor, it is a thousandth of the pool, or a tenth of its average
    line if that is less. A warning that is made blocking has only a stated floor.
    """
    stated, data = _stated_floors(evidence, evidence.data), evidence.data
    usual = gross_by_pool(evidence) / np.maximum(1000, 10 * data.lines.sizes)
    usual = np.full(len(usual), -1) if warning in evidence.options.blocking else usual
    return _above(worth, np.where(np.isnan(stated), usual, stated)[pool])


def _above(worth: Floats, floor: Floats) -> Mask:
    # What cannot be valued is told, and a floor of zero is none.
    return np.asarray(~(np.abs(worth) <= floor) | (floor == 0))


def _stated_floors(evidence: Evidence, data: PeriodData) -> Floats:
    floors, currency = evidence.floors, data.pools["currency"].array
    major = np.array([*(floors.get(code, np.nan) for code in currency.categories), np.nan])
    return np.asarray(major[currency.codes] * 10.0**data.terms.exponent)
