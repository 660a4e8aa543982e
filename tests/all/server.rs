//! What `owlet serve` refuses, and how it ends. Its APIs are tested with real clients, in `tests/interop`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const ENDLESS: &str = "WITH t (n) AS (SELECT * FROM UNNEST(sequence(1, 10000))) \
    SELECT sum(a.n % (b.n + c.n)) FROM t a, t b, t c";

struct Server {
    process: Child,
    address: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn serve(sandbox: &Sandbox, options: &[&str]) -> Command {
    sandbox.command(&[&["serve", "--catalog", "c.db", "--listen", "127.0.0.1:0"], options].concat())
}

impl Server {
    fn start(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stderr.take().unwrap()).read_line(&mut line).unwrap();
        Self { process, address: line.trim().split_once("http://").expect(&line).1.to_owned() }
    }

    /// The status and the body of the answer.
    fn send(&self, target: &str, headers: &str, body: &str) -> (u16, Value) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = format!("POST / HTTP/1.1\r\nX-Amz-Target: {target}\r\nConnection: close\r\n{headers}");
        stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap())
    }

    fn call(&self, target: &str, input: Value) -> Value {
        self.send(target, "Host: localhost", &input.to_string()).1
    }

    fn submit(&self, sql: &str) -> Value {
        self.call("AmazonAthena.StartQueryExecution", json!({"QueryString": sql}))
    }

    /// The last value of a statement's result, or why it failed.
    fn run(&self, sql: &str) -> Result<String, String> {
        let id = self.submit(sql);
        loop {
            let status = &self.call("AmazonAthena.GetQueryExecution", id.clone())["QueryExecution"]["Status"];
            match status["State"].as_str().expect(sql) {
                "SUCCEEDED" => break,
                "FAILED" => return Err(status["StateChangeReason"].to_string()),
                _ => std::thread::sleep(std::time::Duration::from_millis(20)),
            }
        }
        let results = self.call("AmazonAthena.GetQueryResults", id);
        let last = results["ResultSet"]["Rows"].as_array().unwrap().last();
        Ok(last.and_then(|row| row["Data"][0]["VarCharValue"].as_str()).unwrap_or_default().to_owned())
    }

    #[track_caller]
    fn assert_denied(&self, sql: &str) {
        let outcome = self.run(sql);
        assert!(outcome.as_ref().is_err_and(|why| why.contains("PERMISSION_DENIED")), "{sql}: {outcome:?}");
    }
}

#[test]
fn web_pages_are_refused() {
    let sandbox = Sandbox::new();
    let server = Server::start(&mut serve(&sandbox, &[]));
    for (headers, status) in [
        ("Host: 127.0.0.1:80", 200),
        ("Host: [::1]:80", 200),
        ("Host: LOCALHOST", 200),
        ("Host: shop.example", 403),
        ("Host: localhost.example", 403),
        ("Host: 127.0.0.1.example:80", 403),
        ("Host: localhost\r\nOrigin: https://shop.example", 403),
        ("Host: localhost\r\nOrigin: http://localhost:3000", 403),
        ("Host: localhost\r\nOrigin: null", 403),
        ("Host: localhost\r\nSec-Fetch-Site: cross-site", 403),
    ] {
        assert_eq!(server.send("AmazonAthena.ListWorkGroups", headers, "{}").0, status, "{headers}");
    }
}

#[test]
fn only_loopback_is_served_without_a_key() {
    let sandbox = Sandbox::new();
    let output = sandbox.run(&["serve", "--listen", "0.0.0.0:0"]);
    assert!(output.status == Some(1) && output.stderr.contains("OWLET_SECRET_ACCESS_KEY"), "{output}");

    let mut keyed = serve(&sandbox, &[]);
    assert_eq!(keyed.env("OWLET_ACCESS_KEY_ID", "team").output().unwrap().status.code(), Some(1));
    let server = Server::start(keyed.env("OWLET_SECRET_ACCESS_KEY", "a long secret"));
    assert_eq!(server.call("AWSGlue.GetDatabases", json!({}))["__type"], "MissingAuthenticationTokenException");
}

#[test]
fn bad_requests_get_errors_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let server = Server::start(&mut serve(&sandbox, &[]));
    let deep = "[".repeat(100_000);
    for body in ["", "{", "7", r#"{"QueryString": 7}"#, &deep] {
        let (status, answer) = server.send("AmazonAthena.StartQueryExecution", "Host: localhost", body);
        assert_eq!((status, &answer["__type"]), (400, &json!("InvalidRequestException")));
    }
    assert_eq!(server.send("AWSGlue.GetDatabases", "Host: localhost", &" ".repeat(17 << 20)).0, 413);
    assert!(server.submit(&format!("SELECT {}1", "(".repeat(100_000))).is_object());
    assert_eq!(server.run("SELECT 1").unwrap(), "1");
}

