"""Random stacks of relational steps, to catch an optimiser that moves one wrongly past another.

Every relation has the columns `a`, `b`, `s` and `l`, so any step can stand on any other. Each query has one right answer.
"""

import re

COLUMNS = {
    "s": ("varchar", ["'x'", "'y'", "'z'"]),
    "l": ("array(bigint)", ["ARRAY[]", "ARRAY[1]", "ARRAY[2, 1]", "ARRAY[3, 3, 0]"]),
    "b": ("bigint", ["0", "1", "2", "3"]),
    "a": ("bigint", ["1", "2", "3", "4"]),
}
# How owlet keeps each table, which gives it partitions to prune and sizes to order joins by. Trino gets them inline.
LAYOUTS = {"t0": "partitioned_by = ARRAY['b', 'a']", "t1": "partitioned_by = ARRAY['a']", "t2": "format = 'JSON'"}

# A `<symbol>` is replaced by one of its lines. In `<x.symbol>`, the columns are those of `x`.
GRAMMAR = {
    "number": """@a; @a; @b; @b; @a + @b; @a % 2; coalesce(@b, 0); nullif(@a, 2); cardinality(@l); length(@s); BIGINT '1'
        CAST(NULL AS bigint); CASE WHEN <test> THEN @a ELSE @b END""",
    "text": "@s; @s; @s; 'x'; 'w'; coalesce(@s, 'y'); IF(@a > 2, @s)",
    "list": "@l; @l; @l; ARRAY[BIGINT '1', 2]; sequence(0, coalesce(@a, 0) % 3); filter(@l, e -> e <> @a)",
    "compare": "=; =; <>; <; <=; >; >=; IS DISTINCT FROM; IS NOT DISTINCT FROM",
    "digit": "0; 1; 1; 2; 2; 3",
    "test": """@a <compare> <digit>; @b <compare> <digit>; <number> <compare> <number>; @s <compare> 'x'; @a IS NULL; @b IS NULL
        <number> IS NOT NULL; @a IN (1, 3); @b NOT IN (0, 2); @b BETWEEN 1 AND 2; contains(@l, @b); <digit> <compare> <digit>
        (<test> OR <test>); <test> AND <test>; NOT (<test>); coalesce(<test>, true)""",
    "pair": """x.a = y.a; x.a = y.a; x.b = y.a; x.b = y.b; x.s = y.s; x.a IS NOT DISTINCT FROM y.a; x.b IS NOT DISTINCT FROM y.b
        <x.number> = <y.number>; x.a < y.b; <pair> AND <pair>; <pair> AND <x.test>; <pair> AND <y.test>; (<pair> OR <pair>)
        <y.test>; x.l = y.l""",
    "third": "y.b = z.a; x.a = z.a; y.a IS NOT DISTINCT FROM z.b; x.b = z.b AND y.a = z.a; <z.test>; x.a + y.a = z.a",
    "join": "JOIN; JOIN; LEFT JOIN; LEFT JOIN; RIGHT JOIN; FULL JOIN",
    "joined": "x.a, y.b, x.s, y.l; y.a, x.b, y.s, x.l; x.a, y.a b, y.s, x.l; x.a, x.b, x.s, x.l; <x.number> a, <y.number> b, x.s, y.l",
    "total": """count(*); count(*); count(b); sum(b); min(b); max(<number>); count(DISTINCT b); sum(DISTINCT <number>)
        count(*) FILTER (WHERE <test>); count(DISTINCT s)""",
    "gathered": "max(s) s, array_agg(b ORDER BY b) FILTER (WHERE b IS NOT NULL) l; 'x' s, ARRAY[count(*), 1] l",
    "direction": "; DESC; NULLS FIRST; DESC NULLS FIRST",
    "order": "a <direction>, b <direction>, s, l; b <direction>, a, s <direction>, l; s <direction>, a <direction>, b, l",
    "partition": "; ; PARTITION BY a; PARTITION BY s; PARTITION BY a, s",
    "window": """row_number() OVER (<partition> ORDER BY <order>); rank() OVER (<partition> ORDER BY b <direction>)
        dense_rank() OVER (<partition> ORDER BY a, b); count(*) OVER (<partition>); sum(b) OVER (<partition> ORDER BY b)
        lag(b) OVER (<partition> ORDER BY <order>); max(b) OVER (<partition> ORDER BY <order> ROWS 1 PRECEDING)""",
    "set": "UNION; UNION ALL; UNION ALL; UNION ALL; INTERSECT; INTERSECT ALL; EXCEPT; EXCEPT ALL",
    "subtest": """EXISTS (SELECT 1 FROM <table> y WHERE <pair>); NOT EXISTS (SELECT 1 FROM <table> y WHERE <pair>)
        EXISTS (SELECT 1 FROM <rows> y WHERE x.a = y.b); EXISTS (SELECT 1 FROM <rows> y)
        x.a IN (SELECT b FROM <rows> y); x.b NOT IN (SELECT a FROM <rows> y); x.a = (SELECT max(b) FROM <rows> y)
        x.b < (SELECT count(*) FROM <rows> y WHERE x.a = y.a); x.a >= ALL (SELECT b FROM <rows> y)
        x.b < (SELECT count(*) FROM <table> y WHERE y.a < x.a); EXISTS (SELECT 1 FROM <table> y WHERE x.a = y.a LIMIT 1)
        x.a < (SELECT sum(e) FROM UNNEST(x.l) u(e)); x.b IN (SELECT b FROM <table> y WHERE x.a = y.a)""",
    "table": """t0; t0; t1; t1; t2; t2; (SELECT * FROM t1 WHERE a > 9)
        (SELECT BIGINT '2' a, CAST(<digit> AS bigint) b, 'x' s, ARRAY[BIGINT '1'] l)""",
    "step": """SELECT a, b, s, l FROM <rows> x WHERE <test>; SELECT a, b, s, l FROM <rows> x WHERE <test>
        SELECT <number> a, <number> b, <text> s, <list> l FROM <rows> x; SELECT b a, a b, <text> s, l FROM <rows> x WHERE <test>
        SELECT a, <total> b, <gathered> FROM <rows> x GROUP BY a; SELECT a, b, <gathered> FROM <rows> x GROUP BY a, b
        SELECT <number> a, <total> b, <gathered> FROM <rows> x GROUP BY 1 HAVING <total> > 1
        SELECT a, <total> b, <gathered> FROM <rows> x GROUP BY ROLLUP (a); SELECT DISTINCT a, b, <text> s, l FROM <rows> x
        SELECT BIGINT '1' a, <total> b, <gathered> FROM <rows> x; SELECT <total> a, <total> b, <gathered> FROM <rows> x
        SELECT <joined> FROM <rows> x <join> <rows> y ON <pair>; SELECT <joined> FROM <rows> x <join> <rows> y ON <pair> WHERE <y.test>
        SELECT <joined> FROM <rows> x, <table> y WHERE <pair>
        SELECT x.a, z.b, y.s, z.l FROM <table> x <join> <rows> y ON <pair> <join> <table> z ON <third>
        SELECT x.a, z.b, y.s, z.l FROM <table> x, <table> z, <rows> y WHERE <pair> AND <third>
        SELECT a, e b, s, l FROM <rows> x CROSS JOIN UNNEST(l) u(e); SELECT b a, e b, s, l FROM <rows> x LEFT JOIN UNNEST(l) u(e) ON true
        SELECT a, b, s, l FROM <rows> x <set> SELECT a, b, s, l FROM <rows> y
        SELECT a, b, 'x' s, l FROM <rows> x UNION ALL SELECT a, b, 'y' s, l FROM <rows> y
        SELECT x.a, y.b, x.s, x.l FROM <rows> x LEFT JOIN LATERAL (SELECT b FROM t1 z WHERE z.a = x.a ORDER BY b LIMIT 1) y ON true
        SELECT a, b, <gathered> FROM <rows> x GROUP BY GROUPING SETS ((a), (b), (a, b))
        SELECT a, <window> b, s, l FROM <rows> x; SELECT <window> a, b, s, l FROM <rows> x
        SELECT a, b, s, l FROM <rows> x ORDER BY <order> LIMIT <digit>; SELECT a, b, s, l FROM <rows> x ORDER BY <order> OFFSET 1 LIMIT 4
        SELECT a, b, s, l FROM <rows> x WHERE <subtest>; SELECT a, IF(<subtest>, b, 7) b, s, l FROM <rows> x""",
    "query": """SELECT a, b, s, l FROM <rows> x; SELECT a, b, s, l FROM <rows> x WHERE <test>; SELECT b FROM <rows> x; SELECT count(*) FROM <rows> x
        SELECT DISTINCT a FROM <rows> x; SELECT a, count(*) FROM <rows> x GROUP BY a, b; SELECT max(a), min(b) FROM <rows> x
        SELECT a, b FROM <rows> x ORDER BY a <direction>, b <direction> LIMIT 3""",
}


