//! Fails a sort as Trino does when it has to compare a NULL inside an array or a row.
//!
//! If any two keys meet such a NULL, so do two neighbours in sorted order, and so only neighbours are compared.

use super::Resolver;
use crate::error::Result;
use crate::query::relation::{Relation, SortKey, Step, WindowCall};
use crate::query::scalar::{Scalar, bind_values};

impl Resolver<'_> {
    /// The same rows, in any order. Each key is a slot or a constant.
    pub(super) fn checking_order(&mut self, mut rows: Relation, keys: &[Scalar]) -> Result<Relation> {
        for (at, key) in keys.iter().enumerate().filter(|(_, key)| key.ty.is_nested() && key.ty.is_orderable()) {
            let order_by = vec![SortKey { value: key.clone(), ascending: true, nulls_first: false }];
            let (call, args) = bind_values("lag", vec![key.clone()])?;
            let partition_by = keys[..at].to_vec();
            let lag = WindowCall { call, args, partition_by, ..WindowCall::ranking("row_number", &[], order_by)? };
            let previous = self.slots.fresh(key.ty.clone());
            let check = Scalar::call("$can_order", vec![previous.read(), key.clone()])?;
            rows = rows.then(Step::Window(vec![(previous, lag)])).filter([check]);
        }
        Ok(rows)
    }

    /// Checks the ORDER BY that a query ends in; Trino drops an inner one. Under LIMIT, only the rows kept count.
    pub(super) fn checking_last_sort(&mut self, mut query: Relation) -> Result<Relation> {
        let Some(last) = query.inputs.first_mut() else { return Ok(query) };
        let is_limited = matches!(last.step, Step::Limit { .. });
        let sort = if is_limited { last.inputs.first() } else { Some(&*last) };
        if let Some(Step::Sort(keys)) = sort.map(|sort| &sort.step)
            && keys.iter().any(|key| key.value.ty.is_nested())
        {
            let keys = keys.clone();
            let rows = if is_limited { std::mem::take(last) } else { last.inputs.remove(0) };
            let values: Vec<_> = keys.iter().map(|key| key.value.clone()).collect();
            *last = self.checking_order(rows, &values)?.then(Step::Sort(keys));
        }
        Ok(query)
    }
}
