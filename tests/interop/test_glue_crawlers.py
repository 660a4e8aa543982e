"""The server's Glue API for crawlers, through boto3."""

import datetime
import json
import time

import loopback
import pytest
from glue_shapes import RIDES, every, refused, table_input, without

pytestmark = pytest.mark.both_protocols

ROWS = "id,fare\n1,2.5\n2,4.5\n"
ARN = "arn:aws:glue:us-east-1:123456789012:crawler/Nightly"
STATE = ["State", "CrawlElapsedTime", "CreationTime", "LastUpdated", "Version"]


@pytest.fixture
def glue(server):
    return server.client("glue")


def create(glue, path, name="Nightly", **members):
    glue.create_crawler(**{"Name": name, "Role": "any", "Targets": {"S3Targets": [{"Path": path}]}} | members)


def finished(glue, name="Nightly", patience=60):
    deadline = time.monotonic() + patience
    while (crawler := glue.get_crawler(Name=name)["Crawler"])["State"] != "READY" or "LastCrawl" not in crawler:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return crawler["LastCrawl"]


def run(glue):
    """The counts in the crawl's summary."""
    glue.start_crawler(Name="Nightly")
    assert finished(glue)["Status"] == "SUCCEEDED"
    summary = json.loads(glue.list_crawls(CrawlerName="Nightly")["Crawls"][0]["Summary"])
    return {(what, how): json.loads(text)["Count"] for what in summary for how, text in summary[what].items()}


def test_crawls_and_their_history(glue, bucket, owlet):
    bucket.put({f"rides/city={city}/a.csv": ROWS for city in ["lima", "oslo"]})
    create(glue, f"{bucket.url}/rides/", SchemaChangePolicy={"DeleteBehavior": "DELETE_FROM_DATABASE"})
    assert run(glue) == {("TABLE", "ADD"): 1, ("PARTITION", "ADD"): 2}
    assert glue.get_table(DatabaseName="default", Name="rides")["Table"]["Parameters"]["classification"] == "csv"
    assert owlet.rows("SELECT sum(fare) FROM rides") == [(14.0,)]
    [metrics] = glue.get_crawler_metrics(CrawlerNameList=["Nightly"])["CrawlerMetricsList"]
    assert (metrics["TablesCreated"], metrics["TablesUpdated"], metrics["TimeLeftSeconds"]) == (1, 0, 0)

    assert run(glue) == {}
    bucket.put({"rides/city=rome/a.csv": "id,fare,tip\n1,2.5,1\n2,4.5,2\n"})
    bucket.client.delete_object(Bucket=bucket.name, Key="rides/city=lima/a.csv")
    assert run(glue) == {("TABLE", "UPDATE"): 1, ("PARTITION", "ADD"): 1, ("PARTITION", "DELETE"): 1}
    owlet.rows("RUN CRAWLER nightly")
    glue.update_crawler(Name="Nightly", Targets={"S3Targets": [{"Path": f"{bucket.url}/absent"}]})
    glue.start_crawler(Name="Nightly")
    last = finished(glue)
    assert (last["Status"], "missing or empty" in last["ErrorMessage"]) == ("FAILED", True)

    def crawls(*filters):
        tests = [dict(zip(["FieldName", "FilterOperator", "FieldValue"], it, strict=True)) for it in filters]
        return every(glue, "list_crawls", "Crawls", CrawlerName="Nightly", MaxResults=2, Filters=tests)

    history = crawls()
    assert [crawl["State"] for crawl in history] == ["FAILED"] + ["COMPLETED"] * 4
    assert all(crawl["StartTime"] <= crawl["EndTime"] for crawl in history)
    third = str(round(history[2]["StartTime"].timestamp() * 1000))
    assert crawls(("STATE", "EQ", "COMPLETED"), ("START_TIME", "GE", third)) == history[1:3]
    with refused("InvalidInput"):
        crawls(("START_TIME", "GT", "noon"))

    glue.delete_crawler(Name="Nightly")
    with refused("EntityNotFound"):
        crawls()
    create(glue, bucket.url)
    assert crawls() == []


