//! Register allocation: each temp gets one home for its whole life, and those that are used most choose first.
//!
//! A home is a bit in a set of 64: a register, or one of the stack slots that temps share. A temp in a register that
//! calls overwrite is saved around each call that it lives across. The work is bounded by a budget in proportion to the
//! function's size. Once that is spent, long-lived temps get stack slots of their own, which needs no live range.

mod invariants;
mod ranges;

use self::ranges::{Liveness, Range};
use crate::cpu::{Cpu, Description};
use crate::low::{Class, Function, Location, Temp};

const SHARED_SMALL_SLOTS: u64 = 0x000f_ffff << 32;
const SHARED_LARGE_SLOTS: u64 = 0xfff << 52;
/// Steps for each instruction. Ordinary code takes under ten.
const BUDGET: usize = 100;
/// A range costs a step for this many positions.
const POSITIONS_PER_STEP: usize = 16;
/// Saving a callee-saved register costs about as much as this many uses of a stack slot.
const PROLOGUE_COST: f32 = 1.0;
/// A temp that crosses calls so much more seldom than it is used leaves the callee-saved registers to others.
const SELDOM: f32 = 32.0;
const NO_HOME: u8 = u8::MAX;
/// Weights are sorted into this many buckets, two for each doubling.
const BUCKETS: usize = 80;

/// The outcome, besides the function's `locations`.
pub struct Allocation<'a> {
    pub used_callee_saved: u64,
    pub spill_bytes: u64,
    /// Where each register is kept during a call, as for `Location::Spill`.
    pub save_slots: [u32; 32],
    occupancy: &'a Occupancy,
}

impl Allocation<'_> {
    /// The registers that hold something just after an instruction.
    #[inline]
    pub fn live_after(&self, block: usize, position: usize) -> u64 {
        (self.occupancy.at[position] | self.occupancy.throughout[block]) & u64::from(u32::MAX)
    }
}

/// The homes that are taken.
#[derive(Default)]
struct Occupancy {
    /// By position, apart from those taken throughout its block.
    at: Vec<u64>,
    /// By block.
    throughout: Vec<u64>,
    anywhere: Vec<u64>,
}

/// What decides a home.
#[derive(Clone, Copy, Default)]
struct Demand {
    taken: u64,
    weight: f32,
    /// The sum of the frequencies of the calls that it lives across.
    calls: f32,
}

#[derive(Default)]
pub struct Allocator {
    liveness: Liveness,
    occupancy: Occupancy,
    /// By temp.
    homes: Vec<u8>,
    /// For each web's first temp, the next one in its bucket.
    next_in_bucket: Vec<Temp>,
    ranges: Vec<Range>,
    /// The temps of a web, with their ranges' numbers.
    members: Vec<(Temp, std::ops::Range<usize>)>,
}

struct Run<'a> {
    allocator: &'a mut Allocator,
    function: &'a mut Function,
    cpu: &'static Description,
    budget: isize,
    used: u64,
    spill_bytes: u64,
    /// For a register, where it is saved. 0 until it is needed.
    slots: [u32; 64],
}

impl Allocator {
    pub fn run(&mut self, function: &mut Function, cpu: &dyn Cpu) -> Allocation<'_> {
        self.liveness.scan(function);
        let Occupancy { at, throughout, anywhere } = &mut self.occupancy;
        at.clear();
        at.resize(function.instructions.len(), 0);
        cpu.mark_clobbers(function, at);
        throughout.clear();
        throughout.resize(function.blocks.len(), 0);
        anywhere.clear();
        let clobbers =
            |start: u32, end: u32| at[start as usize..end as usize].iter().fold(0, |all, one| all | one);
        anywhere.extend(function.blocks.iter().map(|block| clobbers(block.start, block.end)));
        self.homes.clear();
        self.homes.resize(function.locations.len(), NO_HOME);

