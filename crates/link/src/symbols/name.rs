//! A symbol's name, hashed once.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

/// A name with its hash, which is computed once and serves every table.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub bytes: &'a [u8],
    pub hash: u64,
}

impl<'a> Name<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut hasher = FixedState::with_seed(bytes.len() as u64).build_hasher();
        // The hasher takes up to 16 bytes in line, and two such steps cost a third of its call for more.
        match (bytes.first_chunk::<16>(), bytes.last_chunk::<16>()) {
            (Some(first), Some(last)) if bytes.len() <= 32 => {
                [first, last].iter().for_each(|half| hasher.write(*half))
            }
            _ => hasher.write(bytes),
        }
        Self::with_hash(bytes, hasher.finish() as u32)
    }

    /// Both halves of a hash are the same, so that a symbol's entry has room for it.
    #[inline(always)]
    pub(super) fn with_hash(bytes: &'a [u8], half: u32) -> Self {
        Self { bytes, hash: u64::from(half) << 32 | u64::from(half) }
    }

    /// Most names are short, and comparing those in line saves a call that costs as much as the rest of a lookup.
    #[inline(always)]
    pub fn is(self, other: &[u8]) -> bool {
        #[inline(always)]
        fn same_ends<const N: usize>(first: &[u8], second: &[u8]) -> bool {
            let last = first.len() - N;
            (first[..N] == second[..N]) & (first[last..][..N] == second[last..][..N])
        }
        self.bytes.len() == other.len()
            && match other.len() {
                4..8 => same_ends::<4>(self.bytes, other),
                8..16 => same_ends::<8>(self.bytes, other),
                16..32 => same_ends::<16>(self.bytes, other),
                _ => self.bytes == other,
            }
    }

    pub fn without_version(self) -> Self {
        self.split_version().map_or(self, |(name, _)| name)
    }

    /// Splits `name@VERSION` or `name@@VERSION`.
    pub fn split_version(self) -> Option<(Self, &'a [u8])> {
        let at = memchr::memchr(b'@', self.bytes)?;
        let version = &self.bytes[at + 1..];
        Some((Self::new(&self.bytes[..at]), version.strip_prefix(b"@").unwrap_or(version)))
    }
}
