//! Athena's own view of the catalog: its one data catalog, and that one's databases and tables.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, failure, invalid, page};
use crate::catalog::{CATALOG_NAME, Database, Table, TableName, shape};
use crate::ddl::name_pattern;
use crate::error::{Error, Kind};
use crate::server::api::{ACCOUNT, ApiError, Paging};
use crate::session::Session;

const CATALOG: &str = "AwsDataCatalog";

/// The table parameters that stand for parts of Glue's storage descriptor.
const DESCRIBED: [(&str, &str); 4] = [
    ("location", "/Location"),
    ("inputformat", "/InputFormat"),
    ("outputformat", "/OutputFormat"),
    ("serde.serialization.lib", "/SerdeInfo/SerializationLibrary"),
];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Input {
    #[serde(alias = "Name")]
    catalog_name: String,
    #[serde(default)]
    database_name: String,
    #[serde(default)]
    table_name: String,
    expression: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

impl Input {
    fn check_catalog(&self) -> Answer<()> {
        if self.catalog_name.eq_ignore_ascii_case(CATALOG_NAME) {
            return Ok(());
        }
        Err(invalid(format!("DataCatalog {} was not found; the only one is {CATALOG}", self.catalog_name)))
    }

    async fn database(&self, session: &Session) -> Answer<Database> {
        self.check_catalog()?;
        session.catalog().require_database(&self.database_name.to_lowercase()).await.map_err(not_found)
    }
}

/// Athena passes Glue's error on inside its own, and PyAthena looks for it there.
fn not_found(error: Error) -> ApiError {
    const FROM_GLUE: &str =
        "(Service: AmazonDataCatalog; Status Code: 400; Error Code: EntityNotFoundException; Proxy: null)";
    match error.kind() {
        Kind::SchemaNotFound | Kind::TableNotFound => {
            ApiError::new("MetadataException", format!("{} {FROM_GLUE}", error.message()))
        }
        _ => failure(error),
    }
}

pub(super) fn catalogs() -> Value {
    json!({"DataCatalogsSummary": [{"CatalogName": CATALOG, "Type": "GLUE", "Status": "CREATE_COMPLETE"}]})
}

pub(super) fn catalog(input: Input) -> Answer {
    input.check_catalog()?;
    let parameters = json!({"catalog-id": ACCOUNT});
    Ok(json!({"DataCatalog": {"Name": CATALOG, "Type": "GLUE", "Parameters": parameters, "Status": "CREATE_COMPLETE"}}))
}

pub(super) async fn databases(session: &Session, input: Input) -> Answer {
    input.check_catalog()?;
    let all = session.catalog().databases().await.map_err(failure)?;
    let (databases, next) = page(&input.paging, all, |database| database.name.clone())?;
    Ok(json!({"DatabaseList": Vec::from_iter(databases.iter().map(describe_database)), "NextToken": next}))
}

pub(super) async fn database(session: &Session, input: Input) -> Answer {
    Ok(json!({"Database": describe_database(&input.database(session).await?)}))
}

pub(super) async fn tables(session: &Session, input: Input) -> Answer {
    let database = input.database(session).await?.name;
    let mut names = session.catalog().table_names(&database).await.map_err(failure)?;
    if let Some(expression) = input.expression.as_deref().filter(|expression| !expression.is_empty()) {
        let pattern = name_pattern(expression).map_err(|_| invalid("Expression is not a valid regular expression"))?;
        names.retain(|name| pattern.is_match(name));
    }
    let (names, next) = page(&input.paging, names, String::clone)?;
    let mut tables = Vec::new();
    for table in names {
        let found = session.catalog().table(&TableName { database: database.clone(), table }).await;
        tables.extend(found.map_err(failure)?.map(|table| describe_table(&table)));
    }
    Ok(json!({"TableMetadataList": tables, "NextToken": next}))
}

pub(super) async fn table(session: &Session, input: Input) -> Answer {
    let name = TableName { database: input.database(session).await?.name, table: input.table_name.to_lowercase() };
    let table = session.catalog().require_table(&name).await.map_err(not_found)?;
    Ok(json!({"TableMetadata": describe_table(&table)}))
}

fn describe_database(database: &Database) -> Value {
    let parameters = Some(&database.properties).filter(|properties| !properties.is_empty());
    json!({"Name": database.name, "Description": database.comment, "Parameters": parameters})
}

fn describe_table(table: &Table) -> Value {
    let glue = Value::from(shape::table_input(table));
    let storage = &glue["StorageDescriptor"];
    let columns = |list: &Value| {
        let column = |it: &Value| json!({"Name": it["Name"], "Type": it["Type"], "Comment": it["Comment"]});
        Vec::from_iter(list.as_array().into_iter().flatten().map(column))
    };
    let mut parameters = glue["Parameters"].as_object().cloned().unwrap_or_default();
    for (name, place) in DESCRIBED {
        parameters.extend(storage.pointer(place).map(|value| (name.to_owned(), value.clone())));
    }
    let of_serde = storage["SerdeInfo"]["Parameters"].as_object().into_iter().flatten();
    parameters.extend(of_serde.map(|(name, value)| (format!("serde.param.{name}"), value.clone())));
    json!({
        "Name": table.name.table,
        "CreateTime": table.revision.created as f64 / 1000.0,
        "LastAccessTime": glue["LastAccessTime"],
        "TableType": glue["TableType"],
        "Columns": columns(&storage["Columns"]),
        "PartitionKeys": columns(&glue["PartitionKeys"]),
        "Parameters": parameters,
    })
}
