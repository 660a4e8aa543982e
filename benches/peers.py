"""The engines that owlet is held against. As a program, it times them on the jobs that it reads from standard input.

Each is given the schema. Its time covers finding the files and running the query, but not starting Python or loading
the library, and nothing is kept from one run to the next.
"""

import contextlib
import dataclasses
import importlib
import json
import os
import pickle
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lake import STRUCT, Table

Rows = Sequence[Sequence[object]]


@dataclasses.dataclass(frozen=True)
class Job:
    peer: str
    tables: list[Table]
    sql: str
    runs: int
    # Where to write the rows as partitioned Parquet, if anywhere.
    output: Path | None
    # Each run has an empty folder in this one as its working directory.
    scratch: Path


class Stopwatch:
    """Counts from `start` to the first `stop`."""

    def start(self) -> None:
        self._began, self._took = time.perf_counter(), 0.0

    def stop(self) -> float:
        self._took = self._took or time.perf_counter() - self._began
        return self._took


def best_of(runs: int, run: Callable[[], float]) -> float:
    """The least of several times. Slow work is run less often, and only once if it takes several seconds."""
    times = [run()]
    while len(times) < runs and sum(times) < (4 if len(times) == 1 else 1):
        times.append(run())
    return min(times)


def typed(table: Table, names: dict[str, str]) -> dict[str, str]:
    return {column: names.get(ty, ty) for column, ty in table.columns.items()}


def s3_settings() -> tuple[str, str, str]:
    return os.environ["AWS_ENDPOINT_URL"], os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]


def is_on_s3(job: Job) -> bool:
    return any(table.location.startswith("s3:") for table in job.tables)


def run_duckdb(duckdb: Any, job: Job, watch: Stopwatch) -> Rows:
    link = duckdb.connect(config={"autoinstall_known_extensions": False})
    if is_on_s3(job):
        endpoint, key, secret = s3_settings()
        [extension] = Path(importlib.import_module("duckdb_extension_httpfs").__path__[0]).rglob("*.duckdb_extension")
        link.execute(f"""LOAD '{extension}'; CREATE SECRET (TYPE s3, KEY_ID '{key}', SECRET '{secret}',
            ENDPOINT '{endpoint.removeprefix("http://")}', URL_STYLE 'path', USE_SSL false)""")
    for table in job.tables:
        columns = typed(table, {STRUCT: "STRUCT(modelLookup VARCHAR, requestTime VARCHAR)"})
        options = {
            "csv": f", columns = {columns}, header = true, auto_detect = false",
            "json": f", columns = {columns}, format = 'newline_delimited'",
            "parquet": "",
        }[table.format]
        hive = f"hive_partitioning = {bool(table.keys)}, hive_types_autocast = false"
        link.execute(f"CREATE VIEW {table.name} AS FROM read_{table.format}('{table.glob}', {hive}{options})")
    # A view finds its files again for each query.
    watch.start()
    copy = f"COPY ({job.sql}) TO '{job.output}' (FORMAT parquet, COMPRESSION snappy, PARTITION_BY dt)"
    rows = list(link.execute(copy if job.output else job.sql).fetchall())
    watch.stop()
    return rows


def run_chdb(_: Any, job: Job, watch: Stopwatch) -> Rows:
    struct = "Tuple(modelLookup String, requestTime String)"
    names = {
        "string": "String",
        "bigint": "Int64",
        "int": "Int32",
        "double": "Float64",
        "timestamp": "DateTime",
        STRUCT: struct,
    }
    views = []
    for table in job.tables:
        columns = typed(table, names | ({"bigint": "Nullable(Int64)"} if table.name == "shuffled" else {}))
        structure = ", ".join(f"{name} {ty}" for name, ty in (columns | dict.fromkeys(table.keys, "String")).items())
        form = {"csv": "CSVWithNames", "json": "JSONEachRow", "parquet": "Parquet"}[table.format]
        source = f"file('{table.glob}'"
        if is_on_s3(job):
            endpoint, key, secret = s3_settings()
            source = f"s3('{table.glob.replace('s3:/', endpoint)}', '{key}', '{secret}'"
        views.append(f"CREATE OR REPLACE VIEW {table.name} AS SELECT * FROM {source}, '{form}', '{structure}')")
    with importlib.import_module("chdb.session").Session() as session:
        for statement in ["SET join_use_nulls = 1, use_cache_for_count_from_files = 0", *views]:
            session.query(statement)
        session.query("SET output_format_parquet_compression_method = 'snappy'")
        insert = f"INSERT INTO FUNCTION file('{job.output}/dt={{_partition_id}}/data.parquet') PARTITION BY dt "
        watch.start()
        answer = session.query(insert + job.sql if job.output else job.sql, "JSONCompactEachRow").bytes()
        watch.stop()
    return [json.loads(line) for line in answer.splitlines()]