        let (buckets, budget) =
            (self.sort_webs(&mut function.locations), (BUDGET * function.instructions.len()) as isize);
        let cpu = cpu.description();
        let used = if function.frame.saves_unused { cpu.callee_saved } else { 0 };
        let mut run = Run { allocator: self, function, cpu, budget, used, spill_bytes: 0, slots: [0; 64] };
        for mut web in buckets.into_iter().rev() {
            while web != Temp::NONE {
                run.allocate_web(web);
                web = run.allocator.next_in_bucket[web.index()];
            }
        }
        run.keep_invariants();
        let Run { used, spill_bytes, slots, .. } = run;
        let save_slots = std::array::from_fn(|register| slots[register]);
        Allocation {
            used_callee_saved: used & cpu.callee_saved,
            spill_bytes,
            save_slots,
            occupancy: &self.occupancy,
        }
    }

    /// The first web of each bucket, from the lightest. Within a bucket, webs keep the order of the code. A needless copy
    /// gets no home, and so is not made.
    fn sort_webs(&mut self, locations: &mut [Location]) -> [Temp; BUCKETS] {
        const LIGHTEST: u32 = (1.0f32 / 4096.0).to_bits() >> 22;
        let summaries = &self.liveness.summaries;
        let mut buckets = [Temp::NONE; BUCKETS];
        self.next_in_bucket.clear();
        self.next_in_bucket.resize(summaries.len(), Temp::NONE);
        for (index, summary) in summaries.iter().enumerate().rev() {
            if summary.is_needless_copy() {
                locations[index] = Location::None;
                continue;
            }
            if !summary.is_mentioned() || summary.web.index() != index {
                continue;
            }
            let (mut weight, mut member) = (summary.weight, summary.next_in_web);
            while member.index() != index {
                weight += summaries[member.index()].weight;
                member = summaries[member.index()].next_in_web;
            }
            let bucket = ((weight.to_bits() >> 22).saturating_sub(LIGHTEST) as usize).min(BUCKETS - 1);
            self.next_in_bucket[index] = std::mem::replace(&mut buckets[bucket], Temp(index as u32));
        }
        buckets
    }
}

