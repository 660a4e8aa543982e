//! Athena's Hive-side statements, and the ones that owlet adds, as plain data.

mod alter;
mod ast;
mod condition;
mod crawler;
mod create;
mod literal;
mod parser;
pub(crate) mod print;
mod show;

pub(crate) use ast::*;

use self::parser::Parser;
use super::lexer::Side;
use crate::error::{Kind, Result};

/// Named only so that a misspelling of one is recognised.
const QUERY_WORDS: &[&str] = &["SELECT", "WITH", "VALUES", "INSERT", "UNLOAD", "EXPLAIN", "PREPARE", "EXECUTE"];

pub(super) fn parse(text: &str) -> Result<super::Statement> {
    let mut parser = Parser::new(text);
    parser.also_expect(QUERY_WORDS);
    if parser.eat("USE") {
        let database = parser.database_name()?;
        parser.end()?;
        return Ok(super::Statement::Use(database.value));
    }
    let action = parser.action()?;
    parser.end()?;
    Ok(super::Statement::Ddl(Statement { action: Box::new(action), beyond_athena: parser.beyond_athena }))
}

/// The `Expression` of Glue's `GetPartitions`.
pub(crate) fn expression(text: &str) -> Result<Condition> {
    let mut parser = Parser::on_side(text, Side::Trino);
    if let Some(open) = parser.tokens.last().filter(|token| !token.closed) {
        return Err(Kind::SyntaxError.error("a quote is never closed").at(open.position));
    }
    let condition = parser.condition(0)?;
    parser.end().map(|()| condition)
}

impl Parser<'_> {
    fn action(&mut self) -> Result<Action> {
        let words = ["CREATE", "ALTER", "DROP", "SHOW", "DESCRIBE", "DESC", "MSCK", "MOUNT", "UNMOUNT", "CRAWL", "RUN"];
        match self.one_of(&words)? {
            "CREATE" => self.create(),
            "ALTER" => self.alter(),
            "DROP" => self.drop_object(),
            "SHOW" => self.show(),
            "DESCRIBE" | "DESC" => self.describe(),
            "MSCK" => self.repair(),
            "MOUNT" => {
                self.added("MOUNT");
                let prefix = self.string()?;
                self.expect("AT")?;
                Ok(Action::Mount { prefix, folder: self.string()? })
            }
            "UNMOUNT" => {
                self.added("UNMOUNT");
                Ok(Action::Unmount { prefix: self.string()? })
            }
            "CRAWL" => self.crawler(Self::crawl),
            _ => self.crawler(Self::run_crawler),
        }
    }

    fn drop_object(&mut self) -> Result<Action> {
        let object = self.one_of(&["TABLE", "VIEW", "DATABASE", "SCHEMA", "CRAWLER"])?;
        let if_exists = self.eat("IF EXISTS");
        match object {
            "TABLE" | "VIEW" => {
                let view = object == "VIEW";
                self.double_quotes_name = view;
                Ok(Action::DropTable { name: self.table_name()?, if_exists, view })
            }
            "CRAWLER" => self.crawler(|parser| Ok(CrawlerAction::Drop { name: parser.name()?, if_exists })),
            _ => Ok(Action::DropDatabase { name: self.database_name()?, if_exists, cascade: self.cascade() }),
        }
    }

    fn repair(&mut self) -> Result<Action> {
        self.expect("REPAIR TABLE")?;
        let table = self.table_name()?;
        let mode = self.any_of(&["ADD", "DROP", "SYNC"]);
        if mode.is_some() {
            self.added("MSCK with ADD, DROP or SYNC PARTITIONS");
            self.expect("PARTITIONS")?;
        }
        Ok(Action::Repair { table, add: mode != Some("DROP"), drop: matches!(mode, Some("DROP" | "SYNC")) })
    }

    fn cascade(&mut self) -> bool {
        self.any_of(&["CASCADE", "RESTRICT"]) == Some("CASCADE")
    }
}
