"""The interface of a catalog, which is where a ledger's entries are kept."""

from collections.abc import Mapping
from typing import Any, Protocol

from tieout.ledger.entries import FORMAT, Entry
from tieout_transforms.problems import Refused


class Catalog(Protocol):
    def entries(self, *, thorough: bool = False) -> tuple[Entry, ...]:
        """Returns every entry, oldest first. Reading never creates a catalog. A `thorough` read
        uses no cache."""

    def insert(self, entry: Entry) -> bool:
        """Commits the entry and returns True, unless another writer has taken its number."""


def require_known_format(stored: Mapping[str, Any]) -> None:
    """Refuses an entry that a later version of Tieout wrote."""
    if isinstance(stored["format"], int) and stored["format"] > FORMAT:
        raise Refused(
            f"The ledger has format {stored['format']}, written by Tieout {stored['version']}, "
            f"and this version reads up to format {FORMAT}. Upgrade Tieout.",
            code="ledger_too_new",
        )