def run_polars(polars: Any, job: Job, watch: Stopwatch) -> Rows:
    struct = polars.Struct({"modelLookup": polars.String, "requestTime": polars.String})
    types = {"bigint": polars.Int64, "double": polars.Float64, "string": polars.String, STRUCT: struct}
    types["timestamp"] = polars.Datetime("us")
    remote = {"storage_options": {"aws_allow_http": "true"}} if is_on_s3(job) else {}
    watch.start()
    frames = {}
    for table in job.tables:
        if table.format == "parquet":
            hive = {"hive_partitioning": True, "hive_schema": dict.fromkeys(table.keys, polars.String)}
            frames[table.name] = polars.scan_parquet(table.glob, **(hive if table.keys else {}), **remote)
            continue
        # Its text readers know no partitions, so keys are cut from each file's path.
        scan = polars.scan_csv if table.format == "csv" else polars.scan_ndjson
        schema = {name: types[ty] for name, ty in table.columns.items()}
        keys = {key: polars.col("path").str.extract(f"/{key}=([^/]*)") for key in table.keys}
        frame = scan(table.glob, schema=schema, include_file_paths="path", **remote)
        frames[table.name] = frame.with_columns(**keys).drop("path")
    query = polars.SQLContext(frames).execute(job.sql)
    if job.output:
        query.sink_parquet(polars.PartitionBy(job.output, key="dt"), compression="snappy", mkdir=True)
        return []
    return list(query.collect(engine="streaming").rows())


def run_datafusion(datafusion: Any, job: Job, watch: Stopwatch) -> Rows:
    config = datafusion.SessionConfig({"datafusion.sql_parser.enable_ident_normalization": "false"})
    if all(table.format != "parquet" for table in job.tables):
        # Text files have none, yet asking each takes a minute on the largest table.
        config = config.set("datafusion.execution.collect_statistics", "false")
    context = datafusion.SessionContext(config)
    if is_on_s3(job):
        store = importlib.import_module("datafusion.object_store").AmazonS3(
            job.tables[0].location.split("/")[2], allow_http=True
        )
        context.register_object_store("s3://", store)
    # It keeps the listing that it makes for a new table.
    watch.start()
    for table in job.tables:
        columns = typed(table, {STRUCT: "STRUCT<modelLookup string, requestTime string>"})
        listed = ", ".join(f"{name} {ty}" for name, ty in (columns | dict.fromkeys(table.keys, "string")).items())
        keys = f"PARTITIONED BY ({', '.join(table.keys)})" if table.keys else ""
        options = {"csv": "OPTIONS ('format.has_header' 'true')", "json.gz": "OPTIONS ('format.compression' 'gzip')"}
        context.sql(f"""CREATE EXTERNAL TABLE {table.name} ({listed}) STORED AS {table.format} {keys}
            LOCATION '{table.location}/' {options.get(table.extension, "")}""")
    if job.output:
        how = "STORED AS PARQUET PARTITIONED BY (dt) OPTIONS ('format.compression' 'snappy')"
        context.sql(f"COPY ({job.sql}) TO '{job.output}/' {how}").collect()
        return []
    return [list(row.values()) for batch in context.sql(job.sql).collect() for row in batch.to_pylist()]


PEERS = {"duckdb": run_duckdb, "chdb": run_chdb, "polars": run_polars, "datafusion": run_datafusion}


def measure(job: Job) -> tuple[float, Rows]:
    library = importlib.import_module(job.peer)
    rows: Rows = []

    def once() -> float:
        nonlocal rows
        if job.output:
            shutil.rmtree(job.output, ignore_errors=True)
        watch = Stopwatch()
        with tempfile.TemporaryDirectory(dir=job.scratch) as folder, contextlib.chdir(folder):
            rows = PEERS[job.peer](library, job, watch)
            return watch.stop()

    return best_of(job.runs, once), rows


class Worker:
    """This program, kept from one job to the next since loading a library takes longer than most jobs."""

    def __init__(self, job: Job, env: dict[str, str], verbose: bool) -> None:
        python = os.environ.get("DUCKDB_S3_PYTHON") if job.peer == "duckdb" and is_on_s3(job) else None
        errors = None if verbose else subprocess.DEVNULL
        self.process = subprocess.Popen(
            [python or sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=env
        )

    def ask(self, job: Job, timeout: float) -> tuple[float, Rows] | str:
        """The time and the rows, or why there are none. In that case the worker is of no more use."""
        assert self.process.stdin and self.process.stdout
        pickle.dump(job, self.process.stdin)
        self.process.stdin.flush()
        if not select.select([self.process.stdout], [], [], timeout)[0]:
            return "too slow"
        try:
            seconds, rows = pickle.load(self.process.stdout)
        except EOFError:
            return "failed"
        return seconds, rows

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


if __name__ == "__main__":
    # Libraries draw progress bars on standard output.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with contextlib.suppress(EOFError):
        while True:
            pickle.dump(measure(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
