//! `JitcoreCode`: the description of a block.

use bumpalo::Bump;
use jitcore_base::error::{Error, Result};
use jitcore_base::room::no_memory;
use jitcore_blocks::{
    BlockId, Code, Position, Reference, ReferenceKind, ResumePoint, Roots, Safepoint, StubId, Target,
};
use jitcore_stackmap::Format;

use super::optional_owner;
use crate::arguments::{Array, Bytes, Count, In, Text, null};
use crate::library::JitcoreLibrary;
use crate::stackmap::read_format;

/// A position in a block is an offset into its inline bytes, or this plus an offset into its outlined bytes.
pub const JITCORE_OUTLINED: u32 = 0x8000_0000;
const _: () = assert!(JITCORE_OUTLINED == Position::outlined(0).0);

/// No target.
pub const JITCORE_TARGET_NONE: u32 = 0;
/// `value` is a position in the same block.
pub const JITCORE_TARGET_OWN: u32 = 1;
/// `value` is an address, which the host keeps valid.
pub const JITCORE_TARGET_ADDRESS: u32 = 2;
/// `symbol`, which is not hidden, in `library`. The library stays loaded until the code is reclaimed.
pub const JITCORE_TARGET_SYMBOL: u32 = 3;
/// `value` is a valid block.
pub const JITCORE_TARGET_BLOCK: u32 = 4;
/// `value` is a stub.
pub const JITCORE_TARGET_STUB: u32 = 5;
/// `value` is an offset into the same block's writable data. Only an absolute or a relative reference can lead there.
pub const JITCORE_TARGET_DATA: u32 = 6;

/// Eight bytes, at any alignment.
pub const JITCORE_REFERENCE_ABSOLUTE: u32 = 0;
/// On x86-64, the 32-bit displacement of a `jmp`, `jcc` or `call`. On AArch64, a `b`, `bl`, `b.cond`, `cbz`, `cbnz`,
/// `tbz` or `tbnz`. A target out of reach is an error.
pub const JITCORE_REFERENCE_BRANCH: u32 = 1;
/// As `JITCORE_REFERENCE_BRANCH`, but a far target is reached through a veneer, which on AArch64 may overwrite `x16`
/// and `x17`.
pub const JITCORE_REFERENCE_CALL: u32 = 2;
/// On x86-64, a 32-bit displacement from the end of the field; subtract the size of any immediate that follows it
/// in the addend. On AArch64, an `adrp` and the `add` after it.
pub const JITCORE_REFERENCE_RELATIVE: u32 = 3;
/// An entry of a jump table: eight bytes at a multiple of 8. jitcore updates it as it does a branch: to skip a stub
/// that has a target, and to leave a block that is invalidated. So code must jump at once to the address that it reads
/// there, and must not store it.
pub const JITCORE_REFERENCE_TABLE_ENTRY: u32 = 4;

/// Lets unwinders pass through each part that has no unwind table. It is a promise about every call in the block: the
/// frame pointer points at the saved frame pointer and the return address, those are the top of the frame, and the
/// frame has saved no other register of its caller's. Another block may have made the frame.
pub const JITCORE_CODE_KEEPS_FRAME_POINTER: u32 = 1;

/// Where a reference, an exit or a stub leads.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreTarget {
    /// A `JITCORE_TARGET_` constant.
    pub kind: u32,
    /// A position, an address or an id.
    pub value: u64,
    /// For `JITCORE_TARGET_SYMBOL`: the library that defines it.
    pub library: In<JitcoreLibrary>,
    /// For `JITCORE_TARGET_SYMBOL`: its name.
    pub symbol: Text,
}

/// A field in a block's bytes that jitcore fills in.
#[repr(C)]
pub struct JitcoreReference {
    /// The position of the field.
    pub at: u32,
    /// A `JITCORE_REFERENCE_` constant.
    pub kind: u32,
    /// Where it leads.
    pub target: JitcoreTarget,
    /// Added to the target's address. A branch to a block or a stub can have none.
    pub addend: i64,
}

/// A place, usually just after a call, where a frame leaves an invalidated block.
#[repr(C)]
pub struct JitcoreResumePoint {
    /// The position of a no-op that the host emitted: `0f 1f 44 00 00` on x86-64, `nop` on AArch64. It does not
    /// keep the condition flags.
    pub at: u32,
    /// Where it leads once the block is invalid.
    pub exit: JitcoreTarget,
}

/// Where the code for a line of source starts. It lasts until the next line's start, or the end of its part.
#[repr(C)]
pub struct JitcoreSourceLine {
    /// The position of the first instruction.
    pub at: u32,
    /// Counting from 1.
    pub line: u32,
}

