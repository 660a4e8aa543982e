"""Times owlet, as a whole process, beside other engines, checks that their answers agree, and prints a table.

The ratio is the fastest peer's time over owlet's. The exit status is 1 if owlet fails or no peer gives its answer.
"""

import argparse
import contextlib
import importlib.metadata
import math
import os
import platform
import statistics
import sys
import tempfile
from pathlib import Path

import features
from cases import CASES, Case
from harness import Bench, Result, agree
from lake import Lake
from peers import PEERS

# Modules with a table of their own. Each has `run(bench) -> bool`, which is false if owlet is at fault.
SUITES = ["memory", "server", "athena", "cluster"]
SLOW_SUITES = ["millions"]


def report(bench: Bench, case: Case) -> float | None:
    """Prints a case's row. Gives its ratio, which is NaN with no peer to compare, or `None` if owlet is at fault."""
    try:
        ours, others = bench.run(case, [bench.lake.table(name) for name in case.tables()])
    except RuntimeError as error:
        print(f"| {case.name} | failed: {' '.join(str(error).split())[:300]} |", flush=True)
        return None
    answered = {name: result for name, result in others.items() if isinstance(result, Result)}
    agreeing = {name: result for name, result in answered.items() if agree(ours.rows, result.rows)}
    ratio = min((result.seconds for result in agreeing.values()), default=math.nan) / ours.seconds

    def cell(result: Result | str) -> str:
        return (
            result if isinstance(result, str) else f"{result.seconds:.3f}" + (result.remark and f" ({result.remark})")
        )

    cells = {
        name: cell(result) + " (differs)" * (name in answered and name not in agreeing)
        for name, result in others.items()
    }
    shown = [f"find: {cells['find']}"] if "find" in cells else [cells.get(peer, "") for peer in bench.options.peers]
    shown += [""] * (len(bench.options.peers) - len(shown))
    verdict = [f"{ratio:.2f}", f"{case.goal:.3g}" + " missed" * (ratio < case.goal)] if case.goal else ["", ""]
    print("|", " | ".join([case.name, cell(ours), *shown, *verdict]), "|", flush=True)
    return ratio if agreeing or not answered else None


def compare(bench: Bench, cases: list[Case]) -> bool:
    headings = ["Case", "owlet", *(bench.options.peers or ["Peer"]), "Ratio", "Goal"]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    ratios = {case.name: report(bench, case) for case in cases}
    if tpch := [ratio for name, ratio in ratios.items() if name.startswith("tpch/") and ratio and ratio > 0]:
        print(f"\nGeometric mean of {len(tpch)} TPC-H ratios: {statistics.geometric_mean(tpch):.2f}")
    return None not in ratios.values()


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("cases", nargs="*", help="run only the cases whose names contain one of these")
    parser.add_argument("--all", action="store_true", help="run the slow cases too, which otherwise must be named")
    parser.add_argument("--list", action="store_true", help="name the cases and stop")
    parser.add_argument("--owlet", type=Path, required=True, help="the binary")
    parser.add_argument("--lake", type=Path, required=True, help="where to keep the data between runs")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full size to use")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5, help="the best of this many counts")
    parser.add_argument(
        "--peers", type=lambda text: text.split(",") if text else [], default=list(PEERS), help="with commas between"
    )
    parser.add_argument("--timeout", type=float, default=30, help="seconds that one peer may spend on one case")
    parser.add_argument("--verbose", action="store_true", help="say why a peer failed")
    options = parser.parse_intermixed_args()

    def is_wanted(name: str, slow: bool) -> bool:
        if options.cases:
            return any(part in name for part in options.cases)
        return bool(options.all or options.list or not slow)

    cases = [case for case in [*CASES, *features.CASES] if is_wanted(case.name, case.slow)]
    suites = [suite for suite in [*SUITES, *SLOW_SUITES] if is_wanted(suite, suite in SLOW_SUITES)]
    if options.list:
        print("\n".join([*(case.name for case in cases), *suites]))
        return 0
    if not (cases or suites) or set(options.peers) - set(PEERS):
        parser.error(f"no such case or peer; --list names the cases, and the peers are {', '.join(PEERS)}")

    lake = Lake(options.lake.resolve() / f"scale-{options.scale:g}-seed-{options.seed}", options.scale, options.seed)
    lake.root.mkdir(parents=True, exist_ok=True)
    for name in sorted({name for case in cases for name in case.tables()}):
        lake.table(name)
    versions = "".join(f", {peer} {importlib.metadata.version(peer)}" for peer in options.peers)
    print(f"Seconds at scale {options.scale:g}, on {os.cpu_count()} cores of {platform.machine()}{versions}\n")
    with tempfile.TemporaryDirectory(dir=options.lake) as scratch:
        with contextlib.closing(Bench(options, lake, Path(scratch).resolve(), dict(os.environ))) as bench:
            passed = [compare(bench, cases)] if cases else []
        for suite in suites:
            print(flush=True)
            passed.append(importlib.import_module(suite).run(bench))
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
