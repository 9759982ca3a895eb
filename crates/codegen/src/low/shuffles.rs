//! Moving the bytes of vectors about, in few instructions where the pattern is a common one.

use smallvec::SmallVec;

use super::VectorOp::*;
use super::{Builder, Mode, Temp};

/// For each byte of a result, the number of a byte in the sources, unless any will do.
type Pattern = [Option<usize>; 16];

/// Also gives the sources that it uses, in the order in which it numbers them. Each has 16 bytes.
fn pattern_of<T: PartialEq>(
    lane: Mode,
    picks: &[Option<usize>],
    source: impl Fn(usize) -> T,
) -> (Pattern, SmallVec<[T; 16]>) {
    let (size, mut used) = (lane.bits() as usize / 8, SmallVec::new());
    let pattern = std::array::from_fn(|at| {
        let byte = (*picks.get(at / size)?)? * size + at % size;
        let number = used.iter().position(|it| *it == source(byte / 16)).unwrap_or_else(|| {
            used.push(source(byte / 16));
            used.len() - 1
        });
        Some(16 * number + byte % 16)
    });
    (pattern, used)
}

fn follows(pattern: &Pattern, source_of: impl Fn(usize) -> usize) -> bool {
    pattern.iter().enumerate().all(|(at, source)| source.is_none_or(|source| source == source_of(at)))
}

/// The same for `N` lanes, if it moves those whole.
fn in_lanes<const N: usize>(pattern: &Pattern) -> Option<[Option<usize>; N]> {
    let (size, mut lanes) = (16 / N, [None; N]);
    for (at, source) in pattern.iter().enumerate() {
        let Some(source) = source else { continue };
        if source % size != at % size || *lanes[at / size].get_or_insert(source / size) != source / size {
            return None;
        }
    }
    Some(lanes)
}

/// The group of four that all these lanes come from.
fn one_group(lanes: &[Option<usize>]) -> Option<usize> {
    let mut groups = lanes.iter().flatten().map(|lane| lane / 4);
    let first = groups.next().unwrap_or(0);
    groups.all(|group| group == first).then_some(first)
}

const IN_PLACE: i32 = 0b11_10_01_00;

/// As `Permute` takes four lanes.
fn selector(lanes: &[Option<usize>]) -> i32 {
    lanes.iter().enumerate().map(|(at, lane)| (lane.unwrap_or(at) % 4) << (2 * at)).sum::<usize>() as i32
}

fn bytes_where(holds: impl Fn(usize) -> bool) -> u128 {
    u128::from_le_bytes(std::array::from_fn(|at| if holds(at) { 0xff } else { 0 }))
}

