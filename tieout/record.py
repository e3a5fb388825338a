"""What a close keeps about itself, besides its tables."""

import json
import platform
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, Self

from tieout.holding import Holding
from tieout_expectations.checks import Check
from tieout_transforms.problems import Note, Problem


@dataclass(frozen=True)
class Record:
    period: str
    settings: Mapping[str, Any]
    """As plain data, so that reading a posting never needs a site's code."""
    holdings: Mapping[str, Holding]
    """By stack."""
    checks: tuple[Check, ...]
    notes: tuple[Note, ...]
    accepted: tuple[str, ...]
    """Pools that were let past `max_adjustment`."""
    files: Mapping[str, Mapping[str, str]]
    """By input, the SHA-256 of each file read."""
    versions: Mapping[str, str]

    @property
    def dimensions(self) -> list[str]:
        return list(self.settings["dimensions"])

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=1, ensure_ascii=False).encode()

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        kept = json.loads(content)
        kept["holdings"] = {
            name: Holding(**{**each, "sites": tuple(each["sites"])})
            for name, each in kept["holdings"].items()
        }
        kept["checks"] = tuple(
            Check(**{**each, "problems": tuple(Problem(**p) for p in each["problems"])})
            for each in kept["checks"]
        )
        kept["notes"] = tuple(Note(**each) for each in kept["notes"])
        return cls(**{**kept, "accepted": tuple(kept["accepted"])})


@cache
def versions() -> dict[str, str]:
    """Everything whose version could bear on a result."""
    names = ("tieout", "numpy", "scipy", "osqp", "pandas", "pyarrow", "great-expectations")
    return {name: version(name) for name in names} | {"python": platform.python_version()}
