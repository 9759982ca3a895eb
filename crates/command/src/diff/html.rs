//! The report as one page, which loads nothing. Its script draws it from JSON, so users' text is never markup.

use std::io::{self, Write};

use jitcore::diff::{Entry, Lines};
use serde_json::{Value, json};

use super::{Report, json, outcome_name};

/// An arrow needs both of its ends, so the page has this much of a function around each difference at least.
const LEAST_CONTEXT: usize = 24;

pub fn write(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let mut head = json::head(report);
    head["verdict"] = report.verdict().into();
    let (style, body) = (include_str!("page/style.css"), include_str!("page/body.html"));
    write!(out, "{body}<style>{style}</style>{}", data("head", &head))?;
    // Each listing is an element of its own, which is parsed only when it is opened.
    report.write_entries(out, |lines, entry| {
        let mut item = json::describe(entry);
        item["outcome"] = outcome_name(entry).into();
        data("item", &item)
            + &data("listing", &listing(lines, entry, report.arguments.context.max(LEAST_CONTEXT)))
    })?;
    writeln!(out, "<script>{}</script></html>", include_str!("page/script.js"))
}

fn data(class: &str, value: &Value) -> String {
    format!(
        "<script type=\"application/json\" class=\"{class}\">{}</script>\n",
        value.to_string().replace('<', "\\u003c")
    )
}

/// Each row is `[reason, skipped, a, b]`, and each side `[offset, text, branch, source]`.
fn listing(lines: &mut Lines<'_>, entry: &Entry<'_>, context: usize) -> Value {
    let mut rows = Vec::new();
    lines.visit(entry, context, |line| {
        let [a, b] = [0, 1].map(|side| {
            let instruction = [line.a, line.b][side]?;
            let source = line.sources[side].map(|(file, number)| format!("{file}:{number}"));
            Some(json!([instruction.offset, instruction.to_string(), line.branches[side], source]))
        });
        rows.push(json!([line.reason.map(|reason| reason.name()), line.skipped, a, b]));
    });
    rows.into()
}
