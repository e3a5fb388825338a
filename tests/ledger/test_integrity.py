"""Tampering is refused by the database, and caught if it happens all the same."""

import json
import shutil
from dataclasses import replace

import pytest
import sqlalchemy as sql

import tieout
from tests.ledger.conftest import PASSWORD
from tests.support.projects import PERIOD, ROOT, ScratchProject
from tests.support.report_files import Page
from tests.support.years import charges, reperformed
from tieout.ledger.encoding import to_parquet
from tieout_transforms.exact import money
from tieout_transforms.rounding import one_total

MONTH = {"IT": (100, {"a": 1, "b": 1, "c": 1})}
in_a_database = pytest.mark.parametrize("either", ["sqlite", "postgresql"], indirect=True)


def three_entries(books):
    for total in (100, 100.01):
        books.month({"IT": (total, {"a": 60, "b": 41})}).close(restate=True, reason="invoice")
    books.run("lock", PERIOD)
    return books


def execute(books, *statements):
    url = books.project.file.ledger.url or f"sqlite:///{books.root}/ledger/catalog.sqlite"
    engine = sql.create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sql.NullPool
    )
    with engine.begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def unguarded(books, statement):
    if books.project.file.ledger.url:
        return execute(books, "ALTER TABLE tieout_entries DISABLE TRIGGER USER", statement)
    drops = [f"DROP TRIGGER tieout_entries_{verb}" for verb in ("update", "delete")]
    return execute(books, *drops, statement)


def assert_caught(books, words):
    result = books.run("verify")
    assert (result.exit_code, words in result.stderr) == (1, True), result.stderr
    assert books.run("show", PERIOD).exit_code == 1
    with pytest.raises(tieout.Refused):
        tieout.read_journal(books.root)


@in_a_database
def test_the_database_allows_only_appending(either):
    before = three_entries(either).entries
    own = (
        "TRUNCATE tieout_entries"
        if either.project.file.ledger.url
        else (
            "INSERT OR REPLACE INTO tieout_entries SELECT * FROM tieout_entries WHERE sequence = 3"
        )
    )
    for statement in ("UPDATE tieout_entries SET who = 'x'", "DELETE FROM tieout_entries", own):
        with pytest.raises(sql.exc.IntegrityError, match="append-only"):
            execute(either, statement)
    assert either.entries == before


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE tieout_entries SET reason = 'x' WHERE sequence = 2", "entry 2 (restate 2026-11"),
        ("UPDATE tieout_entries SET files = '[' WHERE sequence = 1", "was changed"),
        ("DELETE FROM tieout_entries WHERE sequence = 2", "lacks entry 2"),
        ("DELETE FROM tieout_entries WHERE sequence = 3", "the catalog lacks them: 3."),
    ],
)
@in_a_database
def test_an_edited_or_removed_row_is_caught(either, statement, words):
    unguarded(three_entries(either), statement)
    assert_caught(either, words)


def test_a_changed_byte_or_a_deleted_file_is_caught(books):
    entry = three_entries(books).entries[1]
    folder = books.root / "ledger" / entry.folder
    for name in entry.files:
        content = (folder / name).read_bytes()
        (folder / name).write_bytes(content[:40] + bytes([content[40] ^ 1]) + content[41:])
        assert f"{name} was changed" in books.run("verify").stderr
        (folder / name).write_bytes(content)
    assert books.run("verify").exit_code == 0
    (folder / "journal.parquet").write_bytes(b"")
    assert_caught(books, "journal.parquet was changed")
    (folder / "journal.parquet").unlink()
    assert_caught(books, "journal.parquet is missing")


def test_a_lost_catalog_does_not_let_a_month_be_posted_again(books):
    three_entries(books)
    (books.root / "ledger/catalog.sqlite").unlink()
    with pytest.raises(tieout.Refused, match="the catalog is missing or empty: 1, 2 and 3"):
        books.close()


def test_an_earlier_head_shows_a_lost_tail(books, tmp_path):
    books.month({"IT": (1, {"a": 1})}).close()
    backup, early = (
        ScratchProject(shutil.copytree(books.root, tmp_path / "backup")),
        books.json("verify")["head"],
    )
    books.run("lock", PERIOD)
    assert books.run("verify", "--head", early).exit_code == 0
    assert "lost its tail" in backup.run("verify", "--head", books.json("verify")["head"]).stderr


