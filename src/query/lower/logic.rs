//! The few rewrites of comparisons, AND, OR and NOT that the optimiser needs. Each holds for NULL too.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, binary_expr, lit};
use itertools::Itertools;

use crate::query::scalar::{Op, Scalar};

pub(in crate::query) fn all(terms: Vec<Expr>) -> Expr {
    connected(terms, true, Expr::and)
}

pub(super) fn any(terms: Vec<Expr>) -> Expr {
    connected(terms, false, Expr::or)
}

/// A balanced tree, since DataFusion recurses on it and a generated query may have thousands of terms.
fn connected(terms: Vec<Expr>, neutral: bool, connect: fn(Expr, Expr) -> Expr) -> Expr {
    if terms.contains(&lit(!neutral)) {
        return lit(!neutral);
    }
    terms.into_iter().filter(|term| *term != lit(neutral)).tree_reduce(connect).unwrap_or(lit(neutral))
}

pub(super) fn not(test: Expr) -> Expr {
    match test {
        Expr::Not(test) => *test,
        Expr::IsNull(value) => Expr::IsNotNull(value),
        Expr::InList(list) => list.expr.in_list(list.list, !list.negated),
        Expr::BinaryExpr(both) if let Some(op) = both.op.negate() => Expr::BinaryExpr(BinaryExpr { op, ..both }),
        test => !test,
    }
}

/// For an operator that gives NULL for any NULL. DataFusion reduces the tests of one column to the strictest, and errs
/// when a constant is NULL or stands on the left.
pub(in crate::query) fn comparison(left: Expr, operator: Operator, right: Expr) -> Expr {
    if [&left, &right].iter().any(|side| side.as_literal().is_some_and(ScalarValue::is_null)) {
        return lit(ScalarValue::Boolean(None));
    }
    match operator.swap() {
        Some(swapped) if left.as_literal().is_some() && right.as_literal().is_none() => {
            binary_expr(right, swapped, left)
        }
        _ => binary_expr(left, operator, right),
    }
}

/// The conjuncts of a condition. `(a AND b) OR (a AND c)` gives `a` by itself, where a join can find its key.
pub(super) fn factored(condition: Scalar) -> Vec<Scalar> {
    if condition.op != Op::Or || condition.is_volatile() {
        return vec![condition];
    }
    let branches = condition.args.iter().map(|branch| branch.clone().conjuncts()).collect_vec();
    let is_everywhere = |term: &&Scalar| branches.iter().all(|branch| branch.contains(term));
    let cannot_fail = |term: &&Scalar| !term.any(&mut |part| matches!(part.op, Op::Call { .. }));
    // Only terms that cannot fail move, since an earlier term may be their guard.
    let shared = branches.iter().take(1).flatten().filter(is_everywhere).filter(cannot_fail).cloned().collect_vec();
    if shared.is_empty() {
        return vec![condition];
    }
    let rest = branches.into_iter().map(|branch| Scalar::all(branch.into_iter().filter(|term| !shared.contains(term))));
    let rest = Scalar::test(Op::Or, rest.collect());
    shared.into_iter().chain([rest]).collect()
}
