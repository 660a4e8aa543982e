"""The server's Glue API for databases, tables and what hangs on them, through boto3."""

import base64
import contextlib
import datetime
import json
import sqlite3
import urllib.request
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from glue_shapes import RIDES, TEXT, add_partitions, as_input, columns, every, refused, table_input, without

pytestmark = pytest.mark.both_protocols

NOON = datetime.datetime(2031, 4, 9, 12, tzinfo=datetime.UTC)
ODD = {
    "Name": "odd",
    "Description": "Déjà Vu",
    "Owner": "Ada",
    "LastAccessTime": NOON,
    "Retention": 7,
    "TableType": "GOVERNED",
    "Parameters": {"Mixed.Case": "Value", "empty": "", "EXTERNAL": "true"},
    "PartitionKeys": [{"Name": "Day", "Type": "DATE", "Comment": "When"}],
    "StorageDescriptor": TEXT
    | {
        "Location": "s3a://lake//Odd/",
        "AdditionalLocations": ["s3://lake/more"],
        "Columns": [
            {"Name": "Id", "Type": "INTEGER", "Parameters": {"pii": "No"}},
            {"Name": "price", "Type": "decimal(12, 2)", "Comment": ""},
            {"Name": "place", "Type": "struct<Zip-Code:int, tags:array<map<string,varchar(3)>>>"},
            {"Name": "either", "Type": "uniontype<int,string>"},
            {"Name": "untyped"},
        ],
        "Compressed": True,
        "NumberOfBuckets": 4,
        "BucketColumns": ["Id"],
        "SortColumns": [{"Column": "Id", "SortOrder": 0}],
        "SerdeInfo": TEXT["SerdeInfo"] | {"Name": "Mine"},
        "Parameters": {"A": "b"},
        "SkewedInfo": {"SkewedColumnNames": ["Id"], "SkewedColumnValues": ["1"]},
    },
}


@pytest.fixture
def glue(server):
    return server.client("glue")


def stored(glue, name):
    return glue.get_table(DatabaseName="default", Name=name)["Table"]


def test_databases(glue, owlet):
    given = {"Name": "Sales", "Description": "Q1", "LocationUri": "s3://Lake/x/", "CreateTableDefaultPermissions": []}
    glue.create_database(DatabaseInput=given, Tags={"Team": "A"})
    found = glue.get_database(Name="SALES")["Database"]
    assert without(found, "CreateTime", "CatalogId") == given | {"Name": "sales"}
    with refused("AlreadyExists"):
        glue.create_database(DatabaseInput={"Name": "sales"})
    owlet.rows("ALTER DATABASE sales SET DBPROPERTIES ('a' = 'B')")
    assert glue.get_database(Name="sales")["Database"] == found | {"Parameters": {"a": "B"}}

    glue.update_database(Name="sales", DatabaseInput={"Name": "sales"})
    assert without(glue.get_database(Name="sales")["Database"], "CatalogId") == {
        "Name": "sales",
        "CreateTime": found["CreateTime"],
    }
    with refused("InvalidInput", "renamed"):
        glue.update_database(Name="sales", DatabaseInput={"Name": "other"})
    assert [it["Name"] for it in every(glue, "get_databases", "DatabaseList", MaxResults=1)] == ["default", "sales"]

    arn = "arn:aws:glue:us-east-1:123456789012:database/sales"
    assert glue.get_tags(ResourceArn=arn)["Tags"] == {"Team": "A"}
    glue.create_table(DatabaseName="sales", TableInput=table_input())
    glue.delete_database(Name="sales")
    with refused("EntityNotFound", "database"):
        glue.get_table(DatabaseName="sales", Name="rides")
    glue.create_database(DatabaseInput={"Name": "sales"})
    assert glue.get_tables(DatabaseName="sales")["TableList"] == []
    assert glue.get_tags(ResourceArn=arn)["Tags"] == {}


@pytest.mark.parametrize(
    "given",
    [
        ODD,
        {"Name": "bare"},
        {"Name": "twice", "StorageDescriptor": {"Columns": columns(a="int", A="string"), "Location": ""}},
        {"Name": "link", "TargetTable": {"DatabaseName": "x", "Name": "y"}},
        {"Name": "spark", "TableType": "VIRTUAL_VIEW", "ViewOriginalText": "SELECT `a` FROM t"},
    ],
    ids=lambda given: given["Name"],
)
def test_a_table_comes_back_unchanged_even_if_no_query_can_read_it(glue, owlet, given):
    glue.create_table(DatabaseName="default", TableInput=given)
    assert as_input(stored(glue, given["Name"])) == given
    assert owlet.rows("SHOW TABLES") == [(given["Name"],)]
    assert owlet.error(f"SELECT * FROM {given['Name']}").startswith(("NOT_SUPPORTED", "HIVE_INVALID_METADATA"))


