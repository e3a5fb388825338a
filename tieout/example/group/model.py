"""Stands in for the group's model, which predicts what IT and marketing charge each centre."""

import random
from collections.abc import Iterator, Mapping

import numpy as np

from tieout.example.group import centres
from tieout.example.group.centres import CENTRES, STAFFED, TRADING, Centre
from tieout.example.group.general_ledger import Balances
from tieout.example.table_files import Row


def predictions(
    moved: Balances, heads: Mapping[str, int], appetite: Mapping[str, float], dice: random.Random
) -> Iterator[Row]:
    """Yields predicted charges in dollars, which miss each pool's whole total by about one percent.

    `moved` is the period's movement in the US books.
    """
    area = {centre.code: centre.square_metres for centre in STAFFED}
    use = {code: heads[code] * appetite[code] for code in heads}
    served = [centre for centre in STAFFED if centre is not centres.BOARD]
    at_home = [centre for centre in served if centre.company is centres.US]
    # The offices abroad charge nothing back, so they have no part in these pools' totals.
    shares = {
        centres.INSURANCE.code: _shares(area, served, centres.INSURANCE),
        centres.FACILITIES.code: _shares(area, at_home, centres.FACILITIES),
        centres.HR.code: _shares(heads, served, centres.HR),
        centres.IT.code: _shares(use, served, centres.IT),
        centres.MARKETING.code: _shares(use, TRADING, centres.MARKETING),
    }
    entities = {centre.code: centre.company.code for centre in CENTRES}
    codes = list(entities)
    own = [sum(m for account, m in moved.items() if account.code.endswith(c)) for c in codes]
    passed_on = np.array([[shares.get(by, {}).get(to, 0) for by in codes] for to in codes])
    totals = np.linalg.solve(np.eye(len(codes)) - passed_on, own) / 100
    for pool, centre in (("IT", centres.IT), ("MARKETING", centres.MARKETING)):
        total = float(totals[codes.index(centre.code)]) * dice.uniform(0.99, 1.01)
        for unit, share in shares[centre.code].items():
            amount = round(total * share * dice.uniform(0.985, 1.015), 4)
            line = {"pool": pool, "entity": entities[unit], "unit": unit}
            yield line | {"amount": amount, "model_version": "usage-2.3"}


def _shares(weights: Mapping[str, float], among: list[Centre], sender: Centre) -> dict[str, float]:
    codes = [centre.code for centre in among if centre is not sender]
    whole = sum(weights[code] for code in codes)
    return {code: weights[code] / whole for code in codes}
