//! Expressions that begin with a word: names, calls, typed literals and Trino's special forms.
//!
//! A form with its own syntax, such as `substring(s FROM 2)`, leaves here as the plain call that it means.

use sqlparser::ast::{
    Array, CastKind, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments, Ident, ObjectName,
    TypedString, UnaryOperator, Value,
};
use sqlparser::dialect::Precedence;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Span, Token};

use super::tokens::is_reserved;
use super::{Parsed, bracketed, data_type, dialect, eat, eat_any, expect, expect_any, json_forms, sees, string};

const INTERVAL_FIELDS: &[&str] = &["year", "month", "day", "hour", "minute", "second"];
const EXTRACT_FIELDS: &[&str] = &[
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "day_of_month",
    "day_of_week",
    "dow",
    "day_of_year",
    "doy",
    "year_of_week",
    "yow",
    "hour",
    "minute",
    "second",
    "timezone_hour",
    "timezone_minute",
];

/// A call that the parser makes itself. Only such a call can have a name that starts with `$`.
pub(super) fn call(name: &str, span: Span, args: Vec<Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(arg.into())).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::with_span(span, name)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

pub(super) fn text(value: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(value.to_owned()))
}

pub(super) fn cast(kind: CastKind, value: Expr, data_type: sqlparser::ast::DataType) -> Expr {
    Expr::Cast { kind, expr: Box::new(value), data_type, format: None }
}

pub(super) fn after_word(parser: &mut Parser, word: Ident) -> Parsed<Expr> {
    let is_field = parser.index() >= 2 && parser.token_at(parser.index() - 2).token == Token::Period;
    let is_bare = word.quote_style.is_none() && !is_field;
    let (name, span) = (if is_bare { word.value.to_ascii_lowercase() } else { String::new() }, word.span);
    let literal = |value: Value| Ok(Expr::Value(value.with_span(span)));
    let is_string = |ahead| matches!(parser.peek_nth_token_ref(ahead).token, Token::SingleQuotedString(_));
    let (before_string, before_signed_string) = (is_string(0), is_string(1));
    match (name.as_str(), parser.peek_token_ref().token.clone()) {
        ("null", _) => literal(Value::Null),
        ("true" | "false", _) => literal(Value::Boolean(name == "true")),
        ("not", _) => dialect::prefixed(parser, UnaryOperator::Not, Precedence::UnaryNot),
        ("case", _) => parser.parse_case_expr(),
        ("exists", _) => Ok(Expr::Exists { subquery: bracketed(parser, |p| p.parse_query())?, negated: false }),
        ("array", Token::LBracket) => {
            parser.advance_token();
            let elem = parser.parse_comma_separated0(Parser::parse_expr, Token::RBracket)?;
            parser.expect_token(&Token::RBracket).map(|_| Expr::Array(Array { elem, named: true }))
        }
        ("interval", next) if before_string || (matches!(next, Token::Plus | Token::Minus) && before_signed_string) => {
            interval(parser, span)
        }
        ("row", Token::LParen) => bracketed(parser, |p| p.parse_comma_separated(Parser::parse_expr)).map(Expr::Tuple),
        ("cast", Token::LParen) => bracketed(parser, |p| cast_to(p, CastKind::Cast)),
        ("try_cast", Token::LParen) => bracketed(parser, |p| cast_to(p, CastKind::TryCast)),
        ("extract", Token::LParen) => bracketed(parser, |p| extract(p, span)),
        ("position", Token::LParen) => bracketed(parser, |p| position(p, span)),
        ("substring", Token::LParen) => bracketed(parser, |p| substring(p, span)),
        ("trim", Token::LParen) => bracketed(parser, |p| trim(p, span)),
        ("json_exists" | "json_value" | "json_query" | "json_object" | "json_array", Token::LParen) => {
            bracketed(parser, |p| json_forms::read(p, &name, span))
        }
        ("normalize", Token::LParen) => bracketed(parser, |p| normalize(p, span)),
        ("current_timestamp" | "current_time" | "localtimestamp" | "localtime", Token::LParen) => {
            let precision = bracketed(parser, |p| p.parse_literal_uint())?;
            let ty = match name.as_str() {
                "current_time" => format!("time({precision}) with time zone"),
                "localtime" => format!("time({precision})"),
                "localtimestamp" => format!("timestamp({precision})"),
                _ => format!("timestamp({precision}) with time zone"),
            };
            Ok(cast(CastKind::Cast, call(&name, span, Vec::new()), data_type::spelled(ty, span)))
        }
        ("grouping", Token::LParen) => parser.parse_function(vec![word].into()),
        (_, _) if is_reserved(&name) && (name.starts_with("current_") || name.starts_with("localtime")) => {
            Ok(call(&name, span, Vec::new()))
        }
        (_, _) if is_reserved(&name) => parser.expected("an expression", parser.get_current_token().clone()),
        (_, Token::LParen) => parser.parse_function(vec![word].into()),
        ("double", _) if before_signed_string && eat(parser, "precision") => typed_literal(parser, name, span),
        (_, _) if before_string && is_bare => typed_literal(parser, name, span),
        // A field may be named by any word that is not reserved.
        (_, _) if is_field && !is_reserved(&word.value) => {
            Ok(Expr::Identifier(Ident { quote_style: Some('"'), ..word }))
        }
        (_, _) => Ok(Expr::Identifier(word)),
    }
}

