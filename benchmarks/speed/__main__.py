"""Prints each measurement against its target. Name sections as arguments to run only those."""

import os
import sys
import tempfile
import time

import tieout_flows  # noqa: F401  Switches telemetry off for every process started here.
from benchmarks.speed import cascades, commands, library, rules, stores
from benchmarks.speed.processes import apart

SECTIONS = {
    "flat": library.flat,
    "large": library.large,
    "small-pools": library.small_pools,
    "mint": library.mint,
    "large-mint": library.large_mint,
    "grid": library.grid,
    "entities": library.entities,
    "loop": cascades.loop,
    "step-down": cascades.step_down,
    "driver": cascades.driver,
    "extract": cascades.extract,
    "close": commands.close,
    "closes": commands.closes,
    "by-account": rules.by_account,
    "rules": rules.rules,
    "compare": commands.compare,
    "show": commands.show,
    "match": commands.match,
    "afterwards": commands.afterwards,
    "workbook": commands.workbook,
    "months": commands.months,
    "long-ledger": stores.long_ledger,
    "starts": commands.starts,
    "backfill": commands.backfill,
}


def main():
    names = sys.argv[1:] or list(SECTIONS)
    if not SECTIONS.keys() >= set(names):
        raise SystemExit(f"The sections are: {', '.join(SECTIONS)}.")
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("PREFECT_API_URL", "TIEOUT_PROJECT"):
            os.environ.pop(name, None)
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        os.environ["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "300"
        for name in names:
            started = time.perf_counter()
            apart(SECTIONS[name], folder=scratch)
            print(f"    [{name} took {time.perf_counter() - started:.0f} s]", flush=True)


if __name__ == "__main__":
    main()
