"""Prints how the input files are read."""

import sys
from decimal import Decimal

import pandas as pd
import pyarrow as pa

from tieout.inspection import InspectedFile, Inspection
from tieout_flows import terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import long_tables, output
from tieout_flows.cli.views.long_tables import as_json
from tieout_transforms.exact import keys
from tieout_transforms.problems import pluralise

_MOST_ROWS = 200
"""Of a file's rows that are simply used, and of its others, how many a table shows."""
_COLUMNS = ["input", "file", "row", "period", "fate", "text", "amount", "outcome", "problems"]


def print_inspection(found: Inspection, format: Format) -> None:
    if format == Format.json:
        _write_json(found)
    elif format == Format.csv:
        rows = [each.rows.assign(input=each.input, file=each.file) for each in found.files]
        whole = pd.concat(rows, ignore_index=True) if rows else pd.DataFrame(columns=_COLUMNS)
        output.write_frame(whole[_COLUMNS].astype("str"), format, ["row", "amount"])
    else:
        for file in found.files:
            _print_file(file)
    terminal.print_problems("Warning", found.warnings, "yellow", most=10)
    terminal.print_problems("A close would be refused", found.problems, "bold red")


def _write_json(found: Inspection) -> None:
    about = {
        "period": found.period,
        "problems": output.problems_json(found.problems),
        "warnings": output.problems_json(found.warnings),
    }
    sys.stdout.write(as_json({**about, "files": []}).removesuffix("]}"))
    for at, file in enumerate(found.files):
        sys.stdout.write("," * bool(at) + as_json({**vars(file), "rows": []}).removesuffix("[]}"))
        texts = {name: keys.text(file.rows, name) for name in file.rows.columns.drop("row")}
        long_tables.write_json({"row": pa.array(file.rows["row"]), **texts})
        sys.stdout.write("}")
    sys.stdout.write("]}\n")


def _print_file(file: InspectedFile) -> None:
    terminal.print_out(f"{file.file}, read as {file.input}", "bold")
    for title in file.titles:
        terminal.print_out(f"Title: {title}")
    header = " | ".join(file.header)
    terminal.print_out(
        f"Header, row {file.header_row}: {header}" if file.header_row else "No header"
    )
    read = [ours if ours == its else f"{its} as {ours}" for ours, its in file.columns.items()]
    terminal.print_out(f"Columns read: {', '.join(read)}")
    if file.unread:
        terminal.print_out(f"Columns not read: {', '.join(file.unread)}")
    rows = file.rows
    is_plain = (rows["fate"] == "used") & rows["problems"].isna()
    shown = rows.groupby(is_plain).head(_MOST_ROWS).astype("str").fillna("")
    shown["amount"] = [each and f"{Decimal(each):,f}" for each in shown["amount"]]
    empty = [name for name in shown if not shown[name].any()]
    output.write_rows(shown.drop(columns=empty).to_dict("records"), Format.table)  # type: ignore[arg-type]
    fates = rows["fate"].value_counts(sort=False)
    tally = ", ".join(f"{count:,} {fate}" for fate, count in fates[fates > 0].items())
    more = f" {len(shown):,} are shown, and --format csv has all." * (len(shown) < len(rows))
    terminal.print_out(f"{pluralise(len(rows), 'row')}{tally and ': '}{tally}.{more}")
    terminal.print_out("")
