//! Text files that are compressed, damaged, enormous or mangled at random give rows or an error that names them.

use std::io::Write;

use owlet::{Error, Kind, Options, Session};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::sandbox::Sandbox;

const OPENX: &str = "ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'";

struct Lake {
    sandbox: Sandbox,
    session: Session,
}

impl Lake {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let mounts = vec![("s3://lake".to_owned(), sandbox.write(".keep", "").path(""))];
        Self { sandbox, session: Session::open(Options { mounts, allow_remote: false, ..Options::default() }).unwrap() }
    }

    /// Each row as its values joined by commas.
    async fn run(&self, sql: &str) -> Result<Vec<String>, Error> {
        let Some(rows) = self.session.execute(sql).await? else { return Ok(Vec::new()) };
        let join =
            |row: Vec<Option<String>>| row.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join(",");
        Ok(rows.into_text().await?.into_iter().map(join).collect())
    }

    async fn declare(&self, table: &str, definition: &str) {
        self.run(&format!("CREATE EXTERNAL TABLE {table} {definition} LOCATION 's3://lake/{table}/'")).await.unwrap();
    }
}

fn packed(extension: &str, text: &[u8]) -> Vec<u8> {
    let level = flate2::Compression::fast();
    let hadoop =
        |chunk: Vec<u8>| [&(text.len() as u32).to_be_bytes()[..], &(chunk.len() as u32).to_be_bytes(), &chunk].concat();
    let mut out = Vec::new();
    match extension {
        "gz" => flate2::write::GzEncoder::new(&mut out, level).write_all(text).unwrap(),
        "deflate" => flate2::write::ZlibEncoder::new(&mut out, level).write_all(text).unwrap(),
        "bz2" => bzip2::write::BzEncoder::new(&mut out, bzip2::Compression::fast()).write_all(text).unwrap(),
        "zst" => out = zstd::encode_all(text, 1).unwrap(),
        "snappy" => out = hadoop(snap::raw::Encoder::new().compress_vec(text).unwrap()),
        "lz4" => out = hadoop(lz4_flex::block::compress(text)),
        "framed.lz4" => lz4_flex::frame::FrameEncoder::new(&mut out).auto_finish().write_all(text).unwrap(),
        _ => unreachable!(),
    }
    out
}

#[tokio::test]
async fn every_codec_reads_joined_streams_and_refuses_a_cut_one() {
    let lake = Lake::new();
    for (number, extension) in ["gz", "deflate", "bz2", "zst", "snappy", "lz4", "framed.lz4"].into_iter().enumerate() {
        let (name, sum) = (format!("t{number}/data.{extension}"), format!("SELECT sum(n) FROM t{number}"));
        lake.declare(&format!("t{number}"), "(n int)").await;
        let stream = packed(extension, b"1\n20\n300\n");
        let joined = stream.repeat(2);
        for length in 1..=joined.len() {
            lake.sandbox.write(&name, &joined[..length]);
            match (lake.run(&sum).await, length % stream.len()) {
                (Ok(rows), 0) => assert_eq!(rows, [(321 * length / stream.len()).to_string()], "{name}"),
                (Err(error), 1..) => assert!(error.to_string().contains(&name), "{error}"),
                (outcome, _) => panic!("{length} of {} bytes of {name} gave {outcome:?}", joined.len()),
            }
        }
    }
}

