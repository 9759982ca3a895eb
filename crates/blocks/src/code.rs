//! What the host says about a block, and what it is given for one.

use std::fmt;

use jitcore_runtime::library::Library;
use jitcore_stackmap::Format;

/// Names a block. It is never 0, and goes stale when the block is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u64);

/// Names an owner of blocks, such as a method. It is never 0, and goes stale when the owner is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnerId(pub u64);

/// Names a stub. It is never 0, and goes stale when the stub is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StubId(pub u64);

/// An offset into a block's inline bytes or, with the top bit set, into its outlined bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Position(pub u32);

impl Position {
    const OUTLINED: u32 = 1 << 31;

    /// An offset into the inline bytes.
    pub const fn inline(offset: usize) -> Self {
        // Saturating leaves a wild offset outside every block.
        Self(if offset < Self::OUTLINED as usize { offset as u32 } else { Self::OUTLINED - 1 })
    }

    /// An offset into the outlined bytes.
    pub const fn outlined(offset: usize) -> Self {
        Self(Self::inline(offset).0 | Self::OUTLINED)
    }

    #[inline]
    pub(super) fn part(self) -> usize {
        usize::from(self.0 >= Self::OUTLINED)
    }

    #[inline]
    pub(super) fn offset(self) -> usize {
        (self.0 & !Self::OUTLINED) as usize
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} offset {}", ["inline", "outlined"][self.part()], self.offset())
    }
}

/// Where a reference, an exit or a stub leads.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// A place in the same block.
    Own(Position),
    /// An address, which the host keeps valid.
    Address(u64),
    /// A library's symbol that is not hidden. The library stays loaded until the code is reclaimed.
    Symbol(&'a Library, &'a [u8]),
    /// The entry of a valid block.
    Block(BlockId),
    /// The entry of a stub.
    Stub(StubId),
    /// An offset into the same block's writable data. Only an absolute or a relative reference can lead there.
    Data(usize),
}

/// What a reference fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    /// Eight bytes, at any alignment.
    Absolute,
    /// On x86-64, the 32-bit displacement of a `jmp`, `jcc` or `call`. On AArch64, a `b`, `bl`, `b.cond`, `cbz`,
    /// `cbnz`, `tbz` or `tbnz`. A target out of reach is an error.
    Branch,
    /// The same, but a far target is reached through a veneer, which on AArch64 may overwrite `x16` and `x17`.
    Call,
    /// On x86-64, a 32-bit displacement from the end of the field; subtract the size of any immediate that follows
    /// it in the addend. On AArch64, an `adrp` and the `add` after it.
    Relative,
    /// An entry of a jump table: eight bytes at a multiple of 8. Like a branch, it skips a stub that has a target and
    /// follows invalidation, so code must jump to what it reads there, and not keep it.
    TableEntry,
}

/// A field in a block's bytes that jitcore fills in.
#[derive(Clone, Copy, Debug)]
pub struct Reference<'a> {
    /// Where the field starts.
    pub at: Position,
    /// What kind of field it is.
    pub kind: ReferenceKind,
    /// Where it leads.
    pub target: Target<'a>,
    /// Added to the target's address. A branch to a block or a stub can have none.
    pub addend: i64,
}

/// A place, usually just after a call, where a frame leaves an invalidated block.
#[derive(Clone, Copy, Debug)]
pub struct ResumePoint<'a> {
    /// Where the host emitted [`RESUME_POINT`](super::RESUME_POINT). It does not keep the condition flags.
    pub at: Position,
    /// Where it leads once the block is invalid.
    pub exit: Target<'a>,
}

/// Where the code for a line of source starts. It lasts until the next line's start, or the end of its part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct SourceLine {
    /// The first instruction.
    pub at: Position,
    /// Counting from 1.
    pub line: u32,
}

/// A field that can be changed while the block runs: a reference, an object, or else a constant.
///
/// A branch or a call can be anywhere. On x86-64, any other field must not cross a multiple of 16 in its part. On
/// AArch64 it must be at a multiple of its size, and be data that the code loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Patchable {
    /// Where it starts.
    pub at: Position,
    /// In bytes: 1, 2, 4 or 8.
    pub size: u32,
}

/// Where a frame keeps 64-bit references.
#[derive(Clone, Copy, Debug, Default)]
pub struct Roots<'a> {
    /// A bit for each general register that holds one, by its number in instructions.
    pub registers: u32,
    /// Offsets from the frame pointer: multiples of 8, in any order.
    pub slots: &'a [i32],
}

/// A call during which the collector may run.
#[derive(Clone, Copy, Debug)]
pub struct Safepoint<'a> {
    /// The return address.
    pub at: Position,
    /// Any registers among them are ones that calls keep.
    pub roots: Roots<'a>,
}

/// A block to publish. Only `inline` is required.
#[derive(Clone, Default)]
pub struct Code<'a> {
    /// The main path, which is entered at its first byte.
    pub inline: &'a [u8],
    /// Cold code, which is placed apart.
    pub outlined: &'a [u8],
    /// Where the entry leads once the block is invalid. A block with no exit can assume nothing.
    pub exit: Option<Target<'a>>,
    /// The fields to fill in.
    pub references: &'a [Reference<'a>],
    /// Where frames on the stack leave the block once it is invalid.
    pub resume_points: &'a [ResumePoint<'a>],
    /// Where the bytes hold 8-byte references to the host's objects, at any alignment.
    pub objects: &'a [Position],
    /// Whose block it is.
    pub owner: Option<OwnerId>,
    /// The owner's bytecode that it covers.
    pub bytecode: std::ops::Range<u32>,
    /// Tells apart an owner's blocks that start at the same bytecode.
    pub version: u64,
    /// For each part, the size of an `.eh_frame` table that ends its bytes and describes the code before it.
    pub unwind_sizes: [usize; 2],
    /// For each part, a stack map whose addresses are offsets into its bytes.
    pub stack_maps: [Option<(Format, &'a [u8])>; 2],
    /// What tools call the block.
    pub name: Option<&'a [u8]>,
    /// The path of the file that `lines` are in.
    pub source_file: &'a [u8],
    /// Debug information for tools, in any order.
    pub lines: &'a [SourceLine],
    /// For each part, a power of two. 0 means 16, but for inline code that ends in a jump, does not read its own
    /// bytes, and is fallen into.
    pub alignments: [usize; 2],
    /// The first contents of writable data that lasts as long as the block, and that its code can reach.
    pub data: &'a [u8],
    /// A power of two. 0 means 16.
    pub data_alignment: usize,
    /// The fields that can be patched or retargeted.
    pub patchable: &'a [Patchable],
    /// If there are any, a walk fails at every other call in the block.
    pub safepoints: &'a [Safepoint<'a>],
    /// At every call, the frame pointer points at the saved frame pointer and the return address, which are the top of
    /// the frame, and the block has saved no other register of its caller's. Another block may have made the frame. This
    /// gives unwind rules to each part that has no table.
    pub keeps_frame_pointer: bool,
}

impl Code<'_> {
    #[inline]
    pub(super) fn parts(&self) -> [&[u8]; 2] {
        [self.inline, self.outlined]
    }
}

/// A block that can be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Published {
    /// Its id.
    pub id: BlockId,
    /// Where to call it or jump to it.
    pub entry: u64,
}
