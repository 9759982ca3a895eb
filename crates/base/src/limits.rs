//! Sizes past which input is refused.

/// Bytes in one input file or buffer.
pub const INPUT_BYTES: u64 = 4 << 30;
/// Bytes of code and read-only data in one library. Code must reach its data with 32-bit offsets.
pub const CODE_BYTES: u64 = 1 << 30;
/// Bytes of writable data in one library, `.bss` included.
pub const DATA_BYTES: u64 = 64 << 30;
/// Bytes of thread-local data in one library.
pub const THREAD_LOCAL_BYTES: u64 = 256 << 20;
/// Alignment of a thread-local variable.
pub const THREAD_LOCAL_ALIGNMENT: u64 = 2 << 20;
/// Alignment of a section or common symbol.
pub const ALIGNMENT: u64 = 256 << 20;
/// Sections in one object.
pub const SECTIONS: u64 = 1 << 24;
/// Symbols in one object.
pub const SYMBOLS: u64 = 1 << 26;
/// Bytes of global symbol names in one library.
pub const NAME_BYTES: u64 = 2 << 30;
/// Bytes in all of a file's names, for each byte of the file. Names may share their bytes.
pub const NAME_BYTES_PER_FILE_BYTE: u64 = 64;
/// Bytes in the name of an archive's member.
pub const MEMBER_NAME_BYTES: u64 = 4096;
/// Bytes that a library's objects do not store and that must be written all the same. This holds for each of: the
/// padding in initialised thread-local data, and the padding and zeroes in sections that are gathered by name.
pub const FILLER_BYTES: u64 = 8 << 20;
/// Bytes in one location of an LLVM stack map, which is those of the widest vector register.
pub const LOCATION_BYTES: u64 = 256;
/// Times that links lead to one folder, or that thin archives or linker scripts lead to one file.
pub const REPEATED_READS: u64 = 16;
