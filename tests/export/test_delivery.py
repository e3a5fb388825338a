"""Stops and races, on the way to a folder and to an object store."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.exported import export, posted, restated, stopped_after_recording
from tests.support.projects import PERIOD
from tieout.export.batching import ExportRequest
from tieout.export.destinations import delivery_to, destination
from tieout.export.period import record_export
from tieout.export.undelivered import undelivered
from tieout.storage import storage_path
from tieout.verification import verify
from tieout_transforms.problems import Refused


@pytest.fixture(params=["folder", "store"])
def out(request, november):
    top = november.root if request.param == "folder" else request.getfixturevalue("s3")
    return storage_path(f"{top}/out", november.root)


def in_sight(out):
    found = out.listing(recursive=True)
    return [e.place.name for e in found if not e.is_folder and "/." not in str(e.place)]


def hidden_in(books):
    return list(books.root.rglob(".tieout-*"))


def test_an_export_is_delivered_once_and_repeated_on_request(november, out):
    first = november.json("export", PERIOD, "--to", "csv", "--out", out)
    second = november.run("export", PERIOD, "--to", "csv", "--out", out / "elsewhere")
    (file,) = export(november, "csv", out=out, again=True)

    assert [each["file"] for each in first["files"]] == [str(file)] == [f"{out}/{file.name}"]
    assert f"into {out}. --again" in " ".join(second.stdout.split())
    assert file.read_bytes() == export(november, "csv", out="copy", again=True)[0].read_bytes()
    assert in_sight(out) == [file.name] and hidden_in(november) == []
    assert verify(november.project).faults == []


def test_another_file_of_the_same_name_is_never_overwritten(november, out):
    other = out / f"{PERIOD}-{november.entries[0].id}-csv.csv"
    other.replace("mine")

    with pytest.raises(Refused, match="never overwritten"):
        export(november, "csv", out=out)
    assert other.read_bytes() == b"mine" and in_sight(out) == [other.name]
    assert len(november.entries) == 1 and hidden_in(november) == []


def test_a_file_that_took_the_name_after_the_commit_is_not_overwritten_either(november, out):
    (part,) = stopped_after_recording(november, out=out).iterdir()
    (other := out / part.stem).replace("mine")

    with pytest.raises(Refused, match="never overwritten"):
        export(november, "csv", out=out)
    assert other.read_bytes() == b"mine"
    other.remove()
    assert b"60.00" in export(november, "csv", out=out)[0].read_bytes()


def test_a_run_stopped_before_its_commit_has_delivered_nothing(november, out):
    name, to = f"{PERIOD}-{november.entries[0].id}-csv.csv", destination(out)
    delivery = delivery_to(november.project, to, "0f", to)
    delivery.start()
    delivery.write(name, b"half a fi")

    assert in_sight(out) == []
    (file,) = export(november, "csv", out=out)
    assert in_sight(out) == [name] and len(file.read_bytes().splitlines()) == 5


def test_a_run_stopped_after_its_commit_is_finished_by_the_next(november, out):
    def stopped():
        return undelivered(november.project, november.project.ledger.history(), "csv")

    stopped_after_recording(november, out=out)
    assert in_sight(out) == [] and stopped() == [november.entries[1]]

    result = november.run("export", PERIOD, "--to", "csv", "--out", out.parent / "next")
    assert "Finished the export" in result.stdout
    assert len(in_sight(out)) == 1 and hidden_in(november) == [] and stopped() == []
    assert export(november, "csv", out=out) == [] and len(november.entries) == 2


@pytest.mark.parametrize("out", ["folder"], indirect=True)
def test_a_file_that_was_collected_before_the_stop_is_not_delivered_twice(november, out):
    restated(november)
    collected, *waiting = sorted(stopped_after_recording(november, "xero", out).iterdir())
    collected.unlink()

    export(november, "xero", out=out)
    assert in_sight(out) == [each.stem for each in waiting]


def test_a_hidden_file_that_was_changed_is_not_delivered(november, out):
    (part,) = stopped_after_recording(november, out=out).iterdir()
    part.write_bytes(part.read_bytes().replace(b"60.00", b"66.00"))

    with pytest.raises(Refused, match="was changed after its export was recorded"):
        export(november, "csv", out=out)
    assert in_sight(out) == []
    part.unlink()
    assert b"66.00" not in export(november, "csv", out=out, again=True)[0].read_bytes()


def test_a_stopped_export_that_cannot_be_finished_holds_up_no_other(november, out):
    (part,) = stopped_after_recording(november, out=out).iterdir()
    part.write_text("changed")
    entry = posted(november, period="2026-12")

    result = november.json("export", "2026-12", "--to", "csv", "--out", out)
    assert (result["status"], result["postings"]) == ("partial", [entry.id])


def test_of_two_exports_at_once_only_one_delivers(november, out):
    with ThreadPoolExecutor(2) as threads:
        delivered = threads.map(lambda each: len(export(november, "xero", out=out / each)), "ab")

    assert sorted(delivered) == [0, 1] and len(in_sight(out)) == 1


def test_the_commit_alone_lets_only_one_of_several_through(november, out):
    """As on machines that do not share the lock."""
    projects, order = (
        [november.project for _ in range(4)],
        ExportRequest(PERIOD, "csv", destination(out)),
    )
    with ThreadPoolExecutor(4) as threads:
        entries = list(threads.map(lambda each: record_export(each, order)[0], projects))

    (winner,) = filter(None, entries)
    assert [path.name for path in hidden_in(november)] == [f".tieout-{winner.detail['token']}"]


@pytest.mark.parametrize("out", ["file:///tmp/x", "ftp://me:qxzw@b/c", "s3:/b", "s3:b", "c://x"])
def test_a_faulty_address_is_not_taken_for_a_folder(november, out, monkeypatch):
    monkeypatch.chdir(november.root)
    before = sorted(november.root.iterdir())
    result = november.run("export", PERIOD, "--to", "csv", "--out", out)

    assert result.exit_code == 2 and "is not an address that Tieout can use" in result.stderr
    assert "qxzw" not in result.stderr
    assert sorted(november.root.iterdir()) == before and len(november.entries) == 1


def closed_to_everyone(folder):
    """Permissions do not stop root, and a link to itself does."""
    folder.rename(folder.with_name("aside"))
    folder.symlink_to(folder)


def test_a_finished_export_to_a_folder_that_cannot_be_read_is_in_nobodys_way(november):
    export(november, "csv")
    closed_to_everyone(november.root / "out")
    entry = restated(november)

    result = november.json("export", PERIOD, "--to", "csv")
    assert (result["postings"], result["warnings"]) == ([entry.id], [])


def test_a_stopped_export_that_cannot_be_seen_holds_up_only_its_reversal(november):
    stopped_after_recording(november)
    closed_to_everyone(november.root / "out")
    entry, _ = restated(november), posted(november, period="2026-12")

    result = november.run("export", "2026-12", "--to", "csv")
    assert result.exit_code == 0 and "cannot be seen from here" in result.stderr
    with pytest.raises(Refused, match="may not have been delivered"):
        export(november, "csv", out="elsewhere")

    (november.root / "out").unlink()
    shutil.move(november.root / "aside", november.root / "out")
    original, reversal = export(november, "csv")
    assert november.entries[0].id in original.name and entry.id in reversal.name
