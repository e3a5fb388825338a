"""Finding a line, and what is said about where it came from."""

import csv
import hashlib
import io
import shutil
from dataclasses import replace
from decimal import Decimal

import pandas as pd
import pytest

from tests.support.exported import export, posted, restated, rows_of
from tests.support.projects import PERIOD, ScratchProject
from tieout.ledger.record import Record


@pytest.fixture(scope="module")
def closed(pristine_example, tmp_path_factory):
    """The example with November posted, and its input files gone."""
    books = ScratchProject(
        shutil.copytree(pristine_example, tmp_path_factory.mktemp("closed") / "example")
    )
    books.close()
    shutil.rmtree(books.root / "allocations")
    for name in ("pools.csv", "units.csv", "actuals.parquet"):
        (books.root / name).unlink()
    return books


def test_a_line_from_its_input_row_to_its_cent(closed, pristine_example):
    found = closed.json("explain", PERIOD, "IT", "BU-3")
    file = pristine_example / found["input"]["file"]
    row = pd.read_parquet(file).iloc[found["input"]["row"] - 1]

    assert [tuple(step.values()) for step in found["steps"]] == [
        ("Model", None, "923717.31"),
        ("project (weights = equal)", "-3.462", "923713.848"),
        ("Rounding", "0.002", "923713.85"),
    ]
    assert (row["pool"], row["unit"]) == ("IT", "BU-3")
    assert found["input"]["values"] == {"amount": "923717.31", "model_version": row.model_version}
    assert found["input"]["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    assert found["status"] == "stands"

    text = closed.run("explain", PERIOD, "IT", "BU-3").stdout
    for words in ("ranks 3 of 5", "got a spare 0.01", row.model_version, found["input"]["sha256"]):
        assert words in text
    steps = closed.run("explain", PERIOD, "IT", "BU-3", "--format", "csv").stdout
    assert steps.splitlines()[-1] == f"{found['line']['ref']},Rounding,0.002,923713.85"


def test_a_driver_and_a_cap(closed):
    found = closed.json("explain", PERIOD, "FAC-HQ", "BU-2")
    assert found["input"]["amount_is"] == "driver"
    assert [step["step"] for step in found["steps"]] == [
        "Model, through shares",
        "project",
        "Rounding",
    ]
    assert found["reasons"][1:3] == [
        "Its driver is 1492 of the pool's 16634, and that share of 1,006,719.01 is "
        "90,298.47077792.",
        "It is at its max of 82,000.00.",
    ]


def test_a_logit(books):
    books.month({}).configure('[stacks.default]\nsites = [{ site = "softmax" }]')
    posted(books, {"IT": (10, {"A": -1.5, "B": -1.5})})
    assert "logit is -1.5, whose softmax share of 10.00 is 5.00" in (
        books.run("explain", PERIOD, "IT", "A").stdout
    )


@pytest.mark.parametrize(
    "keys",
    [
        ["Consumer", "BU-1", "Print"],
        ["Print", "BU-1"],
        ["unit=BU-1", "activity=Print"],
        ["Stores", "Print"],
    ],
)
def test_any_keys_that_pick_one_line(closed, keys):
    line = closed.json("explain", PERIOD, "MARKETING", *keys)["line"]
    assert (line["unit"], line["activity"]) == ("BU-1", "Print")


def test_all_the_dimensions_are_taken_in_order(books):
    books.configure(top='dimensions = ["giver", "taker"]')
    lines = [
        {"pool": "IT", "giver": giver, "taker": taker, "amount": amount}
        for giver, taker, amount in [("A", "B", 1.0), ("B", "A", 2.0), ("A", "A", 3.0)]
    ]
    books.rows(lines, [{"pool": "IT", "total": 6}]).close()
    found = [books.json("explain", PERIOD, "IT", *keys) for keys in ("AB", "BA", "AA")]
    assert [each["line"]["posted"] for each in found] == ["1.00", "2.00", "3.00"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([PERIOD, "MARKETING", "BU-1"], 2, "Give more keys, as in: Consumer BU-1 Digital"),
        ([PERIOD, "IT", "bu-3"], 2, "unknown key 'bu-3'; did you mean 'BU-3'?"),
        ([PERIOD, "IT", "BU-3", "Industrial"], 2, "no line has 'BU-3' and 'Industrial' together"),
        ([PERIOD, "LEGL"], 2, "did you mean 'LEGAL'?"),
        ([PERIOD], 2, "Give a period, a pool"),
        ([PERIOD, "IT", "--ref", "000000000000-1"], 2, "--ref alone"),
        (["--ref", "000000000000-J1"], 2, "is not a line's reference"),
        (["--ref", "000000000000-1"], 1, "has no posting 000000000000"),
        (["2026-10", "IT"], 1, "Nothing stands posted for 2026-10"),
    ],
)
def test_slips_are_named(closed, words, status, message):
    result = closed.run("explain", *words)
    assert result.exit_code == status and message in result.stderr


