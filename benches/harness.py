"""Runs one piece of work on owlet, as a whole process, or on a peer, and compares their answers."""

import argparse
import contextlib
import dataclasses
import datetime
import json
import math
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import duckdb
import loopback
from cases import Case, Work
from lake import Lake, Table
from peers import Job, Rows, Worker, best_of

S3_DELAY = 0.03
BUCKET = "lake"


@dataclasses.dataclass
class Result:
    seconds: float
    rows: Rows
    remark: str = ""
    # On Linux, in KiB. Unless the run was weighed, it is never less than this process's own.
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
    workers: dict[str, Worker] = dataclasses.field(default_factory=dict)

    def close(self) -> None:
        while self.workers:
            self.workers.popitem()[1].close()

    def owlet(self, catalog: Path, sql: str, *flags: str, form: str = "", weigh: bool = False) -> Result:
        """With a `form` to print in, the one value is the number of URLs printed. `weigh` needs GNU time."""
        command = [self.options.owlet, "--catalog", catalog, "--format", form or "jsonl", *flags]
        with tempfile.TemporaryFile() as script, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            script.write(sql.encode())
            script.seek(0)
            command = ["time", "--quiet", "--format", "%M", *command] if weigh else command
            requests = len(self.proxy.requests) if self.proxy else 0
            began = time.perf_counter()
            with subprocess.Popen(command, env=self.env, stdin=script, stdout=out, stderr=errors) as child:
                _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - began
            out.seek(0)
            errors.seek(0)
            if status:
                raise RuntimeError(errors.read().decode().strip())
            remark = f"{len(self.proxy.requests) - requests} requests" if self.proxy else ""
            rows = [[out.read().count(b"https://")]] if form else [list(json.loads(line).values()) for line in out]
            return Result(seconds, rows, remark, int(errors.read().split()[-1]) if weigh else usage.ru_maxrss)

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
                result = self.owlet(catalog, case.sql.format(hourly=tables[0].location), weigh=True)
                result.rows = self.owlet(catalog, 'SELECT count(*) FROM "hourly$partitions"').rows
                result.remark = f"{result.peak_memory >> 10} MiB"
            elif case.work is Work.SCRIPT:
                result = self.owlet(self.new_catalog([]), case.sql)
                result.rows = result.rows[-1:]
            elif case.work is Work.PRINT:
                result = self.owlet(self.repaired_catalog(tables), case.sql, form=case.name.rpartition("/")[2])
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
        if job.peer not in self.workers:
            self.workers[job.peer] = Worker(job, self.env, self.options.verbose)
        answer = self.workers[job.peer].ask(job, self.options.timeout)
        if isinstance(answer, str):
            self.workers.pop(job.peer).close()
            return answer
        seconds, rows = answer
        return written(seconds, job.output) if job.output else Result(seconds, rows)

    def time_find(self, table: Table) -> Result:
        listing = self.scratch / "found"

        def once() -> float:
            with listing.open("wb") as out:
                began = time.perf_counter()
                subprocess.run(["find", table.location], stdout=out, check=True)
                return time.perf_counter() - began

        seconds = best_of(self.options.runs, once)
        return Result(seconds, [[listing.read_text().count(f".{table.extension}\n")]])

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
                remote = dataclasses.replace(self, env=loopback.aws_environment(slow), proxy=proxy, workers={})
                with contextlib.closing(remote):
                    yield remote, moved

    def run(self, case: Case, tables: list[Table]) -> tuple[Result, dict[str, Result | str]]:
        if case.work is Work.S3_QUERY and not self.proxy:
            with self.on_s3(tables) as (bench, moved):
                return bench.run(case, moved)
        output = self.scratch / "written" if case.work is Work.WRITE else None
        ours = self.time_owlet(case, tables, output)
        if case.work is Work.DISCOVERY:
            return ours, {"find": self.time_find(tables[0])}
        asked = [peer for peer in self.options.peers if case.peers is None or peer in case.peers]
        jobs = [Job(peer, tables, case.theirs or case.sql, self.options.runs, output, self.scratch) for peer in asked]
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
