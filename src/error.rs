//! The one error type: Athena's name for the fault, a message in the user's terms, a place and a next step.
//!
//! Errors travel through DataFusion boxed and come out unchanged. Only the shell prints them.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The result of anything in owlet that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! kinds {
    ($($variant:ident $name:literal,)*) => {
        /// Athena's name for a kind of fault.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Kind {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Kind {
            /// The name as Athena spells it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

kinds! {
    AlreadyExists "ALREADY_EXISTS",
    AmbiguousFunctionCall "AMBIGUOUS_FUNCTION_CALL",
    AmbiguousName "AMBIGUOUS_NAME",
    CatalogNotFound "CATALOG_NOT_FOUND",
    ColumnNotFound "COLUMN_NOT_FOUND",
    ColumnTypeUnknown "COLUMN_TYPE_UNKNOWN",
    ConstraintViolation "CONSTRAINT_VIOLATION",
    DivisionByZero "DIVISION_BY_ZERO",
    DuplicateColumnName "DUPLICATE_COLUMN_NAME",
    DuplicateNamedQuery "DUPLICATE_NAMED_QUERY",
    DuplicateWindowName "DUPLICATE_WINDOW_NAME",
    ExceededFunctionMemoryLimit "EXCEEDED_FUNCTION_MEMORY_LIMIT",
    ExceededMemoryLimit "EXCEEDED_LOCAL_MEMORY_LIMIT",
    ExpressionNotAggregate "EXPRESSION_NOT_AGGREGATE",
    ExpressionNotInDistinct "EXPRESSION_NOT_IN_DISTINCT",
    ExpressionNotScalar "EXPRESSION_NOT_SCALAR",
    FunctionNotAggregate "FUNCTION_NOT_AGGREGATE",
    FunctionNotFound "FUNCTION_NOT_FOUND",
    FunctionNotWindow "FUNCTION_NOT_WINDOW",
    GenericInternalError "GENERIC_INTERNAL_ERROR",
    GenericUserError "GENERIC_USER_ERROR",
    HiveBadData "HIVE_BAD_DATA",
    HiveCannotOpenSplit "HIVE_CANNOT_OPEN_SPLIT",
    HiveColumnOrderMismatch "HIVE_COLUMN_ORDER_MISMATCH",
    HiveCursorError "HIVE_CURSOR_ERROR",
    HiveExceededPartitionLimit "HIVE_EXCEEDED_PARTITION_LIMIT",
    HiveFilesystemError "HIVE_FILESYSTEM_ERROR",
    HiveInvalidBucketFiles "HIVE_INVALID_BUCKET_FILES",
    HiveInvalidMetadata "HIVE_INVALID_METADATA",
    HiveInvalidPartitionValue "HIVE_INVALID_PARTITION_VALUE",
    HiveMetastoreError "HIVE_METASTORE_ERROR",
    HivePartitionSchemaMismatch "HIVE_PARTITION_SCHEMA_MISMATCH",
    HivePathAlreadyExists "HIVE_PATH_ALREADY_EXISTS",
    HiveTooManyOpenPartitions "HIVE_TOO_MANY_OPEN_PARTITIONS",
    InvalidArguments "INVALID_ARGUMENTS",
    InvalidCastArgument "INVALID_CAST_ARGUMENT",
    InvalidColumnReference "INVALID_COLUMN_REFERENCE",
    InvalidFunctionArgument "INVALID_FUNCTION_ARGUMENT",
    InvalidLiteral "INVALID_LITERAL",
    InvalidOrderBy "INVALID_ORDER_BY",
    InvalidParameterUsage "INVALID_PARAMETER_USAGE",
    InvalidPath "INVALID_PATH",
    InvalidTableProperty "INVALID_TABLE_PROPERTY",
    InvalidView "INVALID_VIEW",
    InvalidWindowFrame "INVALID_WINDOW_FRAME",
    InvalidWindowReference "INVALID_WINDOW_REFERENCE",
    JsonInputConversionError "JSON_INPUT_CONVERSION_ERROR",
    JsonOutputConversionError "JSON_OUTPUT_CONVERSION_ERROR",
    JsonValueResultError "JSON_VALUE_RESULT_ERROR",
    MismatchedColumnAliases "MISMATCHED_COLUMN_ALIASES",
    MissingColumnAliases "MISSING_COLUMN_ALIASES",
    MissingColumnName "MISSING_COLUMN_NAME",
    MissingOrderBy "MISSING_ORDER_BY",
    MissingOver "MISSING_OVER",
    NestedAggregation "NESTED_AGGREGATION",
    NestedWindow "NESTED_WINDOW",
    NoNodesAvailable "NO_NODES_AVAILABLE",
    NotFound "NOT_FOUND",
    NotSupported "NOT_SUPPORTED",
    NullTreatmentNotAllowed "NULL_TREATMENT_NOT_ALLOWED",
    NumericValueOutOfRange "NUMERIC_VALUE_OUT_OF_RANGE",
    OperatorNotFound "OPERATOR_NOT_FOUND",
    PathEvaluationError "PATH_EVALUATION_ERROR",
    PermissionDenied "PERMISSION_DENIED",
    QueryTextTooLarge "QUERY_TEXT_TOO_LARGE",
    RemoteTaskError "REMOTE_TASK_ERROR",
    SchemaNotEmpty "SCHEMA_NOT_EMPTY",
    SchemaNotFound "SCHEMA_NOT_FOUND",
    SubqueryMultipleRows "SUBQUERY_MULTIPLE_ROWS",
    SyntaxError "SYNTAX_ERROR",
    TableNotFound "TABLE_NOT_FOUND",
    TooManyArguments "TOO_MANY_ARGUMENTS",
    TransactionConflict "TRANSACTION_CONFLICT",
    TypeMismatch "TYPE_MISMATCH",
    TypeNotFound "TYPE_NOT_FOUND",
    UserCanceled "USER_CANCELED",
    ViewIsRecursive "VIEW_IS_RECURSIVE",
    ViewIsStale "VIEW_IS_STALE",
}

impl Kind {
    /// An error of this kind.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error(Box::new(Details { kind: self, message: message.into(), position: None, hint: None, cause: None }))
    }
}

