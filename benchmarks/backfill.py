"""Times one close of the example against a backfill of its 24 months, as a user runs them."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tieout.example import write_example

FIRST, LAST, MONTH = "2025-01", "2026-12", "2026-11"


def measure() -> tuple[float, float]:
    """The seconds of one `close` and of the `backfill`. Each starts its own temporary server."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for name in ("one", "all"):
            write_example(root / name)
        # The first run in a Prefect home also makes its database, which would flatter the ratio.
        _timed(root, "one", "close", FIRST)
        close, outcome = _timed(root, "one", "close", MONTH)
        backfill, rows = _timed(root, "all", "backfill", FIRST, LAST)
    statuses = [each["status"] for each in (json.loads(outcome), *json.loads(rows))]
    if statuses != ["posted"] * 24 + ["refused"]:
        raise RuntimeError(f"The example did not close as it should: {statuses}")
    return close, backfill


def _timed(root: Path, project: str, *words: str) -> tuple[float, str]:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    command = [Path(sys.executable).with_name("tieout"), *words, "--format", "json"]
    started = time.perf_counter()
    done = subprocess.run(
        command,
        cwd=root / project,
        env=environment | {"PREFECT_HOME": str(root / "prefect")},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode > 1:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - started, done.stdout


if __name__ == "__main__":
    one, many = measure()
    print(f"close {one:.1f} s, backfill of 24 months {many:.1f} s: {many / one:.1f} times")
