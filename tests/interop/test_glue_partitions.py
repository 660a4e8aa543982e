"""The server's Glue API for partitions and their indexes, through boto3."""

import itertools
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from glue_shapes import RIDES, TEXT, add_partitions, columns, every, refused, table_input, without

pytestmark = pytest.mark.both_protocols

CITIES = ["a\\b", "lima", "o'hare", "oslo", "Oslo"]
ALL = list(itertools.product(CITIES, [-1, 2, 9, 10, 100], ["2031-01-31", "2031-02-01", "2032-01-01"]))
BY_DAY = {"IndexName": "By_Day", "Keys": ["day", "n"]}


@pytest.fixture
def glue(server, bucket):
    glue = server.client("glue")
    table = table_input(location=f"{bucket.url}/rides/", city="string", n="int", day="date")
    glue.create_table(DatabaseName="default", TableInput=table)
    return glue


def values(partitions):
    return [(city, int(n), day) for city, n, day in (partition["Values"] for partition in partitions)]


def listed(glue, **arguments):
    return values(every(glue, "get_partitions", "Partitions", **RIDES, **arguments))


def codes(reply):
    return [error["ErrorDetail"]["ErrorCode"].removesuffix("Exception") for error in reply["Errors"]]


def test_a_sparse_partition_takes_the_rest_from_its_table(glue, bucket, owlet):
    bucket.put({"elsewhere/a.csv": "1,2.5", "rides/city=a%2Fb/n=2/day=2031-01-01/a.csv": "2,4", "piped/a": "3|6"})
    library = without(TEXT["SerdeInfo"], "Parameters")
    sparse = {"Location": f"{bucket.url}/elsewhere/", "InputFormat": TEXT["InputFormat"], "SerdeInfo": library}
    piped = {"Location": f"{bucket.url}/piped", "SerdeInfo": library | {"Parameters": {"field.delim": "|"}}}
    for given in [
        {"Values": ["x", "1", "2031-01-01"], "StorageDescriptor": sparse},
        {"Values": ["a/b", "2", "2031-01-01"]},
        {"Values": ["x", "3", "2031-01-01"], "StorageDescriptor": piped},
    ]:
        glue.create_partition(**RIDES, PartitionInput=given)
    assert owlet.rows("SELECT id, fare, n FROM rides ORDER BY id") == [(1, 2.5, 1), (2, 4.0, 2), (3, 6.0, 3)]
    found = glue.get_partition(**RIDES, PartitionValues=["x", "1", "2031-01-01"])["Partition"]
    assert found["StorageDescriptor"] == table_input(location=sparse["Location"])["StorageDescriptor"]


def test_a_partition_comes_back_unchanged_from_every_call(glue, owlet):
    storage = TEXT | {"Location": "s3://Lake/A b//", "Columns": columns(Id="INTEGER"), "Parameters": {"N": '"1"'}}
    given = {"Values": ['É "x"', "01", "2031-01-01"], "StorageDescriptor": storage, "Parameters": {"numRows": "7"}}
    glue.create_partition(**RIDES, PartitionInput=given)
    found = glue.get_partition(**RIDES, PartitionValues=given["Values"])["Partition"]
    assert without(found, "CreationTime", "CatalogId") == given | RIDES
    assert glue.get_partitions(**RIDES, Expression="n = 1")["Partitions"] == [found]
    wanted = [{"Values": given["Values"]}, {"Values": ["no", "1", "2031-01-01"]}]
    assert glue.batch_get_partition(**RIDES, PartitionsToGet=wanted)["Partitions"] == [found]
    [short] = glue.get_partitions(**RIDES, ExcludeColumnSchema=True)["Partitions"]
    assert short == found | {"StorageDescriptor": without(storage, "Columns")}

    owlet.rows("""ALTER TABLE rides PARTITION (city = 'É "x"', n = '01', day = '2031-01-01') SET LOCATION 's3://b/c'""")
    moved = found | {"StorageDescriptor": storage | {"Location": "s3://b/c"}}
    assert glue.get_partitions(**RIDES)["Partitions"] == [moved]


def test_partitions_that_agree_share_one_descriptor(glue, owlet):
    for n in range(3):
        storage = TEXT | {"Columns": columns(id="int"), "Compressed": False}
        inputs = [
            {
                "Values": [f"c{at}", str(n), "2031-01-01"],
                "StorageDescriptor": storage | {"Location": f"s3://lake/{n}/{at}/"},
                "Parameters": {"numRows": str(at)},
            }
            for at in range(50)
        ]
        glue.batch_create_partition(**RIDES, PartitionInputList=inputs)
    assert sqlite3.connect(owlet.catalog).execute("SELECT count(*) FROM descriptors").fetchall() == [(1,)]


