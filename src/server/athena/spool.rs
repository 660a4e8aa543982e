//! Rows of text, kept until clients ask for them: a line of JSON each, in memory while they are few and else in a
//! temporary file that only this user can read. A place among them is a count of bytes.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use tempfile::TempPath;

/// The most that stays in memory.
const HELD_BYTES: usize = 64 << 10;

/// A page ends early once it has this much.
const PAGE_BYTES: u64 = 16 << 20;

pub(super) type Row = Vec<Option<String>>;

/// It holds no descriptor between calls, so thousands can be kept.
#[derive(Debug, Default)]
pub(super) struct Spool {
    file: Option<TempPath>,
    filed: u64,
    /// What comes after the file.
    held: Vec<u8>,
}

impl Spool {
    pub fn len(&self) -> u64 {
        self.filed + self.held.len() as u64
    }

    pub fn in_memory(&self) -> usize {
        self.held.capacity()
    }

    /// Adds a value to the row under way.
    pub fn push(&mut self, value: Option<&str>) -> io::Result<()> {
        self.held.push(if matches!(self.held.last(), None | Some(b'\n')) { b'[' } else { b',' });
        Ok(serde_json::to_writer(&mut self.held, &value)?)
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        self.held.extend_from_slice(b"]\n");
        if self.held.len() < HELD_BYTES {
            return Ok(());
        }
        let path = match &mut self.file {
            Some(path) => path,
            none => none.insert(tempfile::NamedTempFile::with_prefix("owlet.rows.")?.into_temp_path()),
        };
        OpenOptions::new().append(true).open(path)?.write_all(&self.held)?;
        self.filed += self.held.len() as u64;
        self.held = Vec::new();
        Ok(())
    }

    /// Up to `count` rows from a place on, and the place after them if there are more.
    pub fn page(&self, start: u64, count: usize) -> io::Result<(Vec<Row>, Option<u64>)> {
        let held = self.held.get(start.saturating_sub(self.filed) as usize..).ok_or(io::ErrorKind::InvalidData)?;
        let mut lines: Box<dyn BufRead + '_> = match &self.file {
            Some(path) if start < self.filed => {
                let mut file = File::open(path)?;
                file.seek(SeekFrom::Start(start))?;
                Box::new(BufReader::new(file.chain(held)))
            }
            _ => Box::new(held),
        };
        let (mut rows, mut at, mut line) = (Vec::new(), start, Vec::new());
        while rows.len() < count && at - start < PAGE_BYTES && at < self.len() {
            line.clear();
            at += lines.read_until(b'\n', &mut line)? as u64;
            rows.push(serde_json::from_slice(&line).map_err(|_| io::ErrorKind::InvalidData)?);
        }
        Ok((rows, Some(at).filter(|at| *at < self.len())))
    }
}
