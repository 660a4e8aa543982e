//! Hadoop's framing of Snappy and LZ4: each block has its length, then compressed chunks, each with theirs.

use std::io::{self, BufRead, Read, Write};

use super::{Codec, snappy};
use crate::format::Sink;

/// Hadoop writes chunks of 256 KB, but other programs make one of a whole file.
const MAX_CHUNK: usize = 256 << 20;
/// Leaves room in Hadoop's buffer for a chunk that does not shrink.
const WRITTEN_CHUNK: usize = 192 << 10;
/// Neither codec packs tighter than this.
const MAX_RATIO: usize = 256;

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

pub(super) struct Decoder<R> {
    codec: Codec,
    input: R,
    /// How much of the block is in chunks still to come.
    block_left: usize,
    packed: Vec<u8>,
    chunk: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Decoder<R> {
    pub fn new(codec: Codec, input: R) -> Self {
        Self { codec, input, block_left: 0, packed: Vec::new(), chunk: io::Cursor::default() }
    }

    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let length = self.length()?;
        self.packed.clear();
        if length > MAX_CHUNK || self.input.by_ref().take(length as u64).read_to_end(&mut self.packed)? < length {
            return Err(invalid("a chunk is longer than the file, or than 256 MB"));
        }
        let (chunk, room) =
            (self.chunk.get_mut(), self.block_left.min(MAX_CHUNK).min(length.saturating_mul(MAX_RATIO)));
        if self.codec == Codec::Snappy {
            *chunk = snappy::decompress(&self.packed, room).ok_or_else(|| invalid("a chunk is damaged"))?;
        } else {
            chunk.resize(room, 0);
            let count = lz4_flex::block::decompress_into(&self.packed, chunk).map_err(invalid)?;
            chunk.truncate(count);
        }
        self.block_left -= chunk.len();
        self.chunk.set_position(0);
        Ok(())
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            if self.block_left > 0 {
                self.read_chunk()?;
            } else if self.input.fill_buf()?.is_empty() {
                break;
            } else {
                self.block_left = self.length()?;
            }
        }
        self.chunk.read(buffer)
    }
}

/// Makes a block of each write.
pub(super) struct Encoder {
    codec: Codec,
    sink: Sink,
}

impl Encoder {
    pub fn new(codec: Codec, sink: Sink) -> Self {
        Self { codec, sink }
    }

    pub fn finish(self) -> io::Result<Sink> {
        Ok(self.sink)
    }
}

impl Write for Encoder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(WRITTEN_CHUNK)];
        if bytes.is_empty() {
            return Ok(0);
        }
        let packed = match self.codec {
            Codec::Snappy => snap::raw::Encoder::new().compress_vec(bytes)?,
            _ => lz4_flex::block::compress(bytes),
        };
        self.sink.write_all([bytes.len(), packed.len()].map(|length| (length as u32).to_be_bytes()).as_flattened())?;
        self.sink.write_all(&packed).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
