import json

import great_expectations as gx
import great_expectations.expectations as gxe
import numpy as np
import pandas as pd
import pytest

import tieout
from tests.support.projects import ACCOUNTS, PERIOD, said
from tests.support.saved_files import FORMATS, LINES, cells, read, refusal, save
from tieout.close.request import Request
from tieout.close.run import close_period
from tieout_expectations.gate import GreatExpectationsGate
from tieout_transforms.inputs.kept_columns import with_kept_columns
from tieout_transforms.inputs.tables import Table
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.sites.site import Site

KEEP = 'keep_columns = ["confidence"]'


class ByDoubt(Site):
    """Shares the gap by how unsure the model is of each line."""

    guarantee = "algebraic"

    def apply(self, pools, amounts):
        doubt = np.rint(100 * (1 - pools.rows["confidence"].to_numpy())).astype(np.int64)
        return amounts.shifted(amounts.gaps(pools.totals_minor), doubt, pools.sums(doubt))


def month(books, confidence=(0.9, 0.7, 1.0), keep=KEEP, tables="", of_pools="", file="a.csv"):
    keys = [("IT", "a", 50), ("IT", "b", 49), ("HR", "a", 10)]
    rows = [[PERIOD, *key, each] for key, each in zip(keys, confidence, strict=True)]
    save(books.root / file, [[*LINES, "Confidence"], *rows])
    totals = [["period", "pool", "total", "owner"], [PERIOD, "IT", 100, "Ann"]]
    save(books.root / "p.csv", [*totals, [PERIOD, "HR", 10, None]])
    (books.root / "tieout.toml").write_text(
        f'currency = "USD"\n[inputs.allocations]\npath = "{file}"\n{keep}\n'
        f'[inputs.pools]\npath = "p.csv"\n{of_pools}\n{ACCOUNTS}\n{tables}'
    )
    return books


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("written", "given"),
    [
        ([0.25, None, -3e-7], [0.25, None, -3e-7]),
        ([True, False, None], [1, 0, None]),
        (["1", "NA", "2.50"], [1, None, 2.5]),
        (["0070", "70", None], ["0070", "70", None]),
        (["12345678901234567", "1", "2"], ["12345678901234567", "1", "2"]),
        (["high", "0.90", "NA"], ["high", "0.90", "NA"]),
    ],
)
def test_numbers_come_as_floats_and_all_else_as_text(tmp_path, suffix, written, given):
    rows = [[*LINES, "x"], *([PERIOD, "IT", f"u{i}", 5, x] for i, x in enumerate(written))]
    table = read(save(tmp_path / f"a.{suffix}", rows), keep_columns="x")
    assert (table.problems, table.unread) == ((), ())
    assert cells(Table(with_kept_columns(table.rows)), "x") == given


def test_they_have_the_files_decimal_mark(tmp_path):
    text = f"period;pool;unit;amount;x\n{PERIOD};IT;a;5,25;0,9\n{PERIOD};IT;b;5;1.234\n"
    table = read(save(tmp_path / "a.csv", text), keep_columns="x")
    assert cells(Table(with_kept_columns(table.rows)), "x") == [0.9, 1234]


def test_a_column_that_cannot_be_kept_is_a_fault(tmp_path):
    path = save(tmp_path / "a.csv", [[*LINES, "x", "X", "y"], [PERIOD, "IT", "a", 5, 1, 2, "#N/A"]])
    assert 'no column is called "z"' in refusal(read(path, keep_columns="z"))
    assert 'several columns are called "x"' in refusal(read(path, keep_columns="x"))
    assert "row 2: y is the spreadsheet error" in refusal(read(path, keep_columns="y"))
    for name, kept in [("allocations", "Unit"), ("allocations", "low_minor"), ("units", "y")]:
        with pytest.raises(tieout.UsageError, match="keep_columns"):
            read(path, name, keep_columns=kept)


def test_a_suite_sees_them(books):
    sure = gxe.ExpectColumnValuesToBeBetween(column="confidence", min_value=0.8)
    suite = gx.ExpectationSuite("ours", [sure])
    (books.root / "ours.json").write_text(json.dumps(suite.to_json_dict()))
    month(books, tables='[[expectations]]\nsuite = "ours.json"\non = "allocations"')
    result = close_period(books.project, Request(PERIOD), gate=GreatExpectationsGate())
    assert "on 1 row of pool IT: b (a.csv, row 3)" in said(result.problems)


def test_a_site_uses_them_and_so_does_verify(books):
    stack = f'[stacks.it]\npools = ["IT"]\nsites = [{{ site = "{__name__}:ByDoubt" }}]'
    month(books, tables=stack).close()
    lines = tieout.read_journal(books.root).query("pool == 'IT' and kind == 'allocation'")
    assert lines["posted_minor"].tolist() == [5025, 4975]
    (books.root / "a.csv").unlink()
    assert books.run("verify").exit_code == 0


def changed(books):
    changes = books.preview().plan.changes
    return sorted(changes.causes) if changes else []


def test_they_are_part_of_the_identity_of_the_pools_that_have_them(books):
    month(books, (0.9, 0.7, None), keep="").close()
    assert changed(month(books, (0.1, 0.2, 0.3), keep="")) == []
    assert changed(month(books, keep="", of_pools='keep_columns = "owner"')) == ["IT"]
    assert changed(month(books, (0.9, 0.7, None))) == ["IT"]
    month(books).close(restate=True, reason="kept")
    assert changed(month(books, file="a.parquet")) == []
    assert changed(month(books, (0.7, 0.9, 1.0))) == ["IT"]
    assert changed(month(books, (0.9, 0.7, "unknown"))) == ["HR"]


def test_a_frame_keeps_them_as_its_file_does(books):
    month(books).close()
    frame = pd.read_csv(books.root / "a.csv")
    readers = books.project.with_frames({"allocations": frame}, PERIOD).readers
    assert readers["allocations"].read([PERIOD]).rows["_kept_confidence"].tolist() == [
        "0.9",
        "0.7",
        "1.0",
    ]


def test_a_site_finds_the_pools_kept_columns_where_the_manual_says(books):
    close = month(books, keep="", of_pools='keep_columns = "owner"').close().close
    pools = PoolBatch.flat(close.data, np.arange(len(close.data.names)))
    assert "owner" in pools.book.totals.rows
