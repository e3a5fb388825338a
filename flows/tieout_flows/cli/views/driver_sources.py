"""Prints what a line's computed driver was made of."""

from tieout.explain.driver_sources import DriverRow
from tieout.explain.explanation import Explanation
from tieout.ledger.driver_use import quantity
from tieout_flows import terminal

_MOST_ROWS = 60


def print_sources(found: Explanation) -> None:
    if found.blend:
        rows = [
            {
                "Blend of": each.driver,
                "Row": each.place or "",
                "Weight": quantity(each.weight),
                "This line": quantity(each.value),
                "All lines": quantity(each.whole),
                "Share": f"{each.value / each.whole:.4%}",
            }
            for each in found.blend
        ]
        terminal.print_table(rows, spaced=True)
    if shown := found.driver_rows[:_MOST_ROWS]:
        rows = list(map(_cells, shown))
        filled = [name for name in rows[0] if any(row[name] for row in rows)]
        terminal.print_table([{name: row[name] for name in filled} for row in rows])
        if more := len(found.driver_rows) - len(shown):
            terminal.print_out(f"There are {more:,} more, in --format json.")
        terminal.print_out("")


def _cells(row: DriverRow) -> dict[str, str]:
    return {
        "Driver": row.driver,
        "Period": row.period,
        "Account": row.account or "",
        "Row": f"{row.file}, row {row.row}",
        "Amount": f"{quantity(row.amount)} {row.currency}" if row.rate else "",
        "Rate": quantity(row.rate) if row.rate else "",
        "Value": quantity(row.value),
    }
