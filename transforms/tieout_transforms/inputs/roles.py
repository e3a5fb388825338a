"""Declares each input's columns, the keys of its rows, and the fields that are hashed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

ColumnType = Literal["text", "number", "flag", "period", "day"]
Columns = dict[str, ColumnType]

DRIVER_PARTS = "driver_parts"
"""The role of the table that has what each computed driver was added up from: a row for each
`driver`, `period` and unit, and from the ledger for each `account`."""
FLOWS_BY_ACCOUNT = "flows_by_account"
"""The role of the table that has what each posted `sender` charged each `pool`, by account."""

BOUNDS = "bounds"
"""Among hashed fields: a row's floor and cap, whether from `min`, `max`, `fixed` or `total`."""


@dataclass(frozen=True)
class Role:
    """The columns of one kind of input table."""

    required: Columns
    optional: Columns
    keys: tuple[str, ...]
    """The columns that identify a row within its pool, and order the pool's rows."""
    hashed: tuple[str, ...] = ()
    """The fields that are part of a pool's fingerprint, in order. A new one must go last, where it
    changes the fingerprint of no row that lacks it."""


def roles(dimensions: Sequence[str]) -> dict[str, Role]:
    """Returns each input's role by name. The `past_` roles hold history for estimated weights."""
    line: Columns = dict.fromkeys(dimensions, "text")
    sources: Columns = dict.fromkeys(source_columns(dimensions), "text")
    successors: Columns = dict.fromkeys(successor_columns(dimensions), "text")
    dates: Columns = {"from": "period", "until": "period"}
    dated: Columns = {"period": "period", "pool": "text"}
    bounds: Columns = {"min": "number", "max": "number"}
    amounts: Columns = {**dated, **line, "amount": "number"}
    currency: Columns = {"currency": "text"}
    labels: Columns = {"account": "text", **currency, "model_version": "text"}
    return {
        "allocations": Role(
            amounts,
            {"variance": "number", **bounds, "fixed": "flag", **labels},
            keys=(*line,),
            hashed=(*line, "account", "model_version", "amount", "variance", BOUNDS),
        ),
        "pools": Role(
            {**dated, "total": "number"},
            {**currency, "account": "text", **sources, **line, **bounds},
            keys=(*line,),
            hashed=(*line, BOUNDS),
        ),
        "actuals": Role(amounts, currency, keys=(*line,)),
        "identities": Role(
            {
                "pool": "text",
                "identity": "text",
                **line,
                "coefficient": "number",
                "total": "number",
            },
            {"period": "period", **currency},
            keys=("identity", *line),
            hashed=("identity", *line, "coefficient", "total"),
        ),
        "units": Role(line, {"name": "text", **dates, **successors}, keys=(*line,)),
        "overrides": Role(
            {"pool": "text", **line, "amount": "number", "reason": "text"},
            {"period": "period", **dates, **currency},
            keys=(*line,),
            hashed=(*line, "amount", "reason"),
        ),
        "basis": Role(
            {"pool": "text", **line, "coordinate": "text", "value": "number"},
            {"period": "period"},
            keys=(*line, "coordinate"),
            hashed=(*line, "coordinate", "value"),
        ),
        "coordinates": Role(
            {**dated, "coordinate": "text", "value": "number"},
            {},
            keys=("coordinate",),
            hashed=("coordinate", "value"),
        ),
        "rates": Role(
            {"period": "period", "from": "text", "to": "text", "rate": "number"},
            {"per": "number"},
            keys=("from", "to"),
        ),
        "calendar": Role(
            {"period": "period", "start": "day", "end": "day"},
            {"adjustment": "flag", "names": "text"},
            keys=("period",),
        ),
        "drivers": Role(
            {**line, "value": "number"}, {"period": "period", **currency}, keys=(*line,)
        ),
        "general_ledger": Role(
            {"ref": "text", "account": "text"},
            {"amount": "number", "debit": "number", "credit": "number", **currency},
            keys=("ref",),
        ),
        "past_allocations": Role(amounts, {}, keys=("period", *line)),
        "past_actuals": Role(amounts, {}, keys=("period", *line)),
    }


RELATED_ROLES = (
    *("identities", "basis", "coordinates", "overrides"),
    *("past_allocations", "past_actuals"),
)
"""The roles whose rows belong to pools, and are neither lines nor totals."""


def source_columns(dimensions: Sequence[str]) -> list[str]:
    """Returns the columns that say which line a pool's cost is taken from."""
    return [f"source_{dimension}" for dimension in dimensions]


def successor_columns(dimensions: Sequence[str]) -> list[str]:
    """Returns the columns that say which unit takes a closed one's place."""
    return [f"successor_{dimension}" for dimension in dimensions]


INPUTS = tuple(
    name
    for name in roles(())
    if not name.startswith(("past_", "drivers", "calendar", "general_ledger"))
)
"""The keys of `[inputs]` that have rows for a close."""
