//! Turns text into the tokens that sqlparser needs to read it as Trino does. Every token keeps its place.

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::dialect::Trino;
use crate::error::{Error, Kind, Position, Result};

/// How deep brackets, CASE and prefix operators may nest.
pub(super) const MAX_NESTING: usize = 200;
/// How many operators, joins and set operations may stand above one operand.
const MAX_CHAIN: usize = 5_000;

/// Trino's reserved words that sqlparser needs as keywords.
#[rustfmt::skip]
const RESERVED_KEYWORDS: &[&str] = &[
    "AND", "AS", "BETWEEN", "BY", "CASE", "CROSS", "CUBE", "DISTINCT", "ELSE", "END", "ESCAPE", "EXCEPT", "FROM",
    "FULL", "GROUP", "GROUPING", "HAVING", "IN", "INNER", "INTERSECT", "IS", "JOIN", "LEFT", "LIKE", "NATURAL", "NOT",
    "NULL", "ON", "OR", "ORDER", "OUTER", "RECURSIVE", "RIGHT", "ROLLUP", "SELECT", "THEN", "UNION", "UNNEST", "USING",
    "VALUES", "WHEN", "WHERE", "WITH",
];

/// The other reserved words.
#[rustfmt::skip]
const RESERVED_WORDS: &[&str] = &[
    "ALTER", "CAST", "CONSTRAINT", "CREATE", "CURRENT_CATALOG", "CURRENT_DATE", "CURRENT_PATH", "CURRENT_SCHEMA",
    "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_USER", "DEALLOCATE", "DELETE", "DESCRIBE", "DROP", "EXECUTE",
    "EXISTS", "EXTRACT", "FALSE", "FOR", "INSERT", "INTO", "LOCALTIME", "LOCALTIMESTAMP", "NORMALIZE", "PREPARE",
    "SKIP", "TABLE", "TRUE", "UESCAPE",
];

/// The keywords that may also be names.
#[rustfmt::skip]
const FREE_KEYWORDS: &[&str] = &[
    "ALL", "ANY", "ASC", "AT", "BERNOULLI", "COUNT", "CURRENT", "DESC", "ERROR", "FETCH", "FILTER", "FIRST",
    "FOLLOWING", "GROUPS", "IGNORE", "LAST", "LATERAL", "LIMIT", "NEXT", "NULLS", "OFFSET", "ONLY", "ORDINALITY",
    "OVER", "OVERFLOW", "PARTITION", "PRECEDING", "RANGE", "RESPECT", "ROW", "ROWS", "SETS", "SOME", "SYSTEM",
    "TABLESAMPLE", "TIES", "TIME", "TRUNCATE", "UNBOUNDED", "WINDOW", "WITHIN", "WITHOUT", "ZONE",
];

/// What other dialects have, and how Athena says it.
const FOREIGN: &[(&str, &str)] = &[
    ("::", "write CAST(value AS type)"),
    ("==", "write ="),
    ("^", "write power(x, y)"),
    ("`", "queries quote names with \"double quotes\"; backticks are for DDL"),
    ("ILIKE", "write lower(text) LIKE 'pattern'"),
    ("RLIKE", "write regexp_like(text, 'pattern')"),
    ("$all", "GROUP BY lists the columns, or their positions"),
    ("QUALIFY", "filter on the window function's column in an outer query"),
    ("TOP", "end the query with LIMIT n"),
];

pub(crate) fn is_reserved(word: &str) -> bool {
    RESERVED_KEYWORDS.iter().chain(RESERVED_WORDS).any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// The only words that sqlparser may take for keywords. QUALIFY, ILIKE, PIVOT and the like are mere names.
fn keywords() -> impl Iterator<Item = &'static str> {
    RESERVED_KEYWORDS.iter().chain(FREE_KEYWORDS).copied()
}

pub(super) fn is_word(token: &Token, expected: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
}

fn is_any(token: &Token, words: &[&str]) -> bool {
    words.iter().any(|word| is_word(token, word))
}

pub(super) fn starts_query(token: &Token) -> bool {
    is_any(token, &["SELECT", "WITH", "VALUES"])
}

