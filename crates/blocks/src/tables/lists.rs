//! A many-to-many relation between blocks and what they depend on.
//!
//! Each link is in its block's chain, which is only ever freed whole, and in the list of the thing depended on,
//! which it can leave in constant time. The heads of both are kept by the caller.

use std::iter::successors;
use std::ops::Index;

use jitcore_base::error::Result;

use super::{NONE, Pool};

/// In `previous`: the link is the first, and the rest is the number of its list.
const FIRST: u32 = 1 << 31;

pub struct Link {
    previous: u32,
    next: u32,
    sibling: u32,
    pub block: u32,
}

#[derive(Default)]
pub struct Lists(Pool<Link>);

#[inline]
fn some(link: u32) -> Option<u32> {
    (link != NONE).then_some(link)
}

impl Lists {
    /// Comes before that many links are added.
    #[inline]
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        self.0.reserve(count)
    }

    /// Adds a link, which is in no list yet, in front of a block's chain.
    #[inline]
    pub fn add(&mut self, block: u32, chain: u32) -> u32 {
        self.0.insert(Link { previous: NONE, next: NONE, sibling: chain, block })
    }

    /// Frees the first link of a chain. It stays readable, so that the caller can make it leave its list.
    #[inline]
    pub fn pop(&mut self, chain: &mut u32) -> Option<u32> {
        let link = some(*chain)?;
        *chain = self.0[link].sibling;
        self.0.release(link);
        Some(link)
    }

    #[inline]
    pub fn join(&mut self, link: u32, list: u32, head: &mut u32) {
        let next = std::mem::replace(head, link);
        (self.0[link].previous, self.0[link].next) = (FIRST | list, next);
        if next != NONE {
            self.0[next].previous = link;
        }
    }

    /// If the link was the first, gives its list and the list's new head.
    #[inline]
    pub fn leave(&mut self, link: u32) -> Option<(u32, u32)> {
        let Link { previous, next, .. } = self.0[link];
        if next != NONE {
            self.0[next].previous = previous;
        }
        if previous & FIRST != 0 {
            return Some((previous & !FIRST, next));
        }
        self.0[previous].next = next;
        None
    }

    #[inline]
    pub fn list(&self, head: u32) -> impl Iterator<Item = u32> {
        successors(some(head), |&link| some(self.0[link].next))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

impl Index<u32> for Lists {
    type Output = Link;

    #[inline]
    fn index(&self, link: u32) -> &Link {
        &self.0[link]
    }
}
