"""Random expressions: a call of any overload that Trino lists, an operator, a cast or one of SQL's own forms."""

import collections
import dataclasses
import itertools
import re

from . import arguments, values
from .values import INTERVALS, MOMENTS, NUMBERS, SCALARS, TEXT, any_type, family, spell, split

ROWS = 4
# They take no argument, and their answers are random or come from the clock.
UNSPECIFIED = {"uuid", "now", "current_date"}
# What can be compared of an answer that is left to chance. Trino's solver stops within 1e-9 of the root.
SETTLED = {
    "rand": "(@ IS NULL)",
    "random": "(@ IS NULL)",
    "shuffle": "cardinality(@)",
    "inverse_beta_cdf": "round(@, 6)",
}
# SHOW FUNCTIONS does not give the way that these are called, so `Builder.own_syntax` does.
OWN_SYNTAX = {"listagg", "normalize", "reduce_agg"}
ABSENT_TYPES = re.compile(r"digest|hyperloglog|color")
VARIADIC = {"concat", "concat_ws", "greatest", "least", "map_concat"}
NARROWER = {"bigint": ["integer", "tinyint"], "double": ["integer", "real", "decimal(3,1)"], "timestamp": ["date"]}
FRAMES = [
    "",
    "ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING",
    "ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",
    "RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING",
    "GROUPS BETWEEN CURRENT ROW AND 1 FOLLOWING",
]
# These hand an operand on in another layout: a slice, a child array, or the choice of a CASE.
DETOURS = ["IF(id <> 1, @)", "ARRAY[@, NULL][1]", "ROW(id, @)[2]", "element_at(MAP(ARRAY[1], ARRAY[@]), id % 2)"]
# One bad row fails a bare expression and hides the others. These show them, or keep the bad one from being evaluated.
SETTINGS = ["@"] * 5 + ["try(@)"] * 3 + ["CASE WHEN id = 2 THEN @ END", "transform(ARRAY[id, 1], n -> IF(n = 1, @))"]
# A pattern that does not compile fails beside a NULL, or does not, by the order in which Trino happens to work.
MALFORMED = re.compile(r"regexp_.*'\('|'a#'.* ESCAPE|json_(extract\w*|size)\(.*('a'|'\$\.a\[\*\]')")
MAYBE_NULL = re.compile(r"NULL|IF\(id <> 1|, id % 2\)")
# A call may be another's operand if its result is one of these. A double's last digit could grow into a wrong answer.
EXACT = {"varchar", "bigint", "integer", "boolean", "date", "varbinary", "json", "timestamp with time zone"}
# Trino 434's min_by and max_by with a count corrupt NULLs. It is asked for the row numbers, and then for their values.
BY_ROW_NUMBER = "transform(ARRAY[ROW({top}, {all})], pair -> transform(pair[1], n -> pair[2][n]))[1]"
JSON_PATHS = split(
    "$¦$.a¦$.b[1]¦$.b[*]¦$.*¦$..a¦$[0]¦$[last]¦$[0 to 1, 5]¦$.a.b¦$.a[*].b¦$.c.d¦$.size()¦$.b.type()¦$.keyvalue()¦"
    '$[*] ? (@ > 1)¦$.a ? (@.b < 0 || exists(@.c))¦$.b ? (@ == null)¦$.* ? (@ starts with "1")¦$[*] ? (!(@ == "a"))¦'
    "$[*] ? ((@ > 1) is unknown)¦$ ? (@.a != 1 && @.b >= 2)¦$.a + 1¦-$¦$[0] / 2¦$ * 1.5¦$[1] % 2¦$.abs()¦$.floor()¦"
    '$.ceiling()¦$.b.double()¦$["a"]¦$[$v]¦$[*] ? (@ == $v)¦$v'
)


@dataclasses.dataclass
class Expression:
    """`sql` names its columns `{0}`, `{1}` and so on; each of `columns` has a value for every row."""

    topic: str
    sql: str
    columns: list
    kind: str = "scalar"
    sql_for_trino: str = ""

    def for_trino(self):
        return dataclasses.replace(self, sql=self.sql_for_trino or self.sql)

    def has_one_answer(self):
        spelled = self.sql.format(*map(", ".join, self.columns))
        return not (MALFORMED.search(spelled) and MAYBE_NULL.search(spelled))


def parse_patterns(text):
    """Reads a list of argument types. Sizes are dropped, and a type with parts becomes a tuple."""
    text = re.sub(r"(varchar|char|decimal|time|timestamp)\([^)]*\)", r"\1", text.lower())
    stack = [[]]
    for token in filter(None, map(str.strip, re.split(r"([(),])", text))):
        if token == "(":
            stack.append([stack[-1].pop()])
        elif token == ")":
            closed = tuple(stack.pop())
            stack[-1].append(closed)
        elif token != ",":
            stack[-1].append(token)
    return stack[0]


