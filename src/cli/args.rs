//! The command line, and the session options that it stands for.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Parser, Subcommand, ValueHint};

use super::output::Format;
use crate::error::{Kind, Result};
use crate::session::Options;
use crate::storage::Mount;

const EXAMPLES: &str = "\
Examples:
  owlet                                              open the prompt
  owlet tables.sql report.sql                        run scripts
  owlet --format csv -c 'SELECT * FROM rides'        print a result as CSV
  owlet --mount s3://lake=./data report.sql          read s3://lake from a folder
  owlet --var day=2031-04-09 report.sql              fill in ${day}
  owlet test sql-tests                               run a folder of .slt tests
  owlet serve                                        stand in for Glue and Athena

Exit status: 0 on success, 1 if a statement or test failed, 2 for a wrong command line.";

/// Run Amazon Athena's SQL on local folders or S3.
///
/// With no script and no -c, opens the prompt, or runs standard input when that is not a terminal.
#[derive(Parser)]
#[command(name = "owlet", version, after_help = EXAMPLES, subcommand_precedence_over_arg = true, disable_help_subcommand = true)]
pub(super) struct Args {
    #[command(subcommand)]
    pub action: Option<Action>,

    /// Scripts to run in order; - is standard input
    #[arg(value_name = "FILE.sql", value_hint = ValueHint::FilePath)]
    pub scripts: Vec<PathBuf>,

    /// Statements to run, after any scripts; repeatable
    #[arg(short, long = "command", value_name = "SQL", allow_hyphen_values = true)]
    pub commands: Vec<String>,

    /// Go on after a statement fails, and still exit with 1
    #[arg(long)]
    pub keep_going: bool,

    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Subcommand)]
pub(super) enum Action {
    /// Run .slt test files, each on a fresh catalog
    Test(TestArgs),
    /// Serve the Glue and Athena APIs, and run scheduled crawlers
    Serve(super::serve::ServeArgs),
    /// Run a part of a cluster, for --cluster to use
    #[command(subcommand)]
    Cluster(super::cluster::Role),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
}

#[derive(clap::Args)]
pub(super) struct TestArgs {
    /// Test files, and folders to search for them
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,

    /// Replace expected rows with the rows that the queries give
    #[arg(long)]
    pub update: bool,

    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

/// Options that go before or after a subcommand.
#[derive(clap::Args)]
pub(super) struct Shared {
    /// The catalog: a file, :memory:, or glue for AWS Glue [default: a file in your data folder]
    #[arg(long, global = true, env = "OWLET_CATALOG", value_name = "FILE")]
    pub catalog: Option<PathBuf>,

    /// The database that unqualified names are in
    #[arg(long, global = true, value_name = "NAME", default_value = "default")]
    database: String,

    /// Stand a folder in for an S3 prefix, for this run; repeatable
    #[arg(long = "mount", global = true, value_name = "s3://BUCKET[/PREFIX]=DIR", value_parser = mount)]
    pub mounts: Vec<(String, PathBuf)>,

    /// Reach unmounted S3 locations, SQS and Glue even with --mount, or in a test
    #[arg(long, global = true)]
    pub allow_remote: bool,

    /// Read S3 without credentials, for public buckets
    #[arg(long, global = true)]
    no_sign_request: bool,

    /// Refuse whatever Athena would refuse
    #[arg(long, global = true)]
    strict: bool,

    /// Fill in ${NAME} in statements; repeatable
    #[arg(long = "var", global = true, value_name = "NAME=VALUE", value_parser = variable)]
    pub variables: Vec<(String, String)>,

    /// How rows are printed
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,

    /// In csv and tsv, put ' before text that a spreadsheet would run as a formula
    #[arg(long, global = true)]
    pub escape_formulas: bool,

    /// Leave out statistics and progress
    #[arg(short, long, global = true)]
    pub quiet: bool,

    /// How many threads do the work [default: every core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// Memory for sorts, joins and groups, such as 4GB [default: half of the machine's]
    #[arg(long, global = true, value_name = "SIZE")]
    memory_limit: Option<ByteSize>,

    #[command(flatten)]
    pub cluster: super::cluster::ClusterArgs,
}

impl Shared {
    /// The options of a session that keeps no file.
    pub fn options(&self) -> Options {
        Options {
            catalog: None,
            glue: self.is_glue(),
            database: self.database.clone(),
            mounts: self.mounts.clone(),
            allow_remote: self.allow_remote || self.mounts.is_empty(),
            unsigned: self.no_sign_request,
            strict: self.strict,
            threads: self.threads,
            memory_limit: self.memory_limit.map(|size| size.as_u64()),
            ..Options::default()
        }
    }

    pub fn is_glue(&self) -> bool {
        self.catalog.as_ref().is_some_and(|name| name.as_os_str().eq_ignore_ascii_case("glue"))
    }

    /// The catalog's file, the folder of the records beside Glue, or `None` for `:memory:`.
    pub fn catalog_file(&self) -> Result<Option<PathBuf>> {
        match &self.catalog {
            Some(name) if name.as_os_str() == ":memory:" => Ok(None),
            _ if self.is_glue() => Ok(data_file("glue")),
            Some(file) => Ok(Some(file.clone())),
            None => data_file("catalog.db").map(Some).ok_or_else(|| {
                Kind::HiveMetastoreError
                    .error("there is no home folder to keep the catalog in")
                    .hint("use --catalog FILE")
            }),
        }
    }
}

/// A file in owlet's part of the user's data folder.
pub(super) fn data_file(name: &str) -> Option<PathBuf> {
    dirs::data_dir().map(|folder| folder.join("owlet").join(name))
}

/// Both sides may hold `=`, as partition folders do, so the split is the first that leaves an existing folder.
fn mount(text: &str) -> Result<(String, PathBuf), String> {
    let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], std::path::Path::new(&text[at + 1..])));
    let first = splits.clone().next().ok_or("expected s3://bucket[/prefix]=DIR")?;
    let (prefix, folder) = splits.find(|(_, folder)| folder.is_dir()).unwrap_or(first);
    Mount::new(prefix, folder).map_err(|error| error.message().to_owned())?;
    Ok((prefix.to_owned(), folder.to_owned()))
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    if !super::variables::is_name(name) {
        return Err("a name is letters, digits and _");
    }
    Ok((name.to_owned(), value.to_owned()))
}
