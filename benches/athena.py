"""How soon `owlet serve` is ready, and answers boto3: alone, among 64 clients, and beside a long query."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness import Bench
from served import serving

CLIENTS = 64
ROWS = 1000
LONG = "WITH t (n) AS (SELECT * FROM UNNEST(sequence(1, 10000))) SELECT sum(a.n % (b.n + c.n)) FROM t a, t b, t c"


def row(name: str, work: Callable[[], bool], times: int) -> bool:
    """Prints the times of some work, and says whether it was right each time."""
    seconds, right = [], 0
    for _ in range(times):
        began = time.perf_counter()
        right += work()
        seconds.append(time.perf_counter() - began)
    median, slowest = statistics.median(seconds) * 1000, max(seconds) * 1000
    print(f"| athena/{name} | {median:.1f} ms | {slowest:.1f} ms | {right} of {times} |", flush=True)
    return right == times


def query(client: Any, added: int, polls: int) -> bool:
    """Whether a small query is finished, and right, within so many polls."""
    sql = f"SELECT sum(n) + {added} FROM numbers"
    started = client.start_query_execution(QueryString=sql, ResultConfiguration={"OutputLocation": "s3://small/out"})
    which = {"QueryExecutionId": started["QueryExecutionId"]}
    if all(
        client.get_query_execution(**which)["QueryExecution"]["Status"]["State"] != "SUCCEEDED" for _ in range(polls)
    ):
        return False
    total: str = client.get_query_results(**which)["ResultSet"]["Rows"][1]["Data"][0]["VarCharValue"]
    return int(total) == sum(range(ROWS)) + added


def run(bench: Bench) -> bool:
    folder = bench.scratch / "small"
    (folder / "numbers").mkdir(parents=True)
    (folder / "numbers" / "numbers.csv").write_text("".join(f"{n}\n" for n in range(ROWS)))
    catalog = bench.scratch / "small.db"
    bench.owlet(catalog, "CREATE EXTERNAL TABLE numbers (n int) LOCATION 's3://small/numbers'")
    command = [bench.options.owlet, "--catalog", catalog, "--mount", f"s3://small={folder}"]

    def start_and_stop() -> bool:
        with serving(command, bench.env) as server:
            return server.process.poll() is None

    print("| Server | Median | Slowest | Right |\n|---|---|---|---|")
    passed = [row("start-and-stop", start_and_stop, 10)]
    with serving(command, bench.env) as server, ThreadPoolExecutor(CLIENTS) as pool:
        athena, glue = server.client("athena"), server.client("glue")

        def crowd() -> bool:
            return all(pool.map(lambda added: query(athena, added, 1000), range(CLIENTS)))

        def get_table() -> bool:
            return bool(glue.get_table(DatabaseName="default", Name="numbers"))

        passed += [row("first-poll", lambda: query(athena, 0, 1), 50), row(f"{CLIENTS}-clients", crowd, 5)]
        passed.append(row("get-table", get_table, 50))
        athena.start_query_execution(QueryString=LONG)
        passed.append(row("get-table-beside-long-query", get_table, 50))
        passed.append(row("first-poll-beside-long-query", lambda: query(athena, 0, 1), 20))
    return all(passed)