def test_members_newer_than_us_come_back(server):
    def call(operation, body):
        headers = {"X-Amz-Target": f"AWSGlue.{operation}", "Content-Type": "application/x-amz-json-1.1"}
        request = urllib.request.Request(server.endpoint, json.dumps(body).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as response:
            return json.load(response)

    given = table_input(day="date") | {"Future": {"Deep": [1, {"x": "Y"}]}}
    given["StorageDescriptor"]["Next"] = True
    call("CreateTable", {"DatabaseName": "default", "TableInput": given})
    assert as_input(call("GetTable", {"DatabaseName": "default", "Name": "rides"})["Table"]) == given
    partition = {"Values": ["2031-04-09"], "StorageDescriptor": given["StorageDescriptor"], "Future": [1]}
    call("BatchCreatePartition", RIDES | {"PartitionInputList": [partition]})
    [found] = call("GetPartitions", RIDES)["Partitions"]
    assert without(found, *RIDES, "CatalogId", "CreationTime") == partition


def test_javas_clients_get_the_numbers_and_flags_that_they_unbox(server, glue):
    glue.create_table(DatabaseName="default", TableInput=table_input(city="string"))
    add_partitions(glue, [["oslo"]])
    java = server.client("glue")
    java.meta.events.register(
        "before-send", lambda request, **_: request.headers.update({"User-Agent": "aws-sdk-java/1"})
    )
    [partition] = java.get_partitions(**RIDES)["Partitions"]
    for storage in [stored(java, "rides")["StorageDescriptor"], partition["StorageDescriptor"]]:
        assert (storage["NumberOfBuckets"], storage["Compressed"]) == (0, False)


def test_sql_changes_only_what_it_names(glue, owlet):
    glue.create_table(DatabaseName="default", TableInput=ODD)
    assert "'uniontype<int,string>' of the column `either`" in owlet.error("SELECT id FROM odd")
    owlet.rows(
        """ALTER TABLE odd SET TBLPROPERTIES ('new' = 'Yes'); ALTER TABLE odd ADD COLUMNS (extra string);
        ALTER TABLE odd CHANGE COLUMN untyped untyped bigint FIRST; ALTER TABLE odd RENAME TO even"""
    )
    found = as_input(stored(glue, "even"))
    assert found["Parameters"].pop("transient_lastDdlTime").isdigit()
    listed = columns(untyped="bigint") + ODD["StorageDescriptor"]["Columns"][:-1] + columns(extra="string")
    assert found == ODD | {
        "Name": "even",
        "Parameters": ODD["Parameters"] | {"new": "Yes"},
        "StorageDescriptor": ODD["StorageDescriptor"] | {"Columns": listed},
    }
    assert ("either", "uniontype<int,string>") in [
        tuple(cell.strip() for cell in "\t".join(row).split("\t")[:2]) for row in owlet.rows("DESCRIBE even")
    ]
    owlet.rows("ALTER TABLE even CHANGE COLUMN either either string")
    assert owlet.rows("SELECT id, place.\"zip-code\" FROM even WHERE day = DATE '2031-04-09'") == []


def test_what_sql_makes_looks_as_athenas_does(glue, owlet):
    owlet.rows(
        """CREATE EXTERNAL TABLE rides (id int COMMENT 'Key', stops array<struct<at:timestamp>>)
        PARTITIONED BY (city string) CLUSTERED BY (id) INTO 8 BUCKETS STORED AS PARQUET LOCATION 's3://lake/rides/';
        ALTER TABLE rides ADD PARTITION (city = 'Oslo'); CREATE VIEW ids AS SELECT id, 'x' AS tag FROM rides"""
    )
    table = stored(glue, "rides")
    storage = table["StorageDescriptor"]
    assert (table["TableType"], table["Owner"], table["Parameters"]["EXTERNAL"]) == ("EXTERNAL_TABLE", "hadoop", "TRUE")
    assert table["PartitionKeys"] == columns(city="string")
    assert storage["Columns"] == [
        {"Name": "id", "Type": "int", "Comment": "Key"},
        {"Name": "stops", "Type": "array<struct<at:timestamp>>"},
    ]
    assert (storage["Location"], storage["NumberOfBuckets"], storage["BucketColumns"]) == ("s3://lake/rides", 8, ["id"])
    assert storage["SerdeInfo"]["SerializationLibrary"].endswith(".ParquetHiveSerDe")
    partition = glue.get_partition(**RIDES, PartitionValues=["Oslo"])["Partition"]
    assert partition["StorageDescriptor"] == storage | {"Location": "s3://lake/rides/city=Oslo"}

    view = stored(glue, "ids")
    assert (view["TableType"], view["ViewExpandedText"]) == ("VIRTUAL_VIEW", "/* Presto View */")
    assert (view["Parameters"]["presto_view"], view["Parameters"]["comment"]) == ("true", "Presto View")
    definition = json.loads(base64.b64decode(view["ViewOriginalText"].split()[3]))
    assert definition["columns"] == [{"name": "id", "type": "integer"}, {"name": "tag", "type": "varchar(1)"}]


def test_a_view_that_a_client_encodes_can_be_queried(glue, owlet):
    definition = {"originalSql": "SELECT 41 + 1 AS n", "columns": [{"name": "n", "type": "integer"}], "owner": "Ada"}
    given = {
        "Name": "answer",
        "TableType": "VIRTUAL_VIEW",
        "Parameters": {"presto_view": "true"},
        "ViewOriginalText": f"/* Presto View: {base64.b64encode(json.dumps(definition).encode()).decode()} */",
        "StorageDescriptor": {"Columns": columns(n="int")},
    }
    glue.create_table(DatabaseName="default", TableInput=given)
    assert as_input(stored(glue, "answer")) == given
    assert owlet.rows("SELECT n FROM answer") == [(42,)]


def test_listing_and_searching(glue):
    names = [f"{stem}_{n:03}" for stem in ["orders", "rides"] for n in range(60)]
    for name in names:
        glue.create_table(DatabaseName="default", TableInput=table_input(name, f"s3://lake/{len(name)}"))
    glue.create_table(DatabaseName="default", TableInput=ODD)

    def listed(operation="get_tables", **arguments):
        scope = {"DatabaseName": "default"} if operation == "get_tables" else {}
        return [table["Name"] for table in every(glue, operation, "TableList", **scope, **arguments)]

    assert listed() == listed(MaxResults=7) == listed(Expression="*") == listed("search_tables") == ["odd", *names]
    assert listed(Expression="RIDES*", MaxResults=25) == listed(Expression="ri.*") == names[60:]
    assert listed(Expression="odd|*_059") == ["odd", "orders_059", "rides_059"]
    with refused("InvalidInput"):
        listed(Expression="(")

    assert listed("search_tables", SearchText="déjà") == listed("search_tables", SearchText='"either"') == ["odd"]
    assert listed("search_tables", Filters=[{"Key": "Name", "Value": "orders"}], MaxResults=9) == names[:60]
    downward = [{"FieldName": "Name", "Sort": "DESC"}]
    assert listed("search_tables", SearchText="_05", SortCriteria=downward, MaxResults=3)[::10] == names[:58:-60]

    errors = glue.batch_delete_table(DatabaseName="default", TablesToDelete=[*names[:99], "absent"])["Errors"]
    assert [(it["TableName"], it["ErrorDetail"]["ErrorCode"]) for it in errors] == [
        ("absent", "EntityNotFoundException")
    ]
    assert listed() == ["odd", *names[99:]]


def test_versions(glue, owlet):
    def update(description, **arguments):
        glue.update_table(DatabaseName="default", TableInput=table_input() | {"Description": description}, **arguments)

    def versions():
        found = every(glue, "get_table_versions", "TableVersions", **RIDES, MaxResults=2)
        return [(it["VersionId"], it["Table"].get("Description")) for it in found]

    glue.create_table(DatabaseName="default", TableInput=table_input())
    update("one", VersionId="0")
    update("two")
    update("three", SkipArchive=True)
    with refused("ConcurrentModification"):
        update("stale", VersionId="2")
    owlet.rows("ALTER TABLE rides ADD COLUMNS (tip double)")
    assert versions() == [("4", "three"), ("3", "three"), ("1", "one"), ("0", None)]
    assert as_input(glue.get_table_version(**RIDES, VersionId="0")["TableVersion"]["Table"]) == table_input()
    assert glue.get_table_version(**RIDES)["TableVersion"]["Table"] == stored(glue, "rides")

    glue.delete_table_version(**RIDES, VersionId="1")
    errors = glue.batch_delete_table_version(**RIDES, VersionIds=["0", "1", "4"])["Errors"]
    assert [it["ErrorDetail"]["ErrorCode"] for it in errors] == ["EntityNotFoundException", "InvalidInputException"]
    assert [number for number, _ in versions()] == ["4", "3"]
    glue.delete_table(DatabaseName="default", Name="rides")
    glue.create_table(DatabaseName="default", TableInput=table_input())
    assert versions() == [("0", None)]


def test_writers_at_once_lose_nothing(glue):
    glue.create_table(DatabaseName="default", TableInput=table_input() | {"Parameters": {}})

    def mark(name):
        while True:
            table = stored(glue, "rides")
            table["Parameters"][name] = "x"
            try:
                return glue.update_table(
                    DatabaseName="default", TableInput=as_input(table), VersionId=table["VersionId"]
                )
            except glue.exceptions.ConcurrentModificationException:
                continue

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(mark, "abcdefghijklmnop"))
        assert sorted(stored(glue, "rides")["Parameters"]) == list("abcdefghijklmnop")
        list(pool.map(lambda _: glue.update_table(DatabaseName="default", TableInput=table_input()), range(16)))
    assert stored(glue, "rides")["VersionId"] == "32"


