//! Requests to one S3 bucket.
//!
//! The bucket goes in the path rather than the host name, which suits dotted names and S3-compatible servers alike.
//! It is taken to be in the user's region until a request fails. object_store retries throttling and server faults.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{HttpConnector, HttpRequest, HttpRequestBody, ReqwestConnector};
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path;
use object_store::{ClientOptions, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::sync::OnceCell;

use super::aws::Settings;
use super::file::Content;
use super::{Action, File, Listing, Location, already_exists, changed};
use crate::error::{Error, Kind, Result};
use crate::report::Report;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
const RETRY_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub(super) struct Bucket {
    name: String,
    settings: Arc<Settings>,
    assumed: OnceCell<AmazonS3>,
    /// A client for the bucket's own region, once that is known to be another than the user's.
    moved: OnceCell<Option<AmazonS3>>,
}

/// Part of a flat listing, in order of key.
pub(super) struct Page {
    pub files: Vec<File>,
    /// Whether no more keys follow.
    pub is_last: bool,
}

/// The start of every key in a folder.
pub(super) fn prefix(folder: &Location) -> String {
    folder.bucket_and_key().filter(|(_, key)| !key.is_empty()).map(|(_, key)| format!("{key}/")).unwrap_or_default()
}

fn is_region(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

impl Bucket {
    pub fn new(name: &str, settings: Arc<Settings>) -> Self {
        Self { name: name.to_owned(), settings, assumed: OnceCell::new(), moved: OnceCell::new() }
    }

    async fn endpoint(&self, region: &str) -> String {
        let country = if region.starts_with("cn-") { ".cn" } else { "" };
        self.settings.endpoint().await.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com{country}"))
    }

    /// A plain endpoint must work on a machine without certificates, where the client would refuse to start.
    fn options(endpoint: &str) -> ClientOptions {
        let is_plain = endpoint.starts_with("http://");
        ClientOptions::new().with_allow_http(true).with_no_system_certificates(is_plain).with_timeout(REQUEST_TIMEOUT)
    }

    async fn connect(&self, region: &str, action: Action, location: &Location) -> Result<AmazonS3> {
        let endpoint = self.endpoint(region).await;
        // object_store panics on an address that it cannot turn into a request.
        let is_http = url::Url::parse(&endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !is_http || !endpoint.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause = std::io::Error::other(format!("the endpoint {endpoint:?} is not an http or https address"));
            return Err(action.failed(location, false).caused_by(cause));
        }
        if !is_region(region) {
            return Err(Kind::InvalidArguments.error(format!("{region:?} is not the name of an AWS region")));
        }
        let builder = AmazonS3Builder::new()
            .with_bucket_name(&self.name)
            .with_region(region)
            .with_client_options(Self::options(&endpoint))
            .with_endpoint(endpoint)
            .with_retry(RetryConfig { retry_timeout: RETRY_TIMEOUT, ..RetryConfig::default() });
        let builder = match self.settings.signer().await? {
            Some(signer) => builder.with_credentials(signer),
            None => builder.with_skip_signature(true),
        };
        builder.build().map_err(|cause| failure(action, location, &cause))
    }

    /// S3 names a bucket's region in its answer to HeadBucket, even when it refuses the request.
    async fn other_region(&self) -> Option<String> {
        let assumed = self.settings.region().await;
        let endpoint = self.endpoint(&assumed).await;
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = "HEAD".parse().ok()?;
        *request.uri_mut() = format!("{}/{}", endpoint.trim_end_matches('/'), self.name).parse().ok()?;
        let answer =
            ReqwestConnector::default().connect(&Self::options(&endpoint)).ok()?.execute(request).await.ok()?;
        let region = answer.headers().get("x-amz-bucket-region")?.to_str().ok()?;
        (is_region(region) && region != assumed).then(|| region.to_owned())
    }

    /// Makes a request about a location, and once more if the bucket turns out to be in another region.
    pub async fn call<'a, T>(
        &'a self,
        action: Action,
        location: &Location,
        request: impl Fn(&'a AmazonS3, Path) -> BoxFuture<'a, object_store::Result<T>>,
    ) -> Result<T> {
        let fail = |cause| failure(action, location, &cause);
        let key = Path::parse(prefix(location)).map_err(|cause| fail(cause.into()))?;
        if let Some(Some(client)) = self.moved.get() {
            return request(client, key).await.map_err(fail);
        }
        let assume = || async { self.connect(&self.settings.region().await, action, location).await }.boxed();
        let error = match request(self.assumed.get_or_try_init(assume).await?, key.clone()).await {
            Ok(answer) => return Ok(answer),
            Err(cause) => fail(cause),
        };
        let follow = || {
            let client = async {
                let Some(region) = self.other_region().await else { return Ok(None) };
                self.connect(&region, action, location).await.map(Some)
            };
            client.boxed()
        };
        match self.moved.get_or_try_init(follow).await? {
            Some(client) => request(client, key).await.map_err(fail),
            None => Err(error),
        }
    }

    async fn request_page(
        self: &Arc<Self>,
        folder: &Location,
        prefix: &str,
        options: PaginatedListOptions,
        report: &Arc<Report>,
    ) -> Result<(Listing, Option<String>)> {
        let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
        let page = self.call(Action::List, folder, |client, _| client.list_paginated(prefix, options.clone()));
        let PaginatedListResult { result, page_token } = page.await?;
        report.objects_listed.add((result.objects.len() + result.common_prefixes.len()) as u64);
        let folders = result.common_prefixes.iter().filter_map(Path::filename).map(str::to_owned).collect();
        let files = result.objects.into_iter().map(|object| self.describe(object, report)).collect::<Result<_>>()?;
        Ok((Listing { folders, files }, page_token))
    }

    fn describe(self: &Arc<Self>, object: ObjectMeta, report: &Arc<Report>) -> Result<File> {
        Ok(File {
            location: Location::parse(&format!("s3://{}/{}", self.name, object.location))?,
            size: object.size,
            modified: object.last_modified.timestamp_micros(),
            content: Content::Remote { bucket: self.clone(), e_tag: object.e_tag },
            report: report.clone(),
        })
    }

    /// One page of a folder's listing, and the token of the next. Without a delimiter, it reaches to any depth.
    pub async fn list_part(
        self: &Arc<Self>,
        folder: &Location,
        delimiter: Option<&'static str>,
        page_token: Option<String>,
        report: &Arc<Report>,
    ) -> Result<(Listing, Option<String>)> {
        let options = PaginatedListOptions { delimiter: delimiter.map(Into::into), page_token, ..Default::default() };
        let (mut listing, next) = self.request_page(folder, &prefix(folder), options, report).await?;
        // The console marks a folder with an empty object of the folder's own name.
        listing.files.retain(|file| file.location != *folder);
        Ok((listing, next))
    }

    pub async fn list(self: &Arc<Self>, folder: &Location, report: &Arc<Report>) -> Result<Listing> {
        let (mut listing, mut token) = self.list_part(folder, Some("/"), None, report).await?;
        while token.is_some() {
            let (more, next) = self.list_part(folder, Some("/"), token, report).await?;
            listing.folders.extend(more.folders);
            listing.files.extend(more.files);
            token = next;
        }
        Ok(listing)
    }

    /// The first objects whose keys start with `prefix` and come after `after`. Errors name `folder`.
    ///
    /// This looks beyond the folders that are needed, so it gives nothing if only those can be listed: under a narrow
    /// policy, or beside a key that is no valid path.
    pub async fn glance(
        self: &Arc<Self>,
        folder: &Location,
        prefix: &str,
        after: Option<&str>,
        report: &Arc<Report>,
    ) -> Result<Option<Page>> {
        let options = PaginatedListOptions { offset: after.map(str::to_owned), ..Default::default() };
        match self.request_page(folder, prefix, options, report).await {
            Ok((listing, next)) => Ok(Some(Page { files: listing.files, is_last: next.is_none() })),
            Err(error) if error.kind() == Kind::HiveFilesystemError => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// The least key that starts with `prefix`.
    pub async fn first_key(self: &Arc<Self>, location: &Location, prefix: &str) -> Result<Option<Location>> {
        let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        let (listing, _) = self.request_page(location, prefix, options, &Arc::default()).await?;
        Ok(listing.files.into_iter().next().map(|file| file.location))
    }

    pub async fn file(self: &Arc<Self>, location: &Location, report: &Arc<Report>) -> Result<File> {
        let object = self.call(Action::Read, location, |client, key| async move { client.head(&key).await }.boxed());
        self.describe(object.await?, report)
    }

    /// A range of the version of an object that has this tag, in the pieces in which it arrives.
    pub async fn get(
        &self,
        location: &Location,
        e_tag: &Option<String>,
        range: Range<u64>,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        if range.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let options = GetOptions { if_match: e_tag.clone(), range: Some(range.into()), ..Default::default() };
        let answer = self.call(Action::Read, location, |client, key| {
            let options = options.clone();
            async move { client.get_opts(&key, options).await }.boxed()
        });
        let (pieces, location) = (answer.await?.into_stream(), location.clone());
        Ok(pieces.map_err(move |cause| failure(Action::Read, &location, &cause)).boxed())
    }
}

/// Says what S3 said, or else the root cause, without the request's details.
pub(super) fn failure(action: Action, location: &Location, error: &object_store::Error) -> Error {
    use object_store::Error::{AlreadyExists, InvalidPath, PermissionDenied, Precondition, Unauthenticated};
    match (action, error) {
        (Action::Read, Precondition { .. }) => return changed(location),
        (Action::Write, AlreadyExists { .. }) => return already_exists(location),
        (_, InvalidPath { source }) => {
            return Error::unsupported(format_args!("a key in {location}"))
                .caused_by(std::io::Error::other(source.to_string()));
        }
        _ => {}
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let root = causes.last().map(ToString::to_string).unwrap_or_default();
    let element = |name: &str| Some(root.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let cause = match element("Code").zip(element("Message")) {
        Some((code, message)) => format!("{code}: {message}"),
        None => root.trim_end_matches([':', ' ']).to_owned(),
    };
    // A failed listing comes back as a generic error, whatever its status.
    let denied = matches!(error, PermissionDenied { .. } | Unauthenticated { .. }) || root.contains("403 Forbidden");
    let error = action.failed(location, denied).caused_by(std::io::Error::other(cause));
    if denied {
        error.hint("check your AWS credentials and profile, or pass --no-sign-request for a public bucket")
    } else {
        error
    }
}
