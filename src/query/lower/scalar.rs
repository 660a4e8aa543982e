//! Expressions. Calls on constants are worked out here; one that fails is left to fail only if a row reaches it.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{BinaryExpr, Case, ColumnarValue, Expr, Like, ScalarUDF, SortExpr, cast, lit};
use datafusion::physical_expr::create_physical_expr;
use datafusion::physical_expr_common::datum::apply_cmp;
use itertools::Itertools;

use super::udf::Udf;
use super::{Lowering, folding, logic, short_circuit};
use crate::error::{Error, Result};
use crate::query::function::{self, Call, CallSite, Closure, Function, compare};
use crate::query::relation::SortKey;
use crate::query::scalar::{Op, Scalar, Slot};
use crate::types::Type;

/// Stands for a subquery that has not been run, in a plan that is only shown.
static UNANSWERED: Function =
    function::scalar("$subquery(bigint) -> T", "", |_| Err(Error::internal("a subquery was not run"))).volatile();

/// DataFusion plans nested calls in cubic time, so a long chain such as `a + b + ...` is compiled in pieces this deep.
const MAX_DEPTH: usize = 32;

fn depth(scalar: &Scalar) -> usize {
    1 + scalar.args.iter().map(depth).max().unwrap_or(0)
}

impl Lowering<'_> {
    pub(super) fn expr(&self, scalar: &Scalar) -> Result<Expr> {
        self.lower(scalar, false)
    }

    pub(super) fn exprs(&self, scalars: &[Scalar]) -> Result<Vec<Expr>> {
        scalars.iter().map(|scalar| self.expr(scalar)).collect()
    }

    /// An expression whose bytes are equal and ordered exactly when its values are.
    pub(super) fn key(&self, scalar: &Scalar) -> Result<Expr> {
        match compare::has_variants(&scalar.ty) {
            true => self.expr(&Scalar::call("$canonical", vec![scalar.clone()])?),
            false => self.expr(scalar),
        }
    }

    pub(super) fn sort(&self, key: &SortKey) -> Result<SortExpr> {
        // Under NULLS FIRST, Trino takes NaN to be the least number rather than the greatest.
        let value = match key.nulls_first && key.value.ty.contains(&Type::is_float) {
            true => self.expr(&Scalar::call("$nan_lowest", vec![key.value.clone()])?)?,
            false => self.key(&key.value)?,
        };
        Ok(value.sort(key.ascending, key.nulls_first))
    }

    pub(in crate::query) fn constant(&self, scalar: &Scalar) -> Result<Option<ScalarValue>> {
        if !scalar.slots().is_empty()
            || scalar.any(&mut |part| matches!(part.op, Op::Answer(_)))
            || scalar.is_volatile()
        {
            return Ok(None);
        }
        Ok(Some(match self.expr(scalar)? {
            Expr::Literal(value, _) => value,
            _ => ScalarValue::try_from_array(
                &self.compile(&[], scalar, &mut Vec::new(), false)?.evaluate(Vec::new(), 1)?,
                0,
            )?,
        }))
    }

    /// `in_try` says that an error here would only become the NULL of an enclosing `try`.
    fn lower(&self, scalar: &Scalar, in_try: bool) -> Result<Expr> {
        if let Some(cast) = folding::cast_of_unparsed(scalar) {
            return self.lower(&cast, in_try);
        }
        Ok(match (&scalar.op, &scalar.args[..]) {
            (Op::Slot(slot), _) => self.column(*slot),
            (Op::Literal(value), _) => lit(value.clone()),
            (Op::Answer(number), _) => match self.answers.get(*number) {
                Some(Some(value)) => lit(value.clone()),
                _ => {
                    self.missing.borrow_mut().subqueries.insert(*number);
                    self.expr(&Scalar::typed(&UNANSWERED, vec![Scalar::bigint(*number as i64)], scalar.ty.clone()))?
                }
            },
            (Op::Relabel, [value]) => self.lower(value, in_try)?,
            (Op::Call { call, .. }, [value]) if is_widening(call) && value.as_literal().is_none() => {
                cast(self.lower(value, in_try)?, scalar.ty.storage())
            }
            (Op::Call { call, lenient }, args) => self.call(call, args, *lenient, in_try)?,
            (Op::Compare(operator), [left, right]) if in_try && operator.returns_null_on_null() => {
                settled(self.compare(&tried(left), *operator, &tried(right))?)?
            }
            (Op::Compare(operator), [left, right]) => settled(self.compare(left, *operator, right)?)?,
            (Op::In, [value, list @ ..]) => self.in_list(value, list)?,
            (Op::Like(pattern), [value]) if matches!(value.ty, Type::Varchar(_)) && seeks_words(pattern) => {
                self.expr(&Scalar::call("$like_words", vec![value.clone(), Scalar::text(pattern.as_str())])?)?
            }
            (Op::Like(pattern), [value]) => {
                let pattern = lit(ScalarValue::Utf8View(Some(pattern.clone())));
                Expr::Like(Like::new(false, Box::new(self.lower(value, in_try)?), Box::new(pattern), None, false))
            }
            (Op::And, terms) => logic::all(self.exprs(terms)?),
            (Op::Or, terms) => logic::any(self.exprs(terms)?),
            (Op::Not, [test]) => logic::not(self.lower(test, in_try)?),
            (Op::IsNull, [value]) => self.expr(value)?.is_null(),
            (Op::Case, [otherwise]) => self.lower(otherwise, in_try)?,
            (Op::Case, [branches @ .., otherwise]) => {
                let result = |value| self.lower(value, in_try).map(Box::new);
                let branches =
                    branches.iter().tuples().map(|(test, value)| Ok((self.expr(test)?.into(), result(value)?)));
                Expr::Case(Case::new(None, branches.collect::<Result<_>>()?, Some(result(otherwise)?)))
            }
            (op, _) => return Err(Error::internal(format!("{op:?} is out of place"))),
        })
    }

    fn call(&self, call: &Arc<Call>, args: &[Scalar], lenient: bool, in_try: bool) -> Result<Expr> {
        let (mut inputs, mut closures, mut lambdas, mut captured) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (at, arg) in args.iter().enumerate() {
            if matches!(arg.op, Op::Lambda(_)) {
                closures.push(Some(self.closure(call, arg, &mut captured)?));
                lambdas.push(arg.clone());
            } else if depth(arg).is_multiple_of(MAX_DEPTH) {
                closures.push(None);
                inputs.push(self.expr(&Scalar::typed(
                    &function::APART,
                    vec![Scalar::lambda(Vec::new(), arg.clone())],
                    arg.ty.clone(),
                ))?);
            } else {
                closures.push(None);
                inputs.push(self.lower(arg, in_try && call.function.nulls().pass_at(at))?);
            }
        }
        if call.function.nulls() == function::Nulls::Pass && has_null(&inputs)? {
            return Ok(lit(ScalarValue::try_new_null(&call.result.storage())?));
        }
        inputs.extend(captured.iter().map(|slot| self.column(slot.id)));
        let site = CallSite::new(call.clone(), closures, lenient || in_try, self.now);
        if let Some(Ok(ColumnarValue::Scalar(value))) = on_constants(&site, &inputs) {
            return Ok(lit(value));
        }
        Ok(ScalarUDF::from(Udf::new(site, lambdas, inputs.len())).call(inputs))
    }

    /// Compiles a lambda of a call, and adds the slots that it reads to `captured`.
    pub(super) fn closure(&self, call: &Call, lambda: &Scalar, captured: &mut Vec<Slot>) -> Result<Closure> {
        let (Op::Lambda(parameters), [body]) = (&lambda.op, &lambda.args[..]) else {
            return Err(Error::internal("a value was taken for a lambda"));
        };
        self.compile(parameters, body, captured, call.function.name() == "$try")
    }

    fn compile(&self, parameters: &[Slot], body: &Scalar, captured: &mut Vec<Slot>, in_try: bool) -> Result<Closure> {
        let free = body.slots().into_iter().filter(|slot| !parameters.contains(slot)).collect_vec();
        let place = |slot: &Slot| {
            captured.iter().position(|known| known == slot).unwrap_or_else(|| {
                captured.push(slot.clone());
                captured.len() - 1
            })
        };
        let captures = free.iter().map(place).collect();
        let schema = self.schema(parameters.iter().chain(&free))?;
        let expr = self.lower(body, in_try)?;
        let compiled =
            create_physical_expr(&expr, &schema, &ExecutionProps::new(), &PhysicalPlanningContext::default())?;
        Ok(Closure {
            body: short_circuit::guard(compiled)?,
            schema: schema.inner().clone(),
            captures,
            volatile: expr.is_volatile(),
        })
    }

    pub(super) fn schema<'s>(&self, slots: impl IntoIterator<Item = &'s Slot>) -> Result<DFSchema> {
        let fields = slots.into_iter().map(|slot| Field::new(self.name(slot.id), slot.ty.storage(), true));
        Ok(Schema::new(fields.collect_vec()).try_into()?)
    }
}

