//! Athena's REST protocol: the method and path name the operation, and the path and query hold part of its input.

use axum::http::request::Parts;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::INVALID;
use crate::server::api::{self, ApiError};

/// Every operation that Athena has, so that one which we lack is refused by name.
const ROUTES: &[(&str, &str)] = &[
    ("GET /application-dpu-sizes", "ListApplicationDPUSizes"),
    ("POST /batch-get-named-queries", "BatchGetNamedQuery"),
    ("POST /batch-get-query-executions", "BatchGetQueryExecution"),
    ("GET /calculations/{CalculationExecutionId}", "GetCalculationExecution"),
    ("GET /calculations/{CalculationExecutionId}/code", "GetCalculationExecutionCode"),
    ("GET /calculations/{CalculationExecutionId}/status", "GetCalculationExecutionStatus"),
    ("POST /calculations/{CalculationExecutionId}/stop", "StopCalculationExecution"),
    ("GET /capacity-reservations", "ListCapacityReservations"),
    ("POST /capacity-reservations", "CreateCapacityReservation"),
    (
        "GET /capacity-reservations/{CapacityReservationName}/assignment-configuration",
        "GetCapacityAssignmentConfiguration",
    ),
    (
        "PUT /capacity-reservations/{CapacityReservationName}/assignment-configuration",
        "PutCapacityAssignmentConfiguration",
    ),
    ("DELETE /capacity-reservations/{Name}", "DeleteCapacityReservation"),
    ("GET /capacity-reservations/{Name}", "GetCapacityReservation"),
    ("PATCH /capacity-reservations/{Name}", "UpdateCapacityReservation"),
    ("POST /capacity-reservations/{Name}/cancel", "CancelCapacityReservation"),
    ("GET /data-catalogs", "ListDataCatalogs"),
    ("POST /data-catalogs", "CreateDataCatalog"),
    ("GET /data-catalogs/{CatalogName}/databases", "ListDatabases"),
    ("GET /data-catalogs/{CatalogName}/databases/{DatabaseName}", "GetDatabase"),
    ("GET /data-catalogs/{CatalogName}/databases/{DatabaseName}/tables", "ListTableMetadata"),
    ("GET /data-catalogs/{CatalogName}/databases/{DatabaseName}/tables/{TableName}", "GetTableMetadata"),
    ("DELETE /data-catalogs/{Name}", "DeleteDataCatalog"),
    ("GET /data-catalogs/{Name}", "GetDataCatalog"),
    ("PATCH /data-catalogs/{Name}", "UpdateDataCatalog"),
    ("GET /engine-versions", "ListEngineVersions"),
    ("GET /named-queries", "ListNamedQueries"),
    ("POST /named-queries", "CreateNamedQuery"),
    ("DELETE /named-queries/{NamedQueryId}", "DeleteNamedQuery"),
    ("GET /named-queries/{NamedQueryId}", "GetNamedQuery"),
    ("PATCH /named-queries/{NamedQueryId}", "UpdateNamedQuery"),
    ("DELETE /notebooks/{NotebookId}", "DeleteNotebook"),
    ("PATCH /notebooks/{NotebookId}", "UpdateNotebook"),
    ("GET /notebooks/{NotebookId}/export", "ExportNotebook"),
    ("GET /notebooks/{NotebookId}/metadata", "GetNotebookMetadata"),
    ("PATCH /notebooks/{NotebookId}/metadata", "UpdateNotebookMetadata"),
    ("GET /notebooks/{NotebookId}/sessions", "ListNotebookSessions"),
    ("GET /query-executions", "ListQueryExecutions"),
    ("POST /query-executions", "StartQueryExecution"),
    ("GET /query-executions/{QueryExecutionId}", "GetQueryExecution"),
    ("GET /query-executions/{QueryExecutionId}/result-stream", "GetQueryResultStream"),
    ("GET /query-executions/{QueryExecutionId}/results", "GetQueryResults"),
    ("GET /query-executions/{QueryExecutionId}/runtime-statistics", "GetQueryRuntimeStatistics"),
    ("POST /query-executions/{QueryExecutionId}/stop", "StopQueryExecution"),
    ("GET /resource-dashboard/{ResourceARN}", "GetResourceDashboard"),
    ("GET /sessions/{SessionId}", "GetSession"),
    ("GET /sessions/{SessionId}/calculations", "ListCalculationExecutions"),
    ("POST /sessions/{SessionId}/calculations", "StartCalculationExecution"),
    ("GET /sessions/{SessionId}/endpoint", "GetSessionEndpoint"),
    ("GET /sessions/{SessionId}/executors", "ListExecutors"),
    ("POST /sessions/{SessionId}/presigned-notebook-url", "CreatePresignedNotebookUrl"),
    ("GET /sessions/{SessionId}/status", "GetSessionStatus"),
    ("POST /sessions/{SessionId}/terminate", "TerminateSession"),
    ("POST /system-tables/configurations", "CreateSystemTableConfiguration"),
    ("DELETE /system-tables/configurations/{TableName}", "DeleteSystemTableConfiguration"),
    ("GET /system-tables/configurations/{TableName}", "GetSystemTableConfiguration"),
    ("PATCH /system-tables/configurations/{TableName}", "UpdateSystemTableConfiguration"),
    ("GET /system-tables/statuses", "ListSystemTableStatuses"),
    ("DELETE /tags/{ResourceARN}", "UntagResource"),
    ("GET /tags/{ResourceARN}", "ListTagsForResource"),
    ("POST /tags/{ResourceARN}", "TagResource"),
    ("GET /workgroups", "ListWorkGroups"),
    ("POST /workgroups", "CreateWorkGroup"),
    ("DELETE /workgroups/{WorkGroup}", "DeleteWorkGroup"),
    ("GET /workgroups/{WorkGroup}", "GetWorkGroup"),
    ("PATCH /workgroups/{WorkGroup}", "UpdateWorkGroup"),
    ("POST /workgroups/{WorkGroup}/batch-get-prepared-statements", "BatchGetPreparedStatement"),
    ("POST /workgroups/{WorkGroup}/notebooks", "CreateNotebook"),
    ("POST /workgroups/{WorkGroup}/notebooks/import", "ImportNotebook"),
    ("POST /workgroups/{WorkGroup}/notebooks/list", "ListNotebookMetadata"),
    ("GET /workgroups/{WorkGroup}/prepared-statements", "ListPreparedStatements"),
    ("POST /workgroups/{WorkGroup}/prepared-statements", "CreatePreparedStatement"),
    ("DELETE /workgroups/{WorkGroup}/prepared-statements/{StatementName}", "DeletePreparedStatement"),
    ("GET /workgroups/{WorkGroup}/prepared-statements/{StatementName}", "GetPreparedStatement"),
    ("PATCH /workgroups/{WorkGroup}/prepared-statements/{StatementName}", "UpdatePreparedStatement"),
    ("GET /workgroups/{WorkGroup}/sessions", "ListSessions"),
    ("POST /workgroups/{WorkGroup}/sessions", "StartSession"),
];

