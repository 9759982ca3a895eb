//! `JitcoreDiff`.

use std::ffi::{CString, c_char};
use std::ptr::null;

use jitcore_base::error::Result;
use jitcore_diff::diff::{Difference, NearDiff, Operand, Reason, near_diff, near_diff_with};

use super::buffer::{self, JitcoreCodeBuffer};
use super::lines::{JitcoreInstruction, room_for};
use super::text::LazyText;
use crate::arguments::{Context, In};
use crate::guard::{ErrorOut, guard, guard_growth, silence_panics};
use crate::outputs::{Out, lend};

/// The outcome of a near-diff. It holds copies, so it outlives what was compared.
pub struct JitcoreDiff {
    diff: NearDiff,
    differences: Vec<JitcoreDifference>,
    _lines: Vec<JitcoreInstruction>,
    text: LazyText,
}

/// Only B has the line.
pub const JITCORE_DIFFERENCE_ADDED: u32 = 0;
/// Only A has the line.
pub const JITCORE_DIFFERENCE_REMOVED: u32 = 1;
/// They are different instructions.
pub const JITCORE_DIFFERENCE_OPCODE: u32 = 2;
/// A register or a constant differs.
pub const JITCORE_DIFFERENCE_OPERAND: u32 = 3;
/// An operand leads somewhere else.
pub const JITCORE_DIFFERENCE_TARGET: u32 = 4;
/// A relocation is on one side only, or is of another kind.
pub const JITCORE_DIFFERENCE_RELOCATION: u32 = 5;
/// Data differs: the line itself, or the constant that it refers to.
pub const JITCORE_DIFFERENCE_DATA: u32 = 6;

/// One line that differs.
#[repr(C)]
pub struct JitcoreDifference {
    /// A `JITCORE_DIFFERENCE_` constant.
    pub reason: u32,
    /// A's line, or NULL if it was added.
    pub a: *const JitcoreInstruction,
    /// B's line, or NULL if it was removed.
    pub b: *const JitcoreInstruction,
}

/// An operand that differs from the one opposite it, in two instructions or values that are otherwise the same.
#[repr(C)]
pub struct JitcoreOperand {
    /// The address that it leads to, its addend if it has a `symbol`, or the constant.
    pub value: u64,
    /// Its relocation's symbol, or NULL.
    pub symbol: *const c_char,
    /// The index of the part that holds it.
    pub part: u32,
    /// Of its instruction or value, in that part.
    pub offset: u32,
    /// Its relocation's kind, if it has one.
    pub relocation_kind: u32,
    /// Whether it has a relocation.
    pub has_relocation: bool,
}

/// Returns true if two operands mean the same, such as two handles for one class. It is never asked about opcodes
/// or registers. The operands are borrowed for the call. It runs on the comparing thread with no lock held, and
/// must not throw or `longjmp`.
pub type JitcoreAcceptOperands =
    Option<extern "C" fn(context: Context, a: &JitcoreOperand, b: &JitcoreOperand) -> bool>;

fn with_operand<T>(operand: &Operand<'_>, body: impl FnOnce(&JitcoreOperand) -> T) -> T {
    let symbol = operand.symbol.and_then(|symbol| CString::new(symbol).ok());
    body(&JitcoreOperand {
        value: operand.value,
        symbol: symbol.as_ref().map_or(null(), |symbol| symbol.as_ptr()),
        part: operand.part as u32,
        offset: operand.offset as u32,
        relocation_kind: operand.relocation.unwrap_or(0),
        has_relocation: operand.relocation.is_some(),
    })
}

fn reason_constant(reason: Reason) -> u32 {
    match reason {
        Reason::Added => JITCORE_DIFFERENCE_ADDED,
        Reason::Removed => JITCORE_DIFFERENCE_REMOVED,
        Reason::Opcode => JITCORE_DIFFERENCE_OPCODE,
        Reason::Operand => JITCORE_DIFFERENCE_OPERAND,
        Reason::Target => JITCORE_DIFFERENCE_TARGET,
        Reason::Relocation => JITCORE_DIFFERENCE_RELOCATION,
        Reason::Data | Reason::Property => JITCORE_DIFFERENCE_DATA,
    }
}

fn into_handle(diff: NearDiff) -> Result<Option<Box<JitcoreDiff>>> {
    let count = diff.differences().len();
    let (mut differences, mut lines) = (room_for(count)?, room_for(2 * count)?);
    lines.extend(diff.differences().flat_map(|it| it.a.into_iter().chain(it.b)).map(JitcoreInstruction::of));
    let mut next = lines.iter();
    differences.extend(diff.differences().map(|Difference { reason, a, b }| {
        let [a, b] = [a, b].map(|line| line.and_then(|_| next.next()).map_or(null(), std::ptr::from_ref));
        JitcoreDifference { reason: reason_constant(reason), a, b }
    }));
    Ok(Some(Box::new(JitcoreDiff { diff, differences, _lines: lines, text: LazyText::default() })))
}

/// Compares two functions, ignoring where they and their targets lie. `accept`, which may be NULL, is asked about
/// each pair of operands that would otherwise be a difference.
///
/// Fails if they are for different CPUs, or if jitcore_disassemble_buffer would fail on either.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_near_diff(
    a: In<JitcoreCodeBuffer>,
    b: In<JitcoreCodeBuffer>,
    accept: JitcoreAcceptOperands,
    context: Context,
    error: ErrorOut,
) -> Option<Box<JitcoreDiff>> {
    silence_panics();
    guard_growth(error, || {
        let (a, b) = (buffer::read(a.get("a")?)?, buffer::read(b.get("b")?)?);
        let diff = match accept {
            Some(accept) => {
                near_diff_with(&a, &b, |a, b| with_operand(a, |a| with_operand(b, |b| accept(context, a, b))))
            }
            None => near_diff(&a, &b),
        };
        into_handle(diff?)
    })
}

/// The verdict. Returns false if `diff` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_diff_equivalent(diff: In<JitcoreDiff>) -> bool {
    diff.optional().is_some_and(|handle| handle.diff.is_equivalent())
}

/// Every difference: those in code, in order, then those in tables and in data that no code refers to. They last as
/// long as `diff` does. Stores how many there are in `*count`.
///
/// Returns NULL, with a count of 0, if `diff` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_diff_differences(
    diff: In<JitcoreDiff>,
    count: Out<usize>,
) -> *const JitcoreDifference {
    lend(diff.optional().map(|diff| &diff.differences[..]), count)
}

/// The differences as text, with a line for each side of each. It lasts as long as `diff`; do not free it.
///
/// Returns NULL if there is no memory for it.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_diff_text(diff: In<JitcoreDiff>, error: ErrorOut) -> *const c_char {
    guard(error, || diff.get("diff").and_then(|handle| handle.text.of(&handle.diff)))
}

/// Frees a diff. It cannot fail.
#[unsafe(no_mangle)]
pub extern "C" fn jitcore_diff_dispose(diff: Option<Box<JitcoreDiff>>) {
    drop(diff);
}
