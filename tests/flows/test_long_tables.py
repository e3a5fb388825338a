"""Tables that are printed a column at a time read as the standard library would write them."""

import csv
import io
import json

import pandas as pd
import pytest

from tests.support.exported import AWKWARD
from tieout.spreadsheet_text import escape_formula
from tieout_flows.cli.app import Format
from tieout_flows.cli.views.output import write_frame


@pytest.mark.parametrize("times", [0, 1, 6_000])
def test_csv_and_json(capsys, times):
    rows = [{"=unit": each, "posted": "-1.50"} for each in (*AWKWARD, "a\rb", None)] * times
    frame = pd.DataFrame(rows, columns=["=unit", "posted"], dtype="str")

    write_frame(frame, Format.json, ["posted"])
    assert capsys.readouterr().out == json.dumps(rows, ensure_ascii=False) + "\n"
    write_frame(frame, Format.csv, ["posted"])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out, newline=""))) == [
        ["'=unit", "posted"],
        *([escape_formula(each["=unit"] or ""), "-1.50"] for each in rows),
    ]
