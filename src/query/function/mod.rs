//! The table of functions: one row an overload, one file a family.
//!
//! The resolver, `SHOW FUNCTIONS`, completion and the docs all read these rows. A typical one:
//!
//! ```text
//! scalar("starts_with(varchar, varchar) -> boolean", "Whether the text has this prefix.", |a| {
//!     a.map2(|text: &str, prefix: &str| Ok(text.starts_with(prefix)))
//! })
//! ```
//!
//! [`signature`] has the notation, and [`Args`] what a kernel can ask for. Where several overloads fit equally well
//! the first wins, so list integers before decimals. A name that starts with `$` is an operator, hidden from users.

pub(crate) mod aggregate;
pub(crate) mod among;
mod args;
mod arithmetic;
mod array;
mod binary;
mod bitwise;
pub(crate) mod cast;
pub(crate) mod compare;
pub(crate) mod construct;
mod control;
mod datetime;
mod format;
mod higher_order;
mod json;
mod lambda;
mod lists;
mod map;
mod math;
mod numbers;
mod overload;
mod probability;
mod regexp;
mod rounding;
mod signature;
mod size;
mod string;
mod url;
mod values;
pub(crate) mod window;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use datafusion::arrow::array::ArrayRef;
use serde::{Deserialize, Serialize};

pub(crate) use args::{Args, CallSite};
pub(crate) use control::{APART, at_most_one};
pub(crate) use lambda::{Closure, Lambda};
pub(crate) use overload::{Argument, bind};
pub(crate) use string::like::with_backslashes;
pub(crate) use values::{Input, Opt, Output};

use crate::error::{Error, Kind, Result};
use crate::types::Type;

const FAMILIES: &[(&str, &[Function], Nulls)] = &[
    ("Conditional", control::FUNCTIONS, Nulls::Taken),
    ("Math", arithmetic::FUNCTIONS, Nulls::Pass),
    ("Math", math::FUNCTIONS, Nulls::Pass),
    ("Math", rounding::FUNCTIONS, Nulls::Pass),
    ("Math", probability::FUNCTIONS, Nulls::Pass),
    ("Bitwise", bitwise::FUNCTIONS, Nulls::Pass),
    ("String", string::FUNCTIONS, Nulls::Pass),
    ("String", string::like::FUNCTIONS, Nulls::Pass),
    ("String", string::likeness::FUNCTIONS, Nulls::Pass),
    ("String", string::split::FUNCTIONS, Nulls::Pass),
    ("Formatting", format::FUNCTIONS, Nulls::Taken),
    ("Formatting", size::FUNCTIONS, Nulls::Taken),
    ("Regular expression", regexp::FUNCTIONS, Nulls::Pass),
    ("Binary", binary::FUNCTIONS, Nulls::Pass),
    ("URL and network", url::FUNCTIONS, Nulls::Pass),
    ("Date and time", datetime::instants::FUNCTIONS, Nulls::Pass),
    ("Date and time", datetime::arithmetic::FUNCTIONS, Nulls::Pass),
    ("Date and time", datetime::fields::FUNCTIONS, Nulls::Pass),
    ("Date and time", datetime::fields::CHECKS, Nulls::Pass),
    ("Date and time", datetime::text::FUNCTIONS, Nulls::Pass),
    ("Date and time", datetime::operators::FUNCTIONS, Nulls::Pass),
    ("JSON", json::FUNCTIONS, Nulls::Pass),
    ("JSON", json::standard::FUNCTIONS, Nulls::Taken),
    ("Comparison", compare::FUNCTIONS, Nulls::Taken),
    ("Comparison", among::FUNCTIONS, Nulls::Taken),
    ("Constructors", construct::FUNCTIONS, Nulls::Taken),
    ("Array", array::FUNCTIONS, Nulls::Pass),
    ("Map", map::FUNCTIONS, Nulls::Pass),
    ("Lambda", higher_order::FUNCTIONS, Nulls::Taken),
    ("Aggregate", aggregate::FUNCTIONS, Nulls::Taken),
    ("Window", window::FUNCTIONS, Nulls::Taken),
];

/// The functions that no name leads to. A cluster's workers find them here.
static UNLISTED: [&Function; 5] = [&cast::CAST, &construct::ROW, &construct::FIELD, &construct::ORDINALS, &APART];

/// Computes a whole batch of results.
pub(crate) type Kernel = fn(&Args) -> Result<ArrayRef>;

type ResultRule = fn(&[Type]) -> Result<Type>;

/// One overload.
pub(crate) struct Function {
    pub signature: &'static str,
    /// One sentence. Only the first overload of a name needs it.
    pub description: &'static str,
    pub body: Body,
    pub volatile: bool,
    result: Option<ResultRule>,
    /// Where it differs from its family.
    nulls: Option<Nulls>,
}

