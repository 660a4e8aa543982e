//! The blocks of an Avro file. A block belongs to the range of bytes that it starts in.
//!
//! arrow-avro's own reader cannot start mid-file, ends quietly where a file was cut short, ignores sync markers and
//! never returns from a block whose count is too low. So it is given only blocks that were framed and inflated here.

use std::io::{self, Read};
use std::ops::Range;

use arrow_avro::compression::CompressionCodec;
use arrow_avro::errors::AvroError;
use arrow_avro::reader::{HeaderInfo, read_header_info};
use bytes::{Buf, Bytes};
use integer_encoding::VarInt;

use crate::error::Result;
use crate::format::codec::snappy;
use crate::format::guard::Guard;
use crate::storage::File;

const SYNC_BYTES: usize = 16;
const READ_BYTES: u64 = 4 << 20;

/// The most that a header or one block may take, before or after it is inflated. Writers aim for 64 KB.
const MAX_BLOCK_BYTES: usize = 256 << 20;

pub(super) struct Container {
    pub guard: Guard,
    pub schema: String,
    pub file: File,
    header: HeaderInfo,
    codec: Option<CompressionCodec>,
    /// The bytes at hand, which start at `position`.
    window: Bytes,
    position: u64,
    end: u64,
}

pub(super) struct Block {
    pub rows: usize,
    stored: Bytes,
}

impl Container {
    /// Reads the header, and stands before the first block.
    pub(super) async fn open(file: File) -> Result<Self> {
        let guard = Guard { format: "Avro", file: file.location.clone() };
        let mut length = 16 << 10;
        let (header, mut window) = loop {
            let start = file.read(0..file.size.min(length)).await?;
            let can_grow = length < file.size && length < MAX_BLOCK_BYTES as u64;
            let header = guard.open(|| match read_header_info(start.as_ref()) {
                Err(AvroError::EOF(_)) if can_grow => Ok(None),
                header => header.map(Some),
            })?;
            match header {
                Some(header) => break (header, start),
                None => length *= 4,
            }
        };
        let (schema, codec) =
            (guard.open(|| header.writer_schema())?.json_string, guard.open(|| header.compression())?);
        window.advance(header.header_len() as usize);
        Ok(Self { position: header.header_len(), end: file.size, guard, schema, file, header, codec, window })
    }

    /// Moves to the first block that starts in `range`, and will stop after the last.
    pub(super) async fn seek(&mut self, range: Range<u64>) -> Result<()> {
        self.end = range.end;
        if range.start <= self.position {
            return Ok(());
        }
        (self.position, self.window) = (range.start - SYNC_BYTES as u64, Bytes::new());
        while self.position < self.end {
            self.fill(2 * SYNC_BYTES).await?;
            match memchr::memmem::find(&self.window, &self.header.sync()) {
                Some(at) => {
                    self.take(at + SYNC_BYTES);
                    break;
                }
                None if self.position + self.window.len() as u64 >= self.file.size => self.position = self.end,
                None => drop(self.take(self.window.len() - SYNC_BYTES)),
            }
        }
        Ok(())
    }

    pub(super) async fn next(&mut self) -> Result<Option<Block>> {
        if self.position >= self.end {
            return Ok(None);
        }
        self.fill(2 * i64::MIN.required_space()).await?;
        let (Some(rows), Some(length)) = (self.number(), self.number()) else {
            return Err(self.guard.damaged("a block does not start with its size"));
        };
        if length.max(rows) > MAX_BLOCK_BYTES {
            return Err(self.guard.damaged(too_large()));
        }
        self.fill(length + SYNC_BYTES).await?;
        if self.window.len() < length + SYNC_BYTES {
            return Err(self.guard.damaged("it ends in the middle of a block"));
        }
        let stored = self.take(length);
        if self.take(SYNC_BYTES) != self.header.sync().as_slice() {
            return Err(self.guard.damaged("a block does not end with the sync marker"));
        }
        Ok(Some(Block { rows, stored }))
    }

