"""Types and their edge values, as SQL. A nested type is a tuple, such as ("array", "bigint")."""


def texts(*values):
    return ["'" + value.replace("'", "''") + "'" for value in values]


def split(text):
    return texts(*text.split("¦"))


def typed(name, values):
    return [f"{name} '{value}'" for value in values.split("|")]


def integers(name, bits):
    edges = [0, 1, -1, 2, 3, 5, -7, 10, 16, 64, 100, 2 ** (bits - 1) - 1, -(2 ** (bits - 1))]
    return [f"{name} '{value}'" for value in edges]


FLOATS = "0|-0.0|1|-1|0.5|1.5|2.5|-2.5|0.1|0.25|0.9|3|123.456|1e7|1e-5|1e19|-3e38|NaN|Infinity|-Infinity"
BYTES = "|00|61|616263|ff|c3a9|c328|00000001|7f800000|8000000000000000|" + "0123456789abcdef" * 2
CLOCKS = "2024-02-29 00:00:00|2024-01-31 23:59:59|1969-12-31 23:59:59|2021-01-03 12:30:45|2024-12-30 07:05:09"
ZONED = (
    "2024-03-09 02:30:00{} America/New_York|2024-11-03 01:30:00{} America/New_York|2024-03-31 03:00:00{} Europe/Berlin|"
    "2024-10-27 02:30:00{} Europe/Berlin|2024-01-31 23:59:59{} UTC|1969-12-31 23:59:59{} +05:30|"
    "2021-01-01 00:00:00{} -08:00|2024-02-29 12:00:00{} Asia/Kathmandu|2500-07-01 12:00:00{} Australia/Sydney"
)
DOCUMENTS = texts(
    '{"a":1,"b":[1,2.50,"x",null],"c":{"d":true,"a":"é😀"}}',
    '{"a":[{"b":1},{"b":-2.5},{"c":"s"}],"b":"10"}',
    ' { "b" : 2 , "a" : "q\\"\\n" } ',
    '{"a":null}',
    '{"1":2,"3":4}',
    "[1,2,3]",
    '[1.5,"a",true,[1],{"a":1}]',
    "[[1,2],[3]]",
    "[]",
    "{}",
    '"abc"',
    '"12"',
    "1",
    "-2.5",
    "1e2",
    "true",
    "null",
)
NUMERALS = texts(
    "0", "1", "-7", "+3", " 12 ", "1.5", "-0.005", "1e3", "300", "99999999999", "NaN", "true", "f", "", "x"
)
DATES = split(
    "2024-02-29¦2024-3-9¦ 2024-01-05 ¦2023-02-30¦2024-01-05 10:11¦2024-01-05 10:11:12.9995¦2024-01-05T10:11:12¦"
    "2024-07-01 01:02:03 Europe/Paris¦2024-07-01 01:02:03.45 -03:30¦10:11¦23:59:59.9996¦24:00:00¦10:11:12.5 +05:30¦10:11-15:00"
)

