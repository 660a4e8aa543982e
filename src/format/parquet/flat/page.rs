//! One decompressed data page: which of its rows are NULL, and the values of the others.

use bytes::Bytes;
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::parquet::basic::Encoding;
use datafusion::parquet::column::page::Page as Stored;

use super::codes::Codes;
use super::picks::Picks;
use super::plain::{Layout, Plain};
use crate::format::codec::snappy;

pub(super) struct Page {
    pub values: Values,
    presence: Option<Presence>,
}

pub(super) enum Values {
    /// Positions in the column's dictionary.
    Coded(Codes),
    Plain(Plain),
}

/// For each 64 rows, those that have a value, and how many values come before them.
struct Presence {
    flags: BooleanBuffer,
    words: Vec<(u64, u32)>,
}

impl Page {
    /// `None` if it is damaged.
    pub(super) fn parse(stored: Stored, layout: Layout, is_nullable: bool, is_snappy: bool) -> Option<Self> {
        let (rows, encoding) = (stored.num_values() as usize, stored.encoding());
        let mut bytes = expanded(stored.buffer().clone(), is_snappy && matches!(stored, Stored::DataPage { .. }))?;
        let levels = match stored {
            Stored::DictionaryPage { .. } => return None,
            Stored::DataPage { .. } if !is_nullable => None,
            Stored::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                Some(Codes::parse(sized_front(&mut bytes)?, 1, rows)?)
            }
            Stored::DataPage { .. } => Some(Codes::bits(front(&mut bytes, rows.div_ceil(8))?, rows)?),
            Stored::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, is_compressed, .. } => {
                front(&mut bytes, rep_levels_byte_len as usize)?;
                let levels = front(&mut bytes, def_levels_byte_len as usize)?;
                bytes = expanded(bytes, is_snappy && is_compressed)?;
                if is_nullable { Some(Codes::parse(levels, 1, rows)?) } else { None }
            }
        };
        let flags = levels.and_then(|levels| levels.flags());
        let count = flags.as_ref().map_or(rows, BooleanBuffer::count_set_bits);
        let values = match (encoding, layout) {
            _ if count == 0 => Values::Plain(Plain::parse(bytes, layout, 0)?),
            (Encoding::PLAIN, Layout::Boolean) => Values::Coded(Codes::bits(bytes, count)?),
            (Encoding::RLE, Layout::Boolean) => Values::Coded(Codes::parse(sized_front(&mut bytes)?, 1, count)?),
            (_, Layout::Boolean) => return None,
            (Encoding::PLAIN, _) => Values::Plain(Plain::parse(bytes, layout, count)?),
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, _) => {
                let width = *front(&mut bytes, 1)?.first()?;
                Values::Coded(Codes::parse(bytes, width, count)?)
            }
            _ => return None,
        };
        Some(Self { values, presence: flags.map(Presence::new) })
    }

    /// Where the values of these rows are, and which of the rows have none.
    pub(super) fn locate(&self, rows: Picks) -> (Picks, Option<NullBuffer>) {
        let Some(presence) = &self.presence else { return (rows, None) };
        let (values, flags) = match rows {
            Picks::Span(span) => {
                let flags = presence.flags.slice(span.start as usize, span.len());
                let first = presence.values_before(span.start);
                (Picks::Span(first..first + flags.count_set_bits() as u32), flags)
            }
            Picks::Listed(rows) => {
                let flags = BooleanBuffer::collect_bool(rows.len(), |at| presence.flags.value(rows[at] as usize));
                (Picks::Listed(flags.set_indices().map(|at| presence.values_before(rows[at])).collect()), flags)
            }
        };
        (values, Some(NullBuffer::new(flags)).filter(|nulls| nulls.null_count() > 0))
    }
}

impl Presence {
    fn new(flags: BooleanBuffer) -> Self {
        let count = |before: &mut u32, word: u64| Some((word, std::mem::replace(before, *before + word.count_ones())));
        let words = flags.bit_chunks().iter_padded().scan(0, count).collect();
        Self { flags, words }
    }

    fn values_before(&self, row: u32) -> u32 {
        let in_word = |(word, before): &(u64, u32)| before + (word & ((1 << (row % 64)) - 1)).count_ones();
        self.words.get(row as usize / 64).map_or(0, in_word)
    }
}

pub(super) fn expanded(bytes: Bytes, is_snappy: bool) -> Option<Bytes> {
    if is_snappy && !bytes.is_empty() { snappy::decompress(&bytes, usize::MAX).map(Bytes::from) } else { Some(bytes) }
}

fn front(bytes: &mut Bytes, length: usize) -> Option<Bytes> {
    (length <= bytes.len()).then(|| bytes.split_to(length))
}

/// Takes bytes that follow their own length.
fn sized_front(bytes: &mut Bytes) -> Option<Bytes> {
    let length = u32::from_le_bytes(*front(bytes, 4)?.first_chunk()?);
    front(bytes, length as usize)
}
