"""What is timed. Each query is written once, in SQL that every engine reads alike."""

import dataclasses
import enum
import re
from pathlib import Path

from lake import GENERATORS, TPCH_TABLES


class Work(enum.Enum):
    QUERY = enum.auto()
    # The same, on MinIO behind a proxy that delays each request.
    S3_QUERY = enum.auto()
    # The query's rows, as Snappy Parquet partitioned by `dt`.
    WRITE = enum.auto()
    # A statement that registers the partitions of `hourly`, against one `find` over its folders.
    DISCOVERY = enum.auto()
    # The query's rows, which each have one URL, in the format that ends the case's name.
    PRINT = enum.auto()
    # Statements for a new catalog, of which the last gives one row.
    SCRIPT = enum.auto()


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    # The ratio to reach: the fastest peer's time over owlet's.
    goal: float
    sql: str
    work: Work = Work.QUERY
    # The only peers that are asked, where the others cannot do it, or take minutes.
    peers: tuple[str, ...] | None = None
    # The SQL for the peers, if it is not owlet's.
    theirs: str = ""
    # Runs only when it is named.
    slow: bool = False

    def tables(self) -> list[str]:
        return [name for name in [*GENERATORS, *TPCH_TABLES] if re.search(rf"\b{name}\b", self.sql)]


def ads(table: str) -> str:
    return f"SELECT referrer, count(*) AS n, sum(number) AS total FROM {table} GROUP BY referrer"


def fares(table: str) -> str:
    return f"SELECT payment, count(*) AS n, sum(fare) AS fares FROM {table} GROUP BY payment"


def amounts(table: str, condition: str) -> str:
    return f"SELECT count(*) AS n, sum(amount) AS amounts FROM {table} WHERE {condition}"


def hourly(name: str, goal: float, condition: str) -> Case:
    return Case(f"partitions/{name}", goal, amounts("hourly", condition), peers=("datafusion",))


EIGHT_FIELDS = """SELECT hostname, sum(number) AS a, max(adId) AS b, min(ip) AS c, max(userAgent) AS d,
    min(sessionId) AS e, max(referrer) AS f, min(requestEndTime) AS g FROM impressions GROUP BY hostname"""
ELEVEN_COLUMNS = """SELECT vendor, held, payment, max(pickup) AS a, sum(passengers) AS b, sum(distance) AS c,
    max(from_zone) AS d, sum(fare) AS e, sum(tip) AS f, sum(tolls) AS g, sum(total) AS h
    FROM trips GROUP BY vendor, held, payment"""
ONE_DAY = "year = '1980' AND month = '01' AND day = '01'"
TPCH = re.sub(r"--.*", "", Path(__file__).with_name("tpch.sql").read_text()).split(";")

CASES = [
    Case("startup", 0, "SELECT 1 AS one"),
    Case("json/2-fields", 2, ads("impressions")),
    Case("json/8-fields", 2, EIGHT_FIELDS),
    Case("json/one-value", 2, "SELECT impressionId, ip FROM impressions WHERE adId = 'ad77' AND number < 9000"),
    Case("json/struct-field", 2, "SELECT max(t.timers.requestTime) AS slowest FROM impressions t"),
    Case("json/gzip", 2, ads("impressions_gz")),
    Case("json/one-file", 2, ads("huge_json")),
    Case("json/300-fields", 2, "SELECT sum(c7) AS a, max(c150) AS b, min(c290) AS c FROM wide_json"),
    Case("json/long-strings", 2, "SELECT count(*) AS n FROM texts WHERE body LIKE '%abc1%'"),
    Case("json/escapes", 2, "SELECT escaped, count(*) AS n FROM texts GROUP BY escaped"),
    Case("json/non-ascii", 2, "SELECT city, count(*) AS n FROM texts GROUP BY city"),
    Case("json/key-order", 2, "SELECT count(field3) AS n, sum(field17) AS total FROM shuffled"),
    Case("csv/2-columns", 2, fares("trips")),
    Case("csv/11-columns", 2, ELEVEN_COLUMNS),
    Case("csv/one-file", 2, fares("huge_csv")),
    Case("csv/300-columns", 2, "SELECT sum(c7) AS a, max(c150) AS b, min(c290) AS c FROM wide_csv"),
    hourly("one-day", 100, ONE_DAY),
    hourly("3-oclock", 100, "year IN ('1980', '2001') AND hour = '03'"),
    hourly("later-keys", 100, "month = '01' AND day = '02' AND hour = '12'"),
    hourly("ten-years", 5, "year < '1990'"),
    Case("partitions/limit", 0, "SELECT count(*) AS n FROM (SELECT * FROM hourly LIMIT 10) t", peers=()),
    Case("partitions/newest", 10, ads("impressions WHERE dt = (SELECT max(dt) FROM impressions)")),
    Case("partitions/msck", 1, "MSCK REPAIR TABLE hourly", Work.DISCOVERY),
    Case("partitions/crawl", 1 / 3, "CRAWL '{hourly}'", Work.DISCOVERY, slow=True),
    Case("parquet/group", 1, fares("trips_parquet")),
    Case("parquet/like", 1, "SELECT count(*) AS n FROM orders WHERE o_comment LIKE '%special%deposits%'"),
    Case("parquet/top", 1, "SELECT pickup, total FROM trips_parquet ORDER BY total DESC, pickup LIMIT 10"),
    *(Case(f"tpch/{number:02}", 1, sql) for number, sql in enumerate(TPCH, 1)),
    Case("write/csv", 2, "SELECT * FROM trips", Work.WRITE),
    Case("write/json", 2, "SELECT * FROM impressions", Work.WRITE),
    Case("s3/pruned", 2, amounts("small_files", "dt BETWEEN '2024-01-08' AND '2024-01-31'"), Work.S3_QUERY),
    Case("s3/small-files", 2, amounts("small_files", "amount > 0"), Work.S3_QUERY, ("duckdb", "polars")),
    Case("s3/parquet", 2, fares("trips_parquet"), Work.S3_QUERY),
]
