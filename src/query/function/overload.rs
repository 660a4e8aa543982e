//! Chooses the overload that a call means, and converts its arguments to that overload's types.

use itertools::Itertools;

use super::signature::{Bindings, Pattern, Signature};
use super::{Body, Call, Function, listed, overloads};
use crate::error::{Error, Kind, Result};
use crate::query::scalar::Scalar;
use crate::types::Type;

/// A lambda's result may widen its own parameter, as in `reduce`; types are few, so this settles quickly.
const MAX_WIDENINGS: usize = 4;

pub(crate) enum Argument {
    Value(Scalar),
    /// A lambda with this many parameters. It has no type until the overload gives them theirs.
    Lambda(usize),
}

/// Resolves the lambda at a position, given the types of its parameters.
type ResolveLambda<'a> = &'a mut dyn FnMut(usize, Vec<Type>) -> Result<Scalar>;

struct Candidate {
    function: &'static Function,
    types: Vec<Type>,
    result: Type,
    lambdas: Vec<Scalar>,
}

impl Candidate {
    fn result(&self) -> Option<Type> {
        self.function.result.map_or(Some(self.result.clone()), |result| result(&self.types).ok())
    }

    fn is_as_narrow_as(&self, other: &Self) -> bool {
        self.types.iter().zip(&other.types).all(|(own, other)| own.coerces_to(other))
    }
}

pub(crate) fn bind(name: &str, arguments: Vec<Argument>, resolve: ResolveLambda) -> Result<(Call, Vec<Scalar>)> {
    let mut candidates = Vec::new();
    for function in overloads(name) {
        if let Body::Missing(reason) = function.body {
            return Err(Kind::NotSupported.error(format!("`{name}` is not supported: {reason}")));
        }
        candidates.extend(fit(function, &arguments, resolve)?);
    }
    let best = choose(name, &candidates, &arguments)?;
    let Candidate { function, types, result, lambdas } = candidates.swap_remove(best);

    let wanted = arguments.iter().zip(&types).filter(|(argument, _)| matches!(argument, Argument::Lambda(_)));
    if let Some((lambda, (_, wanted))) = lambdas.iter().zip(wanted).find(|(lambda, (_, ty))| !gives(name, lambda, ty)) {
        return Err(Kind::FunctionNotFound
            .error(format!("`{name}` needs a lambda that gives {wanted}, and this one gives {}", lambda.ty))
            .hint("CAST the lambda's result"));
    }

    let mut lambdas = lambdas.into_iter();
    let converted = arguments.into_iter().zip(&types).filter_map(|(argument, ty)| match argument {
        Argument::Value(value) => Some(value.cast(ty)),
        Argument::Lambda(_) => lambdas.next().map(|lambda| lambda.returning(ty)),
    });
    let converted = converted.collect();
    let result = function.result.map_or(Ok(result), |result| result(&types))?;
    Ok((Call { function, arguments: types, result }, converted))
}

/// The narrowest candidate. Only a bare NULL or an empty array can leave the choice open, which Trino refuses.
fn choose(name: &str, candidates: &[Candidate], arguments: &[Argument]) -> Result<usize> {
    let beats = |a: &Candidate, b: &Candidate| a.is_as_narrow_as(b) && !b.is_as_narrow_as(a);
    let mut best = candidates.iter().positions(|one| !candidates.iter().any(|other| beats(other, one))).collect_vec();
    let given = arguments.iter().filter_map(|argument| match argument {
        Argument::Value(value) => Some(&value.ty),
        Argument::Lambda(_) => None,
    });
    let given = given.collect_vec();
    if best.len() < 2 || !given.iter().any(|ty| ty.contains(&|part| *part == Type::Unknown)) {
        return best.first().copied().ok_or_else(|| no_overload(name, arguments));
    }
    let converts_only_null =
        |one: &Candidate| given.iter().zip(&one.types).all(|(from, to)| [to, &Type::Unknown].contains(from));
    if given.contains(&&Type::Unknown) && candidates.iter().any(converts_only_null) {
        best = candidates.iter().positions(converts_only_null).collect();
    }
    let results = best.iter().filter_map(|at| candidates[*at].result()).collect_vec();
    match results.iter().all_equal() || results.iter().all(Type::is_number) {
        true => Ok(best[0]),
        false => Err(Kind::AmbiguousFunctionCall
            .error(format!("`{}` has several meanings for ({})", name.trim_start_matches('$'), given.iter().join(", ")))
            .hint("CAST the NULL or the empty array to the type that is meant")),
    }
}

