"""A US pool that is charged to Japan, at the rates of a file that a test writes."""

from tests.support.groups import write
from tests.support.misread import toml
from tests.support.projects import said
from tests.support.saved_files import save

TO_JAPAN = {"IT": (1000, "US", {"JP1": 1})}
STACK = '[stacks.default]\nsites = [{ site = "shares" }]\n'


def with_rates(books, text, tables="", **settings):
    file = write(books, TO_JAPAN, tables=STACK + tables).root / "tieout.toml"
    save(books.root / "own rates.csv", text)
    lines = [each for each in file.read_text().splitlines() if not each.startswith("rates =")]
    lines.insert(
        lines.index("[inputs]") + 1, f"rates = {toml({'path': 'own rates.csv'} | settings)}"
    )
    save(file, "\n".join(lines))
    return books


def yen(outcome):
    assert not outcome.problems, said(outcome.problems)
    return outcome.lines["local_minor"][0]