def expand(rng, symbol, depth, table=""):
    if symbol == "rows":
        return f"({expand(rng, 'step', depth - 1)})" if rng.random() < depth * 0.45 else expand(rng, "table", 0)
    choice = rng.choice(re.split(r"[;\n]", GRAMMAR[symbol])).strip().replace("@", table)
    return re.sub(r"<(\w\.)?(\w+)>", lambda found: expand(rng, found[2], depth, found[1] or table), choice)


def tables(rng):
    """The query for each table's rows."""

    def row():
        cells = (
            f"CAST({'NULL' if rng.random() < 0.2 else rng.choice(pool)} AS {kind})" for kind, pool in COLUMNS.values()
        )
        return f"({', '.join(cells)})"

    rows = {name: ", ".join(row() for _ in range(rng.randint(4, 9))) for name in LAYOUTS}
    return {name: f"SELECT * FROM (VALUES {rows[name]}) v({', '.join(COLUMNS)})" for name in LAYOUTS}


def for_trino(sql):
    """Beside another aggregate, Trino 434 takes each row of a constant text for a distinct one."""
    return sql.replace("count(DISTINCT s)", "coalesce(cardinality(histogram(s)), 0)")


def generate(rng, count):
    return [expand(rng, "query", rng.choice([2, 3, 3, 4])) for _ in range(count)]
