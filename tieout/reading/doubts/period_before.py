"""Compares a file of the pools with that of the period before, to find one that is a copy or is cut
short."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from tieout.reading.doubts.duplicates import is_part
from tieout.reading.spec import InputSpec
from tieout.reading.tables.extract_rows import DATED_ENTRY
from tieout.reading.tables.total_labels import other_words
from tieout.reading.text import as_setting
from tieout.storage.durable import sha256
from tieout_transforms.causes import about_pools
from tieout_transforms.exact import keys, numbers
from tieout_transforms.inputs.file_records import FileRecord
from tieout_transforms.inputs.tables import SOURCE_FILE, Table
from tieout_transforms.problems import Problem

CUT_SHORT = "file_cut_short"


def with_signatures(table: Table, *, is_extract: bool) -> Table:
    """Adds to each file's record the figures that the next period's file will be compared with."""
    amounts, files = numbers.floats(table.rows["total"]), SOURCE_FILE.of(table.rows)
    records = []
    for record in table.records:
        own = keys.equals_any(files, record.file)
        moved = np.sort(amounts[own & (np.abs(amounts) > 0)])
        is_list = DATED_ENTRY.of(table.rows)[own].any() or is_part(record.file)
        balances = (
            is_extract and not is_list and len(moved) > 1 and Decimal(record.used_amount or 0) == 0
        )
        digest = f"{len(moved)}:{sha256(moved.tobytes())[:16]}" if len(moved) else ""
        records.append(replace(record, balances=balances, figures_hash=digest))
    return replace(table, records=tuple(records))


def copied_files(
    period: str,
    files: Iterable[FileRecord],
    earlier: Iterable[FileRecord],
    pools_in: Callable[[str], Sequence[str]],
    spec: InputSpec,
) -> tuple[list[Problem], list[Problem]]:
    """Returns the problems and the warnings for files with just the figures of one of the period
    before.

    It is usual for a lone balance to stay as it was, or for any in an adjustment period. `pools_in`
    gives the pools that have a balance in a file.
    """
    known = {each.figures_hash: each.file for each in earlier if each.figures_hash}
    problems, warnings = list[Problem](), list[Problem]()
    for each in files:
        is_settled = each.names_period or keys.matches(each.file, spec.options.dormant)
        if is_settled or each.figures_hash not in known:
            continue
        fault = (
            f"{each.file} has for {period} just the figures of {known[each.figures_hash]} for the "
            f"period before. If they are right, set dormant = [{as_setting(each.file)}] in "
            f"{spec.table}, and it is read as it is. Otherwise export it again."
        )
        is_usual = each.figures_hash.startswith("1:") or spec.calendar.is_adjustment(period)
        pools = [] if is_usual else pools_in(each.file)
        problems += [about_pools([pool], fault, "file_copied") for pool in pools]
        warnings += [] if len(pools) else [Problem(fault, code="file_may_be_copied")]
    return problems, warnings


def files_cut_short(
    files: Sequence[FileRecord], earlier: Sequence[FileRecord], pools: Sequence[str]
) -> Iterator[Problem]:
    """Refuses the pools if a file lacks the grand total that it had in the period before, or
    balanced then and does not now."""
    before = {undated(each.file, each.periods[-1]): each for each in earlier}
    for now in files:
        then = before.get(undated(now.file, now.periods[-1]))
        then = earlier[0] if len(files) == len(earlier) == 1 else then
        if then is None or not now.used_rows:
            continue
        lacks = ["has no grand total"] * _lost_its_total(now, then)
        lacks += ["does not balance"] * (then.balances and Decimal(now.used_amount or 0) != 0)
        if lacks:
            fault = (
                f"{now.file} {' and '.join(lacks)}, unlike the file of {then.periods[-1]}, so it "
                "may be cut short. Export it again, whole. If it is right, let each pool through "
                'with --accept POOL --reason "why".'
            )
            yield from (about_pools([pool], fault, CUT_SHORT) for pool in pools)


def undated(label: str, period: str) -> str:
    """Removes the period from a file's name, so that the same file can be found in another
    period."""
    return label.replace(period, "").replace(period[:4], "").replace(period[5:], "")


def _lost_its_total(now: FileRecord, then: FileRecord) -> bool:
    if then.grand_total is None:
        return False
    if not other_words(then.grand_total):
        # A file that is cut after its first subtotal has a total of all that is left.
        has_part = bool(other_words(now.grand_total or "")) and now.used_rows < then.used_rows
        return now.grand_total is None or has_part
    # "Total Expenses" is the total of all only as long as there is nothing else.
    labels = (row.text for each in now.skipped for row in each.first)
    return now.grand_total is None and not any(then.grand_total in text for text in labels)
