"""The group and the blank project close as `init` writes them."""

import re
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from tests.example.trial_balances import CENTRES, spent
from tests.support.projects import PERIOD, ScratchProject, said
from tieout.example.group import PERIODS
from tieout_flows.cli import app


def init(folder, *words):
    result = CliRunner().invoke(app, ["init", str(folder), *map(str, words)])
    assert result.exit_code == 0, result.output
    return ScratchProject(folder), result.stdout


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("seed", [1, 2])
def test_every_period_of_the_group_posts_without_a_warning(tmp_path, seed):
    books, _ = init(tmp_path, "--example", "group", "--seed", seed)
    for period in PERIODS:
        result = books.close(period)
        assert (result.status, said(result.problems), said(result.warnings)) == ("posted", "", "")


@pytest.mark.parametrize(
    ("period", "before"), [("2026-P06", "2026-P05"), ("2026-P13", "2026-P12"), ("2027-P01", None)]
)
def test_the_group_passes_on_what_its_service_centres_spent(group, period, before):
    now, then = spent(group, period), spent(group, before) if before else {}
    if before:
        group.close(before)  # the laboratory's true-up goes by what stands posted
    found = group.json("preview", period)
    own = {pool: now[pool] - then.get(pool, 0) for pool in CENTRES}
    assert {each["pool"]: Decimal(each["own"]) for each in found["pools"]} == own
    charges = [line for line in found["lines"] if line["kind"] == "allocation"]
    assert all(line["unit"].startswith("2") != bool(line["received_by"]) for line in charges)
    in_yen = [line for line in charges if line["received_by"] == "JP-OFFICE"]
    assert {(line["currency"], line["local_currency"]) for line in in_yen} == {("USD", "JPY")}
    (office,) = (pool for pool in found["pools"] if pool["pool"] == "JP-OFFICE")
    assert Decimal(office["received"]) == sum(Decimal(line["local"]) for line in in_yen)
    loop = ["FACILITIES", "IT", "HR"]
    arcs = {(line["pool"], line["received_by"]) for line in found["lines"]}
    assert arcs >= {(by, to) for by in loop for to in loop if by != to}


def test_the_groups_calendar_is_what_its_project_file_says(group):
    (command,) = re.findall(r"from: tieout (.*)", (group.root / "tieout.toml").read_text())
    printed = CliRunner().invoke(app, command.split()).stdout
    assert printed == (group.root / "calendar.csv").read_text()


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


def test_a_project_of_drivers_alone_is_told_of_its_pools_when_a_month_has_none(tmp_path):
    books, _ = init(tmp_path, "--example", "blank")
    file = books.root / "tieout.toml"
    file.write_text(file.read_text().replace('{period}.csv"', '2026-11.csv"\nperiod = "2026-11"'))
    (problem,) = books.preview("2026-12").problems
    assert problem.message.startswith("The pools have no rows for 2026-12")


@pytest.mark.parametrize("example", ["group", "blank"])
def test_what_init_suggests_works(tmp_path, example, prefect_server):
    books, printed = init(tmp_path, "--example", example)
    commands = re.findall(r"(?m)^  tieout (.*?)  ", printed.replace("YYYY-MM", PERIOD))
    assert len(commands) > 1
    for command in commands:
        result = books.run(*command.split())
        assert result.exit_code == 0, result.output
