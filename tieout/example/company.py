"""A synthetic company whose model gives every pool its lines."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieout.example.table_files import Row, write_csv, write_parquet
from tieout_transforms import calendar
from tieout_transforms.exact import money
from tieout_transforms.exact.keys import ALL

MONTHS = calendar.MONTHS.between("2024-01", "2026-12")
FIVE_UNIT_MONTH, BROKEN_MONTH = MONTHS[-2:]
TO_TRY = {
    f"tieout close {FIVE_UNIT_MONTH}": "a month that ties",
    f"tieout close {BROKEN_MONTH}": "a month whose model output is broken",
}

_UNITS = {
    "Consumer": {"BU-1": "Stores", "BU-2": "Online", "BU-3": "Wholesale", "BU-4": "Outlets"},
    "Industrial": {"BU-5": "Machinery", "BU-6": "Parts", "BU-7": "Tooling", "BU-8": "Export"},
    "Services": {"BU-9": "Repairs", "BU-10": "Leasing", "BU-11": "Training", "BU-12": "Advisory"},
}
_DIMENSIONS = ("division", "unit", "activity")
Key = tuple[str, str, str]

_EVERY_UNIT = [(division, unit, "General") for division in _UNITS for unit in _UNITS[division]]
_CAMPAIGNS = [
    (d, unit, a) for d, unit, _ in _EVERY_UNIT[:4] for a in ("Digital", "Events", "Print")
]
_FIVE_UNITS_MINOR = [1_380_800_00, 1_030_800_00, 923_700_00, 830_000_00, 647_300_00]


@dataclass(frozen=True)
class _Pool:
    name: str
    size: int
    """A usual month's total, in major units."""
    lines: Sequence[Key]
    currency: str = "USD"
    noise: float = 0.012


_POOLS = [
    _Pool("EU-OFFICE", 148_000, [_EVERY_UNIT[i] for i in (1, 7, 11)], "EUR"),
    _Pool("FAC-HQ", 910_000, _EVERY_UNIT),
    _Pool("FINANCE", 655_000, _EVERY_UNIT),
    _Pool("HR", 1_240_000, _EVERY_UNIT),
    _Pool("IT", 4_330_000, _EVERY_UNIT[:5], noise=0.001),
    _Pool("LEGAL", 186_000, _EVERY_UNIT[::2], noise=0.004),
    _Pool("MARKETING", 720_000, _CAMPAIGNS),
    _Pool("REBATE", -64_000, _EVERY_UNIT[4:8]),
]


def write_inputs(folder: Path, seed: int) -> None:
    dice = random.Random(seed)
    weights = {pool.name: [dice.uniform(0.4, 1.6) for _ in pool.lines] for pool in _POOLS}
    weights["IT"] = [float(each) for each in _FIVE_UNITS_MINOR]

    totals, actuals = list[Row](), list[Row]()
    for month, period in enumerate(MONTHS):
        predictions = list[Row]()
        for pool in _POOLS:
            scale = pool.size * 100 * (1 + 0.003 * month) / sum(weights[pool.name])
            truth = [round(scale * w * dice.uniform(0.97, 1.03)) for w in weights[pool.name]]
            if (pool.name, period) == ("IT", FIVE_UNIT_MONTH):
                truth = _FIVE_UNITS_MINOR
            minor = dict(zip(pool.lines, truth, strict=True))
            where = {"period": period, "pool": pool.name}
            version = {"model_version": f"allocator-{1 + month // 12}.0"}
            predictions += [
                where | row | version
                for row in _model(pool, period, minor, weights[pool.name], dice)
            ]
            totals += [where | row for row in _totals(pool, minor)]
            if period != BROKEN_MONTH:
                actuals += [where | _row(key, amount=each / 100) for key, each in minor.items()]
        columns = ["period", "pool", *_DIMENSIONS, "amount", "max", "model_version"]
        write_parquet(folder / "allocations" / f"{period}.parquet", predictions, columns)
    write_parquet(folder / "actuals.parquet", actuals)
    write_csv(folder / "pools.csv", totals)
    units = [_row(key, name=_UNITS[key[0]][key[1]]) for key in [*_EVERY_UNIT, *_CAMPAIGNS]]
    write_csv(folder / "units.csv", units)


def _row(key: Key, **values: Any) -> Row:
    return dict(zip(_DIMENSIONS, key, strict=True)) | values


def _under(pattern: Key, minor: Mapping[Key, int]) -> int:
    return sum(
        amount
        for key, amount in minor.items()
        if all(wanted in (ALL, part) for wanted, part in zip(pattern, key, strict=True))
    )


def _model(
    pool: _Pool,
    period: str,
    minor: Mapping[Key, int],
    weights: Sequence[float],
    dice: random.Random,
) -> Iterator[Row]:
    # FINANCE's lines err together within a division, which is what MinT can make use of.
    drift = {each: dice.uniform(-0.02, 0.02) * (pool.name == "FINANCE") for each in _UNITS}

    def predicted(amount_minor: float, noise: float) -> float:
        return round(amount_minor / 100 * (1 + dice.uniform(-noise, noise)), 4)

    for (key, amount), weight in zip(minor.items(), weights, strict=True):
        if pool.name == "FAC-HQ":
            usual = pool.size * weight / sum(weights)
            cap = float(round(usual, -3)) if key[1] == "BU-2" else None
            yield _row(key, amount=float(round(weight * 1500)), max=cap)
        elif (pool.name, period) == ("IT", FIVE_UNIT_MONTH):
            yield _row(key, amount=(amount + 17_31 * (key[1] == "BU-3")) / 100)
        elif (pool.name, period, key[1]) == ("HR", BROKEN_MONTH, "BU-7"):
            yield _row(key, amount=amount / 10)  # a slipped decimal point
        else:
            yield _row(key, amount=predicted(amount * (1 + drift[key[0]]), pool.noise))
    if pool.name == "FINANCE":
        for division in _UNITS:
            pattern = (division, ALL, ALL)
            yield _row(pattern, amount=predicted(_under(pattern, minor), pool.noise / 4))


def _totals(pool: _Pool, minor: Mapping[Key, int]) -> Iterator[Row]:
    patterns = [(ALL, ALL, ALL)]
    if pool.name == "MARKETING":
        patterns += sorted({(division, unit, ALL) for division, unit, _ in minor})
        patterns += sorted({(ALL, ALL, activity) for _, _, activity in minor})
    for pattern in patterns:
        yield _row(
            pattern, currency=pool.currency, total=money.decimal_text(_under(pattern, minor), 2)
        )
