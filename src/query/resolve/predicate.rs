//! Comparisons and the tests built on them: BETWEEN, IN, LIKE, IS NULL, EXISTS, ANY and ALL.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use sqlparser::ast::{BinaryOperator, Expr, InTarget, Value, ValueWithSpan};

use super::{Resolver, not_athena};
use crate::error::{Error, Kind, Result};
use crate::query::function::with_backslashes;
use crate::query::scalar::{Op, Scalar};
use crate::types::Type;
use crate::types::time::{NANOS_PER_DAY, round_time};

/// Padding both sides to a greater length than a column can have would only waste memory, so each gets one blank.
const MAX_PADDED: u32 = 255;

impl Resolver<'_> {
    pub(super) fn predicate(&mut self, expr: &Expr) -> Result<Scalar> {
        let (test, negated) = match expr {
            Expr::IsNull(value) => (self.scalar(value)?.is_null(), false),
            Expr::IsNotNull(value) => (self.scalar(value)?.is_null(), true),
            Expr::IsDistinctFrom(a, b) => (self.compared(a, Operator::IsDistinctFrom, b)?, false),
            Expr::IsNotDistinctFrom(a, b) => (self.compared(a, Operator::IsNotDistinctFrom, b)?, false),
            Expr::Between { expr, negated, low, high } => (self.between(expr, low, high)?, *negated),
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                let sources: Vec<_> = [&**expr].into_iter().chain(list).collect();
                let values = sources.iter().map(|source| self.scalar(source)).collect::<Result<_>>()?;
                let values = comparable(values, &sources)?;
                if let [value, only] = &values[..] {
                    self.refuse_null_inside(value, only)?;
                }
                (unless_null(&values[0], &values[1..], Scalar::test(Op::In, values.clone())), *negated)
            }
            Expr::Like { negated, expr, pattern, escape_char, .. } => {
                (self.like(expr, pattern, escape_char.as_deref())?, *negated)
            }
            Expr::Exists { subquery, negated } => (self.exists(subquery)?, *negated),
            Expr::In { expr, target: InTarget::Subquery(subquery), negated, .. } => {
                let value = self.scalar(expr)?;
                (self.quantified(value, Operator::Eq, false, subquery)?, *negated)
            }
            Expr::AnyOp { left, compare_op, right, .. } | Expr::AllOp { left, compare_op, right } => {
                let Expr::Subquery(query) = &**right else {
                    return Err(
                        not_athena("ANY or ALL without a subquery").hint("for an array, use contains or any_match")
                    );
                };
                let (value, all) = (self.scalar(left)?, matches!(expr, Expr::AllOp { .. }));
                (self.quantified(value, comparison_operator(compare_op)?, all, query)?, false)
            }
            _ => return Err(not_athena("such expression")),
        };
        Ok(if negated { test.negated() } else { test })
    }

    pub(super) fn compared(&mut self, left: &Expr, operator: Operator, right: &Expr) -> Result<Scalar> {
        let values = vec![self.scalar(left)?, self.scalar(right)?];
        if orders(operator) {
            self.refuse_midnight(&values[0], &values[1]).and(self.refuse_midnight(&values[1], &values[0]))?;
        }
        let values = comparable(values, &[left, right])?;
        self.refuse_null_inside(&values[0], &values[1]).and(self.refuse_null_inside(&values[1], &values[0]))?;
        let is_total = matches!(operator, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom);
        if is_total && (self.never_is(&values[0], &values[1]) || self.never_is(&values[1], &values[0])) {
            return Ok(Scalar::boolean(operator == Operator::IsDistinctFrom));
        }
        checked(operator, values)
    }

    /// Whether an exact number's own type lacks this constant. Trino then does not evaluate it, so it cannot fail.
    fn never_is(&self, value: &Scalar, other: &Scalar) -> bool {
        let narrow =
            value.before_widening().filter(|narrow| narrow.ty.as_decimal().is_some() && !narrow.slots().is_empty());
        let (Some(narrow), Some(_), Ok(Some(constant))) = (narrow, value.ty.as_decimal(), self.constant(other)) else {
            return false;
        };
        self.constant(&other.clone().cast(&narrow.ty).cast(&other.ty)).ok().flatten() != Some(constant)
    }

    /// Trino tries the constant in the column's narrower type, and fails when it orders it against the original.
    fn refuse_null_inside(&self, value: &Scalar, other: &Scalar) -> Result<()> {
        if value.ty.is_nested()
            && value.ty.is_orderable()
            && value.function() == Some("$cast")
            && value
                .before_widening()
                .is_some_and(|narrow| !narrow.slots().is_empty() && narrow.function() != Some("$row"))
            && self.constant(other).is_ok_and(|constant| constant.is_some())
            && self.constant(&Scalar::call("$can_order", vec![other.clone(), other.clone()])?).is_err()
        {
            return Err(Error::unsupported("comparing with a constant that holds a NULL and has a wider type")
                .hint("Athena fails too: CAST the constant to the other side's type"));
        }
        Ok(())
    }

    /// Trino rounds a constant time to the other side's digits, and gives wrong answers if that begins the day again.
    fn refuse_midnight(&self, value: &Scalar, bound: &Scalar) -> Result<()> {
        if let (Type::Time(digits), Type::Time(_)) = (&value.ty, &bound.ty)
            && !value.slots().is_empty()
            && let Ok(Some(ScalarValue::Time64Nanosecond(Some(nanos)))) = self.constant(bound)
            && nanos > NANOS_PER_DAY / 2
            && round_time(nanos, *digits) == 0
        {
            return Err(Kind::NotSupported
                .error(format!("beside a {}, Athena rounds this time up to midnight and compares wrongly", value.ty))
                .hint(format!("write it with at most {digits} fractional digits")));
        }
        Ok(())
    }

    fn is_constant_null(&self, value: &Scalar) -> bool {
        value.ty.is_orderable() && self.constant(value).is_ok_and(|constant| constant.is_some_and(|it| it.is_null()))
    }

    fn between(&mut self, value: &Expr, low: &Expr, high: &Expr) -> Result<Scalar> {
        let mut bounds =
            comparable(vec![self.scalar(value)?, self.scalar(low)?, self.scalar(high)?], &[value, low, high])?;
        if self.is_constant_null(&bounds[0]) {
            return Ok(Scalar::null(&Type::Boolean));
        }
        self.sharing(bounds.remove(0), |value| {
            let tests = [Operator::GtEq, Operator::LtEq].into_iter().zip(bounds.clone());
            let tests = tests.map(|(operator, bound)| checked(operator, vec![value.clone(), bound]));
            let tests = tests.collect::<Result<Vec<_>>>()?;
            if !value.ty.is_nested() {
                return Ok(unless_null(&value, &bounds, Scalar::all(tests)));
            }
            // A test can fail on a NULL inside, so the first always runs, and the second unless the first is false.
            let is_below = tests.iter().take(1).map(|first| (first.clone().negated(), Scalar::boolean(false)));
            Ok(Scalar::case(is_below, Scalar::all(tests.clone())))
        })
    }

    /// A constant pattern stays in the optimiser's sight, so that a prefix can prune.
    fn like(&mut self, value: &Expr, pattern: &Expr, escape: Option<&Expr>) -> Result<Scalar> {
        let (value, pattern) = (self.scalar(value)?, self.typed(pattern, &Type::VARCHAR, "LIKE")?);
        if !value.ty.is_text() && value.ty != Type::Unknown {
            return Err(Kind::TypeMismatch
                .error(format!("LIKE needs text, not {}", value.ty))
                .hint("CAST it to varchar"));
        }
        let escape = escape.map(|escape| self.typed(escape, &Type::VARCHAR, "ESCAPE")).transpose()?;
        let text = |scalar: &Scalar| {
            self.constant(scalar).ok().flatten().as_ref().and_then(ScalarValue::try_as_str).flatten().map(str::to_owned)
        };
        let constant = match (text(&pattern), escape.as_ref().map(text)) {
            // A bad pattern fails when it is used, where `try` can catch it.
            (Some(pattern), escape @ (None | Some(Some(_)))) if value.ty != Type::Unknown => {
                with_backslashes(&pattern, escape.flatten().as_deref()).ok()
            }
            _ => None,
        };
        match constant {
            Some(pattern) => Ok(Scalar::test(Op::Like(pattern), vec![value])),
            None => Scalar::call("$like", [value, pattern].into_iter().chain(escape).collect()),
        }
    }
}

