//! Deciding which line of one side stands opposite which line of the other.

use std::ops::Range;

use foldhash::HashMap;
use imara_diff::{Algorithm, Diff, Token};

use super::landmarks::{STRETCH, stretches};
use crate::disasm::unit::{Atom, Unit};

/// What a line is, first exactly and then without regard to its targets.
pub type Keys = [u64; 2];

/// Lines are counted from the start of their atom.
#[derive(Default)]
pub struct Alignment {
    /// Whether the sides can differ only in their references.
    pub has_same_shapes: bool,
    /// Whether, besides, each line starts where its partner does. Then nothing else is filled in.
    pub has_same_layout: bool,
    pub indexes: [LineIndex; 2],
    /// Lines that stand side by side. Where one side has more, the last of them stand alone.
    runs: Vec<[Range<u32>; 2]>,
    /// For each line, how many settled pairs come before it. Two branches agree if their targets' ranks do, so an
    /// inserted line belongs to the pair after it. Where nothing is inserted, every line has a rank of its own.
    ranks: [Vec<u32>; 2],
    /// Insertions into a run of like lines, which could as well stand earlier: the side, the first rank that they
    /// could stand at, and their lines.
    slides: Vec<(usize, u32, Range<u32>)>,
    settled: u32,
}

impl Alignment {
    pub fn clear(&mut self) {
        self.runs.clear();
        self.ranks.iter_mut().for_each(Vec::clear);
        self.slides.clear();
        self.settled = 0;
    }

    /// Which lines stand opposite each other, given that the first side has `count`.
    pub fn rows(&self, count: u32) -> impl Iterator<Item = [Option<u32>; 2]> {
        let whole = self.has_same_layout.then_some([0..count, 0..count]);
        whole
            .into_iter()
            .chain(self.runs.iter().cloned())
            .flat_map(|[mut a, mut b]| (0..a.len().max(b.len())).map(move |_| [a.next(), b.next()]))
    }

    /// Sets the next `count` lines of each side opposite each other.
    pub fn pair(&mut self, count: u32) {
        let [a, b] = self.next();
        self.runs.push([a..a + count, b..b + count]);
        self.ranks.iter_mut().for_each(|ranks| ranks.extend(self.settled..self.settled + count));
        self.settled += count;
    }

    fn next(&self) -> [u32; 2] {
        self.ranks.each_ref().map(|ranks| ranks.len() as u32)
    }

    /// Adds lines that have nothing in common, but for their place.
    fn replace(&mut self, counts: [u32; 2], keys: [&[Keys]; 2]) {
        if counts[0] == counts[1] {
            return self.pair(counts[0]);
        }
        let next = self.next();
        if let Some(side) = [0, 1].into_iter().find(|&side| counts[1 - side] == 0) {
            let (start, count) = (next[side], counts[side]);
            let earliest = self.slides.last().map_or(0, |slide| self.ranks[slide.0][slide.2.start as usize]);
            let repeats = |&back: &u32| {
                keys[side][(start - back) as usize] == keys[side][(start + count - back) as usize]
            };
            let room = (1..=self.settled - earliest).take_while(repeats).count() as u32;
            self.slides.push((side, self.settled - room, start..start + count));
        }
        self.runs.push([0, 1].map(|side| next[side]..next[side] + counts[side]));
        for (ranks, count) in self.ranks.iter_mut().zip(counts) {
            ranks.extend(std::iter::repeat_n(self.settled, count as usize));
        }
    }

    /// Whether two lines are the same place.
    pub fn corresponds(&self, lines: [u32; 2]) -> bool {
        let ranks = [0, 1].map(|side| self.ranks[side][lines[side] as usize]);
        let last = self.slides.partition_point(|slide| slide.1 <= ranks[0].min(ranks[1])).checked_sub(1);
        ranks[0] == ranks[1]
            || last.is_some_and(|last| {
                let (side, _, inserted) = &self.slides[last];
                let rank = self.ranks[*side][inserted.start as usize];
                let short = ranks[1 - side];
                short <= rank && lines[*side] + rank == inserted.end + short
            })
    }
}

/// Finds the line that a branch leads to without a search.
#[derive(Default)]
pub struct LineIndex {
    /// For each 32 bytes, how many lines start before them, and a bit for each that starts among them.
    blocks: Vec<(u32, u32)>,
}

impl LineIndex {
    pub fn fill(&mut self, unit: &Unit<'_>, atom: &Atom) {
        self.blocks.clear();
        self.blocks.resize(unit.bytes(atom).len() / 32 + 1, (0, 0));
        for offset in atom.lines.clone().map(|line| unit.offset(line)) {
            self.blocks[offset as usize / 32].1 |= 1 << (offset % 32);
        }
        let mut count = 0;
        for (before, starts) in &mut self.blocks {
            *before = count;
            count += starts.count_ones();
        }
    }

    /// The line that holds `offset`, counted from the atom's first.
    pub fn line_at(&self, offset: u32) -> u32 {
        let (before, starts) = self.blocks[offset as usize / 32];
        before + (starts << (31 - offset % 32)).count_ones() - 1
    }
}

#[derive(Default)]
pub struct Aligner {
    tokens: [Vec<Token>; 2],
    interned: HashMap<u64, Token>,
    diff: Diff,
}

impl Aligner {
    pub fn align(&mut self, keys: [&[Keys]; 2], alignment: &mut Alignment) {
        let ends = keys.map(|keys| keys.len() as u32);
        if ends[0].saturating_add(ends[1]) <= STRETCH {
            return self.align_by(0, keys, ends, alignment);
        }
        let exact = keys.map(|keys| keys.iter().map(|keys| keys[0]).collect::<Vec<_>>());
        for ends in stretches([&exact[0], &exact[1]]) {
            self.align_by(0, keys, ends, alignment);
        }
    }

    /// Aligns up to the lines `ends` by one key, and what that leaves over by the next.
    fn align_by(&mut self, level: usize, keys: [&[Keys]; 2], ends: [u32; 2], alignment: &mut Alignment) {
        let starts = alignment.next();
        let counts = [0, 1].map(|side| ends[side] - starts[side]);
        let own = [0, 1].map(|side| &keys[side][starts[side] as usize..ends[side] as usize]);
        if level == 2 || counts.contains(&0) || counts == [1, 1] {
            return alignment.replace(counts, keys);
        }
        // Clearing takes time in proportion to the most that the table ever held.
        self.interned.clear();
        self.interned.shrink_to(4 * (counts[0] + counts[1]) as usize + 512);
        for (tokens, own) in self.tokens.iter_mut().zip(own) {
            tokens.clear();
            tokens.extend(own.iter().map(|keys| {
                let fresh = Token(self.interned.len() as u32);
                *self.interned.entry(keys[level]).or_insert(fresh)
            }));
        }
        self.diff.compute_with(
            Algorithm::Myers,
            &self.tokens[0],
            &self.tokens[1],
            self.interned.len() as u32,
        );
        let hunks: Vec<_> = self.diff.hunks().collect();
        for hunk in hunks {
            alignment.pair(starts[0] + hunk.before.start - alignment.next()[0]);
            self.align_by(
                level + 1,
                keys,
                [starts[0] + hunk.before.end, starts[1] + hunk.after.end],
                alignment,
            );
        }
        alignment.pair(ends[0] - alignment.next()[0]);
    }
}