/// A field that can be changed while the block runs. It is the reference or the object that the block lists at that
/// position, or a constant if it lists neither.
///
/// A branch or a call can be anywhere. On x86-64, any other field must not cross a multiple of 16 in its part. On
/// AArch64 it must be at a multiple of its size, and be data that the code loads.
#[repr(C)]
pub struct JitcorePatchable {
    /// Its position.
    pub at: u32,
    /// In bytes: 1, 2, 4 or 8.
    pub width: u32,
}

/// A call during which the collector may run, and where the frame then keeps 64-bit references.
#[repr(C)]
pub struct JitcoreBlockSafepoint {
    /// The position of the return address.
    pub at: u32,
    /// A bit for each register that holds a reference, numbered as instructions encode it. Each must be callee-saved.
    pub root_registers: u32,
    /// Offsets from the frame pointer: multiples of 8, in any order.
    pub root_slots: Array<i32>,
    /// How many there are.
    pub root_slot_count: Count,
}

/// A block's inline or outlined bytes.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreCodePart {
    /// The bytes.
    pub data: Bytes,
    /// How many there are.
    pub len: Count,
    /// The size of an `.eh_frame` table that ends the bytes and describes the code before it, or 0.
    pub unwind_len: usize,
    /// A stack map whose addresses are offsets into the bytes, or NULL.
    pub stack_map: Bytes,
    /// Its size.
    pub stack_map_len: Count,
}

/// A block to publish. Zero the struct, set `size` and `inline_part`, then set what you need.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreCode {
    /// `sizeof(JitcoreCode)`.
    pub size: usize,
    /// The main path, which is entered at its first byte.
    pub inline_part: JitcoreCodePart,
    /// Cold code, which is placed apart.
    pub outlined_part: JitcoreCodePart,
    /// Where the entry leads once the block is invalid. A block with no exit can assume nothing.
    pub exit: JitcoreTarget,
    /// The fields to fill in.
    pub references: Array<JitcoreReference>,
    /// How many there are.
    pub reference_count: Count,
    /// Where frames on the stack leave the block once it is invalid.
    pub resume_points: Array<JitcoreResumePoint>,
    /// How many there are.
    pub resume_point_count: Count,
    /// The positions of 8-byte references to the host's objects, at any alignment.
    pub objects: Array<u32>,
    /// How many there are.
    pub object_count: Count,
    /// The id of the owner that it belongs to, or 0.
    pub owner: u64,
    /// The start of the range of the owner's bytecode that it covers.
    pub bytecode_start: u32,
    /// The end of that range.
    pub bytecode_end: u32,
    /// Tells apart an owner's blocks that start at the same bytecode.
    pub version: u64,
    /// What tools call the block, or NULL.
    pub name: Text,
    /// The stack maps' `JITCORE_STACK_MAP_` format.
    pub stack_map_format: u32,
    /// The path of the file that `lines` are in, or NULL.
    pub source_file: Text,
    /// Debug information for tools, in any order.
    pub lines: Array<JitcoreSourceLine>,
    /// How many there are.
    pub line_count: Count,
    /// The fields for `jitcore_block_patch` and `jitcore_block_retarget`.
    pub patchable: Array<JitcorePatchable>,
    /// How many there are.
    pub patchable_count: Count,
    /// If there are any, a walk fails at every other call in the block.
    pub safepoints: Array<JitcoreBlockSafepoint>,
    /// How many there are.
    pub safepoint_count: Count,
    /// The first contents of writable data that lasts as long as the block, and that its code can reach.
    pub data: Bytes,
    /// Its size.
    pub data_len: Count,
    /// A power of two, up to 4,096. 0 means 16, with one exception: a block that the previous one falls through into is
    /// not aligned, if it ends in a jump and does not read its own bytes.
    pub inline_alignment: u32,
    /// A power of two, up to 4,096. 0 means 16.
    pub outlined_alignment: u32,
    /// A power of two, up to 4,096. 0 means 16.
    pub data_alignment: u32,
    /// `JITCORE_CODE_` constants.
    pub flags: u32,
}

impl JitcoreTarget {
    #[inline(always)]
    pub(super) fn read<'a>(&'a self, arena: &'a Bump) -> Result<Option<Target<'a>>> {
        Ok(Some(match self.kind {
            JITCORE_TARGET_NONE => return Ok(None),
            JITCORE_TARGET_OWN => Target::Own(Position(self.value.try_into().unwrap_or(u32::MAX))),
            JITCORE_TARGET_ADDRESS => Target::Address(self.value),
            JITCORE_TARGET_BLOCK => Target::Block(BlockId(self.value)),
            JITCORE_TARGET_STUB => Target::Stub(StubId(self.value)),
            JITCORE_TARGET_DATA => Target::Data(self.value as usize),
            JITCORE_TARGET_SYMBOL => {
                let library = self.library.library().ok_or_else(|| null("a target's library"))?;
                Target::Symbol(arena.alloc(library), self.symbol.get("a target's symbol")?)
            }
            kind => return Err(Error::argument(format_args!("{kind} is not a JITCORE_TARGET_ constant"))),
        }))
    }

