//! Where each temp is live.
//!
//! A position is an instruction's number, and stands for the moment just after it. So an input that is used for the
//! last time may share a register with the result.

use crate::cpu::Place;
use crate::low::{Function, Location, Op, READS_VARIABLE, Temp};

pub const NONE: u32 = u32::MAX;

/// The positions from `start` up to `end`, all in one block.
#[derive(Clone, Copy)]
pub struct Range {
    pub block: u32,
    pub start: u32,
    pub end: u32,
}

/// A temp's mentions in one block. It is live from the first to the last.
#[derive(Clone, Copy)]
struct Mentions {
    range: Range,
    /// The first is a use, so the value comes from a predecessor.
    is_live_in: bool,
    /// A list through `Liveness::earlier`.
    next: u32,
}

#[derive(Clone, Copy)]
pub struct Summary {
    newest: Mentions,
    /// The sum of its mentions' frequencies.
    pub weight: f32,
    /// Temps with which sharing a register would save a move.
    pub related: [Temp; 2],
    /// A register that it must be moved to or from, as a set.
    pub wanted: u32,
    /// Temps that edges copy to one another form a web: a circular list, and a union-find tree.
    pub next_in_web: Temp,
    pub web: Temp,
    /// The position that set it last, so far.
    set_at: u32,
    /// It is a copy of the variable `related[0]`.
    is_copy: bool,
    is_used: bool,
}

impl Summary {
    #[inline]
    pub fn is_mentioned(&self) -> bool {
        self.newest.range.block != NONE
    }

    /// Whether all its users read the variable that it copies.
    #[inline]
    pub fn is_needless_copy(&self) -> bool {
        self.is_copy && !self.is_used
    }

    /// Its one range, if it never leaves its block.
    #[inline]
    pub fn local_range(&self) -> Option<Range> {
        (self.newest.next == NONE && !self.newest.is_live_in).then_some(self.newest.range)
    }
}

#[derive(Default)]
pub struct Liveness {
    pub summaries: Vec<Summary>,
    earlier: Vec<Mentions>,
    /// For each position, how many calls there are before it.
    pub calls_before: Vec<u32>,
    /// For each block, a list through `links`; and the last temp to reach it, with the number of its range there.
    blocks: Vec<(u32, Temp, u32)>,
    /// A predecessor, and the next link.
    links: Vec<(u32, u32)>,
    pending: Vec<u32>,
}

/// What stays the same throughout a block.
#[derive(Clone, Copy)]
struct Site {
    block: u32,
    start: u32,
    frequency: f32,
}

impl Liveness {
    /// It also lets users read a variable in place of its copy.
    pub fn scan(&mut self, function: &mut Function) {
        self.summaries.clear();
        self.summaries.extend((0..function.locations.len() as u32).map(|temp| Summary {
            newest: Mentions {
                range: Range { block: NONE, start: 0, end: 0 },
                is_live_in: false,
                next: NONE,
            },
            weight: 0.0,
            related: [Temp::NONE; 2],
            wanted: 0,
            next_in_web: Temp(temp),
            web: Temp(temp),
            set_at: 0,
            is_copy: false,
            is_used: false,
        }));
        self.earlier.clear();
        self.calls_before.clear();
        self.calls_before.resize(function.instructions.len() + 1, 0);
        self.links.clear();
        self.blocks.clear();
        self.blocks.resize(function.blocks.len(), (NONE, Temp::NONE, 0));
        let (mut start, mut calls) = (0, 0);
        while let Some(&label) = function.instructions.get(start) {
            let block = function.blocks[label.extra as usize];
            let site = Site { block: label.extra as u32, start: block.start, frequency: block.frequency };
            for &parameter in block.parameters.of(&function.parameters) {
                self.mention(&function.locations, site, parameter, block.start, false);
            }
            self.calls_before[start + 1] = calls;
            for position in block.start + 1..block.end {
                calls += u32::from(self.scan_instruction(function, site, position));
                self.calls_before[position as usize + 1] = calls;
            }
            self.scan_edges(function, site);
            start = block.end as usize;
        }
    }

    /// Gives whether it is a call.
    #[inline(always)]
    fn scan_instruction(&mut self, function: &mut Function, site: Site, position: u32) -> bool {
        let Function { instructions, locations, calls, passed, .. } = function;
        let instruction = &mut instructions[position as usize];
        for input in &mut instruction.inputs {
            if *input != Temp::NONE {
                *input = self.original(site, *input);
                self.mention(locations, site, *input, position, true);
            }
        }
        let (result, first) = (instruction.result, instruction.inputs[0]);
        if result != Temp::NONE {
            self.mention(locations, site, result, position, false);
            let summary = &mut self.summaries[result.index()];
            (summary.related[0], summary.set_at) = (first, position);
            summary.is_copy = matches!(instruction.op, Op::Move) && instruction.extra == READS_VARIABLE;
            self.summaries[first.index()].related[1] = result;
            return matches!(instruction.op, Op::ThreadAddress);
        }
        if let Op::Enter | Op::Call | Op::TailCall | Op::Return = instruction.op {
            let call = &calls[instruction.extra as usize];
            for (parts, is_use) in [(call.arguments, true), (call.results, false)] {
                for part in &mut passed[parts.range()] {
                    part.temp = self.original(site, part.temp);
                    self.mention(locations, site, part.temp, position, is_use);
                    if let Place::Register(register) = part.place {
                        self.summaries[part.temp.index()].wanted |= 1 << register;
                    }
                }
            }
        }
        matches!(instruction.op, Op::Call)
    }

