//! Globs for the files that a crawl leaves out. A table keeps them too, so that its queries leave out the same files.

use globset::{GlobBuilder, GlobSet};
use itertools::Itertools;

use crate::catalog::Crawler;
use crate::error::{Kind, Result};
use crate::storage::Location;

/// A glob that matches exactly this text.
pub(super) fn exactly(text: &str) -> String {
    globset::escape(&text.replace('\\', r"\\"))
}

/// A glob for all that is in a folder.
pub(super) fn all_in(folder: &Location) -> String {
    format!("{}/**", exactly(folder.as_str()))
}

/// Glue's patterns, which are relative to a target, as absolute globs. One that matches a folder takes all in it.
pub(super) fn below(target: &Location, patterns: &[String]) -> Vec<String> {
    // Glue's `**` crosses slashes anywhere, and globset's only as a whole part.
    let part = |part: &str| if part == "**" { part.to_owned() } else { part.replace("**", "{*,*/**/*}") };
    let absolute = |pattern: &str| {
        let pattern = pattern.trim_matches('/');
        let parts = pattern.strip_suffix("/**").unwrap_or(pattern).split('/').map(part).join("/");
        format!("{}/{parts}", exactly(target.as_str().trim_end_matches('/')))
    };
    let own = patterns.iter().filter_map(|pattern| Crawler::exclusion_in(target.as_str(), pattern));
    own.map(absolute).flat_map(|glob| [format!("{glob}/**"), glob]).collect()
}

pub(super) fn compile(globs: &[String]) -> Result<GlobSet> {
    let globs = globs.iter().map(|glob| GlobBuilder::new(glob).literal_separator(true).build());
    globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new).map_err(|cause| {
        let glob = cause.glob().unwrap_or_default();
        Kind::InvalidArguments.error(format!("the exclusion '{glob}' is not a valid glob: {}", cause.kind()))
    })
}

/// A whole address is of use only in choosing among several folders.
pub(super) fn check(patterns: &[String], folders: &[String]) -> Result<()> {
    let chooses = |glob: &str| folders.len() > 1 && folders.iter().any(|it| Crawler::exclusion_in(it, glob).is_some());
    if let Some(absolute) = patterns.iter().find(|pattern| pattern.contains("://") && !chooses(pattern)) {
        let error = Kind::InvalidArguments.error(format!("the exclusion '{absolute}' is a whole address"));
        return Err(error.hint("exclusions are relative to the folder that is crawled, as in 'old/**' or '**.tmp'"));
    }
    Ok(())
}