/// Trino converts arguments, but not what a lambda gives. Only the replacement of a match may have any length.
fn gives(name: &str, lambda: &Scalar, wanted: &Type) -> bool {
    lambda.ty == *wanted || name.starts_with('$') || (name == "regexp_replace" && matches!(lambda.ty, Type::Varchar(_)))
}

fn fit(function: &'static Function, arguments: &[Argument], resolve: ResolveLambda) -> Result<Option<Candidate>> {
    let signature = Signature::parse(function.signature)
        .ok_or_else(|| Error::internal(format!("the signature {function:?} is malformed")))?;
    let Some(patterns) = signature.parameters(arguments.len()) else { return Ok(None) };
    let mut bindings = Bindings::default();
    let values_fit = patterns.iter().zip(arguments).all(|pair| match pair {
        (Pattern::Lambda(parameters, _), argument) => matches!(argument, Argument::Lambda(n) if *n == parameters.len()),
        (pattern, Argument::Value(value)) => bindings.fit(pattern, &value.ty).is_some(),
        (_, Argument::Lambda(_)) => false,
    });
    if !values_fit {
        return Ok(None);
    }
    let Some(lambdas) = fit_lambdas(&patterns, &mut bindings, resolve)? else { return Ok(None) };
    let types = patterns.iter().zip(arguments).map(|pair| match pair {
        (Pattern::Any, Argument::Value(value)) => value.ty.clone(),
        (pattern, _) => bindings.apply(pattern),
    });
    let types = types.collect();
    Ok(Some(Candidate { function, types, result: bindings.apply(&signature.result), lambdas }))
}

fn fit_lambdas(patterns: &[&Pattern], bindings: &mut Bindings, resolve: ResolveLambda) -> Result<Option<Vec<Scalar>>> {
    let types = |bindings: &Bindings, patterns: &[Pattern]| patterns.iter().map(|p| bindings.apply(p)).collect_vec();
    for _ in 0..MAX_WIDENINGS {
        let (mut lambdas, mut assumed) = (Vec::new(), Vec::new());
        for (at, pattern) in patterns.iter().enumerate() {
            let Pattern::Lambda(parameters, result) = pattern else { continue };
            assumed.push((parameters, types(bindings, parameters)));
            let lambda = resolve(at, types(bindings, parameters))?;
            if bindings.fit(result, &lambda.ty).is_none() {
                return Ok(None);
            }
            lambdas.push(lambda);
        }
        if assumed.iter().all(|(parameters, assumed)| types(bindings, parameters) == *assumed) {
            return Ok(Some(lambdas));
        }
    }
    Ok(None)
}

fn no_overload(name: &str, arguments: &[Argument]) -> Error {
    let known = overloads(name);
    if known.is_empty() {
        return Kind::FunctionNotFound
            .error(format!("there is no function `{name}`"))
            .suggest(name, listed().map(|(_, function)| function.name()));
    }
    let mut given = arguments.iter().map(|argument| match argument {
        Argument::Value(value) => value.ty.to_string(),
        Argument::Lambda(_) => "function".to_owned(),
    });
    Kind::FunctionNotFound
        .error(format!("`{name}` does not take ({})", given.join(", ")))
        .hint(format!("it is one of: {}", known.iter().map(|function| function.signature).join("; ")))
}
