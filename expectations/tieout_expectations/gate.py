"""The gate: Great Expectations judges the tie-out tables. Nothing else imports it."""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from tieout_expectations.checks import TieOut

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from great_expectations import expectations as gxe

logging.getLogger("great_expectations").setLevel(logging.ERROR)

# Validations that run at the same time in one process can be handed each other's data.
_ONE_AT_A_TIME = threading.Lock()
_SHORT = 1000


class GreatExpectationsGate:
    def verdicts(self, tie_outs: Mapping[str, TieOut]) -> Mapping[str, bool]:
        """Tie-outs of one length stand side by side in one table, which one suite judges."""
        tables: dict[int, dict[str, Any]] = defaultdict(dict)
        suites: dict[int, list[Any]] = defaultdict(list)
        for name, tie_out in tie_outs.items():
            sides = tie_out.columns()
            # Each table costs as much as several expectations, so short ones are filled with zeros.
            length = max(len(sides[0]), _SHORT) if len(sides[0]) else 0
            for side, values in zip(("expected", "actual"), sides, strict=True):
                filled = np.pad(values, (0, length - len(values))) if length == _SHORT else values
                tables[length][f"{name}_{side}"] = filled
            suites[length].append(_comparison(name, at_most=tie_out.at_most))

        verdicts = dict.fromkeys(tie_outs, False)
        with _fresh_source() as source:
            for length, columns in tables.items():
                has_rows = gxe.ExpectTableRowCountToBeBetween(min_value=max(length, 1))
                suite = gx.ExpectationSuite(f"tie-outs {length}", [has_rows, *suites[length]])
                results = _validate(
                    source, suite, pd.DataFrame(columns, copy=False), "BOOLEAN_ONLY"
                )
                # Results come back in any order, so each is matched by what it was asked.
                passed = {
                    result.expectation_config.meta.get("tie_out"): result.success is True
                    for result in results
                }
                if passed.pop(None, False):
                    verdicts.update(passed)
        return verdicts

    def run_suite(self, content: Mapping[str, Any], rows: pd.DataFrame) -> list[str]:
        try:
            with _fresh_source() as source:
                suite = gx.ExpectationSuite(
                    "own",
                    [{k: v for k, v in e.items() if k != "id"} for e in content["expectations"]],
                    suite_parameters=content.get("suite_parameters"),
                )
                results = _validate(source, suite, rows, "SUMMARY")
        except Exception as error:
            return [f"it could not be run ({type(error).__name__}: {error})"]
        if not results or len(results) != len(suite.expectations):
            return [f"only {len(results)} of its {len(suite.expectations)} expectations were run"]
        return sorted(_fault(result) for result in results if result.success is not True)


def _comparison(name: str, *, at_most: bool) -> Any:
    pair: dict[str, Any] = {
        "column_A": f"{name}_expected",
        "column_B": f"{name}_actual",
        "ignore_row_if": "neither",
        "meta": {"tie_out": name},
    }
    if at_most:
        return gxe.ExpectColumnPairValuesAToBeGreaterThanB(or_equal=True, **pair)
    return gxe.ExpectColumnPairValuesToBeEqual(**pair)


@contextmanager
def _fresh_source() -> Iterator[Any]:
    with _ONE_AT_A_TIME:
        context: Any = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = {"globally": False}
        yield context.data_sources.add_pandas("tieout")


def _validate(source: Any, suite: Any, rows: pd.DataFrame, detail: str) -> list[Any]:
    table = source.add_dataframe_asset(suite.name).add_batch_definition_whole_dataframe("all")
    return list(table.get_batch({"dataframe": rows}).validate(suite, result_format=detail).results)


def _fault(result: Any) -> str:
    config, found = result.expectation_config, result.result or {}
    asked = ", ".join(
        f"{key} = {value}" for key, value in config.kwargs.items() if key != "batch_id"
    )
    if "unexpected_count" in found:
        examples = found.get("partial_unexpected_list", [])[:5]
        outcome = f"fails on {found['unexpected_count']:,} rows, such as {examples}"
    elif "observed_value" in found:
        outcome = f"fails, with the value {found['observed_value']}"
    else:
        details = [
            each for each in (result.exception_info or {}).values() if isinstance(each, dict)
        ]
        causes = [str(each.get("exception_message")) for each in details]
        outcome = f"could not be run ({'; '.join(causes) or 'check that its columns exist'})"
    return f"{config.type} ({asked}) {outcome}"
