"""`tieout backup`: whole, consistent, and a ledger itself."""

import itertools
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tieout
from tests.ledger.test_faults import AFTER, BEFORE, RESTATE
from tests.support.exported import export, posted, stopped_after_recording
from tests.support.projects import PERIOD, ROOT, ScratchProject


@pytest.fixture(params=["folder", "store"])
def copy(request, tmp_path):
    return f"{tmp_path if request.param == 'folder' else request.getfixturevalue('s3')}/copy"


def restored(books, copy):
    """The same project, with the backup as its ledger."""
    text = re.sub(r"(?s)\[ledger\].*?(?=\n\[|\Z)", "", (books.root / "tieout.toml").read_text())
    reports = "" if "[reports]" in text else '[reports]\npath = "reports"'
    name = books.project.file.ledger.name or books.root.name
    other = shutil.copytree(
        books.root,
        books.root.with_name("restored"),
        ignore=shutil.ignore_patterns("ledger"),
        dirs_exist_ok=True,
    )
    (other / "tieout.toml").write_text(
        f'{text}\n[ledger]\npath = "{copy}"\nname = "{name}"\n{reports}'
    )
    return ScratchProject(other)


def back_up(books, copy):
    return tieout.open(books.root).backup(copy)


def codes(refused):
    return {each.code for each in refused.value.problems}


@pytest.mark.parametrize("fixture", ["format-1", "format-2", "format-2-group", "format-3"])
def test_a_ledger_of_an_earlier_format_is_copied_whole(fixture, copy, tmp_path):
    books = ScratchProject(shutil.copytree(ROOT / "tests/ledger" / fixture, tmp_path / "books"))
    assert books.run("backup", copy).exit_code == 0
    other = restored(books, copy)
    for words in (["verify"], ["show"], ["show", "--history"]):
        assert other.json(*words) == books.json(*words)
    runs = [each.project.ledger.runs for each in (books, other)]
    assert runs[0].of(runs[0].periods()) == runs[1].of(runs[1].periods())
    assert (
        other.run(
            "lock", "2026-P11" if "group" in fixture else "2026-12", "--incomplete", "--reason", "x"
        ).exit_code
        == 0
    )


def test_a_preparer_cannot_approve_their_own_close_after_a_restore(either, copy, monkeypatch):
    posted(either, period="2026-10")
    with (either.root / "tieout.toml").open("a") as file:
        file.write("\n[controls]\napproval = true\n")
    monkeypatch.setenv("TIEOUT_USER", "preparer")
    waiting = either.month(BEFORE).close()
    either.project.ledger.notes.write("schedule.json", b"kept")
    back_up(either, copy)

    other = restored(either, copy)
    with pytest.raises(tieout.Refused) as refused:
        tieout.open(other.root).approve(PERIOD, waiting.id)
    assert codes(refused) == {"approver_is_preparer"}
    assert other.project.ledger.notes.read("schedule.json") == b"kept"
    monkeypatch.setenv("TIEOUT_USER", "reviewer")
    tieout.open(other.root).approve(PERIOD, waiting.id)
    monkeypatch.setenv("TIEOUT_USER", "preparer")
    assert other.close().status == "posted"


@pytest.mark.parametrize("to", ["folder", "store"])
def test_an_undelivered_export_is_in_doubt_in_the_copy(books, copy, to, s3, s3_server, tmp_path):
    out = f"{tmp_path if to == 'folder' else s3}/out"
    posted(books)
    stopped_after_recording(books, out=out)
    assert len(back_up(books, copy).warnings) == 1

    other = restored(books, copy)
    assert [each["code"] for each in other.json("verify")["warnings"]] == ["export_in_doubt"]
    assert [each["in_doubt"] for each in other.json("show", PERIOD)["due"]] == [True]
    with pytest.raises(tieout.Refused) as refused:
        export(other, "csv", out=out)
    assert "export_in_doubt" in codes(refused)
    (file,) = export(other, "csv", out=out, again=True)
    assert b"60.00" in file.read_bytes() and other.json("show", PERIOD)["due"] == []


def test_a_later_backup_adds_what_is_new_and_settles_the_doubt(either, copy, tmp_path):
    posted(either, BEFORE)
    stopped_after_recording(either, out=tmp_path / "out")
    first = back_up(either, copy)
    export(either, "csv", out=tmp_path / "out")
    posted(either, AFTER, **RESTATE)
    later = [back_up(either, copy) for _ in range(2)]

    assert [(each.entries, each.new) for each in (first, *later)] == [(2, 2), (3, 1), (3, 0)]
    found = restored(either, copy).json("verify")
    assert (found["intact"], found["warnings"], found["head"]) == (True, [], later[0].head)


