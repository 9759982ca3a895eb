//! The report for programs.

use std::io::{self, Write};

use jitcore::diff::{Entry, Lines};
use jitcore::disasm::Instruction;
use serde_json::{Value, json};

use super::summary::{Change, STATUSES};
use super::{Report, status_name};

pub fn write(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let summary = &report.summary;
    let counts = |counts: [usize; 4]| {
        Value::from_iter(STATUSES.map(|status| (status_name(status), counts[status as usize])))
    };
    let entries = |entries: &[&Entry<'_>]| Value::from_iter(entries.iter().map(|entry| describe(entry)));
    let summary = json!({
        "functions": counts(summary.functions),
        "data": counts(summary.data),
        "bytes": change(summary.bytes),
        "instructions": change(summary.instructions),
        "regressions": entries(&summary.regressions),
        "improvements": entries(&summary.improvements),
    });
    let [a, b] = report.names.clone().map(Value::from);
    // The items are written as they are made, since together they can be very large.
    writeln!(
        out,
        r#"{{"equivalent":{},"a":{a},"b":{b},"summary":{summary},"items":["#,
        report.differing.is_empty()
    )?;
    report.write_entries(out, |lines, entry| {
        let mut item = describe(entry);
        if !report.arguments.summary {
            item["differences"] = differences(lines, entry);
        }
        format!("{item}{}\n", if report.number_of(entry) + 1 == report.differing.len() { "" } else { "," })
    })?;
    writeln!(out, "]}}")
}

fn change(Change { a, b, gained, lost }: Change) -> Value {
    json!({ "a": a, "b": b, "gained": gained, "lost": lost })
}

fn describe(entry: &Entry<'_>) -> Value {
    let item = entry.item();
    json!({
        "name": item.name(),
        "symbol": String::from_utf8_lossy(item.symbol()),
        "object": item.object(),
        "kind": if item.is_function() { "function" } else { "data" },
        "status": status_name(entry.status()),
        "bytes": change(Change::bytes(entry)),
        "instructions": change(Change::instructions(entry)),
    })
}

fn differences(lines: &mut Lines<'_>, entry: &Entry<'_>) -> Value {
    let side = |line: Option<Instruction<'_>>| {
        line.map(|line| json!({ "offset": line.offset, "text": line.to_string() }))
    };
    let mut all = Vec::new();
    lines.visit(entry, 0, |line| all.push(json!({ "reason": line.reason.map(|reason| reason.name()), "a": side(line.a), "b": side(line.b) })));
    all.into()
}
