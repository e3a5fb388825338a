"""Prints a line's explanation, or a pool's lines."""

from collections.abc import Sequence
from decimal import Decimal

from tieout.explain import input_rows
from tieout.explain.by_account import NOT_SPLIT
from tieout.explain.explanation import Explanation, local_amount_text
from tieout.explain.origins import Origin
from tieout.explain.posted_pool import PostedPool
from tieout.explain.recharges import made_up
from tieout.export.register import ExportDetail
from tieout.ledger.trial_balance import (
    Balance,
    ExtractAccount,
    exact_difference,
    exact_sum,
    to_major_units,
    to_units_and_decimals,
)
from tieout_flows import terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import driver_sources, explanation_json, intercompany, output
from tieout_transforms import journal_schema
from tieout_transforms.exact import money
from tieout_transforms.problems import join_names, pluralise

_MOST_LINES, _MOST_POOLS, _MOST_HOPS = 200, 20, 5
_LOCAL_AMOUNTS = ("markup", "local", "pool_amount")


def print_lines(sample: Sequence[Explanation], format: Format) -> None:
    """Prints several explanations, as a JSON list, as one CSV table, or one after another."""
    if format == Format.json:
        output.write_json(list(map(explanation_json.line_json, sample)))
    elif format == Format.csv:
        rows = [row for each in sample for row in _step_rows(each, with_currency=True)]
        output.write_rows(rows, format, ["effect", "amount"])
    else:
        for found in sample:
            print_line(found, format)
            terminal.print_out("")


def _step_rows(found: Explanation, *, with_currency: bool = False) -> list[dict[str, str | None]]:
    steps = explanation_json.steps_of(found, money.decimal_text_micro)
    if part := found.part:  # so that the last row has the amount that was exported
        amount = money.decimal_text(part.amount_minor, found.pool.exponent)
        steps.append({"step": f"Of which in {part.account}", "effect": None, "amount": amount})
    currency = {"currency": found.line["currency"]} if with_currency else {}
    return [
        {"ref": found.ref} | step | (currency if "currency" not in step else {}) for step in steps
    ]


def print_line(found: Explanation, format: Format) -> None:
    pool, line = found.pool, found.line
    if format == Format.json:
        output.write_json(explanation_json.line_json(found))
        return
    if format == Format.csv:
        output.write_rows(_step_rows(found), format, ["effect", "amount"])
        return
    name = journal_schema.line_name(line, pool.record.dimensions)
    amount = " ".join(local_amount_text(line))
    terminal.print_out(f"{pool.entry.period}, pool {pool.name}, {name}: {amount}", "bold")
    if part := found.part:
        whose = (
            f"natural account {part.natural_account}"
            if part.natural_account
            else "cost with no natural account"
        )
        booked = money.format_minor(part.amount_minor, pool.exponent)
        terminal.print_out(
            f"{part.ref} is its {whose}: {booked}, booked to {part.account}.", "bold"
        )
    terminal.print_out(found.standing, "" if found.status == "stands" else "yellow")
    terminal.print_out("")
    output.write_rows(explanation_json.steps_of(found, money.format_micro), format)
    terminal.print_out("")
    for reason in found.reasons:
        terminal.print_out(reason)
    terminal.print_out("")
    driver_sources.print_sources(found)
    _print_by_account(found)
    _print_receipts(pool.original)
    if found.recharge and pool.received:
        whole = f"This line's cost, in {line['currency']}" if found.intercompany else "This line"
        _print_origins(found.recharge.origins, pool.exponent, whole)
    _print_accounts(pool.original)
    total_label = "Own cost" if pool.cascades else "Pool total"
    facts = [
        ("Reference", found.ref),
        ("Account", found.part.account if found.part else line["account"]),
        *_posting_facts(pool),
    ]
    for label, source in (
        (
            "Driver" if found.driver else "Input",
            None if found.blend or found.driver_rows else found.source,
        ),
        (total_label, None if found.trial_balance else found.total_source),
    ):
        if source:
            cells = {_column_label(pool, name): value for name, value in source.values.items()}
            if found.driver and source is found.source:
                cells = {found.driver.driver: source.values["amount"]}
            given = ", ".join(f"{name} {value}" for name, value in cells.items())
            facts += [(label, f"{source.place}: {given}")]
            facts += [("", f"SHA-256 {source.sha256}")] if source.sha256 else []
    quotes = (
        found.intercompany.rate.quotes if found.intercompany and found.intercompany.rate else ()
    )
    facts += [("Rate", f"{each.place}: {each.words}") for each in quotes]
    facts += [("", f"SHA-256 {sha}") for sha in dict.fromkeys(q.sha256 for q in quotes) if sha]
    facts += [
        ("Exported", f"to {ExportDetail.of(e).format} by {e.who} at {e.at}") for e in found.exports
    ]
    _print_facts(facts)


