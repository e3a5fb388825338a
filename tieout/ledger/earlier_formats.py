"""What ledger formats 1 and 2 left unsaid, worked out so that the rest knows only today's format.

Their entries are hashed, and so cannot be rewritten. A field that a later format merely added needs
nothing here, because it has a default. `export.recover_layout` finds the layout of a format 1
export.
"""

from collections.abc import Mapping
from datetime import date
from typing import Any

from tieout_transforms.calendar import MONTHS

_BUILT_IN_READS = {"shares": "shares", "softmax": "logits", "null_space": "particular"}


def days_of_month(period: str) -> tuple[date, date]:
    """Returns a period's first and last day. Format 1 kept none, and had only months."""
    return MONTHS.start(period), MONTHS.end(period)


def still_locked_after_unlock(period: str) -> str | None:
    """Returns the last period that an unlock left locked, which format 1 did not keep."""
    return MONTHS.before(period)


def marks_deliveries(format: int) -> bool:
    """Returns whether an export of this format leaves a mark once it is delivered."""
    return format > 1


def upgraded_record(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a close's record of format 1 or 2 as today's format would have written it."""
    first_sites = {name: _first_site(each) for name, each in stored["holdings"].items()}
    return {
        **stored,
        "first_sites": stored.get("first_sites") or first_sites,
        "checks": list(map(_with_codes, stored["checks"])),
    }


def _first_site(guarantee: Mapping[str, Any]) -> dict[str, Any]:
    """Works out a stack's first site from its guarantee, which is all that format 1 kept."""
    builds_lines = "first builds the lines" in guarantee["explanation"]
    if guarantee["guarantee"] != "structural" and not builds_lines:
        return {"structural": False, "reads": "money"}
    name = guarantee["sites"][0].partition(" (")[0]
    return {"structural": True, "reads": _BUILT_IN_READS.get(name)}


def _with_codes(check: Mapping[str, Any]) -> dict[str, Any]:
    """Gives each problem its check's name as a code, since formats 1 and 2 had no codes."""
    code = {"code": check["name"].partition(":")[0]}
    coded = {
        key: [code | each for each in check.get(key, ())] for key in ("problems", "acknowledged")
    }
    return {**check, **coded}
