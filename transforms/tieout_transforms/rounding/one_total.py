"""Rounds the lines of pools that have one total."""

from dataclasses import replace
from typing import Literal

import numpy as np

from tieout_transforms.exact import integers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.rounding.remainders import largest_remainders

Method = Literal["largest_remainder", "half_up", "half_even"]


def rounded_sums(amounts: Amounts, steps_minor: Ints | int = 1) -> Ints:
    """Returns each pool's sum, to the nearest whole number of steps."""
    carried, rest = integers.divide(
        integers.sums(amounts.rest, amounts.offsets), amounts.denominators
    )
    micro = integers.add(integers.sums(amounts.micro, amounts.offsets), carried)
    # Twice the sum, or one more if it has a fraction, lies on the same side of every half step.
    doubled = integers.add(integers.multiply(micro, 2), (rest > 0).astype(np.int64))
    return integers.divide_rounding(doubled, integers.multiply(np.asarray(steps_minor), 2 * MICRO))


def round_flat(amounts: Amounts, method: Method, steps_minor: Ints, low: Ints, high: Ints) -> Ints:
    """Rounds each line up or down to a whole number of its pool's steps, in minor units."""
    sizes = np.diff(amounts.offsets)
    stepped = bool((steps_minor != 1).any())
    step: Ints | int = np.repeat(steps_minor, sizes) if stepped else 1
    step_micro = integers.multiply(np.repeat(steps_minor, sizes), MICRO) if stepped else MICRO
    floors, remainders = integers.divide(amounts.micro, step_micro)
    between = np.asarray((remainders != 0) | (amounts.rest != 0))
    below = integers.multiply(floors, step)
    targets = rounded_sums(amounts, steps_minor)

    if stepped:
        # Bounds need not be whole steps. A line takes the step that they allow, or else none.
        alone = integers.divide_rounding(amounts.recorded(), MICRO)
        inside = (alone >= low) & (alone <= high) & between
        above = integers.add(below, step)
        no_down, no_up = inside & (below < low), inside & (above > high)
        odd = no_down & no_up
        below = np.where(odd, alone, np.where(no_down, above, below))
        between &= ~(no_down | no_up)
        if odd.any():
            rest = np.where(odd, integers.multiply(alone, MICRO), 0)
            whole = replace(amounts, micro=integers.subtract(amounts.micro, rest))
            targets = rounded_sums(whole, steps_minor)
        floors = np.where(odd, 0, integers.divide(below, step)[0])

    if method == "largest_remainder":
        spare = integers.subtract(targets, integers.sums(floors, amounts.offsets))
        up = largest_remainders(amounts, remainders, between, spare)
    else:
        beyond = integers.subtract(integers.multiply(remainders, 2), step_micro)
        on_half = (beyond == 0) & (amounts.rest == 0)
        half_goes_up = floors >= 0 if method == "half_up" else floors % 2 == 1
        up = between & np.where(on_half, half_goes_up, beyond >= 0)
    return integers.add(below, integers.multiply(up.astype(np.int64), step))


def round_by_largest_remainder(amounts: Amounts) -> Ints:
    """Rounds each run of amounts to minor units that add up to its own rounded sum."""
    steps = np.ones(len(amounts.offsets) - 1, np.int64)
    return round_flat(amounts, "largest_remainder", steps, amounts.micro, amounts.micro)
