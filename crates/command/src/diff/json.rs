//! The report for programs.

use std::io::{self, Write};

use jitcore::diff::{Entry, Lines};
use serde_json::{Value, json};

use super::summary::{Change, STATUSES};
use super::{Report, path_of, status_name};

pub fn write(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    // The items are written as they are made, since together they can be very large.
    let head = head(report).to_string();
    writeln!(out, r#"{},"items":["#, &head[..head.len() - 1])?;
    report.write_entries(out, |lines, entry| {
        let mut item = describe(entry);
        if !report.arguments.summary {
            item["differences"] = differences(lines, entry);
        }
        format!("{item}{}\n", if report.number_of(entry) + 1 == report.differing.len() { "" } else { "," })
    })?;
    writeln!(out, "]}}")
}

/// Everything but the items.
pub fn head(report: &Report<'_>) -> Value {
    let summary = &report.summary;
    let counts = |counts: [usize; 4]| {
        Value::from_iter(STATUSES.map(|status| (status_name(status), counts[status as usize])))
    };
    let entries = |entries: &[&Entry<'_>]| Value::from_iter(entries.iter().map(|entry| describe(entry)));
    let objects = (summary.objects.iter())
        .map(|(name, object)| json!({ "name": name, "differing": object.differing, "bytes": change(object.bytes) }));
    let skipped = report
        .opaque_files
        .iter()
        .map(|file| json!({ "path": path_of(file), "status": status_name(file.status) }));
    json!({
        "equivalent": report.is_equivalent,
        "relaxed": report.relaxations(),
        "a": report.names[0],
        "b": report.names[1],
        "skipped": Value::from_iter(skipped),
        "summary": {
            "functions": counts(summary.functions),
            "data": counts(summary.data),
            "bytes": change(summary.bytes),
            "instructions": change(summary.instructions),
            "regressions": entries(&summary.by_bytes.regressions),
            "improvements": entries(&summary.by_bytes.improvements),
            "regressions_by_percent": entries(&summary.by_percent.regressions),
            "improvements_by_percent": entries(&summary.by_percent.improvements),
            "objects": Value::from_iter(objects),
        },
    })
}

fn change(Change { a, b, gained, lost }: Change) -> Value {
    json!({ "a": a, "b": b, "gained": gained, "lost": lost })
}

pub fn describe(entry: &Entry<'_>) -> Value {
    let item = entry.item();
    let doubt = entry.doubt().map(|doubt| doubt.explanation());
    json!({
        "name": item.name(),
        "symbol": String::from_utf8_lossy(item.symbol()),
        "object": item.object(),
        "kind": if item.is_function() { "function" } else { "data" },
        "status": status_name(entry.status()),
        "renamed_from": entry.a.filter(|_| entry.is_renamed()).map(|old| old.name()),
        "uncertain": doubt.map(|(cause, flag)| json!({ "cause": cause, "flag": flag })),
        "similarity": entry.similarity(),
        "bytes": change(Change::bytes(entry)),
        "instructions": change(Change::instructions(entry)),
    })
}

fn differences(lines: &mut Lines<'_>, entry: &Entry<'_>) -> Value {
    let mut all = Vec::new();
    lines.visit(entry, 0, |line| {
        let [a, b] = [(line.a, line.sources[0]), (line.b, line.sources[1])].map(|(side, source)| {
            let mut side = side.map(|side| json!({ "offset": side.offset, "text": side.to_string() }))?;
            if let Some((file, number)) = source {
                side["source"] = json!({ "file": file, "line": number });
            }
            Some(side)
        });
        all.push(json!({ "reason": line.reason.map(|reason| reason.name()), "a": a, "b": b }));
    });
    all.into()
}
