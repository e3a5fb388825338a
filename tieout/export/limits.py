"""Refuses amounts and text that a vendor's layout cannot hold. They are never altered to fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import csv_text
from tieout.export.export_lines import ExportLines, LinesRefused
from tieout.project.export_layouts import Layout
from tieout.spreadsheet_text import escape_formula
from tieout_transforms.exact import money
from tieout_transforms.exact.integers import Index, Ints, Mask


@dataclass(frozen=True)
class Limits:
    name: str
    layout: Layout
    posting: ExportLines
    lines: Index
    """Each row's position in the posting."""

    def fitted_amounts(self, minor: Ints) -> tuple[Ints, Ints]:
        """Returns the amounts' digits and how many of them are decimals.

        Only zeros are ever dropped.
        """
        layout, exponents = self.layout, self.posting.exponents[self.lines]

        def fault(row: int) -> str:
            return f"is {money.format_minor(minor[row], exponents[row])}"

        decimals = np.minimum(exponents, 4 if layout.decimals is None else layout.decimals)
        units, lost = np.divmod(minor, 10 ** (exponents - decimals))
        remedy = "If your system takes more, raise"
        self.refuse(lost != 0, fault, f"holds {layout.decimals} decimals. {remedy} `decimals`")
        if layout.digits:
            self.refuse(
                np.abs(minor) // 10**exponents >= 10**layout.digits,
                fault,
                f"holds {layout.digits} digits before the decimals. {remedy} `digits`",
            )
        return units, decimals

    def check_text(self, header: str, cells: pa.Array) -> None:
        def fault(row: int) -> str:
            return f"has {cells[row].as_py()!r} under {header!r}"

        # The apostrophe that guards a formula would reach the general ledger as part of the code.
        starts = pc.utf8_slice_codeunits(cells, 0, 1)
        formulas = [each for each in pc.unique(starts).to_pylist() if escape_formula(each) != each]
        entity = header in self.layout.headers_with("legal_entity")
        remedy = (
            "map it with `entities`" if entity else "start the column's template with other text"
        )
        self.refuse(
            np.asarray(pc.is_in(starts, pa.array(formulas, pa.string()))),
            fault,
            "cannot stop a spreadsheet from calculating that without changing it. Export to csv, "
            f"or {remedy}",
        )
        if most := self.layout.max_length.get(header):
            long = np.asarray(pc.utf8_length(cells)) > most
            if header in self.layout.coding_headers:
                # A cell that has gone out before must go out again as it is.
                long &= ~(self.posting.reversal[self.lines] | self.posting.repeat)
            accounts = header in self.layout.headers_with("account")
            remedy = (
                'Map it with `accounts`, as in accounts = { "LONG ACCOUNT" = "6900" },'
                if accounts
                else "Shorten the column's template"
            )
            remedy = "Map it with `entities`" if entity else remedy
            self.refuse(long, fault, f"holds {most} characters there. {remedy}")
        self._check_characters(header, cells)

    def _check_characters(self, header: str, cells: pa.Array) -> None:
        layout = self.layout
        if layout.encoding.startswith("utf"):
            return
        if lacked := layout.lacks(csv_text.content(pa.chunked_array([cells.unique()])).decode()):
            any_of = "".join(f"\\x{{{ord(each):x}}}" for each in lacked)

            def fault(row: int) -> str:
                cell = cells[row].as_py()
                return f"has {layout.lacks(cell)[0]!r} in {cell!r} under {header!r}"

            self.refuse(
                np.asarray(pc.match_substring_regex(cells, f"[{any_of}]")),
                fault,
                f"is written in {layout.encoding}, which lacks that character. Change the "
                "column's template, map the text with `accounts` or `entities`, or change "
                "`encoding`",
            )

    def refuse(self, failing: Mask, fault: Callable[[int], str], limit: str) -> None:
        if count := int(failing.sum()):
            row = int(failing.argmax())
            others = f" Other lines like it: {count - 1:,}." if count > 1 else ""
            raise LinesRefused(
                f"{self.posting.place(self.lines[row])} {fault(row)}, and {self.name} {limit} "
                f"under [export.layouts.{self.name}].{others}",
                self.posting.rows.take(self.lines[failing]),
            )
