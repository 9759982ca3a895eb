//! The intrinsics that are known, by name.

use jitcore_ir::{BinaryOp, CastOp, IntPredicate, Module, Op, Value, ValueKind};

use super::vectors::VectorIntrinsic;
use crate::low::{Rounding, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Unknown,
    /// It tells the optimiser or a debugger something, and does nothing.
    Hint,
    /// It gives its first argument.
    Identity,
    /// It gives zero or null.
    Zero,
    ObjectSize,
    MemoryCopy,
    MemoryMove,
    MemorySet,
    Trap,
    Breakpoint,
    StackSave,
    StackRestore,
    FrameAddress,
    ReturnAddress,
    /// The address this far above the frame pointer.
    AboveFrame(i32),
    SaveRegisters,
    Read(State),
    Pause,
    VariadicStart,
    VariadicCopy,
    ExceptionTypeId,
    LoadRelative,
    WithOverflow(BinaryOp, bool),
    /// It checks its own types.
    Vector(VectorIntrinsic),
    /// The C library's function of a float that has two results.
    MathPair(Pair, Names),
    /// A constrained comparison. A signalling one raises an exception for any NaN.
    StrictCompare {
        is_signalling: bool,
    },

    // These work on each lane of a vector.
    PointerMask,
    Abs,
    /// The first argument if the predicate holds, and otherwise the second.
    Choose(IntPredicate),
    ThreeWay(IntPredicate),
    Saturating(BinaryOp, bool),
    FunnelShift {
        is_left: bool,
    },
    ByteSwap,
    BitReverse,
    PopulationCount,
    LeadingZeros,
    TrailingZeros,
    FloatAbs,
    CopySign,
    SquareRoot,
    MultiplyAdd {
        must_fuse: bool,
    },
    Round(Rounding, Names),
    FloatExtreme(Extreme),
    FloatToSaturated {
        is_signed: bool,
    },
    FloatClass,
    Canonicalize,
    /// A constrained operation. No code is moved or folded here, so it is mostly the plain one.
    Strict(Op),
    /// The C library's function of one or two floats.
    Math(Names),
    /// The same, of a float and an `int`.
    MathWithInt(Names),
    /// The same, of a float, that returns a `long`.
    MathToInt(Names),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pair {
    /// It returns the first result, and stores the second.
    SecondStored,
    BothStored,
}

/// A function's names for `float`, `double`, `x86_fp80` and `fp128`.
pub type Names = &'static [&'static str; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extreme {
    pub is_max: bool,
    pub rule: ExtremeRule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExtremeRule {
    /// A NaN loses, and either of two zeroes may win. Only this one may raise an exception for a quiet NaN.
    Loose,
    /// A NaN loses, and a negative zero is the lesser.
    Ordered,
    /// A NaN wins, and a negative zero is the lesser.
    KeepsNan,
}

macro_rules! libm {
    ($name:literal) => {
        &[concat!($name, "f"), $name, concat!($name, "l"), concat!($name, "f128")]
    };
}

/// By the name without `llvm.` and without the types at its end.
fn named(name: &[u8]) -> Option<Intrinsic> {
    use BinaryOp::{Add, Mul, Shl, Sub};
    use Intrinsic::*;
    let extreme = |is_max, rule| FloatExtreme(Extreme { is_max, rule });
    if let Some(name) = name.strip_prefix(b"experimental.constrained.") {
        return constrained(name);
    }
    Some(match name {
        b"lifetime.start"
        | b"lifetime.end"
        | b"dbg.declare"
        | b"dbg.value"
        | b"dbg.label"
        | b"dbg.assign"
        | b"dbg.addr"
        | b"assume"
        | b"experimental.noalias.scope.decl"
        | b"donothing"
        | b"sideeffect"
        | b"invariant.end"
        | b"var.annotation"
        | b"prefetch"
        | b"va_end"
        | b"fake.use"
        | b"pseudoprobe" => Hint,
        // x86-64 keeps its caches coherent.
        b"clear_cache" => Hint,
        b"expect"
        | b"expect.with.probability"
        | b"launder.invariant.group"
        | b"strip.invariant.group"
        | b"threadlocal.address"
        | b"annotation"
        | b"ptr.annotation"
        | b"ssa.copy"
        | b"arithmetic.fence" => Identity,
        b"invariant.start" | b"is.constant" => Zero,
        b"objectsize" => ObjectSize,
        b"memcpy" | b"memcpy.inline" => MemoryCopy,
        b"memmove" => MemoryMove,
        b"memset" | b"memset.inline" => MemorySet,
        b"trap" | b"ubsantrap" => Trap,
        b"debugtrap" => Breakpoint,
        b"stacksave" => StackSave,
        b"stackrestore" => StackRestore,
        b"frameaddress" => FrameAddress,
        b"returnaddress" => ReturnAddress,
        b"addressofreturnaddress" => AboveFrame(8),
        b"eh.dwarf.cfa" => AboveFrame(16),
        b"eh.unwind.init" => SaveRegisters,
        b"thread.pointer" => Read(State::ThreadPointer),
        b"readcyclecounter" => Read(State::CycleCounter),
        b"get.rounding" | b"flt.rounds" => Read(State::RoundingMode),
        // Rust's standard library spins with this.
        b"x86.sse2.pause" => Pause,
        b"va_start" => VariadicStart,
        b"va_copy" => VariadicCopy,
        b"eh.typeid.for" => ExceptionTypeId,
        b"load.relative" => LoadRelative,
        b"sadd.with.overflow" => WithOverflow(Add, true),
        b"uadd.with.overflow" => WithOverflow(Add, false),
        b"ssub.with.overflow" => WithOverflow(Sub, true),
        b"usub.with.overflow" => WithOverflow(Sub, false),
        b"smul.with.overflow" => WithOverflow(Mul, true),
        b"umul.with.overflow" => WithOverflow(Mul, false),
        b"ptrmask" => PointerMask,
        b"abs" => Abs,
        b"smax" => Choose(IntPredicate::Sgt),
        b"smin" => Choose(IntPredicate::Slt),
        b"umax" => Choose(IntPredicate::Ugt),
        b"umin" => Choose(IntPredicate::Ult),
        b"scmp" => ThreeWay(IntPredicate::Sgt),
        b"ucmp" => ThreeWay(IntPredicate::Ugt),
        b"sadd.sat" => Saturating(Add, true),
        b"uadd.sat" => Saturating(Add, false),
        b"ssub.sat" => Saturating(Sub, true),
        b"usub.sat" => Saturating(Sub, false),
        b"sshl.sat" => Saturating(Shl, true),
        b"ushl.sat" => Saturating(Shl, false),
        b"fshl" => FunnelShift { is_left: true },
        b"fshr" => FunnelShift { is_left: false },
        b"bswap" => ByteSwap,
        b"bitreverse" => BitReverse,
        b"ctpop" => PopulationCount,
        b"ctlz" => LeadingZeros,
        b"cttz" => TrailingZeros,
        b"fabs" => FloatAbs,
        b"copysign" => CopySign,
        b"sqrt" => SquareRoot,
        b"fma" => MultiplyAdd { must_fuse: true },
        b"fmuladd" => MultiplyAdd { must_fuse: false },
        b"floor" => Round(Rounding::Down, libm!("floor")),
        b"ceil" => Round(Rounding::Up, libm!("ceil")),
        b"trunc" => Round(Rounding::TowardZero, libm!("trunc")),
        b"roundeven" => Round(Rounding::NearestEven, libm!("roundeven")),
        b"nearbyint" => Round(Rounding::Current, libm!("nearbyint")),
        b"rint" => Round(Rounding::Current, libm!("rint")),
        b"maxnum" => extreme(true, ExtremeRule::Loose),
        b"maximumnum" => extreme(true, ExtremeRule::Ordered),
        b"minnum" => extreme(false, ExtremeRule::Loose),
        b"minimumnum" => extreme(false, ExtremeRule::Ordered),
        b"maximum" => extreme(true, ExtremeRule::KeepsNan),
        b"minimum" => extreme(false, ExtremeRule::KeepsNan),
        b"fptosi.sat" => FloatToSaturated { is_signed: true },
        b"fptoui.sat" => FloatToSaturated { is_signed: false },
        b"is.fpclass" => FloatClass,
        b"canonicalize" => Canonicalize,
        b"frexp" => MathPair(Pair::SecondStored, libm!("frexp")),
        b"modf" => MathPair(Pair::SecondStored, libm!("modf")),
        b"sincos" => MathPair(Pair::BothStored, libm!("sincos")),
        b"round" => Math(libm!("round")),
        b"sin" => Math(libm!("sin")),
        b"cos" => Math(libm!("cos")),
        b"tan" => Math(libm!("tan")),
        b"asin" => Math(libm!("asin")),
        b"acos" => Math(libm!("acos")),
        b"atan" => Math(libm!("atan")),
        b"atan2" => Math(libm!("atan2")),
        b"sinh" => Math(libm!("sinh")),
        b"cosh" => Math(libm!("cosh")),
        b"tanh" => Math(libm!("tanh")),
        b"exp" => Math(libm!("exp")),
        b"exp2" => Math(libm!("exp2")),
        b"exp10" => Math(libm!("exp10")),
        b"log" => Math(libm!("log")),
        b"log2" => Math(libm!("log2")),
        b"log10" => Math(libm!("log10")),
        b"pow" => Math(libm!("pow")),
        b"ldexp" => MathWithInt(libm!("ldexp")),
        b"powi" => MathWithInt(&["__powisf2", "__powidf2", "__powixf2", "__powitf2"]),
        b"lround" | b"llround" => MathToInt(libm!("lround")),
        b"lrint" | b"llrint" => MathToInt(libm!("lrint")),
        _ => Vector(VectorIntrinsic::named(name)?),
    })
}

fn constrained(name: &[u8]) -> Option<Intrinsic> {
    Some(match name {
        b"fcmp" | b"fcmps" => Intrinsic::StrictCompare { is_signalling: name == b"fcmps" },
        // The instruction that rounds is told to raise no exception.
        b"rint" => Intrinsic::Math(libm!("rint")),
        b"maxnum" | b"minnum" => {
            Intrinsic::FloatExtreme(Extreme { is_max: name == b"maxnum", rule: ExtremeRule::Ordered })
        }
        _ => Intrinsic::Strict(match name {
            b"fadd" => Op::Binary(BinaryOp::FAdd),
            b"fsub" => Op::Binary(BinaryOp::FSub),
            b"fmul" => Op::Binary(BinaryOp::FMul),
            b"fdiv" => Op::Binary(BinaryOp::FDiv),
            b"frem" => Op::Binary(BinaryOp::FRem),
            b"fptosi" => Op::Cast(CastOp::FPToSI),
            b"fptoui" => Op::Cast(CastOp::FPToUI),
            b"sitofp" => Op::Cast(CastOp::SIToFP),
            b"uitofp" => Op::Cast(CastOp::UIToFP),
            b"fptrunc" => Op::Cast(CastOp::FPTrunc),
            b"fpext" => Op::Cast(CastOp::FPExt),
            _ if name.contains(&b'.') => return None,
            _ => return named(name),
        }),
    })
}

/// Whether a piece of a name spells a type, such as `i32`, `p0i8` or `v4f32`.
fn is_type(piece: &[u8]) -> bool {
    matches!(piece, [b'i' | b'p' | b'f' | b'v', b'0'..=b'9', ..] | b"bf16")
}

pub fn of_globals(module: &Module) -> Vec<Option<Intrinsic>> {
    let mut intrinsics = Vec::new();
    for (index, global) in module.globals.iter().enumerate() {
        let Some(name) = module[global.name].strip_prefix(b"llvm.") else { continue };
        let pieces = name.split(|&byte| byte == b'.').take_while(|piece| !is_type(piece));
        let len = pieces.map(|piece| piece.len() + 1).sum::<usize>().saturating_sub(1);
        intrinsics.resize(module.globals.len(), None);
        intrinsics[index] = Some(named(&name[..len]).unwrap_or(Intrinsic::Unknown));
    }
    intrinsics
}

#[inline]
pub fn of_callee(intrinsics: &[Option<Intrinsic>], callee: Value) -> Option<Intrinsic> {
    let ValueKind::Global(index) = callee.kind() else { return None };
    *intrinsics.get(index)?
}

impl Intrinsic {
    /// The result's type and then the arguments', in each form that it has.
    ///
    /// `v` is void, `p` a pointer, `b` an `i1`, `w` an `i32`, and `i` an integer of up to 64 bits. Every `I` is one type
    /// of integers, scalar or vector; so is every `J`; `F` and `G` are the same for floats and `P` for pointers; and
    /// `B` is of `i1`. These all have one shape. `O` is a struct of an `I` and an `i1`, `E` of an `F` and an `i32`, and
    /// `D` of two `F`s. Every `T` is any one type. A `*` stands for whatever follows. Metadata is left out.
    pub fn signatures(self) -> &'static [&'static str] {
        use Intrinsic::*;
        match self {
            Unknown | Vector(_) => &["*"],
            Hint | Trap | Breakpoint | SaveRegisters | Pause => &["v*"],
            Identity => &["TT*"],
            Zero => &["p*", "b*"],
            ObjectSize => &["ipb*"],
            MemoryCopy | MemoryMove => &["vppi*"],
            MemorySet => &["vpii*"],
            StackSave | Read(State::ThreadPointer) => &["p"],
            AboveFrame(_) => &["p", "pw"],
            Read(_) => &["i"],
            MathPair(_, ["frexpf", ..]) => &["EF"],
            MathPair(..) => &["DF"],
            StrictCompare { .. } => &["BFF"],
            Strict(Op::Binary(_)) => &["FFF"],
            Strict(Op::Cast(CastOp::FPToSI | CastOp::FPToUI)) => &["IF"],
            Strict(Op::Cast(CastOp::SIToFP | CastOp::UIToFP)) => &["FI"],
            Strict(_) => &["GF"],
            StackRestore | VariadicStart => &["vp"],
            FrameAddress | ReturnAddress => &["pw"],
            VariadicCopy => &["vpp"],
            ExceptionTypeId => &["wp"],
            LoadRelative => &["ppi"],
            WithOverflow(..) => &["OII"],
            PointerMask => &["PPI"],
            Abs | LeadingZeros | TrailingZeros => &["IIb"],
            Choose(_) | Saturating(..) => &["III"],
            ThreeWay(_) => &["JII"],
            FunnelShift { .. } => &["IIII"],
            ByteSwap | BitReverse | PopulationCount => &["II"],
            FloatAbs | Canonicalize | SquareRoot | Round(..) => &["FF"],
            CopySign | FloatExtreme(_) | Math(["powf" | "atan2f", ..]) => &["FFF"],
            Math(_) => &["FF"],
            MultiplyAdd { .. } => &["FFFF"],
            FloatToSaturated { .. } | MathToInt(_) => &["IF"],
            FloatClass => &["BFw"],
            MathWithInt(_) => &["FFi", "FFI"],
        }
    }
}
