//! STS's `GetCallerIdentity`, which clients ask in order to learn the account. STS takes forms and answers in XML.

use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use super::api::{self, ACCOUNT, ApiError};

const NAMESPACE: &str = "https://sts.amazonaws.com/doc/2011-06-15/";

pub(super) fn is_call(request: &Parts) -> bool {
    let is_form = |kind: &str| kind.starts_with("application/x-www-form-urlencoded");
    request.uri.path() == "/"
        && !request.headers.contains_key("x-amz-target")
        && api::header(request, "content-type").is_some_and(is_form)
}

pub(super) fn call(form: &[u8], id: &str) -> Result<Response, ApiError> {
    let action = url::form_urlencoded::parse(form).find(|(name, _)| name == "Action").unwrap_or_default().1;
    if action != "GetCallerIdentity" {
        return Err(ApiError { name: "InvalidAction", ..ApiError::unknown_operation("STS", &action) });
    }
    Ok(xml(format!(
        "<GetCallerIdentityResponse xmlns=\"{NAMESPACE}\"><GetCallerIdentityResult>\
         <Arn>arn:aws:iam::{ACCOUNT}:user/owlet</Arn><UserId>owlet</UserId><Account>{ACCOUNT}</Account>\
         </GetCallerIdentityResult><ResponseMetadata><RequestId>{id}</RequestId></ResponseMetadata>\
         </GetCallerIdentityResponse>"
    )))
}

pub(super) fn refusal(error: &ApiError, id: &str) -> Response {
    let message = error.message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let body = format!(
        "<ErrorResponse xmlns=\"{NAMESPACE}\"><Error><Type>Sender</Type><Code>{}</Code><Message>{}</Message></Error>\
         <RequestId>{id}</RequestId></ErrorResponse>",
        error.name,
        message.replace(char::is_control, " "),
    );
    (error.status, xml(body)).into_response()
}

fn xml(body: String) -> Response {
    ([(CONTENT_TYPE, "text/xml")], body).into_response()
}
