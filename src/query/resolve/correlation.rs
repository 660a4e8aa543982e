//! Refuses the correlated subqueries that Athena cannot plan, though [`decorrelate`](crate::query::decorrelate) could.
//!
//! Trino plans one only if the conditions that read the outer row can rise to become a join's, or if it has one of a
//! few shapes. Where its verdict hangs on the order of its own rewrites, the subquery is let through.

use std::collections::HashSet;

use datafusion::logical_expr::{JoinType, Operator};

use crate::error::{Error, Kind, Position, Result};
use crate::query::relation::{Relation, Step};
use crate::query::scalar::{Op, Scalar, Slot};

/// A subquery that reads an enclosing query's row.
pub(super) struct Correlated {
    rows: Relation,
    role: Role,
    /// The column that it is asked for. EXISTS asks for none, and LATERAL for whichever the query reads.
    column: Option<Slot>,
    /// The slot that stands for it in an expression. Without one it is a join, and always planned.
    pub value: Option<Slot>,
    pub position: Position,
}

impl Correlated {
    /// `None` if the rows read nothing from outside.
    pub fn new(rows: &Relation, role: Role, column: Option<&Slot>, position: Position) -> Option<Self> {
        let is_correlated = !rows.free_slots().is_empty();
        is_correlated.then(|| Self { rows: rows.clone(), role, column: column.cloned(), value: None, position })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    /// EXISTS, and the comparisons with ANY and ALL that Trino makes an aggregate of.
    Summary,
    In,
    Lateral(Joining),
}

/// How an item of FROM is joined with what stands before it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Joining {
    pub is_left: bool,
    /// ON is anything but TRUE.
    pub has_condition: bool,
}

/// `roots` are the query and its uncorrelated subqueries, with the columns that are read of each.
pub(super) fn check(subqueries: &[Correlated], roots: &[(&Relation, Vec<Slot>)]) -> Result<()> {
    let mut used = HashSet::new();
    for (rows, columns) in roots.iter().filter(|_| !subqueries.is_empty()) {
        rows.pruned(&columns.iter().cloned().collect(), &mut used);
    }
    for Correlated { rows, role, column, value, position } in subqueries {
        let outer: Vec<_> = rows.free_slots().into_iter().collect();
        if !value.as_ref().map_or_else(|| outer.iter().any(|slot| used.contains(slot)), |value| used.contains(value)) {
            continue;
        }
        let needed: HashSet<_> = match role {
            Role::Lateral(_) => rows.outputs().into_iter().filter(|slot| used.contains(slot)).collect(),
            _ => column.iter().cloned().collect(),
        };
        let pruned = rows.pruned(&needed, &mut HashSet::new());
        let projects = !only_filters(&pruned) || beneath_projections(rows).outputs().len() != needed.len();
        Judge { outer, projects, role: *role }.whole(&pruned).map_err(|error| error.at(*position))?;
    }
    Ok(())
}

fn refusal(what: &str, hint: &str) -> Error {
    Kind::NotSupported.error(format!("Athena cannot plan a correlated subquery {what}")).hint(hint)
}

const JOIN_INSTEAD: &str = "write it as a join with a subquery that does not read the outer row";

struct Judge {
    outer: Vec<Slot>,
    /// Whether it gives anything but the very columns that its WHERE filters.
    projects: bool,
    role: Role,
}

/// What is known of rows whose conditions on the outer row have risen above them.
#[derive(Default)]
struct Risen {
    /// The columns that have one value for each outer row, since they were found equal to something of it.
    pinned: HashSet<Slot>,
    /// Each column that the conditions read, by all the names that it has had since.
    compared: Vec<Vec<Slot>>,
    at_most_one_row: bool,
}

impl Risen {
    /// Whether grouping by `keys` and the pinned columns leaves the conditions all that they read.
    fn survives(&self, keys: &[Slot]) -> bool {
        self.compared.iter().all(|names| names.iter().any(|name| self.pinned.contains(name) || keys.contains(name)))
    }
}

impl Judge {
    fn reads_outer(&self, rows: &Relation) -> bool {
        rows.free_slots().iter().any(|slot| self.outer.contains(slot))
    }

    fn whole(&self, rows: &Relation) -> Result<()> {
        let core = beneath(rows, |_| false);
        let has_shapes = !matches!(self.role, Role::In | Role::Lateral(Joining { has_condition: true, .. }));
        match (&core.step, self.role) {
            _ if !has_shapes => self.rise(rows).map(drop),
            (_, Role::Summary) if rows.has_one_row() && rows.outputs().is_empty() => Ok(()),
            (_, Role::Summary) if is_unnest(rows, is_aggregate) => Ok(()),
            (_, Role::Summary) => self.rise(rows).map(drop),
            (Step::Aggregate { keys, .. }, _) if keys.is_empty() => self.aggregated(core),
            (Step::Aggregate { calls, .. }, Role::Lateral(joining)) if !joining.is_left || calls.is_empty() => {
                self.own_values(core)?;
                core.inputs.iter().try_for_each(|input| self.rise(input).map(drop))
            }
            _ if rows.has_one_row() || is_unnest(rows, |step| matches!(step, Step::Limit { .. })) => Ok(()),
            _ => self.rise(rows).map(drop),
        }
    }

