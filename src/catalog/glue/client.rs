//! Calls to Glue, as JSON in and JSON out, which wait and try again while Glue throttles them.
//!
//! The SDK finds the endpoint and credentials, signs, and retries passing faults. Its typed shapes would drop any member
//! newer than this build, which an update must send back, so each call goes out as the body of one stand-in operation.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use aws_config::Region;
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_glue::config::interceptors::{BeforeTransmitInterceptorContextMut, FinalizerInterceptorContextRef};
use aws_sdk_glue::config::retry::RetryConfig;
use aws_sdk_glue::config::timeout::TimeoutConfig;
use aws_sdk_glue::config::{Builder, ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_glue::error::{BoxError, ProvideErrorMetadata};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::catalog::Json;
use crate::error::{Error, Kind, Result};
use crate::storage::{Storage, endpoint};

pub(super) const NOT_FOUND: &str = "EntityNotFoundException";
pub(super) const ALREADY_EXISTS: &str = "AlreadyExistsException";
pub(super) const CONCURRENT_CHANGE: &str = "ConcurrentModificationException";

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(4);
/// About a quarter of a minute in all.
const MOST_WAITS: u32 = 9;
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub(super) struct Client {
    storage: Storage,
    connection: Arc<OnceCell<Connection>>,
    is_relay: bool,
}

#[derive(Debug)]
struct Connection {
    sdk: aws_sdk_glue::Client,
    address: String,
}

/// A call that did not succeed.
#[derive(Debug)]
pub(super) struct Failure {
    /// Glue's name for the fault, or empty if it gave none.
    pub code: String,
    /// Whether an attempt may have taken effect although no answer says so.
    pub unsure: bool,
    error: Error,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { code: String::new(), unsure: false, error }
    }
}

/// Waits that double in length, with jitter so that parallel calls fall out of step.
#[derive(Default)]
pub(super) struct Backoff(u32);

impl Backoff {
    /// False once it is time to give up.
    pub(super) async fn wait(&mut self) -> bool {
        if self.0 == MOST_WAITS {
            return false;
        }
        let longest = (FIRST_WAIT * (1_u32 << self.0)).min(LONGEST_WAIT);
        self.0 += 1;
        tokio::time::sleep(longest.mul_f64(rand::random_range(0.5..1.0))).await;
        true
    }
}

pub(super) fn is_throttling(code: &str) -> bool {
    ["Throttl", "TooManyRequests", "RequestLimitExceeded", "SlowDown"].iter().any(|word| code.contains(word))
}