def test_a_definition_comes_back_unchanged_and_is_the_one_that_sql_sees(glue, owlet):
    given = {
        "Name": "Nightly",
        "Role": "arn:aws:iam::123456789012:role/Crawl",
        "DatabaseName": "default",
        "Description": "All Rides",
        "Targets": {"S3Targets": [{"Path": "s3://lake/rides/", "Exclusions": ["**.tmp"], "SampleSize": 3}]},
        "Classifiers": [],
        "TablePrefix": "Raw_",
        "RecrawlPolicy": {"RecrawlBehavior": "CRAWL_EVERYTHING"},
        "SchemaChangePolicy": {"UpdateBehavior": "LOG", "DeleteBehavior": "LOG"},
        "LineageConfiguration": {"CrawlerLineageSettings": "DISABLE"},
        "Configuration": '{ "Version": 1, "Grouping": {"TableLevelConfiguration": 2}, "CreatePartitionIndex": false }',
    }
    glue.create_crawler(**given)
    assert without(glue.get_crawler(Name="Nightly")["Crawler"], *STATE) == given
    [(statement,)] = owlet.rows("SHOW CREATE CRAWLER nightly")
    for part in ["table_level = 2", "partition_index = false", "sample_size = 3", "on_schema_change = 'log'", "**.tmp"]:
        assert part in statement

    owlet.rows("ALTER CRAWLER nightly SET (on_delete = 'delete', encoding = 'windows-1252')")
    glue.update_crawler(Name="Nightly", Description="Some")
    [found] = glue.get_crawlers()["Crawlers"]
    policy = {"UpdateBehavior": "LOG", "DeleteBehavior": "DELETE_FROM_DATABASE"}
    assert without(found, *STATE) == given | {"Description": "Some", "SchemaChangePolicy": policy}
    assert found["Version"] == 3
    assert "windows-1252" in owlet.rows("SHOW CREATE CRAWLER nightly")[0][0]

    owlet.rows("CREATE CRAWLER made ON 's3://lake/a' WITH (recrawl = 'new_folders', schedule = 'cron(0 3 * * ? *)')")
    reply = glue.batch_get_crawlers(CrawlerNames=["made", "absent"])
    [made] = reply["Crawlers"]
    assert reply["CrawlersNotFound"] == ["absent"]
    assert made["Targets"]["S3Targets"] == [{"Path": "s3://lake/a", "Exclusions": []}]
    assert made["RecrawlPolicy"] == {"RecrawlBehavior": "CRAWL_NEW_FOLDERS_ONLY"}
    assert made["Schedule"] == {"ScheduleExpression": "cron(0 3 * * ? *)", "State": "SCHEDULED"}
    assert json.loads(made["Configuration"])["CrawlerOutput"] == {"Tables": {"AddOrUpdateBehavior": "MergeNewColumns"}}


def test_each_target_has_its_own_exclusions_and_a_missing_database_is_made(glue, bucket, owlet):
    bucket.put({f"{table}/{name}.csv": ROWS for table in ["first", "second"] for name in "abc"})
    targets = [{"Path": f"{bucket.url}/first", "Exclusions": ["a.*", "b.*"]}, {"Path": f"{bucket.name}/second"}]
    create(glue, "", Targets={"S3Targets": targets}, DatabaseName="New")
    assert run(glue) == {("TABLE", "ADD"): 2}
    assert owlet.rows("SELECT (SELECT count(*) FROM new.first), (SELECT count(*) FROM new.second)") == [(2, 6)]


def test_a_catalog_target_gains_only_the_partitions_that_it_lacks(glue, bucket):
    bucket.put({f"rides/city={city}/a.csv": "1,2" for city in ["lima", "oslo"]})
    glue.create_table(DatabaseName="default", TableInput=table_input(location=f"{bucket.url}/rides/", city="string"))
    renamed = {"Values": ["LIMA"], "StorageDescriptor": {"Location": f"{bucket.url}/rides/city=lima/"}}
    glue.create_partition(**RIDES, PartitionInput=renamed)
    create(glue, "", Targets={"CatalogTargets": [{"DatabaseName": "default", "Tables": ["rides"]}]})
    assert run(glue) == {("PARTITION", "ADD"): 1}
    assert [it["Values"] for it in glue.get_partitions(**RIDES)["Partitions"]] == [["LIMA"], ["oslo"]]