fn typed_literal(parser: &mut Parser, ty: String, span: Span) -> Parsed<Expr> {
    let value = Value::SingleQuotedString(string(parser)?).with_span(span);
    Ok(Expr::TypedString(TypedString { data_type: data_type::spelled(ty, span), value, uses_odbc_syntax: false }))
}

/// Gives `$interval(text, first field, last field)`.
fn interval(parser: &mut Parser, span: Span) -> Parsed<Expr> {
    let negative = !parser.consume_token(&Token::Plus) && parser.consume_token(&Token::Minus);
    let amount = string(parser)?;
    let Some(first) = eat_any(parser, INTERVAL_FIELDS) else {
        // Trino reads what has no unit as a literal of an unknown type.
        parser.prev_token();
        return typed_literal(parser, "interval".into(), span);
    };
    let last = if eat(parser, "TO") { expect_any(parser, INTERVAL_FIELDS)? } else { first };
    let interval = call("$interval", span, vec![text(&amount), text(first), text(last)]);
    Ok(if negative { Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(interval) } } else { interval })
}

/// What follows AT TIME ZONE.
pub(super) fn zone(parser: &mut Parser) -> Parsed<Expr> {
    let next = parser.peek_token();
    match next.token {
        Token::SingleQuotedString(_) => string(parser).map(|name| text(&name)),
        _ if eat(parser, "INTERVAL") => interval(parser, next.span),
        _ => parser.expected("a string or an interval (at_timezone(value, zone) takes any expression)", next),
    }
}

fn cast_to(parser: &mut Parser, kind: CastKind) -> Parsed<Expr> {
    let value = parser.parse_expr()?;
    expect(parser, "AS")?;
    Ok(cast(kind, value, data_type::read(parser)?))
}

fn extract(parser: &mut Parser, span: Span) -> Parsed<Expr> {
    let field = expect_any(parser, EXTRACT_FIELDS)?;
    expect(parser, "FROM")?;
    let check = match field {
        "hour" | "minute" | "second" => "$with_time",
        "timezone_hour" | "timezone_minute" => "$with_zone",
        _ => "$with_date",
    };
    Ok(call(field, span, vec![call(check, span, vec![parser.parse_expr()?])]))
}

fn position(parser: &mut Parser, span: Span) -> Parsed<Expr> {
    let sought = dialect::value(parser)?;
    expect(parser, "IN")?;
    Ok(call("strpos", span, vec![dialect::value(parser)?, sought]))
}

fn substring(parser: &mut Parser, span: Span) -> Parsed<Expr> {
    let mut args = parser.parse_comma_separated(Parser::parse_expr)?;
    for clause in ["FROM", "FOR"] {
        if !eat(parser, clause) {
            break;
        }
        args.push(parser.parse_expr()?);
    }
    Ok(call("substring", span, args))
}

fn trim(parser: &mut Parser, span: Span) -> Parsed<Expr> {
    let name = match eat_any(parser, &["LEADING", "TRAILING", "BOTH"]) {
        Some("LEADING") => "ltrim",
        Some("TRAILING") => "rtrim",
        _ => "trim",
    };
    let mut args =
        if sees(parser, 0, "FROM") { Vec::new() } else { parser.parse_comma_separated(Parser::parse_expr)? };
    if eat(parser, "FROM") {
        args.insert(0, parser.parse_expr()?);
    }
    Ok(call(name, span, args))
}

fn normalize(parser: &mut Parser, span: Span) -> Parsed<Expr> {
    let mut args = vec![parser.parse_expr()?];
    if parser.consume_token(&Token::Comma) {
        args.push(text(expect_any(parser, &["NFC", "NFD", "NFKC", "NFKD"])?));
    }
    Ok(call("normalize", span, args))
}
