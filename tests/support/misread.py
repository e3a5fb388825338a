"""A project of one pool, IT, whose files a test replaces, and what its close makes of them."""

import json
import re
import tomllib

from tests.support.projects import ACCOUNTS, said
from tests.support.saved_files import LINES, NOVEMBER, TOTALS, save

SHARES = 'sites = [{ site = "shares" }]'
MODEL = [LINES, [NOVEMBER, "IT", "A", 3], [NOVEMBER, "IT", "B", 1]]
TOTAL = [TOTALS, [NOVEMBER, "IT", 1000]]
EXTRACT = {"period": NOVEMBER, "figures": "movement", "accounts": {"IT": "6*"}}


def toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def write(books, stack=SHARES, top="", accounts=ACCOUNTS, **inputs):
    """Each input is its file's name, its content and optionally its settings."""
    inputs = {"allocations": ("a.csv", MODEL), "pools": ("p.csv", TOTAL), **inputs}
    entries = []
    for role, (name, content, *settings) in inputs.items():
        if content is not None:
            save(books.root / name, content)
        given = {"path": name, **(settings[0] if settings else {})}
        entries.append(f"{role} = {toml({k: v for k, v in given.items() if v is not None})}")
    currency = "" if "currency" in top else 'currency = "USD"'
    tables = "\n".join(["[inputs]", *entries, accounts, "[stacks.default]", stack])
    save(books.root / "tieout.toml", f"{currency}\n{top}\n{tables}\n")
    return books


def charged(books, **project):
    """What each line is charged, in major units."""
    outcome = write(books, **project).preview()
    assert not outcome.problems, said(outcome.problems)
    lines = outcome.close.journal.query("kind == 'allocation'")
    return (lines["posted_minor"] / 100).tolist()


def total(books, **project):
    return round(sum(charged(books, **project)), 2)


def refused(books, **project):
    outcome = write(books, **project).preview()
    assert outcome.status == "refused"
    return said(outcome.problems)


def warned(books, **project):
    outcome = write(books, **project).preview()
    assert not outcome.problems, said(outcome.problems)
    return said(outcome.warnings)


def lines(*amounts, names="ABCDEFGHIJKLMNOP"):
    return [LINES, *([NOVEMBER, "IT", *pair] for pair in zip(names, amounts, strict=False))]


def codes(books, **project):
    """Those of the problems that refuse the close."""
    return [each.code for each in write(books, **project).preview().problems]


def offered(message, setting):
    """What a message offers for a setting, as settings."""
    value = r"(\[.*?\](?=[ ,.;:]|$)|\{ .*? \}|\"[^\"]*\"|[\w.]*\w)"
    return tomllib.loads(re.search(rf"\b{setting} = {value}", message)[0])
