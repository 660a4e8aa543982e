//! Scripts, options, exit statuses and the form of errors.

use insta::assert_snapshot;

use crate::sandbox::Sandbox;

#[test]
fn errors_as_people_see_them() {
    let sandbox = Sandbox::new();
    sandbox.write("report.sql", "CREATE VIEW rides AS SELECT 1 AS fare;\n\nSELECT 1,\n\t'東京', fair\nFROM rides;\n");
    let long_line = format!("SELECT {} nope, {}1", "1000, ".repeat(30), "1000, ".repeat(30));
    let runs: [&[&str]; 9] = [
        &["report.sql"],
        &["-c", "USE default; SELECT * FROM ridse"],
        &["-c", "SELECT ‘a’"],
        &["-c", &long_line],
        &["-c", "SELECT 1 AS \"\u{1b}[2J\", ${day}"],
        &["-c", ".fromat csv"],
        &["--catalog", "glue", "--mount", "s3://lake=.", "-c", "SHOW TABLES"],
        &["missing.sql"],
        &["--mount", "data", "-c", "SELECT 1"],
    ];
    assert_snapshot!(runs.map(|args| sandbox.run(args).to_string()).join("\n\n"));
    assert!(!sandbox.path("glue").exists());
}

#[test]
fn a_script_stops_at_its_first_error_unless_told_to_go_on() {
    let script = ["--format", "jsonl", "-c", "-- a comment\nSELECT 1 AS a; SELECT 1 / 0; SELECT 3 AS a"];
    let stopped = Sandbox::new().run(&script);
    assert_eq!((stopped.status, stopped.stdout.as_str()), (Some(1), "{\"a\":1}\n"));
    let continued = Sandbox::new().run(&[&script[..], &["--keep-going"]].concat());
    assert_eq!((continued.status, continued.stdout.as_str()), (Some(1), "{\"a\":1}\n{\"a\":3}\n"));
}

#[test]
fn standard_input_is_a_script_that_may_hold_commands() {
    let sandbox = Sandbox::new();
    sandbox.write("it's.sql", "SELECT 2 AS b");
    let input = ".format csv\n.output out.csv\nSELECT ';' AS a;\n.output\n.read it's.sql\n.quit\nSELECT 3";
    assert_eq!(sandbox.run_with_input(&[], input).success(), "b\n2\n");
    assert_eq!(sandbox.run(&["-c", ".output out.csv"]).status, Some(1));
    assert_eq!(sandbox.read("out.csv"), "a\n;\n");
}

#[test]
fn a_script_that_reads_itself_is_stopped() {
    let output = Sandbox::new().write("loop.sql", ".read loop.sql").run(&["--keep-going", "loop.sql"]);
    assert!(output.status == Some(1) && output.stderr.contains("more than 32 deep"), "{output}");
}

#[test]
fn scripts_saved_on_windows_run() {
    let script = "\u{feff}-- é\r\nSELECT length('é\r\n') AS n;\r\n";
    let sandbox = Sandbox::new();
    sandbox.write("utf8.sql", script).write("ansi.sql", b"SELECT '\xe9'");
    sandbox.write("utf16.sql", script.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(sandbox.run(&["--format", "csv", "utf8.sql", "utf16.sql"]).success(), "n\n2\nn\n2\n");
    assert!(sandbox.run(&["ansi.sql"]).stderr.contains("ansi.sql is not UTF-8"));
}

#[test]
fn a_variable_is_only_ever_a_value() {
    let value = r#"a\'; DROP DATABASE d; --""#;
    let script = "CREATE DATABASE d; CREATE EXTERNAL TABLE t (a int) LOCATION 't' TBLPROPERTIES ('k' = '${v}');
        SHOW TBLPROPERTIES t ('k'); SELECT '${v}'; USE d";
    let output = Sandbox::new().run(&["--format", "jsonl", "--var", &format!("v={value}"), "-c", script]).success();
    assert_eq!(output.matches(&serde_json::to_string(value).unwrap()).count(), 2, "{output}");
}

#[test]
fn the_catalog_lasts_unless_it_is_in_memory() {
    let sandbox = Sandbox::new();
    sandbox.run(&["-c", "CREATE DATABASE kept"]).success();
    sandbox.run(&["--catalog", ":memory:", "-c", "CREATE DATABASE lost"]).success();
    sandbox.run(&["--database", "KEPT", "-c", "CREATE VIEW v AS SELECT 1 AS a"]).success();
    let script = "SHOW DATABASES; SELECT * FROM kept.v";
    assert_eq!(sandbox.run(&["--format", "csv", "-c", script]).success(), "database_name\ndefault\nkept\na\n1\n");
    let elsewhere = sandbox.command(&["-c", "USE kept"]).env("OWLET_CATALOG", "other.db").output().unwrap();
    assert!(elsewhere.stderr.starts_with(b"SCHEMA_NOT_FOUND"));
}

#[test]
fn a_run_with_a_mount_reaches_no_other_bucket() {
    let script = "CREATE EXTERNAL TABLE t (a int) LOCATION 's3://production/t'; SELECT * FROM t";
    let output = Sandbox::new().run(&["--mount", "s3://lake=.", "-c", script]);
    assert!(output.stderr.starts_with("PERMISSION_DENIED: s3://production/t is not mounted"), "{output}");
}

#[test]
fn either_side_of_a_mount_may_be_a_partition_folder() {
    let script = "CREATE EXTERNAL TABLE t (a int) LOCATION 's3://lake/k=1'; SELECT * FROM t";
    let output =
        Sandbox::new().write("j=2/a", "7\n").run(&["--format", "csv", "--mount", "s3://lake/k=1=j=2", "-c", script]);
    assert_eq!(output.success(), "a\n7\n");
}

#[test]
fn strict_refuses_what_athena_would() {
    let long = format!("SELECT length('{}')", "a".repeat(262_144));
    for (script, kind) in [("SHOW MOUNTS", "NOT_SUPPORTED"), (&long, "QUERY_TEXT_TOO_LARGE")] {
        Sandbox::new().run_with_input(&[], script).success();
        assert!(Sandbox::new().run_with_input(&["--strict"], script).stderr.starts_with(kind));
    }
}

#[test]
fn nesting_of_any_depth_ends_in_an_answer_or_an_error() {
    for (open, close) in [("(", ")"), ("abs(", ")"), ("(SELECT ", ")"), ("1 + ", ""), ("- ", "")] {
        let run = |depth| {
            Sandbox::new().run_with_input(&[], &format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth)))
        };
        run(30).success();
        assert_eq!(run(100_000).status, Some(1), "{open}");
    }
}

#[test]
fn only_queries_are_priced() {
    let output = Sandbox::new().write("t/a.json", r#"{"a": 1}"#).run(&["-c", "CRAWL 't'; SELECT a FROM t"]);
    assert_eq!((output.status, output.stderr.matches("on Athena").count()), (Some(0), 1), "{output}");
}

#[test]
fn completions_name_the_options() {
    assert!(Sandbox::new().run(&["completions", "bash"]).success().contains("--memory-limit"));
}
