"""Small projects that a test writes, and ways to run Tieout on them."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from tieout.close.request import Request
from tieout.close.reversal import reverse_period
from tieout.close.run import close_period
from tieout.open_project import OpenProject
from tieout_expectations.checks import PlainGate
from tieout_flows.cli import app

ROOT = Path(__file__).parents[2]
TIEOUT = str(Path(sys.executable).with_name("tieout"))
PERIOD = "2026-11"
FIVE_UNITS = {
    "BU-1": 1380800,
    "BU-2": 1030800,
    "BU-3": 923717.31,
    "BU-4": 830000,
    "BU-5": 647300,
}
ACCOUNTS = """
[accounts]
allocation = "6900"
pool = "6999"
rounding_differences = "7990"
plug = "7995"
"""


def shared_data(name):
    """A folder of public data beside the checkout, without which the test is skipped."""
    folder = ROOT.parent / "shared" / "data" / name
    if not folder.is_dir():
        pytest.skip(f"the public data set {name} is not in ../shared/data")
    return folder


def no_disk(bucket):
    return (
        f'[ledger]\npath = "{bucket}/ledger"\nname = "books"\n[reports]\npath = "{bucket}/reports"'
    )


class ScratchProject:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(exist_ok=True)

    def configure(self, tables="", top="", inputs="", accounts=ACCOUNTS):
        """Writes the project file: `top` goes before its tables, and `tables` after them."""
        currency = "" if "currency" in top else 'currency = "USD"'
        files = 'allocations = "allocations/*.parquet"\npools = "pools/*.csv"'
        text = f"{currency}\n{top}\n[inputs]\n{files}\n{inputs}\n{accounts}\n{tables}\n"
        (self.root / "tieout.toml").write_text(text, encoding="utf-8")
        return self

    def with_ledger_in(self, bucket, tables=""):
        """Writes a project file whose ledger and reports are in an object store."""
        return self.configure(f"{no_disk(bucket)}\n{tables}")

    def with_units(self, names, **settings):
        """Writes a units list, and a project file that names it."""
        pd.DataFrame({"unit": names}).to_parquet(self.root / "units.parquet")
        return self.configure(inputs='units = "units.parquet"', **settings)

    def month(self, pools, period=PERIOD):
        """Writes a month's inputs from {pool: (total, {unit: amount})}."""
        lines = [
            {"pool": pool, "unit": unit, "amount": float(amount)}
            for pool, (_, amounts) in pools.items()
            for unit, amount in amounts.items()
        ]
        totals = [{"pool": pool, "total": total} for pool, (total, _) in pools.items()]
        return self.rows(lines, totals, period)

    def rows(self, allocations, pools, period=PERIOD):
        """Writes a month's inputs from rows or frames, and a project file if there is none."""
        for name in ("allocations", "pools"):
            (self.root / name).mkdir(exist_ok=True)
        allocations, pools = (pd.DataFrame(x).assign(period=period) for x in (allocations, pools))
        allocations.to_parquet(self.root / "allocations" / f"{period}.parquet", index=False)
        pools.to_csv(self.root / "pools" / f"{period}.csv", index=False)
        return self if (self.root / "tieout.toml").exists() else self.configure()

    @property
    def project(self):
        return OpenProject.load(self.root)

    @property
    def entries(self):
        return self.project.ledger.history().entries

    def close(self, period=PERIOD, post=True, **options):
        """The close itself, quickly: without Prefect, and judged by the plain gate."""
        return close_period(self.project, Request(period, **options), gate=PlainGate(), post=post)

    def preview(self, period=PERIOD, **options):
        return self.close(period, post=False, **options)

    def reverse(self, period, reason, book_in=None):
        return reverse_period(self.project, Request(period, reason=reason, book_in=book_in))

    def run(self, *words):
        """The command, in this process. `close` needs the `prefect_server` fixture."""
        arguments = [*map(str, words), "--project", str(self.root)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    def json(self, *words):
        result = self.run(*words, "--format", "json")
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def spawn(self, *words, **options):
        """The installed command, in a process of its own."""
        command = [TIEOUT, *map(str, words), "--project", str(self.root)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def said(problems):
    return "\n".join(problem.message for problem in problems)


def outcomes(checks):
    return {check.name: check.outcome for check in checks}
