//! Finds the bytes that give a block its structure, and lists their positions.

use super::dispatch::{Instructions, Pass};
use super::lanes::Lanes;

/// How many chunks are taken between two tests for room in a list.
const RUN: usize = 64;

/// The end of a list, with room for every byte of a run of chunks.
struct Room<'a> {
    entries: &'a mut [u32; (RUN + 1) * 64],
    count: usize,
}

impl<'a> Room<'a> {
    #[inline(always)]
    fn after(count: usize, list: &'a mut Vec<u32>) -> Self {
        if list.len() < count + (RUN + 1) * 64 {
            list.resize(count + count / 4 + (RUN + 1) * 64, 0);
        }
        Self { entries: &mut list[count..].as_chunks_mut().0[0], count: 0 }
    }

    /// Adds an entry for each set bit, and gives the place to write them. What follows them there may be junk.
    #[inline(always)]
    fn add(&mut self, mask: u64) -> &mut [u32; 64] {
        let start = self.count % (RUN * 64);
        self.count += mask.count_ones() as usize;
        &mut self.entries[start..start + 64].as_chunks_mut().0[0]
    }
}

/// The bytes after the last whole chunk, then zeros.
fn padded(rest: &[u8]) -> [u8; 64] {
    let mut chunk = [0; 64];
    chunk[..rest.len()].copy_from_slice(rest);
    chunk
}

/// A bit for each byte that interrupts a JSON string: a quote, a backslash, a control character, or the block's end.
#[derive(Clone, Default)]
pub(crate) struct Stops(Vec<u8>);

impl Stops {
    /// How many bytes a [window](Self::window) is sure to cover.
    pub(crate) const WINDOW: usize = 56;

    pub(crate) fn find(&mut self, bytes: &[u8]) {
        Instructions::run_best(self, bytes);
    }

    pub(crate) fn bits(&self) -> &[u8] {
        &self.0
    }

    /// The stops from a position on, lowest bit first.
    #[inline(always)]
    pub(crate) fn window(bits: &[u8], from: usize) -> u64 {
        let word = bits.get(from / 8..from / 8 + 8).and_then(|word| word.try_into().ok());
        word.map_or(u64::MAX, |word| u64::from_le_bytes(word) >> (from % 8))
    }

    /// The first stop from a position on.
    #[inline(always)]
    pub(crate) fn next(bits: &[u8], from: usize) -> usize {
        let window = Self::window(bits, from);
        if window != 0 {
            return from + window.trailing_zeros() as usize;
        }
        let mut at = from / 8 * 8;
        for word in bits.get(from / 8 + 8..).unwrap_or_default().as_chunks().0 {
            at += 64;
            if *word != [0; 8] {
                return at + u64::from_le_bytes(*word).trailing_zeros() as usize;
            }
        }
        at + 64
    }
}

impl Pass for Stops {
    #[inline(always)]
    unsafe fn run<L: Lanes>(&mut self, bytes: &[u8]) {
        let (chunks, rest) = bytes.as_chunks::<64>();
        let last = [padded(rest), [0; 64]];
        self.0.resize((chunks.len() + last.len()) * 8, 0);
        let (words, last_words) = self.0.as_chunks_mut::<8>().0.split_at_mut(chunks.len());
        for (chunks, words) in [(chunks, words), (&last[..], last_words)] {
            for (chunk, word) in chunks.iter().zip(words) {
                // SAFETY: the caller vouches for the instructions.
                let lanes = unsafe { L::load(chunk) };
                *word = (lanes.equal(b'"') | lanes.equal(b'\\') | lanes.controls()).to_le_bytes();
            }
        }
    }
}

/// The positions of the delimiters, line breaks, quotes and escapes in a block of delimited text.
#[derive(Clone, Default)]
pub(crate) struct Tokens {
    delimiter: u8,
    specials: [u8; 2],
    /// Both lists have room beyond their counts, so that whole groups can be written without a test.
    positions: Vec<u32>,
    position_count: usize,
    breaks: Vec<u32>,
    break_count: usize,
    has_returns: bool,
    has_specials: bool,
}

impl Tokens {
    /// `specials` are the bytes that quote or escape, if there are any.
    pub(crate) fn find(&mut self, bytes: &[u8], delimiter: u8, specials: [Option<u8>; 2]) {
        // A line feed is a token in any case.
        (self.delimiter, self.specials) = (delimiter, specials.map(|special| special.unwrap_or(b'\n')));
        Instructions::run_best(self, bytes);
    }

