//! `jitcore image`.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use jitcore::image::{Image, Options, Selection, Symbol, SymbolKind};
use jitcore::text::printable;
use object::elf;
use serde_json::{Value, json};

use crate::{Outcome, output};

/// Lay out an ELF file as one flat image, and list its sections and relocations
///
/// The file may be ELF32 or ELF64, for any machine. Nothing is run. Numbers are decimal, or hexadecimal after 0x.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jitcore image kernel.hsaco
  jitcore image --json --align 128 -o kernel.bin kernel.cubin
  jitcore image --base 0x10000 --define report=0x7000 -o code.bin code.o")]
pub struct Arguments {
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,

    /// Write the image to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Apply the relocations for this address (x86-64 and AArch64)
    #[arg(long, value_name = "ADDRESS", value_parser = number)]
    base: Option<u64>,

    /// Give an undefined symbol its address; then all but the weak ones need one
    #[arg(long, value_name = "NAME=ADDRESS", value_parser = definition)]
    define: Vec<(Vec<u8>, u64)>,

    /// Align each appended section to at least this power of two
    #[arg(long, value_name = "BYTES", value_parser = number, default_value = "1")]
    align: u64,

    /// Which sections to place
    #[arg(long, value_enum, default_value = "all")]
    sections: Sections,

    /// The fixed address that offset 0 stands for
    #[arg(long, value_name = "ADDRESS", value_parser = number, default_value = "0")]
    origin: u64,

    /// The longest image to accept [default: the file's size plus 256 MiB]
    #[arg(long, value_name = "BYTES", value_parser = number)]
    size_limit: Option<u64>,

    /// An object, a shared library or a program
    file: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sections {
    /// Those that a program has in memory, and other PROGBITS such as debug information
    All,
    /// Only those that a program has in memory
    Allocated,
    /// PROGBITS, as tinygrad does, and also .bss and the constructor arrays
    Progbits,
}

fn number(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
}

fn definition(text: &str) -> Result<(Vec<u8>, u64), String> {
    let (name, address) = text.rsplit_once('=').ok_or("expected NAME=ADDRESS")?;
    Ok((name.into(), number(address).map_err(|error| error.to_string())?))
}

pub fn run(arguments: Arguments) -> Outcome {
    let selection = match arguments.sections {
        Sections::All => Selection::All,
        Sections::Allocated => Selection::Allocated,
        Sections::Progbits => Selection::Progbits,
    };
    let mut options =
        Options::default().selection(selection).min_alignment(arguments.align).origin(arguments.origin);
    if let Some(limit) = arguments.size_limit {
        options = options.size_limit(limit);
    }
    let mut image = Image::open(&arguments.file, &options)?;
    let defined: HashMap<_, _> = arguments.define.into_iter().collect();
    if !defined.is_empty() {
        image.resolve(|name| defined.get(name.to_bytes()).copied())?;
    }
    let applied = arguments.base.map(|base| image.apply(base, |_| None)).transpose()?;
    let bytes = applied.as_deref().unwrap_or(image.bytes());
    if let Some(path) = &arguments.output {
        std::fs::write(path, bytes).map_err(|error| format!("cannot write {path:?}: {error}"))?;
    }

    let mut out = output::open();
    let print = if arguments.json { print_json } else { print_tables };
    let written = print(&mut out, &image, bytes.len());
    output::finish(out, written)?;
    Ok(ExitCode::SUCCESS)
}

fn kind_name(symbol: &Symbol) -> &'static str {
    match symbol.kind {
        SymbolKind::Placed => "placed",
        SymbolKind::Absolute => "absolute",
        SymbolKind::Undefined => "undefined",
        SymbolKind::Resolved => "resolved",
        SymbolKind::Unplaced => "unplaced",
    }
}

