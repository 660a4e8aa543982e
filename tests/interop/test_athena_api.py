"""The Athena API through boto3, in both of its wire protocols. Shapes and values are those of Athena's documentation."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import botocore
import loopback
import pytest
from botocore.exceptions import ClientError
from packaging.version import Version

pytestmark = pytest.mark.both_protocols

NUMBERS = "UNNEST(sequence(1, 10000))"
ENDLESS = f"SELECT sum(a % (b + c)) FROM {NUMBERS} x (a), {NUMBERS} y (b), {NUMBERS} z (c)"


class Athena:
    def __init__(self, client, bucket):
        self.client, self.bucket = client, bucket
        self.output = f"{bucket.url}/out"

    def start(self, sql, **more):
        more.setdefault("ResultConfiguration", {"OutputLocation": f"{self.output}/"})
        return self.client.start_query_execution(QueryString=sql, **more)["QueryExecutionId"]

    def get(self, query):
        return self.client.get_query_execution(QueryExecutionId=query)["QueryExecution"]

    def run(self, sql, state="SUCCEEDED", **more):
        query = self.start(sql, **more)
        while (execution := self.get(query))["Status"]["State"] in ("QUEUED", "RUNNING"):
            time.sleep(0.05)
        assert execution["Status"]["State"] == state, execution["Status"]
        return execution

    def results(self, execution, **more):
        pages = self.client.get_paginator("get_query_results")
        pages = pages.paginate(QueryExecutionId=execution["QueryExecutionId"], **more)
        return [[it.get("VarCharValue") for it in row["Data"]] for page in pages for row in page["ResultSet"]["Rows"]]

    def rows(self, sql, **more):
        return self.results(self.run(sql, **more))

    def reason(self, sql, **more):
        return self.run(sql, "FAILED", **more)["Status"]["StateChangeReason"]

    def read(self, url):
        key = url.removeprefix(f"{self.bucket.url}/")
        return self.bucket.client.get_object(Bucket=self.bucket.name, Key=key)["Body"].read().decode()

    def rides(self):
        self.bucket.put({"rides/city=lima/a.csv": "1\n2\n", "rides/city=oslo/a.csv": "30\n40\n"})
        self.run(
            "CREATE EXTERNAL TABLE rides (fare int COMMENT 'in cents') PARTITIONED BY (city string) "
            f"ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '{self.bucket.url}/rides/';"
        )
        self.run("MSCK REPAIR TABLE rides")


@pytest.fixture
def athena(server, bucket):
    return Athena(server.client("athena"), bucket)


def refusal(name, text):
    return pytest.raises(ClientError, match=rf"\({name}\).*{text}")


def test_each_boto3_speaks_the_protocol_that_it_is_here_for(athena):
    is_old = Version(botocore.__version__) < Version("1.44.17")
    assert athena.client.meta.service_model.protocol == ("json" if is_old else "rest-json")


def test_a_result_has_a_header_types_and_a_file(athena):
    execution = athena.run(
        """SELECT 1 AS n, 'a,"b"' AS "s t", CAST(NULL AS varchar) AS z, '' AS e, DECIMAL '1.50' AS d, REAL '0.5' AS r,
        TIMESTAMP '2031-04-09 07:05:00.089' AS t, ARRAY[1, 2] AS a, X'0aff' AS b"""
    )
    query = execution["QueryExecutionId"]
    assert (execution["StatementType"], execution["SubstatementType"]) == ("DML", "SELECT")
    assert athena.results(execution) == [
        ["n", "s t", "z", "e", "d", "r", "t", "a", "b"],
        ["1", 'a,"b"', None, "", "1.50", "0.5", "2031-04-09 07:05:00.089", "[1, 2]", "0a ff"],
    ]
    columns = athena.client.get_query_results(QueryExecutionId=query)["ResultSet"]["ResultSetMetadata"]["ColumnInfo"]
    assert [(column["Type"], column["Precision"], column["Scale"]) for column in columns] == [
        *[("integer", 10, 0), ("varchar", 5, 0), ("varchar", 2147483647, 0), ("varchar", 0, 0), ("decimal", 3, 2)],
        *[("float", 17, 0), ("timestamp", 3, 0), ("array", 0, 0), ("varbinary", 1073741824, 0)],
    ]
    assert execution["ResultConfiguration"] == {"OutputLocation": f"{athena.output}/{query}.csv"}
    assert athena.bucket.keys() == [f"out/{query}.csv", f"out/{query}.csv.metadata"]
    assert athena.read(f"{athena.output}/{query}.csv") == (
        '"n","s t","z","e","d","r","t","a","b"\n'
        '"1","a,""b""",,"","1.50","0.5","2031-04-09 07:05:00.089","[1, 2]","0a ff"\n'
    )


