"""The questions, on a real pseudo-terminal."""

import os

import pexpect
import pytest

from tests.setup.newcomer import STAFF, TB
from tests.support.monthly import charges
from tests.support.projects import TIEOUT, ScratchProject

PROMPT = "\n> "


def started(user, tb=TB):
    sources = [
        w for each in user.saved({"tb.csv": tb, "staff.csv": STAFF}) for w in ("--from", each)
    ]
    (user.home / "tmp").mkdir()
    return pexpect.spawn(
        TIEOUT,
        ["init", str(user.folder), *sources],
        env=os.environ | {"TERM": "xterm", "NO_COLOR": "1", "TMPDIR": str(user.home / "tmp")},
        encoding="utf-8",
        dimensions=(40, 100),
        timeout=300,
    )


def answered(child, typed):
    """Types at the next prompt, and gives what was shown before it."""
    child.expect_exact(PROMPT)
    child.sendline(typed)
    return child.before


def ended(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def test_a_first_journal_from_seven_answers(user):
    child = started(user, TB.replace("Hosting", "[red]Hosting"))
    answered(child, "1")
    accounts = answered(child, "IT = 9999")
    assert all(each in accounts for each in ("6100", "[red]Hosting", "1,000.00", "-2,400.50"))
    assert "9999" in answered(child, "IT = #3-4")
    assert "1,200.00" in answered(child, "")
    for account in ("8900-{unit}", "8999", "7990"):
        answered(child, account)
    assert ended(child) == 0
    assert all(each in child.before for each in ("accounts/2026-12.csv", "1,200.00", "ties"))
    books = ScratchProject(user.folder)
    assert (charges(books), books.entries) == ({"A": 900, "B": 300}, ())


def test_enter_leaves_a_question_marked(user):
    child = started(user)
    for typed in ("", "IT = 61*", "", "8900", "8999", "7990"):
        answered(child, typed)
    assert (ended(child), user.marked) == (0, {"inputs.pools.figures"})
    assert "inputs.pools.figures" in child.before


@pytest.mark.parametrize("key", ["c", "d"])
def test_stopping_leaves_nothing(user, key):
    child = started(user)
    answered(child, "1")
    child.expect_exact(PROMPT)
    child.sendcontrol(key)
    assert ended(child) == 130
    assert "Traceback" not in child.before
    assert (user.folder.exists(), list((user.home / "tmp").iterdir())) == (False, [])