    /// Finds only the delimiters outside quotes, and the line breaks, if the quotes are tidy: each pair wraps a whole
    /// field, and there is no other quote, no line break in quotes and no escape. Says whether they are.
    pub(crate) fn find_outside_quotes(&mut self, bytes: &[u8], delimiter: u8, quote: u8, escape: Option<u8>) -> bool {
        (self.delimiter, self.specials) = (delimiter, [quote, escape.unwrap_or(b'\n')]);
        Instructions::run_best(&mut OutsideQuotes(self), bytes);
        !self.has_specials && ![delimiter, b'\n', b'\r'].contains(&quote)
    }

    /// Each token in order, after one that stands for the byte before the block: it is `u32::MAX`.
    pub(crate) fn positions(&self) -> &[u32] {
        &self.positions[..self.position_count]
    }

    /// Which of the positions are carriage returns or line feeds, the one before the block included.
    pub(crate) fn breaks(&self) -> &[u32] {
        &self.breaks[..self.break_count]
    }

    pub(crate) fn has_returns(&self) -> bool {
        self.has_returns
    }

    pub(crate) fn has_specials(&self) -> bool {
        self.has_specials
    }
}

impl Pass for Tokens {
    #[inline(always)]
    unsafe fn run<L: Lanes>(&mut self, bytes: &[u8]) {
        // SAFETY: the caller vouches for the instructions.
        unsafe { self.list::<L>(bytes, |edges, _, quotes, escapes| (edges | quotes | escapes, quotes | escapes)) }
    }
}

struct OutsideQuotes<'a>(&'a mut Tokens);

impl Pass for OutsideQuotes<'_> {
    #[inline(always)]
    unsafe fn run<L: Lanes>(&mut self, bytes: &[u8]) {
        // What the last byte of the chunk before was.
        let (mut was_inside, mut was_edge, mut was_closing) = (0_u64, 1, 0);
        let choose = |edges: u64, ends: u64, quotes: u64, escapes: u64| {
            // From each opening quote up to its closing one.
            let inside = [1, 2, 4, 8, 16, 32].iter().fold(quotes ^ was_inside, |odd, shift| odd ^ odd << shift);
            let (edges, opening, closing) = (edges & !inside, quotes & inside, quotes & !inside);
            let strays = opening & !(edges << 1 | was_edge) | (closing << 1 | was_closing) & !edges;
            (was_inside, was_edge, was_closing) = (inside >> 63, edges >> 63, closing >> 63);
            (edges | ends, strays | escapes | ends & inside)
        };
        // SAFETY: the caller vouches for the instructions.
        unsafe { self.0.list::<L>(bytes, choose) };
        self.0.has_specials |= was_inside != 0;
    }
}

