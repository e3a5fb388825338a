"""A destination remembers which ledger exports there."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.exported import export, posted
from tests.support.projects import PERIOD, ScratchProject
from tieout.storage import storage_path
from tieout_transforms.problems import Refused


@pytest.fixture(params=["folder", "store"])
def out(request, tmp_path):
    top = tmp_path if request.param == "folder" else request.getfixturevalue("s3")
    return storage_path(f"{top}/out", tmp_path)


def collect(out):
    """Takes the files away as an importer does, and gives their names."""
    files = [each.place for each in out.listing() if each.place.name[0] != "."]
    for each in files:
        each.remove()
    return [each.name for each in files]


def assert_shut_out(books, out, period=PERIOD):
    before = books.entries
    with pytest.raises(Refused) as refused:
        export(books, "csv", period, out)
    assert [each.code for each in refused.value.problems] == ["export_destination_taken"]
    assert (collect(out), books.entries) == ([], before)


def test_a_ledger_that_was_lost_does_not_export_again(november, out):
    export(november, "csv", out=out)
    assert len(collect(out)) == 1
    shutil.rmtree(november.root / "ledger")
    posted(november)
    assert_shut_out(november, out)


def test_an_older_copy_exports_only_once_it_has_taken_over(november, out, tmp_path):
    export(november, "csv", out=out)
    older = ScratchProject(shutil.copytree(november.root, tmp_path / "older/november"))
    for each in (november, older):
        posted(each, period="2026-12")
    export(november, "csv", "2026-12", out)
    collect(out)
    assert_shut_out(older, out, "2026-12")

    export(older, "csv", "2026-12", "not-to-import")
    words = "export", "2026-12", "--to", "csv", "--out", out, "--take-over"
    assert older.run(*words).exit_code == 2, "it needs a reason"
    assert older.run(*words, "--reason", "The disk failed").exit_code == 0
    assert collect(out) == []
    last = older.json("show", "--history")[-1]
    assert (last["kind"], last["reason"]) == ("takeover", "The disk failed")
    assert "up to its entry 4" in last["passed_over"]
    assert older.run("report", PERIOD).exit_code == older.run("verify").exit_code == 0

    for each in (november, older):
        posted(each, period="2027-01")
    assert_shut_out(november, out, "2027-01")
    assert len(export(older, "csv", "2027-01", out)) == 1


def test_projects_with_names_of_their_own_share_a_destination(out, tmp_path):
    for number, name in enumerate(["north", "../south"]):
        (tmp_path / str(number)).mkdir()
        books = ScratchProject(tmp_path / str(number) / "books")
        posted(books.configure(f'[ledger]\nname = "{name}"'), {name: (5, {"A": 5})})
        export(books, "csv", out=out)
    assert len(collect(out)) == len(out.listing()) == 2


def test_of_several_new_ledgers_at_once_only_one_delivers(out, tmp_path):
    def send(books):
        with suppress(Refused):
            return len(export(books, "csv", out=out))
        return 0

    projects = [ScratchProject(tmp_path / name).configure('[ledger]\nname = "b"') for name in "abc"]
    for total, books in enumerate(projects, 5):
        posted(books, {"IT": (total, {"A": total})})
    with ThreadPoolExecutor(3) as threads:
        assert sum(threads.map(send, projects)) == len(collect(out)) == 1


def test_a_marker_that_cannot_be_read_is_another_ledgers(november, out):
    (out / ".november.tieout").replace(b"")
    assert_shut_out(november, out)


def test_a_lost_ledger_in_a_store_is_noticed_from_a_folder_of_any_name(out, tmp_path, s3_server):
    first, second = (
        ScratchProject(tmp_path / name).configure(
            f'[ledger]\npath = "{s3_server.new_bucket()}/ledger"\n[reports]\npath = "reports"'
        )
        for name in ("checkout-1", "checkout-2")
    )
    for each in (first, second):
        posted(each)
    export(first, "csv", out=out)
    collect(out)
    assert_shut_out(second, out)
