//! What a test of whole rows, such as `(year, month) IN (...)`, says about each field.
//!
//! Partitions, statistics and joins can use only tests of single columns.

use datafusion::logical_expr::Operator;
use itertools::Itertools;

use crate::query::function::construct::{FIELD, ROW};
use crate::query::scalar::{Op, Scalar};
use crate::types::Type;

/// Tests of columns that are true wherever this one is.
pub(super) fn implied(test: &Scalar) -> Vec<Scalar> {
    let Some(Type::Row(fields)) = test.args.first().map(|first| &first.ty) else {
        return Vec::new();
    };
    if test.is_volatile() {
        return Vec::new();
    }
    let of_field = |at: usize| {
        let parts = || test.args.iter().map(|row| field(row, at, &fields[at].ty));
        let parts = match &test.op {
            Op::Compare(Operator::Eq) if parts().any(|part| is_column(&part)) => parts().collect(),
            Op::In if parts().take(1).all(|part| is_column(&part)) => {
                let is_constant = test.args.iter().skip(1).all(|row| row.slots().is_empty());
                is_constant.then(|| parts().unique().collect())?
            }
            _ => return None,
        };
        Some(Scalar::test(test.op.clone(), parts))
    };
    (0..fields.len()).filter(|at| !fields[*at].ty.is_nested()).filter_map(of_field).collect()
}

/// A column, perhaps converted.
fn is_column(value: &Scalar) -> bool {
    matches!(value.before_widening().unwrap_or(value).op, Op::Slot(_))
}

fn field(row: &Scalar, at: usize, ty: &Type) -> Scalar {
    let source = row.before_widening().unwrap_or(row);
    match (&source.op, source.args.get(at)) {
        (Op::Call { call, .. }, Some(value)) if *call.function == ROW => value.clone().cast(ty),
        _ => Scalar::typed(&FIELD, vec![row.clone(), Scalar::literal(at as i32, Type::Integer)], ty.clone()),
    }
}
