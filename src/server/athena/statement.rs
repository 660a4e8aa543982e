//! From a caller's text and parameters to the statement that will run, and what Athena calls that kind of statement.
//!
//! A parameter is parsed by itself and joins the query as a value. It is never pasted into the text.

use std::ops::ControlFlow;

use sqlparser::ast::{self, Expr, InTarget};

use super::saved::Prepared;
use super::store::Store;
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::report::counted;
use crate::rows::Rows;
use crate::session;
use crate::sql::ddl::{Action, Alteration, CrawlerAction, Show, StorageEdit};
use crate::sql::lexer::{Lexer, Side};
use crate::sql::{self, Statement, ddl, query};
use crate::storage::Location;

/// What a statement gives, which settles its result files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// Rows under a header.
    Select,
    /// Data files.
    Write,
    /// A change to the catalog.
    Definition,
    /// Rows without a header.
    Utility,
}

impl Class {
    pub fn has_effects(self) -> bool {
        matches!(self, Self::Write | Self::Definition)
    }

    pub fn statement_type(self) -> &'static str {
        match self {
            Self::Select | Self::Write => "DML",
            Self::Definition => "DDL",
            Self::Utility => "UTILITY",
        }
    }
}

/// A statement that needs nothing more from its caller.
pub(super) enum Ready {
    Ddl(ddl::Statement),
    Query(Box<query::Statement>),
    Prepare(Prepared),
    Deallocate { workgroup: String, name: String },
}

pub(super) fn check_preparable(text: &str) -> Result<()> {
    sql::check_athena_size(text)?;
    bind(text, vec![Expr::value(ast::Value::Null); marks(text)]).map(drop)
}

impl Ready {
    pub async fn new(text: &str, parameters: &[String], workgroup: &str, store: &Store) -> Result<Self> {
        let mut values: Vec<_> = parameters.iter().map(|text| parameter(text)).collect();
        let statement = match session::parse(text)? {
            Statement::Use(_) => {
                return Err(Error::unsupported("USE in the API").hint("set QueryExecutionContext.Database"));
            }
            Statement::Ddl(_) if !values.is_empty() => return Err(Error::unsupported("giving parameters to DDL")),
            Statement::Ddl(statement) => return Ok(Self::Ddl(statement)),
            Statement::Query(statement) => *statement,
        };
        let (explain, statement) = match statement {
            query::Statement::Explain { kind, statement } if matches!(*statement, query::Statement::Execute { .. }) => {
                (Some(kind), *statement)
            }
            statement => (None, statement),
        };
        let statement = match statement {
            query::Statement::Prepare { name, .. } => {
                let query = Lexer::new(text, Side::Trino).code().nth(3).and_then(|first| text.get(first.offset..));
                return Ok(Self::Prepare(Prepared {
                    statement_name: name,
                    query_statement: query.unwrap_or_default().to_owned(),
                    work_group_name: workgroup.to_owned(),
                    description: None,
                    last_modified_time: None,
                }));
            }
            query::Statement::Deallocate { name } => return Ok(Self::Deallocate { workgroup: workgroup.into(), name }),
            query::Statement::Execute { name, values: typed } => {
                if values.is_empty() {
                    values = typed;
                } else if !typed.is_empty() {
                    return Err(Kind::InvalidParameterUsage.error("give USING or ExecutionParameters, not both"));
                }
                bind(&store.prepared(workgroup, &name).await?.query_statement, values)?
            }
            statement if values.is_empty() => statement,
            _ => bind(text, values)?,
        };
        Ok(Self::Query(Box::new(match explain {
            Some(kind) => query::Statement::Explain { kind, statement: Box::new(statement) },
            None => statement,
        })))
    }

    /// With the `SubstatementType`.
    pub fn class(&self) -> (Class, &'static str) {
        match self {
            Self::Ddl(statement) => class_of_ddl(&statement.action),
            Self::Prepare(_) => (Class::Definition, "PREPARE"),
            Self::Deallocate { .. } => (Class::Definition, "DEALLOCATE"),
            Self::Query(statement) => match **statement {
                query::Statement::CreateTableAs(_) => (Class::Write, "CREATE_TABLE_AS_SELECT"),
                query::Statement::Insert(_) => (Class::Write, "INSERT"),
                query::Statement::Unload(_) => (Class::Write, "UNLOAD"),
                query::Statement::CreateView(_) => (Class::Definition, "CREATE_VIEW"),
                query::Statement::Explain { .. } => (Class::Utility, "EXPLAIN"),
                query::Statement::ShowFunctions { .. } => (Class::Utility, "SHOW_FUNCTIONS"),
                _ => (Class::Select, "SELECT"),
            },
        }
    }

    pub async fn run(self, context: &Context, store: &Store) -> Result<Option<Rows>> {
        match self {
            Self::Ddl(statement) => {
                check_reach(&statement.action, context)?;
                crate::ddl::execute(statement, context).await
            }
            Self::Query(statement) => session::run_query(*statement, context).await,
            Self::Prepare(prepared) => store.prepare(prepared).await.map(|()| None),
            Self::Deallocate { workgroup, name } => store.deallocate(&workgroup, &name).await.map(|()| None),
        }
    }
}

