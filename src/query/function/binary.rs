//! Functions of bytes: encodings, hashes and slices.

use std::sync::{Arc, LazyLock};

use data_encoding::{BASE32, BASE64, BASE64URL, Encoding, HEXUPPER, HEXUPPER_PERMISSIVE};
use datafusion::arrow::array::{ArrayRef, AsArray};
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use itertools::Itertools;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::string::{character, check_end, check_size, padded_length, several, window};
use super::{Args, Body, Function, Input, Opt, Output, invalid, scalar, unchecked};
use crate::error::Result;
use crate::types::Type;

const NO_SPOOKY: Body = Body::Missing("SpookyHash is not bundled");

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("length(varbinary) -> bigint", "", |a| a.map1(|bytes: &[u8]| Ok(bytes.len() as i64))),
    scalar("concat(varbinary...) -> varbinary", "", concat).returning(|types| several(types, Type::Varbinary)),
    scalar("substr(varbinary, bigint) -> varbinary", "", cut),
    scalar("substr(varbinary, bigint, bigint) -> varbinary", "", cut),
    scalar("lpad(varbinary, bigint, varbinary) -> varbinary", "", |a| pad(a, true)),
    scalar("rpad(varbinary, bigint, varbinary) -> varbinary", "", |a| pad(a, false)),
    scalar("reverse(varbinary) -> varbinary", "", |a| a.map1(|x: &[u8]| Ok(x.iter().rev().copied().collect_vec()))),
    scalar("to_utf8(varchar) -> varbinary", "The bytes of a text.", |a| Ok(as_bytes(&a.array(0)?))),
    scalar("from_utf8(varbinary) -> varchar", "Bytes as text, with U+FFFD or this in place of bad ones.", from_utf8),
    scalar("from_utf8(varbinary, varchar) -> varchar", "", from_utf8),
    scalar("from_utf8(varbinary, bigint) -> varchar", "", from_utf8_with_code),
    scalar("to_hex(varbinary) -> varchar", "Encodes as hexadecimal, in capitals.", |a| encode(a, &HEXUPPER)),
    scalar("from_hex(varchar) -> varbinary", "Decodes hexadecimal.", from_hex),
    scalar("from_hex(varbinary) -> varbinary", "", from_hex),
    scalar("to_base32(varbinary) -> varchar", "Encodes as Base32.", |a| encode(a, &BASE32)),
    scalar("from_base32(varchar) -> varbinary", "Decodes Base32.", from_base32),
    scalar("from_base32(varbinary) -> varbinary", "", from_base32),
    scalar("to_base64(varbinary) -> varchar", "Encodes as Base64.", |a| encode(a, &BASE64)),
    scalar("from_base64(varchar) -> varbinary", "Decodes Base64, padded or not.", |a| from_base64(a, &LAX_BASE64)),
    scalar("from_base64(varbinary) -> varbinary", "", |a| from_base64(a, &LAX_BASE64)),
    scalar("to_base64url(varbinary) -> varchar", "Encodes as Base64 for URLs.", |a| encode(a, &BASE64URL)),
    scalar("from_base64url(varchar) -> varbinary", "Decodes Base64 for URLs.", |a| from_base64(a, &LAX_BASE64URL)),
    scalar("from_base64url(varbinary) -> varbinary", "", |a| from_base64(a, &LAX_BASE64URL)),
    scalar("to_big_endian_32(integer) -> varbinary", "An integer's four bytes.", |a| pack(a, i32::to_be_bytes)),
    scalar("from_big_endian_32(varbinary) -> integer", "Four bytes as an integer.", |a| unpack(a, i32::from_be_bytes)),
    scalar("to_big_endian_64(bigint) -> varbinary", "A bigint's eight bytes.", |a| pack(a, i64::to_be_bytes)),
    scalar("from_big_endian_64(varbinary) -> bigint", "Eight bytes as a bigint.", |a| unpack(a, i64::from_be_bytes)),
    scalar("to_ieee754_32(real) -> varbinary", "A real's four bytes.", |a| pack(a, f32::to_be_bytes)),
    scalar("from_ieee754_32(varbinary) -> real", "Four bytes as a real.", |a| unpack(a, f32::from_be_bytes)),
    scalar("to_ieee754_64(double) -> varbinary", "A double's eight bytes.", |a| pack(a, f64::to_be_bytes)),
    scalar("from_ieee754_64(varbinary) -> double", "Eight bytes as a double.", |a| unpack(a, f64::from_be_bytes)),
    scalar("crc32(varbinary) -> bigint", "The CRC-32 checksum.", |a| a.map1(|x| Ok(i64::from(crc32fast::hash(x))))),
    scalar("md5(varbinary) -> varbinary", "The MD5 hash.", |a| pack(a, |x: &[u8]| Md5::digest(x).0)),
    scalar("sha1(varbinary) -> varbinary", "The SHA-1 hash.", |a| pack(a, |x: &[u8]| Sha1::digest(x).0)),
    scalar("sha256(varbinary) -> varbinary", "The SHA-256 hash.", |a| pack(a, |x: &[u8]| Sha256::digest(x).0)),
    scalar("sha512(varbinary) -> varbinary", "The SHA-512 hash.", |a| pack(a, |x: &[u8]| Sha512::digest(x).0)),
    scalar("xxhash64(varbinary) -> varbinary", "The 64-bit xxHash.", |a| {
        pack(a, |bytes| twox_hash::XxHash64::oneshot(0, bytes).to_be_bytes())
    }),
    scalar("murmur3(varbinary) -> varbinary", "The 128-bit MurmurHash3.", |a| {
        pack(a, |bytes| murmur3::murmur3_x64_128_of_slice(bytes, 0).to_le_bytes())
    }),
    scalar("hmac_md5(varbinary, varbinary) -> varbinary", "The HMAC-MD5 of a message, with a key.", sign::<Md5>),
    scalar("hmac_sha1(varbinary, varbinary) -> varbinary", "The HMAC-SHA1 of a message, with a key.", sign::<Sha1>),
    scalar("hmac_sha256(varbinary, varbinary) -> varbinary", "The HMAC-SHA256, likewise.", sign::<Sha256>),
    scalar("hmac_sha512(varbinary, varbinary) -> varbinary", "The HMAC-SHA512, likewise.", sign::<Sha512>),
    Function::new("spooky_hash_v2_32(varbinary) -> varbinary", "", NO_SPOOKY),
    Function::new("spooky_hash_v2_64(varbinary) -> varbinary", "", NO_SPOOKY),
    scalar("uuid() -> uuid", "A random UUID.", |a| a.each(|_| Ok(random_uuid()))).volatile(),
];

