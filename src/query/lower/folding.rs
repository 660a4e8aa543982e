//! Where Trino's answer hangs on whether it folds an expression as it plans, or compiles it to run on each row.
//!
//! It folds constants, and the columns computed straight from VALUES. Everything that reads a table is compiled.

use super::in_list::any_equal;
use crate::query::scalar::{Op, Scalar};
use crate::types::Type;

/// An expression over rows that the query spells out, in a form that escapes the short cuts of compiled ones.
pub(super) fn as_folded(mut scalar: Scalar) -> Scalar {
    scalar.args = scalar.args.into_iter().map(as_folded).collect();
    match (&scalar.op, &scalar.args[..]) {
        (Op::In, [value, list @ ..]) if value.ty.is_nested() && !value.slots().is_empty() => any_equal(value, list),
        _ if scalar.function() == Some("json_parse") => Scalar::new(Op::Relabel, vec![scalar], Type::Json),
        _ => scalar,
    }
}

/// `CAST(json_parse(text) AS array(...))`, or a map or row, reads the text itself, and so keeps the order of its keys.
pub(super) fn cast_of_unparsed(cast: &Scalar) -> Option<Scalar> {
    let (Op::Call { lenient: false, .. }, Some("$cast"), [json]) = (&cast.op, cast.function(), &cast.args[..]) else {
        return None;
    };
    let is_compiled = cast.ty.is_nested() && json.function() == Some("json_parse") && !json.slots().is_empty();
    is_compiled.then(|| Scalar::new(Op::Relabel, json.args.clone(), Type::Json).cast(&cast.ty))
}
