//! The compression of whole text files, which Athena knows by the end of a file's name and by nothing else.
//!
//! Every decoder streams in bounded memory, and fails if its input is cut short.

mod hadoop;
pub(super) mod snappy;

use std::io::{self, BufRead, BufReader, Read, Write};

use flate2::bufread::{GzDecoder, ZlibDecoder};

use super::Sink;
use crate::error::{Error, Kind, Result};
use crate::storage::File;

/// A gzip file that inflates to no more than this is inflated in one go, which is twice as fast as streaming.
const MAX_INFLATED_AT_ONCE: usize = 128 << 20;
const MAX_DEFLATE_RATIO: usize = 1032;
const READ_AHEAD: usize = 64 << 10;
const LZ4_FRAME: &[u8] = b"\x04\x22\x4d\x18";
const SNAPPY_FRAME: &[u8] = b"\xff\x06\x00\x00sNaPpY";

type Input = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Gzip,
    Bzip2,
    Zstd,
    Snappy,
    Lz4,
    Deflate,
}

impl Codec {
    const ALL: [Self; 6] = [Self::Gzip, Self::Bzip2, Self::Zstd, Self::Snappy, Self::Lz4, Self::Deflate];

    pub(crate) fn name(self) -> &'static str {
        ["gzip", "bzip2", "zstd", "snappy", "lz4", "deflate"][self as usize]
    }

    pub(crate) fn extension(self) -> &'static str {
        [".gz", ".bz2", ".zst", ".snappy", ".lz4", ".deflate"][self as usize]
    }

    /// The codec of a file with this name.
    pub(crate) fn of(name: &str) -> Result<Option<Self>> {
        if name.ends_with(".lzo") || name.ends_with(".lzo_deflate") {
            return Err(Error::unsupported(format_args!("the LZO compression of {name}")));
        }
        Ok(Self::ALL.into_iter().find(|codec| name.ends_with(codec.extension())))
    }

    /// The codec that a file's first bytes give away.
    pub(crate) fn by_signature(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => Some(Self::Bzip2),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ if head.starts_with(SNAPPY_FRAME) => Some(Self::Snappy),
            _ => head.starts_with(LZ4_FRAME).then_some(Self::Lz4),
        }
    }

    /// Snappy and LZ4 may be in Hadoop's blocks or in their own frames.
    pub(crate) fn decoder(self, input: impl Read + Send + 'static) -> io::Result<Input> {
        let mut input = BufReader::with_capacity(READ_AHEAD, Box::new(input) as Input);
        let is_framed = Self::by_signature(input.fill_buf()?) == Some(self);
        Ok(match self {
            Self::Gzip => Box::new(Members { decoder: Some(GzDecoder::new(input)), next: next_gzip_member }),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
            Self::Snappy if is_framed => Box::new(snap::read::FrameDecoder::new(input)),
            Self::Lz4 if is_framed => Box::new(Members { decoder: Some(lz4_frame(input)), next: next_lz4_frame }),
            Self::Snappy | Self::Lz4 => Box::new(hadoop::Decoder::new(self, input)),
            Self::Deflate => Box::new(Members { decoder: Some(ZlibDecoder::new(input)), next: next_zlib_stream }),
        })
    }

    /// `level` counts only for zstd.
    pub(crate) fn encoder(codec: Option<Self>, level: i32, sink: Sink) -> io::Result<Box<dyn Compressor>> {
        Ok(match codec {
            None => Box::new(sink),
            Some(Self::Gzip) => Box::new(flate2::write::GzEncoder::new(sink, flate2::Compression::new(4))),
            Some(Self::Deflate) => Box::new(flate2::write::ZlibEncoder::new(sink, flate2::Compression::new(4))),
            Some(Self::Bzip2) => Box::new(bzip2::write::BzEncoder::new(sink, bzip2::Compression::best())),
            Some(Self::Zstd) => {
                let mut encoder = zstd::Encoder::new(sink, level)?;
                encoder.include_checksum(true)?;
                Box::new(encoder)
            }
            Some(codec @ (Self::Snappy | Self::Lz4)) => Box::new(hadoop::Encoder::new(codec, sink)),
        })
    }

    /// About how much memory an encoder holds.
    pub(crate) fn encoder_memory(self) -> usize {
        [400 << 10, 8 << 20, 4 << 20, 512 << 10, 512 << 10, 400 << 10][self as usize]
    }
}

/// A file being compressed.
pub(crate) trait Compressor: Write + Send {
    /// Writes the end of the file.
    fn into_sink(self: Box<Self>) -> io::Result<Sink>;
}

impl Compressor for Sink {
    fn into_sink(self: Box<Self>) -> io::Result<Sink> {
        Ok(*self)
    }
}

