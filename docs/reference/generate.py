"""Writes the reference pages whose facts are in the code. `make docs` runs it."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import time, timedelta
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from tieout.project import export_layouts, file, input_options, ledger_options, operations
from tieout.project.changes import Change
from tieout.project.json_schema import setting_descriptions
from tieout_expectations import codes
from tieout_expectations.on_accounts import ON_ACCOUNTS, ON_READ_BACK
from tieout_expectations.on_cascade import ON_FLOWS, ON_ROUTES
from tieout_expectations.on_entities import ON_GROUP, ON_INTERCOMPANY
from tieout_expectations.on_inputs import ON_INPUTS
from tieout_expectations.on_journal import ON_JOURNAL, ON_SITES
from tieout_expectations.on_ledger import ON_LEDGER
from tieout_expectations.on_steps import ON_OVERRIDES, ON_STEPS
from tieout_expectations.warnings import WARNINGS
from tieout_flows.cli import app
from tieout_transforms.config import cascade, custom_suite, entities, settings, stack
from tieout_transforms.config import warning_options as warnings

SETTINGS_TABLES: dict[str, type[BaseModel]] = {
    "The top of the file": file.ProjectFile,
    "`[accounts]`": settings.Accounts,
    "`[accounts.natural]`": settings.NaturalAccounts,
    "`[inputs]`": file.InputsTable,
    "Each input or driver": input_options.InputOptions,
    "An input's `split`": input_options.Split,
    "`[drivers.NAME]`": input_options.DriverSettings,
    "A driver from a table of its own": input_options.DriverOptions,
    "A driver from the ledger": input_options.LedgerDriverOptions,
    "`[stacks.NAME]`": stack.Stack,
    "`[pools.NAME]`": cascade.PoolOptions,
    "`[cascade]`": cascade.Cascade,
    "`[entities]`": entities.Entities,
    "`[[changes]]`": Change,
    "`[warnings]`": warnings.Warnings,
    "`[[warnings.acknowledged]]`": warnings.Acknowledgement,
    "`[[expectations]]`": custom_suite.Suite,
    "`[controls]`": file.ControlsTable,
    "`[ledger]`": ledger_options.LedgerOptions,
    "`[reports]`": file.ReportsTable,
    "`[schedule]`": operations.Schedule,
    "`[[schedule.export]]`": operations.ScheduledExport,
    "`[notify]`": operations.Notify,
    "`[prefect]`": operations.PrefectOptions,
    "`[export]`": export_layouts.ExportOptions,
    "`[export.layouts.NAME]`": export_layouts.Layout,
    "`[export.beancount]`": export_layouts.BeancountOptions,
}


def settings_page() -> list[str]:
    parts = [
        "# Settings",
        "This page lists every key of the project file, `tieout.toml`. An unknown key is an error. "
        "Paths are relative to the file, and may use [variables](../guides/storage.md#variables). "
        "An entry of `[inputs]` or `[drivers]` is either a path or a table of settings. "
        "[The arithmetic](../background/arithmetic.md#sites) lists the options of each site.",
        "To have an editor check the file, save the output of `tieout schema` as "
        "`tieout.schema.json`, and begin the file with `#:schema ./tieout.schema.json`.",
    ]
    for title, model in SETTINGS_TABLES.items():
        model.model_rebuild()
        words = setting_descriptions(model)
        shared = [each for each in SETTINGS_TABLES.values() if each in model.__bases__]
        rows = [
            (f"`{key}`", _default(field), words[key] + _choices(field.annotation))
            for name, field in model.model_fields.items()
            # A suite's content is read from its file, and is never written in the project file.
            if (key := field.alias or name) != "content"
            and not any(name in each.model_fields for each in shared)
        ]
        parts += [f"## {title}", _table(["Key", "Default", "Meaning"], rows)]
    return parts


def _default(field: FieldInfo) -> str:
    match value := field.default:
        case _ if field.is_required():
            return "Required"
        case time():
            value = f"{value:%H:%M}"
        case timedelta():
            minutes = value // timedelta(minutes=1)
            value = f"{minutes}m" if minutes % 60 else f"{minutes // 60}h"
    is_shown = isinstance(value, str | int | float) or (
        isinstance(value, tuple) and len(value) == 1
    )
    return f"`{json.dumps(value)}`" if is_shown and value != "" else ""


def _choices(annotation: Any) -> str:
    def literals(kind: Any) -> list[Any]:
        if get_origin(kind) is Literal:
            return list(get_args(kind))
        return [each for part in get_args(kind) for each in literals(part)]

    found = [f"`{json.dumps(each)}`" for each in literals(annotation)]
    return f" The choices are {', '.join(found[:-1])} and {found[-1]}." if len(found) > 1 else ""


def commands_page() -> list[str]:
    parts = [
        "# Commands",
        "A command works on the project that `--project` names, as a folder or a project file. "
        "Without that option it takes `TIEOUT_PROJECT`, or else the nearest `tieout.toml` at or "
        "above the current folder. A period is a month such as `2026-11`, or a fiscal period such "
        "as `2026-P11`. [Output](output.md) describes `--format` and the exit statuses. "
        "`tieout --install-completion` lets the shell complete commands.",
    ]
    commands: Any = typer.main.get_command(app)
    for name, command in commands.commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        names = [(each.metavar or each.name.upper(), each.required) for each in arguments]
        usage = " ".join(word if required else f"[{word}]" for word, required in names)
        rows = [
            (f"`{label}`", words.replace("  [", " ["))
            for each in command.params
            if each not in arguments and each.name not in ("project", "format", "debug")
            for label, words in [each.get_help_record(typer.Context(command))]
        ]
        parts += [f"## {name}", f"`{f'tieout {name} {usage}'.strip()}`: {command.help}"]
        parts += [_table(["Option", "Meaning"], rows)] if rows else []
    return parts


def checks_page() -> list[str]:
    parts = [
        "# Checks",
        "A close posts nothing unless every blocking check holds, and no setting removes one. "
        "Each check is recomputed from the inputs and the journal as a table of whole numbers, "
        "which Great Expectations judges. A check that cannot be carried out has failed. One that "
        "has nothing to apply to, such as bounds in a close without any, is left out.",
    ]
    groups: dict[str, list[Any]] = {
        "On the inputs": [*ON_INPUTS],
        "On the journal": [*ON_SITES, *ON_JOURNAL],
        "With overrides, prices and true-ups": [*ON_OVERRIDES, *ON_STEPS],
        "By natural account": [*ON_ACCOUNTS, *ON_READ_BACK],
        "In a cascade": [*ON_ROUTES, *ON_FLOWS],
        "Across entities": [*ON_GROUP, *ON_INTERCOMPANY],
        "Against the ledger": [*ON_LEDGER],
        "Warnings": [*WARNINGS],
    }
    for title, checks in groups.items():
        rows = [(f"`{each.name}`", each.rule) for each in checks]
        parts += [f"## {title}", _table(["Check", "Rule"], rows)]
    return [
        *parts,
        "A warning stops nothing unless you [block on it](../guides/closing.md#warnings).",
    ]


def codes_page() -> list[str]:
    parts = [
        "# Codes",
        "Every problem and warning has a `message`, which gives the place and the remedy, and a "
        "`code`. The wording may change between releases and the code does not, so use the code in "
        "scripts and under `[warnings]`. A finding whose code is not listed here has the name of "
        "its [check](checks.md) as its code.",
    ]
    groups = {
        "Refusals of a file": codes.FILE_REFUSALS,
        "Refusals of a cell or a row": codes.ROW_REFUSALS,
        "Refusals of an input or a true-up": codes.INPUT_REFUSALS,
        "Warnings": codes.ROW_WARNINGS | codes.LEDGER_WARNINGS,
        "Refusals by the ledger": codes.LEDGER_REFUSALS,
        "Exports and other commands": codes.COMMAND_PROBLEMS,
    }
    for title, causes in groups.items():
        rows = [(f"`{code}`", cause) for code, cause in causes.items()]
        parts += [f"## {title}", _table(["Code", "Cause"], rows)]
    return parts


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([each.replace("|", "\\|") for each in line] for line in lines)
    return "\n".join(f"| {' | '.join(each)} |" for each in cells)


PAGES: dict[str, Callable[[], list[str]]] = {
    "settings.md": settings_page,
    "commands.md": commands_page,
    "checks.md": checks_page,
    "codes.md": codes_page,
}


def text_of(name: str) -> str:
    """Returns what a page should now hold."""
    notice = (
        "<!-- `make docs` writes this page from the code. Edit the code, and not this page. -->"
    )
    return "\n\n".join([notice, *PAGES[name]()]) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        Path(__file__).with_name(page).write_text(text_of(page), encoding="utf-8")