pub(super) fn continues_query(token: &Token) -> bool {
    is_any(token, &["UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH"])
}

pub(super) fn too_deep() -> Error {
    Kind::QueryTextTooLarge
        .error(format!("the query nests more than {MAX_NESTING} levels, or chains more than {MAX_CHAIN} operators"))
}

/// What is open inside one pair of brackets.
#[derive(Default)]
struct Level {
    in_values: bool,
    /// The operators of the current list item, and the joins and set operations so far.
    operators: usize,
    relations: usize,
}

/// `GROUP BY DISTINCT a` comes out as `GROUP BY $distinct, a`, and ALL likewise; `t.* AS (a)` as `t.* EXCLUDE (a)`.
pub(super) fn prepare(text: &str) -> Result<Vec<TokenWithSpan>> {
    let raw = Tokenizer::new(&Trino, text).tokenize_with_location();
    let raw = raw.map_err(|error| Kind::SyntaxError.error(error.message.to_lowercase()).at(error.location))?;
    let (mut out, mut levels, mut marks) = (Vec::<TokenWithSpan>::new(), vec![Level::default()], 0);
    // The place of the last TABLE, which stands for SELECT * FROM.
    let mut table = Span::empty();
    for TokenWithSpan { mut token, span } in raw {
        let previous = out.last().map_or(&Token::EOF, |last| &last.token);
        let (after_dot, after_create) = (*previous == Token::Period, is_word(previous, "CREATE"));
        let is_quantifier = is_word(previous, "BY") && is_any(&token, &["ALL", "DISTINCT"]);
        let after_star = matches!(&out[..], [.., dot, star] if dot.token == Token::Period && star.token == Token::Mul);
        match &mut token {
            Token::Whitespace(_) => continue,
            Token::Word(word) if word.quote_style == Some('`') => return Err(foreign("`").at(span)),
            word if is_word(word, "UESCAPE") && matches!(previous, Token::UnicodeStringLiteral(_)) => {
                return Err(Error::unsupported("UESCAPE").hint("write the escapes with a backslash").at(span));
            }
            Token::SingleQuotedString(_) if matches!(&out[..], [first, second] if is_word(&first.token, "EXECUTE") && is_word(&second.token, "IMMEDIATE")) =>
            {
                return Err(Error::unsupported("EXECUTE IMMEDIATE").hint("use PREPARE, and then EXECUTE").at(span));
            }
            // sqlparser makes one token of `X'1F'` and `0x1F`, which is shorter by a character.
            Token::HexStringLiteral(digits)
                if span.end == Location::new(span.start.line, span.start.column + digits.len() as u64 + 2) =>
            {
                let hint = format!("write from_base('{digits}', 16) for the number, or X'{digits}' for the bytes");
                return Err(Error::unsupported("a hexadecimal number").hint(hint).at(span));
            }
            Token::LParen if out.last().is_some_and(|last| last.span == table) => {
                return Err(Error::unsupported("a table function").at(span));
            }
            Token::Word(word) if after_dot || !keywords().any(|known| known.eq_ignore_ascii_case(&word.value)) => {
                word.keyword = Keyword::NoKeyword;
            }
            Token::Placeholder(mark) if mark == "?" => {
                *mark = format!("?{marks}");
                marks += 1;
            }
            other if !is_trinos(other) => return Err(foreign(&other.to_string()).at(span)),
            _ => {}
        }
        if levels.len() > MAX_NESTING || levels.iter().map(|l| l.operators + l.relations).sum::<usize>() > MAX_CHAIN {
            return Err(too_deep().at(span));
        }
        let Some(level) = levels.last_mut() else {
            return Err(Kind::SyntaxError.error("a bracket was closed that is not open").at(span));
        };
        let mut emit =
            |tokens: &[Token]| out.extend(tokens.iter().map(|token| TokenWithSpan::new(token.clone(), span)));
        // Trino's VALUES lists any expressions, and sqlparser wants brackets around each.
        let ends_values = continues_query(&token) || matches!(token, Token::RParen | Token::SemiColon);
        if level.in_values && !after_dot && (ends_values || is_word(&token, "WITH")) {
            level.in_values = false;
            emit(&[Token::RParen]);
        }
        match token {
            Token::Comma if level.in_values => emit(&[Token::RParen, Token::Comma, Token::LParen]),
            _ if is_quantifier => emit(&[Token::make_word(&format!("${token}").to_lowercase(), None), Token::Comma]),
            _ if after_star && is_word(&token, "AS") => emit(&[Token::make_keyword("EXCLUDE")]),
            Token::ShiftRight => emit(&[Token::Gt, Token::Gt]),
            _ if is_word(&token, "VALUES") && !after_dot => {
                level.in_values = true;
                emit(&[token.clone(), Token::LParen]);
            }
            _ if is_word(&token, "TABLE") && !after_dot && !after_create => {
                table = span;
                emit(&[Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")]);
            }
            _ => emit(std::slice::from_ref(&token)),
        }
        match token {
            Token::LParen | Token::LBracket => levels.push(Level::default()),
            Token::RParen | Token::RBracket => {
                levels.pop();
                levels.last_mut().into_iter().for_each(|level| level.operators += 1);
            }
            _ if token == Token::Comma || is_any(&token, &["WHEN", "SELECT"]) => level.operators = 0,
            _ if is_any(&token, &["JOIN", "UNION", "INTERSECT", "EXCEPT"]) => level.relations += 1,
            _ if is_any(&token, &["AND", "OR", "IS", "LIKE", "AT"]) => level.operators += 1,
            Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_) => {}
            _ => level.operators += 1,
        }
    }
    if let Some(last) = out.last().filter(|_| levels.first().is_some_and(|level| level.in_values)) {
        out.push(TokenWithSpan::new(Token::RParen, last.span));
    }
    Ok(out)
}

fn is_trinos(token: &Token) -> bool {
    use Token::*;
    matches!(
        token,
        Word(_)
            | Number(_, false)
            | SingleQuotedString(_)
            | UnicodeStringLiteral(_)
            | HexStringLiteral(_)
            | Comma
            | Period
            | Colon
            | SemiColon
            | LParen
            | RParen
            | LBracket
            | RBracket
            | Eq
            | Neq
            | Lt
            | LtEq
            | Gt
            | GtEq
            | ShiftRight
            | Plus
            | Minus
            | Mul
            | Div
            | Mod
            | StringConcat
            | Arrow
    )
}

fn foreign(text: &str) -> Error {
    let error = Kind::SyntaxError.error(format!("Athena's queries have no {text}"));
    match FOREIGN.iter().find(|(foreign, _)| *foreign == text) {
        Some((_, hint)) => error.hint(*hint),
        None => error,
    }
}

/// Hints at the word that caused a syntax error. It is often the one before, which was taken for an alias.
pub(super) fn explain(error: Error, tokens: &[TokenWithSpan], position: Position) -> Error {
    let at = tokens.partition_point(|token| Position::from(token.span) <= position);
    for suspect in tokens[at.saturating_sub(3)..at].iter().rev() {
        if let Some((_, hint)) = FOREIGN.iter().find(|(word, _)| is_word(&suspect.token, word)) {
            return error.hint(*hint);
        }
        if let Token::Word(word) = &suspect.token
            && word.keyword == Keyword::NoKeyword
            && word.value.len() > 3
            && let hinted = error.clone().suggest(&word.value, keywords())
            && hinted.next_step().is_some()
        {
            return hinted;
        }
    }
    error
}

/// Each bracketed query, from its first token to its closing bracket, innermost first.
pub(super) fn subqueries(tokens: &[TokenWithSpan]) -> Vec<Range<usize>> {
    let (mut open, mut found) = (Vec::new(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        match token.token {
            Token::LParen => open.push(at + 1),
            Token::RParen => found.extend(open.pop().map(|start| start..at + 1)),
            _ => {}
        }
    }
    found.extend(open.into_iter().rev().map(|start| start..tokens.len()));
    found.retain(|range| tokens.get(range.start).is_some_and(|first| starts_query(&first.token)));
    found
}