impl Tokens {
    /// `choose` is given a chunk's delimiters with its line breaks, its line breaks alone, its quotes and its escapes.
    /// It gives the tokens, which must include the line breaks, and the bytes that count as special.
    ///
    /// # Safety
    /// The processor must have the instructions of `L`.
    #[inline(always)]
    unsafe fn list<L: Lanes>(&mut self, bytes: &[u8], mut choose: impl FnMut(u64, u64, u64, u64) -> (u64, u64)) {
        let (delimiter, [quote, escape]) = (self.delimiter, self.specials);
        Room::after(0, &mut self.positions).entries[0] = u32::MAX;
        Room::after(0, &mut self.breaks).entries[0] = 0;
        let (mut position_count, mut break_count, mut base, mut all_returns, mut all_specials) = (1, 1, 0, 0, 0);
        let (chunks, rest) = bytes.as_chunks::<64>();
        let last = [padded(rest)];
        for (run, within) in chunks.chunks(RUN).map(|run| (run, u64::MAX)).chain([(&last[..], (1 << rest.len()) - 1)]) {
            let mut positions = Room::after(position_count, &mut self.positions);
            let mut breaks = Room::after(break_count, &mut self.breaks);
            // Two short loops, so that each has all its values in registers.
            let mut masks = [[0; 2]; RUN];
            for (chunk, masks) in run.iter().zip(&mut masks) {
                // SAFETY: the caller vouches for the instructions.
                let lanes = unsafe { L::load(chunk) };
                let returns = lanes.equal(b'\r');
                let ends = lanes.equal(b'\n') | returns;
                let (edges, others) = (ends | lanes.equal(delimiter) & within, !ends & within);
                let (tokens, specials) = choose(edges, ends, lanes.equal(quote) & others, lanes.equal(escape) & others);
                (all_returns, all_specials) = (all_returns | returns, all_specials | specials);
                lanes.flatten(tokens, base, positions.add(tokens));
                (*masks, base) = ([tokens, ends], base + 64);
            }
            for [tokens, mut ends] in masks.iter().take(run.len()).copied() {
                for pair in breaks.add(ends).as_chunks_mut::<2>().0 {
                    for rank in pair {
                        *rank = position_count as u32 + (tokens & (!ends & ends.wrapping_sub(1))).count_ones();
                        ends &= ends.wrapping_sub(1);
                    }
                    if ends == 0 {
                        break;
                    }
                }
                position_count += tokens.count_ones() as usize;
            }
            break_count += breaks.count;
        }
        (self.position_count, self.break_count) = (position_count, break_count);
        (self.has_returns, self.has_specials) = (all_returns != 0, all_specials != 0);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn text() -> impl Strategy<Value = Vec<u8>> {
        let structure = || prop::sample::select(b"\0\x1f ,\"\\\r\n\xfe".as_slice());
        let sparse = prop_oneof![1 => structure(), 3 => any::<u8>()];
        let rare = prop_oneof![1 => structure(), 80 => Just(b'a')];
        prop_oneof![
            8 => prop::collection::vec(sparse, 0..300),
            8 => prop::collection::vec(structure(), 0..300),
            8 => prop::collection::vec(rare, 0..300),
            1 => prop::collection::vec(structure(), RUN * 64 - 70..RUN * 64 + 200),
            1 => Just(vec![b'\n'; 3 * RUN * 64]),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_instruction_set_finds_the_stops(bytes in text()) {
            for instructions in Instructions::BEST_FIRST {
                let mut stops = Stops::default();
                if instructions.run(&mut stops, &bytes) {
                    let is_stop = |at: &usize| bytes.get(*at).is_none_or(|byte| matches!(byte, b'"' | b'\\' | ..b' '));
                    for at in 0..bytes.len() + 200 {
                        prop_assert_eq!(Stops::window(stops.bits(), at) & 1 == 1, is_stop(&at), "{:?}", instructions);
                        prop_assert_eq!(Some(Stops::next(stops.bits(), at)), (at..).find(is_stop), "{:?}", instructions);
                    }
                }
            }
        }

        #[test]
        fn every_instruction_set_finds_the_tokens(
            bytes in text(),
            delimiter in prop::sample::select(b",\0\xfe".as_slice()),
            specials in prop::sample::select(vec![*b"\n\n", *b"\"\\", *b"\0\n"]),
        ) {
            let is_break = |byte: &u8| b"\r\n".contains(byte);
            let is_special = |byte: &u8| specials.contains(byte) && !is_break(byte);
            let found = (0..).zip(&bytes).filter(|(_, byte)| **byte == delimiter || is_break(byte) || is_special(byte));
            let positions: Vec<u32> = found.clone().map(|(at, _)| at).collect();
            let breaks: Vec<u32> = (1..).zip(found).filter(|(_, (_, byte))| is_break(byte)).map(|(n, _)| n).collect();
            for instructions in Instructions::BEST_FIRST {
                let mut tokens = Tokens { delimiter, specials, ..Tokens::default() };
                if instructions.run(&mut tokens, &bytes) {
                    prop_assert_eq!(&tokens.positions()[1..], &positions, "{:?}", instructions);
                    prop_assert_eq!(&tokens.breaks()[1..], &breaks, "{:?}", instructions);
                    prop_assert_eq!(tokens.has_returns(), bytes.contains(&b'\r'));
                    prop_assert_eq!(tokens.has_specials(), bytes.iter().any(is_special));
                }
            }
        }

        #[test]
        fn every_instruction_set_knows_tidy_quotes(
            text in r#"((a{0,40}|"[a,]{0,70}")[,\r\n]){0,9}([a,"\\\n]{1,3}\n)?((a|"a,")[,\n]){0,40}\n"#,
        ) {
            let field = regex::Regex::new(r#"([^,"\\\r\n]*|"[^"\\\r\n]*")[,\r\n]"#).unwrap();
            let ends: Vec<u32> = field.find_iter(&text).map(|found| found.end() as u32 - 1).collect();
            for instructions in Instructions::BEST_FIRST {
                let mut tokens = Tokens { delimiter: b',', specials: *b"\"\\", ..Tokens::default() };
                if instructions.run(&mut OutsideQuotes(&mut tokens), text.as_bytes()) {
                    prop_assert_eq!(tokens.has_specials(), !field.replace_all(&text, "").is_empty());
                    prop_assert!(tokens.has_specials() || tokens.positions()[1..] == ends, "{:?}", instructions);
                }
            }
        }
    }
}