SCALARS = {
    "boolean": ["true", "false"],
    "tinyint": integers("TINYINT", 8),
    "smallint": integers("SMALLINT", 16),
    "integer": integers("INTEGER", 32),
    "bigint": integers("BIGINT", 64),
    "real": typed("REAL", FLOATS),
    "double": typed("DOUBLE", f"{FLOATS}|1.7e308|5e-324|1709658489.789"),
    "decimal(3,1)": typed("DECIMAL", "10.0|12.5|-12.5|99.9|-99.9|20.4"),
    "decimal(5,5)": typed("DECIMAL", "0.00000|0.50000|-0.00001|0.99999|0.12345"),
    "decimal(10,0)": typed("DECIMAL", "1000000000|-9999999999|2147483648"),
    "decimal(20,4)": typed("DECIMAL", "1234567890123456.7895|-9999999999999999.9999|1000000000000000.5000"),
    "decimal(38,10)": [
        f"CAST(DECIMAL '{value}' AS decimal(38,10))" for value in ("0", "1.5", "-0.0000000001", "9" * 28)
    ],
    "varchar": split(
        "¦a¦b¦abc¦ABC¦a,b,,c¦,¦ pad ¦hello world¦banana¦an¦é¦Straße¦ǅİ¦日本語¦😀x¦a=1,b=2¦=¦a%_b¦it's¦12¦\t"
    ),
    "char(3)": [f"CAST({text} AS char(3))" for text in texts("", "a", "abc", " b", "é")],
    "char(5)": [f"CAST({text} AS char(5))" for text in texts("a", "abc", "Hello")],
    "varbinary": [f"X'{digits}'" for digits in BYTES.split("|")],
    "json": [f"JSON {document}" for document in DOCUMENTS],
    "uuid": typed("UUID", "12151fd2-7586-11e9-8f9e-2a86e4085a59|f0000000-0000-0000-0000-000000000001"),
    "ipaddress": typed("IPADDRESS", "10.0.0.1|255.255.255.255|::1|2001:db8::ff00:42:8329"),
    "date": typed("DATE", "2024-02-29|2024-01-31|2023-02-28|2021-01-03|2024-12-30|1969-12-31|0001-01-01|9999-12-31"),
    "time(0)": typed("TIME", "00:00:00|12:30:45|23:59:59"),
    "time(3)": typed("TIME", "00:00:00.001|07:05:09.500|23:59:59.999"),
    "time(9)": typed("TIME", "01:02:03.000500000|23:59:59.999999999"),
    "time(0) with time zone": typed("TIME", "00:00:00+00:00|12:30:45+05:30|07:00:45+00:00|23:59:59-08:00"),
    "time(6) with time zone": typed("TIME", "00:00:00.000500+14:00|10:00:00.000500+00:00|23:59:59.999999-03:30"),
    "timestamp(0)": typed("TIMESTAMP", f"{CLOCKS}|0001-01-01 00:00:00|2024-03-10 02:30:00|2024-10-27 02:30:00"),
    "timestamp(3)": typed("TIMESTAMP", CLOCKS.replace("|", ".500|") + ".007|9999-12-31 23:59:59.999"),
    "timestamp(6)": typed("TIMESTAMP", CLOCKS.replace("|", ".999999|") + ".123456"),
    "timestamp(9)": typed("TIMESTAMP", CLOCKS.replace("|", ".999999501|") + ".123456789|0001-01-01 00:00:00.000499999"),
    "timestamp(0) with time zone": typed("TIMESTAMP", ZONED.replace("{}", "")),
    "timestamp(3) with time zone": typed("TIMESTAMP", ZONED.replace("{}", ".789")),
    "timestamp(6) with time zone": typed("TIMESTAMP", ZONED.replace("{}", ".999501")),
    "timestamp(9) with time zone": typed("TIMESTAMP", ZONED.replace("{}", ".000499999")),
    "interval day to second": [
        f"INTERVAL {text}"
        for text in (
            "'1' DAY",
            "'-7' DAY",
            "'0' SECOND",
            "'90' MINUTE",
            "'-1.5' SECOND",
            "'400 01:02:03.004' DAY TO SECOND",
        )
    ],
    "interval year to month": [
        f"INTERVAL {text}" for text in ("'1' MONTH", "'-13' MONTH", "'0' YEAR", "'4-1' YEAR TO MONTH")
    ],
}


def family(prefix):
    return [name for name in SCALARS if name.startswith(prefix)]


INTEGERS = ["tinyint", "smallint", "integer", "bigint"]
NUMBERS = [*INTEGERS, "real", "double", *family("decimal")]
TEXT = ["varchar", *family("char")]
MOMENTS = ["date", *family("time")]
INTERVALS = family("interval")
KEYS = ["integer", "bigint", "varchar", "varchar", "double", "boolean", "date", "decimal(3,1)"]


def spell(kind):
    match kind:
        case ("row", *fields):
            return "row(" + ", ".join(f"{'abcde'[at]} {spell(field)}" for at, field in enumerate(fields)) + ")"
        case (name, *parts):
            return f"{name}({', '.join(map(spell, parts))})"
    return kind


def any_type(rng, nesting=0.2):
    if rng.random() >= nesting:
        return rng.choice(rng.choice([KEYS, list(SCALARS)]))
    inner = any_type(rng, nesting / 2)
    return rng.choice([("array", inner), ("map", rng.choice(KEYS), inner), ("row", inner, rng.choice(KEYS))])


def value(rng, kind, nulls=0.1, pool=None):
    """One value of the type. `pool` stands in for the usual ones."""
    if rng.random() < nulls:
        return f"CAST(NULL AS {spell(kind)})"
    if pool:
        return rng.choice(pool)
    count = rng.choice([0, 1, 2, 3, 3, 4])
    match kind:
        case ("array", element):
            return array([value(rng, element) for _ in range(count)], element)
        case ("map", key, item):
            # Zero and its negative would be one key.
            keys = list(dict.fromkeys(value(rng, key, 0).replace("'-0.0'", "'0'") for _ in range(count)))
            return f"MAP({array(keys, key)}, {array([value(rng, item) for _ in keys], item)})"
        case ("row", *fields):
            return f"CAST(ROW({', '.join(value(rng, field) for field in fields)}) AS {spell(kind)})"
    # The first few come up more often, so that two values are sometimes equal.
    return rng.choice(SCALARS[kind][: rng.choice([4, None, None])])


def array(elements, kind):
    return f"ARRAY[{', '.join(elements)}]" if elements else f"CAST(ARRAY[] AS array({spell(kind)}))"
