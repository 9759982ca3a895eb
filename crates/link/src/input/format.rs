//! Telling file formats apart by their first bytes.

use std::fmt::Display;

use jitcore_base::error::Error;

/// What some bytes hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Any ELF file but a shared library.
    Elf,
    SharedLibrary,
    Archive,
    Bitcode,
    /// A format that jitcore does not link, by name.
    Foreign(&'static str),
    Unknown,
}

impl Format {
    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        const LITTLE_ENDIAN_ET_DYN: &[u8] = &[3, 0];
        match bytes {
            [0x7f, b'E', b'L', b'F', ..] if bytes.get(16..18) == Some(LITTLE_ENDIAN_ET_DYN) => {
                Self::SharedLibrary
            }
            [0x7f, b'E', b'L', b'F', ..] => Self::Elf,
            _ if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") => Self::Archive,
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Self::Bitcode,
            [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => {
                Self::Foreign("a Mach-O file")
            }
            [b'M', b'Z', ..] | [0x64, 0x86 | 0xaa, ..] => Self::Foreign("a PE or COFF file"),
            [0, b'a', b's', b'm', ..] => Self::Foreign("a WebAssembly module"),
            _ => Self::Unknown,
        }
    }

    /// The error for an input in this format, where another was needed.
    #[cold]
    pub fn refuse(self, label: impl Display, cause: impl Display) -> Error {
        let error = Error::input(label, cause);
        if matches!(self, Self::Foreign(_)) { error.into_unsupported() } else { error }
    }

    /// Why bytes in this format are not an object.
    pub fn not_an_object(self, bytes: &[u8]) -> String {
        let what = match self {
            Self::SharedLibrary => {
                return "this is a shared library or a program; give a library by its path".into();
            }
            Self::Elf => "truncated",
            Self::Archive => "an archive inside an archive",
            Self::Bitcode => "LLVM bitcode",
            Self::Foreign(name) => name,
            Self::Unknown if bytes.is_empty() => "empty",
            Self::Unknown => "in an unknown format",
        };
        format!(
            "not recognized as a valid object file: it is {what}, and an ELF object or archive was expected"
        )
    }
}
