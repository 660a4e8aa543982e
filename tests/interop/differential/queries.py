"""Random queries over two small tables of nested data. Every one has a single right answer, in no particular order."""

import re

TABLES = {
    "users": {
        "k": ("integer", ["1", "2", "3", "5"]),
        "name": ("varchar", ["'ann'", "'bo'", "'cy'", "''"]),
        "tags": ("array(varchar)", ["ARRAY[]", "ARRAY['bo']", "ARRAY['x', 'ann', 'x']", "ARRAY[NULL, 'x']"]),
        "home": ("row(city varchar, zip integer)", ["ROW('oslo', 1)", "ROW('lima', 2)", "ROW(NULL, 3)"]),
        "scores": (
            "map(varchar, integer)",
            ["MAP()", "MAP(ARRAY['x'], ARRAY[2])", "MAP(ARRAY['bo', 'x'], ARRAY[5, NULL])"],
        ),
    },
    "orders": {
        "k": ("bigint", ["1", "2", "2", "4"]),
        "price": ("decimal(5,2)", ["DECIMAL '1.25'", "DECIMAL '2.00'", "DECIMAL '-7.10'", "0"]),
        "day": ("date", ["DATE '2024-01-31'", "DATE '2024-02-01'", "DATE '2024-02-03'"]),
        "items": (
            "array(row(sku varchar, n integer))",
            ["ARRAY[]", "ARRAY[ROW('x', 1)]", "ARRAY[ROW('bo', 2), ROW('x', NULL), ROW('bo', 2)]"],
        ),
    },
}

