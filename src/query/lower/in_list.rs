//! IN with a list. Where a NULL is involved, Trino's answer hangs on which operands are constant, and so does ours.

use datafusion::arrow::array::Array;
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, lit};
use itertools::{Either, Itertools};

use super::compare::{is_number, is_plain};
use super::{Lowering, logic};
use crate::error::Result;
use crate::query::function::among::deep_nulls;
use crate::query::scalar::{Op, Scalar};
use crate::types::Type;
use crate::types::storage::list_array;

impl Lowering<'_> {
    pub(super) fn in_list(&self, value: &Scalar, list: &[Scalar]) -> Result<Expr> {
        let constant = |operand: &Scalar| self.constant(operand).ok().flatten();
        let (mut list, sought) = (list.iter().collect_vec(), constant(value));
        if sought.as_ref().is_some_and(ScalarValue::is_null) {
            return Ok(lit(ScalarValue::Boolean(None)));
        }
        let is_constant = sought.is_some();
        // Once an item varies, Trino forgets the constant ones that leave a constant's search undecided.
        if is_constant && list.iter().any(|item| constant(item).is_none()) {
            list.retain(|item| constant(&equal(value, item)).is_none_or(|answer| !answer.is_null()));
        }
        let keys: Vec<_> = list.iter().map(|item| self.key(item)).try_collect()?;
        // A constant item that fails does so for every row, and a list of one item is an equality.
        let unfolded = list.iter().zip(&keys).filter(|(_, key)| key.as_literal().is_none());
        if let Some(failing) = unfolded.map(|(item, _)| item).find(|item| self.constant(item).is_err()) {
            return self.expr(&failing.is_null());
        }
        if keys.iter().all_equal() && !list.iter().any(|item| item.is_volatile()) {
            return self.expr(&any_equal(value, list.into_iter().take(1)));
        }
        if is_plain(&value.ty) || (value.ty.is_float() && keys.iter().all(is_number)) {
            return Ok(self.key(value)?.in_list(keys, false));
        }
        // It looks up the constants that hold no NULL, and compares only the other items with three values.
        let is_whole = |key: &ScalarValue| key.to_array().is_ok_and(|key| deep_nulls(&key).is_none());
        let (hashed, compared): (Vec<_>, Vec<_>) = keys.iter().zip(&list).partition_map(|(key, item)| {
            let is_subquery = item.any(&mut |part| matches!(part.op, Op::Answer(_)));
            key.as_literal()
                .filter(|key| !is_subquery && is_whole(key))
                .map_or(Either::Right(*item), |key| Either::Left(key.clone()))
        });
        if is_constant || hashed.is_empty() {
            return self.expr(&any_equal(value, list));
        }
        let items = ScalarValue::iter_to_array(hashed)?;
        let items = list_array(OffsetBuffer::from_lengths([items.len()]), items, None)?;
        let items = Scalar::literal(ScalarValue::try_from_array(&items, 0)?, Type::array(value.ty.clone()));
        let found = Scalar::call("$among", vec![value.clone(), items])?;
        if compared.is_empty() {
            return self.expr(&found);
        }
        let found = found.compare(Operator::IsNotDistinctFrom, Scalar::boolean(true));
        Ok(logic::any(self.exprs(&[found, any_equal(value, compared)])?))
    }
}

fn equal(value: &Scalar, item: &Scalar) -> Scalar {
    value.clone().compare(Operator::Eq, item.clone())
}

pub(super) fn any_equal<'a>(value: &Scalar, items: impl IntoIterator<Item = &'a Scalar>) -> Scalar {
    Scalar::test(Op::Or, items.into_iter().map(|item| equal(value, item)).collect())
}
