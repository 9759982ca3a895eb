//! Totals.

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
    /// The functions that grew most, and those that shrank most.
    pub regressions: Vec<&'a Entry<'a>>,
    pub improvements: Vec<&'a Entry<'a>>,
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
            (a, net) => write!(f, "{a} -> {} ({net:+}, {:+.1}%)", self.b, 100.0 * net as f64 / a as f64),
        }
    }
}

impl<'a> Summary<'a> {
    pub fn new(entries: &'a [Entry<'a>], top: usize) -> Self {
        let mut summary = Self::default();
        let mut resized = Vec::new();
        for entry in entries {
            if !entry.item().is_function() {
                summary.data[entry.status() as usize] += 1;
                continue;
            }
            summary.functions[entry.status() as usize] += 1;
            summary.bytes.add(Change::bytes(entry));
            summary.instructions.add(Change::instructions(entry));
            if entry.status() != Status::Same {
                resized.push((Change::bytes(entry).net(), entry));
            }
        }
        let mut largest = |sign: i128| {
            resized.sort_by_key(|(net, _)| -sign * net);
            resized
                .iter()
                .take(top)
                .filter(|(net, _)| net.signum() == sign)
                .map(|&(_, entry)| entry)
                .collect()
        };
        Self { regressions: largest(1), improvements: largest(-1), ..summary }
    }
}