@pytest.mark.parametrize("index", [None, BY_DAY])
def test_expressions_select_what_sqlite_selects(glue, index):
    add_partitions(glue, ALL)
    if index:
        glue.create_partition_index(**RIDES, PartitionIndex=index)
    judge = sqlite3.connect(":memory:")
    judge.executescript("PRAGMA case_sensitive_like = true; CREATE TABLE t (city TEXT, n INTEGER, day TEXT)")
    judge.executemany("INSERT INTO t VALUES (?, ?, ?)", ALL)
    for expression in [
        "city = 'oslo'",
        "city='o''hare' and N>9",
        "city = 'a\\b'",
        "n > '9'",
        "n = -1 OR day >= '2031-02-01' AND city <> 'lima'",
        "((city in ('lima', 'Oslo'))) AND ((day >= '2031-02-01'))",
        "(n) NOT IN (2, 100)",
        "`day` = '2031-02-01' AND n BETWEEN 2 AND 10",
        "\"day\" NOT BETWEEN '2031-02-01' AND '2031-12-31'",
        "NOT (city != 'oslo' OR n <= 2)",
        "city LIKE 'o%'",
        "city NOT LIKE '_slo'",
        "city IS NULL OR n < 2",
        "city IS NOT NULL",
    ]:
        wanted = sorted(judge.execute(f"SELECT * FROM t WHERE {expression}"))
        assert wanted
        assert sorted(listed(glue, Expression=expression, MaxResults=7)) == wanted, expression
    assert listed(glue, Expression='city = "lima"') == listed(glue, Expression="city = 'lima'")
    assert listed(glue, Expression=" ") == sorted(ALL)


def test_bad_expressions(glue):
    for expression, message in [
        ("town = 'a'", "not a partition column"),
        ("n = 'x'", "of type int"),
        ("city = 'a", "never closed"),
        ("city = 'a' AND", "ends"),
        ("city = 'a'; x", "expected"),
        ("(" * 500 + "n = 1" + ")" * 500, "nested"),
        ("n = 1" + " " * 2044, "2048"),
    ]:
        with refused("InvalidInput", message):
            glue.get_partitions(**RIDES, Expression=expression)


def test_a_value_that_cannot_be_compared_is_not_passed_over(glue):
    add_partitions(glue, [["lima", "nine", "2031-01-01"], ["oslo", 9, "2031-01-01"]])
    with refused("InvalidState", "nine"):
        glue.get_partitions(**RIDES, Expression="n > 1")
    assert listed(glue, Expression="city = 'oslo' AND n > 1") == [("oslo", 9, "2031-01-01")]
    assert len(glue.get_partitions(**RIDES, Expression="city = 'lima'")["Partitions"]) == 1


def test_segments_do_not_overlap(glue):
    add_partitions(glue, ALL)
    segments = [listed(glue, Segment={"SegmentNumber": at, "TotalSegments": 5}, MaxResults=4) for at in range(5)]
    assert all(segments)
    assert sorted(itertools.chain(*segments)) == sorted(ALL)
    with refused("InvalidInput"):
        listed(glue, Segment={"SegmentNumber": 5, "TotalSegments": 5})


def test_pages_skip_and_repeat_nothing_while_the_table_changes(glue):
    add_partitions(glue, ALL)
    arguments, seen = RIDES | {"Expression": "day > '2031-01-31'", "MaxResults": 10}, []
    for turn in itertools.count():
        page = glue.get_partitions(**arguments)
        seen += values(page["Partitions"])
        if "NextToken" not in page:
            break
        arguments["NextToken"] = page["NextToken"]
        glue.delete_partition(**RIDES, PartitionValues=page["Partitions"][-1]["Values"])
        add_partitions(glue, [["A", turn, "2033-01-01"]])
        if turn == 1:
            glue.create_partition_index(**RIDES, PartitionIndex=BY_DAY)
    assert seen == sorted(row for row in ALL if row[2] > "2031-01-31")


