"""Point queries on a catalog of ten million partitions, which all hold the same one-line file."""

from collections.abc import Callable

from harness import Bench
from lake import Table, write_lines
from memory import cell

SHOPS = 100_000
# Each with its answer, given the number of days.
QUERIES: dict[str, tuple[str, Callable[[int], object]]] = {
    "one-partition": ("SELECT count(*) FROM sales WHERE day = '000' AND shop = '77'", lambda days: 1),
    "later-key": ("SELECT count(*) FROM sales WHERE shop = '77'", lambda days: days),
    "limit": ("SELECT count(*) FROM (SELECT * FROM sales LIMIT 10)", lambda days: 10),
    "newest": ("SELECT max(day) FROM sales", lambda days: f"{days - 1:03}"),
    "last-shop": ("SELECT max(shop) FROM sales", lambda days: "99999"),
    "one-day": ("SELECT count(*) FROM sales WHERE day = '000'", lambda days: SHOPS),
}


def run(bench: Bench) -> bool:
    folder = bench.scratch / "sales"
    folder.mkdir()
    write_lines(folder, [{"amount": 1}])
    catalog = bench.new_catalog([Table("sales", str(folder), "json", {"amount": "bigint"}, ["day", "shop"])])
    print("| Partitions | Adding the last 100,000 |", " | ".join(QUERIES), "|\n" + "|---" * (len(QUERIES) + 2) + "|")
    most, passed = bench.lake.scaled(100), True
    for days in range(1, most + 1):
        added = (f"PARTITION (day = '{days - 1:03}', shop = '{shop}') LOCATION '{folder}'" for shop in range(SHOPS))
        cells = [cell(bench.owlet(catalog, f"ALTER TABLE sales ADD {' '.join(added)}", weigh=True))]
        if days in (1, 10, most):
            for sql, answer in QUERIES.values():
                result = bench.owlet(catalog, sql, weigh=True)
                passed &= result.rows == [[answer(days)]]
                cells.append(cell(result))
            print(f"| {days * SHOPS:,} |", " | ".join(cells), "|", flush=True)
    return passed
