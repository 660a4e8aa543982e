//! What we encode ourselves reads back through the library, with the statistics that the library would have written.

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, Date32Array, Float32Array, Float64Array, Int64Array, StringViewArray};
use datafusion::arrow::compute::concat_batches;
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use datafusion::parquet::file::metadata::PageIndexPolicy;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// Stretches of NULLs, of one value, of a few and of many, in which dictionaries pay, fill up and are given up.
fn numbers(random: &mut StdRng) -> Vec<Option<i64>> {
    let mut numbers = Vec::new();
    for _ in 0..random.random_range(1..5) {
        let (range, nulls) =
            (1_i64 << [0, 1, 7, 15, 40][random.random_range(0..5)], [0.0, 0.0, 0.3, 1.0][random.random_range(0..4)]);
        for _ in 0..[1, 9, 700, 21_000, 45_000][random.random_range(0..5)] {
            numbers.push((!random.random_bool(nulls)).then(|| random.random_range(0..range) - range / 2));
        }
    }
    numbers
}

fn batch(numbers: &[Option<i64>]) -> RecordBatch {
    let each = || numbers.iter().copied();
    let text = |number: i64| format!("{number}é").repeat(number.rem_euclid(5).pow(2) as usize);
    let columns: [(&str, ArrayRef); 5] = [
        ("long", Arc::new(Int64Array::from_iter(each()))),
        ("date", Arc::new(Date32Array::from_iter(each().map(|number| Some(number? as i32))))),
        ("real", Arc::new(Float32Array::from_iter(each().map(|number| Some(number? as f32))))),
        ("double", Arc::new(Float64Array::from_iter(each().map(|number| Some((number? as f64).sqrt()))))),
        ("text", Arc::new(StringViewArray::from_iter(each().map(|number| number.map(text))))),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true))).unwrap()
}

fn write(batch: &RecordBatch, compression: Compression, is_ours: bool) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.clone())).unwrap();
    if !is_ours {
        writer.write(batch).unwrap();
    }
    let mut file = writer.into_serialized_writer().unwrap().0;
    if is_ours {
        let leaves = file.schema_descr().columns().to_vec();
        let mut group = file.next_row_group().unwrap();
        for ((field, array), leaf) in batch.schema().fields().iter().zip(batch.columns()).zip(leaves) {
            let mut chunk = Chunk::new(field, leaf, &properties).unwrap();
            for start in (0..array.len()).step_by(3001) {
                chunk.write(array.slice(start, 3001.min(array.len() - start))).unwrap();
            }
            let (bytes, closed) = chunk.close().unwrap();
            group.append_column(&bytes, closed).unwrap();
        }
        group.close().unwrap();
    }
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
    ParquetRecordBatchReaderBuilder::try_new_with_options(Bytes::from(file.into_inner().unwrap()), options).unwrap()
}

#[test]
fn chunks_hold_their_values_and_true_statistics() {
    let (gzip, zstd) = (Compression::GZIP(GzipLevel::default()), Compression::ZSTD(ZstdLevel::default()));
    for (seed, compression) in
        (0..12).zip([Compression::UNCOMPRESSED, Compression::SNAPPY, gzip, zstd].into_iter().cycle())
    {
        let batch = batch(&numbers(&mut StdRng::seed_from_u64(seed)));
        let (ours, theirs) = (write(&batch, compression, true), write(&batch, Compression::UNCOMPRESSED, false));
        for (ours, theirs) in
            ours.metadata().row_group(0).columns().iter().zip(theirs.metadata().row_group(0).columns())
        {
            let (is_float, ours, theirs) = (
                ["real", "double"].contains(&ours.column_path().string().as_str()),
                ours.statistics().unwrap(),
                theirs.statistics().unwrap(),
            );
            // A column of nothing but NaN and NULL has no bounds to agree on.
            if is_float && ours.min_bytes_opt().is_none() {
                assert_eq!(ours.null_count_opt(), theirs.null_count_opt(), "seed {seed}");
                assert_eq!(ours.nan_count_opt(), theirs.nan_count_opt().or(Some(0)), "seed {seed}");
            } else {
                assert_eq!(ours, theirs, "seed {seed}");
            }
        }
        let read: Vec<_> = ours.build().unwrap().map(|batch| batch.unwrap()).collect();
        assert!(concat_batches(&batch.schema(), &read).unwrap() == batch, "seed {seed}");
    }
}
