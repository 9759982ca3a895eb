//! What host and helper say to each other.
//!
//! ```text
//! frame:  u64 tag | u64 length of the fields | fields        field:  u64 length | bytes
//! ```
//!
//! The helper's standard streams are the same socket, so whatever LLVM prints, down to its last words, arrives
//! ahead of the reply. The reply repeats the request's random tag, which shows where the printing ends.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use jitcore_base::error::{Error, Result};

use super::{Level, Settings, Target};

/// A helper starts from the library's file, which an upgrade may have replaced.
const VERSION: &[u8] = b"jitcore helper 1";

pub const HEADER_LEN: usize = 16;

/// Which LLVM to load. A helper keeps to its first request's. Empty names stand for none.
#[derive(Clone, PartialEq)]
pub struct Choice {
    pub named: CString,
    pub extra: CString,
    pub needs_passes: bool,
}

#[derive(Clone, PartialEq)]
pub struct Machine {
    pub level: Level,
    /// `native` for this machine's.
    pub cpu: CString,
    pub features: CString,
}

pub struct Request<'a> {
    pub choice: Choice,
    pub machine: Machine,
    pub passes: CString,
    /// The host's current folder, for `.include` and `.incbin`.
    pub folder: PathBuf,
    /// `None` asks for the target.
    pub module: Option<&'a [u8]>,
}

pub enum Reply {
    Object(Vec<u8>),
    Target(Target),
    /// The module is at fault.
    Rejected(String),
    BadSetting(String),
    /// There is no LLVM to use.
    Unavailable(String),
}

impl<'a> Request<'a> {
    pub fn new(settings: &Settings, module: Option<&'a [u8]>) -> Result<Self> {
        fn c_string(text: impl Into<OsString>) -> Result<CString> {
            CString::new(text.into().into_vec())
                .map_err(|_| Error::argument("a compiler setting holds a NUL"))
        }
        let named = settings.llvm.clone().or_else(|| std::env::var_os("JITCORE_LLVM").map(PathBuf::from));
        Ok(Self {
            choice: Choice {
                named: c_string(named.unwrap_or_default())?,
                extra: c_string(settings.extra_llvm.clone().unwrap_or_default())?,
                needs_passes: !settings.passes.is_empty(),
            },
            machine: Machine {
                level: settings.level,
                cpu: c_string(settings.cpu.as_deref().unwrap_or("native"))?,
                features: c_string(&settings.features)?,
            },
            passes: c_string(&settings.passes)?,
            folder: std::env::current_dir().unwrap_or_default(),
            module,
        })
    }

    pub fn to_frame(&self, tag: u64) -> Vec<u8> {
        let Self { choice, machine, passes, folder, module } = self;
        let small = [machine.level as u8, module.is_some().into()];
        let texts = [&choice.named, &choice.extra, &machine.cpu, &machine.features, passes];
        let [named, extra, cpu, features, passes] = texts.map(|text| text.to_bytes());
        let folder = folder.as_os_str().as_encoded_bytes();
        frame(
            tag,
            &[VERSION, &small, named, extra, cpu, features, passes, folder, module.unwrap_or_default()],
        )
    }

    pub fn from_fields(bytes: &'a [u8]) -> Option<Self> {
        let [VERSION, &[level, has_module], named, extra, cpu, features, passes, folder, module] =
            *fields(bytes)?
        else {
            return None;
        };
        let text = |bytes| CString::new(bytes).ok();
        Some(Self {
            choice: Choice { named: text(named)?, extra: text(extra)?, needs_passes: !passes.is_empty() },
            machine: Machine {
                level: Level::from_number(level.into())?,
                cpu: text(cpu)?,
                features: text(features)?,
            },
            passes: text(passes)?,
            folder: OsString::from_vec(folder.to_vec()).into(),
            module: (has_module != 0).then_some(module),
        })
    }
}

impl Reply {
    pub fn to_frame(&self, tag: u64) -> Vec<u8> {
        match self {
            Self::Object(object) => frame(tag, &[b"object", object]),
            Self::Target(Target { triple, data_layout, cpu, features, llvm_version }) => {
                let [triple, layout, cpu, features] =
                    [triple, data_layout, cpu, features].map(String::as_bytes);
                frame(tag, &[b"target", triple, layout, cpu, features, &llvm_version.to_le_bytes()])
            }
            Self::Rejected(message) => frame(tag, &[b"rejected", message.as_bytes()]),
            Self::BadSetting(message) => frame(tag, &[b"bad setting", message.as_bytes()]),
            Self::Unavailable(message) => frame(tag, &[b"unavailable", message.as_bytes()]),
        }
    }

    pub fn from_fields(bytes: &[u8]) -> Option<Self> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Some(match *fields(bytes)? {
            [b"object", object] => Self::Object(object.to_vec()),
            [b"target", triple, layout, cpu, features, version] => Self::Target(Target {
                triple: text(triple),
                data_layout: text(layout),
                cpu: text(cpu),
                features: text(features),
                llvm_version: u32::from_le_bytes(version.try_into().ok()?),
            }),
            [b"rejected", message] => Self::Rejected(text(message)),
            [b"bad setting", message] => Self::BadSetting(text(message)),
            [b"unavailable", message] => Self::Unavailable(text(message)),
            _ => return None,
        })
    }
}

/// The tag and the length of the fields, if `bytes` hold a whole header.
pub fn header(bytes: &[u8]) -> Option<(u64, usize)> {
    let (tag, rest) = split_word(bytes)?;
    Some((tag, split_word(rest)?.0 as usize))
}

fn frame(tag: u64, fields: &[&[u8]]) -> Vec<u8> {
    let len: usize = fields.iter().map(|field| size_of::<u64>() + field.len()).sum();
    let mut frame = Vec::with_capacity(HEADER_LEN + len);
    frame.extend([tag, len as u64].map(u64::to_le_bytes).as_flattened());
    for field in fields {
        frame.extend((field.len() as u64).to_le_bytes());
        frame.extend_from_slice(field);
    }
    frame
}

fn fields(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (len, rest) = split_word(bytes)?;
        let (field, rest) = rest.split_at_checked(len as usize)?;
        fields.push(field);
        bytes = rest;
    }
    Some(fields)
}

fn split_word(bytes: &[u8]) -> Option<(u64, &[u8])> {
    bytes.split_first_chunk().map(|(word, rest)| (u64::from_le_bytes(*word), rest))
}
