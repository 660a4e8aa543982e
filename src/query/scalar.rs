//! Typed expressions, as the resolver leaves them: every name is a slot, and every conversion is spelled out.
//!
//! Aggregates, window functions and subqueries are not expressions here. They are steps of a
//! [relation](super::relation) that fill a slot.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::function::{self, Argument, Call, Function, cast};
use crate::error::{Error, Result};
use crate::types::Type;

/// A column's identity, unique in its query whatever the user called it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SlotId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub id: SlotId,
    pub ty: Type,
}

/// Hands out the slots of one query.
#[derive(Debug, Default)]
pub(crate) struct Slots(u32);

impl Slots {
    pub fn fresh(&mut self, ty: Type) -> Slot {
        self.0 += 1;
        Slot { id: SlotId(self.0), ty }
    }

    pub fn like(&mut self, others: &[Slot]) -> Vec<Slot> {
        others.iter().map(|other| self.fresh(other.ty.clone())).collect()
    }
}

impl Slot {
    /// Numbered by how many parameters are in scope, so that two lambdas which read alike are equal.
    pub fn parameter(in_scope: usize, ty: Type) -> Self {
        Self { id: SlotId(u32::MAX - in_scope as u32), ty }
    }

    /// Stands for an operand that is evaluated once. Its uses never cross, and one number keeps like expressions equal.
    pub fn shared(ty: Type) -> Self {
        Self { id: SlotId(0), ty }
    }

