//! Function calls: scalar, aggregate, with lambdas, and the few that only look like functions.

use datafusion::logical_expr::Operator;
use sqlparser::ast::{
    self, DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    ListAggOnOverflow, OrderByExpr, Value, ValueWithSpan,
};

use super::expression::{choice, coalesce, with_lambdas};
use super::pending::Work;
use super::predicate::comparison;
use super::query::sort_key;
use super::{Field, Resolver, literal, not_athena};
use crate::error::{Error, Kind, Position, Result};
use crate::query::function::{self, Argument, Body, Call};
use crate::query::relation::{AggregateCall, SortKey};
use crate::query::scalar::{Op, Scalar, Slot};
use crate::sql::query::name_of;
use crate::types::Type;

/// Athena's limit, for calls that the user wrote.
const MAX_ARGUMENTS: usize = 127;
/// `grouping` gives an integer with a bit for each.
const MAX_GROUPING_COLUMNS: usize = 31;

/// What is written between and after a call's brackets.
pub(super) struct Written<'a> {
    pub name: String,
    pub position: Position,
    pub args: Vec<&'a Expr>,
    pub distinct: bool,
    pub order_by: &'a [OrderByExpr],
    /// What listagg puts in the place of the values that do not fit, and whether it counts them.
    truncation: Option<(Option<&'a Expr>, bool)>,
    pub source: &'a ast::Function,
}

impl<'a> Written<'a> {
    fn read(source: &'a ast::Function) -> Result<Self> {
        let ([ast::ObjectNamePart::Identifier(ident)], FunctionArguments::None, FunctionArguments::List(list)) =
            (&source.name.0[..], &source.parameters, &source.args)
        else {
            return Err(not_athena("such call"));
        };
        let name = ident.value.to_lowercase();
        if ident.quote_style.is_some() && name.starts_with('$') {
            return Err(Kind::FunctionNotFound.error(format!("there is no function `{name}`")));
        }
        if list.args.len() > MAX_ARGUMENTS && name != "coalesce" && !name.starts_with('$') {
            return Err(Kind::TooManyArguments.error(format!("a call takes at most {MAX_ARGUMENTS} arguments")));
        }
        let args = match &list.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if list.duplicate_treatment.is_none() => Vec::new(),
            args => args
                .iter()
                .map(|arg| match arg {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => Ok(arg),
                    _ => Err(not_athena("such argument")),
                })
                .collect::<Result<_>>()?,
        };
        if (name == "listagg") == source.within_group.is_empty() {
            return Err(Kind::SyntaxError.error("listagg, and only listagg, takes WITHIN GROUP (ORDER BY ...)"));
        }
        if name == "listagg"
            && !matches!(args[..], [_] | [_, Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(_), .. })])
        {
            return Err(Kind::SyntaxError
                .error("listagg takes a value, and perhaps a separator in quotes")
                .hint("array_join(array_agg(value), separator) takes any separator"));
        }
        let (mut order_by, mut truncation) = (&source.within_group[..], None);
        for clause in &list.clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) => order_by = keys,
                FunctionArgumentClause::OnOverflow(ListAggOnOverflow::Error) => {}
                FunctionArgumentClause::OnOverflow(ListAggOnOverflow::Truncate { filler, with_count })
                    if name == "listagg" =>
                {
                    truncation = Some((filler.as_deref(), *with_count));
                }
                other => return Err(not_athena(&format!("{other} in a call"))),
            }
        }
        let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        Ok(Self { name, position: ident.span.into(), args, distinct, order_by, truncation, source })
    }

    pub fn has_aggregate_clauses(&self) -> bool {
        self.distinct || !self.order_by.is_empty() || self.source.filter.is_some()
    }
}