/// Keeps the other operands from failing in the rows where the value is NULL, if that hides nothing from a scan.
fn unless_null(value: &Scalar, others: &[Scalar], test: Scalar) -> Scalar {
    let may_fail =
        |other: &Scalar| other.before_widening().unwrap_or(other).function().is_some() && !other.slots().is_empty();
    match !value.slots().is_empty() && !value.is_volatile() && others.iter().any(may_fail) {
        true => Scalar::case([(value.is_null().negated(), test)], Scalar::null(&Type::Boolean)),
        false => test,
    }
}

pub(super) fn comparison_operator(operator: &BinaryOperator) -> Result<Operator> {
    Ok(match operator {
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::NotEq,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::LtEq,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::GtEq,
        other => return Err(not_athena(&format!("operator {other}"))),
    })
}

pub(super) fn comparison(left: Scalar, operator: Operator, right: Scalar) -> Result<Scalar> {
    checked(operator, comparable(vec![left, right], &[])?)
}

fn orders(operator: Operator) -> bool {
    matches!(operator, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
}

fn checked(operator: Operator, values: Vec<Scalar>) -> Result<Scalar> {
    match values.iter().find(|value| orders(operator) && !value.ty.is_orderable()) {
        Some(value) => Err(Kind::TypeMismatch.error(format!("{} cannot be put in order", value.ty))),
        None => Ok(Scalar::test(Op::Compare(operator), values)),
    }
}

/// Converts values to one type. `sources` are what the user typed for them, to show the fix if there is none.
fn comparable(values: Vec<Scalar>, sources: &[&Expr]) -> Result<Vec<Scalar>> {
    let mut common = Type::Unknown;
    for (at, value) in values.iter().enumerate() {
        common = common.common(&value.ty).ok_or_else(|| {
            let error = Kind::TypeMismatch.error(format!("{common} cannot be compared with {}", value.ty));
            with_fix(with_fix(error, sources.first(), &value.ty), sources.get(at), &common)
        })?;
    }
    let convert = |value: Scalar| match common {
        Type::Char(length) if length > MAX_PADDED => {
            let trimmed = Scalar::call("rtrim", vec![value.cast(&Type::VARCHAR), Scalar::text(" ")])?;
            Scalar::call("concat", vec![trimmed, Scalar::text(" ")])
        }
        _ => Ok(value.cast(&common)),
    };
    values.into_iter().map(convert).collect()
}

/// Shows how to write a literal so that it compares with `other`.
fn with_fix(error: Error, source: Option<&&Expr>, other: &Type) -> Error {
    let Some(Expr::Value(ValueWithSpan { value, .. })) = source else {
        return if error.next_step().is_none() { error.hint("CAST one side to the other's type") } else { error };
    };
    match (value, other) {
        (Value::Number(..) | Value::Boolean(_), _) if other.is_text() => {
            error.hint(format!("the other side is text: write '{value}'"))
        }
        (Value::SingleQuotedString(_), Type::Date) => error.hint(format!("write DATE {value}")),
        (Value::SingleQuotedString(_), Type::Timestamp(_) | Type::TimestampTz(_)) => {
            error.hint(format!("write TIMESTAMP {value}"))
        }
        (Value::SingleQuotedString(text), _) if other.is_number() && text.parse::<f64>().is_ok() => {
            error.hint(format!("the other side is a number: write {text}"))
        }
        _ => error,
    }
}
