"""`owlet serve --catalog glue`, before a second server that plays Glue."""

import os
import subprocess
import time

import loopback
import pytest
import served
from botocore.exceptions import ClientError


def on_glue(endpoint, home):
    return loopback.aws_environment(endpoint) | {"HOME": str(home), "XDG_DATA_HOME": str(home)}


@pytest.fixture
def behind():
    env = loopback.aws_environment(f"http://127.0.0.1:{loopback.free_port()}")
    with served.serving([os.environ["OWLET"], "--catalog", ":memory:"], env) as server:
        yield server


@pytest.fixture
def start(behind, tmp_path):
    command = [os.environ["OWLET"], "--catalog", "glue", "--allow-dir", tmp_path]
    return lambda: served.serving(command, on_glue(behind.endpoint, tmp_path / "home"))


def query(athena, sql):
    started = athena.start_query_execution(QueryString=sql)["QueryExecutionId"]
    while "CompletionDateTime" not in athena.get_query_execution(QueryExecutionId=started)["QueryExecution"]["Status"]:
        time.sleep(0.05)
    rows = athena.get_query_results(QueryExecutionId=started)["ResultSet"]["Rows"]
    return [[cell["VarCharValue"] for cell in row["Data"]] for row in rows[1:]]


def test_both_apis_work_on_the_one_catalog(behind, start, tmp_path):
    with start() as server:
        glue, athena = server.client("glue"), server.client("athena")
        glue.create_database(DatabaseInput={"Name": "shop", "LocationUri": str(tmp_path / "shop")})
        query(athena, "CREATE TABLE shop.t WITH (partitioned_by = ARRAY['k']) AS SELECT 1 AS v, 'a' AS k")
        query(athena, "INSERT INTO shop.t VALUES (2, 'a'), (4, 'b')")
        table = {"DatabaseName": "shop", "TableName": "t"}
        assert [it["Values"] for it in glue.get_partitions(Expression="k > 'a'", **table)["Partitions"]] == [["b"]]
        assert glue.get_partition_indexes(**table)["PartitionIndexDescriptorList"] == []
        assert query(athena, "SELECT sum(v) FROM shop.t") == [["7"]]
        missing = glue.batch_delete_partition(PartitionsToDelete=[{"Values": ["b"]}, {"Values": ["c"]}], **table)
        assert [it["PartitionValues"] for it in missing["Errors"]] == [["c"]]
        assert query(athena, "SELECT sum(v) FROM shop.t") == [["3"]]
        assert glue.get_tables(DatabaseName="shop")["TableList"] == [
            behind.client("glue").get_table(DatabaseName="shop", Name="t")["Table"]
        ]
        with pytest.raises(glue.exceptions.EntityNotFoundException):
            glue.get_table(DatabaseName="shop", Name="other")


def test_only_calls_about_the_catalog_are_passed_on(start):
    with start() as server:
        glue = server.client("glue")
        for call in [glue.get_connections, glue.get_jobs, glue.get_crawlers]:
            with pytest.raises(ClientError, match=r"UnknownOperation.* under --catalog glue"):
                call()


def test_a_workgroup_outlives_the_server(start):
    with start() as server:
        server.client("athena").create_work_group(Name="team")
    with start() as server:
        assert [it["Name"] for it in server.client("athena").list_work_groups()["WorkGroups"]] == ["primary", "team"]


def test_a_server_that_is_its_own_glue_says_so(tmp_path):
    address = f"127.0.0.1:{loopback.free_port()}"
    command = [os.environ["OWLET"], "serve", "--catalog", "glue", "--listen", address]
    env = on_glue(f"http://{address}", tmp_path)
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            glue = served.Served(process, process.stderr.readline().split()[-1], env).client("glue")
            with pytest.raises(ClientError, match="leads back to it"):
                glue.get_databases()
        finally:
            process.kill()