    /// An aggregate with no keys, which is computed after the join.
    fn aggregated(&self, total: &Relation) -> Result<()> {
        let (Step::Aggregate { calls, .. }, [input]) = (&total.step, &total.inputs[..]) else { return Ok(()) };
        if is_unnest(input, is_aggregate) {
            // Trino makes a WHERE of a FILTER that every aggregate has.
            let is_filtered = !calls.is_empty() && calls.iter().all(|(_, call)| call.filter.is_some());
            return if is_filtered { Err(filtered_unnest()) } else { Ok(()) };
        }
        self.own_values(total)?;
        let distinct = beneath(input, |_| false);
        match (&distinct.step, &distinct.inputs[..]) {
            (Step::Aggregate { keys, calls: none }, [rows]) if none.is_empty() && !keys.is_empty() => {
                self.rise(rows).map(drop)
            }
            _ => self.rise(input).map(drop),
        }
    }

    fn own_values(&self, rows: &Relation) -> Result<()> {
        match rows.step.scalars().iter().any(|value| value.reads_any(&self.outer)) {
            true => Err(refusal("that reads the outer row outside its WHERE", "compute that part in the outer query")),
            false => Ok(()),
        }
    }

    /// Follows the conditions on the outer row up from where they stand, and fails at a step that they cannot pass.
    fn rise(&self, rows: &Relation) -> Result<Risen> {
        let settled = || Ok(Risen { at_most_one_row: true, ..Risen::default() });
        let (step, inputs) = (&rows.step, &rows.inputs[..]);
        match (step, inputs) {
            _ if !self.reads_outer(rows) => Ok(Risen::default()),
            (Step::Limit { fetch: Some(0), .. }, _) => settled(),
            (Step::Keep(kept), [Relation { step: Step::Limit { skip, fetch: Some(count @ 1..) }, inputs }]) => {
                inputs.first().map_or_else(settled, |input| self.limited(input, *skip, *count, kept))
            }
            (Step::Keep(_) | Step::Sort(_), [input]) => self.rise(input),
            (Step::Extend(columns), [input]) => {
                let mut risen = self.rise(input)?;
                self.own_values(rows)?;
                for (slot, value) in columns {
                    if !risen.pinned.is_empty() && value.slots().iter().all(|read| risen.pinned.contains(read)) {
                        risen.pinned.insert(slot.clone());
                    }
                    let is_renamed = |names: &&mut Vec<Slot>| copied(value).is_some_and(|old| names.contains(&old));
                    risen.compared.iter_mut().filter(is_renamed).for_each(|names| names.push(slot.clone()));
                }
                Ok(risen)
            }
            (Step::Filter(on), [input]) => self.filtered(input, on),
            (Step::Aggregate { keys, .. }, [input]) => {
                let risen = self.rise(input)?;
                self.own_values(rows)?;
                match () {
                    () if self.role == Role::In => Err(refusal("after IN that groups its rows", "use EXISTS")),
                    () if keys.is_empty() => {
                        Err(refusal("that goes on from its one aggregate", "test the aggregate in the outer query"))
                    }
                    () if !risen.survives(keys) => Err(unequal("groups its rows")),
                    () => Ok(Risen { at_most_one_row: keys.iter().all(|key| risen.pinned.contains(key)), ..risen }),
                }
            }
            // These joins stand for subqueries of its own, which Trino attaches beneath the WHERE.
            (Step::Join { .. } | Step::Mark { .. }, [left, _]) if left.has_one_row() => settled(),
            (Step::Join { kind, .. }, [left, right])
                if *kind == JoinType::Inner
                    && !right.has_one_row()
                    && self.reads_outer(left) != self.reads_outer(right) =>
            {
                Err(refusal("that reads the outer row beneath a join", "move the condition to its last WHERE"))
            }
            (Step::Join { .. } | Step::Mark { .. }, [left, _]) if self.reads_outer(left) => self.rise(left),
            (Step::Join { .. } | Step::Mark { .. }, _) => {
                Err(refusal("that reads the outer row in an outer join or in a subquery of its own", JOIN_INSTEAD))
            }
            (Step::Unnest { .. }, _) => Err(filtered_unnest()),
            (Step::Window(_), _) => Err(refusal("with a window function or WITH TIES", JOIN_INSTEAD)),
            (Step::Limit { .. }, _) => Err(refusal("with OFFSET", JOIN_INSTEAD)),
            _ => Err(refusal("with UNION, INTERSECT, EXCEPT or VALUES", JOIN_INSTEAD)),
        }
    }

