//! What AWS's JSON services have in common: errors, bodies, times and pages.

use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use data_encoding::BASE64URL_NOPAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::Error;

/// The account that everything belongs to: the one in AWS's own examples.
pub(super) const ACCOUNT: &str = "123456789012";

/// The JSON of an answer.
pub(super) type Reply = Result<Vec<u8>, ApiError>;

/// A failed call. Clients choose their exception by `name`, so it must be one from the service's model.
#[derive(Clone, Debug)]
pub(super) struct ApiError {
    pub status: StatusCode,
    pub name: &'static str,
    pub message: String,
    /// A further member of the body, such as `AthenaErrorCode`.
    pub detail: Option<(&'static str, &'static str)>,
}

impl ApiError {
    /// The caller's fault.
    pub fn new(name: &'static str, message: impl Into<String>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, name, message: message.into(), detail: None }
    }

    /// Our fault. Clients try again.
    pub fn internal(name: &'static str, message: impl Into<String>) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, ..Self::new(name, message) }
    }

    pub fn unknown_operation(service: &str, operation: &str) -> Self {
        Self::new("UnknownOperationException", format!("owlet does not support the {service} operation {operation}"))
    }

    pub fn response(&self, request: &Parts) -> Response {
        let mut body = json!({"__type": self.name, "Message": self.message});
        if let Some((member, value)) = self.detail {
            body[member] = value.into();
        }
        let mut response = json_response(request, body.to_string().into_bytes());
        *response.status_mut() = self.status;
        response.headers_mut().insert("x-amzn-errortype", HeaderValue::from_static(self.name));
        response
    }
}

/// An answer in the protocol that the request spoke.
pub(super) fn json_response(request: &Parts, body: Vec<u8>) -> Response {
    let is_rest = !request.headers.contains_key("x-amz-target");
    ([(CONTENT_TYPE, if is_rest { "application/json" } else { "application/x-amz-json-1.1" })], body).into_response()
}

pub(super) fn header<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    request.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// An error's name, place, message and hint on one line, in the order that Athena has them.
pub(super) fn describe(error: &Error) -> String {
    let mut text = error.to_string();
    if let Some(at) = error.position() {
        text = text.replacen(": ", &format!(": line {}:{}: ", at.line, at.column), 1);
    }
    text.extend(error.next_step().map(|hint| format!("; {hint}")));
    text
}

/// Reads a call's input. `bad` is the service's name for input that is wrong.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8], bad: &'static str) -> Result<T, ApiError> {
    let body = if body.is_empty() { b"{}" } else { body };
    serde_json::from_slice(body).map_err(|cause| ApiError::new(bad, format!("the request is not valid: {cause}")))
}

pub(super) fn reply(output: &impl Serialize) -> Reply {
    serde_json::to_vec(output).map_err(|cause| ApiError::internal("InternalFailure", cause.to_string()))
}

/// A moment as the wire has it.
pub(super) fn seconds(moment: DateTime<Utc>) -> f64 {
    moment.timestamp_millis() as f64 / 1000.0
}

/// The members of a call that lists. A token is the last key given out, so a change between pages repeats nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Paging {
    pub max_results: Option<i64>,
    pub next_token: Option<String>,
}

impl Paging {
    pub fn size(&self, default: usize, most: usize, bad: &'static str) -> Result<usize, ApiError> {
        let Some(asked) = self.max_results else { return Ok(default) };
        let size = usize::try_from(asked).ok().filter(|size| (1..=most).contains(size));
        size.ok_or_else(|| ApiError::new(bad, format!("MaxResults must be from 1 to {most}, not {asked}")))
    }

    /// The token that leads on from a key.
    pub fn token(key: &str) -> String {
        BASE64URL_NOPAD.encode(format!(">{key}").as_bytes())
    }

    /// The key in the caller's token.
    pub fn after(&self, bad: &'static str) -> Result<Option<String>, ApiError> {
        let Some(token) = self.next_token.as_ref().filter(|token| !token.is_empty()) else { return Ok(None) };
        let text = BASE64URL_NOPAD.decode(token.as_bytes()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let key = text.and_then(|text| text.strip_prefix('>').map(str::to_owned));
        key.map(Some).ok_or_else(|| ApiError::new(bad, "NextToken is not one that this server gave out"))
    }

    /// The page asked for, of items that are in order of key, and the token of the next page.
    pub fn page<T>(
        &self,
        mut items: Vec<T>,
        key: impl Fn(&T) -> String,
        default: usize,
        most: usize,
        bad: &'static str,
    ) -> Result<(Vec<T>, Option<String>), ApiError> {
        let size = self.size(default, most, bad)?;
        if let Some(after) = self.after(bad)? {
            items.drain(..items.partition_point(|item| key(item) <= after));
        }
        let has_more = items.len() > size;
        items.truncate(size);
        let next = items.last().filter(|_| has_more).map(|last| Self::token(&key(last)));
        Ok((items, next))
    }
}