impl Builder<'_> {
    /// One part, of the lanes that `picks` numbers across all the `sources`.
    pub fn shuffle(&mut self, lane: Mode, sources: &[Temp], picks: &[Option<usize>]) -> Temp {
        let (pattern, used) = pattern_of(lane, picks, |part| sources[part]);
        self.shuffle_bytes(&used, &pattern)
    }

    /// The same in wide parts, if both halves of the result take their lanes in the same way.
    pub fn shuffle_wide(&mut self, lane: Mode, sources: &[Temp], picks: &[Option<usize>]) -> Option<Temp> {
        let (lower, upper) = picks.split_at(picks.len() / 2);
        let [(pattern, lower), (other, upper)] =
            [lower, upper].map(|picks| pattern_of(lane, picks, |half| half));
        if pattern != other {
            return None;
        }
        let gather = |(lower, upper): (usize, usize)| match [lower, upper].map(|half| sources[half / 2]) {
            [part, other] if part == other && (lower % 2, upper % 2) == (0, 1) => part,
            [a, b] => {
                let selector = (2 + upper % 2) << 4 | (lower % 2);
                self.vector_with(PermuteHalves, Mode::I64, [a, b, Temp::NONE], selector as i32)
            }
        };
        let gathered: SmallVec<[Temp; 4]> = lower.into_iter().zip(upper).map(gather).collect();
        Some(self.shuffle_bytes(&gathered, &pattern))
    }

    fn shuffle_bytes(&mut self, sources: &[Temp], pattern: &Pattern) -> Temp {
        let common = match *sources {
            [] => return self.literal(0),
            [a] => return self.permute(a, pattern),
            [a, b] => self.common_shuffle(a, b, pattern),
            _ => None,
        };
        common.unwrap_or_else(|| {
            let (first, second) = sources.split_at(sources.len() / 2);
            let border = 16 * first.len();
            let halves = [
                self.shuffle_bytes(first, &pattern.map(|byte| byte.filter(|&byte| byte < border))),
                self.shuffle_bytes(second, &pattern.map(|byte| byte?.checked_sub(border))),
            ];
            let is_first = |at: usize| pattern[at].is_some_and(|byte| byte < border);
            let merged =
                std::array::from_fn(|at| pattern[at].map(|_| if is_first(at) { at } else { 16 + at }));
            self.common_shuffle(halves[0], halves[1], &merged).unwrap_or_else(|| {
                let masks = [bytes_where(is_first), !bytes_where(is_first)].map(|mask| self.literal(mask));
                let [a, b] = [0, 1].map(|half| self.bitwise(And, halves[half], masks[half]));
                self.bitwise(Or, a, b)
            })
        })
    }

    /// `second` is where `b`'s bytes start in the pattern.
    fn interleaving(&mut self, a: Temp, b: Temp, second: usize, pattern: &Pattern) -> Option<Temp> {
        for lane in [Mode::I64, Mode::I32, Mode::I16, Mode::I8] {
            let size = lane.bits() as usize / 8;
            for (op, start) in [(InterleaveLower, 0), (InterleaveUpper, 8)] {
                if follows(pattern, |at| start + at / size % 2 * second + at / size / 2 * size + at % size) {
                    return Some(self.vector(op, lane, a, b));
                }
            }
        }
        None
    }

    /// Every other lane of 8 or 16 bits.
    fn deinterleaving(&mut self, sources: &[Temp], pattern: &Pattern) -> Option<Temp> {
        let choices = [(Mode::I16, 1, 0), (Mode::I16, 1, 1), (Mode::I32, 2, 0), (Mode::I32, 2, 2)];
        let (wide, _, start) = choices
            .into_iter()
            .find(|&(_, size, start)| follows(pattern, |at| start + at / size * 2 * size + at % size))?;
        let halves: SmallVec<[Temp; 2]> =
            sources.iter().map(|&source| self.half_of_lanes(wide, source, start != 0)).collect();
        Some(self.join_halves(wide, halves[0], halves[halves.len() - 1]))
    }

    fn common_shuffle(&mut self, a: Temp, b: Temp, pattern: &Pattern) -> Option<Temp> {
        if let Some(lanes) = in_lanes::<4>(pattern)
            && let (Some(lower), Some(upper)) = (one_group(&lanes[..2]), one_group(&lanes[2..]))
        {
            let inputs = [[a, b][lower], [a, b][upper], Temp::NONE];
            return Some(self.vector_with(PermuteTwo, Mode::I32, inputs, selector(&lanes)));
        }
        self.interleaving(a, b, 16, pattern).or_else(|| self.deinterleaving(&[a, b], pattern))
    }

    fn permute(&mut self, a: Temp, pattern: &Pattern) -> Temp {
        if let Some(known) = self.known_vector(a).map(u128::to_le_bytes) {
            return self.literal(u128::from_le_bytes(pattern.map(|byte| known[byte.unwrap_or(0)])));
        }
        let distance_at = |at: usize| pattern[at].map(|byte| byte as i32 - at as i32);
        let mut distances: SmallVec<[i32; 16]> = (0..16).filter_map(distance_at).collect();
        distances.sort_unstable();
        distances.dedup();
        if let Some(lanes) = in_lanes::<4>(pattern) {
            return self.permute_four(Permute, Mode::I32, a, selector(&lanes));
        }
        if let [distance] = distances[..] {
            return self.move_bytes_down(a, distance);
        }
        if self.has_vector_op(PermuteBytes, Mode::I8) {
            let table = self.literal(u128::from_le_bytes(pattern.map(|byte| byte.unwrap_or(0) as u8)));
            return self.vector(PermuteBytes, Mode::I8, a, table);
        }
        let common = self.interleaving(a, a, 0, pattern).or_else(|| self.permute_words(a, pattern));
        if let Some(result) = common.or_else(|| self.deinterleaving(&[a], pattern)) {
            return result;
        }
        let first = pattern.iter().flatten().next().copied().unwrap_or(0);
        if follows(pattern, |_| first) {
            let doubled =
                self.vector(if first < 8 { InterleaveLower } else { InterleaveUpper }, Mode::I8, a, a);
            return self.shuffle(Mode::I16, &[doubled], &[Some(first % 8); 8]);
        }
        let swapped = std::array::from_fn(|at| pattern[at ^ 1]);
        if in_lanes::<8>(&swapped).is_some() {
            let words = self.permute(a, &swapped);
            let [up, down] = [Shl, LShr].map(|op| self.vector_shift(op, Mode::I16, words, 8));
            return self.bitwise(Or, up, down);
        }
        // The bytes that move equally far move together.
        let mut result = Temp::NONE;
        for distance in distances {
            let moved = self.move_bytes_down(a, distance);
            let mask = self.literal(bytes_where(|at| distance_at(at) == Some(distance)));
            let own = self.bitwise(And, moved, mask);
            result = if result == Temp::NONE { own } else { self.bitwise(Or, result, own) };
        }
        result
    }

    fn permute_four(&mut self, op: super::VectorOp, lane: Mode, a: Temp, selector: i32) -> Temp {
        if selector == IN_PLACE { a } else { self.vector_unary(op, lane, a, selector) }
    }

    /// Lanes of 16 bits, if each half of the result takes from one half of the source.
    fn permute_words(&mut self, a: Temp, pattern: &Pattern) -> Option<Temp> {
        let words = in_lanes::<8>(pattern)?;
        let groups = [one_group(&words[..4])?, one_group(&words[4..])?];
        let halves = [0, 1, 2, 3]
            .map(|at| words[at / 2 * 4..][..4].iter().flatten().next().map(|_| 2 * groups[at / 2] + at % 2));
        let placed = self.permute_four(Permute, Mode::I32, a, selector(&halves));
        let lower = self.permute_four(Permute, Mode::I16, placed, selector(&words[..4]));
        Some(self.permute_four(PermuteUpper, Mode::I16, lower, selector(&words[4..])))
    }

    pub fn move_bytes_down(&mut self, a: Temp, distance: i32) -> Temp {
        let op = if distance < 0 { BytesUp } else { BytesDown };
        if distance == 0 { a } else { self.vector_shift(op, Mode::I8, a, distance.unsigned_abs()) }
    }

    /// The lower or upper half of each `I16` or `I32`, extended so that `join_halves` does not clamp it.
    pub(super) fn half_of_lanes(&mut self, wide: Mode, a: Temp, is_upper: bool) -> Temp {
        match (wide, is_upper) {
            (Mode::I16, false) => self.bitwise_with(And, wide, a, 0xff),
            (Mode::I16, true) => self.vector_shift(LShr, wide, a, 8),
            _ => {
                let raised = if is_upper { a } else { self.vector_shift(Shl, wide, a, 16) };
                self.vector_shift(AShr, wide, raised, 16)
            }
        }
    }

    pub(super) fn join_halves(&mut self, wide: Mode, a: Temp, b: Temp) -> Temp {
        self.vector(if wide == Mode::I16 { NarrowToUnsigned } else { Narrow }, wide, a, b)
    }
}
