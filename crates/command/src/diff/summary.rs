//! Totals.

use std::collections::BTreeMap;

use jitcore::diff::{Entry, Status};
use jitcore::disasm::Item;

pub const STATUSES: [Status; 4] = [Status::Same, Status::Changed, Status::Added, Status::Removed];

#[derive(Default)]
pub struct Summary<'a> {
    /// How many have each of the `STATUSES`.
    pub functions: [usize; 4],
    pub data: [usize; 4],
    /// Of code.
    pub bytes: Change,
    pub instructions: Change,
    pub by_bytes: Ranking<'a>,
    pub by_percent: Ranking<'a>,
    /// Those in which a function is not the same, by name. Empty when two single objects are compared.
    pub objects: BTreeMap<String, ObjectTotals>,
}

/// The functions that both sides have and that grew most, and those that shrank most.
#[derive(Default)]
pub struct Ranking<'a> {
    pub regressions: Vec<&'a Entry<'a>>,
    pub improvements: Vec<&'a Entry<'a>>,
}

#[derive(Default)]
pub struct ObjectTotals {
    /// How many of its functions are not the same.
    pub differing: usize,
    pub bytes: Change,
}

/// A measure of one item, or its sum over many.
#[derive(Clone, Copy, Default)]
pub struct Change {
    pub a: u64,
    pub b: u64,
    pub gained: u64,
    pub lost: u64,
}

impl Change {
    fn of<'a>(entry: &Entry<'a>, measure: impl Fn(&Item<'a>) -> u64) -> Self {
        let [a, b] = [&entry.a, &entry.b].map(|item| item.as_ref().map_or(0, &measure));
        Self { a, b, gained: b.saturating_sub(a), lost: a.saturating_sub(b) }
    }

    pub fn bytes(entry: &Entry<'_>) -> Self {
        Self::of(entry, Item::bytes)
    }

    pub fn instructions(entry: &Entry<'_>) -> Self {
        Self::of(entry, Item::instructions)
    }

    pub fn net(self) -> i128 {
        i128::from(self.b) - i128::from(self.a)
    }

    pub fn percent(self) -> f64 {
        100.0 * self.net() as f64 / self.a.max(1) as f64
    }

    fn add(&mut self, other: Self) {
        *self = Self {
            a: self.a + other.a,
            b: self.b + other.b,
            gained: self.gained + other.gained,
            lost: self.lost + other.lost,
        };
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.a, self.net()) {
            (_, 0) => write!(f, "{}", self.a),
            (0, net) => write!(f, "0 -> {} ({net:+})", self.b),
            (a, net) => write!(f, "{a} -> {} ({net:+}, {:+.1}%)", self.b, self.percent()),
        }
    }
}

impl<'a> Summary<'a> {
    pub fn new(entries: &'a [Entry<'a>], top: usize) -> Self {
        let mut summary = Self::default();
        let mut changed = Vec::new();
        for entry in entries {
            let status = entry.status();
            if !entry.item().is_function() {
                summary.data[status as usize] += 1;
                continue;
            }
            let bytes = Change::bytes(entry);
            summary.functions[status as usize] += 1;
            summary.bytes.add(bytes);
            summary.instructions.add(Change::instructions(entry));
            let object = summary.objects.entry(entry.item().object()).or_default();
            object.bytes.add(bytes);
            object.differing += usize::from(status != Status::Same);
            if status == Status::Changed {
                changed.push((bytes, entry));
            }
        }
        summary.objects.retain(|name, object| object.differing > 0 && !name.is_empty());
        let by_bytes = Ranking::new(&mut changed, top, |change| change.net() as f64);
        Self { by_bytes, by_percent: Ranking::new(&mut changed, top, Change::percent), ..summary }
    }
}

impl<'a> Ranking<'a> {
    fn new(changed: &mut [(Change, &'a Entry<'a>)], top: usize, growth: impl Fn(Change) -> f64) -> Self {
        let mut largest = |sign: f64| {
            changed.sort_by(|a, b| (sign * growth(b.0)).total_cmp(&(sign * growth(a.0))));
            let largest = changed.iter().take(top).filter(|(change, _)| sign * growth(*change) > 0.0);
            largest.map(|&(_, entry)| entry).collect()
        };
        Self { regressions: largest(1.0), improvements: largest(-1.0) }
    }
}
