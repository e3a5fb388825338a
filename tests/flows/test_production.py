"""A served project with nothing on its own disk but the ledger's files."""

import uuid
from datetime import UTC, datetime
from io import BytesIO
from urllib.parse import quote
from zipfile import ZipFile

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tieout
from tests.flows.conftest import PATIENCE, SOUND, posted
from tests.ledger.conftest import PASSWORD, postgres  # noqa: F401
from tests.support.projects import ACCOUNTS, ScratchProject
from tests.support.s3_server import KEY, SECRET
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms import calendar

pytestmark = pytest.mark.slow

POOLS = SOUND | {"HR": ("4812.61", {"A": 1604.1, "B": 1604.2, "C": 1604.3})}
PROJECT = """
currency = "USD"
inputs.allocations = "${STORE}/model/{period}.parquet"
inputs.pools = { url = "${WAREHOUSE}", query = "select pool, total from t where month = :period" }
ledger.url = "${CATALOG}"
reports.path = "${STORE}/reports"
notify.webhook_env = "HOOK"

[schedule]
timezone = "UTC"
cron = "0 0 1 * *"
check_every = "1s"
export = [{ to = "csv", out = "${STORE}/outbox" }]
"""


def test_a_scheduled_close_on_a_store_and_a_warehouse_gives_the_local_lines_and_no_password(
    books, start, webhook, s3, s3_server, request, tmp_path, monkeypatch
):
    server, database = request.getfixturevalue("postgres"), f"books_{uuid.uuid4().hex}"
    import psycopg

    period = calendar.MONTHS.last_ended(datetime.now(UTC).date())
    local = ScratchProject(tmp_path / "local")
    local.month({pool: (str(total), lines) for pool, (total, lines) in POOLS.items()}, period)
    expected = local.close(period)
    (by_hand,) = tieout.open(local.root).export(period, "csv").new.files

    model = (local.root / "allocations" / f"{period}.parquet").read_bytes()
    s3_server.client.put_object(Bucket=s3[5:], Key=f"model/{period}.parquet", Body=model)
    address = server.replace("books@", f"books:{PASSWORD}@")
    with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {database}")
    with psycopg.connect(f"{address}/{database}") as connection:
        connection.execute("CREATE TABLE t (month text, pool text, total numeric)")
        for pool, (total, _) in POOLS.items():
            connection.execute("INSERT INTO t VALUES (%s, %s, %s)", (period, pool, total))
    for name, value in {
        "STORE": s3.replace("//", f"//{KEY}:{quote(SECRET, safe='')}@"),
        "WAREHOUSE": f"{address}/{database}",
        "CATALOG": f"{address}/{database}",
        "HOOK": webhook.address,
    }.items():
        monkeypatch.setenv(name, value)
    (books.root / "tieout.toml").write_text(PROJECT + ACCOUNTS)
    Timetable.of(books.project).served(datetime.fromisoformat(f"{period}-15T00:00Z"))

    s3_server.before = lambda call: (403, "AccessDenied") if "outbox" in call.url else None
    serve = start(books, "serve", "--port", 0, home=tmp_path / "home")
    serve.reaches(lambda: len(webhook.received) == 2)
    s3_server.before = lambda call: None
    serve.reaches(lambda: len(webhook.received) == 3)
    serve.stops()

    # A run that crashes has its traceback logged.
    monkeypatch.setenv("WAREHOUSE", f"{address.replace(PASSWORD, 'wrong-' + PASSWORD)}/{database}")
    crashed = start(books, "close", period, home=tmp_path / "home")
    assert crashed.wait(PATIENCE) == 3, crashed.said

    verdicts = ["posted", "export_failed", "exported", "crashed"]
    # `serve` may have been stopped just before its last follow-up ended.
    assert [verdict for _, verdict in webhook.verdicts if verdict != "cancelled"] == verdicts
    assert posted(books) == [("close", period), ("export", period)]
    assert not (books.root / "ledger" / "catalog.sqlite").exists()
    assert books.entries[0].id == expected.id
    assert_frame_equal(*(tieout.read_journal(each.root, period) for each in (books, local)))
    stored = s3_server.objects(s3)
    assert webhook.received[0]["report"] == f"{s3}/reports/{period}/report.html"
    assert expected.id.encode() in stored[f"reports/{period}/report.html"]
    assert webhook.received[2]["files"] == [f"{s3}/outbox/{by_hand.name}"]
    assert stored[f"outbox/{by_hand.name}"] == (local.root / "exports" / by_hand.name).read_bytes()

    kept = {str(path): path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    kept |= stored | {"messages": repr([webhook.received, books.entries]).encode()}
    logged = b"".join(content for name, content in kept.items() if "prefect.db" in name)
    assert b"Traceback" in logged
    assert b"refused access" in logged
    secrets = [PASSWORD, SECRET, quote(SECRET, safe=""), webhook.SECRET]
    assert [
        name
        for name, content in kept.items()
        if any(each.encode() in unpacked(name, content) for each in secrets)
    ] == []


def unpacked(name, content):
    """Parquet and workbooks are compressed, which would hide a password from a search."""
    if name.endswith(".parquet"):
        return content + pd.read_parquet(BytesIO(content)).to_csv().encode()
    if name.endswith(".xlsx"):
        with ZipFile(BytesIO(content)) as book:
            return b"".join(map(book.read, book.namelist()))
    return content
