"""Converts an explanation to plain data, for JSON and CSV."""

from collections.abc import Callable
from dataclasses import asdict
from decimal import Decimal
from typing import Any

import pandas as pd

from tieout.explain import input_rows
from tieout.explain.explanation import Explanation
from tieout.explain.posted_pool import PostedPool
from tieout.export.register import ExportDetail
from tieout.ledger.trial_balance import Balance, to_units_and_decimals
from tieout_flows.cli.views import intercompany, output
from tieout_transforms import journal_schema
from tieout_transforms.exact import money


def steps_of(found: Explanation, written: Callable[[int, int], str]) -> list[dict[str, str | None]]:
    rows = []
    for step in found.steps:
        currency, exponent = step.local or (found.line["currency"], found.pool.exponent)
        effect = None if step.effect_micro is None else written(step.effect_micro, exponent)
        rows.append(
            {"step": step.name, "effect": effect, "amount": written(step.amount_micro, exponent)}
            | ({"currency": currency} if found.intercompany else {})
        )
    return rows


def rows_of(pool: PostedPool, rows: pd.DataFrame) -> list[dict[str, Any]]:
    columns = ["pool", "currency", *pool.record.dimensions, "name", "kind", "account"]
    columns += output.AMOUNTS
    columns += (
        ["reason"] if pool.rows.filter([journal_schema.REASON]).notna().any(axis=None) else []
    )
    grouped = bool(pool.line(0).get(journal_schema.ENTITY))
    columns += ["markup", "local_currency", "local"] if grouped else []
    plain = output.plain_lines(rows, columns)
    beyond, found = (
        rows.filter(["line", "kind", journal_schema.COUNTERPARTY, journal_schema.CHARGE]),
        [],
    )
    for line, row in zip(plain, beyond.to_dict("records"), strict=True):
        found.append({"ref": pool.entry.reference(row["line"]), **line})
        if grouped:
            found[-1] |= {"markup": None} if row["kind"] in journal_schema.INTERCOMPANY else {}
            other = row[journal_schema.COUNTERPARTY]
            found[-1]["counterparty"] = other if isinstance(other, str) else None
            found[-1]["pool_amount"] = money.decimal_text(row[journal_schema.CHARGE], pool.exponent)
    return found


def pool_header_json(pool: PostedPool) -> dict[str, Any]:
    entry = pool.entry
    return {
        "period": entry.period,
        "pool": pool.name,
        "stack": pool.stack_name,
        "posting": {
            name: getattr(entry, name)
            for name in ("id", "kind", "booked_in", "who", "at", "reason")
        },
    }


def pool_sources_json(pool: PostedPool) -> dict[str, Any]:
    """Returns a pool's driver, its accounts and its receipts, as far as it has them."""

    def amount(number: Decimal, exponent: int = pool.exponent) -> str:
        return money.decimal_text(*to_units_and_decimals(number, exponent))

    def places(balances: list[Balance]) -> list[dict[str, Any]]:
        return [asdict(each) | {"amount": amount(each.amount)} for each in balances]

    found: dict[str, Any] = {}
    if use := pool.driver:
        sums = {"divided_by": amount(use.divided_by, 0), "table_sum": amount(use.table_sum, 0)}
        found["driver"] = asdict(use) | sums
    if extract := pool.trial_balance:
        found["accounts"] = [
            {"account": each.account, "amount": amount(each.movement)}
            | (
                {"closing": places(each.closing), "opening": places(each.opening)}
                if extract.year_to_date
                else {"movement": places(each.closing)}
            )
            for each in extract.accounts
        ]
    if pool.cascades:
        found["cascade"] = {
            "own": money.decimal_text(pool.own_minor, pool.exponent),
            "received": [
                {"pool": by, "amount": money.decimal_text(minor, pool.exponent)}
                for by, minor in pool.received.items()
            ],
            "total": money.decimal_text(pool.total_minor, pool.exponent),
            "loop": pool.loop,
        }
    return found


def line_json(found: Explanation) -> dict[str, Any]:
    pool, cent, exponent = found.pool, found.cent, found.pool.exponent
    behind = pool_sources_json(pool.original)
    if found.recharge:
        behind["cascade"] |= {
            "received_by": found.recharge.received_by,
            "origins": [
                {"pool": each.pool, "amount": money.decimal_text(each.amount_minor, exponent)}
                | {"through": each.through, "traced": each.traced}
                | ({"markup": True} if each.markup else {})
                for each in found.recharge.origins
            ],
        }
    for name, rows in (("blend", found.blend), ("driver_rows", found.driver_rows)):
        behind |= (
            {name: [asdict(each, dict_factory=_with_figures_as_text) for each in rows]}
            if rows
            else {}
        )
    if found.by_account:
        behind["by_account"] = [
            {"account": account, "amount": money.decimal_text(minor, exponent)}
            for account, minor in found.by_account
        ]
    if part := found.part:
        behind["part"] = {
            name: getattr(part, name) for name in ("ref", "natural_account", "account")
        }
        behind["part"]["amount"] = money.decimal_text(part.amount_minor, exponent)
    if found.intercompany:
        behind["intercompany"] = intercompany.intercompany_json(found.intercompany)
    return pool_header_json(pool) | {
        "status": found.status,
        "reverses": found.reverses,
        "superseded_by": pool.reversed_by and pool.reversed_by.id,
        "line": rows_of(pool, pd.DataFrame([found.line]))[0],
        "steps": steps_of(found, money.decimal_text_micro),
        "rounding": cent
        and {
            "rule": cent.rule,
            "exact": money.decimal_text_micro(cent.exact_micro, exponent),
            "step": money.decimal_text(cent.step_minor, exponent),
            "remainder": money.decimal_text_micro(cent.remainder_micro, exponent),
            "went_up": cent.went_up,
            "rank": cent.rank,
            "spare": cent.spare,
        },
        "reasons": [found.standing, *found.reasons],
        "input": found.source and asdict(found.source) | {"amount_is": input_rows.reading(pool)},
        "total_input": found.total_source and asdict(found.total_source),
        "exports": [
            {"format": ExportDetail.of(each).format, "who": each.who, "at": each.at}
            for each in found.exports
        ],
        **behind,
    }


def _with_figures_as_text(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: f"{value:f}" if isinstance(value, Decimal) else value for name, value in fields}
