"""The group and the blank project close as `init` writes them."""

import re
from decimal import Decimal
from itertools import chain

import openpyxl
import pytest
from typer.testing import CliRunner

from tests.support.projects import PERIOD, ScratchProject, said
from tieout.example.group import YEARS
from tieout_flows.cli import app

CENTRES = {
    "FACILITIES": "1010",
    "IT": "1020",
    "HR": "1030",
    "FINANCE": "1040",
    "MARKETING": "1050",
    "INSURANCE": "1060",
}


def init(folder, *words):
    result = CliRunner().invoke(app, ["init", str(folder), *map(str, words)])
    assert result.exit_code == 0, result.output
    return ScratchProject(folder), result.stdout


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def trial_balance(books, period):
    """{account: balance}, read without Tieout. It must balance, and agree with its total row."""
    sheet = openpyxl.load_workbook(books.root / "trial-balances" / f"tb-{period}.xlsx").active
    *rows, total = (
        (account, *(Decimal(str(cell or 0)) for cell in sides))
        for account, _, *sides in sheet.iter_rows(min_row=6, values_only=True)
    )
    assert total == ("Total", *[sum(row[1] for row in rows)] * 2)
    assert sum(row[2] for row in rows) == total[2]
    return {account: debit - credit for account, debit, credit in rows}


@pytest.mark.parametrize("seed", [1, 2])
def test_every_month_of_the_group_posts_without_a_warning(tmp_path, seed):
    books, _ = init(tmp_path, "--example", "group", "--seed", seed)
    for period in chain(*YEARS):
        result = books.close(period)
        assert (result.status, said(result.problems), said(result.warnings)) == ("posted", "", "")


@pytest.mark.parametrize(("period", "before"), [("2026-06", "2026-05"), ("2026-07", None)])
def test_the_trading_units_are_charged_what_the_service_centres_spent(group, period, before):
    now, then = trial_balance(group, period), trial_balance(group, before) if before else {}
    found = group.json("preview", period)
    own = {
        pool: sum(now[a] - then.get(a, 0) for a in now if a.endswith(f"-{centre}"))
        for pool, centre in CENTRES.items()
    }
    assert {each["pool"]: Decimal(each["own"]) for each in found["pools"]} == own
    trading = [line for line in found["lines"] if line["unit"].startswith("2")]
    assert sum(Decimal(line["posted"]) for line in trading) == sum(own.values())
    loop = ["FACILITIES", "IT", "HR"]
    arcs = {(line["pool"], line["received_by"]) for line in found["lines"]}
    assert arcs >= {(by, to) for by in loop for to in loop if by != to}


def test_the_seed_alone_decides_the_files(tmp_path, pristine_group):
    for seed in (1, 2):
        books, _ = init(tmp_path / str(seed), "--example", "group", "--seed", seed)
        assert (contents(books.root) == contents(pristine_group)) == (seed == 1)


def test_the_blank_project_closes_as_it_is_and_with_the_settings_that_it_suggests(tmp_path):
    books, _ = init(tmp_path, "--example", "blank")
    result = books.close()
    assert (result.status, said(result.warnings)) == ("posted", "")

    file = books.root / "tieout.toml"
    file.write_text(re.sub(r"(?m)^#(?=\S)", "", file.read_text()))
    found = books.json("preview", PERIOD, "--restate")
    assert [(each["pool"], each["received"]) for each in found["pools"]] == [
        ("HR", "0.00"),
        ("IT", "277.78"),
    ]


@pytest.mark.parametrize("example", ["group", "blank"])
def test_what_init_suggests_works(tmp_path, example, prefect_server):
    books, printed = init(tmp_path, "--example", example)
    commands = re.findall(r"(?m)^  tieout (.*?)  ", printed.replace("YYYY-MM", PERIOD))
    assert len(commands) > 1
    for command in commands:
        result = books.run(*command.split())
        assert result.exit_code == 0, result.output
