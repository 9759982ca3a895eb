//! `jitcore disasm`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use jitcore::disasm::{Code, Cpu, Files, Instruction, Item, Listing, Program};
use serde_json::{Value, json};

use crate::Outcome;
use crate::diff::{Filter, ignore_closed_pipe};

/// List the code in an ELF object, a wasm file, an archive or a folder of them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jitcore disasm hello.o
  jitcore disasm --function 'parse_*' libengine.a
  jitcore disasm --raw aarch64 --address 0x7f0000 dump.bin")]
pub struct Arguments {
    /// What to list
    path: PathBuf,

    #[command(flatten)]
    filter: Filter,

    /// List data symbols too
    #[arg(long)]
    data: bool,

    /// Read the file as bare code for this CPU
    #[arg(long, value_name = "CPU", conflicts_with_all = ["data", "patterns"])]
    raw: Option<RawCpu>,

    /// Where the bare code runs, in hexadecimal
    #[arg(long, requires = "raw", value_parser = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16))]
    address: Option<u64>,

    /// Print an array with an object for each function
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RawCpu {
    #[value(name = "x86-64", alias = "x86_64")]
    X86_64,
    #[value(alias = "arm64")]
    Aarch64,
    Wasm32,
}

pub fn run(arguments: Arguments) -> Outcome {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = if let Some(cpu) = arguments.raw {
        let cpu = match cpu {
            RawCpu::X86_64 => Cpu::X86_64,
            RawCpu::Aarch64 => Cpu::AArch64,
            RawCpu::Wasm32 => Cpu::Wasm32,
        };
        let bytes = std::fs::read(&arguments.path)
            .map_err(|cause| format!("cannot read {:?}: {cause}", arguments.path))?;
        let listing = Code::new(cpu, arguments.address.unwrap_or(0), &bytes).disassemble()?;
        if arguments.json {
            writeln!(out, "{}", json!([{ "instructions": to_json(&listing) }]))
        } else {
            write!(out, "{listing}")
        }
    } else {
        let files = Files::read(&arguments.path)?;
        let program = Program::new(&files, &|_, _| {})?;
        let mut items: Vec<_> = program.items().filter(|item| arguments.data || item.is_function()).collect();
        arguments.filter.apply(&mut items, |item| *item)?;
        if arguments.json { write_json(&mut out, &items) } else { write_text(&mut out, &items) }
    };
    ignore_closed_pipe(written.and_then(|()| out.flush()))?;
    Ok(ExitCode::SUCCESS)
}

fn write_text(out: &mut impl Write, items: &[Item<'_>]) -> io::Result<()> {
    let mut object = String::new();
    for item in items {
        if object != item.object() {
            object = item.object();
            writeln!(out, "; {object}\n")?;
        }
        writeln!(out, "{}:\n{}", item.name(), item.disassemble())?;
    }
    Ok(())
}

fn write_json(out: &mut impl Write, items: &[Item<'_>]) -> io::Result<()> {
    write!(out, "[")?;
    for (index, item) in items.iter().enumerate() {
        let value = json!({
            "name": item.name(),
            "symbol": String::from_utf8_lossy(item.symbol()),
            "object": item.object(),
            "instructions": to_json(&item.disassemble()),
        });
        write!(out, "{}\n{value}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]")
}

fn to_json(listing: &Listing) -> Value {
    let line = |line: &Instruction| {
        json!({
            "address": line.address,
            "length": line.bytes.len(),
            "bytes": line.bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
            "mnemonic": line.mnemonic,
            "operands": line.operands,
            "comment": line.comment,
            "is_data": line.is_data,
        })
    };
    listing.instructions.iter().map(line).collect()
}
