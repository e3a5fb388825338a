"""The `tieout` command. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import os
import sys
from importlib import import_module

from tieout_flows.cli.app import app

# Importing a module registers its commands, and help lists them in this order.
for _name in (
    *("init", "closes", "unattended", "ledger", "lookups", "handover", "matching", "across"),
    *("stacks", "year_ends"),
):
    import_module(f"{__name__}.commands.{_name}")

__all__ = ["app", "main"]


def main() -> None:
    # Solvers and child processes write to file descriptor 1, which would corrupt CSV and JSON.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="")
    os.dup2(2, 1)
    # By default the collector walks every imported module again and again, and once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app()
