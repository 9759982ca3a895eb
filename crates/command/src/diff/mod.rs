//! `jitcore diff`.

mod html;
mod json;
mod progress;
mod summary;
mod text;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use clap::ColorChoice;
use jitcore::diff::{Comparison, Entry, Lines, OpaqueFile, Relaxations, Status};
use jitcore::disasm::{Files, Program};
use jitcore::text::printable;

use self::progress::Progress;
use self::summary::Summary;
use crate::filter::Filter;
use crate::{Outcome, output};

/// Find the functions and data that really changed, ignoring where things lie
///
/// Exits with 0 if A and B are equivalent, 1 if they differ or may differ, and 2 on trouble.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jitcore diff old.o new.o
  jitcore diff --side-by-side --function 'parse_*' old/libengine.a new/libengine.a
  jitcore diff --summary --html report.html build-O2 build-O3")]
pub struct Arguments {
    /// The baseline: an ELF object, program or shared library, a wasm file, an archive or a folder of them
    a: PathBuf,

    /// What to compare with it
    b: PathBuf,

    #[command(flatten)]
    filter: Filter,

    /// Overlook instructions that do nothing; the verdict is marked as relaxed
    #[arg(long)]
    ignore_nops: bool,

    /// Overlook which registers are used; the verdict is marked as relaxed
    #[arg(long)]
    ignore_registers: bool,

    /// Compare each function's unwind rules too
    #[arg(long)]
    unwind: bool,

    /// Leave out the listings
    #[arg(short, long)]
    summary: bool,

    /// List A on the left and B on the right
    #[arg(short = 'y', long, conflicts_with = "json")]
    side_by_side: bool,

    /// The columns that a side-by-side listing takes
    #[arg(short = 'W', long, value_name = "N", default_value_t = 160, value_parser = clap::value_parser!(u16).range(40..))]
    width: u16,

    /// Equivalent lines to show around each difference
    #[arg(short = 'U', long, value_name = "N", default_value_t = 3)]
    context: usize,

    /// How many of the largest regressions and improvements to name
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,

    /// When to use colour
    #[arg(long, alias = "colour", value_name = "WHEN", default_value_t)]
    color: ColorChoice,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Also write a self-contained report page to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// What every format shows.
struct Report<'a> {
    arguments: &'a Arguments,
    /// A's and B's paths.
    names: [String; 2],
    summary: Summary<'a>,
    /// Every entry that is not the same.
    differing: Vec<&'a Entry<'a>>,
    opaque_files: &'a [OpaqueFile<'a>],
    is_equivalent: bool,
    progress: &'a Progress,
}

