//! Attributes and calling conventions. Each one is known to be a hint, kept as a flag, or declined.

use jitcore_base::text::printable;

use crate::{Align, Error, Result, Span, Type};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u16 {
        const ZERO_EXTEND = 1;
        const SIGN_EXTEND = 1 << 1;
        const BY_VALUE = 1 << 2;
        const STRUCT_RETURN = 1 << 3;
        const NEST = 1 << 4;
        const RETURNS_TWICE = 1 << 5;
        const COLD = 1 << 6;
        /// `ssp` or `sspstrong`: a function with a buffer on its stack checks a guard.
        const GUARDS_BUFFERS = 1 << 7;
        const GUARDS_ALWAYS = 1 << 8;
        const NO_TAIL_CALLS = 1 << 9;
        const REALIGNS_STACK = 1 << 10;
    }
}

impl Flags {
    /// What the attribute with this keyword means. Hints, promises and requests to the optimiser mean nothing.
    #[inline]
    pub fn of_keyword(keyword: &[u8]) -> Result<Self> {
        Ok(match keyword {
            b"zeroext" => Self::ZERO_EXTEND,
            b"signext" => Self::SIGN_EXTEND,
            b"byval" => Self::BY_VALUE,
            b"sret" => Self::STRUCT_RETURN,
            b"nest" => Self::NEST,
            b"returns_twice" => Self::RETURNS_TWICE,
            b"cold" => Self::COLD,
            b"ssp" | b"sspstrong" => Self::GUARDS_BUFFERS,
            b"sspreq" => Self::GUARDS_ALWAYS,
            b"align"
            | b"alignstack"
            | b"allocalign"
            | b"allockind"
            | b"allocptr"
            | b"allocsize"
            | b"alwaysinline"
            | b"argmemonly"
            | b"builtin"
            | b"captures"
            | b"convergent"
            | b"dead_on_return"
            | b"dead_on_unwind"
            | b"dereferenceable"
            | b"dereferenceable_or_null"
            | b"disable_sanitizer_instrumentation"
            | b"elementtype"
            | b"hot"
            | b"immarg"
            | b"inaccessiblemem_or_argmemonly"
            | b"inaccessiblememonly"
            | b"initializes"
            | b"inlinehint"
            | b"inreg"
            | b"jumptable"
            | b"memory"
            | b"minsize"
            | b"mustprogress"
            | b"noalias"
            | b"nobuiltin"
            | b"nocallback"
            | b"nocapture"
            | b"nocf_check"
            | b"nocreateundeforpoison"
            | b"nodivergencesource"
            | b"noduplicate"
            | b"noext"
            | b"nofpclass"
            | b"nofree"
            | b"noimplicitfloat"
            | b"noinline"
            | b"nomerge"
            | b"nonlazybind"
            | b"nonnull"
            | b"noprofile"
            | b"norecurse"
            | b"noredzone"
            | b"noreturn"
            | b"nosanitize_bounds"
            | b"nosanitize_coverage"
            | b"nosync"
            | b"noundef"
            | b"nounwind"
            | b"null_pointer_is_valid"
            | b"optdebug"
            | b"optforfuzzing"
            | b"optnone"
            | b"optsize"
            | b"range"
            | b"readnone"
            | b"readonly"
            | b"returned"
            | b"sanitize_address"
            | b"sanitize_memory"
            | b"sanitize_thread"
            | b"skipprofile"
            | b"speculatable"
            | b"strictfp"
            | b"uwtable"
            | b"vscale_range"
            | b"willreturn"
            | b"writable"
            | b"writeonly" => Self::empty(),
            _ => return Err(Error::declined(format_args!("the attribute '{}'", printable(keyword)))),
        })
    }
}

/// Of a parameter or an argument. Only those with a flag are kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    /// The parameter's number.
    pub index: u32,
    pub flags: Flags,
    /// From `alignstack`, or else `align`.
    pub align: Option<Align>,
    /// What `byval` copies.
    pub pointee: Type,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FunctionAttributes {
    pub flags: Flags,
    pub stack_align: Option<Align>,
    pub cpu: Option<Span<u8>>,
    pub features: Option<Span<u8>>,
    /// `min-legal-vector-width` and `prefer-vector-width`, which decide whether 512-bit registers carry arguments.
    pub required_vector_bits: Option<u32>,
    pub preferred_vector_bits: Option<u32>,
}

