//! Functions of arrays. Those that take a lambda are in [`higher_order`](super::higher_order).

mod reshape;
mod search;
mod sequence;
mod set;

use std::cmp::Ordering;

pub(super) use reshape::aligned;

use super::lists::item_type;
use super::{Function, Nulls, cast, scalar};
use crate::error::{Kind, Result};
use crate::types::Type;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    scalar("$subscript(array(T), bigint) -> T", "", search::subscript),
    scalar(
        "element_at(array(T), bigint) -> T",
        "The element at an index, counted from the end if negative, or the value of a key. NULL if there is none.",
        search::element_at,
    ),
    scalar("cardinality(array(T)) -> bigint", "The number of elements or entries.", search::cardinality),
    scalar("cardinality(map(K, V)) -> bigint", "", search::cardinality),
    scalar("contains(array(T), T) -> boolean", "Whether an element equals the value.", search::contains),
    scalar("array_position(array(T), T) -> bigint", "The index of the first equal element, or 0.", search::position),
    scalar("array_remove(array(T), T) -> array(T)", "The array without the elements equal to a value.", search::remove),
    scalar("array_min(array(O)) -> O", "The smallest element, or NULL if any is NULL.", |a| search::extreme(a, Ordering::Less)),
    scalar("array_max(array(O)) -> O", "The largest element, or NULL if any is NULL.", |a| search::extreme(a, Ordering::Greater)),
    scalar("array_sort(array(O)) -> array(O)", "Sorts with NULLs last, or by a lambda that gives -1, 0 or 1.", search::sort),

    scalar("array_distinct(array(T)) -> array(T)", "The array without repeats.", set::union),
    scalar("array_union(array(T), array(T)) -> array(T)", "The elements of either array, once each.", set::union),
    scalar("array_intersect(array(T), array(T)) -> array(T)", "The elements of both arrays, once each.", set::intersect),
    scalar("array_except(array(T), array(T)) -> array(T)", "The elements of only the first array, once each.", set::except),
    scalar("arrays_overlap(array(O), array(O)) -> boolean", "Whether the arrays share an element.", set::overlap),
    scalar("array_histogram(array(T)) -> map(T, bigint)", "How often each element occurs.", set::histogram),
    scalar(
        "contains_sequence(array(T), array(T)) -> boolean",
        "Whether the second array occurs, unbroken, in the first.",
        set::contains_sequence,
    ),

    scalar("concat(array(T)...) -> array(T)", "", reshape::concat),
    scalar("concat(array(T), T) -> array(T)", "", |a| reshape::attach(a, 0, 1)).with_nulls(Nulls::Taken),
    scalar("concat(T, array(T)) -> array(T)", "", |a| reshape::attach(a, 1, 0)).with_nulls(Nulls::Taken),
    scalar("reverse(array(T)) -> array(T)", "", reshape::reverse),
    scalar("shuffle(array(T)) -> array(T)", "The elements in a random order.", reshape::shuffle).volatile(),
    scalar("slice(array(T), bigint, bigint) -> array(T)", "A number of elements, from an index on.", reshape::slice),
    scalar("trim_array(array(T), bigint) -> array(T)", "The array without its last n elements.", reshape::trim),
    scalar("flatten(array(array(T))) -> array(T)", "The inner arrays, one after another.", reshape::flatten),
    scalar("repeat(T, integer) -> array(T)", "An array of n copies of a value.", reshape::repeat).with_nulls(Nulls::Taken),
    scalar("ngrams(array(T), integer) -> array(array(T))", "Every run of n neighbouring elements.", reshape::ngrams),
    scalar("combinations(array(T), integer) -> array(array(T))", "Every choice of n elements.", reshape::combinations),
    scalar("zip(array(A), array(B)) -> array(row(A, B))", "Rows of the elements at each index, padded with NULL.", reshape::zip),
    scalar("zip(array(A), array(B), array(C)) -> array(row(A, B, C))", "", reshape::zip),
    scalar("zip(array(A), array(B), array(C), array(D)) -> array(row(A, B, C, D))", "", reshape::zip),
    scalar("zip(array(A), array(B), array(C), array(D), array(E)) -> array(row(A, B, C, D, E))", "", reshape::zip),
    scalar(
        "array_join(array(T), varchar) -> varchar",
        "The elements as text, with a separator. NULLs are left out, unless a replacement is given.",
        reshape::join,
    ).returning(text_if_castable),
    scalar("array_join(array(T), varchar, varchar) -> varchar", "", reshape::join).returning(text_if_castable),

    scalar("sequence(bigint, bigint) -> array(bigint)", "The values from a start to a stop, by a step.", sequence::integers),
    scalar("sequence(bigint, bigint, bigint) -> array(bigint)", "", sequence::integers),
    scalar("sequence(date, date) -> array(date)", "", sequence::dates),
    scalar("sequence(date, date, interval day to second) -> array(date)", "", sequence::dates),
    scalar("sequence(date, date, interval year to month) -> array(date)", "", sequence::dates_by_month),
    scalar("sequence(timestamp(p), timestamp(p), interval day to second) -> array(timestamp(p))", "", sequence::timestamps),
    scalar(
        "sequence(timestamp(p), timestamp(p), interval year to month) -> array(timestamp(p))",
        "",
        sequence::timestamps_by_month,
    ),
];

fn text_if_castable(arguments: &[Type]) -> Result<Type> {
    let element = item_type(&arguments[0]);
    match cast::exists(element, &Type::VARCHAR) {
        true => Ok(Type::VARCHAR),
        false => Err(Kind::OperatorNotFound.error(format!("`array_join` cannot turn {element} into text"))),
    }
}
