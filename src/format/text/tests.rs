//! Wherever a file is cut, into ranges or into blocks, it gives the rows that were written to it.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int32Type;
use futures::TryStreamExt;
use futures::executor::block_on;
use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::blocks::BLOCK;
use crate::catalog::{Column, Descriptor, Table, TableName};
use crate::format::{self, Part, Reader, Request, Wanted, class};
use crate::report::Report;
use crate::storage::{File, Location};
use crate::types::Type;

type Row = (i32, String);

struct Case {
    serde: &'static str,
    properties: &'static [(&'static str, &'static str)],
    /// The lines before the rows, and after them.
    head: &'static [&'static str],
    foot: &'static [&'static str],
    /// What text may be made of.
    alphabet: &'static str,
    line: fn(&Row) -> String,
}

const PLAIN: Case = Case {
    serde: class::LAZY_SIMPLE_SERDE,
    properties: &[("field.delim", ",")],
    head: &[],
    foot: &[],
    alphabet: "aé 🦉",
    line: |(id, text)| format!("{id},{text}"),
};
const QUOTED: Case =
    Case { alphabet: "aé,\"", line: |(id, text)| format!("{id},\"{}\"", text.replace('"', "\"\"")), ..PLAIN };
const JSON: Case = Case {
    serde: class::OPENX_JSON_SERDE,
    alphabet: "aé\"\\\n{",
    line: |(id, text)| match (id % 7, serde_json::Value::from(text.as_str())) {
        (0, text) => format!(r#"{{ "TEXT" : {text}, "id": {id} }}"#),
        (1, text) => format!(r#"{{"id":{id},"more":[{{"id":0}},{text}],"text":{text}}}"#),
        (_, text) => {
            format!(r#"{{"id":{id},"a key that is longer than thirty-two bytes":{{"id":null}},"text":{text}}}"#)
        }
    },
    ..PLAIN
};

const CASES: &[Case] = &[
    PLAIN,
    Case { properties: &[("field.delim", ","), ("skip.header.line.count", "1")], head: &["id,text"], ..PLAIN },
    Case { properties: &[("field.delim", ","), ("skip.header.line.count", "3")], head: &["title", "x", "y"], ..PLAIN },
    Case { properties: &[("field.delim", ","), ("skip.footer.line.count", "2")], foot: &["x", "total"], ..PLAIN },
    Case {
        properties: &[("field.delim", ","), ("escape.delim", "\\")],
        alphabet: "a,\\",
        line: |(id, text)| format!("{id},{}", text.replace('\\', "\\\\").replace(',', "\\,")),
        ..PLAIN
    },
    Case { serde: class::OPEN_CSV_SERDE, ..QUOTED },
    Case { serde: class::OPEN_CSV_SERDE, properties: &[("owlet.multiline", "true")], alphabet: "a,\"\n", ..QUOTED },
    Case {
        properties: &[("owlet.strict", "true"), ("owlet.header", "id,text")],
        head: &["title", "ID,Text"],
        ..QUOTED
    },
    Case {
        properties: &[("field.delim", ","), ("owlet.strict", "true"), ("owlet.multiline", "true")],
        alphabet: "a,\"\r\n\\",
        ..QUOTED
    },
    Case { serde: class::OPEN_CSV_SERDE, alphabet: "aé, ", ..QUOTED },
    Case { properties: &[("field.delim", ","), ("owlet.strict", "true")], alphabet: "a,\\ ", ..QUOTED },
    JSON,
    Case { serde: class::HIVE_JSON_SERDE, ..JSON },
    Case { properties: &[("owlet.multiline", "true")], head: &["["], foot: &["]"], ..JSON },
    Case { serde: class::REGEX_SERDE, properties: &[("input.regex", r"(\d+),(.*)")], ..PLAIN },
];

impl Case {
    fn reader(&self, report: Arc<Report>) -> Arc<dyn Reader> {
        let columns = [("id", Type::Integer), ("text", Type::VARCHAR)];
        let descriptor = Arc::new(Descriptor {
            columns: columns.map(|(name, ty)| Column { name: name.to_owned(), ty, comment: None }).into(),
            serde: self.serde.to_owned(),
            ..Descriptor::default()
        });
        let name = TableName { database: "default".to_owned(), table: "t".to_owned() };
        let request = Request {
            table: Arc::new(Table::new(name, "s3://test/t".to_owned(), descriptor.clone(), Vec::new())),
            descriptor,
            properties: self.properties.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect(),
            wanted: (0..2).map(|column| Wanted { column, part: Part::Whole }).collect(),
            predicate: None,
            report,
        };
        format::reader(request).unwrap()
    }

    fn rows(&self, random: &mut StdRng, count: i32, longest: usize) -> Vec<Row> {
        let alphabet = self.alphabet.chars().collect_vec();
        let text = |random: &mut StdRng| {
            (0..random.random_range(0..longest)).map(|_| alphabet.choose(random).unwrap()).collect()
        };
        (1..=count).map(|id| (id, text(random))).collect()
    }

    fn file(&self, random: &mut StdRng, rows: &[Row]) -> File {
        let fixed = |lines: &[&str]| lines.iter().map(|line| (*line).to_owned()).collect_vec();
        let mut text = String::from(*["", "\u{feff}"].choose(random).unwrap());
        for line in [fixed(self.head), rows.iter().map(self.line).collect(), fixed(self.foot)].concat() {
            text.extend([line.as_str(), ["\n", "\r\n", "\r"].choose(random).unwrap()]);
        }
        if random.random() {
            text.truncate(text.trim_end_matches(['\r', '\n']).len());
        }
        in_memory(text)
    }
}

fn in_memory(text: String) -> File {
    File::in_memory(Location::parse("s3://test/t/data").unwrap(), text.into())
}

fn read(reader: &Arc<dyn Reader>, file: &File, cuts: &[u64]) -> Vec<Row> {
    let cuts = cuts.iter().copied().filter(|_| reader.can_split(file)).sorted();
    let ranges = [0].into_iter().chain(cuts).chain([file.size]).tuple_windows();
    let batches = ranges.flat_map(|(start, end)| {
        block_on(reader.clone().read(file.clone(), start..end).try_collect::<Vec<_>>()).unwrap()
    });
    let rows = batches.flat_map(|batch| {
        let (ids, texts) = (batch.column(0).as_primitive::<Int32Type>(), batch.column(1).as_string_view());
        ids.iter().zip(texts).map(|(id, text)| (id.unwrap_or(-1), text.unwrap_or("NULL").to_owned())).collect_vec()
    });
    rows.collect()
}

#[test]
fn a_cut_at_any_byte_loses_and_repeats_nothing() {
    for (seed, case) in (0..).zip(CASES.iter().cycle().take(3 * CASES.len())) {
        let random = &mut StdRng::seed_from_u64(seed);
        let (reader, rows) = (case.reader(Arc::default()), case.rows(random, 8, 6));
        let file = case.file(random, &rows);
        for cut in 0..file.size {
            assert_eq!(read(&reader, &file, &[cut, random.random_range(0..file.size)]), rows, "seed {seed}, cut {cut}");
        }
    }
}

#[test]
fn rows_cross_blocks_and_may_be_longer_than_one() {
    for (seed, case) in (0..).zip(CASES) {
        let random = &mut StdRng::seed_from_u64(seed);
        let (reader, mut rows) = (case.reader(Arc::default()), case.rows(random, 9000, 60));
        rows[7000].1 = "a".repeat(BLOCK + 100);
        let file = case.file(random, &rows);
        assert!(read(&reader, &file, &[]) == rows, "seed {seed}");
        assert!(read(&reader, &file, &[BLOCK as u64, file.size / 2]) == rows, "seed {seed}, cut");
    }
}

#[test]
fn a_block_may_end_at_any_byte_of_a_row() {
    for case in CASES.iter().filter(|case| case.serde != class::REGEX_SERDE) {
        let (reader, last) = (case.reader(Arc::default()), (9, case.alphabet.to_owned()));
        let before =
            case.head.iter().map(|line| line.len() + 2).sum::<usize>() + (case.line)(&(2, String::new())).len();
        for into_row in (0..(case.line)(&last).len() + 5).filter(|offset| offset % 3 == 0 || *offset < 20) {
            let rows = [(2, "a".repeat(BLOCK - before - into_row)), last.clone(), last.clone()];
            let lines = case.head.iter().map(|line| (*line).to_owned()).chain(rows.iter().map(case.line));
            let text = lines.chain(case.foot.iter().map(|line| (*line).to_owned())).join("\r\n");
            assert!(read(&reader, &in_memory(text), &[]) == rows, "{:?}, {into_row}", case.properties);
        }
    }
}

#[test]
fn a_notice_names_the_first_line_however_the_file_is_read() {
    let lines =
        (1..=90_000).map(|line| if line % 40_000 == 0 { "x,a\r\n".to_owned() } else { format!("{line},a\r\n") });
    let (file, report) = (in_memory(lines.collect()), Arc::<Report>::default());
    let reader = PLAIN.reader(report.clone());
    for range in [file.size / 2..file.size, 0..file.size / 2] {
        block_on(reader.clone().read(file.clone(), range).try_collect::<Vec<_>>()).unwrap();
    }
    let found = report.notices().remove(0).occurrences.unwrap();
    assert_eq!((found.count, found.line), (2, Some(40_000)));
}
