//! Which blocks every path to a block goes through, by Lengauer and Tarjan's method, without recursion.

use crate::Span;

const NONE: u32 = u32::MAX;

/// A block that can be reached, under its number in depth-first order.
#[derive(Clone, Copy)]
struct Node {
    block: u32,
    parent: u32,
    semidominator: u32,
    dominator: u32,
    /// The forest of those that are done: a link with a shortened path, and the best node on that path.
    ancestor: u32,
    best: u32,
    /// The nodes whose semidominator this is, as a list.
    bucket: u32,
    next_in_bucket: u32,
    /// It dominates `size` nodes, which have the places from `place` on.
    place: u32,
    size: u32,
    /// The first of those places that no child has yet.
    free: u32,
}

/// The edges of a function. A block is listed once for each edge.
#[derive(Default)]
pub struct Graph {
    pub successor_spans: Vec<Span<u32>>,
    pub successors: Vec<u32>,
    /// For each block, and one more: where its predecessors start.
    starts: Vec<u32>,
    predecessors: Vec<u32>,
}

impl Graph {
    pub fn find_predecessors(&mut self) {
        self.starts.clear();
        self.starts.resize(self.successor_spans.len() + 1, 0);
        self.successors.iter().for_each(|&block| self.starts[block as usize] += 1);
        (1..self.starts.len()).for_each(|block| self.starts[block] += self.starts[block - 1]);
        self.predecessors.clear();
        self.predecessors.resize(self.successors.len(), 0);
        for (block, successors) in (0..).zip(&self.successor_spans) {
            for &successor in successors.of(&self.successors) {
                self.starts[successor as usize] -= 1;
                self.predecessors[self.starts[successor as usize] as usize] = block;
            }
        }
    }

    #[inline]
    pub fn predecessors(&self, block: usize) -> &[u32] {
        &self.predecessors[self.starts[block] as usize..self.starts[block + 1] as usize]
    }
}

#[derive(Default)]
pub struct Dominators {
    nodes: Vec<Node>,
    /// By block.
    numbers: Vec<u32>,
    stack: Vec<(u32, u32)>,
}

impl Dominators {
    pub fn find(&mut self, graph: &Graph) {
        self.number(graph);
        for number in (1..self.nodes.len()).rev() {
            let Node { block, parent, .. } = self.nodes[number];
            let mut semidominator = parent;
            for &predecessor in graph.predecessors(block as usize) {
                let other = self.numbers[predecessor as usize];
                if other != NONE {
                    let best = self.best_above(other);
                    semidominator = semidominator.min(self.nodes[best as usize].semidominator);
                }
            }
            let next_in_bucket =
                std::mem::replace(&mut self.nodes[semidominator as usize].bucket, number as u32);
            self.nodes[number] =
                Node { semidominator, ancestor: parent, next_in_bucket, ..self.nodes[number] };
            let mut waiting = std::mem::replace(&mut self.nodes[parent as usize].bucket, NONE);
            while waiting != NONE {
                let best = self.best_above(waiting);
                let is_lower = self.nodes[best as usize].semidominator < parent;
                self.nodes[waiting as usize].dominator = if is_lower { best } else { parent };
                waiting = self.nodes[waiting as usize].next_in_bucket;
            }
        }
        for number in 1..self.nodes.len() {
            let Node { dominator, semidominator, .. } = self.nodes[number];
            if dominator != semidominator {
                self.nodes[number].dominator = self.nodes[dominator as usize].dominator;
            }
        }
        for number in (1..self.nodes.len()).rev() {
            let Node { dominator, size, .. } = self.nodes[number];
            self.nodes[dominator as usize].size += size;
        }
        for number in 1..self.nodes.len() {
            let Node { dominator, size, .. } = self.nodes[number];
            let place = self.nodes[dominator as usize].free;
            self.nodes[dominator as usize].free += size;
            (self.nodes[number].place, self.nodes[number].free) = (place, place + 1);
        }
    }

    fn number(&mut self, graph: &Graph) {
        self.nodes.clear();
        self.numbers.clear();
        self.numbers.resize(graph.successor_spans.len(), NONE);
        self.stack.push((0, 0));
        while let Some((block, parent)) = self.stack.pop() {
            if self.numbers[block as usize] != NONE {
                continue;
            }
            let number = self.nodes.len() as u32;
            self.numbers[block as usize] = number;
            self.nodes.push(Node {
                block,
                parent,
                semidominator: number,
                dominator: 0,
                ancestor: NONE,
                best: number,
                bucket: NONE,
                next_in_bucket: NONE,
                place: 0,
                size: 1,
                free: 1,
            });
            let successors = graph.successor_spans[block as usize].of(&graph.successors);
            self.stack.extend(successors.iter().map(|&successor| (successor, number)));
        }
    }

    /// The node with the lowest semidominator on the path from `number` up to, but without, the root of its tree.
    #[inline]
    fn best_above(&mut self, number: u32) -> u32 {
        let mut node = number;
        while let Some(above) = self.nodes.get(self.nodes[node as usize].ancestor as usize)
            && above.ancestor != NONE
        {
            self.stack.push((node, 0));
            node = self.nodes[node as usize].ancestor;
        }
        while let Some((node, _)) = self.stack.pop() {
            let own = self.nodes[node as usize];
            let above = self.nodes[own.ancestor as usize];
            let is_better =
                self.nodes[above.best as usize].semidominator < self.nodes[own.best as usize].semidominator;
            let node = &mut self.nodes[node as usize];
            (node.best, node.ancestor) = (if is_better { above.best } else { own.best }, above.ancestor);
        }
        self.nodes[number as usize].best
    }

    #[inline]
    pub fn is_reached(&self, block: usize) -> bool {
        self.numbers[block] != NONE
    }

    /// Everything dominates a block that cannot be reached.
    #[inline]
    pub fn dominates(&self, block: usize, other: usize) -> bool {
        let Some(other) = self.nodes.get(self.numbers[other] as usize) else { return true };
        self.nodes
            .get(self.numbers[block] as usize)
            .is_some_and(|node| other.place.wrapping_sub(node.place) < node.size)
    }
}

#[test]
fn a_block_dominates_those_that_cannot_be_reached_without_it() {
    let (mut random, mut dominators) = (fastrand::Rng::with_seed(1), Dominators::default());
    for _ in 0..2000 {
        let (count, mut graph) = (random.usize(1..14), Graph::default());
        for _ in 0..count {
            let successors: Vec<_> = (0..random.usize(..4)).map(|_| random.u32(..count as u32)).collect();
            graph.successor_spans.push(Span::append(&mut graph.successors, &successors));
        }
        graph.find_predecessors();
        dominators.find(&graph);
        for avoided in 0..count {
            let (mut is_reached, mut pending) = (vec![false; count], vec![0]);
            while let Some(block) = pending.pop() {
                if block != avoided && !std::mem::replace(&mut is_reached[block], true) {
                    pending.extend(
                        graph.successor_spans[block].of(&graph.successors).iter().map(|&it| it as usize),
                    );
                }
            }
            assert!((0..count).all(|block| dominators.dominates(avoided, block) != is_reached[block]));
        }
    }
}
