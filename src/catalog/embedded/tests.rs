use std::ops::Bound;

use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::types::Type;

const NUMBERS: &[&str] = &["-70000", "-256", "-255", "-1", "0", "1", "01", "255", "256", "70000", "x", NULL_PARTITION];
const TEXTS: &[&str] = &["a", "a\0", "a/b", "ab", "b", "é", NULL_PARTITION];

fn table() -> Arc<Table> {
    let key = |name: &str, ty| Column { name: name.into(), ty, comment: None };
    let name = TableName { database: DEFAULT_DATABASE.into(), table: "t".into() };
    let mut table =
        Table::new(name, "/t".into(), Arc::default(), vec![key("n", Type::Integer), key("s", Type::VARCHAR)]);
    table.indexes.push(PartitionIndex { name: "by_text".into(), keys: vec!["s".into(), "n".into()] });
    Arc::new(table)
}

fn add(table: &Arc<Table>, values: impl Iterator<Item = (String, &'static str)>) -> Change {
    let partition =
        |(n, s): (String, &str)| Partition::new(vec![n.clone(), s.into()], format!("/t/{n}"), table.descriptor.clone());
    Change::AddPartitions {
        table: table.clone(),
        partitions: values.map(partition).collect(),
        existing: Existing::Fail,
    }
}

fn sets(value: impl Strategy<Value = KeyValue> + Clone) -> impl Strategy<Value = ValueSet> {
    let bound = prop_oneof![
        Just(Bound::Unbounded),
        value.clone().prop_map(Bound::Included),
        value.clone().prop_map(Bound::Excluded)
    ];
    let values = prop_oneof![
        Just(ValueSet::all()),
        prop::collection::vec(value, 0..4).prop_map(ValueSet::of),
        (bound.clone(), bound).prop_map(|(low, high)| ValueSet::range(low, high)),
    ];
    (values, any::<bool>()).prop_map(|(set, null)| set.with_null(null))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_seek_finds_what_testing_every_partition_finds(
        numbers in sets(prop::sample::select(vec![-70000, -256, -255, -1, 0, 1, 2, 255, 256]).prop_map(KeyValue::Number)),
        texts in sets(prop::sample::select(TEXTS).prop_map(|text| KeyValue::Text(text.into()))),
    ) {
        let (catalog, table) = (Embedded::in_memory().unwrap(), table());
        let all = NUMBERS.iter().map(|n| n.to_string()).cartesian_product(TEXTS.iter().copied());
        let filter = PartitionFilter { sets: vec![numbers, texts], indexed: true, descending: false };
        let found = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            catalog.commit(vec![Change::CreateTable(table.clone()), add(&table, all.clone())]).await?;
            catalog.partitions(&table, &filter).try_concat().await
        });
        let wanted = all.map(|(n, s)| vec![n, s.into()]).filter(|values| filter.admits(&table.partition_keys, values));
        let found = found.unwrap().into_iter().map(|partition| partition.values);
        prop_assert_eq!(found.sorted().collect_vec(), wanted.sorted().collect_vec());
    }
}

#[tokio::test]
async fn pages_are_in_order_and_of_one_moment() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (catalog, table) = (Embedded::open(&folder.path().join("catalog.db"))?, table());
    let numbered = |numbers: std::ops::Range<i32>| add(&table, numbers.rev().map(|n| (n.to_string(), "a")));
    catalog.commit(vec![Change::CreateTable(table.clone()), numbered(-1000..1000)]).await?;
    let mut pages = catalog.partitions(&table, &PartitionFilter::default());
    let mut seen = pages.try_next().await?.unwrap();
    catalog.commit(vec![numbered(1000..1100)]).await?;
    seen.extend(pages.try_concat().await?);
    assert!(seen.into_iter().map(|partition| partition.values[0].parse::<i32>().unwrap()).eq(-1000..1000));
    assert_eq!(catalog.partition_count(&table).await?, Some(2100));
    Ok(())
}

#[tokio::test]
async fn a_snapshot_shows_only_writes_committed_before_it() -> Result<()> {
    let catalog: Arc<dyn Catalog> = Arc::new(Embedded::in_memory()?);
    let [before, during, after, unknown] = [(); 4].map(|()| WriteId::fresh());
    catalog.commit(vec![Change::BeginWrite(before), Change::CommitWrite(before), Change::BeginWrite(during)]).await?;
    let snapshot = WriteSnapshot::take(catalog.clone()).await?;
    catalog.commit(vec![Change::CommitWrite(during), Change::BeginWrite(after), Change::CommitWrite(after)]).await?;
    for (id, shown) in [(before, true), (during, false), (after, false), (unknown, true)] {
        assert_eq!(snapshot.shows(&format!("/t/000_{id}.gz")).await?, shown);
    }
    Ok(())
}

#[tokio::test]
async fn a_name_has_one_lease_at_a_time() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for catalog in [Embedded::open(&folder.path().join("catalog.db"))?, Embedded::in_memory()?] {
        let held = catalog.lease("a").await?;
        assert!(held.is_some() && catalog.lease("a").await?.is_none() && catalog.lease("b").await?.is_some());
        drop(held);
        assert!(catalog.lease("a").await?.is_some());
    }
    Ok(())
}
