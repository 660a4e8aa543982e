//! Work that is larger than `--memory-limit` goes through the disk, or fails and says why.

use crate::sandbox::{Output, Sandbox};

/// 50 MB of text, whose `rank` takes each value below 50,021 once, since that is prime.
fn rows() -> String {
    let padding = ".".repeat(500);
    format!(
        "WITH t AS (SELECT n * 7919 % 50021 AS rank, ARRAY[CAST(n AS varchar) || '{padding}'] AS texts,
            CAST(100000 + n * 7919 % 50021 AS varchar) || '{padding}' AS text
        FROM (SELECT a * 100 + b AS n FROM UNNEST(sequence(0, 500)) x(a), UNNEST(sequence(0, 99)) y(b)) WHERE n < 50021)"
    )
}

fn under(limit: &str, query: &str) -> Output {
    let options = ["--catalog", ":memory:", "--format", "csv", "--threads", "2", "--memory-limit", limit];
    Sandbox::new().run_with_input(&options, &format!("{} {query}", rows()))
}

#[test]
fn a_sort_spills() {
    let printed = under("12MB", "SELECT rank, texts FROM t ORDER BY text DESC").success();
    let rows = printed.lines().skip(1).map(|line| line.split_once(",[").unwrap());
    let rows: Vec<(u64, u64)> =
        rows.map(|(rank, text)| (rank.parse().unwrap(), text.split('.').next().unwrap().parse().unwrap())).collect();
    assert!(rows.iter().map(|(rank, _)| *rank).eq((0..50021).rev()));
    assert!(rows.iter().all(|(rank, n)| n * 7919 % 50021 == *rank));
}

#[test]
fn a_window_spills_its_sort() {
    let query = "SELECT count_if(n = rank / 100 + 1), count_if(texts[1] > '')
        FROM (SELECT *, row_number() OVER (PARTITION BY rank % 100 ORDER BY text) n FROM t)";
    assert!(under("24MB", query).success().ends_with("\n50021,50021\n"));
}

#[test]
fn a_partition_that_is_too_large_is_named_as_the_cause() {
    let output = under("12MB", "SELECT max(last) FROM (SELECT max(text) OVER () last FROM t)");
    assert!(output.stderr.starts_with("EXCEEDED_LOCAL_MEMORY_LIMIT: one partition of a window"), "{output}");
}

#[test]
fn a_join_that_is_too_large_is_named_as_the_cause() {
    let output = under("4MB", "SELECT count(*) FROM t a JOIN t b ON a.text = b.text");
    assert!(output.stderr.starts_with("EXCEEDED_LOCAL_MEMORY_LIMIT: the smaller side of a join"), "{output}");
}
