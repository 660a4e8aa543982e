//! Trino's rules must not cost the optimiser its sight, and no query may overflow the stack.

use crate::sandbox::{Output, Sandbox};

const TABLE: &str = "CREATE TABLE t WITH (partitioned_by = ARRAY['k']) AS
    SELECT v, v * 1.5 AS d, CAST(v % 4 AS varchar) AS k FROM UNNEST(sequence(1, 100)) u(v)";

fn run(script: &str) -> Output {
    Sandbox::new().run_with_input(&["--catalog", ":memory:", "--format", "tsv"], script)
}

fn plan(query: &str) -> String {
    run(&format!("{TABLE}; CREATE VIEW w AS SELECT v, k AS part FROM t; EXPLAIN {query}")).success()
}

#[test]
fn a_filter_prunes_through_a_view_and_an_aggregate() {
    let plan = plan("SELECT * FROM (SELECT part, sum(v) FROM w GROUP BY part) WHERE part = '1'");
    assert!(plan.contains("1 of 4 partitions, index: primary (k)"), "{plan}");
}

#[test]
fn comparisons_reach_the_scan_in_a_form_that_statistics_can_judge() {
    let plan = plan("SELECT v FROM t WHERE d > 10 AND v BETWEEN 1 AND 5");
    assert!(["d@1 > 10", "v@0 >= 1", "v@0 <= 5"].iter().all(|test| plan.contains(test)), "{plan}");
}

#[test]
fn equalities_become_hash_joins() {
    for query in [
        "SELECT * FROM t a, t b WHERE a.v = b.v + 1",
        "SELECT * FROM t a LEFT JOIN t b ON a.d = b.d",
        "SELECT * FROM t a JOIN t b ON from_unixtime(a.v) = from_unixtime(b.v)",
        "SELECT * FROM t a JOIN t b ON ARRAY[a.v] = ARRAY[b.v]",
        "SELECT * FROM t a, t b WHERE (a.v = b.v AND a.k = '1') OR (a.v = b.v AND b.k = '2')",
        "SELECT v NOT IN (SELECT v FROM w) FROM t",
        "SELECT (SELECT count(*) FROM w WHERE part = k) FROM t",
        "SELECT (SELECT v FROM w WHERE part = k ORDER BY v LIMIT 1) FROM t",
    ] {
        let plan = plan(query);
        assert!(plan.contains("HashJoin") && !plan.contains("NestedLoop") && !plan.contains("CrossJoin"), "{plan}");
    }
}

#[test]
fn plain_keys_and_words_get_our_own_operators() {
    for (query, expected) in [
        ("SELECT k, v, sum(d) FROM t GROUP BY k, v", "Grouping: mode="),
        ("SELECT count(DISTINCT k) FROM t", "Grouping: mode="),
        ("SELECT a.d FROM t a JOIN t b ON a.v = b.v", "JoinKeys: v#"),
        ("SELECT v FROM t WHERE CAST(v AS varchar) LIKE '%1%2%'", "$like_words("),
    ] {
        let plan = plan(query);
        assert!(plan.contains(expected), "{plan}");
    }
}

fn nested(open: &str, core: &str, close: &str, levels: usize) -> String {
    format!("SELECT {}{core}{}", open.repeat(levels), close.repeat(levels))
}

#[test]
fn long_and_deep_queries_are_answered() {
    let list = (0..20_000).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    for (query, answer) in [
        (nested("(", "1", ")", 190), "1"),
        (nested("* FROM (SELECT ", "1", ")", 190), "1"),
        (nested("nullif(", "v", ", 0)", 100) + " FROM (VALUES 1) t(v)", "1"),
        (nested("", "v", " + 1", 1_000) + " FROM (VALUES 0) t(v)", "1000"),
        (nested("", "v = 0", " OR v = 1", 2_000) + " FROM (VALUES 1) t(v)", "true"),
        (format!("SELECT v IN ({list}) FROM (VALUES 19999) t(v)"), "true"),
        (format!("SELECT count(*) FROM ({})", nested("", "1", " UNION ALL SELECT 1", 299)), "300"),
    ] {
        assert_eq!(run(&query).success().lines().last(), Some(answer));
    }
}

#[test]
fn queries_past_the_limits_are_refused() {
    let doubling: String = (1..40).map(|n| format!(", t{n} AS (TABLE t{0} UNION ALL TABLE t{0})", n - 1)).collect();
    for query in [
        nested("(", "1", ")", 100_000),
        nested("NOT ", "true", "", 100_000),
        nested("CASE WHEN true THEN ", "1", " END", 20_000),
        nested("", "1", " + 1", 100_000),
        nested("", "1", " UNION SELECT 1", 20_000),
        nested("", "1 FROM (VALUES 1)", ", (VALUES 1)", 20_000),
        format!("WITH t0 AS (SELECT 1){doubling} TABLE t39"),
    ] {
        let output = run(&query);
        assert!(output.status == Some(1) && output.stderr.starts_with("QUERY_TEXT_TOO_LARGE"), "{output}");
    }
}

#[test]
fn a_filter_on_a_ranking_drops_rows_before_the_sort() {
    let plan = plan("SELECT v FROM (SELECT v, rank() OVER (PARTITION BY k ORDER BY d) AS n FROM t) WHERE n <= 3");
    assert!(plan.split_once("Sort:").is_some_and(|(_, below)| below.contains("Leaders: first 3 of")), "{plan}");
}