    /// The variable that `temp` was copied from in this block, if that has not been set since; or else `temp`.
    #[inline(always)]
    fn original(&self, site: Site, temp: Temp) -> Temp {
        let &Summary { is_copy, set_at, related: [variable, _], .. } = &self.summaries[temp.index()];
        let is_current = is_copy && set_at >= site.start && self.summaries[variable.index()].set_at < set_at;
        if is_current { variable } else { temp }
    }

    fn scan_edges(&mut self, function: &Function, site: Site) {
        let block = &function.blocks[site.block as usize];
        for edge in block.edges.of(&function.edges) {
            let next = std::mem::replace(&mut self.blocks[edge.block as usize].0, self.links.len() as u32);
            self.links.push((site.block, next));
            for copy in edge.copies.of(&function.copies) {
                self.mention(&function.locations, site, copy.from, block.end, true);
                if function.locations[copy.from.index()] == function.locations[copy.to.index()] {
                    self.join_webs(copy.from, copy.to);
                }
            }
        }
    }

    #[inline(always)]
    fn mention(&mut self, locations: &[Location], site: Site, temp: Temp, position: u32, is_use: bool) {
        if !matches!(locations[temp.index()], Location::Unallocated(_)) {
            return;
        }
        let summary = &mut self.summaries[temp.index()];
        let end = position + u32::from(!is_use);
        summary.is_used |= is_use;
        summary.weight += site.frequency;
        if summary.newest.range.block == site.block {
            summary.newest.range.end = end;
            return;
        }
        let mut next = NONE;
        if summary.is_mentioned() {
            next = self.earlier.len() as u32;
            self.earlier.push(summary.newest);
        }
        let range = Range { block: site.block, start: if is_use { site.start } else { position }, end };
        summary.newest = Mentions { range, is_live_in: is_use, next };
    }

    /// One for each edge.
    pub fn predecessors(&self, block: u32) -> impl Iterator<Item = u32> {
        let link = |number: u32| self.links.get(number as usize);
        std::iter::successors(link(self.blocks[block as usize].0), move |it| link(it.1)).map(|it| it.0)
    }

    pub fn web_of(&mut self, mut temp: Temp) -> Temp {
        loop {
            let parent = self.summaries[temp.index()].web;
            if parent == temp {
                return temp;
            }
            self.summaries[temp.index()].web = self.summaries[parent.index()].web;
            temp = parent;
        }
    }

    fn join_webs(&mut self, a: Temp, b: Temp) {
        let (a, b) = (self.web_of(a), self.web_of(b));
        if a != b {
            self.summaries[a.index().max(b.index())].web = Temp(a.0.min(b.0));
            let [after_a, after_b] = [a, b].map(|temp| self.summaries[temp.index()].next_in_web);
            (self.summaries[a.index()].next_in_web, self.summaries[b.index()].next_in_web) =
                (after_b, after_a);
        }
    }

    /// Appends the ranges of `temp`, by walking back from its uses to where it is set. Each step takes from `budget`,
    /// and `false` means that it ran out.
    pub fn find_ranges(
        &mut self,
        function: &Function,
        temp: Temp,
        ranges: &mut Vec<Range>,
        budget: &mut isize,
    ) -> bool {
        self.pending.clear();
        let mut mentions = Some(self.summaries[temp.index()].newest);
        while let Some(Mentions { range, is_live_in, next }) = mentions {
            let (_, visitor, number) = &mut self.blocks[range.block as usize];
            (*visitor, *number) = (temp, ranges.len() as u32);
            ranges.push(range);
            if is_live_in {
                self.pending.push(range.block);
            }
            mentions = self.earlier.get(next as usize).copied();
        }
        while let Some(block) = self.pending.pop() {
            let mut link = self.blocks[block as usize].0;
            while let Some(&(predecessor, next)) = self.links.get(link as usize) {
                *budget -= 1;
                if *budget < 0 {
                    return false;
                }
                let whole = &function.blocks[predecessor as usize];
                let (_, visitor, number) = &mut self.blocks[predecessor as usize];
                if *visitor == temp {
                    ranges[*number as usize].end = whole.end;
                } else {
                    (*visitor, *number) = (temp, ranges.len() as u32);
                    ranges.push(Range { block: predecessor, start: whole.start, end: whole.end });
                    self.pending.push(predecessor);
                }
                link = next;
            }
        }
        true
    }
}
