"""Filters, joins, groupings and top-k over flat Parquet columns give DuckDB's rows, however the pages are laid out."""

import json

import duckdb
import pyarrow.parquet as pq
import pytest

ROWS = 40_000

# Each column's DDL type and its value in row `i`. Every one is NULL now and then, and for a long stretch.
COLUMNS = {
    "flag": ("boolean", "i % 3 = 0 OR i > 30000"),
    "tiny": ("tinyint", "(i % 251 - 125)::tinyint"),
    "small": ("smallint", "(i // 100 - 200)::smallint"),
    "whole": ("int", "(i * 7919 % 20011)::int"),
    "big": ("bigint", "(i - 20000) * 400000000000007"),
    "single": ("float", "(i % 64 / 4)::float"),
    "wide": ("double", "i * 31 % 10007 / 8"),
    "d9": ("decimal(9,2)", "(i % 1000 / 4 - 100)::decimal(9,2)"),
    "d18": ("decimal(18,0)", "(i * -1000003)::decimal(18,0)"),
    "d38": ("decimal(38,2)", "(i % 77 - 30)::decimal(10,2) * 100000000000000000000000::decimal(28,0)"),
    "kind": ("string", "['', 'a', 'twelve bytes', 'Zoë, in thirteen or more'][i % 7 % 4 + 1]"),
    "words": ("string", "repeat('ab ', i % 9) || (i * 31 % 30011) || repeat(' é cd', i % 4)"),
    "day": ("date", "DATE '1969-06-01' + (i % 400)::int"),
    "moment": ("timestamp", "TIMESTAMP '1969-12-31 23:00:00' + to_seconds(i)"),
}
TEXT = ", ".join(f"CAST({name} AS varchar)" for name in COLUMNS if name not in ("single", "wide", "moment"))
EVERYTHING = f"id, {TEXT}, single, wide, minute(moment), year(moment)"

QUERIES = [
    f"SELECT {EVERYTHING} FROM t WHERE id % 997 = 5 OR id BETWEEN 19990 AND 20040 ORDER BY id",
    f"SELECT {EVERYTHING} FROM t WHERE kind = 'a' AND tiny = 7 AND flag ORDER BY id",
    "SELECT count(flag), sum(tiny), sum(small), sum(whole), max(big), sum(wide), min(words), count(moment) FROM t",
    "SELECT count(*), sum(whole), max(words) FROM t WHERE tiny > -60",
    "SELECT count(*), sum(id) FROM t WHERE kind IS NULL AND d9 IS NOT NULL",
    "SELECT count(*), sum(id) FROM t WHERE coalesce(kind, 'a') = 'a' AND tiny < small",
    "SELECT count(*), sum(id) FROM t WHERE tiny <> 0 AND 100 % tiny = 1",
    "SELECT count(*), sum(id) FROM t WHERE words LIKE '%ab 1%7 é%' OR words LIKE '%99%cd'",
    "SELECT count(*), sum(id) FROM t WHERE words NOT LIKE '%cd é cd%' AND kind LIKE '%teen%'",
    "SELECT id, words FROM t ORDER BY wide DESC NULLS LAST, id LIMIT 5",
    "SELECT kind, flag, count(*), min(words), max(words), sum(whole) FROM t GROUP BY 1, 2 ORDER BY 1, 2",
    "SELECT count(DISTINCT words) FROM t",
    "SELECT count(*), sum(n * n) FROM (SELECT count(*) n FROM t GROUP BY small, d38, day, single) g",
    "SELECT count(*), sum(b.id) FROM t a JOIN t b ON a.whole = b.whole WHERE a.id % 50 = 0",
    "SELECT count(*), sum(b.id) FROM t a JOIN t b ON a.big = b.big WHERE a.tiny < -100",
    "SELECT count(*), sum(b.id) FROM t a LEFT JOIN t b ON a.day = b.day AND a.tiny = b.tiny WHERE a.id % 400 < 3",
]

LAYOUTS = {
    "dictionaries": {},
    "plain": {"use_dictionary": False, "compression": "zstd", "store_decimal_as_integer": True},
    "small pages": {"data_page_size": 700, "write_batch_size": 333, "dictionary_pagesize_limit": 3000},
    "version 2": {"data_page_version": "2.0", "row_group_size": 15_000, "use_deprecated_int96_timestamps": True},
    "duckdb": None,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_queries_agree(owlet, tmp_path, layout):
    database = duckdb.connect()
    values = ", ".join(
        f"CASE WHEN i % {11 + at} > 0 AND i // 2500 <> {at} THEN {value} END AS {name}"
        for at, (name, (_, value)) in enumerate(COLUMNS.items())
    )
    database.sql(f"CREATE TABLE t AS SELECT i AS id, {values} FROM range({ROWS}) r(i)")
    if LAYOUTS[layout] is None:
        database.sql(f"COPY t TO '{tmp_path}/f' (FORMAT parquet)")
    else:
        pq.write_table(database.table("t").to_arrow_table(), tmp_path / "f", **LAYOUTS[layout])
    columns = ", ".join(f"`{name}` {ty}" for name, (ty, _) in COLUMNS.items())
    owlet.rows(f"CREATE EXTERNAL TABLE t (id bigint, {columns}) STORED AS PARQUET LOCATION '{tmp_path}'")
    for query in QUERIES:
        assert owlet.rows(query) == database.sql(query).fetchall(), query


@pytest.mark.parametrize("options", [[], ["--threads", "1"], ["--memory-limit", "24MB"]], ids=json.dumps)
def test_groups_that_outgrow_their_tables_are_kept(owlet, tmp_path, options):
    database = duckdb.connect()
    database.sql("CREATE TABLE t AS SELECT i * 7919 % 150001 AS a, 'k' || i % 3 AS b, i FROM range(400000) r(i)")
    database.sql(f"COPY t TO '{tmp_path}/f' (FORMAT parquet)")
    owlet.rows(f"CREATE EXTERNAL TABLE t (a bigint, b string, i bigint) STORED AS PARQUET LOCATION '{tmp_path}'")
    for keys in ["a", "a * 1000003", "a % 140000, b"]:
        groups = f"SELECT sum(i) FILTER (WHERE i % 5 > 0) AS s, count(*) AS n FROM t GROUP BY {keys}"
        query = f"SELECT count(*), sum(s % 1009 * n) FROM ({groups}) g"
        assert owlet.rows(query, *options) == database.sql(query).fetchall(), keys
