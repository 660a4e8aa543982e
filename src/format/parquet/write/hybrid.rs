//! Parquet's mix of repeated and bit-packed numbers, in which it stores levels and dictionary codes.

use integer_encoding::VarInt;

/// Numbers are packed eight at a time.
const GROUP: usize = 8;
/// Fewer equal numbers than this are cheaper packed.
const MIN_RUN: usize = 2 * GROUP;
/// Java's writer packs no more groups than this behind one header, so every reader copes with it.
const MAX_GROUPS: usize = 63;

/// Appends one number so many times. It has `width` bits, from 1 to 16.
pub(super) fn repeat(number: u16, count: usize, width: usize, out: &mut Vec<u8>) {
    let mut header = [0; 10];
    let length = (count << 1).encode_var(&mut header);
    out.extend_from_slice(&header[..length]);
    out.extend_from_slice(&number.to_le_bytes()[..width.div_ceil(8)]);
}

/// Appends numbers of `width` bits each.
pub(super) fn encode(mut numbers: &[u16], width: usize, out: &mut Vec<u8>) {
    let starts_run = |numbers: &[u16]| numbers.first_chunk::<MIN_RUN>().is_some_and(|run| *run == [run[0]; MIN_RUN]);
    while let Some(first) = numbers.first() {
        if starts_run(numbers) {
            let count = numbers.iter().take_while(|number| *number == first).count();
            repeat(*first, count, width, out);
            numbers = &numbers[count..];
            continue;
        }
        let (header, mut groups) = (out.len(), 0);
        out.push(0);
        while groups < MAX_GROUPS && !numbers.is_empty() && !starts_run(numbers) {
            let padded = || std::array::from_fn(|at| numbers.get(at).copied().unwrap_or(0));
            pack(numbers.first_chunk().copied().unwrap_or_else(padded), width, out);
            (numbers, groups) = (numbers.get(GROUP..).unwrap_or_default(), groups + 1);
        }
        out[header] = (groups << 1 | 1) as u8;
    }
}

#[inline(always)]
fn pack(group: [u16; GROUP], width: usize, out: &mut Vec<u8>) {
    let half = |numbers: &[u16]| numbers.iter().rev().fold(0, |bits, number| bits << width | u64::from(*number));
    let (bits, end) = (u128::from(half(&group[..4])) | u128::from(half(&group[4..])) << (4 * width), out.len() + width);
    out.extend_from_slice(&bits.to_le_bytes());
    out.truncate(end);
}