def test_postings_that_are_wrong_in_themselves_are_caught(books):
    result = books.month({"IT": (1, {"a": 1})}).close()
    draft = result.plan.draft()
    journal = to_parquet(result.journal.assign(posted_minor=[101, 0, -100]))
    drafts = [
        None,
        replace(draft, id="again", contents={**draft.contents, "journal.parquet": journal}),
    ]
    books.project.ledger.append(lambda _: drafts.pop())
    faults = books.run("verify").stderr
    assert "its journal does not add up for IT" in faults
    assert "posted twice" in faults


def test_a_newer_format_is_refused(books):
    unguarded(three_entries(books), "UPDATE tieout_entries SET format = 99, version = '9.0'")
    assert "format 99, written by Tieout 9.0" in books.run("show").stderr


def test_closes_are_reperformed_with_the_inputs_gone(example):
    example.close()
    for path in (example.root / "allocations").iterdir():
        path.unlink()
    for name in ("pools.csv", "actuals.parquet", "units.csv"):
        (example.root / name).unlink()
    assert [each["reperformed"] for each in example.json("verify")["closes"]] == ["same"]


def test_a_close_that_now_comes_out_otherwise_does_not_fail_an_intact_ledger(books, monkeypatch):
    books.configure('[stacks.default]\nsites = [{ site = "shares" }]').month(MONTH).close()
    sound = one_total.largest_remainders
    monkeypatch.setattr(one_total, "largest_remainders", lambda *given: sound(*given)[::-1])
    result = books.run("verify", "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)["closes"][0]["reperformed"]) == (
        0,
        "differs",
    )


@pytest.mark.parametrize("today", [0, 3, None])
def test_a_close_is_reperformed_and_explained_with_the_decimals_that_it_had(
    books, monkeypatch, today
):
    books.month({"IT": (100.01, {"a": 60, "b": 41})}).close()
    before = books.json("explain", PERIOD, "IT", "a")
    books.configure(top='currency = "EUR"')
    table = {"USD": today, "EUR": 2}
    monkeypatch.setattr(money, "exponent_of", lambda code, own: own.get(code, table[code]))
    assert books.json("verify")["closes"][0]["reperformed"] == "same"
    assert books.json("explain", PERIOD, "IT", "a") == before


def test_a_close_whose_own_site_is_gone_is_unavailable(books, monkeypatch):
    books.configure('[stacks.default]\nsites = [{ site = "tests.support.own_sites:OnFirstLine" }]')
    books.month({"IT": (100, {"a": 60, "b": 41})}).close()
    monkeypatch.delattr("tests.support.own_sites.OnFirstLine")
    answer = books.configure().json("verify")
    assert (answer["intact"], answer["closes"][0]["reperformed"]) == (True, "unavailable")
    assert books.json("show", PERIOD)["lines"][0]["posted"] == "59.00"


@pytest.mark.parametrize("either", ["postgresql"], indirect=True)
def test_the_password_is_kept_nowhere(either, prefect_server, monkeypatch):
    result = either.month({"IT": (1, {"a": 1})}).run("close", PERIOD)
    assert (result.exit_code, PASSWORD in result.output) == (0, False)
    files = [path for path in either.root.rglob("*") if path.is_file()]
    assert not any(
        PASSWORD.encode() in path.read_bytes() or path.suffix == ".sqlite" for path in files
    )
    monkeypatch.setenv("PGPASSWORD", "wrong-" + PASSWORD)
    result = either.run("show", "--debug")
    assert (result.exit_code, "refused access" in result.stderr, PASSWORD in result.output) == (
        3,
        True,
        False,
    )


def test_a_ledger_of_format_one_opens_verifies_and_stands(tmp_path):
    """The fixture is never regenerated: it stands for what users have stored."""
    books = ScratchProject(shutil.copytree(ROOT / "tests/ledger/format-1", tmp_path / "books"))
    answer = books.json("verify")
    assert (answer["intact"], answer["entries"]) == (True, 7)
    assert {each["reperformed"] for each in answer["closes"]} == {"same"}
    lines = tieout.read_journal(books.root, net=True)
    assert lines[lines["kind"] == "pool"].set_index("pool")["posted_minor"].to_dict() == {
        "GRID": -9300,
        "IT": -10200,
        "LAW": -5000,
    }
    assert books.close().status == "unchanged"


