//! Checks the end of an ORC file before orc-rust reads it, for the damage that would end the process: orc-rust follows
//! a cycle of types until the stack is gone, and allocates whatever block size the file names.

use std::error::Error;
use std::io::Read;

use bytes::Bytes;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CompressionKind, Footer, PostScript, Type};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use prost::Message;

use super::fetched::Fetched;

/// A block's header has 23 bits for its length.
const MAX_BLOCK_BYTES: u64 = 1 << 23;
/// The IPC format, which `bridge` uses, takes twice as many levels, and a map is two of them.
const MAX_DEPTH: usize = 30;

type Checked<T> = Result<T, Box<dyn Error>>;

pub(super) fn metadata(file: &mut Fetched) -> Checked<FileMetadata> {
    let before = |end: u64, length: u64| -> Checked<(u64, Bytes)> {
        let start = end.checked_sub(length).ok_or("it is shorter than its footer")?;
        Ok((start, file.get_bytes(start, length)?))
    };
    let (end, last) = before(file.len(), 1)?;
    let (end, postscript) = before(end, last.first().copied().unwrap_or(0).into())?;
    let postscript = PostScript::decode(postscript).ok().filter(|postscript| postscript.footer_length.is_some());
    let postscript = postscript.ok_or("it does not end with a footer")?;
    if postscript.compression_block_size() > MAX_BLOCK_BYTES {
        return Err("its block size is too large".into());
    }
    let mut footer = Vec::new();
    let (_, stored) = before(end, postscript.footer_length())?;
    Decompressor::new(stored, compression(postscript)?, Vec::new()).read_to_end(&mut footer)?;
    if !is_tree(&Footer::decode(footer.as_slice())?.types) {
        return Err(format!("its types do not form a tree of at most {MAX_DEPTH} levels").into());
    }
    Ok(read_metadata(file)?)
}

/// orc-rust makes a `Compression` only while it reads a file, so this gives it an empty one with the same codec.
fn compression(postscript: PostScript) -> Checked<Option<Compression>> {
    if postscript.compression() == CompressionKind::None {
        return Ok(None);
    }
    let root = Type { kind: Some(Kind::Struct.into()), ..Type::default() };
    let footer = Footer { types: vec![root], ..Footer::default() }.encode_to_vec();
    let uncompressed = [vec![(footer.len() as u8) << 1 | 1, 0, 0], footer].concat();
    let lengths = (Some(uncompressed.len() as u64), Some(0));
    let postscript = PostScript { footer_length: lengths.0, metadata_length: lengths.1, ..postscript }.encode_to_vec();
    let length = vec![u8::try_from(postscript.len())?];
    Ok(read_metadata(&mut Bytes::from([uncompressed, postscript, length].concat()))?.compression())
}

/// Each type must come after its one parent.
fn is_tree(types: &[Type]) -> bool {
    let mut depths = vec![0; types.len()];
    types.iter().enumerate().all(|(parent, ty)| {
        let depth = depths[parent] + 1;
        ty.subtypes.iter().all(|&child| {
            let known = depths.get_mut(child as usize).filter(|_| child as usize > parent && depth <= MAX_DEPTH);
            known.is_some_and(|known| std::mem::replace(known, depth) == 0)
        })
    })
}
