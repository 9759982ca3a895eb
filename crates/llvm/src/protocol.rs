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

use super::{Job, Target};

/// A helper starts from the library's file, which an upgrade may have replaced.
const VERSION: &[u8] = b"jitcore helper 3";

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
    pub level: u8,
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
    pub question: Question,
    pub module: &'a [u8],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Target,
    Object,
    Text,
}

pub enum Reply {
    /// An object, or text.
    Bytes(Vec<u8>),
    Target(Target),
    /// The module is at fault.
    Rejected(String),
    /// The module is for another machine.
    Foreign(String),
    /// The helper's last words. The host makes this reply, when none comes.
    Crashed(String),
    /// An allocation failed, and the helper has ended.
    NoMemory,
    BadSetting(String),
    /// The search found no LLVM.
    NotFound,
    /// The LLVM that was chosen cannot be used.
    Unavailable(String),
}

impl<'a> Request<'a> {
    pub fn new(job: &Job<'_>, question: Question, module: &'a [u8]) -> Result<Self> {
        fn c_string(text: impl Into<OsString>) -> Result<CString> {
            CString::new(text.into().into_vec())
                .map_err(|_| Error::argument("a compiler setting holds a NUL"))
        }
        Ok(Self {
            choice: Choice {
                named: c_string(job.library)?,
                extra: c_string(job.extra_library)?,
                needs_passes: !job.passes.is_empty(),
            },
            machine: Machine { level: job.level, cpu: c_string(job.cpu)?, features: c_string(job.features)? },
            passes: c_string(job.passes)?,
            folder: std::env::current_dir().unwrap_or_default(),
            question,
            module,
        })
    }

    pub fn to_frame(&self, tag: u64) -> Vec<u8> {
        let Self { choice, machine, passes, folder, question, module } = self;
        let small = [machine.level, *question as u8];
        let texts = [&choice.named, &choice.extra, &machine.cpu, &machine.features, passes];
        let [named, extra, cpu, features, passes] = texts.map(|text| text.to_bytes());
        let folder = folder.as_os_str().as_encoded_bytes();
        frame(tag, &[VERSION, &small, named, extra, cpu, features, passes, folder, module])
    }

    pub fn from_fields(bytes: &'a [u8]) -> Option<Self> {
        let [VERSION, &[level, question], named, extra, cpu, features, passes, folder, module] =
            *fields(bytes)?
        else {
            return None;
        };
        let text = |bytes| CString::new(bytes).ok();
        Some(Self {
            choice: Choice { named: text(named)?, extra: text(extra)?, needs_passes: !passes.is_empty() },
            machine: Machine { level, cpu: text(cpu)?, features: text(features)? },
            passes: text(passes)?,
            folder: OsString::from_vec(folder.to_vec()).into(),
            question: *[Question::Target, Question::Object, Question::Text].get(usize::from(question))?,
            module,
        })
    }
}

impl Reply {
    pub fn to_frame(&self, tag: u64) -> Vec<u8> {
        match self {
            Self::Bytes(bytes) => frame(tag, &[b"bytes", bytes]),
            Self::NotFound => frame(tag, &[b"not found"]),
            Self::Target(Target { triple, data_layout, cpu, features, llvm_version }) => {
                let [triple, layout, cpu, features] =
                    [triple, data_layout, cpu, features].map(String::as_bytes);
                frame(tag, &[b"target", triple, layout, cpu, features, &llvm_version.to_le_bytes()])
            }
            Self::Rejected(message) => frame(tag, &[b"rejected", message.as_bytes()]),
            Self::Foreign(message) => frame(tag, &[b"foreign", message.as_bytes()]),
            Self::Crashed(message) => frame(tag, &[b"crashed", message.as_bytes()]),
            Self::NoMemory => frame(tag, &[b"no memory"]),
            Self::BadSetting(message) => frame(tag, &[b"bad setting", message.as_bytes()]),
            Self::Unavailable(message) => frame(tag, &[b"unavailable", message.as_bytes()]),
        }
    }

    pub fn from_fields(bytes: &[u8]) -> Option<Self> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Some(match *fields(bytes)? {
            [b"bytes", bytes] => Self::Bytes(bytes.to_vec()),
            [b"not found"] => Self::NotFound,
            [b"target", triple, layout, cpu, features, version] => Self::Target(Target {
                triple: text(triple),
                data_layout: text(layout),
                cpu: text(cpu),
                features: text(features),
                llvm_version: u32::from_le_bytes(version.try_into().ok()?),
            }),
            [b"rejected", message] => Self::Rejected(text(message)),
            [b"foreign", message] => Self::Foreign(text(message)),
            [b"crashed", message] => Self::Crashed(text(message)),
            [b"no memory"] => Self::NoMemory,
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