    pub fn read(&self) -> Scalar {
        Scalar::new(Op::Slot(self.id), Vec::new(), self.ty.clone())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Scalar {
    pub op: Op,
    pub args: Vec<Scalar>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Op {
    Slot(SlotId),
    Literal(#[serde(with = "super::wire::value")] ScalarValue),
    /// The value of the uncorrelated subquery with this number, which runs before the query does.
    Answer(usize),
    Call {
        call: Arc<Call>,
        lenient: bool,
    },
    /// Its one argument is the body, and its type the body's.
    Lambda(Vec<Slot>),
    /// The same stored value under another type.
    Relabel,
    /// SQL's comparison of two values of one type.
    Compare(#[serde(with = "super::wire::comparison")] Operator),
    /// The first argument among the others.
    In,
    /// With a constant pattern in which a backslash escapes.
    Like(String),
    And,
    Or,
    Not,
    IsNull,
    /// Conditions and results in turn, then the ELSE.
    Case,
}

impl Scalar {
    pub fn new(op: Op, args: Vec<Self>, ty: Type) -> Self {
        Self { op, args, ty }
    }

    pub fn literal(value: impl Into<ScalarValue>, ty: Type) -> Self {
        Self::new(Op::Literal(value.into()), Vec::new(), ty)
    }

    pub fn null(ty: &Type) -> Self {
        Self::literal(ScalarValue::try_new_null(&ty.storage()).unwrap_or(ScalarValue::Null), ty.clone())
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(value, Type::Boolean)
    }

    pub fn bigint(value: i64) -> Self {
        Self::literal(value, Type::BigInt)
    }

    pub fn text(value: impl Into<String>) -> Self {
        let value = value.into();
        let length = u32::try_from(value.chars().count()).ok();
        Self::literal(ScalarValue::Utf8View(Some(value)), Type::Varchar(length))
    }

    pub fn test(op: Op, args: Vec<Self>) -> Self {
        Self::new(op, args, Type::Boolean)
    }

    pub fn compare(self, operator: Operator, other: Self) -> Self {
        Self::test(Op::Compare(operator), vec![self, other])
    }

    pub fn negated(self) -> Self {
        Self::test(Op::Not, vec![self])
    }

    pub fn is_null(&self) -> Self {
        Self::test(Op::IsNull, vec![self.clone()])
    }

    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::test(Op::And, terms.into_iter().flat_map(Self::conjuncts).collect())
    }

    pub fn case(branches: impl IntoIterator<Item = (Self, Self)>, otherwise: Self) -> Self {
        let ty = otherwise.ty.clone();
        Self::new(Op::Case, branches.into_iter().flat_map(<[Self; 2]>::from).chain([otherwise]).collect(), ty)
    }

    pub fn lambda(parameters: Vec<Slot>, body: Self) -> Self {
        let ty = body.ty.clone();
        Self::new(Op::Lambda(parameters), vec![body], ty)
    }

    /// A call whose arguments have the types that it was bound with.
    pub fn bound(call: Call, args: Vec<Self>) -> Self {
        let ty = call.result.clone();
        Self::new(Op::Call { call: Arc::new(call), lenient: false }, args, ty)
    }

    /// A call that the caller has typed.
    pub fn typed(function: &'static Function, args: Vec<Self>, result: Type) -> Self {
        let arguments = args.iter().map(|arg| arg.ty.clone()).collect();
        Self::bound(Call { function, arguments, result }, args)
    }

    /// A call of the overload that fits these values.
    pub fn call(name: &str, args: Vec<Self>) -> Result<Self> {
        let (call, args) = bind_values(name, args)?;
        Ok(Self::bound(call, args))
    }

    /// The caller has checked that the cast exists.
    pub fn cast(self, to: &Type) -> Self {
        match () {
            () if self.ty == *to => self,
            () if self.as_literal().is_some_and(ScalarValue::is_null) => Self::null(to),
            () if cast::changes_nothing(&self.ty, to) => Self::new(Op::Relabel, vec![self], to.clone()),
            () => Self::typed(&cast::CAST, vec![self], to.clone()),
        }
    }

    /// A lambda with its body cast.
    pub fn returning(self, ty: &Type) -> Self {
        Self::new(self.op, self.args.into_iter().map(|body| body.cast(ty)).collect(), ty.clone())
    }

    pub fn as_literal(&self) -> Option<&ScalarValue> {
        match &self.op {
            Op::Literal(value) => Some(value),
            Op::Relabel => self.args.first()?.as_literal(),
            _ => None,
        }
    }

    /// The operand of a conversion that only widens.
    pub fn before_widening(&self) -> Option<&Self> {
        let converts = self.op == Op::Relabel || self.function() == Some("$cast");
        self.args.first().filter(|operand| converts && operand.ty.coerces_to(&self.ty))
    }

    pub fn conjuncts(self) -> Vec<Self> {
        match self.op {
            Op::And => self.args.into_iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }

    /// Whether this expression or a part of it passes the test.
    pub fn any(&self, test: &mut dyn FnMut(&Self) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    pub fn is_volatile(&self) -> bool {
        self.any(&mut |part| matches!(&part.op, Op::Call { call, .. } if call.function.volatile))
    }

    /// The slots that it reads, each once, but for the parameters of its own lambdas.
    pub fn slots(&self) -> Vec<Slot> {
        let (mut read, mut parameters) = (IndexSet::new(), Vec::new());
        self.any(&mut |part| {
            match &part.op {
                Op::Slot(id) if !parameters.contains(id) => drop(read.insert(Slot { id: *id, ty: part.ty.clone() })),
                Op::Lambda(own) => parameters.extend(own.iter().map(|parameter| parameter.id)),
                _ => {}
            }
            false
        });
        read.into_iter().collect()
    }

    /// The name of the function that it calls.
    pub fn function(&self) -> Option<&'static str> {
        if let Op::Call { call, .. } = &self.op { Some(call.function.name()) } else { None }
    }

    pub fn as_slot(&self) -> Option<Slot> {
        let Op::Slot(id) = self.op else { return None };
        Some(Slot { id, ty: self.ty.clone() })
    }

    pub fn reads_any(&self, slots: &[Slot]) -> bool {
        self.any(&mut |part| slots.iter().any(|slot| part.op == Op::Slot(slot.id)))
    }

    /// Replaces the outermost parts for which `with` has a replacement.
    pub fn replace(&mut self, with: &mut dyn FnMut(&Self) -> Option<Self>) {
        match with(self) {
            Some(replacement) => *self = replacement,
            None => self.args.iter_mut().for_each(|arg| arg.replace(with)),
        }
    }
}

/// Binds a call that has no lambdas.
pub(crate) fn bind_values(name: &str, args: Vec<Scalar>) -> Result<(Call, Vec<Scalar>)> {
    let arguments = args.into_iter().map(Argument::Value).collect();
    function::bind(name, arguments, &mut |_, _| Err(Error::internal("a value was taken for a lambda")))
}
