//! The part of a name that a compiler did not make up.

use super::digest;

/// Stands for the number of an unnamed type in a stem.
pub const TYPE_NUMBER: u8 = b'?';

/// What is left of a made-up name says this much about which function it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// Others may share it, as a generic function's instances do in Rust's legacy mangling.
    Shared,
    Unique,
}

/// `counter.12` is `counter`: compilers number their private symbols in the order that they meet them. `None` if the
/// name does not depend on that order.
pub fn without_serial_number(name: &[u8]) -> Option<&[u8]> {
    const SERIES: [&str; 8] = [
        ".L",
        "_GLOBAL__sub_",
        "__cxx_global_var_init",
        "__cxx_global_array_dtor",
        "__tcf_",
        "GCC_except_table",
        "OUTLINED_FUNCTION_",
        ".compoundliteral",
    ];
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let series = SERIES.into_iter().map(str::as_bytes).find(|series| name.starts_with(series));
    series.or_else(|| name[..name.len() - digits].strip_suffix(b".").filter(|_| digits > 0))
}

/// A Rust name without its hashes, or a local C++ name without the numbers of its unnamed types. `None` for any other.
pub fn without_made_up_parts(name: &[u8], is_local: bool) -> Option<(Vec<u8>, Precision)> {
    if !name.starts_with(b"_R") && !name.starts_with(b"_Z") {
        return None;
    }
    let name = without_lto_suffix(name);
    if name.starts_with(b"_R") {
        let stem = jitcore_base::demangle::readable(name);
        return (stem.as_bytes() != name).then(|| (stem.into_bytes(), Precision::Unique));
    }
    if let Some((stem, [b'1', b'7', b'h', hash @ .., b'E'])) = name.split_last_chunk::<20>()
        && hash.iter().all(u8::is_ascii_hexdigit)
    {
        return Some((stem.into(), Precision::Shared));
    }
    is_local.then(|| without_type_numbers(name))?.map(|stem| (stem, Precision::Shared))
}

/// A digest of a name in Rust's v0 mangling that ignores its hashes, at a small part of the cost of its stem.
pub fn rust_digest(name: &[u8]) -> Option<u64> {
    let name = without_lto_suffix(name.strip_prefix(b"_R")?);
    // A crate's hash is `Cs…_`. A back-reference, `B…_`, depends on the lengths of the hashes before it.
    let words = name.split(|&byte| byte == b'_').map(|word| {
        let is_made_up = |&at: &usize| word[at] == b'B' || word[at..].starts_with(b"Cs");
        &word[..(0..word.len()).find(is_made_up).unwrap_or(word.len())]
    });
    Some(words.fold(0, |key, word| digest((key, word))))
}

/// ThinLTO adds a number to the statics that it shares.
fn without_lto_suffix(name: &[u8]) -> &[u8] {
    let suffix = memchr::memchr_iter(b'.', name).rfind(|&dot| name[dot..].starts_with(b".llvm."));
    &name[..suffix.unwrap_or(name.len())]
}

/// Clang calls an unnamed type `3$_0`, and GCC `8._anon_0`; within a class or a function it is `Ut0_`.
fn without_type_numbers(name: &[u8]) -> Option<Vec<u8>> {
    memchr::memchr3(b'$', b'.', b'U', name)?;
    let (mut stem, mut rest, mut has_any) = (Vec::new(), name, false);
    while let [first, after @ ..] = rest {
        let marker = [&b"$_"[..], b"._anon_", b"Ut"].into_iter().find(|marker| rest.starts_with(marker));
        let length_digits = stem.iter().rev().take_while(|byte: &&u8| byte.is_ascii_digit()).count();
        let len = match marker {
            Some(b"Ut") => {
                let digits = rest[2..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                (rest.get(2 + digits) == Some(&b'_')).then_some(3 + digits)
            }
            // An earlier name may end in a digit, so the length is the shortest that covers the marker.
            Some(marker) => (1..=length_digits.min(2)).find_map(|digits| {
                let len: usize = str::from_utf8(&stem[stem.len() - digits..]).ok()?.parse().ok()?;
                let is_it = len > marker.len() && rest.get(marker.len()..len)?.iter().all(u8::is_ascii_digit);
                is_it.then(|| stem.truncate(stem.len() - digits)).map(|()| len)
            }),
            None => None,
        };
        has_any |= len.is_some();
        stem.push(if len.is_some() { TYPE_NUMBER } else { *first });
        rest = len.map_or(after, |len| &rest[len..]);
    }
    has_any.then_some(stem)
}
