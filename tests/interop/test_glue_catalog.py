"""`--catalog glue`: the catalog's own tests on moto and on `owlet serve`, then what only a real Glue would do to us."""

import base64
import dataclasses
import itertools
import json
import os
import signal
import subprocess
import threading
import urllib.request
from pathlib import Path

import boto3
import botocore.config
import loopback
import pytest
import served
from conftest import Bucket, Owlet
from glue_proxy import GlueProxy, Refusal
from moto.server import ThreadedMotoServer

SQL_TESTS = Path(__file__).parents[2] / "sql-tests"
SUITES = ["ddl/*.slt", "partitions/*.slt", "write/*.slt", "crawl/*.slt", "queries/views.slt"]
FILES = sorted(str(path.relative_to(SQL_TESTS)) for suite in SUITES for path in SQL_TESTS.glob(suite))
LACKING_IN_MOTO = {
    "crawl/crawlers.slt": "UpdateCrawler",
    "crawl/roots.slt": "partition indexes",
    "crawl/schema_changes.slt": "UpdateCrawler",
    "ddl/partition_indexes.slt": "partition indexes",
}

TEXT = {
    "InputFormat": "org.apache.hadoop.mapred.TextInputFormat",
    "SerdeInfo": {"SerializationLibrary": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"},
}
NUMBERS = "SELECT n AS v, n AS k FROM UNNEST(sequence(1, 150)) AS numbers(n)"


@pytest.fixture(scope="module")
def moto_server():
    server = ThreadedMotoServer("127.0.0.1", loopback.free_port(), verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def moto(moto_server):
    """The endpoint of a moto that has only the database `default`."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"{moto_server}/moto-api/reset", b"").close()
    client(moto_server).create_database(DatabaseInput={"Name": "default"})
    return moto_server


def client(endpoint):
    keys = {"aws_access_key_id": loopback.KEY, "aws_secret_access_key": loopback.SECRET}
    return boto3.client("glue", "us-east-1", endpoint_url=endpoint, config=botocore.config.Config(proxies={}), **keys)


def on_glue(endpoint, home):
    return Owlet("glue", loopback.aws_environment(endpoint) | {"HOME": str(home), "XDG_DATA_HOME": str(home)})


def run_file(path, env, *options):
    command = [os.environ["OWLET"], "test", path, *options]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300, check=False)


def passes(file, endpoint):
    done = run_file(SQL_TESTS / file, loopback.aws_environment(endpoint), "--catalog", "glue", "--allow-remote")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("file", FILES)
def test_the_catalogs_tests_on_moto(file, moto):
    if file in LACKING_IN_MOTO:
        pytest.skip(f"moto has no {LACKING_IN_MOTO[file]}")
    passes(file, moto)


@pytest.mark.parametrize("file", FILES)
def test_the_catalogs_tests_on_our_server(file, moto_server):
    env = loopback.aws_environment(moto_server)
    with served.serving([os.environ["OWLET"], "--catalog", ":memory:"], env) as server:
        passes(file, server.endpoint)


@dataclasses.dataclass
class Scene:
    """owlet, before a proxy, before moto. `glue` is another user of the same catalog."""

    owlet: Owlet
    proxy: GlueProxy
    glue: object
    lake: Path

    def declare(self, keys="k int"):
        self.owlet.rows(f"CREATE EXTERNAL TABLE t (v int) PARTITIONED BY ({keys}) LOCATION '{self.lake}/t'")

    def fill(self, count):
        for k in range(count):
            (self.lake / f"t/k={k}").mkdir(parents=True)
            (self.lake / f"t/k={k}/data").write_text(f"{k}\n")

    def register(self, *values):
        inputs = [
            {"Values": list(own), "StorageDescriptor": {"Location": f"{self.lake}/t/{own[0]}/"}} for own in values
        ]
        self.glue.batch_create_partition(DatabaseName="default", TableName="t", PartitionInputList=inputs)

    def partitions(self, table="t"):
        return self.glue.get_partitions(DatabaseName="default", TableName=table)["Partitions"]

    def table(self, name="t"):
        return self.glue.get_table(DatabaseName="default", Name=name)["Table"]

    def create(self, **table):
        self.glue.create_table(DatabaseName="default", TableInput=table)

    def files(self):
        return [path for path in self.lake.rglob("*") if path.is_file()]


@pytest.fixture
def scene(moto, tmp_path):
    proxy = GlueProxy(moto)
    with proxy.running() as endpoint:
        yield Scene(on_glue(endpoint, tmp_path / "home"), proxy, client(moto), tmp_path / "lake")


def refuse(code="AccessDeniedException", status=400):
    def hook(*_):
        raise Refusal(code, status=status)

    return hook


def refuse_items(codes):
    """For BatchCreatePartition: `codes` gives the fault of some partitions, by their first value."""

    def hook(request, forward):
        inputs = request["PartitionInputList"]
        reply = forward(request | {"PartitionInputList": [it for it in inputs if it["Values"][0] not in codes]})
        details = {value: {"ErrorCode": code, "ErrorMessage": "no"} for value, code in codes.items()}
        refused = [it["Values"] for it in inputs if it["Values"][0] in codes]
        errors = [{"PartitionValues": values, "ErrorDetail": details[values[0]]} for values in refused]
        return {"Errors": reply.get("Errors", []) + errors}

    return hook


def test_glue_is_called_only_when_allowed(scene, tmp_path):
    assert "may not call Glue" in scene.owlet.error("SHOW TABLES", "--mount", f"s3://lake={tmp_path}")
    file = SQL_TESTS / "ddl/databases.slt"
    assert "may not call Glue" in run_file(file, scene.owlet.env, "--catalog", "glue").stdout
    assert run_file(file, scene.owlet.env | {"OWLET_CATALOG": "glue"}, "--allow-remote").returncode == 0
    assert scene.proxy.calls == []
    assert scene.owlet.rows("SHOW DATABASES", "--mount", f"s3://lake={tmp_path}", "--allow-remote") == [("default",)]
    assert "NOT_SUPPORTED: keeping a mount in Glue" in scene.owlet.error(f"MOUNT 's3://lake' AT '{tmp_path}'")


def test_a_run_without_credentials_says_so(scene):
    del scene.owlet.env["AWS_ACCESS_KEY_ID"], scene.owlet.env["AWS_SECRET_ACCESS_KEY"]
    assert "PERMISSION_DENIED: cannot load AWS credentials for Glue" in scene.owlet.error("SHOW TABLES")


def test_a_table_is_written_below_its_database_on_s3(moto, tmp_path):
    owlet, bucket = on_glue(moto, tmp_path), Bucket(moto)
    assert "has no LOCATION" in owlet.error("CREATE TABLE t AS SELECT 1 AS v")
    owlet.rows(f"CREATE DATABASE sales LOCATION '{bucket.url}/sales/'")
    owlet.rows("CREATE TABLE sales.t WITH (partitioned_by = ARRAY['k']) AS SELECT 1 AS v, 'a' AS k")
    owlet.rows("INSERT INTO sales.t VALUES (2, 'a'), (4, 'b')")
    assert owlet.rows("SELECT sum(v) FROM sales.t WHERE k = 'a'") == [(3,)]
    assert len(bucket.keys("sales/")) == 3


def test_throttling_is_waited_out(scene):
    scene.declare()
    scene.fill(3)
    for operation in ["GetTable", "GetPartitions"]:
        calls = itertools.count()
        scene.proxy.hooks[operation] = lambda request, forward, calls=calls: (
            refuse("ThrottlingException")() if next(calls) < 4 else forward(request)
        )
    scene.proxy.once("BatchCreatePartition", refuse_items({"1": "ThrottlingException"}))
    assert scene.owlet.rows("MSCK REPAIR TABLE t; SELECT sum(v), count(*) FROM t") == [(3, 3)]
    assert [len(it["PartitionInputList"]) for it in scene.proxy.requests("BatchCreatePartition")] == [3, 1]


def test_short_and_empty_pages_are_followed_to_the_end(scene):
    def slowly(member):
        def hook(request, forward):
            page = int(request.pop("NextToken", 0))
            items = forward(request)[member]
            shown = [] if page % 2 == 0 else items[page // 2 :][:1]
            return {member: shown} | ({"NextToken": str(page + 1)} if page < 2 * len(items) else {})

        return hook

    scene.declare()
    scene.register(*[[str(k)] for k in [10, 9, 2, 33, -1, 4, 5]])
    scene.owlet.rows("CREATE DATABASE b; CREATE VIEW a AS SELECT 1 AS one")
    lists = {"GetPartitions": "Partitions", "GetTables": "TableList", "GetDatabases": "DatabaseList"}
    scene.proxy.hooks |= {operation: slowly(member) for operation, member in lists.items()}
    assert scene.owlet.rows("SHOW PARTITIONS t") == [(f"k={k}",) for k in [-1, 2, 4, 5, 9, 10, 33]]
    assert scene.owlet.rows("SHOW DATABASES; SHOW TABLES") == [("b",), ("default",), ("a",), ("t",)]


def test_segments_are_read_at_once(scene):
    scene.declare()
    together = threading.Barrier(5, timeout=30)
    scene.proxy.hooks["GetPartitions"] = lambda request, forward: (together.wait(), forward(request))[1]
    assert scene.owlet.rows("SHOW PARTITIONS t") == []
    assert sorted(it["Segment"]["SegmentNumber"] for it in scene.proxy.requests("GetPartitions")) == [0, 1, 2, 3, 4]


def test_filters_go_as_expressions_and_are_tested_again(scene):
    scene.declare("city string, m int")
    scene.register(["o'hare", "1"], ["o'hare", "01"], ["o'hare", "2"], ["x' OR '1'='1", "1"], ["a\\t", "1"])

    def chosen(condition):
        scene.proxy.calls.clear()
        rows = scene.owlet.rows(f'SELECT city, m FROM "t$partitions" WHERE {condition}')
        return rows, {it.get("Expression") for it in scene.proxy.requests("GetPartitions")}

    assert chosen("city = 'o''hare' AND m = 1") == ([("o'hare", 1)] * 2, {"city = 'o''hare' AND m = 1"})
    assert chosen("city = 'x'' OR ''1''=''1'")[0] == [("x' OR '1'='1", 1)]
    assert chosen("city = 'a\\t'") == ([("a\\t", 1)], {None})
    assert chosen(f"m IN ({', '.join(map(str, range(2, 2000, 2)))})") == ([("o'hare", 2)], {"m >= 2 AND m <= 1998"})

    # Glue cannot compare NULL with a number.
    scene.register(["o'hare", "__HIVE_DEFAULT_PARTITION__"], ["__HIVE_DEFAULT_PARTITION__", "3"])
    rows, expressions = chosen("city = 'o''hare' AND m = 2")
    assert rows == [("o'hare", 2)] and "city = 'o''hare'" in expressions
    assert chosen("m IS NULL")[0] == [("o'hare", None)]
    assert chosen("city IS NULL OR city = 'z'")[0] == [(None, 3)]

    scene.proxy.hooks["GetPartitions"] = lambda request, forward: forward(request | {"Expression": ""})
    assert scene.owlet.rows("SHOW PARTITIONS t WHERE m = 2") == [("city=o%27hare/m=2",)]


def test_batches_keep_to_their_sizes_and_each_failed_item_is_reported(scene):
    scene.declare()
    scene.fill(230)
    codes = {"7": "InternalServiceException", "201": "InvalidInputException"}
    scene.proxy.hooks["BatchCreatePartition"] = refuse_items(codes)
    error = scene.owlet.error("MSCK REPAIR TABLE t")
    assert "(k = '7') of `default.t` (InternalServiceException: no)" in error
    assert "(k = '201') of `default.t` (InvalidInputException: no)" in error
    assert "had already added 228 partitions of `default.t`" in error
    scene.proxy.hooks.clear()
    assert scene.owlet.rows("MSCK REPAIR TABLE t; SELECT count(*) FROM t") == [(230,)]
    scene.owlet.rows("ALTER TABLE t ADD COLUMNS (w int) CASCADE; ALTER TABLE t DROP PARTITION (k >= 1)")
    assert [len(it["StorageDescriptor"]["Columns"]) for it in scene.partitions()] == [2]

    def largest(operation, member):
        return max(len(request[member]) for request in scene.proxy.requests(operation))

    assert largest("BatchCreatePartition", "PartitionInputList") == 100
    assert largest("BatchUpdatePartition", "Entries") == 100
    assert largest("BatchDeletePartition", "PartitionsToDelete") == 25


def test_unprocessed_keys_are_asked_for_again(scene):
    def one_at_a_time(request, forward):
        first, *rest = request["PartitionsToGet"]
        return forward(request | {"PartitionsToGet": [first]}) | {"UnprocessedKeys": rest}

    scene.declare()
    scene.register(["1"], ["2"], ["3"])
    scene.proxy.hooks["BatchGetPartition"] = one_at_a_time
    scene.owlet.rows("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    assert sorted(path.parent.name for path in scene.files()) == ["1", "2", "3"]


def test_another_writers_change_survives(scene):
    def check_version(request, forward):
        if request["VersionId"] != scene.table()["VersionId"]:
            raise Refusal("ConcurrentModificationException")
        return forward(request)

    def overtake(request, forward):
        theirs = request["TableInput"] | {"Parameters": {"theirs": "1"}}
        scene.glue.update_table(DatabaseName="default", TableInput=theirs)
        scene.proxy.hooks["UpdateTable"] = check_version
        return check_version(request, forward)

    scene.declare()
    scene.proxy.once("UpdateTable", overtake)
    scene.owlet.rows("ALTER TABLE t SET TBLPROPERTIES ('ours' = '2')")
    assert scene.table()["Parameters"].items() >= {"theirs": "1", "ours": "2"}.items()


def test_an_update_keeps_what_we_do_not_know(scene):
    column = {"Name": "v", "Type": "INT", "Parameters": {"pii": "no"}}
    storage = TEXT | {"Columns": [column], "Location": "s3://lake/t/", "Compressed": True, "Parameters": {"a": "b"}}
    given = {"Name": "t", "Owner": "etl", "Retention": 7, "Description": "rides", "StorageDescriptor": storage}
    scene.create(**given, PartitionKeys=[{"Name": "k", "Type": "string"}])
    partition = {"Values": ["1"], "StorageDescriptor": storage, "Parameters": {"rows": "5"}}
    scene.glue.create_partition(DatabaseName="default", TableName="t", PartitionInput=partition)
    scene.proxy.hooks["GetTable"] = lambda request, forward: {"Table": forward(request)["Table"] | {"Newer": [1]}}
    scene.owlet.rows("ALTER TABLE t ADD COLUMNS (w string) CASCADE")
    wider = storage | {"Columns": [column, {"Name": "w", "Type": "string"}]}
    assert scene.table().items() >= (given | {"StorageDescriptor": wider}).items()
    assert scene.proxy.requests("UpdateTable")[0]["TableInput"]["Newer"] == [1]
    scene.owlet.rows("ALTER TABLE t PARTITION (k = '1') SET LOCATION 's3://lake/moved'")
    moved = partition | {"StorageDescriptor": wider | {"Location": "s3://lake/moved"}}
    assert scene.partitions()[0].items() >= moved.items()


def test_a_lost_answer_is_not_taken_for_another_writer(scene):
    def lose_answer(request, forward):
        forward(request)
        raise Refusal("InternalServiceException", status=500)

    for operation in ["CreateTable", "BatchCreatePartition", "DeleteTable"]:
        scene.proxy.once(operation, lose_answer)
    scene.declare()
    assert scene.owlet.rows("ALTER TABLE t ADD PARTITION (k = 1); SHOW PARTITIONS t; DROP TABLE t") == [("k=1",)]
    assert not scene.proxy.hooks


@pytest.mark.parametrize(
    ("statement", "operation", "done", "table", "expected"),
    [
        ("ALTER TABLE t ADD PARTITION (k = 8) PARTITION (k = 9)", None, "added 1 partition", "t", ["1", "8", "9"]),
        ("ALTER TABLE t RENAME TO u", "DeleteTable", "created table `default.u`, added 1 partition", "u", ["1"]),
        ("ALTER TABLE t PARTITION (k = 1) RENAME TO PARTITION (k = 2)", "BatchDeletePartition", "added 1", "t", ["2"]),
        ("ALTER TABLE t ADD COLUMNS (w int) CASCADE", "UpdateTable", "changed 1 partition", "t", ["1"]),
    ],
)
def test_ddl_that_stopped_part_way_can_be_run_again(scene, statement, operation, done, table, expected):
    scene.declare()
    scene.register(["1"])
    scene.proxy.hooks = {operation: refuse()} if operation else {"BatchCreatePartition": refuse_items({"9": "Odd"})}
    assert f"had already {done}" in scene.owlet.error(statement)
    scene.proxy.hooks.clear()
    assert scene.owlet.rows(f"{statement}; SHOW TABLES") == [(table,)]
    assert sorted(it["Values"][0] for it in scene.partitions(table)) == expected
    assert all(it["StorageDescriptor"]["Location"] for it in scene.partitions(table))


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("kind", ["CTAS", "INSERT"])
def test_a_write_that_stopped_part_way_gives_its_rows_once(scene, kind, killed):
    statement = f"CREATE TABLE t WITH (external_location = '{scene.lake}/t', partitioned_by = ARRAY['k']) AS {NUMBERS}"
    if kind == "INSERT":
        scene.declare()
        statement = f"INSERT INTO t {NUMBERS}"
    if killed:
        with subprocess.Popen(scene.owlet.command(statement), env=scene.owlet.env) as writer:
            scene.proxy.once("BatchCreatePartition", lambda request, forward: (forward(request), writer.kill())[0])
        assert scene.partitions()
        assert scene.owlet.rows("SELECT count(*) FROM t") == [(0,)]
    else:
        scene.proxy.hooks["BatchCreatePartition"] = refuse_items({"3": "Odd"})
        assert "added 149 partitions" in scene.owlet.error(statement)
        assert scene.files() == []
        assert scene.owlet.rows("SHOW TABLES") == ([("t",)] if kind == "INSERT" else [])
    scene.proxy.hooks.clear()
    assert scene.owlet.rows(f"{statement}; SELECT count(*), count(DISTINCT k) FROM t") == [(150, 150)]
    assert len(scene.files()) == 150


def test_an_interrupted_statement_says_that_its_changes_stay(scene):
    scene.declare()
    scene.fill(2)
    command = scene.owlet.command("MSCK REPAIR TABLE t")
    with subprocess.Popen(command, env=scene.owlet.env, stderr=subprocess.PIPE, text=True) as run:

        def interrupt(request, forward):
            forward(request)
            run.send_signal(signal.SIGINT)
            return {"status": run.wait(timeout=30)}

        scene.proxy.once("BatchCreatePartition", interrupt)
        assert "any change made so far stays" in run.stderr.read()
    assert scene.owlet.rows("MSCK REPAIR TABLE t; SELECT count(*) FROM t") == [(2,)]


def test_a_crawl_that_stopped_part_way_is_finished_from_another_machine(scene, tmp_path):
    for k in range(3):
        (scene.lake / f"t/k={k}").mkdir(parents=True)
        (scene.lake / f"t/k={k}/a.json").write_text(f'{{"v": {k}}}\n')
    scene.proxy.once("BatchCreatePartition", refuse())
    assert "had already created table `default.t`" in scene.owlet.error(f"CRAWL '{scene.lake}/t'")
    elsewhere = on_glue(scene.owlet.env["AWS_ENDPOINT_URL"], tmp_path / "elsewhere")
    assert elsewhere.rows(f"CRAWL '{scene.lake}/t'; SHOW TABLES; SELECT sum(v) FROM t") == [("t",), (3,)]


def test_crawlers_are_glues_own(scene):
    scene.owlet.rows("CREATE CRAWLER c ON 's3://lake/t' WITH (role = 'crawling', table_prefix = 'raw_')")
    crawler = scene.glue.get_crawler(Name="c")["Crawler"]
    assert (crawler["Role"], crawler["TablePrefix"]) == ("crawling", "raw_")
    assert "`encoding` in Glue" in scene.owlet.error("CREATE CRAWLER d ON 's3://lake/t' WITH (encoding = 'latin1')")
    scene.glue.create_crawler(Name="j", Role="r", Targets={"JdbcTargets": [{"ConnectionName": "x", "Path": "a/b"}]})
    assert [row[0] for row in scene.owlet.rows("DROP CRAWLER c; SHOW CRAWLERS")] == ["j"]
    assert "NOT_SUPPORTED" in scene.owlet.error("RUN CRAWLER j")


def test_views_are_in_athenas_encoding(scene):
    scene.owlet.rows("CREATE VIEW ours AS SELECT CAST(ROW(1) AS row(a integer)) AS r")
    table = scene.table("ours")
    assert (table["TableType"], table["Parameters"]["presto_view"]) == ("VIRTUAL_VIEW", "true")
    written = json.loads(base64.b64decode(table["ViewOriginalText"].removeprefix("/* Presto View: ")[:-3]))
    assert (written["catalog"], written["schema"]) == ("awsdatacatalog", "default")
    assert written["columns"] == [{"name": "r", "type": 'row("a" integer)'}]

    theirs = written | {"originalSql": "SELECT r.a\nFROM\n  ours\n", "columns": [{"name": "a", "type": "bigint"}]}
    text = f"/* Presto View: {base64.b64encode(json.dumps(theirs).encode()).decode()} */"
    marks = {"TableType": "VIRTUAL_VIEW", "Parameters": {"presto_view": "true", "team": "a"}}
    scene.create(Name="theirs", Owner="dbt", ViewOriginalText=text, **marks)
    assert scene.owlet.rows("SELECT a, typeof(a) FROM theirs") == [(1, "bigint")]
    assert scene.owlet.rows("CREATE OR REPLACE VIEW theirs AS SELECT 2 AS b; SELECT b FROM theirs") == [(2,)]
    assert (scene.table("theirs")["Owner"], scene.table("theirs")["Parameters"]["team"]) == ("dbt", "a")


def test_what_we_cannot_read_is_listed_and_refused(scene):
    def storage(type_name):
        return TEXT | {"Location": str(scene.lake), "Columns": [{"Name": "v", "Type": type_name}]}

    scene.create(Name="bare")
    scene.create(Name="hive_view", TableType="VIRTUAL_VIEW", ViewOriginalText='SELECT "v"')
    scene.create(Name="iceberg", StorageDescriptor=storage("int"), Parameters={"table_type": "ICEBERG"})
    scene.create(Name="link", TargetTable={"DatabaseName": "other", "Name": "t"})
    scene.create(Name="odd", StorageDescriptor=storage("uniontype<int,string>"))
    names = [(name,) for name in ["bare", "hive_view", "iceberg", "link", "odd"]]
    assert scene.owlet.rows("SHOW TABLES") == names
    assert scene.owlet.rows("SELECT table_name FROM information_schema.columns") == [("iceberg",), ("odd",)]
    reasons = ["names no SerDe", "not in Athena's encoding", "Iceberg", "resource link", "uniontype<int,string>"]
    for (name,), reason in zip(names, reasons, strict=True):
        assert reason in scene.owlet.error(f"SELECT * FROM {name}")
        assert reason in scene.owlet.error(f"INSERT INTO {name} VALUES (1)")
    assert "Iceberg" in scene.owlet.error("ALTER TABLE iceberg ADD COLUMNS (w int)")


def test_a_view_of_hives_can_be_listed_replaced_and_dropped_as_a_view(scene):
    for name in ["a", "b"]:
        scene.create(Name=name, TableType="VIRTUAL_VIEW", ViewOriginalText='SELECT "v"', ViewExpandedText='SELECT "v"')
    assert scene.owlet.rows("SHOW VIEWS") == [("a",), ("b",)]
    kinds = "SELECT table_type FROM information_schema.tables WHERE table_schema = 'default'"
    assert scene.owlet.rows(kinds) == [("VIEW",)] * 2
    assert "is a view" in scene.owlet.error("ALTER TABLE a ADD COLUMNS (w int)")
    assert "not in Athena's encoding" in scene.owlet.error("SHOW CREATE VIEW a")
    assert scene.owlet.rows("CREATE OR REPLACE VIEW a AS SELECT 7 AS v; DROP VIEW b; SELECT v FROM a") == [(7,)]
    assert scene.owlet.rows("SHOW TABLES") == [("a",)]


def test_a_table_with_no_location_says_how_to_give_it_one(scene):
    scene.create(Name="t", StorageDescriptor=TEXT | {"Columns": [{"Name": "v", "Type": "int"}]})
    assert "SET LOCATION" in scene.owlet.error("SELECT * FROM t")
    scene.fill(3)
    assert scene.owlet.rows(f"ALTER TABLE t SET LOCATION '{scene.lake}/t'; SELECT sum(v) FROM t") == [(3,)]


def test_a_table_of_glues_own_crawler_keeps_its_partitions_schemas(scene):
    storage = TEXT | {"Location": str(scene.lake), "Columns": [{"Name": "v", "Type": "int"}]}
    marks = {"UPDATED_BY_CRAWLER": "theirs", "CrawlerSchemaSerializerVersion": "1.0"}
    scene.create(Name="t", StorageDescriptor=storage, PartitionKeys=[{"Name": "k", "Type": "string"}], Parameters=marks)
    scene.owlet.rows("ALTER TABLE t ADD PARTITION (k = 'a'); ALTER TABLE t ADD COLUMNS (w int)")
    assert scene.partitions()[0]["StorageDescriptor"]["Columns"] == storage["Columns"]


def test_a_role_need_not_read_indexes_and_a_denial_is_named(scene):
    scene.declare()
    scene.proxy.hooks = {"GetPartitionIndexes": refuse(), "DeleteTable": refuse()}
    assert scene.owlet.rows("SELECT count(*) FROM t") == [(0,)]
    assert "PERMISSION_DENIED" in scene.owlet.error("SHOW PARTITION INDEXES t")
    assert "PERMISSION_DENIED: Glue's DeleteTable failed: AccessDeniedException" in scene.owlet.error("DROP TABLE t")