/// The call's outcome, if it is the same for every row.
fn on_constants(site: &CallSite, inputs: &[Expr]) -> Option<Result<ColumnarValue>> {
    let constants = inputs.iter().map(|input| input.as_literal().cloned().map(ColumnarValue::Scalar));
    Some(site.invoke(constants.collect::<Option<_>>().filter(|_| !site.is_volatile())?, 1))
}

/// Whether an operand is the constant NULL. That hides the failure of another, unless Trino does not expect it.
pub(super) fn has_null(operands: &[Expr]) -> Result<bool> {
    if !operands.iter().any(|operand| operand.as_literal().is_some_and(ScalarValue::is_null)) {
        return Ok(false);
    }
    for operand in operands {
        operand.apply(|part| {
            if let Expr::ScalarFunction(call) = part
                && let Some(udf) = call.func.inner().downcast_ref::<Udf>()
                && udf.site.call.function != &UNANSWERED
                && let Some(Err(error)) = on_constants(&udf.site, &call.args)
                && function::is_unchecked(&error)
            {
                return Err(error.into());
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(true)
}

/// The value under a `try` of its own.
fn tried(value: &Scalar) -> Scalar {
    match function::overloads("$try") {
        [attempt] if !value.args.is_empty() => {
            Scalar::typed(attempt, vec![Scalar::lambda(Vec::new(), value.clone())], value.ty.clone())
        }
        _ => value.clone(),
    }
}

/// Whether a LIKE pattern only seeks words anywhere in the text, which no statistics could help with.
fn seeks_words(pattern: &str) -> bool {
    pattern.starts_with('%') && pattern.trim_start_matches('%').contains('%') && !pattern.contains(['_', '\\'])
}

/// A cast that DataFusion does as Trino does, and can see through.
fn is_widening(call: &Call) -> bool {
    matches!(&call.arguments[..], [from] if call.function.name() == "$cast" && from.is_integer()
        && (call.result.is_integer() || call.result == Type::Double) && from.coerces_to(&call.result))
}

/// The answer of a comparison between constants, as in the `'all' = 'all' OR ...` of a templated query.
fn settled(test: Expr) -> Result<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = &test else { return Ok(test) };
    let [Some(left), Some(right)] = [left, right].map(|side| side.as_literal().cloned().map(ColumnarValue::Scalar))
    else {
        return Ok(test);
    };
    Ok(lit(ScalarValue::try_from_array(&apply_cmp(*op, &left, &right)?.into_array(1)?, 0)?))
}
