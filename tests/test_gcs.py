"""Google Cloud Storage on its emulator, where no folder has a marker object."""

import pytest

import tieout
from tests.support import gcs_server
from tests.support.projects import ACCOUNTS, PERIOD

pytestmark = pytest.mark.slow

HEADER = b"period,pool,unit,amount\n"
PARTS = {
    "model/day=1/part-0.csv": HEADER + b"2026-11,IT,A,60\n",
    "model/day=2/hour=3/part-0.csv": HEADER + b"2026-11,IT,B,40\n",
}


@pytest.fixture(scope="module")
def gcs():
    with gcs_server.running() as server:
        yield server


def project_in(gcs, books, objects, path="model/**/*.csv"):
    """Gives a new bucket and a project whose inputs, ledger and reports are all in it."""
    bucket = gcs.new_bucket()
    for key, content in (objects | {"pools.csv": b"period,pool,total\n2026-11,IT,100\n"}).items():
        gcs.put(bucket, key, content)
    (books.root / "tieout.toml").write_text(
        f'currency = "USD"\n[inputs]\nallocations = "{gcs.address(bucket, path)}"\n'
        f'pools = "{gcs.address(bucket, "pools.csv")}"\n{ACCOUNTS}\n'
        f'[ledger]\npath = "{gcs.address(bucket, "ledger")}"\n'
        f'[reports]\npath = "{gcs.address(bucket, "reports")}"\n'
    )
    return bucket, tieout.open(books.root)


@pytest.mark.parametrize("path", ["model/**/*.csv", "model"])
def test_a_month_is_read_posted_and_exported_there(gcs, books, path):
    bucket, opened = project_in(gcs, books, PARTS, path)
    lines = opened.close(PERIOD).lines
    charged = lines[lines["kind"] == "allocation"]
    assert dict(zip(charged["unit"], charged["posted_minor"], strict=True)) == {
        "A": 6000,
        "B": 4000,
    }

    again = tieout.open(books.root)
    assert again.close(PERIOD).status == "unchanged"
    assert again.export(PERIOD, "csv", gcs.address(bucket, "out")).new
    assert not again.export(PERIOD, "csv", gcs.address(bucket, "out")).new
    assert again.verify().intact
    report = gcs.described(bucket, f"reports/{PERIOD}/report.html")
    assert report["contentType"].startswith("text/html")


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("model/_temporary/0/part-1.csv", "_temporary"),
        ("model/_delta_log/00000000000000000000.json", "Delta"),
    ],
)
def test_an_unfinished_job_and_a_delta_table_are_noticed(gcs, books, key, words):
    _, opened = project_in(gcs, books, PARTS | {key: b"{}"})
    result = opened.preview(PERIOD)
    assert result.status == "refused" and words in result.problems[0].message
