//! Trino's names of types. sqlparser has no hook for them, so the tree carries a type as its text.

use itertools::Itertools;
use sqlparser::ast::{DataType, Ident, ObjectName, Spanned};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Span, Token};

use super::{Parsed, bracketed, eat, eat_any, parse_with, sees, tokens};
use crate::error::{Error, Kind, Result};
use crate::types::{MAX_DECIMAL_PRECISION, RowField, Type, time};

const SUFFIXES: &[&str] = &["with time zone", "without time zone", "precision", "day to second", "year to month"];
const MAX_CHAR_LENGTH: u32 = 65_536;

/// A type as written, before its names and sizes are checked.
struct Written {
    name: String,
    sizes: Vec<u64>,
    parts: Vec<(Option<String>, Written)>,
}

pub(super) fn spelled(text: String, span: Span) -> DataType {
    DataType::Custom(ObjectName::from(vec![Ident::with_span(span, text)]), Vec::new())
}

pub(super) fn read(parser: &mut Parser) -> Parsed<DataType> {
    let (start, span) = (parser.index(), parser.peek_token_ref().span);
    written(parser, 0)?;
    let mut words = (start..parser.index()).map(|at| match &parser.token_at(at).token {
        Token::Word(word) if word.quote_style.is_some() => Ident::with_quote('"', &word.value).to_string(),
        token => token.to_string(),
    });
    Ok(spelled(words.join(" "), span))
}

/// The type that [`read`] found.
pub(crate) fn resolve(data_type: &DataType) -> Result<Type> {
    let DataType::Custom(name, _) = data_type else { return Err(Error::unsupported(data_type)) };
    let written = tokens::prepare(&name.to_string()).and_then(|tokens| parse_with(tokens, |p| written(p, 0)));
    written.and_then(checked).map_err(|error| error.unplaced().at(name.span()))
}

fn written(parser: &mut Parser, depth: usize) -> Parsed<Written> {
    if depth > tokens::MAX_NESTING {
        return Err(sqlparser::parser::ParserError::RecursionLimitExceeded);
    }
    let name = parser.parse_identifier()?.value.to_lowercase();
    let mut ty = Written { name, sizes: Vec::new(), parts: Vec::new() };
    let parts = |parser: &mut Parser| parser.parse_comma_separated(|parser| part(parser, depth + 1));
    if parser.consume_token(&Token::Lt) {
        ty.parts = parts(parser)?;
        parser.expect_token(&Token::Gt)?;
    } else if let [Token::LParen, next] = parser.peek_tokens() {
        match next {
            Token::Number(..) => ty.sizes = bracketed(parser, |p| p.parse_comma_separated(Parser::parse_literal_uint))?,
            _ => ty.parts = bracketed(parser, parts)?,
        }
    }
    if let Some(suffix) = eat_any(parser, SUFFIXES).filter(|suffix| *suffix != "without time zone") {
        ty.name = format!("{} {suffix}", ty.name);
    }
    if eat(parser, "ARRAY") {
        ty = Written { name: "array".into(), sizes: Vec::new(), parts: vec![(None, ty)] };
    }
    Ok(ty)
}

/// A type, with a field's name before it if there is one.
fn part(parser: &mut Parser, depth: usize) -> Parsed<(Option<String>, Written)> {
    let begins_suffix = SUFFIXES.iter().filter_map(|suffix| suffix.split(' ').next()).any(|w| sees(parser, 1, w));
    let is_named = matches!(parser.peek_nth_token_ref(1).token, Token::Word(_)) && !begins_suffix;
    let name = is_named.then(|| parser.parse_identifier()).transpose()?;
    let name = name.map(|name| if name.quote_style.is_some() { name.value } else { name.value.to_lowercase() });
    if parser.peek_nth_token_ref(1).token == Token::Colon {
        return parser.expected("a query's type, such as row(a integer)", parser.peek_token());
    }
    Ok((name, written(parser, depth)?))
}

fn checked(Written { name, sizes, parts }: Written) -> Result<Type> {
    let fields = parts.into_iter().map(|(name, ty)| Ok(RowField { name, ty: checked(ty)? }));
    let fields = fields.collect::<Result<Vec<_>>>()?;
    let size = |at: usize, default: u32, most: u32| match sizes.get(at).map_or(Ok(default), |n| u32::try_from(*n)) {
        Ok(size) if size <= most => Ok(size),
        _ => Err(Kind::TypeMismatch.error(format!("{name} takes a size of at most {most} here"))),
    };
    let digits = |at, default, most: u8| size(at, default, most.into()).map(|size| size as u8);
    let precision = || match digits(0, 3, 12)? {
        precision if precision <= time::MAX_PRECISION => Ok(precision),
        precision => Err(Error::unsupported(format!("{name} with {precision} fractional digits"))),
    };
    Ok(match (name.as_str(), &sizes[..], &fields[..]) {
        ("int", [], []) => Type::Integer,
        ("double precision", [], []) => Type::Double,
        ("varchar", [_], []) => Type::Varchar(Some(size(0, 0, i32::MAX.cast_unsigned())?)),
        ("char", [] | [_], []) => Type::Char(size(0, 1, MAX_CHAR_LENGTH)?),
        ("decimal", [] | [(1..)] | [(1..), _], []) => {
            let precision = digits(0, MAX_DECIMAL_PRECISION.into(), MAX_DECIMAL_PRECISION)?;
            Type::Decimal(precision, digits(1, 0, precision)?)
        }
        ("time", [] | [_], []) => Type::Time(precision()?),
        ("timestamp", [] | [_], []) => Type::Timestamp(precision()?),
        ("timestamp with time zone", [] | [_], []) => Type::TimestampTz(precision()?),
        ("time with time zone", [] | [_], []) => Type::TimeTz(precision()?),
        ("array", [], [element]) => Type::array(element.ty.clone()),
        ("map", [], [key, value]) => Type::map(key.ty.clone(), value.ty.clone()),
        ("row", [], [_, ..]) => Type::Row(fields),
        _ => Type::PLAIN
            .into_iter()
            .find(|ty| ty.plain_name() == Some(&name) && sizes.is_empty() && fields.is_empty())
            .ok_or_else(|| unknown(&name))?,
    })
}

fn unknown(name: &str) -> Error {
    let error = Kind::TypeMismatch.error(format!("there is no such type as this `{name}`"));
    match name {
        "string" | "text" => error.hint("queries call it varchar"),
        "float" => error.hint("queries call it real"),
        "binary" => error.hint("queries call it varbinary"),
        "struct" => error.hint("queries write row(a integer, b varchar)"),
        _ => error.suggest(name, Type::PLAIN.iter().filter_map(Type::plain_name).chain(["decimal", "timestamp"])),
    }
}
