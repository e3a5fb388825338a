"""Doubts rates that may be for 100 or 1,000 of a currency, as central banks quote the yen."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from tieout.reading.doubts.unread_columns import UnreadColumn
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.text import as_setting, quoted
from tieout_transforms.exact import keys
from tieout_transforms.problems import Problem

_ONE = re.compile(r"1(?:[.,]0{1,2})?|0")
_UNITS = re.compile(r"(?:[^\W\d]{1,3} |/)?1(?:[,.' ]?0)+(?: \w+)?")
_IN_WORDS = re.compile(r"(?<![\d.,/-])1(?:00|[,.' ]?000|0[,.' ]?000)(?![\d/-]|[.,]\d)")


def units_unread(
    file: FileRows, spec: InputSpec, columns: Iterable[UnreadColumn]
) -> Iterator[Problem]:
    """Refuses a column that holds only powers of ten, and a title or a header that has one."""
    for column in columns:
        units = [each for each in column.values if not _ONE.fullmatch(each)]
        if units and all(map(_UNITS.fullmatch, units)):
            remedy = spec.read_or_ignore("per", column.name, column.where)
            if "per" in file.rows:
                remedy = spec.remedy(column.ignoring, "multiply the rates by it")
            yield Problem(
                f"{file.label}: {column.label} is not read, and has {quoted(units[0])}, "
                f"which may be how many of `from` a rate is for. {remedy}",
                code="column_unread",
            )
    header = file.header
    own = (header.name(at[0]) for at in header.found.values())
    for text in chain(own, *header.titles) if "per" not in file.rows else ():
        if (found := _IN_WORDS.search(text)) and not keys.matches(text, spec.options.ignore_titles):
            per = re.sub(r"\D", "", found[0])
            setting = (
                f"constants = {{ per = {per} }} if each rate is for {per} of `from`, or "
                f"ignore_titles = [{as_setting(text)}] if it is for one"
            )
            remedy = spec.remedy(setting, "give the rates a column `per`")
            yield Problem(
                f"{file.label}: {quoted(text)} may say that a rate is for {found[0]} units. "
                f"{remedy}",
                code="scale_stated",
            )
