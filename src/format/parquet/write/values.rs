//! The values of the page being filled: codes in a dictionary for as long as that pays, and plain after that.

use std::hash::BuildHasher;

use datafusion::arrow::array::{Array, AsArray, StringViewArray};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Float32Type, Float64Type, Int32Type, Int64Type, TimeUnit,
    TimestampMillisecondType, ToByteSlice,
};
use datafusion::parquet::basic::Encoding;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::bounds::Bounds;
use super::{DICTIONARY_BYTES, hybrid};

/// A page ends with this many rows, or about this many bytes.
pub(super) const PAGE_ROWS: usize = 20 << 10;
const PAGE_BYTES: usize = 512 << 10;
/// With a page's worth more, the codes still fit in 16 bits.
const MAX_ENTRIES: usize = (1 << 16) - PAGE_ROWS;

/// Adds the first rows of an array, at least one and at most a page's worth, and says how many.
pub(super) type Add = fn(&mut Values, &dyn Array) -> usize;

/// For the types that are written here.
pub(super) fn adder(ty: &DataType) -> Option<Add> {
    let add: Add = match ty {
        DataType::Int32 => |values, array| values.add_numbers::<Int32Type>(array, integers),
        DataType::Date32 => |values, array| values.add_numbers::<Date32Type>(array, integers),
        DataType::Int64 => |values, array| values.add_numbers::<Int64Type>(array, integers),
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            |values, array| values.add_numbers::<TimestampMillisecondType>(array, integers)
        }
        DataType::Float32 => |values, array| values.add_numbers::<Float32Type>(array, floats),
        DataType::Float64 => |values, array| values.add_numbers::<Float64Type>(array, floats),
        DataType::Utf8View => |values, array| values.add_texts(array.as_string_view()),
        _ => return None,
    };
    Some(add)
}

fn integers<T: Copy + Into<i64>>(numbers: &[T]) -> Bounds {
    let widen = |(least, greatest): (i64, i64), number: i64| (least.min(number), greatest.max(number));
    let (least, greatest) = numbers.iter().map(|number| (*number).into()).fold((i64::MAX, i64::MIN), widen);
    if least <= greatest { Bounds::Integers(least, greatest) } else { Bounds::None }
}

fn floats<T: Copy + Into<f64>>(numbers: &[T]) -> Bounds {
    let (mut least, mut greatest) = (f64::INFINITY, f64::NEG_INFINITY);
    for number in numbers.iter().map(|number| (*number).into()) {
        // Both tests are false for NaN.
        (least, greatest) =
            (if number < least { number } else { least }, if number > greatest { number } else { greatest });
    }
    Bounds::Floats(least, greatest, numbers.iter().filter(|number| (**number).into().is_nan()).count() as u64)
}

/// The different values of a chunk.
#[derive(Default)]
pub(super) struct Dictionary {
    /// Each in the plain encoding, and where it ends there.
    pub plain: Vec<u8>,
    pub ends: Vec<u32>,
    hasher: RandomState,
    /// The code of each number's bits, or of each text's hash.
    codes: HashTable<(u64, u16)>,
    /// For each text, whether the page's bounds have taken it in.
    is_bounded: Vec<bool>,
}

impl Dictionary {
    fn entry(&self, code: u16) -> &[u8] {
        let start = usize::from(code).checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.plain[start as usize..self.ends[usize::from(code)] as usize]
    }

    fn is_full(&self) -> bool {
        self.plain.len() >= DICTIONARY_BYTES || self.ends.len() >= MAX_ENTRIES
    }

    #[inline(always)]
    fn code(&mut self, key: u64, is_same: impl Fn(&Self, u16) -> bool, write: impl FnOnce(&mut Vec<u8>)) -> u16 {
        let hash = self.hasher.hash_one(key);
        if let Some((_, code)) = self.codes.find(hash, |(other, code)| *other == key && is_same(self, *code)) {
            return *code;
        }
        let code = self.ends.len() as u16;
        write(&mut self.plain);
        self.ends.push(self.plain.len() as u32);
        self.is_bounded.push(false);
        self.codes.insert_unique(hash, (key, code), |(key, _)| self.hasher.hash_one(*key));
        code
    }
}

#[derive(Default)]
pub(super) struct Values {
    pub dictionary: Dictionary,
    /// Whether an earlier page has codes.
    pub needs_dictionary: bool,
    is_plain: bool,
    codes: Vec<u16>,
    plain: Vec<u8>,
    bounds: Bounds,
}