impl Report<'_> {
    /// What was overlooked.
    fn relaxations(&self) -> Vec<&'static str> {
        let all = [(self.arguments.ignore_nops, "nops"), (self.arguments.ignore_registers, "registers")];
        all.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)).collect()
    }

    /// Follows "A and B".
    fn verdict(&self) -> String {
        let is_uncertain = self.differing.iter().all(|entry| entry.doubt().is_some())
            && self.opaque_files.iter().all(|file| file.status == Status::Same);
        let verdict = match (self.is_equivalent, is_uncertain) {
            (true, _) => "are equivalent",
            (false, true) => "may differ",
            (false, false) => "differ",
        };
        match self.relaxations() {
            relaxations if relaxations.is_empty() => verdict.to_owned(),
            relaxations => format!("{verdict} (relaxed: ignoring {})", relaxations.join(" and ")),
        }
    }

    /// An entry's index in `differing`, which points into one array in order.
    fn number_of(&self, entry: &Entry<'_>) -> usize {
        self.differing
            .partition_point(|&other| std::ptr::from_ref(other).addr() < std::ptr::from_ref(entry).addr())
    }

    /// Renders the differing entries on all cores, a batch at a time, and writes them in order.
    fn write_entries(
        &self,
        out: &mut impl Write,
        render: impl Fn(&mut Lines<'_>, &Entry<'_>) -> String + Sync,
    ) -> io::Result<()> {
        const BATCH: usize = 1024;
        for (index, batch) in self.differing.chunks(BATCH).enumerate() {
            // The progress line would overwrite a line that was only partly written.
            out.flush()?;
            self.progress.show("listing", index * BATCH, self.differing.len());
            let texts = Lines::map(batch, &render);
            self.progress.clear();
            texts.iter().try_for_each(|text| out.write_all(text.as_bytes()))?;
        }
        Ok(())
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let progress = Progress::new();
    let (a, b) = both(|| Files::read(&arguments.a), || Files::read(&arguments.b));
    let files = [a?, b?];
    for path in files.iter().flat_map(Files::skipped) {
        eprintln!("jitcore: skipped the code of {path:?}, whose format can be compared only byte by byte");
    }
    let (read, total) = (AtomicUsize::new(0), files.iter().map(Files::count).sum());
    progress.show("reading", 0, total);
    let report_one = |_, _| progress.show("reading", read.fetch_add(1, Relaxed) + 1, total);
    let program = |files| match arguments.unwind {
        true => Program::with_unwind_rules(files, &report_one),
        false => Program::new(files, &report_one),
    };
    let (a, b) = both(|| program(&files[0]), || program(&files[1]));
    // The process is about to end, so freeing these would only take time.
    let (a, b) = (ManuallyDrop::new(a?), ManuallyDrop::new(b?));
    let relaxations = Relaxations { nops: arguments.ignore_nops, registers: arguments.ignore_registers };
    let mut comparison =
        Comparison::relaxed(&a, &b, relaxations, &|done, total| progress.show("comparing", done, total))?;
    progress.clear();
    arguments.filter.apply(&mut comparison.entries, Entry::item)?;
    if arguments.filter.is_set() {
        comparison.opaque_files.clear();
    }

    let report = Report {
        arguments: &arguments,
        names: [&arguments.a, &arguments.b].map(|path| printable(path.as_os_str().as_encoded_bytes())),
        summary: Summary::new(&comparison.entries, arguments.top),
        differing: comparison.entries.iter().filter(|entry| entry.status() != Status::Same).collect(),
        opaque_files: &comparison.opaque_files,
        is_equivalent: comparison.is_equivalent(),
        progress: &progress,
    };
    if let Some(path) = &arguments.html {
        let write = |mut file: BufWriter<File>| html::write(&mut file, &report).and_then(|()| file.flush());
        File::create(path)
            .map(BufWriter::new)
            .and_then(write)
            .map_err(|cause| format!("cannot write {path:?}: {cause}"))?;
    }
    let mut out = output::open();
    let written = if arguments.json {
        json::write(&mut out, &report)
    } else {
        text::write(&mut out, &report, has_colour(arguments.color))
    };
    output::finish(out, written)?;
    Ok(ExitCode::from(u8::from(!report.is_equivalent)))
}

fn both<T: Send>(a: impl FnOnce() -> T + Send, b: impl FnOnce() -> T) -> (T, T) {
    std::thread::scope(|scope| {
        let (a, b) = (scope.spawn(a), b());
        (a.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), b)
    })
}

fn has_colour(choice: ColorChoice) -> bool {
    let is_unwanted =
        std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) || is_terminal_dumb();
    choice == ColorChoice::Always || choice == ColorChoice::Auto && io::stdout().is_terminal() && !is_unwanted
}

fn is_terminal_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|terminal| terminal == "dumb")
}

fn status_name(status: Status) -> &'static str {
    match status {
        Status::Same => "same",
        Status::Changed => "changed",
        Status::Added => "added",
        Status::Removed => "removed",
    }
}

/// Finer than the status: a changed item may be only renamed, or uncertain.
fn outcome_name(entry: &Entry<'_>) -> &'static str {
    match entry.doubt() {
        Some(_) => "uncertain",
        None if entry.is_renamed() => "renamed",
        None => status_name(entry.status()),
    }
}

fn path_of(file: &OpaqueFile<'_>) -> String {
    printable(file.path.as_os_str().as_encoded_bytes())
}
