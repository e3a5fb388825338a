"""The first rows of a file, as text, before anything is known of its columns."""

import codecs
import io
from pathlib import Path

from tieout.project.input_options import InputOptions
from tieout.reading.cells.columns import as_list
from tieout.reading.cells.keys import key_of
from tieout.reading.doubts.unread_columns import any_header
from tieout.reading.errors import UnreadableFile
from tieout.reading.sources.delimited import first_rows
from tieout.reading.sources.parquet import ParquetInput
from tieout.reading.sources.paths import InputFile
from tieout.reading.sources.workbook import first_rows_by_sheet
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.text import quoted
from tieout.setup.marks import Mark, Settings, for_trial
from tieout.setup.questions import Ask, BadAnswer, Question, answer
from tieout.storage import LocalPath
from tieout_transforms.problems import UsageError

Rows = list[list[str]]

MOST_ROWS = 20_000


def bare_spec(**settings: object) -> InputSpec:
    """Returns a spec that asks for no column, and has every one loaded."""
    options = InputOptions.model_validate({"path": "sample", **settings})
    schema = Schema({}, {}, {}, loads_column=any_header)
    return InputSpec("sample", options, Conventions((), "USD", "UTC"), schema)


def sample(path: Path, ask: Ask) -> tuple[dict[str, Rows], Settings]:
    """Returns the first rows of each sheet by its name, and the settings that reading them took.

    A file that is no workbook has one sheet, without a name. Raises `UnreadableFile`.
    """
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Give the path of a CSV, xlsx or parquet file.")
    try:
        kind = InputFile(LocalPath(path), path.name).format
    except KeyError:
        raise UnreadableFile(
            f"{path} is not a kind of file that is read. Save it as .parquet, .csv, .tsv or .xlsx."
        ) from None
    data, label, settings = path.read_bytes(), str(path), Settings()
    sheets: dict[str, list[list[object]]]
    if kind == "workbook":
        sheets = first_rows_by_sheet(data, label, MOST_ROWS)
    elif kind == "parquet":
        parquet = ParquetInput(io.BytesIO(data), label, bare_spec(), ())
        raw = parquet.raw_table(parquet.contents(None), [])
        columns = (as_list(column[:MOST_ROWS]) for column in raw.others.values())
        sheets = {"": [list(raw.header.names), *map(list, zip(*columns, strict=True))]}
    else:
        settings = _encoding(data, path.name, ask)
        rows = first_rows(data, label, bare_spec(**for_trial(settings)), MOST_ROWS)
        sheets = {"": list(map(list, rows))}
    return {name: [list(map(_text, row)) for row in own] for name, own in sheets.items()}, settings


def _text(cell: object) -> str:
    key = key_of(cell)
    return key if isinstance(key, str) else "" if key is None else " ".join(str(cell).split())


def _encoding(data: bytes, name: str, ask: Ask) -> Settings:
    """Returns the setting for a text file that is not UTF-8.

    Only a byte-order mark tells for certain.
    """
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return {"encoding": "utf-16"}
    try:
        data.decode()
    except UnicodeDecodeError as error:
        start = max(data.rfind(b"\n", 0, error.start) + 1, error.start - 30)
        line = data[start : error.start + 30].splitlines()[0].decode("cp1252", "replace")
    else:
        return {}

    def fitting(typed: str) -> str:
        try:
            data.decode(typed)
        except (LookupError, ValueError):
            raise BadAnswer(f"{name} cannot be read as {typed}.") from None
        return typed

    about = (
        f"{name} is not UTF-8. As cp1252, which Windows uses in the West, it has {quoted(line)}."
    )
    typed = answer(ask, Question("encoding", "Its encoding, such as cp1252", about), fitting)
    mark = Mark('the encoding of the file, such as "cp1252"', {"encoding": "latin-1"})
    return {"encoding": typed or mark}
