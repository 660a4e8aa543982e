"""Faults of Trino 434, where owlet gives the right answer or an error. docs/differences.md states each for users.

A fault excuses only the rows whose own values bring it about.
"""

import dataclasses
import re

from .answers import Answer, same_rows
from .expressions import ROWS

NEVER = "(?!)"


@dataclasses.dataclass
class Fault:
    """`cause` is patterns that all match the expression as it reads for a row. The others are the errors it may give."""

    name: str
    cause: list
    trino_fails: str = NEVER
    owlet_fails: str = NEVER
    gives_wrong_value: bool = True


FAULTS = [
    Fault("a time plus 107 days overflows", [r"TIME '", r"INTERVAL '400 ", r"\) [-+] "], "SERIALIZATION_ERROR"),
    Fault(
        "a timestamp before 1970 loses a second as a time",
        [r"CAST\(.* AS (array\()?time\(", r"TIMESTAMP '1969-12-31 23:59:59\.\d+'"],
    ),
    Fault(
        "the least bigint fits a decimal of any length",
        [r"CAST\(.*BIGINT '-9223372036854775808'.* AS (array\()?decimal\("],
        owlet_fails="INVALID_CAST_ARGUMENT",
    ),
    Fault(
        "rounding a decimal to the least integer of places overflows",
        [r"round\(.*DECIMAL .*INTEGER '-2147483648'"],
        "NUMERIC_VALUE_OUT_OF_RANGE|GENERIC_INTERNAL_ERROR: Index -",
    ),
    Fault("LIKE cannot find a character beyond 16 bits before _", [r"'😀x'.* LIKE .*'%😀_'"]),
    Fault(
        "a moving sum keeps an infinity that has left its frame",
        [r"^(sum|avg)\(.*(DOUBLE|REAL) '(-?Infinity|NaN)'.* BETWEEN "],
    ),
    Fault(
        "the mean of the greatest decimals overflows in a window",
        [r"^avg\(.*'9{28}'.* OVER "],
        "GENERIC_INTERNAL_ERROR: Decimal overflow",
        gives_wrong_value=False,
    ),
    Fault(
        "the top n rows keep the NULL fields of rows that they displaced",
        [r"^(min|max)_by\(<[^>]*ROW\([^>]*NULL[^>]*>, <[^>]*>, \d+\)"],
    ),
]


def rows_with(fault, expression):
    """The rows that bring a fault about. None stands for all those of an aggregate or a window."""
    rows = range(ROWS) if expression.kind == "scalar" else [None]
    return {row for row in rows if all(re.search(cause, expression.spelled(row)) for cause in fault.cause)}


def may_fail_in_trino(expression):
    return any(rows_with(fault, expression) for fault in FAULTS if fault.trino_fails != NEVER)


def explains(fault, expression, ours, theirs):
    caused = rows_with(fault, expression)
    if ours.error or theirs.error:
        failure = re.match(fault.owlet_fails, ours.error) or re.match(fault.trino_fails, theirs.error)
        return bool(caused and failure)

    def others(answer):
        return Answer([row for row in answer.rows if None not in caused and row[0] not in caused], answer.columns)

    return fault.gives_wrong_value and same_rows(others(ours), others(theirs))


def known_difference(expression, ours, theirs):
    return next((f"known: {fault.name}" for fault in FAULTS if explains(fault, expression, ours, theirs)), None)
