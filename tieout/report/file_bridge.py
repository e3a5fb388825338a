"""The bridge from each input file's rows to those that were used."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Self

from tieout.report.subject import Subject
from tieout_transforms.inputs.file_records import FileRecord, SkippedRow, latest_readings

MOST_FILES, MOST_ROWS = 40, 60
"""How many files the page shows, and how many of the rows that were left out."""
NO_ENTRY = "Headings and footers"
_RULES = {"total": "Totals", "ignore_rows": "Left out by ignore_rows", "ends_at": "Below ends_at"}
STEPS = ("In the file", NO_ENTRY, *_RULES.values(), "Used")


class Step(NamedTuple):
    rows: int
    amount: str | None


class LeftOut(NamedTuple):
    file: str
    rule: str
    row: SkippedRow


@dataclass(frozen=True)
class FileBridge:
    records: list[FileRecord]
    """Each file's record. Those with skipped rows come first, and then those with titles."""

    @classmethod
    def of(cls, subject: Subject) -> Self:
        read = latest_readings(r for each in subject.sources for r in each.record.files_read)
        read = [each for each in read if each.rows]
        return cls(sorted(read, key=lambda each: (not each.skipped, not each.titles)))

    @property
    def are_worth_showing(self) -> bool:
        """Whether any file has more than a header and rows that were all used."""
        return any(each.titles or each.rows > each.used_rows for each in self.records)

    @property
    def left_out(self) -> int:
        return sum(rule.rows for each in self.records for rule in each.skipped)

    def rows_left_out(self) -> list[LeftOut]:
        """Returns the skipped rows that the postings record.

        Totals come last, since they were checked.
        """
        rows = [
            LeftOut(each.file, rule.rule, row)
            for each in self.records
            for rule in each.skipped
            for row in rule.first
        ]
        return sorted(rows, key=lambda each: each.rule == "total")


def steps_of(record: FileRecord) -> dict[str, Step]:
    """Returns those of the `STEPS` that a file has."""
    whole, *_, used = STEPS
    return {
        whole: Step(record.rows, record.amount),
        **({NO_ENTRY: Step(record.rows_without_entry, None)} if record.rows_without_entry else {}),
        **{_RULES[each.rule]: Step(each.rows, each.amount) for each in record.skipped},
        used: Step(record.used_rows, record.used_amount),
    }


def figure(amount: str | None) -> str:
    """Formats exact decimal text as the report writes its amounts."""
    return "" if amount is None else f"{Decimal(amount):,f}".replace("-", "−")
