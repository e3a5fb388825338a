"""A project with a trial balance, a driver and a cascade, whose figures can be checked by eye."""

from tests.support.projects import ACCOUNTS
from tests.support.saved_files import save

OCTOBER = [["6100", "1000.00"], ["6150", "70.00"], ["6200", "500.00"], ["1000", "-1500.00"]]
NOVEMBER = [
    ["6100", "1800.00"],
    ["6120", "40.50"],
    ["6200", "600.00"],
    ["6200", "300.00"],
    ["8800", "12.34"],
    ["1000", "-2000.00"],
]
"""IT moves by 770.50 and HR by 400.00. 1000 is ignored, and 8800 is in no pool."""
HEADS = {"A": 123, "B": 1500, "BOARD": 9, "HR": 30, "IT": 71}


def group(books, figures="year_to_date", method="reciprocal", november=NOVEMBER, inputs=""):
    save(books.root / "tb 2026-10.csv", [["account", "total"], *OCTOBER])
    save(books.root / "tb 2026-11.csv", [["account", "total"], *november])
    heads = [["2026-09", *row] for row in HEADS.items()]
    save(books.root / "heads.csv", [["period", "unit", "value"], *heads])
    cascade = f"""
[cascade]
method = "{method}"
{'order = ["IT", "HR"]' if method == "step_down" else ""}
[pools.IT]
source = {{ unit = "IT" }}
[pools.HR]
source = {{ unit = "HR" }}
"""
    text = f"""currency = "USD"
year_starts = 1
{ACCOUNTS}
[inputs]
{inputs}
[inputs.pools]
path = "tb {{period}}.csv"
figures = "{figures}"
accounts = {{ IT = "61*", HR = "62*" }}
ignore_accounts = ["1*"]
[drivers]
headcount = {{ path = "heads.csv", label = "heads" }}
[stacks.people]
pools = ["IT", "HR"]
driver = "headcount"
exclude = {{ unit = ["BOARD"] }}
{cascade if method else ""}"""
    save(books.root / "tieout.toml", text)
    return books
