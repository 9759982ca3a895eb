//! Reading names, and keeping the work that they cause in proportion to their file.

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use wide::u8x32;

use super::Label;

/// Most names are too short to repay a call to `memchr`, so their end is looked for in line.
#[inline(always)]
pub fn until_nul(bytes: &[u8]) -> Option<&[u8]> {
    let nul_in = |&window| u8x32::from_array(window).simd_eq(u8x32::ZERO).to_bitmask();
    if let Some(zeroes @ 1..) = bytes.first_chunk().map(nul_in) {
        return bytes.get(..zeroes.trailing_zeros() as usize);
    }
    let (windows, tail) = bytes.as_chunks();
    for (index, window) in windows.iter().enumerate().skip(1) {
        if let zeroes @ 1.. = nul_in(window) {
            return bytes.get(..32 * index + zeroes.trailing_zeros() as usize);
        }
    }
    bytes.get(..32 * windows.len() + tail.iter().position(|&byte| byte == 0)?)
}

/// `name@@VERSION` is what plain `name` means.
pub fn without_default_version(name: &[u8]) -> &[u8] {
    let version = memchr::memchr_iter(b'@', name).find(|&at| name.get(at + 1) == Some(&b'@'));
    &name[..version.unwrap_or(name.len())]
}

/// Whether a string table may hold a name of several kilobytes. It reads a few bytes in every two thousand.
#[inline]
pub fn may_hold_long_name(table: &[u8]) -> bool {
    table.as_chunks::<2048>().0.iter().any(|chunk| memchr::memchr(0, chunk).is_none())
}

/// Counts the bytes in a file's names, each as often as it is used.
pub struct NameBudget<'a> {
    label: Label<'a>,
    spent: u64,
    limit: u64,
}

impl<'a> NameBudget<'a> {
    pub fn new(label: Label<'a>, file: &[u8]) -> Self {
        Self::for_size(label, file.len() as u64)
    }

    pub fn for_size(label: Label<'a>, file_size: u64) -> Self {
        Self { label, spent: 0, limit: file_size * limits::NAME_BYTES_PER_FILE_BYTE }
    }

    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent += bytes as u64;
        if self.spent <= self.limit { Ok(()) } else { self.check() }
    }

    #[cold]
    fn check(&self) -> Result<()> {
        Error::check_limit(format_args!("the length of the names in {}", self.label), self.spent, self.limit)
    }
}

/// Any number of an archive's members may share one name.
pub fn check_member_name(archive: Label<'_>, name: &[u8]) -> Result<()> {
    Error::check_limit(
        format_args!("the length of a member's name in {archive}"),
        name.len() as u64,
        limits::MEMBER_NAME_BYTES,
    )
}
