//! The catalog file: shared by processes, whole after a kill, and never a danger to a file that is not ours.

use std::process::Stdio;
use std::time::Duration;

use itertools::Itertools;

use crate::sandbox::{Output, Sandbox};

const TABLE: &str = "CREATE EXTERNAL TABLE IF NOT EXISTS t (v int) PARTITIONED BY (a int, b int) LOCATION 's3://b/t'";

fn run(sandbox: &Sandbox, sql: &str) -> Output {
    sandbox.run(&["--catalog", "c.db", "--format", "tsv", "-c", sql])
}

fn count(sandbox: &Sandbox, sql: &str) -> usize {
    run(sandbox, sql).success().lines().skip(1).count()
}

#[test]
fn eight_processes_at_once_lose_nothing() {
    let sandbox = Sandbox::new();
    std::thread::scope(|scope| {
        for a in 0..8 {
            let step = |b| {
                format!("ALTER TABLE t ADD PARTITION (a={a}, b={b}); ALTER TABLE t SET TBLPROPERTIES ('p-{a}-{b}'='')")
            };
            let (script, sandbox) = (format!("{TABLE}; {}", (0..20).map(step).join(";")), &sandbox);
            scope.spawn(move || run(sandbox, &script).success());
        }
    });
    assert_eq!(count(&sandbox, "SHOW PARTITIONS t"), 160);
    assert_eq!(run(&sandbox, "SHOW TBLPROPERTIES t").success().matches("p-").count(), 160);
}