def test_pages_hold_every_row_once(athena):
    execution = athena.run(f"SELECT n, repeat(n, 30) AS r FROM {NUMBERS} t (n) ORDER BY n")
    rows = athena.results(execution, PaginationConfig={"PageSize": 777})
    assert [row[0] for row in rows] == ["n", *map(str, range(1, 10001))]
    assert athena.read(execution["ResultConfiguration"]["OutputLocation"]).count("\n") == 10001
    query = execution["QueryExecutionId"]
    assert len(athena.client.get_query_results(QueryExecutionId=query)["ResultSet"]["Rows"]) == 1000
    with refusal("InvalidRequestException", "NextToken"):
        athena.client.get_query_results(QueryExecutionId=query, NextToken="a b")
    with refusal("InvalidRequestException", "MaxResults"):
        athena.client.get_query_results(QueryExecutionId=query, MaxResults=1001)


def test_only_the_bytes_read_are_counted(athena):
    athena.rides()
    scanned = [
        athena.run(f"SELECT sum(fare) FROM rides {where}")["Statistics"]["DataScannedInBytes"]
        for where in ["", "WHERE city = 'lima'", "WHERE city = 'rome'"]
    ]
    assert scanned == [10, 4, 0]


def test_other_statements_have_no_header_and_a_text_file(athena):
    athena.rides()
    shown = athena.run("SHOW PARTITIONS rides")
    assert (shown["StatementType"], athena.results(shown)) == ("UTILITY", [["city=lima"], ["city=oslo"]])
    assert athena.read(f"{athena.output}/{shown['QueryExecutionId']}.txt") == "city=lima\ncity=oslo\n"
    created = athena.run("CREATE DATABASE shop")
    assert (created["StatementType"], athena.results(created)) == ("DDL", [])
    assert athena.rows("SHOW TABLES", QueryExecutionContext={"Database": "Shop", "Catalog": "AwsDataCatalog"}) == []
    assert athena.rows("SHOW TABLES") == [["rides"]]


@pytest.mark.parametrize(
    ("sql", "subtype", "folder"),
    [
        ("CREATE TABLE copy AS SELECT * FROM rides", "CREATE_TABLE_AS_SELECT", "out/tables/"),
        ("INSERT INTO rides SELECT fare, 'rome' FROM rides", "INSERT", "rides/city=rome/"),
        ("UNLOAD (SELECT * FROM rides) TO '{}/dump/' WITH (format = 'JSON')", "UNLOAD", "dump/"),
    ],
)
def test_a_write_has_a_count_and_a_manifest(athena, sql, subtype, folder):
    athena.rides()
    execution = athena.run(sql.format(athena.bucket.url))
    assert (execution["StatementType"], execution["SubstatementType"]) == ("DML", subtype)
    assert athena.client.get_query_results(QueryExecutionId=execution["QueryExecutionId"])["UpdateCount"] == 4
    files = [f"{athena.bucket.url}/{key}" for key in athena.bucket.keys(folder)]
    assert files
    assert sorted(athena.results(execution, QueryResultType="DATA_MANIFEST")) == [[file] for file in files]
    assert sorted(athena.read(execution["Statistics"]["DataManifestLocation"]).splitlines()) == files


