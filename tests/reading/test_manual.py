"""The examples of input formats in the manual are read as it says."""

import re
import tomllib

from tests.support.projects import ROOT
from tests.support.saved_files import LINES, NOVEMBER, clean, read, save


def section(heading, page="reference/input-formats.md"):
    return (
        (ROOT / "docs" / page)
        .read_text(encoding="utf-8")
        .split(f"# {heading}\n")[1]
        .split("\n#")[0]
    )


def test_amounts(tmp_path):
    examples = re.findall(r"^\| (`.+`) \| (.+) \|$", section("Amounts"), re.MULTILINE)
    assert examples
    for spellings, value in examples:
        for text in re.findall("`(.+?)`", spellings):
            path = save(tmp_path / "a.csv", [LINES, [NOVEMBER, "IT", "A", text]])
            assert clean(read(path), "amount") == [float(value)], text


def test_periods(tmp_path):
    examples = re.findall("`(.+?)`", section("Periods").split("\n\n")[0])
    assert examples
    for text in examples:
        path = save(tmp_path / "a.csv", [LINES, [text, "IT", "A", 5]])
        assert clean(read(path), "period") == [NOVEMBER], text


def test_the_extract(tmp_path):
    page = section("Taking costs from a trial balance", "guides/trial-balances.md")
    example = page.split("```")[1].removeprefix("toml")
    settings = tomllib.loads(example)["inputs"]["pools"]
    rows = "Account string,Debit,Credit\n1000,,9\n2000,,6\n6100-1,5,\n6110-2,7,1\n6240-1,4,\n"
    save(tmp_path / "ledger" / "tb 2026-11.csv", rows)
    table = read(tmp_path / settings.pop("path"), "pools", root=tmp_path, **settings)
    assert clean(table, "pool", "total") == [("IT", 11), ("Facilities", 4)]
    assert table.notes == ()
