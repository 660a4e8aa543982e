"""Trino's side. Its planning is nearly all the cost of a run, so it gets many expressions a query, and each only once."""

import collections
import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

from trino_server import Trino, TrinoError

from .answers import Answer, select

PER_QUERY = 50
# With more threads, which rows meet in a sort or an aggregate would be a matter of chance.
SESSION = "task_concurrency=1"


class Reference:
    """Answers by the text of their queries, which are kept in a file between runs."""

    def __init__(self, trino, path):
        self.trino, self.path = Trino(trino.url, SESSION), path
        kept = json.loads(path.read_text()) if path.exists() else {}
        self.known = {sql: Answer(**fields) for sql, fields in kept.items()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps({sql: dataclasses.asdict(answer) for sql, answer in self.known.items()}))

    def ask(self, sql):
        try:
            columns, rows = self.trino.result(sql, parse_float=str)
        except TrinoError as error:
            return Answer(error=str(error))
        return Answer(rows, columns)

    def queries(self, statements):
        new = [sql for sql in dict.fromkeys(statements) if sql not in self.known]
        with ThreadPoolExecutor(2) as pool:
            self.known.update(zip(new, pool.map(self.ask, new), strict=True))
        return [self.known[sql] for sql in statements]

    def expressions(self, expressions, likely_to_fail):
        """One answer each. A failure takes its whole query with it, so those that are likely to fail go alone."""
        batches, together = [], collections.defaultdict(list)
        for expression, goes_alone in zip(expressions, likely_to_fail, strict=True):
            if select([expression]) in self.known:
                continue
            if goes_alone:
                batches.append([expression])
            else:
                together[expression.kind].append(expression)
        batches += [alike[at : at + PER_QUERY] for alike in together.values() for at in range(0, len(alike), PER_QUERY)]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self.learn, batches))
        return [self.known[select([expression])] for expression in expressions]

    def learn(self, expressions):
        """A query that fails is halved until the failure stands alone."""
        whole = self.ask(select(expressions))
        if len(expressions) == 1:
            self.known[select(expressions)] = whole
        elif whole.error:
            self.learn(expressions[: len(expressions) // 2])
            self.learn(expressions[len(expressions) // 2 :])
        else:
            for at, expression in enumerate(expressions, 1):
                rows = [[row[0], row[at]] for row in whole.rows]
                self.known[select([expression])] = Answer(rows, [whole.columns[0], whole.columns[at]])
