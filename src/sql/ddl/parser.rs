//! The parser's cursor, and the small pieces that many statements share.
//!
//! It remembers every keyword that it tried at the current token, so an error can list them and name the nearest.
//! No word is reserved: wherever only a name can stand, any word is one.

use itertools::Itertools;

use super::{PartitionSpec, Placed, TableRef, literal};
use crate::catalog::{CATALOG_NAME, Properties};
use crate::error::{Error, Kind, Position, Result};
use crate::sql::lexer::{Lexer, Side, Token, TokenKind};

const MAX_NAME_LENGTH: usize = 255;

pub(super) struct Parser<'a> {
    pub tokens: Vec<Token<'a>>,
    at: usize,
    side: Side,
    /// What would have been accepted at the current token.
    expected: Vec<&'static str>,
    pub beyond_athena: Option<Placed<&'static str>>,
    /// Whether Athena, too, takes a name in double quotes in this statement.
    pub double_quotes_name: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self::on_side(text, Side::Hive)
    }

    /// On Trino's side, a quote inside a string is doubled and a backslash is an ordinary character.
    pub(super) fn on_side(text: &'a str, side: Side) -> Self {
        let tokens = Lexer::new(text, side).code().collect();
        Self { tokens, at: 0, side, expected: Vec::new(), beyond_athena: None, double_quotes_name: false }
    }

    pub(super) fn peek(&self, ahead: usize) -> Option<Token<'a>> {
        self.tokens.get(self.at + ahead).copied()
    }

    pub(super) fn position(&self) -> Position {
        let end = |last: &Token<'_>| Position {
            column: last.position.column + last.text.chars().count() as u64,
            ..last.position
        };
        let here = self.peek(0).map(|token| token.position).or_else(|| self.tokens.last().map(end));
        here.unwrap_or(Position { line: 1, column: 1 })
    }

    /// Where the token that was taken last begins.
    pub(super) fn last_position(&self) -> Position {
        self.tokens.get(self.at.saturating_sub(1)).map_or_else(|| self.position(), |token| token.position)
    }

    fn skip(&mut self, count: usize) {
        self.at += count;
        self.expected.clear();
    }

    /// Whether these keywords or symbols, set apart by blanks, come next.
    pub(super) fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, word)| self.peek(ahead).is_some_and(|token| token.is(word)))
    }

    pub(super) fn eat(&mut self, phrase: &'static str) -> bool {
        let seen = self.sees(phrase);
        if seen {
            self.skip(phrase.split(' ').count());
        } else {
            self.expected.push(phrase);
        }
        seen
    }

    pub(super) fn expect(&mut self, phrase: &'static str) -> Result<()> {
        phrase.split(' ').try_for_each(|word| self.one_of(&[word]).map(drop))
    }

    pub(super) fn any_of(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    pub(super) fn one_of(&mut self, phrases: &[&'static str]) -> Result<&'static str> {
        self.any_of(phrases).ok_or_else(|| self.unexpected())
    }

    pub(super) fn also_expect(&mut self, phrases: &[&'static str]) {
        self.expected.extend(phrases);
    }

    pub(super) fn take(&mut self, kind: TokenKind, what: &'static str) -> Option<Token<'a>> {
        let token = self.peek(0).filter(|token| token.kind == kind);
        match token {
            Some(_) => self.skip(1),
            None => self.expected.push(what),
        }
        token
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.peek(0).is_none_or(|token| token.is(";"))
    }

    pub(super) fn end(&mut self) -> Result<()> {
        if self.sees(";") {
            self.skip(1);
        }
        self.also_expect(&["the end of the statement"]);
        self.peek(0).map_or(Ok(()), |_| Err(self.unexpected()))
    }

    pub(super) fn unexpected(&self) -> Error {
        let spelled = |phrase: &&str| {
            if phrase.starts_with(char::is_alphabetic) { phrase.to_string() } else { format!("`{phrase}`") }
        };
        let mut choices = self.expected.iter().unique().map(spelled).collect_vec();
        let last = choices.pop().unwrap_or_default();
        let wanted = if choices.is_empty() { last } else { format!("{} or {last}", choices.join(", ")) };
        let Some(token) = self.peek(0) else {
            return Kind::SyntaxError.error(format!("expected {wanted}, but the statement ends")).at(self.position());
        };
        let found: String = token.text.chars().take(40).collect();
        let error = Kind::SyntaxError.error(format!("expected {wanted}, found `{found}`")).at(token.position);
        if token.is("-") {
            return error.hint("a name with a hyphen needs backticks, and a value needs quotes");
        }
        let keywords = self.expected.iter().filter(|phrase| phrase.starts_with(char::is_uppercase));
        let first_words = keywords.filter_map(|phrase| phrase.split(' ').next()).filter(|word| !token.is(word));
        if token.kind == TokenKind::Word { error.suggest(token.text, first_words) } else { error }
    }

    /// Notes that what was just read is ours and not Athena's.
    pub(super) fn added(&mut self, what: &'static str) {
        let at = self.last_position();
        self.beyond_athena.get_or_insert(Placed { value: what, at });
    }

    /// Fails if one of these phrases comes next.
    pub(super) fn refuse(&self, statement: &str, phrases: &[&str], advice: &str) -> Result<()> {
        match phrases.iter().find(|phrase| self.sees(phrase)) {
            Some(phrase) => Err(Error::unsupported(format!("{statement} {phrase}")).at(self.position()).hint(advice)),
            None => Ok(()),
        }
    }

    pub(super) fn placed<T>(&mut self, part: impl FnOnce(&mut Self) -> Result<T>) -> Result<Placed<T>> {
        let at = self.position();
        Ok(Placed { value: part(self)?, at })
    }

    /// The part that follows a phrase, if the phrase comes next.
    pub(super) fn after<T>(&mut self, phrase: &'static str, part: fn(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| part(self)).transpose()
    }

    /// One or more items, with commas between them.
    pub(super) fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The same, in parentheses.
    pub(super) fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = self.separated(item)?;
        self.expect(")")?;
        Ok(items)
    }

    pub(super) fn name(&mut self) -> Result<Placed> {
        let (name, at) = match self.peek(0) {
            Some(Token { kind: TokenKind::Word, text, position, .. }) => (text.to_owned(), position),
            Some(token @ Token { kind: TokenKind::QuotedName, .. }) => {
                (inner(token).replace("``", "`"), token.position)
            }
            Some(token) if token.text.starts_with('"') => (inner(token).to_owned(), token.position),
            _ => {
                self.also_expect(&["a name"]);
                return Err(self.unexpected());
            }
        };
        let double_quoted = self.peek(0).is_some_and(|token| token.kind == TokenKind::Text);
        self.skip(1);
        if double_quoted && !self.double_quotes_name {
            self.added("a name in double quotes in DDL, where it needs backticks");
        }
        if name.is_empty() || name.chars().count() > MAX_NAME_LENGTH || name.contains(char::is_control) {
            return Err(Kind::SyntaxError
                .error(format!("a name has 1 to {MAX_NAME_LENGTH} printable characters"))
                .at(at));
        }
        Ok(Placed { value: name.to_lowercase(), at })
    }

    /// Names joined by dots, of which there may be `most` after the catalog's own.
    fn dotted(&mut self, most: usize) -> Result<Placed<Vec<String>>> {
        let Placed { value: first, at } = self.name()?;
        let mut parts = vec![first];
        while self.sees(".") {
            self.skip(1);
            parts.push(self.name()?.value);
        }
        if let [whole] = &parts[..] {
            parts = whole.split('.').map(str::to_owned).collect();
        }
        if parts.len() > most + 1 || parts.iter().any(String::is_empty) {
            return Err(Kind::SyntaxError.error(format!("`{}` has too many dots", parts.join("."))).at(at));
        }
        if parts.len() > most {
            let catalog = parts.remove(0);
            if catalog != CATALOG_NAME {
                let error = Kind::CatalogNotFound.error(format!("catalog `{catalog}` does not exist"));
                return Err(error.at(at).hint(format!("the only catalog is `{CATALOG_NAME}`")));
            }
        }
        Ok(Placed { value: parts, at })
    }

    pub(super) fn database_name(&mut self) -> Result<Placed> {
        self.dotted(1).map(|Placed { value, at }| Placed { value: value.concat(), at })
    }

    pub(super) fn table_name(&mut self) -> Result<TableRef> {
        let Placed { value: mut parts, at } = self.dotted(2)?;
        Ok(TableRef { table: parts.pop().unwrap_or_default(), database: parts.pop(), at })
    }

    pub(super) fn sees_string(&self) -> bool {
        self.peek(0).is_some_and(|token| token.kind == TokenKind::Text)
    }

    /// Literals that follow one another are joined.
    pub(super) fn string(&mut self) -> Result<Placed> {
        if self.side == Side::Trino {
            // Spark puts its strings in double quotes.
            let quoted = self.peek(0).and_then(|token| Some((token, token.text.matches(['\'', '"']).next()?)));
            if let Some((token, quote)) = quoted.filter(|(token, quote)| token.text.starts_with(quote)) {
                self.skip(1);
                return Ok(Placed { value: inner(token).replace(&quote.repeat(2), quote), at: token.position });
            }
        }
        let first = self.take(TokenKind::Text, "a quoted string").ok_or_else(|| self.unexpected())?;
        let mut value = literal::unescape(inner(first));
        while let Some(next) = self.peek(0).filter(|_| self.sees_string()) {
            value += &literal::unescape(inner(next));
            self.skip(1);
        }
        Ok(Placed { value, at: first.position })
    }

    pub(super) fn whole_number(&mut self) -> Result<u32> {
        let token = self.take(TokenKind::Number, "a number").ok_or_else(|| self.unexpected())?;
        let invalid = || Kind::InvalidLiteral.error(format!("{} is not a whole number below 2^32", token.text));
        token.text.parse().map_err(|_| invalid().at(token.position))
    }

    /// A literal of any kind, as its text. A number stays as it was typed, leading zeros too.
    pub(super) fn value(&mut self) -> Result<Placed> {
        self.placed(|parser| {
            if parser.sees("DATE") || parser.sees("TIMESTAMP") || parser.sees("DECIMAL") {
                parser.skip(1);
                return Ok(parser.string()?.value);
            }
            if let Some(truth) = ["true", "false"].into_iter().find(|truth| parser.sees(truth)) {
                parser.skip(1);
                return Ok(truth.to_owned());
            }
            let sign = if parser.sees("-") { "-" } else { "" };
            parser.skip(sign.len());
            match parser.take(TokenKind::Number, "a number") {
                Some(number) => Ok(format!("{sign}{}", number.text)),
                None if sign.is_empty() => Ok(parser.string()?.value),
                None => Err(parser.unexpected()),
            }
        })
    }

    /// `('key' = 'value', ...)`
    pub(super) fn properties(&mut self) -> Result<Properties> {
        let pairs = self.list(|parser| {
            let key = parser.string()?.value;
            if key.starts_with("owlet.") {
                parser.added("an `owlet.` property");
            }
            parser.expect("=")?;
            Ok((key, parser.value()?.value))
        })?;
        Ok(pairs.into_iter().collect())
    }

    pub(super) fn location(&mut self) -> Result<Placed> {
        let location = self.string()?;
        if !["s3://", "s3a://", "s3n://"].iter().any(|scheme| location.value.starts_with(scheme)) {
            self.added("a LOCATION outside S3");
        }
        Ok(location)
    }

    pub(super) fn partition_spec(&mut self) -> Result<PartitionSpec> {
        let pair = |parser: &mut Self| {
            let key = parser.name()?;
            parser.expect("=")?;
            Ok((key, parser.value()?))
        };
        self.placed(|parser| parser.list(pair))
    }
}

/// What a closed token has between its quotes.
fn inner(token: Token<'_>) -> &str {
    token.text.get(1..token.text.len() - 1).unwrap_or_default()
}