def test_batches_report_each_failure_and_do_the_rest(glue):
    one, two, three, absent = ([city, "1", "2031-01-01"] for city in ["one", "two", "three", "absent"])
    glue.create_partition(**RIDES, PartitionInput={"Values": one})
    with refused("AlreadyExists"):
        glue.create_partition(**RIDES, PartitionInput={"Values": one})
    reply = glue.batch_create_partition(**RIDES, PartitionInputList=[{"Values": it} for it in [["x"], one, two, two]])
    assert codes(reply) == ["InvalidInput", "AlreadyExists", "AlreadyExists"]
    assert [error["PartitionValues"] for error in reply["Errors"]] == [["x"], one, two]

    edits = [(absent, absent), (one, two), (two, three), (one, one)]
    entries = [
        {"PartitionValueList": old, "PartitionInput": {"Values": new, "Parameters": {"was": old[0]}}}
        for old, new in edits
    ]
    assert codes(glue.batch_update_partition(**RIDES, Entries=entries)) == ["EntityNotFound", "AlreadyExists"]
    found = glue.get_partitions(**RIDES)["Partitions"]
    assert [(it["Values"], it["Parameters"]["was"]) for it in found] == [(one, "one"), (three, "two")]
    with refused("EntityNotFound"):
        glue.update_partition(**RIDES, **entries[0])

    doomed = [{"Values": one}, {"Values": absent}]
    assert codes(glue.batch_delete_partition(**RIDES, PartitionsToDelete=doomed)) == ["EntityNotFound"]
    assert listed(glue) == [("three", 1, "2031-01-01")]
    with refused("InvalidInput", "25"):
        glue.batch_delete_partition(**RIDES, PartitionsToDelete=doomed * 13)
    with refused("InvalidInput", "100"):
        glue.batch_create_partition(**RIDES, PartitionInputList=doomed * 51)


def test_of_many_who_create_a_partition_one_succeeds(glue, owlet):
    def create(start):
        inputs = [{"Values": ["x", str(n), "2031-01-01"]} for n in range(start, start + 20)]
        return len(inputs) - len(glue.batch_create_partition(**RIDES, PartitionInputList=inputs)["Errors"])

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(create, range(64))) == 83
    assert owlet.rows('SELECT count(*) FROM "rides$partitions"') == [(83,)]


def test_indexes(glue, owlet):
    glue.create_partition_index(**RIDES, PartitionIndex=BY_DAY)
    assert glue.get_partition_indexes(**RIDES)["PartitionIndexDescriptorList"] == [
        {"IndexName": "By_Day", "Keys": columns(day="date", n="int"), "IndexStatus": "ACTIVE"}
    ]
    assert glue.get_table(DatabaseName="default", Name="rides")["Table"]["VersionId"] == "0"
    with refused("AlreadyExists"):
        glue.create_partition_index(**RIDES, PartitionIndex=BY_DAY)
    with refused("InvalidInput", "not a partition key"):
        glue.create_partition_index(**RIDES, PartitionIndex={"IndexName": "i", "Keys": ["fare"]})
    with refused("InvalidInput", "does not fit"):
        glue.create_partition(**RIDES, PartitionInput={"Values": ["x", "nine", "2031-01-01"]})
    with refused("InvalidInput", "By_Day"):
        glue.update_table(DatabaseName="default", TableInput=table_input(city="string", n="string", day="date"))
    owlet.rows("ALTER TABLE rides ADD PARTITION INDEX b (n); ALTER TABLE rides ADD PARTITION INDEX c (day)")
    with refused("ResourceNumberLimitExceeded"):
        glue.create_partition_index(**RIDES, PartitionIndex={"IndexName": "d", "Keys": ["city"]})
    glue.delete_partition_index(**RIDES, IndexName="b")
    with refused("EntityNotFound"):
        glue.delete_partition_index(**RIDES, IndexName="b")
    owlet.rows("ALTER TABLE rides DROP PARTITION INDEX by_day")
    assert [it["IndexName"] for it in glue.get_partition_indexes(**RIDES)["PartitionIndexDescriptorList"]] == ["c"]


def test_a_key_may_change_its_type(glue):
    add_partitions(glue, ALL)
    glue.update_table(DatabaseName="default", TableInput=table_input(city="string", n="string", day="date"))
    assert [n for _, n, _ in listed(glue, Expression="city = 'lima' AND day = '2032-01-01' AND n > '10'")] == [
        100,
        2,
        9,
    ]
    with refused("InvalidInput", "number of its keys"):
        glue.update_table(DatabaseName="default", TableInput=table_input(city="string"))
    assert len(listed(glue)) == len(ALL)
