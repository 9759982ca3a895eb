//! Safepoints as a table for people.

use std::io::{self, Write};

use foldhash::HashMap;
use jitcore::stackmap::llvm::{Location, LocationKind};
use jitcore::stackmap::{Entry, File, Place, Record, Root, RootKind};
use jitcore::{demangle, text};

use super::listing::{Listing, kind_name};

/// Longer function names push only their own row out of line.
const WIDEST_ALIGNED_NAME: usize = 48;

pub fn write(out: &mut impl Write, listings: &[Listing<'_>]) -> io::Result<()> {
    if listings.is_empty() {
        return writeln!(out, "no safepoints");
    }
    for (index, Listing { member, file }) in listings.iter().enumerate() {
        if let Some(member) = member {
            writeln!(out, "{}{}:", if index == 0 { "" } else { "\n" }, text::printable(member))?;
        }
        write_table(out, file)?;
    }
    Ok(())
}

/// Each run of entries in one function, with its name, which is demangled once for them all.
fn by_function<'a>(file: &'a File<'_>) -> impl Iterator<Item = (String, &'a [Entry<'a>])> {
    let symbol = |entry: &Entry<'a>| entry.function.map(|(name, _)| name);
    file.entries.chunk_by(move |a, b| symbol(a) == symbol(b)).map(move |entries| {
        let name = symbol(&entries[0]).map(demangle::readable);
        (name.unwrap_or_else(|| "-".into()), entries)
    })
}

/// How much `+0x...` adds to the name.
fn offset_width(entry: &Entry<'_>) -> usize {
    entry.function.map_or(0, |(_, offset)| offset.max(1).ilog(16) as usize + 4)
}

fn write_table(out: &mut impl Write, file: &File<'_>) -> io::Result<()> {
    const SPACES: [u8; WIDEST_ALIGNED_NAME] = [b' '; _];
    let widths = by_function(file)
        .map(|(name, entries)| name.len() + entries.iter().map(offset_width).fold(0, usize::max));
    let width = widths.fold(8, usize::max).min(WIDEST_ALIGNED_NAME);
    writeln!(out, "{:>10}  {:width$}  {:10}  {:>8}  live", "pc", "function", "kind", "frame")?;
    let mut places = Places { file, texts: HashMap::default() };
    for (name, entries) in by_function(file) {
        let room = width.saturating_sub(name.chars().count());
        for entry in entries {
            write!(out, "{:#10x}  {name}", entry.pc)?;
            if let Some((_, offset)) = entry.function {
                write!(out, "+{offset:#x}")?;
            }
            out.write_all(&SPACES[..room.saturating_sub(offset_width(entry))])?;
            match entry.record.frame_size() {
                Some(size) => write!(out, "  {:10}  {size:>8}  ", kind_name(entry.record))?,
                None => write!(out, "  {:10}  variable  ", kind_name(entry.record))?,
            }
            write_live(out, &mut places, entry.record)?;
            out.write_all(b"\n")?;
        }
    }
    Ok(())
}

/// A file has few places and many roots, so each place is spelt once.
struct Places<'a> {
    file: &'a File<'a>,
    texts: HashMap<(u16, Option<i64>), String>,
}

impl Places<'_> {
    fn text(&mut self, place: Place) -> &str {
        let (register, offset) = match place {
            Place::Register(register) => (register, None),
            Place::Memory { register, offset } => (register, Some(offset)),
        };
        self.texts.entry((register, offset)).or_insert_with(|| {
            let name = self.file.register_name(register);
            offset.map_or_else(|| name.clone(), |offset| format!("[{name}{offset:+}]"))
        })
    }

    fn write_root(&mut self, out: &mut impl Write, root: Root) -> io::Result<()> {
        if root.kind == RootKind::Alloca {
            out.write_all(b"alloca ")?;
        }
        out.write_all(self.text(root.place).as_bytes())?;
        if root.kind == RootKind::Derived {
            write!(out, " from {}", self.text(root.base))?;
        }
        Ok(())
    }

    fn write_location(&mut self, out: &mut impl Write, location: Location) -> io::Result<()> {
        let Location { kind, register, value, .. } = location;
        match kind {
            LocationKind::Register => write!(out, "{}", self.text(Place::Register(register))),
            LocationKind::Direct => write!(out, "{}{value:+}", self.text(Place::Register(register))),
            LocationKind::Indirect => write!(out, "{}", self.text(Place::Memory { register, offset: value })),
            LocationKind::Constant | LocationKind::ConstantIndex => write!(out, "{value}"),
        }
    }
}

/// Writes `label a, b, c` and then `end`, unless there are no items.
fn write_group<W: Write, T>(
    out: &mut W,
    (label, end): (&str, &str),
    items: impl IntoIterator<Item = T>,
    mut write_item: impl FnMut(&mut W, T) -> io::Result<()>,
) -> io::Result<()> {
    let mut is_empty = true;
    for item in items {
        out.write_all(if is_empty { label } else { ", " }.as_bytes())?;
        write_item(out, item)?;
        is_empty = false;
    }
    if is_empty { Ok(()) } else { out.write_all(end.as_bytes()) }
}

fn write_live(out: &mut impl Write, places: &mut Places<'_>, record: Record<'_>) -> io::Result<()> {
    let end = if matches!(record, Record::Llvm(_)) { "; " } else { "" };
    write_group(out, ("roots ", end), &record.roots(), |out, &root| places.write_root(out, root))?;
    let Record::Llvm(record) = record else { return Ok(()) };
    let (label, values) =
        record.statepoint().map_or(("values ", record.locations()), |parts| ("deopt ", parts.deopt));
    write_group(out, (label, end), values.iter(), |out, location| places.write_location(out, location))?;
    write_group(out, ("live-outs ", end), record.live_outs(), |out, live| {
        out.write_all(places.text(Place::Register(live.register)).as_bytes())
    })?;
    write!(out, "id {}", record.id())
}
