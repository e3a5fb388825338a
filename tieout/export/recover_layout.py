"""Recovers the layout of an export in ledger format 1, which recorded only its files' hashes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product

from pydantic import ValidationError

from tieout.export.export_lines import ExportLines, field_of
from tieout.export.vendor import LayoutFormat
from tieout.project.export_layouts import Layout
from tieout.project.vendor_layouts import VENDORS
from tieout.storage.durable import sha256
from tieout_transforms.problems import Refused, UsageError

_MOST_CANDIDATES = 64


def recover_layout(
    name: str, today: Layout, posting: ExportLines, hashes: set[str], dimensions: Sequence[str]
) -> Layout | None:
    """Returns a likely layout that gives files with exactly these hashes, or None if none does."""
    for layout in islice(_candidates(name, today, posting, dimensions), _MOST_CANDIDATES):
        with suppress(Refused, UsageError):
            files = LayoutFormat(name, layout, dimensions).files(posting)
            if {sha256(content) for _, content in files} == hashes:
                return layout
    return None


def _candidates(
    name: str, today: Layout, posting: ExportLines, dimensions: Sequence[str]
) -> Iterator[Layout]:
    """Yields today's layout and the built-in one, without the settings that format 1 lacked, and
    under any earlier dimensions."""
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
    """Returns the columns that the Dynamics 365 layout had in format 1: an empty batch number, and
    a line's description under DESCRIPTION."""
    rest = {header: each for header, each in columns.items() if header != "TEXT"}
    return {"JOURNALNAME": "", "JOURNALBATCHNUMBER": ""} | rest | {"DESCRIPTION": columns["TEXT"]}
