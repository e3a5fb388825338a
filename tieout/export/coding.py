"""The layout that lines went out with, which their reversal and any repeat must follow."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

from pydantic import ValidationError

from tieout.export.outgoing import Outgoing, field_of
from tieout.export.register import Manifest, Sent
from tieout.export.vendor import Vendor
from tieout.open_project import OpenProject
from tieout.project.export_layouts import Layout
from tieout.project.vendor_layouts import VENDORS
from tieout.storage.durable import sha256
from tieout_transforms.problems import Refused, UsageError

_MOST_CANDIDATES = 64


def following(today: Layout, then: Layout) -> Layout:
    """Today's layout, changed so that each line is coded as it was then."""
    coded = then.coding_headers
    # A column that has been added since had nothing then.
    columns = today.columns | {each: then.columns.get(each, "") for each in today.coding_headers}
    columns |= {each: then.columns[each] for each in coded if then.columns[each] or each in columns}
    if columns.keys() == today.columns.keys():
        changed = {each for each in columns if columns[each] != today.columns[each]}
        # Whether a column belongs to the journal decides what a pool's credit has in it.
        varying = {each for each in coded if "{" in then.columns[each]} | changed & {*then.columns}
        with suppress(ValidationError):
            return _with(today, then, columns, varying)
    return _with(today, then, then.columns, {*today.columns, *then.columns})


def went_with(project: OpenProject, format: str, sent: Sent, today: Layout | None) -> Layout | None:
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
    posting = Outgoing.of(ledger.posting(entry))
    return _recovered(format, today, posting, hashes, project.file.dimensions)


def _recovered(
    name: str, today: Layout, posting: Outgoing, hashes: set[str], dimensions: Sequence[str]
) -> Layout | None:
    """Returns the layout of an export in ledger format 1, which kept only its files' hashes: a
    likely one that gives those very files again."""
    for layout in islice(_candidates(name, today, posting, dimensions), _MOST_CANDIDATES):
        with suppress(Refused, UsageError):
            files = Vendor(name, layout, dimensions).files(posting)
            if {sha256(content) for _, content in files} == hashes:
                return layout
    return None


def _with(today: Layout, then: Layout, columns: dict[str, str], as_then: set[str]) -> Layout:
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


def _candidates(
    name: str, today: Layout, posting: Outgoing, dimensions: Sequence[str]
) -> Iterator[Layout]:
    """Today's and the built-in layout, less what they have gained, under earlier dimensions."""
    bases = [today, *([Layout.model_validate(VENDORS[name])] if name in VENDORS else [])]
    added = [each for each in dimensions if each not in posting.dimensions]
    gone = [each for each in posting.dimensions if each not in dimensions]
    blank = dict.fromkeys([*dimensions, *gone], "")
    gained = {"accounts", "formerly", "defaults", "journal_columns", "file_columns", "max_length"}
    gained |= {"header", "encoding", "first_row_only"}
    for base in bases:
        named = [each for each in added if base.headers_with(field_of(each))]
        for olds in product(*([*gone, each] for each in named)):
            columns = _dynamics_before(base.columns) if name == "dynamics365" else base.columns
            for new, old in zip(named, olds, strict=True):
                words = f"{{{field_of(new)}}}", f"{{{field_of(old)}}}"
                columns = {header: each.replace(*words) for header, each in columns.items()}
            for defaults in ({}, blank):
                given = base.model_dump(exclude=gained) | {"columns": columns, "defaults": defaults}
                with suppress(ValidationError):
                    yield Layout.model_validate(given)


def _dynamics_before(columns: dict[str, str]) -> dict[str, str]:
    """It had an empty batch number, and a line's own words under DESCRIPTION."""
    rest = {header: each for header, each in columns.items() if header != "TEXT"}
    return {"JOURNALNAME": "", "JOURNALBATCHNUMBER": ""} | rest | {"DESCRIPTION": columns["TEXT"]}
