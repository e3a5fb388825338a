"""The intercompany columns and rows of the commands' tables and JSON."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from tieout.explain.intercompany import Charged, IntercompanyCharge
from tieout_flows import terminal
from tieout_transforms import journal_schema
from tieout_transforms.exact import keys, money


def has_intercompany_lines(journal: pd.DataFrame) -> bool:
    return bool(len(keys.distinct(journal, journal_schema.COUNTERPARTY)))


def intercompany_cells(line: Mapping[Any, Any]) -> dict[str, str]:
    """Returns a line's mark-up and local amount, which are empty if it stays in its pool's
    entity."""
    if not isinstance(line.get(journal_schema.COUNTERPARTY), str):
        return dict.fromkeys(["Mark-up", "Local", "In"], "")
    return {
        "Mark-up": money.format_minor(
            line[journal_schema.CHARGE] - line["posted_minor"], line["exponent"]
        ),
        "Local": money.format_minor(
            line[journal_schema.LOCAL], line[journal_schema.LOCAL_EXPONENT]
        ),
        "In": line[journal_schema.LOCAL_CURRENCY],
    }


def intercompany_rows(journal: pd.DataFrame) -> pd.DataFrame:
    return journal[journal_schema.of_kind(journal, *journal_schema.INTERCOMPANY)]


def print_intercompany(
    journal: pd.DataFrame, dimensions: Sequence[str], leading: Callable[[Any], dict[str, str]]
) -> None:
    """Prints the due-from, due-to and mark-up lines in their entities' currencies, debits
    positive."""
    rows = [
        leading(line)
        | {
            "Between entities": journal_schema.line_name(line, dimensions),
            "Account": line["account"],
        }
        | {
            "Amount": money.format_minor(line["posted_minor"], line["exponent"]),
            "In": line["currency"],
        }
        for line in journal_schema.in_local_currency(intercompany_rows(journal)).to_dict("records")
    ]
    terminal.print_table(rows, spaced=True)


def intercompany_json(found: IntercompanyCharge) -> dict[str, Any]:
    def amounts(charged: Charged) -> dict[str, str]:
        return {
            "cost": money.decimal_text(charged.cost_minor, found.exponent),
            "markup": money.decimal_text(charged.markup_minor, found.exponent),
            "charge": money.decimal_text(charged.charge_minor, found.exponent),
            "local": money.decimal_text(charged.local_minor, found.local_exponent),
        }

    rate = found.rate
    return {
        "provider": found.provider,
        "receiver": found.receiver,
        "currency": found.currency,
        "local_currency": found.local_currency,
        "markup_rate": found.percentage,
        **amounts(found.part),
        "whole": {"lines": found.whole.lines, **amounts(found.whole)},
        "rate": rate
        and {
            "value": rate.figure,
            "fraction": str(rate.value),
            "kind": rate.kind,
            "through": rate.through,
            "rows": [
                {"from": each.base, "to": each.quoted, "rate": each.rate}
                | ({} if each.per == "1" else {"per": each.per})
                | {"file": each.file, "row": each.row, "sha256": each.sha256}
                for each in rate.quotes
            ],
        },
    }
