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

use std::collections::BTreeMap;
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

const FAMILIES: &[(&str, &[Function])] = &[
    ("Conditional", control::FUNCTIONS),
    ("Math", arithmetic::FUNCTIONS),
    ("Math", math::FUNCTIONS),
    ("Math", rounding::FUNCTIONS),
    ("Math", probability::FUNCTIONS),
    ("Bitwise", bitwise::FUNCTIONS),
    ("String", string::FUNCTIONS),
    ("String", string::like::FUNCTIONS),
    ("String", string::likeness::FUNCTIONS),
    ("String", string::split::FUNCTIONS),
    ("Formatting", format::FUNCTIONS),
    ("Formatting", size::FUNCTIONS),
    ("Regular expression", regexp::FUNCTIONS),
    ("Binary", binary::FUNCTIONS),
    ("URL and network", url::FUNCTIONS),
    ("Date and time", datetime::instants::FUNCTIONS),
    ("Date and time", datetime::arithmetic::FUNCTIONS),
    ("Date and time", datetime::fields::FUNCTIONS),
    ("Date and time", datetime::fields::CHECKS),
    ("Date and time", datetime::text::FUNCTIONS),
    ("Date and time", datetime::operators::FUNCTIONS),
    ("JSON", json::FUNCTIONS),
    ("JSON", json::standard::FUNCTIONS),
    ("Comparison", compare::FUNCTIONS),
    ("Comparison", among::FUNCTIONS),
    ("Constructors", construct::FUNCTIONS),
    ("Array", array::FUNCTIONS),
    ("Map", map::FUNCTIONS),
    ("Lambda", higher_order::FUNCTIONS),
    ("Aggregate", aggregate::FUNCTIONS),
    ("Window", window::FUNCTIONS),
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
        Self { signature, description, body, volatile: false, result: None }
    }

    /// Works out the result type from the arguments' types, where the signature cannot say it.
    pub(crate) const fn returning(self, result: ResultRule) -> Self {
        Self { result: Some(result), ..self }
    }

    /// Gives another result for each row, whatever its arguments.
    pub(crate) const fn volatile(self) -> Self {
        Self { volatile: true, ..self }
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
        .flat_map(|(family, functions)| functions.iter().map(move |function| (*family, function)))
        .filter(|(_, function)| !function.name().starts_with('$') && !matches!(function.body, Body::Missing(_)))
}

/// The functions that Trino has and we do not, as (reason, name).
pub(crate) fn missing() -> impl Iterator<Item = (&'static str, &'static str)> {
    FAMILIES.iter().flat_map(|(_, functions)| *functions).filter_map(|function| match function.body {
        Body::Missing(reason) => Some((reason, function.name())),
        _ => None,
    })
}

/// Every overload of a name, in the table's order.
pub(crate) fn overloads(name: &str) -> &'static [&'static Function] {
    static BY_NAME: LazyLock<BTreeMap<&str, Vec<&Function>>> = LazyLock::new(|| {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for function in FAMILIES.iter().flat_map(|(_, functions)| *functions) {
            by_name.entry(function.name()).or_default().push(function);
        }
        by_name
    });
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

/// Whether any NULL among the arguments gives NULL. It may say no of a function for which that holds.
pub(crate) fn passes_null(function: &Function) -> bool {
    const STRICT: [&str; 9] = [
        "Math",
        "Bitwise",
        "String",
        "Regular expression",
        "Binary",
        "URL and network",
        "Date and time",
        "Array",
        "Map",
    ];
    const OTHERS: [&str; 6] = ["$cast", "$field", "$equal", "$less", "$less_or_equal", "$among"];
    const TAKING_NULL: [&str; 4] = ["concat_ws(", "repeat(", "concat(array(T), T)", "concat(T, array(T))"];
    let mut strict = FAMILIES.iter().filter(|(family, _)| STRICT.contains(family)).flat_map(|(_, all)| *all);
    OTHERS.contains(&function.name())
        || json::FUNCTIONS.contains(function)
        || (!TAKING_NULL.iter().any(|start| function.signature.starts_with(start))
            && strict.any(|known| known == function))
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
