"""Lays out the flow diagram: pools in a column, with their charges to each other as arrows on the
left and their final charges as bands to the units on the right.

Loops need no special case that way. Places are in the units of a drawing that is `WIDTH` wide.
A drawing is in its pools' currency, and a charge to another entity is drawn with its mark-up.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.report import bars
from tieout.report.cascade_summary import CascadeSummary, charged, final_charges
from tieout.report.unit_keys import UnitKeys
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.records import records
from tieout_transforms.journal_schema import RECEIVED_BY
from tieout_transforms.problems import pluralise

WIDTH, BOX_WIDTH, LINE_HEIGHT = 1000, 215, 13
POOLS_AT, UNITS_AT = 235, 785
_BOX_HEIGHT, _GAP, _PORT = 46, 10, 40
_MOST_POOLS, _MOST_UNITS, _MOST_ARROWS = 10, 11, 24
_ARROWHEAD = 9


class Box(NamedTuple):
    label: str
    y: float
    amount: int
    """A pool's own cost, or what a unit was charged."""
    received: int = 0
    markup: int = 0

    @property
    def figures(self) -> list[tuple[str, int]]:
        """A pool's own cost, receipts and mark-up, which add up to all that it charges."""
        further = [("received", self.received), ("mark-up", self.markup)]
        return [("own", self.amount), *(each for each in further if each[1])]


class Link(NamedTuple):
    sender: int
    """The sender's position among the pools."""
    receiver: str
    amount: int
    path: str
    width: float
    head: str = ""


@dataclass(frozen=True)
class FlowDiagram:
    currency: str
    exponent: int
    height: int
    box_height: int
    pools: list[Box]
    units: list[Box]
    arrows: list[Link]
    bands: list[Link]
    undrawn: list[int]
    """The charges between pools that have no arrow: the smallest, and those within one box."""


Amounts = dict[tuple[int, int], int]
"""Amounts by the positions of a sending and a receiving box."""


def flow_diagrams(journal: pd.DataFrame, passed: CascadeSummary) -> list[FlowDiagram]:
    told, diagrams = UnitKeys.of(passed.ties.subject, [journal]), []
    journal = journal.assign(charge_minor=charged(journal))
    for currency, exponent, rows in bars.busiest_currencies(journal):
        lines = journal.iloc[rows]
        names = keys.distinct(lines, "pool")
        boxes, place = _pool_boxes(passed.pools[keys.is_in(passed.pools["pool"], names)])
        units, bands = _unit_boxes(lines[final_charges(lines)], told, place)
        between = Counter[tuple[int, int]]()
        elsewhere: dict[str, Counter[int]] = {}
        for flow in records(passed.flows[keys.is_in(passed.flows["pool"], names)]):
            sender, receiver = place[flow["pool"]], flow[RECEIVED_BY]
            minor = flow["posted_minor"] + flow["markup_minor"]
            if receiver in place:
                between[sender, place[receiver]] += minor
            else:
                awaited = receiver in passed.awaited
                where = "not in this report" if awaited else f"kept in {flow['local_currency']}"
                elsewhere.setdefault(f"Pools {where}", Counter())[sender] += minor
        for label, senders in sorted(elsewhere.items()):
            bands |= {(sender, len(units)): minor for sender, minor in senders.items()}
            units.append(Box(label, 0, sum(senders.values())))
        if bands or between:
            diagrams.append(_drawn(currency, exponent, boxes, units, between, bands))
    return diagrams


def _pool_boxes(pools: pd.DataFrame) -> tuple[list[Box], dict[str, int]]:
    """Returns the largest pools and one box for the rest, and each pool's place among them."""
    rows = sorted(records(pools), key=lambda p: -abs(p["own_minor"]) - abs(p["received_minor"]))
    count = len(rows) if len(rows) <= _MOST_POOLS + 1 else _MOST_POOLS
    # Those that give more than they get go first, so that most arrows point down.
    ordered = sorted(
        rows[:count], key=lambda p: abs(p["received_minor"]) - abs(p["to_pools_minor"])
    )
    groups = [(pool["pool"], [pool]) for pool in ordered]
    groups += [(pluralise(len(rows) - count, "other pool"), rows[count:])] if rows[count:] else []
    boxes = [
        Box(label, 0, *(sum(p[f"{n}_minor"] for p in own) for n in ("own", "received", "markup")))
        for label, own in groups
    ]
    return boxes, {pool["pool"]: at for at, (_, own) in enumerate(groups) for pool in own}


