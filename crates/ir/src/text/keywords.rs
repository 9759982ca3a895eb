//! What keywords mean.

use crate::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Op, Ordering, Type, UpdateOp};

/// The operations that constant expressions have too. What is not in the keyword is filled in later.
#[inline]
pub fn opcode(word: &[u8]) -> Option<Op> {
    use BinaryOp::*;
    use CastOp::*;
    Some(match word {
        b"getelementptr" => Op::ElementAddress(Type::VOID),
        b"icmp" => Op::IntCompare(IntPredicate::Eq),
        b"fcmp" => Op::FloatCompare(FloatPredicate(0)),
        b"select" => Op::Select,
        b"add" => Op::Binary(Add),
        b"sub" => Op::Binary(Sub),
        b"mul" => Op::Binary(Mul),
        b"udiv" => Op::Binary(UDiv),
        b"sdiv" => Op::Binary(SDiv),
        b"urem" => Op::Binary(URem),
        b"srem" => Op::Binary(SRem),
        b"shl" => Op::Binary(Shl),
        b"lshr" => Op::Binary(LShr),
        b"ashr" => Op::Binary(AShr),
        b"and" => Op::Binary(And),
        b"or" => Op::Binary(Or),
        b"xor" => Op::Binary(Xor),
        b"fadd" => Op::Binary(FAdd),
        b"fsub" => Op::Binary(FSub),
        b"fmul" => Op::Binary(FMul),
        b"fdiv" => Op::Binary(FDiv),
        b"frem" => Op::Binary(FRem),
        b"fneg" => Op::FloatNegate,
        b"trunc" => Op::Cast(Trunc),
        b"zext" => Op::Cast(ZExt),
        b"sext" => Op::Cast(SExt),
        b"fptoui" => Op::Cast(FPToUI),
        b"fptosi" => Op::Cast(FPToSI),
        b"uitofp" => Op::Cast(UIToFP),
        b"sitofp" => Op::Cast(SIToFP),
        b"fptrunc" => Op::Cast(FPTrunc),
        b"fpext" => Op::Cast(FPExt),
        b"ptrtoint" | b"ptrtoaddr" => Op::Cast(PtrToInt),
        b"inttoptr" => Op::Cast(IntToPtr),
        b"bitcast" => Op::Cast(BitCast),
        b"addrspacecast" => Op::Cast(AddrSpaceCast),
        b"extractvalue" => Op::ExtractValue,
        b"insertvalue" => Op::InsertValue,
        b"extractelement" => Op::ExtractElement,
        b"insertelement" => Op::InsertElement,
        b"shufflevector" => Op::ShuffleVector,
        _ => return None,
    })
}

/// The promises that an instruction may make. Code that ignores them is right.
#[inline]
pub fn is_flag(word: &[u8]) -> bool {
    matches!(
        word,
        b"inbounds"
            | b"nuw"
            | b"nsw"
            | b"nusw"
            | b"nneg"
            | b"exact"
            | b"disjoint"
            | b"samesign"
            | b"fast"
            | b"nnan"
            | b"ninf"
            | b"nsz"
            | b"arcp"
            | b"contract"
            | b"afn"
            | b"reassoc"
    )
}

pub fn ordering(word: &[u8]) -> Option<Ordering> {
    Some(match word {
        b"unordered" => Ordering::Unordered,
        b"monotonic" => Ordering::Monotonic,
        b"acquire" => Ordering::Acquire,
        b"release" => Ordering::Release,
        b"acq_rel" => Ordering::AcquireRelease,
        b"seq_cst" => Ordering::SequentiallyConsistent,
        _ => return None,
    })
}

pub fn update_op(word: &[u8]) -> Option<UpdateOp> {
    use UpdateOp::*;
    Some(match word {
        b"xchg" => Exchange,
        b"add" => Add,
        b"sub" => Sub,
        b"and" => And,
        b"nand" => Nand,
        b"or" => Or,
        b"xor" => Xor,
        b"max" => Max,
        b"min" => Min,
        b"umax" => UMax,
        b"umin" => UMin,
        b"fadd" => FAdd,
        b"fsub" => FSub,
        b"fmax" => FMax,
        b"fmin" => FMin,
        b"uinc_wrap" => UIncWrap,
        b"udec_wrap" => UDecWrap,
        b"usub_cond" => USubCond,
        b"usub_sat" => USubSat,
        b"fmaximum" => FMaximum,
        b"fminimum" => FMinimum,
        _ => return None,
    })
}

/// In the order of `IntPredicate::ALL`.
pub const INT_PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];

#[inline]
pub fn starts_constant(word: &[u8]) -> bool {
    matches!(
        word,
        b"null"
            | b"true"
            | b"false"
            | b"undef"
            | b"poison"
            | b"zeroinitializer"
            | b"none"
            | b"c"
            | b"splat"
            | b"blockaddress"
            | b"dso_local_equivalent"
            | b"no_cfi"
            | b"asm"
            | b"ptrauth"
            | [b'u' | b's', b'0', b'x', ..]
    ) || opcode(word).is_some()
}
