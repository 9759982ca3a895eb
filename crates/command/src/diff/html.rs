//! The report as one page, which loads nothing and runs no script.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use jitcore::diff::{Entry, Lines};

use super::summary::{Change, STATUSES};
use super::text::title_of;
use super::{Report, status_name};

struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}

pub fn write(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let (summary, [a, b]) = (&report.summary, report.names.each_ref().map(|name| Escaped(name)));
    let verdict = if report.differing.is_empty() { "Equivalent" } else { "Different" };
    writeln!(
        out,
        r#"<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>jitcore diff: {a} and {b}</title><style>{}</style>
<h1>{verdict}</h1><p>A is <code>{a}</code>, and B is <code>{b}</code>.</p>
<div class="totals"><table><tr><td><th>same<th>changed<th>added<th>removed"#,
        include_str!("report.css")
    )?;
    for (title, counts) in [("functions", summary.functions), ("data", summary.data)] {
        writeln!(
            out,
            "<tr><th>{title}{}",
            STATUSES.map(|status| format!("<td>{}", counts[status as usize])).concat()
        )?;
    }
    writeln!(out, "</table><table><tr><td><th>A<th>B<th>gained<th>lost<th>net")?;
    for (title, change) in [("code bytes", summary.bytes), ("instructions", summary.instructions)] {
        let Change { a, b, gained, lost } = change;
        writeln!(out, "<tr><th>{title}<td>{a}<td>{b}<td>{gained}<td>{lost}<td>{:+}", change.net())?;
    }
    writeln!(out, "</table></div>")?;
    write_chart(out, report)?;
    if !report.differing.is_empty() {
        writeln!(out, "<h2>Differences</h2>")?;
    }
    report.write_entries(out, |lines, entry| {
        listing(lines, entry, report.arguments.context, report.number_of(entry))
    })?;
    writeln!(out, "</html>")
}

/// Bars to either side of one axis, for the functions whose size changed most.
fn write_chart(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let entries = || report.summary.regressions.iter().chain(report.summary.improvements.iter().rev());
    let Some(largest) = entries().map(|entry| Change::bytes(entry).net().abs()).max() else { return Ok(()) };
    writeln!(out, r#"<h2>Largest changes in size, in bytes</h2><div class="chart">"#)?;
    for entry in entries() {
        let (change, title) = (Change::bytes(entry), title_of(entry));
        let (net, title, anchor) = (change.net(), Escaped(&title), report.number_of(entry));
        let bar = format!(r#"<i style="width:{:.1}%"></i>{net:+}"#, 80.0 * net.abs() as f64 / largest as f64);
        let (smaller, larger) = if net < 0 { (&*bar, "") } else { ("", &*bar) };
        writeln!(
            out,
            r##"<a href="#item{anchor}" title="{title}: {change}">{title}</a><div class="smaller">{smaller}</div><div class="larger">{larger}</div>"##
        )?;
    }
    writeln!(out, "</div>")
}

fn listing(lines: &mut Lines<'_>, entry: &Entry<'_>, context: usize, anchor: usize) -> String {
    let (status, title) = (status_name(entry.status()), title_of(entry));
    let mut page = format!(
        r#"<details><summary><b>{status}</b> <code>{}</code> <span>{} bytes</span></summary><table id="item{anchor}"><col><col><col><col><col>"#,
        Escaped(&title),
        Change::bytes(entry)
    );
    lines.visit(entry, context, |line| {
        if line.skipped > 0 {
            write!(page, r#"<tr class="gap"><td colspan="5">{} equivalent"#, line.skipped).ok();
        }
        page.push_str("<tr>");
        for (side, class) in [(line.a, " class=a"), (line.b, " class=b")] {
            let class = if line.reason.is_some() { class } else { "" };
            match side {
                Some(side) => write!(page, "<td>{:x}<td{class}>{}", side.offset, Escaped(&side.to_string())),
                None => write!(page, "<td><td>"),
            }
            .ok();
        }
        writeln!(page, "<td>{}", line.reason.map_or("", |reason| reason.name())).ok();
    });
    page + "</table></details>\n"
}
