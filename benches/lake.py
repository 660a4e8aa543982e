"""The tables that the benchmarks read, and the seeded generators that write them."""

import dataclasses
import datetime
import gzip
import json
import random
import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

import duckdb

STRUCT = "struct<modelLookup:string,requestTime:string>"
HIVE_TYPES = {
    "VARCHAR": "string",
    "INTEGER": "int",
    "BIGINT[]": "array<bigint>",
    "VARCHAR[]": "array<string>",
    "STRUCT(modelLookup VARCHAR, requestTime VARCHAR)": STRUCT,
}


@dataclasses.dataclass(frozen=True)
class Table:
    """A folder of files with `key=value` folders between. Types are Hive's, and every key is a string."""

    name: str
    location: str
    extension: str
    columns: dict[str, str]
    keys: list[str]

    @property
    def format(self) -> str:
        return self.extension.partition(".")[0]

    @property
    def glob(self) -> str:
        return f"{self.location}/{'*/' * len(self.keys)}*.{self.extension}"

    def ddl(self) -> str:
        columns = ", ".join(f"`{name}` {ty}" for name, ty in self.columns.items())
        keys = f"PARTITIONED BY ({', '.join(f'`{key}` string' for key in self.keys)})" if self.keys else ""
        stored = {
            "csv": "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','",
            "json": "ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'",
            "parquet": "STORED AS PARQUET",
        }[self.format]
        header = "TBLPROPERTIES ('skip.header.line.count' = '1')" if self.format == "csv" else ""
        return f"CREATE EXTERNAL TABLE {self.name} ({columns}) {keys} {stored} LOCATION '{self.location}' {header}"


def hive_columns(rows: duckdb.DuckDBPyRelation) -> dict[str, str]:
    return {name: HIVE_TYPES.get(str(ty), str(ty).lower()) for name, ty in zip(rows.columns, rows.types, strict=True)}


