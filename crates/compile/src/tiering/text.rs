//! The little that must be known of a module as LLVM prints it. Each global starts a line, a function ends at a line
//! that holds only `}`, and no string holds a quote or a line end.

use std::borrow::Cow;

use memchr::{memchr, memchr3};

/// A global's name where it stands in a line.
pub struct Mention<'a> {
    pub before: &'a [u8],
    /// With its `@`, and any quotes.
    pub spelling: &'a [u8],
    pub after: &'a [u8],
}

pub enum Name<'a> {
    Text(Cow<'a, [u8]>),
    Number(usize),
}

/// The length of the string that `text` starts with.
fn quoted_len(text: &[u8]) -> usize {
    memchr(b'"', &text[1..]).map_or(text.len(), |end| end + 2)
}

/// The first that is outside strings and comments.
pub fn mention(line: &[u8]) -> Option<Mention<'_>> {
    let mut at = 0;
    loop {
        at += memchr3(b'@', b'"', b';', &line[at..])?;
        match line[at] {
            b'"' => at += quoted_len(&line[at..]),
            b';' => return None,
            _ => break,
        }
    }
    let (before, rest) = line.split_at(at);
    let is_plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-$._".contains(byte);
    let len = match &rest[1..] {
        name @ [b'"', ..] => quoted_len(name),
        name => name.iter().take_while(is_plain).count(),
    };
    let (spelling, after) = rest.split_at(1 + len);
    Some(Mention { before, spelling, after })
}

impl<'a> Mention<'a> {
    pub fn name(&self) -> Name<'a> {
        match &self.spelling[1..] {
            [b'"', quoted @ .., b'"'] => Name::Text(unescape(quoted).into()),
            plain => match std::str::from_utf8(plain).ok().and_then(|digits| digits.parse().ok()) {
                Some(number) => Name::Number(number),
                None => Name::Text(plain.into()),
            },
        }
    }
}

fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let (mut name, digit) = (Vec::new(), |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8);
    loop {
        let (byte, tail) = match *rest {
            [] => return name,
            [b'\\', b'\\', ref tail @ ..] => (b'\\', tail),
            [b'\\', high, low, ref tail @ ..] => (digit(high) << 4 | digit(low), tail),
            [byte, ref tail @ ..] => (byte, tail),
        };
        name.push(byte);
        rest = tail;
    }
}

/// A name with its `@`, in a form that any name can take.
pub fn spell(name: &[u8]) -> Vec<u8> {
    let mut spelling = b"@\"".to_vec();
    for &byte in name {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => spelling.push(byte),
            _ => spelling.extend(format!("\\{byte:02X}").bytes()),
        }
    }
    spelling.push(b'"');
    spelling
}

/// Splits at the spaces that are outside strings and parentheses.
pub fn words(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let (mut len, mut depth) = (0, 0u32);
        while let Some(&byte) = rest.get(len).filter(|&&byte| byte != b' ' || depth > 0) {
            depth = (depth + u32::from(byte == b'(')).saturating_sub((byte == b')').into());
            len += if byte == b'"' { quoted_len(&rest[len..]) } else { 1 };
        }
        let word;
        (word, rest) = rest.split_at(len);
        (len > 0).then_some(word)
    })
}

#[test]
fn names_are_found_outside_strings_and_survive_any_bytes() {
    let found = mention(br#"  %"a@b" = call i8 @"x y\22"(ptr @z) ; @comment"#).unwrap();
    assert!(matches!(found.name(), Name::Text(name) if *name == *b"x y\""));
    assert!(mention(mention(found.after).unwrap().after).is_none());
    assert!(matches!(mention(b"ptr @12,").unwrap().name(), Name::Number(12)));
    let all: Vec<u8> = (0..=255).collect();
    assert!(matches!(mention(&spell(&all)).unwrap().name(), Name::Text(name) if *name == *all));
    let split: Vec<_> = words(br#"(i8 %a, ptr %") (") comdat($"a b") {"#).collect();
    assert_eq!(split, [&br#"(i8 %a, ptr %") (")"#[..], br#"comdat($"a b")"#, b"{"]);
}
