//! Users' sources, made into what the compilers take: bitcode, or clean text.

use std::borrow::Cow;
use std::fmt::Display;
use std::path::Path;

use jitcore_base::error::Error;
use jitcore_link::input::Format;
use memchr::{memchr, memchr_iter, memchr2, memmem};

/// What a source is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// LLVM IR, as text or bitcode.
    Ir,
    /// This CPU's assembly, in GNU syntax.
    Assembly,
}

impl Language {
    /// The language that a file's name promises.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "ll" | "bc" => Some(Self::Ir),
            "s" => Some(Self::Assembly),
            _ => None,
        }
    }

    /// As [`of_path`](Self::of_path), but `None` if the file's `contents` are an object, an archive or bitcode. A `.S` file
    /// that needs the C preprocessor is an error, in which `label` names it.
    #[doc(hidden)]
    pub fn of_file(path: &Path, contents: &[u8], label: impl Display) -> Result<Option<Self>, Error> {
        if Format::of(contents) != Format::Unknown {
            return Ok(None);
        }
        if path.extension() == Some("S".as_ref()) && needs_preprocessor(contents) {
            let cause = "this file needs the C preprocessor; compile it with `cc -c`";
            return Err(Error::input(label, cause).into_unsupported());
        }
        Ok(Self::of_path(path))
    }
}

/// Whether the source has directives for the C preprocessor, which the assembler would skip as comments.
fn needs_preprocessor(source: &[u8]) -> bool {
    let text = clean_text(source).unwrap_or_default();
    let lines = text.split(|&byte| byte == b'\n');
    lines.filter_map(|line| line.trim_ascii_start().strip_prefix(b"#")).any(|directive| {
        let word = directive.trim_ascii_start().split(|byte| !byte.is_ascii_alphabetic()).next();
        matches!(word, Some(b"define" | b"error" | b"if" | b"ifdef" | b"ifndef" | b"include"))
    })
}

/// Bitcode as it is, or clean text.
pub fn clean(language: Language, source: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    match (Format::of(source), language) {
        (Format::Bitcode, Language::Ir) => Ok(source.into()),
        (Format::Bitcode, Language::Assembly) => Err("this is LLVM bitcode, not assembly".into()),
        (Format::Elf | Format::SharedLibrary | Format::Archive, _) => {
            Err("this is already compiled; give it as an object".into())
        }
        _ => clean_text(source),
    }
}

/// Undoes what editors and C callers add: a byte-order mark, UTF-16, CRLF, and a final NUL.
fn clean_text(source: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let mut text = match source {
        [0xef, 0xbb, 0xbf, text @ ..] => Cow::Borrowed(text),
        [0xff, 0xfe, units @ ..] => from_utf16(units, u16::from_le_bytes)?.into(),
        [0xfe, 0xff, units @ ..] => from_utf16(units, u16::from_be_bytes)?.into(),
        text => text.into(),
    };
    if memchr2(0, b'\r', &text).is_none() {
        return Ok(text);
    }
    if let Some(end) = memchr(0, &text) {
        if text[end..].iter().any(|&byte| byte != 0) {
            let line = memchr_iter(b'\n', &text[..end]).count() + 1;
            return Err(format!("line {line} holds a NUL byte, so this is neither text nor bitcode"));
        }
        text.to_mut().truncate(end);
    }
    // Where only some lines end so, the CR may be part of a string. Elsewhere LLVM skips it.
    let crlf_count = memmem::find_iter(&text, b"\r\n").count();
    if crlf_count > 0 && crlf_count == memchr_iter(b'\n', &text).count() {
        let kept = (0..text.len()).filter(|&at| !text[at..].starts_with(b"\r\n"));
        text = kept.map(|at| text[at]).collect();
    }
    Ok(text)
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Vec<u8>, &'static str> {
    let (units, odd_byte) = bytes.as_chunks();
    let text = char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok().filter(|_| odd_byte.is_empty()).map(String::into_bytes).ok_or("the text is damaged UTF-16")
}