def test_a_write_that_waits_holds_up_no_read(glue, owlet):
    other_process = sqlite3.connect(owlet.catalog, isolation_level=None)
    with ThreadPoolExecutor(2) as pool, contextlib.closing(other_process):
        other_process.execute("BEGIN IMMEDIATE")
        write = pool.submit(glue.create_table, DatabaseName="default", TableInput=table_input())
        assert not wait([write], timeout=0.5).done
        assert pool.submit(glue.get_tables, DatabaseName="default").result(timeout=20)["TableList"] == []
    assert stored(glue, "rides")["VersionId"] == "0"


def test_column_statistics_last_as_long_as_their_owner(glue, owlet):
    glue.create_table(DatabaseName="default", TableInput=table_input(city="string"))
    add_partitions(glue, [["oslo"]])
    data = {"Type": "LONG", "LongColumnStatisticsData": {"NumberOfNulls": 0, "NumberOfDistinctValues": 2**62}}
    given = {"ColumnName": "id", "ColumnType": "int", "AnalyzedTime": NOON, "StatisticsData": data}
    both = [given, given | {"ColumnName": "absent"}]
    assert len(glue.update_column_statistics_for_table(**RIDES, ColumnStatisticsList=both)["Errors"]) == 1
    found = glue.get_column_statistics_for_table(**RIDES, ColumnNames=["id", "fare"])
    assert (found["ColumnStatisticsList"], [it["ColumnName"] for it in found["Errors"]]) == ([given], ["fare"])
    glue.delete_column_statistics_for_table(**RIDES, ColumnName="id")
    assert glue.get_column_statistics_for_table(**RIDES, ColumnNames=["id"])["ColumnStatisticsList"] == []

    oslo = RIDES | {"PartitionValues": ["oslo"]}
    glue.update_column_statistics_for_partition(**oslo, ColumnStatisticsList=[given])
    owlet.rows("ALTER TABLE rides PARTITION (city = 'oslo') SET LOCATION 's3://lake/moved'")
    assert glue.get_column_statistics_for_partition(**oslo, ColumnNames=["id"])["ColumnStatisticsList"] == [given]
    owlet.rows("ALTER TABLE rides DROP PARTITION (city = 'oslo')")
    with refused("EntityNotFound"):
        glue.get_column_statistics_for_partition(**oslo, ColumnNames=["id"])
    add_partitions(glue, [["oslo"]])
    assert glue.get_column_statistics_for_partition(**oslo, ColumnNames=["id"])["ColumnStatisticsList"] == []


