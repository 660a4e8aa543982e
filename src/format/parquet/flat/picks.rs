//! Which rows of a row group, or which values of a page, are wanted.

use std::ops::Range;

use datafusion::arrow::buffer::BooleanBuffer;

/// Positions, in ascending order.
#[derive(Clone, Debug)]
pub(super) enum Picks {
    Span(Range<u32>),
    Listed(Vec<u32>),
}

impl Picks {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Span(span) => span.len(),
            Self::Listed(listed) => listed.len(),
        }
    }

    /// The first that is not before `start`.
    pub(super) fn first_from(&self, start: u32) -> Option<u32> {
        match self {
            Self::Span(span) => (span.start.max(start)..span.end).next(),
            Self::Listed(listed) => listed.get(listed.partition_point(|at| *at < start)).copied(),
        }
    }

    /// Those in a range, counted from its start.
    pub(super) fn within(&self, range: &Range<u32>) -> Self {
        match self {
            Self::Span(span) => {
                let place = |at: u32| at.clamp(range.start, range.end) - range.start;
                Self::Span(place(span.start)..place(span.end))
            }
            Self::Listed(listed) => {
                let [start, end] = [range.start, range.end].map(|bound| listed.partition_point(|at| *at < bound));
                Self::Listed(listed[start..end].iter().map(|at| at - range.start).collect())
            }
        }
    }

    #[inline]
    pub(super) fn map<T>(&self, mut value: impl FnMut(usize) -> T) -> Vec<T> {
        match self {
            Self::Span(span) => span.clone().map(|at| value(at as usize)).collect(),
            Self::Listed(listed) => listed.iter().map(|at| value(*at as usize)).collect(),
        }
    }

    /// Keeps those whose bit is set. There is one bit for each.
    pub(super) fn retain(&mut self, kept: &BooleanBuffer) {
        let count = kept.count_set_bits();
        if count == self.len() {
            return;
        }
        let mut left = Vec::with_capacity(count);
        match self {
            Self::Span(span) => left.extend(kept.set_indices_u32().map(|at| span.start + at)),
            Self::Listed(listed) => left.extend(kept.set_indices().map(|at| listed[at])),
        }
        *self = Self::Listed(left);
    }
}
