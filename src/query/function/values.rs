//! Rust values as a kernel sees them: read from arrays by [`Input`], and gathered into arrays by [`Output`].
//!
//! A number stands for any type stored in that width, so `i32` is also a date and `i128` a decimal's digits.

use std::borrow::Cow;

use datafusion::arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanBuilder, NullBufferBuilder,
    StringViewArray, StringViewBuilder, make_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};

use super::lists::offsets;
use crate::error::{Error, Result};
use crate::types::storage::{list_array, row_array};

/// A value that a kernel takes. A NULL argument gives a NULL result, unless it is taken as an `Option`.
pub(crate) trait Input<'a>: Sized {
    const TAKES_NULL: bool = false;
    type Reader;
    /// `None` if the array has another layout.
    fn reader(array: &'a ArrayRef) -> Option<Self::Reader>;
    /// The reader for an argument that this overload lacks.
    fn absent() -> Option<Self::Reader> {
        None
    }
    fn read(reader: &Self::Reader, row: usize) -> Self;
}

/// An argument that only some of the overloads sharing a kernel have.
pub(crate) struct Opt<T>(pub Option<T>);

/// A value that a kernel gives: `Option` for NULL, `Vec` for an array, and a `Vec` of pairs for a map.
pub(crate) trait Output: Sized {
    type Builder;
    fn builder(rows: usize) -> Self::Builder;
    fn push(builder: &mut Self::Builder, value: Option<Self>);
    fn finish(builder: Self::Builder, storage: &DataType) -> Result<ArrayRef>;
}

pub(super) fn finish_numbers<T: ArrowNativeType>(
    values: Vec<T>,
    nulls: Option<NullBuffer>,
    to: &DataType,
) -> Result<ArrayRef> {
    if to.primitive_width() != Some(size_of::<T>()) {
        return Err(wrong_layout());
    }
    let data = ArrayData::builder(to.clone()).len(values.len()).add_buffer(Buffer::from_vec(values));
    Ok(make_array(data.nulls(nulls).build()?))
}

fn wrong_layout() -> Error {
    Error::internal("a function's result does not match its signature")
}

macro_rules! numbers {
    ($($number:ty: $tidy:expr),*) => {$(
        impl Input<'_> for $number {
            type Reader = datafusion::arrow::buffer::ScalarBuffer<$number>;
            fn reader(array: &ArrayRef) -> Option<Self::Reader> {
                let data = (array.data_type().primitive_width()? == size_of::<Self>()).then(|| array.to_data())?;
                Some(Self::Reader::new(data.buffers().first()?.clone(), data.offset(), data.len()))
            }
            #[inline]
            fn read(reader: &Self::Reader, row: usize) -> Self {
                reader[row]
            }
        }

        impl Output for $number {
            type Builder = (Vec<Self>, NullBufferBuilder);
            fn builder(rows: usize) -> Self::Builder {
                (Vec::with_capacity(rows), NullBufferBuilder::new(rows))
            }
            #[inline]
            fn push((values, nulls): &mut Self::Builder, value: Option<Self>) {
                nulls.append(value.is_some());
                values.push(value.map($tidy).unwrap_or_default());
            }
            fn finish((values, mut nulls): Self::Builder, storage: &DataType) -> Result<ArrayRef> {
                finish_numbers(values, nulls.finish(), storage)
            }
        }
    )*};
}

// The processor's NaN has its sign set, and Arrow would sort it first.
numbers!(
    i8: std::convert::identity, i16: std::convert::identity, i32: std::convert::identity,
    i64: std::convert::identity, i128: std::convert::identity,
    f32: |x| if x.is_nan() { f32::NAN } else { x }, f64: |x| if x.is_nan() { f64::NAN } else { x }
);

impl<'a> Input<'a> for bool {
    type Reader = &'a BooleanBuffer;
    fn reader(array: &'a ArrayRef) -> Option<Self::Reader> {
        Some(array.as_boolean_opt()?.values())
    }
    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Self {
        reader.value(row)
    }
}

impl<'a> Input<'a> for &'a str {
    type Reader = &'a StringViewArray;
    fn reader(array: &'a ArrayRef) -> Option<Self::Reader> {
        array.as_string_view_opt()
    }
    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Self {
        reader.value(row)
    }
}

impl<'a> Input<'a> for &'a [u8] {
    type Reader = &'a BinaryViewArray;
    fn reader(array: &'a ArrayRef) -> Option<Self::Reader> {
        array.as_binary_view_opt()
    }
    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Self {
        reader.value(row)
    }
}