def test_an_export_with_no_mark_of_delivery_is_in_doubt_until_someone_knows(books):
    """As after a restore that left the marks out."""
    posted(books)
    (file,) = export(books, "csv")
    content, marks = file.read_bytes(), books.root / "ledger/delivered"
    shutil.rmtree(marks)
    assert [each["in_doubt"] for each in books.json("show", PERIOD)["due"]] == [True]
    assert export(books, "csv") == [] == books.json("show", PERIOD)["due"], "it is still there"

    shutil.rmtree(marks)
    file.unlink()
    with pytest.raises(tieout.Refused) as refused:
        export(books, "csv")
    assert "export_in_doubt" in codes(refused)
    posted(books, period="2026-12")
    december = books.json("export", "2026-12", "--to", "csv")
    assert (december["status"], len(december["warnings"])) == ("exported", 1)
    assert export(books, "csv", again=True) == [file] and file.read_bytes() == content
    assert books.json("verify")["warnings"] == []


def test_a_place_that_holds_anything_else_is_refused(books, copy, tmp_path):
    posted(books)
    other = ScratchProject(tmp_path / "other")
    posted(other, AFTER)
    back_up(other, copy)
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/minutes.txt").touch()
    for taken in (copy, tmp_path / "papers"):
        with pytest.raises(tieout.Refused) as refused:
            back_up(books, taken)
        assert codes(refused) == {"backup_destination_taken"}
    for overlapping in (books.root, books.root / "ledger/copy", books.root / "tieout.toml"):
        with pytest.raises(tieout.UsageError):
            back_up(books, overlapping)
    assert restored(other, copy).entries == other.entries


def test_damage_is_not_copied_and_does_not_spoil_the_earlier_backup(books, copy):
    posted(books, BEFORE)
    back_up(books, copy)
    (books.root / "ledger" / posted(books, AFTER, **RESTATE).folder / "journal.parquet").unlink()
    with pytest.raises(tieout.Refused) as refused:
        back_up(books, copy)
    assert codes(refused) == {"ledger_damaged"}
    found = restored(books, copy).json("verify")
    assert (found["intact"], found["entries"]) == (True, 1)


@pytest.mark.slow
def test_a_copy_that_is_stopped_at_any_write_is_seen_to_be_short(books, s3_server):
    posted(books)
    export(books, "csv")
    for step in itertools.count(3):  # the first three try the store, and write one receipt
        copy, numbers = s3_server.new_bucket() + "/copy", itertools.count()
        s3_server.before = lambda request, step=step, numbers=numbers: (
            request.method == "PUT" and next(numbers) >= step and (403, "AccessDenied")
        )
        try:
            back_up(books, copy)
            break
        except PermissionError:
            s3_server.before = lambda request: None
        other = restored(books, copy)
        assert other.run("verify").exit_code == other.run("show").exit_code == 1
        back_up(books, copy)
        assert other.json("verify") == books.json("verify")
    assert step > 10


@pytest.mark.slow
def test_backups_taken_during_closes_and_exports_are_whole(either, copy, s3):
    posted(either, period="2026-01")
    finished = threading.Event()

    def work():
        try:
            for period in (f"2026-{month:02d}" for month in range(2, 7)):
                posted(either, period=period)
                export(either, "csv", period, out=f"{s3}/out")
        finally:
            finished.set()

    lengths = set()
    with ThreadPoolExecutor(1) as thread:
        working, opened = thread.submit(work), tieout.open(either.root)
        copies = []
        while not finished.is_set():
            copies.append(opened.backup(f"{copy}-{len(copies)}"))
        working.result()
    for each in copies:
        found = tieout.open(restored(either, each.folder).root).verify()
        assert (found.faults, found.head) == ([], each.head)
        assert len(found.warnings) == len(each.warnings)
        lengths.add(each.entries)
    assert len(lengths) > 1


def test_a_backup_that_was_damaged_since_is_refused_until_it_is_mended(books, tmp_path):
    posted(books)
    back_up(books, copy := tmp_path / "copy")
    file = next(copy.rglob("journal.parquet"))
    file.unlink()
    file.write_bytes(b"damaged")
    with pytest.raises(tieout.Refused) as refused:
        back_up(books, copy)
    assert codes(refused) == {"ledger_damaged"}
    file.unlink()
    assert back_up(books, copy).new == 0
    assert restored(books, copy).run("verify").exit_code == 0


def test_verify_warns_of_a_ledger_without_entries(books):
    found = books.configure('[ledger]\npath = "mistyped"').json("verify")
    assert [each["code"] for each in found["warnings"]] == ["nothing_posted"]
