"""Prints the outcome of a preview or a close."""

from typing import Any

import numpy as np

from tieout.close.changes import AGAINST_POOL, Changes
from tieout.close.result import CloseResult
from tieout_flows import summary, terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import output
from tieout_transforms.exact import money
from tieout_transforms.journal.schema import line_name

_MOST_MOVES = 100


def print_outcome(outcome: CloseResult, format: Format) -> None:
    refused, changes = outcome.status == "refused", outcome.changes
    if format == Format.table:
        terminal.table(summary.of_outcome(outcome))
        if changes:
            _print_moves(changes)
    else:
        about = {
            "period": outcome.request.period,
            "status": outcome.status,
            "id": outcome.id,
            "booked_in": outcome.request.booked_in,
            "outstanding": outcome.plan.outstanding if outcome.plan else [],
            "checks": output.checks_json(outcome.checks),
            "problems": output.problems_json(outcome.problems),
            "warnings": output.problems_json(outcome.warnings),
            "obstacles": output.problems_json(outcome.obstacles),
            "notes": [vars(note) for note in outcome.close.notes],
            "changed": changes.causes if changes else {},
            "moves": _moves_json(changes) if changes else [],
        }
        # The lines of a refused run must not be taken for a journal.
        output.write_lines(
            None if refused else outcome.journal, outcome.close.book.dimensions, format, about
        )
    terminal.tell("Warning", outcome.warnings, "yellow", most=10)
    terminal.tell("Refused", outcome.problems, "bold red")
    if not refused:
        terminal.tell("A close would be refused", outcome.obstacles, "yellow")
    say = terminal.result if format == Format.table else terminal.say
    say(summary.verdict(outcome), "bold red" if refused else "bold green")


def _print_moves(changes: Changes) -> None:
    largest = np.argsort(-np.abs(changes.moves["move_minor"].to_numpy()), kind="stable")
    moves = changes.moves.iloc[np.sort(largest[:_MOST_MOVES])]
    terminal.result("")
    terminal.table(
        [
            {
                "Pool": move["pool"],
                "Changed": ", ".join(changes.causes[move["pool"]]),
                "Line": line_name(move, changes.dimensions),
                "Account": move["account"],
                **({"Currency": move["currency"]} if moves["currency"].nunique() > 1 else {}),
                **{
                    name.capitalize(): money.shown(move[f"{name}_minor"], move["exponent"])
                    for name in ("before", "after", "move")
                },
                "": AGAINST_POOL if move["against_pool"] else "",
            }
            for move in moves.to_dict("records")
        ]
    )
    if len(changes.moves) > _MOST_MOVES:
        terminal.result(
            f"These are the largest of {len(changes.moves):,} moves; --format json has all."
        )


def _moves_json(changes: Changes) -> list[dict[str, Any]]:
    moves = changes.moves.astype(object).where(changes.moves.notna(), None)
    return [
        {
            **{
                name: move[name]
                for name in ("pool", "currency", *changes.dimensions, "kind", "account")
            },
            **{
                n: money.plain(move[f"{n}_minor"], move["exponent"])
                for n in ("before", "after", "move")
            },
            "against_pool": move["against_pool"],
        }
        for move in moves.to_dict("records")
    ]