#[test]
fn a_kill_leaves_whole_statements() {
    let sandbox = Sandbox::new();
    let add = |a| {
        format!("ALTER TABLE t ADD IF NOT EXISTS {};", (0..200).map(|b| format!("PARTITION (a={a}, b={b})")).join(" "))
    };
    sandbox.write("add.sql", (0..100).map(add).join("\n"));
    run(&sandbox, &format!("{TABLE}; ALTER TABLE t ADD PARTITION INDEX i (b)")).success();
    for wait in [10, 40, 80, 150, 300] {
        let mut child = sandbox.command(&["--catalog", "c.db", "add.sql"]).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(wait));
        child.kill().and_then(|()| child.wait()).unwrap();
        let indexed = count(&sandbox, r#"SELECT a FROM "t$partitions" WHERE b = 199"#);
        assert_eq!(count(&sandbox, "SHOW PARTITIONS t"), indexed * 200);
    }
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_left_alone() {
    let refused = |sandbox: &Sandbox, reason: &str| {
        let before = std::fs::read(sandbox.path("c.db")).unwrap();
        let output = run(sandbox, TABLE);
        assert!(output.status != Some(0) && output.stderr.contains(reason), "{output}");
        assert_eq!(std::fs::read(sandbox.path("c.db")).unwrap(), before);
    };
    let edit =
        |sandbox: &Sandbox, sql| rusqlite::Connection::open(sandbox.path("c.db")).unwrap().execute_batch(sql).unwrap();
    for text in ["x", "id,name\n1,fig\n"] {
        refused(Sandbox::new().write("c.db", text), "c.db is not an owlet catalog");
    }

    let foreign = Sandbox::new();
    edit(&foreign, "CREATE TABLE notes (text)");
    refused(&foreign, "c.db is not an owlet catalog");

    let newer = Sandbox::new();
    run(&newer, TABLE).success();
    edit(&newer, "PRAGMA user_version = 99");
    refused(&newer, "c.db is from a newer owlet");
}

#[test]
fn a_file_of_format_1_is_upgraded() {
    let sandbox = Sandbox::new();
    let descriptor = r#"{"columns": [{"name": "v", "ty": "Integer"}], "input_format": "", "output_format": "",
        "serde": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", "serde_properties": {}}"#;
    let table = format!(
        r#"{{"name": {{"database": "default", "table": "t"}}, "location": "s3://b/t", "descriptor": {descriptor},
        "partition_keys": [{{"name": "k", "ty": {{"Varchar": null}}}}], "indexes": [], "properties": {{}}}}"#
    );
    let crawler = r#"{"name": "c", "database": "default", "folders": ["s3://b/t"], "tables": [], "options": {}}"#;
    let rows = format!(
        "PRAGMA application_id = 0x6f776c74; PRAGMA user_version = 1;
        INSERT INTO tables VALUES (1, 'default', 't', 1, '{table}');
        INSERT INTO descriptors VALUES (1, 1, '{descriptor}');
        INSERT INTO partitions VALUES (1, x'01620000ff61', 's3://b/t/k=a', 1);
        INSERT INTO crawlers VALUES ('c', '{crawler}');"
    );
    let old = [include_str!("../../src/catalog/embedded/schema.sql"), &rows].concat();
    rusqlite::Connection::open(sandbox.path("c.db")).unwrap().execute_batch(&old).unwrap();

    assert_eq!(count(&sandbox, r#"SELECT count(*) FROM "t$partitions" WHERE k = 'a'"#), 1);
    let changes = "ALTER TABLE t ADD COLUMNS (w int); ALTER TABLE t ADD PARTITION (k = 'b');
        ALTER TABLE t DROP PARTITION (k = 'a'); ALTER CRAWLER c SET (on_delete = 'log'); DROP CRAWLER c";
    run(&sandbox, changes).success();
    assert_eq!(count(&sandbox, r#"SELECT count(*) FROM "t$partitions""#), 1);
}

#[test]
fn show_create_table_runs_again_and_gives_the_same_table() {
    let sandbox = Sandbox::new();
    let create = r#"CREATE EXTERNAL TABLE t (`a``b` struct<`x y`:int> COMMENT 'a\nb\'\\') COMMENT "; --"
        PARTITIONED BY (k decimal(4,1)) CLUSTERED BY (`a``b`) INTO 2 BUCKETS
        ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe' WITH SERDEPROPERTIES ('input.regex' = '(\\d+)\001\%')
        LOCATION 'it\'s here'"#;
    let shown =
        sandbox.run(&["--catalog", "c.db", "--format", "jsonl", "-c", &format!("{create}; SHOW CREATE TABLE t")]);
    let line =
        |row| serde_json::from_str::<serde_json::Value>(row).unwrap()["createtab_stmt"].as_str().unwrap().to_owned();
    let ddl = shown.success().lines().map(line).join("\n");
    let before = run(&sandbox, "DESCRIBE FORMATTED t").success();
    assert_eq!(run(&sandbox, &format!("DROP TABLE t; {ddl}; DESCRIBE FORMATTED t")).success(), before);
}

#[test]
fn mounts_last_from_run_to_run() {
    let sandbox = Sandbox::new();
    sandbox.write("lake/t/a=1/b=2/f", "7");
    run(&sandbox, &format!("MOUNT 's3://b/' AT 'lake'; {TABLE}")).success();
    assert_eq!(count(&sandbox, "MSCK REPAIR TABLE t; SELECT * FROM t"), 1);
    assert_eq!(count(&sandbox, "SHOW MOUNTS"), 1);
    assert_eq!(count(&sandbox, "UNMOUNT 's3://b'; SHOW MOUNTS"), 0);
    assert!(run(&sandbox, "MOUNT 's3://b' AT 'pond'").stderr.contains("there is no folder"));
}

#[test]
fn strict_refuses_what_athena_would() {
    let sandbox = Sandbox::new();
    let strict = |sql| sandbox.run(&["--catalog", "c.db", "--strict", "-c", sql]);
    strict(TABLE).success();
    strict("USE default; ALTER TABLE t ADD PARTITION (a=1, b=2); SHOW PARTITIONS t; SHOW TABLES 't*'").success();
    for sql in [
        "ALTER TABLE t DROP PARTITION (a = 1)",
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t ADD PARTITION INDEX i (b)",
        "ALTER TABLE t SET TBLPROPERTIES ('owlet.exclusions' = '[]')",
        "ALTER TABLE t SET LOCATION '/data'",
        "CREATE TABLE u (v int) LOCATION 's3://b/u'",
        "MSCK REPAIR TABLE t SYNC PARTITIONS",
        "SHOW PARTITIONS t LIMIT 1",
        "SHOW MOUNTS",
        "CRAWL 's3://b/t'",
        "SELECT * FROM information_schema.crawls",
    ] {
        assert!(strict(sql).stderr.contains("Athena does not accept"), "{sql}");
    }
}

#[test]
fn deep_or_huge_statements_are_refused() {
    let sandbox = Sandbox::new();
    let column = |depth| format!("{}int{}", "struct<a:".repeat(depth), ">".repeat(depth));
    let create = |depth| format!("CREATE EXTERNAL TABLE t (a {}) LOCATION 's3://b/t'; DESCRIBE t", column(depth));
    let stderr = |script: String| sandbox.run_with_input(&["--catalog", ":memory:"], &script).stderr;
    assert!(run(&sandbox, &create(40)).success().contains(&column(40)));
    assert!(stderr(create(50_000)).contains("nested more than 40 levels"));
    assert!(stderr(format!("SHOW PARTITIONS t WHERE {}", "(".repeat(50_000))).contains("nested more than 100 levels"));
    assert!(stderr(format!("USE `{}`", "a".repeat(17 << 20))).contains("QUERY_TEXT_TOO_LARGE"));
}
