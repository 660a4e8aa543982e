//! LIKE with a pattern or escape that varies from row to row. The resolver hands constant ones to the optimiser.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::kernels::comparison;

use crate::error::Result;
use crate::query::function::{Args, Function, Opt, invalid, scalar};

pub(in crate::query::function) const FUNCTIONS: &[Function] = &[
    scalar("$like(varchar, varchar) -> boolean", "", like),
    scalar("$like(varchar, varchar, varchar) -> boolean", "", like),
    scalar("$like(char, varchar) -> boolean", "", like),
    scalar("$like(char, varchar, varchar) -> boolean", "", like),
];

fn like(a: &Args) -> Result<ArrayRef> {
    let patterns = a.map3(|_: &str, pattern, Opt(escape)| with_backslashes(pattern, escape))?;
    Ok(Arc::new(comparison::like(&a.array(0)?, &patterns)?))
}

/// Trino's pattern, which has no escape unless one is named, as a pattern in which the backslash is one.
pub(crate) fn with_backslashes(pattern: &str, escape: Option<&str>) -> Result<String> {
    let escape = escape.map(str::parse::<char>).transpose().map_err(|_| invalid("ESCAPE takes one character"))?;
    let (mut out, mut chars) = (String::new(), pattern.chars());
    while let Some(mut c) = chars.next() {
        let is_escaped = Some(c) == escape;
        if is_escaped {
            let next = chars.next().filter(|next| matches!(next, '%' | '_') || *next == c);
            c = next.ok_or_else(|| invalid("the escape character must come before %, _ or itself"))?;
        }
        if c == '\\' || (is_escaped && matches!(c, '%' | '_')) {
            out.push('\\');
        }
        out.push(c);
    }
    Ok(out)
}