impl FunctionAttributes {
    /// Applies `"key"="value"`. LLVM ignores the keys that it does not know, so only those that it acts on are declined.
    pub fn add_string(&mut self, key: &[u8], value: &[u8], bytes: &mut Vec<u8>) -> Result<()> {
        /// Any number of functions may share the list, and each may have to read it.
        const LONGEST_FEATURES: usize = 1 << 13;
        let number = || str::from_utf8(value).ok()?.parse().ok();
        let declined = || Error::declined(format_args!("the attribute \"{}\"", printable(key)));
        match key {
            b"target-features" if value.len() > LONGEST_FEATURES => return Err(declined()),
            b"target-cpu" => self.cpu = Some(Span::append(bytes, value)),
            b"target-features" => self.features = Some(Span::append(bytes, value)),
            b"min-legal-vector-width" => self.required_vector_bits = number(),
            b"prefer-vector-width" => self.preferred_vector_bits = number(),
            b"disable-tail-calls" => self.flags.set(Flags::NO_TAIL_CALLS, value == b"true"),
            b"stackrealign" => self.flags |= Flags::REALIGNS_STACK,
            b"use-soft-float" | b"fentry-call" if value == b"true" => return Err(declined()),
            b"patchable-function-entry" | b"patchable-function-prefix" if value != b"0" => {
                return Err(declined());
            }
            b"zero-call-used-regs" if value != b"skip" => return Err(declined()),
            b"split-stack"
            | b"patchable-function"
            | b"no_caller_saved_registers"
            | b"no_callee_saved_registers"
            | b"instrument-function-entry"
            | b"instrument-function-exit"
            | b"instrument-function-entry-inlined"
            | b"instrument-function-exit-inlined"
            | b"function-instrument"
            | b"xray-instruction-threshold"
            | b"implicit-section-name"
            | b"coroutine.presplit"
            | b"trap-func-name" => return Err(declined()),
            _ => {}
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) {
        self.flags |= other.flags;
        self.stack_align = self.stack_align.or(other.stack_align);
        (self.cpu, self.features) = (self.cpu.or(other.cpu), self.features.or(other.features));
        self.required_vector_bits = self.required_vector_bits.or(other.required_vector_bits);
        self.preferred_vector_bits = self.preferred_vector_bits.or(other.preferred_vector_bits);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    #[default]
    C,
    Fast,
    /// `coldcc` and `preserve_mostcc`: as C, but the callee keeps more registers.
    Preserving,
    /// `preserve_allcc`, which also keeps the whole of the wider vector registers.
    PreservingAll,
}

impl Convention {
    /// By LLVM's number.
    pub fn new(number: u64) -> Result<Self> {
        match number {
            0 | 78 => Ok(Self::C),
            8 => Ok(Self::Fast),
            9 | 14 => Ok(Self::Preserving),
            15 => Ok(Self::PreservingAll),
            _ => Err(Error::declined(format_args!("calling convention {number}"))),
        }
    }
}

/// How a function takes its values, or a call passes them, apart from their types.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signature {
    pub convention: Convention,
    pub is_variadic: bool,
    pub result: Flags,
    /// In order of their numbers.
    pub parameters: Span<Attributes>,
    /// Its number in `Module::function_attributes`. The first there is empty.
    pub attributes: u32,
}

/// Accepts the operand bundles that only state an assumption.
pub fn check_operand_bundle(tag: &[u8]) -> Result<()> {
    match tag {
        b"align"
        | b"nonnull"
        | b"dereferenceable"
        | b"dereferenceable_or_null"
        | b"noundef"
        | b"cold"
        | b"ignore"
        | b"separate_storage" => Ok(()),
        _ => Err(Error::declined(format_args!("the operand bundle \"{}\"", printable(tag)))),
    }
}
