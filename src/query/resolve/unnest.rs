//! UNNEST: arrays and maps as rows.

use sqlparser::ast;

use super::scope::spread;
use super::{Field, Named, Resolver};
use crate::error::Result;
use crate::query::function::construct::ORDINALS;
use crate::query::function::invalid;
use crate::query::relation::{Relation, Step};
use crate::query::scalar::Scalar;
use crate::types::Type;

impl Resolver<'_> {
    pub(super) fn unnest(&mut self, items: &[ast::Expr], aliases: usize, numbered: bool, outer: bool) -> Result<Named> {
        let mut values = self.scalars(items)?;
        self.refuse_aggregates(&values, "UNNEST")?;
        self.refuse_subqueries(&values, "UNNEST")?;
        let mut relation = self.compute(Relation::default(), values.iter_mut().collect())?;
        if numbered {
            values.push(Scalar::typed(&ORDINALS, values.clone(), Type::array(Type::BigInt)));
        }
        // Athena keeps an array's rows whole when there is one alias for each array. Trino always spreads them.
        let is_map = |value: &Scalar| matches!(value.ty, Type::Map(..));
        let keeps_rows = aliases == values.len() + values.iter().filter(|value| is_map(value)).count();

        let (mut copies, mut arrays, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for value in values {
            let element = self.slots.fresh(match &value.ty {
                Type::Array(element) => (**element).clone(),
                Type::Map(key, value) => Type::tuple([(**key).clone(), (**value).clone()]),
                other => return Err(invalid(format!("UNNEST takes arrays and maps, not {other}"))),
            });
            let parts = spread(&element.read()).filter(|_| is_map(&value) || !keeps_rows);
            columns.extend(parts.unwrap_or_else(|| vec![(None, element.read())]));
            // Unnesting uses up its column, which the rest of the query may still want.
            let copy = self.slots.fresh(value.ty.clone());
            copies.push((copy.clone(), value));
            arrays.push((copy, element));
        }
        relation = relation.extend(copies).then(Step::Unnest { arrays, outer });
        let fields: Vec<_> =
            columns.iter().map(|(name, value)| Field::new(name.clone(), self.slots.fresh(value.ty.clone()))).collect();
        let slots: Vec<_> = fields.iter().map(|field| field.slot.clone()).collect();
        Ok(Named { relation: relation.project(&slots, columns.into_iter().map(|(_, value)| value)), fields })
    }
}
