"""Other programs read what owlet writes, from a folder and from S3."""

import datetime as dt
from decimal import Decimal

import duckdb
import fastavro
import loopback
import polars
import pyarrow.dataset
import pyarrow.fs
import pyarrow.orc
import pytest

# Each column's expression, and its value in Python.
FLAT = {
    "flag": ("true", True),
    "tiny": ("TINYINT '-3'", -3),
    "big": ("9007199254740993", 9007199254740993),
    "ratio": ("0.1", 0.1),
    "words": ("'Zoë 🦉'", "Zoë 🦉"),
    "nothing": ("CAST(NULL AS varchar)", None),
    "bytes": ("X'00ff'", b"\x00\xff"),
    "day": ("DATE '1969-12-31'", dt.date(1969, 12, 31)),
    "moment": ("TIMESTAMP '2031-04-09 07:05:00.123'", dt.datetime(2031, 4, 9, 7, 5, 0, 123000)),
}
NESTED = {
    "price": ("DECIMAL '-1.50'", Decimal("-1.50")),
    "items": ("ARRAY[1, NULL]", [1, None]),
    "pairs": ("MAP(ARRAY['k'], ARRAY[2])", {"k": 2}),
    "point": ("CAST(ROW(1, 'p') AS ROW(x integer, tag varchar))", {"x": 1, "tag": "p"}),
}
RIDES = """
    SELECT a * 1000 + b AS id, 'rider ' || CAST(b AS varchar) AS rider, ARRAY['a/b', '09:30 %', 'x y'][b % 3 + 1] AS k
    FROM UNNEST(sequence(0, 299)) AS x(a), UNNEST(sequence(0, 999)) AS y(b)"""
RIDE_COUNTS = {"a/b": 100_200, "09:30 %": 99_900, "x y": 99_900}


def unload(owlet, folder, columns, options):
    query = ", ".join(f"{expression} AS {name}" for name, (expression, _) in columns.items())
    owlet.rows(f"UNLOAD (SELECT {query}) TO '{folder}' WITH ({options})")
    [file] = folder.iterdir()
    return file, {name: value for name, (_, value) in columns.items()}


@pytest.mark.parametrize("codec", ["GZIP", "SNAPPY", "ZSTD", "NONE"])
def test_parquet(owlet, tmp_path, codec):
    file, expected = unload(owlet, tmp_path, FLAT | NESTED, f"format = 'PARQUET', compression = '{codec}'")
    assert pyarrow.dataset.dataset(file).to_table().to_pylist(maps_as_pydicts="strict") == [expected]
    assert duckdb.sql(f"FROM '{file}'").fetchall() == [tuple(expected.values())]
    assert polars.read_parquet(file, columns=list(FLAT)).rows() == [tuple(expected.values())[: len(FLAT)]]
    stored = duckdb.sql(f"SELECT DISTINCT compression FROM parquet_metadata('{file}')").fetchall()
    assert stored == [(codec.replace("NONE", "UNCOMPRESSED"),)]


@pytest.mark.parametrize("codec", ["GZIP", "SNAPPY"])
def test_parquet_of_many_pages(owlet, tmp_path, codec):
    """Dictionaries that last, fill up and never pay, between NULLs and beside a nested column."""
    columns = """i, i % 7 AS few, i / 3 AS runs, if(i % 5 > 0, i % 900 * 0.25e0, NULL) AS sparse, ARRAY[i] AS nested,
        if(i > 50000, CAST(i % 11 AS integer), NULL) AS late, concat('é', CAST(i / 4 AS varchar)) AS word,
        lpad(CAST(i AS varchar), 70, '🦉') AS long, if(i < 9 OR i > 60000, 'x', NULL) AS gaps"""
    numbers = "SELECT a * 1000 + b AS i FROM UNNEST(sequence(0, 89)) AS x(a), UNNEST(sequence(0, 999)) AS y(b)"
    query = f"SELECT {columns} FROM ({numbers}) ORDER BY i"
    owlet.rows(f"UNLOAD ({query}) TO '{tmp_path}/t' WITH (format = 'PARQUET', compression = '{codec}')")
    [file] = (tmp_path / "t").iterdir()
    expected = duckdb.sql(f"SELECT {columns.replace(' / ', ' // ')} FROM range(90000) t(i)").fetchall()
    assert duckdb.sql(f"FROM '{file}' ORDER BY i").fetchall() == expected
    assert polars.read_parquet(file).sort("i").rows() == expected
    assert [
        tuple(row.values()) for row in pyarrow.dataset.dataset(file).to_table().sort_by("i").to_pylist()
    ] == expected
    # Readers skip by the statistics, which must therefore hold even where they were cut short.
    table = f"CREATE EXTERNAL TABLE t (i bigint, word string, long string) STORED AS PARQUET LOCATION '{file.parent}'"
    for row in expected[0], expected[61_441], expected[-1]:
        found = f"WHERE i = {row[0]} AND word = '{row[6]}' AND long = '{row[7]}'"
        assert duckdb.sql(f"SELECT i FROM '{file}' {found}").fetchall() == [row[:1]]
        assert len(owlet.rows(f"DROP TABLE IF EXISTS t; {table}; SELECT i FROM t {found}")) == 1