/// A place in a statement's text. Lines and columns count characters from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The line within the statement.
    pub line: u64,
    /// The character within that line.
    pub column: u64,
}

impl From<sqlparser::tokenizer::Location> for Position {
    fn from(location: sqlparser::tokenizer::Location) -> Self {
        Self { line: location.line, column: location.column }
    }
}

impl From<sqlparser::tokenizer::Span> for Position {
    fn from(span: sqlparser::tokenizer::Span) -> Self {
        span.start.into()
    }
}

/// Why a statement failed. Boxed, so that a `Result` stays small in row loops.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: Kind,
    message: String,
    position: Option<Position>,
    hint: Option<String>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// A construct that owlet cannot answer correctly.
    pub(crate) fn unsupported(what: impl fmt::Display) -> Self {
        Kind::NotSupported.error(format!("{what} is not supported"))
    }

    /// Something that owlet can do and Athena cannot, in a strict run.
    pub(crate) fn beyond_athena(what: impl fmt::Display) -> Self {
        Kind::NotSupported
            .error(format!("Athena does not accept {what}"))
            .hint("owlet does, except under --strict and in the files that a test RUNs")
    }

    /// A broken promise between our own layers, reported instead of a panic.
    pub(crate) fn internal(what: impl Into<String>) -> Self {
        Kind::GenericInternalError.error(what)
    }

    /// Places the error, unless it has a place already: the innermost one is the most exact.
    pub(crate) fn at(mut self, position: impl Into<Position>) -> Self {
        self.0.position = self.0.position.or(Some(position.into()).filter(|position| position.line > 0));
        self
    }

    /// Forgets the place, for an error in text that the user did not type here, such as a view's.
    pub(crate) fn unplaced(mut self) -> Self {
        self.0.position = None;
        self
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Hints at the known name nearest to a misspelt one, if any is near.
    pub(crate) fn suggest<S: AsRef<str>>(self, typed: &str, known: impl IntoIterator<Item = S>) -> Self {
        let typed = typed.to_lowercase();
        let nearest = known
            .into_iter()
            .map(|name| (strsim::damerau_levenshtein(&typed, &name.as_ref().to_lowercase()), name))
            .filter(|(distance, _)| *distance <= typed.chars().count().div_ceil(3))
            .min_by_key(|(distance, _)| *distance);
        match nearest {
            Some((_, name)) => self.hint(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }

    pub(crate) fn caused_by(mut self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.cause = Some(Arc::new(cause));
        self
    }

    /// Athena's name for the fault.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// What went wrong, without the kind, the place or the cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where in the statement it went wrong.
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// What to try next.
    pub fn next_step(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.0.kind.name(), self.0.message)?;
        self.0.cause.as_ref().map_or(Ok(()), |cause| write!(out, ": {cause}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

/// The cause is kept as its text.
impl Serialize for Error {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Details { kind, message, position, hint, cause } = &*self.0;
        (kind, message, position, hint, cause.as_ref().map(ToString::to_string)).serialize(out)
    }
}

impl<'de> Deserialize<'de> for Error {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (kind, message, position, hint, cause) = <(_, _, _, _, Option<String>)>::deserialize(input)?;
        let cause = cause.map(|text| Box::<dyn std::error::Error + Send + Sync>::from(text).into());
        Ok(Self(Box::new(Details { kind, message, position, hint, cause })))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let outermost: &(dyn std::error::Error + 'static) = &error;
        let mut chain = std::iter::successors(Some(outermost), |error| error.source());
        if let Some(ours) = chain.find_map(|error| error.downcast_ref::<Self>()) {
            return ours.clone();
        }
        match error.find_root() {
            // The message names the operator that asked.
            DataFusionError::ResourcesExhausted(asker) if asker.contains("Join") => Kind::ExceededMemoryLimit
                .error("the smaller side of a join needs more memory than the limit")
                .hint("raise --memory-limit, or filter that side or select fewer of its columns"),
            DataFusionError::ResourcesExhausted(_) => Kind::ExceededMemoryLimit
                .error("the query needs more memory than its limit")
                .hint("raise --memory-limit"),
            DataFusionError::NotImplemented(what) => Kind::NotSupported.error(what.clone()),
            // DataFusion would add a plea to report the fault to its own makers.
            DataFusionError::Internal(what) => Self::internal(what),
            root => Self::internal(root.message()),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}
