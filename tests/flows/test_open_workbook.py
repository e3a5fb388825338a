"""Windows lets nobody remove or replace a workbook that is open in Excel."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.flows.conftest import BROKEN, SOUND
from tests.support.report_files import Page, reported, sheet


@contextmanager
def open_in_excel(book):
    unlink, replace = Path.unlink, Path.replace

    def refuse(path):
        if path == book:
            raise PermissionError(13, "The file is being used by another process", str(path))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "unlink", lambda path, **more: refuse(path) or unlink(path, **more))
        patch.setattr(Path, "replace", lambda path, to: refuse(to) or replace(path, to))
        yield


def test_the_page_and_index_are_written_and_link_to_no_stale_workbook(books, prefect_server):
    page = reported(books.month(BROKEN)).path
    book, index = page.with_suffix(".xlsx"), page.parent.parent / "index.html"
    with open_in_excel(book):
        result = books.month(SOUND).run("close", "2026-11")
        assert (result.exit_code, f"{book} is out of date" in result.stderr) == (0, True)
        assert "November 2026 ties" in Page(page).text("verdict")
        assert Page(index).row("main", "November 2026")[0] == "Posted"
        assert "report.xlsx" not in page.read_text() + index.read_text()
        result = books.run("report", "2026-11")
        assert (result.exit_code, "Close it" in result.stderr) == (3, True)

    assert books.run("report", "2026-11").exit_code == 0
    assert sheet(book, "Journal")[0]
    assert sorted(page.parent.glob("[!.]*")) == [page, book]
    with open_in_excel(book):
        assert books.run("report", "2026-11").exit_code == 0
    assert all("report.xlsx" in each.read_text() for each in (page, index))


def test_an_open_workbook_of_a_refusal_does_not_keep_its_page(books):
    page = reported(books.month(SOUND)).path
    refusal = reported(books.month(BROKEN)).path
    with open_in_excel(refusal.with_suffix(".xlsx")):
        reported(books.month(SOUND))
    assert not refusal.exists()
    assert "refused.html" not in (page.parent.parent / "index.html").read_text()
    reported(books)
    assert [path.stem for path in page.parent.glob("[!.]*")] == ["report"] * 2
