//! Arithmetic in a path, which follows SQL's types: exact unless a double takes part. `None` is a failure.

use std::cmp::Ordering;

use super::Method;
use crate::query::function::json::tree::Json;
use crate::types::MAX_DECIMAL_PRECISION;
use crate::types::number::{decimal_literal, decimal_to_double, divide_rounding, fits, pow10, rescale};

#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(i64),
    Decimal(i128, u8),
    Double(f64),
}

impl From<Number> for Json<'_> {
    fn from(number: Number) -> Self {
        match number {
            Number::Integer(value) => Self::Integer(value),
            Number::Decimal(digits, scale) => Self::Decimal(digits, scale),
            Number::Double(value) => Self::Double(value),
        }
    }
}

impl Number {
    pub fn of(json: &Json) -> Option<Self> {
        match *json {
            Json::Integer(value) => Some(Self::Integer(value)),
            Json::Decimal(digits, scale) => Some(Self::Decimal(digits, scale)),
            Json::Double(value) => Some(Self::Double(value)),
            _ => None,
        }
    }

    /// The length and value of the unsigned number that the text begins with.
    pub fn literal(text: &str) -> Option<(usize, Self)> {
        let digits_from = |at: usize| at + text[at..].bytes().take_while(u8::is_ascii_digit).count();
        let whole = digits_from(0);
        let mantissa = if text[whole..].starts_with('.') { digits_from(whole + 1) } else { whole };
        if let Some(exponent) = text[mantissa..].strip_prefix(['e', 'E']) {
            let end = digits_from(mantissa + 1 + usize::from(exponent.starts_with(['+', '-'])));
            return Some((end, Self::Double(text[..end].parse().ok()?)));
        }
        match mantissa == whole {
            true => Some((whole, Self::Integer(text[..whole].parse().ok()?))),
            false => {
                decimal_literal(&text[..mantissa]).map(|(digits, _, scale)| (mantissa, Self::Decimal(digits, scale)))
            }
        }
    }

    fn exact(self) -> Option<(i128, u8)> {
        match self {
            Self::Integer(value) => Some((value.into(), 0)),
            Self::Decimal(digits, scale) => Some((digits, scale)),
            Self::Double(_) => None,
        }
    }

    fn double(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Decimal(digits, scale) => decimal_to_double(digits, scale),
            Self::Double(value) => value,
        }
    }

    /// Rounded, for a subscript. `None` if no bigint holds it.
    pub fn index(self) -> Option<i64> {
        Some(self.double().round())
            .filter(|whole| (i64::MIN as f64..=i64::MAX as f64).contains(whole))
            .map(|x| x as i64)
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        match self.exact().zip(other.exact()) {
            Some(((a, a_scale), (b, b_scale))) => {
                let scale = a_scale.max(b_scale);
                Some(rescale(a, a_scale, scale)?.cmp(&rescale(b, b_scale, scale)?))
            }
            None => self.double().partial_cmp(&other.double()),
        }
    }

    pub fn combine(self, operator: char, other: Self) -> Option<Self> {
        if let (Self::Integer(a), Self::Integer(b)) = (self, other) {
            let result = match operator {
                '+' => a.checked_add(b),
                '-' => a.checked_sub(b),
                '*' => a.checked_mul(b),
                '/' => a.checked_div(b),
                _ => a.checked_rem(b),
            }?;
            // Two operands that fit in `integer` have that type, and so has their result.
            let is_small = |value| i32::try_from(value).is_ok();
            return (is_small(result) || !is_small(a) || !is_small(b)).then_some(Self::Integer(result));
        }
        if let Some((a, b)) = self.exact().zip(other.exact()) {
            return combine_decimals(a, operator, b);
        }
        let (a, b) = (self.double(), other.double());
        Some(Self::Double(match operator {
            '+' => a + b,
            '-' => a - b,
            '*' => a * b,
            '/' => a / b,
            _ => a % b,
        }))
    }

    pub fn apply(self, method: Method) -> Option<Self> {
        Some(match (method, self) {
            (Method::Double, _) => Self::Double(self.double()),
            (Method::Minus, Self::Integer(value)) => Self::Integer(value.checked_neg()?),
            (Method::Minus, Self::Decimal(digits, scale)) => Self::Decimal(-digits, scale),
            (Method::Minus, Self::Double(value)) => Self::Double(-value),
            (Method::Abs, _) if self.double().is_sign_negative() => self.apply(Method::Minus)?,
            (Method::Floor, Self::Decimal(digits, scale)) => Self::Decimal(digits.div_euclid(pow10(scale)), 0),
            (Method::Ceiling, Self::Decimal(digits, scale)) => Self::Decimal(-(-digits).div_euclid(pow10(scale)), 0),
            (Method::Floor, Self::Double(value)) => Self::Double(value.floor()),
            (Method::Ceiling, Self::Double(value)) => Self::Double(value.ceil()),
            _ => self,
        })
    }
}

fn combine_decimals((a, a_scale): (i128, u8), operator: char, (b, b_scale): (i128, u8)) -> Option<Number> {
    let scale = if operator == '*' { a_scale + b_scale } else { a_scale.max(b_scale) };
    let aligned = || rescale(a, a_scale, scale).zip(rescale(b, b_scale, scale));
    let digits = match operator {
        '+' => aligned().and_then(|(a, b)| a.checked_add(b)),
        '-' => aligned().and_then(|(a, b)| a.checked_sub(b)),
        '*' => a.checked_mul(b),
        '/' if b != 0 => Some(divide_rounding(rescale(a, a_scale, scale + b_scale)?, b)),
        _ => aligned().and_then(|(a, b)| a.checked_rem(b)),
    }?;
    (scale <= MAX_DECIMAL_PRECISION && fits(digits, MAX_DECIMAL_PRECISION)).then_some(Number::Decimal(digits, scale))
}
