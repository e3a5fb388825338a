"""Turns a model's cost allocations into journals that tie to the cent.

`open` gives the `Books` of a project, whose methods do what the commands do. `reconcile` does the
arithmetic on DataFrames, with no project.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tieout_transforms.problems import AwaitingApproval, Refused, UsageError

if TYPE_CHECKING:
    from tieout.books import Books, open
    from tieout.dataframes import pool_identities, read_journal, reconcile

__all__ = [
    "AwaitingApproval",
    "Books",
    "Refused",
    "UsageError",
    "open",
    "pool_identities",
    "read_journal",
    "reconcile",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("tieout")
    # Loading pandas only on first use keeps `import tieout` and `tieout --help` quick.
    if name in __all__:
        module = "books" if name in ("Books", "open") else "dataframes"
        return getattr(import_module(f"tieout.{module}"), name)
    raise AttributeError(f"module 'tieout' has no attribute {name!r}")