macro_rules! compressors {
    ($($encoder:ty),*) => {$(
        impl Compressor for $encoder {
            fn into_sink(self: Box<Self>) -> io::Result<Sink> {
                self.finish()
            }
        }
    )*};
}

compressors!(
    flate2::write::GzEncoder<Sink>,
    flate2::write::ZlibEncoder<Sink>,
    bzip2::write::BzEncoder<Sink>,
    zstd::Encoder<'static, Sink>,
    hadoop::Encoder
);

/// Reads streams that were compressed apart and then joined.
struct Members<D> {
    decoder: Option<D>,
    /// Given the decoder of a stream that has ended, that of the next.
    next: fn(D) -> io::Result<Option<D>>,
}

impl<D: Read> Read for Members<D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = self.decoder.as_mut().filter(|_| !buffer.is_empty()) {
            match decoder.read(buffer)? {
                0 => self.decoder = self.decoder.take().map(self.next).transpose()?.flatten(),
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}

fn if_more(mut input: BufReader<Input>) -> io::Result<Option<BufReader<Input>>> {
    Ok((!input.fill_buf()?.is_empty()).then_some(input))
}

/// Zeros may pad the file, as they do when it has been on tape.
fn next_gzip_member(ended: GzDecoder<BufReader<Input>>) -> io::Result<Option<GzDecoder<BufReader<Input>>>> {
    let mut input = ended.into_inner();
    while input.fill_buf()?.first() == Some(&0) {
        input.consume(1);
    }
    Ok(if_more(input)?.map(GzDecoder::new))
}

fn next_zlib_stream(ended: ZlibDecoder<BufReader<Input>>) -> io::Result<Option<ZlibDecoder<BufReader<Input>>>> {
    Ok(if_more(ended.into_inner())?.map(ZlibDecoder::new))
}

/// Input that must not run out. The LZ4 decoder would take that for the end of its frame.
struct Unending(BufReader<Input>);

impl Read for Unending {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::new(io::ErrorKind::InvalidData, "it ends within a frame")),
            count => Ok(count),
        }
    }
}

type Lz4Frame = lz4_flex::frame::FrameDecoder<Unending>;

fn lz4_frame(input: BufReader<Input>) -> Lz4Frame {
    Lz4Frame::new(Unending(input))
}

fn next_lz4_frame(ended: Lz4Frame) -> io::Result<Option<Lz4Frame>> {
    Ok(if_more(ended.into_inner().0)?.map(lz4_frame))
}

pub(crate) enum Gunzipped {
    /// Where the text lies in the buffer.
    Whole(std::ops::Range<usize>),
    Stream(Input),
}

/// Inflates a gzip file of this size at once if it is small and has one member. Anything else is streamed.
pub(crate) fn gunzip(mut input: impl Read + Send + 'static, size: u64, buffer: &mut Vec<u8>) -> io::Result<Gunzipped> {
    if size > MAX_INFLATED_AT_ONCE as u64 / 4 {
        return Codec::Gzip.decoder(input).map(Gunzipped::Stream);
    }
    let size = size as usize;
    buffer.resize(buffer.len().max(size), 0);
    input.read_exact(&mut buffer[..size])?;
    if let Some([a, b, c, d]) = buffer[..size].last_chunk().copied() {
        let length = u32::from_le_bytes([a, b, c, d]) as usize;
        // libdeflate stops after one member. If that is as long as the last, the next would follow these four bytes.
        let may_go_on = || memchr::memmem::find(&buffer[..size], &[a, b, c, d, 0x1f]).is_some();
        if (1..=MAX_INFLATED_AT_ONCE.min(MAX_DEFLATE_RATIO * size)).contains(&length) && !may_go_on() {
            if buffer.len() <= size + length {
                // With some to spare for the next file, and without copying what the last one left.
                let mut larger = vec![0; size + length + length / 8 + 1];
                larger[..size].copy_from_slice(&buffer[..size]);
                *buffer = larger;
            }
            let (packed, text) = buffer.split_at_mut(size);
            if libdeflater::Decompressor::new().gzip_decompress(packed, &mut text[..length]) == Ok(length) {
                return Ok(Gunzipped::Whole(size..size + length));
            }
        }
    }
    Codec::Gzip.decoder(io::Cursor::new(buffer[..size].to_vec())).map(Gunzipped::Stream)
}

/// The error for a file that could not be read or decompressed.
pub(crate) fn failure(file: &File, codec: Option<Codec>, cause: io::Error) -> Error {
    cause.downcast::<Error>().unwrap_or_else(|cause| {
        let (location, format) = (&file.location, codec.map_or("text", Codec::name));
        Kind::HiveCursorError.error(format!("{location} is damaged, cut short or not {format}")).caused_by(cause)
    })
}