def test_failures_have_athenas_shapes_and_leave_no_files(athena):
    with refusal("InvalidRequestException", "line 1:1") as raised:
        athena.start("SELEC 1")
    assert raised.value.response["AthenaErrorCode"] == "MALFORMED_QUERY"
    failed = athena.run("SELECT * FROM nowhere", "FAILED")
    assert failed["Status"]["StateChangeReason"].startswith("TABLE_NOT_FOUND: line 1:15: ")
    assert failed["Status"]["AthenaError"]["ErrorCategory"] == 2
    with refusal("InvalidRequestException", "FAILED"):
        athena.results(failed)
    assert "DIVISION_BY_ZERO" in athena.reason(f"SELECT 1 / (n - 9999) FROM {NUMBERS} t (n)")
    assert "TABLE_NOT_FOUND" in athena.reason("DROP TABLE nowhere")
    assert "CATALOG_NOT_FOUND" in athena.reason("SELECT 1", QueryExecutionContext={"Catalog": "other"})
    assert athena.bucket.keys() == []
    with refusal("InvalidRequestException", "was not found"):
        athena.get(str(uuid.uuid4()))
    with refusal("InvalidRequestException", "262144"):
        athena.start("SELECT 1" + " " * 262144)
    with refusal("UnknownOperationException", "operation ListCapacityReservations"):
        athena.client.list_capacity_reservations()


def test_a_bad_output_location_changes_nothing(athena):
    assert "s3://absent" in athena.reason("CREATE DATABASE a", ResultConfiguration={"OutputLocation": "s3://absent/"})
    assert athena.rows("SHOW DATABASES") == [["default"]]
    with refusal("InvalidRequestException", "not a valid S3 path"):
        athena.start("SELECT 1", ResultConfiguration={"OutputLocation": "results"})


def test_a_repeated_token_runs_nothing_again(athena):
    token = uuid.uuid4().hex
    first, second = (athena.run("CREATE DATABASE a", ClientRequestToken=token) for _ in range(2))
    assert first["QueryExecutionId"] == second["QueryExecutionId"]
    with refusal("InvalidRequestException", "Idempotent"):
        athena.start("CREATE DATABASE b", ClientRequestToken=token)


def test_parameters_are_values_and_never_text_of_the_query(athena):
    values = ["'it''s'", "41", "DATE '2031-04-09'", "Oslo", "x' OR '1'='1", "1, 2", "(SELECT 7)"]
    rows = athena.rows("SELECT '?', ?, ? + 1, year(?), ?, ?, ?, ? -- why?", ExecutionParameters=values)
    assert rows[1] == ["?", "it's", "42", "2031", *values[3:]]
    assert "takes 2 parameters" in athena.reason("SELECT ?, ?", ExecutionParameters=["1"])


def test_prepared_statements_are_shared_by_sql_and_the_api(athena):
    client, where = athena.client, {"WorkGroup": "primary"}
    client.create_prepared_statement(StatementName="twice@1", QueryStatement="SELECT 2 * ?", **where)
    assert athena.rows('EXECUTE "twice@1" USING 4')[1] == ["8"]
    client.update_prepared_statement(StatementName="twice@1", QueryStatement="SELECT ? || ?", **where)
    assert athena.rows('EXECUTE "twice@1"', ExecutionParameters=["'a'", "'b'"])[1] == ["ab"]
    athena.run("PREPARE next FROM SELECT ? + 1")
    found = client.batch_get_prepared_statement(PreparedStatementNames=["next", "other"], **where)
    assert [it["QueryStatement"] for it in found["PreparedStatements"]] == ["SELECT ? + 1"]
    assert [it["StatementName"] for it in found["UnprocessedPreparedStatementNames"]] == ["other"]
    listed = client.list_prepared_statements(**where)["PreparedStatements"]
    assert [it["StatementName"] for it in listed] == ["next", "twice@1"]
    athena.run("DEALLOCATE PREPARE next")
    client.delete_prepared_statement(StatementName="twice@1", **where)
    with pytest.raises(client.exceptions.ResourceNotFoundException):
        client.get_prepared_statement(StatementName="next", **where)
    assert "NOT_FOUND" in athena.reason('EXECUTE "twice@1"')