def _unit_boxes(
    lines: pd.DataFrame, told: UnitKeys, place: dict[str, int]
) -> tuple[list[Box], Amounts]:
    """Returns the units charged most and one box for the rest, and what each pool's box charges
    each."""
    lines = lines[lines["charge_minor"] != 0]
    if not len(lines):
        return [], {}
    (unit,), units = told.numbered([lines])
    posted = lines["charge_minor"].to_numpy()
    order = np.argsort(-np.bincount(unit, np.abs(posted).astype(float)), kind="stable")
    count = len(order) if len(order) <= _MOST_UNITS + 1 else _MOST_UNITS
    labels = [
        told.label(units.iloc[at], lines, np.flatnonzero(unit == at))
        for at in order[:count].tolist()
    ]
    labels += [f"{len(order) - count:,} others"] if len(order) > count else []
    box = np.minimum(np.argsort(order), count)[unit]
    pool = keys.text(lines, "pool")
    sender = np.array([place.get(name, 0) for name in pool.categories])[pool.codes]
    width = len(labels)
    sums = integers.sums_by(posted, sender * width + box, (sender.max() + 1) * width).tolist()
    boxes = [Box(label, 0, sum(sums[at::width])) for at, label in enumerate(labels)]
    return boxes, {divmod(at, width): minor for at, minor in enumerate(sums) if minor}


def _drawn(
    currency: str,
    exponent: int,
    pools: list[Box],
    units: list[Box],
    between: Amounts,
    bands: Amounts,
) -> FlowDiagram:
    box_height = _BOX_HEIGHT + LINE_HEIGHT * any(len(box.figures) > 2 for box in pools)
    height = (box_height + _GAP) * max(len(pools), len(units))
    pools, units = (
        [box._replace(y=round(height * (at + 0.5) / len(side), 1)) for at, box in enumerate(side)]
        for side in (pools, units)
    )
    ranked = sorted(
        (p for p in between if p[0] != p[1] and between[p]), key=lambda p: -abs(between[p])
    )
    arrows = {pair: between[pair] for pair in ranked[:_MOST_ARROWS]}
    undrawn = [minor for pair, minor in between.items() if minor and pair not in arrows]

    # Each side of a box has its links one under another, in the order in which they do not cross.
    sides: dict[tuple[str, int], list[tuple[tuple[int, ...], tuple[int, int], int]]] = {}
    for pair, minor in arrows.items():
        for at, other in (pair, pair[::-1]):
            rank = other > at, -other, (pair[0] < pair[1]) == (other > at)
            sides.setdefault(("left", at), []).append((rank, pair, abs(minor)))
    for pair, minor in bands.items():
        sides.setdefault(("right", pair[0]), []).append((pair, pair, abs(minor)))
        sides.setdefault(("unit", pair[1]), []).append((pair, pair, abs(minor)))
    scale = _PORT / max([1, *(sum(size for *_, size in side) for side in sides.values())])
    ends: dict[tuple[str, int, tuple[int, int]], float] = {}
    for (side, at), links in sides.items():
        # Arrowheads need room of their own.
        spare = _PORT - scale * sum(size for *_, size in links)
        gap = spare / len(links) if side == "left" else 0
        y = (units if side == "unit" else pools)[at].y - (_PORT - spare + gap * len(links)) / 2
        for _, pair, size in sorted(links):
            ends[side, at, pair] = round(y + (size * scale + gap) / 2, 1)
            y += size * scale + gap

    def width(minor: int) -> float:
        return round(max(abs(minor) * scale, 0.8), 1)

    def arrow(pair: tuple[int, int], minor: int) -> Link:
        start, end = (ends["left", at, pair] for at in pair)
        reach = round(POOLS_AT - 50 - 225 * (abs(end - start) / height) ** 0.7)
        base, half = POOLS_AT - _ARROWHEAD, width(minor) / 2 + 3
        path = f"M{POOLS_AT} {start}C{reach} {start} {reach} {end} {base} {end}"
        head = f"M{POOLS_AT} {end}L{base} {end - half:.1f}V{end + half:.1f}Z"
        return Link(pair[0], pools[pair[1]].label, minor, path, width(minor), head)

    def band(pair: tuple[int, int], minor: int) -> Link:
        start, end = ends["right", pair[0], pair], ends["unit", pair[1], pair]
        left = POOLS_AT + BOX_WIDTH
        middle = (left + UNITS_AT) // 2
        path = f"M{left} {start}C{middle} {start} {middle} {end} {UNITS_AT} {end}"
        return Link(pair[0], units[pair[1]].label, minor, path, width(minor))

    drawn = [arrow(*each) for each in arrows.items()], [band(*each) for each in bands.items()]
    return FlowDiagram(currency, exponent, height, box_height, pools, units, *drawn, undrawn)
