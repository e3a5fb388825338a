"""Whole columns of amounts are written as single ones are."""

import numpy as np

from tieout.export import figures
from tieout_transforms.exact import money


def test_columns_and_single_amounts_agree():
    draw = np.random.default_rng(0)
    units = draw.integers(-999, 1000, 3000) * 10 ** draw.integers(0, 16, 3000)
    units = np.append(units, [0, -1, 2**63 - 1, 1 - 2**63] * 5)
    exponents = np.arange(len(units)) % 5

    for column, one in [
        (figures.as_text, money.decimal_text),
        (figures.micro_as_text, money.decimal_text_micro),
    ]:
        assert column(units, exponents).to_pylist() == list(map(one, units, exponents))
