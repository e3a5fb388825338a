"""The manual's commands, output, settings and code are run as they are written."""

import io
import os
import re
import shlex
import subprocess
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import get_args

import pandas as pd
import pexpect
import pytest
from pydantic import BaseModel
from typer.testing import CliRunner

import tieout
from docs.reference import generate
from tests.support.projects import FIVE_UNITS, ROOT, TIEOUT
from tieout.example import Example, write_example
from tieout.project.file import ProjectFile
from tieout.project.validation import validated
from tieout_flows.cli import app

PAGES = sorted((ROOT / "docs").rglob("*.md"))
PATH = os.pathsep.join([str(Path(TIEOUT).parent), os.environ["PATH"]])
# That page's training script needs JAX, and is run by the training tests.
TRAINING = "models.md"
# The project that a page's commands run in, if not the example. `books` is an empty folder.
PROJECTS = {"group.md": "group", "set-up.md": "blank", "model-output.md": "books"}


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


def run_on_terminal(command, answers, folder):
    """What a command prints on a pseudo-terminal, where it is given an answer at each prompt."""
    environment = os.environ | {"TERM": "dumb"}
    child = pexpect.spawn(
        TIEOUT, shlex.split(command)[1:], 300, cwd=folder, env=environment, encoding="utf-8"
    )
    child.logfile_read = output = io.StringIO()
    for answer in answers:
        child.expect_exact("\n> ")
        child.sendline(answer)
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 0, output.getvalue()
    return output.getvalue()


@pytest.fixture
def blank(books):
    write_example(books.root, example=Example.blank)
    return books


@pytest.mark.slow
@pages_with("sh", "console", but=[TRAINING])
def test_commands_run_and_print_what_is_shown(page, request, prefect_server):
    example = request.getfixturevalue(PROJECTS.get(page.name, "example"))
    whole = page.read_text(encoding="utf-8")
    for name, text in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", whole, re.M | re.S):
        (example.root / name).write_text(text, encoding="utf-8")
    for language, text in blocks(page, "sh", "console"):
        output, printed = "", []
        for line in filter(None, text.replace("\\\n", "").splitlines()):
            if language == "sh" or line.startswith("$ "):
                if line.endswith(" ID"):
                    line = line.removesuffix("ID") + re.findall(r"\b[0-9a-f]{12}\b", output)[-1]
                command, answers = line.removeprefix("$ "), re.findall(r"(?m)^> ?(.*)", text)
                if answers:
                    output = run_on_terminal(command, answers, example.root)
                else:
                    output = run(command, example.root)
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


@pages_with("python")
def test_code_runs_and_its_assertions_hold(page, example, prefect_server):
    folder = example.root.rename(example.root.with_name("books")).parent
    for _, text in blocks(page, "python"):
        if "import jax" in text:
            continue
        with chdir(folder):
            exec(compile(text, page.name, "exec"), {"__name__": __name__})


def figures(row):
    return [float(each.replace(",", "")) for each in re.findall(r"-?[\d,]+\.\d\d\b", row)]


def test_the_readmes_five_units_are_the_examples(example):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    lines = example.json("preview", "2026-11", "--pool", "IT")["lines"]
    for field in ("model", "posted"):
        amounts = [float(line[field]) for line in lines if line["kind"] == "allocation"]
        row = re.search(rf"^\| {field.title()} .*", readme, re.M)[0]
        assert figures(row) == [*amounts, round(sum(amounts), 2)]


def test_each_stack_charges_the_five_units_what_its_row_says():
    page = (ROOT / "docs/guides/sharing-costs.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\|[^|]+\| `(\{ site.*?)` \|(.*)", page, re.M)
    assert len(rows) == 4
    model = pd.DataFrame(FIVE_UNITS.items(), columns=["unit", "amount"])
    for site, row in rows:
        lines = tieout.reconcile(
            model.assign(pool="IT", variance=[1, 1, 96, 1, 1]),
            pd.DataFrame({"pool": ["IT"], "total": [4_812_600]}),
            currency="USD",
            stack=tomllib.loads(f"sites = [{site}]"),
        )
        shown = lines["unit"].isin(["BU-1", "BU-3"]) | (lines["kind"] == "plug")
        assert figures(row) == (lines["posted_minor"][shown] / 100).tolist()


@pytest.mark.parametrize("name", generate.PAGES)
def test_the_generated_reference_is_current(name):
    written = (ROOT / "docs/reference" / name).read_text(encoding="utf-8")
    assert written == generate.text_of(name), "run `make docs`"


def test_the_reference_has_every_table_of_settings():
    def models(kind):
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            kind.model_rebuild()
            yield kind
            inner = [field.annotation for field in kind.model_fields.values()]
        else:
            inner = get_args(kind)
        for each in inner:
            yield from models(each)

    missing = set(models(ProjectFile)) - set(generate.SETTINGS_TABLES.values())
    # A site's options are in the background, and that extract takes those of any input.
    assert {each.__name__ for each in missing} == {"Site", "GLExtractOptions"}


def test_links_lead_somewhere_and_the_index_lists_every_page():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("benchmarks/**/*.md"), *PAGES]:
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
    index = (ROOT / "docs/README.md").read_text(encoding="utf-8")
    names = [page.relative_to(ROOT / "docs").as_posix() for page in PAGES]
    assert [name for name in names if f"({name})" not in index] == ["README.md"]
