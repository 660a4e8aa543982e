//! Decides whether a request is heard at all.
//!
//! Without a key the server is on loopback, where the stranger to fear is a page in the user's browser: it can post
//! here, but not hide its `Origin`, and if it points its own name at this machine, that name is the `Host`. With a key,
//! every request must be signed with it.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::BoxError;
use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Request, StatusCode};
use chrono::Utc;
use futures::{StreamExt, TryStreamExt};
use scratchstack_aws_signature::{
    GetSigningKeyRequest, GetSigningKeyResponse, KSecretKey, SignatureOptions, SliceSignedHeaderRequirements,
    service_for_signing_key_fn, sigv4_validate_request,
};
use tokio::time::timeout;

use super::api::{ApiError, header};
use crate::error::{Kind, Result};

const MOST_REQUEST_BYTES: usize = 16 << 20;

/// How long a request's body may take to arrive.
const PATIENCE: Duration = Duration::from_secs(60);

/// The length of AWS's own secrets, and the only one that the verifier takes.
const SECRET_BYTES: usize = 40;
const LEAST_SECRET_BYTES: usize = 8;

/// The access key that callers must sign with.
pub(crate) struct Key {
    id: String,
    secret: KSecretKey,
}

impl Key {
    pub(crate) const ID_VARIABLE: &str = "OWLET_ACCESS_KEY_ID";
    pub(crate) const SECRET_VARIABLE: &str = "OWLET_SECRET_ACCESS_KEY";

    /// The key is never on the command line, where every user of the machine could read it.
    pub(crate) fn from_environment() -> Result<Option<Self>> {
        let bad = |name: &str, fault: &str| Kind::InvalidArguments.error(format!("{name} must be {fault}"));
        let [id, secret] = [Self::ID_VARIABLE, Self::SECRET_VARIABLE].map(std::env::var_os);
        if id.is_none() && secret.is_none() {
            return Ok(None);
        }
        let [id, secret] = [id, secret].map(|value| value.unwrap_or_default().to_string_lossy().into_owned());
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            return Err(bad(Self::ID_VARIABLE, "a name of letters, digits, `-`, `_` and `.`"));
        }
        // HMAC fills a short key up with zeros itself, so doing it here changes no signature.
        let filled = secret.clone() + &"\0".repeat(SECRET_BYTES.saturating_sub(secret.len()));
        match filled.parse() {
            Ok(parsed) if secret.len() >= LEAST_SECRET_BYTES => Ok(Some(Self { id, secret: parsed })),
            _ => Err(bad(Self::SECRET_VARIABLE, &format!("{LEAST_SECRET_BYTES} to {SECRET_BYTES} bytes long"))),
        }
    }

    /// The region and the service that the request says it was signed for with this key.
    fn scope<'a>(&self, request: &'a Parts) -> Result<(&'a str, &'a str), ApiError> {
        let authorization = header(request, "authorization").ok_or_else(|| {
            forbidden("MissingAuthenticationTokenException", "this server takes only signed requests")
        })?;
        let credential = authorization.split_once("Credential=").unwrap_or_default().1;
        match credential.splitn(5, '/').collect::<Vec<_>>()[..] {
            [id, _, region, service, _] if id == self.id => Ok((region, service)),
            [_, _, _, _, _] => Err(forbidden("UnrecognizedClientException", "the access key is not this server's")),
            _ => Err(ApiError::new("IncompleteSignatureException", "the Authorization header is not that of SigV4")),
        }
    }

    async fn verify(&self, request: &Parts, body: Bytes) -> Result<(), ApiError> {
        const SIGNED: SliceSignedHeaderRequirements<'static, 'static, 'static> =
            SliceSignedHeaderRequirements::new(&[], &[Cow::Borrowed("x-amz-target")], &[]);
        let (region, service) = self.scope(request)?;
        let secret = self.secret;
        let derive = move |wanted: GetSigningKeyRequest| async move {
            let key = secret.to_ksigning(wanted.request_date(), wanted.region(), wanted.service());
            Ok::<_, BoxError>(GetSigningKeyResponse::builder().signing_key(key).build()?)
        };
        let mut keys = service_for_signing_key_fn(derive);
        // Clients sign a path that is encoded twice, and the verifier takes it as it comes.
        let path = request.uri.path().replace('%', "%25");
        let invalid = |cause: BoxError| forbidden("InvalidSignatureException", cause.to_string());
        let mut signed = Request::from_parts(request.clone(), body);
        *signed.uri_mut() = format!("{path}?{}", request.uri.query().unwrap_or_default())
            .parse()
            .map_err(|cause| invalid(Box::new(cause)))?;
        let options = SignatureOptions::default();
        let outcome = sigv4_validate_request(signed, region, service, &mut keys, Utc::now(), &SIGNED, options).await;
        outcome.map(drop).map_err(invalid)
    }
}

