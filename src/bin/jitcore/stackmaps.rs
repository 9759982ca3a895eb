//! `jitcore stackmaps`.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use jitcore::stackmap::llvm::{Location, LocationKind, Locations};
use jitcore::stackmap::{Entry, File, Place, Record, Root, RootKind};
use jitcore::text;
use object::read::archive::ArchiveFile;
use object::{archive, elf};
use serde_json::{Value, json};

use crate::Outcome;
use crate::diff::ignore_closed_pipe;

/// Longer function names push only their own row out of line.
const WIDEST_ALIGNED_NAME: usize = 48;

/// List the safepoints and roots in a file's stack maps
#[derive(clap::Args)]
pub struct Arguments {
    /// Print an array with an object for each safepoint
    #[arg(long)]
    json: bool,
    /// An ELF object, archive, program or shared library, or a module that Wasmtime compiled
    file: PathBuf,
}

/// A file, or a member of an archive.
struct Input<'a> {
    member: Option<&'a [u8]>,
    label: String,
    bytes: Cow<'a, [u8]>,
}

/// A file's maps, with its name in the archive.
type Listing<'a> = (Option<&'a [u8]>, File<'a>);

fn label_of(path: &Path) -> String {
    text::printable(path.as_os_str().as_bytes())
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|cause| format!("cannot read {}: {cause}", label_of(path)))
}

fn inputs<'a>(path: &Path, bytes: &'a [u8]) -> Result<Vec<Input<'a>>, String> {
    let label = label_of(path);
    if ![archive::MAGIC, archive::THIN_MAGIC].iter().any(|magic| bytes.starts_with(magic)) {
        return Ok(vec![Input { member: None, label, bytes: bytes.into() }]);
    }
    let damaged = |cause| format!("{label}: the archive is truncated or damaged: {cause}");
    let mut inputs = Vec::new();
    for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
        let member = member.map_err(damaged)?;
        let name = member.name();
        let bytes: Cow<'_, [u8]> = if member.is_thin() {
            read(&path.with_file_name(OsStr::from_bytes(name)))?.into()
        } else {
            member.data(bytes).map_err(damaged)?.into()
        };
        // A member that is named as an object is never passed over, whatever it holds.
        if bytes.starts_with(&elf::ELFMAG) || name.ends_with(b".o") {
            inputs.push(Input {
                member: Some(name),
                label: format!("{label}({})", text::printable(name)),
                bytes,
            });
        }
    }
    Ok(inputs)
}

pub fn run(arguments: Arguments) -> Outcome {
    let bytes = read(&arguments.file)?;
    let inputs = inputs(&arguments.file, &bytes)?;
    let files = inputs.iter().map(|input| Ok((input.member, File::parse(&input.bytes, &input.label)?)));
    let mut files = files.collect::<jitcore::Result<Vec<_>>>()?;
    files.retain(|(_, file)| !file.entries.is_empty());
    let mut out = BufWriter::new(io::stdout().lock());
    let written = if arguments.json { write_json(&mut out, &files) } else { write_tables(&mut out, &files) };
    ignore_closed_pipe(written.and_then(|()| out.flush()))?;
    Ok(ExitCode::SUCCESS)
}

