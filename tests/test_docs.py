"""The manual's commands, output, settings and code are run as they are written."""

import os
import re
import shlex
import subprocess
import tomllib
from contextlib import chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support.projects import ROOT, TIEOUT
from tieout.project.file import ProjectFile, validated
from tieout_expectations.on_cascade import ON_FLOWS, ON_ROUTES
from tieout_expectations.on_entities import ON_GROUP, ON_INTERCOMPANY
from tieout_expectations.on_inputs import ON_INPUTS
from tieout_expectations.on_journal import ON_JOURNAL, ON_SITES
from tieout_expectations.warnings import WARNINGS
from tieout_flows.cli import app

PAGES = sorted((ROOT / "docs").glob("*.md"))
PATH = os.pathsep.join([str(Path(TIEOUT).parent), os.environ["PATH"]])
# That page needs JAX, and is run by the training tests.
TRAINING = "training.md"


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, text) for language, text in found if language in languages]


def pages_with(*languages, but=()):
    pages = [page for page in PAGES if blocks(page, *languages) and page.name not in but]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


def run(command, folder):
    """What a command prints. It must end with status 0, or the one that its comment gives."""
    status = int(found[1]) if (found := re.search(r"# status (\d)", command)) else 0
    words = shlex.split(command, comments=True)
    if words[0] == "tieout" and "$(" not in command:
        with chdir(folder):
            result = CliRunner().invoke(app, words[1:])
        assert result.exit_code == status, f"{command}\n{result.output}"
        return result.output
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | {"PATH": PATH},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, f"{command}\n{done.stderr}"
    return done.stdout


@pages_with("sh", "console", but=[TRAINING])
def test_commands_run_and_print_what_is_shown(page, request, prefect_server):
    example = request.getfixturevalue("group" if page.name == "group.md" else "example")
    for language, text in blocks(page, "sh", "console"):
        printed = []
        for line in filter(None, text.replace("\\\n", "").splitlines()):
            if language == "sh" or line.startswith("$ "):
                output = run(line.removeprefix("$ "), example.root)
                printed = [" ".join(each.split()) for each in output.splitlines()]
            else:
                pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
                assert any(re.fullmatch(pattern, each) for each in printed), (line, printed)


@pages_with("toml")
def test_settings_are_valid(page):
    base = """
        currency = "USD"
        inputs = { allocations = "allocations" }
        accounts = { allocation = "1", pool = "2", rounding_differences = "3" }
    """
    for _, text in blocks(page, "toml"):
        given = tomllib.loads(base)
        for key, value in tomllib.loads(text).items():
            given[key] = given.get(key, {}) | value if isinstance(value, dict) else value
        given["expectations"] = [each | {"content": {}} for each in given.get("expectations", [])]
        validated(ProjectFile, given, page.name)


@pages_with("python", but=[TRAINING])
def test_code_runs_and_its_assertions_hold(page, example, prefect_server):
    folder = example.root.rename(example.root.with_name("books")).parent
    for _, text in blocks(page, "python"):
        with chdir(folder):
            exec(compile(text, page.name, "exec"), {"__name__": __name__})


def test_every_expectation_is_listed_with_its_rule():
    page = (ROOT / "docs" / "controls.md").read_text(encoding="utf-8")
    for each in [
        *ON_INPUTS,
        *ON_SITES,
        *ON_JOURNAL,
        *ON_ROUTES,
        *ON_FLOWS,
        *ON_GROUP,
        *ON_INTERCOMPANY,
        *WARNINGS,
    ]:
        assert f"| `{each.name}` | {each.rule} |" in page


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in [ROOT / "README.md", *PAGES]:
        for path, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                ]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in readme] == []
