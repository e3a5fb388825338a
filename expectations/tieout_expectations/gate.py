"""The gate: Great Expectations judges the tie-out tables. Nothing else imports it."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from tieout_expectations.checks import SuiteFailure, TieOut
from tieout_transforms.config.custom_suite import Suite
from tieout_transforms.problems import pluralise

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from great_expectations import expectations as gxe
from great_expectations.exceptions import SuiteParameterError
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.expectations.row_conditions import deserialize_row_condition

logging.getLogger("great_expectations").setLevel(logging.ERROR)

# Validations that run at the same time in one process can be handed each other's data.
_ONE_AT_A_TIME = threading.Lock()
_SHORT = 50_000


class GreatExpectationsGate:
    def verdicts(self, tie_outs: Mapping[str, TieOut]) -> Mapping[str, bool]:
        """Returns whether each tie-out holds.

        One expectation costs more time than thousands of rows, so short tie-outs are first judged
        as one table. If that fails, each is judged alone.
        """
        sides = {name: tie_out.columns() for name, tie_out in tie_outs.items()}
        verdicts: dict[str, bool] = {}
        with _batch_factory(_tie_out_context) as batch_of:

            def hold(names: list[str], at_most: bool) -> bool:
                expected, actual = (
                    np.concatenate(parts) if len(parts) > 1 else parts[0]
                    for parts in zip(*map(sides.__getitem__, names), strict=True)
                )
                has_rows = gxe.ExpectTableRowCountToBeBetween(min_value=max(len(expected), 1))
                suite = gx.ExpectationSuite("tie-outs", [has_rows, _comparison(at_most=at_most)])
                rows = pd.DataFrame({"expected": expected, "actual": actual}, copy=False)
                results = batch_of(rows).validate(suite, result_format="BOOLEAN_ONLY").results
                return [result.success for result in results] == [True, True]

            for at_most in (False, True):
                alike = [name for name, each in tie_outs.items() if each.at_most == at_most]
                short = [name for name in alike if 0 < len(sides[name][0]) <= _SHORT]
                together = short if short and hold(short, at_most) else []
                verdicts |= {name: name in together or hold([name], at_most) for name in alike}
        return verdicts

    def run_suite(self, suite: Suite, rows: pd.DataFrame) -> list[SuiteFailure]:
        given = suite.content.get("expectations")
        if not (given and isinstance(given, list)):
            remedy = "Save a suite with ExpectationSuite.to_json_dict()"
            return [SuiteFailure("it", f"has no list of `expectations`. {remedy}")]
        try:
            values = (suite.content.get("suite_parameters") or {}) | (suite.parameters or {})
            with _batch_factory(_new_context) as batch_of:
                own = gx.ExpectationSuite(
                    "own", [{k: v for k, v in each.items() if k != "id"} for each in given]
                )
                batch = batch_of(rows)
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


def _comparison(*, at_most: bool) -> Any:
    pair: dict[str, Any] = {
        "column_A": "expected",
        "column_B": "actual",
        "ignore_row_if": "neither",
    }
    if at_most:
        return gxe.ExpectColumnPairValuesAToBeGreaterThanB(or_equal=True, **pair)
    return gxe.ExpectColumnPairValuesToBeEqual(**pair)


def _new_context() -> tuple[Any, Any]:
    """Returns a new context, and its definition of a batch that is a whole frame."""
    context: Any = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("tieout").add_dataframe_asset("rows")
    return context, asset.add_batch_definition_whole_dataframe("all")


# Making a context takes longer than judging a small close. A user's suite may run any code, so it
# still gets a new one.
_tie_out_context = cache(_new_context)


@contextmanager
def _batch_factory(
    get_context: Callable[[], tuple[Any, Any]],
) -> Iterator[Callable[[pd.DataFrame], Any]]:
    """Yields a function that makes a batch from a frame, while no other validation runs."""
    with _ONE_AT_A_TIME:
        context, table = get_context()
        gx.data_context.set_context(context)  # the caller may have made one of their own since
        yield lambda rows: table.get_batch({"dataframe": rows})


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
        return failure(f"fails on {pluralise(found['unexpected_count'], 'row')}")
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
    """Returns whether an expectation's `row_condition` matches no row, unless it counts rows.

    Most expectations would pass in that case without judging anything.
    """
    if not config.kwargs.get("row_condition") or config.type.startswith("expect_table_row_count"):
        return False
    condition = {key: config.kwargs.get(key) for key in ("row_condition", "condition_parser")}
    count = batch.validate(gxe.ExpectTableRowCountToBeBetween(min_value=1, **condition))
    return bool((count.result or {}).get("observed_value") == 0)