#[test]
fn no_location_leads_outside_the_allowed_folders() {
    let sandbox = Sandbox::new();
    sandbox.write("lake/t/a", "1\n").write("open/t/a", "2\n").write("open2/t/k=1/a", "3\n").write("open/link/a", "4\n");
    let [open, closed] = ["open", "open2"].map(|name| sandbox.path(name).display().to_string());
    sandbox.write("open/manifests/m", format!("{closed}/t/k=1/a\n"));
    symlink(&closed, sandbox.path("lake/out")).unwrap();
    symlink(sandbox.path("open2/t/k=1/a"), sandbox.path("open/link/b")).unwrap();
    let table = |name: &str, rest: &str| format!("CREATE EXTERNAL TABLE {name} (n int) {rest}");
    let owners = table("owners", &format!("PARTITIONED BY (k int) LOCATION '{closed}/t'; MSCK REPAIR TABLE owners"));
    sandbox.run(&["--catalog", "c.db", "-c", &owners]).success();
    let server = Server::start(&mut serve(&sandbox, &["--mount", "s3://lake=lake", "--allow-dir", "open"]));

    let projection = format!(
        "PARTITIONED BY (k string) LOCATION '{open}/t' TBLPROPERTIES ('projection.enabled' = 'true', \
         'projection.k.type' = 'injected', 'storage.location.template' = '{closed}/${{k}}')"
    );
    let manifests = format!(
        "STORED AS INPUTFORMAT 'org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat' \
         OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat' LOCATION '{open}/manifests'"
    );
    for sql in [
        table("mounted", "LOCATION 's3://lake/t'"),
        table("allowed", &format!("LOCATION '{open}/t'")),
        table("linked", &format!("LOCATION '{open}/link'")),
        table("projected", &projection),
        table("listed", &manifests),
        "CREATE TABLE kept AS SELECT n FROM mounted UNION ALL SELECT n FROM allowed".to_owned(),
    ] {
        server.run(&sql).unwrap();
    }
    assert_eq!(server.run("SELECT sum(n) FROM kept").unwrap(), "3");

    for sql in ["owners", "linked", "listed", "projected WHERE k = 't'"] {
        server.assert_denied(&format!("SELECT * FROM {sql}"));
    }
    server.assert_denied("INSERT INTO owners VALUES (1, 2)");
    server.assert_denied("MSCK REPAIR TABLE owners");
    server.assert_denied(&format!("MOUNT 's3://more' AT '{open}'"));
    for place in [&closed, &format!("file://{open}/../open2"), "open2", "s3://lake/out"] {
        server.assert_denied(&table("t", &format!("LOCATION '{place}'")));
        server.assert_denied(&format!("ALTER TABLE projected ADD PARTITION (k = 'a') LOCATION '{place}'"));
        server.assert_denied(&format!("CREATE TABLE t WITH (external_location = '{place}/new') AS SELECT 1 AS n"));
        server.assert_denied(&format!("UNLOAD (SELECT 1 AS n) TO '{place}/new' WITH (format = 'JSON')"));
        server.assert_denied(&format!("CRAWL '{place}/t'"));
        let input = json!({"QueryString": "SELECT 1", "ResultConfiguration": {"OutputLocation": place}});
        assert_eq!(server.call("AmazonAthena.StartQueryExecution", input)["__type"], "InvalidRequestException");
    }
    let entries = walkdir::WalkDir::new(&closed).into_iter().count();
    assert_eq!(entries, 4, "nothing was written beside the one file and its folders");
}

#[test]
fn queries_wait_their_turn_up_to_a_limit_and_sigterm_ends_them() {
    let sandbox = Sandbox::new();
    let mut server = Server::start(&mut serve(&sandbox, &["--threads", "1"]));
    let ids: Vec<_> = (0..1000).map(|_| server.submit(ENDLESS)).collect();
    assert_eq!(server.submit("SELECT 1")["__type"], "TooManyRequestsException");
    let last = || server.call("AmazonAthena.GetQueryExecution", ids[999].clone())["QueryExecution"]["Status"].take();
    assert_eq!(last()["State"], "QUEUED");
    server.call("AmazonAthena.StopQueryExecution", ids[999].clone());
    assert_eq!(last()["State"], "CANCELLED");
    assert_eq!(server.call("AWSGlue.GetDatabases", json!({}))["DatabaseList"][0]["Name"], "default");

    kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
}
