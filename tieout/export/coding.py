"""Finds the layout that lines were exported with, which their reversal and any repeat must
follow."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from tieout.export.export_lines import ExportLines
from tieout.export.recover_layout import recover_layout
from tieout.export.register import Manifest, SentBatch
from tieout.open_project import OpenProject
from tieout.project.export_layouts import Layout


def with_coding_of(today: Layout, then: Layout) -> Layout:
    """Returns today's layout, changed so that each line gets the accounts and columns that it had
    then."""
    coded = then.coding_headers
    # A column that has been added since had nothing then.
    columns = today.columns | {each: then.columns.get(each, "") for each in today.coding_headers}
    columns |= {each: then.columns[each] for each in coded if then.columns[each] or each in columns}
    if columns.keys() == today.columns.keys():
        changed = {each for each in columns if columns[each] != today.columns[each]}
        # Whether a column belongs to the journal decides what a pool's credit has in it.
        varying = {each for each in coded if "{" in then.columns[each]} | changed & {*then.columns}
        with suppress(ValidationError):
            return _merged_layout(today, then, columns, varying)
    return _merged_layout(today, then, then.columns, {*today.columns, *then.columns})


def layout_sent_with(
    project: OpenProject, format: str, sent: SentBatch, today: Layout | None
) -> Layout | None:
    """Returns the layout of a recorded batch's new lines.

    None if it had none, or that cannot be known.
    """
    if not sent.export:
        return None
    ledger, id = project.ledger, sent.batch.posting
    manifest = Manifest.of(ledger, sent.export)
    if manifest.layouts:
        return manifest.layouts[sent.position]
    if not today:
        return None
    (entry,) = (each for each in ledger.history().postings() if each.id == id)
    hashes = {each.sha256 for each in manifest.files if each.posting == id}
    posting = ExportLines.of(ledger.posting(entry))
    return recover_layout(format, today, posting, hashes, project.file.dimensions)


def _merged_layout(
    today: Layout, then: Layout, columns: dict[str, str], as_then: set[str]
) -> Layout:
    changes: dict[str, Any] = {"columns": columns}
    changes |= then.model_dump(include={"accounts", "entities", "formerly", "defaults"})
    if columns.keys() != today.columns.keys():
        changes |= then.model_dump(include={"header", "first_row_only"})
    changes["max_length"] = {h: most for h, most in today.max_length.items() if h in columns}
    for key in ("journal_columns", "file_columns"):
        now, before = getattr(today, key), getattr(then, key)
        changes[key] = [
            each
            for each in dict.fromkeys([*now, *before])
            if each in (before if each in as_then else now)
        ]
    if not changes["journal_columns"]:
        changes["first_row_only"] = False
    return Layout.model_validate(today.model_dump() | changes)