impl Values {
    fn add_numbers<T: ArrowPrimitiveType>(&mut self, array: &dyn Array, bounds: fn(&[T::Native]) -> Bounds) -> usize {
        let all: &[T::Native] = array.as_primitive::<T>().values();
        let present: Vec<_>;
        let numbers = match array.nulls() {
            Some(nulls) => {
                present = nulls.valid_indices().map(|row| all[row]).collect();
                &present[..]
            }
            None => all,
        };
        self.bounds.widen(bounds(numbers));
        if self.is_plain {
            self.plain.extend_from_slice(numbers.to_byte_slice());
        } else {
            self.codes.extend(numbers.iter().map(|number| {
                let (bytes, mut bits) = (number.to_byte_slice(), [0; 8]);
                bits[..bytes.len()].copy_from_slice(bytes);
                self.dictionary.code(u64::from_le_bytes(bits), |_, _| true, |out| out.extend_from_slice(bytes))
            }));
        }
        array.len()
    }

    fn add_texts(&mut self, array: &StringViewArray) -> usize {
        let (mut rows, mut bounds) = (0, None::<(&str, &str)>);
        for text in array {
            rows += 1;
            let Some(text) = text else { continue };
            let write = |out: &mut Vec<u8>| {
                out.extend_from_slice(&(text.len() as u32).to_le_bytes());
                out.extend_from_slice(text.as_bytes());
            };
            if self.is_plain {
                write(&mut self.plain);
            } else {
                let is_same = |dictionary: &Dictionary, code| dictionary.entry(code)[4..] == *text.as_bytes();
                let code = self.dictionary.code(self.dictionary.hasher.hash_one(text.as_bytes()), is_same, write);
                self.codes.push(code);
                if std::mem::replace(&mut self.dictionary.is_bounded[usize::from(code)], true) {
                    continue;
                }
            }
            match &mut bounds {
                Some((least, _)) if is_less(text, least) => *least = text,
                Some((_, greatest)) if is_less(greatest, text) => *greatest = text,
                Some(_) => {}
                None => bounds = Some((text, text)),
            }
            if self.is_page_full() {
                break;
            }
        }
        self.bounds
            .widen(bounds.map_or(Bounds::None, |(least, greatest)| Bounds::Texts(least.into(), greatest.into())));
        rows
    }

    pub fn is_page_full(&self) -> bool {
        if self.is_plain { self.plain.len() >= PAGE_BYTES } else { self.dictionary.is_full() }
    }

    pub fn memory(&self) -> usize {
        let Dictionary { plain, ends, codes, .. } = &self.dictionary;
        plain.capacity()
            + 5 * ends.capacity()
            + codes.allocation_size()
            + 2 * self.codes.capacity()
            + self.plain.capacity()
    }

    /// Appends the page's values, and starts the next page.
    pub fn end_page(&mut self, out: &mut Vec<u8>) -> (Encoding, Bounds) {
        // A dictionary of values that hardly repeat only adds to their size.
        if !self.is_plain && !self.needs_dictionary && 10 * self.dictionary.ends.len() > 9 * self.codes.len() {
            self.codes.drain(..).for_each(|code| out.extend_from_slice(self.dictionary.entry(code)));
            (self.dictionary, self.is_plain) = (Dictionary::default(), true);
        }
        // So does an empty one, after a first page of NULLs.
        self.is_plain |= self.dictionary.ends.is_empty();
        let encoding = if self.is_plain { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY };
        out.append(&mut self.plain);
        if !self.is_plain {
            let width = self.dictionary.ends.len().next_power_of_two().ilog2().max(1);
            out.push(width as u8);
            hybrid::encode(&self.codes, width as usize, out);
            self.codes.clear();
            self.dictionary.is_bounded.fill(false);
            (self.needs_dictionary, self.is_plain) = (true, self.dictionary.is_full());
        }
        (encoding, std::mem::take(&mut self.bounds))
    }
}

/// Most texts differ in their first eight bytes, which are compared without a call.
#[inline(always)]
fn is_less(a: &str, b: &str) -> bool {
    match a.as_bytes().first_chunk().zip(b.as_bytes().first_chunk()) {
        Some((a, b)) if a != b => u64::from_be_bytes(*a) < u64::from_be_bytes(*b),
        _ => a < b,
    }
}
