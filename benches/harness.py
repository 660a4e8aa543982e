"""Runs one piece of work on owlet, as a whole process, or on a peer, and compares their answers."""

import argparse
import contextlib
import dataclasses
import datetime
import json
import math
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import duckdb
import loopback
import peers
from cases import Case, Work
from lake import Lake, Table
from peers import Job, Rows, best_of

S3_DELAY = 0.03
BUCKET = "lake"


@dataclasses.dataclass
class Result:
    seconds: float
    rows: Rows
    remark: str = ""
    # On Linux, in KiB, and never less than this process's own.
    peak_memory: int = 0


@dataclasses.dataclass
class Bench:
    options: argparse.Namespace
    lake: Lake
    scratch: Path
    env: dict[str, str]
    proxy: loopback.Proxy | None = None
    # The catalog of each set of tables so far.
    catalogs: dict[tuple[str, ...], Path] = dataclasses.field(default_factory=dict)

    def owlet(self, catalog: Path, sql: str, *flags: str) -> Result:
        command = [self.options.owlet, "--catalog", catalog, "--format", "jsonl", *flags, "-c", sql]
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            requests = len(self.proxy.requests) if self.proxy else 0
            began = time.perf_counter()
            with subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=out, stderr=errors) as child:
                _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - began
            out.seek(0)
            errors.seek(0)
            if status:
                raise RuntimeError(errors.read().decode().strip())
            remark = f"{len(self.proxy.requests) - requests} requests" if self.proxy else ""
            return Result(seconds, [list(json.loads(line).values()) for line in out], remark, usage.ru_maxrss)

    def new_catalog(self, tables: list[Table]) -> Path:
        catalog = Path(tempfile.mkdtemp(dir=self.scratch)) / "catalog.db"
        self.owlet(catalog, ";".join(table.ddl() for table in tables))
        return catalog

    def repaired_catalog(self, tables: list[Table]) -> Path:
        key = tuple(table.location for table in tables)
        if key not in self.catalogs:
            self.catalogs[key] = self.new_catalog(tables)
            self.owlet(
                self.catalogs[key], ";".join(f"MSCK REPAIR TABLE {table.name}" for table in tables if table.keys)
            )
        return self.catalogs[key]

    def time_owlet(self, case: Case, tables: list[Table], output: Path | None) -> Result:
        results = []

        def once() -> float:
            if case.work is Work.DISCOVERY:
                catalog = self.new_catalog(tables if case.sql.startswith("MSCK") else [])
                result = self.owlet(catalog, case.sql.format(hourly=tables[0].location))
                result.rows = self.owlet(catalog, 'SELECT count(*) FROM "hourly$partitions"').rows
                result.remark = f"at most {result.peak_memory >> 10} MiB"
            elif output:
                shutil.rmtree(output, ignore_errors=True)
                how = "format = 'PARQUET', compression = 'SNAPPY', partitioned_by = ARRAY['dt']"
                result = self.owlet(self.repaired_catalog(tables), f"UNLOAD ({case.sql}) TO '{output}' WITH ({how})")
            else:
                result = self.owlet(self.repaired_catalog(tables), case.sql)
            results.append(result)
            return result.seconds

        best_of(self.options.runs, once)
        fastest = min(results, key=lambda result: result.seconds)
        return written(fastest.seconds, output) if output else fastest

    def time_peer(self, job: Job) -> Result | str:
        """A result, or why there is none."""
        try:
            command, limit = [sys.executable, peers.__file__], self.options.timeout
            done = subprocess.run(
                command, input=pickle.dumps(job), env=self.env, capture_output=True, timeout=limit, check=True
            )
        except subprocess.TimeoutExpired:
            return "too slow"
        except subprocess.CalledProcessError as failure:
            if self.options.verbose:
                print(failure.stderr.decode()[-1500:], file=sys.stderr)
            return "failed"
        seconds, rows = pickle.loads(done.stdout)
        return written(seconds, job.output) if job.output else Result(seconds, rows)

    def time_find(self, table: Table) -> Result:
        def once() -> float:
            began = time.perf_counter()
            subprocess.run(["find", table.location], stdout=subprocess.DEVNULL, check=True)
            return time.perf_counter() - began

        files = sum(len(names) for _, _, names in os.walk(table.location))
        return Result(best_of(self.options.runs, once), [[files]])

    @contextlib.contextmanager
    def on_s3(self, tables: list[Table]) -> Iterator[tuple["Bench", list[Table]]]:
        """The same tables on a server behind a slow proxy."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder, loopback.minio(Path(folder)) as endpoint:
            client = boto3.client(
                "s3",
                "us-east-1",
                endpoint_url=endpoint,
                aws_access_key_id=loopback.KEY,
                aws_secret_access_key=loopback.SECRET,
            )
            client.create_bucket(Bucket=BUCKET)

            def upload(path: Path) -> None:
                client.put_object(Bucket=BUCKET, Key=str(path.relative_to(self.lake.root)), Body=path.read_bytes())

            with ThreadPoolExecutor(8) as pool:
                list(pool.map(upload, [path for table in tables for path in Path(table.location).rglob("data.*")]))
            proxy = loopback.Proxy(endpoint, S3_DELAY)
            with proxy.running() as slow:
                moved = [dataclasses.replace(table, location=f"s3://{BUCKET}/{table.name}") for table in tables]
                yield dataclasses.replace(self, env=loopback.aws_environment(slow), proxy=proxy), moved

    def run(self, case: Case, tables: list[Table]) -> tuple[Result, dict[str, Result | str]]:
        if case.work is Work.S3_QUERY and not self.proxy:
            with self.on_s3(tables) as (bench, moved):
                return bench.run(case, moved)
        output = self.scratch / "written" if case.work is Work.WRITE else None
        ours = self.time_owlet(case, tables, output)
        if case.work is Work.DISCOVERY:
            return ours, {"find": self.time_find(tables[0])}
        jobs = [Job(peer, tables, case.sql, self.options.runs, output) for peer in self.options.peers]
        return ours, {job.peer: self.time_peer(job) for job in jobs}


def written(seconds: float, folder: Path) -> Result:
    """Stands for the files of a write by what DuckDB reads back from them."""
    files = [str(path) for path in folder.glob("dt=*/*")]
    source = f"read_parquet({files}, hive_partitioning = true, hive_types_autocast = false)"
    rows = duckdb.execute(f"SELECT dt, count(*), sum(COLUMNS('^(number|fare|passengers)$')) FROM {source} GROUP BY dt")
    return Result(seconds, rows.fetchall(), f"{sum(map(os.path.getsize, files)) / 1e6:.0f} MB")


def plain(value: object) -> float | str:
    """A value without the marks of the engine that gave it."""
    with contextlib.suppress(ValueError):
        return float(str(value))
    with contextlib.suppress(ValueError):
        return str(datetime.datetime.fromisoformat(str(value)))
    return str(value)


def agree(ours: Rows, theirs: Rows) -> bool:
    def in_order(rows: Rows) -> list[float | str]:
        values = [[plain(value) for value in row] for row in rows]
        return [
            value for row in sorted(values, key=lambda row: [(isinstance(v, str), v) for v in row]) for value in row
        ]

    def same(a: float | str, b: float | str) -> bool:
        # Engines round a quotient of decimals to different scales.
        return a == b if isinstance(a, str) or isinstance(b, str) else math.isclose(a, b, rel_tol=1e-9, abs_tol=0.01)

    left, right = in_order(ours), in_order(theirs)
    return len(left) == len(right) and all(map(same, left, right))
