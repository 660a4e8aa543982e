//! The Glue API.

use std::sync::Arc;

use super::Server;
use super::api::{ApiError, Reply};

pub(super) async fn call(_server: &Arc<Server>, operation: &str, _body: &[u8]) -> Reply {
    Err(ApiError::unknown_operation("Glue", operation))
}
