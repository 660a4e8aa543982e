//! Parses tests of partition keys against literals: the language of Glue's partition expressions.

use super::parser::Parser;
use super::{Comparison, Condition, Operator, Placed};
use crate::error::{Error, Result};

const MAX_DEPTH: usize = 100;

const OPERATORS: &[(&str, Operator)] = &[
    ("=", Operator::Equal),
    ("<>", Operator::NotEqual),
    ("!=", Operator::NotEqual),
    ("<", Operator::Less),
    ("<=", Operator::AtMost),
    (">", Operator::Greater),
    (">=", Operator::AtLeast),
];

impl Parser<'_> {
    /// `(key < value, ...)`
    pub(super) fn comparisons(&mut self) -> Result<Vec<Comparison>> {
        self.list(|parser| {
            let key = parser.name()?;
            parser.comparison(key)
        })
    }

    fn comparison(&mut self, key: Placed) -> Result<Comparison> {
        let (_, operator) = OPERATORS.iter().find(|(symbol, _)| self.eat(symbol)).ok_or_else(|| self.unexpected())?;
        Ok(Comparison { key, operator: *operator, value: self.value()? })
    }

    pub(super) fn condition(&mut self, depth: usize) -> Result<Condition> {
        let mut any = Vec::new();
        while any.is_empty() || self.eat("OR") {
            let mut all = Vec::new();
            while all.is_empty() || self.eat("AND") {
                all.push(self.term(depth)?);
            }
            any.push(Condition::All(all));
        }
        Ok(Condition::Any(any))
    }

    fn term(&mut self, depth: usize) -> Result<Condition> {
        if depth > MAX_DEPTH {
            return Err(
                Error::unsupported(format!("a condition nested more than {MAX_DEPTH} levels deep")).at(self.position())
            );
        }
        if self.eat("NOT") {
            return Ok(Condition::Not(Box::new(self.term(depth + 1)?)));
        }
        // Hive's client writes `(key) IN (...)`.
        let is_wrapped = self.sees("(") && self.peek(2).is_some_and(|token| token.is(")"));
        if self.eat("(") && !is_wrapped {
            let inner = self.condition(depth + 1)?;
            self.expect(")")?;
            return Ok(inner);
        }
        let key = self.name()?;
        if is_wrapped {
            self.expect(")")?;
        }
        if self.sees("(") {
            let error = Error::unsupported("a function in SHOW PARTITIONS").at(key.at);
            return Err(error.hint(r#"a query on "table$partitions" takes any expression"#));
        }
        let is = self.eat("IS");
        let negated = self.eat("NOT");
        let compare = |operator, value| Condition::Compare(Comparison { key: key.clone(), operator, value });
        let test = match self.any_of(if is { &["NULL"] } else { &["IN", "BETWEEN", "LIKE"] }) {
            Some("NULL") => Condition::IsNull(key),
            Some("IN") => Condition::Any(self.list(|parser| Ok(compare(Operator::Equal, parser.value()?)))?),
            Some("BETWEEN") => {
                let low = compare(Operator::AtLeast, self.value()?);
                self.expect("AND")?;
                Condition::All(vec![low, compare(Operator::AtMost, self.value()?)])
            }
            Some(_) => Condition::Like { key, pattern: self.string()?.value },
            None if is || negated => return Err(self.unexpected()),
            None => Condition::Compare(self.comparison(key)?),
        };
        Ok(if negated { Condition::Not(Box::new(test)) } else { test })
    }
}
