//! Trino's expressions, as hooks into sqlparser.
//!
//! Every operand is read here. sqlparser's own reading knows other dialects' forms, and it backtracks, which takes
//! exponential time on nested brackets.

use std::any::TypeId;

use sqlparser::ast::{
    Expr, LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens, UnaryOperator, Value,
};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::{MAX_NESTING, continues_query, is_reserved, starts_query};
use super::{Parsed, bracketed, eat, forms, predicates, sees};

/// Between comparison and addition.
const CONCATENATION: u8 = 25;

#[derive(Debug)]
pub(super) struct Trino;

pub(super) fn parser(tokens: Vec<TokenWithSpan>) -> Parser<'static> {
    // A subquery costs sqlparser several levels.
    Parser::new(&Trino).with_recursion_limit(4 * MAX_NESTING).with_tokens_with_locations(tokens)
}

macro_rules! supported {
    ($($feature:ident),*) => {
        $(fn $feature(&self) -> bool { true })*
    };
}

impl Dialect for Trino {
    supported!(
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_parens_around_table_factor,
        supports_select_expr_star,
        supports_select_wildcard_exclude,
        supports_unicode_string_literal
    );

    /// sqlparser reads UNNEST only for dialects that it knows.
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    /// So that `a JOIN b JOIN c ON ... ON ...` nests.
    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_ascii_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_ascii_alphanumeric() || c == '_'
    }

    fn is_column_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        let follows_alias = match &parser.peek_token_ref().token {
            next @ Token::Word(word) => is_reserved_word(next) || may_begin_clause(&word.keyword),
            next => matches!(next, Token::Comma | Token::LParen | Token::RParen | Token::SemiColon | Token::EOF),
        };
        !is_reserved_word(&parser.get_current_token().token) && (follows_alias || !may_begin_clause(keyword))
    }

    fn is_table_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        self.is_column_alias(keyword, parser)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        match parser.peek_token_ref().token {
            Token::StringConcat => Some(Ok(CONCATENATION)),
            Token::Colon | Token::Arrow => Some(Ok(self.prec_unknown())),
            _ => predicates::comes_next(parser).then(|| Ok(self.prec_value(Precedence::Between))),
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        Some(operand(parser))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, _: u8) -> Option<Parsed<Expr>> {
        if eat(parser, "AT TIME ZONE") {
            let at = |zone| Expr::AtTimeZone { timestamp: Box::new(left.clone()), time_zone: Box::new(zone) };
            return Some(forms::zone(parser).map(at));
        }
        predicates::comes_next(parser).then(|| predicates::read(parser, Box::new(left.clone())))
    }
}

fn is_reserved_word(token: &Token) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && is_reserved(&word.value))
}

/// These are not reserved, so only what comes next tells a clause from an alias.
fn may_begin_clause(keyword: &Keyword) -> bool {
    matches!(keyword, Keyword::FETCH | Keyword::LIMIT | Keyword::OFFSET | Keyword::TABLESAMPLE | Keyword::WINDOW)
}

/// An expression that stops before a comparison or IN.
pub(super) fn value(parser: &mut Parser) -> Parsed<Expr> {
    if sees(parser, 0, "NOT") {
        return parser.expected_ref("brackets around NOT and its operand", parser.peek_token_ref());
    }
    parser.parse_subexpr(Trino.prec_value(Precedence::Between))
}

pub(super) fn prefixed(parser: &mut Parser, op: UnaryOperator, precedence: Precedence) -> Parsed<Expr> {
    Ok(Expr::UnaryOp { op, expr: Box::new(parser.parse_subexpr(Trino.prec_value(precedence))?) })
}

fn operand(parser: &mut Parser) -> Parsed<Expr> {
    if starts_lambda(parser) {
        return lambda(parser);
    }
    let first = parser.next_token();
    let literal = |value: Value| Ok(Expr::Value(value.with_span(first.span)));
    match (first.token.clone(), &parser.peek_token_ref().token) {
        (Token::Word(word), _) => forms::after_word(parser, word.into_ident(first.span)),
        (Token::Number(digits, _), Token::Word(_)) if first.span.end == parser.peek_token_ref().span.start => {
            parser.expected(&format!("a blank after {digits}, or quotes around the name"), parser.peek_token())
        }
        (Token::Number(digits, _), _) => literal(Value::Number(digits, false)),
        // The sign belongs to the literal, so that the smallest integer is one.
        (Token::Minus, Token::Number(..)) => literal(Value::Number(format!("-{}", parser.next_token()), false)),
        (Token::Minus, _) => prefixed(parser, UnaryOperator::Minus, Precedence::MulDivModOp),
        (Token::Plus, _) => prefixed(parser, UnaryOperator::Plus, Precedence::MulDivModOp),
        (Token::SingleQuotedString(text) | Token::UnicodeStringLiteral(text), _) => {
            literal(Value::SingleQuotedString(text))
        }
        (Token::HexStringLiteral(digits), _) => literal(Value::HexStringLiteral(digits)),
        (Token::Placeholder(mark), _) => literal(Value::Placeholder(mark)),
        (Token::LParen, _) => {
            let mut items = in_brackets(parser)?;
            parser.expect_token(&Token::RParen)?;
            Ok(if items.len() == 1 { items.remove(0) } else { Expr::Tuple(items) })
        }
        _ => parser.expected("an expression", first),
    }
}

/// A list of expressions, or one query.
pub(super) fn in_brackets(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let start = parser.index();
    if !starts_query(&parser.peek_token_ref().token) {
        let items = parser.parse_comma_separated(Parser::parse_expr)?;
        if !matches!(items[..], [Expr::Subquery(_)]) || !continues_query(&parser.peek_token_ref().token) {
            return Ok(items);
        }
        // `((SELECT ...) UNION ...)` began as an expression might.
        (start..parser.index()).for_each(|_| parser.prev_token());
    }
    Ok(vec![Expr::Subquery(parser.parse_query()?)])
}

fn starts_lambda(parser: &Parser) -> bool {
    let token = |ahead: usize| parser.token_at(parser.index() + ahead).token.clone();
    match parser.peek_token_ref().token {
        Token::Word(_) => token(1) == Token::Arrow,
        Token::LParen => (1..)
            .find(|ahead| !matches!(token(*ahead), Token::Word(_) | Token::Comma))
            .is_some_and(|end| token(end) == Token::RParen && token(end + 1) == Token::Arrow),
        _ => false,
    }
}

fn lambda(parser: &mut Parser) -> Parsed<Expr> {
    let names = match parser.peek_token_ref().token {
        Token::LParen => bracketed(parser, |p| p.parse_comma_separated0(Parser::parse_identifier, Token::RParen))?,
        _ => vec![parser.parse_identifier()?],
    };
    parser.expect_token(&Token::Arrow)?;
    let parameters = names.into_iter().map(|name| LambdaFunctionParameter { name, data_type: None });
    Ok(Expr::Lambda(LambdaFunction {
        params: OneOrManyWithParens::Many(parameters.collect()),
        body: Box::new(parser.parse_expr()?),
        syntax: LambdaSyntax::Arrow,
    }))
}
