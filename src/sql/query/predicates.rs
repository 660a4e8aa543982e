//! What may follow a value to make a test of it: a comparison, IS, IN, LIKE or BETWEEN.
//!
//! As in Trino, tests do not chain: `a = b IS NULL` needs brackets.

use sqlparser::ast::{BinaryOperator, Expr, InTarget};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::dialect::{in_brackets, value};
use super::{Parsed, bracketed, eat, eat_any, expect, expect_any, sees};

const TESTS: [&str; 3] = ["IN", "LIKE", "BETWEEN"];

fn comparison(token: &Token) -> Option<BinaryOperator> {
    Some(match token {
        Token::Eq => BinaryOperator::Eq,
        Token::Neq => BinaryOperator::NotEq,
        Token::Lt => BinaryOperator::Lt,
        Token::LtEq => BinaryOperator::LtEq,
        Token::Gt => BinaryOperator::Gt,
        Token::GtEq => BinaryOperator::GtEq,
        _ => return None,
    })
}

pub(super) fn comes_next(parser: &Parser) -> bool {
    comparison(&parser.peek_token_ref().token).is_some()
        || ["IS", "NOT"].iter().chain(&TESTS).any(|word| sees(parser, 0, word))
}

pub(super) fn read(parser: &mut Parser, left: Box<Expr>) -> Parsed<Expr> {
    let test = match comparison(&parser.peek_token_ref().token) {
        Some(operator) => compared(parser, left, operator)?,
        None if eat(parser, "IS") => is(parser, left)?,
        None => worded(parser, left)?,
    };
    if comes_next(parser) {
        return parser.expected_ref("brackets around a test that is itself tested", parser.peek_token_ref());
    }
    Ok(test)
}

fn compared(parser: &mut Parser, left: Box<Expr>, compare_op: BinaryOperator) -> Parsed<Expr> {
    parser.advance_token();
    let is_bracketed = parser.peek_nth_token_ref(1).token == Token::LParen;
    let Some(quantifier) = is_bracketed.then(|| eat_any(parser, &["ALL", "ANY", "SOME"])).flatten() else {
        return Ok(Expr::BinaryOp { left, op: compare_op, right: Box::new(value(parser)?) });
    };
    let right = Box::new(value(parser)?);
    Ok(match quantifier {
        "ALL" => Expr::AllOp { left, compare_op, right },
        _ => Expr::AnyOp { left, compare_op, right, is_some: false },
    })
}

fn is(parser: &mut Parser, left: Box<Expr>) -> Parsed<Expr> {
    Ok(match (eat(parser, "NOT"), expect_any(parser, &["NULL", "DISTINCT FROM"])?) {
        (false, "NULL") => Expr::IsNull(left),
        (true, "NULL") => Expr::IsNotNull(left),
        (false, _) => Expr::IsDistinctFrom(left, Box::new(value(parser)?)),
        (true, _) => Expr::IsNotDistinctFrom(left, Box::new(value(parser)?)),
    })
}

fn worded(parser: &mut Parser, expr: Box<Expr>) -> Parsed<Expr> {
    let negated = eat(parser, "NOT");
    Ok(match expect_any(parser, &TESTS)? {
        "IN" => {
            let list = bracketed(parser, in_brackets)?;
            let target = match &list[..] {
                [Expr::Subquery(query)] => InTarget::Subquery(query.clone()),
                _ => InTarget::List(list),
            };
            Expr::In { expr, target, negated, global: false }
        }
        "LIKE" => {
            let pattern = Box::new(value(parser)?);
            let escape_char = eat(parser, "ESCAPE").then(|| value(parser).map(Box::new)).transpose()?;
            Expr::Like { negated, any: false, expr, pattern, escape_char }
        }
        _ => {
            let low = Box::new(value(parser)?);
            expect(parser, "AND")?;
            Expr::Between { expr, negated, low, high: Box::new(value(parser)?) }
        }
    })
}