def test_a_ledger_of_format_one_goes_on_in_the_latest(tmp_path):
    books = ScratchProject(shutil.copytree(ROOT / "tests/ledger/format-1", tmp_path / "books"))
    before = books.entries
    assert books.run("reverse", PERIOD, "--reason", "x", "--book-in", "2027-01").exit_code == 0
    assert books.entries[:7] == before
    assert [entry.format for entry in books.entries] == [1] * 7 + [3]
    assert books.json("verify")["intact"]


def test_a_ledger_of_format_two_opens_verifies_and_stands(tmp_path):
    """Like the one of format 1, the fixture is never regenerated."""
    books = ScratchProject(shutil.copytree(ROOT / "tests/ledger/format-2", tmp_path / "books"))
    answer = books.json("verify")
    assert (answer["intact"], {each["reperformed"] for each in answer["closes"]}) == (
        True,
        {"same"},
    )
    assert [each["passed_over"] for each in books.json("show", "--history")] == [
        "",
        "",
        "2026-11 lacks HR.",
        "Booked to units that had closed: b.",
    ]
    assert [each["booked_in"] for each in books.json("show", PERIOD)["due"]] == ["2026-12"]
    assert books.close(excepted=("HR",)).status == "unchanged"


def test_a_groups_ledger_of_format_two_opens_whole(tmp_path):
    """It has a cascade, entities, a calendar, an approval, a match and a log of runs."""
    fixture, period = ROOT / "tests/ledger/format-2-group", "2026-P10"
    books = tieout.open(shutil.copytree(fixture, tmp_path / "books"))
    found = books.verify()
    assert (found.intact, [each.result for each in found.reperformed]) == (True, ["same"])
    kinds = [each.kind for each in books.show(history=True)]
    assert kinds == ["approve", "close", "export", "match", "lock"]
    assert books.show(period).pools.set_index("pool").loc["IT", "total_minor"] == 85_102_917
    assert [run.status for run in books.quality(period).runs] == ["awaiting_approval", "posted"]
    page = Page(books.report(period).page)
    assert "reviewer (login finance)" in page.text("sign-off")
    assert "94 lines match, with 1 missing" in page.text("general-ledger")
    assert books.export(period, "netsuite").new is None


def test_a_groups_ledger_of_format_two_counts_as_unchanged_and_goes_on(tmp_path):
    """It has its inputs, and a loop, drivers, mark-ups and three currencies."""
    books = ScratchProject(shutil.copytree(ROOT / "tests/ledger/format-2-loop", tmp_path / "books"))
    assert [books.close(each).status for each in ("2026-P01", "2026-P02")] == [
        "unchanged",
        "posted",
    ]
    assert [entry.format for entry in books.entries] == [2, 3]
    assert reperformed(books) == {("same", "")}

    line = tieout.open(books.root).explain("2026-P01", "HR", "JP", "2030")
    assert sum(minor for _, minor in line.by_account) == line.line["posted_minor"] != 0


def test_a_ledger_of_format_three_opens_verifies_stands_and_goes_on(tmp_path):
    """The fixture is never regenerated. It has a blend with a window, an override, a successor, a
    price with its true-up, a dated change, and a restatement by natural account."""
    books = ScratchProject(shutil.copytree(ROOT / "tests/ledger/format-3", tmp_path / "books"))
    assert reperformed(books) == {("same", "")}
    assert [(entry.format, entry.kind) for entry in books.entries] == [
        (3, kind) for kind in (*["close"] * 4, "export", "restate", "lock")
    ]
    lines = tieout.read_journal(books.root, net=True)
    assert charges(lines) == {"120": 1342.78, "210": 4381.95, "220": 4927.01, "230": 1171.87}
    assert lines["posted_minor"][lines["kind"] == "recovery"].tolist() == [67_293, 6964, -74_257]
    assert lines["posted_minor"][lines["account"] == "6000-999"].sum() == -129_184
    assert len(tieout.read_journal(books.root)) == 91
    assert [each.amount for each in tieout.open(books.root).show("2026-01").skipped] == ["-3860.23"]

    statuses = [books.close(f"2026-{month:02d}").status for month in range(1, 6)]
    assert statuses == [*["unchanged"] * 4, "posted"]
