//! Deciding which line of one side stands opposite which line of the other.

use std::ops::Range;

use foldhash::HashMap;
use imara_diff::{Algorithm, Diff, Token};

use super::landmarks::{STRETCH, stretches};

/// What a line is, first exactly and then without regard to its targets.
pub type Keys = [u64; 2];

/// Lines are counted from the start of their atom.
#[derive(Default)]
pub struct Alignment {
    /// Whether the sides can differ only in their references.
    pub has_same_shapes: bool,
    /// Whether, besides, each line starts where its partner does.
    pub has_same_layout: bool,
    pub rows: Vec<[Option<u32>; 2]>,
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
        self.rows.clear();
        self.ranks.iter_mut().for_each(Vec::clear);
        self.slides.clear();
        self.settled = 0;
    }

    /// Sets the next `count` lines of each side opposite each other.
    pub fn pair(&mut self, count: u32) {
        let [a, b] = self.next();
        self.rows.extend((0..count).map(|index| [Some(a + index), Some(b + index)]));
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
        let line = |side: usize, index| (index < counts[side]).then_some(next[side] + index);
        self.rows.extend((0..counts[0].max(counts[1])).map(|index| [line(0, index), line(1, index)]));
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
