//! Expressions: each kind of node goes to the code that types it.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use sqlparser::ast::{self, AccessExpr, BinaryOperator, CastKind, Expr, Subscript, UnaryOperator};

use super::predicate::{comparison, comparison_operator};
use super::scope::{field_at, field_named};
use super::{Resolver, at, common_type, not_athena};
use crate::error::{Error, Kind, Result};
use crate::query::function::{self, Argument, cast, construct};
use crate::query::scalar::{Op, Scalar, Slot};
use crate::sql::query::data_type;
use crate::types::Type;

/// An operand with more parts than this is evaluated once, however often it is used.
const MAX_REPEATED_PARTS: usize = 16;

impl Resolver<'_> {
    pub(super) fn scalar(&mut self, expr: &Expr) -> Result<Scalar> {
        self.node(expr).map_err(at(expr))
    }

    pub(super) fn scalars(&mut self, exprs: &[Expr]) -> Result<Vec<Scalar>> {
        exprs.iter().map(|expr| self.scalar(expr)).collect()
    }

    pub(super) fn typed(&mut self, expr: &Expr, ty: &Type, what: &str) -> Result<Scalar> {
        let value = self.scalar(expr)?;
        match value.ty.coerces_to(ty) {
            true => Ok(value.cast(ty)),
            false => Err(at(expr)(Kind::TypeMismatch.error(format!("{what} needs a {ty}, not {}", value.ty)))),
        }
    }

    pub(super) fn condition(&mut self, expr: &Expr, what: &str) -> Result<Scalar> {
        self.typed(expr, &Type::Boolean, what)
    }

    fn node(&mut self, expr: &Expr) -> Result<Scalar> {
        match expr {
            Expr::Identifier(name) => self.column(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(path) => self.column(path),
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::Value(value) => self.literal(&value.value),
            Expr::TypedString(literal) => self.typed_literal(literal),
            Expr::Function(call) => self.call(call),
            Expr::Cast { kind, expr, data_type, .. } => {
                explicit_cast(self.scalar(expr)?, data_type::resolve(data_type)?, *kind == CastKind::TryCast)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Tuple(fields) => Ok(row(self.scalars(fields)?)),
            Expr::Array(array) => Scalar::call("$array", Self::unify(self.scalars(&array.elem)?, "an ARRAY")?),
            Expr::UnaryOp { op, expr } => self.unary(op, expr),
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::AtTimeZone { timestamp, time_zone } => match self.scalar(timestamp)? {
                other if matches!(other.ty, Type::Date | Type::Unknown) => {
                    Err(Kind::TypeMismatch.error(format!("AT TIME ZONE needs a time or a timestamp, not {}", other.ty)))
                }
                time if matches!(time.ty, Type::Time(_) | Type::TimeTz(_)) => {
                    operator("$time_at_zone", "AT TIME ZONE", vec![time, self.scalar(time_zone)?])
                }
                moment => operator("at_timezone", "AT TIME ZONE", vec![moment, self.scalar(time_zone)?]),
            },
            Expr::Subquery(query) => self.scalar_subquery(query),
            Expr::Lambda(_) => Err(Kind::TypeMismatch.error("a lambda can only be an argument of a function")),
            other => self.predicate(other),
        }
    }

    fn unary(&mut self, op: &UnaryOperator, operand: &Expr) -> Result<Scalar> {
        match op {
            UnaryOperator::Not => Ok(self.condition(operand, "NOT")?.negated()),
            UnaryOperator::Minus => operator("$negate", "-", vec![self.scalar(operand)?]),
            _ => {
                let value = self.scalar(operand)?;
                operator("$negate", "+", vec![value.clone()]).map(|_| value)
            }
        }
    }

    fn binary(&mut self, left: &Expr, op: &BinaryOperator, right: &Expr) -> Result<Scalar> {
        let name = match op {
            BinaryOperator::Plus => "$add",
            BinaryOperator::Minus => "$subtract",
            BinaryOperator::Multiply => "$multiply",
            BinaryOperator::Divide => "$divide",
            BinaryOperator::Modulo => "$modulus",
            BinaryOperator::StringConcat => "concat",
            BinaryOperator::And => return self.connective(Op::And, "AND", [left, right]),
            BinaryOperator::Or => return self.connective(Op::Or, "OR", [left, right]),
            other => return self.compared(left, comparison_operator(other)?, right),
        };
        let operands = vec![self.scalar(left)?, self.scalar(right)?];
        if name == "concat" { Scalar::call(name, operands) } else { operator(name, &op.to_string(), operands) }
    }

    fn connective(&mut self, op: Op, word: &str, operands: [&Expr; 2]) -> Result<Scalar> {
        let mut terms = Vec::new();
        for operand in operands {
            // BETWEEN is an AND too, but stays whole so that it can match a key of GROUP BY.
            let is_chain = terms.is_empty() && matches!(operand, Expr::BinaryOp { .. });
            match self.condition(operand, word)? {
                same if same.op == op && is_chain => terms = same.args,
                other => terms.push(other),
            }
        }
        Ok(Scalar::test(op, terms))
    }

    fn access(&mut self, root: &Expr, chain: &[AccessExpr]) -> Result<Scalar> {
        let names = chain.iter().map_while(|step| match step {
            AccessExpr::Dot(Expr::Identifier(name)) => Some(name.clone()),
            _ => None,
        });
        let (start, rest) = match root {
            Expr::Identifier(first) => {
                let path: Vec<_> = [first.clone()].into_iter().chain(names).collect();
                (self.column(&path)?, &chain[path.len() - 1..])
            }
            other => (self.scalar(other)?, chain),
        };
        rest.iter().try_fold(start, |value, step| match step {
            AccessExpr::Dot(Expr::Identifier(name)) => field_named(value, name),
            AccessExpr::Subscript(Subscript::Index { index }) => self.subscript(value, index),
            AccessExpr::Subscript(_) => Err(not_athena("slices").hint("write slice(array, start, length)")),
            AccessExpr::Dot(_) => Err(not_athena("qualified functions")),
        })
    }

    fn subscript(&mut self, value: Scalar, index: &Expr) -> Result<Scalar> {
        let index = self.scalar(index)?;
        match (&value.ty, index.as_literal()) {
            (Type::Row(_), Some(ScalarValue::Int32(Some(position)))) => {
                field_at(value, usize::try_from(i64::from(*position) - 1).unwrap_or(usize::MAX))
            }
            (Type::Row(_), _) => Err(Kind::TypeMismatch.error("the subscript of a row must be a constant integer")),
            _ => operator("$subscript", "[]", vec![value, index]),
        }
    }

    fn case(&mut self, operand: Option<&Expr>, branches: &[ast::CaseWhen], otherwise: Option<&Expr>) -> Result<Scalar> {
        let operand = operand.map(|operand| self.scalar(operand)).transpose()?;
        let (mut tests, mut results) = (Vec::new(), Vec::new());
        for branch in branches {
            tests.push(if operand.is_some() {
                self.scalar(&branch.condition)?
            } else {
                self.condition(&branch.condition, "WHEN")?
            });
            results.push(self.scalar(&branch.result)?);
        }
        results.extend(otherwise.map(|otherwise| self.scalar(otherwise)).transpose()?);
        match operand {
            None => choice(tests, results, "CASE"),
            Some(operand) => self.sharing(operand, |operand| {
                let tests = tests.into_iter().map(|value| comparison(operand.clone(), Operator::Eq, value));
                choice(tests.collect::<Result<_>>()?, results, "CASE")
            }),
        }
    }

    /// Builds an expression that uses a value several times, without rolling its dice again or doubling in size.
    pub(super) fn sharing(&mut self, value: Scalar, build: impl FnOnce(Scalar) -> Result<Scalar>) -> Result<Scalar> {
        let mut parts = 0;
        let is_large = value.any(&mut |_| {
            parts += 1;
            parts > MAX_REPEATED_PARTS
        });
        if !is_large && !value.is_volatile() {
            return build(value);
        }
        let parameter = Slot::shared(value.ty.clone());
        let body = build(parameter.read())?;
        with_lambdas("$let", vec![value], vec![(vec![parameter], body)])
    }
}

/// Calls a function whose last arguments are lambdas that have been resolved already.
pub(super) fn with_lambdas(name: &str, values: Vec<Scalar>, lambdas: Vec<(Vec<Slot>, Scalar)>) -> Result<Scalar> {
    let first = values.len();
    let shapes = lambdas.iter().map(|(parameters, _)| Argument::Lambda(parameters.len()));
    let arguments = values.into_iter().map(Argument::Value).chain(shapes).collect();
    let (call, args) = function::bind(name, arguments, &mut |at, _| {
        let (parameters, body) = lambdas[at - first].clone();
        Ok(Scalar::lambda(parameters, body))
    })?;
    Ok(Scalar::bound(call, args))
}

pub(super) fn coalesce(values: Vec<Scalar>) -> Result<Scalar> {
    let mut values = Resolver::unify(values, "coalesce")?;
    let fallbacks = values.drain(1..).map(|value| (Vec::new(), value)).collect();
    with_lambdas("$coalesce", values, fallbacks)
}

/// `results` has one entry a test, and maybe one more for when none holds.
pub(super) fn choice(tests: Vec<Scalar>, results: Vec<Scalar>, what: &str) -> Result<Scalar> {
    let ty = common_type(results.iter().map(|result| &result.ty), what)?;
    let mut results = results.into_iter().map(|result| result.cast(&ty));
    let branches: Vec<_> = tests.into_iter().zip(results.by_ref()).collect();
    Ok(Scalar::case(branches, results.next().unwrap_or_else(|| Scalar::null(&ty))))
}

fn row(fields: Vec<Scalar>) -> Scalar {
    let ty = Type::tuple(fields.iter().map(|field| field.ty.clone()));
    Scalar::typed(&construct::ROW, fields, ty)
}

fn explicit_cast(value: Scalar, to: Type, or_null: bool) -> Result<Scalar> {
    if !cast::exists(&value.ty, &to) {
        return Err(Kind::TypeMismatch.error(format!("{} cannot be cast to {to}", value.ty)));
    }
    let is_computed = value.ty != to;
    let mut cast = value.cast(&to);
    if let Op::Call { lenient, .. } = &mut cast.op {
        *lenient |= or_null && is_computed;
    }
    Ok(cast)
}

fn operator(name: &str, symbol: &str, operands: Vec<Scalar>) -> Result<Scalar> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty.clone()).collect();
    Scalar::call(name, operands).map_err(|error: Error| {
        if error.kind() != Kind::FunctionNotFound {
            return error;
        }
        let names: Vec<_> = types.iter().map(Type::to_string).collect();
        let error = Kind::TypeMismatch.error(format!("`{symbol}` cannot be applied to {}", names.join(" and ")));
        match &types[..] {
            [Type::Date | Type::Timestamp(_), other] if other.is_integer() => {
                error.hint("write INTERVAL '1' DAY, or use date_add")
            }
            [a, b] if symbol == "+" && a.is_text() && b.is_text() => error.hint("join text with ||"),
            _ if types.iter().any(Type::is_text) => error.hint("text is never converted by itself; use CAST"),
            _ => error,
        }
    })
}