/// The operation that a request stands for, and its input as the older protocol would have sent it.
pub(in crate::server) fn translate(request: &Parts, body: &[u8]) -> Result<(&'static str, Value), ApiError> {
    let line = format!("{} {}", request.method, request.uri.path());
    let found = ROUTES.iter().find_map(|(route, operation)| Some((*operation, path_members(route, &line)?)));
    let (operation, members) = found.ok_or_else(|| ApiError::unknown_operation("Athena", &line))?;
    let mut input: Map<String, Value> = api::parse(body, INVALID)?;
    for (name, text) in url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()) {
        let typed = matches!(&*name, "MaxResults" | "RecursiveDeleteOption").then(|| text.parse::<Value>().ok());
        input.insert(name.into_owned(), typed.flatten().unwrap_or_else(|| text.into()));
    }
    input.extend(members);
    Ok((operation, input.into()))
}

/// The values of a route's `{Members}`, if the request line fits it.
fn path_members(route: &str, line: &str) -> Option<Map<String, Value>> {
    let (mut members, mut given) = (Map::new(), line.split('/'));
    for wanted in route.split('/') {
        let part = given.next()?;
        match wanted.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
            Some(name) => _ = members.insert(name.to_owned(), percent_decode_str(part).decode_utf8_lossy().into()),
            None if part == wanted => {}
            None => return None,
        }
    }
    given.next().is_none().then_some(members)
}