# A `<symbol>` is replaced by one of its lines. Names that end in _u see the users `u`, and in _o the orders `o`.
GRAMMAR = {
    "number_u": """u.k; u.k; u.home.zip; cardinality(u.tags); element_at(u.scores, 'x'); length(u.name); u.k % 2
        coalesce(<number_u>, 0); CASE WHEN <test_u> THEN u.k ELSE -u.id END; cardinality(filter(u.tags, t -> t <> u.name))""",
    "text_u": "u.name; u.home.city; element_at(u.tags, 1); u.name || u.home.city; nullif(u.name, 'bo')",
    "key_u": "<number_u>; <text_u>; <text_u>; u.home; u.tags",
    "test_u": """<number_u> <compare> 2; <text_u> IS NULL; <text_u> <compare> 'bo'; contains(u.tags, 'x'); u.k IN (1, 3, NULL)
        <number_u> NOT IN (1, 2); u.name LIKE '%n'; (<test_u> OR <test_u>); NOT (<test_u> AND u.id > 2)""",
    "number_o": "o.k; o.k; o.price; cardinality(o.items); day(o.day); element_at(o.items, 1).n; o.price * o.k",
    "test_o": "<number_o> <compare> 2; o.day > DATE '2024-01-31'; o.price IS NOT NULL; any_match(o.items, i -> i.n > 1)",
    "link": """u.k = o.k; u.k = o.k; <number_u> = <number_o>; u.k = o.k AND <test_o>; u.k = o.k AND <test_u>; u.k < o.k
        u.k IS NOT DISTINCT FROM o.k; (u.k = o.k OR u.id = o.id); u.k = o.k AND u.id <> o.id""",
    "compare": "=; <>; <; >=",
    "join": "JOIN; LEFT JOIN; RIGHT JOIN; FULL JOIN",
    "total_o": """count(*); count(<number_o>); sum(<number_o>); max(o.day); min(<number_o>); avg(o.price); count_if(<test_o>)
        count(DISTINCT <number_o>); sum(DISTINCT o.k); sum(o.k) FILTER (WHERE <test_o>); bool_or(<test_o>)""",
    "gather_o": "<total_o>; <total_o>; array_agg(<number_o> ORDER BY o.id <direction>); max_by(o.items, o.id); histogram(o.k)",
    "direction": "ASC; DESC; ASC NULLS FIRST; DESC NULLS FIRST",
    "groups": "a, b; ROLLUP (a, b); CUBE (a, b); GROUPING SETS ((a), (b), ()); a, ROLLUP (b)",
    "partition": "; PARTITION BY o.k; PARTITION BY o.day",
    "bounds": """UNBOUNDED PRECEDING AND CURRENT ROW; 1 PRECEDING AND 1 FOLLOWING; CURRENT ROW AND UNBOUNDED FOLLOWING
        2 PRECEDING AND 1 PRECEDING; 1 FOLLOWING AND 2 FOLLOWING""",
    "nulls": "; IGNORE NULLS",
    "window": """rank() OVER (<partition> ORDER BY <number_o> <direction>); dense_rank() OVER (ORDER BY o.day <direction>)
        row_number() OVER (<partition> ORDER BY o.price <direction>, o.id); ntile(3) OVER (ORDER BY o.id)
        lag(<number_o>) <nulls> OVER (<partition> ORDER BY o.id); lead(o.items, 2) OVER (ORDER BY o.id DESC)
        last_value(o.price) <nulls> OVER (<partition> ORDER BY o.id ROWS BETWEEN <bounds>)
        sum(<number_o>) OVER (<partition> ORDER BY o.k <direction> RANGE BETWEEN <bounds>)
        count(o.price) OVER (ORDER BY o.day <direction> GROUPS BETWEEN <bounds>); avg(o.price) OVER (<partition>)
        max(o.k) OVER (ORDER BY o.day RANGE INTERVAL '1' DAY PRECEDING); cume_dist() OVER (ORDER BY <number_o>)""",
    "subtest": """EXISTS (SELECT 1 FROM orders o WHERE <link>); NOT EXISTS (SELECT 1 FROM orders o WHERE <link>)
        <number_u> IN (SELECT o.k FROM orders o WHERE <test_o>); <number_u> NOT IN (SELECT o.k FROM orders o WHERE <test_o>)
        u.k IN (SELECT o.k FROM orders o WHERE o.id <compare> u.id); u.k <compare> (SELECT max(o.k) FROM orders o WHERE <test_o>)
        u.id <compare> ALL (SELECT o.k FROM orders o WHERE <test_o>); u.id <compare> ANY (SELECT o.k FROM orders o WHERE <test_o>)""",
    "set": "UNION; UNION ALL; INTERSECT; INTERSECT ALL; EXCEPT; EXCEPT ALL",
    "joins": """SELECT u.id, o.id, <key_u>, <number_o> FROM users u <join> orders o ON <link>
        SELECT u.id, o.items FROM users u <join> orders o ON <link> WHERE <test_u> OR <test_o>
        SELECT u.id, o.id FROM users u <join> orders o ON <link> WHERE <test_o>
        SELECT k, u.name, o.price FROM users u <join> orders o USING (k)
        SELECT u.id, o.id, v.id FROM users u <join> orders o ON <link> <join> users v ON v.home = u.home""",
    "grouping": """SELECT <key_u>, <gather_o>, <total_o> FROM users u JOIN orders o ON <link> GROUP BY 1
        SELECT a, b, grouping(a, b), count(*), sum(id) FROM (SELECT id, <key_u> a, <number_u> b FROM users u) GROUP BY <groups>
        SELECT o.day, <gather_o> FROM orders o GROUP BY o.day HAVING count(<number_o>) > 1
        SELECT <total_o>, <gather_o> FROM orders o WHERE <test_o>; SELECT DISTINCT <key_u>, <test_u> FROM users u""",
    "windows": """SELECT o.id, <window>, <window> FROM orders o; SELECT o.id, <window> FROM orders o WHERE <test_o>
        SELECT * FROM (SELECT o.id, rank() OVER (<partition> ORDER BY <number_o> <direction>) r FROM orders o) WHERE r <= 2
        SELECT o.k, sum(count(*)) OVER (ORDER BY o.k <direction>) FROM orders o GROUP BY o.k""",
    "subqueries": """SELECT u.id FROM users u WHERE <subtest>; SELECT u.id, <subtest> FROM users u
        SELECT u.id FROM users u WHERE <subtest> OR <test_u>; SELECT u.id, (SELECT <total_o> FROM orders o WHERE <link>) FROM users u
        SELECT u.id, (SELECT o.price FROM orders o WHERE o.id = <number_u>) FROM users u
        SELECT u.id, t.* FROM users u CROSS JOIN LATERAL (SELECT <total_o> FROM orders o WHERE u.k = o.k) t
        SELECT u.id, t.* FROM users u LEFT JOIN LATERAL (SELECT o.id FROM orders o WHERE u.k = o.k ORDER BY o.id LIMIT 1) t ON true""",
    # Trino plans some of these and refuses the others.
    "inner": """SELECT o.id FROM orders o WHERE <link>; SELECT o.id + u.id FROM orders o WHERE <link>
        SELECT o.id FROM orders o WHERE <link> ORDER BY o.id <direction> LIMIT 1; SELECT o.k FROM orders o WHERE u.k = o.k LIMIT 1
        SELECT max(o.id) + u.id FROM orders o WHERE <link>; SELECT max(o.id + u.id) FROM orders o WHERE <link>
        SELECT count(*) FROM orders o WHERE <link> GROUP BY o.k; SELECT count(*) FROM orders o WHERE <link> HAVING count(*) > 1
        SELECT o.id FROM orders o JOIN users v ON v.id = o.id WHERE <link>; SELECT u.id + 1; SELECT 1 WHERE <test_u>
        SELECT o.id FROM orders o WHERE <link> AND o.k IN (SELECT v.k FROM users v WHERE v.id <compare> o.id)
        SELECT max(length(t)) FROM UNNEST(u.tags) x(t); SELECT length(t) FROM UNNEST(u.tags) x(t) ORDER BY 1 LIMIT 1
        SELECT o.id FROM orders o WHERE <link> UNION ALL SELECT o.k FROM orders o WHERE <link>""",
    "correlation": """SELECT u.id, (<inner>) FROM users u; SELECT u.id, EXISTS (<inner>) FROM users u
        SELECT u.id FROM users u WHERE u.k IN (<inner>); SELECT u.id, u.k >= ALL (<inner>) FROM users u
        SELECT u.id, t.* FROM users u CROSS JOIN LATERAL (<inner>) t; SELECT u.id, t.* FROM users u LEFT JOIN LATERAL (<inner>) t ON true""",
    "unnest": """SELECT u.id, t, n FROM users u CROSS JOIN UNNEST(u.tags) WITH ORDINALITY x(t, n) WHERE <test_u> OR t = 'x'
        SELECT u.id, a, b FROM users u LEFT JOIN UNNEST(u.scores) x(a, b) ON true
        SELECT u.id, x.* FROM users u, UNNEST(u.tags, u.scores, sequence(1, u.id % 3 + 1)) WITH ORDINALITY x(a, b, c, d, e)
        SELECT sku, sum(n), <total_o> FROM orders o LEFT JOIN UNNEST(o.items) x(sku, n) ON true GROUP BY sku
        SELECT u.id, o.id, t FROM users u CROSS JOIN UNNEST(u.tags) x(t) <join> orders o ON t = element_at(o.items, 1).sku
        SELECT u.id, (SELECT count(*) FROM UNNEST(u.tags) x(t) WHERE t <> u.name) FROM users u""",
    "sets": """SELECT <number_u> FROM users u <set> SELECT <number_o> FROM orders o
        SELECT u.home, u.k FROM users u WHERE <test_u> <set> SELECT u.home, <number_u> FROM users u
        SELECT k FROM users <set> SELECT k FROM orders <set> SELECT id FROM users""",
    "limits": """SELECT u.id, <text_u> FROM users u ORDER BY 2 <direction>, 1 OFFSET 1 LIMIT 3
        SELECT o.id, <number_o> FROM orders o ORDER BY 2 <direction> FETCH FIRST 2 ROWS WITH TIES""",
}
TOPICS = ["joins", "grouping", "windows", "subqueries", "subqueries", "correlation", "unnest", "sets", "limits"]


def expand(rng, symbol):
    choice = rng.choice(re.split(r"[;\n]", GRAMMAR[symbol])).strip()
    return re.sub(r"<(\w+)>", lambda found: expand(rng, found[1]), choice)


def table(rng, name):
    def cell(kind, choices):
        return f"CAST({'NULL' if rng.random() < 0.15 else rng.choice(choices)} AS {kind})"

    columns = TABLES[name]
    rows = (f"({at}, {', '.join(cell(*column) for column in columns.values())})" for at in range(1, rng.randint(4, 7)))
    return f"{name}(id, {', '.join(columns)}) AS (VALUES {', '.join(rows)})"


def generate(rng, count):
    """Each query with its topic."""
    for topic in rng.choices(TOPICS, k=count):
        body = expand(rng, topic)
        yield topic, f"WITH {', '.join(table(rng, name) for name in TABLES if name in body)}\n{body}"
