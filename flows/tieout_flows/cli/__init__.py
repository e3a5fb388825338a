"""The `tieout` command. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import os
import sys
from importlib import import_module

from tieout_flows.cli.app import app

_COMMANDS = """
    init preview close backfill serve show reverse approve reject lock unlock claim backup verify
    explain inspect schema report export match statement quality tables stack compare calendar
"""
"""The modules of `commands`, in the order of the help. Importing one registers its command."""

for _name in _COMMANDS.split():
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
