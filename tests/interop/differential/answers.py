"""Puts cases as queries, asks owlet, and says whether two answers agree."""

import dataclasses
import json
import math
import re
import struct
import subprocess

from .expressions import ROWS

# Libraries of mathematics differ in their last digits, and so do sums taken in another order.
TOLERANCE = {"double": 1e-12, "real": 2e-7}


@dataclasses.dataclass
class Answer:
    """Rows, with Trino's description of their columns, or an error that begins with its name."""

    rows: list = dataclasses.field(default_factory=list)
    columns: list = dataclasses.field(default_factory=list, repr=False)
    error: str = ""

    @property
    def kind(self):
        return self.error.partition(":")[0]

    def __str__(self):
        types = [column["type"] for column in self.columns[1:]]
        return self.error or f"{json.dumps(self.rows, ensure_ascii=False)} {types or ''}"


def select(expressions, with_types=False):
    """One query for expressions of one kind. Its first column numbers the rows.

    The WHERE makes Trino compile the expressions, as it does over a table, rather than fold them into the VALUES.
    """
    columns, items = [], ["count(*)" if expressions[0].kind == "aggregate" else "id"]
    for expression in expressions:
        used = [at for at in range(len(expression.columns)) if f"{{{at}}}" in expression.sql]
        names = {at: f"c{len(columns) + place}" for place, at in enumerate(used)}
        sql = expression.sql.format(*map(names.get, range(len(expression.columns))))
        items += [sql, f"typeof({sql})"] if with_types else [sql]
        columns += [expression.columns[at] for at in used]
    rows = ", ".join(f"ROW({', '.join([str(row), *(column[row] for column in columns)])})" for row in range(ROWS))
    heading = "".join(f", c{at}" for at in range(len(columns)))
    return f"SELECT {', '.join(items)} FROM (VALUES {rows}) t(id{heading}) WHERE id >= 0"


def ask_owlet(command, statements):
    """Runs the statements in one process, with a numbered marker after each. A crash fails only its own statement."""
    answers = []
    while len(answers) < len(statements):
        script = "".join(f"{sql};\nSELECT 1 AS end_of_case;\n" for sql in statements[len(answers) :])
        done = subprocess.run(
            command, input=script.encode(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
        )
        *outputs, rest = done.stdout.decode().split('{"end_of_case":1}\n')
        answers += map(read_output, outputs)
        if len(answers) < len(statements):
            answers.append(Answer(error=f"CRASH: exit {done.returncode} {rest[-200:]}"))
    return answers


def read_output(output):
    if error := re.search(r"^[A-Z_]+: .*", output, re.MULTILINE):
        return Answer(error=error[0])
    return Answer(
        [list(json.loads(line, parse_float=str).values()) for line in output.split("\n") if line.startswith("{")]
    )


def canonical(value, signature):
    """The same Python value for either engine's JSON."""
    kind, parts = signature["rawType"], [argument["value"] for argument in signature["arguments"]]
    match kind:
        case _ if value is None:
            return None
        case "array":
            return [canonical(element, parts[0]) for element in value]
        case "map":
            return sorted(
                ([canonical(key, parts[0]), canonical(item, parts[1])] for key, item in value.items()), key=repr
            )
        case "row":
            fields = value.values() if isinstance(value, dict) else value
            return [canonical(field, part["typeSignature"]) for field, part in zip(fields, parts, strict=True)]
        case "real":
            return (kind, struct.unpack("f", struct.pack("f", float(value)))[0])
        case "double":
            return (kind, float(value))
    return json.dumps(value) if isinstance(value, bool) else str(value)


def same(ours, theirs):
    match ours, theirs:
        case list(), list():
            return len(ours) == len(theirs) and all(map(same, ours, theirs))
        case (str(kind), float(x)), (_, float(y)):
            return repr(x) == repr(y) or (x != y and math.isclose(x, y, rel_tol=TOLERANCE[kind]))
    return ours == theirs


def same_rows(ours, theirs):
    """In any order. A column of ours beyond theirs is the type of the last one."""

    def rows(answer):
        signatures = [column["typeSignature"] for column in theirs.columns]
        return sorted((list(map(canonical, row, signatures)) for row in answer.rows), key=repr)

    def plain(name):
        return re.sub(r'[ "]', "", name.lower())

    types = {plain(name) for row in ours.rows for name in row[len(theirs.columns) :]}
    try:
        return types <= {plain(theirs.columns[-1]["type"])} and same(rows(ours), rows(theirs))
    except (AttributeError, TypeError, ValueError):
        return False