def overloads(listed, names):
    """The rows of Trino's SHOW FUNCTIONS for the names that owlet has."""
    usable = (tuple(row[:4]) for row in listed if row[0] in names - OWN_SYNTAX - UNSPECIFIED)
    found = {row for row in usable if not ABSENT_TYPES.search(row[1] + row[2])}
    # With an accuracy, Trino estimates by another kind of digest.
    found = {row for row in found if row[0] != "approx_percentile" or row[2].count(",") < 3}
    return [(name, *parse_patterns(result), parse_patterns(takes), kind) for name, result, takes, kind in sorted(found)]


def is_setting(aggregate, position, patterns):
    """Whether this argument must be the same for every row."""
    match aggregate:
        case "approx_most_frequent":
            return position != 1
        case "approx_distinct" | "approx_percentile":
            return 0 < position == len(patterns) - 1
    return position > 0 and patterns[position] == "bigint"


class Builder:
    """Builds one expression. Each operand is a constant, a column or one of the `inner` calls."""

    def __init__(self, rng, inner):
        self.rng = rng
        self.inner = inner
        self.share_of_columns = rng.choice([0, 0.5, 1])
        self.columns = []
        self.bound = {}

    def operand(self, kind, pool=None):
        if not pool and kind in self.inner and self.rng.random() < 0.5:
            # Only one, since which of two failing operands is met first is unspecified.
            call, self.inner = self.rng.choice(self.inner[kind]), {}
            return self.inner_call(*call)
        if self.rng.random() >= self.share_of_columns:
            return values.value(self.rng, kind, 0.05, pool).replace("{", "{{").replace("}", "}}")
        self.columns.append([values.value(self.rng, kind, 0.15, pool) for _ in range(ROWS)])
        column = f"{{{len(self.columns) - 1}}}"
        return self.rng.choice(DETOURS).replace("@", column) if self.rng.random() < 0.15 else column

    def inner_call(self, name, patterns):
        builder = Builder(self.rng, {})
        builder.columns = self.columns
        return f"{name}({', '.join(builder.argument(name, *pair) for pair in enumerate(patterns))})"

    def scalar(self, topic, sql):
        return Expression(topic, self.rng.choice(SETTINGS).replace("@", sql), self.columns)

    def fill(self, template, *kinds):
        return template.format(*map(self.operand, kinds))

    def concrete(self, pattern):
        match pattern:
            case ("map", str(key), item) if key not in SCALARS:
                return ("map", self.bound.setdefault(key, self.rng.choice(values.KEYS)), self.concrete(item))
            case (name, *parts):
                return (name, *map(self.concrete, parts))
            case "jsonpath" | "joniregexp" | "codepoints":
                return "varchar"
            case "char" | "decimal" | "time" | "time with time zone" | "timestamp" | "timestamp with time zone":
                members = family(pattern.split()[0] + "(")
                return self.rng.choice([name for name in members if ("zone" in name) == ("zone" in pattern)])
        return pattern if pattern in SCALARS else self.bound.setdefault(pattern, any_type(self.rng))

    def function(self, *kinds):
        *parameters, result = kinds
        names = [f"x{at}" for at in range(len(parameters))]
        bodies = [f"IF({self.rng.choice(names)} IS NULL, {self.operand(result)}, {self.operand(result)})"]
        bodies += [name for name, kind in zip(names, parameters, strict=True) if kind == result] * 2
        if result == "boolean":
            bodies.append(f"{names[-1]} = {self.operand(parameters[-1])}")
        if result == "integer" and len(set(parameters)) == 1 < len(parameters):
            bodies = [
                "CASE WHEN x0 IS NULL AND x1 IS NULL THEN 0 WHEN x0 IS NULL THEN -1 WHEN x1 IS NULL THEN 1 ELSE 0 END"
            ]
        return f"({', '.join(names)}) -> {self.rng.choice(bodies)}"

    def argument(self, name, position, pattern):
        kind, pool = self.concrete(pattern), arguments.pool(name, position, pattern)
        if kind[0] == "function":
            return self.function(*kind[1:])
        if not pool and pattern in NARROWER and self.rng.random() < 0.15 and name != "sequence":
            kind = self.rng.choice(NARROWER[pattern])
        return self.operand(kind, pool)

    def call(self, name, result, patterns, kind):
        # First, so that the keys of a map that it gives are of a plain type, which both engines spell alike.
        self.concrete(result)
        patterns = patterns + patterns[-1:] * (self.rng.choice([1, 2]) if name in VARIADIC else 0)
        is_windowed = kind == "window" or (kind == "aggregate" and self.rng.random() < 0.3)
        if kind != "scalar":
            self.share_of_columns, self.inner = 1, {}
        operands = []
        for position, pattern in enumerate(patterns):
            if kind == "aggregate":
                self.share_of_columns = int(not is_setting(name, position, patterns))
            operands.append(self.argument(name, position, pattern))
        sql = SETTLED.get(name, "@").replace("@", f"{name}({', '.join(operands)})")
        if kind == "scalar":
            return self.scalar(name, sql)
        if name.endswith("_by"):
            # Which of two rows wins a tie is unspecified.
            keys = self.columns[1]
            keys[:] = ["NULL" if key in keys[:at] else key for at, key in enumerate(keys)]
        if name in ("arbitrary", "any_value"):
            # Any value will do, so there must be only one.
            column = self.columns[0]
            column[1:] = [self.rng.choice([column[0], "NULL"]) for _ in column[1:]]
        over, other = "", ""
        if is_windowed:
            frame = self.rng.choice(FRAMES) if kind == "aggregate" or name.endswith("_value") else ""
            over = f" OVER ({self.rng.choice(['', 'PARTITION BY id % 2'])} ORDER BY id {frame})"
        if name.endswith("_by") and len(operands) == 3:
            top = f"{name}(id, {', '.join(operands[1:])}){over}"
            other = BY_ROW_NUMBER.format(top=top, all=f"map_agg(id, {operands[0]}){over}")
        return Expression(name, sql + over, self.columns, "window" if is_windowed else kind, other)

    def own_syntax(self):
        choose = self.rng.choice
        if self.rng.random() < 0.4:
            text = self.operand("varchar", split("¦abc¦é¦e\u0301¦ﬁ²¦Å¦한¦ǅİ¦😀x¦ẛ̣"))
            return self.scalar("normalize", f"normalize({text}{choose(['', ', NFC', ', NFD', ', NFKC', ', NFKD'])})")
        self.share_of_columns = 1
        if self.rng.random() < 0.5:
            listed = self.operand("varchar") + choose(["", ", ','", ", ''", ", '😀' ON OVERFLOW ERROR"])
            sql = f"listagg({listed}) WITHIN GROUP (ORDER BY id {choose(['ASC', 'DESC'])})"
            return Expression("listagg", sql, self.columns, "aggregate")
        # The order of the rows, and how often the initial state is used, must not matter.
        kind, initial, step = choose(
            [
                ("bigint", "BIGINT '0'", "bitwise_xor(a, b)"),
                ("boolean", "true", "a AND b"),
                ("date", "DATE '2024-01-01'", "greatest(a, b)"),
                ("double", "1E0", "least(a, b)"),
            ]
        )
        sql = f"reduce_agg({self.operand(kind)}, {initial}, (a, b) -> {step}, (a, b) -> {step})"
        return Expression("reduce_agg", sql, self.columns, "aggregate")

    def relatives(self):
        """Two types that are likely to have something to do with each other."""
        group = self.rng.choice([NUMBERS, NUMBERS, TEXT, MOMENTS, None, None])
        return self.rng.choices(group, k=2) if group else [any_type(self.rng, 0.5)] * 2

    def arithmetic(self):
        choose = self.rng.choice
        left, operators, right = choose(
            [(NUMBERS, "+-*/%", NUMBERS)] * 4
            + [(MOMENTS, "+-", INTERVALS)] * 2
            + [
                (MOMENTS, "-", MOMENTS),
                (INTERVALS, "+-", MOMENTS + INTERVALS),
                (INTERVALS, "*/", ["smallint", "decimal(3,1)"]),
            ]
        )
        return self.fill(f"{choose(['', '', '', '-'])}(({{}}) {choose(operators)} {{}})", choose(left), choose(right))

    def comparison(self):
        left, right = self.relatives()
        forms = [f"{{}} {operator} {{}}" for operator in ("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM")]
        forms += [
            "{} BETWEEN {} AND {}",
            "{} IN ({}, {})",
            "{} NOT IN ({}, {})",
            "nullif({}, {})",
            "coalesce({}, {}, {})",
        ]
        forms += ["CASE {} WHEN {} THEN 1 WHEN {} THEN 2 END", "ARRAY[{}, {}]", "{} || {}"]
        # In a long list, whether Trino breaks down on a NULL inside an array or row hangs on the hash codes.
        forms += [f"{{}} IN ({', '.join(['{}'] * count)})" for count in ([1, 4, 9] if left in SCALARS else [1, 4])]
        form = self.rng.choice(forms)
        return self.fill(form, left, *[right] * (form.count("{}") - 1))

    def cast(self):
        rng, pool = self.rng, None
        source, target = self.relatives()
        match rng.randrange(7):
            case 0:
                target = rng.choice(["varchar", "varchar", "varchar(4)", "json"])
            case 1:
                source, pool = "varchar", arguments.DATES if target in MOMENTS else arguments.NUMERALS
            case 2:
                plain = rng.choice([*NUMBERS, "varchar", "boolean", "json"])
                shapes = [
                    plain,
                    ("array", plain),
                    ("map", rng.choice(["varchar", "integer"]), plain),
                    ("row", plain, "json"),
                ]
                source, target = "json", rng.choice(shapes)
            case 3:
                source, target = ("array", source), ("array", target)
            case 4:
                target = any_type(rng)
        return f"{rng.choice(['CAST', 'TRY_CAST'])}({self.operand(source, pool)} AS {spell(target)})"

    def form(self):
        rng, kind = self.rng, any_type(self.rng)
        match rng.randrange(8):
            case 0:
                patterns = split("%¦_¦a%¦%an%¦a_c¦%,%¦a#%#_b¦___¦%😀_¦a#")
                escape = rng.choice(["", " ESCAPE '#'"])
                return f"{self.operand(rng.choice(TEXT))} LIKE {self.operand('varchar', patterns)}{escape}"
            case 1:
                return f"({self.operand(('array', kind))})[{self.operand('integer', arguments.SMALL)}]"
            case 2:
                return self.fill("({})[{}]", ("map", key := rng.choice(values.KEYS), kind), key)
            case 3:
                return f"{self.operand(rng.choice(family('time')))} AT TIME ZONE {rng.choice(arguments.ZONES)}"
            case 4:
                field = rng.choice(["YEAR", "WEEK", "DAY", "DOW", "YOW", "HOUR", "SECOND", "TIMEZONE_MINUTE"])
                return self.fill(f"extract({field} FROM {{}})", rng.choice(MOMENTS + INTERVALS))
            case 5:
                pattern = rng.choice(split("%s¦%5s|¦%d¦%,d¦%05d¦%x¦%.2f¦%,.1f¦%e¦%b¦%tF¦%1$tH:%1$tM¦%s %s"))
                return self.fill(f"format({pattern}, {{}})", rng.choice(rng.choice([NUMBERS, list(SCALARS)])))
            case 6:
                return f"try({self.arithmetic()})"
        return self.fill(rng.choice(["({} AND {}) OR NOT {}", "IF({}, {}, {})"]), *["boolean"] * 3)

    def json_form(self):
        rng = self.rng
        path = f"'{rng.choice(['lax', 'strict'])} {rng.choice(JSON_PATHS)[1:]}"
        passing = self.operand(rng.choice(["integer", "varchar", "decimal(3,1)", "double", "boolean"]))
        search = f'{self.operand("varchar", arguments.JSON_TEXTS)}, {path} PASSING {passing} AS "v"'
        first, second = (self.operand(rng.choice([*values.KEYS, "real", "timestamp(3)"])) for _ in range(2))
        returning = rng.choice(["varchar", "integer", "double", "boolean", "decimal(5,2)"])
        forms = [
            f"json_exists({search} {rng.choice(['', 'UNKNOWN ON ERROR', 'ERROR ON ERROR'])})",
            f"json_value({search} RETURNING {returning} {rng.choice(['', 'ERROR ON EMPTY', 'ERROR ON ERROR'])})",
            f"json_value({search} DEFAULT 'none' ON EMPTY DEFAULT 'bad' ON ERROR)",
            f"json_query({search} {rng.choice(['', 'OMIT QUOTES', 'WITH CONDITIONAL WRAPPER'])} EMPTY OBJECT ON ERROR)",
            f"json_query({search} WITH ARRAY WRAPPER EMPTY ARRAY ON EMPTY)",
            f"json_array({first}, json_array({second}) {rng.choice(['', 'NULL ON NULL'])})",
            f"json_object('name' VALUE {first}, 'id': {second}, KEY 'b' VALUE '[1]' FORMAT JSON {rng.choice(['', 'ABSENT ON NULL'])})",
        ]
        return rng.choice(forms)


def generate(rng, functions, count):
    """Three in five are calls, which go through the overloads in turn."""
    others = (
        [Builder.arithmetic] * 3 + [Builder.comparison] * 3 + [Builder.cast] * 3 + [Builder.form, Builder.json_form] * 2
    )
    functions = rng.sample(functions, len(functions))

    inner = collections.defaultdict(list)
    for name, result, patterns, kind in functions:
        if kind == "scalar" and result in EXACT and name not in SETTLED.keys() | VARIADIC:
            inner[result.replace(" with", "(3) with")].append((name, patterns))

    def build(at):
        builder, other = Builder(rng, inner if rng.random() < 0.25 else {}), rng.choice(others)
        if at < count * 3 // 5:
            return builder.call(*functions[at % len(functions)])
        return builder.own_syntax() if at % 50 == 0 else builder.scalar(other.__name__, other(builder))

    return [next(filter(Expression.has_one_answer, map(build, itertools.repeat(at)))) for at in range(count)]
