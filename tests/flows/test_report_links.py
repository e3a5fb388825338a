"""With `[reports] url`, a notice links to its report."""

import pytest

from tests.flows.conftest import SOUND

URL = "https://reports.example.com/books"


@pytest.mark.parametrize("in_store", [False, True])
def test_a_notice_links_to_its_report_and_names_no_path(books, webhook, request, in_store):
    request.getfixturevalue("prefect_server")
    path = f"{request.getfixturevalue('s3')}/pages/" if in_store else "../our pages"
    books.configure(f'{webhook.table}[reports]\npath = "{path}"\nurl = "{URL}/"').month(SOUND)
    assert books.run("close", "2026-11").exit_code == 0
    (notice,) = webhook.received
    assert notice["report"] == f"{URL}/2026-11/report.html"
    assert f"Report: {notice['report']}" in notice["text"]
    assert "pages" not in str(notice)


def test_a_request_for_approval_links_to_its_draft(books, webhook, prefect_server):
    books.month(SOUND, "2026-10").month(SOUND).close("2026-10")
    books.configure(f'{webhook.table}[controls]\napproval = true\n[reports]\nurl = "{URL}"')
    books.run("close", "2026-11")
    books.run("reverse", "2026-10", "--reason", "wrong model")
    drafts = [each["report"].split(f"{URL}/")[1] for each in webhook.received]
    assert [(books.root / "reports" / each).is_file() for each in drafts] == [True, True]


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("s3://reports/books", "write a web address"),
        ("reports.example.com", "write a web address"),
        ("https://me:s3cr3t@reports.example.com", "take the login out"),
        ("https://reports.example.com/?sig=s3cr3t", "take out all from the ?"),
    ],
)
def test_an_address_that_is_no_plain_web_address_is_wrong_usage(books, url, words):
    result = books.configure(f'[reports]\nurl = "{url}"').run("show")
    assert (result.exit_code, f"reports.url: {words}" in result.stderr) == (2, True)
    assert "s3cr3t" not in result.stderr
