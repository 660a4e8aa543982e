"""Cases beyond scans, each beside DuckDB: functions and windows on ten million rows, printing, and long scripts."""

from collections.abc import Callable

from cases import Case, Work

ONLY_DUCKDB = ("duckdb",)
MILLION_ROWS = "SELECT id, amount, price, seen, name, url, numbers FROM events WHERE dt <= '2024-01-02'"


def query(name: str, sql: str, theirs: str = "", work: Work = Work.QUERY, slow: bool = False) -> Case:
    return Case(name, 1, sql, work, ONLY_DUCKDB, theirs, slow)


def function(name: str, ours: str, theirs: str = "", slow: bool = False) -> Case:
    """An aggregate over `events`, and DuckDB's spelling if that differs."""
    return query(f"functions/{name}", f"SELECT {ours} FROM events", f"SELECT {theirs or ours} FROM events", slow=slow)


def window(name: str, call: str, result: str = "max(w)", where: str = "true", slow: bool = False) -> Case:
    sql = f"SELECT {result} FROM (SELECT amount, {call} AS w FROM events) WHERE {where}"
    return query(f"windows/{name}", sql, slow=slow)


def printing(form: str) -> Case:
    """DuckDB's library writes only CSV and JSON, so the nearer one stands in for the other formats."""
    theirs = f"COPY ({MILLION_ROWS}) TO 'rows' (FORMAT {'json' if 'json' in form else 'csv'})"
    return query(f"print/{form}", MILLION_ROWS, theirs, Work.PRINT, slow=form not in ("table", "csv", "jsonl"))


def joined(count: int, separator: str, part: Callable[[int], object]) -> str:
    return separator.join(str(part(n)) for n in range(count))


def in_list(name: str, value: str, count: int, item: Callable[[int], object], slow: bool = False) -> Case:
    sql = f"SELECT count(*) FROM events WHERE {value} IN ({joined(count, ', ', item)})"
    return query(f"large/{name}", sql, slow=slow)


def tables(location: str) -> str:
    count = "SELECT count(*) FROM information_schema.columns WHERE column_name = 'wanted'"
    external = "EXTERNAL" if location else ""
    return joined(10_000, "", lambda n: f"CREATE {external} TABLE t{n} (id int, wanted string) {location};\n") + count


LIKE = r"(url, 'items/\d+5\?page=[1-4]')"
CASES = [
    function("regexp-like", f"count_if(regexp_like{LIKE})", f"count_if(regexp_matches{LIKE})"),
    function("regexp-extract", r"max(regexp_extract(url, '//([^/]+)/items/(\d+)', 2))"),
    function(
        "regexp-replace", r"max(regexp_replace(url, '\d+', '#'))", r"max(regexp_replace(url, '\d+', '#', 'g'))", True
    ),
    function(
        "json-path", "max(json_extract_scalar(doc, '$.user.name'))", "max(json_extract_string(doc, '$.user.name'))"
    ),
    function(
        "json-value", "max(json_value(doc, 'lax $.user.name'))", "max(json_extract_string(doc, '$.user.name'))", True
    ),
    function(
        "json-cast",
        "sum(CAST(json_parse(doc) AS row(id bigint, kind varchar)).id)",
        """sum(from_json(doc, '{"id": "bigint", "kind": "varchar"}').id)""",
        slow=True,
    ),
    function(
        "date-parse", "max(date_parse(seen_text, '%Y-%m-%d %H:%i:%s'))", "max(strptime(seen_text, '%Y-%m-%d %H:%M:%S'))"
    ),
    function("date-format", "max(date_format(seen, '%d/%m/%Y %H'))", "max(strftime(seen, '%d/%m/%Y %H'))"),
    function("date-parts", "sum(year(seen) + hour(seen)), max(date_trunc('month', seen))"),
    function(
        "transform",
        "sum(transform(numbers, x -> x * 2 + id)[1])",
        "sum(list_transform(numbers, lambda x: x * 2 + id)[1])",
    ),
    function(
        "reduce",
        "sum(reduce(numbers, 0, (s, x) -> s + x, s -> s))",
        "sum(list_reduce(numbers, lambda s, x: s + x, 0))",
    ),
    query(
        "functions/unnest",
        "SELECT tag, sum(id) FROM events CROSS JOIN UNNEST(tags) t(tag) GROUP BY tag",
        "SELECT tag, sum(id) FROM (SELECT id, unnest(tags) AS tag FROM events) GROUP BY tag",
    ),
    function(
        "arrays",
        "sum(array_sort(numbers)[1]), count_if(contains(tags, 'tag7'))",
        "sum(list_sort(numbers)[1]), count_if(contains(tags, 'tag7'))",
        slow=True,
    ),
    function("maps", "sum(MAP(ARRAY['a', 'b'], ARRAY[id, visitor])['b'])", slow=True),
    function("strings", "max(upper(name) || split_part(url, '/', 5)), sum(strpos(url, 'page'))"),
    function("casts", "sum(CAST(digits AS bigint)), max(CAST(price AS varchar)), max(CAST(seen_text AS timestamp))"),
    function(
        "try", "sum(try(abs(CAST(substr(name, 5, 1) AS integer))))", "sum(abs(try_cast(name[5] AS integer)))", slow=True
    ),
    function("math", "sum(sqrt(amount) + ln(amount + 1) + floor(amount)), sum(round(price, 1))"),
    function("binary", "max(lower(to_hex(md5(to_utf8(name)))))", "max(md5(name))", slow=True),
    function("url", "max(url_extract_host(url))", "max(regexp_extract(url, '//([^/]+)', 1))", slow=True),
    query(
        "functions/aggregates",
        "SELECT max(a), max(b) FROM (SELECT max_by(name, seen) a, stddev(amount) b FROM events GROUP BY visitor)",
    ),
    window("top-3", "row_number() OVER (PARTITION BY visitor % 250 ORDER BY amount DESC)", "sum(amount)", "w <= 3"),
    window("latest", "row_number() OVER (PARTITION BY visitor ORDER BY seen DESC, id)", "sum(amount)", "w = 1"),
    window("running-sum", "sum(amount) OVER (PARTITION BY visitor ORDER BY seen)"),
    window("lag", "amount - lag(amount) OVER (PARTITION BY visitor ORDER BY seen, id)", slow=True),
    window("moving-average", "avg(amount) OVER (ORDER BY seen, id ROWS 100 PRECEDING)", slow=True),
    *map(printing, ["table", "vertical", "csv", "tsv", "json", "jsonl", "markdown"]),
    in_list("in-100000-numbers", "visitor", 100_000, lambda n: n * 7),
    in_list("in-100000-texts", "digits", 100_000, lambda n: f"'{n * 7}'", slow=True),
    in_list("in-1000-pairs", "(id % 1000, visitor % 1000)", 1000, lambda n: (n, n), slow=True),
    query("large/10000-statements", joined(10_000, ";\n", lambda n: f"SELECT {n} + 1, upper('a{n}')"), "", Work.SCRIPT),
    query(
        "large/10000-tables",
        tables("LOCATION 's3://lake/t'"),
        f"ATTACH 'tables.db'; USE tables; {tables('')}",
        Work.SCRIPT,
        slow=True,
    ),
]
