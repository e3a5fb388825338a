"""What `init --from` leaves on disk: marks, the user's text as text, and all or nothing."""

import re

import pytest

from tests.setup.newcomer import HEADS, STAFF, TB
from tests.support.monthly import charges, cost, warnings
from tests.support.projects import ScratchProject
from tests.support.saved_files import save
from tieout.setup.publishing import publish
from tieout_transforms.problems import UsageError

FILES = {"tb.csv": TB, "staff.csv": STAFF}
ANSWERS = {
    "inputs.pools.figures": '"movement"',
    "inputs.pools.accounts": '{ IT = ["61*"] }',
    "accounts.allocation": '"8900"',
    "accounts.pool": '"8999"',
    "accounts.rounding_differences": '"7990"',
}


def filled(text, key):
    name = key.rpartition(".")[2]
    return re.sub(rf"(?m)^{name} = '+FILL IN.*", f"{name} = {ANSWERS[key]}", text)


def test_without_a_terminal_each_mark_is_named_and_stops_a_close(user):
    result = user.runs(FILES)
    assert (result.exit_code, user.marked) == (0, set(ANSWERS))
    assert re.search(r"(?m)^# +4000 +Sales +-2,400.50$", user.text)
    books, written = ScratchProject(user.folder), user.text
    for left in ANSWERS:
        assert left in result.stderr
        text = written
        for key in set(ANSWERS) - {left}:
            text = filled(text, key)
        save(books.root / "tieout.toml", text)
        for command in ("preview", "close"):
            refused = books.run(command, "2026-11")
            assert (refused.exit_code, left in refused.stderr) == (2, True)
    save(books.root / "tieout.toml", filled(text, left))
    assert charges(books) == {"A": 900, "B": 300}


def test_a_month_and_a_currency_that_no_file_gives_are_marked(user):
    user.runs({"tb.csv": "Account,Balance\n6100,$5.00\n", "heads.csv": HEADS})
    assert user.marked - set(ANSWERS) == {"currency", "inputs.pools.period", "drivers.heads.period"}


@pytest.mark.parametrize(
    ("files", "key"),
    [({"tb.csv": TB}, "stacks.default.driver"), ({"heads.csv": HEADS}, "inputs.pools")],
)
def test_a_file_that_is_still_needed_is_marked(user, files, key):
    user.answers(files)
    assert user.marked == {key}


def test_the_users_text_stays_text(user):
    names = ['R&D "lab" #1', "IT*", "IT [new]", "Why?", "a\\b\n[accounts]", "it's, '''x'''"]
    rows = [["Account", "Net \"a\" # 'b'"], *([name, 10**n] for n, name in enumerate(names))]
    rows += [["ITS", 0.25], ["Whys", 0.5], ["IT n", 0.01]]
    files = {"_tb [1] ${HOME} {period}*.xlsx": rows, 'heads "#".csv': 'Dept,Heads\n"=A,""1""",1\n'}
    books = user.answers(files, pool='My "pool".#1 = #1-6')
    assert (charges(books), warnings(books)) == ({'=A,"1"': 111111}, [])
    assert list(user.settings["inputs"]["pools"]["accounts"]) == ['My "pool".#1']


def test_a_file_that_keeps_its_name_is_found_whatever_that_is(user):
    rows = "Account,Oct 2026,Nov 2026\n6100,7,1200\n"
    assert cost(user.answers({"_pl [1] ${HOME} {period}*.CSV": rows, "heads.csv": HEADS})) == 1200


def test_a_setting_that_a_cell_spells_out_is_not_taken(user):
    heads = "Dept,Heads\nA,333\nB,111\nscale = 1000,444\n"
    user.answers({"tb.csv": TB, "heads.csv": heads})
    doubt = next(each for each in user.questions if each.code == "sum_of_rows")
    assert [each.split()[0] for each in doubt.choices] == ["not_totals", "ignore_rows"]


def test_an_answer_that_cannot_be_right_is_asked_again(user):
    books = user.answers(
        FILES,
        figures=["9", "own amounts"],
        pool=["61*", "IT = 9*", "IT = #9", "IT = 61*", "it = 6200", "HR = 6*"],
        allocation_account=["6100", "8900-{site}", "6190-{unit}"],
    )
    assert sum(bool(each.fault) for each in user.questions) == 8
    assert (cost(books), user.settings["accounts"]["allocation"]) == (1200, "6190-{unit}")


def test_a_project_is_never_overwritten(user):
    user.answers(FILES)
    before = user.text
    assert (user.runs(FILES).exit_code, user.text) == (2, before)


def test_the_folder_may_hold_the_files_themselves(user):
    user.folder = user.home / "own"
    assert cost(user.answers(FILES)) == 1200
    assert (user.folder / "tb.csv").read_text() == TB


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"bad.xlsx": b"PK\x03\x04 cut off"}, 1),
        ({"bad.parquet": b"PAR1"}, 1),
        ({"empty.csv": ""}, 1),
        ({"tb.pdf": "%PDF"}, 1),
        ({"notes.csv": "Colour,Shape\nred,round\n"}, 2),
        ({"tb 2026-11.csv": TB}, 2),
        ({"other.csv": "Account,Balance\n6100,1\n"}, 2),
    ],
    ids=str,
)
def test_a_bad_file_leaves_nothing(user, files, status):
    user.folder = user.home / "new" / "books"
    result = user.runs(FILES | files)
    assert (result.exit_code, user.folder.parent.exists()) == (status, False)
    assert next(iter(files)) in result.stderr or "tb.csv" in result.stderr


def test_a_kind_may_be_stated(user):
    books = user.answers({"tb.csv": TB, "driver=use.csv": "Who,Amount\nA,3\nB,1\n"})
    assert (user.asked, charges(books)) == (["figures"], {"A": 900, "B": 300})


def test_a_copy_that_fails_takes_back_what_it_made(tmp_path):
    for name in ("scratch/accounts/a.csv", "scratch/tieout.toml", "books/tieout.toml"):
        save(tmp_path / name, name)
    with pytest.raises(UsageError):
        publish(tmp_path / "scratch", tmp_path / "books")
    assert [each.read_text() for each in (tmp_path / "books").iterdir()] == ["books/tieout.toml"]