#[tokio::test]
async fn endless_lines_and_bottomless_json_are_refused() {
    let lake = Lake::new();
    lake.sandbox.write("long/data.zst", packed("zst", &vec![b'a'; 1 << 20]).repeat(5000));
    lake.declare("long", "(s string)").await;
    let error = lake.run("SELECT count(*) FROM long").await.unwrap_err();
    assert!(error.message().contains("long/data.zst has a line or record of more than 200 MB"), "{error}");

    lake.sandbox.write("deep/data", format!(r#"{{"s":{}"#, "[".repeat(1_000_000)));
    lake.declare("deep", &format!("(s string) {OPENX}")).await;
    let error = lake.run("SELECT * FROM deep").await.unwrap_err();
    assert!(error.message().contains("nest more than 500 deep"), "{error}");
}

#[tokio::test]
async fn a_filter_inside_the_reader_changes_no_row_and_hides_no_error() {
    let lake = Lake::new();
    let line = |id| format!("{{\"id\":{id},\"s\":\"line\\t{id}\",\"n\":{}}}\n", if id == 900 { "\"x\"" } else { "1" });
    lake.sandbox.write("t/data", (0..1000).map(line).collect::<String>());
    lake.declare("t", &format!("(id int, s string, n int) {OPENX}")).await;
    assert_eq!(lake.run("SELECT s, id FROM t WHERE id IN (7, 999)").await.unwrap(), ["line\t7,7", "line\t999,999"]);
    let error = lake.run("SELECT s, n FROM t WHERE id = 7").await.unwrap_err();
    assert!(error.message().contains("line 901"), "{error}");
}

/// Replaces, repeats or removes a few short runs of bytes.
fn mangled(random: &mut StdRng, text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..random.random_range(1..5) {
        let start = random.random_range(0..bytes.len());
        let run = start..bytes.len().min(start + random.random_range(0..4));
        let new = match random.random_range(0..3) {
            0 => bytes[run.clone()].repeat(random.random_range(0..20)),
            _ => vec![*b"\"'\\,;:{}[]()<>\r\n\0\x01\x02\xff\xc3-.e09u/*# ".choose(random).unwrap()],
        };
        bytes.splice(run, new);
    }
    bytes
}

#[tokio::test]
async fn mangled_files_and_statements_never_cause_an_internal_error() {
    const COLUMNS: &str = "i int, d decimal(9,2), t timestamp, s char(3), b binary";
    const NESTED: &str = "a array<struct<x:double,y:date>>, m map<int,string>";
    const JSON: &str = r#"{"i":1,"d":2.5e1,"t":"2031-04-09 07:05:00.5","s":"\u00e9\"","b":"aGk=","a":[{"x":1,"y":"2031-04-09"}],"m":{"1":"x"}}"#;
    const CSV: &str = r#"1,"2.5","1933484700000","a ""b"", \"c",aGk="#;
    let serde = |class: &str| format!("ROW FORMAT SERDE 'org.apache.{class}'");
    let tables = [
        (
            format!("({COLUMNS}, {NESTED})"),
            "1\x012.5\x012031-04-09 07:05:00\x01é\x01aGk=\x011\x032031-04-09\x022\x011\x03x",
        ),
        (format!("({COLUMNS}) {}", serde("hadoop.hive.serde2.OpenCSVSerde")), CSV),
        (format!("({COLUMNS}, {NESTED}) {}", serde("hive.hcatalog.data.JsonSerDe")), JSON),
        (format!("({COLUMNS}, {NESTED}) {OPENX} WITH SERDEPROPERTIES ('use.null.for.invalid.data' = 'true')"), JSON),
        (format!("(a string, m string) {OPENX} WITH SERDEPROPERTIES ('owlet.multiline' = 'true')"), JSON),
        (format!("({COLUMNS}) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\\\'"), CSV),
    ];
    let (lake, random) = (Lake::new(), &mut StdRng::seed_from_u64(1));
    for (number, (definition, line)) in tables.iter().enumerate() {
        lake.declare(&format!("t{number}"), definition).await;
        for _ in 0..60 {
            let bytes = mangled(random, &format!("{line}\n").repeat(3));
            lake.sandbox.write(&format!("t{number}/data.txt"), &bytes);
            let ddl = mangled(random, &format!("CREATE EXTERNAL TABLE other {definition} LOCATION 's3://lake/other/'"));
            let crawl = format!("CRAWL 's3://lake/t{number}/' DRY RUN");
            for sql in [&format!("SELECT * FROM t{number}"), &crawl, &*String::from_utf8_lossy(&ddl)] {
                let fault = lake.run(sql).await.err().filter(|error| error.kind() == Kind::GenericInternalError);
                assert!(fault.is_none(), "{fault:?}\n{sql}\n{}", bytes.escape_ascii());
            }
        }
    }
}
