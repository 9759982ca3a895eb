//! What both forms of output are made from.

use jitcore::stackmap::{File, Record};

/// A file's maps, with its name in the archive.
pub struct Listing<'a> {
    pub member: Option<&'a [u8]>,
    pub file: File<'a>,
}

pub fn kind_name(record: Record<'_>) -> &'static str {
    match record {
        Record::Wasmtime(_) => "wasmtime",
        Record::Llvm(record) if record.statepoint().is_some() => "statepoint",
        Record::Llvm(_) => "stackmap",
    }
}
