//! Builds string views with one load for a short value, and one test of UTF-8 for a whole array of ASCII.

use datafusion::arrow::array::{BinaryViewArray, StringViewArray, make_view};
use datafusion::arrow::buffer::{Buffer, NullBuffer};

/// The most bytes that a view holds itself.
const INLINE: usize = 12;
/// Values up to this long are read together with what follows them.
const WINDOW: usize = 48;
const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);

/// For each length, the bits of a view that hold the value.
const VALUE_BITS: [u128; INLINE + 1] = {
    let (mut bits, mut length) = ([0; INLINE + 1], 0);
    while length <= INLINE {
        bits[length] = ((1 << (8 * length)) - 1) << 32;
        length += 1;
    }
    bits
};

/// Whether an inline value is UTF-8, or a long one starts with a character.
///
/// Long values lie end to end, so if their data is UTF-8 and each starts with a character, each is UTF-8.
fn starts_text(view: &u128) -> bool {
    let (bytes, length) = (view.to_le_bytes(), *view as u32 as usize);
    match bytes.get(4..4 + length) {
        Some(inline) => view & HIGH_BITS == 0 || str::from_utf8(inline).is_ok(),
        None => bytes[4] & 0xc0 != 0x80,
    }
}

/// Every view is well formed and lies within `data`, so long as that stays under 4 GiB.
pub(crate) struct Views {
    views: Vec<u128>,
    data: Vec<u8>,
    /// The bits of all the inline views.
    inline_bits: u128,
}

impl Views {
    pub(crate) fn with_capacity(count: usize) -> Self {
        Self { views: Vec::with_capacity(count), data: Vec::new(), inline_bits: 0 }
    }

    /// With room for values of these lengths, so that none is ever moved.
    pub(crate) fn for_lengths(lengths: impl ExactSizeIterator<Item = u32>) -> Self {
        let views = Vec::with_capacity(lengths.len());
        let long = lengths.fold(0_u32, |sum, length| sum.wrapping_add(if length > INLINE as u32 { length } else { 0 }));
        Self { views, data: Vec::with_capacity(if long > 0 { long as usize + WINDOW } else { 0 }), inline_bits: 0 }
    }

    /// Adds the first `length` of these bytes. It is faster if more follow them.
    #[inline(always)]
    pub(crate) fn push(&mut self, bytes: &[u8], length: usize) {
        let Some(window) = bytes.first_chunk::<WINDOW>().filter(|_| length <= WINDOW) else {
            return self.push_exactly(bytes.get(..length).unwrap_or(bytes));
        };
        let head = u128::from_le_bytes(window.as_chunks().0[0]) << 32;
        let view = if let Some(bits) = VALUE_BITS.get(length) {
            self.inline_bits |= head & bits;
            head & bits
        } else {
            // Copying a fixed size needs no call.
            let offset = self.make_room(length);
            self.data.extend_from_slice(window);
            self.data.truncate(offset + length);
            head & VALUE_BITS[4] | (offset as u128) << 96
        };
        self.views.push(view | length as u128);
    }

    /// Gives the offset of the next long value. The first is taken as a guide to the rest.
    #[inline(always)]
    fn make_room(&mut self, length: usize) -> usize {
        if self.data.capacity() == 0 {
            self.data.reserve(length.min(2 * WINDOW) * (self.views.capacity() - self.views.len()) + WINDOW);
        }
        self.data.len()
    }

    #[inline(always)]
    pub(crate) fn push_empty(&mut self) {
        self.views.push(0);
    }

    fn push_exactly(&mut self, value: &[u8]) {
        let view = make_view(value, 0, self.data.len() as u32);
        if value.len() <= INLINE {
            self.inline_bits |= view;
        } else {
            self.make_room(value.len());
            self.data.extend_from_slice(value);
        }
        self.views.push(view);
    }

    /// Strings that stay where they are, each given by its offset and length. `None` unless all the bytes are ASCII.
    pub(crate) fn in_place(data: Buffer, spans: impl ExactSizeIterator<Item = (u32, u32)>) -> Option<StringViewArray> {
        let bytes = Some(data.as_slice()).filter(|bytes| bytes.is_ascii())?;
        let mut views = Vec::with_capacity(spans.len());
        for (offset, length) in spans {
            let rest = bytes.get(offset as usize..)?;
            let value = rest.get(..length as usize)?;
            views.push(match rest.first_chunk() {
                Some(head) if value.len() > INLINE => {
                    u128::from(offset) << 96 | u128::from(u32::from_le_bytes(*head)) << 32 | u128::from(length)
                }
                _ => make_view(value, 0, offset),
            });
        }
        // SAFETY: each view is made from bytes of `data`, and any run of ASCII is UTF-8.
        Some(unsafe { StringViewArray::new_unchecked(views.into(), [data].into(), None) })
    }

    pub(crate) fn into_binary(self, nulls: Option<NullBuffer>) -> BinaryViewArray {
        assert!(u32::try_from(self.data.len()).is_ok(), "a block is far smaller");
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == self.views.len()), "one bit a value");
        let buffers = if self.data.is_empty() { vec![] } else { vec![Buffer::from_vec(self.data)] };
        // SAFETY: `push` makes each view from the bytes that it stands for, and pads inline ones with zeros.
        unsafe { BinaryViewArray::new_unchecked(self.views.into(), buffers.into(), nulls) }
    }

    /// The values as text, or as bytes if one of them is not UTF-8.
    pub(crate) fn into_text(self, nulls: Option<NullBuffer>) -> Result<StringViewArray, BinaryViewArray> {
        let is_ascii = self.inline_bits & HIGH_BITS == 0 && self.data.is_ascii();
        let is_text = is_ascii || simdutf8::basic::from_utf8(&self.data).is_ok() && self.views.iter().all(starts_text);
        let array = self.into_binary(nulls);
        if is_text {
            // SAFETY: every value has just been found to be UTF-8.
            Ok(unsafe { array.to_string_view_unchecked() })
        } else {
            Err(array)
        }
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::Array;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn views_in_place_are_valid_or_refused(text in "[a-z]{0,60}é?", offset in 0..40_u32, length in 0..30_u32) {
            let array = Views::in_place(Buffer::from(text.as_bytes()), [(offset, length)].into_iter());
            let expected = text.get(offset as usize..(offset + length) as usize).filter(|_| text.is_ascii());
            prop_assert!(array.iter().all(|array| array.to_data().validate_full().is_ok()));
            prop_assert_eq!(array.as_ref().map(|array| array.value(0)), expected);
        }

        #[test]
        fn views_are_valid_and_hold_their_bytes(
            text in "[a-z]{0,90}[aé日]{0,3}|[é日]{0,40}",
            cuts in prop::collection::vec((0..100_usize, 0..60_usize), 0..8),
        ) {
            let (mut views, mut values) = (Views::with_capacity(cuts.len()), Vec::new());
            for (start, length) in cuts {
                let tail = &text.as_bytes()[start.min(text.len())..];
                views.push(tail, length.min(tail.len()));
                values.push(&tail[..length.min(tail.len())]);
            }
            let expected: Result<Vec<&str>, _> = values.iter().map(|value| str::from_utf8(value)).collect();
            match (views.into_text(None), expected) {
                (Ok(array), Ok(expected)) => {
                    prop_assert!(array.to_data().validate_full().is_ok());
                    prop_assert_eq!(array, StringViewArray::from(expected));
                }
                (Err(array), Err(_)) => prop_assert_eq!(array, BinaryViewArray::from(values)),
                _ => prop_assert!(false, "the two disagree on whether it is UTF-8"),
            }
        }
    }
}
