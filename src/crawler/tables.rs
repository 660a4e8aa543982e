//! Turns each dataset into a new table, or into changes to the table that an earlier run made of it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::datasets::{Dataset, Known, Ledger};
use super::options::{OnDelete, OnSchemaChange};
use super::plan::{Action, DEPRECATED, Object, Plan};
use super::run::Job;
use super::survey::{Reach, Survey};
use super::{exclusions, memory, names, partitions, schema};
use crate::catalog::{Change, Column, Descriptor, PartitionIndex, Properties, Table, TableName};
use crate::error::{Kind, Result};
use crate::format::recognise::{Description, Shape};
use crate::report::{Notice, counted};
use crate::scan::EXCLUSIONS;
use crate::sql::ddl::print;
use crate::storage::Location;
use crate::types::{Type, hive};

const INDEX_NAME: &str = "crawler_partition_index";

pub(super) async fn reconcile(
    job: &Job<'_>,
    reach: &Reach,
    survey: &Survey,
    datasets: &[Dataset<'_>],
    plan: &mut Plan,
) -> Result<()> {
    let found = datasets.iter().filter(|dataset| !dataset.folders.is_empty()).collect_vec();
    if let Some(most) = job.options.max_tables.filter(|most| found.len() > *most) {
        let roots = found.iter().map(|dataset| &dataset.root.location).take(20).join(", ");
        let message =
            format!("the crawl found {}, and max_tables is {most}: {roots}", counted(found.len() as u64, "table"));
        return Err(Kind::GenericUserError
            .error(message)
            .hint("nothing was changed; `table_level` fixes where tables begin"));
    }
    if datasets.is_empty() {
        plan.say(Notice::new(format!("no data files were found in {}", job.crawler.targets())));
    }
    // The location of each table in the database, unless it is one of ours.
    let mut taken = HashMap::new();
    if datasets.iter().any(|dataset| dataset.known.is_none()) {
        job.context.catalog.require_database(&job.crawler.database).await?;
        let is_ours = |table: &Table| {
            datasets.iter().filter_map(|dataset| dataset.known).any(|(ours, _)| ours.name == table.name)
        };
        for table in job.context.catalog.tables(&job.crawler.database).await? {
            let folder = Location::parse(&table.location).ok().filter(|_| !is_ours(&table));
            taken.insert(table.name.table.clone(), folder.map(|folder| folder.to_string()));
        }
    }
    for dataset in datasets {
        match dataset.known {
            Some(known) => update(job, reach, survey, dataset, known, plan).await?,
            None => create(job, dataset, &mut taken, plan)?,
        }
    }
    Ok(())
}

/// A free name, unless someone else's table already stands for these files under the natural one.
fn choose_name(
    job: &Job<'_>,
    dataset: &Dataset<'_>,
    taken: &HashMap<String, Option<String>>,
) -> Result<String, String> {
    let root = &dataset.root.location;
    let subject = (dataset.shares_root && dataset.root.keys.is_empty()).then(|| names::subject(&dataset.example));
    let base = subject.filter(|subject| !subject.is_empty()).unwrap_or_else(|| root.name().to_owned());
    let qualified = match root.parent() {
        Some(parent) if !dataset.shares_root => format!("{}_{base}", parent.name()),
        _ => format!("{base}_{}", dataset.shape.format()),
    };
    let spelled = |name: &str| names::identifier(&format!("{}{name}", job.options.table_prefix));
    let mut candidates =
        [spelled(&base), spelled(&qualified)].into_iter().chain((2..).map(|n| format!("{}_{n}", spelled(&base))));
    let decided = candidates.find_map(|name| match taken.get(&name) {
        None => Some(Ok(name)),
        Some(location) => (location.as_deref() == Some(root.as_str())).then_some(Err(name)),
    });
    decided.unwrap_or(Err(base))
}

fn describe(dataset: &Dataset<'_>, shape: &Shape) -> Description {
    shape.describe(&dataset.root.keys.iter().map(|key| key.name.clone()).collect_vec())
}

fn create(
    job: &Job<'_>,
    dataset: &Dataset<'_>,
    taken: &mut HashMap<String, Option<String>>,
    plan: &mut Plan,
) -> Result<()> {
    let root = &dataset.root;
    let in_database = |table| TableName { database: job.crawler.database.clone(), table };
    let name = match choose_name(job, dataset, taken).map(in_database).map_err(in_database) {
        Ok(name) => name,
        Err(name) => {
            let notice = Notice::new(format!(
                "`{name}` is already a table over {}; it is not this crawl's, and was left alone",
                root.location
            ));
            plan.say(notice.hint(format!(
                "CREATE CRAWLER ... ON TABLE {name} keeps its partitions current; `table_prefix` makes a second table"
            )));
            return Ok(());
        }
    };
    taken.insert(name.table.clone(), None);
    let Description { descriptor, properties, mut notes } = describe(dataset, &dataset.shape);
    let keys =
        root.keys.iter().map(|key| Column { name: key.name.clone(), ty: Type::VARCHAR, comment: None }).collect();
    let mut table = Table::new(name, root.location.to_string(), Arc::new(descriptor.clone()), keys);
    table.stamp(job.context.now);
    table.properties.extend(properties.clone());
    table
        .properties
        .insert(Table::CRAWLED_BY.to_owned(), job.crawler.name.clone().unwrap_or_else(|| "CRAWL".to_owned()));
    set_exclusions(&mut table.properties, &dataset.exclusions)?;
    if !job.options.without_index && !root.keys.is_empty() {
        table.indexes.push(PartitionIndex { name: INDEX_NAME.to_owned(), ..table.primary_index() });
    }
    let table = Arc::new(table);

    let detail = format!(
        "{} in {}, with {}",
        dataset.shape.format(),
        root.location,
        counted(table.columns().count() as u64, "column")
    );
    plan.explain(&format!("a table begins at {}, since {}", root.location, root.reason));
    plan.record(&table.name, (Action::Add, Object::Table), true, vec![(table.name.table.clone(), detail)]);
    plan.record_quietly(&table.name, (Action::Add, Object::Column), true, table.columns().map(column_item).collect());
    if dataset.shares_root {
        let (root, example) = (&root.location, &dataset.example);
        notes.push(format!("the files in {root} are too unlike for one table, and this has those like {example}"));
    }
    comment_on(&table, &notes, plan);
    plan.show(|| print::create_table(&table));
    table.indexes.iter().for_each(|index| plan.show(|| print::add_index(&table.name, index)));
    plan.changes.push(Change::CreateTable(table.clone()));
    let (shape, example, exclusions) = (dataset.shape.clone(), dataset.example.clone(), dataset.exclusions.clone());
    let ledger = Ledger {
        root: table.location.clone(),
        keys: root.keys.clone(),
        shape,
        example,
        descriptor,
        properties,
        exclusions,
    };
    claim(job, &table, &ledger, plan)?;
    partitions::add(&table, partitions::of(root, dataset.folders.iter().copied())?, plan);
    Ok(())
}

fn claim(job: &Job<'_>, table: &Table, ledger: &Ledger, plan: &mut Plan) -> Result<()> {
    let (owner, note) = (memory::owner(job.crawler), memory::to_note(ledger)?);
    plan.changes.push(Change::ClaimTable { table: table.name.clone(), owner, note });
    Ok(())
}

fn column_item(column: &Column) -> (String, String) {
    (column.name.clone(), hive::name(&column.ty))
}

fn comment_on(table: &Table, notes: &[String], plan: &mut Plan) {
    notes.iter().for_each(|note| plan.say(Notice::new(format!("`{}`: {note}", table.name))));
    if table.properties.contains_key(EXCLUSIONS) {
        plan.say(Notice::new(format!("`{}`: Athena would also read the files that the crawl left out", table.name)));
    }
}

fn set_exclusions(properties: &mut Properties, globs: &BTreeSet<String>) -> Result<()> {
    match globs.is_empty() {
        true => properties.remove(EXCLUSIONS),
        false => properties.insert(EXCLUSIONS.to_owned(), memory::to_note(globs)?),
    };
    Ok(())
}

async fn update(
    job: &Job<'_>,
    reach: &Reach,
    survey: &Survey,
    dataset: &Dataset<'_>,
    (old, before): &Known,
    plan: &mut Plan,
) -> Result<()> {
    let (mut new, mut ledger) = (Table::clone(old), before.clone());
    let is_partial = matches!(reach, Reach::Named(_));
    let shape = match &dataset.present_shape {
        Some(present) if job.options.on_schema_change == OnSchemaChange::Update && !is_partial => present,
        _ => &dataset.shape,
    };
    if *shape != before.shape {
        follow_files(job, dataset, shape, &mut new, &mut ledger, plan);
    }

    ledger.exclusions.clone_from(&dataset.exclusions);
    if is_partial {
        let listed =
            dataset.folders.iter().flat_map(|folder| folder.files.iter().map(|file| folder.location.join(&file.name)));
        let listed = listed.map(|file| exclusions::exactly(file.as_str())).collect();
        ledger.exclusions.extend(before.exclusions.difference(&listed).cloned());
    }
    if ledger.exclusions != before.exclusions {
        let now = old
            .properties
            .get(EXCLUSIONS)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_else(BTreeSet::new);
        set_exclusions(&mut new.properties, &(&(&now - &before.exclusions) | &ledger.exclusions))?;
        let item = (old.name.table.clone(), "it leaves out other files than before".to_owned());
        plan.record(&old.name, (Action::Update, Object::Table), true, vec![item]);
    }

    let difference = partitions::compare(job, reach, survey, old, &dataset.root, &dataset.folders).await?;
    if !dataset.folders.is_empty() {
        if new.properties.remove(DEPRECATED).is_some() {
            plan.record(
                &old.name,
                (Action::Update, Object::Table),
                true,
                vec![(old.name.table.clone(), "it has files again".into())],
            );
        }
    } else if difference.leaves_nothing
        && (job.options.on_delete == OnDelete::Delete || !new.properties.contains_key(DEPRECATED))
    {
        let item = vec![(old.name.table.clone(), "its files are gone".to_owned())];
        if job.options.on_delete == OnDelete::Deprecate {
            new.properties.insert(DEPRECATED.to_owned(), job.context.now.timestamp_millis().to_string());
            plan.record(&old.name, (Action::Deprecate, Object::Table), true, item);
        } else {
            plan.record(&old.name, (Action::Delete, Object::Table), job.options.on_delete == OnDelete::Delete, item);
        }
        if job.options.on_delete == OnDelete::Delete {
            plan.show(|| format!("DROP TABLE {}", print::table_name(&old.name)));
            plan.changes.push(Change::DropTable(old.name.clone()));
            return Ok(());
        }
    }

    // Partitions are changed as they were read, and only then given the table's new descriptor.
    difference.apply(job, old, plan);
    if new != **old {
        show_alterations(old, &new, plan);
        new.stamp(job.context.now);
        let new = Arc::new(new);
        plan.changes.push(Change::UpdateTable { old: old.clone(), new: new.clone() });
        if new.descriptor != old.descriptor {
            let (was, is) = (old.descriptor.clone(), new.descriptor.clone());
            let edit = Box::new(move |own: &mut Descriptor| *own = schema::merge(&was, own, &is));
            plan.changes.push(Change::Redescribe { table: new, edit });
        }
    }
    if ledger != *before { claim(job, old, &ledger, plan) } else { Ok(()) }
}

/// Applies, or only logs, what a new shape means for the table.
fn follow_files(
    job: &Job<'_>,
    dataset: &Dataset<'_>,
    shape: &Shape,
    table: &mut Table,
    ledger: &mut Ledger,
    plan: &mut Plan,
) {
    let Description { descriptor, properties, mut notes } = describe(dataset, shape);
    let merged = schema::merge(&ledger.descriptor, &table.descriptor, &descriptor);
    let applied = job.options.on_schema_change != OnSchemaChange::Log;
    let find =
        |among: &Descriptor, column: &Column| among.columns.iter().find(|other| other.name == column.name).cloned();
    let only_in = |a: &Descriptor, b: &Descriptor| {
        a.columns.iter().filter(|column| find(b, column).is_none()).map(column_item).collect()
    };
    let retyped = merged.columns.iter().filter_map(|column| {
        let was = find(&table.descriptor, column).filter(|was| was.ty != column.ty)?;
        Some((column.name.clone(), format!("{} to {}", hive::name(&was.ty), hive::name(&column.ty))))
    });
    plan.record(&table.name, (Action::Add, Object::Column), applied, only_in(&merged, &table.descriptor));
    plan.record(&table.name, (Action::Update, Object::Column), applied, retyped.collect());
    plan.record(&table.name, (Action::Delete, Object::Column), applied, only_in(&table.descriptor, &merged));
    if !applied {
        return;
    }
    let merged_properties = schema::merge_properties(&ledger.properties, &table.properties, &properties);
    let reading = |descriptor: &Descriptor| (descriptor.serde.clone(), descriptor.serde_properties.clone());
    let reads_otherwise = merged_properties != table.properties || reading(&merged) != reading(&table.descriptor);
    (table.descriptor, table.properties) = (Arc::new(merged), merged_properties);
    if reads_otherwise {
        let item = (table.name.table.clone(), "its SerDe settings follow the new files".to_owned());
        plan.record(&table.name, (Action::Update, Object::Table), true, vec![item]);
    }
    let said = describe(dataset, &ledger.shape).notes;
    notes.retain(|note| !said.contains(note));
    comment_on(table, &notes, plan);
    (ledger.shape, ledger.descriptor, ledger.properties) = (shape.clone(), descriptor, properties);
}

fn show_alterations(old: &Table, new: &Table, plan: &mut Plan) {
    let alter = |rest: String| format!("ALTER TABLE {} {rest}", print::table_name(&old.name));
    let changed =
        |was: &Properties, is: &Properties| print::pairs(is.iter().filter(|(key, value)| was.get(*key) != Some(value)));
    if old.descriptor.columns != new.descriptor.columns {
        plan.show(|| alter(format!("REPLACE COLUMNS {}", print::columns(new, &new.descriptor.columns))));
    }
    if let Some(pairs) = changed(&old.descriptor.serde_properties, &new.descriptor.serde_properties) {
        plan.show(|| alter(format!("SET SERDEPROPERTIES {pairs}")));
    }
    if let Some(pairs) = changed(&old.properties, &new.properties) {
        plan.show(|| alter(format!("SET TBLPROPERTIES {pairs}")));
    }
    for key in old.properties.keys().filter(|key| !new.properties.contains_key(*key)) {
        plan.show(|| alter(format!("UNSET TBLPROPERTIES ({})", print::string(key))));
    }
}
