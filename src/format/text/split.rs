//! Reads one range of one file, block after block. A line belongs to the range that holds its first byte.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;

use super::TextReader;
use super::batch::Progress;
use super::blocks::{BLOCK, Blocks, Peeked};
use super::journal::Journal;
use super::parser::{Block, Parser};
use super::span::Text;
use crate::error::Result;
use crate::format::SerDe;
use crate::storage::File;

/// Blocks are joined until a batch has this many rows, or this much text has been read for it.
const BATCH_ROWS: usize = 2048;
const BATCH_TEXT: usize = 16 * BLOCK;
/// A batch of long values ends sooner, so that it is still in the processor's cache when it is used.
const BATCH_BYTES: usize = BLOCK;
/// Bounds the memory that a block of very short lines takes in a very wide table.
const MAX_VALUES: usize = 1 << 20;

pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What is worth keeping from one file for the next.
pub(super) struct Workspace {
    parser: Box<dyn Parser>,
    buffer: Vec<u8>,
}

pub(super) struct Split {
    journal: Journal,
    /// Present until the file is opened.
    range: Option<Range<u64>>,
    open: Option<Open>,
}

struct Open {
    parser: Box<dyn Parser>,
    blocks: Blocks,
    /// Of the next block.
    size: usize,
    progress: Progress,
}

impl Split {
    pub fn new(reader: Arc<TextReader>, file: File, range: Range<u64>) -> Self {
        Self { journal: Journal::new(reader, file), range: Some(range), open: None }
    }

    fn open(&mut self, range: Range<u64>) -> Result<Open> {
        let (reader, file) = (self.journal.reader.clone(), self.journal.file.clone());
        let idle = reader.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let Workspace { mut parser, buffer } =
            idle.unwrap_or_else(|| Workspace { parser: reader.parser.duplicate(), buffer: Vec::new() });
        // One header line always lies in the first range, so the others need not look at it.
        let needs_head = range.start == 0 || reader.header_lines > 1 || reader.has_named_header;
        let mut blocks = Blocks::open(&file, if needs_head { 0 } else { range.start - 1 }, reader.transcoding, buffer)?;
        let mut stop = range.end;
        if needs_head {
            blocks.footer_lines = reader.footer_lines;
            if range.start == 0 && blocks.fill(BLOCK + 1)?.starts_with(BYTE_ORDER_MARK) {
                // The mark counts as the first line's first byte.
                stop = stop.max(BYTE_ORDER_MARK.len() as u64 + 1);
            }
            self.skip_head(&mut blocks, &mut *parser, range.start == 0)?;
            if blocks.offset() < range.start {
                blocks = Blocks::open(&file, range.start - 1, reader.transcoding, blocks.take_buffer())?;
            }
        }
        if range.end < file.size {
            blocks.stop = stop;
        }
        if blocks.offset() < range.start {
            blocks.skip_lines(1)?;
        }
        blocks.are_whole_lines = !reader.plan.is_multiline
            || reader.footer_lines > 0
            || !matches!(reader.plan.serde, SerDe::HiveJson | SerDe::OpenXJson);
        Ok(Open { parser, blocks, size: BLOCK, progress: Progress::new(&reader) })
    }

    /// Moves past all that comes before the first row. Only the first range tells of what it finds there.
    fn skip_head(&mut self, blocks: &mut Blocks, parser: &mut dyn Parser, is_first: bool) -> Result<()> {
        let head = blocks.fill(BLOCK + 1)?;
        let has_mark = head.starts_with(BYTE_ORDER_MARK);
        if is_first {
            self.journal.check_disguise(head)?;
        }
        blocks.take(if has_mark { BYTE_ORDER_MARK.len() } else { 0 });
        let reader = &self.journal.reader;
        blocks.skip_lines(reader.header_lines)?;
        blocks.are_whole_lines = reader.has_named_header;
        let Some(peeked) = blocks.peek(BLOCK)? else { return Ok(()) };
        let mut head = block(&peeked, 0);
        let length = parser.begin(&mut head);
        if !is_first {
            head.surprises.clear();
        }
        let length = self.journal.record(&peeked, head.surprises, length)?;
        blocks.are_whole_lines = true;
        blocks.take(length);
        Ok(())
    }

    /// The rows of the next block, which may be none, and the length of its text.
    fn read_block(journal: &mut Journal, open: &mut Open) -> Result<Option<(RecordBatch, usize)>> {
        let Open { parser, blocks, size, progress } = open;
        let Some(peeked) = blocks.peek(*size)? else { return Ok(None) };
        let reader = &journal.reader;
        let mut block = block(&peeked, MAX_VALUES / reader.plan.columns.len().max(1) + 1);
        let read = parser.locate(&mut block).and_then(|located| {
            Ok((
                reader.assembly.batch((reader, &journal.file), &**parser, &mut block, located.rows, progress)?,
                located,
            ))
        });
        let (max_rows, offered) = (block.max_rows, peeked.bytes.len());
        let (batch, located) = journal.record(&peeked, block.surprises, read)?;
        journal.pass(&peeked, located.length);
        *size = match located.length {
            0 => blocks.longer(offered.max(*size))?,
            length if located.rows >= max_rows => length.min(BLOCK),
            _ => (2 * *size).min(BLOCK),
        };
        blocks.take(located.length);
        Ok(Some((batch, located.length)))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(range) = self.range.take().filter(|range| !range.is_empty()) {
            self.open = Some(self.open(range)?);
        }
        let (mut batches, mut rows, mut text, mut size) = (Vec::new(), 0, 0, 0);
        while let Some(open) =
            self.open.as_mut().filter(|_| rows < BATCH_ROWS && text < BATCH_TEXT && size < BATCH_BYTES)
        {
            match Self::read_block(&mut self.journal, open)? {
                Some((batch, length)) => {
                    (rows, text, size) = (rows + batch.num_rows(), text + length, size + batch.get_array_memory_size());
                    batches.push(batch);
                }
                None => self.close(),
            }
        }
        match &batches[..] {
            [first, _, ..] => Ok(Some(concat_batches(first.schema_ref(), &batches)?)),
            _ => Ok(batches.pop().filter(|_| rows > 0 || self.open.is_some())),
        }
    }

    fn close(&mut self) {
        let Some(Open { parser, mut blocks, progress, .. }) = self.open.take() else { return };
        let Journal { reader, file, .. } = &self.journal;
        if self.journal.explanation.is_none() {
            progress.note_absence(&reader.presence, file);
        }
        reader
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(Workspace { parser, buffer: blocks.take_buffer() });
    }
}

fn block<'a>(peeked: &Peeked<'a>, max_rows: usize) -> Block<'a> {
    Block { text: Text::new(peeked.bytes), is_last: peeked.is_last, max_rows, surprises: Vec::new() }
}

impl Iterator for Split {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().inspect_err(|_| self.open = None).transpose()
    }
}