/// Writes one row at a time, so that a long list takes no memory.
fn print_array(out: &mut dyn Write, key: &str, rows: impl Iterator<Item = Value>) -> io::Result<()> {
    write!(out, ",\n\"{key}\": [")?;
    for (index, row) in rows.enumerate() {
        write!(out, "{}\n  {row}", if index == 0 { "" } else { "," })?;
    }
    write!(out, "\n]")
}

fn print_json(out: &mut dyn Write, image: &Image, size: usize) -> io::Result<()> {
    let (header, name) = (image.header(), |name| image.name(name).to_string_lossy());
    let header = json!({
        "machine": header.machine, "type": header.file_type, "flags": header.flags, "entry": header.entry,
        "bits": if header.is_64_bit { 64 } else { 32 }, "big_endian": header.is_big_endian,
    });
    write!(out, "{{\"size\": {size}, \"alignment\": {}, \"header\": {header}", image.alignment())?;
    let sections = image.sections().iter().map(|section| {
        json!({
            "name": name(section.name), "type": section.kind, "flags": section.flags, "size": section.size,
            "offset": section.placed.then_some(section.offset), "address": section.address,
            "alignment": section.alignment, "file_offset": section.file_offset,
        })
    });
    print_array(out, "sections", sections)?;
    let symbols = image.symbols().iter().map(|symbol| {
        json!({"name": name(symbol.name), "kind": kind_name(symbol), "value": symbol.value, "size": symbol.size})
    });
    print_array(out, "symbols", symbols)?;
    let relocations = image.relocations().iter().map(|relocation| {
        json!({
            "site": relocation.site, "target": relocation.target, "type": relocation.kind,
            "addend": relocation.addend, "implicit_addend": relocation.implicit_addend, "symbol": relocation.symbol,
        })
    });
    print_array(out, "relocations", relocations)?;
    writeln!(out, "}}")
}

fn print_tables(out: &mut dyn Write, image: &Image, size: usize) -> io::Result<()> {
    /// Many relocations may name one symbol.
    const LONGEST_NAME: usize = 1024;
    let name = |name| {
        let onward = &image.names()[name as usize..];
        let shown = &onward[..onward.len().min(LONGEST_NAME)];
        memchr::memchr(0, shown).map_or_else(|| printable(shown) + "...", |end| printable(&shown[..end]))
    };
    let machine = elf::Machine(image.header().machine);
    writeln!(out, "{size} bytes, aligned to {}, for {machine:?}", image.alignment())?;

    writeln!(out, "\n{:>10} {:>10} {:>6}  section", "offset", "size", "align")?;
    let mut placed: Vec<_> = image.sections().iter().filter(|section| section.placed).collect();
    placed.sort_by_key(|section| section.offset);
    for section in placed {
        let (offset, size, alignment) = (section.offset, section.size, section.alignment);
        writeln!(out, "{offset:>#10x} {size:>10} {alignment:>6}  {}", name(section.name))?;
    }

    if !image.relocations().is_empty() {
        writeln!(out, "\n{:>10} {:>14} {:>8}  {:<28}  symbol", "site", "target", "addend", "type")?;
    }
    let mut kinds = HashMap::new();
    for relocation in image.relocations() {
        let symbol = &image.symbols()[relocation.symbol as usize];
        let kind = kinds.entry(relocation.kind).or_insert_with(|| {
            let known = elf::machine_names(machine).r.name(elf::RelocationType(relocation.kind));
            format!("{:<28}", known.map_or_else(|| relocation.kind.to_string(), str::to_owned))
        });
        match symbol.kind {
            SymbolKind::Undefined | SymbolKind::Unplaced => {
                write!(out, "{:>#10x} {:>14} ", relocation.site, kind_name(symbol))
            }
            _ => write!(out, "{:>#10x} {:>#14x} ", relocation.site, relocation.target),
        }?;
        match relocation.implicit_addend {
            true => writeln!(out, "in place  {kind}  {}", name(symbol.name)),
            false => writeln!(out, "{:>8}  {kind}  {}", relocation.addend, name(symbol.name)),
        }?;
    }
    Ok(())
}
