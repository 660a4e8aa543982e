"""PyAthena and awswrangler, unpatched, with nothing but endpoints to tell them that this is not AWS."""

import datetime as dt
import os
from decimal import Decimal

import awswrangler as wr
import boto3
import pandas as pd
import pyathena
import pytest
import sqlalchemy as sa
from pyathena.pandas.cursor import PandasCursor
from pyathena.pandas.util import to_sql

TYPES = """SELECT true AS yes, 7 AS n, 0.25 AS x, 'a,"b"' AS s, CAST(NULL AS varchar) AS z, DECIMAL '1.50' AS d,
    DATE '2031-04-09' AS day, TIMESTAMP '2031-04-09 07:05:00.089' AS t"""
MOMENT = dt.datetime.fromisoformat("2031-04-09 07:05:00.089")
VALUES = (True, 7, 0.25, 'a,"b"', None, Decimal("1.50"), dt.date(2031, 4, 9), MOMENT)


@pytest.fixture(autouse=True)
def _environment(server, monkeypatch):
    for name in os.environ.keys() - server.env.keys():
        monkeypatch.delenv(name)
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    boto3.setup_default_session()


@pytest.fixture
def connection(bucket):
    return pyathena.connect(s3_staging_dir=f"{bucket.url}/out/")


def rides():
    return pd.DataFrame({"fare": [1, 2, 30], "note": ["a,b", None, 'say "é"'], "city": ["lima", "lima", "san josé"]})


def plain(frame):
    return [tuple(None if pd.isna(value) else value for value in row) for row in frame.itertuples(index=False)]


def test_pyathena_cursor(connection):
    cursor = connection.cursor()
    assert cursor.execute(TYPES).fetchall() == [VALUES]
    assert cursor.execute("SELECT %(s)s, X'0aff'", {"s": "it's"}).fetchall() == [("it's", b"\n\xff")]
    assert cursor.execute("SELECT ? + 1", ["41"], paramstyle="qmark").fetchall() == [(42,)]
    assert cursor.execute("CREATE TABLE t AS SELECT n FROM UNNEST(sequence(1, 2500)) u (n)").rowcount == 2500
    assert cursor.execute("INSERT INTO t VALUES 0").rowcount == 1
    assert cursor.execute("SELECT n FROM t ORDER BY n").fetchall() == [(n,) for n in range(2501)]
    first = cursor.query_id
    assert cursor.execute("SELECT n FROM t ORDER BY n", cache_size=10).query_id == first
    assert cursor.execute("SHOW TABLES").fetchall() == [("t",)]
    with pytest.raises(pyathena.OperationalError, match="COLUMN_NOT_FOUND"):
        cursor.execute("SELECT m FROM t")


@pytest.mark.parametrize("unload", [False, True])
def test_pyathena_pandas(connection, bucket, unload):
    cursor = connection.cursor(PandasCursor, unload=unload)
    to_sql(rides(), "rides", connection, f"{bucket.url}/rides/", partitions=["city"])
    assert sorted(plain(cursor.execute("SELECT * FROM rides").as_pandas())) == plain(rides())
    assert plain(cursor.execute("SHOW TABLES").as_pandas()) == [("rides",)]
    assert cursor.execute("SELECT * FROM rides WHERE fare < 0").as_pandas().empty


def test_pyathena_sqlalchemy(bucket):
    engine = sa.create_engine(f"awsathena+rest:///default?region_name=us-east-1&s3_staging_dir={bucket.url}/o/")
    columns = [sa.Column("fare", sa.Integer, comment="in cents"), sa.Column("paid", sa.Numeric(5, 2))]
    columns.append(sa.Column("city", sa.String, awsathena_partition=True))
    options = {"awsathena_location": f"{bucket.url}/rides/", "awsathena_file_format": "PARQUET"}
    sa.Table("rides", sa.MetaData(), *columns, **options).create(engine, checkfirst=True)
    table = sa.Table("rides", sa.MetaData(), autoload_with=engine)
    assert [(it.name, str(it.type), it.comment) for it in table.columns] == [
        ("fare", "INTEGER", "in cents"),
        ("paid", "DECIMAL(5, 2)", None),
        ("city", "VARCHAR", None),
    ]
    with engine.connect() as connection:
        rows = [{"fare": fare, "paid": Decimal("1.50"), "city": "lima"} for fare in (1, 2)]
        connection.execute(table.insert(), rows)
        totals = sa.select(table.c.city, sa.func.sum(table.c.paid)).where(table.c.fare > 0).group_by(table.c.city)
        assert connection.execute(totals.limit(5)).all() == [("lima", Decimal("3.00"))]
        connection.execute(sa.text("CREATE VIEW fares AS SELECT fare FROM rides"))
    inspector = sa.inspect(engine)
    assert inspector.get_schema_names() == ["default"]
    assert (inspector.get_table_names(), inspector.get_view_names()) == (["rides"], ["fares"])
    assert inspector.get_view_definition("fares").endswith("SELECT fare FROM rides")
    table.drop(engine)
    assert not sa.inspect(engine).has_table("rides")


@pytest.mark.parametrize("approach", ["ctas", "csv", "unload"])
def test_awswrangler_writes_a_dataset_and_reads_it_back(bucket, approach):
    def read(sql, **more):
        output = f"{bucket.url}/out/{os.urandom(4).hex()}/"
        ways = {"ctas_approach": approach == "ctas", "unload_approach": approach == "unload"}
        return plain(wr.athena.read_sql_query(sql, "shop", s3_output=output, keep_files=False, **ways, **more))

    wr.catalog.create_database("shop")
    where = {"path": f"{bucket.url}/rides/", "database": "shop", "table": "rides", "partition_cols": ["city"]}
    wr.s3.to_parquet(rides(), dataset=True, **where)
    assert sorted(read("SELECT * FROM rides")) == plain(rides())
    wr.s3.to_parquet(rides().head(1).assign(fare=5), dataset=True, mode="overwrite_partitions", **where)
    assert read("SELECT sum(fare) AS total FROM rides") == [(35,)]
    assert read("SELECT fare FROM rides WHERE city = ?", params=["'lima'"], paramstyle="qmark") == [(5,)]
    assert read(TYPES) == [VALUES]
    if approach != "unload":
        assert read("SELECT * FROM rides WHERE fare < 0") == []
    assert list(wr.catalog.tables(database="shop")["Table"]) == ["rides"]


def test_awswrangler_helpers(bucket):
    where = {"database": "default", "table": "rides"}
    wr.s3.to_parquet(rides(), f"{bucket.url}/rides/", dataset=True, partition_cols=["city"], **where)
    wr.catalog.delete_all_partitions(**where)
    where["s3_output"] = f"{bucket.url}/out/"
    assert wr.athena.repair_table(**where) == "SUCCEEDED"
    described = wr.athena.describe_table(**where)
    assert plain(described[["Column Name", "Partition"]]) == [("fare", False), ("note", False), ("city", True)]
    assert "PARTITIONED BY" in wr.athena.show_create_table(**where)
    with pytest.warns(UserWarning, match="default bucket"):
        assert len(wr.athena.read_sql_table("rides", "default")) == 3
    with pytest.raises(wr.exceptions.QueryFailed, match="TABLE_NOT_FOUND"):
        wr.athena.read_sql_query("SELECT * FROM nowhere", "default", s3_output=where["s3_output"])