def print_pool(pool: PostedPool, format: Format) -> None:
    lines, dimensions = journal_schema.lines_of(pool.rows), pool.record.dimensions
    total = pool.total_minor
    if format != Format.table:
        rows = explanation_json.rows_of(pool, lines)
        between = explanation_json.rows_of(pool, intercompany.intercompany_rows(pool.rows))
        if format == Format.csv:
            output.write_rows(rows + between, format, [*output.AMOUNTS, *_LOCAL_AMOUNTS])
        else:
            about = {"total": money.decimal_text(total, pool.exponent), "lines": rows}
            about |= {"intercompany": between} if between else {}
            output.write_json(
                explanation_json.pool_header_json(pool)
                | explanation_json.pool_sources_json(pool)
                | about
            )
        return
    others = ~journal_schema.of_kind(lines, "allocation")
    chosen = lines[others | (lines.index < _MOST_LINES)]
    crosses = intercompany.has_intercompany_lines(lines)
    table = [
        {"Reference": pool.entry.reference(line["line"])}
        | {
            "Line": journal_schema.line_name(line, dimensions)
            + _receiver(line.get(journal_schema.RECEIVED_BY))
        }
        | output.bridge_cells(line, pool.exponent)
        | (intercompany.intercompany_cells(line) if crosses else {})
        for line in chosen.to_dict("records")
    ]
    sums = {name: sum(lines[name].tolist()) for name in journal_schema.amount_columns(lines)}
    currency = pool.rows["currency"].iloc[0]
    terminal.print_out(f"{pool.entry.period}, pool {pool.name}, in {currency}", "bold")
    terminal.print_out("")
    table.append({"Reference": "", "Line": "Total"} | output.bridge_cells(sums, pool.exponent))
    if crosses:
        markup = money.format_minor(
            sums[journal_schema.CHARGE] - sums["posted_minor"], pool.exponent
        )
        table[-1] |= intercompany.intercompany_cells({}) | {"Mark-up": markup}
    headers = {"Model": "By driver"} if pool.driver else {}
    terminal.print_table([{headers.get(name, name): row[name] for name in row} for row in table])
    if left_out := len(lines) - len(chosen):
        terminal.print_out(f"The total includes {left_out:,} more lines, which --format csv lists.")
    terminal.print_out("")
    intercompany.print_intercompany(
        pool.rows, dimensions, lambda line: {"Reference": pool.entry.reference(line["line"])}
    )
    terminal.print_out(pool.holding.explanation)
    if pool.driver:
        terminal.print_out(f"It is divided by {pool.driver.words}.")
    if pool.cascades:
        terminal.print_out(made_up(pool))
    terminal.print_out("")
    _print_receipts(pool)
    _print_accounts(pool)
    _print_facts(_posting_facts(pool))


def _receiver(pool: object) -> str:
    return f", to the pool {pool}" if isinstance(pool, str) else ""


def _print_by_account(found: Explanation) -> None:
    if not any(account for account, _ in found.by_account):
        return
    parts = [(account or NOT_SPLIT, minor) for account, minor in found.by_account]
    shown = sorted(parts, key=lambda each: -abs(each[1])) if parts[_MOST_LINES:] else parts
    if rest := shown[_MOST_LINES:]:
        shown[_MOST_LINES:] = [(f"{len(rest):,} more, in --format json", sum(x for _, x in rest))]
    whole = "Own cost" if found.line["kind"] == "pool" else "This line's cost"
    whole += f", in {found.line['currency']}" if found.intercompany else ""
    rows = [
        {"Natural account": name, "Amount": money.format_minor(minor, found.pool.exponent)}
        for name, minor in [*shown, (whole, sum(minor for _, minor in parts))]
    ]
    terminal.print_table(rows, spaced=True)


def _print_receipts(pool: PostedPool) -> None:
    if pool.received:
        senders = [(f"Received from {by}", minor) for by, minor in pool.received.items()]
        parts = [
            ("Own cost", pool.own_minor),
            *_first_and_rest(senders),
            ("Total", pool.total_minor),
        ]
        title, exponent = f"The total of {pool.name}", pool.exponent
        rows = [
            {title: name, "Amount": money.format_minor(minor, exponent)} for name, minor in parts
        ]
        terminal.print_table(rows, spaced=True)