fn is_denial(code: &str) -> bool {
    ["AccessDenied", "UnrecognizedClient", "Signature", "ExpiredToken"].iter().any(|word| code.contains(word))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Continuation {
    next_token: Option<String>,
}

pub(super) fn parse<'a, T: Deserialize<'a>>(operation: &str, reply: &'a [u8]) -> Result<T> {
    let reply = if reply.is_empty() { &b"{}"[..] } else { reply };
    serde_json::from_slice(reply).map_err(|cause| failed(operation, "", "its reply cannot be read").caused_by(cause))
}

/// Takes a list of objects out of a reply.
pub(super) fn take_list(reply: &mut Json, member: &str) -> Vec<Json> {
    reply.remove(member).and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default()
}

impl Client {
    pub(super) fn new(storage: Storage) -> Self {
        Self { storage, connection: Arc::default(), is_relay: false }
    }

    /// The same connection, for calls that are marked as passed on.
    pub(super) fn relaying(&self) -> Self {
        Self { is_relay: true, ..self.clone() }
    }

    /// Tells this Glue from the others that the user reaches, as far as that is possible without a call.
    pub(super) async fn address(&self) -> Result<&str> {
        Ok(&self.connection().await?.address)
    }

    async fn connection(&self) -> Result<&Connection> {
        self.connection.get_or_try_init(|| self.connect()).await
    }

    async fn connect(&self) -> Result<Connection> {
        let settings = self.storage.aws("Glue").await?;
        let (region, server) = (settings.region().cloned(), endpoint(settings, "Glue"));
        let region = region.or_else(|| server.is_some().then(|| Region::new("us-east-1"))).ok_or_else(|| {
            Kind::HiveMetastoreError
                .error("each region has a Glue catalog of its own, and no region is set")
                .hint("set AWS_REGION, or `region` in your AWS profile")
        })?;
        let profile = std::env::var("AWS_PROFILE").unwrap_or_default();
        let address = format!("{} {region} {profile}", server.unwrap_or_default());
        let retries = settings.retry_config().cloned().unwrap_or_else(RetryConfig::standard);
        let timeouts = settings.timeout_config().map_or_else(TimeoutConfig::builder, TimeoutConfig::to_builder);
        let config = Builder::from(settings)
            .region(region)
            .retry_config(retries.with_initial_backoff(FIRST_WAIT))
            .timeout_config(timeouts.operation_attempt_timeout(ATTEMPT_TIMEOUT).build());
        Ok(Connection { sdk: aws_sdk_glue::Client::from_conf(config.build()), address })
    }

    pub(super) async fn call(&self, operation: &'static str, request: &Value) -> Result<Json, Failure> {
        Ok(parse(operation, &self.send(operation, request).await?)?)
    }

    pub(super) async fn send(&self, operation: &str, request: &Value) -> Result<Bytes, Failure> {
        let sdk = &self.connection().await?.sdk;
        let exchange = Exchange {
            target: format!("AWSGlue.{operation}"),
            is_relay: self.is_relay,
            request: request.to_string().into(),
            seen: Arc::default(),
        };
        let mut backoff = Backoff::default();
        loop {
            let outcome = Box::pin(sdk.get_catalog_import_status().customize().interceptor(exchange.clone()).send());
            let Err(cause) = outcome.await else { return Ok(exchange.seen().body) };
            let Seen { status, unsure, .. } = exchange.seen();
            let code = cause.code().unwrap_or_default().to_owned();
            if (is_throttling(&code) || matches!(status, Some(429 | 503))) && backoff.wait().await {
                continue;
            }
            let error = match status {
                None => unanswered(operation, &cause),
                Some(status) if code.is_empty() => failed(operation, "", &format!("HTTP status {status}")),
                Some(_) => failed(operation, &code, &[code.as_str()].into_iter().chain(cause.message()).join(": ")),
            };
            return Err(Failure { error, code, unsure });
        }
    }

    /// One member of the reply, or `None` if what was asked for does not exist.
    pub(super) async fn get(&self, operation: &'static str, request: &Value, member: &str) -> Result<Option<Json>> {
        match self.call(operation, request).await.map(|mut reply| reply.remove(member)) {
            Ok(Some(Value::Object(found))) => Ok(Some(found)),
            Ok(_) => Err(failed(operation, "", &format!("the reply has no `{member}`"))),
            Err(failure) if failure.code == NOT_FOUND => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    /// The replies of a list, page by page. Only a missing token ends it, since a page may be short or empty.
    pub(super) fn pages(&self, operation: &'static str, request: Value) -> BoxStream<'static, Result<Bytes, Failure>> {
        let next = move |(client, request): (Self, Option<Value>)| async move {
            let Some(mut request) = request else { return Ok::<_, Failure>(None) };
            let reply = client.send(operation, &request).await?;
            let Continuation { next_token } = parse(operation, &reply)?;
            let following = next_token.filter(|token| !token.is_empty()).map(|token| {
                request["NextToken"] = token.into();
                request
            });
            Ok(Some((reply, (client, following))))
        };
        stream::try_unfold((self.clone(), Some(request)), next).boxed()
    }

    /// A whole list, which is empty if its owner does not exist.
    pub(super) async fn list(
        &self,
        operation: &'static str,
        request: Value,
        member: &'static str,
    ) -> Result<Vec<Json>, Failure> {
        let (mut pages, mut items) = (self.pages(operation, request), Vec::new());
        while let Some(page) = pages.next().await {
            match page {
                Err(failure) if failure.code == NOT_FOUND => return Ok(Vec::new()),
                page => items.extend(take_list(&mut parse::<Json>(operation, &page?)?, member)),
            }
        }
        Ok(items)
    }
}

pub(super) fn failed(operation: &str, code: &str, reason: &str) -> Error {
    let kind = if is_denial(code) { Kind::PermissionDenied } else { Kind::HiveMetastoreError };
    let error = kind.error(format!("Glue's {operation} failed: {reason}"));
    if is_throttling(code) {
        error.hint("Glue went on throttling through every retry; run it again later")
    } else {
        error
    }
}

/// The innermost cause is the one in the user's terms.
fn unanswered(operation: &str, cause: &(dyn std::error::Error + 'static)) -> Error {
    let causes = || std::iter::successors(Some(cause), |error| error.source());
    let reason = causes().last().unwrap_or(cause).to_string();
    match causes().any(|error| error.is::<CredentialsError>()) {
        true => Kind::PermissionDenied
            .error(format!("cannot load AWS credentials for Glue: {reason}"))
            .hint("sign in to AWS, or choose a profile with AWS_PROFILE"),
        false => {
            failed(operation, "", &reason).hint("check the network, the region, and AWS_ENDPOINT_URL_GLUE if it is set")
        }
    }
}

/// Puts our operation and body into the SDK's request before it is signed, and keeps the body of the answer.
#[derive(Clone, Debug)]
struct Exchange {
    target: String,
    is_relay: bool,
    request: Bytes,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Clone, Debug, Default)]
struct Seen {
    status: Option<u16>,
    body: Bytes,
    unsure: bool,
}

impl Exchange {
    fn seen(&self) -> Seen {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Intercept for Exchange {
    fn name(&self) -> &'static str {
        "Exchange"
    }

    fn modify_before_retry_loop(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let request = context.request_mut();
        request.headers_mut().try_insert("x-amz-target", self.target.clone())?;
        if self.is_relay {
            request.headers_mut().try_insert(super::Glue::RELAYED, "true")?;
        }
        request.headers_mut().try_insert("content-length", self.request.len().to_string())?;
        *request.body_mut() = self.request.clone().into();
        Ok(())
    }

    fn read_after_attempt(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let response = context.response();
        seen.status = response.map(|response| response.status().as_u16());
        seen.body = Bytes::copy_from_slice(response.and_then(|response| response.body().bytes()).unwrap_or_default());
        seen.unsure |= !matches!(seen.status, Some(400..500));
        Ok(())
    }
}
