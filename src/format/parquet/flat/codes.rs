//! Parquet's mix of repeated and bit-packed runs, in which it keeps dictionary codes, booleans and NULL flags.

use std::ops::Range;

use bytes::Bytes;
use datafusion::arrow::array::BooleanBufferBuilder;
use datafusion::arrow::buffer::BooleanBuffer;
use integer_encoding::VarInt;

use super::picks::Picks;

/// When more than one value in this many is wanted, unpacking them all is faster than finding each.
const DENSE: usize = 5;
/// Room for eight values of up to 20 bits, and for a whole word to be loaded at the last.
const WINDOW: usize = 24;

/// A page's runs, any of which can be read at any time.
pub(super) struct Codes {
    bytes: Bytes,
    width: usize,
    runs: Vec<(Range<usize>, Run)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Run {
    Repeated(u32),
    /// From this byte on.
    Packed(usize),
}

impl Codes {
    /// `None` unless the bytes hold `count` values.
    pub(super) fn parse(bytes: Bytes, width: u8, count: usize) -> Option<Self> {
        let (width, mut runs, mut at, mut done) = (usize::from(width), Vec::new(), 0, 0);
        while done < count {
            let (header, length) = u32::decode_var(bytes.get(at..)?).filter(|_| width <= 32)?;
            let (rest, size, is_packed) = (bytes.get(at + length..)?, header as usize >> 1, header & 1 == 1);
            let values = (if is_packed { 8 * size } else { size }).min(count - done);
            let (run, used) = if is_packed {
                (Run::Packed(at + length), rest.get(..(values * width).div_ceil(8))?)
            } else {
                let value = rest.get(..width.div_ceil(8))?;
                (Run::Repeated(value.iter().rfold(0, |value, byte| value << 8 | u32::from(*byte))), value)
            };
            runs.push((done..done + values, run));
            (at, done) = (at + length + used.len(), done + values);
        }
        Some(Self { bytes, width, runs })
    }

    /// Bits with no headers among them.
    pub(super) fn bits(bytes: Bytes, count: usize) -> Option<Self> {
        (bytes.len() >= count.div_ceil(8)).then(|| Self { bytes, width: 1, runs: vec![(0..count, Run::Packed(0))] })
    }

    /// Values of one bit, unless all are set.
    pub(super) fn flags(&self) -> Option<BooleanBuffer> {
        if self.runs.iter().all(|(_, run)| *run == Run::Repeated(1)) {
            return None;
        }
        let mut flags = BooleanBufferBuilder::new(self.runs.last()?.0.end);
        for (span, run) in &self.runs {
            match *run {
                Run::Repeated(value) => flags.append_n(span.len(), value == 1),
                Run::Packed(start) => flags.append_packed_range(0..span.len(), &self.bytes[start..]),
            }
        }
        Some(flags.finish()).filter(|flags| flags.count_set_bits() < flags.len())
    }

    pub(super) fn read(&self, picks: &Picks) -> Vec<u32> {
        let listed = match picks {
            Picks::Span(span) => return self.span(span.start as usize..span.end as usize),
            Picks::Listed(listed) => listed.as_slice(),
        };
        let Some((&first, &last)) = listed.first().zip(listed.last()) else { return Vec::new() };
        let span = first as usize..last as usize + 1;
        if listed.len() * DENSE > span.len() {
            let all = self.span(span);
            return listed.iter().map(|at| all[(at - first) as usize]).collect();
        }
        let mut runs = self.runs_from(span.start);
        picks.map(|at| {
            while let [(span, _), later @ ..] = runs
                && span.end <= at
            {
                runs = later;
            }
            match runs.first() {
                Some((_, Run::Repeated(value))) => *value,
                Some((span, Run::Packed(start))) => self.unpack_one(*start, at - span.start),
                None => 0,
            }
        })
    }

    fn runs_from(&self, first: usize) -> &[(Range<usize>, Run)] {
        &self.runs[self.runs.partition_point(|(span, _)| span.end <= first)..]
    }

    fn span(&self, wanted: Range<usize>) -> Vec<u32> {
        let mut codes = vec![0; wanted.len()];
        for (span, run) in self.runs_from(wanted.start).iter().take_while(|(span, _)| span.start < wanted.end) {
            let (first, end) = (span.start.max(wanted.start), span.end.min(wanted.end));
            let out = &mut codes[first - wanted.start..end - wanted.start];
            match *run {
                Run::Repeated(value) => out.fill(value),
                Run::Packed(start) => self.unpack(start, first - span.start, out),
            }
        }
        codes
    }

    /// Eight values start on a byte, and are unpacked together.
    fn unpack(&self, start: usize, first: usize, out: &mut [u32]) {
        macro_rules! by_width {
            ($groups:expr, $bytes:expr, $($width:literal)*) => {
                match self.width { $($width => unpack_groups::<$width>($bytes, $groups),)* _ => 0 }
            };
        }
        let head = (first.next_multiple_of(8) - first).min(out.len());
        let bytes = self.bytes.get(start + first.div_ceil(8) * self.width..).unwrap_or_default();
        let groups = out[head..].as_chunks_mut().0;
        let done = by_width!(groups, bytes, 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
        for at in (0..head).chain(head + 8 * done..out.len()) {
            out[at] = self.unpack_one(start, first + at);
        }
    }

    #[inline]
    fn unpack_one(&self, start: usize, at: usize) -> u32 {
        let bit = at * self.width;
        let rest = self.bytes.get(start + bit / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        (word >> (bit % 8) & ((1 << self.width) - 1)) as u32
    }
}

/// Gives how many groups it filled: it stops near the end of the bytes.
fn unpack_groups<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) -> usize {
    for (done, group) in groups.iter_mut().enumerate() {
        let Some(window) = bytes.get(done * WIDTH..).and_then(<[u8]>::first_chunk::<WINDOW>) else { return done };
        for (at, code) in group.iter_mut().enumerate() {
            let word = window[at * WIDTH / 8..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word));
            *code = word >> (at * WIDTH % 8) & ((1 << WIDTH) - 1);
        }
    }
    groups.len()
}
