//! The numbers of operations, orderings, linkages and the like.

use super::{damaged, unknown};
use crate::{
    Align, BinaryOp, CastOp, FloatPredicate, IntPredicate, Linkage, Op, Ordering, Result, UpdateOp,
    Visibility,
};

#[inline(always)]
fn pick<T: Copy>(all: &[T], number: u64, what: &str) -> Result<T> {
    all.get(number as usize).copied().ok_or_else(|| unknown(what, number))
}

#[inline(always)]
pub fn binary(number: u64, is_float: bool) -> Result<Op> {
    use BinaryOp::*;
    const ON_INTEGERS: &[BinaryOp] = &[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor];
    Ok(Op::Binary(match (is_float, number) {
        (false, _) => pick(ON_INTEGERS, number, "binary operation")?,
        (true, 0..=2) => [FAdd, FSub, FMul][number as usize],
        (true, 4) => FDiv,
        (true, 6) => FRem,
        (true, _) => return Err(damaged("an operation on integers has floats")),
    }))
}

pub fn unary(number: u64) -> Result<Op> {
    pick(&[Op::FloatNegate], number, "unary operation")
}

#[inline(always)]
pub fn cast(number: u64) -> Result<Op> {
    use CastOp::*;
    #[rustfmt::skip]
    const ALL: &[CastOp] = &[
        Trunc, ZExt, SExt, FPToUI, FPToSI, UIToFP, SIToFP, FPTrunc, FPExt, PtrToInt, IntToPtr, BitCast, AddrSpaceCast,
        PtrToInt,
    ];
    pick(ALL, number, "cast").map(Op::Cast)
}

#[inline(always)]
pub fn comparison(predicate: u64) -> Result<Op> {
    match predicate {
        32..42 => Ok(Op::IntCompare(IntPredicate::ALL[predicate as usize - 32])),
        0..16 => Ok(Op::FloatCompare(FloatPredicate(predicate as u8))),
        _ => Err(unknown("predicate", predicate)),
    }
}

pub fn update(number: u64) -> Result<UpdateOp> {
    use UpdateOp::*;
    #[rustfmt::skip]
    const ALL: &[UpdateOp] = &[
        Exchange, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin, FAdd, FSub, FMax, FMin, UIncWrap, UDecWrap,
        USubCond, USubSat, FMaximum, FMinimum,
    ];
    pick(ALL, number, "atomic operation")
}

pub fn ordering(number: u64) -> Result<Ordering> {
    use Ordering::*;
    let all = [Unordered, Monotonic, Acquire, Release, AcquireRelease, SequentiallyConsistent];
    all.get((number as usize).wrapping_sub(1)).copied().ok_or_else(|| damaged("an atomic has no ordering"))
}

/// The field is the exponent plus one, or 0 for none.
#[inline(always)]
pub fn alignment(field: u64) -> Result<Option<Align>> {
    match field {
        0..=33 => Ok((field as u8).checked_sub(1).map(Align)),
        _ => Err(damaged("an alignment is over 2^32")),
    }
}

pub fn linkage(number: u64) -> Result<Linkage> {
    Ok(match number {
        0 => Linkage::External,
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternalWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        16 | 17 => Linkage::Weak,
        18 | 19 => Linkage::LinkOnce,
        _ => return Err(unknown("linkage", number)),
    })
}

pub fn visibility(number: u64) -> Result<Visibility> {
    pick(&[Visibility::Default, Visibility::Hidden, Visibility::Protected], number, "visibility")
}

/// An attribute's keyword in text.
pub fn attribute(number: u64) -> Result<&'static [u8]> {
    #[rustfmt::skip]
    const KEYWORDS: [&str; 106] = [
        "none", "align", "alwaysinline", "byval", "inlinehint", "inreg", "minsize", "naked", "nest", "noalias",
        "nobuiltin", "nocapture", "noduplicate", "noimplicitfloat", "noinline", "nonlazybind", "noredzone",
        "noreturn", "nounwind", "optsize", "readnone", "readonly", "returned", "returns_twice", "signext",
        "alignstack", "ssp", "sspreq", "sspstrong", "sret", "sanitize_address", "sanitize_thread", "sanitize_memory",
        "uwtable", "zeroext", "builtin", "cold", "optnone", "inalloca", "nonnull", "jumptable", "dereferenceable",
        "dereferenceable_or_null", "convergent", "safestack", "argmemonly", "swiftself", "swifterror", "norecurse",
        "inaccessiblememonly", "inaccessiblemem_or_argmemonly", "allocsize", "writeonly", "speculatable", "strictfp",
        "sanitize_hwaddress", "nocf_check", "optforfuzzing", "shadowcallstack", "speculative_load_hardening",
        "immarg", "willreturn", "nofree", "nosync", "sanitize_memtag", "preallocated", "nomerge",
        "null_pointer_is_valid", "noundef", "byref", "mustprogress", "nocallback", "hot", "noprofile",
        "vscale_range", "swiftasync", "nosanitize_coverage", "elementtype", "disable_sanitizer_instrumentation",
        "nosanitize_bounds", "allocalign", "allocptr", "allockind", "presplitcoroutine", "fn_ret_thunk_extern",
        "skipprofile", "memory", "nofpclass", "optdebug", "writable", "coro_only_destroy_when_complete",
        "dead_on_unwind", "range", "sanitize_numerical_stability", "initializes", "hybrid_patchable",
        "sanitize_realtime", "sanitize_realtime_blocking", "coro_elide_safe", "noext", "nodivergencesource",
        "sanitize_type", "captures", "dead_on_return", "sanitize_alloc_token", "nocreateundeforpoison",
    ];
    pick(&KEYWORDS, number, "attribute").map(str::as_bytes)
}