@pytest.mark.parametrize("codec", ["ZLIB", "SNAPPY", "ZSTD", "LZ4", "NONE"])
def test_orc(owlet, tmp_path, codec):
    file, expected = unload(owlet, tmp_path, FLAT, f"format = 'ORC', compression = '{codec}'")
    assert pyarrow.orc.read_table(file).to_pylist() == [expected]


def test_avro(owlet, tmp_path):
    file, expected = unload(owlet, tmp_path, FLAT | NESTED, "format = 'AVRO'")
    with file.open("rb") as opened:
        assert list(fastavro.reader(opened)) == [expected | {"moment": expected["moment"].replace(tzinfo=dt.UTC)}]


@pytest.mark.parametrize(
    ("options", "reader"),
    [
        ("format = 'PARQUET'", "read_parquet('{}')"),
        ("format = 'JSON'", "read_json('{}')"),
        ("format = 'TEXTFILE', field_delimiter = ','", "read_csv('{}', header = false, names = ['id', 'rider'])"),
    ],
)
def test_partitions_in_duckdb(owlet, tmp_path, options, reader):
    owlet.rows(f"UNLOAD ({RIDES}) TO '{tmp_path}' WITH ({options}, partitioned_by = ARRAY['k'])")
    source = reader.format(f"{tmp_path}/*/*")
    assert dict(duckdb.sql(f"SELECT k, count(DISTINCT id) FROM {source} GROUP BY k").fetchall()) == RIDE_COUNTS


def test_partitions_on_s3(owlet, bucket):
    owlet.rows(f"CREATE TABLE t WITH (external_location = '{bucket.url}/t', partitioned_by = ARRAY['k']) AS {RIDES}")
    owlet.rows("INSERT INTO t VALUES (-1, 'late', 'x y')")
    store = pyarrow.fs.S3FileSystem(
        endpoint_override=bucket.endpoint, access_key=loopback.KEY, secret_key=loopback.SECRET, region="us-east-1"
    )
    database = duckdb.connect()
    database.register("t", pyarrow.dataset.dataset(f"{bucket.name}/t", filesystem=store, partitioning="hive"))
    query = "SELECT k, count(DISTINCT id) FROM t GROUP BY k"
    assert dict(database.sql(query).fetchall()) == dict(owlet.rows(query)) == RIDE_COUNTS | {"x y": 99_901}


def test_a_failed_write_leaves_nothing_on_s3(owlet, bucket):
    rows = """
        SELECT a * 1000 + b AS id, to_hex(sha512(to_utf8(CAST(a * 1000 + b AS varchar)))) AS noise, 1 / ({} - a) AS x
        FROM UNNEST(sequence(0, 299)) AS x(a), UNNEST(sequence(0, 999)) AS y(b)"""
    unload = f"UNLOAD ({rows}) TO '{bucket.url}/t' WITH (format = 'PARQUET', compression = 'NONE')"
    assert "DIVISION_BY_ZERO" in owlet.error(unload.format(299))
    assert bucket.keys() == []
    assert "Uploads" not in bucket.client.list_multipart_uploads(Bucket=bucket.name)

    owlet.rows(unload.format(300))
    assert "HIVE_PATH_ALREADY_EXISTS" in owlet.error(unload.format(300))
    owlet.rows(f"CREATE EXTERNAL TABLE t (id bigint) STORED AS PARQUET LOCATION '{bucket.url}/t'")
    assert owlet.rows("SELECT count(DISTINCT id) FROM t") == [(300_000,)]
