//! `jitcore stackmaps`.

mod json;
mod listing;
mod table;

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use jitcore::disasm::Files;
use jitcore::stackmap::File;
use jitcore::text;
use object::archive;

use self::listing::Listing;
use crate::{Outcome, output};

/// List the safepoints and roots in a file's stack maps
#[derive(clap::Args)]
pub struct Arguments {
    /// Print an array with an object for each safepoint
    #[arg(long)]
    json: bool,
    /// An ELF object, archive, program or shared library, or a module that Wasmtime compiled
    file: PathBuf,
}

pub fn run(Arguments { json, file }: Arguments) -> Outcome {
    let label = text::printable(file.as_os_str().as_bytes());
    let bytes = std::fs::read(&file).map_err(|cause| format!("cannot read {label}: {cause}"))?;
    let members;
    // `Files` takes programs only for the CPUs that can be disassembled, and a stack map may be for any.
    let objects: Vec<_> =
        if [archive::MAGIC, archive::THIN_MAGIC].iter().any(|magic| bytes.starts_with(magic)) {
            drop(bytes);
            members = Files::read(&file)?;
            members.objects().map(|(member, label, bytes)| (Some(member), label, bytes)).collect()
        } else {
            vec![(None, label, &bytes[..])]
        };
    let parse = |(member, label, bytes)| Ok(Listing { member, file: File::parse(bytes, label)? });
    let mut listings = objects.into_iter().map(parse).collect::<jitcore::Result<Vec<_>>>()?;
    listings.retain(|listing| !listing.file.entries.is_empty());

    let mut out = output::open();
    let written = if json { json::write(&mut out, &listings) } else { table::write(&mut out, &listings) };
    output::finish(out, written)?;
    Ok(ExitCode::SUCCESS)
}