static LAX_BASE32: LazyLock<Encoding> = LazyLock::new(|| lax(BASE32));
static LAX_BASE64: LazyLock<Encoding> = LazyLock::new(|| lax(BASE64));
static LAX_BASE64URL: LazyLock<Encoding> = LazyLock::new(|| lax(BASE64URL));

/// Without padding, and heedless of spare bits at the end, as Java's decoders are.
fn lax(strict: Encoding) -> Encoding {
    let mut rules = strict.specification();
    (rules.padding, rules.check_trailing_bits) = (None, false);
    rules.encoding().unwrap_or(strict)
}

fn as_bytes(array: &ArrayRef) -> ArrayRef {
    array.as_string_view_opt().map_or_else(|| array.clone(), |text| Arc::new(text.clone().to_binary_view()))
}

fn concat(a: &Args) -> Result<ArrayRef> {
    let parts: Vec<_> = (0..a.types().len()).map(|at| a.column::<&[u8]>(at)).try_collect()?;
    a.each(|row| {
        let Some(parts) = parts.iter().map(|part| part.get(row)).collect::<Option<Vec<_>>>() else { return Ok(None) };
        check_size(parts.iter().map(|part| part.len()).sum()).map(|()| Some(parts.concat()))
    })
}

fn cut(a: &Args) -> Result<ArrayRef> {
    a.map3(|bytes: &[u8], start, Opt(length)| {
        let wanted = window(start, length, || bytes.len());
        check_end(wanted.start, length, || bytes.len())?;
        Ok(bytes.get(wanted.start..wanted.end.min(bytes.len())).unwrap_or_default())
    })
}

fn pad(a: &Args, at_start: bool) -> Result<ArrayRef> {
    a.map3(|bytes: &[u8], length, padding| {
        let length = padded_length(length, padding)?;
        let bytes = &bytes[..length.min(bytes.len())];
        let padding = padding.iter().cycle().take(length - bytes.len()).copied().collect_vec();
        Ok(if at_start { [&padding, bytes].concat() } else { [bytes, &padding].concat() })
    })
}