impl Run<'_> {
    /// Looks for one home that the whole web can have, so that its edges copy nothing. Temps that are live together, or
    /// that cannot have it, then choose for themselves.
    #[inline]
    fn allocate_web(&mut self, first: Temp) {
        let summary = &self.allocator.liveness.summaries[first.index()];
        let Location::Unallocated(class) = self.function.locations[first.index()] else { return };
        if let Some(range) = summary.local_range().filter(|_| summary.next_in_web == first) {
            self.allocate(first, class, &[range], 0);
            return;
        }
        let (mut ranges, mut members) =
            (std::mem::take(&mut self.allocator.ranges), std::mem::take(&mut self.allocator.members));
        let (mut weight, mut member, mut wanted) = (0.0, first, 0);
        loop {
            let (start, liveness) = (ranges.len(), &mut self.allocator.liveness);
            let summary = liveness.summaries[member.index()];
            if liveness.find_ranges(self.function, member, &mut ranges, &mut self.budget) {
                members.push((member, start..ranges.len()));
                (weight, wanted) = (weight + summary.weight, wanted | u64::from(summary.wanted));
            } else {
                ranges.truncate(start);
                self.give_own_slot(member, class);
            }
            member = summary.next_in_web;
            if member == first {
                break;
            }
        }
        let mut shared = 0;
        if members.len() > 1 {
            shared = self.demand(&ranges, weight).map_or(0, |demand| self.choose(class, demand, wanted));
            let weight = |temp: Temp| self.allocator.liveness.summaries[temp.index()].weight;
            members.sort_unstable_by(|a, b| weight(b.0).total_cmp(&weight(a.0)));
        }
        for (member, own) in members.drain(..) {
            let home = self.allocate(member, class, &ranges[own], shared);
            if shared == 0 {
                shared = home.unwrap_or(0);
            }
        }
        ranges.clear();
        (self.allocator.ranges, self.allocator.members) = (ranges, members);
    }

    /// `None` if the budget is spent.
    #[inline(always)]
    fn demand(&mut self, ranges: &[Range], weight: f32) -> Option<Demand> {
        let (occupancy, calls_before) = (&self.allocator.occupancy, &self.allocator.liveness.calls_before);
        let mut demand = Demand { weight, ..Demand::default() };
        for &Range { block, start, end } in ranges {
            let (whole, positions) = (&self.function.blocks[block as usize], start as usize..end as usize);
            if start == whole.start && end == whole.end {
                demand.taken |= occupancy.anywhere[block as usize];
            } else {
                let steps = (positions.len() / POSITIONS_PER_STEP) as isize;
                if steps > self.budget.max(0) {
                    return None;
                }
                self.budget -= steps;
                demand.taken |= occupancy.throughout[block as usize];
                demand.taken |= occupancy.at[positions.clone()].iter().fold(0, |all, one| all | one);
            }
            demand.calls +=
                whole.frequency * (calls_before[positions.end] - calls_before[positions.start + 1]) as f32;
        }
        Some(demand)
    }

    /// The best free home, as a set of one. It is empty if there is none.
    #[inline(always)]
    fn choose(&self, class: Class, demand: Demand, wanted: u64) -> u64 {
        let (registers, slots) = match class {
            Class::Int => (self.cpu.int_registers, SHARED_SMALL_SLOTS),
            Class::Vector => (self.cpu.vector_registers, SHARED_LARGE_SLOTS),
            Class::Memory => (0, SHARED_LARGE_SLOTS),
        };
        let (free, slots) = (registers & !demand.taken, slots & !demand.taken);
        let (volatile, kept) = (free & !self.cpu.callee_saved, free & self.cpu.callee_saved);
        let (paid_for, unused) = (kept & self.used, if demand.weight > PROLOGUE_COST { kept } else { 0 });
        let saving = 2.0 * demand.calls;
        let choices = if demand.calls == 0.0 {
            [(volatile | paid_for) & wanted, volatile, paid_for, unused]
        } else if self.function.frame.is_entered_twice {
            return 0;
        } else if saving * SELDOM < demand.weight {
            [volatile, paid_for, unused, 0]
        } else {
            let volatile = if saving < demand.weight { volatile } else { 0 };
            [paid_for, if saving < PROLOGUE_COST { volatile } else { 0 }, unused, volatile]
        };
        let choice = choices.into_iter().find(|&choice| choice != 0).unwrap_or(slots);
        if choice & wanted != 0 {
            1 << (choice & wanted).trailing_zeros()
        } else if choice == volatile && demand.calls != 0.0 && choice != 0 {
            // Arguments and short-lived temps want the low ones.
            1 << choice.ilog2()
        } else {
            choice & choice.wrapping_neg()
        }
    }

    /// Gives `temp` the home `shared` if that is free. `None` if it got a slot of its own.
    #[inline(always)]
    fn allocate(&mut self, temp: Temp, class: Class, ranges: &[Range], shared: u64) -> Option<u64> {
        let summary = &self.allocator.liveness.summaries[temp.index()];
        let home_of = |temp: Temp| 1u64.checked_shl(self.allocator.homes[temp.index()].into()).unwrap_or(0);
        let wanted = u64::from(summary.wanted) | home_of(summary.related[0]) | home_of(summary.related[1]);
        let demand = self.demand(ranges, summary.weight);
        let home = demand.map_or(0, |demand| match shared & !demand.taken {
            free if free != 0 && !self.function.frame.is_entered_twice => free,
            _ => self.choose(class, demand, wanted),
        });
        let Some(demand) = demand.filter(|_| home != 0) else {
            self.give_own_slot(temp, class);
            return None;
        };
        let occupancy = &mut self.allocator.occupancy;
        for &Range { block, start, end } in ranges {
            let whole = &self.function.blocks[block as usize];
            occupancy.anywhere[block as usize] |= home;
            if start == whole.start && end == whole.end {
                occupancy.throughout[block as usize] |= home;
            } else {
                occupancy.at[start as usize..end as usize].iter_mut().for_each(|taken| *taken |= home);
            }
        }
        let number = home.trailing_zeros() as usize;
        let needs_slot = number >= 32 || demand.calls != 0.0 && home & self.cpu.callee_saved == 0;
        if needs_slot && self.slots[number] == 0 {
            self.slots[number] = self.new_slot(class);
        }
        (self.used, self.allocator.homes[temp.index()]) = (self.used | home, number as u8);
        self.function.locations[temp.index()] = if number < 32 {
            Location::Register(number as u8)
        } else {
            Location::Spill(class, self.slots[number])
        };
        Some(home)
    }

    #[cold]
    fn give_own_slot(&mut self, temp: Temp, class: Class) {
        self.function.locations[temp.index()] = Location::Spill(class, self.new_slot(class));
    }

    /// The encoder refuses a frame that has grown too large.
    fn new_slot(&mut self, class: Class) -> u32 {
        let size = if class == Class::Int { 8 } else { 16 << u8::from(self.function.frame.has_wide_parts) };
        self.spill_bytes = (self.spill_bytes + size).next_multiple_of(size);
        self.spill_bytes as u32
    }
}
