//! The least and greatest values of a page or a chunk, as Parquet's statistics have them.

use datafusion::parquet::basic::Type as Physical;
use datafusion::parquet::data_type::ByteArray;
use datafusion::parquet::file::statistics::{Statistics, ValueStatistics};

/// Longer text is cut, so that footers stay small.
const MAX_TEXT: usize = 64;

/// They leave out NaN, which has no place in the order.
#[derive(Clone, Default)]
pub(super) enum Bounds {
    #[default]
    None,
    Integers(i64, i64),
    /// With the number of NaNs. If there is nothing else, the least is the greater.
    Floats(f64, f64, u64),
    Texts(String, String),
}

impl Bounds {
    pub fn widen(&mut self, other: Self) {
        *self = match (std::mem::take(self), other) {
            (Self::Integers(a, b), Self::Integers(c, d)) => Self::Integers(a.min(c), b.max(d)),
            (Self::Floats(a, b, m), Self::Floats(c, d, n)) => Self::Floats(a.min(c), b.max(d), m + n),
            (Self::Texts(a, b), Self::Texts(c, d)) => Self::Texts(a.min(c), b.max(d)),
            (Self::None, only) | (only, _) => only,
        };
    }

    pub fn statistics(&self, physical: Physical, nulls: usize) -> Statistics {
        fn of<T>(bounds: Option<(T, T)>, nulls: usize, is_signed: bool) -> ValueStatistics<T> {
            let (least, greatest) = bounds.unzip();
            ValueStatistics::new(least, greatest, None, Some(nulls as u64), false)
                .with_backwards_compatible_min_max(is_signed)
        }
        let integers = if let Self::Integers(least, greatest) = *self { Some((least, greatest)) } else { None };
        // For readers that do not tell the zeros apart, a bound of zero covers both.
        let or_zero = |bound: f64, zero: f64| if bound == 0.0 { zero } else { bound };
        let (floats, nans) = match *self {
            Self::Floats(a, b, nans) => ((a <= b).then(|| (or_zero(a, -0.0), or_zero(b, 0.0))), Some(nans)),
            _ => (None, Some(0)),
        };
        match (physical, self) {
            (Physical::INT32, _) => Statistics::Int32(of(integers.map(|(a, b)| (a as i32, b as i32)), nulls, true)),
            (Physical::INT64, _) => Statistics::Int64(of(integers, nulls, true)),
            (Physical::FLOAT, _) => {
                Statistics::Float(of(floats.map(|(a, b)| (a as f32, b as f32)), nulls, false).with_nan_count(nans))
            }
            (Physical::DOUBLE, _) => Statistics::Double(of(floats, nulls, false).with_nan_count(nans)),
            (_, Self::Texts(least, greatest)) => {
                let (below, above) = (cut(least), cut_above(greatest));
                let bounds = (ByteArray::from(below), ByteArray::from(above.as_str()));
                let statistics = of(Some(bounds), nulls, false);
                Statistics::ByteArray(
                    statistics.with_min_is_exact(below == least).with_max_is_exact(above == *greatest),
                )
            }
            _ => Statistics::ByteArray(of(None, nulls, false)),
        }
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT)]
}

/// Short text that is no less than this.
fn cut_above(text: &str) -> String {
    let mut raised =
        cut(text).char_indices().rev().filter_map(|(at, last)| Some((at, char::from_u32(u32::from(last) + 1)?)));
    match raised.next() {
        Some((at, last)) if text.len() > MAX_TEXT => format!("{}{last}", &text[..at]),
        _ => text.to_owned(),
    }
}
