"""Faults of Trino 434, where owlet gives the right answer or an error. docs/differences.md states each for users.

A fault excuses only the rows whose own values bring it about.
"""

import dataclasses
import math
import re
from collections.abc import Callable

from .answers import Answer, same_rows
from .expressions import MAYBE_NULL, ROWS

NEVER = "(?!)"
COLUMN = r"\{\d+\}"


def is_left_over(ours, theirs, expression):
    """Whether two sums differ only by what is left when the greatest of the values is added and taken away again."""
    if not isinstance(ours, str) or not isinstance(theirs, str) or "DECIMAL" in expression.spelled():
        return False
    sizes = [abs(float(number)) for number in re.findall(r"(?:DOUBLE|REAL|INT|INTEGER) '(.*?)'", expression.spelled())]
    if not all(map(math.isfinite, sizes)) and not math.isfinite(float(theirs)):
        return True
    return bool(sizes) and abs(float(ours) - float(theirs)) <= max(filter(math.isfinite, [0, *sizes])) * 1e-15


def has_lost_values(ours, theirs, expression):
    """Whether Trino's value is ours with NULL in the place of some parts."""
    ours, theirs = (list(value.values()) if isinstance(value, dict) else value for value in (ours, theirs))
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return all(has_lost_values(*pair, expression) for pair in zip(ours, theirs, strict=True))
    return theirs is None or ours == theirs


def ignores_constant_null(ours, theirs, expression):
    """Whether a constant is sought among a column and a constant with a NULL, and only we leave the answer unknown."""
    sought, _, items = expression.sql.partition(" IN (")
    is_mixed = not re.search(COLUMN, sought) and re.search(COLUMN, items) and "CAST(NULL" in items
    return bool(is_mixed) and has_lost_values(theirs, ours, expression)


@dataclasses.dataclass
class Fault:
    """`cause` is patterns that all match the expression as it reads for a row. The rest is what may come of it."""

    name: str
    cause: list
    trino_fails: str = NEVER
    owlet_fails: str = NEVER
    effect: Callable = lambda ours, theirs, expression: True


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
    Fault("IN forgets a constant NULL beside a column", [r" IN \("], effect=ignores_constant_null),
    Fault("LIKE cannot find a character beyond 16 bits before _", [r"'😀x'.* LIKE .*'%😀_'"]),
    Fault(
        "a moving sum keeps traces of values that have left its frame",
        [r"^(sum|avg)\((?!.*INTERVAL).* BETWEEN "],
        effect=is_left_over,
    ),
    Fault(
        "the mean of the greatest decimals overflows",
        [r"^avg\(.*'9{28}'"],
        "GENERIC_INTERNAL_ERROR: Decimal overflow",
        effect=lambda ours, theirs, expression: False,
    ),
    Fault(
        "the top n values keep the NULLs of those that they displaced",
        [r"^(min|max)_by\(.*, \d+\)( OVER .*)?$", MAYBE_NULL],
        "GENERIC_INTERNAL_ERROR: Position is null",
        effect=has_lost_values,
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

    found = {row[0]: row for row in theirs.rows}

    def is_explained(row):
        if row[0] not in found:
            return False
        if same_rows(Answer([row]), Answer([found[row[0]]], theirs.columns)):
            return True
        return bool(caused & {None, row[0]}) and fault.effect(row[1], found[row[0]][1], expression)

    return len(ours.rows) == len(theirs.rows) and all(map(is_explained, ours.rows))


def known_difference(expression, ours, theirs):
    return next((f"known: {fault.name}" for fault in FAULTS if explains(fault, expression, ours, theirs)), None)