    #[inline(always)]
    pub(super) fn required<'a>(&'a self, what: &str, arena: &'a Bump) -> Result<Target<'a>> {
        self.read(arena)?.ok_or_else(|| Error::argument(format_args!("{what} has no target")))
    }
}

fn reference_kind(kind: u32) -> Result<ReferenceKind> {
    Ok(match kind {
        JITCORE_REFERENCE_ABSOLUTE => ReferenceKind::Absolute,
        JITCORE_REFERENCE_BRANCH => ReferenceKind::Branch,
        JITCORE_REFERENCE_CALL => ReferenceKind::Call,
        JITCORE_REFERENCE_RELATIVE => ReferenceKind::Relative,
        JITCORE_REFERENCE_TABLE_ENTRY => ReferenceKind::TableEntry,
        _ => return Err(Error::argument(format_args!("{kind} is not a JITCORE_REFERENCE_ constant"))),
    })
}

impl JitcoreCode {
    #[inline]
    pub(super) fn read<'a>(&'a self, arena: &'a Bump) -> Result<Code<'a>> {
        let (inline, outlined) = (&self.inline_part, &self.outlined_part);
        let objects = self.objects.get(self.object_count, "objects")?;
        let lines = self.lines.get(self.line_count, "lines")?;
        let references = self.references.get(self.reference_count, "references")?;
        let points = self.resume_points.get(self.resume_point_count, "resume_points")?;
        let patchable = self.patchable.get(self.patchable_count, "patchable")?;
        if self.flags & !JITCORE_CODE_KEEPS_FRAME_POINTER != 0 {
            return Err(Error::argument("code->flags has a flag that this version of jitcore does not know"));
        }
        Ok(Code {
            inline: inline.data.get(inline.len, "inline_part.data")?,
            outlined: outlined.data.get(outlined.len, "outlined_part.data")?,
            exit: self.exit.read(arena)?,
            references: convert_all(references, arena, |given| {
                let (kind, target) =
                    (reference_kind(given.kind)?, given.target.required("a reference", arena)?);
                Ok(Reference { at: Position(given.at), kind, target, addend: given.addend })
            })?,
            resume_points: convert_all(points, arena, |given| {
                Ok(ResumePoint {
                    at: Position(given.at),
                    exit: given.exit.required("a resume point", arena)?,
                })
            })?,
            // SAFETY: a `Position` is a `u32`.
            objects: unsafe { std::slice::from_raw_parts(objects.as_ptr().cast(), objects.len()) },
            // SAFETY: a `SourceLine` is laid out as a `JitcoreSourceLine`.
            lines: unsafe { std::slice::from_raw_parts(lines.as_ptr().cast(), lines.len()) },
            source_file: self.source_file.optional().unwrap_or_default(),
            owner: optional_owner(self.owner),
            bytecode: self.bytecode_start..self.bytecode_end,
            version: self.version,
            unwind_sizes: [inline.unwind_len, outlined.unwind_len],
            stack_maps: [self.stack_map_of(inline)?, self.stack_map_of(outlined)?],
            name: self.name.optional(),
            // SAFETY: a `Patchable` is laid out as a `JitcorePatchable`.
            patchable: unsafe { std::slice::from_raw_parts(patchable.as_ptr().cast(), patchable.len()) },
            safepoints: convert_all(
                self.safepoints.get(self.safepoint_count, "safepoints")?,
                arena,
                |given| {
                    let slots = given.root_slots.get(given.root_slot_count, "a safepoint's root_slots")?;
                    Ok(Safepoint {
                        at: Position(given.at),
                        roots: Roots { registers: given.root_registers, slots },
                    })
                },
            )?,
            data: self.data.get(self.data_len, "data")?,
            alignments: [self.inline_alignment as usize, self.outlined_alignment as usize],
            data_alignment: self.data_alignment as usize,
            keeps_frame_pointer: self.flags & JITCORE_CODE_KEEPS_FRAME_POINTER != 0,
        })
    }

    #[inline]
    fn stack_map_of<'a>(&self, part: &'a JitcoreCodePart) -> Result<Option<(Format, &'a [u8])>> {
        let bytes = part.stack_map.get(part.stack_map_len, "stack_map")?;
        Ok(if bytes.is_empty() { None } else { Some((read_format(self.stack_map_format)?, bytes)) })
    }
}

/// A list that is too long for memory is an error.
#[inline]
fn convert_all<'a, T, U>(
    given: &'a [T],
    arena: &'a Bump,
    convert: impl Fn(&'a T) -> Result<U>,
) -> Result<&'a [U]> {
    if given.is_empty() {
        return Ok(&[]);
    }
    let mut all = bumpalo::collections::Vec::new_in(arena);
    all.try_reserve_exact(given.len()).map_err(|_| no_memory())?;
    for item in given {
        all.push(convert(item)?);
    }
    Ok(all.into_bump_slice())
}
