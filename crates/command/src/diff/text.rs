//! The report for a terminal.

use std::fmt::Write as _;
use std::io::{self, Write};

use jitcore::diff::{Entry, Line, Lines, Reason, Status};
use jitcore::disasm::Instruction;

use super::summary::{Change, STATUSES};
use super::{Report, outcome_name, path_of, status_name};

#[derive(Clone, Copy, Default)]
struct Palette {
    heading: &'static str,
    removed: &'static str,
    added: &'static str,
    faint: &'static str,
    end: &'static str,
}

const COLOURS: Palette =
    Palette { heading: "\x1b[1m", removed: "\x1b[31m", added: "\x1b[32m", faint: "\x1b[36m", end: "\x1b[0m" };

pub fn write(out: &mut impl Write, report: &Report<'_>, has_colour: bool) -> io::Result<()> {
    let palette = if has_colour { COLOURS } else { Palette::default() };
    write_summary(out, report, palette)?;
    if report.arguments.summary {
        return Ok(());
    }
    let column = report.arguments.side_by_side.then_some((usize::from(report.arguments.width) - 3) / 2);
    let context = report.arguments.context;
    report.write_entries(out, |lines, entry| listing(lines, entry, context, column, palette))
}

fn write_summary(
    out: &mut impl Write,
    report: &Report<'_>,
    Palette { heading, end, .. }: Palette,
) -> io::Result<()> {
    let (summary, [a, b]) = (&report.summary, &report.names);
    writeln!(out, "{heading}{a} and {b} {}{end}", report.verdict())?;
    for (title, counts) in [("functions", summary.functions), ("data", summary.data)] {
        let counts = STATUSES.map(|status| format!("{} {}", counts[status as usize], status_name(status)));
        writeln!(out, "  {title:13} {}", counts.join(", "))?;
    }
    for (title, change) in [("code bytes", summary.bytes), ("instructions", summary.instructions)] {
        writeln!(out, "  {title:13} {change}; {} gained, {} lost", change.gained, change.lost)?;
    }
    for file in report.opaque_files.iter().filter(|file| file.status != Status::Same) {
        writeln!(out, "  {:13} {}, compared byte by byte", status_name(file.status), path_of(file))?;
    }
    let mut flags: Vec<_> =
        report.differing.iter().filter_map(|entry| Some(entry.doubt()?.explanation().1)).collect();
    flags.sort_unstable();
    for same in flags.chunk_by(|a, b| a == b) {
        writeln!(out, "  uncertain     {} of the changed; compile both sides with {}", same.len(), same[0])?;
    }
    for (unit, ranking) in [("bytes", &summary.by_bytes), ("percent", &summary.by_percent)] {
        for (title, entries) in
            [("regressions", &ranking.regressions), ("improvements", &ranking.improvements)]
        {
            if !entries.is_empty() {
                writeln!(out, "\n{heading}Largest {title}, in {unit}{end}")?;
            }
            for entry in entries {
                writeln!(out, "  {:32} {}", Change::bytes(entry).to_string(), title_of(entry))?;
            }
        }
    }
    if !summary.objects.is_empty() {
        writeln!(out, "\n{heading}Code bytes of each object that differs{end}")?;
    }
    for (name, object) in &summary.objects {
        writeln!(out, "  {:32} {name} ({} not the same)", object.bytes.to_string(), object.differing)?;
    }
    Ok(())
}

fn title_of(entry: &Entry<'_>) -> String {
    let name = match entry.a.filter(|_| entry.is_renamed()) {
        Some(old) => format!("{} -> {}", old.name(), entry.item().name()),
        None => entry.item().name(),
    };
    match entry.item().object() {
        object if object.is_empty() => name,
        object => format!("{name} in {object}"),
    }
}