@dataclasses.dataclass(frozen=True)
class Lake:
    """Writes a table the first time that it is asked for. At scale 1 the whole lake takes about 7 GB."""

    root: Path
    scale: float
    seed: int

    def table(self, name: str) -> Table:
        folder = self.root / name
        if name in TPCH_TABLES:
            folder = self._once(self.root / "tpch", lambda new: tpch(self, new)) / name
        else:
            self._once(folder, lambda new: GENERATORS[name](self, new))
        sample = next(path for path in folder.rglob("*.*") if path.is_file())
        extension = sample.name.partition(".")[2]
        keys = [part.partition("=")[0] for part in sample.relative_to(folder).parent.parts]
        if extension == "parquet":
            columns = hive_columns(duckdb.read_parquet(str(sample), hive_partitioning=False))
        else:
            columns = json.loads(folder.with_suffix(".columns").read_text())
        return Table(name, str(folder), extension, columns, keys)

    def _once(self, folder: Path, write: Callable[[Path], object]) -> Path:
        done = folder.with_suffix(".done")
        if not done.exists():
            print(f"Writing {folder}", flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            write(folder)
            done.touch()
        return folder

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def copy(self, folder: Path, columns: str, rows: int, parts: list[str], extension: str) -> None:
        """Spreads rows over one file a part. In `columns`, `i` is the row's number and `pick(i, salt, n)` is below n."""
        link = duckdb.connect()
        link.execute(f"CREATE MACRO pick(i, salt, n) AS (hash(i, salt, {self.seed}) % n::UBIGINT)::BIGINT")
        each = self.scaled(rows // len(parts))
        for number, part in enumerate(parts):
            (folder / part).mkdir(parents=True, exist_ok=True)
            link.execute(
                f"CREATE OR REPLACE VIEW v AS SELECT {columns} FROM range({number * each}, {(number + 1) * each}) t(i)"
            )
            link.execute(f"COPY v TO '{folder / part}/data.{extension}'")
        declare(folder, hive_columns(link.view("v")))


def declare(folder: Path, columns: dict[str, str]) -> None:
    folder.with_suffix(".columns").write_text(json.dumps(columns))


def days(count: int) -> list[str]:
    return [f"dt={datetime.date(2024, 1, 1) + datetime.timedelta(days=n)}" for n in range(count)]


IMPRESSIONS = """
    (1700000000000 + i * 37)::VARCHAR AS requestBeginTime, 'ad' || pick(i, 1, 5000) AS adId,
    md5(pick(i, 2, 1e15)::VARCHAR) AS impressionId, 'site' || pick(i, 3, 200) || '.example.org' AS referrer,
    format('Mozilla/5.0 ({}) Gecko/20100101 Firefox/{}.0 "nightly build"',
        ['X11; Ubuntu; Linux x86_64', 'Android 14; Mobile', 'Windows NT 10.0; Win64; x64'][1 + pick(i, 4, 3)],
        100 + pick(i, 5, 40)) AS userAgent,
    md5(pick(i, 6, 1e15)::VARCHAR) AS userCookie,
    format('10.{}.{}.{}', pick(i, 7, 256), pick(i, 8, 256), pick(i, 9, 256)) AS ip,
    pick(i, 10, 100000) AS number, pick(i, 11, 2000)::VARCHAR AS processId,
    left(md5(pick(i, 12, 1e15)::VARCHAR), 10) AS browserCookie, (1700000000900 + i * 37)::VARCHAR AS requestEndTime,
    {'modelLookup': '0.' || pick(i, 13, 9999), 'requestTime': '1.' || pick(i, 14, 999)} AS timers,
    pick(i, 15, 100)::VARCHAR AS threadId, 'edge-' || pick(i, 16, 60) || '.example.org' AS hostname,
    md5(pick(i, 17, 1e15)::VARCHAR) AS sessionId"""

TRIPS = """
    1 + pick(i, 1, 2) AS vendor, make_timestamp((1704067200 + i * 7) * 1000000) AS pickup,
    make_timestamp((1704067200 + i * 7 + pick(i, 2, 3600)) * 1000000) AS dropoff,
    if(pick(i, 3, 2) = 0, 'N', 'Y') AS held, 1 + pick(i, 4, 6) AS passengers, pick(i, 5, 3000) / 100 AS distance,
    pick(i, 6, 265) AS from_zone, pick(i, 7, 265) AS to_zone,
    ['card', 'cash', 'dispute', 'voided'][1 + pick(i, 8, 4)] AS payment, pick(i, 9, 9000) / 100 AS fare,
    pick(i, 10, 1500) / 100 AS tip, pick(i, 11, 700) / 100 AS tolls, pick(i, 12, 12000) / 100 AS total"""

WIDE = ", ".join(f"pick(i, {n}, 100000) AS c{n}" for n in range(300))

TEXTS = r"""
    i AS id, repeat(md5(i::VARCHAR) || ' ', 20 + pick(i, 1, 60)) AS body,
    format('C:\logs\{}\"{}"', pick(i, 2, 50), pick(i, 3, 20)) || chr(10) || chr(9) AS escaped,
    repeat(['Zürich ', '東京都 ', 'Αθήνα ', '🦉 '][1 + pick(i, 4, 4)], 1 + pick(i, 5, 20)) AS city"""

EVENTS = """
    i AS id, pick(i, 1, 100000) AS visitor, pick(i, 2, 1e7) / 100 AS amount,
    (pick(i, 3, 1e7) / 100)::DECIMAL(12, 2) AS price, make_timestamp((1.6e9::BIGINT + pick(i, 4, 1e8)) * 1000000) AS seen,
    seen::VARCHAR AS seen_text, pick(i, 5, 1e9)::VARCHAR AS digits,
    format('{} {}', ['Ada', 'Grace', 'Søren', 'Alan'][1 + pick(i, 6, 4)], left(md5(i::VARCHAR), 12)) AS name,
    format('https://shop{}.example.org/items/{}?page={}&ref=mail', pick(i, 7, 50), pick(i, 8, 1e6), pick(i, 9, 90)) AS url,
    json_object('id', i, 'kind', 'view', 'user', json_object('name', name, 'age', pick(i, 10, 90)),
        'scores', [pick(i, 11, 9), pick(i, 12, 99)])::VARCHAR AS doc,
    [pick(i * 8 + n, 13, 1000) FOR n IN range(1 + pick(i, 14, 7))] AS numbers,
    ['tag' || pick(i * 8 + n, 15, 40) FOR n IN range(1 + pick(i, 16, 5))] AS tags"""


def events(lake: Lake, folder: Path) -> None:
    """Ten million rows for the functions: the same half million in each partition, linked to save the disk."""
    first, *others = days(max(2, lake.scaled(20)))
    dataclasses.replace(lake, scale=min(1, lake.scale * 10)).copy(folder, EVENTS, 500_000, [first], "parquet")
    for day in others:
        (folder / day).mkdir()
        (folder / day / "data.parquet").hardlink_to(folder / first / "data.parquet")


def hourly(lake: Lake, folder: Path) -> None:
    """One line an hour, for 42 years without leap days."""
    numbers = random.Random(lake.seed)
    calendar = [datetime.date(1981, 1, 1) + datetime.timedelta(days=n) for n in range(365)]
    for n in range(lake.scaled(42 * 365)):
        for hour in range(24):
            leaf = folder / f"year={1980 + n // 365}/{calendar[n % 365]:month=%m/day=%d}/hour={hour:02}"
            leaf.mkdir(parents=True)
            write_lines(leaf, [{"id": numbers.randrange(10**12), "amount": numbers.randrange(1000)}])
    declare(folder, {"id": "bigint", "amount": "bigint"})


def shuffled(lake: Lake, folder: Path) -> None:
    """Each line has some of twenty keys, in an order of its own."""
    numbers = random.Random(lake.seed)
    names = [f"field{n}" for n in range(20)]
    for day in days(8):
        (folder / day).mkdir()
        lines = range(lake.scaled(100_000))
        write_lines(
            folder / day, ({name: numbers.getrandbits(20) for name in numbers.sample(names, 16)} for _ in lines)
        )
    declare(folder, dict.fromkeys(names, "bigint"))


def write_lines(folder: Path, rows: Iterable[dict[str, int]]) -> None:
    (folder / "data.json").write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def gzipped(lake: Lake, folder: Path) -> None:
    plain = lake.table("impressions")
    for path in Path(plain.location).glob("*/*"):
        (folder / path.parent.name).mkdir()
        (folder / path.parent.name / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 4))
    declare(folder, plain.columns)


def small_files(lake: Lake, folder: Path) -> None:
    lake.copy(folder, "i AS id, pick(i, 1, 1000) AS amount", 300_000, days(max(40, lake.scaled(3000))), "json")


def tpch(lake: Lake, folder: Path) -> None:
    """As tpchgen-cli writes it, but with `lineitem` partitioned by the month of shipping."""
    options = ["--scale-factor", str(lake.scale), "--output-dir", str(folder)]
    subprocess.run(["tpchgen-cli", "parquet", *options], check=True, capture_output=True)
    for name in TPCH_TABLES:
        (folder / name).mkdir()
        (folder / f"{name}.parquet").rename(folder / name / "data.parquet")
    whole = (folder / "lineitem/data.parquet").rename(folder / "whole.parquet")
    months = f"SELECT *, left(l_shipdate::VARCHAR, 7) AS shipmonth FROM '{whole}'"
    duckdb.sql(f"COPY ({months}) TO '{folder}/lineitem' (FORMAT parquet, PARTITION_BY shipmonth)")
    whole.unlink()


GENERATORS: dict[str, Callable[[Lake, Path], None]] = {
    "hourly": hourly,
    "impressions": lambda lake, folder: lake.copy(folder, IMPRESSIONS, 2_000_000, days(48), "json"),
    "impressions_gz": gzipped,
    "trips": lambda lake, folder: lake.copy(folder, TRIPS, 6_000_000, days(24), "csv"),
    "trips_parquet": lambda lake, folder: lake.copy(folder, TRIPS, 6_000_000, days(24), "parquet"),
    "huge_csv": lambda lake, folder: lake.copy(folder, TRIPS, 6_000_000, [""], "csv"),
    "huge_json": lambda lake, folder: lake.copy(folder, IMPRESSIONS, 1_000_000, [""], "json"),
    "wide_csv": lambda lake, folder: lake.copy(folder, WIDE, 200_000, days(4), "csv"),
    "wide_json": lambda lake, folder: lake.copy(folder, WIDE, 100_000, days(4), "json"),
    "texts": lambda lake, folder: lake.copy(folder, TEXTS, 240_000, days(8), "json"),
    "shuffled": shuffled,
    "small_files": small_files,
    "events": events,
}
TPCH_TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
