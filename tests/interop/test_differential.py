"""Random expressions and queries must give Trino's values and types, and fail where Trino fails.

TRINO=install [SEED=n] [CASES=n] tests/interop/run test_differential.py -s

Trino's answers are kept, so a second run of a seed asks only owlet.
"""

import collections
import os
import random
import re
from pathlib import Path

import pytest
from differential import answers, expressions, patterns, queries, relations
from differential.reference import Reference

SEED = int(os.environ.get("SEED") or random.randrange(10**9))
CASES = int(os.environ.get("CASES") or 10_000)
# Only the topics that match, such as `date_.*|cast`.
TOPICS = re.compile(os.environ.get("TOPICS") or ".*")
QUERIES = CASES // 20
STACKS = CASES // 20
PATTERNS = CASES // 20


@pytest.fixture
def ask_owlet():
    command = [os.environ["OWLET"], "--catalog", ":memory:", "--format", "jsonl", "--keep-going"]
    return lambda statements: answers.ask_owlet(command, statements)


@pytest.fixture
def reference(trino):
    with Reference(trino, Path(os.environ["OWLET_TOOLS"]) / "answers" / f"{SEED}.json") as reference:
        yield reference


def verdict(ours, theirs):
    if ours.error and theirs.error and ours.kind != "CRASH":
        return "both fail" if ours.kind == theirs.kind else "both fail, under different names"
    if not ours.error and not theirs.error and answers.same_rows(ours, theirs):
        return "same answer"
    # owlet may decline what it cannot do, but not claim that Athena declines it.
    if ours.kind == "NOT_SUPPORTED" and "Athena cannot" not in ours.error:
        return "not supported"
    return "DIFFERENT"


def check(cases):
    """Each case is a topic, its SQL, our answer and Trino's."""
    tally = collections.Counter()
    for topic, sql, ours, theirs in sorted(cases, key=lambda case: case[0]):
        outcome = verdict(ours, theirs)
        tally[outcome] += 1
        if outcome not in ("same answer", "both fail"):
            print(f"\n[{outcome}] {topic}\n{sql}\n  owlet: {ours}\n  trino: {theirs}")
    print(f"\nSEED={SEED}: {dict(tally.most_common())}")
    assert tally["DIFFERENT"] == 0


def test_expressions(reference, ask_owlet):
    names = {row[0] for row in ask_owlet(["SHOW FUNCTIONS"])[0].rows}
    functions = expressions.overloads(reference.queries(["SHOW FUNCTIONS"])[0].rows, names)
    assert len(functions) > 400
    generated = expressions.generate(random.Random(SEED), functions, CASES - QUERIES - STACKS - PATTERNS)
    check_expressions(generated, reference, ask_owlet)


def test_patterns(reference, ask_owlet):
    check_expressions(patterns.generate(random.Random(SEED), PATTERNS), reference, ask_owlet)


def check_expressions(generated, reference, ask_owlet):
    generated = [expression for expression in generated if TOPICS.fullmatch(expression.topic)]
    ours = ask_owlet([answers.select([one], with_types=True) for one in generated])
    theirs = reference.expressions([one.for_trino() for one in generated], [own.error for own in ours])
    check((one.topic, answers.select([one]), *pair) for one, *pair in zip(generated, ours, theirs, strict=True))


def test_queries(reference, ask_owlet):
    generated = [case for case in queries.generate(random.Random(SEED), QUERIES) if TOPICS.fullmatch(case[0])]
    statements = [sql for _, sql in generated]
    ours, theirs = ask_owlet(statements), reference.queries(statements)
    check((*case, *pair) for case, *pair in zip(generated, ours, theirs, strict=True))


def test_stacked_steps(reference, ask_owlet, tmp_path):
    rng = random.Random(SEED)
    tables = relations.tables(rng)
    statements = relations.generate(rng, STACKS if TOPICS.fullmatch("stacks") else 0)
    created = [
        f"CREATE TABLE {name} WITH (external_location = '{tmp_path / name}', {relations.LAYOUTS[name]}) AS {rows}"
        for name, rows in tables.items()
    ]
    ours = ask_owlet(created + statements)[len(created) :]
    inline = ", ".join(f"{name} AS ({rows})" for name, rows in tables.items())
    statements = [f"WITH {inline}\n{sql}" for sql in statements]
    theirs = reference.queries(list(map(relations.for_trino, statements)))
    check(("stacks", *case) for case in zip(statements, ours, theirs, strict=True))