/// Side by side if there is a `column` width.
fn listing(
    lines: &mut Lines<'_>,
    entry: &Entry<'_>,
    context: usize,
    column: Option<usize>,
    palette: Palette,
) -> String {
    let Palette { heading, faint, end, .. } = palette;
    let mut text = format!(
        "\n{heading}{} {}{end}: {} bytes\n",
        outcome_name(entry),
        title_of(entry),
        Change::bytes(entry)
    );
    if let Some((cause, flag)) = entry.doubt().map(|doubt| doubt.explanation()) {
        writeln!(text, "{faint}{cause}; {flag} would settle it{end}").ok();
    }
    let mut last_source = None;
    // A unified listing shows a run of A's lines, then the run of B's.
    let mut held = String::new();
    lines.is_unified = column.is_none();
    lines.visit(entry, context, |line| {
        let source = line.sources[1].or(line.sources[0]).filter(|_| line.reason.is_some());
        let source = source.filter(|(_, number)| last_source.replace(*number) != Some(*number));
        if line.reason.is_none() || line.skipped > 0 || source.is_some() {
            text.push_str(&held);
            held.clear();
        }
        if line.skipped > 0 {
            writeln!(text, "{faint}@@ {} equivalent @@{end}", line.skipped).ok();
        }
        if let Some((file, number)) = source {
            writeln!(text, "{faint}; {file}:{number}{end}").ok();
        }
        match column {
            Some(column) => push_side_by_side(line, column, palette, &mut text),
            None => push_unified(line, palette, &mut text, &mut held),
        }
    });
    text + &held
}

fn push_unified(line: Line<'_>, palette: Palette, text: &mut String, held: &mut String) {
    let Some(reason) = line.reason else {
        text.push(' ');
        line.b.inspect(|b| push_instruction(b, text));
        return text.push('\n');
    };
    for (side, colour, sign, text) in
        [(line.a, palette.removed, "-", text), (line.b, palette.added, "+", held)]
    {
        if let Some(side) = side {
            text.extend([colour, sign]);
            push_instruction(&side, text);
            if sign == "+" && is_subtle(reason) && !side.is_data {
                text.extend(["  [", reason.name(), " differs]"]);
            }
            text.extend([palette.end, "\n"]);
        }
    }
}

/// Whether the two lines may well read the same.
fn is_subtle(reason: Reason) -> bool {
    matches!(reason, Reason::Target | Reason::Data)
}

fn push_side_by_side(line: Line<'_>, column: usize, palette: Palette, text: &mut String) {
    let Palette { removed, added, end, .. } =
        if line.reason.is_some() { palette } else { Palette::default() };
    let [a, b] = [line.a, line.b].map(|side| {
        let mut text = String::new();
        side.inspect(|side| push_instruction(side, &mut text));
        text
    });
    let sign = match line.reason {
        None => ' ',
        Some(Reason::Added) => '>',
        Some(Reason::Removed) => '<',
        Some(_) => '|',
    };
    // A long line wraps, since its end may be where it differs.
    let (mut a, mut b) = (&a[..], &b[..]);
    while !a.is_empty() || !b.is_empty() {
        let (left, right);
        [(left, a), (right, b)] = [a, b]
            .map(|rest| rest.split_at(rest.char_indices().nth(column).map_or(rest.len(), |(at, _)| at)));
        writeln!(text, "{removed}{left:column$}{end} {sign} {added}{right}{end}").ok();
    }
}

fn push_instruction(instruction: &Instruction<'_>, text: &mut String) {
    // This runs for every line of a large report, so it does without `write!`.
    let digits = instruction.offset.max(1).ilog(16) + 1;
    text.push_str(&"      "[digits.min(5) as usize..]);
    text.extend(
        (0..digits)
            .rev()
            .filter_map(|digit| char::from_digit((instruction.offset >> (4 * digit)) as u32 & 15, 16)),
    );
    text.push_str("  ");
    instruction.push_text(text);
    if !instruction.label.is_empty() {
        text.extend(["  <", instruction.label, ">"]);
    }
}