fn from_utf8(a: &Args) -> Result<ArrayRef> {
    a.write2(|out, bytes, Opt(replacement): Opt<&str>| {
        let replacement = replacement.unwrap_or("\u{FFFD}").chars().at_most_one();
        repair_utf8(out, bytes, replacement.map_err(|_| invalid("the replacement must be one character or none"))?);
        Ok(())
    })
}

/// Trino reads only the low 32 bits of a negative code, and only if the text is not ASCII.
fn from_utf8_with_code(a: &Args) -> Result<ArrayRef> {
    a.write2(|out, bytes: &[u8], code: i64| {
        let replacement = match character(if code < 0 { (code as i32).into() } else { code }) {
            Err(_) if code < 0 && bytes.is_ascii() => None,
            Err(error) if code < 0 => return Err(unchecked(error.message())),
            known => Some(known?),
        };
        repair_utf8(out, bytes, replacement);
        Ok(())
    })
}

/// Trino replaces a bad lead byte together with the continuation bytes that it announces.
fn repair_utf8(out: &mut String, mut bytes: &[u8], replacement: Option<char>) {
    while let Some(chunk) = bytes.utf8_chunks().next() {
        out.push_str(chunk.valid());
        let Some((lead, rest)) = bytes[chunk.valid().len()..].split_first() else { break };
        let announced = if lead.leading_ones() > 6 { 0 } else { lead.leading_ones().saturating_sub(1) as usize };
        bytes = &rest[rest.iter().take(announced).take_while(|byte| byte.leading_ones() == 1).count()..];
        out.extend(replacement);
    }
}

fn encode(a: &Args, encoding: &Encoding) -> Result<ArrayRef> {
    a.write1(|out, bytes: &[u8]| check_size(bytes.len()).map(|()| encoding.encode_append(bytes, out)))
}

/// The argument may be text or bytes.
fn decode(a: &Args, name: &str, encoding: &Encoding, unpad: fn(&[u8]) -> &[u8]) -> Result<ArrayRef> {
    let array = as_bytes(&a.array(0)?);
    let mut values = array.as_binary_view().iter();
    a.each(|_| {
        let decoded = values.next().flatten().map(|text| encoding.decode(unpad(text))).transpose();
        decoded.map_err(|error| invalid(format!("the value is not {name}: {error}")))
    })
}

fn from_hex(a: &Args) -> Result<ArrayRef> {
    decode(a, "hexadecimal", &HEXUPPER_PERMISSIVE, |text| text)
}

fn from_base32(a: &Args) -> Result<ArrayRef> {
    decode(a, "Base32", &LAX_BASE32, |text| &text[..text.iter().rposition(|byte| *byte != b'=').map_or(0, |at| at + 1)])
}

/// Padding may be left out, but not cut short.
fn from_base64(a: &Args, encoding: &Encoding) -> Result<ArrayRef> {
    decode(a, "Base64", encoding, |text| match text {
        [body @ .., b'=', b'='] | [body @ .., b'='] if text.len().is_multiple_of(4) => body,
        _ => text,
    })
}

fn pack<'a, T: Input<'a>, const N: usize>(a: &'a Args, to_bytes: fn(T) -> [u8; N]) -> Result<ArrayRef> {
    a.map1(|value| Ok(to_bytes(value)))
}

fn unpack<T: Output, const N: usize>(a: &Args, from_bytes: fn([u8; N]) -> T) -> Result<ArrayRef> {
    a.map1(|bytes: &[u8]| {
        bytes.try_into().map(from_bytes).map_err(|_| invalid(format!("expected {N} bytes, not {}", bytes.len())))
    })
}

fn sign<Hash: EagerHash>(a: &Args) -> Result<ArrayRef> {
    a.map2(|message: &[u8], key: &[u8]| {
        if key.is_empty() {
            return Err(unchecked("the key must not be empty"));
        }
        let signer = Hmac::<Hash>::new_from_slice(key).map_err(|_| invalid("the key is unusable"))?;
        Ok(signer.chain_update(message).finalize().into_bytes().to_vec())
    })
}

/// `Uuid::new_v4` would ask the operating system for each one.
fn random_uuid() -> [u8; 16] {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().into_bytes()
}