    /// Appends a block's records.
    pub(super) fn inflate(&self, block: &Block, records: &mut Vec<u8>) -> Result<()> {
        let stored = block.stored.as_ref();
        if self.codec == Some(CompressionCodec::Deflate) && inflate_at_once(stored, records) {
            return Ok(());
        }
        self.guard.decode(|| {
            let inflater: Box<dyn Read> = match self.codec {
                None => Box::new(stored),
                Some(CompressionCodec::Deflate) => Box::new(flate2::bufread::DeflateDecoder::new(stored)),
                Some(CompressionCodec::ZStandard) => Box::new(zstd::Decoder::with_buffer(stored)?),
                Some(CompressionCodec::Bzip2) => Box::new(bzip2::bufread::BzDecoder::new(stored)),
                Some(CompressionCodec::Snappy) => Box::new(io::Cursor::new(unsnap(stored)?)),
                Some(_) => return Err(io::Error::other("its codec, xz, is not one of Athena's")),
            };
            let length = inflater.take(MAX_BLOCK_BYTES as u64 + 1).read_to_end(records)?;
            if length > MAX_BLOCK_BYTES { Err(too_large()) } else { Ok(()) }
        })
    }

    /// Has this many bytes at hand, unless the file ends first.
    async fn fill(&mut self, wanted: usize) -> Result<()> {
        if self.window.len() < wanted && self.position + (self.window.len() as u64) < self.file.size {
            let ahead = self.end.saturating_sub(self.position).clamp(64 << 10, READ_BYTES);
            let end = self.file.size.min(self.position + ahead.max(wanted as u64));
            self.window = self.file.read(self.position..end).await?;
        }
        Ok(())
    }

    fn take(&mut self, length: usize) -> Bytes {
        self.position += length as u64;
        self.window.split_to(length)
    }

    fn number(&mut self) -> Option<usize> {
        let (number, length) = i64::decode_var(&self.window)?;
        self.take(length);
        number.try_into().ok()
    }
}

/// Twice as fast as streaming, but it has to guess the room. It adds nothing if that is too small or the block damaged.
fn inflate_at_once(stored: &[u8], records: &mut Vec<u8>) -> bool {
    let start = records.len();
    records.resize(start + (8 * stored.len()).clamp(80 << 10, 16 << 20), 0);
    let length = libdeflater::Decompressor::new().deflate_decompress(stored, &mut records[start..]);
    records.truncate(start + length.as_ref().map_or(0, |length| *length));
    length.is_ok()
}

fn too_large() -> io::Error {
    io::Error::other(format!("a block is larger than {} MB", MAX_BLOCK_BYTES >> 20))
}

/// Avro follows Snappy's bytes with the CRC of what they inflate to.
fn unsnap(stored: &[u8]) -> io::Result<Vec<u8>> {
    let (compressed, checksum) = stored.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
    if snap::raw::decompress_len(compressed)? > MAX_BLOCK_BYTES {
        return Err(too_large());
    }
    let records =
        snappy::decompress(compressed, MAX_BLOCK_BYTES).ok_or_else(|| io::Error::other("a block is damaged"))?;
    if crc32fast::hash(&records) != u32::from_be_bytes(*checksum) {
        return Err(io::Error::other("a block's checksum is wrong"));
    }
    Ok(records)
}

/// An uncompressed file of one block, which says that it holds `rows` records.
pub(super) fn frame<'a>(schema: &str, rows: usize, records: &'a [u8]) -> impl io::BufRead + use<'a> {
    const SYNC: &[u8] = &[0; SYNC_BYTES];
    let number = |value: usize| (value as i64).encode_var_vec();
    let text = |text: &str| [number(text.len()), text.into()].concat();
    let header = [b"Obj\x01".into(), number(1), text("avro.schema"), text(schema), number(0), SYNC.into()];
    let start = [header.concat(), number(rows), number(records.len())].concat();
    Read::chain(Read::chain(io::Cursor::new(start), records), SYNC)
}