def test_stopping(serve, bucket, owlet):
    bucket.put({"rides/a.csv": ROWS})
    with loopback.Proxy(bucket.endpoint, delay=20).running() as slow:
        owlet.env["AWS_ENDPOINT_URL"] = slow
        server = serve()
        glue = server.client("glue")
        create(glue, bucket.url)
        with refused("CrawlerNotRunning"):
            glue.stop_crawler(Name="Nightly")
        glue.start_crawler(Name="Nightly")
        assert glue.get_crawler(Name="Nightly")["Crawler"]["State"] == "RUNNING"
        assert [crawl["State"] for crawl in glue.list_crawls(CrawlerName="Nightly")["Crawls"]] == ["RUNNING"]
        for call in [glue.start_crawler, glue.update_crawler, glue.delete_crawler]:
            with refused("CrawlerRunning"):
                call(Name="Nightly")
        glue.stop_crawler(Name="Nightly")
        assert finished(glue, patience=10)["Status"] == "CANCELLED"
        glue.start_crawler(Name="Nightly")
        assert server.stop() == 0
    assert owlet.rows("SELECT state FROM information_schema.crawls") == [("STOPPED",), ("STOPPED",)]
    assert owlet.rows("SHOW TABLES") == []


def test_schedules_fire_once_unless_they_are_stopped(serve, bucket):
    glue, _second_server = serve().client("glue"), serve()
    bucket.put({"rides/a.csv": ROWS})
    due = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=65)
    schedule = f"cron({due.minute} {due.hour} * * ? *)"
    create(glue, bucket.url, "Idle", Schedule=schedule)
    glue.stop_crawler_schedule(CrawlerName="Idle")
    create(glue, bucket.url)
    glue.update_crawler_schedule(CrawlerName="Nightly", Schedule=schedule)
    assert finished(glue, patience=120)["Status"] == "SUCCEEDED"
    time.sleep(1)
    assert [len(glue.list_crawls(CrawlerName=name)["Crawls"]) for name in ["Idle", "Nightly"]] == [0, 1]


def test_the_states_of_a_schedule(glue):
    create(glue, "s3://lake")
    with refused("NoSchedule"):
        glue.start_crawler_schedule(CrawlerName="Nightly")
    with refused("InvalidInput", "5 minutes"):
        glue.update_crawler_schedule(CrawlerName="Nightly", Schedule="cron(* * * * ? *)")
    glue.update_crawler_schedule(CrawlerName="Nightly", Schedule="cron(0 0 1 1 ? 2199)")
    with refused("SchedulerRunning"):
        glue.start_crawler_schedule(CrawlerName="Nightly")
    glue.stop_crawler_schedule(CrawlerName="Nightly")
    assert glue.get_crawler(Name="Nightly")["Crawler"]["Schedule"]["State"] == "NOT_SCHEDULED"
    with refused("SchedulerNotRunning"):
        glue.stop_crawler_schedule(CrawlerName="Nightly")
    glue.update_crawler(Name="Nightly", Schedule="")
    assert "Schedule" not in glue.get_crawler(Name="Nightly")["Crawler"]


def test_tags(glue):
    create(glue, "s3://lake", Tags={"Team": "A", "old": "x"})
    create(glue, "s3://lake", "other")
    glue.tag_resource(ResourceArn=ARN, TagsToAdd={"Team": "B"})
    glue.untag_resource(ResourceArn=ARN, TagsToRemove=["old"])
    glue.update_crawler(Name="Nightly", Description="x")
    assert glue.get_tags(ResourceArn=ARN)["Tags"] == {"Team": "B"}
    assert glue.list_crawlers(Tags={"Team": "B"})["CrawlerNames"] == ["Nightly"]
    assert every(glue, "list_crawlers", "CrawlerNames", MaxResults=1) == ["Nightly", "other"]
    with refused("EntityNotFound"):
        glue.get_tags(ResourceArn=ARN + "2")
    with refused("InvalidInput"):
        glue.get_tags(ResourceArn="Nightly")


def test_what_could_never_run_is_refused(glue, tmp_path):
    changing = {"SchemaChangePolicy": {"UpdateBehavior": "UPDATE_IN_DATABASE"}}
    for members, message in [
        ({"Targets": {}}, "S3Targets"),
        ({"Targets": {"JdbcTargets": [{"Path": "shop/%"}]}}, "JdbcTargets"),
        ({"Classifiers": ["mine"]}, "classifier"),
        ({"Configuration": "{"}, "Configuration"),
        ({"Schedule": "daily"}, "schedule"),
        ({"RecrawlPolicy": {"RecrawlBehavior": "CRAWL_EVENT_MODE"}}, "queue"),
        ({"RecrawlPolicy": {"RecrawlBehavior": "CRAWL_NEW_FOLDERS_ONLY"}} | changing, "LOG"),
    ]:
        with refused("InvalidInput", message):
            create(glue, "s3://lake", **members)
    with refused("AccessDenied", "--allow-dir"):
        create(glue, str(tmp_path))
    create(glue, "s3://lake")
    with refused("AlreadyExists"):
        create(glue, "s3://lake")
