"""Of all the folders that point at one PostgreSQL catalog, one writes."""

import os
import shutil
import socket

import pytest

import tieout
from tests.support.projects import PERIOD, ScratchProject
from tieout.ledger import entries
from tieout.ledger.details import ClaimDetail
from tieout.ledger.ledger import Ledger

pytestmark = pytest.mark.parametrize("either", ["postgresql"], indirect=True)

MONTH = {"IT": (100, {"a": 60, "b": 41})}
NEXT, CLAIM = "2026-12", ("claim", "--reason", "new server")


@pytest.fixture
def original(either):
    either.month(MONTH, NEXT).month(MONTH).close()
    return either


def copy_of(books, folder):
    return ScratchProject(shutil.copytree(books.root, folder))


def assert_shut_out(books, words):
    count, files = len(books.entries), sorted(books.root.glob("ledger/postings/*/*"))
    with pytest.raises(tieout.Refused, match=words):
        books.close(NEXT)
    for command in (
        ["lock", PERIOD],
        ["reverse", PERIOD, "--reason", "x"],
        ["export", PERIOD, "--to", "csv", "--out", books.root / "out"],
    ):
        assert books.run(*command).exit_code == 1
    assert not list(books.root.glob("out/**/*.csv"))
    assert (len(books.entries), sorted(books.root.glob("ledger/postings/*/*"))) == (count, files)


def assert_writes(books, period=NEXT):
    assert books.month(MONTH, period).close(period).status == "posted"
    assert books.json("verify")["intact"]


def test_a_copy_reads_and_never_writes_even_if_it_runs_first(original, tmp_path):
    copy = copy_of(original, tmp_path / "copy")
    assert_shut_out(copy, "belongs to the ledger in")
    assert (copy.preview(NEXT).status, copy.json("verify")["intact"]) == ("previewed", True)
    assert_writes(original)


def test_another_project_can_neither_write_nor_claim(original, tmp_path):
    other = copy_of(original, tmp_path / "other")
    shutil.rmtree(other.root / "ledger")
    assert_shut_out(other, "belongs to another ledger")
    assert other.run(*CLAIM, "--without-files").exit_code == 1
    assert_writes(original)


def test_a_project_that_is_moved_on_its_disk_goes_on(original, tmp_path):
    copy = copy_of(original, tmp_path / "copy")
    moved = ScratchProject(original.root.rename(tmp_path / "moved"))
    assert_shut_out(copy, "belongs to the ledger in")
    assert_writes(moved)


def test_machines_that_share_the_folder_all_write(original, tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "another")
    assert_writes(original)
    monkeypatch.setattr(socket, "gethostname", lambda: "a third")
    set_aside = original.root.rename(tmp_path / "aside")
    assert_shut_out(
        copy_of(ScratchProject(set_aside), original.root), "on another, and only that folder"
    )


def test_a_backup_restored_in_its_place_takes_over(original, tmp_path):
    backup = copy_of(original, tmp_path / "backup")
    set_aside = ScratchProject(original.root.rename(tmp_path / "aside"))
    restored = copy_of(backup, original.root)
    assert_shut_out(set_aside, "belongs to the ledger in")
    assert_writes(restored)


def test_a_claim_goes_on_the_record_and_shuts_the_other_folder_out(original, tmp_path):
    moved = copy_of(original, tmp_path / "other disk")
    assert moved.run("claim").exit_code == 2
    assert [moved.run(*CLAIM).exit_code for _ in range(2)] == [0, 0]
    _, claim = moved.entries
    assert (claim.kind, claim.reason) == ("claim", "new server")
    assert str(original.root) in ClaimDetail.of(claim).taken_from
    assert_shut_out(original, "other disk")
    assert_writes(moved)
    for words in (["show"], ["show", "--history"], ["report", PERIOD]):
        assert moved.run(*words).exit_code == 0


def test_a_run_that_a_claim_overtakes_posts_nothing(original, tmp_path, monkeypatch):
    moved, write = copy_of(original, tmp_path / "moved"), Ledger._write

    def overtaken(ledger, draft):
        if draft.kind == "close":
            moved.run(*CLAIM)
        return write(ledger, draft)

    monkeypatch.setattr(Ledger, "_write", overtaken)
    with pytest.raises(tieout.Refused, match="belongs to the ledger in"):
        original.close(NEXT)
    assert not list(original.root.glob(f"ledger/postings/{NEXT}/*"))


def test_a_backup_that_lacks_postings_goes_on_only_on_the_record(original, tmp_path):
    backup = copy_of(original, tmp_path / "backup")
    original.month(MONTH, "2026-01").close("2026-01")
    shutil.rmtree(original.root)
    restored = copy_of(backup, original.root)
    assert_shut_out(restored, "lacks postings/2026-01")
    assert "not the whole ledger" in restored.run(*CLAIM).stderr
    assert restored.run(*CLAIM, "--without-files").exit_code == 0
    assert ClaimDetail.of(restored.entries[-1]).lost == [2]
    assert restored.close(NEXT).status == "posted"


@pytest.fixture
def of_format_one(either, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tieout.ledger.ledger.FORMAT", 1)
        project = either.month(MONTH, NEXT).month(MONTH).project
        project.ledger.bound_folder = None
        patch.setattr(ScratchProject, "project", project)
        either.close()
    assert [(each.format, "home" in each.detail) for each in either.entries] == [(1, False)]
    return either


@pytest.mark.parametrize("keeps_times", [True, False])
def test_a_catalog_of_format_one_goes_to_the_folder_that_wrote_it(
    of_format_one, tmp_path, keeps_times
):
    copy = copy_of(of_format_one, tmp_path / "copy")
    if not keeps_times:
        for path in copy.root.glob("ledger/postings/*/*/*"):
            os.utime(path, (path.stat().st_mtime + 60,) * 2)
    assert_shut_out(copy, "does not yet name its ledger's folder")
    assert_writes(of_format_one)
    assert [each.format for each in of_format_one.entries] == [1, entries.FORMAT]


def test_a_moved_ledger_of_format_one_is_claimed(of_format_one, tmp_path):
    moved = copy_of(of_format_one, tmp_path / "moved")
    assert moved.run(*CLAIM).exit_code == 0
    assert_shut_out(of_format_one, "belongs to the ledger in")
    assert_writes(moved)
