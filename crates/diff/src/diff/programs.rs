//! Comparing two sets of objects.

use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;

use super::compare::Comparer;
use super::matching::{Place, pair_up};
use super::relaxed::Relaxations;
use super::rows::{Doubt, Line, Lines, Row};
use crate::disasm::program::Object;
use crate::disasm::{Cpu, Item, Program, Progress, parallel};

/// What became of every function and data symbol between two programs, A and B.
pub struct Comparison<'a> {
    /// Those that A has in its order, then those that only B has.
    pub entries: Vec<Entry<'a>>,
    /// The files that [`Files::skipped`](crate::disasm::Files::skipped) lists on either side.
    pub opaque_files: Vec<OpaqueFile<'a>>,
}

/// A file of code that could be compared only byte by byte.
pub struct OpaqueFile<'a> {
    /// Within its folder.
    pub path: &'a Path,
    /// What became of it.
    pub status: Status,
}

/// One function or data symbol.
pub struct Entry<'a> {
    /// The item in A.
    pub a: Option<Item<'a>>,
    /// The item in B.
    pub b: Option<Item<'a>>,
    pub(super) rows: Vec<Row>,
    is_renamed: bool,
}

/// What became of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Both sides have it, and it is equivalent.
    Same,
    /// Both sides have it, and it differs or [may differ](Entry::doubt).
    Changed,
    /// Only B has it.
    Added,
    /// Only A has it.
    Removed,
}

impl<'a> Comparison<'a> {
    /// Matches items by name and compares them, on all cores.
    ///
    /// # Errors
    /// If the programs are for different CPUs.
    pub fn new(a: &'a Program<'a>, b: &'a Program<'a>, progress: Progress<'_>) -> Result<Self> {
        Self::relaxed(a, b, Relaxations::default(), progress)
    }

    /// As [`new`](Self::new), overlooking some differences.
    ///
    /// # Errors
    /// As for `new`.
    pub fn relaxed(
        a: &'a Program<'a>,
        b: &'a Program<'a>,
        relaxations: Relaxations,
        progress: Progress<'_>,
    ) -> Result<Self> {
        check_cpus(&a.cpus(), &b.cpus())?;
        let sides = [&a.objects[..], &b.objects[..]];
        check_room_to_compare(sides)?;
        let matching = pair_up(sides);
        let done = AtomicUsize::new(0);
        let entries = parallel::map(
            &matching.pairs,
            64,
            || {
                let mut comparer = Comparer::new(sides, &matching, None);
                comparer.relaxations = relaxations;
                comparer
            },
            |comparer, &places| {
                progress(done.fetch_add(1, Relaxed) + 1, matching.pairs.len());
                Entry::new(sides, places, comparer.compare(places))
            },
        );
        let (a, b) = (&a.files.opaque, &b.files.opaque);
        let status = |path| match (a.get(path), b.get(path)) {
            (None, _) => Status::Added,
            (_, None) => Status::Removed,
            (a, b) if a == b => Status::Same,
            _ => Status::Changed,
        };
        let paths = a.keys().chain(b.keys().filter(|&path| !a.contains_key(path)));
        Ok(Self {
            entries,
            opaque_files: paths.map(|path| OpaqueFile { path, status: status(path) }).collect(),
        })
    }

    /// Whether every item is the same.
    pub fn is_equivalent(&self) -> bool {
        self.entries.iter().all(|entry| entry.status() == Status::Same)
            && self.opaque_files.iter().all(|file| file.status == Status::Same)
    }
}

pub(super) fn check_room_to_compare(sides: [&[Object<'_>]; 2]) -> Result<()> {
    const ATOM_BYTES: usize = 384;
    const LINE_BYTES: usize = 64;
    let units = sides.into_iter().flatten().map(|object| &object.unit);
    check_room(units.map(|unit| unit.atoms.len() * ATOM_BYTES + unit.line_count() * LINE_BYTES).sum())
}

pub(super) fn check_cpus(a: &[Cpu], b: &[Cpu]) -> Result<()> {
    if a == b || a.is_empty() || b.is_empty() {
        return Ok(());
    }
    let [a, b] = [a, b].map(|cpus| cpus.iter().map(Cpu::to_string).collect::<Vec<_>>().join(" and "));
    Err(Error::input(
        "cannot compare code for different CPUs",
        format_args!("the first is {a} and the second is {b}"),
    )
    .into_unsupported())
}

impl<'a> Entry<'a> {
    pub(super) fn new(sides: [&'a [Object<'a>]; 2], places: [Option<Place>; 2], rows: Vec<Row>) -> Self {
        let [a, b] = [0, 1].map(|side| {
            places[side].map(|(object, atom)| Item { object: &sides[side][object as usize], atom })
        });
        let is_renamed = a.zip(b).is_some_and(|(a, b)| {
            let (left, right) = (&a.object.unit, &b.object.unit);
            !left.has_stem_of(left.atom(a.atom), right, right.atom(b.atom))
        });
        Self { a, b, rows, is_renamed }
    }

    /// B's item, or else A's.
    pub fn item(&self) -> Item<'a> {
        self.b.or(self.a).expect("an entry has at least one side")
    }

    /// What became of it.
    pub fn status(&self) -> Status {
        match (self.a, self.b) {
            (None, _) => Status::Added,
            (_, None) => Status::Removed,
            _ if self.rows.is_empty() && !self.is_renamed() => Status::Same,
            _ => Status::Changed,
        }
    }

    /// Whether the two were paired by their code, under different names.
    pub fn is_renamed(&self) -> bool {
        self.is_renamed
    }

    /// Why it counts as changed, if that is only because the files do not say enough.
    pub fn doubt(&self) -> Option<Doubt> {
        let mut doubts = self.rows.iter().filter(|row| row.reason.is_some()).map(|row| row.doubt);
        doubts.next()?.filter(|_| doubts.all(|doubt| doubt.is_some()) && !self.is_renamed())
    }

    /// The share of its lines that are equivalent, from 0 to 1.
    pub fn similarity(&self) -> f64 {
        let differing = self.rows.iter().filter(|row| row.reason.is_some()).count();
        1.0 - differing as f64 / self.rows.len().max(1) as f64
    }
}

impl Lines<'_> {
    /// Visits each line of `entry` that differs, and `context` lines on either side of it.
    pub fn visit(&mut self, entry: &Entry<'_>, context: usize, visit: impl FnMut(Line<'_>)) {
        self.visit_rows([entry.a, entry.b], &entry.rows, context, visit);
    }

    /// Maps `entries` in order, on all cores.
    pub fn map<R: Send>(
        entries: &[&Entry<'_>],
        work: impl Fn(&mut Lines<'_>, &Entry<'_>) -> R + Sync,
    ) -> Vec<R> {
        parallel::map(entries, 8, Lines::default, |lines, entry| work(lines, entry))
    }
}