def test_a_workgroup_sets_the_output_and_limits_the_bytes(athena):
    client, team = athena.client, {"WorkGroup": "team"}
    athena.rides()
    own = {"ResultConfiguration": {"OutputLocation": f"{athena.bucket.url}/team/"}}
    client.create_work_group(Name="team", Configuration=own)

    def folder(**more):
        return athena.run("SELECT 1", **team, **more)["ResultConfiguration"].get("OutputLocation", "/").split("/")[-2]

    assert (folder(), folder(ResultConfiguration={})) == ("out", "team")
    client.update_work_group(ConfigurationUpdates={"EnforceWorkGroupConfiguration": True}, **team)
    assert folder() == "team"
    client.update_work_group(
        ConfigurationUpdates={"ResultConfigurationUpdates": {"RemoveOutputLocation": True}}, **team
    )
    assert folder(ResultConfiguration={}) == ""

    athena.bucket.put({"rides/city=oslo/large.csv": "1234567\n" * 1_300_000})
    client.update_work_group(ConfigurationUpdates={"BytesScannedCutoffPerQuery": 10_000_000}, **team)
    athena.run("SELECT sum(fare) FROM rides WHERE city = 'lima'", **team)
    athena.run("SELECT sum(fare) FROM rides", "CANCELLED", **team)

    client.update_work_group(State="DISABLED", **team)
    with refusal("InvalidRequestException", "disabled"):
        athena.start("SELECT 1", **team)
    with refusal("InvalidRequestException", "not found"):
        athena.start("SELECT 1", WorkGroup="other")


def test_what_a_workgroup_keeps_outlives_the_server(serve):
    first = serve()
    client = first.client("athena")
    client.create_work_group(Name="team", Description="ours")
    named = {"Name": "one", "Database": "default", "QueryString": "SELECT 1", "WorkGroup": "team"}
    query = client.create_named_query(**named)["NamedQueryId"]
    client.update_named_query(NamedQueryId=query, Name="two", QueryString="SELECT 2")
    client.create_prepared_statement(StatementName="kept", QueryStatement="SELECT ?", WorkGroup="team")
    assert first.stop() == 0

    client = serve().client("athena")
    assert [group["Name"] for group in client.list_work_groups()["WorkGroups"]] == ["primary", "team"]
    assert client.get_work_group(WorkGroup="team")["WorkGroup"]["Description"] == "ours"
    assert client.list_named_queries(WorkGroup="team")["NamedQueryIds"] == [query]
    assert client.list_named_queries()["NamedQueryIds"] == []
    changed = named | {"NamedQueryId": query, "Name": "two", "QueryString": "SELECT 2"}
    assert client.batch_get_named_query(NamedQueryIds=[query])["NamedQueries"] == [changed]
    assert client.get_prepared_statement(StatementName="kept", WorkGroup="team")["PreparedStatement"]
    with refusal("InvalidRequestException", "not empty"):
        client.delete_work_group(WorkGroup="team")
    client.delete_work_group(WorkGroup="team", RecursiveDeleteOption=True)
    with refusal("InvalidRequestException", "does not exist"):
        client.get_named_query(NamedQueryId=query)


def test_queries_are_listed_newest_first(athena):
    queries = [athena.start(f"SELECT {n}") for n in range(5)]
    pages = athena.client.get_paginator("list_query_executions").paginate(PaginationConfig={"PageSize": 2})
    assert [query for page in pages for query in page["QueryExecutionIds"]] == queries[::-1]
    batch = athena.client.batch_get_query_execution(QueryExecutionIds=[queries[3], "other"])
    assert [execution["Query"] for execution in batch["QueryExecutions"]] == ["SELECT 3"]
    assert [item["QueryExecutionId"] for item in batch["UnprocessedQueryExecutionIds"]] == ["other"]


