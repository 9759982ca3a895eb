//! Sizes past which a file is refused.

/// Bytes in the file.
pub const FILE_BYTES: u64 = 1 << 30;
/// Bytes by which an image may be longer than its file, unless [`Options::size_limit`] says otherwise. `.bss`,
/// alignment and fixed addresses cost a file nothing.
///
/// [`Options::size_limit`]: super::Options::size_limit
pub const GROWTH_BYTES: u64 = 256 << 20;
/// Relocations in the file.
pub const RELOCATIONS: u64 = 1 << 25;
/// Bytes in the names of all sections and symbols, for each byte of the file. Names may share their bytes.
pub const NAME_BYTES_PER_FILE_BYTE: u64 = 16;
