//! The few loops that need `unsafe`, behind safe functions. Each is tested against the plain reading of the same bytes.
#![expect(unsafe_code, reason = "SIMD intrinsics, and string views that are checked once for a whole array")]

mod dispatch;
mod lanes;
mod masks;
mod views;

pub(crate) use dispatch::accelerated;
pub(crate) use masks::{Stops, Tokens};
pub(in crate::format) use views::Views;