def test_functions(glue):
    given = {"FunctionName": "to_geo", "ClassName": "org.example.Geo", "OwnerType": "USER", "ResourceUris": []}
    glue.create_user_defined_function(DatabaseName="default", FunctionInput=given)
    with refused("AlreadyExists"):
        glue.create_user_defined_function(DatabaseName="default", FunctionInput=given)
    given |= {"FunctionName": "geo"}
    glue.update_user_defined_function(DatabaseName="default", FunctionName="to_geo", FunctionInput=given)
    found = glue.get_user_defined_function(DatabaseName="default", FunctionName="GEO")["UserDefinedFunction"]
    assert without(found, "CreateTime", "CatalogId") == given | {"DatabaseName": "default"}
    assert glue.get_user_defined_functions(Pattern=".*")["UserDefinedFunctions"] == [found]
    assert glue.get_user_defined_functions(DatabaseName="default", Pattern="to*")["UserDefinedFunctions"] == []
    glue.delete_user_defined_function(DatabaseName="default", FunctionName="geo")
    with refused("EntityNotFound"):
        glue.get_user_defined_function(DatabaseName="default", FunctionName="geo")


def test_refusals(glue):
    with refused("UnknownOperation", "GetJobs"):
        glue.get_jobs()
    with refused("EntityNotFound"):
        glue.get_connection(Name="warehouse")
    with refused("EntityNotFound"):
        glue.create_table(DatabaseName="absent", TableInput=table_input())
    with refused("EntityNotFound"):
        glue.update_table(DatabaseName="default", TableInput=table_input())
    with refused("InvalidInput", "255"):
        glue.create_table(DatabaseName="default", TableInput=table_input("x" * 256))
    with refused("InvalidInput", "MaxResults"):
        glue.get_tables(DatabaseName="default", MaxResults=101)
    with refused("InvalidInput", "NextToken"):
        glue.get_tables(DatabaseName="default", NextToken="?")
