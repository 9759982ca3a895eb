//! A way from one block or stub into another. It lies in the cache's data, and is named by its place there.

use std::iter::successors;

use super::notes::DataArea;
use super::tables::{Field, NONE};

const KIND_SHIFT: u32 = 29;
const TARGET_MASK: u32 = (1 << KIND_SHIFT) - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EdgeKind {
    /// A reference to the target's entry, which does not follow the target's invalidation or retargeting.
    Hold,
    /// From a stub to its present target.
    Stub,
    /// The rest do follow.
    Branch,
    /// A jump that ends its block, and so may fall through.
    Tail,
    TableEntry,
}

impl EdgeKind {
    #[inline]
    pub fn follows(self) -> bool {
        !matches!(self, Self::Hold | Self::Stub)
    }
}

#[repr(C)]
pub struct Edge {
    /// The kind, above the target.
    aim: Field,
    /// Neighbours among the edges that lead to the target.
    previous: Field,
    pub next: Field,
}

/// An edge in notes.
#[repr(C)]
pub struct Branch {
    pub edge: Edge,
    /// The place of its field in the code. For a membership, the stub.
    pub site: Field,
}

impl Branch {
    /// One that is in no list yet.
    #[inline]
    pub fn words(kind: EdgeKind, target: u32, site: u32) -> [u32; 4] {
        [(kind as u32) << KIND_SHIFT | target & TARGET_MASK, NONE, NONE, site]
    }
}

impl Edge {
    #[inline]
    pub fn kind(&self) -> EdgeKind {
        match self.aim.get() >> KIND_SHIFT {
            0 => EdgeKind::Hold,
            1 => EdgeKind::Stub,
            2 => EdgeKind::Branch,
            3 => EdgeKind::Tail,
            _ => EdgeKind::TableEntry,
        }
    }

    /// A node, or `NONE`.
    #[inline]
    pub fn target(&self) -> u32 {
        Some(self.aim.get() & TARGET_MASK).filter(|&target| target != TARGET_MASK).unwrap_or(NONE)
    }

    #[inline]
    pub fn set(&self, kind: EdgeKind, target: u32) {
        self.aim.set(Branch::words(kind, target, 0)[0]);
    }
}

impl DataArea {
    #[inline]
    pub fn edge(&self, edge: u32) -> &Edge {
        self.get(edge)
    }

    #[inline]
    pub fn site(&self, edge: u32) -> u32 {
        self.get::<Branch>(edge).site.get()
    }

    #[inline]
    pub fn join(&self, edge: u32, head: &Field) {
        let next = head.replace(edge);
        self.edge(edge).previous.set(NONE);
        self.edge(edge).next.set(next);
        if next != NONE {
            self.edge(next).previous.set(edge);
        }
    }

    #[inline]
    pub fn leave(&self, edge: u32, head: &Field) {
        let (previous, next) = (self.edge(edge).previous.get(), self.edge(edge).next.get());
        if previous == NONE { head } else { &self.edge(previous).next }.set(next);
        if next != NONE {
            self.edge(next).previous.set(previous);
        }
    }

    /// Each edge's successor is read before the edge is given, so that one may leave the list.
    #[inline]
    pub fn list(&self, head: &Field) -> impl Iterator<Item = u32> + use<> {
        let (data, some) = (*self, |edge: u32| (edge != NONE).then_some(edge));
        successors(some(head.get()), move |&edge| some(data.edge(edge).next.get()))
    }
}