impl<'a, T: Input<'a>> Input<'a> for Option<T> {
    const TAKES_NULL: bool = true;
    type Reader = (T::Reader, Option<&'a NullBuffer>);
    fn reader(array: &'a ArrayRef) -> Option<Self::Reader> {
        Some((T::reader(array)?, array.nulls()))
    }
    #[inline]
    fn read((reader, nulls): &Self::Reader, row: usize) -> Self {
        nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| T::read(reader, row))
    }
}

impl<'a, T: Input<'a>> Input<'a> for Opt<T> {
    const TAKES_NULL: bool = T::TAKES_NULL;
    type Reader = Option<T::Reader>;
    fn reader(array: &'a ArrayRef) -> Option<Self::Reader> {
        T::reader(array).map(Some)
    }
    fn absent() -> Option<Self::Reader> {
        Some(None)
    }
    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Self {
        Self(reader.as_ref().map(|reader| T::read(reader, row)))
    }
}

macro_rules! built_by {
    ($builder:ty: $($value:ty),*) => {$(
        impl Output for $value {
            type Builder = $builder;
            fn builder(rows: usize) -> $builder {
                <$builder>::with_capacity(rows)
            }
            #[inline]
            fn push(builder: &mut $builder, value: Option<Self>) {
                builder.append_option(value);
            }
            fn finish(mut builder: $builder, _: &DataType) -> Result<ArrayRef> {
                Ok(std::sync::Arc::new(builder.finish()))
            }
        }
    )*};
}

built_by!(BooleanBuilder: bool);
built_by!(StringViewBuilder: &str, String, Cow<'_, str>);
built_by!(BinaryViewBuilder: &[u8], Vec<u8>);

impl<const N: usize> Output for [u8; N] {
    type Builder = BinaryViewBuilder;
    fn builder(rows: usize) -> Self::Builder {
        <&[u8]>::builder(rows)
    }
    #[inline]
    fn push(builder: &mut Self::Builder, value: Option<Self>) {
        builder.append_option(value);
    }
    fn finish(builder: Self::Builder, storage: &DataType) -> Result<ArrayRef> {
        <&[u8]>::finish(builder, storage)
    }
}

impl<T: Output> Output for Option<T> {
    type Builder = T::Builder;
    fn builder(rows: usize) -> Self::Builder {
        T::builder(rows)
    }
    #[inline]
    fn push(builder: &mut Self::Builder, value: Option<Self>) {
        T::push(builder, value.flatten());
    }
    fn finish(builder: Self::Builder, storage: &DataType) -> Result<ArrayRef> {
        T::finish(builder, storage)
    }
}

impl<T: Output> Output for Vec<T> {
    type Builder = (T::Builder, Vec<usize>, NullBufferBuilder);
    fn builder(rows: usize) -> Self::Builder {
        (T::builder(rows), Vec::with_capacity(rows), NullBufferBuilder::new(rows))
    }
    fn push((items, lengths, nulls): &mut Self::Builder, value: Option<Self>) {
        nulls.append(value.is_some());
        lengths.push(value.as_ref().map_or(0, Vec::len));
        value.into_iter().flatten().for_each(|item| T::push(items, Some(item)));
    }
    fn finish((items, lengths, mut nulls): Self::Builder, storage: &DataType) -> Result<ArrayRef> {
        let DataType::List(item) = storage else { return Err(wrong_layout()) };
        list_array(offsets(lengths)?, T::finish(items, item.data_type())?, nulls.finish())
    }
}

impl<A: Output, B: Output> Output for (A, B) {
    type Builder = (A::Builder, B::Builder, NullBufferBuilder);
    fn builder(rows: usize) -> Self::Builder {
        (A::builder(rows), B::builder(rows), NullBufferBuilder::new(rows))
    }
    fn push((first, second, nulls): &mut Self::Builder, value: Option<Self>) {
        nulls.append(value.is_some());
        let (a, b) = value.unzip();
        A::push(first, a);
        B::push(second, b);
    }
    fn finish((first, second, mut nulls): Self::Builder, storage: &DataType) -> Result<ArrayRef> {
        let DataType::Struct(fields) = storage else { return Err(wrong_layout()) };
        let [a, b] = &fields[..] else { return Err(wrong_layout()) };
        row_array(vec![A::finish(first, a.data_type())?, B::finish(second, b.data_type())?], nulls.finish())
    }
}