    fn filtered(&self, input: &Relation, condition: &Scalar) -> Result<Risen> {
        let mut risen = self.rise(input)?;
        // Under a projection, Trino moves the reading of fields beneath the filter, out of the join's reach.
        let is_taken_apart = |row: &Slot| self.outer.contains(row) && !is_whole(row, condition);
        if self.projects && condition.slots().iter().any(is_taken_apart) {
            return Err(refusal("that reads a field of an outer row", "select the field as a column of its own first"));
        }
        let own =
            |value: &Scalar| value.slots().into_iter().filter(|slot| !self.outer.contains(slot)).collect::<Vec<_>>();
        for term in condition.clone().conjuncts().iter().filter(|term| term.reads_any(&self.outer)) {
            risen.compared.extend(own(term).into_iter().map(|slot| vec![slot]));
            if let (Op::Compare(Operator::Eq), [a, b]) = (&term.op, &term.args[..]) {
                let columns = [(a, b), (b, a)].into_iter().filter(|(_, other)| own(other).is_empty());
                risen.pinned.extend(columns.filter_map(|(column, _)| widened(column)));
            }
        }
        Ok(risen)
    }

    fn limited(&self, input: &Relation, skip: usize, count: usize, kept: &[Slot]) -> Result<Risen> {
        let risen = self.rise(input)?;
        let takes_any = count == 1 && !matches!(beneath_projections(input).step, Step::Sort(_));
        match () {
            () if self.role == Role::In => Err(refusal("after IN that has LIMIT", JOIN_INSTEAD)),
            () if skip > 0 => Err(refusal("with OFFSET", JOIN_INSTEAD)),
            () if risen.at_most_one_row => Ok(risen),
            () if !risen.survives(&[]) || (takes_any && risen.pinned.is_empty()) => Err(unequal("has LIMIT")),
            () if takes_any && kept.iter().any(|slot| !risen.pinned.contains(slot)) => {
                Err(refusal("with LIMIT 1 and no ORDER BY", "add ORDER BY, or select arbitrary(...)"))
            }
            () => Ok(Risen { at_most_one_row: count == 1, ..risen }),
        }
    }
}

fn unequal(what: &str) -> Error {
    refusal(&format!("that {what}, unless it only tests its columns for equality with the outer row"), JOIN_INSTEAD)
}

fn filtered_unnest() -> Error {
    refusal("that filters or joins an UNNEST of the outer row", "use filter, any_match or contains on the array")
}

fn is_aggregate(step: &Step) -> bool {
    matches!(step, Step::Aggregate { .. })
}

fn beneath_projections(mut rows: &Relation) -> &Relation {
    while let (Step::Extend(_) | Step::Keep(_), [input]) = (&rows.step, &rows.inputs[..]) {
        rows = input;
    }
    rows
}

/// The first step that is no projection or sort, and fails the test.
fn beneath(rows: &Relation, passes: fn(&Step) -> bool) -> &Relation {
    let core = beneath_projections(rows);
    match &core.inputs[..] {
        [input] if matches!(core.step, Step::Sort(_)) || passes(&core.step) => beneath(input, passes),
        _ => core,
    }
}

/// Whether it is a bare UNNEST, under steps that pass the test.
fn is_unnest(rows: &Relation, passes: fn(&Step) -> bool) -> bool {
    let core = beneath(rows, passes);
    matches!(core.step, Step::Unnest { .. }) && core.inputs.iter().all(Relation::has_one_row)
}

/// Whether it is a filter under projections that compute nothing.
fn only_filters(rows: &Relation) -> bool {
    match (&rows.step, &rows.inputs[..]) {
        (Step::Extend(columns), [input]) if columns.iter().all(|(_, value)| copied(value).is_some()) => {
            only_filters(input)
        }
        (Step::Keep(_), [input]) => only_filters(input),
        (step, _) => matches!(step, Step::Filter(_)),
    }
}

/// The column that a value is only another name for.
fn copied(value: &Scalar) -> Option<Slot> {
    if value.op == Op::Relabel { copied(value.args.first()?) } else { value.as_slot() }
}

/// The column that a value is, or is a field of, perhaps under a wider type.
fn widened(value: &Scalar) -> Option<Slot> {
    let row = value.args.first().filter(|_| value.function() == Some("$field"));
    value.before_widening().or(row).map_or_else(|| copied(value), widened)
}

/// Whether the expression reads more of the row than its fields. A lambda that the user wrote captures all of it.
fn is_whole(row: &Slot, value: &Scalar) -> bool {
    let is_in = |part: &Scalar| match (&part.op, value.function()) {
        (Op::Slot(_), Some("$field")) => false,
        (Op::Lambda(_), name) if !matches!(name, Some("$let" | "$coalesce")) => part.slots().contains(row),
        _ => is_whole(row, part),
    };
    value.op == Op::Slot(row.id) || value.args.iter().any(is_in)
}
