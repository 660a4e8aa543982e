"""A real Trino with the server as its Glue metastore. It runs only when TRINO is `install`."""

import os
from pathlib import Path

import loopback
import pytest
import trino_server
from glue_shapes import add_partitions, table_input

pytestmark = pytest.mark.skipif(os.environ.get("TRINO") != "install", reason="set TRINO=install to start a Trino")


def test_trino_and_owlet_share_a_catalog(server, owlet, tmp_path, subtests):
    metastore = {
        "hive.metastore": "glue",
        "hive.metastore.glue.endpoint-url": server.endpoint,
        "hive.metastore.glue.region": "us-east-1",
        "hive.metastore.glue.aws-access-key": loopback.KEY,
        "hive.metastore.glue.aws-secret-key": loopback.SECRET,
        "hive.metastore.glue.default-warehouse-dir": (tmp_path / "warehouse").as_uri(),
    }
    with trino_server.running(Path(os.environ["OWLET_TOOLS"]) / "trino", tmp_path / "trino", metastore) as trino:

        def both(sql):
            rows = trino.rows(sql)
            assert owlet.rows(sql) == rows
            return rows

        with subtests.test("owlet reads what Trino writes"):
            trino.rows("CREATE SCHEMA shop")
            trino.rows(
                """CREATE TABLE shop.sales WITH (format = 'PARQUET', partitioned_by = ARRAY['city', 'yr'])
                AS SELECT * FROM (VALUES (1, 'oslo', 9), (2, 'La Paz', 10), (4, NULL, 10)) AS t (n, city, yr)"""
            )
            trino.rows("INSERT INTO shop.sales VALUES (8, 'oslo', 9), (16, 'lima', 11)")
            conditions = [
                "true",
                "yr > 9",
                "city IN ('La Paz', 'oslo')",
                "city IS NULL OR city > 'p'",
                "city <> 'oslo' AND yr <= 10",
            ]
            sums = [both(f"SELECT sum(n) FROM shop.sales WHERE {condition}")[0][0] for condition in conditions]
            assert sums == [31, 22, 11, 4, 2]

        with subtests.test("statistics"):
            trino.rows("ANALYZE shop.sales")
            assert trino.rows("SHOW STATS FOR shop.sales")[0][-2:] == ("1", "16")

        with subtests.test("changes"):
            trino.rows("DELETE FROM shop.sales WHERE city = 'oslo'")
            trino.rows("ALTER TABLE shop.sales ADD COLUMN note varchar")
            owlet.rows("INSERT INTO shop.sales VALUES (32, 'new', 'rome', 12)")
            assert both("SELECT sum(n), max(note) FROM shop.sales") == [(54, "new")]

        with subtests.test("Trino reads what owlet writes"):
            owlet.rows(
                f"""CREATE TABLE copy WITH (external_location = '{tmp_path}/copy', partitioned_by = ARRAY['day'])
                AS SELECT 7 AS n, CAST(ROW(1) AS ROW(a integer)) AS r, DATE '2031-04-09' AS day"""
            )
            assert both("SELECT n, r.a FROM copy WHERE day > DATE '2031-01-01'") == [(7, 1)]

        with subtests.test("views"):
            trino.rows("CREATE VIEW theirs AS SELECT 1 AS a, ARRAY['x'] AS b")
            owlet.rows("CREATE VIEW ours AS SELECT 2 AS c")
            assert both("SELECT a, b, c FROM theirs, ours") == [(1, ["x"], 2)]

        with subtests.test("Trino reads a sparse table and partition from boto3"):
            (tmp_path / "rides/city=oslo").mkdir(parents=True)
            (tmp_path / "rides/city=oslo/a.csv").write_text("1,2.5\n")
            glue = server.client("glue")
            glue.create_table(
                DatabaseName="default", TableInput=table_input(location=f"{tmp_path}/rides", city="string")
            )
            add_partitions(glue, [["oslo"]])
            assert both("SELECT * FROM rides") == [(1, 2.5, "oslo")]

        with subtests.test("dropping"):
            trino.rows("DROP TABLE shop.sales")
            trino.rows("DROP SCHEMA shop")
            assert owlet.rows("SHOW DATABASES LIKE 'shop'") == []
