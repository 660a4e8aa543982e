//! Comparisons. They stay DataFusion's own wherever that gives SQL's answer, since a call would blind the optimiser.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};

use super::scalar::has_null;
use super::{Lowering, fields, logic};
use crate::error::Result;
use crate::query::scalar::{Op, Scalar};
use crate::types::Type;

impl Lowering<'_> {
    pub(super) fn compare(&self, left: &Scalar, operator: Operator, right: &Scalar) -> Result<Expr> {
        let is_total = matches!(operator, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom);
        if is_total {
            return Ok(binary_expr(self.join_key(left)?, operator, self.join_key(right)?));
        }
        if is_plain(&left.ty) {
            let sides = [self.key(left)?, self.key(right)?];
            return Ok(match (has_null(&sides)?, sides) {
                (true, _) => lit(ScalarValue::Boolean(None)),
                (false, [left, right]) => logic::comparison(left, operator, right),
            });
        }
        for (column, operator, bound) in [(left, Some(operator), right), (right, operator.swap(), left)] {
            if let (Op::Slot(slot), true, Some(operator)) =
                (&column.op, column.ty.is_float() && bound.slots().is_empty(), operator)
                && let bound = self.key(bound)?
                && is_number(&bound)
            {
                return float_against_constant(self.column(*slot), operator, bound, &column.ty);
            }
        }
        let (name, operands) = match operator {
            Operator::Lt => ("$less", [left, right]),
            Operator::Gt => ("$less", [right, left]),
            Operator::LtEq => ("$less_or_equal", [left, right]),
            Operator::GtEq => ("$less_or_equal", [right, left]),
            _ => ("$equal", [left, right]),
        };
        let holds = self.expr(&Scalar::call(name, operands.map(Scalar::clone).into())?)?;
        Ok(if operator == Operator::NotEq { !holds } else { holds })
    }

    /// A hash join takes the least and the greatest of its keys, which DataFusion cannot do for some nested ones.
    fn join_key(&self, value: &Scalar) -> Result<Expr> {
        match value.ty.is_nested() {
            true => self.expr(&Scalar::call("$bytes", vec![Scalar::call("$canonical", vec![value.clone()])?])?),
            false => self.key(value),
        }
    }

    /// For a filter or a join, where false and NULL are alike. Any equality gets a form that a hash join can use.
    pub(super) fn condition(&self, condition: &Scalar) -> Result<Option<Expr>> {
        let mut terms = Vec::new();
        let with_implied = |term: Scalar| fields::implied(&term).into_iter().chain([term]);
        for term in condition.clone().conjuncts().into_iter().flat_map(logic::factored).flat_map(with_implied) {
            if let (Op::Compare(Operator::Eq), [left, right]) = (&term.op, &term.args[..])
                && !is_plain(&left.ty)
                && !term.is_volatile()
                && [left, right].iter().all(|side| !side.slots().is_empty())
            {
                terms.push(self.join_key(left)?.eq(self.join_key(right)?));
            }
            terms.push(self.expr(&term)?);
        }
        Ok(Some(logic::all(terms)).filter(|condition| *condition != lit(true)))
    }
}

/// Whether comparing canonical values is all there is to it: no NaN, and no NULL inside.
pub(super) fn is_plain(ty: &Type) -> bool {
    !ty.is_float() && !ty.is_nested()
}

pub(super) fn is_number(expr: &Expr) -> bool {
    match expr.as_literal() {
        Some(ScalarValue::Float64(Some(value))) => !value.is_nan(),
        Some(ScalarValue::Float32(Some(value))) => !value.is_nan(),
        _ => false,
    }
}

/// Arrow puts NaN beyond the infinities, so closing the range there leaves it out.
fn float_against_constant(column: Expr, operator: Operator, bound: Expr, ty: &Type) -> Result<Expr> {
    let limit = |value: f64| ScalarValue::from(value).cast_to(&ty.storage()).map(lit);
    let test = binary_expr(column.clone(), operator, bound.clone());
    Ok(match operator {
        // DataFusion would take the column for a constant, though zero has two signs.
        Operator::Eq if bound == limit(0.0)? => column.in_list(vec![bound, limit(-0.0)?], false),
        Operator::Gt | Operator::GtEq => test.and(column.lt_eq(limit(f64::INFINITY)?)),
        Operator::Lt | Operator::LtEq => test.and(column.gt_eq(limit(f64::NEG_INFINITY)?)),
        _ => test,
    })
}