/// Which NULL arguments are known to make the result NULL.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nulls {
    /// Any of them.
    Pass,
    /// Only the first.
    FirstPasses,
    /// None: the function looks at them itself.
    Taken,
}

impl Nulls {
    pub(crate) fn pass_at(self, position: usize) -> bool {
        self == Self::Pass || (self == Self::FirstPasses && position == 0)
    }
}

pub(crate) enum Body {
    Scalar(Kernel),
    Aggregate(aggregate::Build),
    Window(window::Build),
    /// The resolver answers it, since it is not a function of its arguments' values.
    Special,
    /// Trino has it and we do not, for this reason.
    Missing(&'static str),
}

pub(crate) const fn scalar(signature: &'static str, description: &'static str, kernel: Kernel) -> Function {
    Function::new(signature, description, Body::Scalar(kernel))
}

impl Function {
    pub(crate) const fn new(signature: &'static str, description: &'static str, body: Body) -> Self {
        Self { signature, description, body, volatile: false, result: None, nulls: None }
    }

    /// Works out the result type from the arguments' types, where the signature cannot say it.
    pub(crate) const fn returning(self, result: ResultRule) -> Self {
        Self { result: Some(result), ..self }
    }

    /// Gives another result for each row, whatever its arguments.
    pub(crate) const fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    pub(crate) const fn with_nulls(self, nulls: Nulls) -> Self {
        Self { nulls: Some(nulls), ..self }
    }

    pub(crate) fn nulls(&self) -> Nulls {
        static BY_FAMILY: LazyLock<HashMap<&Function, Nulls>> = LazyLock::new(|| {
            FAMILIES.iter().flat_map(|(_, all, nulls)| all.iter().map(|function| (function, *nulls))).collect()
        });
        self.nulls.or_else(|| BY_FAMILY.get(self).copied()).unwrap_or(Nulls::Taken)
    }

    pub(crate) fn name(&self) -> &'static str {
        self.signature.split_once('(').map_or(self.signature, |(name, _)| name)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.signature == other.signature
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.signature.hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.signature)
    }
}

/// By this name, serde does not take the reference for a borrow of its input.
type FunctionRef = &'static Function;

/// An overload with the exact types of one call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Call {
    #[serde(with = "super::wire::function")]
    pub function: FunctionRef,
    /// After coercion. A lambda's entry is the type that it returns.
    pub arguments: Vec<Type>,
    pub result: Type,
}

/// The functions that users can name, as (family, overload).
pub(crate) fn listed() -> impl Iterator<Item = (&'static str, &'static Function)> {
    FAMILIES
        .iter()
        .flat_map(|(family, functions, _)| functions.iter().map(move |function| (*family, function)))
        .filter(|(_, function)| !function.name().starts_with('$') && !matches!(function.body, Body::Missing(_)))
}

/// The functions that Trino has and we do not, as (reason, name).
pub(crate) fn missing() -> impl Iterator<Item = (&'static str, &'static str)> {
    FAMILIES.iter().flat_map(|(_, functions, _)| *functions).filter_map(|function| match function.body {
        Body::Missing(reason) => Some((reason, function.name())),
        _ => None,
    })
}

/// Every overload of a name, in the table's order.
pub(crate) fn overloads(name: &str) -> &'static [&'static Function] {
    static BY_NAME: LazyLock<BTreeMap<&str, Vec<&Function>>> = LazyLock::new(|| {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for function in FAMILIES.iter().flat_map(|(_, functions, _)| *functions) {
            by_name.entry(function.name()).or_default().push(function);
        }
        by_name
    });
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

pub(crate) fn with_signature(signature: &str) -> Option<&'static Function> {
    let (name, _) = signature.split_once('(')?;
    overloads(name).iter().chain(&UNLISTED).copied().find(|function| function.signature == signature)
}

/// INVALID_FUNCTION_ARGUMENT.
pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Kind::InvalidFunctionArgument.error(message)
}

/// INVALID_FUNCTION_ARGUMENT unless a rule holds.
#[inline]
pub(crate) fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(rule)) }
}

/// A bad argument that Trino does not check for. Athena then fails under this name, which `try` does not catch.
#[cold]
pub(crate) fn unchecked(message: impl Into<String>) -> Error {
    Kind::GenericInternalError.error(message)
}

pub(crate) fn is_unchecked(error: &Error) -> bool {
    error.kind() == Kind::GenericInternalError
}

/// For values on which Trino gives a wrong answer or breaks down. Neither the right answer nor that one would serve.
#[cold]
pub(crate) fn miscalculated(what: &str) -> Error {
    Kind::NotSupported.error(format!("Athena's engine miscalculates {what}"))
}

/// Whether `try` turns this error into NULL.
pub(crate) fn is_catchable(error: &Error) -> bool {
    matches!(
        error.kind(),
        Kind::DivisionByZero | Kind::InvalidCastArgument | Kind::InvalidFunctionArgument | Kind::NumericValueOutOfRange
    )
}
