//! Our errors under Glue's names.

use serde_json::{Value, json};

use crate::error::{Error, Kind};
use crate::server::api::{self, ApiError};

pub(super) const INVALID: &str = "InvalidInputException";
pub(super) const EXISTS: &str = "AlreadyExistsException";
pub(super) const CONCURRENT: &str = "ConcurrentModificationException";
pub(super) const NOT_FOUND: &str = "EntityNotFoundException";

/// What an operation gives.
pub(super) type Outcome<T = Value> = Result<T, Fault>;

pub(super) struct Fault {
    pub error: ApiError,
    /// Whether another writer was the cause, so that the call may simply start again.
    pub is_race: bool,
}

impl Fault {
    pub fn new(name: &'static str, message: impl Into<String>) -> Self {
        ApiError::new(name, message).into()
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(INVALID, message)
    }

    pub fn not_found(what: String) -> Self {
        Self::new(NOT_FOUND, format!("{what} not found"))
    }

    /// For a commit whose every item was checked before, so that only another writer can have upset it.
    pub fn raced(error: Error) -> Self {
        let fault = Self::from(error);
        Self { is_race: [NOT_FOUND, EXISTS, CONCURRENT].contains(&fault.error.name), ..fault }
    }

    /// As one item of a batch reports it.
    pub fn detail(&self) -> Value {
        json!({"ErrorCode": self.error.name, "ErrorMessage": self.error.message})
    }
}

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        Self { error, is_race: false }
    }
}

impl From<regex::Error> for Fault {
    fn from(_: regex::Error) -> Self {
        Self::invalid("the pattern is not a valid regular expression")
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let message = api::describe(&error);
        let name = match error.kind() {
            Kind::NotFound | Kind::SchemaNotFound | Kind::TableNotFound => NOT_FOUND,
            Kind::AlreadyExists => EXISTS,
            Kind::TransactionConflict => CONCURRENT,
            Kind::HiveInvalidPartitionValue => "InvalidStateException",
            Kind::PermissionDenied => "AccessDeniedException",
            Kind::GenericInternalError | Kind::HiveMetastoreError => {
                return ApiError::internal("InternalServiceException", message).into();
            }
            _ => INVALID,
        };
        Self { error: ApiError::new(name, message), is_race: name == CONCURRENT }
    }
}
