"""A cluster on this machine: how a scan scales with workers, and what a query, a task and a partition cost."""

import contextlib
import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path

import clustered
from cases import EIGHT_FIELDS
from harness import Bench, Result, agree
from memory import repeated

# How many times over the JSON table is read.
COPIES = [1, 5]
QUERIES = 100
TASKS = 128
GROUPS = "SELECT count(*) FROM (SELECT DISTINCT n FROM UNNEST(sequence(1, 2000)) AS t (n))"
PARTITIONS = "SELECT count(*) FROM hourly WHERE year < '1990'"


def best(bench: Bench, catalog: Path, sql: str, *flags: str) -> Result:
    runs = (bench.owlet(catalog, sql, *flags) for _ in range(max(bench.options.runs, 2)))
    return min(runs, key=lambda result: result.seconds)


@contextlib.contextmanager
def pinned(cores: list[int]) -> Iterator[None]:
    """Holds what this process starts to these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def peak_bytes(process: clustered.Process) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) << 10


def scaling(bench: Bench, cores: list[int], copies: int) -> bool:
    catalog, seconds, passed = repeated(bench, "impressions", copies), [], True
    with clustered.running(bench.options.owlet, bench.env, 0) as cluster:
        for count, core in enumerate(cores, 1):
            with pinned(cores[:count]):
                here = best(bench, catalog, EIGHT_FIELDS, "--threads", str(count))
            cluster.add_worker(core=core)
            there = best(bench, catalog, EIGHT_FIELDS, "--cluster", cluster.address)
            passed &= agree(here.rows, there.rows)
            seconds.append(there.seconds)
            cells = f"{here.seconds:.3f} | {there.seconds:.3f} | {there.seconds / here.seconds - 1:+.0%}"
            print(f"| cluster/json-{copies}x/{count}-core | {cells} | {seconds[0] / seconds[-1]:.2f} |", flush=True)
    return passed


def overheads(bench: Bench) -> bool:
    catalog = bench.repaired_catalog([bench.lake.table("hourly")])
    print("\n| Cost of one | |\n|---|---|")
    with clustered.running(bench.options.owlet, bench.env, 2) as cluster:
        scheduler, flags = cluster.processes[0], ["--cluster", cluster.address]
        seconds = best(bench, catalog, "SELECT 1;" * QUERIES, *flags).seconds
        print(f"| cluster/query | {1e3 * seconds / QUERIES:.1f} ms |", flush=True)

        here, idle = best(bench, catalog, PARTITIONS), peak_bytes(scheduler)
        small = bench.owlet(catalog, "SELECT 1", *flags, weigh=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        there = bench.owlet(catalog, PARTITIONS, *flags, weigh=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        count = int(str(bench.owlet(catalog, PARTITIONS.replace("hourly", '"hourly$partitions"')).rows[0][0]))
        client = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(
            f"| cluster/partition | {1e6 * there.seconds / count:.1f} µs, against {1e6 * here.seconds / count:.1f} in"
            f" one process; {1e6 * client / count:.1f} µs and {((there.peak_memory - small.peak_memory) << 10) // count}"
            f" bytes on the client, {(peak_bytes(scheduler) - idle) // count} bytes on the scheduler |",
            flush=True,
        )

        # A shuffle has a task for each thread that the workers say they have.
        cluster.add_worker(threads=TASKS - 2)
        repeats, began = 10, clustered.processor_time(scheduler)
        seconds, tasks = bench.owlet(catalog, f"{GROUPS};" * repeats, *flags).seconds, repeats * (TASKS + 2)
        spent = clustered.processor_time(scheduler) - began
        print(f"| cluster/task | {1e3 * seconds / tasks:.2f} ms; {1e3 * spent / tasks:.2f} ms on the scheduler |")
    return agree(here.rows, there.rows)


def run(bench: Bench) -> bool:
    cores = sorted(os.sched_getaffinity(0))[:2] if hasattr(os, "sched_getaffinity") else []
    if len(cores) < 2 or not clustered.is_built_in(bench.options.owlet):
        print("cluster: skipped. It needs Linux, two cores and the feature, which `benches/run cluster` builds.")
        return True
    print("| Scan | One process | Workers, one core each | Cost of the cluster | Speed over one worker |")
    print("|---|---|---|---|---|")
    passed = [scaling(bench, cores, copies) for copies in COPIES]
    return overheads(bench) and all(passed)
