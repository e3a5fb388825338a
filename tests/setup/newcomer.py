"""Someone who has some files, and sets a project up from them."""

import tomllib

from typer.testing import CliRunner

from tests.support.projects import ScratchProject
from tests.support.saved_files import save
from tieout.project.validation import left_to_fill_in
from tieout.setup.new_project import set_up
from tieout_flows.cli import app

TB = """Trial balance as at 30 November 2026
Amounts in EUR
Account,Account name,Debit,Credit
1000,Bank,800.00,
4000,Sales,,"2,400.50"
6100,Hosting,"1,000.00",
6110,Software,200.00,
6200,Recruiting,400.50,
Total,,"2,400.50","2,400.50"
"""
STAFF = """Employee ID,Department,Hire date
1,A,2020-01-15
2,B,2021-03-01
3,A,2024-06-30
4,A,2025-02-01
"""
HEADS = "Department,Headcount\nA,3\nB,1\n"
USUAL = {
    "figures": "own amounts",
    "currency": "USD",
    "period": "2026-11",
    "pool": "IT = 61*",
    "allocation_account": "8900-{unit}",
    "pool_account": "8999",
    "rounding_differences_account": "7990",
}
JOURNAL = ["allocation_account", "pool_account", "rounding_differences_account"]


class Newcomer:
    def __init__(self, home):
        self.home, self.folder = home, home / "books"
        self.questions = []

    def saved(self, files):
        """The paths of some files, given by their names. A name may follow its kind."""
        paths = []
        for given, content in files.items():
            kind, mark, name = given.rpartition("=")
            paths.append(f"{kind}{mark}{save(self.home / 'own' / name, content)}")
        return paths

    def answers(self, files, period_given=None, **answers):
        """Sets the project up. Each answer is by its question's code: what is typed, or some words
        of a choice, or a list of them. Any other question is left for later."""
        left = {c: [*a] if isinstance(a, list) else [a] for c, a in (USUAL | answers).items()}

        def ask(question):
            self.questions.append(question)
            typed = left[question.code].pop(0) if left.get(question.code) else ""
            found = [n for n, text in enumerate(question.choices, 1) if typed and typed in text]
            return str(found[0]) if found else typed

        self.written = set_up(self.folder, self.saved(files), ask, period_given)
        return ScratchProject(self.folder)

    def runs(self, files, *words):
        """The command, without a terminal."""
        sources = [word for path in self.saved(files) for word in ("--from", path)]
        arguments = ["init", str(self.folder), *sources, *words]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    @property
    def asked(self):
        """The codes of the questions, but for those that every project gets."""
        codes = (each.code for each in self.questions)
        return [code for code in codes if code not in ("pool", *JOURNAL)]

    @property
    def text(self):
        return (self.folder / "tieout.toml").read_text(encoding="utf-8")

    @property
    def settings(self):
        return tomllib.loads(self.text)

    @property
    def marked(self):
        """The keys that are left to fill in."""
        return {".".join(map(str, key)) for key, _ in left_to_fill_in(self.settings)}
