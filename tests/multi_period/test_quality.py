import random
import shutil
from decimal import Decimal

import duckdb
import pandas as pd
import pytest

import tieout
from tests.support.projects import PERIOD, ROOT, ScratchProject
from tests.support.report_files import Page, reported
from tieout.multi_period.drift import trend

SOUND = {"IT": (100, {"A": 60, "B": 40})}
BROKEN = {"IT": (100, {"A": 160, "B": 40})}


def test_a_refusal_outlives_its_cure_and_the_cure_is_named(books):
    books.month(BROKEN, "2026-09").close("2026-09")
    books.close("2026-09")
    books.month(SOUND, "2026-09").close("2026-09")
    books.month(BROKEN, "2026-10").close("2026-10")
    books.close("2026-10", accept=("IT",), reason="Agreed with A")
    books.month(BROKEN).close()
    books.preview()

    runs = books.json("quality", "2026-09", PERIOD)["runs"]
    assert [(run["period"][5:], run["status"]) for run in runs] == [
        *[("09", "refused")] * 2,
        *[("09", "posted"), ("10", "refused"), ("10", "posted"), ("11", "refused")],
    ]
    assert {"adjustment_within_limit": "failed"}.items() <= {
        check["name"]: check["outcome"] for check in runs[0]["checks"]
    }.items()
    page = Page(books.root / "reports" / "quality.html")
    september, october, november = page.rows("refusals")[1:]
    assert ("2 runs" in september[0], september[2][:36]) == (
        True,
        "allocations/2026-09.parquet changed.",
    )
    assert october[2].startswith("It was run with --accept IT. Reason given: Agreed with A")
    assert november[2] == "Still open"
    assert "IT let past the adjustment limit" in page.text("exceptions")
    text = page.path.read_text()
    anchors = [link[1:] for link in page.links if link.startswith("#found")]
    assert len(anchors) >= 3
    assert all(f'id="{anchor}"' in text for anchor in anchors)


def test_a_run_that_leaves_the_refused_pool_out_is_no_cure(books):
    books.month(BROKEN | {"HR": (5, {"A": 5})}).close()
    books.close(excepted=("IT",))
    (refusal,) = tieout.open(books.root).quality(PERIOD).periods[0].refusals
    assert refusal.cured_by is None


def test_drift_is_told_by_pool_and_version(books):
    books.configure(inputs='actuals = "actuals.csv"')
    periods = [f"2026-{month:02}" for month in range(1, 10)]
    actuals = [
        {"period": p, "pool": n, "unit": "A", "amount": 1000} for p in periods for n in ("HR", "IT")
    ]
    pd.DataFrame(actuals).to_csv(books.root / "actuals.csv", index=False)
    for at, period in enumerate(periods):
        version, over = ("v2", 30.0) if at >= 6 else ("v1", 2.0)
        lines = [{"pool": "IT", "amount": 1000 + over}, {"pool": "HR", "amount": 1002.0}]
        lines = pd.DataFrame(lines).assign(unit="A", model_version=version)
        books.rows(lines, [{"pool": name, "total": 1000} for name in ("HR", "IT")], period)
        books.close(period)
    found = tieout.open(books.root).quality(periods[0], periods[-1])
    assert {c.pool: (c.trend("miss"), c.trend("error")) for c in found.courses} == {
        "HR": ("steady", "steady"),
        "IT": ("rising", "rising"),
    }
    page = Page(found.page)
    assert "drifting further out for IT." in page.text("verdict")
    assert page.rows("course")[-1] == ["v2 Jul 2026 to Sep 2026", "+3.00%", "3.00%", "3.00%"]


def test_noise_is_seldom_taken_for_drift_and_a_slow_rise_is_seen():
    draw = random.Random(3)
    noise = [[abs(draw.gauss(0, 0.01)) for _ in range(24)] for _ in range(300)]
    assert sum(trend(each) != "steady" for each in noise) <= 9
    assert trend([0.01 + month * 0.001 + draw.gauss(0, 0.002) for month in range(24)]) == "rising"


def test_a_ledger_from_before_the_log_has_a_run_for_each_posting(tmp_path):
    old = ScratchProject(shutil.copytree(ROOT / "tests/ledger/format-1", tmp_path / "old"))
    runs = tieout.open(old.root).quality(PERIOD).runs
    assert [run.id for run in runs] == [each.id for each in old.project.ledger.history().postings()]


def test_the_index_shows_totals_and_warnings_also_once_the_reports_were_deleted(books):
    reported(books.month(SOUND, "2026-10"), "2026-10")
    reported(books.month({"IT": (300, {"A": 180, "B": 120})}))
    for _ in range(2):
        index = Page(books.root / "reports" / "index.html")
        assert index.row("main", "November 2026")[:3] == ["Posted", "USD 300.00", "1"]
        assert index.row("main", "October 2026")[:3] == ["Posted", "USD 100.00", "0"]
        shutil.rmtree(books.root / "reports")
        tieout.open(books.root).report("2026-10")


def test_duckdb_adds_the_tables_up_exactly(books, tmp_path):
    with pytest.raises(tieout.Refused, match="Nothing stands posted"):
        tieout.open(books.month(SOUND).root).tables(tmp_path)
    books.month({"IT": ("0.10", {"A": 0.1})}, "2026-10").close("2026-10")
    books.close()
    books.month({"IT": ("900000000000000.20", {"A": 9e14})}).close(restate=True, reason="Late")
    assert books.run("tables", "--out", tmp_path / "bi").exit_code == 0

    def ask(query):
        return duckdb.sql(query.replace("@", f"{tmp_path}/bi/")).fetchall()

    total = [(Decimal("900000000000000.30"),)]
    assert ask("select sum(posted) from '@journal.parquet' where kind <> 'pool'") == total
    assert ask("select sum(own) from '@pools.parquet'") == total
    assert ask("select period, name from '@checks.parquet' where outcome = 'warned'") == [
        (PERIOD, "pool_steady")
    ]