fn marks(text: &str) -> usize {
    Lexer::new(text, Side::Trino).code().filter(|token| token.is("?")).count()
}

/// The statement in `text`, with a value for each `?`.
fn bind(text: &str, values: Vec<Expr>) -> Result<query::Statement> {
    let no_query = || Error::unsupported("preparing a statement that has no query");
    let Statement::Query(mut statement) = session::parse(text)? else { return Err(no_query()) };
    if values.len() != marks(text) {
        let wanted = counted(marks(text) as u64, "parameter");
        let message = format!("the statement takes {wanted}, and was given {}", values.len());
        return Err(Kind::InvalidParameterUsage.error(message));
    }
    statement.query_mut().ok_or_else(no_query)?.parameters = values;
    Ok(*statement)
}

/// A parameter is a constant in SQL's spelling. Any other text is a string, as clients also send those unquoted.
fn parameter(text: &str) -> Expr {
    let visit = |part: &Expr| match part {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
        Expr::Subquery(_) | Expr::In { target: InTarget::Subquery(_), .. } | Expr::Exists { .. } => {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    };
    if let Ok(query::Statement::Execute { values, .. }) = query::parse(&format!("EXECUTE s USING {text}"))
        && let Ok([value]) = <[Expr; 1]>::try_from(values)
        && ast::visit_expressions(&value, visit).is_continue()
    {
        return value;
    }
    Expr::value(ast::Value::SingleQuotedString(text.to_owned()))
}

/// Storage would refuse a folder that is out of reach when it is used. This keeps it out of the catalog as well, where
/// the owner's own statements might follow it.
fn check_reach(action: &Action, context: &Context) -> Result<()> {
    let named: Vec<&String> = match action {
        Action::Mount { .. } | Action::Unmount { .. } => {
            return Err(Kind::PermissionDenied
                .error("a server's callers cannot MOUNT or UNMOUNT")
                .hint("start the server with --mount, or run the statement at owlet's prompt"));
        }
        Action::CreateDatabase { database, .. } => database.location.iter().collect(),
        Action::AlterDatabase { location, .. } => location.iter().map(|it| &it.value).collect(),
        Action::CreateTable { definition, .. } => definition.location.iter().map(|it| &it.value).collect(),
        Action::AlterTable { alteration: Alteration::AddPartitions { partitions, .. }, .. } => {
            partitions.iter().filter_map(|(_, location)| location.as_ref()).map(|it| &it.value).collect()
        }
        Action::AlterTable { alteration: Alteration::Storage { edit: StorageEdit::SetLocation(new), .. }, .. } => {
            vec![&new.value]
        }
        Action::Crawler(CrawlerAction::Create { definition, .. }) => {
            definition.folders.iter().map(|it| &it.value).collect()
        }
        _ => Vec::new(),
    };
    let mut locations = named.into_iter().filter_map(|text| Location::parse(text).ok());
    locations.try_for_each(|location| context.storage.check_reach(&location))
}

fn class_of_ddl(action: &Action) -> (Class, &'static str) {
    let change = match action {
        Action::Show(show) => return (Class::Utility, name_of_show(show)),
        Action::Describe(_) => return (Class::Utility, "DESCRIBE_TABLE"),
        Action::Crawler(_) => return (Class::Utility, "CRAWLER"),
        Action::CreateDatabase { .. } => "CREATE_DATABASE",
        Action::AlterDatabase { .. } => "ALTER_DATABASE",
        Action::DropDatabase { .. } => "DROP_DATABASE",
        Action::CreateTable { .. } => "CREATE_TABLE",
        Action::AlterTable { alteration: Alteration::AddPartitions { .. }, .. } => "ALTER_TABLE_ADD_PARTITION",
        Action::AlterTable { alteration: Alteration::DropPartitions { .. }, .. } => "ALTER_TABLE_DROP_PARTITION",
        Action::AlterTable { .. } => "ALTER_TABLE",
        Action::DropTable { view: true, .. } => "DROP_VIEW",
        Action::DropTable { .. } => "DROP_TABLE",
        Action::Repair { .. } => "MSCK_REPAIR",
        Action::Mount { .. } | Action::Unmount { .. } => "MOUNT",
    };
    (Class::Definition, change)
}

fn name_of_show(show: &Show) -> &'static str {
    match show {
        Show::Databases { .. } => "SHOW_DATABASES",
        Show::Tables { only_views: true, .. } => "SHOW_VIEWS",
        Show::Tables { .. } => "SHOW_TABLES",
        Show::Columns(_) => "SHOW_COLUMNS",
        Show::Partitions { .. } => "SHOW_PARTITIONS",
        Show::PartitionIndexes(_) => "SHOW_PARTITION_INDEXES",
        Show::Properties { .. } => "SHOW_TABLE_PROPERTIES",
        Show::Create { view: true, .. } => "SHOW_CREATE_VIEW",
        Show::Create { .. } => "SHOW_CREATE_TABLE",
        Show::Mounts => "SHOW_MOUNTS",
    }
}
