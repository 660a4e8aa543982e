//! `owlet test`: finds `.slt` files, runs them side by side, and reports to the terminal and as JUnit XML.
//!
//! Each file has a catalog and a scratch folder of its own, and can write nowhere else.

mod database;
mod directive;
mod file;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use console::style;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::args::{Shared, TestArgs};
use super::cannot;
use super::message::duration;
use super::terminal::one_line;
use crate::error::{Error, Kind, Result};
use crate::report::counted;

/// What came of one file.
#[derive(Default)]
struct Outcome {
    name: String,
    elapsed: Duration,
    /// Records that were run.
    records: u64,
    /// Results that `--update` replaced.
    updated: u64,
    /// Each failure, ready to print.
    failures: Vec<String>,
}

/// Whether every file passed.
pub(super) fn run(args: &TestArgs, shared: &Shared) -> Result<bool> {
    let started = Instant::now();
    let files = find(&args.paths)?;
    // On Glue, the files share one catalog.
    let at_once = if shared.is_glue() { 1 } else { shared.options().thread_count()? };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(at_once).build();
    let pool = pool.map_err(|cause| Error::internal("cannot start threads").caused_by(cause))?;
    let run_one = |path: &PathBuf| {
        let outcome = file::run(path, shared, args.update);
        if !(shared.quiet && outcome.failures.is_empty()) {
            tell(&describe(&outcome));
        }
        outcome
    };
    let outcomes: Vec<Outcome> = pool.install(|| files.par_iter().with_max_len(1).map(run_one).collect());
    let failed = outcomes.iter().filter(|outcome| !outcome.failures.is_empty()).count();
    let passed = counted((outcomes.len() - failed) as u64, "file");
    tell(&format!("\n{passed} passed, {failed} failed in {}", duration(started.elapsed())));
    if let Some(path) = &args.junit {
        write_junit(&outcomes, path).map_err(cannot("write", path))?;
    }
    Ok(failed == 0)
}

/// A path that holds no test is an error, so that a misspelt one cannot pass.
fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let known = files.len();
        for file in files_below(path)? {
            if file == *path || file.extension().is_some_and(|extension| extension == "slt") {
                files.push(file);
            }
        }
        if files.len() == known {
            return Err(Kind::NotFound.error(format!("there is no .slt file in {}", path.display())));
        }
    }
    Ok(files.into_iter().unique().collect())
}

fn files_below(path: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let files = entries.filter_ok(|entry| entry.file_type().is_file()).map_ok(|entry| entry.into_path());
    files.try_collect().map_err(|cause| {
        let place = cause.path().unwrap_or(path).to_owned();
        cannot("read", &place)(cause.into_io_error().unwrap_or_else(|| io::Error::other("its links form a loop")))
    })
}

fn tell(text: &str) {
    // The exit status still gives the verdict when nobody is reading.
    let _ = writeln!(io::stdout(), "{text}");
}

fn describe(outcome: &Outcome) -> String {
    let verdict = if outcome.failures.is_empty() { style("ok  ").green() } else { style("FAIL").red().bold() };
    let updated = if outcome.updated > 0 { format!(", {} updated", outcome.updated) } else { String::new() };
    let details = format!("({}{updated}, {})", counted(outcome.records, "record"), duration(outcome.elapsed));
    let failures = outcome.failures.iter().map(|failure| format!("\n\n{failure}")).join("");
    let text = format!("{verdict} {} {}{failures}", one_line(&outcome.name), style(details).dim());
    let text = if failures.is_empty() { text } else { text + "\n" };
    // Errors come styled for standard error, which may be a terminal when standard output is not.
    if console::colors_enabled() { text } else { console::strip_ansi_codes(&text).into_owned() }
}

fn write_junit(outcomes: &[Outcome], path: &Path) -> io::Result<()> {
    let case = |outcome: &Outcome| {
        let mut status = TestCaseStatus::success();
        if !outcome.failures.is_empty() {
            let failures = console::strip_ansi_codes(&outcome.failures.join("\n\n")).into_owned();
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(failures.lines().next().unwrap_or_default()).set_description(failures.as_str());
        }
        let mut case = TestCase::new(outcome.name.as_str(), status);
        case.set_classname("owlet").set_time(outcome.elapsed);
        case
    };
    let mut suite = TestSuite::new("owlet");
    suite.add_test_cases(outcomes.iter().map(case));
    let mut report = quick_junit::Report::new("owlet");
    report.add_test_suite(suite);
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::write(path, report.to_string().map_err(io::Error::other)?)
}
