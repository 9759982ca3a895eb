//! Safepoints as JSON.

use std::io::{self, Write};

use jitcore::stackmap::llvm::{Location, LocationKind, Locations};
use jitcore::stackmap::{Entry, Place, Record};
use serde_json::{Value, json};

use super::listing::{Listing, kind_name};

/// One safepoint a line, so that a large file is never held as JSON values.
pub fn write(out: &mut impl Write, files: &[Listing<'_>]) -> io::Result<()> {
    write!(out, "[")?;
    let entries =
        files.iter().flat_map(|listing| listing.file.entries.iter().map(move |entry| (listing, entry)));
    for (index, (listing, entry)) in entries.enumerate() {
        write!(out, "{}\n{}", if index == 0 { "" } else { "," }, entry_json(listing, entry))?;
    }
    writeln!(out, "\n]")
}

fn entry_json(Listing { member, file }: &Listing<'_>, entry: &Entry<'_>) -> Value {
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