impl Resolver<'_> {
    pub(super) fn call(&mut self, source: &ast::Function) -> Result<Scalar> {
        let written = Written::read(source)?;
        let name = written.name.as_str();
        let body = function::overloads(name).first().map(|function| &function.body);
        match (&source.over, body) {
            (Some(window), Some(Body::Aggregate(_) | Body::Window(_))) => self.window_call(&written, window),
            (None, Some(Body::Window(_))) => Err(Kind::MissingOver.error(format!("`{name}` needs OVER (...)"))),
            (None, Some(Body::Aggregate(_))) if source.null_treatment.is_none() => self.aggregate_call(&written),
            (Some(_), Some(_)) => Err(Kind::FunctionNotWindow.error(format!("`{name}` does not take OVER"))),
            (None, Some(_)) if written.has_aggregate_clauses() || source.null_treatment.is_some() => {
                Err(Kind::FunctionNotAggregate
                    .error(format!("`{name}` does not take DISTINCT, ORDER BY, FILTER or IGNORE NULLS")))
            }
            (_, Some(Body::Special)) => self.special(&written),
            _ if name == "$interval" => literal::interval(&self.values_of(&written)?),
            _ => self.bind(&written).map(|(call, args)| Scalar::bound(call, args)),
        }
    }

    fn values_of(&mut self, written: &Written) -> Result<Vec<Scalar>> {
        written.args.iter().map(|arg| self.scalar(arg)).collect()
    }

    pub(super) fn bind(&mut self, written: &Written) -> Result<(Call, Vec<Scalar>)> {
        let arguments = written.args.iter().map(|arg| match arg {
            Expr::Lambda(lambda) => Ok(Argument::Lambda(lambda.params.len())),
            value => self.scalar(value).map(Argument::Value),
        });
        let mut arguments = arguments.collect::<Result<Vec<_>>>()?;
        if written.name == "listagg" && arguments.len() == 1 {
            arguments.push(Argument::Value(Scalar::text("")));
        }
        let mut name = written.name.as_str();
        if let Some((filler, with_count)) = written.truncation {
            let filler = filler.map_or(Ok(Scalar::text("...")), |filler| self.scalar(filler))?;
            arguments.extend([filler, Scalar::boolean(with_count)].map(Argument::Value));
            name = "$listagg_truncated";
        }
        function::bind(name, arguments, &mut |at, types| match written.args[at] {
            Expr::Lambda(lambda) => self.lambda(lambda, types),
            _ => Err(Error::internal("a value was taken for a lambda")),
        })
    }

    fn lambda(&mut self, lambda: &ast::LambdaFunction, types: Vec<Type>) -> Result<Scalar> {
        // Each attempt at an overload resolves the body again, and lambdas nest.
        self.count_steps(1)?;
        let enclosing = (self.visible.lambda_parameters, self.block.in_lambda);
        let slots: Vec<_> = (enclosing.0..).zip(types).map(|(in_scope, ty)| Slot::parameter(in_scope, ty)).collect();
        let fields =
            lambda.params.iter().zip(&slots).map(|(p, slot)| Ok(Field::new(Some(name_of(&p.name)?), slot.clone())));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        (self.visible.lambda_parameters, self.block.in_lambda) = (enclosing.0 + slots.len(), true);
        let body = self.seeing(&fields, |resolver| resolver.scalar(&lambda.body));
        (self.visible.lambda_parameters, self.block.in_lambda) = enclosing;
        Ok(Scalar::lambda(slots, body?))
    }

    fn special(&mut self, written: &Written) -> Result<Scalar> {
        let mut values = self.values_of(written)?;
        match (written.name.as_str(), &written.args[..]) {
            ("coalesce", [_, _, ..]) => coalesce(values),
            ("if", [_, _] | [_, _, _]) if values[0].ty.coerces_to(&Type::Boolean) => {
                choice(vec![values.remove(0).cast(&Type::Boolean)], values, "if")
            }
            ("if", [_, _] | [_, _, _]) => {
                Err(Kind::TypeMismatch.error(format!("if needs a boolean, not {}", values[0].ty)))
            }
            ("nullif", [_, _]) => self.sharing(values.remove(0), |value| {
                let is_equal = comparison(value.clone(), Operator::Eq, values.remove(0))?;
                Ok(Scalar::case([(is_equal, Scalar::null(&value.ty))], value))
            }),
            ("try", [_]) => with_lambdas("$try", Vec::new(), vec![(Vec::new(), values.remove(0))]),
            ("typeof", [_]) => Ok(Scalar::text(values[0].ty.to_string()).cast(&Type::VARCHAR)),
            ("grouping", columns) if (1..=MAX_GROUPING_COLUMNS).contains(&columns.len()) => {
                self.defer(Work::Grouping(values), Type::Integer, written.position)
            }
            (name, args) => Err(Kind::SyntaxError.error(format!("`{name}` cannot take {} arguments", args.len()))),
        }
    }

    fn aggregate_call(&mut self, written: &Written) -> Result<Scalar> {
        let (call, mut args) = self.bind(written)?;
        let mut order_by = self.sort_keys(written.order_by)?;
        let is_argument = |key: &&SortKey| args.iter().any(|arg| arg.any(&mut |part| *part == key.value));
        if written.distinct && order_by.iter().any(|key| !is_argument(&key)) {
            return Err(
                Kind::ExpressionNotInDistinct.error("with DISTINCT, an aggregate can only be ordered by its arguments")
            );
        }
        let filter = written.source.filter.as_ref().map(|filter| self.condition(filter, "FILTER")).transpose()?;
        // A row that the filter drops must not fail the query.
        if let Some(filter) = filter.as_ref().filter(|filter| !filter.is_volatile()) {
            let may_fail =
                |value: &&mut Scalar| matches!(value.op, Op::Call { .. } | Op::Case) && !value.slots().is_empty();
            for value in args.iter_mut().chain(order_by.iter_mut().map(|key| &mut key.value)).filter(may_fail) {
                *value = Scalar::case([(filter.clone(), value.clone())], Scalar::null(&value.ty));
            }
        }
        let (ty, call) =
            (call.result.clone(), AggregateCall { call, args, distinct: written.distinct, filter, order_by });
        self.refuse_aggregates(call.scalars(), "an aggregate")?;
        self.defer(Work::Aggregate(call), ty, written.position)
    }

    pub(super) fn sort_keys(&mut self, keys: &[OrderByExpr]) -> Result<Vec<SortKey>> {
        keys.iter().map(|key| sort_key(key, self.scalar(&key.expr)?)).collect()
    }
}
