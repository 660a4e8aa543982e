"""Peak memory: of scans at ten times the data, and of work that is several times the memory limit."""

import dataclasses
from pathlib import Path

from cases import EIGHT_FIELDS, ELEVEN_COLUMNS, fares
from harness import Bench, Result, agree

LIMIT = "256MB"
SCANS = {"impressions": EIGHT_FIELDS, "trips": ELEVEN_COLUMNS, "trips_parquet": fares("trips_parquet")}
IDS = "impressionId, userCookie, sessionId, userAgent"
LARGE = {
    "sort": f"SELECT max(concat({IDS})) FROM (SELECT {IDS} FROM impressions ORDER BY sessionId OFFSET 1000)",
    "window": f"""SELECT max(concat({IDS})), sum(n)
        FROM (SELECT {IDS}, row_number() OVER (PARTITION BY adId ORDER BY sessionId) AS n FROM impressions)""",
    "group": f"SELECT max(concat({IDS})), max(n) FROM (SELECT {IDS}, count(*) AS n FROM impressions GROUP BY {IDS})",
    "join": """SELECT max(a.userAgent || b.userAgent), max(a.userCookie || b.userCookie)
        FROM impressions a JOIN impressions b ON a.sessionId = b.sessionId""",
}


def cell(result: Result) -> str:
    return f"{result.peak_memory >> 10} MiB, {result.seconds:.2f} s"


def repeated(bench: Bench, name: str, copies: int) -> Path:
    """A catalog in which each partition is the whole of the table's folder."""
    table = dataclasses.replace(bench.lake.table(name), keys=["copy"])
    catalog = bench.new_catalog([table])
    partitions = " ".join(f"PARTITION (copy = '{n}') LOCATION '{table.location}'" for n in range(copies))
    bench.owlet(catalog, f"ALTER TABLE {name} ADD {partitions}")
    return catalog


def scan(bench: Bench, name: str, copies: int) -> Result:
    return bench.owlet(repeated(bench, name, copies), SCANS[name], weigh=True)


def run(bench: Bench) -> bool:
    print("| Scan | Once | Ten times the data |\n|---|---|---|")
    for name in SCANS:
        print(f"| memory/{name} | {cell(scan(bench, name, 1))} | {cell(scan(bench, name, 10))} |", flush=True)
    print(f"\n| Work | No limit | Under {LIMIT} |\n|---|---|---|")
    catalog, passed = bench.repaired_catalog([bench.lake.table("impressions")]), True
    for name, sql in LARGE.items():
        free = bench.owlet(catalog, sql, weigh=True)
        try:
            limited = bench.owlet(catalog, sql, "--memory-limit", LIMIT, weigh=True)
            outcome = cell(limited) if agree(free.rows, limited.rows) else "differs"
        except RuntimeError as error:
            outcome = str(error).partition(":")[0]
        passed &= "MiB" in outcome or (name == "join" and outcome == "EXCEEDED_LOCAL_MEMORY_LIMIT")
        print(f"| memory/{name} | {cell(free)} | {outcome} |", flush=True)
    return passed