fn kind_name(record: Record<'_>) -> &'static str {
    match record {
        Record::Wasmtime(_) => "wasmtime",
        Record::Llvm(record) if record.statepoint().is_some() => "statepoint",
        Record::Llvm(_) => "stackmap",
    }
}

fn write_tables(out: &mut impl Write, files: &[Listing<'_>]) -> io::Result<()> {
    if files.is_empty() {
        return writeln!(out, "no safepoints");
    }
    for (index, (member, file)) in files.iter().enumerate() {
        if let Some(member) = member {
            writeln!(out, "{}{}:", if index == 0 { "" } else { "\n" }, text::printable(member))?;
        }
        write_table(out, file)?;
    }
    Ok(())
}

fn write_table(out: &mut impl Write, file: &File<'_>) -> io::Result<()> {
    let name_of = |entry: &Entry<'_>| match entry.function {
        Some((name, offset)) => {
            format!("{}+{offset:#x}", text::demangle(name).unwrap_or_else(|| text::printable(name)))
        }
        None => "-".into(),
    };
    let width =
        file.entries.iter().map(|entry| name_of(entry).len()).fold(8, usize::max).min(WIDEST_ALIGNED_NAME);
    writeln!(out, "{:>10}  {:width$}  {:10}  {:>8}  live", "pc", "function", "kind", "frame")?;
    for entry in &file.entries {
        let frame = entry.record.frame_size().map_or("variable".into(), |size| size.to_string());
        let (name, kind, live) = (name_of(entry), kind_name(entry.record), live_text(file, entry.record));
        writeln!(out, "{:#10x}  {name:width$}  {kind:10}  {frame:>8}  {live}", entry.pc)?;
    }
    Ok(())
}

fn live_text(file: &File<'_>, record: Record<'_>) -> String {
    let place = |place| match place {
        Place::Register(register) => file.register_name(register),
        Place::Memory { register, offset } => format!("[{}{offset:+}]", file.register_name(register)),
    };
    let root = |root: &Root| match root.kind {
        RootKind::Reference => place(root.place),
        RootKind::Derived => format!("{} from {}", place(root.place), place(root.base)),
        RootKind::Alloca => format!("alloca {}", place(root.place)),
    };
    let location = |Location { kind, register, value, .. }| match kind {
        LocationKind::Register => file.register_name(register),
        LocationKind::Direct => format!("{}{value:+}", file.register_name(register)),
        LocationKind::Indirect => place(Place::Memory { register, offset: value }),
        LocationKind::Constant | LocationKind::ConstantIndex => value.to_string(),
    };
    let mut groups: Vec<(&str, Vec<String>)> = vec![("roots", record.roots().iter().map(root).collect())];
    if let Record::Llvm(record) = record {
        let (label, values) =
            record.statepoint().map_or(("values", record.locations()), |parts| ("deopt", parts.deopt));
        groups.push((label, values.iter().map(location).collect()));
        groups
            .push(("live-outs", record.live_outs().map(|live| file.register_name(live.register)).collect()));
        groups.push(("id", vec![record.id().to_string()]));
    }
    groups.retain(|(_, items)| !items.is_empty());
    groups.iter().map(|(label, items)| format!("{label} {}", items.join(", "))).collect::<Vec<_>>().join("; ")
}

/// One safepoint a line, so that a large file is never held as JSON values.
fn write_json(out: &mut impl Write, files: &[Listing<'_>]) -> io::Result<()> {
    write!(out, "[")?;
    let entries =
        files.iter().flat_map(|listing| listing.1.entries.iter().map(move |entry| (listing, entry)));
    for (index, (listing, entry)) in entries.enumerate() {
        write!(out, "{}\n{}", if index == 0 { "" } else { "," }, entry_json(listing, entry))?;
    }
    writeln!(out, "\n]")
}

fn entry_json((member, file): &Listing<'_>, entry: &Entry<'_>) -> Value {
    let place = |place| match place {
        Place::Register(register) => json!({"register": file.register_name(register)}),
        Place::Memory { register, offset } => {
            json!({"register": file.register_name(register), "offset": offset})
        }
    };
    let roots = entry.record.roots().into_iter().map(|root| {
        let kind = format!("{:?}", root.kind).to_lowercase();
        json!({"kind": kind, "place": place(root.place), "base": place(root.base), "width": root.width})
    });
    let mut object = json!({
        "member": member.map(String::from_utf8_lossy),
        "pc": entry.pc,
        "function": entry.function.map(|(name, _)| String::from_utf8_lossy(name)),
        "offset": entry.function.map(|(_, offset)| offset),
        "kind": kind_name(entry.record),
        "frame_size": entry.record.frame_size(),
        "roots": Value::from_iter(roots),
    });
    match entry.record {
        Record::Wasmtime(record) => object["slots"] = record.offsets().collect(),
        Record::Llvm(record) => {
            object["id"] = record.id().into();
            object["locations"] = locations_json(record.locations());
            object["live_outs"] = record
                .live_outs()
                .map(|live| json!({"dwarf_register": live.register, "size": live.size}))
                .collect();
            if let Some(statepoint) = record.statepoint() {
                object["calling_convention"] = statepoint.calling_convention.into();
                object["flags"] = statepoint.flags.into();
                object["deopt"] = locations_json(statepoint.deopt);
            }
        }
    }
    object
}

fn locations_json(locations: Locations<'_>) -> Value {
    let convert = |Location { kind, size, register, value }| {
        let kind = match kind {
            LocationKind::Register => "register",
            LocationKind::Direct => "direct",
            LocationKind::Indirect => "indirect",
            LocationKind::Constant => "constant",
            LocationKind::ConstantIndex => "constant_index",
        };
        json!({"kind": kind, "size": size, "dwarf_register": register, "value": value})
    };
    locations.iter().map(convert).collect()
}
