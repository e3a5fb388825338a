"""Tells which of a query's columns are 32-bit floats, which a driver hands over as 64-bit ones."""

import re
from collections.abc import Sequence
from typing import Any

MYSQL = ("mysql", "mariadb")
_CODES = {"postgresql": 700, "redshift": 700, "cockroachdb": 700, **dict.fromkeys(MYSQL, 4)}
"""The number that each wire protocol gives the type."""
_NAMES = re.compile(r"(?i)(?<![a-z\d])(real|float4|float32|binary_float)(?![a-z\d])")
_FLOAT_IS_NARROW = ("duckdb", "databricks", "hive", "impala", "awsathena")
"""The dialects in which a plain FLOAT has 32 bits. In BigQuery and Snowflake it has 64."""
_PRECISIONS = (7, 24)
"""The precisions that ODBC reports for a REAL, in digits or in bits."""
_MYSQL_ANY_SCALE = 31


def is_float32(dialect: str, column: Sequence[Any]) -> bool:
    """Returns whether a column holds 32-bit floats.

    `column` is an item of a cursor's `description`.
    """
    kind = column[1]
    if isinstance(kind, int):
        return kind == _CODES.get(dialect)
    if kind is float:
        return column[4] in _PRECISIONS
    name = str(kind)
    return bool(_NAMES.search(name)) or (
        dialect in _FLOAT_IS_NARROW and name.lower() in ("float", "float_type")
    )


def is_cut_to_six_digits(dialect: str, column: Sequence[Any]) -> bool:
    """Returns whether the database shortens a column's numbers.

    MySQL sends a plain FLOAT of 12,345.67 as 12,345.7.
    """
    is_narrow = dialect in MYSQL and is_float32(dialect, column)
    return is_narrow and (column[5] is None or column[5] >= _MYSQL_ANY_SCALE)
