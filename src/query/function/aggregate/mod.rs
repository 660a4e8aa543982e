//! Aggregate functions. Each is a [`fold::Fold`], which serves GROUP BY and every window frame alike.

mod cardinality;
mod collect;
mod encoded;
mod fold;
mod frames;
mod hashes;
mod moments;
mod percentile;
mod seen;
mod texts;
mod top;
mod totals;

use std::cmp::Ordering::{Greater, Less};
use std::sync::Arc;

pub(crate) use collect::{distinct, ordered};
pub(crate) use fold::Aggregator;

use super::{Body, Call, Closure, Function};
use crate::error::Result;

/// Sets an aggregate up for the types and lambdas of one call.
pub(crate) type Build = fn(&Call, &[Closure]) -> Built;
type Built = Result<Arc<dyn Aggregator>>;

const fn aggregate(signature: &'static str, description: &'static str, build: Build) -> Function {
    Function::new(signature, description, Body::Aggregate(build))
}

const fn sketch(signature: &'static str) -> Function {
    Function::new(signature, "", Body::Missing("owlet has no sketch types"))
}

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    aggregate("count() -> bigint", "The number of rows, or of values that are not NULL.", totals::count),
    aggregate("count(T) -> bigint", "", totals::count),
    aggregate("count_if(boolean) -> bigint", "The number of true values.", totals::count_if),
    aggregate("sum(bigint) -> bigint", "The total. Overflow is an error.", totals::sum),
    aggregate("sum(decimal(p, s)) -> decimal(38, s)", "", totals::sum),
    aggregate("sum(real) -> real", "", totals::sum),
    aggregate("sum(double) -> double", "", totals::sum),
    aggregate("sum(interval day to second) -> interval day to second", "", totals::sum),
    aggregate("sum(interval year to month) -> interval year to month", "", totals::sum),
    aggregate("avg(bigint) -> double", "The arithmetic mean. That of decimals keeps their scale.", totals::average),
    aggregate("avg(decimal(p, s)) -> decimal(p, s)", "", totals::average),
    aggregate("avg(real) -> real", "", totals::average),
    aggregate("avg(double) -> double", "", totals::average),
    aggregate("avg(interval day to second) -> interval day to second", "", totals::average),
    aggregate("avg(interval year to month) -> interval year to month", "", totals::average),
    aggregate("geometric_mean(bigint) -> double", "The geometric mean.", totals::geometric_mean),
    aggregate("geometric_mean(real) -> real", "", totals::geometric_mean),
    aggregate("geometric_mean(double) -> double", "", totals::geometric_mean),
    aggregate("bool_and(boolean) -> boolean", "Whether every value is true.", totals::every),
    aggregate("every(boolean) -> boolean", "The same as `bool_and`.", totals::every),
    aggregate("bool_or(boolean) -> boolean", "Whether any value is true.", totals::any),
    aggregate("bitwise_and_agg(bigint) -> bigint", "The bits set in every value.", totals::bitwise_and),
    aggregate("bitwise_or_agg(bigint) -> bigint", "The bits set in any value.", totals::bitwise_or),

    aggregate("min(O) -> O", "The smallest value, or an array of the n smallest.", |c, _| totals::extreme(c, Less)),
    aggregate("min(O, bigint) -> array(O)", "", |c, _| top::values(c, 0, Less)),
    aggregate("max(O) -> O", "The largest value, or an array of the n largest.", |c, _| totals::extreme(c, Greater)),
    aggregate("max(O, bigint) -> array(O)", "", |c, _| top::values(c, 0, Greater)),
    aggregate("min_by(T, O) -> T", "The value with the smallest key, or n of them.", |c, _| top::values(c, 1, Less)),
    aggregate("min_by(T, O, bigint) -> array(T)", "", |c, _| top::values(c, 1, Less)),
    aggregate("max_by(T, O) -> T", "The value with the largest key, or n of them.", |c, _| top::values(c, 1, Greater)),
    aggregate("max_by(T, O, bigint) -> array(T)", "", |c, _| top::values(c, 1, Greater)),
    aggregate("arbitrary(T) -> T", "Some value that is not NULL.", top::arbitrary),
    aggregate("any_value(T) -> T", "The same as `arbitrary`.", top::arbitrary),

    aggregate("array_agg(T) -> array(T)", "An array of the values, NULLs included.", collect::array),
    aggregate("listagg(varchar) -> varchar", "The values, joined by a separator.", collect::joined),
    aggregate("listagg(varchar, varchar) -> varchar", "", collect::joined),
    aggregate("$listagg_truncated(varchar, varchar, varchar, boolean) -> varchar", "", collect::joined),
    aggregate("map_agg(K, V) -> map(K, V)", "A map from each key to one of its values.", collect::map),
    aggregate("multimap_agg(K, V) -> map(K, array(V))", "A map from each key to all its values.", collect::multimap),
    aggregate("map_union(map(K, V)) -> map(K, V)", "A map with the keys of all the maps.", collect::map_union),
    aggregate("histogram(K) -> map(K, bigint)", "How often each value occurs.", collect::map),
    aggregate(
        "reduce_agg(T, S, function(S, T, S), function(S, S, S)) -> S",
        "Folds the values into a state, from an initial one.",
        collect::reduce,
    ),

    aggregate("variance(double) -> double", "The same as `var_samp`.", |c, _| moments::spread(c, 1.0, false)),
    aggregate("var_samp(double) -> double", "The sample variance.", |c, _| moments::spread(c, 1.0, false)),
    aggregate("var_pop(double) -> double", "The population variance.", |c, _| moments::spread(c, 0.0, false)),
    aggregate("stddev(double) -> double", "The same as `stddev_samp`.", |c, _| moments::spread(c, 1.0, true)),
    aggregate("stddev_samp(double) -> double", "The sample standard deviation.", |c, _| moments::spread(c, 1.0, true)),
    aggregate("stddev_pop(double) -> double", "The population standard deviation.", |c, _| moments::spread(c, 0.0, true)),
    aggregate("skewness(double) -> double", "The skewness.", moments::skewness),
    aggregate("kurtosis(double) -> double", "The excess kurtosis, without bias.", moments::kurtosis),
    aggregate("corr(real, real) -> real", "The correlation coefficient.", moments::correlation),
    aggregate("corr(double, double) -> double", "", moments::correlation),
    aggregate("covar_samp(real, real) -> real", "The sample covariance.", moments::sample_covariance),
    aggregate("covar_samp(double, double) -> double", "", moments::sample_covariance),
    aggregate("covar_pop(real, real) -> real", "The population covariance.", moments::population_covariance),
    aggregate("covar_pop(double, double) -> double", "", moments::population_covariance),
    aggregate("regr_slope(real, real) -> real", "The slope of the line that fits (y, x).", moments::slope),
    aggregate("regr_slope(double, double) -> double", "", moments::slope),
    aggregate("regr_intercept(real, real) -> real", "The intercept of the line that fits (y, x).", moments::intercept),
    aggregate("regr_intercept(double, double) -> double", "", moments::intercept),

    aggregate("approx_distinct(T) -> bigint", "About how many values differ, to a standard error.", cardinality::build),
    aggregate("approx_distinct(T, double) -> bigint", "", cardinality::build),
    aggregate(
        "approx_most_frequent(bigint, bigint, bigint) -> map(bigint, bigint)",
        "The n commonest values with their counts, given n, the value and a capacity.",
        collect::most_frequent,
    ),
    aggregate("approx_most_frequent(bigint, varchar, bigint) -> map(varchar, bigint)", "", collect::most_frequent),
    aggregate(
        "approx_percentile(bigint, double) -> bigint",
        "The value near a percentile from 0 to 1, or near each of several. A weight may follow the value.",
        percentile::build,
    ),
    aggregate("approx_percentile(real, double) -> real", "", percentile::build),
    aggregate("approx_percentile(double, double) -> double", "", percentile::build),
    aggregate("approx_percentile(bigint, array(double)) -> array(bigint)", "", percentile::build),
    aggregate("approx_percentile(real, array(double)) -> array(real)", "", percentile::build),
    aggregate("approx_percentile(double, array(double)) -> array(double)", "", percentile::build),
    aggregate("approx_percentile(bigint, double, double) -> bigint", "", percentile::build),
    aggregate("approx_percentile(real, double, double) -> real", "", percentile::build),
    aggregate("approx_percentile(double, double, double) -> double", "", percentile::build),
    aggregate("approx_percentile(bigint, double, array(double)) -> array(bigint)", "", percentile::build),
    aggregate("approx_percentile(real, double, array(double)) -> array(real)", "", percentile::build),
    aggregate("approx_percentile(double, double, array(double)) -> array(double)", "", percentile::build),
    aggregate("approx_percentile(bigint, double, double, double) -> bigint", "", percentile::build),
    aggregate("approx_percentile(real, double, double, double) -> real", "", percentile::build),
    aggregate("approx_percentile(double, double, double, double) -> double", "", percentile::build),

    sketch("approx_set(T) -> T"),
    sketch("make_set_digest(T) -> T"),
    sketch("merge(T) -> T"),
    sketch("qdigest_agg(T...) -> T"),
    sketch("tdigest_agg(T...) -> T"),
    Function::new("checksum(T) -> varbinary", "", Body::Missing("it exposes Trino's internal hash codes")),
    Function::new("numeric_histogram(T...) -> T", "", Body::Missing("its buckets depend on how Trino splits the work")),
];
