"""The `tieout` command. Each command imports what it needs when it runs, so that help is quick."""

import os
import sys

from tieout_flows.cli import books, closing, exporting, reporting, scheduling, trials
from tieout_flows.cli.app import app

__all__ = ["app", "books", "closing", "exporting", "main", "reporting", "scheduling", "trials"]


def main() -> None:
    # Solvers and child processes write to file descriptor 1, which would corrupt CSV and JSON.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="")
    os.dup2(2, 1)
    app()
