//! The order of a function's blocks, its loops, and a guess at how often each block runs.
//!
//! The order is a reverse postorder, so a value is defined before it is used. The rest only guides the choice of
//! registers and of jumps, and may be wrong where a loop has several entries.

use jitcore_ir::{Block, Function, Module, Op, Span};

const UNSEEN: u32 = u32::MAX;
/// A loop is taken to repeat 2 to the power of this many times.
const TRIPS_LOG: u8 = 3;
const DEEPEST_COUNTED: u8 = 6;
/// The share of a branch that leads to an error, and the least that any block gets.
const RARE: f32 = 1.0 / 1024.0;

#[derive(Clone, Copy)]
struct Node {
    successors: Span<u32>,
    /// A list through `Flow::links`.
    first_predecessor: u32,
    /// Its place in the order.
    rank: u32,
    /// The header of the innermost loop that holds it, not counting one that it heads itself.
    header: u32,
    /// The same for the outermost loop found so far, with shortened paths.
    outermost: u32,
    depth: u8,
    is_header: bool,
    is_rare: bool,
    /// Of the runs of its loop.
    share: f32,
}

#[derive(Default)]
pub struct Flow {
    /// The blocks that can be reached.
    pub order: Vec<u32>,
    nodes: Vec<Node>,
    successors: Vec<u32>,
    /// A predecessor, and the next link.
    links: Vec<(u32, u32)>,
    stack: Vec<(u32, u32)>,
}

impl Flow {
    pub fn analyse(&mut self, module: &Module, function: &Function) {
        let body = &module[function.instructions];
        self.nodes.clear();
        self.successors.clear();
        for &Block { start, end } in &module[function.blocks] {
            let (terminator, first) = (&body[end as usize - 1], self.successors.len());
            let blocks = module[terminator.operands].iter().filter_map(|operand| operand.as_block());
            self.successors.extend(blocks.map(|block| block as u32));
            self.nodes.push(Node {
                successors: Span::since(first, &self.successors),
                first_predecessor: UNSEEN,
                rank: UNSEEN,
                header: UNSEEN,
                outermost: UNSEEN,
                depth: 0,
                is_header: false,
                is_rare: matches!(terminator.op, Op::Unreachable | Op::Resume)
                    || matches!(body[start as usize].op, Op::LandingPad { .. }),
                share: 0.0,
            });
        }
        if self.find_order() {
            self.find_loops();
            self.find_order();
        }
        self.find_shares();
    }

    #[inline]
    pub fn frequency(&self, block: usize) -> f32 {
        let node = &self.nodes[block];
        node.share * (1 << (TRIPS_LOG * node.depth.min(DEEPEST_COUNTED))) as f32
    }

    #[inline]
    pub fn is_loop_header(&self, block: usize) -> bool {
        self.nodes[block].is_header
    }

    #[inline]
    pub fn is_reached(&self, block: usize) -> bool {
        self.nodes[block].rank != UNSEEN
    }

    /// The successor that is visited last comes next in the order: one in the deepest loop, that is not rare, and that
    /// comes first in the source. Gives whether there is a loop.
    fn find_order(&mut self) -> bool {
        const OPEN: u32 = UNSEEN - 1;
        let mut has_loop = false;
        for index in 0..self.nodes.len() {
            let nodes = &self.nodes;
            let priority =
                |&block: &u32| (nodes[block as usize].depth, !nodes[block as usize].is_rare, !block);
            match &mut self.successors[nodes[index].successors.range()] {
                [] | [_] => {}
                [a, b] if priority(a) <= priority(b) => {}
                [a, b] => std::mem::swap(a, b),
                many => many.sort_unstable_by_key(priority),
            }
            self.nodes[index].rank = UNSEEN;
        }
        self.order.clear();
        self.nodes[0].rank = OPEN;
        self.stack.push((0, 0));
        while let Some((block, next)) = self.stack.last_mut() {
            let node = &mut self.nodes[*block as usize];
            let Some(&successor) = node.successors.of(&self.successors).get(*next as usize) else {
                node.rank = 0;
                self.order.push(*block);
                self.stack.pop();
                continue;
            };
            *next += 1;
            let node = &mut self.nodes[successor as usize];
            if node.rank == OPEN {
                (node.is_header, has_loop) = (true, true);
            } else if node.rank == UNSEEN {
                node.rank = OPEN;
                self.stack.push((successor, 0));
            }
        }
        self.order.reverse();
        (0..).zip(&self.order).for_each(|(rank, &block)| self.nodes[block as usize].rank = rank);
        has_loop
    }

    /// Walks back from each loop's latches to its header, inner loops first. An inner loop is crossed in one step.
    fn find_loops(&mut self) {
        self.links.clear();
        for &block in &self.order {
            for &successor in self.nodes[block as usize].successors.of(&self.successors) {
                let first = &mut self.nodes[successor as usize].first_predecessor;
                let next = std::mem::replace(first, self.links.len() as u32);
                self.links.push((block, next));
            }
        }
        for rank in (0..self.order.len()).rev() {
            let header = self.order[rank];
            if !self.nodes[header as usize].is_header {
                continue;
            }
            self.stack.push((header, 0));
            while let Some((block, _)) = self.stack.pop() {
                let mut link = self.nodes[block as usize].first_predecessor;
                while let Some(&(predecessor, next)) = self.links.get(link as usize) {
                    let outer = self.outermost(predecessor);
                    let node = &mut self.nodes[outer as usize];
                    if node.rank as usize > rank {
                        (node.header, node.outermost) = (header, header);
                        self.stack.push((outer, 0));
                    }
                    link = next;
                }
            }
        }
        for &block in &self.order {
            let Node { header, is_header, .. } = self.nodes[block as usize];
            let around = self.nodes.get(header as usize).map_or(0, |header| header.depth);
            self.nodes[block as usize].depth = around.saturating_add(is_header.into());
        }
    }

    fn outermost(&mut self, mut block: u32) -> u32 {
        while let Some(&Node { outermost: further, .. }) =
            self.nodes.get(self.nodes[block as usize].outermost as usize)
        {
            let node = &mut self.nodes[block as usize];
            block = node.outermost;
            if further != UNSEEN {
                node.outermost = further;
            }
        }
        block
    }

    /// A branch divides its share among the successors that stay in its loop. An exit gets all of it.
    fn find_shares(&mut self) {
        self.nodes[0].share = 1.0;
        for &block in &self.order {
            let node = &mut self.nodes[block as usize];
            node.share = node.share.clamp(RARE, 1.0);
            let Node { share, depth, rank, successors, .. } = *node;
            let successors = successors.of(&self.successors);
            let stays = |node: &Node| node.depth >= depth && !node.is_rare;
            let staying =
                successors.iter().filter(|&&successor| stays(&self.nodes[successor as usize])).count();
            for &successor in successors {
                let node = &mut self.nodes[successor as usize];
                if node.rank > rank && !(node.is_rare && successors.len() > 1) {
                    node.share += if stays(node) { share / staying as f32 } else { share };
                }
            }
        }
    }
}
