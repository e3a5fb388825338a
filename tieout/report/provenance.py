"""What an auditor needs to find each posting again and to know what it was made from."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from tieout.report.subject import ReportedClose

_ROLES = {
    "past_allocations": "earlier allocations",
    "past_actuals": "earlier actuals",
    "past_rates": "earlier rates",
}


def input_name(role: str) -> str:
    return _ROLES.get(role, role)


def facts(source: ReportedClose) -> list[tuple[str, str]]:
    versions = ", ".join(f"{name} {number}" for name, number in source.record.versions.items())
    if (entry := source.entry) is None:
        return [("Versions", versions)]
    return [
        ("Posting", f"{entry.id}, entry {entry.sequence} of the ledger, dated {entry.dated}"),
        ("Its hash", entry.hash),
        ("Previous entry's hash", entry.previous),
        ("Its files", f"{entry.folder}, in the ledger's folder"),
        ("Versions", versions),
    ]


def inputs(source: ReportedClose) -> list[tuple[str, str, str]]:
    """Returns each file read: what it was read as, its path and its SHA-256."""
    roles = defaultdict[tuple[str, str], list[str]](list)
    for role, files in source.record.files.items():
        for file in files.items():
            roles[file].append(input_name(role))
    # A driver's lines are among the allocations, and its files with them.
    own = (
        [n for n in names if n != "allocations" or "drivers" not in names]
        for names in roles.values()
    )
    return [(", ".join(names), *file) for names, file in zip(own, roles, strict=True)]


def unread(source: ReportedClose) -> list[tuple[str, tuple[str, ...]]]:
    """Returns each input that has columns which were not read, with their headers."""
    return [(input_name(role), headers) for role, headers in source.record.unread.items()]


def settings(source: ReportedClose) -> list[tuple[str, str]]:
    """Returns the settings in force, built-in values included, a row for each table of the project
    file."""
    given = dict(source.record.settings)
    stacks, suites = given.pop("stacks"), given.pop("expectations")
    rows = list(given.items()) + [(f"stacks.{name}", stack) for name, stack in stacks.items()]
    for name, sources in source.record.input_settings.items():
        rows += [(name if "." in name else f"inputs.{name}", each) for each in sources]
    # A suite's whole content stays in the posting's record.
    rows += [("expectations", {**suite, "content": None}) for suite in suites]
    return [
        (name, ", ".join(_pairs(value)) if isinstance(value, Mapping) else _toml(value))
        for name, value in rows
        if value
    ]


def _pairs(table: Mapping[str, Any]) -> Iterator[str]:
    return (
        f"{key} = {_toml(value)}" for key, value in table.items() if value not in (None, [], {})
    )


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
