"""The Glue API of `owlet serve` beside moto's, on a table with a partition for each hour of 42 years.

A call is timed over bare HTTP, which is the server's share, and through boto3, whose own work is the same for both.
"""

import contextlib
import dataclasses
import datetime
import http.client
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import loopback
import served
from harness import Bench
from peers import best_of

HOURLY = {"DatabaseName": "lake", "TableName": "hourly"}
KEYS = ["year", "month", "day", "hour"]
STORAGE = {
    "Columns": [{"Name": "id", "Type": "bigint"}, {"Name": "amount", "Type": "bigint"}],
    "InputFormat": "org.apache.hadoop.mapred.TextInputFormat",
    "OutputFormat": "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
    "SerdeInfo": {"SerializationLibrary": "org.openx.data.jsonserde.JsonSerDe"},
}
BATCH = 100
# How many of the batches go through boto3.
THROUGH_BOTO3 = 20
EXPRESSIONS = {
    "one day": "year = '1980' AND month = '01' AND day = '09'",
    "one month": "year = '1980' AND month = '01'",
    "later keys only": "day = '15' AND hour = '07'",
}
# moto tells services apart by the signature's scope, and neither server checks it.
SIGNATURE = "AWS4-HMAC-SHA256 Credential=k/20310101/us-east-1/glue/aws4_request, SignedHeaders=host, Signature=0"

Json = dict[str, Any]


@dataclasses.dataclass
class Glue:
    """Each way of calling gives the seconds that the call took, and its answer."""

    client: Any
    connection: http.client.HTTPConnection

    def bare(self, operation: str, arguments: Json) -> tuple[float, Json]:
        target, body = f"AWSGlue.{operation}", json.dumps(arguments).encode()
        headers = {"X-Amz-Target": target, "Content-Type": "application/x-amz-json-1.1", "Authorization": SIGNATURE}
        began = time.perf_counter()
        self.connection.request("POST", "/", body, headers)
        response = self.connection.getresponse()
        answer = response.read()
        seconds = time.perf_counter() - began
        if response.status != http.client.OK:
            raise RuntimeError(answer.decode())
        return seconds, json.loads(answer)

    def boto3(self, operation: str, arguments: Json) -> tuple[float, Json]:
        method = next(name for name, known in self.client.meta.method_to_api_mapping.items() if known == operation)
        began = time.perf_counter()
        answer = getattr(self.client, method)(**arguments)
        return time.perf_counter() - began, answer


Way = Callable[[str, Json], tuple[float, Json]]


def connect(server: served.Served) -> Glue:
    glue = Glue(server.client("glue"), http.client.HTTPConnection(server.endpoint.removeprefix("http://")))
    glue.client.create_database(DatabaseInput={"Name": "lake"})
    table = {
        "Name": "hourly",
        "StorageDescriptor": STORAGE,
        "PartitionKeys": [{"Name": key, "Type": "string"} for key in KEYS],
    }
    glue.client.create_table(DatabaseName="lake", TableInput=table)
    return glue


@contextlib.contextmanager
def moto() -> Iterator[served.Served]:
    port = loopback.free_port()
    endpoint = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    env = loopback.aws_environment(endpoint)
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            while process.poll() is None:
                with (
                    contextlib.suppress(OSError),
                    contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as it,
                ):
                    it.connect()
                    break
                time.sleep(0.1)
            yield served.Served(process, endpoint, env)
        finally:
            process.kill()


def batches(days: int) -> Iterator[Json]:
    def partition(day: int, hour: int) -> Json:
        date = datetime.date(1981, 1, 1) + datetime.timedelta(days=day % 365)
        values = [str(1980 + day // 365), f"{date:%m}", f"{date:%d}", f"{hour:02}"]
        location = "s3://lake/hourly/" + "/".join(map("{}={}".format, KEYS, values))
        return {"Values": values, "StorageDescriptor": STORAGE | {"Location": location}}

    partitions = itertools.starmap(partition, itertools.product(range(days), range(24)))
    while batch := list(itertools.islice(partitions, BATCH)):
        yield HOURLY | {"PartitionInputList": batch}


def fill(glue: Glue, days: int) -> list[float]:
    """The mean time of a batch, in each way."""
    bare: list[float] = []
    through: list[float] = []
    for at, batch in enumerate(batches(days)):
        way, times = (glue.boto3, through) if at % 2 == 1 and len(through) < THROUGH_BOTO3 else (glue.bare, bare)
        seconds, answer = way("BatchCreatePartition", batch)
        if answer.get("Errors"):
            raise RuntimeError(answer["Errors"][0])
        times.append(seconds)
    return [sum(times) / max(len(times), 1) for times in [bare, through]]


def select(way: Way, expression: str, runs: int) -> tuple[float, list[list[str]]]:
    found: list[list[str]] = []

    def once() -> float:
        found.clear()
        arguments, total = HOURLY | {"Expression": expression}, 0.0
        while True:
            seconds, page = way("GetPartitions", arguments)
            total += seconds
            found.extend(partition["Values"] for partition in page["Partitions"])
            if not page.get("NextToken"):
                return total
            arguments["NextToken"] = page["NextToken"]

    return best_of(runs, once), sorted(found)


def row(name: str, ours: list[float], theirs: list[float]) -> None:
    cells = [f"{a * 1000:.2f} | {b * 1000:.1f} | {b / max(a, 1e-9):.1f}" for a, b in zip(ours, theirs, strict=True)]
    print(f"| server/{name} | {' | '.join(cells)} |", flush=True)


def run(bench: Bench) -> bool:
    days, passed = bench.lake.scaled(42 * 365), True
    print(f"| Milliseconds, on {days * 24:,} partitions | owlet | moto | Ratio | owlet, boto3 | moto, boto3 | Ratio |")
    print("|---" * 7 + "|")
    with moto() as peer:
        command = [bench.options.owlet, "--catalog", bench.scratch / "served.db"]
        with served.serving(command, peer.env) as owlet:
            ours, theirs = connect(owlet), connect(peer)
            filling = fill(theirs, days)
            # moto keeps nothing on disk, while a catalog in a file waits for the disk in each call.
            row(f"BatchCreatePartition of {BATCH}, to a file", fill(ours, days), filling)
            with served.serving([bench.options.owlet, "--catalog", ":memory:"], peer.env) as in_memory:
                row(f"BatchCreatePartition of {BATCH}, in memory", fill(connect(in_memory), days), filling)
            for name, expression in EXPRESSIONS.items():
                # A run of moto's takes seconds, and hardly varies.
                ways = [
                    (ours.bare, bench.options.runs),
                    (ours.boto3, bench.options.runs),
                    (theirs.bare, 1),
                    (theirs.boto3, 1),
                ]
                times, answers = zip(*(select(way, expression, runs) for way, runs in ways), strict=True)
                agrees = all(answer == answers[0] for answer in answers)
                label = f"GetPartitions, {name} ({len(answers[0]):,}{'' if agrees else ', WRONG'})"
                row(label, list(times[:2]), list(times[2:]))
                passed &= agrees
    return passed