/// Fails on an address that other machines can reach, unless there is a key.
pub(super) fn check_address(address: SocketAddr, key: Option<&Key>) -> Result<()> {
    if key.is_some() || address.ip().to_canonical().is_loopback() {
        return Ok(());
    }
    Err(Kind::PermissionDenied
        .error(format!("{address} is not a loopback address, so serving on it needs a key"))
        .hint(format!("set {} and {}, and give clients the same pair", Key::ID_VARIABLE, Key::SECRET_VARIABLE)))
}

/// The body of a request that may be answered.
pub(super) async fn admit(request: &Parts, body: Body, key: Option<&Key>) -> Result<Bytes, ApiError> {
    let mut pieces = body.into_data_stream();
    let read = async {
        check_head(request, key)?;
        let mut body = Vec::new();
        let cut_short = |_| ApiError::new("SerializationException", "the request was cut short");
        while let Some(piece) = pieces.try_next().await.map_err(cut_short)? {
            check_size(body.len() + piece.len())?;
            body.extend_from_slice(&piece);
        }
        Ok(Bytes::from(body))
    };
    let late = || ApiError::new("RequestTimeoutException", "the request took too long to arrive");
    let body = timeout(PATIENCE, read).await.unwrap_or_else(|_| Err(late())).inspect_err(|_| {
        // A client reads no answer before it has sent everything, and would see only a broken connection.
        tokio::spawn(timeout(PATIENCE, async move { while let Some(Ok(_)) = pieces.next().await {} }));
    })?;
    if let Some(key) = key {
        key.verify(request, body.clone()).await?;
    }
    Ok(body)
}

fn check_head(request: &Parts, key: Option<&Key>) -> Result<(), ApiError> {
    let host = header(request, "host").unwrap_or_default();
    let is_foreign = header(request, "origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host))
        || header(request, "sec-fetch-site").is_some_and(|site| site.ends_with("-site"));
    if is_foreign {
        return Err(forbidden("AccessDeniedException", "this server takes no requests from web pages"));
    }
    if let Some(key) = key {
        key.scope(request)?;
    } else if !is_loopback_name(host) {
        let message = "without a key, this server answers only to localhost and to loopback addresses";
        return Err(forbidden("AccessDeniedException", message));
    }
    check_size(header(request, "content-length").and_then(|length| length.parse().ok()).unwrap_or(0))
}

fn check_size(bytes: usize) -> Result<(), ApiError> {
    if bytes <= MOST_REQUEST_BYTES {
        return Ok(());
    }
    let message = format!("a request may hold at most {} MiB", MOST_REQUEST_BYTES >> 20);
    Err(ApiError { status: StatusCode::PAYLOAD_TOO_LARGE, ..ApiError::new("RequestEntityTooLargeException", message) })
}

fn is_loopback_name(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}

fn forbidden(name: &'static str, message: impl Into<String>) -> ApiError {
    ApiError { status: StatusCode::FORBIDDEN, ..ApiError::new(name, message) }
}
