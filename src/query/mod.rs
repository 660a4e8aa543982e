//! Trino's language on DataFusion.
//!
//! | Step | Module |
//! |---|---|
//! | Names, types, overloads and every refusal | `resolve`, `function` |
//! | The typed plan that comes of it | `relation`, `scalar`, `prune` |
//! | Correlated subqueries as joins | `decorrelate` |
//! | The same plan in DataFusion's terms | `lower` |
//! | Optimising and running it | `plan`, `joins`, `ordered` |
//!
//! DataFusion decides how rows are computed, and never what a query means.

mod decorrelate;
pub(crate) mod function;
mod joins;
mod lower;
mod optimizer;
mod ordered;
mod plan;
mod prepared;
mod prune;
mod relation;
mod resolve;
mod scalar;
mod statements;
mod wire;

#[cfg(feature = "cluster")]
pub(crate) use lower::ship;
pub(crate) use plan::{Plan, plan};
pub(crate) use prepared::Prepared;
pub(crate) use statements::execute;
