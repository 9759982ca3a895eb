//! Dividing two long listings into short stretches, since the time to align them grows faster than their length.

use foldhash::{HashMap, HashMapExt};

use crate::disasm::unit::digest;

/// The most lines, of both sides together, that are aligned at once.
pub const STRETCH: u32 = 2048;
/// How many lines in a row make a landmark. Single lines recur too often.
const RUN: usize = 12;
/// Landmarks closer than this would only hem in the alignment.
const SPACING: u32 = 64;

/// Where the stretches end on each side, in order. The last is the end of both.
pub fn stretches(lines: [&[u64]; 2]) -> Vec<[u32; 2]> {
    let ends = lines.map(|lines| lines.len() as u32);
    let prefix = lines[0].iter().zip(lines[1]).take_while(|(a, b)| a == b).count();
    let rest = lines.map(|lines| &lines[prefix..]);
    let suffix = rest[0].iter().rev().zip(rest[1].iter().rev()).take_while(|(a, b)| a == b).count();
    let middle = rest.map(|rest| &rest[..rest.len() - suffix]);

    let mut stretches = vec![[prefix as u32; 2]];
    let landmarks = in_order(unique_runs(middle)).into_iter().map(|mark| mark.map(|at| at + prefix as u32));
    for (mark, is_needed) in
        landmarks.map(|mark| (mark, false)).chain([(ends.map(|end| end - suffix as u32), true)])
    {
        let last = stretches[stretches.len() - 1];
        let counts = [0, 1].map(|side| u64::from(mark[side] - last[side]));
        if is_needed || counts[0] + counts[1] >= SPACING.into() {
            // With nothing to go by, each side is divided evenly.
            let parts = (counts[0] + counts[1]).div_ceil(STRETCH.into());
            stretches.extend(
                (1..=parts).map(|part| [0, 1].map(|side| last[side] + (counts[side] * part / parts) as u32)),
            );
        }
    }
    stretches.push(ends);
    stretches
}

/// The middle of some of the runs that each side has exactly once, in the order of the first side.
fn unique_runs(lines: [&[u64]; 2]) -> Vec<[u32; 2]> {
    const ABSENT: u32 = u32::MAX;
    const REPEATED: u32 = u32::MAX - 1;
    // Both sides pick the same eighth of the runs, by a few of their lines.
    let runs = lines.map(|lines| {
        let is_picked =
            |run: &[u64]| (run[0] ^ run[1] >> 3 ^ run[RUN / 2] >> 6 ^ run[RUN - 1] >> 9).is_multiple_of(8);
        let picked = (0..).zip(lines.windows(RUN)).filter(|(_, run)| is_picked(run));
        picked.map(|(at, run)| (at, digest(run))).collect::<Vec<(u32, u64)>>()
    });
    let mut places = HashMap::<u64, [u32; 2]>::with_capacity(runs[0].len());
    for (side, runs) in runs.iter().enumerate() {
        for &(at, run) in runs {
            let place = &mut places.entry(run).or_insert([ABSENT; 2])[side];
            *place = if *place == ABSENT { at } else { REPEATED };
        }
    }
    let unique =
        runs[0].iter().map(|(_, run)| places[run]).filter(|place| place.iter().all(|&at| at < REPEATED));
    unique.map(|place| place.map(|at| at + RUN as u32 / 2)).collect()
}

/// The most of the `marks` that are also in order on the second side.
fn in_order(marks: Vec<[u32; 2]>) -> Vec<[u32; 2]> {
    // The mark that ends the best chain of each length, and the one before each mark in its chain.
    let (mut tails, mut previous) = (Vec::<usize>::new(), Vec::with_capacity(marks.len()));
    for (index, mark) in marks.iter().enumerate() {
        let length = tails.partition_point(|&tail| marks[tail][1] < mark[1]);
        previous.push(length.checked_sub(1).map(|before| tails[before]));
        match tails.get_mut(length) {
            Some(tail) => *tail = index,
            None => tails.push(index),
        }
    }
    let chain = std::iter::successors(tails.last().copied(), |&index| previous[index]);
    let mut chain: Vec<_> = chain.map(|index| marks[index]).collect();
    chain.reverse();
    chain
}