def _print_origins(origins: list[Origin], exponent: int, whole: str) -> None:
    through = {each.pool: each.through for each in origins if not each.markup}

    def route(origin: Origin) -> str:
        hops, following = [origin.pool], origin.through
        while following:
            hops.append(following)
            following = through[following]
        return " > ".join(hops if len(hops) <= _MOST_HOPS else [*hops[:2], "...", *hops[-2:]])

    routes = list(map(route, origins[:_MOST_POOLS]))
    parts = _first_and_rest(
        [(f"Mark-up by {o.pool}" if o.markup else o.pool, o.amount_minor) for o in origins]
    )
    parts.append((whole, sum(each.amount_minor for each in origins)))
    terminal.print_table(
        [
            {"Whose own cost it was": name, "Shortest way here": way}
            | {"Amount": money.format_minor(minor, exponent)}
            for (name, minor), way in zip(parts, [*routes, "", ""], strict=False)
        ]
    )
    if stopped := [each.pool for each in origins if not each.traced]:
        terminal.print_out(
            f"Credits cancel the cost in {join_names(stopped)}, so the trail stops there."
        )
    terminal.print_out("")


def _first_and_rest(parts: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Returns the first few pools' amounts, and one row with the sum of the rest."""
    rest = parts[_MOST_POOLS:]
    others = pluralise(len(rest), "other pool"), sum(minor for _, minor in rest)
    return [*parts[:_MOST_POOLS], *([others] if rest else [])]


def _print_accounts(pool: PostedPool) -> None:
    if (found := pool.trial_balance) is None:
        return

    def row(name: str, closing: Decimal, opening: Decimal, *places: str) -> dict[str, str]:
        amounts = {"Amount": closing}
        if found.year_to_date:
            amounts = {
                "Closing": closing,
                "Opening": opening,
                "Movement": exact_difference(closing, opening),
            }
        where = ["Closing row", "Opening row"] if found.year_to_date else ["Row"]
        cells = {"Account": name} | dict(zip(where, [*places, "", ""], strict=False))
        return cells | {
            key: money.format_minor(*to_units_and_decimals(x, pool.exponent))
            for key, x in amounts.items()
        }

    def summed(name: str, accounts: list[ExtractAccount]) -> dict[str, str]:
        closing = exact_sum(each.closing_amount for each in accounts)
        return row(name, closing, exact_sum(each.opening_amount for each in accounts))

    rows = [
        row(
            each.account,
            each.closing_amount,
            each.opening_amount,
            _places(each.closing),
            _places(each.opening),
        )
        for each in found.accounts[:_MOST_LINES]
    ]
    if rest := found.accounts[_MOST_LINES:]:
        rows.append(summed(f"{len(rest):,} more, in --format json", rest))
    terminal.print_table(
        [*rows, summed("Own cost" if pool.cascades else "Pool total", found.accounts)]
    )
    if found.movement != to_major_units(pool.own_minor, pool.exponent):
        terminal.print_out(
            f"To the minor unit, that is {money.format_minor(pool.own_minor, pool.exponent)}."
        )
    files = {b.file: b.sha256 for each in found.accounts for b in (*each.closing, *each.opening)}
    for file, digest in files.items():
        if digest:
            terminal.print_out(f"{file}: SHA-256 {digest}")
    terminal.print_out("")


def _places(balances: Sequence[Balance]) -> str:
    return "; ".join(each.place for each in balances[:3]) + ("; ..." if len(balances) > 3 else "")


def _print_facts(facts: list[tuple[str, str]]) -> None:
    for label, fact in facts:
        terminal.print_out(f"{label:<12}{fact}")


def _column_label(pool: PostedPool, name: str) -> str:
    return input_rows.reading(pool) if name == "amount" else name.replace("_", " ")


def _posting_facts(pool: PostedPool) -> list[tuple[str, str]]:
    entry, stack = pool.entry, pool.stack_name
    made = f"{entry.id} ({entry.kind}), dated {entry.dated}, by {entry.who} at {entry.at}"
    facts = [("Posting", made), *([("Reason", entry.reason)] if entry.reason else [])]
    return [*facts, ("Stack", f"{stack}: {pool.holding.steps}")]
