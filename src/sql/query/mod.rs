//! Parses the statements on Athena's Trino side: queries, and whatever wraps one.
//!
//! sqlparser reads the clauses of a query. [`tokens`] first keeps it from seeing other dialects' words, and
//! [`dialect`] reads the expressions that only Trino has. What is left over, the resolver refuses.

pub(crate) mod data_type;
mod dialect;
mod forms;
mod json_forms;
mod predicates;
mod statement;
mod tokens;

use sqlparser::ast::{self, Ident};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

pub(crate) use statement::{CreateTableAs, CreateView, Explain, Insert, Property, Statement, Unload, parse};
pub(crate) use tokens::is_reserved;

use crate::catalog::TableName;
use crate::error::{Error, Kind, Position, Result};

/// The catalog that every table is in.
pub(crate) const CATALOG: &str = "awsdatacatalog";

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub ast: Box<ast::Query>,
    /// The values of its `?` marks, from EXECUTE ... USING.
    pub parameters: Vec<ast::Expr>,
}

impl Query {
    /// Parses a query alone, such as a view's.
    pub fn parse(text: &str) -> Result<Self> {
        parse_with(tokens::prepare(text)?, Self::read)
    }

    fn read(parser: &mut Parser) -> Parsed<Self> {
        Ok(Self { ast: parser.parse_query()?, parameters: Vec::new() })
    }
}

/// A table's name as a query spells it.
#[derive(Clone, Debug)]
pub(crate) struct Name(pub ast::ObjectName);

impl Name {
    pub fn position(&self) -> Position {
        ast::Spanned::span(&self.0).into()
    }

    /// The table meant when `database` is the current one.
    pub fn within(&self, database: &str) -> Result<TableName> {
        let parts = self.0.0.iter().filter_map(|part| part.as_ident()).map(name_of).collect::<Result<Vec<_>>>()?;
        let name = |database: &str, table: &str| Ok(TableName { database: database.into(), table: table.into() });
        match &parts[..] {
            [table] => name(database, table),
            [database, table] => name(database, table),
            [catalog, database, table] if catalog == CATALOG => name(database, table),
            [catalog, _, _] => Err(Kind::CatalogNotFound
                .error(format!("there is no catalog `{catalog}`"))
                .hint(format!("the only one is `{CATALOG}`"))
                .at(self.position())),
            _ => Err(Kind::SyntaxError.error("a table's name has at most three parts").at(self.position())),
        }
    }
}

/// The name that an identifier stands for. Case never counts, quoted or not.
pub(crate) fn name_of(ident: &Ident) -> Result<String> {
    let refuse = |message: String| Kind::SyntaxError.error(message).at(ident.span);
    let hint = || format!("write the name as \"{}\"", ident.value);
    match ident.quote_style {
        Some('\'') => Err(refuse("expected a name, found a string".into()).hint(hint())),
        None if tokens::is_reserved(&ident.value) => {
            Err(refuse(format!("`{}` is a reserved word", ident.value)).hint(hint()))
        }
        _ if ident.value.is_empty() => Err(refuse("a name cannot be empty".into())),
        _ => Ok(ident.value.to_lowercase()),
    }
}

type Parsed<T> = std::result::Result<T, ParserError>;

/// Runs a parser that must use up the tokens.
fn parse_with<T>(tokens: Vec<TokenWithSpan>, read: impl FnOnce(&mut Parser) -> Parsed<T>) -> Result<T> {
    let mut parser = dialect::parser(tokens);
    let outcome = read(&mut parser).and_then(|value| {
        let _ = parser.consume_token(&Token::SemiColon);
        match parser.peek_token_ref() {
            next if next.token == Token::EOF => Ok(value),
            next => parser.expected_ref("the end of the statement", next),
        }
    });
    outcome.map_err(|error| syntax_error(error, &parser.into_tokens()))
}

fn syntax_error(error: ParserError, tokens: &[TokenWithSpan]) -> Error {
    // After a fault inside `FROM (SELECT ...)`, sqlparser tries the brackets as a join and reports that failure.
    let inner = tokens::subqueries(tokens).into_iter().find_map(|brackets| {
        let mut parser = dialect::parser(tokens[brackets].to_vec());
        parser.parse_query().and_then(|_| parser.expect_token(&Token::RParen)).err()
    });
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = inner.unwrap_or(error) else {
        return tokens::too_deep();
    };
    let placed = text.rsplit_once(" at Line: ").and_then(|(message, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((message, Position { line: line.parse().ok()?, column: column.parse().ok()? }))
    });
    let end = tokens.last().map_or(Position { line: 1, column: 1 }, |last| last.span.end.into());
    let (message, position) = placed.unwrap_or((&text, end));
    let message = message.replacen("Expected: ", "expected ", 1).replacen("found: EOF", "found nothing", 1);
    let error = Kind::SyntaxError.error(message.replacen("found: ", "found ", 1)).at(position);
    tokens::explain(error, tokens, position)
}

/// Whether the token `ahead` of the next one is this unquoted word.
fn sees(parser: &Parser, ahead: usize, word: &str) -> bool {
    tokens::is_word(&parser.peek_nth_token_ref(ahead).token, word)
}

/// Consumes the blank-separated words if they all come next.
fn eat(parser: &mut Parser, words: &str) -> bool {
    let found = words.split(' ').enumerate().all(|(ahead, word)| sees(parser, ahead, word));
    if found {
        words.split(' ').for_each(|_| parser.advance_token());
    }
    found
}

fn expect(parser: &mut Parser, words: &str) -> Parsed<()> {
    if eat(parser, words) { Ok(()) } else { parser.expected_ref(words, parser.peek_token_ref()) }
}

/// Consumes the first of the phrases that comes next.
fn eat_any<'a>(parser: &mut Parser, phrases: &[&'a str]) -> Option<&'a str> {
    phrases.iter().copied().find(|phrase| eat(parser, phrase))
}

fn expect_any<'a>(parser: &mut Parser, phrases: &[&'a str]) -> Parsed<&'a str> {
    eat_any(parser, phrases).map_or_else(|| parser.expected_ref(&phrases.join(" or "), parser.peek_token_ref()), Ok)
}

fn bracketed<T>(parser: &mut Parser, read: impl FnOnce(&mut Parser) -> Parsed<T>) -> Parsed<T> {
    parser.expect_token(&Token::LParen)?;
    let value = read(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(value)
}

fn string(parser: &mut Parser) -> Parsed<String> {
    let next = parser.next_token();
    match next.token {
        Token::SingleQuotedString(text) | Token::UnicodeStringLiteral(text) => Ok(text),
        _ => parser.expected("a string", next),
    }
}
