//! `jitcore disasm`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use jitcore::disasm::{Code, Cpu, Files, Instruction, Item, Lister, Program};
use serde_json::Value;

use crate::filter::Filter;
use crate::{Outcome, output};

/// List the code in an ELF file, a wasm file, an archive or a folder of them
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
    let mut out = output::open();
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
            let mut text = Vec::new();
            listing.instructions().for_each(|line| push_json(&line, &mut text));
            writeln!(out, r#"[{{"instructions":[{}]}}]"#, String::from_utf8_lossy(&text))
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
    output::finish(out, written)?;
    Ok(ExitCode::SUCCESS)
}

/// Renders the items on all cores, a batch at a time, and writes them in order.
fn write_items<'a, T: Send>(
    items: &[Item<'a>],
    render: impl Fn(&mut Lister, Item<'_>) -> T + Sync,
    mut write: impl FnMut(Item<'a>, T) -> io::Result<()>,
) -> io::Result<()> {
    const BATCH: usize = 1024;
    let rendered = items.chunks(BATCH).flat_map(|batch| Lister::map(batch, &render));
    items.iter().zip(rendered).try_for_each(|(&item, text)| write(item, text))
}

fn write_text(out: &mut impl Write, items: &[Item<'_>]) -> io::Result<()> {
    let render = |lister: &mut Lister, item: Item<'_>| {
        let mut text = item.name() + ":\n";
        lister.push_listing(item, &mut text);
        text + "\n"
    };
    let mut object = String::new();
    write_items(items, render, |item, text| {
        if object != item.object() {
            object = item.object();
            writeln!(out, "; {object}\n")?;
        }
        out.write_all(text.as_bytes())
    })
}

fn write_json(out: &mut impl Write, items: &[Item<'_>]) -> io::Result<()> {
    let render = |lister: &mut Lister, item: Item<'_>| {
        let [name, symbol, object] =
            [item.name(), String::from_utf8_lossy(item.symbol()).into(), item.object()].map(Value::from);
        let mut lines = Vec::new();
        lister.visit(item, |line| push_json(line, &mut lines));
        (format!(r#"{{"name":{name},"symbol":{symbol},"object":{object},"instructions":["#), lines)
    };
    write!(out, "[")?;
    let mut separator = "";
    write_items(items, render, |_, (head, lines)| {
        write!(out, "{}\n{head}", std::mem::replace(&mut separator, ","))?;
        out.write_all(&lines)?;
        write!(out, "]}}")
    })?;
    writeln!(out, "\n]")
}

/// Appends an element to the inside of an array. Building a `Value` for each line would take most of the time.
fn push_json(line: &Instruction<'_>, text: &mut Vec<u8>) {
    let separator = if text.is_empty() { "" } else { "," };
    write!(text, r#"{separator}{{"address":{},"length":{},"bytes":""#, line.address, line.bytes.len()).ok();
    text.extend(
        line.bytes
            .iter()
            .flat_map(|byte| [byte >> 4, byte & 15])
            .map(|digit| b"0123456789abcdef"[usize::from(digit)]),
    );
    let fields = [
        (r#"","mnemonic":"#, line.mnemonic),
        (r#","operands":"#, line.operands),
        (r#","comment":"#, line.comment),
    ];
    for (key, value) in fields {
        text.extend(key.as_bytes());
        serde_json::to_writer(&mut *text, value).ok();
    }
    write!(text, r#","is_data":{}}}"#, line.is_data).ok();
}
