//! Addresses of files and folders, in one spelling each, so that equal places compare equal.
//!
//! Names are raw: nothing is percent-encoded or decoded here.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use crate::error::{Error, Kind, Result};

const S3: &str = "s3://";

/// `s3://bucket/key` or an absolute path, with no doubled or final slash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Location(Arc<str>);

impl Location {
    /// Reads `s3://`, `s3a://`, `s3n://`, `file://` or a path, which may be relative to the working folder.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Kind::InvalidArguments
                .error("the location is empty")
                .hint("ALTER TABLE ... SET LOCATION gives one to a table or partition that has none"));
        }
        let is_scheme = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
        let Some((scheme, rest)) = text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) else {
            return Self::local(text.strip_prefix("file:").filter(|path| path.starts_with('/')).unwrap_or(text));
        };
        match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" | "s3n" => Self::remote(text, rest),
            "file" => Self::local(rest),
            _ => Err(Error::unsupported(format_args!("the location `{text}`"))
                .hint("a location is s3://bucket/prefix, file:///folder or a path")),
        }
    }

    fn remote(text: &str, rest: &str) -> Result<Self> {
        let bucket = rest.split('/').next().unwrap_or_default();
        if bucket.is_empty() || !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
            return Err(invalid(text, "it needs a bucket name of letters, digits, dots and hyphens"));
        }
        if has_dot_segment(rest) {
            return Err(invalid(text, "`.` and `..` cannot be part of an S3 address"));
        }
        Ok(Self(format!("{S3}{}", rest.split('/').filter(|part| !part.is_empty()).format("/")).into()))
    }

    fn local(text: &str) -> Result<Self> {
        let absolute = std::path::absolute(text).map_err(|cause| invalid(text, cause))?;
        let mut path = PathBuf::with_capacity(text.len());
        for part in absolute.components() {
            match part {
                Component::ParentDir => _ = path.pop(),
                _ => path.push(part),
            }
        }
        path.to_str().map(|path| Self(path.into())).ok_or_else(|| invalid(text, "the working folder is not UTF-8"))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn is_s3(&self) -> bool {
        self.0.starts_with(S3)
    }

    /// The bucket and the key, which is empty at the top of the bucket.
    pub(crate) fn bucket_and_key(&self) -> Option<(&str, &str)> {
        self.0.strip_prefix(S3).map(|rest| rest.split_once('/').unwrap_or((rest, "")))
    }

    /// The place of a name, or of several with slashes between them, in this folder.
    pub(crate) fn join(&self, name: &str) -> Self {
        match name.trim_matches('/') {
            "" => self.clone(),
            name => Self([self.0.trim_end_matches('/'), "/", name].concat().into()),
        }
    }

    /// The last part.
    pub(crate) fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The folder that holds this, unless it is a bucket or the root.
    pub(crate) fn parent(&self) -> Option<Self> {
        match self.0.rsplit_once('/')? {
            ("s3:/", _) | (_, "") => None,
            ("", _) => Some(Self("/".into())),
            (parent, _) => Some(Self(parent.into())),
        }
    }

    /// The path from `folder` down to here: empty for the folder itself, and `None` outside it.
    pub(crate) fn relative_to(&self, folder: &Self) -> Option<&str> {
        match self.0.strip_prefix(folder.0.trim_end_matches('/'))? {
            "" => Some(""),
            rest => rest.strip_prefix('/'),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Whether a path has a part that names the same folder or the one above.
pub(crate) fn has_dot_segment(path: &str) -> bool {
    path.split('/').any(|part| matches!(part, "." | ".."))
}

fn invalid(text: &str, reason: impl fmt::Display) -> Error {
    Kind::InvalidArguments.error(format!("`{text}` is not a valid location: {reason}"))
}

/// A local folder that stands in for an S3 prefix.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Mount {
    pub prefix: Location,
    pub folder: PathBuf,
}

impl Mount {
    pub(crate) fn new(prefix: &str, folder: &Path) -> Result<Self> {
        let location = Location::parse(prefix)?;
        if !location.is_s3() {
            return Err(Kind::InvalidArguments.error(format!("only an s3:// prefix can be mounted, not `{prefix}`")));
        }
        let folder = std::path::absolute(folder).map_err(|cause| invalid(&folder.to_string_lossy(), cause))?;
        Ok(Self { prefix: location, folder })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Location {
        Location::parse(text).unwrap()
    }

    #[test]
    fn each_place_has_one_spelling() {
        assert_eq!(at("s3a://b//x/100%25/").as_str(), "s3://b/x/100%25");
        assert_eq!(at("file:///a/./b/../c/").as_str(), "/a/c");
        assert_eq!(at("/").join("a").as_str(), "/a");
        assert_eq!(at("s3://b/x").parent(), Some(at("s3://b")));
        assert_eq!(at("s3://b").parent(), None);
    }

    #[test]
    fn a_sibling_with_a_longer_name_is_outside() {
        assert_eq!(at("s3://b/t/x/y").relative_to(&at("s3://b/t")), Some("x/y"));
        assert_eq!(at("s3://b/t2").relative_to(&at("s3://b/t")), None);
    }

    #[test]
    fn bad_addresses_are_refused() {
        for text in ["", "s3://", "s3:///x", "s3://b/../c", "s3://a?b/c", "gs://b/c"] {
            assert!(Location::parse(text).is_err(), "{text}");
        }
    }
}
