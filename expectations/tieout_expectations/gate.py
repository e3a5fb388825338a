"""The gate: Great Expectations judges the tie-out tables. Nothing else imports it."""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tieout_expectations.checks import SuiteFailure, TieOut
from tieout_transforms.config.own_suite import Suite
from tieout_transforms.problems import counted

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from great_expectations import expectations as gxe
from great_expectations.exceptions import SuiteParameterError
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.expectations.row_conditions import deserialize_row_condition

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
                batch = _batch(source, suite.name, pd.DataFrame(columns, copy=False))
                results = batch.validate(suite, result_format="BOOLEAN_ONLY").results
                # Results come back in any order, so each is matched by what it was asked.
                passed = {
                    result.expectation_config.meta.get("tie_out"): result.success is True
                    for result in results
                }
                if passed.pop(None, False):
                    verdicts.update(passed)
        return verdicts

    def run_suite(self, suite: Suite, rows: pd.DataFrame) -> list[SuiteFailure]:
        given = suite.content.get("expectations")
        if not (given and isinstance(given, list)):
            remedy = "Save a suite with ExpectationSuite.to_json_dict()"
            return [SuiteFailure("it", f"has no list of `expectations`. {remedy}")]
        try:
            values = (suite.content.get("suite_parameters") or {}) | (suite.parameters or {})
            with _fresh_source() as source:
                own = gx.ExpectationSuite(
                    "own", [{k: v for k, v in each.items() if k != "id"} for each in given]
                )
                batch = _batch(source, own.name, rows)
                results = batch.validate(
                    own, result_format="COMPLETE", expectation_parameters=values
                ).results
                failures = [each for result in results if (each := _failure(result, batch))]
        except SuiteParameterError as error:
            remedy = "Give it in the suite's `suite_parameters`, or in `parameters` in tieout.toml"
            return [SuiteFailure("it", f"could not be run ({error}). {remedy}")]
        except Exception as error:
            cause = " ".join(str(error).split())
            return [SuiteFailure("it", f"could not be run ({type(error).__name__}: {cause})")]
        if len(results) != len(own.expectations):
            ran = f"ran only {len(results)} of its {len(own.expectations)} expectations"
            return [SuiteFailure("it", ran)]
        return sorted(failures, key=lambda failure: failure.subject)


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


def _batch(source: Any, name: str, rows: pd.DataFrame) -> Any:
    table = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe("all")
    return table.get_batch({"dataframe": rows})


def _failure(result: Any, batch: Any) -> SuiteFailure | None:
    config, found = result.expectation_config, result.result or {}
    asked = ", ".join(
        f"{key} = {_condition(value) if key == 'row_condition' else value}"
        for key, value in config.kwargs.items()
        if key not in ("batch_id", "condition_parser")
    )
    subject = f"{config.type} ({asked})"
    failure = partial(
        SuiteFailure,
        f'"{config.description}", {subject},' if config.description else subject,
        critical=config.severity == FailureSeverity.CRITICAL,
    )
    if _matches_nothing(config, batch):
        return failure("judged nothing: its row_condition matches no row", no_rows=True)
    if result.success is True:
        return None
    if rows := found.get("unexpected_index_list"):
        return failure("fails", rows=rows)
    if "unexpected_count" in found:
        return failure(f"fails on {counted(found['unexpected_count'], 'row')}")
    if "observed_value" in found:
        return failure(f"fails, with the value {found['observed_value']}")
    details = [each for each in (result.exception_info or {}).values() if isinstance(each, dict)]
    causes = dict.fromkeys(str(each.get("exception_message")) for each in details)
    return failure(f"could not be run ({'; '.join(causes) or 'check that its columns exist'})")


def _condition(condition: Any) -> str:
    if isinstance(condition, dict):
        condition = deserialize_row_condition(condition)
    return str(getattr(condition, "pass_through_filter", None) or repr(condition))


def _matches_nothing(config: Any, batch: Any) -> bool:
    """Most expectations pass on no rows. Only to one that counts them is none an answer."""
    if not config.kwargs.get("row_condition") or config.type.startswith("expect_table_row_count"):
        return False
    condition = {key: config.kwargs.get(key) for key in ("row_condition", "condition_parser")}
    count = batch.validate(gxe.ExpectTableRowCountToBeBetween(min_value=1, **condition))
    return bool((count.result or {}).get("observed_value") == 0)
