"""Finds the Delta, Iceberg or Hudi table that a file lies in.

Such a table keeps the files of rows that were deleted or replaced, and only its log says which
files count. So none of them may be read as a plain file.
"""

import re
from pathlib import PurePath

from tieout.reading.errors import UnreadableFile
from tieout.reading.sources.folders import Folders
from tieout.reading.spec import InputSpec
from tieout.reading.text import as_setting

DELTA_LOG = "_delta_log"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ICEBERG_METADATA = re.compile(
    rf"(v\d+|(v?\d+-)?{_UUID})(\.\w+)?\.metadata\.json(\.gz)?|version-hint\.text|snap-\d+-.*\.avro"
)
"""The names that Iceberg's catalogs give, so that any other `metadata` folder is not a table's."""


class LakehouseTables:
    """Finds lakehouse tables during one search, looking at each folder only once."""

    def __init__(self, folders: Folders, spec: InputSpec) -> None:
        self._folders, self._spec = folders, spec
        self._refusals: dict[PurePath, UnreadableFile | None] = {}

    def refusal(self, name: PurePath) -> UnreadableFile | None:
        """Returns the refusal of a file that lies at any depth inside a table, or else None."""
        for folder in self._folders.ancestors(name):
            if folder not in self._refusals:
                self._refusals[folder] = self._refusal_of(folder)
            if refusal := self._refusals[folder]:
                return refusal
        return None

    def _refusal_of(self, folder: PurePath) -> UnreadableFile | None:
        folders, spec = self._folders, self._spec
        setting = "`url` and `query`"
        if folders.has_folder(folder, DELTA_LOG):
            kind, setting = "a Delta", f"delta = {as_setting(folders.label(folder))}"
        elif folders.has_folder(folder, ".hoodie"):
            kind = "a Hudi"
        elif folders.has_folder(folder, "metadata") and any(
            map(_ICEBERG_METADATA.fullmatch, folders.names_in(folder / "metadata"))
        ):
            kind = "an Iceberg"
        else:
            return None
        export = "export its rows as plain parquet to a folder outside it"
        remedy = spec.remedy(f"{setting} in place of `path`", export)
        if spec.name == "general_ledger":  # `match` is given a file, and takes no such setting
            remedy = f"{export.capitalize()}."
        return UnreadableFile(
            f"{folders.label(folder)} is {kind} table, whose files include deleted rows. {remedy}"
        )