def test_table_metadata(athena):
    athena.rides()
    athena.run("CREATE VIEW fares AS SELECT fare FROM rides")
    client, where = athena.client, {"CatalogName": "AwsDataCatalog", "DatabaseName": "default"}
    assert client.get_data_catalog(Name="AwsDataCatalog")["DataCatalog"]["Type"] == "GLUE"
    assert client.list_databases(CatalogName="AwsDataCatalog")["DatabaseList"] == [{"Name": "default"}]
    listed = client.list_table_metadata(**where)["TableMetadataList"]
    assert [(it["Name"], it["TableType"]) for it in listed] == [("fares", "VIRTUAL_VIEW"), ("rides", "EXTERNAL_TABLE")]
    table = client.get_table_metadata(TableName="Rides", **where)["TableMetadata"]
    assert client.list_table_metadata(Expression="r.*", **where)["TableMetadataList"] == [table]
    assert table["Columns"] == [{"Name": "fare", "Type": "int", "Comment": "in cents"}]
    assert table["PartitionKeys"] == [{"Name": "city", "Type": "string"}]
    assert table["Parameters"]["location"] == f"{athena.bucket.url}/rides"
    assert table["Parameters"]["serde.param.field.delim"] == ","
    with refusal("MetadataException", "Error Code: EntityNotFoundException;"):
        client.get_table_metadata(TableName="no such/table", **where)


def test_a_long_query_holds_nothing_up_and_can_be_stopped(athena, server):
    query = athena.start(ENDLESS)
    assert athena.get(query)["Status"]["State"] == "RUNNING"
    assert server.client("glue").get_database(Name="default")["Database"]["Name"] == "default"
    assert athena.rows("SELECT 1")[1] == ["1"]
    with refusal("InvalidRequestException", "not yet finished"):
        athena.client.get_query_results(QueryExecutionId=query)
    athena.client.stop_query_execution(QueryExecutionId=query)
    assert athena.get(query)["Status"]["State"] == "CANCELLED"
    athena.start(ENDLESS)
    assert server.stop() == 0


def test_64_clients_at_once_get_their_own_answers(athena):
    athena.rides()

    def work(n):
        athena.run(f"CREATE DATABASE d{n}")
        own = {"QueryExecutionContext": {"Database": f"d{n}"}}
        athena.run(f"CREATE VIEW v AS SELECT sum(fare) + {n} AS total FROM default.rides", **own)
        return athena.rows("SELECT total FROM v", **own)[1]

    with ThreadPoolExecutor(64) as pool:
        assert list(pool.map(work, range(64))) == [[str(73 + n)] for n in range(64)]


def test_sts_gives_the_account(server):
    assert server.client("sts").get_caller_identity()["Account"] == "123456789012"
    with refusal("InvalidAction", "GetSessionToken"):
        server.client("sts").get_session_token()


@pytest.mark.parametrize("secret", [loopback.SECRET, "s" * 40])
def test_with_a_key_every_call_must_be_signed_by_it(owlet, serve, secret):
    owlet.env |= {"OWLET_ACCESS_KEY_ID": "team", "OWLET_SECRET_ACCESS_KEY": secret}
    server = serve()
    client = server.client("athena", "team", secret)
    client.create_prepared_statement(StatementName="a@b:c", QueryStatement="SELECT 1", WorkGroup="primary")
    assert client.get_prepared_statement(StatementName="a@b:c", WorkGroup="primary")["PreparedStatement"]
    where = {"CatalogName": "AwsDataCatalog", "DatabaseName": "default"}
    assert client.list_table_metadata(Expression="é +.*", MaxResults=5, **where)["TableMetadataList"] == []
    for service, call in [("athena", "list_work_groups"), ("glue", "get_databases"), ("sts", "get_caller_identity")]:
        assert getattr(server.client(service, "team", secret), call)()
        with refusal("InvalidSignatureException", ""):
            getattr(server.client(service, "team", "another secret"), call)()
        with refusal("UnrecognizedClientException", ""):
            getattr(server.client(service, "other", secret), call)()