def test_without_a_key_the_pools_lines_add_up(closed):
    found = closed.json("explain", PERIOD, "LEGAL")
    listed = closed.run("explain", PERIOD, "LEGAL", "--format", "csv").stdout
    table = closed.run("explain", PERIOD, "LEGAL").stdout

    assert [line["kind"] for line in found["lines"][-2:]] == ["plug", "rounding_differences"]
    assert sum(Decimal(line["posted"]) for line in found["lines"]) == Decimal(found["total"])
    assert [row["ref"] for row in csv.DictReader(io.StringIO(listed))] == [
        line["ref"] for line in found["lines"]
    ]
    assert "Plug" in table and "Rounding differences" in table and "204,511.74" in table
    assert "the plug -68.75" in closed.run("explain", PERIOD, "LEGAL", "plug").stdout


def test_an_exported_reference_leads_to_its_line(books):
    first = posted(books, {"HR": (5, {"A": 5}), "IT": (100, {"A": 60, "B": 40})})
    second = restated(books, {"HR": (5, {"A": 5}), "IT": (101, {"A": 61, "C": 40})})
    rows = rows_of(*export(books, "csv"))
    sample = [rows[n] for n in (2, 3, 4, 7, 10, 13)]
    found = {row["ref"]: books.json("explain", "--ref", row["ref"]) for row in sample}

    for row in sample:
        each = found[row["ref"]]
        assert (each["line"]["account"], each["line"]["kind"]) == (row["account"], row["kind"])
        assert each["line"]["posted"] == each["steps"][-1]["amount"] == row["amount"]
        assert [export["format"] for export in each["exports"]] == ["csv"]
    statuses = [each["status"] for each in found.values()]
    assert statuses == ["stands", "superseded", "superseded", "reversal", "reversal", "stands"]
    superseded, reversal = found[f"{first.id}-4"], found[f"{second.id}-1"]
    assert superseded["superseded_by"] == second.id
    assert f"(Late invoice). What stands now is {second.id}-5, at 61.00" in superseded["reasons"][0]
    assert "without this line" in found[f"{first.id}-5"]["reasons"][0]
    assert (reversal["reverses"], reversal["input"]) == (f"{first.id}-4", superseded["input"])
    assert "no line 9" in books.run("explain", "--ref", f"{second.id}-9").stderr


def test_a_reversed_period_is_reached_by_a_pasted_memo(books):
    posted(books)
    books.reverse(PERIOD, "Wrong month")
    memo = rows_of(*export(books, "xero"))[-1]["Description"]
    text = books.run("explain", "--ref", memo).stdout

    assert "Pool allocated: 100.00 USD" in text and "Nothing stands for the pool now" in text
    assert "no longer stands posted" in books.run("explain", PERIOD, "IT", "A").stderr


def test_a_total_from_an_extract_lists_its_accounts(books):
    books.month({"IT": (3, {"A": 3})})
    (books.root / "gl.csv").write_text("period,account,total\n2026-11,6100,1\n2026-11,6101,2\n")
    path = books.root / "tieout.toml"
    extract = '{ path = "gl.csv", figures = "movement", accounts = { IT = "61*" } }'
    path.write_text(path.read_text().replace('"pools/*.csv"', extract))
    assert books.close().status == "posted"
    table = " ".join(books.run("explain", PERIOD, "IT", "A").stdout.split())
    assert "gl.csv, row 2 1.00" in table and "gl.csv, row 3 2.00 Pool total 3.00" in table


def test_users_text_stays_text(books):
    posted(books, {"[red]IT": (2, {"=1+1": 1, "a\nb": 1})}, reason="x\x1b[2J")
    text = books.run("explain", PERIOD, "[red]IT", "a\nb").stdout

    assert "pool [red]IT, a\\nb" in text and "x\\x1b[2J" in text and "\x1b" not in text
    assert ",'=1+1," in books.run("explain", PERIOD, "[red]IT", "--format", "csv").stdout


@pytest.mark.parametrize(("format", "amount_is"), [(2, "driver"), (1, "input")])
def test_a_structural_site_of_the_users_own_gives_the_models_figure(
    books, monkeypatch, format, amount_is
):
    if format == 1:
        written = Record.to_json
        monkeypatch.setattr(Record, "to_json", lambda r: written(replace(r, first_sites={})))
        read = Record.from_json
        monkeypatch.setattr(Record, "from_json", lambda content, _: read(content, 1))
    books.configure('[stacks.default]\nsites = [{ site = "tests.support.own_sites:OwnShares" }]')
    books.month({"IT": (100, {"a": 1, "b": 3})}).close()
    monkeypatch.delattr("tests.support.own_sites.OwnShares")
    assert books.configure().json("explain", PERIOD, "IT", "a")["input"]["amount_is"] == amount_is
    words = " ".join(books.run("explain", PERIOD, "IT", "a").stdout.split())
    assert "Model, through tests.support.own_sites:OwnShares" in words
    assert (
        f"Its {amount_is} is 1, from which tests.support.own_sites:OwnShares builds 25.00" in words
    )
